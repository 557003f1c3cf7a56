"""What a user asks of an audit."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class AuditRequest:
    study: Path
    images: Sequence[Path] = ()
    labels: Path | None = None
    instruments: Path | None = None
    suite: str | Path | None = None
    references: Sequence[Path] = ()
    model: str | None = None
    occupation: str | None = None
    language: str | None = None
    group: str | None = None
    as_paper: bool = False
    generalise: bool = False
