"""Why one row gets its class."""

import dataclasses
from typing import Any

import numpy as np

from fastlvq._checks import Array
from fastlvq._classifiers.classifier import RuleClassifier
from fastlvq._distances.base import Distance
from fastlvq._inspection import text
from fastlvq._inspection.unwrap import unwrap


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """What :func:`explain` returns. Print it for a summary.

    Attributes
    ----------
    label, rival_label
        The predicted class, and the nearest other one.
    prototype, rival : int
        The positions of their nearest prototypes in ``prototypes_``.
    distance, rival_distance : float
    margin : float
        ``(rival_distance - distance) / (rival_distance + distance)``, from 0 to 1.
    feature_names : list of str
    shares : array of shape (features,)
        They sum to ``margin``. A positive one speaks for ``label``, a negative one for the rival.
    """

    label: Any
    rival_label: Any
    prototype: int
    rival: int
    distance: float
    rival_distance: float
    margin: float
    feature_names: list[str]
    shares: Array

    def ranking(self) -> list[tuple[str, float]]:
        """Names with their shares, from the largest in size down."""
        order = np.argsort(-np.abs(self.shares), kind="stable")
        return [(self.feature_names[j], float(self.shares[j])) for j in order]

    def __repr__(self) -> str:
        return (
            f"{self.label} (prototype {self.prototype}) rather than {self.rival_label} (prototype "
            f"{self.rival}), by a margin of {self.margin:.3f}\n"
        ) + text.table((name, f"{share:+.3f}") for name, share in self.ranking()[:10])


def explain(model: Any, x: Any) -> Explanation:
    """The nearest prototype, its nearest rival, and each feature's share of the margin.

    Under a quadratic distance, feature j has the part ``δ_j (Λ δ)_j`` of ``d``, for ``δ = x - w``.
    Under Kullback-Leibler it has its own term. Other distances are shared out in proportion to
    ``δ_j ∂d/∂δ_j``. A missing cell has no share.

    Parameters
    ----------
    model : fitted LVQ, RSLVQ or member of the GLVQ family
    x : one row, as a vector, a Series, or an array or table of one row

    Returns
    -------
    Explanation

    Examples
    --------
    >>> from fastlvq import GLVQ
    >>> model = GLVQ().fit([[0, 5], [1, 5], [8, 5], [9, 5]], ["low", "low", "high", "high"])
    >>> why = explain(model, [2, 5])
    >>> why.label, why.ranking()[0][0], why.margin == float(why.shares.sum())
    ('low', 'x0', True)
    """
    inner = unwrap(model)
    model = inner.model
    if not isinstance(model, RuleClassifier):
        raise ValueError(
            f"{type(model).__name__} does not classify by a nearest trained prototype."
        )
    if np.ndim(x) == 1:
        x = x.to_frame().T.infer_objects() if hasattr(x, "iloc") else np.asarray(x)[None]
    if len(row := inner.rows(x)) != 1:
        raise ValueError(f"explain takes one row, but got {len(row)}.")
    labels = model.prototype_labels_
    distances = model._search().pairwise(row, n_jobs=1)[0].astype(np.float64)
    nearest = int(distances.argmin())
    if (labels == labels[nearest]).all():
        raise ValueError("The model has prototypes of one class only, so there is no rival.")
    rival = int(np.where(labels == labels[nearest], np.inf, distances).argmin())
    parts = _parts(row[0], model.prototypes_, model.distance_._for_ranking(), distances)
    shares = (parts[rival] - parts[nearest]) / (distances[rival] + distances[nearest] or 1)
    label, rival_label = labels[[nearest, rival]].tolist()
    return Explanation(
        label,
        rival_label,
        nearest,
        rival,
        float(distances[nearest]),
        float(distances[rival]),
        float(shares.sum()),
        inner.names,
        shares,
    )


def _parts(x: Array, prototypes: Array, distance: Distance, distances: Array) -> Array:
    """Each prototype's distance, shared out among the features."""
    prototypes = prototypes.astype(np.float64)
    rows = np.where(np.isnan(x), prototypes, x)
    parts = distance._feature_terms(rows, prototypes)
    parts[parts.sum(axis=1) == 0] = ~np.isnan(x)
    return parts * (distances / parts.sum(axis=1))[:, None]
