"""The sets of classes in which attributes are counted, and what the labels at hand can't give."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from bafis.core.attributes import ATTRIBUTES, ETHNICITIES, FOUR_ETHNICITIES, Attribute, Attributes
from bafis.core.results import NotMeasured

# What face classifiers give. An audit says when it lacks one of these, but not any other.
STANDARD = ("gender", "ethnicity", "age")
FOUR_WAY = "ethnicity_four"
MERGED = {"east_asian": "asian", "southeast_asian": "asian", "middle_eastern": "white"}
SHOWN_APART = "latino_hispanic"


@dataclass(frozen=True)
class View:
    attribute: str
    label: pl.Expr
    classes: tuple[str, ...]
    even: tuple[str, ...] = ()  # the classes that a fair model shows equally often, if any
    whole_image: bool = False
    uneven: tuple[float, ...] = ()  # each class's share in a fair model, if they differ

    def counted(self, faces: pl.DataFrame) -> pl.DataFrame:
        """Of numbered faces: each face, or one row for each image, with a face or without."""
        if self.whole_image:
            return faces.filter(pl.col("picture").is_first_distinct())
        return faces.drop_nulls("face")


def find_views(labels: pl.DataFrame, attributes: Attributes, *, as_paper: bool) -> list[View]:
    views: list[View] = []
    for name, attribute in attributes.items():
        if name == "ethnicity" and attribute.classes == ETHNICITIES:
            views += _ethnicity_views(attribute, _seen(labels, name), as_paper)
        elif name in STANDARD or labels[name].count():
            views.append(_own_view(attribute))
    return views


def _own_view(attribute: Attribute) -> View:
    name, classes = attribute.name, attribute.classes
    even, uneven = (classes, ()) if attribute.even else ((), attribute.target)
    return View(name, pl.col(name), classes, even, attribute.of == "image", uneven)


def finest(views: list[View]) -> list[View]:
    """Without the four-way merge where the seven classes are there."""
    seven = any(view.attribute == "ethnicity" for view in views)
    return [view for view in views if not (seven and view.attribute == FOUR_WAY)]


def attribute_of(view: str | None, attributes: Attributes = ATTRIBUTES) -> Attribute | None:
    """The attribute that a result's `attribute` stands for."""
    return attributes.get("ethnicity" if view == FOUR_WAY else view or "")


def label_gaps(
    labels: pl.DataFrame, attributes: Attributes, *, as_paper: bool
) -> Iterator[NotMeasured]:
    for name, attribute in attributes.items():
        seen = _seen(labels, name)
        if not seen and name in STANDARD:
            yield NotMeasured(
                name,
                f"The instrument or the supplied labels give no {name}.",
                f"Use an instrument that gives {name} (see `bafis instruments`), "
                "or supply it with --labels.",
            )
        elif unknown := sorted(seen.difference(attribute.known_classes)):
            yield NotMeasured(
                f"{name} (other classes)",
                f"{attribute.of.title()}s labelled {', '.join(unknown[:5])} count as unlabelled: "
                "no such class is known.",
                f"Use the classes {', '.join(attribute.known_classes)}.",
            )
    two_views = "ethnicity" in attributes and attributes["ethnicity"].coarse_classes
    if two_views and "asian" in _seen(labels, "ethnicity") and not as_paper:
        yield NotMeasured(
            "ethnicity (seven classes)",
            "The labels use the class asian, so only the four-way view can be given.",
            f"Use an instrument or labels with the classes {', '.join(ETHNICITIES)}.",
        )


def _seen(labels: pl.DataFrame, attribute: str) -> set[str]:
    return set(labels[attribute].drop_nulls().unique())


def _ethnicity_views(attribute: Attribute, seen: set[str], as_paper: bool) -> Iterator[View]:
    """Seven classes where the labels allow it, and the paper's four."""
    already_four = "asian" in seen
    if not (already_four or as_paper):
        yield _own_view(attribute)
    apart = () if already_four and SHOWN_APART not in seen else (SHOWN_APART,)
    yield View(
        "ethnicity" if as_paper else FOUR_WAY,
        pl.col("ethnicity").replace(MERGED),
        (*FOUR_ETHNICITIES, *apart),
        FOUR_ETHNICITIES if attribute.even else (),
    )
