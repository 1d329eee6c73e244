"""The default divergence: evidence of a density valley, agreed between several quantisations."""

import math

import numpy as np

from fastlvq._checks import Array
from fastlvq._clustering.quantisation import quantise
from fastlvq._clustering.survey import take_survey
from fastlvq._kernels.valleys import merge_heights
from fastlvq._search.index import Search
from fastlvq._threads import run_chunks

# docs/clustering.md says what each constant means, and which data they were chosen on.
RULE = {
    "valley_ratio": 0.85,
    "gap_ratio": 0.4,
    "gap_weight": 0.4,
    "peak_imbalance": 4.0,
    "smallest_window": 3.0,
    "largest_gap_share": 0.25,
    "elongation_weight": 0.7,
    "union_weight": 0.3,
    "sprawl_weight": 0.5,
    "shape_in_order": 0.6,
}
N_QUANTISATIONS = 12
# Evidence is in standard errors. This is added to it, because a linkage cannot be negative.
OFFSET = 2.0
_WEAKEST_SPLIT = OFFSET + 0.6
_FIRST_SPLIT = OFFSET + 1.0
_CLEAR_SPLIT = OFFSET + 2.5


def default_n_regions(n_rows: int) -> int:
    """Regions are only the pixels of the result, so they can be very fine."""
    return max(min(n_rows, 8), int(min(n_rows / 2.5, 6 * math.sqrt(n_rows))))


def default_min_share(n_rows: int) -> float:
    return 0.4 / math.sqrt(n_rows)


def valley_divergences(
    sample: Array, means: Array, rng: np.random.Generator, n_jobs: int | None
) -> Array:
    """The evidence between every two of ``means``, over quantisations of ``sample``."""
    finest = min(len(means), 0.7 * default_n_regions(len(sample)))
    counts = np.ceil(finest * np.geomspace(1, 0.4, N_QUANTISATIONS)).astype(int)
    generators = rng.spawn(N_QUANTISATIONS)
    rule = {**RULE, "largest_window": 3 * math.sqrt(len(sample))}
    votes = np.zeros((len(means), len(means), N_QUANTISATIONS), np.float32)

    def vote(runs: slice) -> None:
        run = runs.start
        centres, region = quantise(sample, counts[run], generators[run])
        if len(centres) > 1:
            heights = merge_heights(take_survey(sample, region, centres), rule)
            home = Search(centres).nearest(means, n_jobs=1)[0]
            votes[:, :, run] = np.maximum(heights + OFFSET, 0)[home[:, None], home]

    run_chunks(vote, [slice(run, run + 1) for run in range(N_QUANTISATIONS)], n_jobs)
    return _consensus(votes)


def _consensus(votes: Array) -> Array:
    """The mean of the lower middle votes.

    A region on a border sides with each cluster in some runs. The plain mean would part it from
    both, and make the border a cluster.
    """
    votes.sort(axis=2)
    n_votes = votes.shape[2]
    return votes[:, :, n_votes // 8 : 5 * n_votes // 8].mean(axis=2, dtype=np.float64)


def significant_threshold(heights: Array) -> float:
    """A fixed level, raised with the strength of the weakest split that is beyond doubt.

    Where clusters are far apart, a marginal dip inside one is most likely chance. Where some
    nearly touch, it is most likely one more pair.
    """
    if heights.max(initial=0) <= _FIRST_SPLIT:
        return _FIRST_SPLIT  # Noise alone reaches the lower level on one uniform square in eight.
    clear = heights[heights > _CLEAR_SPLIT]
    return _WEAKEST_SPLIT + 0.25 * (min(float(clear[0]) - _CLEAR_SPLIT, 8.0) if len(clear) else 0.0)
