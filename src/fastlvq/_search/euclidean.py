"""Exact search under the squared Euclidean distance: when to screen, and on which grid."""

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
        self._screened_ks = _screened_ks(n_prototypes, n_features, prototypes.itemsize)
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
        if k not in self._screened_ks or 2 * n_rows < kernels.TILE_ROWS:
            return None
        grid = self._grid
        if grid is None:
            self._rows_before_grid -= n_rows
            if self._rows_before_grid <= 0:
                self._replace_grid(grid, _first_bits(*self.prototypes.shape))
        elif grid.bits == 8 and not _bytes_pay(grid, self.prototypes):
            self._replace_grid(grid, 16)
        return self._grid

    def _replace_grid(self, old: kernels.Grid | None, bits: int) -> None:
        with self._grid_lock:
            if self._grid is old:
                self._grid = _round_to_grid(self.prototypes, bits)


def _first_bits(n_prototypes: int, n_features: int) -> int:
    worth_trying = n_prototypes >= 2 * n_features and n_prototypes * n_features >= 2**14
    return min(kernels.SCREEN_BITS) if worth_trying else 16


def _bytes_pay(grid: kernels.Grid, prototypes: Array) -> bool:
    """Whether 8 bits have so far saved more cycles than their extra candidates have cost."""
    recheck_cycles = 30 + prototypes[0].nbytes / 24
    saved_cycles = grid.rows * prototypes.size / 64
    return grid.usable and (grid.rechecks - grid.rows) * recheck_cycles <= saved_cycles


def _screened_ks(n_prototypes: int, n_features: int, itemsize: int) -> range:
    """The numbers of neighbours for which the screen beats the direct formula."""
    saving = n_prototypes * (n_features * itemsize / 4 - n_features / 2 - 1.5)
    if n_prototypes < 12 or n_features > kernels.SCREEN_MAX_FEATURES:
        return range(0)
    least = 1 if saving > 450 + 5 * n_features else 2
    return range(least, min(max(1, n_prototypes // 16), kernels.SCREEN_MAX_K) + 1)


def _round_to_grid(prototypes: Array, bits: int) -> kernels.Grid:
    sample = prototypes[:: 1 + len(prototypes) // _CENTRE_SAMPLE]
    centre = sample.mean(axis=0, dtype=np.float64).astype(prototypes.dtype)
    return kernels.Grid(prototypes, centre, float(np.abs(sample - centre).max()), bits)
