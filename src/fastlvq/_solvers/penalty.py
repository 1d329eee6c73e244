"""The penalties that hold a model near its start."""

import dataclasses

import numpy as np

from fastlvq._checks import Array


@dataclasses.dataclass(frozen=True)
class Strengths:
    prototypes: float = 0.0
    metric: float = 0.0
    local: float = 0.0


@dataclasses.dataclass
class Penalty:
    """``(a ‖W - W₀‖² + b Σ ‖Ω_g - Ω₀‖² + c Σ ‖Ω_g - mean Ω‖²) / n``, for strengths a, b and c.

    ``metric`` is Ω₀ with shape (matrices, rank, features), where the identity has unit size.
    """

    strengths: Strengths
    weight: float
    prototypes: Array
    metric: Array

    def value_and_gradients(self, prototypes: Array, metric: Array) -> tuple[float, Array, Array]:
        a, b, c = self._per_row()
        moved, bent = prototypes - self.prototypes, metric - self.metric
        value = a * np.vdot(moved, moved) + b * np.vdot(bent, bent)
        bent *= 2 * b
        if c and len(metric) > 1:
            apart = metric - metric.mean(axis=0)
            value += c * np.vdot(apart, apart)
            bent += 2 * c * apart
        return value, 2 * a * moved, bent

    def relaxed(
        self, prototypes: Array, metric: Array, rate: float, metric_rate: float
    ) -> tuple[Array, Array]:
        """One implicit gradient step on the penalty, which is stable at any rate."""
        a, b, c = self._per_row()
        prototypes = prototypes + (self.prototypes - prototypes) * _share(a * rate)
        metric = metric + (self.metric - metric) * _share(b * metric_rate)
        return prototypes, metric + (metric.mean(axis=0) - metric) * _share(c * metric_rate)

    def _per_row(self) -> tuple[float, float, float]:
        strengths, n = self.strengths, self.weight
        return strengths.prototypes / n, strengths.metric / n, strengths.local / n


def _share(step: float) -> float:
    return 2 * step / (1 + 2 * step)
