"""Validation decides between one prototype a class, several, and several that are trained on."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from fastlvq._auto.mixture import PrototypeMixture
from fastlvq._auto.order import Order
from fastlvq._auto.parameters import ROWS_PER_PROTOTYPE, Features, Parameters
from fastlvq._auto.rows import N_FOLDS, Rows
from fastlvq._auto.training import Stage, train
from fastlvq._checks import Array
from fastlvq._distances.ellipsoid import warp
from fastlvq._tables.encoding import Encoding
from fastlvq._threads import run_chunks


class Form(NamedTuple):
    """The most prototypes and directions for a class, and the stages of its training."""

    prototypes: int
    rank: int
    stages: tuple[Stage, ...]


PLAIN = Form(1, 0, (Stage(noise=0.3, boost=1, steps=150),))
# The second stage suits tables whose labels have little noise.
LOCAL = Form(8, 8, (Stage(noise=0.3, boost=1, steps=400), Stage(noise=0.1, boost=4, steps=600)))
# More is taken only if it lowers the held-out loss by so many standard errors.
_CLEAR_GAIN = 0.5
_ENOUGH_HELD_ROWS = 900
_MOST_HELD_ROWS = 2**15
# With fewer features a step is so short that threads would only queue for the interpreter.
_THREADED_FEATURES = 128


class Trained(NamedTuple):
    """A mixture for features that have been through ``warp`` with these slopes."""

    mixture: PrototypeMixture
    slopes: Array

    def features(self, rows: Rows) -> Array:
        return warp(rows.read(), self.slopes)


class Trial(NamedTuple):
    """The loss of each held-out row, at the sharpness that makes their mean least."""

    losses: Array
    weights: Array
    sharpness: float

    def beats(self, other: "Trial") -> bool:
        gains, shares = other.losses - self.losses, self.weights / self.weights.sum()
        mean = shares @ gains
        error = math.sqrt(shares @ (gains - mean) ** 2 / self.weights.sum())
        return bool(mean > _CLEAR_GAIN * error + 0.002)


def best_mixture(
    encoding: Encoding,
    rows: Rows,
    order: Order,
    seed: int,
    n_jobs: int | None,
    report: Callable[[], object],
) -> tuple[Trained, float]:
    """The mixture that validation prefers, trained on all rows, and the factor on its logits."""
    rows = rows.arranged(order)
    _, first, groups = np.unique(
        order.arranged(encoding.relevance_groups()), return_index=True, return_inverse=True
    )
    limits = rows.features.min(axis=0), rows.features.max(axis=0)
    features = Features(first.argsort().argsort()[groups], len(encoding.numbers.columns), *limits)
    (mixture, slopes), sharpness = _Selection(rows, features, seed, n_jobs, report).best()
    return Trained(order.restored_mixture(mixture), order.restored(slopes)), sharpness


@dataclasses.dataclass
class _Selection:
    rows: Rows
    features: Features
    seed: int
    n_jobs: int | None
    report: Callable[[], object]

    def best(self) -> tuple[Trained, float]:
        form, n_stages, sharpness = PLAIN, 1, 1.0
        if folds := self._folds():
            best = next(self._trials(PLAIN, folds))
            if np.median(np.bincount(self.rows.labels)) >= 2 * ROWS_PER_PROTOTYPE:
                for number, trial in enumerate(self._trials(LOCAL, folds), 1):
                    if not trial.beats(best):
                        break
                    form, n_stages, best = LOCAL, number, trial
            sharpness = best.sharpness
        *_, trained = self._path(self.rows, form._replace(stages=form.stages[:n_stages]))
        return trained, sharpness

    def _folds(self) -> list[int]:
        """Enough folds for a fair verdict, of those that leave training some rows of each class."""
        rows, chosen, n_held = self.rows, [], 0
        for fold in range(N_FOLDS):
            trains = np.bincount(rows.labels, rows.folds != fold).all()
            if (
                trains
                and n_held < _ENOUGH_HELD_ROWS
                and (held := len(rows.validation(fold).positions))
            ):
                chosen.append(fold)
                n_held += held
        return chosen

    def _path(self, rows: Rows, form: Form) -> Iterator[Trained]:
        """The mixture after each stage."""
        rng = np.random.default_rng(self.seed)
        parameters = Parameters(rows, self.features, form.prototypes, form.rank, rng)
        vector, distance = parameters.start, parameters.distance
        for stage in form.stages:
            parameters.vector[:] = vector = train(parameters, vector, rows, stage, rng, self.report)
            parameters.build()
            prototypes, biases = parameters.model.prototypes, parameters.rule.biases
            numbers = prototypes, biases, distance.relevances, distance.omegas, distance.slopes
            prototypes, biases, relevances, omegas, slopes = (a.astype(np.float64) for a in numbers)
            mixture = PrototypeMixture(prototypes, distance.labels, biases, relevances, omegas)
            yield Trained(mixture, slopes)

    def _trials(self, form: Form, folds: list[int]) -> Iterator[Trial]:
        """One for each stage, which is trained only when it is asked for."""
        paths = [self._path(self.rows.training(fold), form) for fold in folds]
        held = [self.rows.validation(fold).at_most(_MOST_HELD_ROWS) for fold in folds]
        labels = np.concatenate([rows.labels for rows in held])
        weights = np.concatenate([rows.weights for rows in held])
        n_jobs = self.n_jobs if len(self.features.groups) >= _THREADED_FEATURES else 1

        def held_out_scores(chunk: slice) -> Array:
            trained = next(paths[chunk.start])
            return trained.mixture.votes(trained.features(held[chunk.start]))[0]

        for _ in form.stages:
            scores: list[Array] = []
            chunks = [slice(i, i + 1) for i in range(len(folds))]
            run_chunks(held_out_scores, chunks, n_jobs, scores.append)
            yield _calibrated(np.concatenate(scores), labels, weights, self.rows.log_priors())


def _calibrated(scores: Array, labels: Array, weights: Array, priors: Array) -> Trial:
    def losses(log_sharpness: float) -> Array:
        logits = log_softmax(priors + math.exp(log_sharpness) * (scores - priors), axis=1)
        return -logits[np.arange(len(labels)), labels]

    # The penalty keeps a few rows that happen to be separable from making the model certain.
    best = minimize_scalar(
        lambda log: weights @ losses(log) + 2 * log**2, bounds=(-4, 1), options={"xatol": 0.01}
    ).x
    return Trial(losses(best), weights, math.exp(best))
