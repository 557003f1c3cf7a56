"""The images of a selection, how many each filter would leave, and their shares."""

from dataclasses import dataclass, replace

import polars as pl

from bafis.core.errors import InputError
from bafis.core.phrases import count, listing
from bafis.core.study.database import lookup_batches
from bafis.core.study.frames import sample_frame
from bafis.core.tables.names import quoted
from bafis_metrics.explorer.counted import read_counted
from bafis_metrics.explorer.explored import Explored
from bafis_metrics.explorer.selection import Selection, shown_attribute
from bafis_metrics.explorer.views import EXCLUDED, VIEWS
from bafis_metrics.splitting.factors import Factor
from bafis_metrics.splitting.shares import split_shares
from bafis_metrics.splitting.table import method_of

MOST_OPTIONS = 200  # of one factor; the address can name any other value


@dataclass(frozen=True)
class Facet:
    factor: Factor
    counts: dict[str, int]  # images, if this value alone were chosen of its factor
    more: int  # values that have images and are not listed


@dataclass(frozen=True)
class SelectionShares:
    attribute: Factor
    frame: pl.DataFrame  # as `bafis table --by none` gives it; empty if nothing counts
    notes: str


class Found:
    """`samples` has `sample` and `note`, in the order of the grid."""

    def __init__(self, explored: Explored, selection: Selection) -> None:
        self._explored, self._selection = explored, selection
        if selection.view and selection.view not in VIEWS:
            raise InputError(
                f"There is no view {quoted(selection.view)}.", f"Use {', '.join(VIEWS)}."
            )
        rows = explored.rows
        viewed = VIEWS[selection.view].find(explored, selection) if selection.view else None
        if viewed is not None:
            if selection.view == EXCLUDED:
                rows = _with_unaudited(explored, viewed["sample"])
            rows = rows.join(viewed, on="sample", how="semi", maintain_order="left")
        if selection.counted:
            figures = explored.kept("counted", lambda: read_counted(explored.study, explored.audit))
            counted = figures.samples(selection.figure)
            rows = rows.filter(pl.col("sample").is_in(counted.implode()))
        self._rows = rows
        self._kept = {
            one.factor.name: rows.select(one.kept).to_series() for one in selection.filters
        }
        chosen = self._matching("sample").filter(_FIRST)
        self.samples = (
            chosen.with_columns(note=pl.lit(""))
            if viewed is None
            else viewed.join(chosen, on="sample", how="semi", maintain_order="left")
        )

    def facets(self) -> list[Facet]:
        return [self._facet(one) for one in self._explored.factors.values()]

    def shares(self) -> SelectionShares | None:
        """None for a view: images that were picked for being odd estimate nothing."""
        explored, selection = self._explored, self._selection
        attribute, summary = shown_attribute(explored, selection), explored.audit.summary
        if (
            attribute is None
            or selection.view
            or selection.figure.get("measure", "share") != "share"
        ):
            return None
        shares = split_shares(
            explored.subjects,
            attribute,
            (),
            selection.filters,
            as_paper=summary.as_paper,
            generalise=summary.generalise,
            prepared=True,
        )
        reasons = listing([f"{count(n, 'image')} {why}" for why, n in shares.left_out.items()])
        notes = [f"Left out: {reasons}."] * bool(reasons)
        if any(one.within_prompts for one in summary.copies):
            notes.append("Exact copies within a prompt count once.")
        if shares.frame.height:
            notes.append(method_of(explored.audit, shares.frame))
        return SelectionShares(attribute, shares.frame, " ".join(notes))

    def _matching(self, *columns: str, but: str = "") -> pl.DataFrame:
        masks = [kept for name, kept in self._kept.items() if name != but]
        return self._rows.select(columns).filter(pl.lit(True), *masks)

    def _facet(self, factor: Factor) -> Facet:
        rows = self._matching("sample", factor.column, but=factor.name)
        if factor.of_faces:  # A crowd counts once for each class that it shows.
            classes = pl.col("sample") * len(factor.values) + pl.col(factor.column).to_physical()
            rows = rows.filter(classes.is_first_distinct())
        else:
            rows = rows.filter(_FIRST)
        counts = rows.drop_nulls().group_by(factor.column).len().sort(factor.column)
        chosen = self._selection.values(factor)
        often = pl.col("len").rank("ordinal", descending=True) <= MOST_OPTIONS
        listed = dict(counts.filter(often | pl.col(factor.column).is_in(chosen)).iter_rows())
        unmet = {value: 0 for value in chosen if value not in listed}
        return Facet(factor, listed | unmet, counts.height - len(listed))


_FIRST = pl.col("sample").ne_missing(pl.col("sample").shift())  # A sample's rows are together.


def view_counts(explored: Explored, selection: Selection) -> dict[str, int | None]:
    """The images that the filters leave in each view; None for one that the audit can't have."""
    plain = replace(selection, view="", counted=False)
    chosen = pl.col("sample").is_in(Found(explored, plain).samples["sample"].implode())
    counts = {
        name: None
        if view.lacks(explored, plain)
        else view.find(explored, plain).select(chosen.sum() if plain.filters else pl.len()).item()
        for name, view in VIEWS.items()
    }
    if plain.filters and VIEWS[EXCLUDED].find(explored, plain).height:  # Some may be unaudited.
        counts[EXCLUDED] = Found(explored, replace(plain, view=EXCLUDED)).samples.height
    return counts


def sample_rows(explored: Explored, chosen: pl.Series) -> pl.DataFrame:
    """Rows of the sample frame, in this order: as audited, or else as the study has them."""
    wanted = chosen.to_frame("sample")
    audited = explored.samples.filter(pl.col("sample").is_in(chosen.implode()))
    lacking = wanted.join(audited, on="sample", how="anti")["sample"].to_list()
    others = (
        sample_frame(explored.study, with_excluded=True, only=batch)
        for batch in lookup_batches(lacking)
    )
    known = pl.concat([audited, *others], how="diagonal")
    return wanted.join(known, on="sample", maintain_order="left")


def _with_unaudited(explored: Explored, chosen: pl.Series) -> pl.DataFrame:
    """What was excluded before the audit has no labels in it, but a model and a prompt."""
    rows = explored.rows
    others = sample_rows(explored, chosen.filter(~chosen.is_in(rows["sample"].implode())))
    known = [name for name in others.columns if name in rows.columns]
    others = others.select(pl.col(name).cast(rows.schema[name], strict=False) for name in known)
    return pl.concat([rows, others], how="diagonal")
