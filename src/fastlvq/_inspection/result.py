"""The result of a study."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from fastlvq._checks import Array
from fastlvq._inspection import text
from fastlvq._inspection.roc import Roc

_SHOWN_FEATURES, _LARGEST_SHOWN_MATRIX = 10, 12


class LearningCurve(NamedTuple):
    """Errors after some of the iterations, of shape (splits, len(iterations))."""

    iterations: Array
    train_error: Array
    test_error: Array


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Study:
    """What :func:`study` returns. Print it for a summary. What a model lacks is None.

    Attributes
    ----------
    model : estimator
        Fitted on all rows, for use and for plots. No score comes from it.
    classes : array of shape (classes,)
    feature_names : list of str
    auc, accuracy : arrays of shape (splits,)
        With more than two classes, ``auc`` is the mean of each class against the rest.
    class_auc, class_errors : arrays of shape (splits, classes)
        NaN where a test fold lacks the class.
    confusion_matrix : array of shape (classes, classes)
        Summed over the splits; a row for each true class.
    roc : dict from class to Roc
    learning_curve : LearningCurve
    relevances : array of shape (splits, features)
        After the null-space correction of :func:`relevances`.
    feature_groups : list of lists of str
        Groups of correlated features.
    group_relevances : array of shape (splits, groups)
    prototypes : array of shape (splits, prototypes, features)
        Matched within each class to those of ``model``. NaN for what a split has not seen.
    prototype_labels : array of shape (prototypes,)
    """

    model: Any
    classes: Array
    feature_names: list[str]
    auc: Array
    accuracy: Array
    class_auc: Array
    class_errors: Array
    confusion_matrix: Array
    roc: dict[Any, Roc]
    learning_curve: LearningCurve | None
    relevances: Array | None
    feature_groups: list[list[str]] | None
    group_relevances: Array | None
    prototypes: Array | None
    prototype_labels: Array | None
    # The rows and labels as given, for the map.
    _data: tuple[Any, Array]

    def ranking(self, *, by_group: bool = False) -> list[tuple[str, float, float]]:
        """Names with the mean and the standard deviation of their relevance, from the top down."""
        values = self.group_relevances if by_group else self.relevances
        if values is None or self.feature_groups is None:
            raise ValueError("The model of this study learns no relevances.")
        names = list(map(text.group_name, self.feature_groups)) if by_group else self.feature_names
        mean, spread = text.mean_and_spread(values)
        order = np.argsort(-mean, kind="stable")
        return [(names[i], float(mean[i]), float(spread[i])) for i in order]

    def prototype_profiles(self) -> tuple[Array, Array]:
        """The prototypes' mean and standard deviation, each of shape (prototypes, features)."""
        if self.prototypes is None:
            raise ValueError("The model of this study trains no prototypes.")
        return text.mean_and_spread(self.prototypes)

    def __repr__(self) -> str:
        name = " ".join(repr(self.model).split())
        parts = [
            f"{name} on {len(self._data[1])} rows, {len(self.auc)} splits (mean ± SD)",
            text.table(
                [("AUC", text.plus_minus(self.auc)), ("accuracy", text.plus_minus(self.accuracy))]
            ),
            "Classes",
            self._class_table(),
        ]
        if self.relevances is not None:
            parts += ["Most relevant features", self._ranking_table(False)]
            if len(self.feature_groups or ()) < len(self.feature_names):
                parts += ["Most relevant groups of correlated features", self._ranking_table(True)]
        return "\n".join(parts)

    def _class_table(self) -> str:
        n_shown = len(self.classes) * (len(self.classes) <= _LARGEST_SHOWN_MATRIX)
        rows = [["", "error", *(f"called {label}" for label in self.classes[:n_shown])]]
        for label, errors, counts in zip(
            self.classes, self.class_errors.T, self.confusion_matrix, strict=True
        ):
            rows.append([label, text.plus_minus(errors), *counts[:n_shown]])
        return text.table(rows)

    def _ranking_table(self, by_group: bool) -> str:
        ranking = self.ranking(by_group=by_group)[:_SHOWN_FEATURES]
        return text.table((name, f"{mean:.3f} ± {spread:.3f}") for name, mean, spread in ranking)
