"""Serves a spot check of the faces that the latest audit counted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from bafis.core.attributes import ATTRIBUTES
from bafis.core.counting import counted_faces
from bafis.core.errors import InputError
from bafis.core.progress import Progress
from bafis.core.shell import command_line
from bafis.core.study import Place, Study, open_study
from bafis.core.study.frames import face_frame
from bafis.core.study.stored_audit import last_options, load_audit
from bafis.core.study.truth import faces_of
from bafis_arena.server import serve
from bafis_arena.spot_check.app import create_spot_check
from bafis_arena.spot_check.check import SpotCheck, draw_faces

RECORD = "spot_check"


@dataclass(frozen=True)
class Choices:
    images: int = 100
    seed: int = 0
    attributes: Sequence[str] = ()


def run_label(
    place: Place,
    given: Mapping[str, Any],
    host: str,
    port: int,
    progress: Progress,
    on_ready: Callable[[str], None],
) -> None:
    with open_study(place) as study:
        check = prepare_check(study, given, progress)
        command = audit_command(study)
        if last_options(study) is None:
            progress.warn(
                "An older bafis made the last audit, and did not record its options. After the "
                f"spot check, add them (such as --instruments FOLDER) to `{command}`."
            )
        serve(create_spot_check(check, command), host, port, on_ready)
        progress.note(f"{_answered_note(check)} `{command}` corrects the report by the answers.")


def prepare_check(study: Study, given: Mapping[str, Any], progress: Progress) -> SpotCheck:
    """`given` holds some of the Choices; the others are as they were the last time."""
    study.refuse_if_simulated()
    audit = load_audit(study)
    found = face_frame(study, audit.source).drop_nulls("face")
    faces = counted_faces(found, as_paper=audit.summary.as_paper)
    _require_pictures(study, faces, progress)
    chosen = Choices(**{**(study.read_record(RECORD) or {}), **given})
    attributes = _attributes(faces, chosen.attributes, audit.source.name)
    study.write_record(RECORD, asdict(chosen))

    images, seed = chosen.images, chosen.seed
    drawn = draw_faces(faces, images, seed, attributes, passers_by=audit.summary.as_paper)
    neighbours = faces_of(found, {one.face.sample for one in drawn})
    check = SpotCheck(study, drawn, neighbours, attributes, seed)
    progress.note(
        f"Asking for {', '.join(attributes)} in up to {images:,} images a model, "
        f"drawn with seed {seed}. {_answered_note(check)}"
    )
    return check


def audit_command(study: Study) -> str:
    """Repeats the last audit, whose images and labels are in the study by now."""
    audit = load_audit(study)
    summary = audit.summary
    words = ["bafis", "audit", "--study", str(study.folder), *(audit.options or ())]
    words += ["--as-paper"] * summary.as_paper + ["--generalise"] * summary.generalise
    return command_line(*words)


def _answered_note(check: SpotCheck) -> str:
    total = len(check.faces)
    return f"Faces answered: {total - len(check.remaining().open):,} of {total:,}."


def _require_pictures(study: Study, faces: pl.DataFrame, progress: Progress) -> None:
    adding = command_line("bafis", "audit", "IMAGES", "--study", study.folder)
    if faces.is_empty():
        raise InputError(
            "The latest audit has no face to check.",
            f"Run `{adding}` on pictures of people, with bias among its measures.",
        )
    lacking = faces.filter(pl.col("image").is_null())["sample"].n_unique()
    if lacking == faces["sample"].n_unique():
        raise InputError(
            "The study has labels, but none of their images to show.",
            f"Add them with `{adding} --labels FILE`, "
            f"or bring answers made elsewhere with `{audit_command(study)} --truth FILE`.",
        )
    if lacking:
        progress.warn(
            f"The study lacks {lacking:,} of the labelled images, so the answers may not be a "
            f"random sample. Add them with `{adding} --labels FILE`."
        )


def _attributes(faces: pl.DataFrame, asked: Sequence[str], instrument: str) -> list[str]:
    if asked:
        return [name for name in ATTRIBUTES if name in asked]
    read = [name for name in ATTRIBUTES if faces[name].count()]
    if not read:
        raise InputError(
            f"No face has a label from {instrument}, so there is nothing to check.",
            "Audit with an instrument that gives some, or name what to ask with --attribute.",
        )
    return [name for name in read if ATTRIBUTES[name].checked_by_default] or read
