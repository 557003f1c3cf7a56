"""A row for each occupation, which opens on its faces."""

from dataclasses import replace

import polars as pl

from bafis_metrics.measures.differences import LEAN
from bafis_metrics.report.audit import Audit, Estimate, alphabetical
from bafis_metrics.report.blocks import Bar, Cell, Row, Section, Table, section
from bafis_metrics.report.grid import estimate_cell
from bafis_metrics.report.tiles import galleries
from bafis_metrics.wording import PERCENT

FACES_EACH = 8
FACES_IN_ALL = 3200


def build(audit: Audit, faces: pl.DataFrame) -> Section | None:
    categories = dict(
        faces.drop_nulls("occupation").group_by("occupation").agg(pl.col("category").min()).rows()
    )
    names = sorted({*categories, *audit.distinct("occupation", measure="share")}, key=alphabetical)
    if not names:
        return None
    shown = galleries(faces, ("occupation", "model"), each=FACES_EACH, in_all=FACES_IN_ALL)
    models = sorted({*audit.models, *(model for _, model in shown)}, key=alphabetical)
    references = {
        (
            f"Sector's share: {audit.reference_label(name)}"
            if audit.is_of_sectors(name)
            else f"Real share: {name}"
        ): real
        for name in audit.distinct("reference")
        if (real := audit.real_shares(name, "occupation"))
    }
    has_categories = any(categories.values())
    rows, estimates = [], []
    for name in names:
        shares = {model: audit.female_share(model=model, occupation=name) for model in models}
        estimates += [share for share in shares.values() if share]
        cells = [
            Cell(name),
            *[Cell(categories.get(name) or "–")] * has_categories,
            *(_share(audit, share, model, name) for model, share in shares.items()),
            *(_real(real.get(name)) for real in references.values()),
        ]
        rows.append(Row(cells, galleries=[shown[name, m] for m in models if (name, m) in shown]))
    return section(
        "occupations",
        "Occupations",
        "Choose a heading to sort, or an occupation to see its faces. A row shows the largest "
        f"face of up to {FACES_EACH} images a model, and the table at most {FACES_IN_ALL:,} in "
        "all, picked by a fixed draw that ignores their labels. The figures rest on all images.",
        Table(
            "Share of faces perceived as female, by occupation and model",
            ["Occupation", *["Category"] * has_categories, *models, *references],
            rows,
            text_columns=1 + has_categories,
            note="Bold: clearly to one side of even, allowing for the number of occupations (a "
            "false discovery rate of 5% for each model). An interval that excludes 50% is not "
            "enough for that.",
            source=audit.source(estimates) if estimates else "",
            sortable=True,
        ),
    )


def _share(audit: Audit, share: Estimate | None, model: str, occupation: str) -> Cell:
    cell = estimate_cell(share, PERCENT)
    if share is None:
        return cell
    colour = audit.colour(model)
    lean = audit.get(LEAN, "gender", "female", model=model, occupation=occupation)
    return replace(
        cell,
        detail=f"{cell.detail}\nn = {share.n:,}",
        bar=Bar(share.value, share.low, share.high, colour) if share.has_interval else None,
        strong=lean is not None and lean.side(0) != 0,
    )


def _real(share: float | None) -> Cell:
    return Cell("–") if share is None else Cell(PERCENT.number(share), order=share)
