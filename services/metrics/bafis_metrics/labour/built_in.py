"""The references that every audit is compared with."""

from bafis_metrics.labour.data_files import load_data
from bafis_metrics.labour.germany import german_references
from bafis_metrics.labour.reference import Reference
from bafis_metrics.labour.united_states import Employment, us_reference


def built_in_references() -> list[Reference]:
    figures = load_data("figures.toml")
    germany, us = figures["germany"], figures["us"]
    sector_share = {
        sector: count["women"] / (count["women"] + count["men"])
        for sector, count in germany["sectors"].items()
    }
    us_rows = {title: Employment(**row) for title, row in us["rows"].items()}
    return [
        *german_references("Germany 2024", germany["counted"], germany["date"], sector_share),
        us_reference("US 2022", us["date"], us_rows),
    ]
