"""The model of a time to an event that takes a table as it is."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from fastlvq._core.checks import Array, check_memory, read_sample_weight
from fastlvq._core.figures.ranking import concordance
from fastlvq._core.onnx_graph import Graph
from fastlvq._core.state import State
from fastlvq._input.outcomes.survival import Hazard, Survival
from fastlvq._models.tables.base import TableModel


class StepFunction:
    """A curve with the value ``y[i]`` from the time ``x[i]`` on, and ``first`` before ``x[0]``."""

    def __init__(self, x: Array, y: Array, first: float) -> None:
        self.x, self.y, self.first = x, y, first

    @property
    def domain(self) -> tuple[float, float]:
        """The times at which it is known: from 0 to the end of the longest follow-up."""
        return 0.0, float(self.x[-1])

    def __call__(self, times: ArrayLike) -> Any:
        asked = np.asarray(times, np.float64)
        if not ((asked >= 0) & (asked <= self.x[-1])).all():
            raise ValueError(f"The curve is known for times from 0 to {self.x[-1]:g} alone.")
        return np.r_[self.first, self.y][self.x.searchsorted(asked, "right")]

    def __repr__(self) -> str:
        return f"StepFunction({len(self.x)} steps, to {self.y[-1]:.3g} at {self.x[-1]:g})"


class AutoLVQSurvival(TableModel):
    """Predicts the risk of an event over time, from a table as it is and right-censored times.

    It is a model of proportional hazards, as Cox's is, with a smooth curve for each column. It has
    a low-risk and a high-risk prototype, and more only where validation shows that columns
    interact. ``y`` is a structured array of the event and the time, as in scikit-survival, or a
    frame of those two columns. The event is True where it happened, and False where the time is
    the end of follow-up.

    Parameters
    ----------
    column_types, missing_values, keep, random_state, n_jobs, verbose
        As for :class:`AutoLVQ`.
    max_prototypes : int, optional
        The most low-risk prototypes, and the most high-risk ones. With 1, the model is additive.
    monotonic_cst : mapping from columns, or array of shape (columns,), optional
        1 if the risk must never fall as a column rises, -1 if it must never rise, or 0.

    Attributes
    ----------
    unique_times_ : array of shape (times,)
        The distinct training times, at which the curves have their steps.
    prototypes_ : table of shape (prototypes, columns)
        A typical row of those that each prototype wins, the largest first.
    prototype_survival_ : array of shape (prototypes, times)
        The survival curve of each of these rows.
    prototype_sizes_, prototype_rates_ : arrays of shape (prototypes,)
        The number of training rows that each prototype wins, and their events as a multiple of
        those that the whole cohort's hazard would give them.
    feature_importances_, columns_, left_out_, encoder_, n_features_in_, feature_names_in_
        As for :class:`AutoLVQ`.

    Examples
    --------
    >>> import numpy as np
    >>> from fastlvq import AutoLVQSurvival
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(300, 3))
    >>> times = rng.exponential(np.exp(-X[:, 0]))
    >>> y = np.rec.fromarrays([times < 2, times.clip(max=2)], names="event,time")
    >>> model = AutoLVQSurvival().fit(X, y)
    >>> low, high = model.predict_survival_function([[-1, 0, 0], [1, 0, 0]])
    >>> bool(model.score(X, y) > 0.7), bool(low(1.0) > 0.5 > high(1.0))
    (True, True)
    """

    _link_type = Hazard

    def predict(self, X: Any) -> Array:
        """Each row's risk score: the logarithm of its hazard over that of the typical row."""
        return self._for_rows(X, self._answers)

    def predict_survival_function(self, X: Any, return_array: bool = False) -> Array:
        """For each row, the probability that the event has not yet happened, over time.

        Returns
        -------
        array
            Of functions that take times, and have their steps in ``x`` and ``y``. With
            ``return_array``, it holds the values at ``unique_times_``, of shape (rows, times).
        """
        survival = np.exp(-self._hazards(self._for_rows(X, self._scores)))
        return survival if return_array else self._functions(survival, 1.0)

    def predict_cumulative_hazard_function(self, X: Any, return_array: bool = False) -> Array:
        """Minus the logarithm of :meth:`predict_survival_function`, in the same forms."""
        hazards = self._hazards(self._for_rows(X, self._scores))
        return hazards if return_array else self._functions(hazards, 0.0)

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Harrell's concordance: how often, of two rows, the one that fails first has more risk."""
        risks = self.predict(X)
        outcome = self._read_outcome(y, len(risks))
        weights = self._weighed(outcome, read_sample_weight(sample_weight, len(risks)))
        if np.isnan(found := concordance(outcome.times, outcome.events, risks, weights)):
            raise ValueError("y has no event that another row is known to outlive.")
        return found

    @property
    def unique_times_(self) -> Array:
        check_is_fitted(self)
        return self._linking["times"].copy()

    @property
    def prototype_survival_(self) -> Array:
        check_is_fitted(self)
        return np.exp(-self._hazards(self._scores(self._prototype_cells)))

    def _read_outcome(self, y: Any, n_rows: int) -> Survival:
        return Survival.read(self, y, n_rows)

    def _hazards(self, scores: Array) -> Array:
        shape = 3, len(scores), len(self._linking["times"])
        check_memory(shape, np.float64, "The table of curves", "Ask for fewer rows at once.")
        return Hazard(**self._linking).hazards(scores)

    def _functions(self, values: Array, first: float) -> Array:
        times = self.unique_times_
        return np.fromiter((StepFunction(times, own, first) for own in values), object)

    def _graph_outputs(self) -> dict[str, Array]:
        return {"prediction": np.empty(0)}

    def _in_graph(self, graph: Graph, inputs: list[str]) -> list[str]:
        return [graph("Reshape", self._scores_in_graph(graph, inputs)[0], [-1])]

    def _declare_state(self, state: State) -> None:
        state.sizes["groups"] = 2
        super()._declare_state(state)
        link = state.record("_linking", Hazard.__annotations__)
        steps = [link.floats(name, "times", least=0) for name in ("times", "cumulative")]
        state.require(len(steps[0]) and (np.diff(steps) >= 0).all(), "its hazard does not rise")
