"""Bands for effect curves: where the curve that the outcome truly follows may lie.

The splits of a validation share most of their rows, so their curves vary too little. Curves from
random halves vary as much as those from new samples of the full size would (Wu, 1990). A model also
flattens what its rows show only faintly, and would do so in every half. So each half's curve is
corrected by what the model has missed along the column: the local mean of its residuals.
"""

import warnings
from typing import Any

import numpy as np
from scipy import stats

from fastlvq._analysis.explanation import curves
from fastlvq._analysis.readings import Reading, read
from fastlvq._analysis.splitting.data import Data
from fastlvq._analysis.splitting.routing import fit
from fastlvq._analysis.splitting.splits import on_each_split
from fastlvq._core.checks import Array
from fastlvq._input.folds import deal_folds

_HALVES = 20
# Residuals are averaged over so many of a curve's points to either side, with falling weights.
_NEIGHBOURS = 3


class Halves:
    """``reading`` is of the study's model and its rows ``kept``; ``rows`` are the background."""

    def __init__(
        self,
        data: Data,
        reading: Reading,
        kept: Array,
        rows: Array,
        grids: list[curves.Grid],
        classes: Any,
    ) -> None:
        self.data, self.X, self.kept, self.rows = data, reading.X, kept, rows
        self.grids, self.classes, self.kind = grids, classes, type(reading.model)
        self.settings = reading.unshrunk([grid.column.position for grid in grids])

    def bands(
        self, answers: list[Array], level: float, n_jobs: int | None, verbose: int
    ) -> list[Any]:
        """The two ends for each grid. They always enclose the model's own ``answers``."""
        data, rng = self.data, np.random.default_rng(0)
        rows, strata = data.counted, data.outcome.strata()
        folds = (deal_folds(strata[rows], data.units[rows], 2, rng) for _ in range(_HALVES))
        splits = [(rows[fold == 0], rows[fold == 1]) for fold in folds]
        halves: list[Any] = on_each_split(self, splits, n_jobs, verbose)
        if errors := [half for half in halves if isinstance(half, ValueError)]:
            text = f"The effects have no bands, as the model fails on half of the rows: {errors[0]}"
            warnings.warn(text, stacklevel=3)
            return [(None, None)] * len(answers)
        found = []
        for i, (own, grid) in enumerate(zip(answers, self.grids, strict=True)):
            departures = grid.centred(np.array([half[i] for half in halves])) - grid.centred(own)
            reach = stats.t.ppf((1 + level) / 2, _HALVES - 1) * departures.std(axis=0, ddof=1)
            bias = departures.mean(axis=0)
            found.append((own + bias.clip(max=0) - reach, own + bias.clip(min=0) + reach))
        return found

    def __call__(self, number: int, train: Array, _: Array) -> list[Array] | ValueError:
        model, found = self.data.fresh(number), []
        for part in (model, *model.get_params().values()):
            if type(part) is self.kind:
                part.set_params(**self.settings)
        # The study has passed on the estimator's warnings.
        with warnings.catch_warnings(action="ignore"):
            try:
                reading = read(fit(model, *self.data.training_set(train)), self.X)
                residuals = self._residuals(reading, np.isin(self.kept, train))
                for grid in self.grids:
                    values = curves.sweep(reading, self.rows, grid.column.position, grid.donors)[0]
                    curve = curves.followed(values, reading, self.classes).mean(axis=1)
                    found.append(curve + _missed(grid, *residuals))
            except ValueError as error:
                return error
        return found

    def _residuals(self, reading: Reading, is_seen: Array) -> tuple[Array, Array]:
        """Over any rows, the sum of the first over that of the second is the answers' error."""
        answers, weights = reading.answers(), self.data.weights[self.kept] * is_seen
        outcome: Any = self.data.outcome.take(self.kept)
        values = curves.followed(answers.values, reading, self.classes)
        if answers.quantity == "log hazard ratio":
            events, expected = outcome.targets(np.c_[0 * values, values], weights).T
            return (weights * (events - expected))[:, None], weights * expected
        if answers.quantity.startswith(("probability", "share")):
            truth = outcome.classes[outcome.codes, None] == np.array(self.classes)
        else:  # Other scores have no scale on which they could err.
            truth = getattr(outcome, "values", None)
            truth = values if truth is None else truth[:, None]
        return weights[:, None] * (truth - values), weights


def _missed(grid: curves.Grid, sums: Array, totals: Array) -> Array:
    points = np.arange(len(grid.shares))
    near = np.eye(len(points))
    if not grid.column.is_level:
        known, below = ~np.isnan(grid.keys), grid.shares.cumsum()
        # A point that has many rows of its own borrows less from its neighbours.
        places = (points + (below - grid.shares / 2) * curves.POINTS) / 2
        apart = np.abs(places - places[:, None])
        near = np.where(known & known[:, None], (1 - apart / (_NEIGHBOURS + 1)).clip(min=0), near)
    members = grid.members == points[:, None]
    return near @ (members @ sums) / (near @ (members @ totals)).clip(min=1e-300)[:, None]
