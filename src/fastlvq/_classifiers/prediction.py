"""Nearest-prototype prediction, for any classifier with labelled prototypes and a distance."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastlvq._checks import Array, check_memory
from fastlvq._classifiers import scores
from fastlvq._estimators.base import read_features
from fastlvq._estimators.edits import LockedMixin, prepared_search
from fastlvq._estimators.labels import LabelClassifierMixin
from fastlvq._search.index import Search
from fastlvq._search.winners import scan_class_distances


class NearestPrototypeMixin(LockedMixin, LabelClassifierMixin):
    classes_: Array
    prototypes_: Array
    prototype_labels_: Array
    distance_: Any
    temperature_: float
    missing: str
    n_jobs: int | None

    # Whether probabilities follow the ratio of two distances, or else their difference.
    _relative_logits = True

    def predict(self, X: ArrayLike) -> Array:
        """The class of each row's nearest prototype. An exact tie goes to the first prototype."""
        X = self._read_queries(X)
        return self.prototype_labels_[self._search().nearest(X, n_jobs=self.n_jobs)[0]]

    def decision_function(self, X: ArrayLike) -> Array:
        """The margin ``(d_rival - d) / (d_rival + d)`` of each class against its nearest rival.

        It lies from -1 to 1, and is positive for the predicted class. The shape is (rows, classes);
        with two classes it is (rows,), for ``classes_[1]``. RSLVQ gives log-odds instead.
        """
        margins = self._by_class(self._read_queries(X), self._margins)
        return margins[:, 1].copy() if len(self.classes_) == 2 else margins

    def predict_proba(self, X: ArrayLike) -> Array:
        """Probabilities in proportion to ``d ** (-1 / temperature_)``, for each class's nearest.

        RSLVQ's are in proportion to ``exp(-d / temperature_)``. The largest is ``predict``'s class.
        """
        return self._by_class(
            self._read_queries(X),
            lambda distances: scores.probabilities(self._logits(distances), self.temperature_),
            np.dtype(np.float64),
        )

    def _read_queries(self, X: ArrayLike) -> Array:
        return read_features(self, X, reset=False)

    def _search(self) -> Search:
        return prepared_search(self, self.prototypes_, self.distance_, self.missing)

    def _margins(self, distances: Array) -> Array:
        if self._relative_logits:
            return scores.margins(distances)
        return (scores.rival_distances(distances) - distances) / self.temperature_

    def _logits(self, distances: Array) -> Array:
        return scores.logits(distances, relative=self._relative_logits)

    def _by_class(
        self, X: Array, convert: Callable[[Array], Array], dtype: np.dtype | None = None
    ) -> Array:
        """``convert`` of the distances from each row to each class's nearest prototype."""
        search, shape = self._search(), (len(X), len(self.classes_))
        check_memory(shape, np.float64, "A table of scores", "Score fewer rows at once.")
        table = np.empty(shape, dtype or search._accept(X)[1])

        def visit(rows: slice, distances: Array) -> None:
            table[rows] = convert(distances)

        codes = np.searchsorted(self.classes_, self.prototype_labels_)
        scan_class_distances(search, X, codes, shape[1], visit, self.n_jobs)
        return table
