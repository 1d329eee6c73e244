"""A classifier that decides at a target sensitivity or specificity, or by the costs of errors."""

import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import expit, log_softmax
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from fastlvq._analysis.splitting import messages
from fastlvq._analysis.splitting.data import Data
from fastlvq._analysis.splitting.routing import fit
from fastlvq._core.checks import Array, check_number
from fastlvq._core.onnx_graph import Graph, Input
from fastlvq._core.state import POSITIVE, State
from fastlvq._input.labels import LabelClassifierMixin
from fastlvq._input.outcomes.judges.classes import ClassJudge
from fastlvq._models.common.base import all_or_nothing
from fastlvq._models.common.export import ExportMixin, exportable

_FOLDS = 5
# Log-odds beyond this stand for certainty; the exponential of their negative is still above zero.
_CERTAIN = 700.0
# The threshold moves by so much to its safe side, so that rounding cannot decide a tie on it.
_NUDGE = 1e-9


class OperatingPoint(LabelClassifierMixin, ExportMixin, MetaEstimatorMixin, BaseEstimator):
    """Turn a classifier's probabilities into the decisions that a use calls for.

    Give one of ``sensitivity``, ``specificity`` and ``costs``. The rule is chosen on out-of-fold
    probabilities of the training rows, and the classifier is then fitted on all of them. In
    :func:`fastlvq.inspection.study`, that happens anew inside each fold.

    Parameters
    ----------
    estimator : classifier or pipeline with ``predict_proba``
    sensitivity : float, optional
        The share of new positive rows to detect, on average. It needs two classes.
    specificity : float, optional
        The share of new negative rows to clear, on average. It needs two classes.
    costs : array or DataFrame of shape (classes, classes), optional
        ``costs[i][j]`` is the cost of calling a row of class ``i`` class ``j``. An array follows
        the sorted classes, and a DataFrame its own labels.
    positive : label, optional
        The class to detect. It may be left out for labels such as 0 and 1, or False and True.
    cv : int, splitter or list of splits, default=5
        The folds that give the out-of-fold probabilities.

    Attributes
    ----------
    estimator_ : estimator
        Fitted on all rows. ``predict_proba`` is its own.
    classes_ : array of shape (classes,)
    positive_, threshold_
        With two classes: a row is called ``positive_`` from this probability of it upwards.
    costs_ : array of shape (classes, classes)
        The given costs, in the order of ``classes_``.
    exponent_, weights_
        The rule in full: the class with the least ``predict_proba(X) ** exponent_ @ weights_``.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastlvq import GRLVQ
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = OperatingPoint(GRLVQ(), sensitivity=0.99, positive=0).fit(X, y)
    >>> model.threshold_ < 0.5, bool((model.predict(X)[y == 0] == 0).mean() > 0.98)
    (True, True)
    """

    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    _public_module = "fastlvq.inspection"

    def __init__(
        self,
        estimator: Any = None,
        *,
        sensitivity: float | None = None,
        specificity: float | None = None,
        costs: Any = None,
        positive: Any = None,
        cv: Any = _FOLDS,
    ) -> None:
        self.estimator = estimator
        self.sensitivity = sensitivity
        self.specificity = specificity
        self.costs = costs
        self.positive = positive
        self.cv = cv

    @all_or_nothing
    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Choose the rule, and fit the classifier. Rows of one of ``groups`` share a fold."""
        targets = self.sensitivity, self.specificity, self.costs
        if sum(target is not None for target in targets) != 1:
            raise ValueError("Give exactly one of sensitivity, specificity and costs.")
        if not hasattr(self.estimator, "predict_proba"):
            raise ValueError(f"An operating point needs predict_proba, unlike {self.estimator!r}.")
        data = Data(self.estimator, X, y, groups)
        if not isinstance(judge := data.judge, ClassJudge):
            raise ValueError(f"An operating point needs a classifier, unlike {self.estimator!r}.")
        for stale in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, stale)
        self.classes_ = judge.classes
        if self.costs is None:
            self._check_target()
        else:
            self.costs_ = _read_costs(self.costs, judge.classes)
        if len(judge.classes) == 2:
            self.positive_ = self._read_positive()
        self.estimator_ = data.fit_all()
        if len(self.estimator_.classes_) != len(judge.classes):
            raise ValueError("The estimator has left out a class of y, as for a weight of zero.")
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self.estimator_, name):
                setattr(self, name, getattr(self.estimator_, name))
        choose = self._meet_target if self.costs is None else self._weigh_costs
        choose(*_out_of_fold(data, judge, self.cv))
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Each row's class at the operating point, which need not be its most probable one."""
        costs = self._expected_costs(self.predict_proba(X))
        return self.classes_[costs.argmin(axis=1)]

    def predict_proba(self, X: ArrayLike) -> Array:
        """The classifier's own probabilities."""
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    def _expected_costs(self, probabilities: Array) -> Array:
        return probabilities.astype(np.float64) ** self.exponent_ @ self.weights_

    def _graph_inputs(self, dtype: np.dtype | None) -> list[Input]:
        return exportable(self.estimator_)._graph_inputs(dtype)

    def _in_graph(self, graph: Graph, inputs: list[str]) -> list[str]:
        probabilities = exportable(self.estimator_)._in_graph(graph, inputs)[1]
        costs = graph("MatMul", graph("Pow", probabilities, float(self.exponent_)), self.weights_)
        return [graph("Gather", self.classes_, graph.least(costs)), probabilities]

    def _check_target(self) -> None:
        name = "specificity" if self.sensitivity is None else "sensitivity"
        check_number(getattr(self, name), name, high=1)
        if len(self.classes_) != 2:
            raise ValueError(
                f"Only binary classification is supported by a target {name}, but y has "
                f"{len(self.classes_)} classes. Give costs, or set one class against the rest."
            )

    def _read_positive(self) -> Any:
        labels = self.classes_.tolist()
        if self.positive is None and (self.costs is not None or labels in ([0, 1], [-1, 1])):
            return labels[1]
        if self.positive not in labels:
            raise ValueError(
                f"positive must name the class to detect, one of {labels}, got {self.positive!r}."
            )
        return labels[labels.index(self.positive)]

    def _meet_target(self, rows: Array, probabilities: Array, codes: Array) -> None:
        """A new row falls below the k-th lowest of m with the chance k / (m + 1)."""
        side, detects = self.classes_.tolist().index(self.positive_), self.specificity is None
        target = float(self.sensitivity if detects else self.specificity)  # type: ignore[arg-type]
        guarded = side if detects else 1 - side
        n_rows, label = len(np.unique(rows[codes == guarded])), self.classes_.tolist()[guarded]
        if not n_rows:
            raise ValueError(f"No test fold of cv holds a row of the class {label!r}.")
        if target > n_rows / (n_rows + 1) + _NUDGE:
            warnings.warn(
                f"The class {label!r} has too few rows to reach a target of {target:g}: "
                "the threshold is set at its hardest row, and a new one may be harder.",
                stacklevel=4,
            )
        logs = np.log(probabilities[codes == guarded].clip(min=POSITIVE))
        odds = (logs[:, guarded] - logs[:, 1 - guarded]).clip(-_CERTAIN, _CERTAIN)
        # A splitter may hold each row out many times, which does not make the rows more.
        place = np.clip(((1 - target) * (n_rows + 1) - 0.5) / n_rows, 0.5 / n_rows, 1)
        least = float(np.quantile(odds, place, method="hazen")) - _NUDGE
        self.exponent_, self.weights_ = 1.0, np.zeros((2, 2))
        if least < -_CERTAIN:
            self.weights_[:, 1 - guarded] = 1  # Only calling every row so reaches the target.
        else:
            self.weights_[[guarded, 1 - guarded], [1 - guarded, guarded]] = expit([-least, least])
        self.threshold_ = float(expit(least if detects else -least))

    def _weigh_costs(self, rows: Array, probabilities: Array, codes: Array) -> None:
        self.exponent_, factors = _recalibration(probabilities, codes, len(np.unique(rows)))
        self.weights_ = factors[:, None] * (self.costs_ - self.costs_.diagonal()[:, None])
        if len(self.classes_) == 2:
            side = self.classes_.tolist().index(self.positive_)
            logs = np.log(self.weights_[[1 - side, side], [side, 1 - side]].clip(min=POSITIVE))
            self.threshold_ = float(expit((logs[0] - logs[1]) / self.exponent_))

    def _stored_parameters(self) -> dict[str, Any]:
        """A splitter is code and a list of splits is about rows, so neither goes into a file."""
        costs = None if self.costs is None else getattr(self, "costs_", self.costs)
        cv = self.cv if self.cv is None or isinstance(self.cv, Integral) else _FOLDS
        return self.get_params(deep=False) | {"cv": cv, "costs": costs}

    def _declare_state(self, state: State) -> None:
        classes = state.classes()
        model = state.get("estimator_", BaseEstimator, "an estimator")
        agrees = np.array_equal(getattr(model, "classes_", None), classes)  # type: ignore[arg-type]
        agrees &= getattr(model, "n_features_in_", None) == state.sizes["features"]
        state.require(agrees and hasattr(model, "predict_proba"), "estimator_ does not suit it")
        state.number("exponent_", positive=True)
        state.floats("weights_", "classes", "classes", least=0)
        if state.has("costs_"):
            state.floats("costs_", "classes", "classes")
        if len(classes) == 2:
            state.number("threshold_")
            positive = state.get("positive_", object, "a label")
            state.require(positive in classes.tolist(), "positive_ is none of classes_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.estimator is not None:
            tags.input_tags = get_tags(self.estimator).input_tags
        tags.classifier_tags.multi_class = self.costs is not None
        return tags


def _out_of_fold(data: Data, judge: ClassJudge, cv: Any) -> tuple[Array, Array, Array]:
    """The held-out rows, with their probabilities and their classes."""
    splits, found = data.splits(cv), []
    for number, (train, test) in enumerate(splits):
        with messages.about(train):
            model = fit(data.fresh(number), *data.training_set(train))
        with messages.about(test):
            found.append(judge.probabilities(model, data.rows(test, train)))
    rows = np.concatenate([test for _, test in splits])
    return rows, np.concatenate(found), judge.codes[rows]


def _read_costs(costs: Any, classes: Array) -> Array:
    labels = classes.tolist()
    if hasattr(costs, "loc"):
        if not (set(labels) <= set(costs.index) and set(labels) <= set(costs.columns)):
            raise ValueError(f"The index and the columns of costs must hold the classes {labels}.")
        costs = costs.reindex(index=labels, columns=labels)
    try:
        matrix = np.array(costs, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"costs must be a matrix of numbers: {error}") from error
    if matrix.shape != (len(labels),) * 2:
        raise ValueError(
            f"costs needs a row and a column for each of {labels}, got the shape {matrix.shape}."
        )
    extra = matrix - np.nan_to_num(matrix.diagonal()[:, None])
    if (bad := ~np.isfinite(matrix) | (extra < 0)).any():
        row, column = np.argwhere(bad)[0]
        raise ValueError(
            f"costs has {matrix[row, column]:g} at row {row}, column {column}, but each cost must "
            "be finite, and at least that of the right call, on the diagonal of its row."
        )
    if not extra.any():
        raise ValueError("costs makes no error cost more than the right call.")
    return matrix


def _recalibration(probabilities: Array, codes: Array, n_rows: int) -> tuple[float, Array]:
    """The exponent and the classes' factors that make held-out probabilities most likely.

    The least expected cost needs true probabilities, and class weights or a sampler skew them.
    A weak prior holds the logarithms of both near zero, which changes nothing.
    """
    logs, every = np.log(probabilities.clip(min=1e-12)), np.arange(len(codes))

    def cost(values: Array) -> tuple[float, Array]:
        exponent = np.exp(values[0])
        fitted = log_softmax(exponent * logs + values[1:], axis=1)
        residuals = np.exp(fitted)
        residuals[every, codes] -= 1
        slope = np.r_[exponent * (residuals * logs).sum(axis=1).mean(), residuals.mean(axis=0)]
        loss = -fitted[every, codes].mean()
        return n_rows * loss + values @ values / 2, n_rows * slope + values

    bounds = [(-3, 2), *[(None, None)] * logs.shape[1]]
    best = minimize(cost, np.zeros(logs.shape[1] + 1), jac=True, bounds=bounds).x
    return float(np.exp(best[0])), np.exp(best[1:])
