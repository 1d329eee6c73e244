"""Dask collections as lists of row blocks that stay on the workers."""

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed

from fastlvq._checks import Array, as_matrix, float_type

_FAN_IN = 16


def row_blocks(collection: Any, name: str) -> list[Delayed]:
    if isinstance(collection, da.Array):
        if collection.ndim == 2 and collection.numblocks[1] > 1:
            collection = collection.rechunk({1: -1})
        return list(collection.to_delayed().ravel())
    if not hasattr(collection, "to_delayed"):
        raise ValueError(
            f"{name} must be a Dask array or frame, got a {type(collection).__name__}."
        )
    return list(collection.to_delayed())


def no_rows(X: Any) -> Any:
    """An empty array or table with the columns of ``X``."""
    if hasattr(X, "columns"):
        return X._meta
    if not isinstance(X, da.Array) or X.ndim != 2:
        raise ValueError(f"X must be a Dask frame, or a Dask array of two axes; got {X!r:.80}.")
    return np.empty((0, X.shape[1]), X.dtype)


def apply(function: Callable[..., Any], *columns: Sequence[Any]) -> list[Delayed]:
    """``function`` on the items of each position. It travels once, and Dask leaves it whole."""
    shared = delayed(function, traverse=False, pure=False)
    return [delayed(operator.call)(shared, *items) for items in zip(*columns, strict=True)]


def total(parts: list[Delayed], add: Callable[[Any, Any], Any]) -> Any:
    """A sum on the workers, in an order that depends on neither their number nor their speed."""
    fold = delayed(functools.partial(functools.reduce, add), pure=False)
    while len(parts) > _FAN_IN:
        parts = [fold(parts[first : first + _FAN_IN]) for first in range(0, len(parts), _FAN_IN)]
    return functools.reduce(add, dask.compute(*parts, optimize_graph=False))


class Blocks:
    """The blocks of ``X`` that have rows, as matrices in the workers' memory."""

    def __init__(self, X: Any) -> None:
        kept = dask.persist(*apply(_as_numbers, row_blocks(X, "X")))
        found = dask.compute(*apply(operator.attrgetter("shape", "dtype"), kept))
        filled = [i for i, (shape, _) in enumerate(found) if shape[0]]
        if not filled:
            raise ValueError("X has no rows.")
        self.matrices = [kept[i] for i in filled]
        self.bounds = [0, *itertools.accumulate(found[i][0][0] for i in filled)]
        self.starts = self.bounds[:-1]
        self.shape: tuple[int, ...] = self.bounds[-1], found[0][0][1]
        self.dtype = float_type(*(found[i][1] for i in filled))

    def beside(self, column: Any, name: str) -> list[Delayed]:
        """One value for each row, from Dask or from memory, cut where the blocks are."""
        if not dask.is_dask_collection(column):
            column = da.from_array(np.asarray(column), chunks=-1, name=False)
        pieces = dask.persist(*apply(np.asarray, row_blocks(column, name)))
        bounds = np.r_[0, np.cumsum(dask.compute(*apply(len, pieces)))]
        if bounds[-1] != self.shape[0]:
            raise ValueError(f"X has {self.shape[0]} rows, but {name} has {bounds[-1]}.")
        recut = []
        for start, stop in itertools.pairwise(self.bounds):
            used = np.flatnonzero(np.minimum(bounds[1:], stop) > np.maximum(bounds[:-1], start))
            slices = [pieces[i][max(start - bounds[i], 0) : stop - bounds[i]] for i in used]
            recut.append(delayed(np.concatenate)(slices))
        return list(dask.persist(*recut))


def _as_numbers(block: Any) -> Array:
    if hasattr(block, "columns"):
        if bad := [name for name, kind in block.dtypes.items() if kind.kind not in "fiub"]:
            raise ValueError(f"X must hold real numbers, but its column {bad[0]!r} does not.")
        single = all(kind == np.float32 for kind in block.dtypes)
        block = block.to_numpy(np.float32 if single else np.float64, na_value=np.nan)
    return np.ascontiguousarray(as_matrix(block, "X"))
