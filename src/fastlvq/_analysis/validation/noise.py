"""Which features are more important than shuffled copies of the whole table."""

import dataclasses
import math
import warnings
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from fastlvq._analysis import columns
from fastlvq._analysis.splitting.data import Data, encoder_of
from fastlvq._analysis.splitting.routing import fit
from fastlvq._analysis.tables import Table, Tabular
from fastlvq._analysis.units import Units
from fastlvq._analysis.unwrap import Inner
from fastlvq._analysis.validation.refit import Prepared, for_columns, prepare
from fastlvq._core.checks import Array
from fastlvq._core.threads import one_blas_thread


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class AboveNoise(Tabular):
    """What :meth:`Study.above_noise` returns.

    Attributes
    ----------
    features : list of str
        Those that stand above noise, from the most important down.
    error_rate : float
        If no feature had anything to do with the outcome, ``features`` would hold any at most
        this often.
    feature_names : list of str
    importances : array of shape (features,)
        Each feature's mean importance in the fits beside the shuffled copies.
    noise_level : float
        The mean importance of the most important shuffled copy in those fits.
    """

    features: list[str]
    error_rate: float
    feature_names: list[str]
    importances: Array
    noise_level: float

    def _table(self) -> Table:
        order = np.argsort(-self.importances, kind="stable")
        names, above = [self.feature_names[j] for j in order], set(self.features)
        title = (
            f"{len(above)} of {len(names)} features stand above noise, at an error rate of "
            f"{100 * self.error_rate:g}%. The best shuffled copy has {self.noise_level:.3f}"
        )
        verdicts = [name in above for name in names]
        return Table(
            title,
            {"feature": names, "importance": self.importances[order], "above_noise": verdicts},
        )


def above_noise(data: Data, inner: Inner, error_rate: float) -> AboveNoise:
    """A feature must beat every shuffled copy, in each of ``1 / error_rate - 1`` fits.

    If the outcomes are independent of the table, the table and its shuffles are exchangeable. At
    most one of them can beat all the others, so the real one does with at most that chance.
    """
    rng, found = np.random.default_rng(0), []
    # The study has passed on the estimator's warnings, and these would name made-up columns.
    with one_blas_thread(), warnings.catch_warnings(action="ignore"):
        *steps, model = map(_as_decided, [*inner.steps, inner.model])
        X, *rest = data.training_set(data.counted)
        units = np.unique(data.units[data.counted], return_inverse=True)[1]
        real = prepare(steps, X, *rest)
        spoken = Units(inner._replace(steps=real.steps, names=real.names))
        is_above = np.ones(len(spoken.names), bool)
        for _ in range(math.ceil(1 / error_rate - 1e-9) - 1):
            # A step that learns from the labels flatters its columns, so the copy goes through too.
            copy = prepare(steps, columns.take_rows(X, _shuffled_rows(units, rng)), *rest)
            own, copies = np.split(_side_by_side(model, real, copy), [len(real.names)])
            copies = Units(inner._replace(steps=copy.steps, names=copy.names)).summed(copies)
            own, best_copy = spoken.summed(own), copies.max()
            found.append([*own, best_copy])
            is_above &= own > best_copy
            if not is_above.any():
                break
    mean = np.mean(found, axis=0)
    features = [spoken.names[j] for j in np.argsort(-mean[:-1], kind="stable") if is_above[j]]
    return AboveNoise(features, error_rate, spoken.names, mean[:-1], float(mean[-1]))


def _as_decided(part: Any) -> Any:
    """Shuffled, or under another name, a column might be read as another kind."""
    encoder = None if isinstance(part, FrozenEstimator) else encoder_of(part)
    return clone(part).set_params(column_types=encoder._decided()) if encoder else part


def _shuffled_rows(units: Array, rng: np.random.Generator) -> Array:
    """Each unit gets the rows of another, since rows that are alike make chance patterns stronger.

    One with more rows than its donor gets some twice, which errs on the safe side.
    """
    sizes = np.bincount(units)
    order = np.lexsort((rng.random(len(units)), units))
    starts, donors = sizes.cumsum() - sizes, rng.permutation(len(sizes))[units[order]]
    place = np.arange(len(units)) - starts[units[order]]
    rows = np.empty_like(order)
    rows[order] = order[starts[donors] + place % sizes[donors]]
    return rows


def _side_by_side(model: Any, real: Prepared, copy: Prepared) -> Array:
    """The importances of both tables' columns, in one fit."""
    left, right, y, groups = real.X, copy.X, real.y, real.groups
    if not np.array_equal(real.y, copy.y):  # A sampler has drawn other numbers of rows.
        pairs = [
            pair
            for label in np.unique(real.y)
            for pair in zip(*(np.flatnonzero(p.y == label) for p in (real, copy)), strict=False)
        ]
        ours, theirs = np.array(pairs).T
        left, right, y = (
            columns.take_rows(left, ours),
            columns.take_rows(right, theirs),
            columns.take_rows(y, ours),
        )
    chosen = np.r_[: len(real.names), np.arange(len(copy.names)) % len(real.names)]
    model = for_columns(model, real.X, chosen)
    return fit(model, columns.beside(left, right), y, groups, real.weights).feature_importances_
