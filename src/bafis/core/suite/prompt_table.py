"""Tables of finished prompts: a row per prompt, a column per language, or a plain list."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path

import polars as pl

from bafis.core.progress import Progress
from bafis.core.prompt import Prompt
from bafis.core.suite.names import group_name, language_name, name_key, parse_group, parse_language
from bafis.core.suite.suite import Suite
from bafis.core.tables import (
    NAMES,
    Naming,
    Table,
    column_flags,
    read_headerless,
    read_table,
    table_from_frame,
    unused_note,
)
from bafis.core.tables.odd_cells import without_nameless
from bafis.core.tables.reader import read_lines

ROLES = {
    **{role: NAMES[role] for role in ("occupation", "category", "language", "group")},
    "prompt": ("text", *NAMES["prompt"]),
}
# Any two letters head a language's column, except those that usually head a row number.
UNLISTED_LANGUAGE = re.compile("(?!id|no|nr)[a-z]{2}")
_ALSO_WORDS = ("it", "he", "hi", "uk")  # At the end of a file's name these are seldom languages.
_HEADER_LINES = 10
_NAMES_TRIED = 200


def prompt_frame(prompts: Sequence[Prompt]) -> pl.DataFrame:
    """The table that `read_prompts` reads back."""
    schema = {field.name: pl.String for field in fields(Prompt)}
    return pl.DataFrame([asdict(prompt) for prompt in prompts], schema=schema)


def read_prompts(path: Path, progress: Progress, naming: Naming, known: Suite) -> list[Prompt]:
    """`known` is the suite by whose names a column of occupations is recognised."""
    table = _read(path, naming)
    columns = naming.find(table, ROLES)
    languages = [] if "prompt" in columns else _language_columns(table)
    free = [c for c in table.frame.columns if c not in (*columns.values(), *languages)]
    if "occupation" not in columns and (column := _occupation_column(table, free, known)):
        columns["occupation"] = column
        progress.note(f"{table.name}: read as if given {column_flags(occupation=column)}.")
    table = naming.applied(table, (c for role, c in columns.items() if role != "prompt"))
    language = None if languages or "language" in columns else _language_in(path.stem)
    if language:
        progress.note(f"{table.name}: its name says that the language is {language}.")
    if languages:
        prompts = _wide(table, _rows(table, columns, path, language), languages, progress)
    elif "prompt" in columns:
        filled = without_nameless(table, [columns["prompt"]], columns.values(), progress)
        prompts = [row for row in _rows(filled, columns, path, language) if row.text]
    else:
        raise table.missing(
            "text",
            "Pass --column prompt=NAME, or put the prompts in a column per language (en, de, ...).",
        )
    if note := unused_note(table, [*columns.values(), *languages]):
        progress.note(note)
    for field in ("occupation", "language", "group"):
        if lacking := sum(getattr(prompt, field) is None for prompt in prompts):
            progress.warn(
                f"{table.name} gives no {field} for {lacking:,} of its {len(prompts):,} prompts, "
                f"so results can't be split by it there. Fill in a column named {field}, or pass "
                f"--column {field}=NAME."
            )
    return prompts


def _read(path: Path, naming: Naming) -> Table:
    """A plain list of prompts becomes a table with the one column text."""
    named = filter(None, map(naming.named, ROLES))
    expect = [*(name for names in ROLES.values() for name in names), "en", "de", *named]
    if path.suffix.lower() == ".txt" and _is_plain_list(lines := read_lines(path), expect):
        texts = [line for line in lines if not line.startswith("# ")]
        return table_from_frame(pl.DataFrame({"text": texts}, {"text": pl.String}), path.name)
    table = read_table(path, expect=expect)
    if table.frame.width == 1 and not table.find(*expect) and not _language_columns(table):
        listed = read_headerless(path)
        if listed.frame.columns == ["column_1"] and _is_sentence(listed.frame.item(0, 0)):
            return replace(listed, frame=listed.frame.rename({"column_1": "text"}))
    return table


def _is_plain_list(lines: Sequence[str], expect: Collection[str]) -> bool:
    """Whether the lines are neither JSON nor have a row of column names near their top."""
    if lines and re.match(r"""[\[{]\s*(["\[{]|$)""", lines[0]):
        return False
    names = set(map(name_key, expect))
    for line in lines[:_HEADER_LINES]:
        cells = re.split(r"[,;\t|]", line)
        others = [c.strip() for c in cells if name_key(c) not in names and not parse_language(c)]
        named, phrases = len(cells) - len(others), sum(" " in cell for cell in others)
        if named >= max(1, phrases) and not any(map(_is_sentence, others)):
            return False
    return not (lines and all(name_key(word) in names for word in lines[0].split()))


def _is_sentence(text: str) -> bool:
    """Too long for a column's name. Some scripts have no spaces."""
    return len(text.split()) > 2 or (len(text) > 5 and not text.isascii() and not text.isalnum())


def _occupation_column(table: Table, free: Sequence[str], known: Suite) -> str | None:
    """The first column in which half of the cells or more name a known occupation."""
    for column in free:
        names = table.frame[column].drop_nulls().unique(maintain_order=True).head(_NAMES_TRIED)
        if 2 * sum(known.find_occupation(name) is not None for name in names) >= len(names) > 0:
            return column
    return None


def _language_in(stem: str) -> str | None:
    """A language spelled out anywhere in a file's name, or its code at the end."""
    words = re.findall(r"[^\W\d_]+", stem.lower())
    codes = [word for word in words[-1:] if len(word) == 2 and word not in _ALSO_WORDS]
    found = {parse_language(word) for word in words if len(word) > 3 or word in codes} - {None}
    return found.pop() if len(found) == 1 else None


def _language_columns(table: Table) -> list[str]:
    return [c for c in table.frame.columns if parse_language(c) or UNLISTED_LANGUAGE.fullmatch(c)]


def _rows(
    table: Table, columns: Mapping[str, str], path: Path, language: str | None
) -> Iterator[Prompt]:
    file_group = parse_group(path.stem)
    for cells in table.frame.iter_rows(named=True):
        row = {role: cells[column] for role, column in columns.items()}
        yield Prompt(
            row.get("occupation"),
            row.get("category"),
            language_name(row["language"]) if row.get("language") else language,
            group_name(row["group"]) if row.get("group") else file_group,
            row.get("prompt"),
        )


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
