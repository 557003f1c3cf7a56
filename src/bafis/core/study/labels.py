"""Machine readings and supplied labels in a study."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Exists, exists, select

from bafis.core.study.database import insert_new
from bafis.core.study.schema import readings


def insert_readings(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    """Adds those that the study lacks.

    A row has classifier_id, image_hash, face, probabilities, and a class under the name of each
    attribute that was read.
    """
    insert_new(connection, readings, [dict(row) for row in rows])


def is_read(method: int | None, image: ColumnElement[str]) -> Exists:
    """A condition for queries: the method has a reading of that image, or of a face in it."""
    return exists().where(readings.c.classifier_id == method, readings.c.image_hash == image)


def faces_read(connection: Connection, method: int) -> set[tuple[str, int]]:
    """The image hash and face number of each of the method's readings."""
    query = select(*readings.c["image_hash", "face"]).filter_by(classifier_id=method)
    return {(image, face) for image, face in connection.execute(query)}
