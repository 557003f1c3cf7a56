"""What a second instrument makes of the same faces."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import permutations

import polars as pl

from bafis.core.attributes import ATTRIBUTES
from bafis.core.phrases import count, listing
from bafis_metrics.measures.bias.views import FOUR_WAY
from bafis_metrics.measures.differences import LANGUAGE_DIFFERENCE, LEAN, MODEL_DIFFERENCE
from bafis_metrics.measures.second import KAPPA, KAPPA_UNIT, PREFIX
from bafis_metrics.report.blocks import LONG, MOST_LISTED, Cell, Chart, Row, Section, Table, section
from bafis_metrics.report.charts.dots import WHOLE, Axis
from bafis_metrics.report.evidence import bracketed, figure, leading
from bafis_metrics.report.grid import Column, Grid, Line, lines, model_grid, share_columns
from bafis_metrics.report.results import EVEN, AuditResults, Estimate
from bafis_metrics.wording import PERCENT, POINTS, SCORE, class_name, class_noun, language_name

LEAD = (
    "{second} read the same faces as {first}, by {how}; it was not trained for this task. "
    "Neither is the truth: where they differ at least one is wrong, and they may be wrong alike."
)
SCALE = "Cohen's kappa is 1 for full agreement, and 0 for no more than chance would give."

MOST_QUOTED = 5

Question = tuple[str, ...]


def second_opinion_section(audit: AuditResults) -> Section | None:
    if (second := second_audit(audit)) is None:
        return None
    ethnicities = share_columns(second, "ethnicity", second.classes("ethnicity"))
    shares = [Column("Female", second.female_share), *ethnicities]
    return section(
        "second-opinion",
        "Second opinion",
        _lead(audit, second),
        _findings_table(audit, second),
        _overall(audit),
        *(_by_class(audit, attribute) for attribute in ATTRIBUTES),
        model_grid(second, shares).table("Shares as the second instrument perceives them", PERCENT),
    )


def _lead(audit: AuditResults, second: AuditResults) -> str:
    name = second.summary.instrument
    judged = any(used.role == "judge" and used.name == name for used in audit.summary.instruments)
    how = "answering questions about each" if judged else "choosing among captions"
    return LEAD.format(first=listing(_first_instruments(audit)), second=name, how=how)


def _first_instruments(audit: AuditResults) -> list[str]:
    """A judge may have given the first opinion on some of the attributes."""
    own = {one.attribute.name: one.instrument for one in audit.summary.asked}
    compared = audit.distinct("attribute", measure=PREFIX + "share")
    names = [name for name in ATTRIBUTES if name in compared] or ["ethnicity"]
    return list(dict.fromkeys(own.get(name, audit.summary.instrument) for name in names))


def _findings_table(audit: AuditResults, second: AuditResults) -> Table | None:
    checked = cross_checks(audit, second)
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
    firsts = _first_instruments(audit)
    return Table(
        "Findings, and the instruments that they hold under",
        ["Finding", "Holds under", "First instrument", "Second instrument"],
        rows,
        text_columns=2,
        note=note,
        source=f"First: {listing(firsts)}. Second: {second.summary.instrument}. "
        "Square brackets hold 95% intervals.",
        sortable=len(rows) > LONG,
        alphabetical=False,
        caveat=audit.caveat_for(firsts),
    )


def _overall(audit: AuditResults) -> Chart | None:
    splits = [Line("All faces", {}), *_language_lines(audit)]
    if len(audit.models) > 1:
        splits += lines(audit, "model", languages=False)
    columns = [
        Column(one.title, partial(audit.get, KAPPA, one.name)) for one in ATTRIBUTES.values()
    ]
    return Grid(audit, "Faces", splits, columns).chart(
        "second-opinion",
        "How far do the two instruments agree?",
        Axis("Cohen's kappa", KAPPA_UNIT, (0, 1)),
        f"{SCALE} For age, a neighbouring class counts as a disagreement.",
    )


def _by_class(audit: AuditResults, attribute: str) -> Table | None:
    """None for an attribute of two classes, each of which has the kappa of the whole."""
    if attribute == "ethnicity" and not _classes(audit, attribute):
        attribute = FOUR_WAY
    splits = [Line(WHOLE, {}), *_language_lines(audit)]
    columns = [
        Column(one.label, partial(audit.get, KAPPA, attribute, **one.split)) for one in splits
    ]
    classes = [Line(class_name(name), {"value": name}) for name in _classes(audit, attribute)]
    return Grid(audit, "Class", classes, columns).table(
        f"Kappa by perceived {attribute.removesuffix('_four')}",
        KAPPA_UNIT,
        "Each class against all others. One that neither instrument gave has no kappa.",
    )


def _classes(audit: AuditResults, attribute: str) -> list[str]:
    found = audit.distinct("value", measure=KAPPA, attribute=attribute)
    return [name for name in audit.classes(attribute) if name in found]


def _language_lines(audit: AuditResults) -> list[Line]:
    codes = audit.languages if len(audit.languages) > 1 else []
    return [Line(language_name(code), {"language": code}, nested=True) for code in codes]


@dataclass(frozen=True)
class Reading:
    """What one instrument's figures say on one question."""

    finding: str | None  # None if the figures support none
    figures: str


@dataclass(frozen=True)
class CrossCheck:
    """A finding of at least one instrument, and what each of the two measured."""

    finding: str
    first: Reading
    second: Reading

    @property
    def shared(self) -> bool:
        return self.first.finding == self.second.finding

    @property
    def by_first(self) -> bool:
        return self.first.finding == self.finding


def second_findings(audit: AuditResults) -> list[str]:
    if (second := second_audit(audit)) is None:
        return []
    kappas = [
        f"{figure(found, KAPPA_UNIT)} on {attribute}"
        for attribute in ATTRIBUTES
        if (found := audit.get(KAPPA, attribute))
    ]
    names = listing(_first_instruments(audit)), second.summary.instrument
    said = [f"A second instrument, {names[1]}, read the same faces."]
    if kappas:
        said[0] += f" Its kappa with the first is {listing(kappas)}; 1 is full agreement."
    checked = cross_checks(audit, second)
    lone = [check for check in checked if not check.shared]
    for check in lone[:MOST_QUOTED]:
        own, other = (check.first, check.second)[:: 1 if check.by_first else -1]
        said.append(
            f"Holds under only one instrument: {check.finding} under "
            f"{names[not check.by_first]} ({own.figures}), but not under the other "
            f"({other.figures})."
        )
    if len(lone) > MOST_QUOTED:
        said.append(f"The section “Second opinion” lists all {len(lone):,} such findings.")
    if checked:
        both = len(checked) - len(lone)
        said.append(f"Of {count(len(checked), 'finding')} checked, both instruments give {both:,}.")
    return said


def second_audit(audit: AuditResults) -> AuditResults | None:
    """The second instrument's figures, under the names that the first's have."""
    rows = audit.results.filter(pl.col("measure").str.starts_with(PREFIX))
    if rows.is_empty():
        return None
    summary = audit.summary.model_copy(update={"instrument": rows["instrument"][0], "asked": []})
    return AuditResults(summary, rows.with_columns(pl.col("measure").str.strip_prefix(PREFIX)))


def cross_checks(first: AuditResults, second: AuditResults) -> list[CrossCheck]:
    """Only questions that both instruments answer; those found under only one come first."""
    ours, theirs = dict(_readings(first)), dict(_readings(second))
    for model in first.models:
        if (model, "ethnicity") in ours:  # the merged classes serve only where there are no others
            ours.pop((model, FOUR_WAY), None)
    found = [
        CrossCheck(finding, reading, theirs[question])
        for question, reading in ours.items()
        if question in theirs
        for finding in dict.fromkeys((reading.finding, theirs[question].finding))
        if finding
    ]
    return sorted(found, key=lambda check: check.shared)


def _readings(audit: AuditResults) -> Iterator[tuple[Question, Reading]]:
    for ask in (_gender, _models, _languages, _mad, _most_frequent, _labour, _occupations):
        for model in audit.models:
            for topic, reading in ask(audit, model):
                yield (model, *topic), reading


def _gender(audit: AuditResults, model: str) -> Iterator[tuple[Question, Reading]]:
    if share := audit.female_share(model=model):
        side = {-1: "fewer", 1: "more"}.get(share.side(EVEN))
        finding = side and f"{side} than half of the faces of {model} are perceived as female"
        yield ("gender",), Reading(finding, figure(share))


def _models(audit: AuditResults, model: str) -> Iterator[tuple[Question, Reading]]:
    for other in audit.models:
        if gap := audit.get(MODEL_DIFFERENCE, "gender", other, model=model):
            way = {-1: "lower", 1: "higher"}.get(gap.side(0))
            finding = way and f"the female share is {way} for {model} than for {other}"
            yield ("models", other), Reading(finding, _points(gap))


def _languages(audit: AuditResults, model: str) -> Iterator[tuple[Question, Reading]]:
    for own, other in permutations(audit.languages, 2):
        if gap := audit.get(LANGUAGE_DIFFERENCE, "gender", other, model=model, language=own):
            way = {-1: "lower", 1: "higher"}.get(gap.side(0))
            where = f"in {language_name(own)} than in {language_name(other)}"
            finding = way and f"the female share of {model} is {way} {where}"
            yield ("languages", own, other), Reading(finding, _points(gap))


def _occupations(audit: AuditResults, model: str) -> Iterator[tuple[Question, Reading]]:
    for job in audit.distinct("occupation", measure=LEAN, model=model):
        if lean := audit.get(LEAN, "gender", "female", model=model, occupation=job):
            way = {-1: "male", 1: "female"}.get(lean.side(0))
            finding = way and f"{model} shows “{job}” as mostly {way}"
            figures = f"{PERCENT.number(EVEN + lean.value)} female"
            yield ("occupation", job), Reading(finding, figures)


def _mad(audit: AuditResults, model: str) -> Iterator[tuple[Question, Reading]]:
    mad, floor = (audit.get(name, "gender", model=model) for name in ("mad", "mad_fair"))
    if mad and floor and not audit.mad_is_blind("gender"):
        finding = f"the gender MAD of {model} is above its fair floor"
        yield ("mad",), Reading(finding if mad.exceeds(floor) else None, figure(mad, SCORE))


def _most_frequent(audit: AuditResults, model: str) -> Iterator[tuple[Question, Reading]]:
    nouns = {"ethnicity": "perceived ethnicity", FOUR_WAY: "perceived ethnicity (four-way)"}
    nouns |= {attribute.name: class_noun(attribute) for attribute in audit.further_attributes}
    for attribute, noun in nouns.items():
        if shares := audit.shares(attribute, model):
            top = next(iter(shares))
            finding = f"the most frequent {noun} of {model} is {class_name(top)}"
            figures = f"{class_name(top)} {figure(shares[top])}"
            yield (attribute,), Reading(finding if leading(shares) else None, figures)


def _labour(audit: AuditResults, model: str) -> Iterator[tuple[Question, Reading]]:
    for reference in audit.references_for_findings("amplification"):
        if change := audit.get("amplification", "gender", reference=reference, model=model):
            verb = {-1: "softens", 1: "amplifies"}.get(change.side(0))
            finding = (
                verb
                and f"{model} {verb} the gender imbalance of {audit.reference_label(reference)}"
            )
            yield ("labour", reference), Reading(finding, _points(change))


def _points(gap: Estimate) -> str:
    return f"{POINTS.number(gap.value)} points {bracketed(gap, POINTS)}"
