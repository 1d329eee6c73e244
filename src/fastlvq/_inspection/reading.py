"""A user's rows as a prototype model sees them, and the way back to the user's own terms."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastlvq._checks import CHUNK_CELLS, Array
from fastlvq._classifiers.prediction import NearestPrototypeMixin
from fastlvq._estimators.base import read_features
from fastlvq._estimators.labels import as_labels
from fastlvq._inspection import units
from fastlvq._inspection.thresholds import expected_costs
from fastlvq._inspection.unwrap import Inner, unwrap
from fastlvq._search.index import Search


def prototype_classifier(estimator: Any) -> Inner:
    inner = unwrap(estimator)
    if not isinstance(inner.model, NearestPrototypeMixin):
        raise ValueError(
            f"{type(inner.model).__name__} does not classify by a nearest trained prototype."
        )
    return inner


def pieces(n_rows: int, width: int) -> Iterator[slice]:
    """Slices of rows, for which a table of this width takes a bounded memory."""
    step = max(CHUNK_CELLS // width, 1)
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


class Reading:
    """``X`` after the steps of a pipeline, as ``given``, and as the ``rows`` that are measured."""

    def __init__(self, inner: Inner, X: Any, name: str = "X") -> None:
        self.inner, self.X, self.given = inner, X, inner.input(X)
        self.model = model = inner.model
        self.missing = getattr(model, "missing", None)
        self.prototype_labels: Any = getattr(model, "prototype_labels_", None)
        has_distance = hasattr(model, "distance_")  # A relational model is given its distances.
        self.distance: Any = model.distance_._for_ranking() if has_distance else None
        if isinstance(model, NearestPrototypeMixin):
            self.rows, self.search = model._read_queries(self.given), model._search()
            self.n_prototypes = len(model.prototype_labels_)
        elif self.distance is not None and hasattr(model, "prototypes_"):
            self.rows = read_features(model, self.given, reset=False)
            self.search = Search(model.prototypes_, self.distance, self.missing)
            self.n_prototypes = len(model.prototypes_)
        else:
            raise ValueError(f"{type(model).__name__} has no prototypes that compete for rows.")
        if self.distance is not None:
            self.distance._check_rows(self.rows, name, missing=self.missing)

    @functools.cached_property
    def index(self) -> Array:
        """What pandas calls the rows, or else their positions."""
        return np.asarray(self.X.index) if hasattr(self.X, "iloc") else np.arange(len(self.rows))

    def checked_labels(self, y: Any, name: str = "y") -> Array | None:
        if y is not None and len(y := as_labels(y, name)) != len(self.rows):
            raise ValueError(f"There are {len(self.rows)} rows, but {name} has {len(y)}.")
        return y

    def measure(self, rows: Array) -> Array:
        """The distance from each of some rows, like its own, to each prototype."""
        table = np.empty((len(rows), self.n_prototypes))
        self.search._scan(rows, table.__setitem__, self.model.n_jobs)
        return table

    def winners(self) -> Array:
        chunks = pieces(len(self.rows), self.n_prototypes)
        return np.concatenate([self.measure(self.rows[rows]).argmin(axis=1) for rows in chunks])

    def class_distances(self) -> Array:
        """From each row to each class's nearest prototype."""
        return self.model._class_distances(self.rows)

    def class_costs(self) -> Array:
        """The table whose least entry is the prediction, also under a threshold wrapper."""
        if self.inner.decider is None:
            return self.model._by_class(self.rows, lambda costs: costs, np.dtype(np.float64))
        return expected_costs(self.inner, self.X)

    def cells(self) -> Array:
        """The value of each feature in each row, in the user's units; NaN where it is missing."""
        return units.own_cells(self.inner.steps, self.X, self.rows)

    def prototype_cells(self) -> Array:
        return units.in_own_units(self.inner.steps, self.model.prototypes_)[0]

    def evidence(self) -> Array:
        """The share of the model's importance that lies in each row's known cells."""
        missing = np.isnan(self.cells())
        weights = getattr(self.model, "feature_importances_", np.ones(missing.shape[1]))
        return (1 - missing @ weights / weights.sum()).clip(min=0)
