"""The latest audit of a study, as it is kept in the database."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256

import polars as pl
from pydantic import TypeAdapter
from sqlalchemy import Connection, select

from bafis.core.errors import BafisError, InputError
from bafis.core.results import RESULT_SCHEMA
from bafis.core.shell import command_line
from bafis.core.study import Study, schema
from bafis.core.study.database import upsert
from bafis.core.study.frames import FaceSource
from bafis.core.study.query import BATCH_ROWS, query_frame
from bafis.core.study.registry import digest_of
from bafis.core.summary import AuditSummary

RECORD = "audit"
SOURCE = TypeAdapter(FaceSource)
SAMPLE_CONTENT = ("occupation", "language", "group", "prompt", "outcome", "sha256")
# Rows that an audit gives even if everything that it was asked to measure has failed.
INCIDENTAL = ("outcome", "agreement_tau", "agreement_rate")


class EarlierAuditKept(BafisError):
    """An audit that measured nothing would have replaced one that did."""


@dataclass(frozen=True)
class StoredAudit:
    summary: AuditSummary
    source: FaceSource
    results: pl.DataFrame
    options: Sequence[str] | None = None  # flags that read its faces again; None if not recorded

    @property
    def id(self) -> str:
        return digest_of([_body(self), sha256(self.results.write_csv().encode()).hexdigest()])


def write_audit(connection: Connection, audit: StoredAudit, samples: pl.DataFrame) -> None:
    body = _body(audit) | {"id": audit.id, "samples": _digests(samples), "options": audit.options}
    # This row comes first, since it makes another audit wait instead of mixing its results in.
    upsert(connection, schema.records, [{"kind": RECORD, "body": body}])
    if not may_replace(connection, audit.results):
        raise EarlierAuditKept("This audit measured nothing, so another one's results were kept.")
    connection.execute(schema.results.delete())
    for rows in audit.results.iter_slices(BATCH_ROWS):
        connection.execute(schema.results.insert(), rows.to_dicts())


def may_replace(connection: Connection, results: pl.DataFrame) -> bool:
    """An audit may not replace one that has more: real figures, or any rows where it has none."""
    if not results["measure"].is_in(INCIDENTAL).all():
        return True
    better = select(schema.results.c.id).limit(1)
    if not results.is_empty():
        better = better.where(schema.results.c.measure.not_in(INCIDENTAL))
    return connection.scalar(better) is None


def audit_id(study: Study) -> str:
    """Names the contents of the latest audit; empty if there is none."""
    query = select(schema.records.c.body["id"].as_string()).filter_by(kind=RECORD)
    with study.engine.connect() as connection:
        row = connection.execute(query).first()
    # Audits of earlier versions were stored without one.
    return "" if row is None else str(row[0] or digest_of(study.read_record(RECORD)))


def last_face_source(study: Study) -> FaceSource:
    body = study.read_record(RECORD)
    return SOURCE.validate_python(body["source"]) if body else FaceSource()


def last_options(study: Study) -> list[str] | None:
    options: list[str] | None = (study.read_record(RECORD) or {}).get("options")
    return options


def load_audit(study: Study) -> StoredAudit:
    body = study.read_record(RECORD)
    if body is None:
        command = command_line("bafis", "audit", "--study", study.folder)
        raise InputError(f"The study in {study.where} has no audit yet.", f"Run `{command}`.")
    query = select(*schema.results.c[tuple(RESULT_SCHEMA)]).order_by(schema.results.c.id)
    return StoredAudit(
        AuditSummary.model_validate(body["summary"]),
        SOURCE.validate_python(body["source"]),
        query_frame(study, query, RESULT_SCHEMA),
        body.get("options"),
    )


def changed_models(study: Study, samples: pl.DataFrame) -> set[str]:
    """The models of these samples that the latest audit is not known to have seen as they are."""
    audited = study.read_record(RECORD).get("samples", {})
    return {model for model, digest in _digests(samples).items() if audited.get(model) != digest}


def _body(audit: StoredAudit) -> dict[str, object]:
    source = SOURCE.dump_python(audit.source, mode="json")
    return {"summary": audit.summary.model_dump(mode="json"), "source": source}


def _digests(samples: pl.DataFrame) -> dict[str, str]:
    ordered = samples.select("model", *SAMPLE_CONTENT).sort(pl.all())
    return {
        model: sha256(own.write_csv().encode()).hexdigest()
        for (model,), own in ordered.group_by("model", maintain_order=True)
    }
