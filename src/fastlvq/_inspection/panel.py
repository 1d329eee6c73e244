"""Marker panels: how few of the most relevant features are enough."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from fastlvq._checks import Array, check_count, check_number
from fastlvq._inspection import relevance, roc, text
from fastlvq._inspection.splits import Data, on_each_split
from fastlvq._inspection.unwrap import align, unwrap

_DEFAULT_SIZES = 10


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Panel:
    """What :func:`panel` returns. Print it for a summary.

    Attributes
    ----------
    sizes : array of shape (sizes,)
    auc, accuracy : arrays of shape (splits, sizes)
    feature_names : list of str
    ranks : array of shape (splits, features)
        Each feature's place in each split's ranking, from 0. A panel of k holds those below k.
    """

    sizes: Array
    auc: Array
    accuracy: Array
    feature_names: list[str]
    ranks: Array

    def frequency(self, size: int) -> Array:
        """For each feature, the share of the splits whose panel of ``size`` holds it."""
        if check_count(size, "size") > len(self.feature_names):
            raise ValueError(f"size={size} is above the {len(self.feature_names)} features.")
        return (self.ranks < size).mean(axis=0)

    def markers(self, size: int) -> dict[str, float]:
        """The ``size`` features that were chosen most often, each with its frequency."""
        frequency = self.frequency(size)
        order = np.lexsort((self.ranks.mean(axis=0), -frequency))[:size]
        return {self.feature_names[j]: float(frequency[j]) for j in order}

    def __repr__(self) -> str:
        scores = map(text.plus_minus, self.auc.T), map(text.plus_minus, self.accuracy.T)
        table = text.table([("markers", "AUC", "accuracy"), *zip(self.sizes, *scores, strict=True)])
        return f"Panels of the most relevant features, {len(self.auc)} splits (mean ± SD)\n{table}"


def panel(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    sizes: ArrayLike | None = None,
    cv: Any = None,
    groups: ArrayLike | None = None,
    correlation: float = 0.9,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Panel:
    """Validate a model on its most relevant features alone, for several numbers of them.

    Each split ranks the features on its training rows, and fits the model again on each panel. The
    ranking takes the best feature of each correlated group, by the groups' relevance, before any
    second one, so that near copies neither hide a marker nor crowd the panel.

    Parameters
    ----------
    estimator : classifier or pipeline with a learned metric
    X, y, cv, groups, correlation, n_jobs, verbose
        As for :func:`study`.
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
    data = Data(estimator, X, y)
    splits = data.splits(cv, groups)
    n_features = len(unwrap(data.fresh(0).fit(data.X, data.y)).names)
    if sizes is None:
        sizes = np.geomspace(1, n_features, _DEFAULT_SIZES).round().astype(int)
    counts = np.unique([check_count(size, "A size") for size in np.ravel(sizes).tolist()])
    if not len(counts) or counts[-1] > n_features:
        raise ValueError(f"sizes must lie from 1 to the {n_features} features, got {sizes!r}.")

    def job(number: int, train: Array, test: Array) -> tuple[list[str], Array, Array, Array]:
        seen = data.rows(train, train)
        inner = unwrap(data.fresh(number).fit(seen, data.y[train]))
        rows = relevance.standardised_rows(inner, seen)
        found = relevance.correlated_groups(rows, correlation)
        order = _ranking(relevance.measure(inner, rows, found), found)
        seen, held = inner.rows(seen), inner.rows(data.rows(test, train))
        areas, accuracies = [], []
        for size in counts:
            chosen = np.sort(order[:size])
            model = _for_features(inner.model, chosen).fit(seen[:, chosen], data.y[train])
            scores = roc.class_scores(model, held[:, chosen], data.classes)
            areas.append(roc.class_areas(scores, data.codes[test]))
            accuracies.append(np.mean(model.predict(held[:, chosen]) == data.y[test]))
        return inner.names, np.argsort(order), roc.mean_area(np.array(areas)), np.array(accuracies)

    names, ranks, auc, accuracy = zip(*on_each_split(job, splits, n_jobs, verbose), strict=True)
    every = list(dict.fromkeys(name for some in names for name in some))
    aligned = [align(*pair, every, len(every)) for pair in zip(ranks, names, strict=True)]
    return Panel(counts, np.array(auc), np.array(accuracy), every, np.array(aligned))


def _ranking(found: relevance.Relevances, groups: list[Array]) -> Array:
    turn, weight = np.empty((2, len(found.values)))
    for members, value in zip(groups, found.group_values, strict=True):
        turn[members[np.argsort(-found.values[members], kind="stable")]] = range(len(members))
        weight[members] = value
    return np.lexsort((-weight, turn, found.values == 0))


def _for_features(model: Any, chosen: Array) -> Any:
    """An unfitted copy whose rank and start suit a few of the columns."""
    model = clone(model)
    params = model.get_params()
    for name in ("rank", "distance__rank"):
        if params.get(name) is not None:
            model.set_params(**{name: min(params[name], len(chosen))})
    for name in ("init", "distance__omega", "distance__relevances"):
        if np.ndim(params.get(name)):
            model.set_params(**{name: np.asarray(params[name])[..., chosen]})
    return model
