"""The ranges of single features that tell each cluster from the other rows."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fastlvq._core.checks import Array

# A trait's share of the cluster must pass its share of the other rows by so much.
_LEAST_CONTRAST = 0.25
_MOST_LEVELS = 50


class Trait(NamedTuple):
    """A range of one feature, or a category, that is commoner in a cluster than outside it.

    Attributes
    ----------
    feature : str
    low, high : float or str
        The ends of the range, which belong to it. An end is infinite if no row lies beyond it.
        For a category, both are its name; for missing cells, both are NaN. Dates are timestamps.
    inside, outside : float
        The share of the cluster's rows that have the trait, and that of all other rows.
    """

    feature: str
    low: Any
    high: Any
    inside: float
    outside: float

    def condition(self) -> str:
        """What the feature must be, such as ``≥ 4.8``."""
        return self._condition(self._number)

    def _condition(self, show: Callable[[Any], str]) -> str:
        if self.low != self.low:
            return "is missing"
        if self.low == self.high:
            return f"= {show(self.low)}"
        if self.low == -math.inf:
            return "is not missing" if self.high == math.inf else f"≤ {show(self.high)}"
        low = show(self.low)
        return f"≥ {low}" if self.high == math.inf else f"from {low} to {show(self.high)}"

    def _number(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        # Enough digits to tell the ends apart, and to leave a year or a count whole.
        ends = [abs(end) for end in (self.low, self.high) if 0 < abs(end) < math.inf]
        size = max(ends, default=1.0)
        step = min(self.high - self.low or size, size) / 100
        digits = min(max(math.ceil(math.log10(size / step)) + 2, math.ceil(math.log10(size))), 15)
        return f"{value:.{digits}g}"

    def shares(self) -> str:
        return f"{self.inside:.0%} against {self.outside:.0%}"

    def __str__(self) -> str:
        return f"{self.feature} {self.condition()} ({self.shares()})"


class TraitInUnits(Trait):
    """A trait of a column that has its own way to write values, as amounts and dates do."""

    text: str

    @classmethod
    def of(cls, trait: Trait, show: Callable[[Any], str]) -> "TraitInUnits":
        worded = cls(*trait)
        worded.text = trait._condition(show)
        return worded

    def condition(self) -> str:
        return self.text


def find_traits(
    columns: list[Array], names: list[str], labels: Array, weights: Array, count: int
) -> list[list[Trait]]:
    """For each label from 0 up, all of which occur, the best traits of ``count`` features."""
    sizes = np.bincount(labels)
    if len(sizes) == 1:
        return [[]]
    found = np.array([_best_of_column(column, labels, weights) for column in columns], object)
    contrasts = (found[:, 2] - found[:, 3]).astype(np.float64)
    # The contrast is Kuiper's statistic, and chance takes it this far in one cluster of twenty.
    chance = np.sqrt((math.log(len(columns)) + 7) / 2 * (1 / sizes + 1 / (len(labels) - sizes)))
    traits = [
        [
            Trait(names[j], *found[j, :, cluster])
            for j in np.argsort(-contrasts[:, cluster], kind="stable")[:count]
            if contrasts[j, cluster] >= max(least, _LEAST_CONTRAST)
        ]
        for cluster, least in enumerate(chance)
    ]
    for _ in range(count):
        alike = defaultdict(list)
        for cluster, own in enumerate(traits):
            alike[frozenset((trait.feature, trait.condition()) for trait in own)].append(cluster)
        for group in (group for group in alike.values() if len(group) > 1):
            for cluster, trait in zip(
                group, _among(group, columns, names, labels, weights), strict=True
            ):
                kept = [other for other in traits[cluster] if other.feature != trait.feature]
                traits[cluster] = [*kept[: count - 1], trait]
    return traits


def _among(
    group: list[int], columns: list[Array], names: list[str], labels: Array, weights: Array
) -> Iterator[Trait]:
    """What best tells each of these clusters from the others of them. Shares are of all rows."""
    rows = np.isin(labels, group)
    codes = np.searchsorted(group, labels[rows])
    found = np.array(
        [_best_of_column(each[rows], codes, weights[rows]) for each in columns], object
    )
    for code, j in enumerate((found[:, 2] - found[:, 3]).argmax(axis=0)):
        (low, high), column, own = found[j, :2, code], columns[j], labels == group[code]
        if low != low:
            has = pd.isna(column)
        else:
            has = column == low if low == high else (column >= low) & (column <= high)
        yield Trait(
            names[j], low, high, *(np.average(has[s], weights=weights[s]) for s in (own, ~own))
        )


def _best_of_column(column: Array, labels: Array, weights: Array) -> Array:
    """Objects of shape (4, clusters): low, high, inside and outside."""
    totals, best = np.bincount(labels, weights), np.zeros((4, labels.max() + 1), object)
    if is_number := column.dtype.kind == "f":
        best = _best_range(column, labels, weights).astype(object)
    for level, is_level in [*([] if is_number else _levels(column)), (math.nan, pd.isna(column))]:
        held = np.bincount(labels, weights * is_level)
        inside, outside = held / totals, (held.sum() - held) / (totals.sum() - totals)
        better = inside - outside > best[2] - best[3]
        best[:2, better], best[2:, better] = level, (inside[better], outside[better])
    return best


def _levels(column: Array) -> Iterator[tuple[str, Array]]:
    """The commonest categories, each with its rows."""
    levels, counts = np.unique(column[~pd.isna(column)], return_counts=True)
    for level in levels[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]]:
        yield level, column == level


def _best_range(column: Array, labels: Array, weights: Array) -> Array:
    """For each cluster, the range whose share of it most exceeds its share of the other rows."""
    totals = np.bincount(labels, weights)
    levels, level = np.unique(column, return_inverse=True)  # NaN is the last level.
    held = np.bincount(level, weights)
    # One cell for each cluster and each value that it holds, in the order of both.
    cells, cell = np.unique(labels * len(levels) + level, return_inverse=True)
    (cluster, level), own = np.divmod(cells, len(levels)), np.bincount(cell, weights)
    starts = np.searchsorted(cluster, np.arange(len(totals)))

    def shares(own_weight: Array, all_weight: Array) -> Array:
        rest = totals.sum() - totals[cluster]
        return np.array([own_weight / totals[cluster], (all_weight - own_weight) / rest])

    own_up_to = own.cumsum() - (totals.cumsum() - totals)[cluster]
    up_to = shares(own_up_to, held.cumsum()[level])
    below = up_to - shares(own, held[level])
    # The offset makes each cluster's running minimum start afresh.
    lead = below[0] - below[1] - 4 * cluster
    is_lowest = lead == np.minimum.accumulate(lead)
    first = np.maximum.accumulate(np.where(is_lowest, np.arange(len(cells)), 0))
    inside, outside = np.where(np.isnan(levels[level]), 0, up_to - below[:, first]).clip(0, 1)
    last = np.lexsort((outside - inside, cluster))[starts]
    low, high = levels[level[first[last]]], levels[level[last]]
    is_value = low == high
    low = np.where((low == levels[0]) & ~is_value, -np.inf, low)
    high = np.where((high == np.fmax.reduce(levels)) & ~is_value, np.inf, high)
    return np.array([low, high, inside[last], outside[last]])
