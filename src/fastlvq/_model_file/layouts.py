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
from fastlvq._clustering.linking import DIVERGENCES
from fastlvq._data.summary import Summary
from fastlvq._distances.base import Distance
from fastlvq._distances.learned import Learned, Relevance
from fastlvq._model_file.fields import Fields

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
    fields.require(isinstance(distance, Learned), "distance_ is not a learned metric")
    assert isinstance(distance, Learned)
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


def _cost_classifier(fields: Fields) -> Array:
    if fields.has("solver_"):
        for name in ("prototype_penalty_", "metric_penalty_", "local_penalty_"):
            fields.require(fields.number(name) >= 0, f"{name} is negative")
    return _rule_classifier(fields)


def _glvq(fields: Fields) -> Array:
    fields.number("steepness_", positive=True)
    return _cost_classifier(fields)


def _rslvq(fields: Fields) -> Array:
    fields.number("sigma_", positive=True)
    return _cost_classifier(fields)


def _any_row(fields: Fields) -> Array:
    return np.ones((1, fields.sizes["features"]))


def _voting(fields: Fields) -> Array:
    _prototype_labels(fields)
    if fields.has("prototypes_"):
        prototypes = fields.floats("prototypes_", "prototypes", "features")
        fields.distance("distance_", "prototypes")
        return prototypes[:1]
    fields.require(fields.get("distance_", str, "text") == "precomputed", "prototypes_ is missing")
    return _any_row(fields)


def _knn(fields: Fields) -> Array:
    if not fields.has("prototypes_"):
        fields.sizes["prototypes"] = fields.sizes["features"]
    return _voting(fields)


def _condensed(fields: Fields) -> Array:
    fields.count("n_iter_")
    n_rows = 2**63 if fields.has("prototypes_") else fields.sizes["features"]
    fields.indices("sample_indices_", "prototypes", below=n_rows)
    return _voting(fields)


def _relational(fields: Fields) -> Array:
    _prototype_labels(fields)
    _history(fields)
    used = fields.floats("coefficients_", "prototypes", "features", least=0).sum(axis=0)
    exemplars = fields.indices("exemplar_indices_", "exemplars", below=len(used))
    agree = np.array_equal(exemplars, np.flatnonzero(used))
    fields.require(agree, "exemplar_indices_ does not agree with coefficients_")
    fields.indices("medoid_indices_", "prototypes", below=len(used))
    fields.floats("spreads_", "prototypes")
    fields.number("temperature_", positive=True)
    return _any_row(fields)


def _lmnn(fields: Fields) -> Array:
    _classes(fields)
    _history(fields)
    _learned_metric(fields, fields.distance("distance_", "classes"))
    return fields.values["mean_"][None]


def _rbf(fields: Fields) -> Array:
    prototypes = fields.floats("prototypes_", "prototypes", "features")
    _prototype_labels(fields)
    _history(fields)
    _learned_metric(fields, fields.distance("distance_", "prototypes"))
    fields.floats("coef_", "classes", "prototypes")
    fields.floats("intercept_", "classes")
    fields.number("sigma_", positive=True)
    return prototypes[:1]


def _competitive(fields: Fields) -> Array:
    prototypes = fields.floats("prototypes_", "prototypes", "features")
    fields.distance("distance_", "prototypes")
    fields.indices("labels_", "rows", below=len(prototypes))
    fields.indices("counts_", "prototypes", below=2**63)
    fields.count("n_iter_")
    fields.number("inertia_")
    fields.number("quantization_error_")
    return prototypes[:1]


def _region_linking(fields: Fields) -> Array:
    n_regions = fields.sizes["regions"] = fields.count("n_regions_", least=1)
    n_clusters = fields.count("n_clusters_", least=1)
    fields.require(n_clusters <= n_regions, "there are more clusters than regions")
    prototypes = fields.floats("prototypes_", "regions", "features")
    fields.indices("region_sizes_", "regions", below=2**63, least=1)
    fields.indices("region_labels_", "regions", below=n_clusters)
    fields.indices("links_", n_regions - 1, 2, below=n_regions)
    fields.floats("linkage_matrix_", n_regions - 1, 4, least=0)
    fields.number("threshold_")
    if fields.has("labels_"):  # A fit on Dask leaves them out.
        fields.indices("labels_", "rows", below=n_clusters, least=-1)
    known = fields.get("_divergence", str, "text") in DIVERGENCES
    fields.require(known, "its divergence is unknown")
    fields.get("_lowest_log_density", (float, type(None)), "a number")
    fields.floats("_origin", "features")
    fields.number("_unit", positive=True)
    if fields.get("_axes", (np.ndarray, type(None)), "an array") is None:
        fields.sizes["axes"] = fields.sizes["features"]
    else:
        fields.floats("_axes", "axes", "features")
    fields.floats("_means", "regions", "axes")
    fields.floats("_whiteners", "regions", "axes", "axes")
    fields.floats("_log_weights", "regions")
    return prototypes[:1]


# Each checks an estimator's attributes, and returns a row that it must be able to predict.
LAYOUTS: dict[str, Callable[[Fields], Array]] = {
    "LVQ": _rule_classifier,
    "GLVQ": _glvq,
    "GRLVQ": _glvq,
    "GMLVQ": _glvq,
    "LGMLVQ": _glvq,
    "RSLVQ": _rslvq,
    "KNN": _knn,
    "CondensedNN": _condensed,
    "RelationalGLVQ": _relational,
    "LMNN": _lmnn,
    "RelevanceRBF": _rbf,
    "CompetitiveLearning": _competitive,
    "RegionLinking": _region_linking,
}
