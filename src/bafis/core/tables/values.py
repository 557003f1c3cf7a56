"""Numbers and truth values, as people write them."""

from collections.abc import Callable
from enum import Enum, auto

import polars as pl

from bafis.core.errors import InputError
from bafis.core.phrases import first_few
from bafis.core.tables.names import quoted

Where = Callable[[int], str]
LISTED = 20  # cells or rows in one message

_MISSING = ["na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "–", "—", ".", "...", "…"]
_TRUTH = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "x", "wahr", "ja"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "falsch", "nein"], False),
}


class Notation(Enum):
    """What a file's format says about 1.234, which is a thousand and more in much of Europe."""

    POINT = auto()  # The format has a type for numbers, and writes them with a point.
    LIKELY_POINT = auto()  # Commas separate the cells.
    UNKNOWN = auto()


def parse_numbers(cells: pl.Series, notation: Notation, where: Where) -> pl.Series:
    plain = cells.cast(pl.Float64, strict=False)
    if (
        plain.null_count() == cells.null_count()
        and plain.is_finite().all()
        and not cells.str.contains(r"^[+-]?[1-9]\d{0,2}\.\d{3}$").any()
    ):
        return plain
    fix = "Write it like 1234.5, or leave it empty."
    _refuse(cells, not_numbers(cells), where, "is not a number", fix)
    text, is_percent = _figures(cells), _without_missing(cells).str.ends_with("%")
    by_point, by_comma = _read(text, ".", ","), _read(text, ",", ".")

    needs_point = by_point.is_not_null() & by_comma.is_null()
    needs_comma = by_comma.is_not_null() & by_point.is_null()
    has_point = text.str.contains(".", literal=True)
    if notation is Notation.POINT:
        needs_point |= by_point.is_not_null() & has_point
    if needs_point.any():
        other = quoted(cells[needs_point.arg_true()[0]])
        problem = f"uses points and commas differently from {other} in the same column"
        _refuse(cells, needs_comma, where, problem, "Write every number like 1234.5.")
    elif not needs_comma.any() and not (notation is Notation.LIKELY_POINT and has_point.all()):
        problem = "could have a decimal mark or a thousands mark"
        fix = "Leave out thousands marks (1234), or add a zero to a decimal (1.2340)."
        _refuse(cells, by_point != by_comma, where, problem, fix)
    numbers = by_comma if needs_comma.any() else by_point

    if is_percent.any():
        problem = "has no % sign, while others in its column have one"
        _refuse(cells, ~is_percent & (numbers != 0), where, problem, "Add it, or remove them all.")
        return numbers / 100
    return numbers


def not_numbers(cells: pl.Series) -> pl.Series:
    """True for a cell that is neither a number nor a mark for a missing one."""
    text = _figures(cells)
    return text.is_not_null() & _read(text, ".", ",").is_null() & _read(text, ",", ".").is_null()


def _figures(cells: pl.Series) -> pl.Series:
    return _without_missing(cells).str.replace(r"^[−–]", "-").str.replace(r" ?%$", "")


def parse_booleans(cells: pl.Series, where: Where) -> pl.Series:
    distinct = cells.unique()
    text = _without_missing(distinct)
    truth = text.replace_strict(_TRUTH, default=None, return_dtype=pl.Boolean)
    unread = cells.is_in(distinct.filter(text.is_not_null() & truth.is_null()).implode())
    _refuse(cells, unread, where, "is neither true nor false", "Write true or false.")
    return cells.replace_strict(distinct, truth, default=None, return_dtype=pl.Boolean)


def _without_missing(cells: pl.Series) -> pl.Series:
    text = cells.str.normalize("NFKC").str.to_lowercase()
    return text.set(text.is_in(_MISSING).fill_null(False), None)


def _read(text: pl.Series, decimal: str, thousands: str) -> pl.Series:
    """The numbers that these marks give; null where they give none."""
    marks = f"[{thousands} '’]"
    whole = rf"(?:\d*|[1-9]\d{{0,2}}(?:{marks}\d{{3}})+)"
    fitting = text.str.extract(rf"^([+-]?{whole}(?:[{decimal}]\d*)?(?:e[+-]?\d+)?)$")
    plain = fitting.str.replace_all(marks, "").str.replace(",", ".")
    numbers = plain.cast(pl.Float64, strict=False)
    return numbers.set(numbers.is_infinite().fill_null(False), None)


def _refuse(cells: pl.Series, wrong: pl.Series, where: Where, problem: str, fix: str) -> None:
    if wrong.any():
        row = wrong.arg_true()[0]
        others = cells.filter(wrong).unique(maintain_order=True)[1:]
        more = (
            f" The same goes for {first_few(map(quoted, others), LISTED)}." if len(others) else ""
        )
        found = f"{where(row)}: {quoted(cells[row])} in column {quoted(cells.name)}"
        raise InputError(f"{found} {problem}.{more}", fix)
