"""A study's audits, as they are kept in the database."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any

import polars as pl
from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, Select, select, true

from bafis.core.errors import BafisError, InputError
from bafis.core.results import RESULT_SCHEMA
from bafis.core.shell import command_line
from bafis.core.study import Study
from bafis.core.study.database import insert_new, upsert
from bafis.core.study.frames import FaceSource
from bafis.core.study.registry import digest_of
from bafis.core.study.schema import audit_files, audits, records
from bafis.core.summary import AuditSummary

COUNTER = "audits_made"  # a record, so that a number is not used again even in a copy
RESULTS = "results.parquet"
# A record: the last audit, if it measured nothing and has a question that people can answer.
WAITING = "waiting_audit"
FAILED = ""  # the name of an audit without results, which stays only until there is another
AUTOMATIC = re.compile(r"audit-([0-9]{1,6})")
MOST_NAMES_LISTED = 20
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
    options: Sequence[str] | None = None  # some flags, which older formats had for a recipe
    name: str | None = None  # None until it is kept, unless the user has chosen one
    created: str | None = None  # ISO 8601, in UTC; None if an older format did not record it
    recipe: dict[str, Any] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return digest_of([_body(self), sha256(self.results.write_csv().encode()).hexdigest()])


def write_audit(
    connection: Connection,
    audit: StoredAudit,
    samples: pl.DataFrame,
    kept: Mapping[str, bytes] | None = None,
    job: str | None = None,
    listing: Mapping[str, Any] | None = None,
) -> StoredAudit:
    """Returns it with its name, which is an automatic one if its own is taken by now."""
    number = _lock_counter(connection) + 1
    if not may_replace(connection, audit.results):
        raise EarlierAuditKept("This audit measured nothing, so another one's results were kept.")
    connection.execute(audits.delete().filter_by(name=FAILED))
    connection.execute(records.delete().filter_by(kind=WAITING))
    if job and (earlier := _read(connection, audits.c.job_id == job)):
        if earlier.results.equals(audit.results):
            return earlier
        # A retry has measured more, so the job has another audit now.
        connection.execute(audits.update().filter_by(job_id=job).values(job_id=None))
    if audit.results.is_empty():
        audit = replace(audit, name=FAILED)
    else:
        audit = _named(connection, audit, f"audit-{number}")
        # A name that was chosen to look automatic must not be given out later.
        chosen = AUTOMATIC.fullmatch(audit.name or "")
        made = max(number, int(chosen[1])) if chosen else number
        connection.execute(records.update().filter_by(kind=COUNTER).values(body=made))
    connection.execute(
        audits.insert().values(
            id=number,
            name=audit.name,
            created=audit.created,
            content_id=audit.id,
            job_id=job,
            listing=listing,
            body=_whole_body(audit) | {"samples": _digests(samples)},
        )
    )
    files = {**(kept or {}), RESULTS: parquet(audit.results)}
    rows = [{"audit_id": number, "name": name, "data": data} for name, data in files.items()]
    connection.execute(audit_files.insert(), rows)
    return audit


def _lock_counter(connection: Connection) -> int:
    """Makes any other audit wait until this one is stored."""
    insert_new(connection, records, [{"kind": COUNTER, "body": 0}])
    counter = select(records.c.body).filter_by(kind=COUNTER).with_for_update()
    return int(connection.execute(counter).scalar_one())


def _named(connection: Connection, audit: StoredAudit, automatic: str) -> StoredAudit:
    if not audit.name:
        return replace(audit, name=automatic)
    if not connection.scalar(select(audits.c.id).filter_by(name=audit.name)):
        return audit
    taken = f"Another audit has taken the name {audit.name!r}, so this one is kept as {automatic}."
    summary = audit.summary.model_copy(update={"warnings": [*audit.summary.warnings, taken]})
    return replace(audit, name=automatic, summary=summary)


def keep_questions(connection: Connection, audit: StoredAudit) -> None:
    """For an audit that measured nothing, so that people can answer what it left to them."""
    if any(one.by == "people" for one in audit.summary.asked):
        upsert(connection, records, [{"kind": WAITING, "body": _whole_body(audit)}])


def last_asked(study: Study) -> StoredAudit:
    """The audit to label for and to repeat: the latest, or a later one that waits for people."""
    body = study.read_record(WAITING)
    return _from_body(body, RESULT_SCHEMA.to_frame()) if body else load_audit(study)


def forget_audits(study: Study) -> None:
    with study.engine.begin() as connection:
        connection.execute(records.delete().where(records.c.kind.in_((COUNTER, WAITING))))
        connection.execute(audits.delete())


def audit_names(study: Study) -> list[str]:
    """Oldest first."""
    query = select(audits.c.name).where(audits.c.name != FAILED).order_by(audits.c.id)
    with study.engine.connect() as connection:
        return list(connection.scalars(query))


def may_replace(connection: Connection, results: pl.DataFrame) -> bool:
    """An audit may not follow one that has more: real figures, or any rows where it has none."""
    if not results["measure"].is_in(INCIDENTAL).all():
        return True
    latest = _read(connection, true())
    if latest is None or latest.results.is_empty():
        return True
    return not results.is_empty() and latest.results["measure"].is_in(INCIDENTAL).all()


def audit_id(study: Study) -> str:
    """Names the contents of the latest audit; empty if there is none."""
    return _of_latest(study, audits.c.content_id) or ""


def last_face_source(study: Study) -> FaceSource:
    source = _of_latest(study, audits.c.body["source"])
    return SOURCE.validate_python(source) if source else FaceSource()


def latest_name(study: Study) -> str | None:
    name: str | None = _of_latest(study, audits.c.name)
    return name


def last_recipe(study: Study) -> dict[str, Any]:
    return _of_latest(study, audits.c.body["recipe"]) or {}


def last_with_labels(study: Study) -> str | None:
    """The name of the latest audit that read faces."""
    reader = audits.c.body["summary"]["instrument"].as_string()
    name: str | None = _of_latest(study, audits.c.name, reader != FaceSource.name)
    return name


def again_command(study: Study, *more: str) -> str:
    """What a user types to bring the figures up to date."""
    again = ["--again"] if audit_id(study) else []
    return command_line("bafis", "audit", *again, *more, "--study", study.folder)


def load_audit(study: Study, name: str | None = None) -> StoredAudit:
    """Without a name, the latest."""
    with study.engine.connect() as connection:
        known = name is None or (name != FAILED and name.isprintable())  # as a database needs
        which = true() if name is None else audits.c.name == name
        if known and (audit := _read(connection, which)):
            return audit
    raise no_such_audit(study, name)


def no_such_audit(study: Study, name: str | None) -> InputError:
    names = audit_names(study)
    if not names:
        command = command_line("bafis", "audit", "--study", study.folder)
        return InputError(f"The study in {study.where} has no audit yet.", f"Run `{command}`.")
    choices = f"It has {', '.join(names[-MOST_NAMES_LISTED:])}"
    if len(names) > MOST_NAMES_LISTED:
        command = command_line("bafis", "history", "--study", study.folder)
        choices += f", and older ones that `{command}` lists"
    return InputError(f"The study in {study.where} has no audit {name!r}.", f"{choices}.")


def audit_of_job(study: Study, job: str) -> StoredAudit | None:
    """None if the job has kept none, or if it was removed."""
    with study.engine.connect() as connection:
        return _read(connection, audits.c.job_id == job)


def audit_file(study: Study, audit: StoredAudit, name: str) -> bytes | None:
    """None if the audit kept no such file."""
    with study.engine.connect() as connection:
        row = connection.execute(_with_file(name).where(audits.c.name == audit.name)).first()
    if row is None:
        raise no_such_audit(study, audit.name)
    data: bytes | None = row.data
    return data


def changed_models(
    study: Study, samples: pl.DataFrame, audit: StoredAudit | None = None
) -> set[str]:
    """The models of these samples that the (latest) audit is not known to have seen as they are."""
    which = audits.c.name == audit.name if audit else true()
    audited = _of_latest(study, audits.c.body["samples"], which) or {}
    return {model for model, digest in _digests(samples).items() if audited.get(model) != digest}


def parquet(frame: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    return buffer.getvalue()


def _of_latest(study: Study, column: ColumnElement[Any], *which: ColumnElement[bool]) -> Any:
    with study.engine.connect() as connection:
        return connection.scalar(select(column).where(*which).order_by(audits.c.id.desc()).limit(1))


def _with_file(name: str) -> Select[Any]:
    its_file = (audit_files.c.audit_id == audits.c.id) & (audit_files.c.name == name)
    return select(audit_files.c.data).select_from(audits.outerjoin(audit_files, its_file))


def _read(connection: Connection, which: ColumnElement[bool]) -> StoredAudit | None:
    """In one query, so that an audit which is being stored or removed is seen whole or not."""
    query = _with_file(RESULTS).add_columns(*audits.c["name", "created", "body"]).where(which)
    row = connection.execute(query.order_by(audits.c.id.desc()).limit(1)).first()
    if row is None:
        return None
    data, name, created, body = row
    return replace(_from_body(body, pl.read_parquet(data)), name=name, created=created)


def _from_body(body: Mapping[str, Any], results: pl.DataFrame) -> StoredAudit:
    summary = AuditSummary.model_validate(body["summary"])
    source = SOURCE.validate_python(body["source"])
    return StoredAudit(summary, source, results, body.get("options"), recipe=body.get("recipe", {}))


def _whole_body(audit: StoredAudit) -> dict[str, object]:
    return _body(audit) | {"options": audit.options, "recipe": audit.recipe}


def _body(audit: StoredAudit) -> dict[str, object]:
    source = SOURCE.dump_python(audit.source, mode="json")
    return {"summary": audit.summary.model_dump(mode="json"), "source": source}


def _digests(samples: pl.DataFrame) -> dict[str, str]:
    ordered = samples.select("model", *SAMPLE_CONTENT).sort(pl.all())
    return {
        model: sha256(own.write_csv().encode()).hexdigest()
        for (model,), own in ordered.group_by("model", maintain_order=True)
    }
