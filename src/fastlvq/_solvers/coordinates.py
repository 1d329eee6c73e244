"""A model's numbers in a form that has no constraints, for L-BFGS and the penalties."""

import dataclasses
import math

import numpy as np

from fastlvq._checks import Array
from fastlvq._distances.learned import Projecting
from fastlvq._solvers.model import Gradient, Model
from fastlvq._starts.prototypes import FLOOR


class Coordinates:
    """What must stay positive is held as its square root, and a rule's parameter as a logarithm."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.root_prototypes = model.distance._non_negative
        self.root_metric = model.distance._has_positive_parameters
        distance = model.distance
        n_matrices = len(distance._stack) if isinstance(distance, Projecting) else 1
        rows, columns = distance._parameters().shape if distance._learns else (0, 1)
        self.metric_shape = n_matrices, rows // n_matrices, columns

    def of(self, model: Model) -> tuple[Array, Array]:
        prototypes = model.prototypes.astype(np.float64)
        if self.root_prototypes:
            prototypes = np.sqrt(np.maximum(prototypes - FLOOR, 0))
        if not model.distance._learns:
            return prototypes, np.empty(self.metric_shape)
        metric = model.distance._parameters().astype(np.float64).reshape(self.metric_shape)
        return prototypes, np.sqrt(metric) if self.root_metric else metric

    def to_model(self, prototypes: Array, metric: Array, log_factor: float = 0.0) -> Model:
        """``log_factor`` is the logarithm of the rule's parameter over its first value."""
        start = self.model
        dtype, distance, rule = start.prototypes.dtype, start.distance, start.rule
        if self.root_prototypes:
            prototypes = prototypes**2 + FLOOR
        if distance._learns:
            parameters = (metric**2 if self.root_metric else metric).reshape(-1, metric.shape[-1])
            distance = distance._with_parameters(parameters.astype(dtype))
        if log_factor:
            rule = dataclasses.replace(rule)
            rule.parameter *= math.exp(log_factor)
        prototypes = prototypes.astype(dtype)
        return dataclasses.replace(start, prototypes=prototypes, distance=distance, rule=rule)

    def chain(self, gradient: Gradient, prototypes: Array, metric: Array) -> tuple[Array, Array]:
        """A model's gradient, by these coordinates."""
        by_prototypes = gradient.prototypes
        if self.root_prototypes:
            by_prototypes = 2 * prototypes * by_prototypes
        if not metric.size:
            return by_prototypes, metric
        by_metric = gradient.parameters.reshape(self.metric_shape)
        return by_prototypes, 2 * metric * by_metric if self.root_metric else by_metric
