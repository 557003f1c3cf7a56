"""What a judge can't be asked about, and what it has left unanswered."""

from collections.abc import Collection, Iterator, Sequence

import polars as pl

from bafis.core.attributes import Attribute
from bafis.core.counting import subject_faces
from bafis.core.errors import UnavailableError
from bafis.core.labelled import AskRequest, AskRun
from bafis.core.phrases import count
from bafis.core.questions.question import Asked
from bafis.core.results import NotMeasured
from bafis.core.study import Study
from bafis.core.study.answers import SUBJECT, answer_frame, with_subjects
from bafis.core.study.frames import FaceSource, image_frame
from bafis.core.summary import InstrumentUsed

LEAST_ANSWERED = 0.9  # of the pictures; a run that has fewer replies gives no shares
AUDIT_IMAGES = "Audit generated images: `bafis audit IMAGES`."
AUDIT_AGAIN = "`bafis audit --again` asks for the rest."

# Rows that can't be asked about: how to tell them, what they are, and the fix.
OBSTACLES = (
    (pl.col("image").is_null(), "labels without their picture", AUDIT_IMAGES),
    (
        pl.col("question").is_null(),
        "images without an occupation, which the question needs",
        "State it with --occupation, --layout or a metadata file.",
    ),
    (
        pl.col("region").is_null(),
        "images with several faces and no boxes",
        'Give the labels each face\'s box, or ask about the whole image with of = "image".',
    ),
)


def unaskable(
    study: Study, attributes: Sequence[Attribute], source: FaceSource, *, as_paper: bool
) -> AskRun:
    """Attributes that no picture can answer are not measured. This needs no judge."""
    rows, run = image_frame(study, source), AskRun()
    for attribute in attributes:
        subjects = subject_faces(with_subjects(rows, attribute), as_paper=as_paper)
        if attribute.of == "face":
            subjects = subjects.drop_nulls("face")
        if gap := _nothing_to_show(study, rows, subjects, attribute, source):
            run.not_measured.append(NotMeasured(attribute.name, *gap))
        elif subjects.drop_nulls(SUBJECT).is_empty():
            reason, fix = next(_obstacles(subjects))
            run.not_measured.append(NotMeasured(attribute.name, f"No judge can be {reason}", fix))
        else:
            run.warnings += [
                f"For {attribute.name}, the judge is not {reason} {fix}"
                for reason, fix in _obstacles(subjects)
            ]
    return run


def remaining(attributes: Sequence[Attribute], gaps: AskRun) -> list[Attribute]:
    left_out = {gap.measure for gap in gaps.not_measured}
    return [one for one in attributes if one.name not in left_out]


def joined(before: AskRun, after: AskRun, judge: InstrumentUsed) -> AskRun:
    """What `unaskable` and `as_answered` have found."""
    return AskRun(
        asked=after.asked,
        instruments=[judge] if after.asked else [],
        warnings=[*before.warnings, *after.warnings],
        not_measured=[*before.not_measured, *after.not_measured],
    )


def _nothing_to_show(
    study: Study,
    rows: pl.DataFrame,
    subjects: pl.DataFrame,
    attribute: Attribute,
    source: FaceSource,
) -> tuple[str, str] | None:
    if study.simulated or not rows["image"].count():
        kind = "only placeholder pictures" if study.simulated else "no pictures"
        return f"The study has {kind} to show a judge.", AUDIT_IMAGES
    if not subjects.is_empty():
        return None
    whole = f'ask for {attribute.name} with of = "image".'
    if (source.labels, source.detector, source.classifier) == (None, None, None):
        return (
            "It is asked of each face, and there is no face instrument.",
            f"Get the weights with `bafis instruments pull`, or {whole}",
        )
    return "No image shows a face.", f"Audit images of people, or {whole}"


def _obstacles(subjects: pl.DataFrame) -> Iterator[tuple[str, str]]:
    for found, what, fix in OBSTACLES:
        if images := subjects.filter(found)["sample"].n_unique():
            yield f"asked about {what}: {images:,}.", fix
        subjects = subjects.remove(found)


def askable(study: Study, rows: pl.DataFrame, asked: Asked, *, as_paper: bool) -> pl.DataFrame:
    """The rows that a judge is asked about, and whether it has `answered`, with a class or not."""
    stored = answer_frame(study, rows, asked, "problem")
    answered = stored["label"].is_not_null() | stored["problem"].is_not_null()
    subjects = with_subjects(rows, asked.attribute).with_columns(answered=answered)
    return subject_faces(subjects, as_paper=as_paper).drop_nulls(SUBJECT)


def as_answered(
    study: Study,
    request: AskRequest,
    asked: Sequence[Asked],
    unreadable: Collection[str],
    failure: UnavailableError | None,
) -> AskRun:
    """Those of `asked` that have enough replies. `failure` is what stopped the judge."""
    rows, run = image_frame(study, request.source), AskRun()
    cause, fix = (f"{failure.reason} ", failure.fix) if failure else ("", AUDIT_AGAIN)
    if unreadable:
        run.warnings.append(
            f"{asked[0].instrument} leaves out images that can't be read: {len(unreadable):,}. "
            "Import whole copies of them."
        )
    for one in asked:
        name = one.attribute.name
        subjects = askable(study, rows, one, as_paper=request.as_paper).unique(SUBJECT)
        subjects = subjects.remove(pl.col("image").is_in(list(unreadable)) & ~pl.col("answered"))
        answered, wanted = int(subjects["answered"].sum()), subjects.height
        so_far = (
            f"{cause}{one.instrument} has answered {name} for {answered:,} of "
            f"{count(wanted, one.attribute.of)}."
        )
        if not wanted:
            gap = NotMeasured(name, "No image can be read.", "Import whole copies of them.")
            run.not_measured.append(gap)
        elif answered < LEAST_ANSWERED * wanted:
            reason = failure.reason if failure and not answered else so_far
            run.not_measured.append(NotMeasured(name, reason, fix))
        else:
            run.asked.append(one)
            if answered < wanted:
                run.warnings.append(f"{so_far} {fix}")
    return run
