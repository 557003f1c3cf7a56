"""Whether women and men are shown differently for the same prompt, for one asked attribute."""

from dataclasses import replace
from functools import partial

from bafis.core.attributes import Attribute
from bafis.core.phrases import count, listing
from bafis_metrics.measures.within_prompts import GENDER_DIFFERENCE
from bafis_metrics.report.blocks import Block, Paragraph
from bafis_metrics.report.charts.dots import Axis
from bafis_metrics.report.evidence import bracketed
from bafis_metrics.report.grid import Column, model_grid
from bafis_metrics.report.results import AuditResults, Estimate
from bafis_metrics.wording import PERCENT, POINTS, class_name

WIDEST = 1.0  # an interval of over 100 points says next to nothing
ERROR_RATE = (
    "Women and men are compared within prompts, with at most a 5% chance of any false claim over "
    "all asked attributes, models and classes."
)
METHOD = (
    "Only prompts for which a model shows both women and men count, and each is compared with "
    "itself, so the occupation can't explain a difference. An image is taken as its largest face. "
    "The intervals hold all at once: over all asked attributes, models and classes, the chance of "
    "any false claim is at most 5%. An instrument that errs more for one gender gives a "
    "difference too."
)


def within_prompts_blocks(audit: AuditResults, attribute: Attribute, stem: str) -> list[Block]:
    said = within_prompts_findings(audit, attribute)
    columns = [
        Column(class_name(name), partial(audit.get, GENDER_DIFFERENCE, attribute.name, name))
        for name in _classes(attribute)
    ]
    chart = model_grid(audit, columns, languages=False).chart(
        f"{stem}-within-prompts",
        f"Does “{attribute.title.lower()}” differ between women and men for the same prompt?",
        Axis(
            "Share among women minus that among men, in points", POINTS, target=(0, "no difference")
        ),
        METHOD,
    )
    gaps = [audit.by_model(GENDER_DIFFERENCE, attribute.name, c) for c in _classes(attribute)]
    if not any(gap.high - gap.low < WIDEST or gap.side(0) for one in gaps for gap in one.values()):
        chart = None
    if chart and chart.table:
        source = chart.source.replace("95% intervals", "Simultaneous 95% intervals")
        chart = replace(chart, source=source, table=replace(chart.table, source=source))
    return [*map(Paragraph, said), *([chart] if chart else [])]


def within_prompts_findings(audit: AuditResults, attribute: Attribute) -> list[str]:
    """One sentence, or none if the audit knows no gender."""
    clear, unclear, few = [], [], []
    for model in audit.by_model("share", attribute.name, attribute.classes[0]):
        gaps = {
            name: gap
            for name in _classes(attribute)
            if (gap := audit.get(GENDER_DIFFERENCE, attribute.name, name, model=model))
        }
        if found := [_quoted(name, gap) for name, gap in gaps.items() if gap.side(0)]:
            clear.append(f"{model} ({'; '.join(found)})")
        elif any(gap.high - gap.low < WIDEST for gap in gaps.values()):
            unclear.append(model)
        elif gaps or audit.female_share(model=model):
            used = max((gap.n for gap in gaps.values()), default=0)
            few.append(f"{model} ({count(used, 'usable image')})")
    clauses = {
        "women and men are shown differently by": clear,
        "women and men are not clearly shown differently by": unclear,
        "too few prompts show both women and men to compare them for": few,
    }
    said = [f"{opening} {listing(models)}" for opening, models in clauses.items() if models]
    return [f"Within the same prompts, {'; '.join(said)}."] if said else []


def within_prompts_lead(audit: AuditResults) -> str:
    """What to add to the findings' lead."""
    return f" {ERROR_RATE}" if GENDER_DIFFERENCE in audit.results["measure"] else ""


def _classes(attribute: Attribute) -> tuple[str, ...]:
    """The second of two would mirror the first."""
    return attribute.classes[: 1 if len(attribute.classes) == 2 else None]


def _quoted(name: str, gap: Estimate) -> str:
    sign = gap.side(0)
    low, high = sorted((sign * gap.low, sign * gap.high))
    ends = bracketed(replace(gap, low=low, high=high), PERCENT)
    return (
        f"“{class_name(name)}” is more frequent for {'women' if sign > 0 else 'men'} by "
        f"{PERCENT.digits(abs(gap.value))} points {ends}"
    )
