"""One run of training: the choice of solver and iterations, and the verdict on convergence."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from fastlvq._data.samples import Samples, Source
from fastlvq._data.summary import Summary
from fastlvq._solvers import lbfgs, sgd
from fastlvq._solvers.model import Model
from fastlvq._threads import one_blas_thread
from fastlvq._training.plan import Fitted, Plan
from fastlvq._training.setup import Setup

# Told the costs so far and the limit on their number, with a function that makes the current
# model; True stops training.
Observer = Callable[[Callable[[], Fitted], list[float], int], bool]

_SGD_FROM_ROWS = 1_000_000
# A prototype this many times the data's range outside of it has run away.
_RUNAWAY = 3.0


@dataclasses.dataclass
class Outcome:
    fitted: Fitted
    losses: list[float]
    solver: str
    drawn: Samples
    summary: Summary
    complaint: str | None


def train(source: Source, summary: Summary, plan: Plan, observe: Observer | None = None) -> Outcome:
    with one_blas_thread():
        setup = Setup(source, summary, plan)
        solver = _solver(plan, setup.source)
        limit = plan.max_iter or iterations(solver, source.shape[0])
        losses: list[float] = []
        stopped = False

        def report(model: Callable[[], Model], loss: float) -> bool:
            nonlocal stopped
            losses.append(float(loss))
            stopped = observe is not None and observe(lambda: setup.fitted(model()), losses, limit)
            return stopped

        model = setup.model
        if solver == "lbfgs":
            gradient_of = setup.source.gradient_function(model)
            model = lbfgs.minimise(model, gradient_of, setup.penalty, limit, plan.tol, report)
        elif np.count_nonzero(plan.counts) > 1:  # A stream may begin with one class.
            model = sgd.descend(setup, limit, report)
        fitted = setup.fitted(model)
    complaint = _runaway(fitted, setup.summary)
    if solver == "lbfgs" and len(losses) == limit and not stopped:
        complaint = complaint or still_falling(losses)
    return Outcome(fitted, losses, solver, setup.drawn, setup.summary, complaint)


def _solver(plan: Plan, source: Source) -> str:
    at_hand = isinstance(source, Samples)
    if plan.solver == "auto":
        return "sgd" if at_hand and source.shape[0] >= _SGD_FROM_ROWS else "lbfgs"
    if plan.solver == "sgd" and not at_hand:
        raise ValueError('Per-sample training needs the rows in one process: use solver="lbfgs".')
    return plan.solver


def iterations(solver: str, n_rows: int) -> int:
    if solver == "sgd":
        return int(np.clip(math.ceil(1e6 / n_rows), 2, 50))
    return 60 if n_rows < 2000 else 150


def _runaway(fitted: Fitted, summary: Summary) -> str | None:
    """A complaint, if a prototype has left the data far behind."""
    if fitted.distance._degree == 0 and fitted.distance._non_negative:
        return None  # The size of a prototype means nothing to this divergence.
    seen = summary.lowest <= summary.highest
    lowest, highest = summary.lowest[seen], summary.highest[seen]
    prototypes = fitted.prototypes[:, seen]
    scale = 1 if fitted.scale is None else fitted.scale[seen]
    outside = (np.maximum(lowest - prototypes, prototypes - highest) / scale).max(axis=1)
    extent = float(((highest - lowest) / scale).max())
    if not outside.max() > _RUNAWAY * extent > 0:
        return None
    return (
        f"The rule {fitted.rule.name!r} diverges on this data: prototype {outside.argmax()} lies "
        f"{outside.max() / extent:.3g} times the data's range outside of it. Use a smaller "
        "learning_rate or max_iter, or GLVQ with its default penalties."
    )


def still_falling(losses: list[float]) -> str | None:
    """The last digits of a cost do not change predictions, so only a steep end is reported."""
    last = max(len(losses) // 10, 1)
    if len(losses) > 1:
        recent, overall = losses[-last - 1] - losses[-1], losses[0] - losses[-1]
        if recent <= max(0.05 * overall, 1e-4):
            return None
    return f"The cost was still falling fast after max_iter={len(losses)} iterations. Raise it."
