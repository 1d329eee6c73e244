"""Prototypes as profiles, or as images."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastlvq._checks import Array
from fastlvq._inspection.unwrap import align, unwrap
from fastlvq.inspection import Study
from fastlvq.plot import _style

_MOST_LINES, _MOST_IMAGES = 8, 400


def prototypes(
    source: Any, *, shape: tuple[int, ...] | None = None, ax: Axes | None = None
) -> Axes:
    """Each prototype's value in each feature: as lines, or as a heat map if there are over eight.

    ``source`` is a fitted model, or a :class:`Study`, whose lines also show one standard deviation.
    A learned metric's prototypes are standardised, so that all features share one axis. With
    ``shape``, as (height, width) or (height, width, 3), up to 400 are drawn as images instead.
    """
    model, _, names, _ = unwrap(source.model if isinstance(source, Study) else source)
    if not hasattr(model, "prototypes_"):
        raise ValueError(f"{type(model).__name__} has no prototypes in feature space.")
    values, spread = model.prototypes_, None
    if isinstance(source, Study):
        values, spread = (
            align(v, source.feature_names, names, 0) for v in source.prototype_profiles()
        )
    labels = getattr(model, "prototype_labels_", np.arange(len(values)))
    if shape is not None:
        return _images(values, labels, shape, ax)
    unit = "value"
    if hasattr(model, "scale_"):
        values, unit = (values - model.mean_) / model.scale_, "standardised value"
        spread = None if spread is None else spread / model.scale_
    ax = _style.axes(ax, (7.2, 5.4))
    if len(values) <= _MOST_LINES:
        _lines(ax, values, spread, labels)
        ax.set_ylabel(unit)
    else:
        reach = np.abs(values).max()
        signed: dict[str, Any] = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach}
        options = signed if values.min() < 0 else {"cmap": "cividis"}
        image = ax.imshow(values, aspect="auto", interpolation="nearest", **options)
        ax.figure.colorbar(image, cax=ax.inset_axes((1.02, 0, 0.03, 1)), label=unit)
        _style.name_ticks(ax.yaxis, list(labels))
    _style.name_ticks(ax.xaxis, names, rotation=90)
    return ax


def _lines(ax: Axes, values: Array, spread: Array | None, labels: Array) -> None:
    classes, codes = np.unique(labels, return_inverse=True)
    x, lines = np.arange(values.shape[1]), {}
    for j, code in enumerate(codes):
        colour, marker = _style.colour(code), _style.marker(code) if len(x) <= 50 else ""
        lines[code] = ax.plot(x, values[j], color=colour, marker=marker, markersize=4, lw=1.2)[0]
        if spread is not None:
            low, high = values[j] - spread[j], values[j] + spread[j]
            ax.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
    _style.legend(ax, [lines[code] for code in range(len(classes))], list(classes))


def _images(values: Array, labels: Array, shape: tuple[int, ...], ax: Axes | None) -> Axes:
    if len(shape) < 2 or tuple(shape[2:]) not in ((), (3,)) or math.prod(shape) != values.shape[1]:
        raise ValueError(
            f"shape must be (height, width) or (height, width, 3) with {values.shape[1]} cells, "
            f"got {shape}."
        )
    if len(values) > _MOST_IMAGES:
        raise ValueError(
            f"{len(values)} prototypes are too many to draw as images: the most is 400."
        )
    ax = _style.axes(ax)
    n_columns = min(math.ceil(math.sqrt(1.8 * len(values))), len(values))
    height, scaled = shape[0] / shape[1], (values - values.min()) / (np.ptp(values) or 1)
    pitch, most_letters = height + 0.45, max(64 // n_columns, 3)
    for number, (image, label) in enumerate(zip(scaled, labels, strict=True)):
        left, top = 1.1 * (number % n_columns), pitch * (number // n_columns)
        extent = left, left + 1, top + height, top
        ax.imshow(image.reshape(shape), cmap="gray", vmin=0, vmax=1, extent=extent)
        name = _style.shortened(label, most_letters)
        size = min(9, 80 / n_columns)
        ax.text(left + 0.5, top - 0.04, name, ha="center", va="bottom", size=size, **_style.LITERAL)
    ax.set(xlim=(0, 1.1 * n_columns - 0.1), ylim=(top + height, -0.4))
    ax.set_axis_off()
    return ax
