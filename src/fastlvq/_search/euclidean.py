"""Exact search under the squared Euclidean distance: when to screen, and on which grid."""

import math
import threading

import numpy as np

from fastlvq._checks import Array
from fastlvq._kernels import search as kernels

_CENTRE_SAMPLE = 256


class EuclideanSearch:
    """Searches of C-ordered float32 or float64 prototypes, which must not change meanwhile.

    Each method handles one chunk on the calling thread, without the GIL. ``X`` is C-ordered and of
    the prototypes' dtype, but its cells need no check: a method returns the first row whose value
    is not finite, or -1. All of them give the direct formula's values, equal to the last bit.
    """

    #: Chunks run fastest if their rows are a multiple of this.
    row_multiple = 96

    def __init__(self, prototypes: Array) -> None:
        self.prototypes = prototypes
        n_prototypes, n_features = prototypes.shape
        self.row_work = float((n_prototypes + 8) * (n_features + 4))
        self._kernel = kernels.Prototypes(prototypes)
        self._grid: kernels.Grid | None = None
        self._grid_lock = threading.Lock()
        self._largest_screened_k = _largest_screened_k(
            n_prototypes, n_features, prototypes.itemsize
        )
        # Rounding the prototypes costs about as much as searching this many rows directly.
        self._rows_before_grid = 32 + 2**21 / self.row_work

    def __reduce__(self) -> tuple[type, tuple[Array]]:
        return type(self), (self.prototypes,)

    def nearest(self, X: Array, index: Array, value: Array) -> int:
        return self._kernel.k_nearest(X, 1, index, value, self._grid_for(len(X), 1))

    def k_nearest(self, X: Array, index: Array, value: Array) -> int:
        k = index.shape[1]
        return self._kernel.k_nearest(X, k, index, value, self._grid_for(len(X), k))

    def pairwise(self, X: Array, value: Array) -> int:
        return self._kernel.pairwise(X, value)

    def _grid_for(self, n_rows: int, k: int) -> kernels.Grid | None:
        if k > self._largest_screened_k or 2 * n_rows < kernels.TILE_ROWS:
            return None
        if self._grid is None:
            with self._grid_lock:
                self._rows_before_grid -= n_rows
                if self._grid is None and self._rows_before_grid <= 0:
                    self._grid = _round_to_grid(self.prototypes)
        return self._grid


def _largest_screened_k(n_prototypes: int, n_features: int, itemsize: int) -> int:
    """The most neighbours for which the screen beats the direct formula; 0 if it never does."""
    saving = n_prototypes * (n_features * itemsize / 4 - n_features / 2 - 2)
    if saving < 600 + 8 * n_features or n_features > kernels.SCREEN_MAX_FEATURES:
        return 0
    return min(max(1, n_prototypes // 24), kernels.SCREEN_MAX_K)


def _round_to_grid(prototypes: Array) -> kernels.Grid:
    sample = prototypes[:: 1 + len(prototypes) // _CENTRE_SAMPLE]
    centre = sample.mean(axis=0, dtype=np.float64, keepdims=True).astype(prototypes.dtype)
    squared = np.empty((len(prototypes), 1), prototypes.dtype)
    overflowed = kernels.Prototypes(centre).pairwise(prototypes, squared) >= 0
    return kernels.Grid(prototypes, centre, math.inf if overflowed else math.sqrt(squared.max()))
