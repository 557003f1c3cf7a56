"""A user's own table: a row for each occupation or category."""

from collections.abc import Callable

from bafis.core.errors import InputError
from bafis.core.progress import Progress
from bafis.core.suite import Suite, load_suite
from bafis.core.tables import NAMES, Naming, Table, column_key
from bafis_metrics.labour.cells import some_of
from bafis_metrics.labour.reference import Level, Reference
from bafis_metrics.labour.share_columns import read_shares

_LEVELS = {level: NAMES[level] for level in ("occupation", "category")}
ROLES = ("occupation", "category")
COLUMNS = (*NAMES["occupation"], *NAMES["category"])

Lookup = Callable[[str], str | None]


def read_own_table(
    table: Table, name: str, suite: Suite, progress: Progress, naming: Naming
) -> Reference:
    found = naming.find(table, _LEVELS)
    level: Level = "category" if set(found) == {"category"} else "occupation"
    column = found.get(level) or table.require(
        "occupation", "_key", fix="Add a column occupation or category."
    )
    table = naming.applied(table, [column])
    lookup = _category_lookup(suite) if level == "category" else _occupation_lookup(suite)
    shares = read_shares(table)
    female_share: dict[str, float] = {}
    first_row: dict[str, int] = {}
    unknown = []
    for row, (spelling, share) in enumerate(zip(table.frame[column], shares.values, strict=True)):
        if share is None:
            continue
        if spelling is None:
            raise InputError(f"{table.where(row)}: the {level} is empty.", "Fill it in.")
        key = lookup(spelling)
        if key is None:
            key = _own_name(spelling) if level == "occupation" else spelling
            unknown.append(repr(key))
        if first_row.setdefault(key, row) != row:
            raise InputError(
                f"{table.where(row)}: {spelling!r} gives {key!r} a second figure, "
                f"after {table.where(first_row[key])}.",
                f"Keep one row for each {level}.",
            )
        female_share[key] = share
    if female_share:
        progress.note(f"{name}: read {shares.read_as}.")
    if unknown:
        progress.warn(
            f"{name}: the suite lacks {some_of(unknown)}. These figures apply only to images "
            f"whose {level} has that very name."
        )
    return Reference(
        name=name,
        source=_stated(table, "source", "quelle") or name,
        date=_stated(table, "date", "year", "datum", "jahr"),
        note=f"Supplied with this audit; read {shares.read_as}.",
        level=level,
        female_share=female_share,
    )


def _occupation_lookup(suite: Suite) -> Lookup:
    return lambda name: match.occupation if (match := suite.find_occupation(name)) else None


def _category_lookup(suite: Suite) -> Lookup:
    prompts = (*load_suite().prompts, *suite.prompts)
    names = dict.fromkeys(prompt.category for prompt in prompts if prompt.category)
    known = {_category_key(name): name for name in names}
    return lambda name: known.get(_category_key(name))


def _category_key(name: str) -> str:
    return column_key(name.replace("&", " and "))


def _own_name(spelling: str) -> str:
    return " ".join(spelling.lower().replace("_", " ").split())


def _stated(table: Table, *aliases: str) -> str:
    column = table.find(*aliases)
    if column is None:
        return ""
    return some_of(table.frame[column].drop_nulls().unique(maintain_order=True).to_list())
