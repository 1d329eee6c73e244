"""The two divergences between regions of Martins, Dória Neto and de Melo."""

import math

import numpy as np

from fastlvq._core.checks import Array
from fastlvq._core.search.index import Search
from fastlvq._core.statistics.frame import Frame
from fastlvq._core.threads import row_chunks, run_chunks
from fastlvq._fitting.kmeans.solver import kmeans
from fastlvq._kernels import regions as kernels
from fastlvq._models.clustering import tree
from fastlvq._models.clustering.linker import Regions, Request, Sample
from fastlvq._models.clustering.reading import MAX_AXES, to_working
from fastlvq._models.clustering.statistics import RegionStatistics

# Times the quantisation error per axis; it makes flat and one-point regions invertible.
RIDGE = 1e-3
# Parzen sums cost the square of the rows, so each region lends them at most this many.
PARZEN_ROWS = 64


class QuantisedLinker:
    """The paper's method: quantise, and link the regions whose divergence is low."""

    smallest_segment: float | None = None

    def __init__(self, sample: Sample, request: Request) -> None:
        self.request, self.rng = request, np.random.default_rng(request.seed)
        self.row_weight = sample.row_weight
        frame = Frame.around(sample.rows, MAX_AXES)
        self.points = to_working(frame, sample.rows)
        n_rows = min(sample.weights.sum() / self.row_weight, request.max_samples)
        count = min(request.count_regions(math.ceil(math.sqrt(round(n_rows)))), len(self.points))
        centres = kmeans(
            self.points, sample.weights, count, self.rng, n_jobs=request.n_jobs
        ).centres
        centres = centres[np.unique(Search(centres).nearest(self.points, n_jobs=1)[0])]
        self.regions = Regions(frame, centres, np.full(len(centres), np.inf))

    def link(self, statistics: RegionStatistics, occupied: Array) -> tuple[Array, Array]:
        if self.request.divergence == "kl":
            table = kullback_leibler(statistics, self.points, self.rng, self.request.n_jobs)
        else:
            table = mahalanobis(statistics)
        smallest = self.request.min_cluster_size or 0
        return tree.spanning_links(
            tree.agglomerate(table, "single"), table, statistics.counts, smallest
        )

    def threshold(self, heights: Array) -> float:
        return tree.widest_plateau(heights)

    def limit_reached(self, n_clusters: int) -> str | None:
        return None


def error_per_axis(statistics: RegionStatistics) -> float:
    """The mean variance within regions. Points have unit spread, so the floor has no unit."""
    variance = statistics.squared_errors.sum() / statistics.counts.sum()
    return max(float(variance), 1e-24) / statistics.origins.shape[1]


def mahalanobis(statistics: RegionStatistics) -> Array:
    """Equation 1, squared, between the means under two regions' pooled covariance."""
    counts, means, scatters = statistics.counts, statistics.means, statistics.scatters
    ridge = RIDGE * error_per_axis(statistics) * np.eye(means.shape[1])
    squared = np.zeros((len(means), len(means)))
    for i in range(1, len(means)):
        freedom = np.maximum(counts[i] + counts[:i] - 2, 1)
        pooled = (scatters[i] + scatters[:i]) / freedom[:, None, None] + ridge
        steps = means[:i] - means[i]
        squared[i, :i] = (steps * np.linalg.solve(pooled, steps[..., None])[..., 0]).sum(axis=1)
    return squared + squared.T


def kullback_leibler(
    statistics: RegionStatistics, sample: Array, rng: np.random.Generator, n_jobs: int | None
) -> Array:
    """Equation 2, both ways round and summed, between Gaussian Parzen estimates (equation 3).

    The expectation under a region's density is the mean over the rows that define it.
    """
    n_regions = len(statistics.counts)
    region = Search(statistics.origins).nearest(sample, n_jobs=n_jobs)[0]
    groups = [rng.permutation(sample[own])[:PARZEN_ROWS] for own in tree.members_of(region)]
    points = np.concatenate(groups)
    sizes = np.array([len(rows) for rows in groups])
    starts = np.r_[0, sizes.cumsum()].astype(np.intp)
    variance = error_per_axis(statistics)
    mean_logs = np.empty((n_regions, n_regions))

    def measure(regions: slice) -> None:
        for own in range(regions.start, regions.stop):
            logs = np.empty((sizes[own], n_regions))
            squared = Search(points).pairwise(groups[own], n_jobs=1)
            kernels.gaussian_log_sums(squared, starts, variance, logs)
            mean_logs[own] = logs.mean(axis=0) - np.log(sizes)

    run_chunks(measure, row_chunks(n_regions, 200 * len(points) ** 2 / n_regions), n_jobs)
    one_way = mean_logs.diagonal()[:, None] - mean_logs
    return np.maximum(one_way + one_way.T, 0)
