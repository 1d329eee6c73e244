"""The discriminative map."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from numpy.typing import ArrayLike

from fastlvq._checks import Array
from fastlvq._estimators.labels import as_labels, class_order, declared_order, encode_labels
from fastlvq._inspection.reading import Reading, pieces
from fastlvq._inspection.text import FEWEST_ROWS
from fastlvq._inspection.thresholds import expected_costs
from fastlvq._inspection.unwrap import Inner, unwrap, without_names
from fastlvq.plot import _style
from fastlvq.plot._outlines import outline
from fastlvq.plot._planes import Plane, planes

_PIXELS, _MOST_POINTS, _MOST_RINGS = 200, 5000, 100
# A plane that misplaces no more than this share of any class's rows is good enough.
_TOLERATED = 0.03


def discriminative_map(
    model: Any,
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    new: ArrayLike | None = None,
    regions: bool = True,
    points: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Rows, prototypes and the classes' regions on a plane, with how well it agrees with the model.

    The plane is that of Λ's two leading eigenvectors, or of the two most important features. If
    that puts rows in the wrong region, or the model learns no metric, it is the plane through the
    prototypes. Each axis has its own scale. Rows that the model predicts otherwise than their
    region shows are counted under the map, and ringed if there are at most 100.

    Parameters
    ----------
    model : fitted estimator or pipeline, with a learned metric or prototypes
    X : array of shape (rows, features)
        At most 5,000 evenly spaced rows are drawn. A missing cell takes the value of the row's
        nearest prototype, as it does in the distance.
    y : array of shape (rows,), optional
        By default the rows are coloured by their predictions.
    new : array of shape (rows, features), optional
        Unlabelled rows, drawn as crosses.
    regions : bool, default=True
        Whether to shade the classes' regions, as the prototypes' projections divide the plane.
    points : bool, default=True
        Whether to draw each row. Otherwise, smoothed outlines enclose half and nine tenths of each
        class's rows, and a class of fewer than five rows is left out, so that no individual shows.
    ax : Axes, optional
    """
    inner = unwrap(model)
    if not hasattr(inner.model, "prototypes_") and not hasattr(inner.model, "relevances_"):
        raise ValueError(
            f"{type(inner.model).__name__} has neither a metric nor prototypes to map."
        )
    rows, filled = _rows(inner, X)
    if y is None:
        y = model.predict(X) if hasattr(model, "predict") else np.zeros(len(rows), int)
    if len(labels := as_labels(y)) != len(rows):
        raise ValueError(f"X has {len(rows)} rows, but y has {len(labels)}.")
    found = encode_labels(labels)[0]
    found = np.union1d(getattr(inner.model, "classes_", found), found)
    classes = class_order(found, declared_order(y) or getattr(inner.model, "_class_order", None))
    step = 1 + (len(rows) - 1) // _MOST_POINTS
    rows, filled, labels = rows[::step], filled[::step], labels[::step]
    # Those of KNN are the rows themselves.
    has_regions = hasattr(inner.model, "prototype_labels_") and not hasattr(
        inner.model, "n_neighbors"
    )
    candidates = planes(inner.model, inner.names, filled)
    if has_regions:
        predicted = _predict(inner, without_names(inner.model), rows)
        plane, astray = _truest(candidates, inner, filled, predicted)
    else:
        plane = next(candidates)
    places, ax = plane.project(filled), _style.axes(ax)
    size = float(np.clip(6000 / len(places), 4, 18))
    shown = [label for label in classes if points or (labels == label).sum() >= FEWEST_ROWS]
    handles = [
        _scatter(ax, places[(labels == label) & points], number, s=size, alpha=0.6, linewidths=0)
        for number, label in enumerate(classes)
    ]
    for label in [] if points else shown:
        outline(ax, places[labels == label], _style.colour(classes.index(label)))
    names, x_label = list(classes), plane.labels[0]
    if new is not None:
        across, up = plane.project(_rows(inner, new)[1]).T
        handles.append(
            ax.scatter(across, up, marker="x", color="black", s=22, linewidths=1, zorder=2)
        )
        names.append("new")
    if has_regions:
        handles.append(_draw_prototypes(ax, inner.model, plane, classes, shown))
        names.append("prototype")
    if has_regions and regions:
        if points and 0 < astray.sum() <= _MOST_RINGS:
            ring: dict[str, Any] = {"facecolors": "none", "edgecolors": "0.25", "linewidths": 0.5}
            handles.append(ax.scatter(places[astray, 0], places[astray, 1], s=2.5 * size, **ring))
            names.append("misplaced")
        _shade(ax, inner, plane, classes)
        x_label += f"\n{_agreement(astray, predicted)}"
    ax.set_xlabel(x_label, **_style.LITERAL)
    ax.set_ylabel(plane.labels[1], **_style.LITERAL)
    for handle in _style.legend(ax, handles, names).legend_handles:
        handle.set(sizes=[35], alpha=1)  # type: ignore[union-attr]
    return ax


def _rows(inner: Inner, X: ArrayLike) -> tuple[Array, Array]:
    """The rows as the model gets them, and as they are drawn."""
    rows, model = inner.rows(X), inner.model
    has_gaps = model.distance_._check_rows(rows, "X", missing=getattr(model, "missing", None))
    if not has_gaps or not hasattr(model, "prototypes_"):
        return rows, rows
    return rows, np.where(np.isnan(rows), model.prototypes_[Reading(inner, X).winners()], rows)


def _predict(inner: Inner, model: Any, rows: Array) -> Array:
    """What ``model`` says of these rows, in the place of the one inside any threshold wrapper."""
    if inner.decider is None:
        return model.predict(rows)
    costs = expected_costs(inner._replace(model=model, steps=[]), rows)
    return model.classes_[costs.argmin(axis=1)]


def _regions(inner: Inner, plane: Plane, points: Array) -> Array:
    """The class at each point, if the prototypes lay on the plane."""
    flat = without_names(inner.model)
    floor = 1e-6 * np.abs(plane.centre).mean() if flat.distance_._non_negative else -np.inf
    flat.prototypes_ = plane.lift(plane.project(flat.prototypes_)).clip(min=floor)
    lifted = (
        plane.lift(points[some]).clip(min=floor) for some in pieces(len(points), len(plane.centre))
    )
    return np.concatenate([_predict(inner, flat, rows) for rows in lifted])


def _truest(
    candidates: Iterable[Plane], inner: Inner, rows: Array, predicted: Array
) -> tuple[Plane, Array]:
    """The first plane that is good enough, or else the best, and the rows that it misplaces."""
    tried = []
    for plane in candidates:
        astray = _regions(inner, plane, plane.project(rows)) != predicted
        shares = _shares_by_class(astray, predicted)[1]
        if shares.max() <= _TOLERATED:
            return plane, astray
        tried.append((shares.mean(), plane, astray))
    return min(tried, key=lambda trial: trial[0])[1:]


def _shares_by_class(astray: Array, predicted: Array) -> tuple[Array, Array]:
    classes, codes = np.unique(predicted, return_inverse=True)
    return classes, np.bincount(codes, astray) / np.bincount(codes)


def _agreement(astray: Array, predicted: Array) -> str:
    if not astray.any():
        return "The regions agree with the model on every row."
    classes, shares = _shares_by_class(astray, predicted)
    worst = _style.shortened(classes[shares.argmax()], 20)
    return (
        f"The regions disagree with the model on {astray.mean():.1%} of the rows,\n"
        f"and on {shares.max():.1%} of those predicted {worst}."
    )


def _scatter(ax: Axes, points: Array, number: int, **options: Any) -> Any:
    colour, marker = _style.colour(number), _style.marker(number)
    return ax.scatter(points[:, 0], points[:, 1], color=colour, marker=marker, **options)


def _draw_prototypes(
    ax: Axes, model: Any, plane: Plane, classes: list[Any], shown: list[Any]
) -> Any:
    """Returns a handle for the legend."""
    centres = plane.project(model.prototypes_)
    size = 130 if len(centres) <= 12 else 60
    for number, label in enumerate(classes):
        own = centres[(model.prototype_labels_ == label) & (label in shown)]
        _scatter(ax, own, number, s=size, edgecolors="black", zorder=3)
    return ax.scatter([], [], s=60, color="white", edgecolors="black")


def _shade(ax: Axes, inner: Inner, plane: Plane, classes: list[Any]) -> None:
    x_limits, y_limits = ax.get_xlim(), ax.get_ylim()
    centres = (np.arange(_PIXELS) + 0.5) / _PIXELS
    xs, ys = (low + (high - low) * centres for low, high in (x_limits, y_limits))
    labels = _regions(inner, plane, np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2))
    found, codes = np.unique(labels, return_inverse=True)
    numbers = np.array([classes.index(label) for label in found.tolist()])[codes]
    ax.imshow(
        numbers.reshape(_PIXELS, _PIXELS),
        cmap=ListedColormap([_style.colour(number) for number in range(len(classes))]),
        vmin=-0.5,
        vmax=len(classes) - 0.5,
        extent=(*x_limits, *y_limits),
        origin="lower",
        aspect="auto",
        alpha=0.13,
        interpolation_stage="rgba",
    )
