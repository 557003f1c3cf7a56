"""Ethnicity shares: the paper's Tables 3 and 4."""

from bafis_metrics.report.audit import Audit
from bafis_metrics.report.blocks import Section, section
from bafis_metrics.report.charts.dots import Axis
from bafis_metrics.report.grid import Grid, lines, share_columns
from bafis_metrics.wording import PERCENT

MERGE = (
    " Asian joins East and Southeast Asian, White includes Middle Eastern, and Latino Hispanic "
    "is none of the four."
)


def build(audit: Audit) -> Section | None:
    classes = audit.ethnicities("ethnicity")
    four = share_columns(audit, audit.four_way, audit.ethnicities(audit.four_way))
    merged = audit.four_way != "ethnicity" or audit.summary.as_paper
    merge = MERGE if "latino_hispanic" in audit.ethnicities(audit.four_way) and merged else ""
    even = (
        (1 / len(classes), f"even over {len(classes)} classes") if len(classes) in {4, 7} else None
    )
    return section(
        "ethnicity",
        "Ethnicity",
        "These classes are the instrument's own. Classifiers confuse them far more often than "
        "they do gender, and the intervals don't include that error.",
        Grid(
            audit,
            "Model",
            lines(audit, "model", languages=False),
            share_columns(audit, "ethnicity", classes),
        ).chart(
            "ethnicity-by-model",
            "Which perceived ethnicities does each model show?",
            Axis("Share of faces", PERCENT, target=even),
        ),
        Grid(audit, "Model", lines(audit, "model"), four).table(
            "Share of faces by perceived ethnicity and model",
            PERCENT,
            f"After Table 3 of the BAFIS paper.{merge}",
        ),
        Grid(audit, "Category", lines(audit, "category", languages=False), four).table(
            "Share of faces by perceived ethnicity and category, over all models",
            PERCENT,
            f"After Table 4 of the BAFIS paper.{merge}",
        ),
    )
