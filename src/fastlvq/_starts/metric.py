"""The metric that training starts from, and the one that its penalty draws towards."""

import math

import numpy as np

from fastlvq._checks import Array
from fastlvq._data.frame import principal_axes
from fastlvq._distances.learned import Learned, LocalMatrix, Projecting, Relevance
from fastlvq._training.plan import Fitted


def resting_metric(
    distance: Learned, rank: int, rows: Array, weights: Array, prototypes: Array, labels: Array
) -> Learned:
    """The Euclidean distance, on ``rank`` axes, as a bound metric in working coordinates."""
    m, d = prototypes.shape
    if isinstance(distance, Relevance):
        return Relevance(np.ones(d))._bind(m, d)
    assert isinstance(distance, Projecting)
    bound = distance._replace(rank=min(rank, d), omega=None)._bind(m, d, labels)
    axes = np.eye(d) if rank >= d else leading_directions(rows, weights, prototypes, rank)
    return bound._with_parameters(np.tile(axes, (len(bound._stack), 1)))


def leading_directions(rows: Array, weights: Array, prototypes: Array, rank: int) -> Array:
    """``rank`` orthonormal rows for a matrix of limited rank to start from.

    They are the principal axes of the data and the prototypes together, weighted alike, so that
    both the spread of the data and what separates the classes are in view.
    """
    parts = rows * np.sqrt(weights)[:, None], prototypes - prototypes.mean(axis=0)
    axes = principal_axes(np.vstack([part / (np.linalg.norm(part) or 1) for part in parts]))[:rank]
    return np.vstack([axes, np.eye(rank - len(axes), rows.shape[1])])


def aligned_with(at_rest: Learned, values: Array, basis: Array | None) -> Learned:
    """A metric for the standardised features, in the resting one's coordinates, size and pose.

    Neither size nor pose changes a prediction, but the penalty sees both.
    """
    values = values if basis is None else values @ basis.T
    if not values.any():
        return at_rest
    if not isinstance(at_rest, Projecting):
        return at_rest._with_parameters(values / values.mean())
    stack = values.reshape(-1, *values.shape[-2:])
    left, _, right = np.linalg.svd(at_rest._stack @ stack.swapaxes(1, 2), full_matrices=False)
    turned = (left @ right @ stack).reshape(-1, stack.shape[-1])
    return at_rest._with_parameters(turned * math.sqrt(len(turned) / np.vdot(turned, turned)))


def carried_over(earlier: Fitted, at_rest: Learned, labels: Array, varies: Array) -> Array:
    """An earlier metric, with room for features that have begun to vary and for new classes."""
    if earlier.metric is None or type(earlier.distance) is not type(at_rest):
        raise ValueError(
            f"A model that was fitted under {earlier.distance!r} cannot go on under a "
            f"{type(at_rest).__name__}."
        )
    metric = earlier.metric.astype(np.float64)
    woken = np.flatnonzero(varies & ~metric.reshape(-1, len(varies)).any(axis=0))
    if isinstance(at_rest, Relevance):
        metric[woken] = 1 / len(varies)
        return metric
    # The last rows of a canonical Ω are its weakest.
    metric[..., -1 - np.arange(len(woken)) % metric.shape[-2], woken] = len(varies) ** -0.5
    if not isinstance(at_rest, LocalMatrix):
        return metric
    assert isinstance(earlier.distance, LocalMatrix)
    stack = np.repeat(metric[:1], len(at_rest._stack), axis=0)
    known = np.isin(labels, earlier.labels)
    stack[at_rest._groups(len(labels))[known]] = metric[earlier.distance._groups(known.sum())]
    return stack
