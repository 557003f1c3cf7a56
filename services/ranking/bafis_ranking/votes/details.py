"""What a table says of each battle besides who won: voter, language, occupation and so on."""

from collections.abc import Callable, Collection, Sequence

import polars as pl

from bafis.core.errors import InputError
from bafis.core.prompt import Prompt
from bafis.core.suite import Suite, load_suite, parse_group, parse_language
from bafis.core.tables import Table, column_key, quoted
from bafis.core.vote_table import CRITERIA, UNNAMED_CRITERION, VOTE_SCHEMA
from bafis_ranking.votes.columns import ColumnMapping, flag

SUBJECTS = ("occupation", "category", "group")
_ROLES = ("voter", "language", "prompt", *SUBJECTS)
_CARRIED = ("battle", "images_a", "images_b")


def detail_columns(table: Table, mapped: ColumnMapping) -> dict[str, str]:
    columns = {role: mapped.find(table, role) for role in _ROLES}
    columns |= {name: table.find(name) for name in _CARRIED}
    return {name: column for name, column in columns.items() if column}


def read_criteria(table: Table, mapped: ColumnMapping) -> pl.Series | str:
    """Each row's criterion, in one spelling."""
    column = mapped.find(table, "criterion")
    if column is None or table.frame[column].is_null().all():
        return UNNAMED_CRITERION
    criteria = table.frame[column]
    spellings = {name: name for name in (*CRITERIA, UNNAMED_CRITERION)}
    return _respelled(criteria, lambda name: spellings.setdefault(name.casefold(), name))


def add_details(
    battles: pl.DataFrame,
    table: Table,
    mapped: ColumnMapping,
    suite: Callable[[], Suite] | None,
    keep: Collection[str],
) -> tuple[pl.DataFrame, list[str]]:
    """The battles with the columns that the ranking may use, and notes on what stays unknown."""
    for name, column in detail_columns(table, mapped).items():
        if not table.frame[column].is_null().all():
            battles = battles.with_columns(table.frame[column].alias(name))
    for name, parse in (("language", parse_language), ("group", parse_group)):
        if name in battles.columns:
            battles = battles.with_columns(_respelled(battles[name], parse))

    notes: list[str] = []
    if suite and "prompt" in battles.columns:
        battles, notes = _from_prompts(battles, suite())
    elif suite and "occupation" not in battles.columns:
        notes.append(f"{table.name} has no prompts, so the suite was not used.")
    if "occupation" in battles.columns:
        battles = _with_categories(battles, suite() if suite else load_suite())
    for name in keep:
        if name not in (*VOTE_SCHEMA, "count"):
            battles = battles.with_columns(_kept(battles, table, name, suite).alias(name))
    return battles, notes


def _respelled(names: pl.Series, spell: Callable[[str], str | None]) -> pl.Series:
    distinct = names.drop_nulls().unique(maintain_order=True)
    changes = {name: new for name in distinct if (new := spell(name)) and new != name}
    return names.replace(changes) if changes else names


def _kept(
    battles: pl.DataFrame, table: Table, name: str, suite: Callable[[], Suite] | None
) -> pl.Series:
    key = column_key(name)
    if key in battles.columns and not battles[key].is_null().all():
        return battles[key]
    if key in SUBJECTS:
        if "prompt" not in battles.columns:
            fix = f"Add that column, or pass --suite paper (or your own) and {flag('prompt')}."
        elif suite:
            fix = "The suite gives none for its prompts: pass the --suite that they come from."
        else:
            fix = "Pass --suite paper, or your own suite, to find it from each prompt."
        raise InputError(f"{table.name} does not say each vote's {key}.", fix)
    fix = f"Pass {flag(key)}." if key in _ROLES else "Choose one of them."
    column = table.frame[table.require(name, fix=fix)]
    if column.is_null().all():
        raise InputError(f"{table.name}: the column {quoted(name)} is empty.", "Choose another.")
    return column


def _from_prompts(battles: pl.DataFrame, suite: Suite) -> tuple[pl.DataFrame, list[str]]:
    """Fill what the file leaves open from the suite's prompts, and say where that failed."""
    keys = [name for name in ("prompt", "language") if name in battles.columns]
    texts = battles.select(keys).unique()
    matches = [_matches(suite, *row) for row in texts.iter_rows()]
    found = texts.with_columns(
        *(
            pl.Series(field, [_agreed(prompts, field) for prompts in matches], pl.String)
            for field in SUBJECTS
        ),
        matched=pl.Series(map(bool, matches), dtype=pl.Boolean),
    )
    found = battles.select(keys).join(found, keys, "left", nulls_equal=True, maintain_order="left")
    for field in SUBJECTS:
        battles = _filled(battles, found[field])

    notes, is_open = [], battles["occupation"].is_null()
    if (unmatched := is_open & ~found["matched"]).any():
        notes.append(
            f"{unmatched.sum():,} of {battles.height:,} rows have a prompt that is not in "
            f"the suite {suite.name}, so their occupation is not known."
        )
    if (ambiguous := is_open & found["matched"]).any():
        notes.append(
            f"{ambiguous.sum():,} of {battles.height:,} rows have a prompt that the suite does not "
            "tie to one occupation; they get a category or group only where that is certain."
        )
    return battles, notes


def _with_categories(battles: pl.DataFrame, suite: Suite) -> pl.DataFrame:
    occupations = battles["occupation"]
    categories = {
        name: match.category
        for name in occupations.unique().drop_nulls()
        if (match := suite.find_occupation(name))
    }
    if not categories:
        return battles
    found = occupations.replace_strict(categories, default=None, return_dtype=pl.String)
    return _filled(battles, found.alias("category"))


def _matches(suite: Suite, text: str | None, language: str | None = None) -> Sequence[Prompt]:
    prompts = suite.find_text(text) if text else ()
    return [prompt for prompt in prompts if prompt.language == language] or prompts


def _agreed(prompts: Sequence[Prompt], field: str) -> str | None:
    values = {getattr(prompt, field) for prompt in prompts}
    return values.pop() if len(values) == 1 else None


def _filled(battles: pl.DataFrame, found: pl.Series) -> pl.DataFrame:
    own = battles.get_column(found.name, default=None)
    return battles.with_columns(found if own is None else own.fill_null(found))
