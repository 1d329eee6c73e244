"""What a classifier learns after its prototypes: importances, biases and probabilities."""

from typing import Any

import numpy as np

from fastlvq._core.checks import Array
from fastlvq._core.distances.protocols import Quadratic
from fastlvq._core.search.winners import find_winners
from fastlvq._core.state import State
from fastlvq._fitting.calibration import calibrated, calibration_rows
from fastlvq._fitting.link import Link
from fastlvq._fitting.training.fit import Trained
from fastlvq._models.classifiers.importance import margin_importances
from fastlvq._models.classifiers.prediction import NearestPrototypeMixin

# A batch of a stream replaces what was known in proportion to its share of so many rows.
_MEMORY_ROWS = 1000


class RiskMixin(NearestPrototypeMixin):
    """Until ``_calibrate``, as for a callback, a model answers by its plain distances.

    So does a model from a file of version 1, whose ``_typical_distance`` is 0 too.
    """

    biases_: Array
    _typical_distance: float
    _importances: Array | None
    _summary: dict[str, Any]
    # Whether probabilities follow the difference of two costs, and not their ratio.
    _exponential = False

    def _reset_risks(self) -> None:
        self.temperature_, self.biases_ = 1.0, np.zeros(len(self.classes_))
        self._typical_distance, self._importances = 0.0, None

    def _link(self) -> Link:
        typical = self._typical_distance
        return Link(
            self.temperature_,
            self.biases_ if self._has_biases() else None,
            typical,
            typical > 0 and self._has_one_border(),
            self._exponential,
            self._class_shares() if self.missing == "ignore" else None,
        )

    def _has_biases(self) -> bool:
        return bool(np.count_nonzero(self.biases_))  # Several times quicker than any().

    def _has_one_border(self) -> bool:
        """Whether all that matters of a row is how far it lies on which side of one plane."""
        two = len(self.prototypes_) == len(self.classes_) == 2
        return two and self.distance_._for_ranking()._has_flat_borders

    def _class_shares(self) -> Array:
        # A callback sees a model that has no summary yet.
        weights = vars(self).get("_summary", {}).get("class_weights", np.ones(len(self.classes_)))
        return weights / weights.sum()

    def _weighs_evidence(self, X: Array) -> bool:
        return self.missing == "ignore" and X.dtype.kind == "f" and bool(np.isnan(X.min()))

    def _evidence(self, X: Array) -> Array | None:
        if not self._weighs_evidence(X):
            return None
        if self._importances is None:
            return np.where(np.isnan(X).all(axis=1), 0.0, 1.0)
        # Summed by row, so that a row has the same bits in any batch.
        lost = (np.isnan(X) * self._importances).sum(axis=1)
        return np.where(lost > 1 - 1e-9, 0, 1 - lost)

    def _calibrate(
        self,
        trained: Trained,
        classes: Array,
        *,
        fit_biases: bool,
        before: tuple[Link, Array | None] | None = None,
    ) -> None:
        """After a training whose codes refer to ``classes``. ``before`` is what a stream knew."""
        drawn, size = trained.drawn, trained.summary.size
        self._summary = vars(trained.summary.of_classes(np.isin(classes, self.classes_)))
        labels = np.searchsorted(self.classes_, classes)[drawn.labels]
        weights, shares = drawn.weights_at(slice(None)), self._class_shares()
        codes = np.searchsorted(self.classes_, self.prototype_labels_)
        new = 1.0 if before is None else min(1, len(labels) / min(size, _MEMORY_ROWS))
        earlier, importances = before or (Link(), None)
        if isinstance(distance := self.distance_._for_ranking(), Quadratic) and np.ptp(codes):
            found = find_winners(self._search(), drawn.X, labels, codes, self.n_jobs)
            pairs, unit = np.c_[found.correct, found.wrong], found.wrong_distance.max() or 1
            latest = margin_importances(
                lambda rows: distance._shares(drawn.X[rows], self.prototypes_, pairs[rows]) / unit,
                weights,
                shares[codes[pairs]],
                self.n_features_in_,
            )
            if importances is not None:
                latest = importances + new * (latest - importances)
            self._importances = latest
        rows = calibration_rows(len(labels), len(self.classes_))
        X = drawn.X[rows]
        link = Link(1.0, earlier.biases, 0.0, self._has_one_border(), self._exponential, shares)
        link = calibrated(
            link,
            self._class_distances(X),
            labels[rows],
            weights[rows],
            size,
            self._evidence(X),
            fit_biases=fit_biases,
        )
        self.temperature_ = earlier.temperature ** (1 - new) * link.temperature**new
        self._typical_distance = (1 - new) * (earlier.typical or link.typical) + new * link.typical
        if link.biases is not None:
            self.biases_ = link.biases.copy()

    def _declare_risks(self, state: State) -> None:
        state.number("temperature_", positive=True)
        state.floats("biases_", "classes", least=0)
        state.require(state.number("_typical_distance") >= 0, "its typical distance is negative")
        state.importances()
