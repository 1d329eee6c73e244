"""What the splits' models have learned: importances, relevances, prototypes and learning curves."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from fastlvq._analysis import columns
from fastlvq._analysis.explanation import relevance
from fastlvq._analysis.readings import Reading, read
from fastlvq._analysis.readings.metric import centred
from fastlvq._analysis.splitting import messages
from fastlvq._analysis.splitting.routing import fit
from fastlvq._analysis.unwrap import Inner, align, unwrap, without_names
from fastlvq._analysis.validation.held_out import Answering, Asked
from fastlvq._analysis.validation.result import LearningCurve
from fastlvq._core.checks import Array
from fastlvq._models.classifiers.classifier import RuleClassifier


class _Record(NamedTuple):
    """What is kept of one split. ``errors`` has rows of iteration, training and test error."""

    asked: Asked
    names: list[str]
    importances: Array | None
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


class SplitJob:
    """``whole`` reads the model of all rows, whose columns give the groups of correlated ones."""

    def __init__(self, answering: Answering, whole: Reading, correlation: float) -> None:
        self.answering, self.feature_groups = answering, _feature_groups(whole, correlation)

    def __call__(self, number: int, train: Array, test: Array) -> _Record:
        data = self.answering.data
        model, snapshots = data.fresh(number), None
        last = model.steps[-1][1] if hasattr(model, "steps") else model
        if isinstance(last, RuleClassifier):
            last.callback = snapshots = _Snapshots(last.callback)
        seen, *rest = data.training_set(train)
        with messages.about(train):
            reading = read(unwrap(fit(model, seen, *rest), data.names), seen)
        asked = self.answering.ask(model, number, train, test)
        record = _Record(asked, reading.names, reading.importances)
        if snapshots:
            stages = [*snapshots.models, without_names(reading.model)]
            record = record._replace(errors=self._errors(stages, reading.inner, train, test))
        if self.feature_groups is not None and hasattr(reading.model, "relevances_"):
            record = _with_relevances(record, reading, self.feature_groups)
        if trains_prototypes(reading):
            cells, labels = _prototypes(reading)
            record = record._replace(prototypes=cells, prototype_labels=labels)
        return record

    def _errors(self, stages: list[Any], inner: Inner, train: Array, test: Array) -> Array:
        data, both = self.answering.data, np.r_[train, test]
        rows = np.concatenate([inner.rows(data.rows(side, train)) for side in (train, test)])
        labels, weights, errors = np.asarray(data.judge.target(both)), data.weights[both], []
        sides = slice(len(train)), slice(len(train), None)
        for stage in stages:
            with messages.about(both):
                wrong = stage.predict(rows) != labels
            errors.append([stage.n_iter_, *(np.average(wrong[s], 0, weights[s]) for s in sides)])
        return np.array(errors)

    def gathered(self, whole: Reading, records: list[_Record]) -> dict[str, Any]:
        """The attributes of the study."""
        # A step that selects features may choose others in each split.
        names = list(dict.fromkeys([*whole.names, *(n for r in records for n in r.names)]))
        curve = _learning_curve([record.errors for record in records])
        found: dict[str, Any] = {"feature_names": names, "learning_curve": curve}
        if self.feature_groups is not None:
            groups = self.feature_groups + [[name] for name in names[len(whole.names) :]]
            found["feature_groups"] = groups
            found["importances"] = _aligned([(r.importances, r.names) for r in records], names)
            if hasattr(whole.model, "relevances_"):
                found["relevances"] = _aligned([(r.relevances, r.names) for r in records], names)
                by_group = [(r.group_relevances, r.group_keys) for r in records]
                found["group_relevances"] = _aligned(by_group, [group[0] for group in groups])
        if trains_prototypes(whole) and all(r.prototypes is not None for r in records):
            spread, (goals, labels) = centred(_numbers(whole)).std(axis=0), _prototypes(whole)
            scale = align(np.where(spread > 0, spread, 1), whole.names, names, 1)
            goals = align(goals, whole.names, names, np.nan)
            matched = [_matched(record, goals, labels, names, scale) for record in records]
            found |= {"prototypes": np.array(matched), "prototype_labels": whole.prototype_labels}
        return found


def trains_prototypes(reading: Reading) -> bool:
    """The prototypes of a nearest-neighbour method are rows of the data."""
    return reading.has_prototypes and not hasattr(reading.model, "n_neighbors")


def _numbers(reading: Reading) -> Array:
    """The rows as the last step sees them, or as an encoder has read them."""
    return columns.numbers(reading.values() if reading.is_encoded else reading.given)


def _prototypes(reading: Reading) -> tuple[Array, Array]:
    """Like ``_numbers``, with their labels. Without classes, all have the same."""
    cells = reading.prototype_values() if reading.is_encoded else reading.model.prototypes_
    labels = reading.prototype_labels
    return columns.numbers(cells), np.zeros(len(cells)) if labels is None else labels


def _feature_groups(whole: Reading, correlation: float) -> list[list[str]] | None:
    """The names of correlated features, for a model that says how important each is."""
    if whole.importances is None:
        return None
    if sparse.issparse(whole.given):  # Dense, it might not fit in memory.
        return [[name] for name in whole.names]
    found = relevance.correlated_groups(centred(_numbers(whole)), correlation)
    return [[whole.names[j] for j in members] for members in found]


def _with_relevances(record: _Record, reading: Reading, groups: list[list[str]]) -> _Record:
    key_of = {name: group[0] for group in groups for name in group}
    members: dict[str, list[int]] = {}
    for column, name in enumerate(reading.names):
        members.setdefault(key_of.get(name, name), []).append(column)
    found = relevance.measure(reading, reading.standardised(), [*map(np.array, members.values())])
    return record._replace(
        relevances=found.values, group_keys=list(members), group_relevances=found.group_values
    )


def _aligned(splits: list[tuple[Array | None, list[str]]], names: list[str]) -> Array:
    """One row a split. A search may choose, in some, a model that has no such values."""
    blank = np.full(len(names), np.nan)
    return np.array([blank if v is None else align(v, own, names, 0) for v, own in splits])


def _matched(record: _Record, goals: Array, labels: Array, names: list[str], scale: Array) -> Array:
    """A split's prototypes in the order of the whole data's, since their own order is chance."""
    own = align(record.prototypes, record.names, names, np.nan)
    if len(set(labels)) == len(labels) and np.array_equal(labels, record.prototype_labels):
        return own
    shared = ~np.isnan(np.r_[own, goals]).any(axis=0)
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
