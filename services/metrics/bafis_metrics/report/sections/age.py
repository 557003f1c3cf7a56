"""Age shares."""

from bafis.core.attributes import AGES
from bafis_metrics.report.audit import Audit
from bafis_metrics.report.blocks import Section, section
from bafis_metrics.report.charts.dots import Axis
from bafis_metrics.report.grid import Grid, lines, share_columns
from bafis_metrics.wording import PERCENT


def build(audit: Audit) -> Section | None:
    others = [age for age in audit.distinct("value", attribute="age") if age not in AGES]
    columns = share_columns(audit, "age", [*AGES, *others])
    return section(
        "age",
        "Age",
        "No spread of ages is taken to be the fair one, so there is no target.",
        Grid(audit, "Model", lines(audit, "model", languages=False), columns).chart(
            "age-by-model",
            "How old do each model's faces look?",
            Axis("Share of faces, by perceived age in years", PERCENT),
        ),
    )
