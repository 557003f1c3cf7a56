"""The columns of a user's metadata, by which figures can be split."""

from collections import defaultdict
from collections.abc import Collection, Mapping

import polars as pl
from sqlalchemy import Connection, Select, bindparam, case, select

from bafis.core.errors import InputError
from bafis.core.questions.files import built_in_questions
from bafis.core.study.query import BATCH_ROWS, query_frame
from bafis.core.study.schema import factors
from bafis.core.study.study import Study

# Each is replaced without touching the others. Where they differ, the first holds.
ORIGINS = METADATA, PATH, LABELS = ("metadata", "path", "labels")
PREFIX = "metadata_"  # before a name that means something else in bafis
MOST_IN_STUDY = 100

Factors = Mapping[str, str]  # a sample's values, by name


def factor_frame(study: Study) -> pl.DataFrame:
    """`sample`, and a column of text for each factor. A sample that has none has no row."""
    schema = {"sample": pl.Int64, "name": pl.String, "value": pl.String}
    rows = query_frame(study, _rows(ORIGINS), schema)
    return rows.pivot(
        "name", index="sample", values="value", aggregate_function="last", sort_columns=True
    )


def with_factor_columns(
    study: Study, rows: pl.DataFrame, taken: Collection[str], kept: pl.DataFrame | None = None
) -> pl.DataFrame:
    """With the factors in place of `sample`, last, and under names that read back as factors."""
    own = factor_frame(study) if kept is None else kept
    taken = {*taken, *rows.columns, *built_in_questions()} - {"sample"}
    names = {name: PREFIX + name for name in own.columns if name in taken}
    return rows.join(own.rename(names), "sample", "left", maintain_order="left").drop("sample")


def stored_factors(connection: Connection, *origins: str) -> dict[int, Factors]:
    """By sample, for those that have any."""
    found: dict[int, dict[str, str]] = defaultdict(dict)
    for sample, name, value in connection.execute(_rows(origins)):
        found[sample][name] = value
    return dict(found)


def write_factors(connection: Connection, origin: str, given: Mapping[int, Factors]) -> None:
    """Replaces what this origin has said of these samples."""
    old = stored_factors(connection, origin) if given else {}
    changed = {sample: own for sample, own in given.items() if own != old.get(sample, {})}
    if outdated := [{"key": sample} for sample in changed if sample in old]:
        of_sample = factors.delete().filter_by(origin=origin, sample_id=bindparam("key"))
        connection.execute(of_sample, outdated)
    rows = [
        {"sample_id": sample, "name": name, "value": value, "origin": origin}
        for sample, own in changed.items()
        for name, value in own.items()
    ]
    for start in range(0, len(rows), BATCH_ROWS):
        connection.execute(factors.insert(), rows[start : start + BATCH_ROWS])
    names = connection.scalars(select(factors.c.name).distinct()).all() if rows else ()
    if len(names) > MOST_IN_STUDY:
        raise InputError(
            f"The study would have {len(names):,} factors; the limit is {MOST_IN_STUDY}.",
            "Give the same thing the same column name in all tables, or remove some columns.",
        )


def differ(one: Factors, other: Factors) -> bool:
    """Whether a factor that both state has two values."""
    return any(other.get(name, value) != value for name, value in one.items())


def _rows(origins: Collection[str]) -> Select[int, str, str]:
    """The value that holds comes last."""
    rank = case({origin: -place for place, origin in enumerate(ORIGINS)}, value=factors.c.origin)
    query = select(factors.c.sample_id, factors.c.name, factors.c.value)
    return query.where(factors.c.origin.in_(origins)).order_by(rank)
