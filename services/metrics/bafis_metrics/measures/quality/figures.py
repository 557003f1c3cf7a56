"""Each model's figures under one encoder."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from bafis.core.progress import Progress
from bafis.core.results import RESULT_SCHEMA, SPLIT_KEYS
from bafis_metrics.measures.means import mean_rows
from bafis_metrics.measures.quality.statistics import (
    Gaussian,
    frechet_distance,
    inception_score,
    kernel_distance,
)

SEED = 0
FEWEST = 2
# Below Inception's number of features, its covariance can't have full rank.
SMALL_SAMPLE = 2048

Matrix = NDArray[np.float32]
Fields = Mapping[str, float | None]
Vectors = Mapping[str, Matrix]


def equal_samples(samples: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Equally many images of each model, since the Fréchet distance falls as a sample grows.

    Only of the models with at least two. The order of importing plays no part.
    """
    ordered = samples.sort("model", "sha256", "occupation", "prompt")
    models = [own for own in ordered.partition_by("model") if len(own) >= FEWEST]
    size = min(map(len, models), default=0)
    return {
        own["model"][0]: own[np.sort(np.random.default_rng(SEED).permutation(len(own))[:size])]
        for own in models
    }


def size_warnings(samples: pl.DataFrame, size: int) -> list[str]:
    warnings = []
    if size < SMALL_SAMPLE:
        warnings.append(
            f"Image quality rests on only {size:,} images a model. At this size Fréchet distances "
            "come out too high and the Inception Score too low: compare the models with each "
            "other, not with published figures, and prefer KID."
        )
    counts = dict(samples.group_by("model").len().sort("model").iter_rows())
    if 2 * size < max(counts.values()):
        smallest = next(model for model, count in counts.items() if count == size)
        warnings.append(
            f"Image quality compares models at equal size, and {smallest} has only {size:,} "
            f"images where another has {max(counts.values()):,}. More images of {smallest} "
            "would sharpen every model's figure."
        )
    return warnings


@dataclass(frozen=True)
class ModelVectors:
    instrument: str
    models: Mapping[str, pl.DataFrame]  # each one's chosen samples
    vectors: Vectors
    features: int | None  # where the logits begin, if the vectors end in any
    progress: Progress

    def stack(self, hashes: Sequence[str] | pl.Series) -> Matrix:
        return np.stack([self.vectors[image][: self.features] for image in hashes])

    def frechet(self, measure: str, real: Gaussian, reference: str) -> pl.DataFrame:
        def figure(own: pl.DataFrame) -> Fields:
            generated = Gaussian.of_features(self.stack(own["sha256"]))
            return {"estimate": frechet_distance(generated, real)}

        return self._rows(measure, "Fréchet distance", figure, reference)

    def kernel(self, real: Matrix, reference: str, generalise: bool) -> pl.DataFrame:
        def figure(own: pl.DataFrame) -> Fields:
            # The occupation, else the prompt; an image with neither stands alone.
            cluster = pl.coalesce("occupation", "prompt", "sha256").rank("dense")
            clusters = own.select(cluster).to_series().to_numpy() if generalise else None
            generated = self.stack(own["sha256"])
            return asdict(kernel_distance(generated, real, clusters=clusters, seed=SEED))

        return self._rows("kid", "Kernel distance", figure, reference)

    def inception_scores(self) -> pl.DataFrame:
        def figure(own: pl.DataFrame) -> Fields:
            logits = [self.vectors[image][self.features :] for image in own["sha256"]]
            return {"estimate": inception_score(logits, SEED)}

        return self._rows("inception_score", "Inception Score", figure, None)

    def _rows(
        self,
        measure: str,
        title: str,
        figure: Callable[[pl.DataFrame], Fields],
        reference: str | None,
    ) -> pl.DataFrame:
        common = {"measure": measure, "instrument": self.instrument, "reference": reference}
        rows = []
        with self.progress.step(title, len(self.models), "models") as advance:
            for model, own in self.models.items():
                rows.append({**common, "model": model, "n": len(own), **figure(own)})
                advance(1)
        return pl.DataFrame(rows, schema=RESULT_SCHEMA)


def mean_cosine_distance(vectors: ArrayLike) -> float:
    """Over all pairs of at least two rows, in linear time."""
    rows = np.asarray(vectors, np.float64)
    units = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(np.finfo(np.float64).tiny)
    return float(np.square(units - units.mean(axis=0)).sum() / (len(units) - 1))


def repeated_prompts(samples: pl.DataFrame) -> pl.DataFrame:
    """A row, with a list in `sha256`, for each prompt that a model drew at least twice."""
    # Occupation, language and group name one prompt even where its text is not at hand.
    place = pl.concat_str("occupation", "language", "group", separator="/")
    return (
        samples.with_columns(prompt=pl.coalesce("prompt", place))
        .drop_nulls("prompt")
        .group_by(*SPLIT_KEYS, "prompt", maintain_order=True)
        .agg("sha256")
        .filter(pl.col("sha256").list.len() > 1)
    )


def diversity_rows(
    prompts: pl.DataFrame, vectors: Vectors, *, instrument: str, generalise: bool
) -> pl.DataFrame:
    """Each prompt is one observation, since the pairs within it are not independent."""

    def means(scores: pl.Series) -> pl.DataFrame:
        frame = prompts.drop("sha256").with_columns(score=scores.cast(pl.Float64))
        return mean_rows(frame, measure="diversity", instrument=instrument, generalise=generalise)

    images = prompts["sha256"]
    distances = [mean_cosine_distance([vectors[image] for image in drawn]) for drawn in images]
    # `n` counts images: a split's prompts times their mean size.
    counted = (pl.col("estimate") * pl.col("n")).round().cast(pl.Int64)
    sizes = means(images.list.len()).select(*SPLIT_KEYS, n=counted)
    rows = means(pl.Series(distances)).with_columns(pl.col("low", "high").clip(0, 2))
    joined = rows.drop("n").join(sizes, on=SPLIT_KEYS, nulls_equal=True, maintain_order="left")
    return joined.select(rows.columns)
