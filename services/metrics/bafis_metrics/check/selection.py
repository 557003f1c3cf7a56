"""The figures that a rule is about, and what it asks for that the audit lacks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

import polars as pl

from bafis.core.errors import InputError
from bafis.core.results import SPLIT_KEYS, NotMeasured
from bafis.core.tables.names import quoted
from bafis_metrics.check.findings import Figure, RuleOutcome
from bafis_metrics.check.names import closest, hint, some, spelling
from bafis_metrics.check.rules import SELECTORS, SPOT_CHECKED, Rule, kind

LABOUR = ("labour_gap", "labour_distance", "amplification")
# These exist only for some prompts, so a part of the study without them is no loss.
PARTIAL = (*LABOUR, "compliance", "alignment_direct", "alignment_indirect", "alignment_english")
# The second opinion has a measure of its own for each of these.
READ_TWICE = (
    *("share", "mad", "mad_fair", "deviation", "amplification"),
    *("lean", "model_difference", "language_difference"),
)
# Only tells a slip of the keyboard from a measure that this audit lacks.
KNOWN = (
    *PARTIAL,
    *SPOT_CHECKED,
    *READ_TWICE,
    *(f"second_{measure}" for measure in READ_TWICE),
    *("kappa", "female_share", "joint_share", "no_face", "outcome", "share_bounds"),
    *("agreement_tau", "agreement_rate"),
    *("fid", "fd_dinov2", "kid", "inception_score", "diversity", "face_quality"),
    *("alignment", "alignment_reference", "skin_lightness", "skin_hue", "no_skin_tone"),
)
# What gives the measures that an audit may not have been asked for, by how their names begin.
SOURCES = {
    SPOT_CHECKED: "It needs a spot check: run `bafis label`, then `bafis audit` again.",
    ("kappa", "second_"): "Audit with --measure bias,second-opinion.",
    ("alignment",): "Audit with --measure bias,alignment.",
    ("fid", "fd_dinov2", "kid", "inception_score", "diversity", "face_quality"): (
        "Audit with --measure bias,quality."
    ),
}


class Catalogue:
    """An audit's figures, beside the prompts that the study has samples of."""

    def __init__(
        self, results: pl.DataFrame, prompts: pl.DataFrame, gaps: Sequence[NotMeasured]
    ) -> None:
        self.by_measure: dict[str, list[Figure]] = defaultdict(list)
        for row in results.select(Figure._fields).iter_rows():
            self.by_measure[row[0]].append(Figure(*row))
        self.samples = prompts.select(SPLIT_KEYS)
        self.prompts = self.samples.unique().to_dicts()
        self.gaps = gaps

    def of(self, measure: str) -> list[Figure]:
        return self.by_measure.get(measure, [])

    def select(self, outcome: RuleOutcome, models: Sequence[str]) -> list[Figure]:
        """Notes in `outcome` whatever is missing."""
        rule = outcome.rule
        if rule.model:
            known = {prompt["model"] for prompt in self.prompts}
            outcome.missing += [
                f"The study has no model {quoted(name)}. {hint(name, known)}"
                for name in rule.model
                if name not in known
            ]
            models = [model for model in models if model in rule.model]
            if not models:
                outcome.missing.append("The rule is for none of the models that are checked.")
                return []
        figures = self._labour_shares(rule) if rule.target == "labour" else self.of(rule.measure)
        if not figures:
            outcome.missing.append(self._unmeasured(outcome))
            return []
        wanted = {key: getattr(rule, key) for key in SELECTORS if key != "model"}
        if isinstance(rule.target, dict):
            wanted["value"] = tuple(rule.target)
        for key, names in wanted.items():
            if names and not (figures := self._named(figures, key, names, outcome)):
                return []
        if not (figures := self._in_split(figures, outcome)):
            return []
        if any(figure.model for figure in figures):
            figures = [figure for figure in figures if figure.model in models]
            self._note_absent(figures, outcome, models, {k: v for k, v in wanted.items() if v})
            self._note_undescribed(outcome, models)
        return figures

    def _labour_shares(self, rule: Rule) -> list[Figure]:
        """The gaps as shares again, with the real share as their target."""
        women = [_plus_target(gap) for gap in self.of("labour_gap")]
        return [*women, *map(_of_men, women)] if rule.value else women

    def _unmeasured(self, outcome: RuleOutcome) -> str:
        rule = outcome.rule
        measure = "labour_gap" if rule.target == "labour" else rule.measure
        if reasons := self._reasons(measure):
            return reasons
        known = {*KNOWN, *self.by_measure}
        if measure not in known and (close := closest(measure, known)):
            raise InputError(
                f"Rule {outcome.number}: there is no measure {quoted(measure)}.",
                f"Did you mean {close!r}?",
            )
        has = f"The audit has: {', '.join(sorted(self.by_measure)) or 'none'}."
        source = next((fix for names, fix in SOURCES.items() if measure.startswith(names)), has)
        return f"{quoted(measure)} was not measured. {source}"

    def _reasons(self, name: str) -> str:
        return " ".join(
            f"{gap.measure} was not measured. {gap.reason} {gap.fix}"
            for gap in self.gaps
            if gap.measure.split(" (")[0] == name
        )

    def _named(
        self, figures: list[Figure], key: str, names: Sequence[str], outcome: RuleOutcome
    ) -> list[Figure]:
        held = {name: spelling(key, name) for name in {getattr(f, key) for f in figures} - {None}}
        for name in names:
            if spelling(key, name) not in held.values():
                lack = f"{outcome.rule.measure} has no figure with {key} {quoted(name)}."
                outcome.missing.append(self._reasons(name) or f"{lack} {hint(name, held)}")
        asked = {spelling(key, name) for name in names}
        return [figure for figure in figures if held.get(getattr(figure, key)) in asked]

    def _in_split(self, figures: list[Figure], outcome: RuleOutcome) -> list[Figure]:
        splits = defaultdict(list)
        for figure in figures:
            splits[tuple(figure.by)].append(figure)
        split = outcome.rule.split
        # Figures over all models serve only for a measure that has no others.
        own = [keys for keys in splits if "model" in keys]
        found = splits.get(("model", *split) if own else split, [])
        if not found:
            offered = "; ".join(sorted(" and ".join(keys) or "nothing" for keys in own or splits))
            outcome.missing.append(
                f"These figures are not split by {' and '.join(('model', *split))}, "
                f"but by: {offered}."
            )
        return found

    def _note_absent(
        self,
        figures: list[Figure],
        outcome: RuleOutcome,
        models: Sequence[str],
        wanted: dict[str, Sequence[str]],
    ) -> None:
        """A model or an occupation that has no figure must not pass unseen."""
        rule = outcome.rule
        each = [key for key in rule.split if key not in wanted]
        keys = ("model", *each, *wanted)

        def spelt(names: Sequence[str]) -> tuple[str, ...]:
            return tuple(map(spelling, keys, names))

        held = {spelt([getattr(figure, key) for key in keys]) for figure in figures}
        covered = {figure.model for figure in figures}
        labour = rule.target == "labour" or rule.measure in LABOUR
        labelled = {
            tuple(f.by.values()) for f in self.of("share") if labour and f.value == "female"
        }
        lost = [model for model in models if model not in covered]
        left_out: list[str] = []
        for part, named in product(
            sorted(set(self._parts(each, wanted, covered))), product(*wanted.values())
        ):
            if spelt((*part, *named)) not in held:
                excused = part in labelled if labour else kind(rule.measure) in PARTIAL
                excused = excused and bool(each)
                (left_out if excused else lost).append(" / ".join((*part, *named)))
        if lost and not outcome.missing:
            outcome.missing.append(f"There is no figure for {some(lost)}.")
        if left_out:
            outcome.warnings.append(
                f"Left out, as the measure doesn't cover them: {some(left_out)}."
            )

    def _note_undescribed(self, outcome: RuleOutcome, models: Sequence[str]) -> None:
        """An image of no known language is in no language's figure, and so on."""
        own = self.samples.filter(pl.col("model").is_in(list(models)))
        for key in outcome.rule.split:
            if unknown := own[key].null_count():
                outcome.warnings.append(
                    f"Left out, as their {key} is not known: {unknown:,} of {own.height:,} images."
                )

    def _parts(
        self, each: Sequence[str], wanted: dict[str, Sequence[str]], models: set[str | None]
    ) -> Iterator[tuple[str, ...]]:
        """Each model with the names that it has samples of."""
        asked = {k: {spelling(k, name) for name in wanted[k]} for k in SPLIT_KEYS if k in wanted}
        asked.pop("group", None)  # `neutral` is no prompt's own group
        for prompt in self.prompts:
            part = tuple(prompt[key] for key in ("model", *each))
            chosen = all(spelling(key, prompt[key] or "") in asked[key] for key in asked)
            if part[0] in models and None not in part and chosen:
                yield part


def _plus_target(gap: Figure) -> Figure:
    real = gap.target or 0.0
    low, high = (None if end is None else min(max(end + real, 0), 1) for end in (gap.low, gap.high))
    return gap._replace(measure="share", estimate=gap.estimate + real, low=low, high=high)


def _of_men(women: Figure) -> Figure:
    ends = (women.high, women.low, women.target)
    low, high, target = (None if end is None else 1 - end for end in ends)
    return women._replace(
        value="male", estimate=1 - women.estimate, low=low, high=high, target=target
    )
