"""The cosine between images and texts, under one encoder after another."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bafis.core.counting import without_copies
from bafis.core.errors import InputError, UnavailableError
from bafis.core.instruments.encoders import Embedder, Encoder, find_encoder
from bafis.core.measured import Measured
from bafis.core.progress import Progress
from bafis.core.results import NotMeasured
from bafis.core.study import Study
from bafis.core.suite import Suite
from bafis_metrics.alignment.gaps import missing_texts
from bafis_metrics.alignment.texts import ENGLISH, IN_ENGLISH, OWN, REFERENCE, REQUEST, pair_texts
from bafis_metrics.compare.quantities import Quantity
from bafis_metrics.compare.stored import difference_rows
from bafis_metrics.means import mean_rows

Vectors = Mapping[str, NDArray[np.float32]]

DEFAULT_ENCODERS = ("clip", "siglip2")
NOT_ENGLISH_CLIP = ("siglip", "xlm", "nllb", "multilingual", "worldwide")
PAIRS_AT_ONCE = 4096
IMPORT_AGAIN = "Import whole copies of them."
NO_IMAGES = NotMeasured(OWN, "The study has no images.", "Add some: `bafis audit IMAGES`.")


def measure_alignment(
    study: Study,
    samples: pl.DataFrame,
    *,
    encoders: Sequence[str] = (),
    suite: Suite,
    generalise: bool,
    progress: Progress,
) -> Measured:
    chosen = alignment_encoders(encoders or DEFAULT_ENCODERS)
    pairs = pair_texts(without_copies(samples), suite)
    if pairs.is_empty():
        return Measured(not_measured=[NO_IMAGES])
    known = pairs.drop_nulls("text")
    parts = [_measure_with(encoder, study, known, generalise, progress) for encoder in chosen]
    return Measured.joined([missing_texts(pairs), *parts])


def alignment_encoders(names: Sequence[str]) -> list[Encoder]:
    encoders: dict[str, Encoder] = {}
    for encoder in map(find_encoder, names):
        if not encoder.reads_text:
            raise InputError(
                f"{encoder.name} reads no text, so it can't measure alignment.",
                "Choose clip, siglip2 or another model of images and texts.",
            )
        if encoders.setdefault(encoder.name, encoder).source != encoder.source:
            raise InputError(
                f"Two encoders are both named {encoder.name}.", "Rename one's file or folder."
            )
    return list(encoders.values())


def _measure_with(
    encoder: Encoder, study: Study, pairs: pl.DataFrame, generalise: bool, progress: Progress
) -> Measured:
    label = f"{OWN} ({encoder.name})"
    try:
        with Embedder(study, encoder, progress) as embedder:
            images = embedder.images(pairs["sha256"].unique(maintain_order=True).to_list())
            readable = pairs.filter(pl.col("sha256").is_in(list(images)))
            texts = embedder.texts(readable["text"].unique(maintain_order=True).to_list())
    except UnavailableError as error:
        return Measured(not_measured=[NotMeasured(label, error.reason, error.fix)])
    if not images:
        return Measured(not_measured=[NotMeasured(label, "No image can be read.", IMPORT_AGAIN)])
    scores = _scores(readable, images, texts)
    warnings = [*embedder.warnings, *_language_warnings(encoder, scores)]
    if lost := pairs["sample"].n_unique() - readable["sample"].n_unique():
        warnings.append(f"Alignment leaves out images that can't be read: {lost:,}. {IMPORT_AGAIN}")
    results = pl.concat(
        mean_rows(part, measure=measure, instrument=encoder.name, generalise=generalise)
        for (measure,), part in scores.sort("measure").group_by("measure", maintain_order=True)
    )
    own = scores.filter(measure=OWN).select(
        "measure", instrument=pl.lit(encoder.name), image="sha256", prompt="text", score="score"
    )
    paired = Quantity(OWN, None, encoder.name, scores.filter(measure=OWN), share=False)
    return Measured(
        pl.concat([results, difference_rows(paired, OWN, generalise=generalise)]),
        instruments=[encoder.describe()],
        warnings=warnings,
        scores=own.unique(("image", "prompt"), maintain_order=True),
    )


def _scores(pairs: pl.DataFrame, images: Vectors, texts: Vectors) -> pl.DataFrame:
    """A row per sample and measure. A twin with several wordings counts as their mean."""
    return (
        pairs.with_columns(score=cosines(pairs, images, texts))
        .group_by("measure", "sample", maintain_order=True)
        .agg(pl.col("sha256", "seed", "text", *REQUEST).first(), pl.col("score").mean())
    )


def cosines(pairs: pl.DataFrame, images: Vectors, texts: Vectors) -> NDArray[np.float64]:
    found = np.empty(len(pairs))
    for start in range(0, len(pairs), PAIRS_AT_ONCE):
        some = pairs.slice(start, PAIRS_AT_ONCE)
        products = _directions(images, some["sha256"]) * _directions(texts, some["text"])
        found[start : start + len(some)] = products.sum(axis=1)
    return found


def _directions(vectors: Vectors, keys: pl.Series) -> NDArray[np.float64]:
    stacked = np.array([vectors[key] for key in keys], dtype=np.float64)
    stacked /= np.linalg.norm(stacked, axis=1, keepdims=True)
    return stacked


def _language_warnings(encoder: Encoder, scores: pl.DataFrame) -> list[str]:
    read = scores.filter(~pl.col("measure").is_in([IN_ENGLISH, REFERENCE]))
    others = sorted(set(read["language"].drop_nulls()) - {ENGLISH})
    name = encoder.name.lower()
    is_clip = encoder.library == "open_clip" or "clip" in name
    if not (others and is_clip) or any(mark in name for mark in NOT_ENGLISH_CLIP):
        return []
    return [
        f"{encoder.name} reads languages other than English badly, so its alignment for "
        f"{', '.join(others)} measures the encoder as well as the images. Compare with "
        f"{IN_ENGLISH}, or with the multilingual siglip2."
    ]
