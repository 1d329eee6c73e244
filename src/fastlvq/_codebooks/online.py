"""The online solver: one step for each row, under any distance that has a gradient."""

import math
from collections.abc import Callable

import numpy as np

from fastlvq._checks import Array, contiguous
from fastlvq._codebooks.assignment import assign
from fastlvq._codebooks.batch import random_rows
from fastlvq._distances.base import Distance
from fastlvq._model import Model
from fastlvq._rules.base import Rule
from fastlvq._rules.competitive import Competitive
from fastlvq._rules.kohonen import OLVQ1
from fastlvq._search.index import Search
from fastlvq._solvers.sgd import scheduled
from fastlvq._solvers.steps import Stepper, step_gain
from fastlvq._sources.samples import Samples
from fastlvq._starts import prototypes as starts

_STEPS_PER_PROTOTYPE = 2000
_MAX_DEFAULT_EPOCHS = 100
_DRAW_ROWS = 10_000
_DRAW_ROWS_PER_PROTOTYPE = 10
_DRAW_CELLS = 2**22
_RELOCATION_TRIALS = 16
_MAX_RELOCATIONS = 100


class Competition:
    """``count`` prototypes on one set of rows. Arguments and results are in the user's units."""

    def __init__(
        self, samples: Samples, count: int, distance: Distance, rng: np.random.Generator
    ) -> None:
        self.samples, self.count, self.rng = samples, count, rng
        n_features = samples.shape[1]
        summary = samples.summarize(distance, None)
        self.frame = distance._frame(summary, samples.dtype)
        self.distance = distance._with_spread(lambda: summary.spread)._bind(count, n_features)
        self.working_distance = self.distance._in_unit(self.frame.unit)
        # Starts and step sizes are found before it is known which prototype gets which matrix.
        self.shared_distance = self.working_distance._for_any_prototype()

        # A pass has one step for each row of positive weight, and shows rows by their weights.
        self.n_rows = int(summary.class_rows.sum())
        self.mean_weight = summary.weight / self.n_rows
        size = max(min(_DRAW_ROWS, _DRAW_CELLS // n_features), _DRAW_ROWS_PER_PROTOTYPE * count)
        drawn = np.sort(rng.choice(self.n_rows, min(size, self.n_rows), replace=False))
        if samples.weights is not None:
            drawn = np.flatnonzero(samples.weights)[drawn]
        self.drawn = samples.subset(drawn)
        self.rows = self._to_working(self.drawn.X)

    @property
    def default_epochs(self) -> int:
        return min(math.ceil(_STEPS_PER_PROTOTYPE * self.count / self.n_rows), _MAX_DEFAULT_EPOCHS)

    def start(self, init: str | Array) -> Array:
        if not isinstance(init, str):
            return self.admit(init)
        rows, weights, distance = (
            self.rows,
            self.drawn.weights_at(slice(None)),
            self.shared_distance,
        )
        if init == "random":
            picked = random_rows(weights, self.count, self.rng)
            return self.frame.to_user(distance._as_prototypes(rows[picked]))
        prototypes = starts.quantise(rows, weights, self.count, distance, self.rng)
        return self.frame.to_user(_relocated(prototypes, rows, weights, distance, self.rng))

    def admit(self, rows: Array) -> Array:
        """A copy of the rows that can serve as prototypes."""
        working = self._to_working(rows)
        if (inside := self.distance._as_prototypes(working)) is not working:
            rows = self.frame.to_user(inside)
        return np.array(rows, self.frame.dtype, order="C")

    def train(
        self,
        prototypes: Array,
        rate: float,
        schedule: str,
        n_epochs: int,
        shuffle: bool,
        report: Callable[[int, int], object] = lambda done, total: None,
    ) -> Array:
        stepper, gain = self._stepper(prototypes, Competitive())
        n_steps, all_steps = 0, n_epochs * self.n_rows
        for epoch in range(n_epochs):
            for order in self.samples.epoch(self.rng if shuffle else None, self.mean_weight):
                left = scheduled(schedule, (n_steps + np.arange(len(order))) / all_steps)
                stepper.step(order, rate * gain * left, np.zeros(len(order)))
                n_steps += len(order)
            report(epoch + 1, n_epochs)
        return self.frame.to_user(stepper.model().prototypes)

    def average(self, prototypes: Array, won: Array, highest_rate: float, shuffle: bool) -> Array:
        """One pass in which each prototype goes on as the running mean of the rows it has won."""
        wins = won / self.mean_weight
        # With one class, OLVQ1 always attracts, and takes a rate from 1/n to 1/(n + 1).
        rule = OLVQ1(rates=np.minimum(1 / (wins + 1), highest_rate), highest_rate=1.0)
        stepper, gain = self._stepper(prototypes, rule)
        for order in self.samples.epoch(self.rng if shuffle else None, self.mean_weight):
            stepper.step(order, np.full(len(order), gain), np.zeros(len(order)))
        return self.frame.to_user(stepper.model().prototypes)

    def revive(self, prototypes: Array) -> Array:
        """The prototypes, each of which wins some drawn row."""
        return assign(self.drawn, prototypes, self.distance, self.admit)[0]

    def _to_working(self, rows: Array) -> Array:
        return contiguous(self.frame.to_working(rows), self.frame.dtype)

    def _stepper(self, prototypes: Array, rule: Rule) -> tuple[Stepper, float]:
        working = self.distance._trainable(self._to_working(prototypes))
        labels = np.zeros(self.count, np.intp)
        model = Model.in_frame(self.frame, working, labels, self.working_distance, rule)
        gain = step_gain(self.rows, working, self.shared_distance)
        return Stepper(self.samples, model), gain


def _relocated(
    prototypes: Array, rows: Array, weights: Array, distance: Distance, rng: np.random.Generator
) -> Array:
    """Move the least useful prototype to a badly served row, for as long as that lowers the error.

    Small steps cannot do this: they leave two prototypes in one cluster while another has none.
    """
    prototypes = prototypes.copy()
    for _ in range(min(len(prototypes) - 1, _MAX_RELOCATIONS)):
        index, value = Search(prototypes, distance).k_nearest(rows, 2, n_jobs=1)
        errors, second = np.maximum(value.T.astype(np.float64, order="C"), 0) * weights
        if not errors.any():
            break
        losses = np.bincount(index[:, 0], second - errors, len(prototypes))
        trials = rng.choice(len(rows), _RELOCATION_TRIALS, p=errors / errors.sum())
        homes = distance._as_prototypes(rows[trials])
        would_be = Search(homes, distance).pairwise(rows, n_jobs=1) * weights[:, None]
        gains = np.maximum(errors[:, None] - would_be, 0).sum(axis=0)
        if gains.max() <= losses.min():
            break
        prototypes[losses.argmin()] = homes[gains.argmax()]
    return prototypes
