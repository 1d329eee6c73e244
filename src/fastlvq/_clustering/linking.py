"""Region linking from a bounded sample and summed statistics, wherever the rows are kept."""

import math
from typing import NamedTuple

import numpy as np

from fastlvq import backend
from fastlvq._checks import Array
from fastlvq._clustering import divergences, tree, valleys
from fastlvq._clustering.quantisation import quantise
from fastlvq._clustering.space import Space
from fastlvq._clustering.statistics import RegionStatistics

DIVERGENCES = ("valley", "mahalanobis", "kl")
# Several tables grow as its square.
MAX_REGIONS = 2000
_SAMPLE_CELLS = 2**24


def sample_indices(
    n_rows: int, n_features: int, max_samples: int, rng: np.random.Generator
) -> Array:
    """The rows to quantise, ascending. Very wide data gets fewer, to bound the memory."""
    size = min(max_samples, max(_SAMPLE_CELLS // n_features, MAX_REGIONS))
    if n_rows <= size:
        return np.arange(n_rows)
    return np.sort(rng.choice(n_rows, size, replace=False))


class Regions(NamedTuple):
    """A partition of space: all that a chunk of rows needs in order to be summarised."""

    space: Space
    centres: Array

    @classmethod
    def learn(cls, sample: Array, n_regions: int, rng: np.random.Generator) -> "Regions":
        space = Space.around(sample, rng)
        return cls(space, quantise(space.enter(sample), n_regions, rng)[0])

    def summarise(self, chunk: Array) -> RegionStatistics:
        points = self.space.enter(chunk)
        region = backend.nearest(points, self.centres, n_jobs=1)[0]
        return RegionStatistics.of(points, region, self.centres)


def default_n_regions(divergence: str, n_rows: int) -> int:
    if divergence == "valley":
        return valleys.default_n_regions(n_rows)
    return math.ceil(math.sqrt(n_rows))


def link(
    divergence: str,
    statistics: RegionStatistics,
    sample: Array,
    min_cluster_size: float | None,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> tuple[Array, Array]:
    """The links that span the regions, and their divergences in ascending order."""
    if divergence == "valley":
        means = statistics.means
        linkage = tree.agglomerate(
            valleys.valley_divergences(sample, means, rng, n_jobs), "average"
        )
        closeness = backend.pairwise(means, means, n_jobs=1)
        if min_cluster_size is None:
            min_cluster_size = valleys.default_min_share(len(sample)) * statistics.counts.sum()
    else:
        if divergence == "kl":
            closeness = divergences.kullback_leibler(statistics, sample, rng, n_jobs)
        else:
            closeness = divergences.mahalanobis(statistics)
        linkage = tree.agglomerate(closeness, "single")
    return tree.spanning_links(linkage, closeness, statistics.counts, min_cluster_size or 1)


def automatic_threshold(divergence: str, heights: Array) -> float:
    if divergence == "valley":
        return valleys.significant_threshold(heights)
    return tree.widest_plateau(heights)
