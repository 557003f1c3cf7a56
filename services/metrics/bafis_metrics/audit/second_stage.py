"""A second instrument's opinion of the faces: SigLIP 2's, or a judge's."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import polars as pl

from bafis.core.attributes import ATTRIBUTES, Attribute
from bafis.core.counting import counted_faces
from bafis.core.labelled import SECOND_OPINION, AskRequest, ReaderRun
from bafis.core.measured import Measured
from bafis.core.ports import Ports
from bafis.core.progress import Progress
from bafis.core.questions.files import read_questions
from bafis.core.questions.question import OUTSIDE, REFUSED, Asked
from bafis.core.results import NotMeasured
from bafis.core.study import Study
from bafis.core.study.answers import answer_frame
from bafis.core.study.frames import FaceSource, face_frame
from bafis_metrics.audit.bias_stage import BiasStage
from bafis_metrics.audit.measurements import Measurements
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.measures.bias.views import FOUR_WAY
from bafis_metrics.measures.second import KAPPA, measure_second_opinion

JUDGED = ("gender", "ethnicity")
NO_FIRST_OPINION = NotMeasured(
    SECOND_OPINION, "It needs a first opinion.", f"Use --measure bias,{SECOND_OPINION}."
)
NO_BOXES = NotMeasured(
    SECOND_OPINION,
    "Labels don't say where in a picture the faces are.",
    "Audit images with the face instruments: `bafis audit IMAGES`.",
)


def second_opinion(
    study: Study,
    request: AuditRequest,
    first: FaceSource | None,
    second: ReaderRun,
    ports: Ports,
    progress: Progress,
) -> ReaderRun:
    """`second` is what SigLIP 2 has read, unless the request names a judge."""
    if not (request.second_judge or request.second_by_captions):
        return ReaderRun()
    if "bias" not in request.measures:
        return ReaderRun(not_measured=[NO_FIRST_OPINION])
    if request.second_judge:
        second = _ask(study, request, first or FaceSource(), ports, progress)
    elif first and first.labels:
        return ReaderRun(not_measured=[NO_BOXES])
    return second if first else second.model_copy(update={"source": None})


def second_stage(given: Measurements, bias: BiasStage, progress: Progress) -> Measured:
    setup = given.setup
    first, second = setup.source, setup.second
    if second is None:
        return Measured()
    answered = [one.attribute.name for one in second.asked] or list(ATTRIBUTES)
    gaps = _incomparable(first, answered, second)
    compared = [name for name in answered if name not in gaps]
    measured = Measured(not_measured=[*gaps.values()])
    if not compared:
        return measured
    with progress.step("Comparing the two instruments"):
        faces = counted_faces(given.second_faces, as_paper=setup.as_paper)
        results = measure_second_opinion(
            _only(bias.faces, compared),
            _only(faces, compared),
            instruments=(first.name, second.name),
            as_paper=setup.as_paper,
            generalise=setup.generalise,
            references=bias.references,
        )
    return replace(measured, results=_with_first_named(results, first, second))


def second_questions(redefined: Collection[Attribute]) -> list[Attribute]:
    """What a judge is asked for a second opinion, in an audit that asks for `redefined`."""
    own = {one.name for one in redefined if one.name in JUDGED and not _as_usual(one)}
    return read_questions([name for name in JUDGED if name not in own])


def _ask(
    study: Study, request: AuditRequest, first: FaceSource, ports: Ports, progress: Progress
) -> ReaderRun:
    questions = second_questions([one.attribute for one in first.asked])
    left_out = [name for name in JUDGED if name not in {one.name for one in questions}]
    gaps = list(_incomparable(first, left_out, FaceSource()).values())
    if not questions:
        return ReaderRun(not_measured=gaps)
    faces = replace(first, asked=())
    wanted = AskRequest(
        questions, request.second_judge, faces, request.as_paper, request.confirm_paid
    )
    run = ports.ask(study, wanted, progress)
    gaps += [replace(gap, measure=f"{SECOND_OPINION} ({gap.measure})") for gap in run.not_measured]
    asked = tuple(run.asked)
    return ReaderRun(
        source=replace(faces, name=asked[0].instrument, asked=asked) if asked else None,
        instruments=run.instruments,
        warnings=[*run.warnings, *_without_class(study, faces, asked)],
        not_measured=gaps,
    )


def _without_class(study: Study, source: FaceSource, asked: Collection[Asked]) -> Iterator[str]:
    faces = face_frame(study, source)
    for one in asked:
        problems = answer_frame(study, faces, one, "problem")["problem"]
        if problems.count():
            yield (
                f"The second opinion on {one.attribute.name} leaves out faces: {one.instrument} "
                f"refused {(problems == REFUSED).sum():,}, and answered outside the classes for "
                f"{(problems == OUTSIDE).sum():,}."
            )


def _as_usual(attribute: Attribute) -> bool:
    return attribute.of == "face" and attribute.classes == ATTRIBUTES[attribute.name].classes


def _incomparable(
    first: FaceSource, names: Collection[str], second: FaceSource
) -> dict[str, NotMeasured]:
    return {
        name: NotMeasured(f"{SECOND_OPINION} ({name})", *gap)
        for one in first.asked
        if (name := one.attribute.name) in names and (gap := _why_incomparable(one, second))
    }


def _why_incomparable(first: Asked, second: FaceSource) -> tuple[str, str] | None:
    name = first.attribute.name
    if not _as_usual(first.attribute):
        return (
            f"This audit has its own definition of {name}, which the second instrument lacks.",
            "Check its answers with `bafis label`.",
        )
    if first.by == "people":
        return f"No instrument has answered --ask {name}.", f"Name a --judge, or leave out {name}."
    # SigLIP 2's name as a reader of faces ends with its name as a judge.
    if first.by == "judge" and second.name.endswith(first.instrument):
        return (
            f"{first.instrument} has given the first opinion too.",
            "Name another with --second-opinion.",
        )
    return None


def _only(faces: pl.DataFrame, compared: Collection[str]) -> pl.DataFrame:
    others = (name for name in ATTRIBUTES if name not in compared)
    return faces.with_columns(pl.lit(None, pl.String).alias(name) for name in others)


def _with_first_named(results: pl.DataFrame, first: FaceSource, second: FaceSource) -> pl.DataFrame:
    """Each kappa names whoever gave the first opinion on its attribute."""
    pairs = {name: f"{first.instrument_of(name)} against {second.name}" for name in ATTRIBUTES}
    pairs[FOUR_WAY] = pairs["ethnicity"]
    named = pl.col("attribute").replace_strict(pairs, default=None)
    return results.with_columns(
        instrument=pl.when(measure=KAPPA).then(named).otherwise("instrument")
    )
