"""A radial-basis-function classifier with a learned relevance matrix."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import exprel
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from fastlvq._core.checks import (
    Array,
    check_number,
    check_switch,
    empty_rows,
    empty_scores,
    float_type,
)
from fastlvq._core.distances.kernels import Projector
from fastlvq._core.distances.matrices import Matrix
from fastlvq._core.rules.radial import RadialBasis
from fastlvq._core.search.index import Search
from fastlvq._core.state import POSITIVE, State
from fastlvq._fitting.calibration import calibration_rows
from fastlvq._fitting.link import probabilities
from fastlvq._fitting.solvers.penalty import Strengths
from fastlvq._fitting.training.fit import train
from fastlvq._fitting.training.settings import Settings
from fastlvq._input.labels import (
    LabelClassifierMixin,
    imbalance,
    prototype_counts,
    read_labels,
    record_class_order,
    require_two_classes,
    row_weights,
)
from fastlvq._input.samples import Samples
from fastlvq._models.classifiers.importance import margin_importances
from fastlvq._models.common import base
from fastlvq._models.common.batch import BatchTrainedMixin
from fastlvq._models.common.edits import prepared_search
from fastlvq._models.common.metric import LearnedMetricMixin

# By default a class has a centre for every so many rows, within limits.
_ROWS_PER_CENTRE = 10
_MOST_CENTRES = 5


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class RelevanceRBF(BatchTrainedMixin, LabelClassifierMixin, LearnedMetricMixin, BaseEstimator):
    """A radial-basis-function network whose centres, metric and outputs are learned together.

    A centre w responds with ``φ = exp(-‖Ω (x - w)‖² / 2σ²)``, and the classes have the
    probabilities ``softmax(output_weights_ φ + intercept_)``. L-BFGS minimises their log-loss.

    Parameters
    ----------
    prototypes_per_class : int or mapping from class to int, optional
        The number of centres that start among each class's rows. By default one for every 10
        rows, from 1 to 5.
    rank : int, optional
        The dimension that Ω maps to; by default the number of features.
    standardize : bool, default=True
        Whether the metric starts from z-scored features.
    missing : {"error", "ignore"}, default="error"
        With "ignore", it trains and predicts on the cells that are not NaN.
    prototype_penalty, metric_penalty, output_penalty : float
        The weights of ``‖W - W₀‖²``, ``‖Ω - I‖²`` and ``‖output_weights_‖²`` against the log-loss
        summed over the rows. 0 turns one off. They grow where ``class_weight="balanced"`` leans
        on a few rows.
    max_iter : int, optional
        The limit on iterations of L-BFGS. By default it follows the number of rows.
    tol : float, default=1e-6
        Training stops when an iteration lowers the mean cost by less.
    class_weight : "balanced", mapping, Series or array, optional
        Multiplies the sample weights.
    verbose : int, default=0
        Whether to show a progress bar.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
        The number of threads; every usable core by default. It never changes a result.

    Attributes
    ----------
    prototypes_ : array of shape (centres, features)
        The centres, in the data's own units.
    prototype_labels_ : array of shape (centres,)
        The class that each centre started in.
    output_weights_ : array of shape (classes, centres)
    intercept_ : array of shape (classes,)
    sigma_ : float
        The width, for ``distance_``.
    feature_importances_ : array of shape (features,)
        How much the decisions depend on each feature; they sum to 1.
    distance_ : Matrix
    omega_, relevances_, relevance_matrix_, mean_, scale_ : arrays
        As for :class:`GMLVQ`: for the standardised features, and of trace 1.
    classes_ : array of shape (classes,)
    n_iter_ : int
    loss_curve_ : array of shape (n_iter_,)
    n_features_in_ : int
    feature_names_in_ : array of shape (features,)

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> X, y = make_circles(400, noise=0.1, factor=0.4, random_state=0)
    >>> model = RelevanceRBF(random_state=0).fit(X[:200], y[:200])
    >>> model.prototypes_.shape, model.score(X[200:], y[200:]) > 0.95
    ((10, 2), True)
    """

    prototypes_per_class: int | Mapping[Any, int] | None = None
    rank: int | None = None
    standardize: bool = True
    missing: str = "error"
    prototype_penalty: float = 0.1
    metric_penalty: float = 3.0
    output_penalty: float = 0.01
    max_iter: int | None = None
    tol: float = 1e-6
    class_weight: Mapping[Any, float] | str | None = None
    verbose: int = 0
    random_state: int | np.random.RandomState | np.random.Generator | None = None
    n_jobs: int | None = None

    @base.all_or_nothing
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train the network. A large array, such as a memory map, is read in chunks."""
        distance = Matrix(self.rank)
        distance._check_missing_option(self.missing)
        penalties = [
            check_number(getattr(self, name), name, closed=True)
            for name in ("prototype_penalty", "metric_penalty", "output_penalty")
        ]
        X = base.read_incomplete(self, X, reset=True, fit=True)
        classes, codes = read_labels(self, y, len(X))
        record_class_order(self, y)
        weights = row_weights(self.class_weight, sample_weight, classes, codes)
        totals = np.bincount(codes, weights, len(classes))
        if self.missing == "ignore" and len(empty := empty_rows(X)) < len(X):
            weights[empty] = 0  # Every centre would respond to them in full.
        weights = weights / min(weights[weights > 0].mean(), 1)  # Lesser ones are shares.
        class_rows = np.bincount(codes[weights > 0], minlength=len(classes))
        present = class_rows > 0
        *strengths, output_penalty = np.multiply(
            penalties, imbalance(self.class_weight, class_rows)
        )
        self.classes_, self._class_shares = (
            classes[present],
            totals[present] / totals[present].sum(),
        )
        require_two_classes(self.classes_, class_rows.sum())
        codes = (np.cumsum(present) - 1).clip(min=0).astype(codes.dtype)[codes]
        samples = Samples(
            X, float_type(X.dtype), codes, len(self.classes_), weights=weights, n_jobs=self.n_jobs
        )
        settings = Settings(
            distance,
            RadialBasis(output_penalty),
            self._counts(class_rows[present]),
            standardize=check_switch(self.standardize, "standardize"),
            missing=self.missing,
            bounded=True,
            strengths=Strengths(*strengths),
            options=self._options(base.draw_seed(self.random_state)),
        )
        summary = samples.summarize(distance, self.missing)
        with base.progress_bar(self) as show:
            trained = train(
                samples,
                summary,
                settings,
                lambda _, losses, limit: bool(show(len(losses), limit, loss=losses[-1])),
            )
        labels, attributes = trained.fitted
        # The private ones serve warm starts, which it does not have.
        self.__dict__.update({name: attributes[name] for name in attributes if name[0] != "_"})
        self.prototype_labels_ = self.classes_[labels]
        self._importances = self._measure_importances(trained.drawn)
        self._record(trained.losses, trained.warning, stacklevel=4)
        return self

    def predict(self, X: ArrayLike) -> Array:
        """The most probable class of each row."""
        X = base.read_incomplete(self, X)
        predicted = np.empty(len(X), self.classes_.dtype)
        self._fill(predicted, X, lambda logits: self.classes_[logits.argmax(axis=1)])
        return predicted

    def decision_function(self, X: ArrayLike) -> Array:
        """The logits, of shape (rows, classes); with two classes, the log-odds of the second."""
        logits = self._table(X, lambda logits: logits)
        return logits[:, 1] - logits[:, 0] if len(self.classes_) == 2 else logits

    def predict_proba(self, X: ArrayLike) -> Array:
        """The softmax of the logits. Far from every centre it is that of ``intercept_``."""
        return self._table(
            X, lambda logits: probabilities(logits - logits.max(axis=1, keepdims=True), 1)
        )

    def _counts(self, class_rows: Array) -> Array:
        if self.prototypes_per_class is None:
            return np.clip(class_rows // _ROWS_PER_CENTRE, 1, _MOST_CENTRES)
        return prototype_counts(self.prototypes_per_class, self.classes_, class_rows)

    def _measure_importances(self, drawn: Samples) -> Array:
        some = calibration_rows(len(drawn.X), len(self.prototypes_))
        X, own = drawn.X[some], drawn.labels[some]
        logits = np.empty((len(X), len(self.classes_)))
        self._fill(logits, X, lambda logits: logits)
        logits[np.arange(len(X)), own] = -np.inf
        pairs = np.c_[own, logits.argmax(axis=1)]
        return margin_importances(
            lambda rows: self._margin_parts(X[rows], pairs[rows]),
            drawn.weights_at(some),
            self._class_shares[pairs],
            X.shape[1],
        )

    def _margin_parts(self, X: Array, pairs: Array) -> Array:
        """They sum to a row's log-odds of one class against another, less those of ``mean_``.

        Each basis function's change on the way is split as that of its distance is.
        """
        rows, centres = (
            np.nan_to_num((points.astype(np.float64) - self.mean_) / self.scale_)
            for points in (X, self.prototypes_)
        )
        mapped, centres = rows @ self.omega_.T, centres @ self.omega_.T
        width, start = 2 * self.sigma_**2, np.square(centres).sum(axis=1)
        change = np.square(mapped).sum(axis=1, keepdims=True) - 2 * mapped @ centres.T
        secants = np.exp(-(start + change.clip(max=0)) / width) * exprel(-np.abs(change) / width)
        pulls = np.subtract(*self.output_weights_[pairs.T]) * secants / width
        return rows * ((2 * pulls @ centres - pulls.sum(axis=1)[:, None] * mapped) @ self.omega_)

    def _table(self, X: ArrayLike, convert: Callable[[Array], Array]) -> Array:
        X = base.read_incomplete(self, X)
        table = empty_scores(len(X), len(self.classes_))
        self._fill(table, X, convert)
        return table

    def _fill(self, out: Array, X: Array, convert: Callable[[Array], Array]) -> None:
        """Write ``convert`` of the logits, chunk by chunk."""
        # Unlike BLAS, it gives a row the same bits in any batch.
        weigh = Projector(self.output_weights_, np.zeros(len(self.prototypes_)))

        def visit(rows: slice, distances: Array) -> None:
            basis = np.multiply(distances, -0.5 / self.sigma_**2, dtype=np.float64)
            logits = weigh(np.exp(basis, out=basis)) + self.intercept_
            if self.missing == "ignore":
                logits[empty_rows(X[rows])] = np.log(self._class_shares)
            out[rows] = convert(logits)

        self._search()._scan(X, visit, self.n_jobs)

    def _search(self) -> Search:
        return prepared_search(self, self.prototypes_, self.distance_, self.missing)

    def _declare_state(self, state: State) -> None:
        state.floats("prototypes_", "prototypes", "features")
        state.prototype_labels()
        state.history()
        state.learned_distance("prototypes")
        state.floats("output_weights_", "classes", "prototypes")
        state.floats("intercept_", "classes")
        state.floats("_class_shares", "classes", least=POSITIVE)
        state.number("sigma_", positive=True)
        state.importances()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "ignore"
        return tags
