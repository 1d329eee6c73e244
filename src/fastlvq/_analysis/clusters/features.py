"""The user's own columns, by which clusters are described."""

import functools
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from fastlvq._analysis import columns
from fastlvq._analysis.clusters.traits import Trait, TraitInUnits
from fastlvq._analysis.units import Units
from fastlvq._analysis.unwrap import Inner
from fastlvq._core.checks import Array


class Features:
    """The ``chosen`` rows of ``X``, as ``cells``: for each column floats, or text with None.

    A ``TableEncoder`` reads the columns if there is one. If ``X`` is no table, as with documents,
    they are those that the model sees, which are ``rows``. Dates stand as their ranks.
    """

    def __init__(self, inner: Inner, X: Any, rows: Array, chosen: Array) -> None:
        self.units, self.dates = Units(inner), dict[str, Array]()
        is_table = not sparse.issparse(X) and len(getattr(X, "shape", None) or np.shape(X)) == 2
        if self.units.encoder is None and self.units.first_encoder is not None:
            self.units = Units(
                inner._replace(
                    steps=[self.units.first_encoder],
                    names=list(self.units.first_encoder.get_feature_names_out()),
                )
            )
        if self.units.encoder is not None:
            some = columns.take_rows(X, chosen)
            values, used = self.units.of_rows(some), np.flatnonzero(self.units.used)
            values[self.units.missing(some, values)] = np.nan
            self.names = [self.units.names[j] for j in used]
            self.cells = [self._plain(self.units.names[j], values[:, j]) for j in used]
        elif inner.steps and is_table:
            self.cells = columns.each_column(columns.take_rows(X, chosen))
            self.names = columns.own_names(X) or [f"x{j}" for j in range(len(self.cells))]
        else:
            self.cells, self.names = columns.each_column(rows[chosen]), inner.names

    def gaps(self) -> Array:
        """By row and column."""
        return np.column_stack([pd.isna(column) for column in self.cells])

    def in_units(self, trait: Trait) -> Trait:
        if self.units.encoder is None or isinstance(trait.low, str):
            return trait
        low, high = (self._value(trait.feature, end) for end in (trait.low, trait.high))
        show = functools.partial(self.units.show, self.units.names.index(trait.feature))
        return TraitInUnits.of(trait._replace(low=low, high=high), show)

    def shown(self, name: str, cells: Array) -> list[Any]:
        """Some of a column's cells, with dates as text."""
        if name not in self.dates:
            return list(cells)
        return [self.units.show(self.units.names.index(name), self._value(name, c)) for c in cells]

    def _value(self, name: str, cell: float) -> Any:
        return self.dates[name][int(cell)] if name in self.dates and np.isfinite(cell) else cell

    def _plain(self, name: str, values: Array) -> Array:
        kind = pd.api.types.infer_dtype(values)
        if kind in ("datetime", "datetime64", "date", "timedelta", "time"):
            ranks, self.dates[name] = pd.factorize(values, sort=True)
            return np.where(ranks < 0, np.nan, ranks)
        if kind == "boolean":
            return np.where(pd.isna(values), np.array(None), values.astype(str))
        return columns.each_column(values[:, None])[0]
