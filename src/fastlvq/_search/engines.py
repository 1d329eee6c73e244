"""One-thread searches over one chunk of rows, and the choice among them for a distance."""

from typing import Protocol

import numpy as np

from fastlvq._checks import Array, contiguous
from fastlvq._distances.base import Distance, kernels_for, row_reader
from fastlvq._distances.divergences import Divergence
from fastlvq._distances.fixed import GaussianKernel, Minkowski, SquaredEuclidean
from fastlvq._distances.learned import Learned, Matrix, Relevance
from fastlvq._search.direct import DirectSearch, first_bad_row
from fastlvq._search.divergence import DivergenceSearch
from fastlvq._search.euclidean import EuclideanSearch
from fastlvq._search.origin import origin_for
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
    if isinstance(distance, Learned):
        return learned_search(
            distance, prototypes, is_global=isinstance(distance, (Matrix, Relevance))
        )
    if isinstance(distance, GaussianKernel) or (
        isinstance(distance, Minkowski) and distance.p == 2
    ):
        return MonotoneSearch(distance, prototypes)
    if isinstance(distance, Divergence):
        return DivergenceSearch(distance, prototypes)
    return DirectSearch(distance, prototypes)


def learned_search(distance: Learned, prototypes: Array, *, is_global: bool) -> Engine:
    """``is_global`` says that one linear map serves all the prototypes."""
    origin = origin_for(distance, prototypes)
    working = contiguous(prototypes, origin.centre.dtype)
    engine: Engine = (
        ProjectedSearch(distance, working, origin.centre)
        if is_global and not origin.subtract_first
        else DirectSearch(distance, working, origin)
    )
    return engine if working.dtype == prototypes.dtype else WidenedSearch(engine)


class WidenedSearch:
    """A search in double precision, for rows and values in single."""

    def __init__(self, search: Engine) -> None:
        self.search = search
        self.row_work, self.row_multiple = 2 * search.row_work, search.row_multiple

    def nearest(self, X: Array, index: Array, value: Array) -> int:
        return self.run("nearest", X, index, value)

    def k_nearest(self, X: Array, index: Array, value: Array) -> int:
        return self.run("k_nearest", X, index, value)

    def pairwise(self, X: Array, value: Array) -> int:
        return self.run("pairwise", X, value)

    @np.errstate(over="ignore", invalid="ignore")
    def run(self, method: str, X: Array, *outputs: Array) -> int:
        *indices, value = outputs
        wide = np.empty(value.shape)
        getattr(self.search, method)(X.astype(np.float64), *indices, wide)
        value[...] = wide
        return first_bad_row(value)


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

    def __init__(self, distance: Learned, prototypes: Array, centre: Array) -> None:
        self.project = Projector(distance, centre)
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
