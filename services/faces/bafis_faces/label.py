"""Gives a study's images every machine label that an audit asks for."""

from collections.abc import Callable
from functools import partial

from bafis.core.errors import UnavailableError
from bafis.core.labelled import FACE_QUALITY, SECOND_OPINION, Labelled, LabelRequest, ReaderRun
from bafis.core.progress import Progress
from bafis.core.study import Study
from bafis.core.study.frames import FaceSource
from bafis_faces.measure import measure_faces
from bafis_faces.quality import measure_face_quality
from bafis_faces.reader import FaceReader
from bafis_faces.readers.fallback import (
    in_place_of_classifier,
    in_place_of_detector,
    second_opinion,
)
from bafis_faces.shortfall import find_faces, lacking_role

Classify = Callable[[Study, LabelRequest, Progress], ReaderRun]


def classify_here(
    study: Study, request: LabelRequest, progress: Progress, triton_url: str | None
) -> ReaderRun:
    """SigLIP 2 takes the place of a built-in instrument whose weights are unavailable."""
    try:
        return measure_faces(
            study, instruments=request.instruments, progress=progress, triton_url=triton_url
        ).described()
    except UnavailableError as error:
        reader = FaceReader(request.instruments, progress, triton_url=triton_url)
        role = lacking_role(study, reader)
        if role is None:
            raise
        if role == "detector":
            return in_place_of_detector(study, error, progress)
        find_faces(study, reader)
        return in_place_of_classifier(study, reader.describe_detection(study), error, progress)


def label_images(
    study: Study,
    request: LabelRequest,
    progress: Progress,
    *,
    triton_url: str | None = None,
    classify: Classify | None = None,
) -> Labelled:
    """`classify` gives the first opinion. The other readers always run in this process."""
    classify = classify or partial(classify_here, triton_url=triton_url)
    first = second = quality = ReaderRun()
    if request.classes:
        first = _if_available("bias", lambda: classify(study, request, progress))
    if request.second_opinion:
        second = _if_available(SECOND_OPINION, lambda: second_opinion(study, first, progress))
    if request.face_quality:
        quality = _if_available(
            FACE_QUALITY, lambda: _quality(study, first, request, progress, triton_url)
        )
    return Labelled(first=first, second=second, quality=quality)


def _if_available(measure: str, read: Callable[[], ReaderRun]) -> ReaderRun:
    try:
        return read()
    except UnavailableError as error:
        return ReaderRun.not_run(measure, error)


def _quality(
    study: Study,
    first: ReaderRun,
    request: LabelRequest,
    progress: Progress,
    triton_url: str | None,
) -> ReaderRun:
    detector = first.source.detector if first.source else None
    found = measure_face_quality(
        study, detector, instruments=request.instruments, progress=progress, triton_url=triton_url
    )
    finder = found.detector or next(used for used in first.instruments if used.role == "detector")
    name = f"{finder.name} + {found.instrument.name}"
    source = FaceSource(name, detector=found.methods[0], classifier=found.methods[1])
    return ReaderRun(source=source, instruments=[finder, found.instrument])
