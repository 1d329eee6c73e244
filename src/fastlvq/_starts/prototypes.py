"""Where prototypes and matrices start. Everything here is in working coordinates."""

import numpy as np

from fastlvq._checks import Array, contiguous
from fastlvq._data.samples import Samples
from fastlvq._distances.base import Distance
from fastlvq._distances.fixed import SquaredEuclidean
from fastlvq._search.index import Search
from fastlvq._solvers.model import Model
from fastlvq._solvers.steps import Stepper
from fastlvq._training.calls import distance_gradient
from fastlvq._training.rules import Rule

INITS = ("auto", "mean", "random", "competitive")
# Under a divergence no prototype cell is below this; the data's mean cell is 1.
FLOOR = 1e-6
_STEPS_PER_PROTOTYPE = 200
# Coincident prototypes would never part, since a tie always goes to the first.
_JITTER = 0.05


def into_domain(rows: Array, distance: Distance) -> Array:
    """Rows as prototypes. Under a divergence they get some mass in every cell."""
    return np.maximum(rows, 1e3 * FLOOR) if distance._non_negative else rows


def kmeans_plus_plus(
    rows: Array, weights: Array, count: int, distance: Distance, rng: np.random.Generator
) -> Array:
    """Greedy k-means++ under a distance without learned parameters: ``count`` prototypes."""
    power = 2 if distance._degree == 1 and not distance._non_negative else 1
    n_trials = 2 + int(np.log(count))
    chosen: list[int] = []
    least, chance = np.full(len(rows), np.inf), weights
    for _ in range(count):
        due = np.cumsum(chance if chance.any() else weights)
        trials: Array = np.searchsorted(due, rng.random(n_trials if chosen else 1) * due[-1])
        distances = Search(into_domain(rows[trials], distance), distance).pairwise(rows, n_jobs=1)
        would_be = np.minimum(distances.T.astype(np.float64, order="C") ** power, least)
        best = int((would_be * weights).sum(axis=1).argmin())
        chosen.append(trials[best])
        least = would_be[best]
        chance = weights * least
    return into_domain(rows[chosen], distance)


def step_gain(rows: Array, prototypes: Array, distance: Distance) -> float:
    """The factor on η that makes a step of ``η/2 ∂d/∂w`` about as long as ``η (x - w)``."""
    if isinstance(distance, SquaredEuclidean) or distance._non_negative:
        return 1.0
    rows = rows[:: 1 + len(rows) // 1000]
    winners = prototypes[Search(prototypes, distance).nearest(rows, n_jobs=1)[0]]
    gaps = np.linalg.norm(rows - winners, axis=1)
    slopes = np.linalg.norm(distance_gradient(rows, winners, distance=distance), axis=1)
    moving = (gaps > 0) & (slopes > 0)
    return float(np.quantile(2 * gaps[moving] / slopes[moving], 0.25)) if moving.any() else 1.0


def quantise(
    rows: Array, weights: Array, count: int, distance: Distance, rng: np.random.Generator
) -> Array:
    """Competitive learning from k-means++, each prototype at the rate of a running mean."""
    prototypes = kmeans_plus_plus(rows, weights, count, distance, rng)
    # With one class, OLVQ1 always attracts, and its rates fall as 1/2, 1/3, 1/4, ...
    rule = Rule("olvq1", rates=np.full(count, 0.5), highest_rate=0.5)
    labels, origin = np.zeros(count, np.intp), np.zeros(rows.shape[1])
    model = Model(prototypes, labels, distance, rule, origin, conditioned=True)
    stepper = Stepper(Samples(rows, rows.dtype), model)
    order = rng.choice(len(rows), _STEPS_PER_PROTOTYPE * count, p=weights / weights.sum())
    rate = 0.5 * step_gain(rows, prototypes, distance)
    stepper.step(order, np.full(len(order), rate), np.zeros(len(order)))
    return stepper.model().prototypes


def class_prototypes(
    init: str, rows: Array, weights: Array, mean: Array, count: int, distance: Distance, seed: int
) -> Array:
    """``count`` prototypes for the rows of one class."""
    # Every class has the same seed, so that the names of the classes change nothing.
    rng = np.random.default_rng(seed)
    if init == "mean" or (init == "auto" and count == 1):
        if count == 1:
            return into_domain(mean[None], distance)
        towards = rows[rng.choice(len(rows), count, replace=count > len(rows))]
        return into_domain(mean + _JITTER * (towards - mean), distance)
    if init == "random":
        chance = weights / weights.sum()
        picked = rng.choice(len(rows), count, replace=count > len(rows), p=chance)
        return into_domain(rows[picked], distance)
    return quantise(contiguous(rows, rows.dtype), weights, count, distance, rng)
