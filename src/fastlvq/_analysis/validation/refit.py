"""Fitting the model inside a pipeline again, on other columns than the pipeline gives it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from fastlvq._analysis import columns
from fastlvq._analysis.splitting.routing import routed
from fastlvq._analysis.unwrap import is_sampler, names_after
from fastlvq._core.checks import Array
from fastlvq._input.encoder.learning import by_position
from fastlvq._input.matrices import column_names

# Parameters that hold something for each feature, along their last axis.
_BY_FEATURE = "init", "distance__omega", "distance__relevances"
# Those that may map columns to something.
_BY_COLUMN = "column_types", "missing_values", "monotonic_cst"


class Prepared(NamedTuple):
    """Fitted steps, and the training set as they hand it to a model."""

    steps: list[Any]
    X: Any
    y: Any
    groups: Array | None
    weights: Array | None
    names: list[str]


def prepare(
    steps: list[Any], X: Any, y: Any, groups: Array | None, weights: Array | None = None
) -> Prepared:
    """Fit copies of the steps as a pipeline does.

    What comes out is not their ``transform``: a sampler acts in a fit alone, and a cross-fitting
    encoder keeps each row's own label out of its code in a fit alone.
    """
    steps, given_names = clone(steps), columns.as_names(column_names(X))
    for step in steps:
        if is_sampler(step):
            (X, y), groups, weights = step.fit_resample(X, y), None, None
        else:
            with routed(step, groups, weights) as params:
                if hasattr(step, "fit_transform"):
                    X = step.fit_transform(X, y, **params)
                else:
                    X = step.fit(X, y, **params).transform(X)
    names, count = (
        columns.as_names(column_names(X)) or names_after(steps, given_names),
        np.shape(X)[1],
    )
    if names is None or len(names) != count:
        names = [f"x{j}" for j in range(count)]
    return Prepared(steps, X, y, groups, weights, names)


def for_columns(model: Any, X: Any, chosen: Array) -> Any:
    """An unfitted copy whose parameters suit the ``chosen`` of the columns of ``X``."""
    model, names = clone(model), column_names(X) or list(range(np.shape(X)[1]))
    params, sources = model.get_params(), list(enumerate(chosen.tolist()))
    for name in _BY_COLUMN:
        if isinstance(params.get(name), Mapping):
            given = by_position(params[name], names, name)
            model.set_params(**{name: {i: given[j] for i, j in sources if j in given}})
    if np.ndim(params.get("monotonic_cst")):
        model.set_params(monotonic_cst=np.asarray(params["monotonic_cst"])[chosen])
    if (keep := params.get("keep")) is not None:
        kept = by_position(dict.fromkeys([keep] if np.isscalar(keep) else keep), names, "keep")
        model.set_params(keep=[i for i, j in sources if j in kept])
    for name in ("rank", "distance__rank"):
        if isinstance(params.get(name), (int, np.integer)):
            model.set_params(**{name: min(params[name], len(chosen))})
    for name in _BY_FEATURE:
        if np.ndim(params.get(name)):
            model.set_params(**{name: np.asarray(params[name])[..., chosen]})
    if np.ndim(params.get("categorical_features")):
        marks = np.array(list(params["categorical_features"]))
        if marks.dtype.kind != "b":
            marks = np.isin(names if marks.dtype.kind == "U" else range(len(names)), marks)
        model.set_params(categorical_features=marks[chosen])
    return model
