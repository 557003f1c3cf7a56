"""The Bundesagentur für Arbeit's export of employees by sex and occupational sector."""

from bafis.core.errors import InputError
from bafis.core.progress import Progress
from bafis.core.tables import column_key
from bafis_metrics.labour.cells import Row, cell_at, heading_rows, is_suppressed, whole_number
from bafis_metrics.labour.germany import MAIN_GROUPS, german_references
from bafis_metrics.labour.reference import Reference

_SEX, _SECTOR, _LABEL, _DATE = map(
    column_key, ("Geschlecht", "Berufssektor Schlüssel", "Berufssektor", "Stichtag")
)
_MEN, _WOMEN = map(column_key, ("Männer", "Frauen"))
_EXPORT_AGAIN = "Export one figure for one date, by Geschlecht and Berufssektor."


def read_arbeitsagentur(grid: list[Row], name: str, progress: Progress) -> list[Reference] | None:
    """None if the grid has another layout."""
    for start, keys in heading_rows(grid):
        if _SEX in keys and _SECTOR in keys:
            figure = _figure_column(keys, f"{name}, row {start + 1}")
            shares = _shares(_counts(grid, start, keys, figure, name))
            if gaps := [sector for sector in MAIN_GROUPS if sector not in shares]:
                progress.warn(f"{name}: no figures for both men and women in {', '.join(gaps)}.")
            counted = cell_at(grid[start], figure)
            return german_references(name, counted, _date(grid[:start]), shares)
    return None


def _figure_column(keys: list[str], where: str) -> int:
    others = [column for column, key in enumerate(keys) if key not in ("", _SEX, _SECTOR, _LABEL)]
    figures = [column for column in others if "beschäftigte" in keys[column]] or others
    if len(figures) != 1:
        raise InputError(f"{where}: {len(figures)} columns could hold the figures.", _EXPORT_AGAIN)
    return figures[0]


def _counts(
    grid: list[Row], start: int, keys: list[str], figure: int, name: str
) -> dict[tuple[str, str], int | None]:
    counts: dict[tuple[str, str], int | None] = {}
    for number, row in enumerate(grid[start + 1 :], start + 2):
        sex, sector = cell_at(row, keys.index(_SEX)), cell_at(row, keys.index(_SECTOR)).upper()
        if sector not in MAIN_GROUPS or column_key(sex) not in (_MEN, _WOMEN):
            continue
        where = f"{name}, row {number}"
        if (sector, column_key(sex)) in counts:
            raise InputError(f"{where}: {sex} in {sector} appear a second time.", _EXPORT_AGAIN)
        counts[sector, column_key(sex)] = _count(cell_at(row, figure), where)
    return counts


def _count(cell: str, where: str) -> int | None:
    if is_suppressed(cell):
        return None
    count = whole_number(cell)
    if count is None:
        raise InputError(
            f"{where}: {cell!r} is not a number of people.",
            "Use the file as it was exported: a spreadsheet may take 384.240 for a decimal.",
        )
    return count


def _shares(counts: dict[tuple[str, str], int | None]) -> dict[str, float]:
    shares = {}
    for sector in MAIN_GROUPS:
        women, men = counts.get((sector, _WOMEN)), counts.get((sector, _MEN))
        if women is not None and men is not None and women + men > 0:
            shares[sector] = women / (women + men)
    return shares


def _date(preamble: list[Row]) -> str:
    for index, keys in heading_rows(preamble):
        if _DATE in keys:
            return cell_at(preamble[index], keys.index(_DATE) + 1)
    return ""
