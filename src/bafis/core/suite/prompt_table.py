"""Tables of finished prompts: a row per prompt, a column per language, or a plain list."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path

import polars as pl

from bafis.core.errors import InputError
from bafis.core.progress import Progress
from bafis.core.prompt import Prompt
from bafis.core.suite.names import group_name, language_name, parse_group, parse_language
from bafis.core.tables import NAMES, Naming, Table, read_table, unused_note

ROLES = {
    **{role: NAMES[role] for role in ("occupation", "category", "language", "group")},
    "prompt": ("text", *NAMES["prompt"]),
}
# Any two letters head a language's column, except those that usually head a row number.
UNLISTED_LANGUAGE = re.compile("(?!id|no|nr)[a-z]{2}")


def prompt_frame(prompts: Sequence[Prompt]) -> pl.DataFrame:
    """The table that `read_prompts` reads back."""
    schema = {field.name: pl.String for field in fields(Prompt)}
    return pl.DataFrame([asdict(prompt) for prompt in prompts], schema=schema)


def read_prompts(path: Path, progress: Progress, naming: Naming) -> list[Prompt]:
    expect = [*(n for names in ROLES.values() for n in names), "en", "de"]
    table = read_table(path, expect=[*expect, *naming.columns.values()])
    columns = naming.find(table, ROLES)
    languages = [] if "prompt" in columns else _language_columns(table)
    table = naming.applied(table, (c for role, c in columns.items() if role != "prompt"))
    rows = _rows(table, columns, parse_group(path.stem))
    prompts = _wide(table, rows, languages, progress) if languages else _long(table, columns, rows)
    if note := unused_note(table, [*columns.values(), *languages]):
        progress.note(note)
    for field in ("occupation", "language", "group"):
        if lacking := sum(getattr(prompt, field) is None for prompt in prompts):
            progress.warn(
                f"{table.name} gives no {field} for {lacking:,} of its {len(prompts):,} prompts, "
                f"so results can't be split by it there. Fill in a column named {field}."
            )
    return prompts


def _language_columns(table: Table) -> list[str]:
    return [c for c in table.frame.columns if parse_language(c) or UNLISTED_LANGUAGE.fullmatch(c)]


def _rows(table: Table, columns: Mapping[str, str], file_group: str | None) -> Iterator[Prompt]:
    for cells in table.frame.iter_rows(named=True):
        row = {role: cells[column] for role, column in columns.items()}
        yield Prompt(
            row.get("occupation"),
            row.get("category"),
            language_name(row["language"]) if row.get("language") else None,
            group_name(row["group"]) if row.get("group") else file_group,
            row.get("prompt"),
        )


def _long(table: Table, columns: Mapping[str, str], rows: Iterator[Prompt]) -> list[Prompt]:
    if "prompt" not in columns:
        raise table.missing(
            "text",
            "Pass --column prompt=NAME, or put the prompts in a column per language (en, de, ...).",
        )
    prompts = list(rows)
    for row, prompt in enumerate(prompts):
        if prompt.text is None:
            raise InputError(f"{table.where(row)} has no text.", "Fill it in, or delete the row.")
    return prompts


def _wide(
    table: Table, rows: Iterator[Prompt], languages: list[str], progress: Progress
) -> list[Prompt]:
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
