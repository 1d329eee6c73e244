"""Where prototypes start. Everything here is in working coordinates."""

import numpy as np

from fastlvq._checks import Array, contiguous
from fastlvq._distances.base import Distance
from fastlvq._model import Model
from fastlvq._rules.kohonen import OLVQ1
from fastlvq._search.index import Search
from fastlvq._solvers.steps import Stepper, step_gain
from fastlvq._sources.samples import Samples

INITS = ("auto", "mean", "random", "competitive")
_STEPS_PER_PROTOTYPE = 200
# Coincident prototypes would never part, since a tie always goes to the first.
_JITTER = 0.05


def kmeans_plus_plus(
    rows: Array, weights: Array, count: int, distance: Distance, rng: np.random.Generator
) -> Array:
    """Greedy k-means++ under a distance without learned parameters: ``count`` prototypes."""
    n_trials = 2 + int(np.log(count))
    chosen: list[int] = []
    least, chance = np.full(len(rows), np.inf), weights
    for _ in range(count):
        due = np.cumsum(chance if chance.any() else weights)
        trials: Array = np.searchsorted(due, rng.random(n_trials if chosen else 1) * due[-1])
        distances = Search(distance._as_prototypes(rows[trials]), distance).pairwise(rows, n_jobs=1)
        would_be = np.minimum(
            distance._as_squares(distances.T.astype(np.float64, order="C")), least
        )
        best = int((would_be * weights).sum(axis=1).argmin())
        chosen.append(trials[best])
        least = would_be[best]
        chance = weights * least
    return distance._as_prototypes(rows[chosen])


def quantise(
    rows: Array, weights: Array, count: int, distance: Distance, rng: np.random.Generator
) -> Array:
    """Competitive learning from k-means++, each prototype at the rate of a running mean."""
    prototypes = kmeans_plus_plus(rows, weights, count, distance, rng)
    # With one class, OLVQ1 always attracts, and its rates fall as 1/2, 1/3, 1/4, ...
    rule = OLVQ1(rates=np.full(count, 0.5), highest_rate=0.5)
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
            return distance._as_prototypes(mean[None])
        towards = rows[rng.choice(len(rows), count, replace=count > len(rows))]
        return distance._as_prototypes(mean + _JITTER * (towards - mean))
    if init == "random":
        chance = weights / weights.sum()
        picked = rng.choice(len(rows), count, replace=count > len(rows), p=chance)
        return distance._as_prototypes(rows[picked])
    return quantise(contiguous(rows, rows.dtype), weights, count, distance, rng)
