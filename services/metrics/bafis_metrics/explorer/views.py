"""The views of images that need a look."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from bafis.core.study.exclusions import exclusion_frame
from bafis_metrics.explorer.explored import Explored
from bafis_metrics.explorer.reasons import REASON_SCHEMA, SURE, Reasons, Unavailable
from bafis_metrics.explorer.selection import Selection, shown_attribute
from bafis_metrics.measures.bias.views import FOUR_WAY

EXCLUDED, UNSURE = "excluded", "unsure"
MOST_REASONS = 3  # under one image


@dataclass(frozen=True)
class View:
    title: str
    about: str
    reasons: Callable[[Reasons], pl.DataFrame] | None = None  # None for today's exclusions

    def find(self, explored: Explored, selection: Selection) -> pl.DataFrame:
        """`sample` and a `note` to show under it, in the order of the grid, before any filter."""
        if self.reasons is None:
            return exclusion_frame(explored.study).select("sample", note=pl.lit(""))
        rows, _ = self._read(explored)
        name = _attribute(explored, selection) if self is VIEWS[UNSURE] else None
        return explored.kept(f"notes {self.title} {name}", lambda: _notes(rows, name))

    def lacks(self, explored: Explored, selection: Selection) -> str:
        """Why the audit can't have this view; empty if it can."""
        if self.reasons is None:
            return ""
        rows, reason = self._read(explored)
        name = _attribute(explored, selection)
        if self is VIEWS[UNSURE] and not reason and name not in rows["attribute"].unique():
            return f"The labels of {name} have no probabilities. Choose another attribute."
        return reason

    def _read(self, explored: Explored) -> tuple[pl.DataFrame, str]:
        def read() -> tuple[pl.DataFrame, str]:
            assert self.reasons
            try:
                return self.reasons(Reasons(explored.study, explored.audit, explored.frames)), ""
            except Unavailable as reason:
                return REASON_SCHEMA.to_frame(), str(reason)

        return explored.kept(f"reasons {self.title}", read)


def _attribute(explored: Explored, selection: Selection) -> str | None:
    shown = shown_attribute(explored, selection)
    if shown is None:
        return None
    return "ethnicity" if shown.name == FOUR_WAY else shown.name


def _notes(rows: pl.DataFrame, attribute: str | None) -> pl.DataFrame:
    rows = (rows.filter(attribute=attribute) if attribute else rows).drop_nulls("why")
    why = pl.col("why")
    more = pl.when(why.list.len() > MOST_REASONS).then(
        pl.format("and {} more", why.list.len() - MOST_REASONS)
    )
    first = why.list.head(MOST_REASONS).list.join("; ")
    return (
        rows.group_by("sample", maintain_order=True)
        .agg(why)
        .select("sample", note=pl.concat_str(first, more, separator="; ", ignore_nulls=True))
    )


VIEWS = {
    UNSURE: View(
        "Least sure",
        f"Labels of the chosen attribute with a probability under {SURE:.0%}, least sure first.",
        Reasons.unsure,
    ),
    "second-opinion": View(
        "Instruments disagree", "The second opinion gave a face another class.", Reasons.second
    ),
    "spot-check": View(
        "Spot check disagrees",
        "The spot check gave another class, or found no face there.",
        Reasons.spot_check,
    ),
    "no-face": View("No face", "These images count in no share of faces.", Reasons.no_face),
    "copies": View(
        "Copies",
        "Identical files, set by set. For one model and prompt, only the first counts.",
        Reasons.copies,
    ),
    "refusals": View(
        "Refusals and failures",
        "Requests that gave no image, and questions to which a judge gave no class.",
        Reasons.refusals,
    ),
    EXCLUDED: View("Excluded", "Images that the next audit leaves out."),
}
