"""What a user asks of an audit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bafis.core.errors import InputError

MEASURES = ("bias", "quality", "alignment", "second-opinion")


@dataclass(frozen=True)
class AuditRequest:
    study: Path
    images: Sequence[Path] = ()
    labels: Sequence[Path] = ()
    truth: Sequence[Path] = ()
    layout: str | None = None
    instruments: Path | None = None
    suite: str | Path | None = None
    references: Sequence[Path] = ()
    model: str | None = None
    occupation: str | None = None
    language: str | None = None
    group: str | None = None
    as_paper: bool = False
    generalise: bool = False
    measures: Sequence[str] = MEASURES
    real: Path | None = None
    alignment_encoders: Sequence[str] = ()
    quality_encoders: Sequence[str] = ()
    votes: Path | None = None
    leaderboards: Path | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    values: Mapping[str, str] = field(default_factory=dict)
    reuse_labels: bool = True  # the last audit's, if none are named; a job has chosen already


def parse_measures(given: Sequence[str]) -> tuple[str, ...]:
    """Each entry may list several, with commas. None at all means every one."""
    names = [name for entry in given for name in entry.lower().replace(",", " ").split()]
    if unknown := [name for name in names if name not in MEASURES]:
        raise InputError(
            f"There is no measure {unknown[0]!r}.", f"Choose from {', '.join(MEASURES)}."
        )
    return tuple(names) or MEASURES
