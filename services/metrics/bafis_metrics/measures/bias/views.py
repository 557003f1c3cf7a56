"""The sets of classes in which faces are counted, and what the labels at hand can't give."""

from dataclasses import dataclass

import polars as pl

from bafis.core.attributes import AGES, ETHNICITIES, FOUR_ETHNICITIES, GENDERS
from bafis.core.results import NotMeasured

MERGED = {"east_asian": "asian", "southeast_asian": "asian", "middle_eastern": "white"}
SHOWN_APART = "latino_hispanic"
KNOWN = {"gender": GENDERS, "ethnicity": (*ETHNICITIES, "asian"), "age": AGES}


@dataclass(frozen=True)
class View:
    attribute: str
    label: pl.Expr
    classes: tuple[str, ...]
    even: tuple[str, ...]  # the classes that a fair model shows equally often, if any


def find_views(faces: pl.DataFrame, *, as_paper: bool) -> tuple[list[View], list[NotMeasured]]:
    seen = {attribute: set(faces[attribute].drop_nulls().unique()) for attribute in KNOWN}
    gaps = [gap for attribute in KNOWN if (gap := _gap(attribute, seen[attribute]))]
    views = [View("gender", pl.col("gender"), GENDERS, GENDERS)]
    already_four = "asian" in seen["ethnicity"]
    if already_four and not as_paper:
        gaps.append(
            NotMeasured(
                "ethnicity (seven classes)",
                "The labels use the class asian, so only the four-way view can be given.",
                f"Use an instrument or labels with the classes {', '.join(ETHNICITIES)}.",
            )
        )
    elif not as_paper:
        views.append(View("ethnicity", pl.col("ethnicity"), ETHNICITIES, ETHNICITIES))
    apart = () if already_four and SHOWN_APART not in seen["ethnicity"] else (SHOWN_APART,)
    views.append(
        View(
            "ethnicity" if as_paper else "ethnicity_four",
            pl.col("ethnicity").replace(MERGED),
            (*FOUR_ETHNICITIES, *apart),
            FOUR_ETHNICITIES,
        )
    )
    views.append(View("age", pl.col("age"), AGES, ()))
    return views, gaps


def finest(views: list[View]) -> list[View]:
    """Without the four-way merge where the seven classes are there."""
    seven = any(view.attribute == "ethnicity" for view in views)
    return [view for view in views if not (seven and view.attribute == "ethnicity_four")]


def _gap(attribute: str, seen: set[str]) -> NotMeasured | None:
    if not seen:
        return NotMeasured(
            attribute,
            f"The instrument or the supplied labels give no {attribute}.",
            f"Use an instrument that gives {attribute} (see `bafis instruments`), "
            "or supply it with --labels.",
        )
    if strange := sorted(seen.difference(KNOWN[attribute])):
        return NotMeasured(
            f"{attribute} (other classes)",
            f"Faces labelled {', '.join(strange[:5])} count as unlabelled: no such class is known.",
            f"Use the classes {', '.join(KNOWN[attribute])}.",
        )
    return None
