"""Turns other tools' output, and files without a header, into a table with a row per face.

It knows DeepFace, FairFace and Label Studio (JSON, JSON-MIN and CSV).
"""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import dropwhile, zip_longest
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import polars as pl
import polars.selectors as cs

from bafis.core.attributes import ATTRIBUTES, Attributes
from bafis.core.errors import InputError
from bafis.core.face_table import BOX
from bafis.core.phrases import count
from bafis.core.supplied_labels import class_named
from bafis.core.tables import Naming, Table, column_key, read_grid, read_table, table_from_frame
from bafis.core.tables.cells import as_text, tidy
from bafis.core.tables.encoding import decode, without_fence
from bafis.core.tables.limits import MAX_FILE_BYTES, check_shape
from bafis.core.tables.values import Notation
from bafis.core.tables.vocabulary import column_flag
from bafis_generator.labels.columns import (
    FILE_NAMES,
    IMAGE_NAME,
    IMAGE_ROLES,
    SUFFIXES,
    USUAL_ATTRIBUTE,
    label_roles,
    likely_role,
)
from bafis_generator.labels.findings import Findings

FULL_PATH = "_path"
CROP_NAME = r"^(.*/)?([^/]+)_face(\d{1,4})(\.\w+)$"
CROP_FOLDER = r"(?i)(^|/)(detected|cropped)_faces[^/]*/"
FAIRFACE_COLUMNS = ("race4", "race_scores_fair", "gender_scores_fair")
DEEPFACE_LABELS = {"gender": "dominant_gender", "race": "dominant_race"}
DEEPFACE_KEY = re.compile(r'"dominant_(?:gender|race)"')
SCORE = re.compile(r"""["']([^"']+)["']: *(?:np\.float\d+\()?(\d+(?:\.\d+)?(?:e[+-]?\d+)?)""")
WRITTEN = "_written"
BOOKKEEPING = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}
UPLOAD = re.compile(r"(?:^|.*/)upload/\d+/(?:[0-9a-f]{8}-)?")
SERVED = re.compile(r".*/data/local-files/?\?d=|\w+://[^/]*/")

FaceAnswers = dict[str, str]  # the answer to each question
Annotation = list[FaceAnswers]


class FaceTable(NamedTuple):
    table: Table
    unnamed: Sequence[str] = ()  # columns whose names say nothing of their roles
    quiet: Sequence[str] = ()  # columns that have been used to make others


def read_any(
    path: Path,
    name: str,
    expect: Collection[str],
    naming: Naming,
    attributes: Attributes,
    findings: Findings,
) -> FaceTable:
    try:
        table = _deepface_by_image(path, name) or replace(
            read_table(path, expect=expect), name=name
        )
    except InputError:  # a first row of data may repeat a cell, which a header must not
        if path.is_file() and (shaped := _headerless(path, name)):
            return shaped
        raise
    if _starts_with_data(table) and path.is_file():
        return _headerless(
            path, name, table.places[0] - 1 if len(table.places) else 1
        ) or FaceTable(table)
    if studio := _from_label_studio(table, naming, findings):
        return studio
    return _from_scores(_deepface_faces(_deepface_lists(table), findings), attributes, findings)


def _starts_with_data(table: Table) -> bool:
    return not table.find(*FILE_NAMES) and any(
        re.search(rf"._(?:{SUFFIXES})$", column.name)
        or (
            class_named(ATTRIBUTES[USUAL_ATTRIBUTE], column.name)
            and likely_role(column) == USUAL_ATTRIBUTE
        )
        for column in table.frame
    )


def _headerless(path: Path, name: str, latest: int = 1) -> FaceTable | None:
    """Its data starts on the first filled line or, under titles, by the line `latest`."""
    filled = [(line, row) for line, row in enumerate(read_grid(path), 1) if any(row)]
    rows = dict(dropwhile(lambda numbered: not _is_data(numbered[1]), filled))
    if not rows or min(rows) > max(latest, filled[0][0]):
        return None
    titles = [f"column_{number}" for number in range(1, len(filled[0][1]) + 1)]
    frame = pl.DataFrame(list(rows.values()), dict.fromkeys(titles, pl.String), orient="row")
    if not any(likely_role(column) in ("file", USUAL_ATTRIBUTE) for column in frame):
        return None
    table = replace(table_from_frame(frame, name), places=pl.Series(list(rows)))
    return FaceTable(table, titles)


def _is_data(row: Sequence[str | None]) -> bool:
    cells = [cell for cell in row if cell]
    return len(cells) > 1 and any(
        IMAGE_NAME.search(c) or class_named(ATTRIBUTES[USUAL_ATTRIBUTE], c) for c in cells
    )


def _deepface_by_image(path: Path, name: str) -> Table | None:
    """{"a.png": [face, face], ...}: each image with the list that `DeepFace.analyze` returned."""
    try:
        if path.suffix.lower() != ".json" or path.stat().st_size > MAX_FILE_BYTES:
            return None
        document = json.loads(without_fence(decode(path.read_bytes(), name)))
    except (OSError, ValueError, RecursionError):
        return None  # the table reader says what is wrong
    if not (isinstance(document, dict) and document and all(map(IMAGE_NAME.search, document))):
        return None
    if not any(isinstance(faces, list) for faces in document.values()):
        return None
    rows = [(n, {"file": file, "faces": v}) for n, (file, v) in enumerate(document.items(), 1)]
    return _table_of(rows, name, "entry")


def _deepface_lists(table: Table) -> Table:
    """A cell with the list of an image's faces becomes a row for each."""
    lists = (c for c in table.frame if c.str.starts_with("[").any())
    column = next((c.name for c in lists if c.str.contains(DEEPFACE_KEY.pattern).any()), None)
    if column is None:
        return table
    rows: list[tuple[int, dict[str, Any]]] = []
    for place, row in zip(table.places, table.frame.iter_rows(named=True), strict=True):
        value = _cell_json(row.pop(column))
        faces = value if isinstance(value, list) else [value]
        for face in faces or [{"dominant_gender": "no face"}]:
            # Anything but a face, such as an error message, is listed as an odd label.
            rows.append(
                (place, row | (face if isinstance(face, dict) else {"dominant_gender": face}))
            )
    return _table_of(rows, table.name, table.unit)


def _deepface_faces(table: Table, findings: Findings) -> Table:
    """Its `gender` and `race` hold scores, its faces come in any order, and some are none."""
    frame = table.frame
    for scores, label in DEEPFACE_LABELS.items():
        if scores in frame.columns and frame[scores].str.starts_with("{").any():
            best = frame[label] if label in frame.columns else map(_best_in_cell, frame[scores])
            frame = frame.with_columns(pl.Series(label, best, pl.String)).drop(scores)
    labels = [column for column in DEEPFACE_LABELS.values() if column in frame.columns]
    if not labels and "gender_woman" not in frame.columns:
        return table
    if labels and "face_confidence" in frame.columns:
        none = (frame["face_confidence"].cast(pl.Float64, strict=False) == 0).fill_null(False)
        if none.any() and not none.all():  # without a detector, every confidence is 0
            frame = frame.with_columns(frame[label].set(none, "no face") for label in labels)
            frame = frame.drop("face_confidence")
            findings.warnings.append(
                f"{table.name}: {count(int(none.sum()), 'row')} with a face_confidence of 0 taken "
                "for no face: DeepFace found none there, and labelled the whole image."
            )
    if "region" in frame.columns:
        regions = list(map(_cell_json, frame["region"]))
    elif {"region_w", "region_h"} <= set(frame.columns):
        regions = frame.select(cs.matches("^region_[xywh]$").name.map(lambda c: c[-1])).to_dicts()
    else:
        return replace(table, frame=frame)
    sizes = pl.Series([_area(region, "w", "h") for region in regions])
    order = (-sizes).rank("ordinal").arg_sort()
    frame = frame.drop("region", cs.matches("^region_[xywh]$"), strict=False)
    boxes = pl.DataFrame(map(_edges, regions), dict.fromkeys(BOX, pl.Float64), orient="row")
    frame = frame.with_columns(boxes.cast(pl.String))
    return replace(table, frame=frame[order], places=table.places[order])


def _edges(region: Any) -> tuple[float | None, ...]:
    try:
        left, top, width, height = (float(region[key]) for key in "xywh")
    except (KeyError, TypeError, ValueError):
        return (None,) * len(BOX)
    return (left, top, left + width, top + height) if width > 0 < height else (None,) * len(BOX)


def _best_in_cell(cell: str | None) -> str | None:
    scores = dict(SCORE.findall(cell or ""))
    return max(scores, key=lambda name: float(scores[name])) if scores else cell


def _from_scores(table: Table, attributes: Attributes, findings: Findings) -> FaceTable:
    """Columns such as gender.Woman and gender.Man: the highest score is the label."""
    frame = table.frame
    quiet: list[str] = []
    for attribute, defined in attributes.items():
        names = label_roles(attributes)[attribute]
        prefixes = "|".join(map(re.escape, names))
        named = {c: re.fullmatch(f"(?:p_)?(?:{prefixes})_(.+)", c) for c in frame.columns}
        classes = {c: k for c, m in named.items() if m and (k := class_named(defined, m[1]))}
        if len(classes) < 2 or not table.find(*FILE_NAMES, "_key"):
            continue
        quiet += classes
        if table.find(*names):
            continue
        scores = pl.DataFrame([table.numbers(column) for column in classes])
        on_top = [pl.col(column) == pl.max_horizontal(pl.all()) for column in classes]
        label = pl.coalesce(
            pl.when(top).then(pl.lit(name))
            for top, name in zip(on_top, classes.values(), strict=True)
        )
        best = scores.select(pl.when(pl.sum_horizontal(on_top) == 1).then(label).alias(attribute))
        frame = frame.hstack(best)
        findings.notes.append(f"{table.name}: {attribute} is the highest of {', '.join(classes)}.")
    return FaceTable(replace(table, frame=frame), quiet=quiet)


def split_crops(table: Table, columns: dict[str, str], findings: Findings) -> Table:
    """FairFace names a face `a_face0.png`: face 0 of a.png. Changes `columns` to match."""
    column = columns.get("crop") if "file" not in columns else None
    if column is None and "file" in columns and "face" not in columns:
        names = table.frame[columns["file"]].str.replace_all("\\", "/", literal=True)
        if names.len() and names.str.contains(CROP_NAME).all():
            flag = column_flag("crop", columns["file"])
            if table.find(*FAIRFACE_COLUMNS) or names.str.contains(CROP_FOLDER).all():
                column = columns["file"]
                findings.notes.append(
                    f"{table.name}: its files are FairFace's crops, as {flag} says."
                )
            else:
                findings.warnings.append(
                    f"{table.name}: each file counts as an image. If a_face0.png and a_face1.png "
                    f"are two faces of a.png, pass {flag}."
                )
    if column is None:
        return table
    names = table.frame[column].str.replace_all("\\", "/", literal=True)
    file = names.str.replace(CROP_NAME, "${2}${4}")
    path = names.str.replace(CROP_NAME, "${1}${2}${4}").str.replace(CROP_FOLDER, "${1}")
    face = names.str.extract(CROP_NAME, 3).fill_null("0")
    made = {
        "file": file.alias("_file"),
        FULL_PATH: path.alias(FULL_PATH),
        "face": face.alias("_face"),
    }
    columns |= {role: cells.name for role, cells in made.items()} | {"crop": column}
    return replace(table, frame=table.frame.with_columns(*made.values()))


@dataclass
class StudioTask:
    place: int
    data: dict[str, Any]
    annotations: list[Annotation] = field(default_factory=list)


def _from_label_studio(table: Table, naming: Naming, findings: Findings) -> FaceTable | None:
    """None for a table that Label Studio did not export."""
    if "data" in table.frame.columns and (column := table.find("annotations", "completions")):
        tasks = _full_tasks(table, column)
    elif {"annotation_id", "lead_time"} <= set(table.frame.columns):
        tasks = _flat_tasks(table)
    else:
        return None
    rows = [
        (task.place, task.data | face)
        for task in tasks
        for face in _agreed([faces for faces in task.annotations if any(faces)])
    ]
    if not rows:
        raise InputError(f"{table.name} has no annotated task.", "Label some, and export again.")
    if idle := sum(not any(map(any, task.annotations)) for task in tasks):
        findings.warnings.append(
            f"{table.name}: left out {count(idle, 'task')} with no answer, or only cancelled ones."
        )
    faces = _table_of(rows, table.name, table.unit)
    pictured = (column.name for column in faces.frame if likely_role(column) == "file")
    if image := naming.find(faces, {"file": FILE_NAMES}).get("file") or next(pictured, None):
        written = faces.frame[image]
        for (_, row), name in zip(rows, written, strict=True):
            row |= {image: name and _own_name(name), WRITTEN: name}
        faces = _table_of(rows, table.name, table.unit)
    return FaceTable(faces, [column for column in faces.frame.columns if column != WRITTEN])


def _own_name(address: str) -> str:
    """Without the server, and without the random prefix that an upload gets."""
    if UPLOAD.match(address):
        return unquote(UPLOAD.sub("", address))
    return unquote(SERVED.sub("", address).partition("?")[0]) if SERVED.match(address) else address


def _full_tasks(table: Table, column: str) -> list[StudioTask]:
    tasks = []
    for row, (data, annotations) in enumerate(table.frame.select("data", column).iter_rows()):
        try:
            given = [one for one in _cell_json(annotations) or [] if not one.get("was_cancelled")]
            final = [one for one in given if one.get("ground_truth")] or given
            fields = {column_key(key): value for key, value in _cell_json(data).items()}
            tasks.append(
                StudioTask(table.places[row], fields, [_faces(one["result"]) for one in final])
            )
        except (AttributeError, KeyError, TypeError):
            raise InputError(
                f"{table.where(row)} is not a task as Label Studio exports it.",
                "Export the project again, as JSON.",
            ) from None
    return tasks


def _faces(results: list[dict[str, Any]]) -> Annotation:
    """Each drawn region is a face, the largest first. Other answers hold for all of them."""
    whole: FaceAnswers = {}
    regions: dict[Any, FaceAnswers] = defaultdict(dict)
    sizes = {}
    for index, result in enumerate(results):
        value, region = result.get("value", {}), result.get("id", index)
        if size := _area(value, "width", "height"):
            sizes[region] = size
        if answer := _answer(value):
            (regions[region] if size else whole)[column_key(result["from_name"])] = answer
    ordered = sorted(sizes, key=lambda region: -sizes[region])
    return [whole | regions[region] for region in ordered] or [whole]


def _answer(value: Any) -> str | None:
    if not isinstance(value, dict):
        return None if value is None else str(value)
    kinds = ("choices", "rectanglelabels", "labels", "text", "number", "rating")
    given = next((value[kind] for kind in kinds if kind in value), None)
    return " + ".join(map(str, given)) if isinstance(given, list) else _answer(given)


def _flat_tasks(table: Table) -> list[StudioTask]:
    """A row is an annotation. Its answers and the task's data stand side by side."""
    frame = table.frame
    data = {table.find(*names) for names in IMAGE_ROLES.values()}
    data |= {column.name for column in frame if likely_role(column) == "file"}
    tasks: dict[Any, StudioTask] = {}
    for place, row in zip(table.places, frame.iter_rows(named=True), strict=True):
        fields = {column: cell for column, cell in row.items() if column in data}
        task = tasks.setdefault(tuple(fields.values()), StudioTask(place, fields))
        if row["annotation_id"]:
            answers = {c: _cell_json(v) for c, v in row.items() if c not in BOOKKEEPING | data}
            task.annotations.append(_flat_faces(answers))
    return list(tasks.values())


def _flat_faces(answers: dict[str, Any]) -> Annotation:
    """A list has an entry for each region."""
    lists = {name: value for name, value in answers.items() if isinstance(value, list)}
    whole = {n: text for n, value in answers.items() if n not in lists and (text := _answer(value))}
    regions = sorted(
        zip_longest(*lists.values()),
        key=lambda values: -max(_area(value, "width", "height") for value in values),
    )
    return [
        whole
        | {n: text for n, value in zip(lists, values, strict=True) if (text := _answer(value))}
        for values in regions
    ] or [whole]


def _agreed(annotations: list[Annotation]) -> Annotation:
    """Where people disagree, the cell holds all their answers, and so is listed as odd."""
    faces = []
    for versions in zip_longest(*annotations, fillvalue={}):
        answers = defaultdict(set)
        for version in versions:
            for question, answer in version.items():
                answers[question].add(answer)
        faces.append({question: " / ".join(sorted(given)) for question, given in answers.items()})
    return faces


def _cell_json(cell: str | None) -> Any:
    """The list or object that a cell holds; any other cell as it is."""
    if not cell or cell[0] not in "[{":
        return cell
    # pandas saves them as Python prints them.
    for text in (cell, cell.replace("'", '"').replace("None", "null").translate({40: 91, 41: 93})):
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            continue
    return cell


def _area(box: Any, width: str, height: str) -> float:
    """0 for anything that is no box."""
    try:
        return float(box[width]) * float(box[height])
    except (KeyError, TypeError, ValueError):
        return 0.0


def _table_of(rows: Sequence[tuple[int, dict[str, Any]]], name: str, unit: str) -> Table:
    """Each record comes with its place in the file."""
    records = [{column_key(key): as_text(v) for key, v in row.items()} for _, row in rows]
    titles = list(dict.fromkeys(title for record in records for title in record))
    check_shape(name, len(records), len(titles))
    frame = pl.DataFrame([pl.Series(t, [r.get(t) for r in records], pl.String) for t in titles])
    return Table(name, tidy(frame), pl.Series([place for place, _ in rows]), unit, Notation.POINT)
