"""Quick Euclidean quantisation of a sample into many small regions."""

import numpy as np

from fastlvq._checks import Array
from fastlvq._kmeans.solver import kmeans
from fastlvq._search.index import Search


def quantise(points: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """At most ``count`` centres, and each point's; none is empty."""
    centres = kmeans(points, None, count, rng, max_rounds=2).centres
    used, region = np.unique(Search(centres).nearest(points, n_jobs=1)[0], return_inverse=True)
    return centres[used], region
