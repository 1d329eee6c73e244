"""One-thread searches over one chunk of rows, and the choice among them for a distance."""

from typing import Protocol

import numpy as np

from fastlvq._checks import Array, contiguous
from fastlvq._distances.base import Distance, kernels_for, row_reader
from fastlvq._distances.fixed import GaussianKernel, Minkowski, SquaredEuclidean
from fastlvq._distances.learned import Learned, Matrix, Relevance
from fastlvq._search.euclidean import EuclideanSearch
from fastlvq._threads import Reusable


class Engine(Protocol):
    """Each method fills its outputs, and returns the first row with a non-finite value, or -1."""

    row_work: float

    def nearest(self, X: Array, index: Array, value: Array) -> int: ...

    def k_nearest(self, X: Array, index: Array, value: Array) -> int: ...

    def pairwise(self, X: Array, value: Array) -> int: ...


def engine_for(distance: Distance, prototypes: Array) -> Engine:
    if isinstance(distance, SquaredEuclidean):
        return EuclideanSearch(prototypes)
    if isinstance(distance, (Matrix, Relevance)):
        return ProjectedSearch(distance, prototypes)
    if isinstance(distance, GaussianKernel) or (
        isinstance(distance, Minkowski) and distance.p == 2
    ):
        return MonotoneSearch(distance, prototypes)
    return DirectSearch(distance, prototypes)


def _first_bad_row(value: Array) -> int:
    finite = np.isfinite(value)
    return -1 if finite.all() else int(np.argwhere(~finite)[0, 0])


def centre_for(distance: Distance, prototypes: Array) -> Array:
    """A projection loses the digits of data far from the origin, unless it is centred first."""
    if isinstance(distance, Learned):
        return prototypes.mean(axis=0, dtype=np.float64).astype(prototypes.dtype)
    return np.zeros(prototypes.shape[1], prototypes.dtype)


class DirectSearch:
    """Measures every pair with the distance's own kernel. The rows must have been checked."""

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
        return self.k_nearest(X, index.reshape(-1, 1), value.reshape(-1, 1))

    def k_nearest(self, X: Array, index: Array, value: Array) -> int:
        kernel = self.kernels.take()
        kernel.k_nearest(X, index, value)
        self.kernels.give_back(kernel)
        return _first_bad_row(value)

    def pairwise(self, X: Array, value: Array) -> int:
        kernel = self.kernels.take()
        kernel.pairwise(X, value)
        self.kernels.give_back(kernel)
        return _first_bad_row(value)


class Projector:
    """Maps rows to the space in which a learned metric is squared Euclidean."""

    def __init__(self, distance: Learned, centre: Array) -> None:
        self.centre, dtype = centre, centre.dtype
        parameters = distance._parameters()
        self.factors = None
        if isinstance(distance, Relevance):
            self.factors = np.sqrt(parameters[0]).astype(dtype)
            self.n_outputs, self.row_work = len(centre), 30 * len(centre)
        else:
            columns = contiguous(parameters.T, dtype)
            self.n_outputs, self.row_work = len(parameters), (len(parameters) + 8) * len(centre)
            self.kernels = Reusable(
                lambda: kernels_for(dtype).Projection(columns, row_reader(dtype, centre))
            )

    def __call__(self, X: Array) -> Array:
        if self.factors is not None:
            with np.errstate(all="ignore"):
                return (X - self.centre) * self.factors
        projected = np.empty((len(X), self.n_outputs), X.dtype)
        kernel = self.kernels.take()
        kernel.project(X, projected)
        self.kernels.give_back(kernel)
        return projected


class ProjectedSearch:
    """The Euclidean search on projected rows, with the projected prototypes cached."""

    def __init__(self, distance: Learned, prototypes: Array) -> None:
        self.project = Projector(distance, centre_for(distance, prototypes))
        projected = self.project(prototypes)
        distance._check_rows(projected, "The projection of the prototypes")
        self.search = EuclideanSearch(projected)
        self.row_work = self.project.row_work + self.search.row_work

    def nearest(self, X: Array, index: Array, value: Array) -> int:
        return self.search.nearest(self.project(X), index, value)

    def k_nearest(self, X: Array, index: Array, value: Array) -> int:
        return self.search.k_nearest(self.project(X), index, value)

    def pairwise(self, X: Array, value: Array) -> int:
        return self.search.pairwise(self.project(X), value)


class MonotoneSearch:
    """The Euclidean search, for a distance that is a rising function of the squared one."""

    def __init__(self, distance: GaussianKernel | Minkowski, prototypes: Array) -> None:
        self.convert = distance._from_squared if isinstance(distance, GaussianKernel) else np.sqrt
        self.search = EuclideanSearch(prototypes)
        self.row_work = self.search.row_work

    def converted(self, bad_row: int, value: Array) -> int:
        if bad_row < 0:
            value[...] = self.convert(value)
        return bad_row

    def nearest(self, X: Array, index: Array, value: Array) -> int:
        return self.converted(self.search.nearest(X, index, value), value)

    def k_nearest(self, X: Array, index: Array, value: Array) -> int:
        return self.converted(self.search.k_nearest(X, index, value), value)

    def pairwise(self, X: Array, value: Array) -> int:
        return self.converted(self.search.pairwise(X, value), value)
