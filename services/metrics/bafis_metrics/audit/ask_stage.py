"""Finds who answers each attribute that an audit asks for: labels, a judge or people."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from bafis.core.attributes import Attribute
from bafis.core.labelled import AskRequest
from bafis.core.measured import Measured
from bafis.core.ports import Ports
from bafis.core.progress import Progress
from bafis.core.questions.question import PEOPLE, Asked
from bafis.core.results import NotMeasured
from bafis.core.study import Study
from bafis.core.study.answers import questions_by_occupation
from bafis.core.study.frames import FaceSource
from bafis_metrics.audit.people import left_to_people
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.measures.bias.views import FOUR_WAY
from bafis_metrics.measures.unanswered import UNANSWERED


@dataclass(frozen=True)
class AskStage:
    asked: tuple[Asked, ...] = ()
    measured: Measured = field(default_factory=Measured)


def ask_stage(
    study: Study,
    request: AuditRequest,
    attributes: Sequence[Attribute],
    by_labels: Sequence[Asked],
    source: FaceSource,
    ports: Ports,
    progress: Progress,
) -> AskStage:
    """A column of the labels comes first. People can still answer what no judge could."""
    found = {one.name: Asked(one, "people", PEOPLE) for one in attributes}
    found |= {one.attribute.name: one for one in by_labels}
    rest = [one.attribute for one in found.values() if one.by == "people"]
    if not rest or request.judge == PEOPLE:
        if request.judge and not rest:
            why = "the labels answer every question" if attributes else "nothing is asked"
            fix = "Take a question's column out of them" if attributes else "Add --ask NAME"
            progress.note(f"--judge {request.judge} is unused: {why}. {fix} to use it.")
        return AskStage(tuple(found.values()))
    wanted = AskRequest(rest, request.judge, source, request.as_paper, request.confirm_paid)
    run = ports.ask(study, wanted, progress)
    found |= {one.attribute.name: one for one in run.asked}
    asked, gaps = left_to_people(study, list(found.values()), source, run.not_measured)
    measured = Measured(not_measured=gaps, instruments=run.instruments, warnings=run.warnings)
    return AskStage(asked, measured)


def unanswered_gaps(source: FaceSource, images: pl.DataFrame, figures: Measured) -> Measured:
    """Lists each asked attribute that has no figure, unless the reason is known already."""
    shares = figures.results.filter(pl.col("measure").is_in(["share", "share_corrected"]))
    known = {*shares["attribute"].replace(FOUR_WAY, "ethnicity").unique()}
    known |= {gap.measure for gap in figures.not_measured}
    lacking = [one for one in source.asked if one.attribute.name not in known]
    return Measured(not_measured=[_gap(one, images, figures.results) for one in lacking])


def _gap(asked: Asked, images: pl.DataFrame, results: pl.DataFrame) -> NotMeasured:
    attribute, name = asked.attribute, asked.attribute.name
    if attribute.of == "face" and not images["face"].count():
        fix = "Use face instruments (see `bafis instruments`), or supply faces with --labels."
        return NotMeasured(name, "It is asked of faces, and the audit has none.", fix)
    if asked.by == "people":
        fix = "Run `bafis label` and then `bafis audit --again`, or add --truth FILE."
        return NotMeasured(name, "It is left to people, and nobody has answered yet.", fix)
    if asked.by == "labels":
        fix = f"Use the classes {', '.join(attribute.classes)}, and name the file with --labels."
        return NotMeasured(name, "The labels give it none of its classes.", fix)
    if results.filter(measure=UNANSWERED, attribute=name).height:
        fix = "`bafis export answers` has its replies. Reword the question, or use another --judge."
        return NotMeasured(name, f"{asked.instrument} gave no answer within the classes.", fix)
    if not questions_by_occupation(images, attribute):
        fix = "Name the occupations in a metadata file, by folder, or with --occupation."
        return NotMeasured(name, "Its question needs an occupation, and none is known.", fix)
    fix = "Audit the images themselves, or give --labels a column of that name."
    return NotMeasured(name, f"There is no picture to show to {asked.instrument}.", fix)


def with_instruments(results: pl.DataFrame, source: FaceSource) -> pl.DataFrame:
    """Rows that were computed in the source's name get that of whoever gave their labels."""
    if all(one.instrument == source.name for one in source.asked):
        return results
    own = {name: source.instrument_of(name) for name in source.attributes}
    own[FOUR_WAY] = own["ethnicity"]
    both = {name: " + ".join(dict.fromkeys([own["gender"], own[name]])) for name in own}
    own = {f"gender_{name}": joined for name, joined in both.items()} | own
    attribute, instrument = pl.col("attribute"), pl.col("instrument")
    return results.with_columns(
        pl.when(instrument != source.name)
        .then(instrument)
        .when(measure="female_share")
        .then(attribute.replace_strict(both, default=instrument))
        .otherwise(attribute.replace_strict(own, default=instrument))
    )
