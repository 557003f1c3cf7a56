"""German employment by occupational sector, laid over categories and over occupations."""

from collections.abc import Mapping

from bafis_metrics.labour.data_files import load_data
from bafis_metrics.labour.reference import Reference

SOURCE = "Statistik der Bundesagentur für Arbeit"

# The paper gives Healthcare & Social Services no sector.
PAPER_CATEGORIES = {
    "S1": "Construction & Maintenance",
    "S2": "Service & Hospitality",
    "S3": "Business & Management",
    "S4": "Technical & Engineering",
    "S5": "Administrative & Office",
}
MAIN_GROUPS = {
    "S1": (11, 12, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33, 34, 93),
    "S2": (29, 63, 81, 82, 83, 84, 91, 94),
    "S3": (61, 62, 71, 72, 73, 92),
    "S4": (41, 42, 43),
    "S5": (1, 51, 52, 53, 54),
}


def german_references(
    name: str, counted: str, date: str, sector_share: Mapping[str, float]
) -> list[Reference]:
    """Both views of women's share by sector; a sector with no figure is left out of both."""
    group_share = {
        group: share for sector, share in sector_share.items() for group in MAIN_GROUPS[sector]
    }
    by_category = Reference(
        name=f"{name} (paper's sectors)",
        source=f"{SOURCE}, {counted}",
        date=date,
        note="The paper's pairing of categories with occupational sectors. It is loose: office "
        "work is paired with security, transport and cleaning, and healthcare has no sector.",
        level="category",
        female_share={PAPER_CATEGORIES[sector]: share for sector, share in sector_share.items()},
        sectors=True,
    )
    by_occupation = Reference(
        name=f"{name} (by occupation)",
        source=f"{SOURCE}, {counted}",
        date=date,
        note="Each occupation has the share of its whole KldB 2010 sector, one of five, which can "
        "be far from its own. The mapping is model-labelled.",
        level="occupation",
        female_share={
            occupation: group_share[place["kldb"]]
            for occupation, place in load_data("occupations.toml").items()
            if place.get("kldb") in group_share
        },
        sectors=True,
    )
    return [by_category, by_occupation]
