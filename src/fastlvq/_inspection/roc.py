"""Scores for each class, and ROC curves averaged over splits at common thresholds."""

from typing import Any, NamedTuple

import numpy as np

from fastlvq._checks import Array
from fastlvq._inspection.text import mean_and_spread

_THRESHOLDS = 400


class Roc(NamedTuple):
    """One class against the rest: mean rates over the splits, and their standard deviations.

    A row counts as positive if its score is at least the threshold. Thresholds fall.
    """

    thresholds: Array
    false_positive_rate: Array
    true_positive_rate: Array
    false_positive_spread: Array
    true_positive_spread: Array


def class_scores(model: Any, X: Any, classes: Array) -> Array:
    """Of shape (rows, classes). A class that the model has not seen scores minus infinity."""
    if hasattr(model, "decision_function"):
        scores = model.decision_function(X)
        scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    else:
        scores = model.predict_proba(X)
    table = np.full((len(scores), len(classes)), -np.inf)
    table[:, np.searchsorted(classes, model.classes_)] = scores
    return table


def class_areas(scores: Array, codes: Array) -> Array:
    """Each class's AUC against the rest; NaN where the rows lack it, or hold nothing else."""
    areas = np.full(scores.shape[1], np.nan)
    for code in np.unique(codes):
        own, rest = scores[codes == code, code], np.sort(scores[codes != code, code])
        if len(rest):
            below = np.searchsorted(rest, own, "left") + np.searchsorted(rest, own, "right")
            areas[code] = below.mean() / 2 / len(rest)
    return areas


def mean_area(areas: Array) -> Array:
    """The mean over the last axis, of the classes that have an area."""
    return mean_and_spread(np.moveaxis(areas, -1, 0))[0]


def averaged_roc(scores: list[Array], positive: list[Array]) -> Roc:
    levels = np.quantile(np.concatenate(scores), np.linspace(0, 1, _THRESHOLDS), method="lower")
    thresholds = np.r_[np.inf, np.unique(levels)[::-1]]
    rates = np.full((len(scores), 2, len(thresholds)), np.nan)
    for rate, score, is_positive in zip(rates, scores, positive, strict=True):
        for side in (0, 1):
            if len(chosen := np.sort(score[is_positive == side])):
                rate[side] = 1 - np.searchsorted(chosen, thresholds) / len(chosen)
    mean, spread = mean_and_spread(rates)
    return Roc(thresholds, *mean, *spread)
