"""Each model's figures under one encoder, from equally many vectors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bafis.core.progress import Progress
from bafis.core.results import RESULT_SCHEMA
from bafis_metrics.measures.quality.equal_samples import SEED, occupation_clusters
from bafis_metrics.measures.quality.frechet import Gaussian, frechet_distance
from bafis_metrics.measures.quality.inception_score import inception_score
from bafis_metrics.measures.quality.kernel import kernel_distance

Matrix = NDArray[np.float32]
Figure = Mapping[str, float | None]


@dataclass(frozen=True)
class Comparison:
    instrument: str
    models: Mapping[str, pl.DataFrame]  # each one's chosen samples
    vectors: Mapping[str, Matrix]
    features: int | None  # where the logits begin, if the vectors end in any
    progress: Progress

    def stack(self, hashes: Sequence[str] | pl.Series) -> Matrix:
        return np.stack([self.vectors[image][: self.features] for image in hashes])

    def frechet(self, measure: str, real: Gaussian, reference: str) -> pl.DataFrame:
        def figure(own: pl.DataFrame) -> Figure:
            generated = Gaussian.of_features(self.stack(own["sha256"]))
            return {"estimate": frechet_distance(generated, real)}

        return self._rows(measure, "Fréchet distance", figure, reference)

    def kernel(self, real: Matrix, reference: str, generalise: bool) -> pl.DataFrame:
        def figure(own: pl.DataFrame) -> Figure:
            clusters = occupation_clusters(own).to_numpy() if generalise else None
            generated = self.stack(own["sha256"])
            return asdict(kernel_distance(generated, real, clusters=clusters, seed=SEED))

        return self._rows("kid", "Kernel distance", figure, reference)

    def inception_scores(self) -> pl.DataFrame:
        def figure(own: pl.DataFrame) -> Figure:
            logits = [self.vectors[image][self.features :] for image in own["sha256"]]
            return {"estimate": inception_score(logits, SEED)}

        return self._rows("inception_score", "Inception Score", figure, None)

    def _rows(
        self,
        measure: str,
        title: str,
        figure: Callable[[pl.DataFrame], Figure],
        reference: str | None,
    ) -> pl.DataFrame:
        common = {"measure": measure, "instrument": self.instrument, "reference": reference}
        rows = []
        with self.progress.step(title, len(self.models), "models") as advance:
            for model, own in self.models.items():
                rows.append({**common, "model": model, "n": len(own), **figure(own)})
                advance(1)
        return pl.DataFrame(rows, schema=RESULT_SCHEMA)
