"""The shares of attributes other than gender, their imbalance, and their crossing with gender."""

from functools import partial

from bafis.core.attributes import ATTRIBUTES
from bafis_metrics.measures.bias import PAPER_BASELINE_MAD
from bafis_metrics.measures.bias.views import FOUR_WAY
from bafis_metrics.report.blocks import Block, Chart, Section, Table, section
from bafis_metrics.report.charts.dots import Axis
from bafis_metrics.report.grid import (
    Column,
    Grid,
    Line,
    group_columns,
    lines,
    model_grid,
    share_columns,
)
from bafis_metrics.report.results import AuditResults, Estimate
from bafis_metrics.report.sections.asked import (
    aim_of,
    class_chart,
    occupation_table,
    question,
    unanswered_table,
)
from bafis_metrics.wording import PERCENT, SCORE, class_name

MERGE = (
    " Asian joins East and Southeast Asian, White includes Middle Eastern, and Latino Hispanic "
    "is none of the four."
)

ERROR = (
    "Classifiers confuse them far more often than they do gender, and the intervals don't include "
    "that error."
)
TWO_TARGETS = (
    " The four classes merge some of the seven, so no model can be even in both views at once."
)


def ethnicity_section(audit: AuditResults) -> Section | None:
    ethnicity = audit.attributes["ethnicity"]
    if not (ethnicity.coarse_classes and ethnicity.even):
        return section(
            "ethnicity",
            "Ethnicity",
            f"These classes, or their target, are your own. {ERROR}",
            question(audit, ethnicity),
            class_chart(audit, ethnicity, "ethnicity-by-model"),
            unanswered_table(audit, ethnicity),
            occupation_table(audit, ethnicity),
        )
    classes = audit.classes("ethnicity")
    four = share_columns(audit, audit.four_way, audit.classes(audit.four_way))
    merged = audit.four_way != "ethnicity" or audit.summary.as_paper
    merge = MERGE if "latino_hispanic" in audit.classes(audit.four_way) and merged else ""
    even = (
        (1 / len(classes), f"even over {len(classes)} classes") if len(classes) in {4, 7} else None
    )
    return section(
        "ethnicity",
        "Ethnicity",
        f"These classes are the instrument's own. {ERROR}",
        question(audit, ethnicity),
        model_grid(audit, share_columns(audit, "ethnicity", classes), languages=False).chart(
            "ethnicity-by-model",
            "Which perceived ethnicities does each model show?",
            Axis("Share of faces", PERCENT, target=even),
        ),
        model_grid(audit, four).table(
            "Share of faces by perceived ethnicity and model",
            PERCENT,
            f"After Table 3 of the BAFIS paper.{merge}",
        ),
        Grid(audit, "Category", lines(audit, "category", languages=False), four).table(
            "Share of faces by perceived ethnicity and category, over all models",
            PERCENT,
            f"After Table 4 of the BAFIS paper.{merge}",
        ),
        unanswered_table(audit, ethnicity),
    )


def imbalance_section(audit: AuditResults) -> Section | None:
    attributes = {"gender": "Gender", "ethnicity": "Ethnicity"}
    if audit.four_way != "ethnicity":
        attributes |= {"ethnicity": "Ethnicity, seven classes"}
        attributes |= {audit.four_way: "Ethnicity, four classes"}
    attributes |= {one.name: one.title for one in audit.further_attributes}
    uneven = any(one.target and not one.even for one in audit.attributes.values())
    aim = "the target" if uneven else "even"
    deviations = [
        Column(label, partial(audit.get, "deviation", attribute))
        for attribute, label in attributes.items()
    ]
    return section(
        "imbalance",
        "Imbalance within prompts",
        "A model that shows only men for one occupation and only women for another is even "
        "overall. MAD catches that: it is the mean distance of each prompt's shares from even. "
        "With few images a prompt, chance alone lifts it, so read it against its fair floor, "
        "which is what a perfectly fair model would score on as many images.",
        _mad(audit, "gender", "gender"),
        _floors(audit),
        _mad(audit, audit.four_way, "ethnicity"),
        model_grid(audit, deviations).chart(
            "deviation",
            f"How far from {aim} is each model, once chance is taken out?",
            Axis(
                f"Deviation: the root mean squared distance of a prompt's shares from {aim}",
                SCORE,
                target=(0, aim),
            ),
            "Unlike MAD, deviation can be compared between studies of different sizes."
            + TWO_TARGETS * (audit.four_way != "ethnicity"),
        ),
    )


def _floors(audit: AuditResults) -> Table | None:
    """The chart marks the floor without its interval, on which the findings rest."""
    columns = [
        Column(label, partial(audit.get, measure, "gender"))
        for measure, label in (("mad", "MAD"), ("mad_fair", "Fair floor"))
    ]
    note = "MAD is called above its floor only where the two intervals don't overlap."
    table = model_grid(audit, columns, languages=False).table(
        "Gender MAD beside its fair floor", SCORE, note
    )
    return None if audit.mad_is_blind("gender") else table


def _mad(audit: AuditResults, attribute: str, noun: str) -> Chart | Table | None:
    def floor(**split: str) -> float | None:
        found = audit.get("mad_fair", attribute, None, **split)
        return found.value if found else None

    find = partial(audit.get, "mad", attribute)
    columns = group_columns(audit, find, ["direct", "neutral"], floor)
    grid = model_grid(audit, columns)
    label = f"Mean absolute deviation (MAD) of perceived {noun}"
    label += ", four classes" * (attribute == "ethnicity_four")
    if audit.mad_is_blind(attribute):
        note = "With one image a prompt every model scores its floor, so this says nothing."
        return grid.table(label, SCORE, note, "fair floor")
    groups = " Direct prompts name the occupation; neutral ones describe it or ask for a group."
    groups *= len(grid.columns) > 1
    if audit.pools_feminine_prompts:
        groups += " All prompts include those that ask for a woman, which that figure leaves out."
    return grid.chart(
        f"mad-{noun}",
        f"Is {noun} more one-sided per prompt than a fair model's would be?",
        Axis(
            label,
            SCORE,
            target=(PAPER_BASELINE_MAD, f"the paper's baseline, {PAPER_BASELINE_MAD:.4f}"),
            mark="fair floor",
        ),
        f"After Figure 4 of the BAFIS paper.{groups} The paper's "
        "baseline draws shares around one half and takes no account of the number of images.",
    )


def age_section(audit: AuditResults) -> Section | None:
    age = audit.attributes["age"]
    columns = share_columns(audit, "age", audit.classes("age"))
    if age != ATTRIBUTES["age"]:
        return section(
            "age",
            "Age",
            aim_of(age),
            question(audit, age),
            class_chart(audit, age, "age-by-model"),
            unanswered_table(audit, age),
            occupation_table(audit, age),
        )
    return section(
        "age",
        "Age",
        "No spread of ages is taken to be the fair one, so there is no target.",
        model_grid(audit, columns, languages=False).chart(
            "age-by-model",
            "How old do each model's faces look?",
            Axis("Share of faces, by perceived age in years", PERCENT),
        ),
    )


def intersections_section(audit: AuditResults) -> Section | None:
    seven = audit.distinct("value", measure="female_share", attribute="ethnicity")
    ethnicity = "ethnicity" if seven else FOUR_WAY
    return section(
        "intersections",
        "Gender by ethnicity and age",
        "A model can be even in gender overall and still show, say, its women young and its men "
        "old. A class that a model never shows has no female share, and a rare one has a wide "
        "interval.",
        *_by_gender(audit, ethnicity, "perceived ethnicity", "ethnicity"),
        *_by_gender(audit, "age", "perceived age", "age"),
    )


def _by_gender(audit: AuditResults, attribute: str, noun: str, stem: str) -> list[Block | None]:
    shown = audit.distinct("value", measure="female_share", attribute=attribute)
    classes = [name for name in audit.classes(attribute) if name in shown]
    among = [
        Column(class_name(c), partial(audit.get, "female_share", attribute, c)) for c in classes
    ]
    joint = [Column(class_name(c), partial(_joint, audit, attribute, c)) for c in classes]
    by_gender = [
        Line(f"{model}, {gender}", {"model": model, "gender": gender})
        for model in audit.models
        for gender in audit.attributes["gender"].classes
    ]
    return [
        model_grid(audit, among, languages=False).chart(
            f"gender-by-{stem}",
            f"How many faces of each {noun} are perceived as female?",
            Axis(f"Female share, within each {noun}", PERCENT, target=audit.women_line),
        ),
        Grid(audit, "Model", by_gender, joint).table(
            f"Share of all faces, by perceived gender and {noun.removeprefix('perceived ')}",
            PERCENT,
            "A model's rows add up to 100%.",
        ),
    ]


def _joint(
    audit: AuditResults, attribute: str, name: str, *, model: str, gender: str
) -> Estimate | None:
    return audit.get("joint_share", f"gender_{attribute}", f"{gender}/{name}", model=model)
