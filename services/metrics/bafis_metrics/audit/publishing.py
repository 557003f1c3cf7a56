"""Makes an audit the study's latest: its results, report and figures together, or none of them."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl
from sqlalchemy import Connection
from sqlalchemy.exc import OperationalError

from bafis.core.errors import BafisError
from bafis.core.jobs.status import NOTHING_MEASURED
from bafis.core.study import Study
from bafis.core.study.report_swap import swapping_report
from bafis.core.study.stored_audit import StoredAudit, keep_questions, write_audit
from bafis_metrics.report.page import REPORT_PAGE, report_changes

KEPT = "The earlier results, report and figures were kept."


@dataclass(frozen=True)
class Draft:
    """An audit that has not yet changed the study's results or files."""

    audit: StoredAudit
    samples: pl.DataFrame
    files: Mapping[str, bytes] | None  # None if the study keeps its earlier audit
    kept: Mapping[str, bytes] = field(default_factory=dict)  # its inputs and frames, by name
    listing: Mapping[str, Any] | None = None  # what the history shows of it

    @property
    def failure(self) -> str | None:
        if not self.audit.results.is_empty():
            return None
        reasons = [f"{gap.reason} {gap.fix}" for gap in self.audit.summary.not_measured[:1]]
        return " ".join([NOTHING_MEASURED, *reasons, *[KEPT] * (self.files is None)])


@contextmanager
def publishing(
    study: Study, draft: Draft, *, with_files: bool = True, job: str | None = None
) -> Iterator[Callable[[Connection], StoredAudit]]:
    """Yields the last step for a transaction that begins and ends within the block."""

    def store(connection: Connection) -> StoredAudit:
        if draft.files is None:
            keep_questions(connection, draft.audit)
            return draft.audit
        return write_audit(connection, draft.audit, draft.samples, draft.kept, job, draft.listing)

    if draft.files is None or not with_files:
        yield store
    else:
        with swapping_report(study.folder, study.engine) as report:
            report.stage(report_changes(study.folder, draft.files))

            def publish(connection: Connection) -> StoredAudit:
                audit = store(connection)
                report.swap(connection)
                return audit

            yield publish


def unpublished(study: Study, audit: StoredAudit) -> StoredAudit:
    """What is shown of a run that measured nothing, and so left the earlier audit in place."""
    warning = f"{NOTHING_MEASURED} {KEPT} {study.folder / REPORT_PAGE} is not this run's report."
    summary = audit.summary.model_copy(update={"warnings": [*audit.summary.warnings, warning]})
    return replace(audit, summary=summary, name=None)


@contextmanager
def write_errors_explained(
    study: Study, kept: str = "Any earlier results, report and figures were kept."
) -> Iterator[None]:
    fix = f"Check the free space and the files in {study.folder}."
    try:
        yield
    except PermissionError:
        raise  # The command line names the locked file.
    except OSError as error:
        raise BafisError(f"The report can't be written: {error}. {kept}", fix) from error
    except OperationalError as error:
        if not isinstance(error.orig, sqlite3.Error):
            raise  # PostgreSQL's errors are explained where the study is opened.
        raise BafisError(f"The results can't be stored: {error.orig}. {kept}", fix) from error
