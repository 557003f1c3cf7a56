"""A table for a paper: a booktabs tabular."""

import math
import re
from collections.abc import Iterator

import polars as pl
import polars.selectors as cs

from bafis.core.phrases import shared_decimals
from bafis.core.tables.cells import column_as_text

_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
_MISSING = "--"
_WITH_BOUNDS = ("estimate", "rating", "low", "high", "target")


def latex_table(frame: pl.DataFrame) -> str:
    """Text is escaped and set left; numbers are set right, an estimate rounded like its bounds."""
    alignment = "".join("r" if dtype.is_numeric() else "l" for dtype in frame.dtypes)
    rows = [list(map(_escape, frame.columns)), *zip(*_columns(frame), strict=True)]
    header, *body = (" & ".join(row) + r" \\" for row in rows)
    lines = [
        r"% Needs \usepackage{booktabs}",
        rf"\begin{{tabular}}{{{alignment}}}",
        *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _escape(text: str) -> str:
    text = re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).strip().translate(_ESCAPES)
    # After \\ or a rule, LaTeX would take these for an argument.
    return "{}" + text if text.startswith(("[", "*", "(")) else text


def _columns(frame: pl.DataFrame) -> Iterator[list[str]]:
    # A table of results mixes shares with distances, so each row has decimals of its own.
    bounded = frame.select(cs.by_name(_WITH_BOUNDS, require_all=False) & cs.float())
    by_row = [shared_decimals(row) for row in bounded.iter_rows()]
    for column in frame:
        if not column.dtype.is_numeric():
            yield [_MISSING if text is None else _escape(text) for text in column_as_text(column)]
        elif column.name in bounded.columns:
            yield list(map(_number, column, by_row))
        else:
            known = [value for value in column if value is not None and math.isfinite(value)]
            decimals = 0 if all(value == int(value) for value in known) else shared_decimals(known)
            yield [_number(value, decimals) for value in column]


def _number(value: float | None, decimals: int) -> str:
    if value is None or math.isnan(value):
        return _MISSING
    if math.isinf(value):
        return r"$\infty$" if value > 0 else r"$-\infty$"
    text = str(value) if isinstance(value, int) else f"{value:z.{decimals}f}"
    return text.replace("-", "$-$")
