"""SigLIP 2 as an instrument: on the crops of a detector's faces, or on whole images."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from bafis.core.errors import UnavailableError
from bafis.core.labelled import ReaderRun
from bafis.core.phrases import count
from bafis.core.progress import Progress
from bafis.core.prompt import CROWD_GROUP
from bafis.core.results import NotMeasured
from bafis.core.study import Study
from bafis.core.study.frames import FaceSource, face_frame, sample_frame
from bafis_faces.crops import Crops
from bafis_faces.readers.captions import NONE, ONE, SEVERAL
from bafis_faces.readers.zero_shot import (
    ON_CROPS,
    ON_WHOLE_IMAGES,
    people_seen,
    read_crops,
    read_whole_images,
)

GET_WEIGHTS = "`bafis instruments pull` says how to add them by hand."
NEEDS_DETECTOR = f"Get a face detector's weights: {GET_WEIGHTS}"
UNREADABLE = "It can't be decoded, or is missing from the study's image store."


def second_opinion(study: Study, first: ReaderRun, progress: Progress) -> ReaderRun:
    if first.source is None or any(used.name.startswith(ON_CROPS) for used in first.instruments):
        raise UnavailableError(
            "There is no other instrument to hold SigLIP 2 against.",
            f"Get the face instruments' weights: {GET_WEIGHTS}",
        )
    if face_frame(study, first.source)["face"].is_null().all():
        raise UnavailableError("No image shows a face.", "Audit images of people.")
    return on_crops(study, first, progress)


def in_place_of_classifier(
    study: Study, found: ReaderRun, why: UnavailableError, progress: Progress
) -> ReaderRun:
    """Reads the faces that a detector has `found`."""
    with _replacing("classifier", ON_CROPS, why, progress) as warning:
        run = on_crops(study, found, progress)
    joined = {
        "source": run.source,
        "instruments": [*found.instruments, *run.instruments],
        "warnings": [warning, *run.warnings],
    }
    return found.model_copy(update=joined)


def in_place_of_detector(study: Study, why: UnavailableError, progress: Progress) -> ReaderRun:
    with _replacing("detector", ON_WHOLE_IMAGES, why, progress) as warning:
        run = on_whole_images(study, progress)
    warning += " It sees clothes and setting too, which may sway its answers."
    return run.model_copy(update={"warnings": [warning, *run.warnings]})


@contextmanager
def _replacing(missing: str, name: str, why: UnavailableError, progress: Progress) -> Iterator[str]:
    """Yields the warning for the audit. If SigLIP 2 fails too, the error gives both reasons."""
    progress.note(f"The face {missing} is unavailable. Trying {name}, in its place.")
    try:
        yield f"No face {missing} is available, so the labels are those of {name}. {why.reason}"
    except UnavailableError as error:
        reason = f"{why.reason} SigLIP 2 can't take its place: {error}"
        raise UnavailableError(reason, why.fix) from error


def on_crops(study: Study, found: ReaderRun, progress: Progress) -> ReaderRun:
    """Reads the faces that a detector has `found`."""
    first = found.source
    assert first, "crops need a detector's faces"
    assert first.detector, "crops need a detector's faces"
    listed = face_frame(study, first).drop_nulls("face").select("image", "face")
    crops = Crops(study, first.detector, first.classifier)
    keys = [(image, face) for image, face in listed.unique(maintain_order=True).rows()]
    run = read_crops(study, keys, crops.details, crops.cut, progress)
    warnings = list(run.warnings)
    if run.unreadable:
        warnings.append(
            f"{ON_CROPS} leaves out images that can't be read: {len(run.unreadable):,}. "
            "Import whole copies of them."
        )
    finder = next(used.name for used in found.instruments if used.role == "detector")
    source = FaceSource(f"{finder} + {ON_CROPS}", detector=first.detector, classifier=run.method)
    return ReaderRun(source=source, instruments=[run.instrument], warnings=warnings)


def on_whole_images(study: Study, progress: Progress) -> ReaderRun:
    samples = sample_frame(study).drop_nulls("sha256")
    crowd = pl.col("group").eq_missing(CROWD_GROUP)
    if samples.remove(crowd).is_empty():
        raise UnavailableError("Without a detector it can't read group prompts.")
    run = read_whole_images(study, samples["sha256"].to_list(), progress)
    seen = samples.join(people_seen(study, run.method), on="sha256")
    one, several, none = (seen.filter(people=n).height for n in (ONE, SEVERAL, NONE))
    counts = (
        f"Of {count(seen.height, 'image')}, SigLIP 2 judged {one:,} to show one person, "
        f"{several:,} several people and {none:,} no face. It labels only images of one person."
    )
    gaps = []
    if crowds := seen.filter(crowd).height:
        reason = f"Images of group prompts need a face detector, and are left out: {crowds:,}."
        gaps.append(NotMeasured("bias (group prompts)", reason, NEEDS_DETECTOR))
    if unasked := seen.filter(~crowd, people=SEVERAL).height:
        others = "Other images" if crowds else "Images"
        reason = f"{others} judged to show several people are left out: {unasked:,}."
        gaps.append(NotMeasured("bias (several faces)", reason, NEEDS_DETECTOR))
    return ReaderRun(
        source=FaceSource(ON_WHOLE_IMAGES, classifier=run.method),
        instruments=[run.instrument],
        warnings=[counts, *run.warnings],
        not_measured=gaps,
        unreadable=dict.fromkeys(run.unreadable, UNREADABLE),
        left_out=crowds + unasked,
        unlisted_faces=seen.filter(crowd, pl.col("people") != NONE).height + unasked,
    )
