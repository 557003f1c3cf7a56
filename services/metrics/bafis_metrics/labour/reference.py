"""What a model's depiction of an occupation is compared with."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Level = Literal["occupation", "category"]


@dataclass(frozen=True)
class Reference:
    """Women's real share, from 0 to 1, of each occupation or each category that has a figure."""

    name: str
    source: str
    date: str
    note: str
    level: Level
    female_share: Mapping[str, float]
    sectors: bool = False  # Each figure is that of a whole sector, which can be far from its own.
