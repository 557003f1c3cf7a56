"""The table of `bafis table`, from a study's stored labels."""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from bafis.core.errors import InputError
from bafis.core.phrases import count, listing
from bafis.core.study import Study
from bafis.core.study.audit_frames import audit_frames
from bafis.core.study.stored_audit import StoredAudit
from bafis_metrics.report.results import AuditResults
from bafis_metrics.splitting.factors import Where, changes_since_audit, read_labels
from bafis_metrics.splitting.shares import FIGURES, split_shares


def split_table(
    study: Study,
    audit: StoredAudit,
    attribute: str,
    by: Sequence[str] = ("model",),
    where: Where | None = None,
    warn: Callable[[str], object] = lambda message: None,
) -> pl.DataFrame:
    """`attribute`, `value`, a column for each factor, `estimate`, `low`, `high`, `n` and
    `instrument`. `warn` is told what was left out, and whether the audit is outdated."""
    frames = audit_frames(study, audit)
    labels, summary = read_labels(study, audit, frames), audit.summary
    counted = labels.attribute(attribute)
    factors = list({one.name: one for one in map(labels.factor, by)}.values())
    filters = labels.filters((where or {}).items())
    if any(one is counted for one in factors):
        raise InputError(f"{counted.name} can't be split by itself.", "Leave it out of --by.")
    shares = split_shares(
        labels.faces,
        counted,
        factors,
        filters,
        as_paper=summary.as_paper,
        generalise=summary.generalise,
    )
    reasons = listing([f"{count(n, 'image')} {why}" for why, n in shares.left_out.items()])
    left_out = [f"Left out: {reasons}."] if reasons else []
    if shares.frame.is_empty():
        raise InputError(
            " ".join(["No image is left for this table.", *left_out]),
            "Use fewer filters or other factors.",
        )
    if copies := sum(one.within_prompts for one in summary.copies):
        left_out.append(f"As in the audit, exact copies within a prompt don't count: {copies:,}.")
    for message in (*left_out, *changes_since_audit(study, audit, frames)):
        warn(message)
    return shares.frame.with_columns(simulated=True) if summary.simulated else shares.frame


def factor_columns(table: pl.DataFrame) -> list[str]:
    return [name for name in table.columns if name not in FIGURES]


def caveat_of(audit: StoredAudit, table: pl.DataFrame) -> str:
    """Names a simulation or a stand-in; else empty."""
    return AuditResults(audit.summary, audit.results.clear()).caveat_for(table["instrument"][:1])


def method_of(audit: StoredAudit, table: pl.DataFrame) -> str:
    question = "occupations like these" if audit.summary.generalise else "these prompts"
    return (
        f"Instrument: {table['instrument'][0]}. The shares are uncorrected: its errors are not in "
        f"the 95% intervals, which are for {question} and hold one at a time. n counts images."
        + " Counted as in the BAFIS paper."
        * audit.summary.as_paper
    )


def table_document(
    audit: StoredAudit, table: pl.DataFrame, warnings: Sequence[str]
) -> dict[str, Any]:
    factors, caveat = factor_columns(table), caveat_of(audit, table)
    return {
        "schema": 1,
        "rows": [
            {"attribute": row["attribute"], "value": row["value"]}
            | {"by": {name.removeprefix("by."): row[name] for name in factors}}
            | {name: row[name] for name in ("estimate", "low", "high", "n")}
            for row in table.iter_rows(named=True)
        ],
        "instrument": table["instrument"][0],
        "corrected": False,
        "as_paper": audit.summary.as_paper,
        "generalise": audit.summary.generalise,
        "simulated": audit.summary.simulated,
        "warnings": [caveat] * bool(caveat) + list(warnings),
    }
