"""From a pipeline or a search to the model inside it, and to the rows as that model sees them."""

import copy
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from fastlvq._checks import Array
from fastlvq._estimators.base import read_features


class Inner(NamedTuple):
    """A fitted model, the steps before it, and the names of its features."""

    model: Any
    steps: list[Pipeline]
    names: list[str]

    def input(self, X: Any) -> Any:
        for steps in self.steps:
            X = steps.transform(X)
        return X

    def rows(self, X: Any) -> Array:
        return read_features(self.model, self.input(X), reset=False)


def unwrap(estimator: Any, names: list[str] | None = None) -> Inner:
    """``names`` are those of the outermost input, for an estimator that was fitted without any."""
    check_is_fitted(estimator)
    model, steps = estimator, []
    while True:
        if hasattr(model, "feature_names_in_"):
            names = list(model.feature_names_in_)
        if isinstance(model, Pipeline):
            if len(model) > 1:
                steps.append(model[:-1])
                names = _names_after(model[:-1], names)
            model = model[-1]
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        else:
            break
    n_features = getattr(model, "n_features_in_", 0)
    if names is None or len(names) != n_features:
        names = [f"x{column}" for column in range(n_features)]
    return Inner(model, steps, [str(name) for name in names])


def _names_after(steps: Pipeline, names: list[str] | None) -> list[str] | None:
    """A step that cannot name its output is taken to keep the names."""
    for _, step in steps.steps:
        if hasattr(step, "get_feature_names_out"):
            if names is not None and len(names) != getattr(step, "n_features_in_", len(names)):
                names = None
            names = list(step.get_feature_names_out(names))
    return names


def without_names(model: Any) -> Any:
    """A twin that takes plain arrays without a warning."""
    twin = copy.copy(model)
    vars(twin).pop("feature_names_in_", None)
    return twin


def align(values: Array, names: list[str], wanted: list[str], fill: float) -> Array:
    """The last axis of ``values``, from one list of names to another."""
    if names == wanted:
        return values
    column = {name: i for i, name in enumerate(names)}
    padded = np.concatenate([values, np.full((*values.shape[:-1], 1), fill)], axis=-1)
    return padded[..., [column.get(name, -1) for name in wanted]]
