"""A model in training, and its gradient."""

import dataclasses
import operator
from typing import Any, NamedTuple

import numpy as np

from fastlvq._checks import Array, contiguous
from fastlvq._distances.base import Distance, kernels_for, row_reader
from fastlvq._kernels import lvq_f64
from fastlvq._training.rules import Rule


class Gradient(NamedTuple):
    """A cost summed over rows, and its gradients; ``rule`` is by the logarithm of its parameter."""

    cost: float
    prototypes: Array
    parameters: Array
    rule: Any

    def plus(self, other: "Gradient") -> "Gradient":
        return Gradient(*map(operator.add, self, other))


@dataclasses.dataclass
class Model:
    """Prototypes and a bound distance for rows that are read as ``(x - offset) * scale``.

    Kernels run in the prototypes' precision. ``missing`` and ``conditioned`` are their options.
    """

    prototypes: Array
    labels: Array
    distance: Distance
    rule: Rule
    offset: Array
    scale: Array | None = None
    missing: bool = False
    conditioned: bool = False

    @property
    def row_work(self) -> float:
        """The work of one row's batch gradient, in the unit of ``row_chunks``."""
        m, d = self.prototypes.shape
        n_pulls = m if self.rule.name == "rslvq" else 2
        work = self.distance._row_work(m, d) * (m if self.missing else 1)
        return 2 * work + n_pulls * (300 + 20 * d)

    def for_working_rows(self) -> "Model":
        """The same model, for rows that are already shifted and scaled."""
        return dataclasses.replace(self, offset=np.zeros_like(self.prototypes[0]), scale=None)

    def sweep(self) -> lvq_f64.Sweep:
        dtype = self.prototypes.dtype
        kernels = kernels_for(dtype)
        return kernels.Sweep(
            self.distance._kernel(
                self.prototypes, missing=self.missing, conditioned=self.conditioned
            ),
            self.rule.kernel(kernels, self.labels),
            row_reader(dtype, self.offset, self.scale),
        )

    def load_into(self, sweep: lvq_f64.Sweep) -> None:
        parameters = contiguous(self.distance._parameters(), self.prototypes.dtype)
        sweep.distance.load(self.prototypes, parameters)
        sweep.rule.parameter = self.rule.parameter

    def after(self, sweep: lvq_f64.Sweep) -> "Model":
        """The model that the steps of a sweep have led to."""
        prototypes, parameters = self._empty_like()
        sweep.distance.store(prototypes, parameters)
        distance = self.distance
        if distance._learns:
            distance = distance._with_parameters(parameters)
        return dataclasses.replace(self, prototypes=prototypes, distance=distance)

    def gradient(self, sweep: lvq_f64.Sweep, X: Array, labels: Array, weights: Array) -> Gradient:
        by_prototypes, by_parameters = self._empty_like()
        cost, by_rule = sweep.gradient(X, labels, weights, by_prototypes, by_parameters)
        return Gradient(
            cost,
            by_prototypes.astype(np.float64, copy=False),
            by_parameters.astype(np.float64, copy=False),
            by_rule,
        )

    def is_finite(self) -> bool:
        return bool(
            np.isfinite(self.prototypes).all() and np.isfinite(self.distance._parameters()).all()
        )

    def _empty_like(self) -> tuple[Array, Array]:
        shape = self.distance._parameters().shape
        return np.empty_like(self.prototypes), np.empty(shape, self.prototypes.dtype)
