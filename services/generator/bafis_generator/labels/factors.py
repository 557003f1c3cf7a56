"""The further columns of a labels table that describe whole images, and so are factors."""

import re
from collections.abc import Hashable, Sequence

import polars as pl

from bafis.core.questions.files import built_in_questions
from bafis.core.supplied_labels import class_named, means_no_face
from bafis.core.tables.names import loose_key
from bafis_generator.importing.factors import (
    TableFactors,
    factor_name,
    read_factors,
    without_answers,
)
from bafis_generator.labels.columns import COUNT_NAMES, COUNT_WORD, likely_role
from bafis_generator.labels.label_table import LabelTable

# What face classifiers and spreadsheets put beside the labels.
MEASURED = re.compile(
    r"(?:^|_)(?:scores?|conf|confidence|prob|probability|bbox|region|race4)(?:_|$)"
)
DERIVED = re.compile(
    r"(?:^|_)(?:totals?|sum|summe|gesamt|share|anteil|percent|pct|proportion|fraction)(?:_|$)"
)


def image_factors(found: LabelTable, images: Sequence[Hashable]) -> TableFactors:
    """`images` has the image of each row. The factors have a row for each image, as first met."""
    if not (spare := _candidates(found)):
        return TableFactors()
    places: dict[Hashable, int] = {}
    image = pl.Series("_image", [places.setdefault(key, len(places)) for key in images])
    rows = (
        found.table.frame.select(spare).with_columns(image).group_by("_image", maintain_order=True)
    )
    values = pl.col(spare).drop_nulls()
    most = rows.agg(values.n_unique()).max().row(0, named=True)
    constant = [column for column in spare if most[column] <= 1]
    return read_factors(rows.agg(values.first()), constant, may_be_ids=not found.is_own_export)


def count_factors(found: LabelTable) -> TableFactors:
    """With a row for each of the table's. Further counts and shares are none."""

    def is_figure(column: str) -> bool:
        word = COUNT_WORD.sub("", column)
        classes = (
            class_named(one, word.removeprefix(f"{n}_")) for n, one in found.attributes.items()
        )
        return bool(
            column in COUNT_NAMES or DERIVED.search(column) or means_no_face(word) or any(classes)
        )

    spare = [column for column in _candidates(found) if not is_figure(column)]
    return read_factors(found.table.frame, spare, may_be_ids=False)


def keep(found: LabelTable, factors: TableFactors) -> None:
    """Says which columns were kept."""
    found.factors = factors
    if note := factors.kept_note(found.table.name):
        found.findings.notes.append(note)


def _candidates(found: LabelTable) -> list[str]:
    questions = set(map(loose_key, built_in_questions()))
    further = [
        column
        for column in without_answers(found.spare, found.table.frame.columns)
        if factor_name(column)
        and loose_key(column) not in questions
        and not found.is_exported(column)
        if found.is_own_export or not MEASURED.search(column)
        if likely_role(found.table.frame[column]) != "file"
    ]
    return list(dict.fromkeys([*found.settings, *further]))
