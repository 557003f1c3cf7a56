"""What the columns of supplied labels were read as. A later audit may ask for something else."""

from dataclasses import dataclass, field

from sqlalchemy import Select, select

from bafis.core.attributes import Attribute
from bafis.core.study.schema import WHOLE_IMAGE, labels
from bafis.core.study.study import Study

LABELS_RECORD = "labels:"  # with the name of the labels


@dataclass
class LabelColumns:
    read: dict[str, list[str]] = field(default_factory=dict)  # by attribute: its `definition`
    unread: dict[str, str] = field(default_factory=dict)  # by `loose_key`: the name of the file


def definition(attribute: Attribute) -> list[str]:
    """All that decides how its column is read."""
    return [attribute.of, *sorted(attribute.known_classes)]


def label_columns(study: Study, source: str | None) -> LabelColumns:
    body = study.read_record(LABELS_RECORD + source) if source else None
    return LabelColumns(**(body or {}).get("columns", {}))


def newest_labels(study: Study) -> str | None:
    newest: Select[str] = select(labels.c.source).order_by(labels.c.id.desc()).limit(1)
    with study.engine.connect() as connection:
        return connection.scalars(newest).first()


def only_whole_images(study: Study, source: str) -> bool:
    """Whether these labels say nothing about faces."""
    rows = select(labels.c.id).where(labels.c.source == source).limit(1)
    of_faces = rows.where(labels.c.face.is_distinct_from(WHOLE_IMAGE))
    with study.engine.connect() as connection:
        return connection.scalar(of_faces) is None and connection.scalar(rows) is not None
