"""What is done, pending and failed, in a job or in a whole study. No broker is asked."""

from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import and_, exists, func, select

from bafis.core.jobs import Job, read_job
from bafis.core.jobs.counts import Count, Parked, backlogs, parked_subjects, stage_counts
from bafis.core.jobs.store import recent_jobs
from bafis.core.prompt import CROWD_GROUP
from bafis.core.queue.names import FACES, JUDGE, METRICS
from bafis.core.study import Study
from bafis.core.study.database import lookup_batches
from bafis.core.study.labels import is_read
from bafis.core.study.schema import labels, leases, methods, prompts, samples, scans
from bafis.core.study.stored_audit import audit_id, last_face_source

ENDED_JOBS_LISTED = 10
NOTHING_MEASURED = "Nothing could be measured."  # begins the error of such an audit's job


@dataclass(frozen=True)
class JobStatus:
    id: str
    kind: str
    state: str
    error: str | None
    stages: dict[str, Count]
    parked: list[Parked]


def job_status(study: Study, job: str) -> JobStatus:
    found = read_job(study, job)
    stages, parked = stage_counts(study, job), parked_subjects(study, job)
    return JobStatus(job, found.kind, found.state, found.error, stages, parked)


def job_document(study: Study, job: str) -> dict[str, Any]:
    found = read_job(study, job)
    parked = parked_subjects(study, job)
    files = files_of(study, [p.subject for p in parked])
    return {
        "schema": 1,
        **_job_entry(study, found),
        "waiting": {queue: b.reason for queue, b in backlogs(study, job).items() if b.reason},
        "parked": [asdict(p) | {"file": files.get(p.subject)} for p in parked],
    }


def study_document(study: Study) -> dict[str, Any]:
    jobs = recent_jobs(study, ENDED_JOBS_LISTED)
    entries = [_job_entry(study, job) for job in jobs]
    running = [entry["stages"] for entry in entries if entry["state"] == "running"]

    def asked(stage: str) -> list[int]:
        return [stages[stage]["pending"] for stages in running if stage in stages]

    generate, faces = _generated_count(study), faces_count(study)
    generate.pending = max(generate.pending, sum(asked("generate")))
    given_up = {p.subject for job in jobs for p in parked_subjects(study, job.id, FACES)}
    if given_up:
        parked = len(given_up - _scanned(study, sorted(given_up)))
        faces = Count(faces.done, max(0, faces.pending - parked), faces.failed + parked)
    audited = bool(audit_id(study))
    unaudited = not audited and bool(faces.done or generate.done)
    due = sum(asked(METRICS)) or int(bool(faces.pending) or unaudited)
    stages = {"generate": generate, FACES: faces}
    # What a judge has to answer depends on the questions, so only running jobs can say.
    if judging := [Count(**one[JUDGE]) for one in running if JUDGE in one]:
        stages[JUDGE] = Count(*map(sum, zip(*map(astuple, judging), strict=True)))
    stages[METRICS] = Count(int(audited), due)
    return {"schema": 1, "stages": {n: asdict(c) for n, c in stages.items()}, "jobs": entries}


def faces_count(study: Study) -> Count:
    """Distinct images, by the last audit's labels or instruments, or else the newest in use."""
    source = last_face_source(study)
    supplied = source.labels
    images = select(func.count(samples.c.image_hash.distinct()))
    detector, classifier = _methods(study)
    scan = and_(scans.c.detector_id == detector, scans.c.image_hash == samples.c.image_hash)
    read = is_read(classifier, scans.c.image_hash)
    if source.whole_image:  # It leaves crowds alone, so they are not pending.
        images = images.join(prompts).where(prompts.c.group.is_distinct_from(CROWD_GROUP))
    scanned = images.join(scans, scan)
    nothing_to_read = scans.c.faces != 1 if source.whole_image else scans.c.faces == 0
    with study.engine.connect() as connection:
        if supplied:
            labelled = select(func.count(labels.c.sample_id.distinct())).filter_by(source=supplied)
            bare = images.where(~exists().where(labels.c.sample_id == samples.c.id))
            return Count(connection.scalar(labelled) or 0, connection.scalar(bare) or 0)
        total, failed, done = (
            connection.scalar(query) or 0
            for query in (
                images,
                scanned.where(scans.c.problem.is_not(None)),
                scanned.where(scans.c.problem.is_(None), nothing_to_read | read),
            )
        )
    return Count(done, total - done - failed, failed)


def files_of(study: Study, images: Sequence[str]) -> dict[str, str]:
    """The names by which the user knows these images."""
    query = select(*samples.c["image_hash", "file"]).where(samples.c.file.is_not(None))
    with study.engine.connect() as connection:
        return {
            row.image_hash: row.file
            for batch in lookup_batches(images)
            for row in connection.execute(query.where(samples.c.image_hash.in_(batch)))
        }


def _job_entry(study: Study, job: Job) -> dict[str, Any]:
    return {
        "job": job.id,
        "kind": job.kind,
        "state": job.state,
        "error": job.error,
        "submitted": datetime.fromtimestamp(job.created, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "stages": {name: asdict(count) for name, count in stage_counts(study, job.id).items()},
    }


def _generated_count(study: Study) -> Count:
    generated = select(func.count()).where(samples.c.run.is_not(None))
    with study.engine.connect() as connection:
        return Count(
            connection.scalar(generated.where(samples.c.outcome != "failed")) or 0,
            connection.scalar(select(func.count()).select_from(leases)) or 0,
            connection.scalar(generated.where(samples.c.outcome == "failed")) or 0,
        )


def _methods(study: Study) -> tuple[int | None, int | None]:
    source = last_face_source(study)
    if source.classifier:
        return source.detector or source.classifier, source.classifier
    newest = select(func.max(methods.c.id))
    with study.engine.connect() as connection:
        return (
            connection.scalar(newest.where(methods.c.role == "detector")),
            connection.scalar(newest.where(methods.c.role == "attributes")),
        )


def _scanned(study: Study, images: Sequence[str]) -> set[str]:
    query = select(scans.c.image_hash).where(scans.c.detector_id == _methods(study)[0])
    with study.engine.connect() as connection:
        return {
            image
            for batch in lookup_batches(images)
            for image in connection.scalars(query.where(scans.c.image_hash.in_(batch)))
        }
