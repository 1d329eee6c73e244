"""The fitted state of each estimator, as files hold it.

Files of this layout exist, and must load for good. So an attribute that a later release adds is
optional here, or is filled in for files of an earlier version.
"""

import dataclasses
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from fastlvq._checks import Array
from fastlvq._distances.base import Distance
from fastlvq._distances.learned import Relevance
from fastlvq._model_file.fields import Fields
from fastlvq._training.summary import Summary

_POSITIVE = 5e-324
_ANSWERS = ("predict", "predict_proba", "decision_function", "transform")


def check_model(model: Any) -> set[str]:
    """Refuse a model whose parts do not agree, and return the names of those that were checked."""
    fields = Fields(vars(model), {})
    fields.sizes["features"] = fields.count("n_features_in_", least=1)
    if fields.has("feature_names_in_"):
        fields.names("feature_names_in_", "features")
    if fields.has("_sklearn_output_config"):
        outputs = fields.get("_sklearn_output_config", dict, "a mapping").values()
        fields.require(set(outputs) <= {"default", "pandas", "polars"}, "its output is unknown")
    row = LAYOUTS[type(model).__name__](fields)
    _try_out(model, row)
    return fields.checked


def _try_out(model: Any, row: Array) -> None:
    """Parameters steer prediction too, and it checks them best."""
    trial = object.__new__(type(model))
    vars(trial).update(vars(model), _sklearn_output_config={"transform": "default"})
    vars(trial).pop("feature_names_in_", None)
    for method in _ANSWERS:
        try:
            if hasattr(trial, method):
                with warnings.catch_warnings(action="ignore"):
                    getattr(trial, method)(row)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise ValueError(f"its {method} fails: {error}") from error


def _classes(fields: Fields) -> Array:
    classes = fields.labels("classes_", "classes")
    ordered = len(classes) > 1 and (classes[:-1] < classes[1:]).all()
    fields.require(ordered, "classes_ is not two or more labels in rising order")
    return classes


def _prototype_labels(fields: Fields) -> None:
    classes, labels = _classes(fields), fields.labels("prototype_labels_", "prototypes")
    known = labels.dtype == classes.dtype and np.isin(labels, classes).all()
    fields.require(known, "prototype_labels_ has labels that classes_ lacks")


def _history(fields: Fields) -> None:
    fields.sizes["iterations"] = fields.count("n_iter_")
    fields.floats("loss_curve_", "iterations")


def _learned_metric(fields: Fields, distance: Distance) -> None:
    fields.require(distance._is_metric_learner, "distance_ is not a learned metric")
    fields.floats("mean_", "features")
    fields.floats("scale_", "features", least=_POSITIVE)
    if isinstance(distance, Relevance):
        fields.floats("relevances_", "features", least=0)
    else:
        *matrices, rank, _ = getattr(distance, distance._learned_argument).shape
        fields.floats("omega_", *matrices, rank, "features")
        fields.floats("relevances_", *matrices, "features", least=0)


def _summary(fields: Fields) -> None:
    summary = fields.record("_summary", (field.name for field in dataclasses.fields(Summary)))
    summary.indices("class_rows", "classes", below=2**63)
    summary.floats("class_weights", "classes", least=0)
    summary.floats("present", "classes", "features", least=0)
    summary.floats("class_means", "classes", "features")
    summary.floats("squares", "features", least=0)
    for bound in ("lowest", "highest"):  # Infinite for a column without values.
        summary.require(
            not np.isnan(summary.array(bound, "f", "features")).any(), f"{bound} is NaN"
        )
    summary.get("has_missing", (bool, np.bool_), "true or false")


def _rule_classifier(fields: Fields) -> Array:
    prototypes = fields.floats("prototypes_", "prototypes", "features")
    _prototype_labels(fields)
    _history(fields)
    distance = fields.distance("distance_", "prototypes")
    if distance._is_metric_learner or fields.has("relevances_"):
        _learned_metric(fields, distance)
    fields.number("temperature_", positive=True)
    fields.floats("_anchors", "prototypes", "features")
    if fields.has("_rates"):
        fields.floats("_rates", "prototypes", least=0)
    if fields.has("solver_"):  # A callback sees the model before it has these.
        fields.get("solver_", str, "text")
        _summary(fields)
    return prototypes[:1]


def _glvq(fields: Fields) -> Array:
    fields.number("steepness_", positive=True)
    return _rule_classifier(fields)


def _rslvq(fields: Fields) -> Array:
    fields.number("sigma_", positive=True)
    return _rule_classifier(fields)


# Each checks an estimator's attributes, and returns a row that it must be able to predict.
LAYOUTS: dict[str, Callable[[Fields], Array]] = {
    "LVQ": _rule_classifier,
    "GLVQ": _glvq,
    "GRLVQ": _glvq,
    "GMLVQ": _glvq,
    "LGMLVQ": _glvq,
    "RSLVQ": _rslvq,
}
