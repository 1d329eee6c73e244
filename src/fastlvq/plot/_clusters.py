"""Pictures of region linking."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, ScalarFormatter
from numpy.typing import ArrayLike

from fastlvq._checks import check_count
from fastlvq._clustering.region_linking import RegionLinking
from fastlvq._data.axes import principal_axes
from fastlvq._inspection.unwrap import unwrap, without_names
from fastlvq.plot import _style

_MOST_POINTS, _MOST_NAMED = 5000, 15


def threshold_curve(model: RegionLinking, *, ax: Axes | None = None) -> Axes:
    """The number of clusters against the threshold, with the chosen plateau marked."""
    thresholds, counts = model.threshold_curve()
    ax = _style.axes(ax)
    positive = np.r_[thresholds[thresholds > 0], [model.threshold_] * (model.threshold_ > 0)]
    left, right = (positive.min() / 1.5, positive.max() * 1.5) if len(positive) else (0.5, 2)
    edges = np.r_[left, thresholds.clip(min=left), right]
    ax.stairs(np.r_[model.n_regions_, counts], edges, baseline=None, color=_style.colour(0))
    step = np.searchsorted(thresholds, model.threshold_, "right")
    plateau = ax.axvspan(*edges[step : step + 2], color=_style.colour(4), alpha=0.25, linewidth=0)
    chosen = ax.axvline(max(model.threshold_, left), color=_style.colour(1), linestyle="--")
    ax.set(xscale="log", yscale="log", xlim=(left, right), xlabel="threshold", ylabel="clusters")
    ax.set_yticks([n for n in (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000) if n <= model.n_regions_])
    ax.yaxis.set_major_formatter(ScalarFormatter())
    ax.tick_params(which="minor", labelleft=False)
    names = [f"plateau of {model.n_clusters_} cluster(s)", f"threshold {model.threshold_:.3g}"]
    _style.legend(ax, [plateau, chosen], names, loc="best", frameon=True)
    return ax


def regions_curve(
    model: RegionLinking, X: ArrayLike, n_regions: ArrayLike, *, ax: Axes | None = None
) -> Axes:
    """The number of clusters against the number of regions. It takes one fit for each."""
    found = model.regions_curve(X, n_regions)
    ax = _style.axes(ax)
    ax.plot(np.ravel(n_regions), found, color=_style.colour(0), marker="o", markersize=4)
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="regions", ylabel="clusters", ylim=(0, found.max(initial=0) + 1))
    return ax


def regions(
    model: RegionLinking, X: ArrayLike, *, dimensions: int | None = None, ax: Axes | None = None
) -> Axes:
    """The rows by cluster, with the regions' centres and the links that were made.

    ``dimensions`` is 2 or 3; by default that of ``ax``, or else 3 for data of three features. Data
    of more features is shown on the regions' principal axes. At most 5,000 rows are drawn.
    """
    inner = unwrap(model)
    rows, centres, names = inner.rows(X), model.prototypes_, inner.names
    rows = rows[:: 1 + (len(rows) - 1) // _MOST_POINTS]
    labels = without_names(model).predict(rows)
    n_axes = (3 if rows.shape[1] == 3 else 2) if ax is None else (3 if ax.name == "3d" else 2)
    if dimensions is not None:
        if check_count(dimensions, "dimensions") not in ((2, 3) if ax is None else (n_axes,)):
            raise ValueError(f"dimensions must be 2 or 3, and suit ax; got {dimensions}.")
        n_axes = dimensions
    if rows.shape[1] > n_axes:
        middle = centres.mean(axis=0, dtype=np.float64)
        axes = principal_axes(centres - middle)[:n_axes]
        rows, centres = (rows - middle) @ axes.T, (centres - middle) @ axes.T
        names = [f"principal axis {i + 1}" for i in range(len(axes))]
    rows, centres = (np.pad(a, ((0, 0), (0, n_axes - a.shape[1]))) for a in (rows, centres))
    canvas: Any = _style.axes(ax, projection="3d" if n_axes == 3 else None)
    handles, found = [], np.unique(labels)
    for label in found:
        look = {"color": _style.colour(label), "marker": _style.marker(label), "linewidths": 0}
        look = {"color": "0.6", "marker": "x", "linewidths": 0.6} if label < 0 else look
        handles.append(canvas.scatter(*rows[labels == label].T, s=7, alpha=0.45, **look))
    made = centres[model.links_[: model.n_regions_ - model.n_clusters_]]
    # One line, broken after each link.
    path = np.pad(made, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, n_axes)
    canvas.plot(*path.T, color="black", linewidth=0.7)
    canvas.plot(*centres.T, "o", color="black", markersize=2)
    for letter, name in zip("xyz", names, strict=False):
        getattr(canvas, f"set_{letter}label")(_style.shortened(name), **_style.LITERAL)
    if n_axes == 3:
        canvas.set_box_aspect(None, zoom=0.85)
        canvas.locator_params(nbins=4)
    if len(found) <= _MOST_NAMED:
        names = [f"cluster {label}" if label >= 0 else "outlier" for label in found]
        _style.legend(canvas, handles, names, markerscale=2.5)
    return canvas
