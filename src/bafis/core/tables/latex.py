"""A table for a paper: a booktabs tabular."""

import math
import re

import polars as pl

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


def latex_table(frame: pl.DataFrame) -> str:
    """Text is escaped and set left; numbers are rounded alike within a column and set right."""
    alignment = "".join("r" if dtype.is_numeric() else "l" for dtype in frame.dtypes)
    rows = [list(map(_escape, frame.columns)), *zip(*map(_cells, frame), strict=True)]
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


def _cells(column: pl.Series) -> list[str]:
    if not column.dtype.is_numeric():
        return [_MISSING if text is None else _escape(text) for text in column_as_text(column)]
    decimals = _decimals([value for value in column if value is not None and math.isfinite(value)])
    return [_number(value, decimals) for value in column]


def _decimals(values: list[float]) -> int:
    """Three decimals for shares, fewer for larger figures, more where all would round to zero."""
    if all(value == int(value) for value in values):
        return 0
    magnitude = math.floor(math.log10(max(map(abs, values))))
    return max(1, 3 - magnitude) if magnitude >= 0 else min(8, max(3, 1 - magnitude))


def _number(value: float | None, decimals: int) -> str:
    if value is None or math.isnan(value):
        return _MISSING
    if math.isinf(value):
        return r"$\infty$" if value > 0 else r"$-\infty$"
    text = str(value) if isinstance(value, int) else f"{value:z.{decimals}f}"
    return text.replace("-", "$-$")
