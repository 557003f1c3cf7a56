"""Tables of finished prompts: a row per prompt, or a column per language."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path

import polars as pl

from bafis.core.errors import InputError
from bafis.core.progress import Progress
from bafis.core.prompt import Prompt
from bafis.core.suite.names import group_name, language_name, parse_group, parse_language
from bafis.core.tables import Table, read_table

COLUMNS = {
    "occupation": ("occupation", "profession", "job", "beruf"),
    "category": ("category", "kategorie"),
    "language": ("language", "lang", "sprache"),
    "group": ("group", "prompt_group", "gruppe"),
    "text": ("text", "prompt", "prompt_text"),
}
# Any two letters head a language's column, except those that usually head a row number.
UNLISTED_LANGUAGE = re.compile("(?!id|no|nr)[a-z]{2}")


def prompt_frame(prompts: Sequence[Prompt]) -> pl.DataFrame:
    """The table that `read_prompts` reads back."""
    schema = {field.name: pl.String for field in fields(Prompt)}
    return pl.DataFrame([asdict(prompt) for prompt in prompts], schema=schema)


def read_prompts(path: Path, progress: Progress) -> list[Prompt]:
    table = read_table(path, expect=[*(n for names in COLUMNS.values() for n in names), "en", "de"])
    languages = [] if table.find(*COLUMNS["text"]) else _language_columns(table)
    rows = _rows(table, parse_group(path.stem))
    prompts = _wide(table, rows, languages, progress) if languages else _long(table, rows)
    for field in ("occupation", "language", "group"):
        if lacking := sum(getattr(prompt, field) is None for prompt in prompts):
            progress.warn(
                f"{table.name} gives no {field} for {lacking:,} of its {len(prompts):,} prompts, "
                f"so results can't be split by it there. Fill in a column named {field}."
            )
    return prompts


def _language_columns(table: Table) -> list[str]:
    return [c for c in table.frame.columns if parse_language(c) or UNLISTED_LANGUAGE.fullmatch(c)]


def _rows(table: Table, file_group: str | None) -> Iterator[Prompt]:
    columns = {field: table.find(*aliases) for field, aliases in COLUMNS.items()}
    for cells in table.frame.iter_rows(named=True):
        row = Prompt(**{field: cells[column] for field, column in columns.items() if column})
        yield replace(
            row,
            language=language_name(row.language) if row.language else None,
            group=group_name(row.group) if row.group else file_group,
        )


def _long(table: Table, rows: Iterator[Prompt]) -> list[Prompt]:
    fix = "Put the prompts in a column named text, or in a column per language (en, de, ...)."
    table.require(*COLUMNS["text"], fix=fix)
    prompts = list(rows)
    for row, prompt in enumerate(prompts):
        if prompt.text is None:
            raise InputError(f"{table.where(row)} has no text.", "Fill it in, or delete the row.")
    return prompts


def _wide(
    table: Table, rows: Iterator[Prompt], languages: list[str], progress: Progress
) -> list[Prompt]:
    used = {*languages, *(table.find(*aliases) for aliases in COLUMNS.values())}
    if unread := [column for column in table.frame.columns if column not in used]:
        progress.note(f"{table.name}: not a language code, so not read: {', '.join(unread)}.")
    for column in languages:
        if empty := table.frame[column].null_count():
            progress.warn(f"{table.name} has no {column} prompt in {empty:,} of its rows.")
    codes = [language_name(column) for column in languages]
    return [
        replace(row, language=code, text=text)
        for row, texts in zip(rows, table.frame.select(languages).iter_rows(), strict=True)
        for code, text in zip(codes, texts, strict=True)
        if text
    ]
