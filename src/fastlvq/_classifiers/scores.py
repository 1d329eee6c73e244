"""From the distance to each class to margins and probabilities."""

import numpy as np

from fastlvq._checks import Array
from fastlvq._threads import one_blas_thread


def rival_distances(distances: Array) -> Array:
    """For each class, the least distance of any other."""
    if distances.shape[1] == 2:
        return distances[:, ::-1]
    two_least = np.partition(distances, 1, axis=1)[:, :2]
    nearest, second = two_least[:, :1], two_least[:, 1:]
    return np.where(distances == nearest, second, nearest)


def margins(distances: Array) -> Array:
    """``-μ`` for each class against its nearest rival: from -1 to 1, and positive for a winner."""
    rival = rival_distances(distances)
    with np.errstate(invalid="ignore"):
        margin = (rival - distances) / (rival + distances)
    # Both distances are zero, or one of the classes has no prototype.
    undefined = np.isnan(margin)
    margin[undefined] = (rival > distances)[undefined] * 1.0 - (rival < distances)[undefined]
    return margin


def logits(distances: Array, *, relative: bool) -> Array:
    """Zero for the nearest class, and lower by the distances' log-ratio or their difference."""
    distances = distances.astype(np.float64)
    nearest = distances.min(axis=1, keepdims=True)
    if not relative:
        return nearest - distances
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(distances == nearest, 0, np.log(nearest / distances))


def probabilities(logits: Array, temperature: float) -> Array:
    mass = np.exp(logits / temperature)
    # Rounding must not level the nearest class with another.
    mass[(mass == 1) & (logits < 0)] = 1 - 1e-15
    return mass / mass.sum(axis=1, keepdims=True)


def calibrated_temperature(logits: Array, labels: Array, weights: Array, total: float) -> float:
    """The temperature for a model that was trained on rows of the summed weight ``total``."""
    doubt = min(1 / (total / logits.shape[1] + 2), 0.25)  # Laplace's rule, for a mean class.
    with one_blas_thread():
        return _fit_temperature(logits, labels, weights, doubt)


def _fit_temperature(logits: Array, labels: Array, weights: Array, doubt: float) -> float:
    """The temperature of least log-loss, if a share ``doubt`` of the labels were the rival's.

    Training margins flatter a model, and without some doubt a separable set gives certainty.
    """
    rows = np.arange(len(labels))
    finite = np.isfinite(logits)
    own = logits[rows, labels]
    others = logits.copy()
    others[rows, labels] = -np.inf
    rival = others.max(axis=1)
    usable = np.isfinite(own) & np.isfinite(rival) & (own != rival)
    if not usable.any():
        return 1.0
    shares = weights[usable] / weights[usable].sum()
    target = shares @ (own[usable] + doubt * (rival - own)[usable].clip(max=0))
    values, present = np.where(finite, logits, 0)[usable], finite[usable]
    # The loss is convex in 1/T. Newton's steps approach its minimum from below.
    least = 1e-3 / (shares @ np.abs(rival - own)[usable])
    sharpness = least
    for _ in range(50):
        mass = np.exp(sharpness * values) * present
        mass /= mass.sum(axis=1, keepdims=True)
        weighted = mass * values
        mean = weighted.sum(axis=1)
        curvature = shares @ ((weighted * values).sum(axis=1) - mean**2)
        if not curvature > 0:
            break
        before = sharpness
        sharpness = max(before + (target - shares @ mean) / curvature, before / 2, least)
        if abs(sharpness - before) < 1e-3 * sharpness:
            break
    return float(1 / sharpness)
