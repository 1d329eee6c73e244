"""Region linking from a bounded sample and summed statistics, wherever the rows are kept."""

import math
from typing import NamedTuple

import numpy as np

from fastlvq._checks import Array
from fastlvq._clustering import divergences, tree, valleys
from fastlvq._clustering.reading import checked_chunk, to_working
from fastlvq._clustering.statistics import RegionStatistics
from fastlvq._data.frame import Frame
from fastlvq._distances.base import Distance
from fastlvq._search.index import Search
from fastlvq._sources.samples import Samples
from fastlvq._threads import one_blas_thread

DIVERGENCES = ("valley", "mahalanobis", "kl")


class Regions(NamedTuple):
    """A partition of space: all that a chunk of rows needs in order to be summarised."""

    distance: Distance
    frame: Frame
    centres: Array

    def summarise(self, samples: Samples) -> RegionStatistics:
        search = Search(self.centres)

        def task(rows: slice) -> RegionStatistics:
            points = to_working(self.frame, checked_chunk(samples, rows, self.distance))
            return RegionStatistics.of(points, search.nearest(points, n_jobs=1)[0], self.centres)

        with one_blas_thread():
            return samples.total(task, self.centres.size)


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
        closeness = Search(means).pairwise(means, n_jobs=1)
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
