"""How the readers of labour statistics take cells, and quote them."""

import re
from collections.abc import Iterator

from bafis.core.tables import column_key

Row = list[str | None]

NAMES_SHOWN = 5

# Statistical offices print a dash, a star, dots or an x where they withhold a figure.
_SUPPRESSED = re.compile(r"[-‐‑‒–—―−*.…x]+|n/?a", re.IGNORECASE)
_WHOLE = re.compile(r"([1-9]\d{0,2}(?:[.,'’\s]\d{3}){1,4}|\d{1,15})(?:[.,]00?)?")


def is_suppressed(cell: str | None) -> bool:
    return not cell or _SUPPRESSED.fullmatch(cell) is not None


def whole_number(cell: str) -> int | None:
    """Counts are whole, so "384.240" is no decimal whichever way the file was saved."""
    match = _WHOLE.fullmatch(cell)
    return int(re.sub(r"\D", "", match[1])) if match else None


def cell_at(row: Row, column: int) -> str:
    return (row[column] or "").strip() if column < len(row) else ""


def heading_rows(grid: list[Row]) -> Iterator[tuple[int, list[str]]]:
    """The rows in which a heading could stand, each as column keys."""
    for index, row in enumerate(grid[:100]):
        yield index, [column_key(cell) if cell else "" for cell in row]
