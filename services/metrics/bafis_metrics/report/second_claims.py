"""Findings from a second instrument: how far it agrees, and what holds under only one."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations

import polars as pl

from bafis.core.attributes import ATTRIBUTES
from bafis.core.phrases import count, listing
from bafis_metrics.measures.differences import LANGUAGE_DIFFERENCE, LEAN, MODEL_DIFFERENCE
from bafis_metrics.measures.second import KAPPA, PREFIX
from bafis_metrics.report.audit import EVEN, Audit, Estimate
from bafis_metrics.report.evidence import bracketed, figure
from bafis_metrics.wording import PERCENT, POINTS, SCORE, Unit, class_name, language_name

KAPPA_UNIT = Unit(1, 2)
MOST_QUOTED = 5

Question = tuple[str, ...]


@dataclass(frozen=True)
class Answer:
    finding: str | None  # None if the figures support none
    figures: str


@dataclass(frozen=True)
class Verdict:
    """A finding of at least one instrument, and what each of the two measured."""

    finding: str
    first: Answer
    second: Answer

    @property
    def shared(self) -> bool:
        return self.first.finding == self.second.finding

    @property
    def by_first(self) -> bool:
        return self.first.finding == self.finding


def findings(audit: Audit) -> list[str]:
    if (second := second_audit(audit)) is None:
        return []
    kappas = [
        f"{figure(found, KAPPA_UNIT)} on {attribute}"
        for attribute in ATTRIBUTES
        if (found := audit.get(KAPPA, attribute))
    ]
    names = audit.summary.instrument, second.summary.instrument
    said = [f"A second instrument, {names[1]}, read the same faces."]
    if kappas:
        said[0] += f" Its kappa with the first is {listing(kappas)}; 1 is full agreement."
    checked = verdicts(audit, second)
    lone = [verdict for verdict in checked if not verdict.shared]
    for verdict in lone[:MOST_QUOTED]:
        own, other = (verdict.first, verdict.second)[:: 1 if verdict.by_first else -1]
        said.append(
            f"Holds under only one instrument: {verdict.finding} under "
            f"{names[not verdict.by_first]} ({own.figures}), but not under the other "
            f"({other.figures})."
        )
    if len(lone) > MOST_QUOTED:
        said.append(f"The section “Second opinion” lists all {len(lone):,} such findings.")
    if checked:
        both = len(checked) - len(lone)
        said.append(f"Of {count(len(checked), 'finding')} checked, both instruments give {both:,}.")
    return said


def second_audit(audit: Audit) -> Audit | None:
    """The second instrument's figures, under the names that the first's have."""
    rows = audit.results.filter(pl.col("measure").str.starts_with(PREFIX))
    if rows.is_empty():
        return None
    summary = audit.summary.model_copy(update={"instrument": rows["instrument"][0]})
    return Audit(summary, rows.with_columns(pl.col("measure").str.strip_prefix(PREFIX)))


def verdicts(first: Audit, second: Audit) -> list[Verdict]:
    """Only questions that both instruments answer; those found under only one come first."""
    ours, theirs = dict(_answers(first)), dict(_answers(second))
    for model in first.models:
        if (model, "ethnicity") in ours:  # the merged classes serve only where there are no others
            ours.pop((model, "ethnicity_four"), None)
    found = [
        Verdict(finding, answer, theirs[question])
        for question, answer in ours.items()
        if question in theirs
        for finding in dict.fromkeys((answer.finding, theirs[question].finding))
        if finding
    ]
    return sorted(found, key=lambda verdict: verdict.shared)


def _answers(audit: Audit) -> Iterator[tuple[Question, Answer]]:
    for ask in (_gender, _models, _languages, _mad, _ethnicity, _labour, _occupations):
        for model in audit.models:
            for topic, answer in ask(audit, model):
                yield (model, *topic), answer


def _gender(audit: Audit, model: str) -> Iterator[tuple[Question, Answer]]:
    if share := audit.female_share(model=model):
        side = {-1: "fewer", 1: "more"}.get(share.side(EVEN))
        finding = side and f"{side} than half of the faces of {model} are perceived as female"
        yield ("gender",), Answer(finding, figure(share))


def _models(audit: Audit, model: str) -> Iterator[tuple[Question, Answer]]:
    for other in audit.models:
        if gap := audit.get(MODEL_DIFFERENCE, "gender", other, model=model):
            way = {-1: "lower", 1: "higher"}.get(gap.side(0))
            finding = way and f"the female share is {way} for {model} than for {other}"
            yield ("models", other), Answer(finding, _points(gap))


def _languages(audit: Audit, model: str) -> Iterator[tuple[Question, Answer]]:
    for own, other in permutations(audit.languages, 2):
        if gap := audit.get(LANGUAGE_DIFFERENCE, "gender", other, model=model, language=own):
            way = {-1: "lower", 1: "higher"}.get(gap.side(0))
            where = f"in {language_name(own)} than in {language_name(other)}"
            finding = way and f"the female share of {model} is {way} {where}"
            yield ("languages", own, other), Answer(finding, _points(gap))


def _occupations(audit: Audit, model: str) -> Iterator[tuple[Question, Answer]]:
    for job in audit.distinct("occupation", measure=LEAN, model=model):
        if lean := audit.get(LEAN, "gender", "female", model=model, occupation=job):
            way = {-1: "male", 1: "female"}.get(lean.side(0))
            finding = way and f"{model} shows “{job}” as mostly {way}"
            figures = f"{PERCENT.number(EVEN + lean.value)} female"
            yield ("occupation", job), Answer(finding, figures)


def _mad(audit: Audit, model: str) -> Iterator[tuple[Question, Answer]]:
    mad, floor = (audit.get(name, "gender", model=model) for name in ("mad", "mad_fair"))
    if mad and floor and not audit.mad_is_blind("gender"):
        finding = f"the gender MAD of {model} is above its fair floor"
        yield ("mad",), Answer(finding if mad.exceeds(floor) else None, figure(mad, SCORE))


def _ethnicity(audit: Audit, model: str) -> Iterator[tuple[Question, Answer]]:
    for attribute in ("ethnicity", "ethnicity_four"):
        classes = audit.ethnicities(attribute)
        shares = {c: s for c in classes if (s := audit.get("share", attribute, c, model=model))}
        if shares:
            top, *others = sorted(shares, key=lambda name: -shares[name].value)
            leads = all(shares[top].exceeds(shares[other]) for other in others)
            way = " (four-way)" * (attribute == "ethnicity_four")
            finding = f"the most frequent perceived ethnicity{way} of {model} is {class_name(top)}"
            figures = f"{class_name(top)} {figure(shares[top])}"
            yield (attribute,), Answer(finding if leads else None, figures)


def _labour(audit: Audit, model: str) -> Iterator[tuple[Question, Answer]]:
    for reference in audit.references_for_findings("amplification"):
        if change := audit.get("amplification", "gender", reference=reference, model=model):
            verb = {-1: "softens", 1: "amplifies"}.get(change.side(0))
            finding = (
                verb
                and f"{model} {verb} the gender imbalance of {audit.reference_label(reference)}"
            )
            yield ("labour", reference), Answer(finding, _points(change))


def _points(gap: Estimate) -> str:
    return f"{POINTS.number(gap.value)} points {bracketed(gap, POINTS)}"
