"""Per-sample training: epochs, the schedule of the rates, and stopping."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from fastlvq._checks import Array
from fastlvq._data.samples import Samples
from fastlvq._distances.learned import Learned, Relevance
from fastlvq._solvers.coordinates import Coordinates
from fastlvq._solvers.model import Model
from fastlvq._solvers.penalty import Penalty
from fastlvq._solvers.steps import Stepper
from fastlvq._starts.prototypes import step_gain
from fastlvq._training.plan import RULE_PARAMETER_RANGE, Report
from fastlvq._training.rules import KOHONEN_RULES
from fastlvq._training.setup import Setup

_RATE, _METRIC_RATE = 0.05, 0.01
# Kohonen's rules drift without end, so their default rates add up to at most so much: for each
# prototype, and for the metric.
_TRAVEL, _METRIC_TRAVEL = 10.0, 1.0
# The rates of a stream begin to fall after so many rows for each prototype.
_CALM_ROWS = 100


def scheduled(schedule: str, progress: Array) -> Array:
    """The share of the first rate that is left, as ``progress`` goes from 0 to 1."""
    if schedule == "linear":
        return np.maximum(1 - progress, 0)
    return 1 / (1 + 99 * progress) if schedule == "inverse" else np.ones_like(progress)


def with_unit_trace(model: Model) -> Model:
    """The same classifier with a metric of mean trace one."""
    distance = model.distance
    if not isinstance(distance, Learned):
        return model
    values = distance._values.astype(np.float64)
    if isinstance(distance, Relevance):
        trace = float(values.sum())
        values = values / trace
    else:
        trace = float(np.square(values).sum(axis=(-2, -1)).mean())
        values = values / math.sqrt(trace)
    rule = dataclasses.replace(model.rule, sigma=model.rule.sigma * math.sqrt(1 / trace))
    distance = distance._with_parameters(values)
    return dataclasses.replace(model, distance=distance, rule=rule)


def _first_rates(setup: Setup, model: Model, n_steps: int) -> tuple[float, float]:
    """The rates for the prototypes and the metric, for a model of unit trace."""
    plan, rule, (m, d) = setup.plan, model.rule, model.prototypes.shape
    rate, learns_metric = plan.learning_rate, model.distance._is_metric_learner
    if rule.name == "olvq1":
        rate = rule.highest_rate
    elif rate is None and rule.name in KOHONEN_RULES:
        # A metric of unit trace slows a step by about d, of which the gain below makes up √d.
        travel = _TRAVEL * _weight_ratio(setup) * (math.sqrt(d) if learns_metric else 1)
        rate = min(_RATE, travel * m / n_steps)
    elif rate is None:
        rate = _RATE
    if learns_metric:
        rate *= math.sqrt(d)
    else:
        rate *= step_gain(setup.kernel_rows(), model.prototypes, model.distance)
    if rule.name == "glvq":
        rate *= setup.typical_distances(model)[0]
    elif rule.name == "rslvq":
        rate *= 2 * rule.sigma**2
    metric_rate = plan.metric_learning_rate
    if metric_rate is None:
        metric_rate = _METRIC_RATE / math.sqrt(d)
        if rule.name in KOHONEN_RULES:
            metric_rate = min(metric_rate, _METRIC_TRAVEL / n_steps)
        if rule.name == "rslvq":
            metric_rate *= min(2 * rule.sigma**2, 1)
    if plan.streaming and plan.schedule != "constant" and rule.name != "olvq1":
        # A stream has no end to count down to.
        calm = 1 / math.sqrt(1 + (setup.summary.class_rows.sum() - n_steps / 2) / (_CALM_ROWS * m))
        rate, metric_rate = rate * calm, metric_rate * calm
    return rate, metric_rate * model.distance._learns


def _weight_ratio(setup: Setup) -> float:
    """How much more seldom the rows of the lightest class are shown, up to ten times."""
    rows, totals = setup.summary.class_rows, setup.summary.class_weights
    weights = totals[rows > 0] / rows[rows > 0]
    return min(float(weights.max() / weights.min()), 10.0)


def descend(setup: Setup, n_epochs: int, report: Report) -> Model:
    """The last epoch's model; for Kohonen's rules at their default rate, that of the best epoch.

    They minimise no cost, and where many rows are misclassified they get worse with time.
    """
    plan = setup.plan
    keeps_best = plan.rule.name in KOHONEN_RULES and not (plan.learning_rate or plan.streaming)
    kept, least_error = setup.model, math.inf
    for model, cost, change in _epochs(setup, n_epochs):
        if report(lambda: model, cost):  # noqa: B023
            return model
        error = setup.error(model) if keeps_best else 0.0
        if error <= least_error:
            kept, least_error = model, error
        if change < plan.tol or (keeps_best and _has_left_the_data(model, setup)):
            break
    return kept


def _has_left_the_data(model: Model, setup: Setup) -> bool:
    return bool(np.abs(model.prototypes).max() > 10 * np.abs(setup.rows).max())


def _epochs(setup: Setup, n_epochs: int) -> Iterator[tuple[Model, float, float]]:
    """After each epoch: the model, the mean cost, and the largest change of any number."""
    samples, plan, penalty = setup.source, setup.plan, setup.penalty
    assert isinstance(samples, Samples)
    n, model = samples.shape[0], with_unit_trace(setup.model)
    rates = _first_rates(setup, model, n * n_epochs)
    mean_weight = setup.summary.weight / (setup.summary.class_rows.sum() if plan.streaming else n)
    rng = np.random.default_rng(plan.seed) if plan.shuffle else None
    schedule = "constant" if model.rule.name == "olvq1" or plan.streaming else plan.schedule
    coordinates = Coordinates(model)
    stepper = Stepper(samples, model)
    size = _identity_size(model, penalty)
    n_steps, log_factor = 0, 0.0
    for _ in range(n_epochs):
        before, travelled = model, 0.0
        stepper.cost = stepper.rule_gradient = 0.0
        for order in samples.epoch(rng, mean_weight):
            left = scheduled(schedule, (n_steps + np.arange(len(order))) / (n * n_epochs))
            stepper.step(order, rates[0] * left, rates[1] * left)
            n_steps += len(order)
            travelled += float(left.sum())
        model = stepper.model()
        if model.rule.learns_parameter:
            reach = math.log(RULE_PARAMETER_RANGE)
            step = np.clip(stepper.rule_gradient / n, -0.25, 0.25) * travelled / n
            log_factor = float(np.clip(log_factor - step, -reach, reach))
        if model.rule.learns_parameter or any(dataclasses.astuple(penalty.strengths)):
            prototypes, metric = coordinates.of(model)
            prototypes, metric = penalty.relaxed(
                prototypes, metric * size, rates[0] * travelled, rates[1] * travelled * size**2
            )
            model = with_unit_trace(coordinates.to_model(prototypes, metric / size, log_factor))
            model.load_into(stepper.sweep)
        yield model, stepper.cost / n, _change(before, model)


def _identity_size(model: Model, penalty: Penalty) -> float:
    """The size that the penalty measures a metric at, over the size that steps keep it at."""
    if not model.distance._is_metric_learner:
        return 1.0
    return math.sqrt(np.square(penalty.metric).sum() / len(penalty.metric))


def _change(before: Model, after: Model) -> float:
    moved = np.abs(after.prototypes - before.prototypes).max()
    bent = np.abs(after.distance._parameters() - before.distance._parameters()).max(initial=0)
    return float(max(moved, bent))
