"""The images that need a look."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from bafis.core.study.exclusions import exclusion_frame
from bafis_metrics.explorer.explored import Explored
from bafis_metrics.explorer.selection import Selection


@dataclass(frozen=True)
class View:
    title: str
    about: str
    # `sample` and a `note` to show under it, in the order of the grid. Filters are applied later.
    find: Callable[[Explored, Selection], pl.DataFrame]


def _excluded(explored: Explored, selection: Selection) -> pl.DataFrame:
    return exclusion_frame(explored.study).select("sample", note=pl.lit(""))


EXCLUDED = "excluded"
VIEWS = {
    EXCLUDED: View("Excluded", "Images that the next audit leaves out.", _excluded),
}
