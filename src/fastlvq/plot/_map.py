"""The discriminative map."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from numpy.typing import ArrayLike

from fastlvq._checks import Array
from fastlvq._data.axes import principal_axes
from fastlvq._estimators.labels import read_labels
from fastlvq._inspection.relevance import shared_omega
from fastlvq._inspection.unwrap import Inner, unwrap, without_names
from fastlvq.plot import _style

_PIXELS, _MOST_POINTS = 200, 5000
# An axis with less of Λ than this is rounding, and shows the data's own spread instead.
_NO_SHARE = 1e-9


class _Plane(NamedTuple):
    """Two orthonormal axes through the data's centre, among the standardised features."""

    centre: Array
    scale: Array
    axes: Array
    labels: list[str]

    def project(self, rows: Array) -> Array:
        return np.nan_to_num((rows - self.centre) / self.scale) @ self.axes.T

    def lift(self, points: Array) -> Array:
        return points @ self.axes * self.scale + self.centre


def discriminative_map(
    model: Any,
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    new: ArrayLike | None = None,
    regions: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Rows and prototypes on the two leading eigenvectors of Λ, whose shares the axes state.

    Each axis has its own scale, so a Λ of nearly rank one still gives a readable map. A model
    without a learned metric is shown on the principal axes of its prototypes.

    Parameters
    ----------
    model : fitted estimator or pipeline, with a learned metric or prototypes
    X : array of shape (rows, features)
        At most 5,000 evenly spaced rows are drawn.
    y : array of shape (rows,), optional
        By default the rows are coloured by their predictions.
    new : array of shape (rows, features), optional
        Unlabelled rows, drawn as crosses.
    regions : bool, default=True
        Whether to shade the classes' regions, as the prototypes' projections divide the plane.
        They are exact at rank two; otherwise the hidden axes have a say too.
    ax : Axes, optional
    """
    inner = unwrap(model)
    if not hasattr(inner.model, "prototypes_") and not hasattr(inner.model, "relevances_"):
        raise ValueError(
            f"{type(inner.model).__name__} has neither a metric nor prototypes to map."
        )
    rows = _checked_rows(inner, X)
    if y is None:
        y = model.predict(X) if hasattr(model, "predict") else np.zeros(len(rows), int)
    found, codes = read_labels(model, y, len(rows))
    classes = np.union1d(getattr(inner.model, "classes_", found), found)
    step = 1 + (len(rows) - 1) // _MOST_POINTS
    rows, codes = rows[::step], np.searchsorted(classes, found)[codes[::step]]
    plane = _plane(inner, rows)
    points, ax = plane.project(rows), _style.axes(ax)
    size = float(np.clip(6000 / len(points), 4, 18))
    handles = [
        _scatter(ax, points[codes == code], code, s=size, alpha=0.6, linewidths=0)
        for code in range(len(classes))
    ]
    names = list(classes)
    if new is not None:
        across, up = plane.project(_checked_rows(inner, new)).T
        handles.append(
            ax.scatter(across, up, marker="x", color="black", s=22, linewidths=1, zorder=2)
        )
        names.append("new")
    # Those of KNN are the rows themselves.
    if hasattr(inner.model, "prototype_labels_") and not hasattr(inner.model, "n_neighbors"):
        centres = plane.project(inner.model.prototypes_)
        owners = np.searchsorted(classes, inner.model.prototype_labels_)
        for code in np.unique(owners):
            size = 130 if len(centres) <= 12 else 60
            _scatter(ax, centres[owners == code], code, s=size, edgecolors="black", zorder=3)
        handles.append(ax.scatter([], [], s=60, color="white", edgecolors="black"))
        names.append("prototype")
        if regions:
            _shade(ax, inner.model, plane, centres, classes)
    for axis, label in zip((ax.xaxis, ax.yaxis), plane.labels, strict=True):
        axis.set_label_text(label, **_style.LITERAL)
    for handle in _style.legend(ax, handles, names).legend_handles:
        handle.set(sizes=[35], alpha=1)  # type: ignore[union-attr]
    return ax


def _checked_rows(inner: Inner, X: ArrayLike) -> Array:
    rows, model = inner.rows(X), inner.model
    model.distance_._check_rows(rows, "X", missing=getattr(model, "missing", None))
    return rows


def _scatter(ax: Axes, points: Array, code: int, **options: Any) -> Any:
    return ax.scatter(*points.T, color=_style.colour(code), marker=_style.marker(code), **options)


def _plane(inner: Inner, rows: Array) -> _Plane:
    model, n_features = inner.model, rows.shape[1]
    if hasattr(model, "relevances_"):
        centre, scale = model.mean_.astype(np.float64), model.scale_
    else:
        centre, scale = model.prototypes_.mean(axis=0, dtype=np.float64), np.ones(n_features)
    if hasattr(model, "omega_"):
        omega = shared_omega(model)
        shares = (omega**2).sum(axis=1) / (omega**2).sum()
        axes = omega[:2] / np.maximum(np.linalg.norm(omega[:2], axis=1, keepdims=True), 1e-300)
        labels = [f"eigenvector {i + 1} ({s:.1%} of Λ)" for i, s in enumerate(shares[:2])]
    elif hasattr(model, "relevances_"):
        best = np.argsort(-model.relevances_, kind="stable")[:2]
        shares, axes = model.relevances_[best], (best[:, None] == np.arange(n_features)) * 1.0
        labels = [
            f"{_style.shortened(inner.names[j])} ({model.relevances_[j]:.1%} of Λ)" for j in best
        ]
    else:
        centred = model.prototypes_ - centre
        axes = principal_axes(centred)[:2]
        shares = np.square(centred @ axes.T).sum(axis=0) / (np.square(centred).sum() or 1)
        labels = [f"axis {i + 1} ({s:.1%} of the prototypes' spread)" for i, s in enumerate(shares)]
    n_real = int((shares[:2] > _NO_SHARE).sum())
    rest = np.nan_to_num((rows - centre) / scale)
    rest -= rest @ axes[:n_real].T @ axes[:n_real]
    spare = principal_axes(rest - rest.mean(axis=0)) if n_real < min(2, n_features) else axes[:0]
    axes = np.vstack([axes[:n_real], spare, np.zeros((2, n_features))])[:2]
    labels = [*labels[:n_real], *["the data's largest other spread (0%)"] * 2][:2]
    return _Plane(centre, scale, axes, labels)


def _shade(ax: Axes, model: Any, plane: _Plane, centres: Array, classes: Array) -> None:
    def inside(rows: Array) -> Array:
        floor = 1e-6 * np.abs(plane.centre).mean() if model.distance_._non_negative else -np.inf
        return rows.clip(min=floor)

    flat = without_names(model)
    flat.prototypes_ = inside(plane.lift(centres))
    x_limits, y_limits = ax.get_xlim(), ax.get_ylim()
    xs, ys = np.linspace(*x_limits, _PIXELS), np.linspace(*y_limits, _PIXELS)
    lines = (inside(plane.lift(np.column_stack([xs, np.full(_PIXELS, y)]))) for y in ys)
    codes = np.searchsorted(classes, [flat.predict(line) for line in lines])
    colours = ListedColormap([_style.colour(code) for code in range(len(classes))])
    ax.imshow(
        codes,
        cmap=colours,
        vmin=-0.5,
        vmax=len(classes) - 0.5,
        extent=(*x_limits, *y_limits),
        origin="lower",
        aspect="auto",
        alpha=0.13,
        interpolation_stage="rgba",
    )
