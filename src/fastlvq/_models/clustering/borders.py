"""From the merges of adjacent groups to the heights of their borders in the tree."""

import numpy as np

from fastlvq._core.checks import Array
from fastlvq._models.clustering import tree
from fastlvq._models.clustering.measures import Measures
from fastlvq._models.clustering.segments import HIGHEST_SEGMENT

# The height of a border whose evidence is just at the level. Heights cannot be negative.
SIGNIFICANT = 3.0
# More evidence than this no longer says which of two borders is the more important.
CLEAR = 30.0
RISE, FALL = 0.15, 2.5
# A weak border falls short of the level by less than this.
SHORTFALL = 2.5


def border_heights(measures: Measures, pairs: Array, evidence: Array) -> Array:
    """The height of the highest border between every two regions, for `merge_groups`' result.

    It is zero if there is none, and infinite if the regions were never joined.
    """
    sizes, never = measures.sizes, np.finfo(float).max
    overruled = np.maximum.accumulate(evidence)
    evidence = np.where(overruled > 0, overruled, evidence)
    cuts, group = np.zeros((len(sizes),) * 2), np.arange(len(sizes))
    cuts[tuple(measures.links.T)] = cuts[tuple(measures.links.T[::-1])] = measures.cuts
    flat = min(2 * measures.growths.sum() / sizes.sum(), 1)
    level = level_for(evidence, len(sizes) - 1 - len(pairs), flat)
    table = np.full(cuts.shape, never)
    for (a, b), excess in zip(pairs, evidence - level, strict=True):
        one, other = np.flatnonzero(group == a), np.flatnonzero(group == b)
        group[other], height = a, SIGNIFICANT + excess
        if excess <= 0:  # Its share counts against a small side, so that no strays are shaved off.
            share = 2 * min(sizes[one].sum(), sizes[other].sum()) / sizes.sum()
            height = np.interp(
                excess + np.log(share), [-SHORTFALL, 0], [HIGHEST_SEGMENT, SIGNIFICANT], left=0
            )
        # Only the heaviest link gets it, so groups that join later go with the side they touch.
        row, column = divmod(int(cuts[one[:, None], other].argmax()), len(other))
        table[one[row], other[column]] = table[other[column], one[row]] = height
    table = tree.table_of(tree.agglomerate(table, "single"))
    return np.where(table < never, table, np.inf)


def level_for(evidence: Array, n_clear: int, flat: float) -> float:
    """What the strongest border that does not stand would have needed.

    Beside clear borders, a marginal one is most likely chance. Among many, it is one more. Neither
    holds in many dimensions, where ``flat`` is near zero.
    """
    level = total = 0.0
    for count, own in enumerate([CLEAR] * n_clear + sorted(evidence.tolist(), reverse=True), 1):
        if own <= level:
            break
        total += own
        level = flat * (RISE * total / count - FALL * np.log(count + 1))
    return level
