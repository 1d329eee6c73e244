"""What region linking asks of its data, and the answers of an array or a memory map."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from fastlvq._checks import CHUNK_CELLS, Array, check_cells
from fastlvq._clustering.statistics import RegionStatistics
from fastlvq._threads import row_chunks, run_chunks

_CHUNK_ROWS = 2**14


class Rows(Protocol):
    """Rows that may be kept anywhere. They check their own cells, naming the row of a bad one."""

    shape: tuple[int, ...]

    def take(self, indices: Array) -> Array:
        """The rows at these ascending indices, in memory. There is a bounded number of them."""

    def total(self, summarise: Callable[[Array], RegionStatistics]) -> RegionStatistics:
        """The sum of ``summarise`` over chunks that cover the rows. It can be pickled."""


class ArrayRows:
    def __init__(self, X: Array, n_jobs: int | None, first_row: int = 0) -> None:
        self.X, self.shape, self.n_jobs, self.first_row = X, X.shape, n_jobs, first_row

    def take(self, indices: Array) -> Array:
        sample = self.X[indices]
        try:
            check_cells(sample, "X", dtype=np.float64)
        except ValueError:
            self.each(lambda rows, chunk: None)  # Raises too, with the row's number in X.
            raise
        return sample

    def total(self, summarise: Callable[[Array], RegionStatistics]) -> RegionStatistics:
        sums: list[RegionStatistics] = []
        self.each(
            lambda rows, chunk: summarise(chunk),
            fold=lambda part: sums.append(sums.pop() + part if sums else part),
        )
        return sums[0]

    def each(
        self,
        visit: Callable[[slice, Array], Any],
        *,
        fold: Callable[[Any], object] | None = None,
        n_outputs: int = 1,
    ) -> None:
        """Call ``visit(rows, X[rows])`` on checked chunks, from any thread."""

        def task(rows: slice) -> Any:
            chunk = self.X[rows]
            check_cells(chunk, "X", dtype=np.float64, first_row=self.first_row + rows.start)
            return visit(rows, chunk)

        max_rows = min(_CHUNK_ROWS, CHUNK_CELLS // max(self.shape[1], n_outputs))
        run_chunks(task, row_chunks(len(self.X), 1, max_rows=max_rows), self.n_jobs, fold)
