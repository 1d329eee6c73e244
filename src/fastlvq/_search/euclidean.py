"""Exact search under the squared Euclidean distance."""

import functools

from fastlvq._checks import Array
from fastlvq._kernels import search as kernels
from fastlvq._search.screen import Screen, round_to_grid


class EuclideanSearch:
    """Searches of C-ordered float32 or float64 prototypes, which must not change meanwhile.

    Each method handles one chunk on the calling thread, without the GIL. ``X`` is C-ordered and of
    the prototypes' dtype, but its cells need no check: a method returns the first row whose value
    is not finite, or -1. All of them give the direct formula's values, equal to the last bit.
    """

    def __init__(self, prototypes: Array) -> None:
        m, d = prototypes.shape
        self.prototypes = prototypes
        self.kernel = kernels.Prototypes(prototypes)
        self.nearest_of_few = self.kernel.nearest_of_few
        make_grid = functools.partial(round_to_grid, prototypes)
        self.screen = Screen(prototypes, d * prototypes.itemsize / 4, make_grid, try_bytes=True)
        self.row_work = (m + 8) * (d + 4) / (2 if 1 in self.screen.useful_ks else 1)
        self.row_multiple = self.screen.row_multiple

    def __reduce__(self) -> tuple[type, tuple[Array]]:
        return type(self), (self.prototypes,)

    def nearest(self, X: Array, index: Array, value: Array) -> int:
        return self.kernel.k_nearest(X, 1, index, value, self.screen.grid_for(len(X), 1))

    def k_nearest(self, X: Array, index: Array, value: Array) -> int:
        k = index.shape[1]
        return self.kernel.k_nearest(X, k, index, value, self.screen.grid_for(len(X), k))

    def pairwise(self, X: Array, value: Array) -> int:
        return self.kernel.pairwise(X, value)
