"""A study's latest audit, held against a file of thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bafis.core.counting import find_copies
from bafis.core.errors import InputError
from bafis.core.files import write_whole
from bafis.core.study import Place, Study, read_study
from bafis.core.study.frames import sample_frame
from bafis.core.study.stored_audit import StoredAudit, changed_models, load_audit
from bafis.core.summary import AuditSummary
from bafis.core.tables.names import quoted
from bafis_metrics.check.findings import Checked
from bafis_metrics.check.judging import check_results
from bafis_metrics.check.model_card import caveats, model_card
from bafis_metrics.check.rules import GivenRules, hint, parse_rules, read_rules


@dataclass(frozen=True)
class Baseline:
    """What rules with `worse_by` hold the checked models to."""

    model: str | None = None  # None: the study's only model, or the one of the same name
    study: Study | Path | None = None  # an open study, a study's folder or a bundle; None: this one
    audit: StoredAudit | str | None = None  # None: the checked one, or another study's latest


@dataclass(frozen=True)
class Check:
    checked: Checked
    summary: AuditSummary

    @property
    def warnings(self) -> list[str]:
        return [*caveats(self.checked, self.summary), *self.summary.warnings]

    def document(self) -> dict[str, Any]:
        return {
            "schema": 1,
            "verdict": self.checked.verdict,
            "models": self.checked.models,
            "outdated": self.checked.outdated,
            "copies": [found.model_dump() for found in self.checked.collapsed],
            "simulated": self.summary.simulated,
            "instruments": [used.model_dump() for used in self.summary.instruments],
            "warnings": self.warnings,
            "rules": [
                {
                    "rule": result.rule.model_dump(mode="json", exclude_unset=True),
                    "verdict": result.verdict,
                    "figures": [finding.document() for finding in result.findings],
                    "missing": result.missing,
                    "warnings": result.warnings,
                }
                for result in self.checked.rule_results
            ],
        }


def check_study(
    study: Study,
    rules: GivenRules,
    *,
    models: Sequence[str] = (),
    audit: StoredAudit | str | None = None,
    baseline: Baseline | str | None = None,
) -> Check:
    """Text as `rules` is TOML, and as `baseline` a model's name; it is never taken for a path."""
    parsed = parse_rules(rules)
    if baseline is not None or isinstance(audit, str):
        raise InputError("Baselines and named audits are not supported yet.", "Leave them out.")
    audit = audit or load_audit(study)
    samples = sample_frame(study)
    outdated = changed_models(study, samples)
    known = sorted(samples["model"].unique())
    for model in models:
        if model not in known:
            raise InputError(f"The study has no model {quoted(model)}.", hint(model, known))
    checked = check_results(
        parsed,
        audit.results,
        samples,
        models=list(dict.fromkeys(models)) or known,
        not_measured=audit.summary.not_measured,
        generalise=audit.summary.generalise,
        outdated=outdated,
        copies=find_copies(samples),
        attributes=audit.summary.attributes,
    )
    return Check(checked, audit.summary)


def run_check(thresholds: Path, place: Place, models: Sequence[str], out: Path | None) -> Check:
    if out and out.suffix.lower() not in (".md", ".markdown"):
        raise InputError(f"--out writes Markdown, and {out} is not named so.", "End it in .md.")
    rules = read_rules(thresholds)
    with read_study(place) as study:
        done = check_study(study, rules, models=models)
    if out:
        try:
            write_whole(out, model_card(done.checked, done.summary).encode())
        except OSError as error:
            raise InputError(
                f"{out} can't be written: {error.strerror}.", "Name another file with --out."
            ) from error
    return done
