"""Generating in the terminal: the question before a paid run, and what came of it."""

import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, get_args

import click

from bafis.cli.terminal import print_table
from bafis.core.errors import InputError
from bafis.core.progress import Progress
from bafis.core.prompt import Prompt
from bafis.core.settings import Settings
from bafis.core.study import open_study
from bafis.core.tables import Naming
from bafis_generator.backends.backend import BackendOptions, SampleOutcome
from bafis_generator.generate import GenerateRequest, ModelRun, parse_settings, run_generate
from bafis_generator.manual.run import add_downloads, write_missing
from bafis_metrics.audit.request import AuditRequest, parse_measures

BY_HAND_OPTIONS = ("missing", "downloads", "split_grids")
BACKEND_OPTIONS = ("lora", "batch_size", "offload", "concurrency", "per_minute")


@dataclass(frozen=True)
class Sequel:
    """The audit that --audit asks for."""

    study: Path
    instruments: Path | None
    suite: str | None
    naming: Naming
    quiet: bool

    def request(self) -> AuditRequest:
        measures = parse_measures([Settings().measure])
        return AuditRequest(
            self.study,
            instruments=self.instruments,
            suite=self.suite,
            measures=measures,
            columns=self.naming.columns,
            values=self.naming.values,
        )

    def audit(self, job: str | None, progress: Progress) -> dict[str, Any]:
        """`job` is the one that brings the audit, if there is one already."""
        from bafis.cli.audit_view import show_audit
        from bafis_metrics.audit.document import Audit
        from bafis_metrics.audit.run import run_audit

        if job:
            from bafis.workflows.queued import fetch_audit, wait_for

            with open_study(self.study) as study:
                wait_for(study, job, progress)
                result, report = fetch_audit(study, job, progress)
        else:
            result, report = run_audit(self.request(), progress)
        if not self.quiet:
            show_audit(result, report, as_json=False)
        return {"audit": Audit(result, report)}


def with_backends(
    prompts: Sequence[Prompt],
    progress: Progress,
    sequel: Sequel | None,
    *,
    quiet: bool,
    detach: bool,
    yes: bool,
    settings: dict[str, str],
    **options: Any,
) -> dict[str, Any]:
    confirm_paid = partial(_confirm_paid, progress, yes)
    tuning = {name: options.pop(name) for name in BACKEND_OPTIONS}
    backend = BackendOptions(parse_settings(settings), **tuning)
    request = GenerateRequest(prompts=prompts, options=backend, **options)
    job = None
    if Settings().broker_url:
        from bafis.cli.status_view import show_submitted
        from bafis.workflows.queued.generating import await_generate, submit_generate

        audit = sequel.request() if sequel else None
        job, runs = submit_generate(request, audit, progress, confirm_paid)
        if job and detach:
            if not quiet:
                show_submitted(job, as_json=False)
            return {"job": job}
        if job:
            runs = await_generate(request, job, runs, progress)
    elif detach:
        raise click.UsageError("--detach leaves the work to workers. Set BAFIS_BROKER_URL.")
    else:
        runs = run_generate(request, progress, confirm_paid)
    for run in runs:
        if run.stopped:
            progress.note(f"{run.model}: {run.stopped}")
    if not quiet:
        _show_runs(request, runs)
    document: dict[str, Any] = {"runs": [asdict(run) for run in runs]}
    return (
        document | ({"job": job} if job else {}) | (sequel.audit(job, progress) if sequel else {})
    )


def _confirm_paid(progress: Progress, yes: bool, count: int) -> None:
    cost = f"This asks a paid service for {count:,} images."
    if yes:
        progress.note(cost)
    elif sys.stdin.isatty():
        click.confirm(f"{cost} Go on?", abort=True, err=True)
    else:
        raise InputError(cost, "Add --yes to go on, and --max-images N to set a limit.")


def _show_runs(request: GenerateRequest, runs: Sequence[ModelRun]) -> None:
    outcomes = () if request.dry_run else get_args(SampleOutcome)
    counts = [(r.already_there, *(r.outcomes.get(o, 0) for o in outcomes), r.missing) for r in runs]
    print_table(
        f"{len(request.prompts):,} prompts, {request.images:,} images each",
        ("model", "already there", *outcomes, "to do"),
        ([run.model, *(f"{n:,}" for n in row)] for run, row in zip(runs, counts, strict=True)),
    )


def by_hand(
    prompts: Sequence[Prompt],
    progress: Progress,
    *,
    study: Path,
    models: Sequence[str],
    images: int,
    missing: Path | None,
    downloads: Sequence[Path],
    split_grids: bool,
) -> dict[str, Any]:
    if len(models) > 1:
        raise InputError("--missing and --downloads take one model.", "Give each its own command.")
    document: dict[str, Any] = {}
    if downloads:
        summary = add_downloads(study, models[0], prompts, downloads, split_grids, progress)
        left = {"unmatched": summary.unmatched, "ambiguous": summary.ambiguous}
        for kind, files in left.items():
            for file in files:
                progress.note(f"{kind.capitalize()}, {file.file}: {file.reason}")
        progress.note(
            f"Added {summary.added:,} images; {summary.already_there:,} were already there,"
            f" {len(summary.ambiguous):,} ambiguous and {len(summary.unmatched):,} unmatched."
        )
        document["downloads"] = {"added": summary.added, "already_there": summary.already_there} | {
            kind: [file.model_dump() for file in files] for kind, files in left.items()
        }
    if missing:
        document["missing_prompts"] = write_missing(study, models[0], prompts, images, missing)
        progress.note(f"Wrote {document['missing_prompts']:,} prompts to {missing}.")
    return document
