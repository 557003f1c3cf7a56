"""Finds the kept audit that a request means: by its name, its id or its job, or the latest."""

from dataclasses import dataclass
from functools import lru_cache

from grpc import StatusCode
from sqlalchemy import ColumnElement, func, select

from bafis.core.errors import InputError
from bafis.core.jobs import read_job
from bafis.core.study import Study
from bafis.core.study.schema import audits
from bafis.core.study.stored_audit import FAILED, StoredAudit, load_audit
from bafis.core.tables.names import quoted
from bafis.rpc.calls import Refusal
from bafis.rpc.v1 import metrics_pb2 as pb
from bafis_metrics.server import limits

IN_MEMORY = 4  # audits, so that paging reads each only once
SEE_LIST = "ListAudits gives those that it keeps."
COLUMNS = audits.c["id", "name", "content_id", "job_id", "created"]
LISTED = audits.c.name != FAILED  # one without results can be read only as the latest


@dataclass(frozen=True)
class Kept:
    number: int  # never used again, unlike a name
    name: str
    id: str
    job_id: str | None
    created: str | None

    def message(self) -> pb.KeptAudit:
        return pb.KeptAudit(
            name=self.name, id=self.id, job_id=self.job_id or "", created=self.created or ""
        )


class KeptAudits:
    def __init__(self, study: Study) -> None:
        self._study = study
        self.load = lru_cache(IN_MEMORY)(self._load)

    def latest(self) -> Kept | None:
        return next(iter(self._newest_first(most=1)), None)

    def named(self, name: str) -> Kept | None:
        return next(iter(self._newest_first(audits.c.name == name)), None)

    def of_job(self, job_id: str) -> Kept | None:
        return next(iter(self._newest_first(audits.c.job_id == job_id, LISTED)), None)

    def find(self, audit: str, job_id: str, within: str = "") -> Kept:
        """`within` is the path to the two fields in the request."""
        limits.plain(audit, f"{within}audit")
        limits.plain(job_id, f"{within}job_id")
        if audit and job_id:
            raise InputError(f"Both {within}audit and {within}job_id are set.", "Give one.")
        if job_id:
            return self.of_job(job_id) or self._of_ended_job(job_id)
        if not audit:
            if latest := self.latest():
                return latest
            raise Refusal(StatusCode.NOT_FOUND, "The study has no audit yet.", "Call SubmitAudit.")
        if found := self.named(audit):
            return found
        # The first with these contents, so that a later one does not change the answer.
        if alike := self._newest_first(audits.c.content_id == audit, LISTED):
            return alike[-1]
        raise Refusal(StatusCode.NOT_FOUND, f"The study has no audit {quoted(audit)}.", SEE_LIST)

    def page(self, request: pb.ListAuditsRequest) -> pb.ListAuditsResponse:
        size, token = limits.page_size(request.page_size), request.page_token
        if token and not (token.isascii() and token.isdecimal() and len(token) < 10):
            raise limits.wrong_token()
        older = [audits.c.id < int(token)] if token else []
        found = self._newest_first(LISTED, *older, most=size + 1)
        with self._study.engine.connect() as connection:
            total = connection.scalar(select(func.count()).select_from(audits).where(LISTED))
        return pb.ListAuditsResponse(
            audits=[kept.message() for kept in found[:size]],
            next_page_token=str(found[size - 1].number) if len(found) > size else "",
            total_size=total or 0,
        )

    def _of_ended_job(self, job_id: str) -> Kept:
        try:
            state = read_job(self._study, job_id).state
        except InputError as error:
            raise Refusal(StatusCode.NOT_FOUND, error.reason, error.fix) from error
        if kept := self.of_job(job_id):  # it has finished just now
            return kept
        if state == "done":
            reason = f"The study keeps no audit of job {job_id}: it was removed, or none was made."
            raise Refusal(StatusCode.NOT_FOUND, reason, SEE_LIST)
        fix = "WatchJob says when it is done." if state == "running" else "See GetJob."
        reason = f"Job {job_id} has made no audit: its state is {state}."
        raise Refusal(StatusCode.FAILED_PRECONDITION, reason, fix)

    def _load(self, kept: Kept) -> StoredAudit:
        try:
            return load_audit(self._study, None if kept.name == FAILED else kept.name)
        except InputError as error:
            reason = f"The audit {quoted(kept.name)} has just been removed."
            raise Refusal(StatusCode.NOT_FOUND, reason, SEE_LIST) from error

    def _newest_first(self, *which: ColumnElement[bool], most: int | None = None) -> list[Kept]:
        query = select(*COLUMNS).where(*which).order_by(audits.c.id.desc()).limit(most)
        with self._study.engine.connect() as connection:
            return [Kept(*row) for row in connection.execute(query)]
