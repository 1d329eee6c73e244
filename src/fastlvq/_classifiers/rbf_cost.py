"""A radial-basis-function network, trained as one more rule over the Matrix distance."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastlvq._checks import Array, contiguous
from fastlvq._solvers import lbfgs
from fastlvq._solvers.coordinates import Coordinates
from fastlvq._solvers.model import Gradient, Model
from fastlvq._training.rules import Rule
from fastlvq._training.setup import Setup

# The outputs are held in this unit, so that L-BFGS moves them about as readily as the rest.
_OUTPUT_UNIT = 5.0


@dataclasses.dataclass(kw_only=True)
class RadialRule(Rule):
    """``outputs`` is of shape (classes, centres + 1): the weights, then the intercept."""

    outputs: Array

    def kernel(self, kernels: Any, labels: Array) -> Any:
        return kernels.RadialBasis(contiguous(labels, np.intp), len(self.outputs), self.sigma)


class RadialModel(Model):
    """Its gradient's ``rule`` is the gradient by the rule's ``outputs``."""

    rule: RadialRule

    @property
    def row_work(self) -> float:
        n_classes, m = self.rule.outputs.shape
        return super().row_work + m * (3 * n_classes + 4 * self.prototypes.shape[1] + 100)

    def gradient(self, sweep: Any, X: Array, labels: Array, weights: Array) -> Gradient:
        sweep.rule.load(contiguous(self.rule.outputs, self.prototypes.dtype))
        gradient = super().gradient(sweep, X, labels, weights)
        by_outputs: Any = np.empty(self.rule.outputs.shape)
        sweep.rule.take_output_gradient(by_outputs)
        return gradient._replace(rule=by_outputs)


class RadialCost:
    """The mean log-loss plus the penalties, over centres, Ω and outputs as one vector."""

    def __init__(self, setup: Setup, output_penalty: float) -> None:
        first, self.penalty = setup.model, setup.penalty
        self.output_strength = output_penalty / self.penalty.weight
        # σ stays at its start, since the scale of Ω does the same work.
        sigma = math.sqrt(setup.typical_distances(first)[0])
        own = first.labels == np.arange(len(setup.plan.counts))[:, None]
        outputs = np.column_stack([own - own.mean(axis=0), np.zeros(len(own))])
        rule = RadialRule("radial", sigma=sigma, outputs=_OUTPUT_UNIT * outputs)
        self.coordinates = Coordinates(RadialModel(**{**vars(first), "rule": rule}))
        self.gradient_of = setup.source.gradient_function(self.coordinates.model)
        self.parts = (*self.coordinates.of(first), outputs)
        self.start = np.concatenate([part.ravel() for part in self.parts])

    def unpack(self, point: Array) -> list[Array]:
        pieces = np.split(point, np.cumsum([part.size for part in self.parts[:-1]]))
        return [piece.reshape(part.shape) for piece, part in zip(pieces, self.parts, strict=True)]

    def model(self, point: Array) -> Model:
        centres, omega, outputs = self.unpack(point)
        model = self.coordinates.to_model(centres, omega)
        model.rule = RadialRule("radial", sigma=model.rule.sigma, outputs=_OUTPUT_UNIT * outputs)
        return model

    def value_and_gradient(self, point: Array) -> tuple[float, Array]:
        centres, omega, outputs = self.unpack(point)
        total, n = self.gradient_of(self.model(point)), self.penalty.weight
        value, *pulls = self.penalty.value_and_gradients(centres, omega)
        weights = _OUTPUT_UNIT * outputs
        weights[:, -1] = 0
        value += self.output_strength * np.vdot(weights, weights)
        pulls.append(2 * self.output_strength * _OUTPUT_UNIT * weights)
        slopes = *self.coordinates.chain(total, centres, omega), _OUTPUT_UNIT * total.rule
        return value + total.cost / n, np.concatenate(
            [(pull + slope / n).ravel() for pull, slope in zip(pulls, slopes, strict=True)]
        )

    def minimise(
        self, start: Array, max_iter: int, tol: float, report: Callable[[float], bool]
    ) -> Model:
        return self.model(
            lbfgs.minimise_function(
                self.value_and_gradient, start, max_iter, tol, lambda _, loss: report(loss)
            )
        )
