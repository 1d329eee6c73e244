"""Winner-take-all learning under any distance: starts, passes, and the rescue of dead units."""

import math
from collections.abc import Callable

import numpy as np

from fastlvq._checks import Array, contiguous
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

INITS = ("k-means++", "random")
_STEPS_PER_PROTOTYPE = 2000
_MAX_DEFAULT_EPOCHS = 100
_DRAW_ROWS = 10_000
_DRAW_ROWS_PER_PROTOTYPE = 10
_DRAW_CELLS = 2**22
_RELOCATION_TRIALS = 16
_MAX_RELOCATIONS = 100
_MAX_REVIVALS = 10


def default_epochs(n_rows: int, n_prototypes: int) -> int:
    return min(math.ceil(_STEPS_PER_PROTOTYPE * n_prototypes / n_rows), _MAX_DEFAULT_EPOCHS)


class Competition:
    """``count`` prototypes on one set of rows. Arguments and results are in the user's units."""

    def __init__(
        self, samples: Samples, count: int, distance: Distance, rng: np.random.Generator
    ) -> None:
        self.samples, self.count, self.rng = samples, count, rng
        n_rows, n_features = samples.shape
        summary = samples.summarize(distance, None)
        self.frame = distance._frame(summary, samples.dtype)
        self.distance = distance._with_spread(lambda: summary.spread)._bind(count, n_features)
        self.working_distance = self.distance._in_unit(self.frame.unit)
        # Starts and step sizes are found before it is known which prototype gets which matrix.
        self.shared_distance = self.working_distance._for_any_prototype()

        size = max(min(_DRAW_ROWS, _DRAW_CELLS // n_features), _DRAW_ROWS_PER_PROTOTYPE * count)
        drawn = np.sort(rng.choice(n_rows, min(size, n_rows), replace=False))
        self.rows = self._to_working(samples.X[drawn])

    def start(self, init: str) -> Array:
        rows, distance = self.rows, self.shared_distance
        if init == "random":
            picked = self.rng.choice(len(rows), self.count, replace=False)
            return self.frame.to_user(distance._as_prototypes(rows[picked]))
        prototypes = starts.quantise(rows, np.ones(len(rows)), self.count, distance, self.rng)
        return self.frame.to_user(_relocated(prototypes, rows, distance, self.rng))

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
        report: Callable[[int, int], object],
    ) -> Array:
        stepper, gain = self._stepper(prototypes, Competitive())
        n_steps, all_steps = 0, n_epochs * self.samples.shape[0]
        for epoch in range(n_epochs):
            for order in self.samples.epoch(self.rng if shuffle else None, 1.0):
                left = scheduled(schedule, (n_steps + np.arange(len(order))) / all_steps)
                stepper.step(order, rate * gain * left, np.zeros(len(order)))
                n_steps += len(order)
            report(epoch + 1, n_epochs)
        return self.frame.to_user(stepper.model().prototypes)

    def average(self, prototypes: Array, wins: Array, highest_rate: float, shuffle: bool) -> Array:
        """One pass in which each prototype goes on as the running mean of the rows it has won."""
        # With one class, OLVQ1 always attracts, and takes a rate from 1/n to 1/(n + 1).
        rule = OLVQ1(rates=np.minimum(1 / (wins + 1), highest_rate), highest_rate=1.0)
        stepper, gain = self._stepper(prototypes, rule)
        for order in self.samples.epoch(self.rng if shuffle else None, 1.0):
            stepper.step(order, np.full(len(order), gain), np.zeros(len(order)))
        return self.frame.to_user(stepper.model().prototypes)

    def assign(self, prototypes: Array, may_revive: Array) -> tuple[Array, Array, Array]:
        """The prototypes, and each row's winner and error, with no dead unit in ``may_revive``."""
        return self._revived(prototypes, self.samples.X, may_revive)

    def revive(self, prototypes: Array) -> Array:
        """The prototypes, each of which wins some drawn row."""
        return self._revived(prototypes, self.frame.to_user(self.rows), np.True_)[0]

    def _revived(self, prototypes: Array, X: Array, may_revive: Array | np.bool_) -> tuple:
        """Move units that win nothing onto the rows that are served worst, while any can gain."""
        for attempts_left in range(_MAX_REVIVALS, -1, -1):
            search = Search(prototypes, self.distance._for_ranking())
            winners, errors = search.nearest(X, n_jobs=self.samples.n_jobs)
            dead = np.flatnonzero(may_revive & (np.bincount(winners, minlength=self.count) == 0))
            if not (len(dead) and attempts_left and errors.max() > 0):
                break
            n_worst = min(len(X), _DRAW_ROWS + len(dead))
            worst = np.argpartition(errors, len(X) - n_worst)[len(X) - n_worst :]
            worst = worst[errors[worst] > 0]
            # Copies of one row would revive only one unit.
            distinct = worst[np.unique(X[worst], axis=0, return_index=True)[1]]
            homes = distinct[np.argsort(-errors[distinct], kind="stable")][: len(dead)]
            prototypes = prototypes.copy()
            prototypes[dead[: len(homes)]] = self.admit(X[homes])
        if self.distance._for_ranking() is not self.distance:
            errors = Search(prototypes, self.distance).nearest(X, n_jobs=self.samples.n_jobs)[1]
        return prototypes, winners, errors

    def _to_working(self, rows: Array) -> Array:
        return contiguous(self.frame.to_working(rows), self.frame.dtype)

    def _stepper(self, prototypes: Array, rule: Rule) -> tuple[Stepper, float]:
        working = self.distance._trainable(self._to_working(prototypes))
        labels = np.zeros(self.count, np.intp)
        model = Model.in_frame(self.frame, working, labels, self.working_distance, rule)
        gain = step_gain(self.rows, working, self.shared_distance)
        return Stepper(self.samples, model), gain


def _relocated(
    prototypes: Array, rows: Array, distance: Distance, rng: np.random.Generator
) -> Array:
    """Move the least useful prototype to a badly served row, for as long as that lowers the error.

    Small steps cannot do this: they leave two prototypes in one cluster while another has none.
    """
    prototypes = prototypes.copy()
    for _ in range(min(len(prototypes) - 1, _MAX_RELOCATIONS)):
        index, value = Search(prototypes, distance).k_nearest(rows, 2, n_jobs=1)
        errors, second = np.maximum(value.T.astype(np.float64, order="C"), 0)
        if not errors.any():
            break
        losses = np.bincount(index[:, 0], second - errors, len(prototypes))
        trials = rng.choice(len(rows), _RELOCATION_TRIALS, p=errors / errors.sum())
        homes = distance._as_prototypes(rows[trials])
        would_be = Search(homes, distance).pairwise(rows, n_jobs=1)
        gains = np.maximum(errors[:, None] - would_be, 0).sum(axis=0)
        if gains.max() <= losses.min():
            break
        prototypes[losses.argmin()] = homes[gains.argmax()]
    return prototypes
