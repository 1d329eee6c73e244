"""Marker panels: how few of the features are enough."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from fastlvq._analysis import text
from fastlvq._analysis.readings import Reading, read
from fastlvq._analysis.splitting.data import Data
from fastlvq._analysis.splitting.routing import fit
from fastlvq._analysis.splitting.splits import on_each_split
from fastlvq._analysis.tables import Table, Tabular
from fastlvq._analysis.units import Units
from fastlvq._analysis.unwrap import Inner, align, unwrap
from fastlvq._analysis.validation.held_out import predictions
from fastlvq._analysis.validation.marker_model import MarkerModel
from fastlvq._analysis.validation.markers import marker_order
from fastlvq._analysis.validation.refit import Prepared, prepare
from fastlvq._core.checks import Array, check_count, check_number
from fastlvq._core.threads import one_blas_thread

_DEFAULT_SIZES, _NAMED_MARKERS = 10, 4


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Panel(Tabular):
    """What :func:`panel` returns. Print it for a summary.

    Attributes
    ----------
    sizes : array of shape (sizes,)
    scores : dict of arrays of shape (splits, sizes)
        The figures of a study's splits, such as "auc", "r2" or "concordance".
    auc, accuracy : arrays of shape (splits, sizes), or None for an outcome without classes
    feature_names : list of str
    ranks : array of shape (splits, features)
        Each feature's place in each split's ranking, from 0. A panel of k holds those below k.
    """

    sizes: Array
    scores: dict[str, Array]
    feature_names: list[str]
    ranks: Array
    # What each of the scores is called.
    _titles: list[str]

    @property
    def auc(self) -> Any:
        return self.scores.get("auc")

    @property
    def accuracy(self) -> Any:
        return self.scores.get("accuracy")

    def frequency(self, size: int) -> Array:
        """For each feature, the share of the splits whose panel of ``size`` holds it."""
        if check_count(size, "size") > len(self.feature_names):
            raise ValueError(f"size={size} is above the {len(self.feature_names)} features.")
        return (self.ranks < size).mean(axis=0)

    def markers(self, size: int) -> dict[str, float]:
        """The split's panel whose markers were chosen most often, each with its frequency.

        The most frequent features by themselves might be copies, of which each split took one.
        """
        frequency, places = self.frequency(size), self.ranks.mean(axis=0)
        panels = np.argsort(self.ranks, axis=1, kind="stable")[:, :size]
        best = panels[
            np.lexsort((places[panels].sum(axis=1), -frequency[panels].sum(axis=1).round(9)))[0]
        ]
        order = best[np.lexsort((places[best], -frequency[best]))]
        return {self.feature_names[j]: float(frequency[j]) for j in order}

    def _table(self) -> Table:
        columns = {"markers": self.sizes}
        for name, values in self.scores.items():
            columns[name], columns[f"{name}_spread"] = text.mean_and_spread(values)
        return Table("", columns)

    def _summary(self) -> list[Table]:
        columns: dict[str, Any] = {"markers": self.sizes}
        for title, values in zip(self._titles, self.scores.values(), strict=True):
            columns[title] = list(map(text.plus_minus, values.T))
        columns["most often"] = [
            ", ".join(self.markers(size)) if size <= _NAMED_MARKERS else None for size in self.sizes
        ]
        return [Table(f"Panels of markers, {len(self.ranks)} splits (mean ± SD)", columns)]


def panel(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    sizes: ArrayLike | None = None,
    cv: Any = None,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    correlation: float = 0.9,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Panel:
    """Validate a model on a few of its features alone, for several numbers of them.

    Each split orders the features on its training rows, and fits the model again on each panel.
    Each next marker is the one that adds most to those before it, so a second measurement of the
    same thing waits its turn. Behind a ``TableEncoder``, a marker is a whole column of the table.

    Parameters
    ----------
    estimator : estimator or pipeline with a learned metric, or other ``feature_importances_``
        It may predict classes, numbers or survival.
    X, y, cv, groups, sample_weight, n_jobs, verbose
        As for :func:`study`.
    correlation : float, default=0.9
        A feature that is so correlated with a marker is taken only if it clearly adds to it.
    sizes : list of int, optional
        By default up to ten sizes, from one feature to all.

    Returns
    -------
    Panel

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastlvq import GRLVQ
    >>> result = panel(GRLVQ(), *load_iris(return_X_y=True), sizes=[1, 4], cv=5)
    >>> result.accuracy.shape, bool(result.accuracy.mean() > 0.9)
    ((5, 2), True)
    """
    check_number(correlation, "correlation", high=1)
    data = Data(estimator, X, y, groups, sample_weight)
    splits = data.splits(cv)
    with one_blas_thread():
        whole = read(unwrap(data.fit_all(), data.names))
    if whole.importances is None:
        raise ValueError(
            f"{whole.kind} has learned no relevances. Use GRLVQ, GMLVQ, LGMLVQ, "
            "or another model with feature_importances_."
        )
    n_features = len(whole.names)
    if sizes is None:
        sizes = np.geomspace(1, max(whole.used.sum(), 1), _DEFAULT_SIZES).round().astype(int)
    counts = np.unique([check_count(size, "A size") for size in np.ravel(sizes).tolist()])
    if not len(counts) or counts[-1] > n_features:
        raise ValueError(f"sizes must lie from 1 to the {n_features} features, got {sizes!r}.")
    job = _SplitJob(data, counts, correlation)
    names, ranks, scores = zip(*on_each_split(job, splits, n_jobs, verbose), strict=True)
    every = list(dict.fromkeys(name for some in names for name in some))
    aligned = [align(*pair, every, len(every)) for pair in zip(ranks, names, strict=True)]
    found = {
        key: np.array([[one[key] for one in split] for split in scores]) for key in scores[0][0]
    }
    return Panel(
        counts, found, every, np.array(aligned), [data.judge.words[key][0] for key in found]
    )


class _SplitJob:
    def __init__(self, data: Data, counts: Array, correlation: float) -> None:
        self.data, self.counts, self.correlation = data, counts, correlation

    def __call__(self, number: int, train: Array, test: Array) -> tuple[list[str], Array, Any]:
        data, training_set = self.data, self.data.training_set(train)
        reading = read(unwrap(fit(data.fresh(number), *training_set), data.names))
        inner, prepared = reading.inner, prepare(reading.inner.steps, *training_set)
        units = Units(Inner(inner.model, prepared.steps, prepared.names))
        order, scores = self._order(reading, units, prepared), []
        for size in self.counts:
            model = MarkerModel(inner.steps, inner.model, [units.names[j] for j in order[:size]])
            if inner.decider is None:
                fitted = model.fit_prepared(prepared).inner()
            else:  # Each panel needs a threshold of its own.
                fitted = fit(clone(inner.decider).set_params(estimator=model), *training_set)
            scores.append(data.judge.scores(predictions(data, fitted, test, train)))
        return units.names, np.argsort(order), scores

    def _order(self, reading: Reading, units: Units, prepared: Prepared) -> Array:
        """What is to be explained is the slope of the loss where nothing is known of a row."""
        n_rows = len(prepared.y)
        weights = np.ones(n_rows) if prepared.weights is None else prepared.weights
        outcome: Any = self.data.outcome
        outcome = outcome.read(self.data.estimator, prepared.y, n_rows).forms(weights)[0]
        slopes = outcome.loss(np.tile(outcome.start(weights), (n_rows, 1)), weights)[1]
        return marker_order(
            units.keys(prepared.X),
            slopes,
            align(np.asarray(reading.importances), reading.names, units.names, 0),
            weights=weights,
            bends=reading.bends,
            correlation=self.correlation,
        )
