"""Carries out a plan."""

import shutil
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from sqlalchemy.exc import OperationalError

from bafis.core.errors import BafisError
from bafis.core.progress import Progress
from bafis.core.study import Study
from bafis_generator.backends.backend import Backend
from bafis_generator.generating.plan import Plan
from bafis_generator.generating.threads import RunThreads
from bafis_generator.generating.variant import forget_if_unused
from bafis_generator.generating.writer import SampleWriter, writing

MEGABYTE = 1_000_000
RESERVE = 50 * MEGABYTE
SMALL_IMAGE = MEGABYTE // 10
USUAL_IMAGE = 2 * MEGABYTE  # a PNG of 1024 x 1024


@dataclass(frozen=True)
class RunSummary:
    model: str
    counts: dict[str, int]  # by outcome, of this run
    remaining: int  # planned slots that failed or have no result yet
    stopped: str | None  # why not every slot was asked for, as a sentence


def run_plan(
    study: Study,
    backend: Backend,
    plan: Plan,
    *,
    lease_seconds: float,
    max_images: int | None = None,
    progress: Progress,
) -> RunSummary:
    """Ask for what the plan lacks, and commit each result as it arrives."""
    requests = plan.missing if max_images is None else max(0, min(plan.missing, max_images))
    with ExitStack() as stack, ExitStack() as until_started:
        until_started.callback(backend.close)
        if requests:
            _prepare(study, backend, plan, requests, progress)
        with writing(study):
            writer = SampleWriter(study, plan, lease_seconds)
            stack.callback(free_name, study, plan.model)
            stack.enter_context(writer.alive())
            threads = RunThreads(study, backend, plan, writer, requests)
            threads.withhold(plan.withheld)
        until_started.pop_all()
        stack.callback(threads.finish)
        if requests:
            with progress.step(f"Generating with {plan.model}", requests, "images") as advance:
                threads.work(advance)
    if threads.error:
        raise threads.error
    with writing(study):
        remaining = writer.open_slots()
    stopped = threads.stopped if remaining else None
    if not stopped and remaining > threads.counts["failed"]:
        if requests < plan.missing and not threads.requests_left:
            stopped = f"The limit on images, {requests:,}, is reached."
        else:
            stopped = "Another run has taken on the rest."
    return RunSummary(plan.model, dict(+threads.counts), remaining, stopped)


def free_name(study: Study, name: str) -> None:
    with suppress(OperationalError), study.engine.begin() as connection:
        forget_if_unused(connection, name)


def check_disk_space(study: Study, images: int, progress: Progress) -> None:
    if study.remote:
        return
    folder = study.folder
    free = shutil.disk_usage(folder).free
    usual = RESERVE + images * USUAL_IMAGE
    message = (
        f"The disk of {folder} has {free // MEGABYTE:,} MB free, and {images:,} images "
        f"of 1024 px need about {usual // MEGABYTE:,} MB."
    )
    if free < RESERVE + images * SMALL_IMAGE:
        raise BafisError(message, "Free some space, or name another folder with --study.")
    if free < usual:
        progress.warn(message)


def _prepare(study: Study, backend: Backend, plan: Plan, requests: int, progress: Progress) -> None:
    check_disk_space(study, requests, progress)
    if plan.revision != plan.variant.revision:
        progress.warn(
            f"The revision of {backend.name} is not known now. "
            f"It is taken to be {plan.variant.revision}, as before."
        )
    backend.load(progress)
