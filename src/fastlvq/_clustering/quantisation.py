"""Quick Euclidean quantisation of a sample into many small regions."""

import math

import numpy as np

from fastlvq import backend
from fastlvq._checks import Array
from fastlvq._clustering.statistics import RegionStatistics

_EPOCHS = 4
_FIRST_RATE = 0.3
_GROWTH = 0.1


def _spread_starts(points: Array, count: int, rng: np.random.Generator) -> Array:
    """k-means++ that draws a tenth more starts at a time. There are fewer if the rows run out."""
    centres = newest = points[rng.integers(len(points))][None]
    least = np.full(len(points), np.inf)
    while len(centres) < count:
        np.minimum(least, backend.nearest(points, newest, n_jobs=1)[1], out=least)
        due = least.cumsum()
        if due[-1] == 0:
            break
        n_new = min(math.ceil(_GROWTH * len(centres)), count - len(centres))
        drawn = points[np.searchsorted(due, (1 - rng.random(n_new)) * due[-1])]
        # Of copies of one row, only the first is its own nearest.
        newest = drawn[backend.nearest(drawn, drawn, n_jobs=1)[0] == np.arange(n_new)]
        centres = np.concatenate([centres, newest])
    return centres.copy()


def quantise(points: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """At most ``count`` centres by competitive learning, and each point's; none is empty."""
    centres = _spread_starts(points, count, rng)
    for epoch in range(_EPOCHS):
        backend.train_epoch(
            points,
            None,
            centres,
            None,
            rule="competitive",
            learning_rate=_FIRST_RATE / 2**epoch,
            order=rng.permutation(len(points)),
        )
    # Steps leave each centre near the mean of its region; this puts it there.
    region = backend.nearest(points, centres, n_jobs=1)[0]
    centres = RegionStatistics.of(points, region, centres).occupied().means
    used, region = np.unique(backend.nearest(points, centres, n_jobs=1)[0], return_inverse=True)
    return centres[used], region
