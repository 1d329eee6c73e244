"""What a classifier's decisions depend on, from each feature's part of each row's margin."""

from collections.abc import Callable

import numpy as np

from fastlvq._core.checks import CHUNK_CELLS, Array
from fastlvq._core.threads import one_blas_thread

# A feature may serve only to cancel noise in others, and tell nothing of the class by itself. So
# this part of the importance goes by how far each feature moves the margin, rightly or not.
_MOVEMENT_PART = 0.1


@one_blas_thread()
def margin_importances(
    parts_of: Callable[[slice], Array], weights: Array, class_shares: Array, n_features: int
) -> Array:
    """Each feature's part of the covariance between the margin and the class. They sum to 1.

    A row's margin is by how much the model prefers its own class to the best other one, and
    ``parts_of`` splits that among the features. ``class_shares`` has the shares of those two
    classes for each row; weighing a row by its rival's share makes the sum a covariance.
    """
    weights = weights * class_shares[:, 1] / class_shares.sum(axis=1)
    covariance, squares = np.zeros((2, n_features))
    step = max(CHUNK_CELLS // 8 // n_features, 1)
    for rows in (slice(first, first + step) for first in range(0, len(weights), step)):
        parts = parts_of(rows)
        covariance += weights[rows] @ parts
        squares += weights[rows] @ parts**2
    mixed = (1 - _MOVEMENT_PART) * _normalised(covariance) + _MOVEMENT_PART * _normalised(squares)
    return _normalised(mixed if mixed.any() else np.ones(n_features))


def _normalised(values: Array) -> Array:
    values = values.clip(min=0)
    return values / (values.sum() or 1)
