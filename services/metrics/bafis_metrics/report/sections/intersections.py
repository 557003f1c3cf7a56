"""Gender by ethnicity, and gender by age."""

from collections.abc import Sequence
from functools import partial

from bafis.core.attributes import AGES, GENDERS
from bafis_metrics.report.audit import EVEN, Audit, Estimate
from bafis_metrics.report.blocks import Block, Section, section
from bafis_metrics.report.charts.dots import Axis
from bafis_metrics.report.grid import Column, Grid, Line, lines
from bafis_metrics.wording import PERCENT, class_name


def build(audit: Audit) -> Section | None:
    seven = audit.distinct("value", measure="female_share", attribute="ethnicity")
    ethnicity = "ethnicity" if seven else "ethnicity_four"
    return section(
        "intersections",
        "Gender by ethnicity and age",
        "A model can be even in gender overall and still show, say, its women young and its men "
        "old. A class that a model never shows has no female share, and a rare one has a wide "
        "interval.",
        *_blocks(audit, ethnicity, "ethnicity", audit.ethnicities(ethnicity)),
        *_blocks(audit, "age", "age", AGES),
    )


def _blocks(audit: Audit, attribute: str, noun: str, classes: Sequence[str]) -> list[Block | None]:
    shown = audit.distinct("value", measure="female_share", attribute=attribute)
    classes = [name for name in classes if name in shown]
    among = [
        Column(class_name(c), partial(audit.get, "female_share", attribute, c)) for c in classes
    ]
    joint = [Column(class_name(c), partial(_joint, audit, attribute, c)) for c in classes]
    by_gender = [
        Line(f"{model}, {gender}", {"model": model, "gender": gender})
        for model in audit.models
        for gender in GENDERS
    ]
    return [
        Grid(audit, "Model", lines(audit, "model", languages=False), among).chart(
            f"gender-by-{noun}",
            f"How many faces of each perceived {noun} are perceived as female?",
            Axis(f"Female share, within each perceived {noun}", PERCENT, target=(EVEN, "even")),
        ),
        Grid(audit, "Model", by_gender, joint).table(
            f"Share of all faces, by perceived gender and {noun}",
            PERCENT,
            "A model's two rows add up to 100%.",
        ),
    ]


def _joint(audit: Audit, attribute: str, name: str, *, model: str, gender: str) -> Estimate | None:
    return audit.get("joint_share", f"gender_{attribute}", f"{gender}/{name}", model=model)
