"""US statistics by occupation, built in or from the Bureau of Labor Statistics' table."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from bafis.core.errors import InputError
from bafis.core.phrases import first_few
from bafis.core.progress import Progress
from bafis_metrics.labour.cells import (
    NAMES_SHOWN,
    Row,
    cell_at,
    heading_rows,
    is_suppressed,
    whole_number,
)
from bafis_metrics.labour.reference import Reference, load_data

SOURCE = "US Bureau of Labor Statistics, Current Population Survey, table cpsaat11"

_AS_PUBLISHED = "Use the table as the Bureau publishes it."
_PERCENT = re.compile(r"(\d+(?:[.,]\d+)?)\s*%?")


class Employment(NamedTuple):
    thousands: float
    percent_women: float


def title_key(title: str) -> str:
    return " ".join(title.casefold().split())


def mapped_titles() -> dict[str, list[str]]:
    places = load_data("occupations.toml")
    return {occupation: place["bls"] for occupation, place in places.items() if "bls" in place}


def us_reference(name: str, date: str, rows: Mapping[str, Employment]) -> Reference:
    """An occupation is left out unless every one of its rows has a figure."""
    by_key = {title_key(title): row for title, row in rows.items()}
    return Reference(
        name=name,
        source=SOURCE,
        date=date,
        note="Annual averages from a household survey, whose own sampling error is not counted. "
        "The mapping of occupations to the table's rows is model-labelled.",
        level="occupation",
        female_share={
            occupation: _pooled_share([by_key[title_key(title)] for title in titles])
            for occupation, titles in mapped_titles().items()
            if all(title_key(title) in by_key for title in titles)
        },
    )


def by_official_titles(shares: Mapping[str, float]) -> Mapping[str, float]:
    """Occupations' shares from those of the table's rows, pooled by the built-in employment."""
    built_in = load_data("figures.toml")["us"]["rows"]
    sizes = {title_key(title): row["thousands"] for title, row in built_in.items()}
    rows = {
        title: Employment(sizes[title_key(title)], 100 * share)
        for title, share in shares.items()
        if title_key(title) in sizes
    }
    return us_reference("", "", rows).female_share


def _pooled_share(rows: list[Employment]) -> float:
    women = sum(row.thousands * row.percent_women / 100 for row in rows)
    # Rounded so that a published 29.2 is exported as 0.292, without floating-point dust.
    return round(women / sum(row.thousands for row in rows), 6)


def read_bls(grid: list[Row], name: str, progress: Progress) -> list[Reference] | None:
    """None if the grid has another layout."""
    headings = dict(heading_rows(grid))
    for middle, keys in headings.items():
        below = headings.get(middle + 1, [])
        if "total_employed" in keys and "percent_of_total_employed" in keys and "women" in below:
            rows = _rows(grid, middle + 2, keys.index("total_employed"), below.index("women"), name)
            reference = us_reference(name, _year(grid[:middle]), rows)
            if gaps := [one for one in mapped_titles() if one not in reference.female_share]:
                progress.warn(
                    f"{name}: no figure for {first_few(gaps, NAMES_SHOWN)}. Their rows are "
                    "suppressed, or have other titles than in 2022."
                )
            return [reference]
    return None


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
