"""Removes old audits from a study."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.exc import OperationalError

from bafis.core.errors import InputError
from bafis.core.progress import Progress
from bafis.core.study import Study
from bafis.core.study.schema import audits, job_files
from bafis.core.study.stored_audit import audit_names, no_such_audit
from bafis_metrics.audit.job_files import AUDIT, REPORT, RESULTS


def remove_audits(
    study: Study, names: Sequence[str], keep: int | None, progress: Progress
) -> list[str]:
    """Those named, and all but the `keep` newest. A wrong name removes nothing."""
    every = audit_names(study)
    if unknown := [name for name in names if name not in every]:
        raise no_such_audit(study, unknown[0])
    if every and every[-1] in names:
        raise InputError(
            f"{every[-1]!r} is the latest audit, which the report and the exports come from.",
            "Audit again, and remove it then.",
        )
    old = every[:-keep] if keep else []
    removed = [name for name in every if name in names or name in old]
    with study.engine.begin() as connection:
        for name in removed:
            job = select(audits.c.job_id).filter_by(name=name)
            copies = job_files.c.job_id.in_(job) & job_files.c.name.in_((AUDIT, RESULTS, REPORT))
            connection.execute(job_files.delete().where(copies))
            connection.execute(audits.delete().filter_by(name=name))
    if removed and study.engine.dialect.name == "sqlite":
        _shrink(study, progress)
    return removed


def _shrink(study: Study, progress: Progress) -> None:
    try:
        with study.engine.connect() as connection:
            connection.exec_driver_sql("VACUUM")
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    except OperationalError as error:
        progress.warn(f"The study's file can't shrink: {error.orig}. Later audits use the space.")
