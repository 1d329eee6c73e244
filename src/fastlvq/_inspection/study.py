"""Repeated validation."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.pipeline import Pipeline

from fastlvq._checks import Array, check_number
from fastlvq._classifiers.classifier import RuleClassifier
from fastlvq._inspection import relevance, roc
from fastlvq._inspection.result import LearningCurve, Study
from fastlvq._inspection.splits import Data, on_each_split
from fastlvq._inspection.unwrap import Inner, align, unwrap, without_names
from fastlvq._threads import one_blas_thread


def study(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    cv: Any = None,
    groups: ArrayLike | None = None,
    correlation: float = 0.9,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Study:
    """Fit a classifier on many splits, and gather how well it does and what it has learned.

    Each split fits a fresh copy, with all steps of a pipeline, on its training rows alone. A
    ``random_state`` of None becomes the split's number, so the result is always the same.

    Parameters
    ----------
    estimator : classifier or pipeline
    X : array or table of shape (rows, features)
    y : array of shape (rows,)
    cv : int, splitter or list of splits, optional
        By default, five stratified folds, ten times over. A number is so many folds, once.
    groups : array of shape (rows,), optional
        Rows of one group, such as a patient, are never on both sides of a split.
    correlation : float, default=0.9
        Relevances are also reported for groups of features that are at least so correlated.
    n_jobs : int, optional
        The number of processes, for a study that takes more than a few seconds; every usable core
        by default. It never changes a result.
    verbose : int, default=0
        Whether to show a progress bar.

    Returns
    -------
    Study

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from fastlvq import GMLVQ
    >>> result = study(GMLVQ(), *load_wine(return_X_y=True), cv=5)
    >>> result.relevances.shape, bool(result.auc.mean() > 0.99)
    ((5, 13), True)
    """
    check_number(correlation, "correlation", high=1)
    data = Data(estimator, X, y)
    splits = data.splits(cv, groups)
    with one_blas_thread():
        model = data.fresh(0).fit(data.X, data.y)
        whole, feature_groups = unwrap(model), None
        if hasattr(whole.model, "relevances_"):
            rows = relevance.standardised_rows(whole, data.X)
            found = relevance.correlated_groups(rows, correlation)
            feature_groups = [[whole.names[j] for j in members] for members in found]
    records = on_each_split(_SplitJob(data, feature_groups), splits, n_jobs, verbose)

    truths = [data.codes[test] for _, test in splits]
    class_auc = np.array([record.areas for record in records])
    auc = roc.mean_area(class_auc)
    if n_undefined := np.isnan(auc).sum():
        warnings.warn(
            f"{n_undefined} of {len(auc)} test folds hold one class only, so their AUC is NaN. "
            "They still count towards the errors and the ROC curves.",
            UndefinedMetricWarning,
            stacklevel=2,
        )
    confusions = np.array([record.confusion for record in records])
    hits, totals = confusions.diagonal(axis1=1, axis2=2), confusions.sum(axis=2)
    # A step that selects features may choose others in each split.
    names = list(dict.fromkeys([*whole.names, *(n for record in records for n in record.names)]))
    relevances = by_group = prototypes = None
    if feature_groups is not None:
        relevances = np.array([align(r.relevances, r.names, names, 0) for r in records])
        alone = np.flatnonzero(~np.isin(names, whole.names))
        feature_groups = feature_groups + [[names[j]] for j in alone]
        keys = [members[0] for members in feature_groups]
        by_group = np.array([align(r.group_relevances, r.group_keys, keys, 0) for r in records])
    if _trains_prototypes(whole.model):
        prototypes = np.array([_matched(record, whole, names) for record in records])
    return Study(
        model=model,
        classes=data.classes,
        feature_names=names,
        auc=auc,
        accuracy=hits.sum(axis=1) / totals.sum(axis=1),
        class_auc=class_auc,
        class_errors=1 - hits / np.where(totals > 0, totals, np.nan),
        confusion_matrix=confusions.sum(axis=0),
        roc={
            label: roc.averaged_roc([r.scores[:, c] for r in records], [t == c for t in truths])
            for c, label in enumerate(data.classes.tolist())
        },
        learning_curve=_learning_curve([record.errors for record in records]),
        relevances=relevances,
        feature_groups=feature_groups,
        group_relevances=by_group,
        prototypes=prototypes,
        prototype_labels=None if prototypes is None else whole.model.prototype_labels_,
        _data=(data.X, data.y),
    )


class _Record(NamedTuple):
    """What is kept of one split. ``errors`` has rows of iteration, training and test error."""

    scores: Array
    areas: Array
    confusion: Array
    names: list[str]
    errors: Any = None
    relevances: Any = None
    group_keys: Any = None
    group_relevances: Any = None
    prototypes: Any = None
    prototype_labels: Any = None


class _Snapshots:
    """A callback that keeps the model after 1, 2, 4, ... iterations, and calls the user's too."""

    def __init__(self, given: Any) -> None:
        self.given = given
        self.models: list[Any] = []

    def _wants_iteration(self, number: int) -> bool:
        return self.given is not None or number.bit_count() == 1

    def __call__(self, model: Any) -> bool:
        if model.n_iter_.bit_count() == 1:
            self.models.append(without_names(model))
        return self.given is not None and self.given(model)


class _SplitJob:
    def __init__(self, data: Data, feature_groups: list[list[str]] | None) -> None:
        self.data, self.feature_groups = data, feature_groups

    def __call__(self, number: int, train: Array, test: Array) -> _Record:
        data, n_classes = self.data, len(self.data.classes)
        model, snapshots = data.fresh(number), None
        last = model[-1] if isinstance(model, Pipeline) else model
        if isinstance(last, RuleClassifier):
            last.callback = snapshots = _Snapshots(last.callback)
        seen, held = data.rows(train, train), data.rows(test, train)
        inner = unwrap(model.fit(seen, data.y[train]))
        scores = roc.class_scores(model, held, data.classes)
        cells = n_classes * data.codes[test].astype(np.intp)
        cells += np.searchsorted(data.classes, model.predict(held))
        confusion = np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)
        record = _Record(scores, roc.class_areas(scores, data.codes[test]), confusion, inner.names)
        if snapshots:
            rows = np.concatenate([inner.rows(seen), inner.rows(held)])
            labels, errors = data.y[np.r_[train, test]], []
            for stage in (*snapshots.models, without_names(inner.model)):
                wrong = stage.predict(rows) != labels
                errors.append(
                    (stage.n_iter_, wrong[: len(train)].mean(), wrong[len(train) :].mean())
                )
            record = record._replace(errors=np.array(errors))
        if self.feature_groups is not None:
            record = self._with_relevances(record, inner, seen, self.feature_groups)
        if _trains_prototypes(inner.model):
            found = inner.model
            record = record._replace(
                prototypes=found.prototypes_, prototype_labels=found.prototype_labels_
            )
        return record

    def _with_relevances(
        self, record: _Record, inner: Inner, seen: Any, groups: list[list[str]]
    ) -> _Record:
        key_of = {name: members[0] for members in groups for name in members}
        columns: dict[str, list[int]] = {}
        for column, name in enumerate(inner.names):
            columns.setdefault(key_of.get(name, name), []).append(column)
        rows = relevance.standardised_rows(inner, seen)
        found = relevance.measure(inner, rows, list(map(np.array, columns.values())))
        return record._replace(
            relevances=found.values, group_keys=list(columns), group_relevances=found.group_values
        )


def _trains_prototypes(model: Any) -> bool:
    return hasattr(model, "prototypes_") and hasattr(model, "loss_curve_")


def _matched(record: _Record, whole: Inner, names: list[str]) -> Array:
    """A split's prototypes in the order of the whole data's, since their own order is chance."""
    own = align(record.prototypes, record.names, names, np.nan)
    labels = whole.model.prototype_labels_
    if len(set(labels)) == len(labels) and np.array_equal(labels, record.prototype_labels):
        return own
    goals = align(whole.model.prototypes_, whole.names, names, np.nan)
    scale = align(getattr(whole.model, "scale_", np.ones(len(whole.names))), whole.names, names, 1)
    shared = ~np.isnan(own[0] + goals[0])
    matched = np.full(goals.shape, np.nan)
    for label in np.unique(record.prototype_labels):
        wanted, have = np.flatnonzero(labels == label), own[record.prototype_labels == label]
        have = np.tile(have, (-(-len(wanted) // len(have)), 1))  # If too few, some serve twice.
        apart = cdist((goals[wanted] / scale)[:, shared], (have / scale)[:, shared])
        matched[wanted] = have[linear_sum_assignment(apart)[1]]
    return matched


def _learning_curve(tables: list[Any]) -> LearningCurve | None:
    if tables[0] is None:
        return None
    last = int(max(table[-1, 0] for table in tables))
    iterations = np.unique(np.r_[2 ** np.arange(last.bit_length()), last])
    # A fit that has stopped early keeps its last errors.
    errors = np.array([t[np.searchsorted(t[:, 0], iterations, "right") - 1] for t in tables])
    return LearningCurve(iterations, errors[..., 1], errors[..., 2])
