"""A Bayes classifier with one Gaussian for each region."""

from typing import NamedTuple

import numpy as np

from fastlvq._core.checks import Array
from fastlvq._core.search.index import Search
from fastlvq._kernels import regions as kernels
from fastlvq._models.clustering.statistics import RegionStatistics

# A round region says less about where its rows lie, so more of those are asked.
NEARBY_REGIONS, NEARBY_ROUND_REGIONS = 8, 32
_PRIOR_ROWS = 4.0
_BLUR = 1.0
# A round region is taken to fill so many dimensions. Wide rows vary in far fewer than they have
# features, and counting them all would give each row to a single region with false certainty.
ROUND_AXES = 4


class Posterior(NamedTuple):
    regions: Array
    shares: Array
    log_densities: Array
    labels: Array

    def by_cluster(self, region_labels: Array, n_clusters: int) -> Array:
        n_rows = len(self.labels)
        cells = np.arange(n_rows)[:, None] * n_clusters + region_labels[self.regions]
        summed = np.bincount(cells.ravel(), self.shares.ravel(), n_rows * n_clusters)
        return np.minimum(summed, 1.0).reshape(n_rows, n_clusters)


class Gaussians(NamedTuple):
    """``whiteners`` are inverse Cholesky factors; ``log_weights`` include the normalisation.

    A whitener of the shape (1, 1) holds for every axis.
    """

    means: Array
    whiteners: Array
    log_weights: Array

    @classmethod
    def of(cls, statistics: RegionStatistics) -> "Gaussians":
        counts, means = statistics.counts, statistics.means
        side = statistics.products.shape[1]
        n_axes = side if side == means.shape[1] else ROUND_AXES
        # A few rows say little about a shape, so all regions start from a ball that suits the
        # distance to their neighbour. It also keeps a lone row's density low.
        spacing = Search(means).k_nearest(means, 2, n_jobs=1)[1][:, 1] if len(means) > 1 else 1.0
        prior = _PRIOR_ROWS * np.maximum(spacing, 1e-60) / 6
        # A region is a tile cut from a smooth density; blurred tiles overlap as they should.
        isotropic = (prior + _BLUR * (prior + statistics.squared_errors)) / n_axes
        covariances = statistics.scatters * (side / n_axes) + isotropic[:, None, None] * np.eye(
            side
        )
        factors = np.linalg.cholesky(covariances / (counts + _PRIOR_ROWS)[:, None, None])
        log_volumes = np.log(np.einsum("rii->ri", factors) * np.sqrt(2 * np.pi)).sum(axis=1)
        whiteners = np.ascontiguousarray(np.linalg.inv(factors))
        return cls(means, whiteners, np.log(counts / counts.sum()) - n_axes / side * log_volumes)

    @property
    def n_axes(self) -> int:
        """The dimensions in which the density is taken."""
        return self.means.shape[1] if self.whiteners.shape[1] == self.means.shape[1] else ROUND_AXES

    def posterior(self, points: Array, region_labels: Array) -> Posterior:
        return self._posterior(points, self._nearby(points), region_labels)

    def labels(self, points: Array, region_labels: Array) -> Array:
        """The posterior's labels. It is needed only where the nearby regions differ in theirs."""
        nearby = self._nearby(points)
        offered = region_labels[nearby]
        labels = offered[:, 0].copy()
        mixed = (offered != labels[:, None]).any(axis=1)
        labels[mixed] = self._posterior(points[mixed], nearby[mixed], region_labels).labels
        return labels

    def _nearby(self, points: Array) -> Array:
        k = NEARBY_REGIONS if self.n_axes == self.means.shape[1] else NEARBY_ROUND_REGIONS
        return Search(self.means).k_nearest(points, min(k, len(self.means)), n_jobs=1)[0]

    def _posterior(self, points: Array, nearby: Array, region_labels: Array) -> Posterior:
        result = Posterior(
            nearby, np.empty(nearby.shape), np.empty(len(points)), np.empty(len(points), np.intp)
        )
        kernels.posteriors(points, nearby, *self, region_labels, *result[1:])
        return result
