"""What a way of placing and linking regions is given, and what it must offer."""

from typing import NamedTuple, Protocol

from fastlvq._core.checks import Array
from fastlvq._core.distances.base import Distance
from fastlvq._core.statistics.frame import Frame
from fastlvq._models.clustering.observations import are_counts
from fastlvq._models.clustering.reading import MAX_REGIONS
from fastlvq._models.clustering.statistics import RegionStatistics

_REGIONS_PER_CLUSTER = 4


class Request(NamedTuple):
    """The estimator's checked parameters. None stands for "auto"."""

    divergence: str
    distance: Distance
    n_regions: int | None
    n_clusters: int | None
    min_cluster_size: int | None
    max_samples: int
    seed: int
    n_jobs: int | None

    def count_regions(self, usual: int) -> int:
        wanted = max(usual, _REGIONS_PER_CLUSTER * (self.n_clusters or 1))
        return self.n_regions or min(wanted, MAX_REGIONS)


class Sample(NamedTuple):
    """Distinct rows with their summed weights, and the share of all rows that they were."""

    rows: Array
    weights: Array
    share: float

    @property
    def row_weight(self) -> float:
        """The weight of one row. Whole numbers are counts; other weights are only relative."""
        return 1.0 if are_counts(self.weights) else float(self.weights.mean())


class Regions(NamedTuple):
    """A partition of space by the nearest of ``centres``, which are in working coordinates.

    A row further from its centre than that region's ``reach`` counts as if it lay at that distance.
    """

    frame: Frame
    centres: Array
    reach: Array


class Linker(Protocol):
    """It is made from a ``Sample`` and a ``Request``, and places the regions then."""

    regions: Regions
    #: The weight that counts as one row in the statistics.
    row_weight: float
    #: The least weight of a segment, or None if the tree is always cut as it is.
    smallest_segment: float | None

    def link(self, statistics: RegionStatistics, occupied: Array) -> tuple[Array, Array]:
        """Links that span the ``occupied`` regions, and their divergences in ascending order."""

    def threshold(self, heights: Array) -> float:
        """The automatic threshold."""

    def limit_reached(self, n_clusters: int) -> str | None:
        """A warning, if a limit may be why no more clusters were found."""
