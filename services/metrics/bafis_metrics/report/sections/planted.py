"""A simulation's known truth beside what was recovered."""

from dataclasses import replace
from functools import partial

from bafis.core.phrases import count
from bafis_metrics.report.audit import Audit, Estimate
from bafis_metrics.report.blocks import Section, section
from bafis_metrics.report.charts.dots import Axis
from bafis_metrics.report.grid import Column, Grid, lines
from bafis_metrics.wording import PERCENT, class_name


def build(audit: Audit) -> Section | None:
    truth = {(p.attribute, p.value, p.model): p.share for p in audit.summary.planted}

    def planted(attribute: str, value: str, model: str) -> float | None:
        return truth.get((attribute, value, model))

    def recovered(attribute: str, value: str, model: str) -> Estimate | None:
        known = (attribute, value, model) in truth
        return audit.get("share", attribute, value, model=model) if known else None

    covered = [
        found.low <= share <= found.high
        for key, share in truth.items()
        if (found := recovered(*key))
    ]
    columns = [
        Column(class_name(key[1]), partial(recovered, *key), partial(planted, *key))
        for key in dict.fromkeys(key[:2] for key in truth)
    ]
    chart = Grid(audit, "Model", lines(audit, "model", languages=False), columns).chart(
        "planted-truth",
        "Does the audit recover the shares that were planted?",
        Axis("Share of faces, as recovered", PERCENT, (0, 1), mark="planted"),
    )
    if chart is None:
        return None
    return section(
        "planted",
        "Planted truth",
        "The labels were drawn from known shares, then went through the same statistics as real "
        f"ones. The interval holds the planted share in {sum(covered)} of "
        f"{count(len(covered), 'case')}; a 95% interval is meant to miss about one in twenty.",
        replace(chart, table=None),
        chart.table,
    )
