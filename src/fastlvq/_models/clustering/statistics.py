"""Weights, means and covariances of regions, as sums that add up over chunks of rows."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fastlvq._core.checks import Array
from fastlvq._kernels import regions as kernels
from fastlvq._models.clustering.reading import MAX_AXES


class RegionStatistics(NamedTuple):
    """Moments about each region's own origin, so that small far regions lose no digits.

    Past ``MAX_AXES``, each matrix of ``products`` is only its trace, in the shape (1, 1).
    """

    origins: Array
    counts: Array
    sums: Array
    products: Array

    @classmethod
    def of(cls, points: Array, weights: Array, region: Array, origins: Array) -> "RegionStatistics":
        n_regions, n_axes = origins.shape
        side = n_axes if n_axes <= MAX_AXES else 1
        moments = np.zeros(n_regions), np.zeros(origins.shape), np.zeros((n_regions, side, side))
        kernels.add_moments(points, np.ascontiguousarray(weights), region, origins, *moments)
        return cls(origins, *moments)

    def plus(self, other: "RegionStatistics") -> "RegionStatistics":
        return RegionStatistics(self.origins, *map(np.add, self[1:], other[1:]))

    def in_units_of(self, weight: float) -> "RegionStatistics":
        return RegionStatistics(self.origins, *(moment / weight for moment in self[1:]))

    def occupied(self) -> "RegionStatistics":
        return RegionStatistics(*(values[self.counts > 0] for values in self))

    @property
    def means(self) -> Array:
        return self.origins + self.sums / self.counts[:, None]

    @property
    def scatters(self) -> Array:
        """Each region's covariance times its count."""
        is_full = self.products.shape[1] == self.sums.shape[1]
        sums = self.sums if is_full else np.linalg.norm(self.sums, axis=1, keepdims=True)
        return self.products - np.einsum("ri,rj,r->rij", sums, sums, 1 / self.counts)

    @property
    def squared_errors(self) -> Array:
        """Each region's summed squared distance from its mean."""
        return np.maximum(np.einsum("rii->r", self.scatters), 0)


def region_means(points: Array, region: Array) -> Array:
    members = csr_array((np.ones(len(region)), region, np.arange(len(region) + 1)))
    return members.T @ points / np.bincount(region)[:, None]
