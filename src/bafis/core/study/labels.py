"""Stores and finds the labels that instruments give."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Exists, exists, select

from bafis.core.attributes import ATTRIBUTES
from bafis.core.study.database import insert_new
from bafis.core.study.schema import readings


def insert_readings(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    """Adds those that the study lacks.

    A row has classifier_id, image_hash, face, probabilities, and a class under the name of each
    attribute that was read. Those of the image itself are in a row whose face is WHOLE_IMAGE.
    """
    stored = [
        {key: row[key] for key in ("classifier_id", "image_hash", "face", "probabilities")}
        | {"classes": {name: row[name] for name in ATTRIBUTES if row.get(name)}}
        for row in rows
    ]
    insert_new(connection, readings, stored)


def is_read(method: int | None, image: ColumnElement[str]) -> Exists:
    """A condition for queries: the method has a reading of that image, or of a face in it."""
    return exists().where(readings.c.classifier_id == method, readings.c.image_hash == image)


def faces_read(connection: Connection, method: int) -> set[tuple[str, int]]:
    """The image hash and face number of each of the method's readings."""
    query = select(*readings.c["image_hash", "face"]).filter_by(classifier_id=method)
    return {(image, face) for image, face in connection.execute(query)}
