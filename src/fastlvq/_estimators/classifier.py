"""Fitting, for all classifiers that train prototypes by a rule under a distance."""

import dataclasses
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from fastlvq._checks import (
    Array,
    as_matrix,
    check_choice,
    check_count,
    check_number,
    float_type,
)
from fastlvq._distances.base import Distance
from fastlvq._distances.fixed import as_distance
from fastlvq._estimators import base
from fastlvq._estimators.metric import LearnedMetricMixin
from fastlvq._estimators.prediction import NearestPrototypeMixin
from fastlvq._threads import check_jobs
from fastlvq._training import scores
from fastlvq._training.fit import train
from fastlvq._training.plan import SCHEDULES, Plan
from fastlvq._training.rules import Rule
from fastlvq._training.samples import Samples, Source
from fastlvq._training.setup import Fitted
from fastlvq._training.starts import INITS
from fastlvq._training.summary import Summary


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class RuleClassifier(NearestPrototypeMixin, LearnedMetricMixin, BaseEstimator):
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

    @base.all_or_nothing
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train the prototypes, and the distance if it learns. A failed fit changes nothing.

        Parameters
        ----------
        X : array of shape (rows, features)
            float32 is trained in float32, and anything else in float64. A large array, such as a
            memory map, is read in chunks.
        y : array of shape (rows,)
        sample_weight : array of shape (rows,), optional
            A weight of 2 counts as the row twice, and 0 as no row.
        """
        X = base.read_features(self, X, reset=not self._resumes())
        classes, codes = base.read_labels(self, y, len(X))
        weights = base.read_sample_weight(sample_weight, len(X))
        return self._fit_source(self._samples(X, classes, codes, weights), classes)

    def _distance(self) -> Distance:
        return as_distance(vars(self).get("distance"))

    def _rule(self) -> Rule:
        raise NotImplementedError

    def _solver_settings(self) -> dict[str, Any]:
        """Fields of the plan that only some estimators set."""
        return {}

    def _set_rule(self, rule: Rule) -> None:
        """Publish what the rule has learned."""

    def _learns_metric(self) -> bool:
        return getattr(vars(self).get("distance"), "_is_metric_learner", False)

    def _resumes(self) -> bool:
        return bool(self.warm_start) and hasattr(self, "prototypes_")

    def _samples(self, X: Array, classes: Array, codes: Array, weights: Array | None) -> Samples:
        class_weights = None
        if self.class_weight is not None:
            totals = np.bincount(codes, weights, len(classes))
            class_weights = base.read_class_weight(self.class_weight, classes, totals)
        return Samples(
            X,
            float_type(X.dtype),
            codes,
            len(classes),
            weights=weights,
            class_weights=class_weights,
            n_jobs=self.n_jobs,
        )

    def _fit_source(self, source: Source, classes: Array) -> Self:
        """Fit on rows that may be kept anywhere, whose labels are positions in ``classes``."""
        plan = self._plan()
        summary = source.summarize(plan.distance, plan.missing)
        present = summary.class_rows > 0
        if not present.any():
            raise ValueError("Every row has a weight of zero, by sample_weight or class_weight.")
        base.require_two_classes(classes[present], summary.class_rows.sum())
        if self._resumes():
            plan = self._resumed(plan, classes, present)
        else:
            plan = self._with_counts(plan, source, summary, classes)
        self.classes_ = classes[present]

        with base.progress_bar(self) as show:

            def observe(current: Callable[[], Fitted], losses: list[float], limit: int) -> bool:
                show(len(losses), limit, loss=losses[-1])
                # A callback that needs few iterations can spare the work of showing it the rest.
                wants = getattr(self.callback, "_wants_iteration", None)
                if self.callback is None or (wants and not wants(len(losses))):
                    return False
                self._publish(current(), classes, losses)
                return bool(self.callback(self))

            outcome = train(source, summary, plan, observe)
        self._publish(outcome.fitted, classes, outcome.losses)
        self._calibrate(outcome.drawn, classes, summary)
        self._remember(summary, present)
        self.solver_ = outcome.solver
        if outcome.complaint:
            warnings.warn(outcome.complaint, ConvergenceWarning, stacklevel=4)
        return self

    def _plan(self) -> Plan:
        """The parameters that do not depend on the data, checked."""
        distance = self._distance()
        distance._check_differentiable()
        distance._check_missing_option(self.missing)
        check_jobs(self.n_jobs)
        if self.callback is not None and not callable(self.callback):
            raise ValueError(f"callback must be None or a callable, got {self.callback!r}.")
        for name in ("standardize", "shuffle", "warm_start"):
            if getattr(self, name) not in (True, False):
                raise ValueError(f"{name} must be True or False, got {getattr(self, name)!r}.")
        rate, metric_rate = self.learning_rate, self.metric_learning_rate
        return Plan(
            distance,
            self._rule().checked(),
            counts=np.empty(0, np.intp),
            init=check_choice(self.init, "init", INITS) if isinstance(self.init, str) else "auto",
            standardize=bool(self.standardize),
            missing=self.missing,
            max_iter=None if self.max_iter is None else check_count(self.max_iter, "max_iter"),
            tol=check_number(self.tol, "tol", closed=True),
            learning_rate=None if rate is None else check_number(rate, "learning_rate"),
            metric_learning_rate=None
            if metric_rate is None
            else check_number(metric_rate, "metric_learning_rate", closed=True),
            schedule=check_choice(self.schedule, "schedule", SCHEDULES),
            shuffle=bool(self.shuffle),
            seed=base.draw_seed(self.random_state),
            **self._solver_settings(),
        )

    def _requested_counts(self, classes: Array) -> Array:
        wanted, name = self.prototypes_per_class, "prototypes_per_class"
        if isinstance(wanted, Mapping):
            return np.array([check_count(n, name) for n in base.by_class(wanted, classes, name)])
        return np.full(len(classes), check_count(wanted, name))

    def _with_counts(self, plan: Plan, source: Source, summary: Summary, classes: Array) -> Plan:
        present = summary.class_rows > 0
        plan.counts = np.zeros(len(classes), np.intp)
        plan.counts[present] = self._requested_counts(classes[present])
        if not isinstance(self.init, str):
            plan.init = self._given_start(plan, source.shape[1])
        elif (crowded := plan.counts > summary.class_rows).any():
            code = int(crowded.argmax())
            raise ValueError(
                f"The class {classes.tolist()[code]!r} has {summary.class_rows[code]} row(s), "
                f"too few for its {plan.counts[code]} prototypes."
            )
        return plan

    def _given_start(self, plan: Plan, n_features: int) -> Array:
        start, shape = as_matrix(self.init, "init"), (int(plan.counts.sum()), n_features)
        if start.shape != shape:
            raise ValueError(
                f"init must have shape {shape}: prototypes_per_class rows for each class, in the "
                f"order of the sorted classes. Got {start.shape}."
            )
        plan.distance._check_rows(start, "init")
        return start

    def _resumed(self, plan: Plan, classes: Array, present: Array) -> Plan:
        """The plan that goes on from the fitted model."""
        if classes[present].tolist() != np.unique(self.prototype_labels_).tolist():
            raise ValueError(
                f"warm_start needs the classes of the earlier fit, {self.classes_.tolist()}, but y "
                f"has {classes[present].tolist()}."
            )
        plan.counts = np.bincount(
            np.searchsorted(classes, self.prototype_labels_), minlength=len(classes)
        )
        if self.prototypes_per_class != "auto" and not np.array_equal(
            self._requested_counts(classes[present]), plan.counts[present]
        ):
            raise ValueError("warm_start cannot change prototypes_per_class.")
        plan.init, plan.anchors = self.prototypes_, self._anchors
        plan.distance = plan.distance._continuing(self.distance_)
        return plan

    def _publish(self, fitted: Fitted, classes: Array, losses: list[float]) -> None:
        for stale in ("omega_", "relevances_", "mean_", "scale_"):
            vars(self).pop(stale, None)
        self.prototypes_ = fitted.prototypes
        self.prototype_labels_ = classes[fitted.labels]
        self.distance_ = fitted.distance
        self.loss_curve_ = np.array(losses)
        self.n_iter_ = len(losses)
        self.temperature_ = 1.0
        self._anchors = fitted.anchors
        self._set_rule(fitted.rule)
        if fitted.metric is not None:
            self.mean_, self.scale_ = fitted.mean, fitted.scale
            self._set_metric(fitted.metric)

    def _calibrate(self, drawn: Samples, classes: Array, summary: Summary) -> None:
        labels = np.searchsorted(self.classes_, classes)[drawn.labels]
        logits = self._by_class(drawn.X, self._logits, np.dtype(np.float64))
        doubt = 1 / (summary.weight / len(self.classes_) + 2)
        weights = drawn.weights_at(slice(None))
        self.temperature_ = scores.fit_temperature(logits, labels, weights, min(doubt, 0.25))

    def _remember(self, summary: Summary, present: Array) -> None:
        pass

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "ignore"
        tags.input_tags.positive_only = getattr(vars(self).get("distance"), "_non_negative", False)
        return tags
