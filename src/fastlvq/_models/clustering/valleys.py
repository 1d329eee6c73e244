"""The default divergence: the evidence of a valley, a bottleneck or a gap between two groups."""

import math

import numpy as np

from fastlvq._core.checks import Array
from fastlvq._core.statistics.frame import Frame
from fastlvq._kernels.valleys import merge_groups
from fastlvq._models.clustering import segments, tree
from fastlvq._models.clustering.borders import CLEAR, SIGNIFICANT, border_heights
from fastlvq._models.clustering.graph import FAR, N_NEIGHBOURS, SMALLEST_CLUSTER, NeighbourGraph
from fastlvq._models.clustering.linker import Regions, Request, Sample
from fastlvq._models.clustering.measures import measure_regions
from fastlvq._models.clustering.observations import observations
from fastlvq._models.clustering.reading import MAX_REGIONS, to_working
from fastlvq._models.clustering.statistics import RegionStatistics

# docs/clustering.md says what each constant means, and docs/measurements.md what it earns.
RULE = {
    "valley_weight": 2.25,
    "chance": 2.0,
    "peak_step": 1.8,
    "gap_weight": 0.45,
    "gap_step": 0.2,
    "least_roughness": 0.04,
    "bottleneck_weight": 5.0,
    "flat_cut": 0.18,
    "deep_cut": 2 / 3,
    "few_points": 15.0,
    "smooth_cut": 0.43,
    "inner_reach": 3.0,
    "inner_points": 100.0,
    "level": 5.5,
    "stretch_in_order": 5.0,
    "clear": CLEAR,
}


class ValleyLinker:
    """Regions grow on the neighbour graph, and are merged there, weakest evidence first."""

    def __init__(self, sample: Sample, request: Request) -> None:
        self.request, self.share = request, sample.share
        most = max(request.max_samples, len(sample.rows))
        rows = observations(sample.rows, sample.weights, most)
        frame = Frame.around(rows, rows.shape[1])
        self.points, n = to_working(frame, rows), len(rows)
        self.row_weight = float(sample.weights.sum()) / n
        self.smallest = float(min(SMALLEST_CLUSTER, n // 4))
        least = (request.min_cluster_size or 0.0) * sample.row_weight
        self.smallest_segment: float | None = least
        self.least_weight = least / self.row_weight
        if request.min_cluster_size is not None:
            self.smallest = max(
                self.least_weight * sample.share, min(self.least_weight, self.smallest)
            )
        self.is_forced, self.borders = False, np.zeros((1, 1))
        self.regions = Regions(frame, self.points.mean(axis=0, keepdims=True), np.array([np.inf]))
        if n > 1:
            self._grow(frame, request.count_regions(default_n_regions(n)))

    def _grow(self, frame: Frame, n_regions: int) -> None:
        n_jobs = self.request.n_jobs
        graph = NeighbourGraph.of(self.points, self.smallest, n_jobs)
        region, self.is_forced = graph.regions(n_regions, self.request.n_regions or MAX_REGIONS)
        self.points = graph.points
        if not region.any():
            return
        measures = measure_regions(graph, region, n_jobs)
        merges = merge_groups(measures, {**RULE, "smallest": self.smallest})
        self.borders = border_heights(measures, *merges)
        widths = np.hypot(
            np.sqrt(measures.scatters / measures.sizes), measures.lengths / measures.sizes
        )
        self.regions = Regions(frame, measures.means, FAR * np.maximum(widths, np.median(widths)))

    def link(self, statistics: RegionStatistics, occupied: Array) -> tuple[Array, Array]:
        means, sizes = statistics.means, statistics.counts
        borders = self.borders[np.ix_(occupied, occupied)]
        parts, clear = (
            np.unique(joined.argmax(axis=1), return_inverse=True)[1]
            for joined in (borders == 0, borders < np.inf)
        )
        above = segments.between_groups(means, clear)
        lowest = borders.max(where=borders < np.inf, initial=SIGNIFICANT + CLEAR)
        above *= lowest / above.min(where=above > 0, initial=1)
        heights = np.select(
            [borders == 0, borders < np.inf],
            [segments.within_clouds(means, sizes, parts), borders],
            np.maximum(above, lowest),
        )
        # The merging has already seen to the automatic size, which is one of points in the sample.
        return tree.links_of(heights, means, sizes, self.least_weight)

    def threshold(self, heights: Array) -> float:
        return SIGNIFICANT

    def limit_reached(self, n_clusters: int) -> str | None:
        n_regions = len(self.regions.centres)
        if self.is_forced and n_clusters > n_regions / 2:
            way_out = "Raise n_regions." if n_regions < MAX_REGIONS else "Cluster X in parts."
            return f"X falls into more groups than {n_regions:,} regions can keep apart. {way_out}"
        if self.share < 1 and n_clusters > len(self.points) / (N_NEIGHBOURS / 2):
            return (
                f"The sample of {len(self.points):,} rows holds so few of each of the "
                f"{n_clusters:,} clusters that others may have been missed. Raise max_samples."
            )
        return None


def default_n_regions(n_points: int) -> int:
    """Regions are only the pixels of the result, so they can be very fine."""
    return max(min(n_points, 8), int(min(n_points / 4, 4 * math.sqrt(n_points))))
