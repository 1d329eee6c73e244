"""Region linking from a bounded sample and summed statistics, wherever the rows are kept."""

import functools
import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastlvq._core.checks import Array
from fastlvq._core.threads import one_blas_thread
from fastlvq._input.samples import Source
from fastlvq._models.clustering import reading
from fastlvq._models.clustering.bayes import Gaussians
from fastlvq._models.clustering.divergences import QuantisedLinker
from fastlvq._models.clustering.linker import Linker, Request, Sample
from fastlvq._models.clustering.observations import merge_copies
from fastlvq._models.clustering.statistics import RegionStatistics
from fastlvq._models.clustering.totals import Totals, add_up, far_groups
from fastlvq._models.clustering.valleys import ValleyLinker

DIVERGENCES: dict[str, Callable[[Sample, Request], Linker]] = {
    "valley": ValleyLinker,
    "mahalanobis": QuantisedLinker,
    "kl": QuantisedLinker,
}


class LinkedRegions(NamedTuple):
    """``links`` span the regions, and ``heights`` are their divergences, in ascending order."""

    linker: Linker
    statistics: RegionStatistics
    gaussians: Gaussians
    links: Array
    heights: Array
    sample: Sample


def link_regions(source: Source, request: Request) -> LinkedRegions:
    n_rows = source.reduce(functools.partial(reading.count_rows, request.distance), operator.add)
    if not n_rows:
        raise ValueError("Every sample weight is zero, but at least one must be positive.")
    rows, weights = reading.draw_sample(source, n_rows, request.max_samples, request.seed)
    drawn = Sample(*merge_copies(request.distance._reduced(rows), weights), len(rows) / n_rows)

    def place(sample: Sample) -> tuple[Linker, Totals]:
        linker = DIVERGENCES[request.divergence](sample, request)
        job = functools.partial(add_up, request.distance, linker.regions)
        return linker, source.reduce(job, Totals.plus)

    with one_blas_thread():
        linker, totals = place(drawn)
        missed = far_groups(totals, linker.regions, request)
        if drawn.share < 1 and missed.any():
            rows = np.concatenate([drawn.rows, totals.far_rows[missed]])
            weights = np.concatenate([drawn.weights, totals.far_weights[missed]])
            linker, totals = place(Sample(*merge_copies(rows, weights), drawn.share))
        statistics = totals.statistics.occupied()
        counted = statistics.in_units_of(linker.row_weight)
        links, heights = linker.link(counted, totals.statistics.counts > 0)
        return LinkedRegions(linker, statistics, Gaussians.of(counted), links, heights, drawn)
