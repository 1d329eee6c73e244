"""The penalties that hold a model near its start."""

import dataclasses

import numpy as np

from fastlvq._checks import Array
from fastlvq._data.frame import WorkingRows
from fastlvq._distances.penalty import implicit_share
from fastlvq._model import Model


@dataclasses.dataclass(frozen=True)
class Strengths:
    """Against the cost summed over the rows. Their names are those of the parameters."""

    prototype_penalty: float = 0.0
    metric_penalty: float = 0.0
    local_penalty: float = 0.0


class Penalty:
    """``strength ‖W - W₀‖²`` plus the distance's own penalty, for each unit of the rows' weight."""

    def __init__(self, initial: Model, strengths: Strengths, data: WorkingRows) -> None:
        n, distance = data.summary.weight, initial.distance
        self.is_on = any(dataclasses.astuple(strengths))
        self.anchors = initial.coordinates()[0]
        self.strength = strengths.prototype_penalty / distance._prototype_variance(data) / n
        self.metric = distance._penalty(strengths.metric_penalty / n, strengths.local_penalty / n)

    def value_and_gradients(self, prototypes: Array, metric: Array) -> tuple[float, Array, Array]:
        moved = prototypes - self.anchors
        terms, by_metric = self.metric.value_and_gradient(metric)
        value = sum(terms, self.strength * np.vdot(moved, moved))
        return value, 2 * self.strength * moved, by_metric

    def relaxed(
        self, prototypes: Array, metric: Array, rate: float, metric_rate: float
    ) -> tuple[Array, Array]:
        """One implicit gradient step on the penalty, which is stable at any rate."""
        share = implicit_share(self.strength * rate)
        prototypes = prototypes + (self.anchors - prototypes) * share
        return prototypes, self.metric.relaxed(metric, metric_rate)
