"""One-thread searches over one chunk of rows, and the choice among them for a distance."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from fastlvq._checks import Array, check_cells, contiguous
from fastlvq._distances.base import Distance, Embedding
from fastlvq._search.direct import DirectSearch, first_bad_row
from fastlvq._search.divergence import DivergenceSearch
from fastlvq._search.euclidean import EuclideanSearch
from fastlvq._search.origin import origin_for


class Engine(Protocol):
    """Each method fills its outputs, and returns the first row with a non-finite value, or -1."""

    row_work: float
    row_multiple: int

    def nearest(self, X: Array, index: Array, value: Array) -> int: ...

    def k_nearest(self, X: Array, index: Array, value: Array) -> int: ...

    def pairwise(self, X: Array, value: Array) -> int: ...


def engine_for(distance: Distance, prototypes: Array) -> Engine:
    if distance._ranks_linearly:
        return DivergenceSearch(distance, prototypes)
    origin = origin_for(distance, prototypes)
    working = contiguous(prototypes, origin.centre.dtype)
    embedding = None if origin.subtract_first else distance._embedding(origin.centre)
    engine: Engine
    if embedding is None:
        engine = DirectSearch(distance, working, origin)
    elif any(embedding):
        engine = EmbeddedSearch(embedding, working)
    else:
        engine = EuclideanSearch(working)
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


class EmbeddedSearch:
    """The Euclidean search on projected rows, whose values are then converted."""

    def __init__(self, embedding: Embedding, prototypes: Array) -> None:
        self.project, self.convert = embedding
        if self.project:
            prototypes = self.project(prototypes)
            check_cells(prototypes, "The projection of the prototypes")
        self.search = EuclideanSearch(prototypes)
        self.row_work = self.search.row_work + (self.project.row_work if self.project else 0)
        self.row_multiple = self.search.row_multiple

    def nearest(self, X: Array, index: Array, value: Array) -> int:
        return self.run(self.search.nearest, X, index, value)

    def k_nearest(self, X: Array, index: Array, value: Array) -> int:
        return self.run(self.search.k_nearest, X, index, value)

    def pairwise(self, X: Array, value: Array) -> int:
        return self.run(self.search.pairwise, X, value)

    def run(self, search: Callable[..., int], X: Array, *outputs: Array) -> int:
        bad_row = search(self.project(X) if self.project else X, *outputs)
        if bad_row < 0 and self.convert:
            outputs[-1][...] = self.convert(outputs[-1])
        return bad_row
