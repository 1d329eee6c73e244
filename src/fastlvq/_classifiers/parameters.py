"""The parameters that all classifiers with a rule share, and the plan that they make."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastlvq._checks import Array, as_matrix, check_choice, check_count, check_number, check_switch
from fastlvq._distances.base import Distance
from fastlvq._distances.fixed import as_distance
from fastlvq._estimators import base
from fastlvq._solvers.penalty import Strengths
from fastlvq._starts.prototypes import INITS
from fastlvq._threads import check_jobs
from fastlvq._training.plan import SCHEDULES, Plan
from fastlvq._training.rules import Rule


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class RuleParameters:
    """The fields are the constructor's parameters; ``GLVQ`` documents them."""

    prototypes_per_class: int | Mapping[Any, int] | str = 1
    init: str | ArrayLike = "auto"
    standardize: bool = True
    missing: str = "error"
    max_iter: int | None = None
    tol: float = 1e-6
    learning_rate: float | None = None
    metric_learning_rate: float | None = None
    schedule: str = "linear"
    shuffle: bool = True
    class_weight: Mapping[Any, float] | str | None = None
    warm_start: bool = False
    callback: Callable[[Any], bool | None] | None = None
    verbose: int = 0
    random_state: int | np.random.RandomState | np.random.Generator | None = None
    n_jobs: int | None = None

    def _distance(self) -> Distance:
        return as_distance(vars(self).get("distance"))

    def _rule(self) -> Rule:
        raise NotImplementedError

    def _solver_settings(self) -> dict[str, Any]:
        """Fields of the plan that only some estimators set."""
        return {}

    def _strengths(self, class_rows: Array) -> Strengths:
        return Strengths()

    def _free_penalties(self) -> list[str]:
        """The fields of the strengths that the user has left open."""
        return []

    def _plan(self) -> Plan:
        """The parameters that do not depend on the data, checked."""
        distance = self._distance()
        distance._check_differentiable()
        distance._check_missing_option(self.missing)
        check_jobs(self.n_jobs)
        if self.callback is not None and not callable(self.callback):
            raise ValueError(f"callback must be None or a callable, got {self.callback!r}.")
        check_switch(self.warm_start, "warm_start")
        rate, metric_rate = self.learning_rate, self.metric_learning_rate
        return Plan(
            distance,
            self._rule().checked(),
            counts=np.empty(0, np.intp),
            init=check_choice(self.init, "init", INITS) if isinstance(self.init, str) else "auto",
            standardize=check_switch(self.standardize, "standardize"),
            missing=self.missing,
            max_iter=None if self.max_iter is None else check_count(self.max_iter, "max_iter"),
            tol=check_number(self.tol, "tol", closed=True),
            learning_rate=None if rate is None else check_number(rate, "learning_rate"),
            metric_learning_rate=None
            if metric_rate is None
            else check_number(metric_rate, "metric_learning_rate", closed=True),
            schedule=check_choice(self.schedule, "schedule", SCHEDULES),
            shuffle=check_switch(self.shuffle, "shuffle"),
            seed=base.draw_seed(self.random_state),
            **self._solver_settings(),
        )

    def _given_start(self, plan: Plan, n_features: int) -> Array:
        start, shape = as_matrix(self.init, "init"), (int(plan.counts.sum()), n_features)
        if start.shape != shape:
            raise ValueError(
                f"init must have shape {shape}: prototypes_per_class rows for each class, in the "
                f"order of the sorted classes. Got {start.shape}."
            )
        plan.distance._check_rows(start, "init")
        return start
