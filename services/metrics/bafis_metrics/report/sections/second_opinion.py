"""What a second instrument makes of the same faces."""

from functools import partial

from bafis.core.attributes import AGES, ATTRIBUTES
from bafis_metrics.measures.second import KAPPA
from bafis_metrics.report.audit import Audit
from bafis_metrics.report.blocks import LONG, MOST_LISTED, Cell, Chart, Row, Section, Table, section
from bafis_metrics.report.charts.dots import WHOLE, Axis
from bafis_metrics.report.grid import Column, Grid, Line, lines, share_columns
from bafis_metrics.report.second_claims import KAPPA_UNIT, second_audit, verdicts
from bafis_metrics.wording import PERCENT, class_name, language_name

LEAD = (
    "{second} read the same faces as {first}, by choosing among captions; it was not trained "
    "for this task. Neither is the truth: where they differ at least one is wrong, and they may "
    "be wrong alike."
)
SCALE = "Cohen's kappa is 1 for full agreement, and 0 for no more than chance would give."


def build(audit: Audit) -> Section | None:
    if (second := second_audit(audit)) is None:
        return None
    ethnicities = share_columns(second, "ethnicity", second.ethnicities("ethnicity"))
    return section(
        "second-opinion",
        "Second opinion",
        LEAD.format(first=audit.summary.instrument, second=second.summary.instrument),
        _findings(audit, second),
        _overall(audit),
        _by_class(audit, "ethnicity" if _classes(audit, "ethnicity") else "ethnicity_four"),
        _by_class(audit, "age"),
        Grid(
            second,
            "Model",
            lines(second, "model"),
            [Column("Female", second.female_share), *ethnicities],
        ).table("Shares as the second instrument perceives them", PERCENT),
    )


def _findings(audit: Audit, second: Audit) -> Table | None:
    checked = verdicts(audit, second)
    rows = [
        Row(
            [
                Cell(one.finding),
                Cell("both")
                if one.shared
                else Cell(f"only the {'first' if one.by_first else 'second'}", strong=True),
                Cell(one.first.figures),
                Cell(one.second.figures),
            ]
        )
        for one in checked[:MOST_LISTED]
    ]
    if not rows:
        return None
    note = (
        "A finding near its threshold can fail under one instrument though the two figures are "
        "close, so compare the figures."
    )
    if len(checked) > MOST_LISTED:
        note += f" The first {MOST_LISTED} of {len(checked):,} are listed."
    return Table(
        "Findings, and the instruments that they hold under",
        ["Finding", "Holds under", "First instrument", "Second instrument"],
        rows,
        text_columns=2,
        note=note,
        source=f"First: {audit.summary.instrument}. Second: {second.summary.instrument}. "
        "Square brackets hold 95% intervals.",
        sortable=len(rows) > LONG,
        alphabetical=False,
        caveat=audit.caveat_for([audit.summary.instrument]),
    )


def _overall(audit: Audit) -> Chart | None:
    splits = [Line("All faces", {}), *_languages(audit)]
    if len(audit.models) > 1:
        splits += lines(audit, "model", languages=False)
    columns = [Column(name.title(), partial(audit.get, KAPPA, name)) for name in ATTRIBUTES]
    return Grid(audit, "Faces", splits, columns).chart(
        "second-opinion",
        "How far do the two instruments agree?",
        Axis("Cohen's kappa", KAPPA_UNIT, (0, 1)),
        f"{SCALE} For age, a neighbouring class counts as a disagreement.",
    )


def _by_class(audit: Audit, attribute: str) -> Table | None:
    splits = [Line(WHOLE, {}), *_languages(audit)]
    columns = [
        Column(one.label, partial(audit.get, KAPPA, attribute, **one.split)) for one in splits
    ]
    classes = [Line(class_name(name), {"value": name}) for name in _classes(audit, attribute)]
    return Grid(audit, "Class", classes, columns).table(
        f"Kappa by perceived {attribute.removesuffix('_four')}",
        KAPPA_UNIT,
        "Each class against all others. One that neither instrument gave has no kappa.",
    )


def _classes(audit: Audit, attribute: str) -> list[str]:
    found = audit.distinct("value", measure=KAPPA, attribute=attribute)
    order = AGES if attribute == "age" else audit.ethnicities(attribute)
    return [name for name in order if name in found]


def _languages(audit: Audit) -> list[Line]:
    codes = audit.languages if len(audit.languages) > 1 else []
    return [Line(language_name(code), {"language": code}, nested=True) for code in codes]
