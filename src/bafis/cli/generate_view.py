"""Generating in the terminal: the question before a paid run, and what came of it."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

import click

from bafis.cli.terminal import print_table
from bafis.core.errors import InputError
from bafis.core.progress import Progress
from bafis.core.prompt import Prompt
from bafis.workflows.by_hand import add_downloads, write_missing
from bafis.workflows.generate import GenerateRequest, parse_settings, run_generate
from bafis_generator.backends.backend import BackendOptions, Outcome

BY_HAND_OPTIONS = ("missing", "downloads", "split_grids")
BACKEND_OPTIONS = ("lora", "batch_size", "offload", "concurrency", "per_minute")


def with_backends(
    prompts: Sequence[Prompt],
    progress: Progress,
    *,
    quiet: bool,
    yes: bool,
    settings: dict[str, str],
    **options: Any,
) -> dict[str, Any]:
    def confirm_paid(count: int) -> None:
        cost = f"This asks a paid service for {count:,} images."
        if yes:
            progress.note(cost)
        elif sys.stdin.isatty():
            click.confirm(f"{cost} Go on?", abort=True, err=True)
        else:
            raise InputError(cost, "Add --yes to go on, and --max-images N to set a limit.")

    tuning = {name: options.pop(name) for name in BACKEND_OPTIONS}
    backend = BackendOptions(parse_settings(settings), **tuning)
    request = GenerateRequest(prompts=prompts, options=backend, **options)
    runs = run_generate(request, progress, confirm_paid)
    for run in runs:
        if run.stopped:
            progress.note(f"{run.model}: {run.stopped}")
    if not quiet:
        outcomes = () if request.dry_run else get_args(Outcome)
        counts = [
            (r.already_there, *(r.outcomes.get(o, 0) for o in outcomes), r.missing) for r in runs
        ]
        print_table(
            f"{len(prompts):,} prompts, {request.images:,} images each",
            ("model", "already there", *outcomes, "to do"),
            ([run.model, *(f"{n:,}" for n in row)] for run, row in zip(runs, counts, strict=True)),
        )
    return {"runs": [asdict(run) for run in runs]}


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
