"""One-thread searches over one chunk of rows, and the choice among them for a distance."""

from typing import Protocol

import numpy as np

from fastlvq._checks import Array, contiguous
from fastlvq._distances.base import Distance, kernels_for, row_reader
from fastlvq._distances.divergences import Divergence
from fastlvq._distances.fixed import GaussianKernel, Minkowski, SquaredEuclidean
from fastlvq._distances.learned import Learned, Matrix, Relevance
from fastlvq._search.direct import DirectSearch, centre_for
from fastlvq._search.divergence import DivergenceSearch
from fastlvq._search.euclidean import EuclideanSearch
from fastlvq._threads import Reusable


class Engine(Protocol):
    """Each method fills its outputs, and returns the first row with a non-finite value, or -1."""

    row_work: float
    row_multiple: int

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
    if isinstance(distance, Divergence):
        return DivergenceSearch(distance, prototypes)
    return DirectSearch(distance, prototypes)


class Projector:
    """Maps rows to the space in which a learned metric is squared Euclidean."""

    def __init__(self, distance: Learned, centre: Array) -> None:
        self.centre, dtype = centre, centre.dtype
        parameters = distance._parameters()
        if isinstance(distance, Relevance):
            columns, scale = None, np.sqrt(parameters[0])
            self.n_outputs, self.row_work = len(centre), 16 * len(centre)
        else:
            columns, scale = contiguous(parameters.T, dtype), None
            self.n_outputs, self.row_work = len(parameters), (len(parameters) + 8) * len(centre)
        self.kernels = Reusable(
            lambda: kernels_for(dtype).Projection(columns, row_reader(dtype, centre, scale))
        )

    def __call__(self, X: Array) -> Array:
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
        self.row_multiple = self.search.row_multiple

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
        self.row_work, self.row_multiple = self.search.row_work, self.search.row_multiple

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
