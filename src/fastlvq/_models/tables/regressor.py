"""The model of a number that takes a table as it is."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from fastlvq._core.checks import Array, check_number
from fastlvq._core.mixture import stored
from fastlvq._core.onnx_graph import Graph
from fastlvq._core.state import State
from fastlvq._fitting.mixture.errors import Errors, learn_errors
from fastlvq._fitting.mixture.fit import Trained
from fastlvq._input.outcomes.numbers import MOST_LOGARITHM, NumberLink, Numbers
from fastlvq._models.tables.base import TableModel

_LEVEL = 0.9


class AutoLVQRegressor(RegressorMixin, TableModel):
    """Predicts a number from a table as it is: by the most similar prototype, with adjustments.

    It learns a smooth curve for each column, and has a low and a high prototype. It adds further
    prototypes only where validation shows that columns interact. For an amount or a count,
    validation also tells whether effects add up or multiply. A prediction is the expected value.

    Parameters
    ----------
    column_types, missing_values, keep, random_state, n_jobs, verbose
        As for :class:`AutoLVQ`.
    max_prototypes : int, optional
        The most low prototypes, and the most high ones. With 1, the model is additive.
    monotonic_cst : mapping from columns, or array of shape (columns,), optional
        1 if the prediction must never fall as a column rises, -1 if it must never rise, or 0.

    Attributes
    ----------
    prototypes_ : table of shape (prototypes, columns)
        A typical row of those that each prototype wins, the largest first.
    prototype_values_ : array of shape (prototypes,)
        The prediction for each of these rows.
    prototype_sizes_, prototype_rates_ : arrays of shape (prototypes,)
        The number of training rows that each prototype wins, and their mean ``y``.
    feature_importances_, columns_, left_out_, encoder_, n_features_in_, feature_names_in_
        As for :class:`AutoLVQ`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fastlvq import AutoLVQRegressor
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> model = AutoLVQRegressor().fit(X[:300], y[:300])
    >>> bool(model.score(X[300:], y[300:]) > 0.45), model.predict_interval(X[300:]).shape
    (True, (142, 2))
    """

    _link_type = NumberLink

    def predict(self, X: Any) -> Array:
        """The expected value for each row. It is never negative if no training value was."""
        return self._for_rows(X, self._answers)

    def predict_interval(self, X: Any, level: float = _LEVEL) -> Array:
        """For each row, the low and the high end between which this share of true values lie.

        The ends come from the errors on held-out rows. They lie further apart where those errors
        were larger, and where a cell is missing or has a value that training seldom saw.

        Returns
        -------
        array of shape (rows, 2)
        """
        level = check_number(level, "level", high=1)
        return self._for_rows(X, lambda cells: self._intervals(cells, level))

    def _intervals(self, cells: Array, level: float) -> Array:
        answers, errors = self._answers(cells), Errors(**self._errors)
        sizes = errors.sizes(self._scorer.grid, self._positions(cells), self._slopes(answers))
        ends = answers[:, None] + np.outer(sizes, errors.ends(level))
        return np.maximum(ends, self._linking["floor"])

    @property
    def prototype_values_(self) -> Array:
        return self._answers(self._prototype_cells)

    def _read_outcome(self, y: Any, n_rows: int) -> Numbers:
        return Numbers.read(self, y, n_rows)

    def _slopes(self, answers: Any) -> Any:
        """Of the answers, which may be a graph's, by the groups' score."""
        return answers if self._linking["logarithmic"] else self._linking["scale"]

    def _finish(self, trained: Trained, counts: Array) -> None:
        values, slopes = trained.held.outcome.keys()[:, 0], self._slopes(trained.held_answers)
        self._errors = stored.as_record(learn_errors(trained, values, slopes, counts.sum()))

    def _graph_outputs(self) -> dict[str, Array]:
        return {"prediction": np.empty(0), "interval": np.empty((0, 2))}

    def _in_graph(self, graph: Graph, inputs: list[str]) -> list[str]:
        (scores, placed), link = self._scores_in_graph(graph, inputs), NumberLink(**self._linking)
        errors = Errors(**self._errors)
        if link.logarithmic:
            answers = graph("Exp", graph("Min", scores, MOST_LOGARITHM))
        else:
            answers = graph("Max", scores, link.floor)
        logarithm, unseen = (placed.summed(graph, column[:, None]) for column in errors.by_slot.T)
        extra = graph("Mul", graph("Sqrt", graph("Max", unseen, 0.0)), self._slopes(answers))
        squares = graph.sum_of_squares(graph.beside([graph("Exp", logarithm), extra]), 1, keep=True)
        ends = graph("Add", answers, graph("Mul", graph("Sqrt", squares), errors.ends(_LEVEL)))
        return [graph("Reshape", answers, [-1]), graph("Max", ends, link.floor)]

    def _declare_state(self, state: State) -> None:
        state.sizes["groups"] = 2
        super()._declare_state(state)
        link = state.record("_linking", NumberLink.__annotations__)
        link.number("shift")
        link.number("scale", positive=True)
        link.get("logarithmic", bool, "True or False")
        state.require(link.number("floor", finite=False) in (0, -np.inf), "its floor is wrong")
        errors = state.record("_errors", Errors.__annotations__)
        stored.doubles(errors, "by_slot", "slots", 2)
        state.require(len(errors.floats("quantiles", "quantiles")), "it has no errors")
