"""What each battle was about: its occupation, category and prompt group."""

from collections.abc import Sequence

import polars as pl

from bafis.core.prompt import Prompt
from bafis.core.suite import Suite

SUBJECTS = ("occupation", "category", "group")


def from_prompts(battles: pl.DataFrame, suite: Suite) -> tuple[pl.DataFrame, list[str]]:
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
    if (torn := is_open & found["matched"]).any():
        notes.append(
            f"{torn.sum():,} of {battles.height:,} rows have a prompt that the suite does not tie "
            "to one occupation; they get a category or group only where that is certain."
        )
    return battles, notes


def with_categories(battles: pl.DataFrame, suite: Suite) -> pl.DataFrame:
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
