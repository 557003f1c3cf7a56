"""What a submitter can count, with neither the model nor its key."""

import json
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import func, select

from bafis.core.prompt import Prompt
from bafis.core.study import Study
from bafis.core.study.schema import samples
from bafis_generator.backends.backend import MACHINE_SETTINGS, Backend
from bafis_generator.generating.plan import Plan, plan_variant
from bafis_generator.generating.variant import Variant, stored_variants
from bafis_generator.queued.job import JobRequest, run_mark


def likely_plan(
    study: Study | None, backend: Backend, prompts: Sequence[Prompt], asked: JobRequest
) -> Plan:
    """Of the variants that a worker may turn out to have, the plan of the one that lacks most."""
    prefix, suffix, name = asked.prefix, asked.suffix, asked.name
    new = Variant.of(backend.name, None, backend.portable_settings, prefix, suffix, asked.seed)
    stored = {}
    if study:
        with study.engine.connect() as connection:
            stored = stored_variants(connection)
    alike = [
        variant
        for known, variant in stored.items()
        if _portable(variant) == _portable(new)
        and ("lora" in json.loads(variant.settings)) == bool(asked.options.lora)
        and (name is None or name.strip() == known)
    ]
    plans = (
        plan_variant(study, v, prompts, images=asked.images, retry=asked.retry, name=name)
        for v in alike or [new]
    )
    return max(plans, key=lambda plan: plan.missing)


def job_outcomes(study: Study, job: str, model: str) -> dict[str, int]:
    query = select(samples.c.outcome, func.count()).group_by(samples.c.outcome)
    query = query.where(samples.c.model == model, samples.c.run.startswith(run_mark(job)))
    with study.engine.connect() as connection:
        return dict(connection.execute(query).all())


def _portable(variant: Variant) -> Variant:
    settings = {k: v for k, v in json.loads(variant.settings).items() if k not in MACHINE_SETTINGS}
    return replace(variant, revision=None, settings=json.dumps(settings))
