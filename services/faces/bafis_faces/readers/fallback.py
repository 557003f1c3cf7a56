"""SigLIP 2 as an instrument: on the crops of a detector's faces, or on whole images."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from bafis.core.errors import UnavailableError
from bafis.core.measured import Measured
from bafis.core.phrases import count
from bafis.core.progress import Progress
from bafis.core.prompt import CROWD_GROUP
from bafis.core.results import NotMeasured
from bafis.core.study import Study
from bafis.core.study.frames import FaceSource, face_frame, sample_frame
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


@dataclass(frozen=True)
class Read:
    source: FaceSource
    measured: Measured
    unreadable: dict[str, str] = field(default_factory=dict)  # images, each with the reason
    left_out: int = 0  # samples that this instrument can't measure


def on_crops(study: Study, first: FaceSource, finder: str, progress: Progress) -> Read:
    """Reads the faces of `first`, whose detector is named `finder`."""
    from bafis_faces.crops import Crops

    assert first.detector, "crops need a detector's faces"
    found = face_frame(study, first).drop_nulls("face").select("image", "face")
    crops = Crops(study, first.detector, first.classifier)
    keys = [(image, face) for image, face in found.unique(maintain_order=True).rows()]
    run = read_crops(study, keys, crops.details, crops.cut, progress)
    warnings = list(run.warnings)
    if run.unreadable:
        warnings.append(
            f"{ON_CROPS} leaves out images that can't be read: {len(run.unreadable):,}. "
            "Import whole copies of them."
        )
    source = FaceSource(f"{finder} + {ON_CROPS}", detector=first.detector, classifier=run.method)
    return Read(source, Measured(instruments=[run.instrument], warnings=warnings))


def in_place_of(
    role: str, why: UnavailableError, study: Study, instruments: Path | None, progress: Progress
) -> Read:
    """Stands in for the built-in instrument of this role, and says so."""
    whole = role == "detector"
    name, lacking = (ON_WHOLE_IMAGES, "detector") if whole else (ON_CROPS, "classifier")
    progress.note(f"The face {lacking} can't be had. Trying {name}, in its place.")
    try:
        read = on_whole_images(study, progress) if whole else _alone(study, instruments, progress)
    except UnavailableError as error:
        reason = f"{why.reason} SigLIP 2 can't take its place: {error}"
        raise UnavailableError(reason, why.fix) from error
    warning = f"No face {lacking} could be had, so the labels are those of {name}. {why.reason}"
    if whole:
        warning += " It sees clothes and setting too, which may sway its answers."
    measured = Measured.joined([Measured(warnings=[warning]), read.measured])
    return Read(read.source, measured, read.unreadable, read.left_out)


def _alone(study: Study, instruments: Path | None, progress: Progress) -> Read:
    from bafis_faces.methods import describe_settings
    from bafis_faces.reader import FaceReader
    from bafis_faces.shortfall import find_faces

    cards = FaceReader(instruments, progress)
    found = FaceSource(detector=find_faces(study, instruments, progress))
    read = on_crops(study, found, cards.detector.name, progress)
    settings = describe_settings(cards.detector, cards.classifier)
    finding = Measured(instruments=[cards.detector.describe()], settings=settings)
    return Read(read.source, Measured.joined([finding, read.measured]))


def on_whole_images(study: Study, progress: Progress) -> Read:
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
    return Read(
        FaceSource(ON_WHOLE_IMAGES, classifier=run.method),
        Measured(not_measured=gaps, instruments=[run.instrument], warnings=[counts, *run.warnings]),
        dict.fromkeys(run.unreadable, UNREADABLE),
        crowds + unasked,
    )


def samples_with_face(study: Study, source: FaceSource, faces: pl.DataFrame) -> int:
    """A whole image of several people has faces too, though `faces` has no row for it."""
    if not (source.whole_image and source.classifier):
        return faces.drop_nulls("face")["sample"].n_unique()
    seen = sample_frame(study).join(people_seen(study, source.classifier), on="sha256")
    return seen.remove(people=NONE).height
