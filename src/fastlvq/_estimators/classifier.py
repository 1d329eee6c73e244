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
from sklearn.utils.metaestimators import available_if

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
from fastlvq._training.fit import Outcome, train
from fastlvq._training.plan import SCHEDULES, Fitted, Plan
from fastlvq._training.rules import Rule
from fastlvq._training.samples import Samples, Source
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

    @available_if(lambda self: getattr(self, "solver", "sgd") != "lbfgs")
    @base.all_or_nothing
    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """One per-sample pass over a batch, going on from any earlier ``fit`` or ``partial_fit``.

        The standardisation follows all rows so far, and the rates fall with the root of their
        number. A class gets its prototypes from the first batch that holds it. The first call
        needs ``classes``, which lists all labels; the other parameters are those of ``fit``.
        """
        first = not hasattr(self, "prototypes_")
        X = base.read_features(self, X, reset=first)
        if first and classes is None:
            raise ValueError("The first call to partial_fit needs classes, a list of all labels.")
        if classes is not None:
            listed = base.read_labels(self, classes, np.size(classes))[0]
            if not first and listed.tolist() != self.classes_.tolist():
                raise ValueError(
                    f"classes={listed.tolist()} is not the same as before, {self.classes_.tolist()}."
                )
            base.require_two_classes(listed, len(X))
            self.classes_ = listed
        for name, needs_all in (("class_weight", "balanced"), ("prototypes_per_class", "auto")):
            if getattr(self, name) == needs_all:
                raise ValueError(f"{name}={needs_all!r} needs all rows at once, so it needs fit.")
        codes = base.read_labels(self, y, len(X), self.classes_)[1]
        samples = self._samples(
            X, self.classes_, codes, base.read_sample_weight(sample_weight, len(X))
        )
        plan = self._plan()
        summary = samples.summarize(plan.distance, plan.missing)
        self._require_weight(summary)
        plan.solver, plan.max_iter, plan.streaming = "sgd", 1, True
        plan.rule.learns_parameter = False
        has_rows = summary.class_rows > 0
        if not first:
            self._go_on(plan, self.classes_)
            plan.seen = Summary(**self._summary)
            plan.seed += int(plan.seen.class_rows.sum())
            has_rows |= plan.seen.class_rows > 0
        plan.counts = self._requested_counts(self.classes_)
        if isinstance(self.init, str):
            plan.counts *= has_rows
        else:
            plan.init = self._given_start(plan, X.shape[1])
        self._check_same_counts(plan)
        return self._run(samples, summary, plan, self.classes_)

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
        self._require_weight(summary)
        present = summary.class_rows > 0
        base.require_two_classes(classes[present], summary.class_rows.sum())
        if self._resumes():
            if classes[present].tolist() != np.unique(self.prototype_labels_).tolist():
                raise ValueError(
                    f"warm_start needs the classes of the earlier fit, {self.classes_.tolist()}, "
                    f"but y has {classes[present].tolist()}."
                )
            self._go_on(plan, classes)
        plan = self._with_counts(plan, source, summary, classes)
        self._check_same_counts(plan)
        self.classes_ = classes[present]
        return self._run(source, summary, plan, classes)

    def _run(self, source: Source, summary: Summary, plan: Plan, classes: Array) -> Self:
        before = (self.temperature_, self.loss_curve_.tolist()) if plan.seen else None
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
        self._summary = vars(outcome.summary.of_classes(np.isin(classes, self.classes_)))
        self.temperature_ = self._calibrated_temperature(outcome, classes)
        if before:
            # A small batch says little about the temperature, so it only nudges it.
            share = min(1, len(outcome.drawn.X) / min(outcome.summary.class_rows.sum(), 1000))
            self.temperature_ = before[0] ** (1 - share) * self.temperature_**share
            self.loss_curve_ = np.array(before[1] + outcome.losses)
            self.n_iter_ = len(self.loss_curve_)
        self.solver_ = outcome.solver
        if outcome.complaint:
            warnings.warn(
                outcome.complaint, ConvergenceWarning, stacklevel=4 if plan.streaming else 5
            )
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
        elif not plan.earlier and (crowded := plan.counts > summary.class_rows).any():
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

    def _require_weight(self, summary: Summary) -> None:
        if not summary.class_rows.any():
            raise ValueError("Every row has a weight of zero, by sample_weight or class_weight.")

    def _go_on(self, plan: Plan, classes: Array) -> None:
        """Make the plan start from the fitted model."""
        state = vars(self)
        plan.earlier = Fitted(
            self.prototypes_,
            np.searchsorted(classes, self.prototype_labels_),
            self.distance_,
            dataclasses.replace(plan.rule, rates=state.get("_rates")),
            state.get("omega_", state.get("relevances_")),
            self._anchors,
        )

    def _check_same_counts(self, plan: Plan) -> None:
        if plan.earlier:
            codes, counts = np.unique(plan.earlier.labels, return_counts=True)
            if not np.array_equal(counts, plan.counts[codes]):
                raise ValueError("A fitted model cannot go on with another prototypes_per_class.")

    def _publish(self, fitted: Fitted, classes: Array, losses: list[float]) -> None:
        for stale in ("omega_", "relevances_", "mean_", "scale_", "_rates"):
            vars(self).pop(stale, None)
        self.prototypes_ = fitted.prototypes
        self.prototype_labels_ = classes[fitted.labels]
        self.distance_ = fitted.distance
        self.loss_curve_ = np.array(losses)
        self.n_iter_ = len(losses)
        self.temperature_ = 1.0
        self._anchors = fitted.anchors
        self._set_rule(fitted.rule)
        if fitted.rule.rates is not None:
            self._rates = fitted.rule.rates
        if fitted.metric is not None:
            self.mean_, self.scale_ = fitted.mean, fitted.scale
            self._set_metric(fitted.metric)

    def _calibrated_temperature(self, outcome: Outcome, classes: Array) -> float:
        drawn = outcome.drawn
        labels = np.searchsorted(self.classes_, classes)[drawn.labels]
        logits = self._by_class(drawn.X, self._logits, np.dtype(np.float64))
        doubt = 1 / (outcome.summary.weight / len(self.classes_) + 2)
        return scores.fit_temperature(
            logits, labels, drawn.weights_at(slice(None)), min(doubt, 0.25)
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "ignore"
        tags.input_tags.positive_only = getattr(vars(self).get("distance"), "_non_negative", False)
        return tags
