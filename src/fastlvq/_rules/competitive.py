"""Rules that need no labels."""

from typing import Any

from fastlvq._checks import Array
from fastlvq._rules.base import Rule


class Competitive(Rule):
    """The winner is always attracted."""

    name = "competitive"
    needs_labels = False
    needs_rival = False

    def kernel(self, kernels: Any, labels: Array) -> Any:
        return kernels.Competitive(labels)
