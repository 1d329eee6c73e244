"""k-means++: starts that are spread over the rows."""

import math

import numpy as np

from fastlvq._checks import Array
from fastlvq._search.index import Search

# Each draw adds this share more starts, so that the passes over the rows are few.
_GROWTH = 0.2


def kmeans_plus_plus(
    rows: Array, weights: Array, count: int, rng: np.random.Generator, n_jobs: int | None = 1
) -> Array:
    """``count`` rows, each drawn by its weighted error so far; fewer if too few rows differ."""
    starts = rows[:0]
    errors, chances = np.full(len(rows), np.inf), weights
    while len(starts) < count and chances.any():
        n_new = min(math.ceil(_GROWTH * len(starts)) or 1, count - len(starts))
        due = chances.cumsum()
        drawn = rows[np.searchsorted(due, (1 - rng.random(n_new)) * due[-1])]
        nearest, new_errors = Search(drawn).nearest(rows, n_jobs=n_jobs)
        # Of copies of one row, only the first wins anything.
        useful = np.bincount(nearest, new_errors < errors, n_new) > 0
        starts = np.concatenate([starts, drawn[useful]])
        np.minimum(errors, new_errors, out=errors)
        chances = weights * errors
    return starts
