"""The subject of a validation: an estimator, its rows, and the ways to split them."""

import dataclasses
from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import RepeatedStratifiedKFold, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import column_or_1d, get_tags
from sklearn.utils.validation import check_is_fitted

from fastlvq._analysis import columns
from fastlvq._analysis.splitting.routing import fit, requesting_weights
from fastlvq._core.checks import Array, check_count, read_sample_weight
from fastlvq._input.encoder.estimator import TableEncoder
from fastlvq._input.folds import deal_folds
from fastlvq._input.labels import declared_order, require_two_classes
from fastlvq._input.matrices import column_names
from fastlvq._input.outcomes.base import Outcome
from fastlvq._input.outcomes.classes import Classes
from fastlvq._input.outcomes.judges.classes import ClassJudge
from fastlvq._input.outcomes.numbers import Numbers
from fastlvq._input.outcomes.survival import Survival

Split = tuple[Array, Array]

_FOLDS, _REPEATS = 5, 10
_OTHERS = "clusterer", "outlier_detector", "density_estimator"
_NO_MODEL = "Validation needs a classifier, a regressor or a survival model, but got {}."


class Data:
    """An estimator with its rows. Pairwise ones are cut along both axes.

    ``units`` numbers what is independent: each row's group, or else the row itself. ``counted``
    lists the rows that have any weight. An estimator that ``is_fitted`` is taken as it is.
    """

    def __init__(
        self,
        estimator: Any,
        X: Any,
        y: Any,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        horizon: float | None = None,
        is_fitted: bool = False,
    ) -> None:
        if not hasattr(estimator, "get_params"):
            raise ValueError(_NO_MODEL.format(type(estimator).__name__))
        if is_fitted:
            check_is_fitted(estimator)
        self.is_pairwise = get_tags(estimator).input_tags.pairwise
        are_dicts = isinstance(X, list) and X and isinstance(X[0], Mapping)
        if isinstance(X, Mapping) or (are_dicts and _reads_tables(estimator)):
            X = pd.DataFrame(X)
        elif not hasattr(X, "shape"):
            X = np.asarray(X) if self.is_pairwise or hasattr(X, "__array__") else list(X)
        self.X, self.y, self.horizon, self.is_fitted = X, y, horizon, is_fitted
        shape = (len(X), *np.shape(np.array(X[:1], object))[1:]) if isinstance(X, list) else X.shape
        self.n_rows = n_rows = shape[0]
        self.n_columns = shape[1] if len(shape) == 2 and not self.is_pairwise else None
        self.is_sparse, names = sparse.issparse(X), column_names(X)
        self.names = (
            None if names in (None, [*range(len(names or ()))]) else [*map(str, names or ())]
        )
        self.outcome = _read_outcome(estimator, y, n_rows, is_fitted=is_fitted)
        self.groups = None if groups is None else column_or_1d(groups)
        self.units = np.arange(n_rows) if groups is None else _group_numbers(self.groups, n_rows)
        self.sample_weight = read_sample_weight(sample_weight, n_rows)
        self.weights = np.ones(n_rows) if self.sample_weight is None else self.sample_weight
        self.counted = np.flatnonzero(self.weights)
        self.judge = self.outcome.judge().at(horizon, self.weights)
        if isinstance(self.judge, ClassJudge):  # Two classes are listed in their order too.
            self.judge = dataclasses.replace(self.judge, declared=declared_order(y))
        self.estimator = estimator if is_fitted else clone(estimator)
        if sample_weight is not None and not is_fitted:
            requesting_weights(self.estimator)
        params = estimator.get_params()
        self.unseeded = [
            name for name in params if name.endswith("random_state") and params[name] is None
        ]
        # A support vector machine's scores for pairs of classes cannot rank one class.
        self.settings = {name: "ovr" for name in params if name.endswith("decision_function_shape")}

    def with_estimator(self, estimator: Any) -> "Data":
        """The same rows and the same outcome, for another model."""
        given = self.X, self.y, self.groups, self.sample_weight
        other = Data(estimator, *given, horizon=self.horizon, is_fitted=self.is_fitted)
        if other.judge.kind != self.judge.kind:
            raise ValueError(f"{estimator!r} predicts {other.judge.kind}, not {self.judge.kind}.")
        return other

    def fresh(self, number: int) -> Any:
        """An unfitted copy for the split of this number."""
        return _copy(self.estimator, dict.fromkeys(self.unseeded, number) | self.settings)

    def fit_all(self) -> Any:
        """The model of all rows. It decides, once, how the splits' models read the columns."""
        model = _copy(self.estimator, dict.fromkeys(self.unseeded, 0))
        y = self.judge.target(np.arange(self.n_rows))
        fit(model, self.X, y, self.groups, self.sample_weight)
        known = self.estimator.get_params()
        self.settings |= {name: kinds for name, kinds in _decided_kinds(model) if name in known}
        return model

    def training_set(self, train: Array) -> tuple[Any, Any, Array | None, Array | None]:
        """What ``fit`` takes after the estimator."""
        groups, weights = (v if v is None else v[train] for v in (self.groups, self.sample_weight))
        return self.rows(train, train), self.judge.target(train), groups, weights

    def rows(self, rows: Array, train: Array) -> Any:
        chosen = columns.take_rows(self.X, rows)
        return columns.take(chosen, train) if self.is_pairwise and not self.is_fitted else chosen

    def splits(self, cv: Any) -> list[Split]:
        """A row without weight is on neither side."""
        if cv is None or isinstance(cv, Integral):
            n_folds = _FOLDS if cv is None else check_count(cv, "cv", minimum=2)
            given, every = self._stratified(n_folds, _REPEATS if cv is None else 1), self.counted
        else:
            given = check_cv(cv).split(self.X, self.outcome.strata(), self.groups)
            every = np.arange(self.n_rows)
        sides = ((every[train], every[test]) for train, test in given)
        splits = [(a[self.weights[a] > 0], b[self.weights[b] > 0]) for a, b in sides]
        if not splits:
            raise ValueError("cv gives no splits. A generator serves only once.")
        what = "a row" if self.groups is None else "a group, so use a splitter that honours them"
        for number, (train, test) in enumerate(splits):
            if not len(test):
                raise ValueError(f"Split {number} has no test rows.")
            if np.isin(self.units[test], self.units[train]).any():
                raise ValueError(f"The training and test rows of split {number} share {what}.")
        return splits

    def _stratified(self, n_folds: int, n_repeats: int) -> Iterator[Split]:
        strata, units = self.outcome.strata()[self.counted], self.units[self.counted]
        # Users repeat the splits of classes with scikit-learn, which refuses only very small ones.
        are_classes = isinstance(self.outcome, Classes) and np.bincount(strata).max() >= n_folds
        if self.groups is None and are_classes:
            cv = RepeatedStratifiedKFold(n_splits=n_folds, n_repeats=n_repeats, random_state=0)
            yield from cv.split(strata, strata)
            return
        if (n_units := len(np.unique(units))) < n_folds:
            what = "rows" if self.groups is None else "groups"
            raise ValueError(f"{n_folds} folds need as many {what}, but there are {n_units}.")
        rng = np.random.default_rng(0)
        for _ in range(n_repeats):
            folds = deal_folds(strata, units, n_folds, rng)
            yield from ((folds != fold, folds == fold) for fold in range(n_folds))


def _read_outcome(estimator: Any, y: Any, n_rows: int, *, is_fitted: bool) -> Outcome:
    """By scikit-learn's tags, which have none for a survival model. A cohort may lack a class."""
    if is_classifier(estimator):
        found = Classes.read(estimator, y, n_rows, estimator.classes_ if is_fitted else None)
        require_two_classes(found.classes, n_rows)
        return found
    if not hasattr(estimator, "predict") or get_tags(estimator).estimator_type in _OTHERS:
        raise ValueError(_NO_MODEL.format(repr(estimator)))
    outcome = (Numbers if is_regressor(estimator) else Survival).read(estimator, y, n_rows)
    outcome.forms(np.ones(n_rows))  # It refuses what leaves nothing to predict.
    return outcome


def _reads_tables(estimator: Any) -> bool:
    return any(name.endswith("column_types") for name in estimator.get_params())


def encoder_of(part: Any) -> TableEncoder | None:
    """A fitted step itself, or the encoder within a model of tables."""
    found = getattr(part, "encoder_", part)
    return found if isinstance(found, TableEncoder) else None


def _decided_kinds(model: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Parameters that fix the kinds of columns, for each encoder that reads the user's own."""
    if isinstance(model, FrozenEstimator):
        return
    if encoder := encoder_of(model):
        yield f"{prefix}column_types", encoder._decided()
        return
    if isinstance(model, Pipeline):  # A later step may get other columns in each split.
        name, first = next(step for step in model.steps if step[1] not in (None, "passthrough"))
        yield from _decided_kinds(first, f"{prefix}{name}__")
    for name, part, _ in getattr(model, "transformers_", ()):
        yield from _decided_kinds(part, f"{prefix}{name}__")
    fitted = getattr(model, "best_estimator_", getattr(model, "estimator_", None))
    if getattr(fitted, "n_features_in_", 0) == getattr(model, "n_features_in_", None):
        yield from _decided_kinds(fitted, f"{prefix}estimator__")


def _copy(estimator: Any, changes: dict[str, Any]) -> Any:
    model = clone(estimator)
    model.set_params(**changes)  # That of a FrozenEstimator returns nothing.
    return model


def _group_numbers(groups: Any, n_rows: int) -> Array:
    if len(groups) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but groups has {len(groups)}.")
    if groups.dtype.kind == "f" and np.isnan(groups).any():
        raise ValueError(f"groups contains NaN at row {np.isnan(groups).argmax()}.")
    try:
        return np.unique(groups, return_inverse=True)[1]
    except TypeError as error:
        raise ValueError("groups mixes values of different types, or has missing ones.") from error
