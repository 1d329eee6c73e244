"""Abstaining where a row lies near a border, or far from every prototype."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastlvq._checks import Array, check_choice, check_number
from fastlvq._classifiers.prediction import NearestPrototypeMixin
from fastlvq._classifiers.scores import margins
from fastlvq._estimators.labels import read_labels
from fastlvq._inspection.unwrap import unwrap


class RejectionCurve(NamedTuple):
    """Accuracy on the rows that are kept, as the share ``rejected`` rises from 0.

    ``thresholds`` holds the ``min_margin`` or ``max_distance`` that gives each point.
    """

    rejected: Array
    accuracy: Array
    thresholds: Array


def predict_or_reject(
    model: Any, X: ArrayLike, *, min_margin: float = 0.0, max_distance: float | None = None
) -> np.ma.MaskedArray:
    """The predictions, masked where the model abstains.

    Parameters
    ----------
    model : fitted LVQ, RSLVQ, RelationalGLVQ or member of the GLVQ family
    X : array of shape (rows, features)
    min_margin : float, default=0
        Abstain where ``(d_rival - d) / (d_rival + d)``, which lies from 0 to 1, is smaller.
    max_distance : float, optional
        Abstain where the nearest prototype is farther. :func:`rejection_curve` shows the scale.

    Returns
    -------
    masked array of shape (rows,)
        ``.mask`` marks the rejected rows, and ``.tolist()`` gives None for them.

    Examples
    --------
    >>> from fastlvq import GLVQ
    >>> model = GLVQ().fit([[0], [1], [8], [9]], ["low", "low", "high", "high"])
    >>> predict_or_reject(model, [[1], [4.4], [-9]], min_margin=0.2, max_distance=25).tolist()
    ['low', None, None]
    """
    check_number(min_margin, "min_margin", high=1, closed=True)
    if max_distance is not None:
        check_number(max_distance, "max_distance", closed=True)
    labels, margin, distance = _judged(model, X)
    too_far = max_distance is not None and distance > max_distance
    return np.ma.MaskedArray(labels, (margin < min_margin) | too_far)


def rejection_curve(
    model: Any, X: ArrayLike, y: ArrayLike, *, by: str = "margin"
) -> RejectionCurve:
    """Accuracy against rejection, on rows that the model was not trained on.

    Parameters
    ----------
    model, X
        As for :func:`predict_or_reject`.
    y : array of shape (rows,)
    by : {"margin", "distance"}, default="margin"
        Whether the smallest margins go first, or the largest distances.

    Returns
    -------
    RejectionCurve

    Examples
    --------
    >>> from fastlvq import GLVQ
    >>> model = GLVQ().fit([[0], [1], [8], [9]], [0, 0, 1, 1])
    >>> rejection_curve(model, [[0], [4.4]], [0, 1]).accuracy
    array([0.5, 1. ])
    """
    sign = 1 if check_choice(by, "by", ("margin", "distance")) == "margin" else -1
    labels, margin, distance = _judged(model, X)
    classes, codes = read_labels(model, y, len(labels))
    levels, level = np.unique(margin if sign > 0 else -distance, return_inverse=True)
    kept = np.bincount(level)[::-1].cumsum()[::-1]
    right = np.bincount(level, labels == classes[codes])[::-1].cumsum()[::-1]
    return RejectionCurve(1 - kept / len(labels), right / kept, sign * levels)


def _judged(estimator: Any, X: ArrayLike) -> tuple[Array, Array, Array]:
    """Each row's class, margin, and distance to its nearest prototype."""
    inner = unwrap(estimator)
    model: Any = inner.model
    if not isinstance(model, NearestPrototypeMixin):
        raise ValueError(
            f"{type(model).__name__} does not classify by a nearest trained prototype."
        )
    given = inner.input(X)
    distances = model._by_class(model._read_queries(given), lambda table: table, np.dtype(float))
    return model.predict(given), margins(distances).max(axis=1), distances.min(axis=1)
