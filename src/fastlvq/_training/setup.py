"""From data and a plan to a model at its start, and from a trained model back to the user."""

import dataclasses
import math

import numpy as np

from fastlvq._checks import Array, check_count, check_memory, contiguous
from fastlvq._distances.base import Distance
from fastlvq._distances.fixed import SquaredEuclidean
from fastlvq._distances.learned import Learned, Projecting, Relevance
from fastlvq._search.index import Search
from fastlvq._search.winners import find_winners
from fastlvq._training import starts
from fastlvq._training.coordinates import Coordinates
from fastlvq._training.frame import Frame, canonical_omega
from fastlvq._training.model import Model
from fastlvq._training.penalty import Penalty
from fastlvq._training.plan import Plan
from fastlvq._training.rules import KOHONEN_RULES, Rule
from fastlvq._training.samples import Samples, Source
from fastlvq._training.summary import Summary

# Starts and probabilities are estimated on a draw of about so many rows, or cells if that is less.
_DRAW_ROWS = 20_000
_DRAW_CELLS = 2**22
_DRAW_ROWS_PER_PROTOTYPE = 40
# Up to so many features, Ω is square even for fewer rows.
_ALWAYS_SQUARE = 256

TUNE = dict(rate=0.1, metric=0.01, kappa=0.5, sigma=0.25)


@dataclasses.dataclass
class Fitted:
    """A model in the user's units. ``metric`` is Ω or λ for the standardised features."""

    prototypes: Array
    labels: Array
    distance: Distance
    rule: Rule
    metric: Array | None
    mean: Array
    scale: Array
    anchors: Array


class Setup:
    """The frame, the first model and its penalty, for one plan on one set of rows."""

    def __init__(self, source: Source, summary: Summary, plan: Plan) -> None:
        self.plan, self.summary, self.source = plan, summary, source
        self.n_features = source.shape[1]
        self.labels = np.repeat(np.arange(len(plan.counts)), plan.counts)
        self.frame = Frame.of(summary, plan.distance, source.dtype, plan.standardize)
        self.drawn = self._draw()
        self.rows = self._complete_working_rows()
        self.weights = self.drawn.weights_at(slice(None))
        self._confine_to_span()

        distance = plan.distance._fit_to_spread(math.sqrt(summary.variance.sum()))
        self.fixed_distance = (
            SquaredEuclidean()
            if distance._is_metric_learner
            else distance._bind(len(self.labels), self.n_features)._in_unit(self.frame.unit)
        )
        prototypes = self._first_prototypes()
        anchors = prototypes if plan.anchors is None else self.frame.to_working(plan.anchors)
        at_rest = self._model(anchors, self._resting_distance(anchors))
        self.model = self._model(prototypes, self._first_distance(at_rest.distance))
        self.model.rule = self._first_rule()
        self.anchors = self.frame.to_user(anchors)
        self.penalty = Penalty(plan.strengths, summary.weight, *Coordinates(at_rest).of(at_rest))

    def rates(self, model: Model) -> tuple[float, float]:
        """The first rates for the prototypes and the metric, for a model of unit trace."""
        plan, name, d = self.plan, model.rule.name, self.rows.shape[1]
        rate = plan.learning_rate or {"olvq1": 0.3, "lvq2.1": 0.01}.get(name, 0.05)
        if model.distance._is_metric_learner:
            rate *= d ** TUNE["kappa"]
        else:
            rate *= starts.step_gain(self._kernel_rows(), model.prototypes, model.distance)
        if name == "glvq":
            rate *= self._typical_distances(model)[0]
        elif name == "rslvq":
            rate *= 2 * model.rule.sigma**2
        metric_rate = plan.metric_learning_rate
        if metric_rate is None:
            metric_rate = TUNE["metric"] / math.sqrt(d) * (0.1 if name in KOHONEN_RULES else 1)
            if name == "rslvq":
                metric_rate *= min(2 * model.rule.sigma**2, 1)
        return rate, metric_rate * model.distance._learns

    def fitted(self, model: Model) -> Fitted:
        frame, distance, metric = self.frame, model.distance, None
        growth = self._distance_unit
        if isinstance(distance, Learned):
            metric, factor = frame.metric_to_standard(distance)
            growth *= factor
            if isinstance(distance, Projecting):
                metric = canonical_omega(metric)
                if (n_missing := self._rank_shown(metric.shape[-2]) - metric.shape[-2]) > 0:
                    blank = np.zeros((*metric.shape[:-2], n_missing, self.n_features))
                    metric = np.concatenate([metric, blank], axis=-2)
                distance = distance._replace(rank=self.plan.distance.get_params()["rank"])
            distance = frame.metric_to_user(distance, metric)
            metric = metric.astype(frame.dtype, copy=False)
        else:
            distance = distance._in_unit(1 / frame.unit)
        rule = dataclasses.replace(model.rule, sigma=model.rule.sigma * math.sqrt(growth))
        return Fitted(
            frame.to_user(model.prototypes),
            self.labels,
            distance,
            rule,
            metric,
            frame.offset,
            frame.units / frame.unit,
            self.anchors,
        )

    @property
    def _distance_unit(self) -> float:
        return self.frame.unit ** (self.plan.distance._degree or 0)

    @property
    def _is_wide(self) -> bool:
        return self.n_features > self.summary.class_rows.sum()

    def _rank_shown(self, rank_trained: int) -> int:
        if (rank := self.plan.distance.get_params()["rank"]) is not None:
            return rank
        square = not self._is_wide or self.n_features <= _ALWAYS_SQUARE
        given = self.plan.distance.get_params()["omega"]
        return (
            np.shape(given)[-2]
            if given is not None
            else self.n_features
            if square
            else rank_trained
        )

    def _draw(self) -> Samples:
        class_rows = self.summary.class_rows
        budget = min(_DRAW_ROWS, _DRAW_CELLS // self.n_features)
        if class_rows.sum() <= budget or (
            self._is_wide and isinstance(self.plan.distance, Projecting)
        ):
            check_memory((3, *self.source.shape), np.float64, "Work space", "Use GRLVQ.")
            shares = np.ones(len(class_rows))
        else:
            wanted = np.maximum(
                budget / len(class_rows), _DRAW_ROWS_PER_PROTOTYPE * self.plan.counts
            )
            shares = np.minimum(wanted / np.maximum(class_rows, 1), 1)
        return self.source.draw(shares, self.plan.seed)

    def _complete_working_rows(self) -> Array:
        rows = self.drawn.X
        if self.summary.has_missing:
            rows = np.where(np.isnan(rows), self.summary.centroids[self.drawn.labels], rows)
        return self.frame.to_working(rows)

    def _kernel_rows(self) -> Array:
        return contiguous(self.rows, self.frame.dtype)

    def _confine_to_span(self) -> None:
        """A matrix cannot learn about directions in which no row varies, so it leaves them out."""
        whole = len(self.rows) == self.summary.class_rows.sum()
        if not (isinstance(self.plan.distance, Projecting) and whole) or self.summary.has_missing:
            return
        if not self.plan.may_use_span:
            return
        self.frame = self.frame.within_span(self.rows)
        if self.frame.basis is not None:
            self.rows = self.rows @ self.frame.basis.T
            self.source = self.drawn.with_rows(self.rows)

    def _first_prototypes(self) -> Array:
        plan = self.plan
        if not isinstance(plan.init, str):
            given = self.frame.to_working(plan.init)
            return np.maximum(given, 2 * starts.FLOOR) if plan.distance._non_negative else given
        means = self.frame.to_working(self.summary.centroids)
        rows, parts = self._kernel_rows(), []
        for code in np.flatnonzero(plan.counts):
            own = self.drawn.labels == code
            parts.append(
                starts.class_prototypes(
                    plan.init,
                    rows[own],
                    self.weights[own],
                    means[code],
                    plan.counts[code],
                    self.fixed_distance,
                    plan.seed,
                )
            )
        return np.vstack(parts)

    def _resting_distance(self, prototypes: Array) -> Distance:
        """The distance that the penalty draws towards: Euclidean, on as many axes as it has."""
        distance, (m, d) = self.plan.distance, prototypes.shape
        if isinstance(distance, Relevance):
            return Relevance(np.ones(d))._bind(m, d)
        if not isinstance(distance, Projecting):
            return self.fixed_distance
        rank = distance.rank
        if distance.omega is not None:
            rank = distance._bind(m, self.n_features, self.labels)._stack.shape[1]
        elif rank is None:
            rank = min(d, len(self.rows)) if self._is_wide and d > _ALWAYS_SQUARE else d
        elif check_count(rank, "rank") > self.n_features:
            raise ValueError(f"rank={rank} is above the data's {self.n_features} feature(s).")
        rank = min(rank, d)
        bound = distance._replace(rank=rank, omega=None)._bind(m, d, self.labels)
        axes = (
            np.eye(d)
            if rank == d
            else starts.leading_directions(self.rows, self.weights, prototypes, rank)
        )
        return bound._with_parameters(np.tile(axes, (len(bound._stack), 1)))

    def _first_distance(self, at_rest: Distance) -> Distance:
        """The resting distance, unless the user has given a metric to start from."""
        given = self.plan.distance
        if not isinstance(given, Learned) or given._values is None:
            return at_rest
        values = self.frame.metric_to_working(
            given._bind(len(self.labels), self.n_features, self.labels)
        )
        if not values.any():
            return at_rest
        if isinstance(at_rest, Projecting):
            # Turn each Ω towards the resting one, which changes no distance.
            stack = values.reshape(len(at_rest._stack), -1, values.shape[-1])
            left, _, right = np.linalg.svd(
                at_rest._stack @ stack.swapaxes(1, 2), full_matrices=False
            )
            values = (left @ right @ stack).reshape(-1, values.shape[-1])
            return at_rest._with_parameters(
                values * math.sqrt(len(values) / np.vdot(values, values))
            )
        return at_rest._with_parameters(values / values.mean())

    def _model(self, prototypes: Array, distance: Distance) -> Model:
        rule, missing = self.plan.rule, self.summary.has_missing
        return self.frame.model(prototypes, self.labels, distance, rule, missing)

    def _first_rule(self) -> Rule:
        plan, model = self.plan, self.model
        rule = dataclasses.replace(plan.rule)
        if rule.name == "olvq1":
            rule.highest_rate = plan.learning_rate or 0.3
            rule.rates = np.full(len(self.labels), rule.highest_rate)
        elif rule.name == "rslvq" and plan.sigma is None:
            rule.sigma = math.sqrt(TUNE["sigma"] * self._typical_distances(model)[1] / 2)
        elif rule.name == "rslvq":
            # The user's σ is for their units, and for a metric of unit trace.
            learned = isinstance(model.distance, Learned)
            trace = 1 / self.frame.metric_to_standard(model.distance)[1] if learned else 1
            rule.sigma = plan.sigma * math.sqrt(trace / self._distance_unit)
        return rule.checked()

    def _typical_distances(self, model: Model) -> tuple[float, float]:
        """The mean distance to the two winners, and the mean gap between those distances."""
        if np.count_nonzero(self.plan.counts) < 2:
            return 1.0, 1.0
        search = Search(model.prototypes, model.distance)
        found = find_winners(search, self._kernel_rows(), self.drawn.labels, self.labels, 1)
        correct, wrong = found.correct_distance, found.wrong_distance
        middle = float(np.average(correct + wrong, weights=self.weights)) / 2 or 1.0
        return middle, float(np.average(np.abs(correct - wrong), weights=self.weights)) or middle
