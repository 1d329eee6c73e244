"""Batch training: SciPy's L-BFGS over the compiled gradient."""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from fastlvq._checks import Array, check_memory
from fastlvq._solvers.coordinates import Coordinates
from fastlvq._solvers.model import Gradient, Model
from fastlvq._solvers.penalty import Penalty
from fastlvq._training.plan import RULE_PARAMETER_RANGE, Report

_MEMORY = 10


def minimise(
    model: Model,
    gradient_of: Callable[[Model], Gradient],
    penalty: Penalty,
    max_iter: int,
    tol: float,
    report: Report,
) -> Model:
    """Minimise the mean cost plus the penalty."""
    coordinates = Coordinates(model)
    prototypes, metric = coordinates.of(model)
    learns_rule = model.rule.learns_parameter
    start = np.concatenate([prototypes.ravel(), metric.ravel(), [0.0] * learns_rule])
    reach = math.log(RULE_PARAMETER_RANGE)

    def unpack(point: Array) -> tuple[Array, Array, float]:
        return (
            point[: prototypes.size].reshape(prototypes.shape),
            point[prototypes.size : prototypes.size + metric.size].reshape(metric.shape),
            reach * math.tanh(point[-1] / reach) if learns_rule else 0.0,
        )

    def objective(point: Array) -> tuple[float, Array]:
        W, omega, log_factor = unpack(point)
        total = gradient_of(coordinates.to_model(W, omega, log_factor))
        by_W, by_omega = coordinates.chain(total, W, omega)
        value, pull_W, pull_omega = penalty.value_and_gradients(W, omega)
        n = penalty.weight
        by_rule = [total.rule / n * (1 - (log_factor / reach) ** 2)] * learns_rule
        slope = np.concatenate(
            [(pull_W + by_W / n).ravel(), (pull_omega + by_omega / n).ravel(), by_rule]
        )
        value += total.cost / n
        if not math.isfinite(value + slope.sum()):
            raise ValueError(
                f"The cost under {model.distance!r} is not finite: the distances overflow "
                f"{model.prototypes.dtype}. Rescale the data, or use milder arguments."
            )
        return value, slope

    def report_model(point: Array, cost: float) -> bool:
        return report(lambda: coordinates.to_model(*unpack(point)), cost)

    best = minimise_function(objective, start, max_iter, tol, report_model)
    return coordinates.to_model(*unpack(best))


def minimise_function(
    objective: Callable[[Array], tuple[float, Array]],
    start: Array,
    max_iter: int,
    tol: float,
    report: Callable[[Array, float], bool],
) -> Array:
    """The best point found. ``report`` is told at least one point and its cost; True stops."""
    check_memory((2 * _MEMORY + 16, len(start)), np.float64, "L-BFGS's history", "Lower the rank.")

    def after_iteration(intermediate_result: OptimizeResult) -> None:
        if report(intermediate_result.x, intermediate_result.fun):
            raise StopIteration

    result = minimize(
        objective,
        start,
        jac=True,
        method="L-BFGS-B",
        callback=after_iteration,
        options={
            "maxiter": max_iter,
            "maxfun": 30 * max_iter,
            "ftol": tol,
            "gtol": 0,
            "maxcor": _MEMORY,
        },
    )
    if result.nit == 0:
        report(result.x, result.fun)
    return result.x
