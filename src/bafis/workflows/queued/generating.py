"""Generating through workers: submitting a job, and what came of it."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

from bafis.core.jobs import Stage, Work, read_job
from bafis.core.operations import LogProgress
from bafis.core.progress import Progress
from bafis.core.queue.names import generator_queue
from bafis.core.study import Study, open_study
from bafis.workflows.queued import check_reachable, submit, wait_for
from bafis_generator.generate import (
    GenerateRequest,
    ModelRun,
    confirm_cost,
    existing_study,
    open_backends,
)
from bafis_generator.generating.plan import plan_variant
from bafis_generator.queued.counting import job_outcomes, likely_plan
from bafis_generator.queued.job import STAGE, JobRequest, Planned, store_prompts
from bafis_generator.tasks import generating_stage
from bafis_metrics.audit.inputs import read_inputs
from bafis_metrics.audit.request import AuditRequest


class Submitted(NamedTuple):
    job: str | None  # None for a dry run
    runs: list[ModelRun]  # as counted beforehand


def generator_stage(study: Study, models: Sequence[str]) -> Stage:
    return generating_stage(study, list(dict.fromkeys(models)), LogProgress())


def submit_generate(
    request: GenerateRequest,
    audit: AuditRequest | None,
    progress: Progress,
    confirm_paid: Callable[[int], None],
) -> Submitted:
    backends = open_backends(request)
    r = request
    asked = JobRequest(r.images, r.seed, r.prefix, r.suffix, r.name, r.retry, r.options)
    with existing_study(request.study) as known:
        if known:
            known.refuse_if_simulated()
        runs = []
        for backend in backends.values():
            plan = likely_plan(known, backend, request.prompts, asked)
            runs.append(ModelRun(plan.model, backend.paid, plan.done, plan.missing))
    if request.dry_run:
        return Submitted(None, runs)
    check_reachable(request.study)
    following = (audit, read_inputs(audit, progress)) if audit else None
    confirm_cost(runs, request.max_images, confirm_paid)
    if request.options.per_minute:
        progress.note("--per-minute limits each worker, not all of them together.")

    limits = dict(zip(map(generator_queue, backends), _limits(runs, r.max_images), strict=True))
    # A stage with nothing expected would count as done before a worker had looked.
    work = [
        Work(STAGE, queue, expected=max(1, run.missing if limit is None else limit))
        for (queue, limit), run in zip(limits.items(), runs, strict=True)
    ]
    with open_study(request.study, create=True) as study:
        asked = replace(asked, prompts=store_prompts(study, r.prompts), limits=limits)
        job = submit(
            study,
            "generate",
            {STAGE: asdict(asked)},
            work,
            audit=following,
            progress=progress,
        )
    return Submitted(job, runs)


def await_generate(
    request: GenerateRequest, job: str, expected: Sequence[ModelRun], progress: Progress
) -> list[ModelRun]:
    with open_study(request.study) as study:
        wait_for(study, job, progress, stage=STAGE)
        ended = read_job(study, job)
        runs = []
        for model, run in zip(dict.fromkeys(request.models), expected, strict=True):
            planned = Planned.of(ended, generator_queue(model))
            now = plan_variant(
                study, planned.variant, request.prompts, images=request.images, name=planned.model
            )
            missing = max(now.missing, planned.left_out)
            outcomes = job_outcomes(study, job, planned.model)
            limit = JobRequest.of(ended).limits[generator_queue(model)]
            stopped = f"The limit on images, {limit:,}, is reached." if planned.left_out else None
            runs.append(
                ModelRun(planned.model, run.paid, planned.already_there, missing, outcomes, stopped)
            )
    return runs


def _limits(runs: Sequence[ModelRun], allowed: int | None) -> list[int | None]:
    """A paid model never gets more than was confirmed, whatever its worker finds missing."""
    limits: list[int | None] = []
    for run in runs:
        if allowed is None:
            limits.append(run.missing if run.paid else None)
        else:
            limits.append(share := min(allowed, run.missing))
            allowed -= share
    return limits
