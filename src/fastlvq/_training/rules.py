"""A learning rule's name and settings, and the kernel that it makes."""

import dataclasses
from typing import Any

import numpy as np

from fastlvq._checks import Array, check_choice, check_number, contiguous

KOHONEN_RULES = ("lvq1", "olvq1", "lvq2.1", "lvq3")
RULES = (*KOHONEN_RULES, "glvq", "rslvq", "competitive")
ACTIVATIONS = ("identity", "sigmoid", "softplus")


@dataclasses.dataclass
class Rule:
    name: str
    activation: str = "identity"
    steepness: float = 1.0
    sigma: float = 1.0
    window: float = 0.3
    epsilon: float = 0.1
    learns_parameter: bool = False
    # OLVQ1's rate for each prototype, which its kernel updates in place, and their ceiling.
    rates: Array | None = None
    highest_rate: float = 0.3

    def checked(self) -> "Rule":
        check_choice(self.name, "rule", RULES)
        check_choice(self.activation, "activation", ACTIVATIONS)
        check_number(self.steepness, "steepness")
        check_number(self.sigma, "sigma")
        check_number(self.window, "window", high=1)
        check_number(self.epsilon, "epsilon", high=1, closed=True)
        if self.name == "olvq1" and not 0 < self.highest_rate < 1:
            raise ValueError(
                f"OLVQ1 needs a learning_rate between 0 and 1, got {self.highest_rate!r}."
            )
        return self

    @property
    def parameter(self) -> float:
        """The one number that the rule can learn: GLVQ's steepness, or else a width."""
        return self.steepness if self.name == "glvq" else self.sigma

    @parameter.setter
    def parameter(self, value: float) -> None:
        setattr(self, "steepness" if self.name == "glvq" else "sigma", float(value))

    def kernel(self, kernels: Any, labels: Array) -> Any:
        labels = contiguous(labels, np.intp)
        match self.name:
            case "glvq":
                return kernels.GLVQ(labels, str(self.activation), self.steepness)
            case "rslvq":
                return kernels.RSLVQ(labels, self.sigma)
            case "lvq2.1" | "lvq3":
                return kernels.LVQ3(labels, self.window, self.epsilon * (self.name == "lvq3"))
            case "olvq1":
                return kernels.OLVQ1(labels, self.rates, self.highest_rate)
            case "lvq1":
                return kernels.LVQ1(labels)
        return kernels.Competitive(labels)
