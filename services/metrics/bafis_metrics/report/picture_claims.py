"""Findings on prompt alignment and image quality. Figures of two instruments are never compared."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from bafis.core.phrases import listing
from bafis_metrics.report.audit import Audit, Estimate
from bafis_metrics.report.evidence import apart, bounded, figure, gaps, named
from bafis_metrics.report.quality_measures import Series, quality_series
from bafis_metrics.wording import COSINE, language_name

ENCODER_GAP = (
    "A gap between languages can be the encoder's own, above all if only one encoder shows it: "
    "CLIP reads German badly."
)
NO_INTERVAL = "No figure of {} has an interval, so nothing is claimed."


def alignment(audit: Audit) -> list[str]:
    found: list[str] = []
    any_gap = False
    for encoder in audit.distinct("instrument", measure="alignment"):
        language = _commonest_language(audit, encoder)
        own, reference = (
            bounded(audit.by_model(measure, instrument=encoder, language=language))
            for measure in ("alignment", "alignment_reference")
        )
        scope = f", on {language_name(language)} prompts" if language else ""
        found += _between_models(audit, encoder)
        if said := [*_beside_reference(audit, own, reference)]:
            found.append(f"Under {encoder}{scope}, {said[0][0].lower()}{' '.join(said)[1:]}")
        between_languages = [*_language_gaps(audit, encoder)]
        any_gap |= bool(between_languages)
        found += between_languages
    rows = audit.results.filter(measure="alignment")
    if rows.height and rows["low"].is_null().all():
        return [NO_INTERVAL.format("alignment")]
    return found + [ENCODER_GAP] * any_gap


def _commonest_language(audit: Audit, encoder: str) -> str | None:
    """Over all languages, a model that was given no German would gain from a poor reader of it."""
    if len(audit.languages) < 2:
        return None
    find = partial(audit.by_model, "alignment", instrument=encoder)
    return max(audit.languages, key=lambda code: len(bounded(find(language=code))))


def _whom(audit: Audit, models: Sequence[str]) -> str:
    return "every model" if len(models) == len(audit.models) > 1 else listing(models)


def _between_models(audit: Audit, encoder: str) -> Iterator[str]:
    tested = gaps(audit, "model", "alignment", instrument=encoder)
    if tested and (first := tested[0]).clear:
        yield (
            f"Under {encoder}, on the prompts that they share, the images of {first.higher} match "
            f"their prompts better than those of {first.lower}, by {figure(first.size, COSINE)}."
        )
    elif tested:
        yield f"Under {encoder}, on the prompts that they share, no two models clearly differ."


def _beside_reference(
    audit: Audit, own: Mapping[str, Estimate], reference: Mapping[str, Estimate]
) -> Iterator[str]:
    models = defaultdict(list)
    for model, score in own.items():
        if other := reference.get(model):
            models[score.exceeds(other) - other.exceeds(score)].append(model)
    for side, verdict in ((1, "higher"), (-1, "lower"), (0, "neither clearly higher nor lower")):
        if models[side]:
            yield (
                f"The images of {_whom(audit, models[side])} score {verdict} against their own "
                "prompt than against the reference prompt."
            )


def _language_gaps(audit: Audit, encoder: str) -> Iterator[str]:
    models = defaultdict(list)
    for model in audit.models:
        tested = gaps(audit, "language", "alignment", instrument=encoder, model=model)
        if tested and (first := tested[0]).clear:
            models[language_name(first.higher), language_name(first.lower)].append(model)
    for (higher, lower), names in models.items():
        yield (
            f"Under {encoder}, alignment is lower for {lower} prompts than for {higher} ones for "
            f"{_whom(audit, names)}."
        )


def quality(audit: Audit) -> list[str]:
    series = quality_series(audit)
    found = [sentence for one in series if one.measure.lead and (sentence := _quality(one))]
    return found or [NO_INTERVAL.format("image quality")] * bool(series)


def _quality(series: Series) -> str | None:
    measure, scores = series.measure, bounded(series.by_model)
    subject = f"{measure.label} ({series.origin})"
    if pair := apart(scores):
        best_first = reversed(pair) if measure.lower_is_better else pair
        better, worse = (named(model, scores[model], series.unit) for model in best_first)
        return f"{subject}: the images of {better} {measure.lead} than those of {worse}."
    if len(scores) > 1:
        whose = "the models'" if len(scores) == len(series.by_model) else "the available"
        return f"{subject}: {whose} intervals overlap, so no difference is claimed."
    for model, score in scores.items():
        return f"{subject}: {figure(score, series.unit)} for {model}; {series.direction}."
    return None
