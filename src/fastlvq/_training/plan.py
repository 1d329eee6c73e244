"""Everything that an estimator's parameters decide about training."""

import dataclasses
from collections.abc import Callable

from fastlvq._checks import Array
from fastlvq._data.summary import Summary
from fastlvq._distances.base import Distance
from fastlvq._solvers.model import Model
from fastlvq._solvers.penalty import Strengths
from fastlvq._training.rules import Rule

SCHEDULES = ("linear", "inverse", "constant")
# A learned steepness or width stays within this factor of its start: on separable data the cost
# would drive it to infinity or zero.
RULE_PARAMETER_RANGE = 10.0

# Told the cost after each iteration, with a function that makes the model; True stops training.
Report = Callable[[Callable[[], Model], float], bool]


@dataclasses.dataclass
class Fitted:
    """A model in the user's units, with ``labels`` in rising order.

    ``metric`` is Ω or λ for the standardised features, and ``anchors`` are the first prototypes.
    """

    prototypes: Array
    labels: Array
    distance: Distance
    rule: Rule
    metric: Array | None
    anchors: Array
    # What a learned metric subtracts and divides by.
    mean: Array | None = None
    scale: Array | None = None


@dataclasses.dataclass
class Plan:
    """None leaves a setting to be chosen from the data. Arrays are in the user's units."""

    distance: Distance
    rule: Rule
    counts: Array
    init: str | Array = "auto"
    sigma: float | None = None
    # The steepness is multiplied by the prototypes a class to this power.
    steepness_growth: float = 0.0
    standardize: bool = True
    missing: str = "error"
    solver: str = "sgd"
    max_iter: int | None = None
    tol: float = 0.0
    learning_rate: float | None = None
    metric_learning_rate: float | None = None
    schedule: str = "linear"
    shuffle: bool = True
    strengths: Strengths = dataclasses.field(default_factory=Strengths)
    seed: int = 0
    # Whether more rows may come, which could leave the span of these.
    streaming: bool = False
    # The model to go on from, and in a stream, the rows that it has seen.
    earlier: Fitted | None = None
    seen: Summary | None = None
