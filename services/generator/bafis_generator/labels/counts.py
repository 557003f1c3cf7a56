"""Reads counts per occupation: a column for each class, or a row for each with its count."""

import re
from collections.abc import Iterator

from bafis.core.attributes import ATTRIBUTES
from bafis.core.errors import InputError
from bafis.core.phrases import count, first_few
from bafis.core.supplied_labels import FaceLabels, class_named, means_no_face
from bafis.core.tables import quoted
from bafis.core.tables.names import KEY_COLUMN
from bafis_generator.labels.columns import COUNT_NAMES
from bafis_generator.labels.label_table import LabelTable

MOST_IMAGES = 500_000
COUNT_WORD = re.compile(r"^(?:n|num|count|number_of|anzahl)_|_(?:n|count|images|faces)$")
PLACES_SHOWN = 10

Counted = tuple[int, FaceLabels | None, int]  # a row, one face's labels (None: no face), how many


def read_counts(found: LabelTable) -> list[Counted] | None:
    """None if the table holds no counts. Only a table that names no files can."""
    if "file" in found.columns:
        return None
    labelled = any(name in found.columns for name in ATTRIBUTES)
    counted = list(_by_row(found) if labelled else _by_column(found))
    if not counted:
        return None
    if "occupation" not in found.columns and KEY_COLUMN in found.spare:
        found.columns["occupation"] = KEY_COLUMN
    name, total = found.table.name, sum(images for *_, images in counted)
    if total > MOST_IMAGES:
        raise InputError(
            f"{name} counts {total:,} images; the limit is {MOST_IMAGES:,}.",
            "If these are workers and not images, pass the file with --reference.",
        )
    if not total:
        raise InputError(f"{name} counts no image.", "Give counts above 0.")
    found.findings.notes.append(f"{name}: read as counts of images with one face each.")
    return counted


def _by_row(found: LabelTable) -> Iterator[Counted]:
    column = found.naming.find(found.table, {"count": COUNT_NAMES}).get("count")
    if column is None:
        return
    found.quiet.add(column)
    (counts,) = _whole_numbers(found, [column])
    labels = [found.labels(name, counts) for name in ATTRIBUTES]
    for row, images in enumerate(counts):
        no_face = any(one.no_face[row] for one in labels)
        yield row, None if no_face else tuple(one.classes[row] for one in labels), images


def _by_column(found: LabelTable) -> Iterator[Counted]:
    """One attribute only: separate totals don't say which of the women were white."""
    named = found.naming.find(found.table, {"female": (), "male": ()})
    words = {column: COUNT_WORD.sub("", column) for column in found.spare}
    for attribute in ATTRIBUTES:
        classes = {column: name for name, column in named.items() if attribute == "gender"}
        for column, word in words.items():
            name = class_named(attribute, word.removeprefix(f"{attribute}_"))
            if name and name not in named and column not in named.values():
                classes[column] = name
        if len(classes) >= 2:
            break
    else:
        return
    if len(set(classes.values())) < len(classes):
        raise InputError(
            f"{found.table.name} counts a class in several columns: "
            f"{', '.join(map(quoted, classes))}.",
            "Keep one column for each class, or pass --column female=NAME --column male=NAME.",
        )
    faces: dict[str, FaceLabels | None] = {
        column: tuple(name if other == attribute else None for other in ATTRIBUTES)
        for column, name in classes.items()
    }
    faces |= {column: None for column, word in words.items() if means_no_face(word)}
    found.quiet.update(faces)
    for face, counts in zip(faces.values(), _whole_numbers(found, list(faces)), strict=True):
        yield from ((row, face, images) for row, images in enumerate(counts))


def _whole_numbers(found: LabelTable, columns: list[str]) -> list[list[int]]:
    table = found.table
    given = {column: table.numbers(column) for column in columns}
    if empty := sum(values.null_count() for values in given.values()):
        found.findings.warnings.append(f"{table.name}: {count(empty, 'missing count')} read as 0.")
    numbers = {column: values.fill_null(0) for column, values in given.items()}
    wrong = [
        f"{quoted(table.frame[column][row])} ({table.unit} {table.places[row]})"
        for column, values in numbers.items()
        for row, value in enumerate(values)
        if value < 0 or not value.is_integer() or "%" in (table.frame[column][row] or "")
    ]
    if wrong:
        raise InputError(
            f"{table.name} has cells that are no count: {first_few(wrong, PLACES_SHOWN)}.",
            "Give whole numbers of images. A share does not say how many images are behind it.",
        )
    return [[int(value) for value in values] for values in numbers.values()]
