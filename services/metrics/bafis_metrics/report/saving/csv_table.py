"""A table as CSV. Numbers are read back from the cells, so they are rounded as on the page."""

import csv
import io
import re
from collections.abc import Iterator

import polars as pl

from bafis.core.tables.cells import escape_formulas
from bafis_metrics.report.blocks import Cell, Table

NUMBER = r"[−+]?\d+(?:,\d{3})*(?:\.\d+)?"
FIGURE = re.compile(
    rf"(?:#(?P<place>\d+)\s)?(?P<value>{NUMBER})(?P<unit>%?)(?: of (?P<n>{NUMBER}))?"
)
INTERVAL = re.compile(rf"({NUMBER})(?:–| to )({NUMBER})")
NAMED = re.compile(rf"(\D+?)(?::| =)? ({NUMBER})(?:–({NUMBER}))?%?")  # "n = 561", "rank 1–2"


class Number(str):
    """Digits, which need no guard against being run as a formula."""


def csv_table(table: Table, about: str) -> str:
    """Each figure's bounds, n and the like follow it in columns. `about` is in every row."""
    columns = [column for at in range(table.width) for column in _columns(table, at)]
    columns.append(["About", *[about] * len(table.rows)])
    texts = list({text for column in columns for text in column if not isinstance(text, Number)})
    encodable = pl.Series([text.encode(errors="replace").decode() for text in texts])
    safe = dict(zip(texts, pl.select(escape_formulas(pl.lit(encodable))).to_series(), strict=True))
    file = io.StringIO()
    csv.writer(file).writerows(
        [text if isinstance(text, Number) else safe[text] for text in row]
        for row in zip(*columns, strict=True)
    )
    return file.getvalue()


def _columns(table: Table, at: int) -> Iterator[list[str]]:
    name = " ".join(table.columns[at].split()) if table.columns else ("Item", "Value")[at > 0]
    cells = [row.cells[at] for row in table.rows]
    if at == 0 and any(row.nested for row in table.rows):
        parents: list[str] = []
        for row in table.rows:
            parents.append(parents[-1] if row.nested and parents else row.cells[0].text)
        yield [name, *parents]
        yield ["Part", *(row.cells[0].text * row.nested for row in table.rows)]
        return
    if table.holds_numbers(at):
        parts = [_figure(cell) for cell in cells]
    else:
        parts = [{"": cell.text, "note": cell.detail} for cell in cells]
    for key in dict.fromkeys(key for part in parts for key, text in part.items() if text):
        yield [f"{name} {key}".strip(), *(part.get(key, "") for part in parts)]
    if not any(text for part in parts for text in part.values()):
        yield [name, *[""] * len(parts)]


def _figure(cell: Cell) -> dict[str, str]:
    """By what is added to the column's name."""
    parts: dict[str, str] = {}
    if found := FIGURE.fullmatch(cell.text):
        parts["(%)" * bool(found["unit"])] = _number(found["value"])
        parts |= {key: _number(found[key]) for key in ("place", "n") if found[key]}
    elif cell.text != "–":
        parts["(%)" * cell.text.endswith("%")] = cell.text.removesuffix("%")  # as in "<1%"
    notes = []
    for detail in filter(None, re.split(r"\n|, (?=n = )", cell.detail)):
        if found := INTERVAL.fullmatch(detail):
            parts |= {"low": _number(found[1]), "high": _number(found[2])}
        elif found := NAMED.fullmatch(detail):
            parts[found[1]] = _number(found[2])
            if found[3]:
                parts[f"{found[1]} to"] = _number(found[3])
        else:
            notes.append(detail)
    return parts | {"note": "; ".join(notes), "bold": "true" * cell.strong}


def _number(text: str) -> Number:
    return Number(text.replace("−", "-").replace(",", "").removeprefix("+"))
