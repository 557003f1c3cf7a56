"""MAD beside its fair floor (the paper's Figure 4), and deviation."""

from functools import partial

from bafis_metrics.measures.bias import PAPER_BASELINE_MAD
from bafis_metrics.report.audit import Audit
from bafis_metrics.report.blocks import Chart, Section, Table, section
from bafis_metrics.report.charts.dots import Axis
from bafis_metrics.report.grid import Column, Grid, group_columns, lines
from bafis_metrics.wording import SCORE

TWO_TARGETS = (
    " The four classes merge some of the seven, so no model can be even in both views at once."
)


def build(audit: Audit) -> Section | None:
    attributes = {"gender": "Gender", "ethnicity": "Ethnicity"}
    if audit.four_way != "ethnicity":
        attributes |= {"ethnicity": "Ethnicity, seven classes"}
        attributes |= {audit.four_way: "Ethnicity, four classes"}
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
        _mad(audit, audit.four_way, "ethnicity"),
        Grid(audit, "Model", lines(audit, "model"), deviations).chart(
            "deviation",
            "How far from even is each model, once chance is taken out?",
            Axis(
                "Deviation: the root mean squared distance of a prompt's shares from even",
                SCORE,
                target=(0, "even"),
            ),
            "Unlike MAD, deviation can be compared between studies of different sizes."
            + TWO_TARGETS * (audit.four_way != "ethnicity"),
        ),
    )


def _mad(audit: Audit, attribute: str, noun: str) -> Chart | Table | None:
    def floor(**split: str) -> float | None:
        found = audit.get("mad_fair", attribute, None, **split)
        return found.value if found else None

    find = partial(audit.get, "mad", attribute)
    columns = group_columns(audit, find, ["direct", "neutral"], floor)
    grid = Grid(audit, "Model", lines(audit, "model"), columns)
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
