"""What the classifiers with a cost function add: a choice of solver, and penalties."""

import dataclasses
from typing import Any

from fastlvq._checks import check_choice, check_number
from fastlvq._estimators.classifier import RuleClassifier
from fastlvq._training.penalty import Strengths

DEFAULT_STRENGTHS = Strengths(prototypes=0.1, metric=0.1, local=0.0)


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class CostClassifier(RuleClassifier):
    solver: str = "auto"
    prototype_penalty: float | None = None
    metric_penalty: float | None = None
    local_penalty: float | None = None

    def _given_strengths(self) -> dict[str, float]:
        names = {
            "prototypes": "prototype_penalty",
            "metric": "metric_penalty",
            "local": "local_penalty",
        }
        return {
            field: check_number(getattr(self, name), name, closed=True)
            for field, name in names.items()
            if getattr(self, name) is not None
        }

    def _solver_settings(self) -> dict[str, Any]:
        return {
            "solver": check_choice(self.solver, "solver", ("auto", "lbfgs", "sgd")),
            "strengths": dataclasses.replace(DEFAULT_STRENGTHS, **self._given_strengths()),
        }
