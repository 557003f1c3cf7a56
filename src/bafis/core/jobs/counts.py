"""How far jobs have come."""

from collections import defaultdict
from dataclasses import dataclass

from sqlalchemy import case, func, select

from bafis.core.jobs.store import OPEN
from bafis.core.study import Study
from bafis.core.study.schema import jobs, tasks

STAGES = ("generate", "faces", "judge", "metrics")


@dataclass
class Count:
    done: int = 0
    pending: int = 0
    failed: int = 0


@dataclass(frozen=True)
class Parked:
    stage: str
    subject: str
    attempts: int
    reason: str


@dataclass(frozen=True)
class Backlog:
    outstanding: int  # tasks, waiting or running
    waiting_since: float | None
    reason: str | None  # why one of them has had to wait


def stage_counts(study: Study, job: str) -> dict[str, Count]:
    """Subjects by stage, in the order in which work flows."""
    keys = tasks.c["stage", "state"]
    query = select(keys.stage, keys.state, func.sum(tasks.c.size)).where(tasks.c.job_id == job)
    query = query.group_by(*keys)
    counts: dict[str, Count] = defaultdict(Count)
    with study.engine.connect() as connection:
        for stage, state, size in connection.execute(query).all():
            count = counts[stage]
            count.done += size * (state == "done")
            count.failed += size * (state == "parked")
            count.pending += size * (state not in ("done", "parked"))
        plan = select(*jobs.c["steps", "steps_begun"]).where(jobs.c.id == job)
        steps, begun = connection.execute(plan).one()
    for step in steps[begun:]:
        counts[step["stage"]].pending += len(step["subjects"])
    return {stage: counts[stage] for stage in (*STAGES, *counts) if stage in counts}


def parked_subjects(study: Study, job: str, stage: str | None = None) -> list[Parked]:
    query = select(*tasks.c["stage", "subjects", "attempts", "reason"]).order_by(tasks.c.id)
    query = query.where(tasks.c.job_id == job, tasks.c.state == "parked")
    with study.engine.connect() as connection:
        return [
            Parked(row.stage, subject, row.attempts, row.reason)
            for row in connection.execute(query)
            if stage in (None, row.stage)
            for subject in row.subjects
        ]


def backlogs(study: Study, job: str | None = None) -> dict[str, Backlog]:
    """By queue, for those with open tasks."""
    since = func.min(case((tasks.c.state == "waiting", tasks.c.due)))
    reason = func.max(case((tasks.c.delays > 0, tasks.c.reason)))
    query = select(tasks.c.queue, func.count(), since, reason).where(tasks.c.state.in_(OPEN))
    if job:
        query = query.where(tasks.c.job_id == job)
    with study.engine.connect() as connection:
        rows = connection.execute(query.group_by(tasks.c.queue))
        return {queue: Backlog(count, due, why) for queue, count, due, why in rows}
