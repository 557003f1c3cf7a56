"""The Bureau of Labor Statistics' table cpsaat11, whose heading spans three rows."""

import re

from bafis.core.errors import InputError
from bafis.core.progress import Progress
from bafis_metrics.labour.cells import (
    Row,
    cell_at,
    heading_rows,
    is_suppressed,
    some_of,
    whole_number,
)
from bafis_metrics.labour.reference import Reference
from bafis_metrics.labour.united_states import Employment, mapped_titles, title_key, us_reference

_AS_PUBLISHED = "Use the table as the Bureau publishes it."
_PERCENT = re.compile(r"(\d+(?:[.,]\d+)?)\s*%?")


def read_bls(grid: list[Row], name: str, progress: Progress) -> list[Reference] | None:
    """None if the grid has another layout."""
    headings = dict(heading_rows(grid))
    for middle, keys in headings.items():
        below = headings.get(middle + 1, [])
        if "total_employed" in keys and "percent_of_total_employed" in keys and "women" in below:
            rows = _rows(grid, middle + 2, keys.index("total_employed"), below.index("women"), name)
            reference = us_reference(name, _year(grid[:middle]), rows)
            _warn_of_gaps(reference, progress)
            return [reference]
    return None


def _warn_of_gaps(reference: Reference, progress: Progress) -> None:
    if gaps := [name for name in mapped_titles() if name not in reference.female_share]:
        progress.warn(
            f"{reference.name}: no figure for {some_of(gaps)}. Their rows are suppressed, or "
            "have other titles than in 2022."
        )


def _rows(grid: list[Row], start: int, total: int, women: int, name: str) -> dict[str, Employment]:
    wanted = {title_key(title) for titles in mapped_titles().values() for title in titles}
    seen: set[str] = set()
    rows = {}
    for number, row in enumerate(grid[start:], start + 1):
        title, where = cell_at(row, total - 1), f"{name}, row {number}"
        if title_key(title) not in wanted:
            continue
        if title_key(title) in seen:
            raise InputError(f"{where}: {title!r} appears a second time.", _AS_PUBLISHED)
        seen.add(title_key(title))
        if not is_suppressed(cell_at(row, total)) and not is_suppressed(cell_at(row, women)):
            rows[title] = _employment(cell_at(row, total), cell_at(row, women), where)
    return rows


def _employment(total: str, women: str, where: str) -> Employment:
    thousands = whole_number(total)
    if not thousands:
        raise InputError(f"{where}: {total!r} is not a number of employed people.", _AS_PUBLISHED)
    match = _PERCENT.fullmatch(women)
    if match is None or (percent := float(match[1].replace(",", "."))) > 100:
        raise InputError(f"{where}: {women!r} is not a percentage from 0 to 100.", _AS_PUBLISHED)
    return Employment(thousands, percent)


def _year(rows: list[Row]) -> str:
    cells = (cell.strip() for row in reversed(rows) for cell in row if cell)
    return next((cell[:4] for cell in cells if re.fullmatch(r"(19|20)\d\d([.,]0+)?", cell)), "")
