"""What all pictures share: colours, markers, new axes, and text that stays text."""

from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

from fastlvq._checks import Array
from fastlvq._inspection.text import mean_and_spread

# Okabe and Ito's palette for colour-blind readers, with its faint yellow darkened.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#B8AC1E")
# Nine shapes against eight colours, so that 72 classes each have a pair of their own.
MARKERS = ("o", "^", "s", "D", "v", "P", "<", "p", ">")
# Keywords for any call that draws a user's text.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}

_LONGEST_NAME = 40
_LEGEND_ROWS = 15
_MOST_TICKS = 32


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def marker(number: int) -> str:
    return MARKERS[number % len(MARKERS)]


def axes(
    ax: Axes | None, size: tuple[float, float] = (6.4, 4.8), projection: str | None = None
) -> Axes:
    """``ax``, or those of a new figure of ``size`` inches that makes room for its labels."""
    if ax is not None:
        return ax
    from matplotlib import pyplot  # Chooses a backend, which a caller with axes has no need of.

    return pyplot.figure(figsize=size, layout="constrained").add_subplot(projection=projection)


def shortened(name: object, longest: int = _LONGEST_NAME) -> str:
    """A name on one line; a very long one loses its middle, since either end may tell it apart."""
    text = " ".join(str(name).splitlines())
    half = longest // 2
    return text if len(text) <= longest else f"{text[:half]}…{text[len(text) + 1 - half :]}"


def legend(ax: Axes, handles: Sequence[Artist], names: Sequence[object], **options: Any) -> Legend:
    """A legend with the names as typed: beside the axes, unless ``loc`` is given."""
    if "loc" not in options:
        columns = -(-len(names) // _LEGEND_ROWS)
        beside = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "borderaxespad": 0}
        options = {**beside, "ncols": columns, "columnspacing": 0.8, **options}
    options = {"frameon": False, "fontsize": "small", "handletextpad": 0.4, **options}
    # Names are set afterwards, as matplotlib would drop those that start with an underscore.
    box = ax.legend(handles, ["name"] * len(names), **options)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=shortened(name), **LITERAL)
    return box


def name_ticks(axis: Axis, names: Sequence[object], **options: Any) -> None:
    """A tick for each name, or for evenly spaced ones where all would overlap."""
    places = range(0, len(names), -(-len(names) // _MOST_TICKS))
    labels = [shortened(names[place]) for place in places]
    size = "small" if len(places) <= 20 else "x-small"
    axis.set_ticks(places, labels, fontsize=size, **LITERAL, **options)


def band(ax: Axes, x: Array, values: Array, number: int, **options: Any) -> Line2D:
    """The mean over the rows of ``values``, within one standard deviation."""
    mean, spread = mean_and_spread(values)
    low, high = (mean - spread).clip(0, 1), (mean + spread).clip(0, 1)
    ax.fill_between(x, low, high, color=colour(number), alpha=0.2, linewidth=0)
    return ax.plot(x, mean, color=colour(number), marker=marker(number), markersize=4, **options)[0]


def dashes(number: int) -> str:
    """Tells apart lines that share a colour."""
    return ("-", "--", ":", "-.")[number // len(COLOURS) % 4]
