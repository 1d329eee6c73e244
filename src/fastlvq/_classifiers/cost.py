"""What the classifiers with a cost function add: a choice of solver, and penalties."""

import dataclasses
from typing import Any

from fastlvq._checks import Array, check_choice, check_number, is_auto
from fastlvq._classifiers.classifier import RuleClassifier
from fastlvq._distances.learned import Relevance
from fastlvq._estimators.labels import imbalance
from fastlvq._estimators.state import State
from fastlvq._solvers.penalty import Strengths

# The parameter for each field of the strengths.
_PENALTIES = {
    "prototypes": "prototype_penalty",
    "metric": "metric_penalty",
    "local": "local_penalty",
}
# A metric with more numbers needs a firmer hold; one that is held too firmly shows little.
_RELEVANCE_PENALTY, _MATRIX_PENALTY = 0.1, 0.5
_PROTOTYPE_PENALTY = 0.03


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class CostClassifier(RuleClassifier):
    solver: str = "auto"
    prototype_penalty: float | None = None
    metric_penalty: float | None = None
    local_penalty: float | None = None

    def _solver_settings(self) -> dict[str, Any]:
        return {"solver": check_choice(self.solver, "solver", ("auto", "lbfgs", "sgd"))}

    def _free_penalties(self) -> list[str]:
        return [field for field, name in _PENALTIES.items() if getattr(self, name) is None]

    def _strengths(self, class_rows: Array) -> Strengths:
        chosen_before = self._resumes() and is_auto(self.prototypes_per_class)
        metric = _RELEVANCE_PENALTY if isinstance(self._distance(), Relevance) else _MATRIX_PENALTY
        defaults, strengths = Strengths(_PROTOTYPE_PENALTY, metric), {}
        for field, name in _PENALTIES.items():
            if (given := getattr(self, name)) is not None:
                strengths[field] = check_number(given, name, closed=True)
            else:
                strengths[field] = getattr(defaults, field) * imbalance(
                    self.class_weight, class_rows
                )
                if chosen_before:
                    strengths[field] = vars(self).get(f"{name}_", strengths[field])
        return Strengths(**strengths)

    def _set_strengths(self, strengths: Strengths) -> None:
        for field, name in _PENALTIES.items():
            setattr(self, f"{name}_", getattr(strengths, field))

    def _declare_state(self, state: State) -> None:
        if state.has("solver_"):
            for name in ("prototype_penalty_", "metric_penalty_", "local_penalty_"):
                state.require(state.number(name) >= 0, f"{name} is negative")
        super()._declare_state(state)
