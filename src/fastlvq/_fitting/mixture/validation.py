"""How models fare on held-out rows, once their scores are blended and calibrated on those rows."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastlvq._core.checks import Array
from fastlvq._core.mixture.grid import Grid
from fastlvq._core.mixture.model import Mixture
from fastlvq._fitting.calibration import blend
from fastlvq._fitting.mixture.rows import N_FOLDS, Rows

_ENOUGH_HELD_ROWS = 900
MOST_HELD_ROWS = 2**15
# A gain counts only beyond this share of the loss.
_LEAST_GAIN = 0.004


class Trial(NamedTuple):
    """The ``held`` rows' scores, at the ``factors`` on some models that serve those rows best."""

    held: Rows
    scores: Array
    factors: Array

    def beats(self, other: "Trial", standard_errors: float) -> bool:
        weights = self.held.weights / self.held.weights.sum()
        ours, theirs = (t.held.outcome.errors(t.scores, t.held.weights) for t in (self, other))
        gains, loss = theirs - ours, weights @ theirs
        if self.held.outcome.has_dispersion:  # Squared errors, as a Gaussian's log-likelihood.
            gains, loss = gains / (2 * loss or 1), 0.5
        mean = weights @ gains
        error = math.sqrt(weights @ (gains - mean) ** 2 / self.held.weights.sum())
        return bool(mean > standard_errors * error + _LEAST_GAIN * min(abs(loss), 0.5))


class Folds:
    """Enough folds for a fair verdict, of those that leave training some rows of each stratum.

    A table that is too small for any is validated on its own rows.
    """

    def __init__(self, rows: Rows, grid: Grid) -> None:
        self.grid, self.base = grid, rows.outcome.start(rows.weights)
        self.training: list[Rows] = []
        self.parts: list[Rows] = []
        for fold in range(N_FOLDS):
            trains = rows.folds != fold
            is_whole = trains.sum() > 1 and np.bincount(rows.strata, trains).all()
            is_needed = sum(map(len, self.parts)) < _ENOUGH_HELD_ROWS
            if is_whole and is_needed and len(held := rows.validation(fold)):
                self.training.append(rows.training(fold))
                self.parts.append(held.at_most(MOST_HELD_ROWS))
        self.are_held_out = bool(self.parts)
        if not self.parts:
            self.training, self.parts = [rows], [rows]
        places = [np.flatnonzero(np.isin(rows.index, part.index)) for part in self.parts]
        weights = np.concatenate([part.weights for part in self.parts])
        self.held = dataclasses.replace(rows.where(np.concatenate(places)), weights=weights)

    def departures(self, mixtures: Sequence[Mixture]) -> Array:
        """Of each held-out row's scores from the base, given a model for each fold."""
        pairs = zip(mixtures, self.parts, strict=True)
        return (
            np.vstack([model.scores(self.grid, part.read()) for model, part in pairs]) - self.base
        )

    def trial(self, departures: list[Array], dispersion: float) -> Trial:
        """The scores are ``base + Σ factors * departures``."""
        stacked, factors = np.stack(departures, axis=2), np.ones(len(departures)) / len(departures)
        if self.are_held_out:
            factors = blend(self.base, stacked, self.held.outcome, self.held.weights, dispersion)
        return Trial(self.held, self.base + stacked @ factors, factors)
