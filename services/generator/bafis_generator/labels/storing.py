"""Stores supplied labels on their samples, adding a sample where the image is not at hand."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import cache
from typing import Any

from sqlalchemy import Connection, bindparam, column, func, select, table

from bafis.core.face_table import BOX
from bafis.core.measured import Measured
from bafis.core.results import NotMeasured
from bafis.core.study import Study
from bafis.core.study.database import insert_new, upsert
from bafis.core.study.factors import LABELS, Factors, stored_factors, write_factors
from bafis.core.study.label_columns import LABELS_RECORD
from bafis.core.study.registry import prompt_ids
from bafis.core.study.schema import WHOLE_IMAGE, exclusions, labels, records, samples, truth
from bafis.core.supplied_labels import Box, Classes, LabelledImage
from bafis_generator.labels.findings import Findings
from bafis_generator.labels.matching import Placed, sample_index
from bafis_generator.labels.placing import described

LABELS_ONLY = "labels_only"
IDENTITY = (samples.c.file, samples.c.model, samples.c.prompt_id)

Namesakes = dict[tuple[Any, ...], dict[int, Factors]]  # by IDENTITY: samples with their factors


def store_labels(
    study: Study, source: str, labelled: Sequence[LabelledImage], *, just_imported: bool
) -> None:
    """Replace the labels of this source with some that come from no file."""
    with study.engine.begin() as connection:
        index = sample_index(connection, samples.c.image_hash.is_not(None))
        matches = index.match(labelled, just_imported=just_imported)
        placed = [described(i, match, i.file) for i, match in zip(labelled, matches, strict=True)]
        write_labels(connection, source, placed, Findings())


def write_labels(
    connection: Connection, source: str, placed: Sequence[Placed], findings: Findings
) -> None:
    """Replace the labels of this source."""
    answers = select(truth).join(samples).where(samples.c.outcome == LABELS_ONLY)
    checked = connection.execute(answers).mappings().all()
    reasons = select(exclusions).join(samples).where(samples.c.outcome == LABELS_ONLY)
    excluded = connection.execute(reasons).mappings().all()
    before = _pictureless(connection, source) if checked or excluded else {}
    connection.execute(labels.delete().where(labels.c.source == source))
    unlabelled = ~select(labels).where(labels.c.sample_id == samples.c.id).exists()
    connection.execute(samples.delete().where(samples.c.outcome == LABELS_ONLY, unlabelled))
    images = list(zip(_sample_ids(connection, placed), placed, strict=True))
    _insert_labels(connection, source, images)
    _write_seeds(connection, images)
    write_factors(connection, LABELS, {sample: image.labels.factors for sample, image in images})
    if before:
        successors = _successors(before, _pictureless(connection, source))
        for kept, rows in ((truth, checked), (exclusions, excluded)):
            moved = [
                {**row, "sample_id": successors[row["sample_id"]]}
                for row in rows
                if row["sample_id"] in successors
            ]
            insert_new(connection, kept, moved)
    body = {name: part for name, part in asdict(findings).items() if name != "notes"}
    upsert(connection, records, [{"kind": LABELS_RECORD + source, "body": body}])


def label_findings(study: Study, source: str) -> Measured:
    body = study.read_record(LABELS_RECORD + source) or {}
    gaps = [NotMeasured(**gap) for gap in body.get("not_measured", [])]
    return Measured(not_measured=gaps, warnings=body.get("warnings", []))


def _insert_labels(
    connection: Connection, source: str, images: Iterable[tuple[int, Placed]]
) -> None:
    as_json = cache(lambda pairs: json.dumps(dict(pairs)))  # few kinds of face, in many rows
    plain, boxed = [], []
    for sample, image in images:
        for face, classes, box in _parts(image.labels):
            text = as_json(tuple(classes.items()))
            row = {"source": source, "sample_id": sample, "face": face, "classes": text}
            if box:
                boxed.append(row | dict(zip(BOX, box, strict=True)))
            else:
                plain.append(row)
    for rows in filter(None, (plain, boxed)):
        # Columns without types take the JSON as the text that it already is.
        connection.execute(table(labels.name, *map(column, rows[0])).insert(), rows)


def _write_seeds(connection: Connection, images: Iterable[tuple[int, Placed]]) -> None:
    """A generated image keeps the seed that it was made with."""
    seeds = ({"sample": sample, "stated": image.labels.seed} for sample, image in images)
    if rows := [row for row in seeds if row["stated"] is not None]:
        update = samples.update().where(
            samples.c.id == bindparam("sample"), samples.c.run.is_(None)
        )
        connection.execute(update.values(seed=bindparam("stated")), rows)


def _parts(image: LabelledImage) -> Iterator[tuple[int | None, Classes, Box | None]]:
    """What is stored of an image: each face, or that it has none, and its own labels."""
    for number, classes in image.faces.items():
        yield number, classes, image.boxes.get(number)
    if image.faces_stated and not image.faces:
        yield None, {}, None
    if image.classes or not image.faces_stated:
        yield WHOLE_IMAGE, image.classes, None


def _pictureless(connection: Connection, source: str) -> Namesakes:
    factors = stored_factors(connection, LABELS)
    query = select(samples.c.id, *IDENTITY).join(labels).where(labels.c.source == source)
    found: Namesakes = defaultdict(dict)
    for sample, *identity in connection.execute(query.where(samples.c.outcome == LABELS_ONLY)):
        found[tuple(identity)][sample] = factors.get(sample, {})
    return found


def _successors(before: Namesakes, now: Namesakes) -> dict[int, int]:
    """Samples without an image are made anew, and take over the answers and exclusions."""
    successors: dict[int, int] = {}
    for identity, olds in before.items():
        news = now.get(identity, {})
        if len(olds) == len(news) == 1:  # its factors may have been corrected
            successors |= dict(zip(olds, news, strict=True))
            continue
        names = set.intersection(
            *({n for own in side.values() for n in own} for side in (olds, news))
        )
        by_factors = {tuple(map(own.get, names)): sample for sample, own in news.items()}
        for old, own in olds.items() if len(by_factors) == len(news) else ():
            if successor := by_factors.get(tuple(map(own.get, names))):
                successors[old] = successor
    return successors


def _sample_ids(connection: Connection, placed: Sequence[Placed]) -> list[int]:
    prompt_id = prompt_ids(connection, (image.prompt for image in placed))
    slot = (samples.c.model, samples.c.prompt_id)
    last_numbers = select(*slot, func.max(samples.c.number)).group_by(*slot)
    last = {(model, prompt): number for model, prompt, number in connection.execute(last_numbers)}

    new_rows = []
    for file, model, prompt, _, match in placed:
        if match and (match.model, match.prompt) == (model, prompt):
            continue
        key = (model, prompt_id[prompt])
        last[key] = number = last.get(key, -1) + 1
        place = {"model": model, "prompt_id": key[1], "number": number}
        if match:
            connection.execute(samples.update().where(samples.c.id == match.id).values(place))
        else:
            new_rows.append(place | {"outcome": LABELS_ONLY, "file": file})
    new_ids = iter(_add_samples(connection, new_rows))
    return [image.sample.id if image.sample else next(new_ids) for image in placed]


def _add_samples(connection: Connection, rows: list[dict[str, Any]]) -> list[int]:
    """Their ids. Asked to return them in order, SQLite would take a statement for each row."""
    if not rows:
        return []
    connection.execute(samples.insert(), rows)
    query = select(*samples.c["id", "model", "prompt_id", "number"]).filter_by(outcome=LABELS_ONLY)
    ids = {(model, prompt, number): id_ for id_, model, prompt, number in connection.execute(query)}
    return [ids[row["model"], row["prompt_id"], row["number"]] for row in rows]
