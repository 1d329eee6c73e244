"""Rules that need no labels."""

from typing import Any

import numpy as np

from fastlvq._checks import Array
from fastlvq._rules.base import Rule
from fastlvq._rules.kohonen import OLVQ1


class Competitive(Rule):
    """The winner is always attracted."""

    name = "competitive"
    needs_labels = False
    needs_rival = False

    def kernel(self, kernels: Any, labels: Array) -> Any:
        return kernels.Competitive(labels)


def running_means(wins: Array, highest_rate: float = 1.0) -> Rule:
    """The winner moves as the mean of its rows would, given how many each has won so far."""
    # With one class, OLVQ1 always attracts, and takes a rate from 1/n to 1/(n + 1).
    return OLVQ1(rates=np.minimum(1 / (wins + 1), highest_rate), highest_rate=1.0)
