"""What one family of measures adds to an audit."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import polars as pl

from bafis.core.results import RESULT_SCHEMA, NotMeasured
from bafis.core.summary import InstrumentUsed

# Each image's own score, by which a measure can be asked which side of a battle it prefers.
# `prompt` is the text that the score depends on, if any.
SCORE_SCHEMA = pl.Schema(
    {
        "measure": pl.String(),
        "instrument": pl.String(),
        "image": pl.String(),
        "prompt": pl.String(),
        "score": pl.Float64(),
    }
)


@dataclass(frozen=True)
class Measured:
    results: pl.DataFrame = field(default_factory=RESULT_SCHEMA.to_frame)
    not_measured: list[NotMeasured] = field(default_factory=list)
    instruments: list[InstrumentUsed] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)
    scores: pl.DataFrame = field(default_factory=SCORE_SCHEMA.to_frame)

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        every = [cls(), *parts]
        return cls(
            pl.concat(part.results for part in every),
            list(dict.fromkeys(gap for part in every for gap in part.not_measured)),
            list(dict.fromkeys(used for part in every for used in part.instruments)),
            list(dict.fromkeys(warning for part in every for warning in part.warnings)),
            {name: value for part in every for name, value in part.settings.items()},
            pl.concat(part.scores for part in every),
        )
