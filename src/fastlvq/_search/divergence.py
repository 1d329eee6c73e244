"""Exact search under a divergence, which ranks prototypes by ``bias - x · factors``.

The screen needs a bound, called slack, on how far rounding takes the divergence's own kernel from
that ranking. Below, ``sum_error`` is the relative error of a sum spread over the vector lanes.
"""

import functools
import math

import numpy as np

from fastlvq._checks import Array, largest_cell
from fastlvq._distances.base import kernels_for, row_reader
from fastlvq._distances.divergences import Divergence, Projective
from fastlvq._kernels import lvq_f64
from fastlvq._kernels import search as kernels
from fastlvq._search.direct import DirectSearch
from fastlvq._search.screen import Screen, round_to_grid
from fastlvq._threads import Reusable


class DivergenceSearch:
    """Gives the values of the direct search, to the last bit. The rows need no check."""

    def __init__(self, distance: Divergence, prototypes: Array) -> None:
        self.direct = DirectSearch(distance, prototypes)
        self.kernel = kernels.Prototypes(prototypes)
        self.rechecks = Reusable(functools.partial(_recheck, distance, prototypes))
        make_grid = functools.partial(_linear_grid, distance, prototypes)
        self.screen = Screen(prototypes, self.direct.row_work / len(prototypes), make_grid)
        self.row_work = self.direct.row_work / (8 if self.screen.useful_ks else 1)
        self.row_multiple = self.screen.row_multiple
        self.largest_cell = largest_cell(prototypes.dtype, prototypes.shape[1])
        as_cell = prototypes.dtype.type(self.largest_cell)
        self.largest_bits = as_cell.view(f"u{prototypes.itemsize}")

    def nearest(self, X: Array, index: Array, value: Array) -> int:
        return self.k_nearest(X, index.reshape(-1, 1), value.reshape(-1, 1))

    def k_nearest(self, X: Array, index: Array, value: Array) -> int:
        if (bad_row := self.first_row_outside(X)) >= 0:
            return bad_row
        k, recheck = index.shape[1], self.rechecks.take()
        grid = self.screen.grid_for(len(X), k)
        bad_row = self.kernel.k_nearest(X, k, index, value, grid, recheck.callback())
        self.rechecks.give_back(recheck)
        return bad_row

    def pairwise(self, X: Array, value: Array) -> int:
        bad_row = self.first_row_outside(X)
        return bad_row if bad_row >= 0 else self.direct.pairwise(X, value)

    def first_row_outside(self, X: Array) -> int:
        # Read as unsigned integers, NaN and negative cells are larger than any good one.
        if X.view(self.largest_bits.dtype).max(initial=0) <= self.largest_bits:
            return -1
        inside = ((X >= 0) & (self.largest_cell >= X)).all(axis=1)
        return -1 if inside.all() else int(inside.argmin())  # -0.0 is good.


def _recheck(distance: Divergence, prototypes: Array) -> lvq_f64.Recheck:
    reader = row_reader(prototypes.dtype, np.zeros(prototypes.shape[1]))
    return kernels_for(prototypes.dtype).Recheck(distance._kernel(prototypes), reader)


@np.errstate(all="ignore")
def _linear_grid(distance: Divergence, prototypes: Array, bits: int) -> kernels.Grid:
    """A zero in a prototype has no logarithm, and so gives a grid that is not usable."""
    factors = np.empty_like(prototypes)
    _recheck(distance, prototypes).copy_factors(factors)
    grid = round_to_grid(factors, bits)
    grid.usable &= bool(np.isfinite(factors).all())
    if grid.usable:
        make_linear = _rank_by_product if isinstance(distance, Projective) else _rank_by_entropy
        make_linear(grid, prototypes, factors)
    return grid


def _sum_error(prototypes: Array) -> float:
    return (prototypes.shape[1] * prototypes.itemsize / 32 + 8) * float(
        np.finfo(prototypes.dtype).eps
    )


def _longest(rows: Array) -> float:
    return math.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64).max())


def _rank_by_product(grid: kernels.Grid, prototypes: Array, powers: Array) -> None:
    """A γ-divergence falls as ``x · powers`` rises, and no term of that sum is negative.

    The kernel errs in that sum, in the two norms and in a logarithm. The last costs a few units
    in the last place times the largest exponent, which 512 units cover. Products may underflow.
    """
    (m, d), info = prototypes.shape, np.finfo(prototypes.dtype)
    relative = 3 * _sum_error(prototypes) + max(512 * float(info.eps), 1e-11)
    slack = 2 * d * float(info.tiny), relative * _longest(powers)
    grid.make_linear(np.zeros(m), np.zeros(d, powers.dtype), _longest(prototypes), math.inf, slack)


def _rank_by_entropy(grid: kernels.Grid, prototypes: Array, logs: Array) -> None:
    """Kullback-Leibler is ``Σ w - x · log w``, plus terms of the row alone.

    If L is at least 1, every |log w| and every log x, then the sizes of the kernel's terms add up
    to at most (2 L + 1) (Σ x + Σ w). Its error is ``sum_error`` of that, which is doubled for the
    logarithms and biases. And Σ x is at most Σ centre + √d |x - centre|.
    """
    d, totals = prototypes.shape[1], prototypes.sum(axis=1, dtype=np.float64)
    centre = prototypes.mean(axis=0, dtype=np.float64).astype(prototypes.dtype)
    biases = totals - np.einsum("ij,j->i", logs, centre, dtype=np.float64)
    farthest = 100 * totals.max()
    largest_log = max(1.0, float(np.abs(logs).max()), math.log(2 * farthest))
    relative = 2 * _sum_error(prototypes) * (2 * largest_log + 1)
    underflow = 4 * d * float(np.finfo(prototypes.dtype).tiny)
    slack = 2 * relative * totals.max() + underflow, relative * math.sqrt(d)
    grid.make_linear(biases - biases.mean(), centre, _longest(prototypes - centre), farthest, slack)
