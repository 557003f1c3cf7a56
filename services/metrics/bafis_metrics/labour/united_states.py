"""US employment by detailed occupation, laid over the suite's occupations."""

from collections.abc import Mapping
from typing import NamedTuple

from bafis_metrics.labour.data_files import load_data
from bafis_metrics.labour.reference import Reference

SOURCE = "US Bureau of Labor Statistics, Current Population Survey, table cpsaat11"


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
