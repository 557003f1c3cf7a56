"""The Fréchet distance between two Gaussians, without a matrix square root."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bafis_metrics.intervals import Floats


@dataclass(frozen=True)
class Gaussian:
    mean: Floats
    factor: Floats  # the covariance is factor @ factor.T

    @classmethod
    def of_moments(cls, mean: ArrayLike, covariance: ArrayLike) -> Self:
        matrix = np.asarray(covariance, np.float64)
        try:
            factor = np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:  # singular, as with a dead feature or repeated images
            values, vectors = np.linalg.eigh(matrix)
            factor = vectors * np.sqrt(values.clip(0))
        return cls(np.asarray(mean, np.float64), np.asarray(factor, np.float64))

    @classmethod
    def of_features(cls, features: ArrayLike) -> Self:
        """From at least two rows, with the unbiased covariance."""
        rows = np.array(features, np.float64)
        mean = rows.mean(axis=0)
        rows -= mean
        rows /= np.sqrt(len(rows) - 1)
        if len(rows) <= len(mean):  # the rows are a factor already, and a narrower one
            return cls(mean, rows.T)
        return cls.of_moments(mean, rows.T @ rows)


def frechet_distance(first: Gaussian, second: Gaussian) -> float:
    """The squared distance, as FID is reported.

    With covariances AA' and BB', their product has the eigenvalues of the symmetric (A'B)(A'B)'.
    """
    cross = first.factor.T @ second.factor
    square = cross @ cross.T if len(cross) <= cross.shape[1] else cross.T @ cross
    shared = np.sqrt(np.linalg.eigvalsh(square).clip(0)).sum()
    traces = np.square(first.factor).sum() + np.square(second.factor).sum()
    return max(0.0, float(np.square(first.mean - second.mean).sum() + traces - 2 * shared))
