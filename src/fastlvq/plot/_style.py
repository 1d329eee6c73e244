"""What all pictures share: colours, markers, new axes, and text that stays text."""

from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.legend import Legend

# Okabe and Ito's palette for colour-blind readers, with its faint yellow darkened.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#B8AC1E")
# Nine shapes against eight colours, so that 72 classes each have a pair of their own.
MARKERS = ("o", "^", "s", "D", "v", "P", "<", "p", ">")
# Keywords for any call that draws a user's text.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}

_LONGEST_NAME = 32
_LEGEND_ROWS = 14


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def marker(number: int) -> str:
    return MARKERS[number % len(MARKERS)]


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.8)) -> Axes:
    """``ax``, or those of a new figure of ``size`` inches that makes room for its labels."""
    if ax is not None:
        return ax
    from matplotlib import pyplot  # Chooses a backend, which a caller with axes has no need of.

    return pyplot.subplots(figsize=size, layout="constrained")[1]


def shortened(name: object) -> str:
    """A name on one line; a very long one loses its middle, since either end may tell it apart."""
    text = " ".join(str(name).splitlines())
    half = _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[:half]}…{text[1 - half :]}"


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
