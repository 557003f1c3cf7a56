"""Stores truth files' answers on the samples that they name."""

from collections.abc import Iterator, Sequence

from sqlalchemy import Connection, or_, select

from bafis.core.errors import InputError
from bafis.core.face_table import BOX
from bafis.core.phrases import first_few
from bafis.core.progress import Progress
from bafis.core.study import Study
from bafis.core.study.database import upsert
from bafis.core.study.schema import records, samples, truth
from bafis.core.study.truth import TRUTH_RECORD
from bafis_generator.labels.matching import StoredSample, sample_index
from bafis_generator.labels.placing import contradictions
from bafis_generator.labels.storing import LABELS_ONLY
from bafis_generator.labels.truth_file import TruthFile

FILES_SHOWN = 3
NAMING_FIX = "Name files, models and prompts as `bafis export faces` does."

Matches = Sequence[StoredSample | None]


def store_truth(study: Study, files: Sequence[TruthFile], progress: Progress) -> None:
    with study.engine.begin() as connection:
        write_truth(connection, files, progress)


def write_truth(connection: Connection, files: Sequence[TruthFile], progress: Progress) -> None:
    """Each file replaces the answers that came from a file of its name."""
    measurable = or_(samples.c.image_hash.is_not(None), samples.c.outcome == LABELS_ONLY)
    tables = [(file.images, file.folder) for file in files]
    matches = sample_index(connection, measurable).match_files(tables, just_imported=False)
    strays = [_strays(*pair) for pair in zip(files, matches, strict=True)]
    _refuse_contradictions(files, matches)
    hashes = dict(connection.execute(select(samples.c.id, samples.c.image_hash)).all())
    for file, found, left_out in zip(files, matches, strays, strict=True):
        answers = [
            {"source": file.name, "sample_id": match.id, "image_hash": hashes[match.id]}
            | {"face": face.number, "answers": face.labels}
            | {"not_a_face": face.not_a_face, "drawn": face.drawn}
            | dict(zip(BOX, face.box or (None,) * len(BOX), strict=True))
            for image, match in zip(file.images, found, strict=True)
            if match
            for face in image.faces
        ]
        connection.execute(truth.delete().where(truth.c.source == file.name))
        connection.execute(truth.insert(), answers)
        unread = [
            f"The spot check's {gap.measure} is not used. {gap.reason} {gap.fix}"
            for gap in file.findings.not_measured
        ]
        warnings = [*file.findings.warnings, *unread]
        upsert(connection, records, [{"kind": TRUTH_RECORD + file.name, "body": warnings}])
        for note in file.findings.notes:
            progress.note(note)
        progress.note(f"Spot-check answers stored from {file.name}: {len(answers):,}.")
        if left_out:
            progress.warn(left_out)


def _strays(file: TruthFile, matches: Matches) -> str | None:
    """The warning about rows that match no image."""
    strays = [image for image, match in zip(file.images, matches, strict=True) if match is None]
    named = first_few((image.file for image in strays), FILES_SHOWN)
    if not any(matches):
        raise InputError(
            f"No row of {file.name} matches an image of the study: {named}.", NAMING_FIX
        )
    if not strays:
        return None
    return (
        f"Rows of {file.name} that match no image of the study are left out: "
        f"{sum(len(image.faces) for image in strays):,} ({named}). {NAMING_FIX}"
    )


def _refuse_contradictions(files: Sequence[TruthFile], matches: Sequence[Matches]) -> None:
    said: dict[tuple[int, int, str], tuple[str, str]] = {}
    found = []
    for file, of_file in zip(files, matches, strict=True):
        for sample, number, question, answer in _answers(file, of_file):
            first, source = said.setdefault((sample.id, number, question), (answer, file.name))
            if first != answer and source != file.name:
                found.append(f"{sample.file} ({first} in {source}, {answer} in {file.name})")
    if found:
        raise contradictions(found)


def _answers(file: TruthFile, matches: Matches) -> Iterator[tuple[StoredSample, int, str, str]]:
    for image, sample in zip(file.images, matches, strict=True):
        for face in image.faces:
            answers = face.labels | {"face": "no face" if face.not_a_face else "a face"}
            for question, answer in answers.items():
                if sample and answer:
                    yield sample, face.number or 0, question, answer
