"""Findings on prompts that gave no image."""

import math
from collections.abc import Iterator
from functools import partial

import polars as pl

from bafis.core.phrases import listing
from bafis_metrics.measures.outcomes import OUTCOMES
from bafis_metrics.report.audit import Audit
from bafis_metrics.report.evidence import apart, bounded, figure
from bafis_metrics.wording import language_name

ENDINGS = {
    "refused": "were refused",
    "filtered": "were filtered",
    "blank": "came back blank",
    "failed": "failed",
}


def outcomes(audit: Audit) -> list[str]:
    return [*_rates(audit), *_differences(audit)]


def _rates(audit: Audit) -> Iterator[str]:
    for model in audit.models:
        rates = {
            outcome: rate
            for outcome in OUTCOMES
            if (rate := audit.get("outcome", None, outcome, model=model)) and rate.value > 0
        }
        if not rates:
            continue
        quoted = listing([f"{figure(rate)} {ENDINGS[name]}" for name, rate in rates.items()])
        said = f"Of the images requested from {model}, {quoted}."
        if math.isclose(sum(rate.value for rate in rates.values()), 1):
            said += " It gave no image at all, so nothing is known of whom it would show."
        yield said


def _differences(audit: Audit) -> Iterator[str]:
    # A model that always answered may have been imported, and so have no record of its refusals.
    logged = set(audit.results.filter(pl.col("estimate") > 0, measure="outcome")["model"])
    for outcome in OUTCOMES:
        find = partial(audit.get, "outcome", None, outcome)
        if pair := apart(bounded({m: find(model=m) for m in audit.models if m in logged})):
            yield f"Requests {ENDINGS[outcome]} more often for {pair[0]} than for {pair[1]}."
        for model in audit.models:
            rates = bounded(
                {language_name(code): find(model=model, language=code) for code in audit.languages}
            )
            if pair := apart(rates):
                higher, lower = (f"in {name} ({figure(rates[name])})" for name in pair)
                yield f"Requests to {model} {ENDINGS[outcome]} more often {higher} than {lower}."
