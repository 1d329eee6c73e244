"""Validation chooses the outcome's form, whether prototypes add to the curves, and how much.

These choices depend on the table alone. The seed enters only the last training of the prototypes.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastlvq._core.checks import Array
from fastlvq._core.mixture.grid import Grid
from fastlvq._core.mixture.model import Mixture
from fastlvq._fitting.calibration import intercepts
from fastlvq._fitting.mixture.basis import Basis
from fastlvq._fitting.mixture.curves import Constraints, Curves, fit_curves
from fastlvq._fitting.mixture.parameters import Parameters
from fastlvq._fitting.mixture.pruning import vote_factors
from fastlvq._fitting.mixture.rows import Rows
from fastlvq._fitting.mixture.start import ROWS_PER_PROTOTYPE
from fastlvq._fitting.mixture.training import Stage, Training
from fastlvq._fitting.mixture.validation import MOST_HELD_ROWS, Folds, Trial

# The second stage suits tables whose outcomes have little noise.
_STAGES = Stage(boost=1, steps=300, batch=128), Stage(boost=3, steps=300, batch=128)
# The last model is trained, pruned, and trained for so many steps more.
_MENDING_STEPS = 200
# Its batches are larger, so that it depends less on their luck.
_LAST_BATCH = 256
# By so many standard errors must a held-out loss fall: for another form of the outcome, for
# prototypes, which cost the model its additivity, and for their second stage.
_FORM_GAIN = 1.0
_STAGE_GAINS = 1.65, 0.0
# A group may have half the root of its rows in prototypes, within these limits.
_FEW_PROTOTYPES, _MANY_PROTOTYPES = 8, 64
_MOST_CURVE_ROWS = 2**17
_PRUNING_ROWS = 2**11


class Fitted(NamedTuple):
    """The scores are ``base + sharpness * (the mixture's - base)``."""

    mixture: Mixture
    sharpness: float
    base: Array
    rows: Rows
    trial: Trial


class _Form(NamedTuple):
    """One form of the outcome, with an additive model for each fold."""

    rows: Rows
    folds: Folds
    curves: list[Curves]
    departures: Array
    dispersion: float
    trial: Trial


@dataclasses.dataclass
class Selection:
    grid: Grid
    basis: Basis
    constraints: Constraints
    max_prototypes: int | None
    seed: int
    report: Callable[[], object]

    def best(self, rows: Rows) -> Fitted:
        """The model that validation prefers, trained on all rows."""
        outcomes = rows.outcome.forms(rows.weights)
        form, *others = (self._form(dataclasses.replace(rows, outcome=own)) for own in outcomes)
        for other in others:
            form = other if other.trial.beats(form.trial, _FORM_GAIN) else form
        rows, base, (stage, trial) = form.rows, form.folds.base, self._best_stage(form)
        additive = self._curves(rows, form.curves[0])
        mixture, sharpness = additive.mixture, float(trial.factors[-1])
        if stage:
            rich = self._pruned(rows, additive, stage, sharpness)
            # A blend of the two is one model again, since curves add up.
            share = trial.factors[0] / sharpness
            curves = rich.curves + share * mixture.curves
            biases = rich.biases + share * (mixture.biases - base)[rich.groups]
            mixture = dataclasses.replace(rich, curves=curves, biases=biases)
        some = rows.at_most(MOST_HELD_ROWS)
        scores = base + sharpness * (mixture.scores(self.grid, some.read()) - base)
        shifts = intercepts(scores, some.outcome, some.weights)
        biases = mixture.biases + shifts[mixture.groups] / sharpness
        return Fitted(dataclasses.replace(mixture, biases=biases), sharpness, base, rows, trial)

    def _curves(self, rows: Rows, start: Curves | None) -> Curves:
        """Without a start, it is a fold's model, which need not converge as far."""
        some, parts = rows.at_most(_MOST_CURVE_ROWS), (self.grid, self.basis, self.constraints)
        return fit_curves(some, *parts, self.report, start, is_trial=start is None)

    def _form(self, rows: Rows) -> _Form:
        folds = Folds(rows, self.grid)
        curves = [self._curves(some, None) for some in folds.training]
        departures = folds.departures([own.mixture for own in curves])
        dispersion = float(np.mean([own.dispersion for own in curves]))
        trial = folds.trial([departures], dispersion)
        return _Form(rows, folds, curves, departures, dispersion, trial)

    def _best_stage(self, form: _Form) -> tuple[Stage | None, Trial]:
        """The last stage of training prototypes that still gains on held-out rows, if any does."""
        folds, best, trial = form.folds, None, form.trial
        if folds.are_held_out and self._may_interact(form.rows):
            pairs = zip(folds.training, form.curves, strict=True)
            trainings = [self._training(*pair, seed=0) for pair in pairs]
            for stage, gain in zip(_STAGES, _STAGE_GAINS, strict=True):
                mixtures = [training.run(stage) for training in trainings]
                found = folds.trial([form.departures, folds.departures(mixtures)], form.dispersion)
                if not found.beats(trial, gain):
                    break
                best, trial = stage, found
        return best, trial

    def _may_interact(self, rows: Rows) -> bool:
        """It takes two fields, more rows than fields, and rows for two prototypes a group."""
        n_free = np.count_nonzero(self.constraints.signs[np.unique(self.basis.fields)] == 0)
        sizes = np.bincount(rows.outcome.groups(rows.weights))
        has_rows = np.median(sizes) >= 2 * ROWS_PER_PROTOTYPE
        return bool(has_rows and 1 < n_free < len(rows) and self.max_prototypes != 1)

    def _pruned(self, rows: Rows, additive: Curves, stage: Stage, sharpness: float) -> Mixture:
        training, some = self._training(rows, additive, self.seed), rows.at_most(_PRUNING_ROWS)
        # The blend will scale every change of the scores by the sharpness.
        dispersion = additive.dispersion / min(sharpness, 1) ** 2
        stage = stage._replace(batch=_LAST_BATCH)
        factors = vote_factors(training.run(stage), self.grid, some, dispersion)
        training.scale_votes(factors)
        return training.run(stage._replace(steps=_MENDING_STEPS)).only(factors > 0)

    def _training(self, rows: Rows, additive: Curves, seed: int) -> Training:
        most = int(math.sqrt(len(rows) / rows.outcome.n_groups) / 2)
        most = min(max(most, _FEW_PROTOTYPES), self.max_prototypes or _MANY_PROTOTYPES)
        excluded = self.constraints.signs != 0
        parameters = Parameters(rows, self.grid, self.basis, additive, excluded, most)
        return Training(parameters, rows, self.grid, additive, seed, self.report)
