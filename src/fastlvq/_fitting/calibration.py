"""The few numbers that are fitted after a model's training, so that its answers come true.

Every model does that through ``calibrate``, under its outcome's own loss. A table model adjusts
its scores directly, and a classifier of vectors adjusts the link from its distances.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastlvq._core.checks import Array
from fastlvq._core.threads import one_blas_thread
from fastlvq._fitting.link import Link, trust_in
from fastlvq._fitting.solvers.lbfgs import minimise_function
from fastlvq._input.outcomes.base import Outcome
from fastlvq._input.outcomes.classes import Classes

# This penalty keeps a few rows that happen to be separable from making a table model certain.
_CAUTION = 2.0
_LEAST_FACTOR, _MOST_FACTOR = 0.02, 5.0
# Two numbers need no larger a table of rows and classes, whatever the size of the data.
_TABLE_CELLS = 2**16
_LEAST_ROWS = 500
# The search starts at this temperature, and stays within this logarithm of it.
_FIRST_TEMPERATURE = 0.2
_LOG_RANGE = 10.0
_FAR = 1e4


class Adjusted(NamedTuple):
    """The scores at a point, and a penalty on that point."""

    scores: Array
    penalty: float
    #: The gradient of the whole cost by the point, given that of the mean loss by the scores.
    gradient: Callable[[Array], Array]


def cost(
    point: Array,
    adjust: Callable[[Array], Adjusted],
    outcome: Outcome,
    weights: Array,
    dispersion: float = 1.0,
) -> tuple[float, Array]:
    scores, penalty, gradient = adjust(point)
    (losses, slopes), shares = outcome.loss(scores, weights), weights / weights.sum() / dispersion
    return shares @ losses + penalty, gradient(slopes * shares[:, None])


@one_blas_thread()
def calibrate(
    adjust: Callable[[Array], Adjusted],
    outcome: Outcome,
    weights: Array,
    start: Array,
    bounds: tuple[ArrayLike, ArrayLike] = (-_FAR, _FAR),
    dispersion: float = 1.0,
) -> Array:
    """The point at which the adjusted scores have the least mean loss, with its penalty.

    A sine keeps it within the bounds. SciPy's bounded search would add a quarter to a small fit.
    """
    middle, reach = np.add(*bounds) / 2, np.subtract(*bounds) / -2

    def bounded(free: Array) -> tuple[float, Array]:
        point = middle + reach * np.sin(free / reach)
        value, gradient = cost(point, adjust, outcome, weights, dispersion)
        return value, gradient * np.cos(free / reach)

    first = reach * np.arcsin((start - middle) / reach)
    best = minimise_function(bounded, first, 50, 1e-7, lambda *_: False)[0]
    return middle + reach * np.sin(best / reach)


def blend(
    base: Array, departures: Array, outcome: Outcome, weights: Array, dispersion: float
) -> Array:
    """The factors in ``base + departures @ factors``. They should sum to about 1."""
    caution, count = _CAUTION / weights.sum(), departures.shape[2]

    def adjust(factors: Array) -> Adjusted:
        stray = math.log(factors.sum())
        return Adjusted(
            base + departures @ factors,
            caution * stray**2,
            lambda slopes: np.tensordot(slopes, departures, 2) + 2 * caution * stray / sum(factors),
        )

    bounds = [0.0] * (count - 1) + [_LEAST_FACTOR], _MOST_FACTOR
    return calibrate(adjust, outcome, weights, np.full(count, 1 / count), bounds, dispersion)


def intercepts(scores: Array, outcome: Outcome, weights: Array) -> Array:
    """What to add to each group's scores, so that the mean answer is the mean outcome."""
    caution = _CAUTION / weights.sum()

    def adjust(shifts: Array) -> Adjusted:
        penalty = caution * float(shifts @ shifts) / 2
        return Adjusted(scores + shifts, penalty, lambda slopes: slopes.sum(0) + caution * shifts)

    return calibrate(adjust, outcome, weights, np.zeros(scores.shape[1]))


def calibration_rows(n_rows: int, n_classes: int) -> Array:
    most = max(_TABLE_CELLS // n_classes, _LEAST_ROWS)
    return np.sort(np.random.default_rng(0).choice(n_rows, min(most, n_rows), replace=False))


def calibrated(
    link: Link,
    distances: Array,
    labels: Array,
    weights: Array,
    size: float,
    evidence: Array | None = None,
    *,
    fit_biases: bool = False,
) -> Link:
    """The link of least log-loss on these rows, of a training set that is worth ``size`` rows.

    The biases are one multiple of the logarithms of the classes' shares, so equal classes get none.
    """
    distances, weights = distances.astype(np.float64), weights / weights.sum()
    # Where each row lies on a prototype, only the farther ones tell a scale.
    farthest = distances.max(where=np.isfinite(distances), initial=0)
    typical = max(float(weights @ distances.min(axis=1)), 1e-9 * farthest) or 1.0
    link = dataclasses.replace(link, typical=typical)
    if np.isfinite(distances).sum(axis=1).min() < 2:
        return link
    logits = LinkLogits(link, distances, size, evidence, fit_biases)
    outcome, most = logits.smoothed(labels), np.array([_LOG_RANGE, _FAR])
    log_sharpness, multiple = calibrate(logits, outcome, weights, np.zeros(2), (-most, most))
    temperature = _FIRST_TEMPERATURE * math.exp(-log_sharpness)
    biases = multiple * typical * logits.rarity
    return dataclasses.replace(
        link,
        temperature=temperature * (typical if link.exponential else 1),
        biases=biases - biases.min() if biases.any() else link.biases,
    )


@dataclasses.dataclass(frozen=True, eq=False)
class _Smoothed(Classes):
    """``moved`` is taken from each row's true probabilities, of shape (rows, classes)."""

    moved: Array

    def loss(self, scores: Array, weights: Array) -> tuple[Array, Array]:
        losses, slopes = super().loss(scores, weights)
        return losses + np.einsum("rc,rc->r", self.moved, scores), slopes + self.moved


class LinkLogits:
    """As a function of the logarithm of the sharpness ``1 / T``, and the multiple in the biases."""

    def __init__(
        self, link: Link, distances: Array, size: float, evidence: Array | None, fit_biases: bool
    ) -> None:
        assert link.class_shares is not None
        # Classes without prototypes take no part, and rows go along the fast axis.
        self.present = present = np.isfinite(distances).any(axis=0)
        log_shares = np.log(np.where(present, link.class_shares, link.class_shares.max()))
        self.rarity = _FIRST_TEMPERATURE * (log_shares.max() - log_shares) * fit_biases
        self.size, self.shifts = size, self.rarity[present, None]
        floor = link.floor(distances, evidence).T / link.typical
        self.floor = None if link.exponential else np.maximum(floor, 1e-12)
        biased = distances if link.biases is None else distances + link.biases
        self.distances = np.ascontiguousarray(biased.T[present] / link.typical).clip(max=1e15)
        self.trust = 1.0 if evidence is None else trust_in(evidence).T
        self.prior = (1 - self.trust) * log_shares[present, None]

    def smoothed(self, labels: Array) -> Classes:
        """Training margins are optimistic, and a separable set would give certainty. So the label
        of each row that the model gets right moves towards its nearest rival, by Laplace's rule."""
        own, rows = (np.cumsum(self.present) - 1)[labels], np.arange(len(labels))
        others, moved = self.distances.copy(), np.zeros(self.distances.shape[::-1])
        others[own, rows] = np.inf
        right = others.min(axis=0) > self.distances[own, rows]
        smoothing = right * min(1 / (self.size / len(others) + 2), 0.25)
        moved[rows, others.argmin(axis=0)], moved[rows, own] = -smoothing, smoothing
        return _Smoothed(np.flatnonzero(self.present), own, moved)

    def __call__(self, point: Array) -> Adjusted:
        sharpness, multiple = math.exp(point[0]) / _FIRST_TEMPERATURE, point[1]
        biased = self.distances + multiple * self.shifts
        gaps = biased - biased.min(axis=0)
        scale = -sharpness * self.trust
        own = scale * (gaps if self.floor is None else np.log1p(gaps / self.floor))
        # A standard normal prior on the logits' shift, over the logarithms of the shares.
        pull = math.exp(2 * point[0]) / self.size * multiple

        def gradient(slopes: Array) -> Array:
            by_multiple = pull
            if self.shifts.any():
                moves = scale * (self.shifts - self.shifts[biased.argmin(axis=0), 0])
                moves = moves if self.floor is None else moves / (gaps + self.floor)
                by_multiple += np.einsum("rc,cr", slopes, moves)
            return np.array([np.einsum("rc,cr", slopes, own) + pull * multiple, by_multiple])

        return Adjusted((own + self.prior).T, pull * multiple / 2, gradient)
