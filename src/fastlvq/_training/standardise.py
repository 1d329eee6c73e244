"""From a source of rows to working coordinates, and to a draw of the rows in them."""

from typing import NamedTuple

import numpy as np

from fastlvq._checks import Array, check_memory
from fastlvq._data.frame import WorkingRows
from fastlvq._data.summary import Summary
from fastlvq._distances.base import Distance
from fastlvq._sources.samples import Samples, Source

# Starts and probabilities are estimated on a draw of about so many rows, or cells if that is less.
_DRAW_ROWS = 20_000
_DRAW_CELLS = 2**22
_DRAW_ROWS_PER_PROTOTYPE = 40


class Standardised(NamedTuple):
    """The source to train on, and the draw: as it was given, and in working coordinates."""

    source: Source
    drawn: Samples
    data: WorkingRows


def draw_shares(class_rows: Array, counts: Array, n_features: int) -> Array:
    """The share of each class's rows that is enough to place its prototypes."""
    budget = min(_DRAW_ROWS, _DRAW_CELLS // n_features)
    if class_rows.sum() <= budget:
        return np.ones(len(class_rows))
    wanted = np.maximum(budget / len(class_rows), _DRAW_ROWS_PER_PROTOTYPE * counts)
    return np.minimum(wanted / np.maximum(class_rows, 1), 1)


def standardise(
    source: Source,
    summary: Summary,
    distance: Distance,
    counts: Array,
    *,
    by_feature: bool,
    seed: int = 0,
    streaming: bool = False,
    seen: Summary | None = None,
) -> Standardised:
    """``summary`` is that of ``source``, and ``seen`` that of a stream's earlier batches."""
    n_rows, n_features = summary.class_rows.sum(), source.shape[1]
    shares = draw_shares(summary.class_rows, counts, n_features)
    is_wide = n_features > n_rows
    if is_wide and distance._mixes_features and not streaming:
        check_memory((3, *source.shape), np.float64, "Work space", "Use GRLVQ.")
        shares[:] = 1
    summary = summary if seen is None else seen.plus(summary)
    frame = distance._frame(summary, source.dtype, by_feature)
    drawn = source.draw(shares, seed)
    rows = distance._reduced(drawn.X)
    if summary.has_missing:
        rows = np.where(np.isnan(rows), summary.centroids[drawn.labels], rows)
    rows = frame.to_working(rows)
    # A matrix cannot learn about directions in which no row varies, so it leaves them out.
    if distance._mixes_features and len(rows) == n_rows and not (summary.has_missing or streaming):
        frame = frame.within_span(rows)
        if frame.basis is not None:
            rows = rows @ frame.basis.T
            source = drawn.with_rows(rows)
    data = WorkingRows(
        frame, rows, drawn.labels, drawn.weights_at(slice(None)), summary, is_wide, streaming
    )
    return Standardised(source, drawn, data)
