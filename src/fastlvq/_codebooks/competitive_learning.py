"""Vector quantisation by winner-take-all learning."""

import copy
import dataclasses
import warnings
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from fastlvq._checks import (
    Array,
    as_matrix,
    check_choice,
    check_count,
    check_number,
    check_switch,
    float_type,
)
from fastlvq._codebooks.online import INITS, Competition, default_epochs
from fastlvq._distances.base import Distance
from fastlvq._distances.fixed import as_distance
from fastlvq._estimators import base
from fastlvq._estimators.state import State
from fastlvq._search.index import Search
from fastlvq._solvers.sgd import SCHEDULES
from fastlvq._sources.samples import Samples
from fastlvq._threads import check_jobs

# A unit of a stream counts as dead once this many rows for each unit have passed it by.
_ROWS_BEFORE_REVIVAL = 10


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class CompetitiveLearning(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator
):
    """Vector quantisation in which each row draws its nearest prototype closer: ``w += η (x - w)``.

    Under another distance the winner descends that distance's gradient. A prototype that wins no
    row is moved onto the row that is served worst.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of prototypes.
    distance : Distance, optional
        Any differentiable one from :mod:`fastlvq.distances`; squared Euclidean by default. Its own
        parameters, such as a matrix, stay as given.
    init : {"k-means++", "random"} or array of shape (n_clusters, features), default="k-means++"
        Greedy k-means++ on a sample, after which the least useful prototypes are relocated; random
        rows; or the starts themselves.
    learning_rate : float, default=0.1
        The first η, at most 1.
    schedule : {"linear", "inverse", "constant"}, default="linear"
        η falls to 0, or to a hundredth as 1/t, or stays. A stream has no known end, so under the
        first two ``partial_fit`` gives each prototype the rate of a running mean.
    max_iter : int, optional
        The number of passes. By default enough for 2,000 steps a prototype, from 1 to 100.
    shuffle : bool, default=True
    verbose : int, default=0
        Whether to show a progress bar.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
        Threads for searching; every usable core by default. The result does not depend on it.

    Attributes
    ----------
    prototypes_ : array of shape (n_clusters, features)
        Also available as ``cluster_centers_``.
    labels_ : array of shape (rows,)
        The winner of each row of the last ``fit`` or ``partial_fit``.
    quantization_error_ : float
        The mean distance from those rows to their winners; ``inertia_`` is the sum.
    counts_ : array of shape (n_clusters,)
        The rows that each prototype has won, summed over the batches of a stream.
    distance_ : Distance
    n_iter_ : int

    Examples
    --------
    >>> model = CompetitiveLearning(n_clusters=2, random_state=0).fit([[0], [1], [10], [11]])
    >>> np.sort(model.prototypes_.ravel()).round(1)
    array([ 0.5, 10.5])
    """

    n_clusters: int = 8
    distance: Distance | None = None
    init: str | ArrayLike = "k-means++"
    learning_rate: float = 0.1
    schedule: str = "linear"
    max_iter: int | None = None
    shuffle: bool = True
    verbose: int = 0
    random_state: int | np.random.RandomState | np.random.Generator | None = None
    n_jobs: int | None = None

    @base.all_or_nothing
    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn the prototypes. A memory map is read in chunks; a failed fit changes nothing."""
        X = base.read_features(self, X, reset=True)
        contest = self._competition(X, as_distance(self.distance), 0)
        self.n_iter_ = self.max_iter or default_epochs(len(X), contest.count)
        with base.progress_bar(self, "pass") as show:
            prototypes = contest.train(
                contest.revive(self._start(contest)),
                self.learning_rate,
                self.schedule,
                self.n_iter_,
                self.shuffle,
                show,
            )
        self._publish(contest, prototypes, np.zeros(contest.count, np.intp), True)
        if n_dead := np.count_nonzero(self.counts_ == 0):
            warnings.warn(
                f"{n_dead} of the {contest.count} prototypes win no row: X has too few rows that "
                "the distance can tell apart.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return self

    @base.all_or_nothing
    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """One pass over one more batch. Unless ``init`` is an array, the first needs
        ``n_clusters`` rows."""
        first = not hasattr(self, "prototypes_")
        X = base.read_features(self, X, reset=first)
        if first:
            contest = self._competition(X, as_distance(self.distance), 0)
            prototypes = self._start(contest, streaming=True)
            counts, self.n_iter_ = np.zeros(contest.count, np.intp), 0
        else:
            if self.n_clusters != len(self.prototypes_):
                raise ValueError(
                    f"n_clusters is {self.n_clusters}, but the model has {len(self.prototypes_)} "
                    "prototypes. Call fit to start again."
                )
            prototypes, counts = self.prototypes_, self.counts_
            contest = self._competition(X, self.distance_, self.n_iter_, prototypes.dtype)
        if self.schedule == "constant":
            prototypes = contest.train(
                prototypes, self.learning_rate, "constant", 1, self.shuffle, lambda *_: None
            )
        else:
            prototypes = contest.average(prototypes, counts, self.learning_rate, self.shuffle)
        self.n_iter_ += 1
        waited = counts.sum() + len(X) >= _ROWS_BEFORE_REVIVAL * contest.count
        self._publish(contest, prototypes, counts, bool(waited))
        return self

    def predict(self, X: ArrayLike) -> Array:
        """The index of each row's nearest prototype. An exact tie goes to the first."""
        X = base.read_features(self, X, reset=False)
        search = base.prepared_search(self, self.prototypes_, self.distance_)
        return search.nearest(X, n_jobs=self.n_jobs)[0]

    def transform(self, X: ArrayLike) -> Array:
        """The distance from each row to each prototype; by default it is *squared* Euclidean."""
        X = base.read_features(self, X, reset=False)
        return Search(self.prototypes_, self.distance_).pairwise(X, n_jobs=self.n_jobs)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """Minus the summed distance from the rows to their winners, as for ``KMeans``."""
        X = base.read_features(self, X, reset=False)
        errors = Search(self.prototypes_, self.distance_).nearest(X, n_jobs=self.n_jobs)[1]
        return -float(errors.sum(dtype=np.float64))

    @property
    def cluster_centers_(self) -> Array:
        return self.prototypes_

    @property
    def _n_features_out(self) -> int:
        return len(self.prototypes_)

    def _declare_state(self, state: State) -> None:
        prototypes = state.floats("prototypes_", "prototypes", "features")
        state.distance("distance_", "prototypes")
        state.indices("labels_", "rows", below=len(prototypes))
        state.indices("counts_", "prototypes", below=2**63)
        state.count("n_iter_")
        state.number("inertia_")
        state.number("quantization_error_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.positive_only = getattr(self.distance, "_non_negative", False)
        return tags

    def _competition(
        self, X: Array, distance: Distance, batch: int, dtype: np.dtype | None = None
    ) -> Competition:
        count = check_count(self.n_clusters, "n_clusters")
        check_number(self.learning_rate, "learning_rate", high=1)
        check_choice(self.schedule, "schedule", SCHEDULES)
        if self.max_iter is not None:
            check_count(self.max_iter, "max_iter")
        check_switch(self.shuffle, "shuffle")
        check_jobs(self.n_jobs)
        distance._check_differentiable()
        samples = Samples(X, dtype or float_type(X.dtype), n_jobs=self.n_jobs)
        rng = np.random.default_rng([base.draw_seed(self.random_state), batch])
        return Competition(samples, count, distance, rng)

    def _start(self, contest: Competition, streaming: bool = False) -> Array:
        (n_rows, n_features), drawn = contest.samples.shape, isinstance(self.init, str)
        if contest.count > n_rows and (drawn or not streaming):
            raise ValueError(
                f"n_clusters={contest.count} is above the number of rows (n_samples={n_rows})."
            )
        if drawn:
            return contest.start(check_choice(self.init, "init", INITS))
        given, shape = as_matrix(self.init, "init"), (contest.count, n_features)
        if given.shape != shape:
            raise ValueError(
                f"init must have shape (n_clusters, features) = {shape}, got {given.shape}."
            )
        contest.distance._check_rows(given, "init", dtype=contest.samples.dtype)
        return contest.admit(given)

    def _publish(
        self, contest: Competition, prototypes: Array, counts: Array, revive: bool
    ) -> None:
        self.prototypes_, self.labels_, errors = contest.assign(prototypes, revive & (counts == 0))
        self.distance_ = copy.deepcopy(contest.distance)
        self.counts_ = counts + np.bincount(self.labels_, minlength=contest.count)
        self.inertia_ = float(errors.sum(dtype=np.float64))
        self.quantization_error_ = self.inertia_ / len(errors)
