"""A pipeline whose model sees only a panel of markers."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from fastlvq._analysis import columns
from fastlvq._analysis.splitting.routing import fit
from fastlvq._analysis.units import Units
from fastlvq._analysis.unwrap import Inner, through
from fastlvq._analysis.validation.refit import Prepared, for_columns, prepare
from fastlvq._core.checks import Array


def _model_has(method: str) -> Any:
    return available_if(lambda self: hasattr(self.model, method))


class MarkerModel(ClassifierMixin, BaseEstimator):
    """The ``steps``, and then the ``model`` on what they make of the ``markers``.

    It is a classifier for the sake of a threshold wrapper. Otherwise its ``inner`` is asked.
    """

    __metadata_request__fit = {"groups": True, "sample_weight": True}  # noqa: RUF012

    def __init__(self, steps: list[Any], model: Any, markers: list[str]) -> None:
        self.steps, self.model, self.markers = steps, model, markers

    def fit(self, X: Any, y: Array, groups: Any = None, sample_weight: Any = None) -> Self:
        return self.fit_prepared(prepare(self.steps, X, y, groups, sample_weight))

    def fit_prepared(self, prepared: Prepared) -> Self:
        self.steps_ = prepared.steps
        units = Units(Inner(self.model, prepared.steps, prepared.names))
        self.chosen_ = np.flatnonzero(np.isin(units.names, self.markers)[units.sources])
        X = columns.take(prepared.X, self.chosen_)
        self.centre_ = None
        if getattr(self.model, "missing", None) == "ignore":
            self.centre_ = np.ma.masked_invalid(columns.numbers(X)).mean(axis=0).filled(0)
        model = for_columns(self.model, prepared.X, self.chosen_)
        self.model_ = fit(model, self._filled(X), prepared.y, prepared.groups, prepared.weights)
        self.classes_ = getattr(self.model_, "classes_", None)
        return self

    def inner(self) -> Inner:
        return Inner(self.model_, [self], self.markers)

    def predict(self, X: Any) -> Array:
        return self.model_.predict(self.transform(X))

    @_model_has("predict_proba")
    def predict_proba(self, X: Any) -> Array:
        return self.model_.predict_proba(self.transform(X))

    @_model_has("decision_function")
    def decision_function(self, X: Any) -> Array:
        return self.model_.decision_function(self.transform(X))

    def transform(self, X: Any) -> Any:
        return self._filled(columns.take(through(self.steps_, X), self.chosen_))

    def _filled(self, X: Any) -> Any:
        """A row that lacks every marker stands at their means, since a model may refuse it."""
        if self.centre_ is None:
            # The model's parameters give positions, which whole numbers as names would overrule.
            return X.rename(columns=str) if isinstance(X, pd.DataFrame) else X
        rows = columns.numbers(X)
        rows[np.isnan(rows).all(axis=1)] = self.centre_
        return rows.astype(np.float32) if getattr(X, "dtype", None) == np.float32 else rows
