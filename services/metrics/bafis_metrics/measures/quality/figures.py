"""Each model's figures under one encoder."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import comb

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from bafis.core.progress import Progress
from bafis.core.results import RESULT_SCHEMA, SPLIT_KEYS
from bafis_metrics.compare.pairing import Quantity
from bafis_metrics.measures.differences import (
    MODEL_DIFFERENCE,
    difference_rows,
    family_level,
    tested_pairs,
)
from bafis_metrics.measures.means import mean_rows
from bafis_metrics.measures.quality.statistics import (
    Gaussian,
    KernelDistance,
    frechet_distance,
    inception_score,
    kernel_distance,
    kernel_margin,
)

SEED = 0
FEWEST = 2
# Below Inception's number of features, its covariance can't have full rank.
SMALL_SAMPLE = 2048

Matrix = NDArray[np.float32]
Fields = Mapping[str, float | None]
Vectors = Mapping[str, Matrix]

# The occupation, else the prompt; an image with neither stands alone.
CLUSTER = pl.coalesce("occupation", "prompt", "sha256")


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
        distances: dict[str, KernelDistance] = {}

        def figure(own: pl.DataFrame) -> Fields:
            clusters = _numbers(own, CLUSTER) if generalise else None
            generated = self.stack(own["sha256"])
            found = kernel_distance(generated, real, clusters=clusters, seed=SEED)
            distances[own["model"][0]] = found
            return {"estimate": found.estimate, "low": found.low, "high": found.high}

        rows = self._rows("kid", "Kernel distance", figure, reference)
        common = {"measure": MODEL_DIFFERENCE, "attribute": "kid", "reference": reference}
        gaps = [common | gap for gap in self._kernel_gaps(distances, generalise)]
        return pl.concat([rows, pl.DataFrame(gaps, schema=RESULT_SCHEMA)])

    def _kernel_gaps(
        self, distances: Mapping[str, KernelDistance], generalise: bool
    ) -> Iterator[dict[str, object]]:
        # Two models' images of one prompt and seed are one draw, and any other image its own.
        request = ("occupation", "language", "group", "prompt", "seed")
        twins = pl.struct(*request, place=pl.int_range(pl.len()).over("model", *request))
        for own, other in tested_pairs({name: d.estimate for name, d in distances.items()}):
            a, b = distances[other], distances[own]
            both = pl.concat([self.models[other], self.models[own]])
            units = _numbers(both, CLUSTER if generalise else twins)
            margin = kernel_margin(a.parts, b.parts, units, family_level(comb(len(distances), 2)))
            gap = b.estimate - a.estimate
            row = {"instrument": self.instrument, "model": own, "value": other, "estimate": gap}
            ends = {"low": gap - margin, "high": gap + margin} if margin else {}
            yield {**row, **ends, "n": len(self.models[own])}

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


def _numbers(samples: pl.DataFrame, label: pl.Expr) -> NDArray[np.uint32]:
    return samples.select(label.rank("dense")).to_series().to_numpy()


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
    scored = prompts.drop("sha256").with_columns(score=pl.Series(distances))
    paired = Quantity("diversity", None, instrument, scored, share=False)
    gaps = difference_rows(paired, "diversity", generalise=generalise)
    return pl.concat([joined.select(rows.columns), gaps])
