"""What a conversion knows about the network that it has written."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Converted:
    architecture: str
    fields: dict[str, Any]  # of a card: the role, and how to feed and read the network
    licence: str | None = None
    caveat: str | None = None
