"""Batch training: SciPy's L-BFGS over the compiled gradient."""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from fastlvq._checks import Array, check_memory
from fastlvq._model import Model
from fastlvq._solvers.problem import Options, Problem, Report

# A cost and its gradient at a point, and what finds its minimum from a start.
Function = Callable[[Array], tuple[float, Array]]
Minimise = Callable[[Function, Array], Array]

_MEMORY = 10
# SciPy's statuses for a line search that has failed, and for a search that its callback has ended.
_FAILED, _STOPPED = 2, 99
_FLAT = 1e-4


def default_iterations(n_rows: int) -> int:
    return 60 if n_rows < 2000 else 150


class Objective:
    """A problem as a function of one vector: prototypes, metric, and the rule's own numbers."""

    def __init__(self, problem: Problem) -> None:
        self.first, self.penalty = problem.model, problem.penalty
        self.weight = problem.data.summary.weight
        self.gradient_of = problem.source.gradient_function(self.first)
        parts = (*self.first.coordinates(), self.first.rule.coordinates())
        self.shapes = [part.shape for part in parts]
        self.ends = parts[0].size, parts[0].size + parts[1].size
        self.start = np.concatenate([part.ravel() for part in parts])

    def unpack(self, point: Array) -> tuple[Array, Array, Array]:
        (a, b), shapes = self.ends, self.shapes
        return point[:a].reshape(shapes[0]), point[a:b].reshape(shapes[1]), point[b:]

    def model(self, point: Array) -> Model:
        prototypes, metric, rule = self.unpack(point)
        return self.first.at(prototypes, metric, self.first.rule.at(rule))

    def value_and_gradient(self, point: Array) -> tuple[float, Array]:
        (prototypes, metric, rule), first, n = self.unpack(point), self.first, self.weight
        total = self.gradient_of(self.model(point))
        value, *pulls = self.penalty.value_and_gradients(prototypes, metric)
        slopes = first.chain(total, prototypes, metric)
        rule_penalty, by_rule = first.rule.chain(rule, total.rule, n)
        parts = [(pull + slope / n).ravel() for pull, slope in zip(pulls, slopes, strict=True)]
        value, slope = value + rule_penalty + total.cost / n, np.concatenate([*parts, by_rule])
        if not math.isfinite(value + slope.sum()):
            raise ValueError(
                f"The cost under {first.distance!r} is not finite: the distances overflow "
                f"{first.prototypes.dtype}. Rescale the data, or use milder arguments."
            )
        return value, slope


def minimise(
    problem: Problem, options: Options, limit: int, report: Report
) -> tuple[Model, str | None]:
    """The best model found, and a warning if the search ended too soon."""
    objective = Objective(problem)
    best, warning = minimise_function(
        objective.value_and_gradient,
        objective.start,
        limit,
        options.tol,
        lambda point, cost: report(lambda: objective.model(point), cost),
    )
    return objective.model(best), warning


def minimise_function(
    objective: Function,
    start: Array,
    max_iter: int,
    tol: float,
    report: Callable[[Array, float], bool],
) -> tuple[Array, str | None]:
    """The best point found, and a warning if the search ended too soon.

    ``report`` is told at least one point and its cost; True stops.
    """
    check_memory((2 * _MEMORY + 16, len(start)), np.float64, "L-BFGS's history", "Lower the rank.")
    losses: list[float] = []

    def after_iteration(intermediate_result: OptimizeResult) -> None:
        losses.append(intermediate_result.fun)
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
    if result.status == _STOPPED or not _is_steep(losses):
        return result.x, None
    if len(losses) == max_iter:
        return (
            result.x,
            f"The cost was still falling fast after max_iter={max_iter} iterations. Raise it.",
        )
    # Near its minimum a cost with kinks often ends so, but by then it has ceased to fall.
    if result.status == _FAILED and np.abs(result.jac).max(initial=0) > _FLAT:
        return result.x, (
            f"The line search of L-BFGS failed after {len(losses)} iteration(s), while the cost "
            "still had a slope, so the model may be untrained. If the distance is your own, check "
            'its gradient; if it is not smooth, use solver="sgd".'
        )
    return result.x, None


def _is_steep(losses: list[float]) -> bool:
    """The last digits of a cost do not change predictions, so only a steep end is reported."""
    if len(losses) < 2:
        return True
    last = max(len(losses) // 10, 1)
    return losses[-last - 1] - losses[-1] > max(0.05 * (losses[0] - losses[-1]), 1e-4)
