"""Search that measures every pair with the distance's own kernel."""

import numpy as np

from fastlvq._checks import Array
from fastlvq._distances.base import Distance, kernels_for, row_reader
from fastlvq._distances.learned import Learned
from fastlvq._threads import Reusable


def _first_bad_row(value: Array) -> int:
    finite = np.isfinite(value)
    return -1 if finite.all() else int(np.argwhere(~finite)[0, 0])


def centre_for(distance: Distance, prototypes: Array) -> Array:
    """A projection loses the digits of data far from the origin, unless it is centred first."""
    if isinstance(distance, Learned):
        return prototypes.mean(axis=0, dtype=np.float64).astype(prototypes.dtype)
    return np.zeros(prototypes.shape[1], prototypes.dtype)


class DirectSearch:
    """Any distance. The rows must have been checked."""

    row_multiple = 1

    def __init__(self, distance: Distance, prototypes: Array, *, missing: bool = False) -> None:
        dtype, centre = prototypes.dtype, centre_for(distance, prototypes)
        centred = prototypes - centre if centre.any() else prototypes
        self.row_work = distance._row_work(*prototypes.shape) * (len(prototypes) if missing else 1)
        self.kernels = Reusable(
            lambda: kernels_for(dtype).DirectSearch(
                distance._kernel(centred, missing=missing), row_reader(dtype, centre)
            )
        )

    def nearest(self, X: Array, index: Array, value: Array) -> int:
        return self.run("nearest", X, index, value)

    def k_nearest(self, X: Array, index: Array, value: Array) -> int:
        return self.run("k_nearest", X, index, value)

    def pairwise(self, X: Array, value: Array) -> int:
        return self.run("pairwise", X, value)

    def run(self, method: str, X: Array, *outputs: Array) -> int:
        kernel = self.kernels.take()
        getattr(kernel, method)(X, *outputs)
        self.kernels.give_back(kernel)
        return _first_bad_row(outputs[-1])
