"""When the integer screen pays, and on which grid. No choice made here can change a result."""

import math
import threading
from collections.abc import Callable

import numpy as np

from fastlvq._checks import Array
from fastlvq._kernels import search as kernels

_CENTRE_SAMPLE = 256


def round_to_grid(points: Array, bits: int) -> kernels.Grid:
    sample = points[:: 1 + len(points) // _CENTRE_SAMPLE]
    centre = sample.mean(axis=0, dtype=np.float64).astype(points.dtype)
    return kernels.Grid(points, centre, float(np.abs(sample - centre).max()), bits)


class Screen:
    """Calls ``make_grid(bits)`` once enough rows have come to repay it.

    ``pair_work`` is the cost of measuring one pair directly, in float32 multiply-adds. With
    ``try_bytes`` it starts with 8 bits, and keeps them unless they leave too many candidates.
    """

    def __init__(
        self,
        prototypes: Array,
        pair_work: float,
        make_grid: Callable[[int], kernels.Grid],
        *,
        try_bytes: bool = False,
    ) -> None:
        m, d = prototypes.shape
        self.prototypes, self.make_grid = prototypes, make_grid
        self.grid: kernels.Grid | None = None
        self.lock = threading.Lock()
        # Rounding the prototypes costs about as much as searching this many rows directly.
        self.rows_before_grid = 32 + 2**21 / (m * pair_work)
        many = m >= 2 * d and m * d >= 2**14
        self.first_bits = min(kernels.SCREEN_BITS) if try_bytes and many else 16
        fits = m >= 12 and d <= kernels.SCREEN_MAX_FEATURES
        # For one neighbour the direct search needs no heap, so it is harder to beat.
        rounding_work = 450 + 5 * d + (25 * min(d, 128) if prototypes.itemsize == 8 else 0)
        least_k = 1 if m * (pair_work - d / 2 - 1.5) > rounding_work else 2
        most_k = min(max(1, m // 16), kernels.SCREEN_MAX_K) if fits else 0
        self.useful_ks = range(least_k, most_k + 1)
        self.row_multiple = kernels.TILE_ROWS if self.useful_ks else 1

    def row_cost(self, n_rows: int, k: int) -> float:
        """The rough cycles for each of so many rows, with the screen if that would be used."""
        m, d = self.prototypes.shape
        row_bytes = d * self.prototypes.itemsize
        if k in self.useful_ks:
            pair = (d * self.first_bits / 32 + 4) / 2
        else:
            pair = (row_bytes / 2 + 3 * self.prototypes.itemsize / 4) / 3
        if 4 * n_rows < kernels.TILE_ROWS:
            pair *= 4  # Each prototype is then read for one row alone.
        n_offers = 0 if k == 1 else k * (1 + math.log(m / k))
        return m * pair / kernels.LANES + n_offers * (60 + row_bytes / 12)

    def grid_for(self, n_rows: int, k: int) -> kernels.Grid | None:
        if 4 * n_rows < kernels.TILE_ROWS or k not in self.useful_ks:
            return None
        grid = self.grid
        if grid is None:
            self.rows_before_grid -= n_rows
            if self.rows_before_grid <= 0:
                self.replace_grid(grid, self.first_bits)
        elif grid.bits == 8 and not self.bytes_pay(grid):
            self.replace_grid(grid, 16)
        return self.grid

    def replace_grid(self, old: kernels.Grid | None, bits: int) -> None:
        with self.lock:
            if self.grid is old:
                self.grid = self.make_grid(bits)

    def bytes_pay(self, grid: kernels.Grid) -> bool:
        """Whether 8 bits have so far saved more cycles than their extra candidates have cost."""
        recheck_cycles = 30 + self.prototypes[0].nbytes / 24
        saved_cycles = grid.rows * self.prototypes.size / 64
        return grid.usable and (grid.rechecks - grid.rows) * recheck_cycles <= saved_cycles
