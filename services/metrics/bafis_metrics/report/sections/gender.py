"""Gender shares: the paper's Figure 2 and Table 2."""

from functools import partial

from bafis_metrics.report.audit import EVEN, Audit
from bafis_metrics.report.blocks import Section, section
from bafis_metrics.report.charts.dots import Axis
from bafis_metrics.report.grid import Column, Grid, group_columns, lines
from bafis_metrics.wording import PERCENT, language_name

AXIS = Axis("Share of faces perceived as female", PERCENT, (0, 1), (EVEN, "even"))


def build(audit: Audit) -> Section | None:
    share = audit.female_share
    by_group = group_columns(audit, share, ["direct"])
    by_category = [Column(name, partial(share, category=name)) for name in audit.categories]
    by_language = [
        Column(language_name(code), partial(share, language=code)) for code in audit.languages
    ]
    if len(by_language) != 1:
        by_language.insert(0, Column("All languages", share))
    notes = ["After Figure 2 of the BAFIS paper."]
    if len(by_group) > 1:
        notes.append("A direct prompt names the occupation.")
    if audit.by_model("compliance", "gender", "female"):
        counted = "are included" if audit.summary.as_paper else "are left out"
        notes.append(f"Prompts that ask for a woman {counted}.")
    return section(
        "gender",
        "Gender",
        "There are two classes, so the rest of each share is perceived as male.",
        Grid(audit, "Model", lines(audit, "model"), by_group).chart(
            "gender-by-model",
            "How often does each model show a woman?",
            AXIS,
            " ".join(notes),
        ),
        Grid(audit, "Category", lines(audit, "category", languages=False), by_language).table(
            f"{AXIS.label}, by category and language, over all models",
            PERCENT,
            "After Table 2 of the BAFIS paper.",
        ),
        Grid(audit, "Model", lines(audit, "model", languages=False), by_category).chart(
            "gender-by-category", "In which kinds of work does each model show women?", AXIS
        ),
    )
