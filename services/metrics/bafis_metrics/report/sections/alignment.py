"""How well images match their prompts (the paper's Figure 5), an encoder at a time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from bafis.core.phrases import listing
from bafis_metrics.measures.alignment import ENCODER_GAP, IN_ENGLISH, OWN
from bafis_metrics.measures.measure import Measure
from bafis_metrics.measures.table import MEASURES
from bafis_metrics.report.blocks import Chart, Paragraph, Section, Table, section
from bafis_metrics.report.charts.dots import Axis
from bafis_metrics.report.evidence import NO_INTERVAL, bounded, by_seed, figure, gaps
from bafis_metrics.report.grid import Column, model_grid
from bafis_metrics.report.results import AuditResults, Estimate
from bafis_metrics.wording import COSINE, SCORE, capitalised, file_stems, language_name

LANGUAGES = (
    "A low score in another language can be the encoder's fault. CLIP reads German badly, so a "
    "German drop under CLIP alone measures CLIP and not the image model. It points to the image "
    "model when a multilingual encoder such as SigLIP 2 shows it too, or when the images also "
    "score low against their English twin."
)


def alignment_section(audit: AuditResults) -> Section | None:
    encoders = [
        name
        for measure in _texts().values()
        for name in audit.distinct("instrument", measure=measure.name)
    ]
    stems = file_stems(list(dict.fromkeys(encoders)), "encoder")
    figures = [_figure(audit, encoder, stem) for stem, encoder in stems.items()]
    foreign = set(audit.distinct("language", measure="alignment")) - {"en"}
    return section(
        "alignment",
        "Prompt alignment",
        "An encoder places images and texts in one space, and the cosine between an image and a "
        "text says how well they match: higher is better. Each encoder has a scale of its own, "
        "so compare only within one figure.",
        Paragraph(LANGUAGES) if foreign else None,
        *figures,
    )


def _texts() -> dict[str, Measure]:
    """The measures, each by the text that it holds an image against."""
    return {
        "Own prompt" if name == OWN else capitalised(measure.title): measure
        for name, measure in MEASURES.items()
        if measure.section == "alignment"
    }


def _figure(audit: AuditResults, encoder: str, stem: str) -> Chart | Table | None:
    def column(measure: str, label: str) -> Column:
        def find(**split: str) -> Estimate | None:
            # Over all languages it would stand for the foreign prompts alone, unlike its row.
            pooled = len(audit.languages) > 1 and "language" not in split
            if measure == IN_ENGLISH and pooled:
                return None
            return audit.get(measure, None, None, instrument=encoder, **split)

        return Column(label, find)

    columns = [column(measure.name, label) for label, measure in _texts().items()]
    grid = model_grid(audit, columns)
    notes = filter(None, (_texts()[shown.label].meaning for shown in grid.columns))
    note = " ".join(["After Figure 5 of the BAFIS paper.", *notes])
    label = f"Mean cosine between an image and a text, under {encoder}"
    if not any(estimate.has_interval for estimate in grid.estimates):
        return grid.table(label, SCORE, note)
    question = f"How well do images match their prompts, as {encoder} sees it?"
    return grid.chart(f"alignment-{stem}", question, Axis(label, SCORE, span=()), note)


def alignment_findings(audit: AuditResults) -> list[str]:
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


def _commonest_language(audit: AuditResults, encoder: str) -> str | None:
    """Over all languages, a model that was given no German would gain from a poor reader of it."""
    if len(audit.languages) < 2:
        return None
    find = partial(audit.by_model, "alignment", instrument=encoder)
    return max(audit.languages, key=lambda code: len(bounded(find(language=code))))


def _whom(audit: AuditResults, models: Sequence[str]) -> str:
    return "every model" if len(models) == len(audit.models) > 1 else listing(models)


def _between_models(audit: AuditResults, encoder: str) -> Iterator[str]:
    tested = gaps(audit, "model", "alignment", instrument=encoder)
    if tested and (first := tested[0]).clear:
        yield (
            f"Under {encoder}, on the prompts that they share, the images of {first.higher} match "
            f"their prompts better than those of {first.lower}, by {figure(first.size, COSINE)}"
            f"{by_seed(first)}."
        )
    elif tested:
        yield (
            f"Under {encoder}, on the prompts that they share, no two models clearly differ"
            f"{by_seed(*tested)}."
        )


def _beside_reference(
    audit: AuditResults, own: Mapping[str, Estimate], reference: Mapping[str, Estimate]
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


def _language_gaps(audit: AuditResults, encoder: str) -> Iterator[str]:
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
