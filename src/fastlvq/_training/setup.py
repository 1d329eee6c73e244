"""From data and a plan to a model at its start, and from a trained model back to the user."""

import dataclasses
import math

import numpy as np

from fastlvq._checks import Array, check_memory, contiguous
from fastlvq._data.frame import Frame, canonical_omega
from fastlvq._data.samples import Samples, Source
from fastlvq._data.summary import Summary
from fastlvq._distances.base import Distance
from fastlvq._distances.fixed import SquaredEuclidean
from fastlvq._distances.learned import Learned, Projecting
from fastlvq._search.index import Search
from fastlvq._search.winners import find_winners
from fastlvq._solvers.coordinates import Coordinates
from fastlvq._solvers.model import Model
from fastlvq._solvers.penalty import Penalty, Strengths
from fastlvq._starts import metric as first_metric
from fastlvq._starts import prototypes as starts
from fastlvq._training.plan import Fitted, Plan
from fastlvq._training.rules import Rule

# Starts and probabilities are estimated on a draw of about so many rows, or cells if that is less.
_DRAW_ROWS = 20_000
_DRAW_CELLS = 2**22
_DRAW_ROWS_PER_PROTOTYPE = 40
# Up to so many features, Ω is square even for fewer rows.
_ALWAYS_SQUARE = 256
# RSLVQ's first 2σ², as a share of the mean gap between the distances to the two winners.
_WIDTH_SHARE = 0.25
_OLVQ_RATE = 0.1


def draw_shares(class_rows: Array, counts: Array, n_features: int) -> Array:
    """The share of each class's rows that is enough to place its prototypes."""
    budget = min(_DRAW_ROWS, _DRAW_CELLS // n_features)
    if class_rows.sum() <= budget:
        return np.ones(len(class_rows))
    wanted = np.maximum(budget / len(class_rows), _DRAW_ROWS_PER_PROTOTYPE * counts)
    return np.minimum(wanted / np.maximum(class_rows, 1), 1)


class Setup:
    """The frame, the first model and its penalty, for one plan on one set of rows."""

    def __init__(self, source: Source, summary: Summary, plan: Plan) -> None:
        """``summary`` is that of ``source``; the plan may hold that of rows before it."""
        self.class_rows = summary.class_rows
        summary = summary if plan.seen is None else plan.seen.plus(summary)
        self.plan, self.summary, self.source = plan, summary, source
        self.n_features = source.shape[1]
        self.labels = np.repeat(np.arange(len(plan.counts)), plan.counts)
        self.frame = Frame.of(summary, plan.distance, source.dtype, plan.standardize)
        self.drawn = self._draw()
        self.rows = self._complete_working_rows()
        self.weights = self.drawn.weights_at(slice(None))
        self._confine_to_span()

        self.rank = self._rank()
        self.fixed_distance = self._fixed_distance()
        prototypes, anchors = self._first_prototypes()
        at_rest = self._model(anchors, self._resting_distance(anchors))
        self.model = self._model(prototypes, self._first_distance(at_rest.distance))
        self.model.rule = self._first_rule()
        self.anchors = self.frame.to_user(anchors)
        self.penalty = Penalty(self._strengths(), summary.weight, *Coordinates(at_rest).of(at_rest))

    def fitted(self, model: Model) -> Fitted:
        frame, distance, metric = self.frame, model.distance, None
        growth = self._distance_unit
        if isinstance(distance, Learned):
            metric, factor = frame.metric_to_standard(distance)
            growth *= factor
            if isinstance(distance, Projecting):
                metric = canonical_omega(metric)
                if (n_missing := self.rank - metric.shape[-2]) > 0:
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
            self.anchors,
            *(() if metric is None else (frame.offset, frame.units / frame.unit)),
        )

    @property
    def _distance_unit(self) -> float:
        return self.frame.unit ** (self.plan.distance._degree or 0)

    @property
    def _is_wide(self) -> bool:
        return self.n_features > self.class_rows.sum() and not self.plan.streaming

    def _strengths(self) -> Strengths:
        """Under a divergence the penalty sees roots of cells, whose variance is not one."""
        strengths = self.plan.strengths
        if not self.plan.distance._non_negative:
            return strengths
        roots = np.sqrt(self.rows)
        roots -= np.average(roots, axis=0, weights=self.weights)
        variance = float(np.average(np.square(roots).mean(axis=1), weights=self.weights))
        return dataclasses.replace(strengths, prototypes=strengths.prototypes / (variance or 1))

    def _rank(self) -> int:
        """The number of rows of the fitted Ω. Those that the data cannot fill are zero."""
        distance, d = self.plan.distance, self.n_features
        if not isinstance(distance, Projecting):
            return d
        if distance.omega is not None or distance.rank is not None:
            return distance._bind(len(self.labels), d, self.labels)._stack.shape[1]
        return min(self.rows.shape) if self._is_wide and d > _ALWAYS_SQUARE else d

    def _draw(self) -> Samples:
        shares = draw_shares(self.class_rows, self.plan.counts, self.n_features)
        if self._is_wide and isinstance(self.plan.distance, Projecting):
            check_memory((3, *self.source.shape), np.float64, "Work space", "Use GRLVQ.")
            shares[:] = 1
        return self.source.draw(shares, self.plan.seed)

    def _complete_working_rows(self) -> Array:
        rows = self.drawn.X
        if self.summary.has_missing:
            rows = np.where(np.isnan(rows), self.summary.centroids[self.drawn.labels], rows)
        return self.frame.to_working(rows)

    def kernel_rows(self) -> Array:
        return contiguous(self.rows, self.frame.dtype)

    def _confine_to_span(self) -> None:
        """A matrix cannot learn about directions in which no row varies, so it leaves them out."""
        whole = len(self.rows) == self.class_rows.sum()
        if not (isinstance(self.plan.distance, Projecting) and whole) or self.summary.has_missing:
            return
        if self.plan.streaming:
            return
        self.frame = self.frame.within_span(self.rows)
        if self.frame.basis is not None:
            self.rows = self.rows @ self.frame.basis.T
            self.source = self.drawn.with_rows(self.rows)

    def _fixed_distance(self) -> Distance:
        """The distance in working coordinates, before it has learned a metric."""
        distance, earlier = self.plan.distance, self.plan.earlier
        if distance._is_metric_learner:
            return SquaredEuclidean()
        if earlier and distance._learns and type(earlier.distance) is type(distance):
            distance = earlier.distance
        distance = distance._fit_to_spread(math.sqrt(self.summary.variance.sum()))
        return distance._bind(len(self.labels), self.n_features)._in_unit(self.frame.unit)

    def _first_prototypes(self) -> tuple[Array, Array]:
        """Where the prototypes start, and where they started before any training."""
        plan, earlier, frame = self.plan, self.plan.earlier, self.frame
        anchors = np.empty((len(self.labels), self.rows.shape[1]))
        known = np.isin(self.labels, earlier.labels if earlier else [])
        if isinstance(plan.init, str):
            means, rows = frame.to_working(self.summary.centroids), self.kernel_rows()
            for code in np.unique(self.labels[~known]):
                own = self.drawn.labels == code
                anchors[self.labels == code] = starts.class_prototypes(
                    *(plan.init, rows[own], self.weights[own], means[code], plan.counts[code]),
                    self.fixed_distance,
                    plan.seed,
                )
        else:
            anchors[:] = frame.to_working(plan.init)
        prototypes = anchors.copy()
        if earlier:
            anchors[known] = frame.to_working(earlier.anchors)
            prototypes[known] = frame.to_working(earlier.prototypes)
        if plan.distance._non_negative:
            np.maximum(prototypes, 2 * starts.FLOOR, out=prototypes)
        return prototypes, anchors

    def _resting_distance(self, anchors: Array) -> Distance:
        if not isinstance(distance := self.plan.distance, Learned):
            return self.fixed_distance
        return first_metric.resting_metric(
            distance, self.rank, self.rows, self.weights, anchors, self.labels
        )

    def _first_distance(self, at_rest: Distance) -> Distance:
        """The resting distance, unless an earlier fit or the user has a metric to start from."""
        given, earlier, frame = self.plan.distance, self.plan.earlier, self.frame
        if not (isinstance(given, Learned) and isinstance(at_rest, Learned)):
            return at_rest
        if earlier:
            values = first_metric.carried_over(earlier, at_rest, self.labels, frame.varies)
        elif given._values is not None:
            bound = given._bind(len(self.labels), self.n_features, self.labels)
            values = frame.metric_from_user(bound)
        else:
            return at_rest
        return first_metric.aligned_with(at_rest, values, frame.basis)

    def _model(self, prototypes: Array, distance: Distance) -> Model:
        rule, missing = self.plan.rule, self.summary.has_missing
        return self.frame.model(prototypes, self.labels, distance, rule, missing)

    def _first_rule(self) -> Rule:
        plan, model = self.plan, self.model
        rule = dataclasses.replace(plan.rule)
        rule.steepness *= float(plan.counts[plan.counts > 0].mean()) ** plan.steepness_growth
        if rule.name == "olvq1":
            rule.highest_rate = plan.learning_rate or _OLVQ_RATE
            rule.rates = np.full(len(self.labels), rule.highest_rate)
            if plan.earlier and plan.earlier.rule.rates is not None:
                rule.rates[np.isin(self.labels, plan.earlier.labels)] = plan.earlier.rule.rates
        elif rule.name == "rslvq" and plan.sigma is None:
            rule.sigma = math.sqrt(_WIDTH_SHARE * self.typical_distances(model)[1] / 2)
        elif plan.sigma is not None:
            # The user's σ is for their units, and for a metric of unit trace.
            trace = 1.0
            if isinstance(model.distance, Learned):
                trace /= self.frame.metric_to_standard(model.distance)[1]
            rule.sigma = plan.sigma * math.sqrt(trace / self._distance_unit)
        return rule.checked()

    def error(self, model: Model) -> float:
        """The weighted share of the drawn rows that a model gets wrong."""
        search = Search(model.prototypes, model.distance._for_ranking())
        nearest = search.nearest(self.kernel_rows(), n_jobs=self.drawn.n_jobs)[0]
        return float(np.average(self.labels[nearest] != self.drawn.labels, weights=self.weights))

    def typical_distances(self, model: Model) -> tuple[float, float]:
        """The mean distance to the two winners, and the mean gap between those distances."""
        if np.count_nonzero(self.plan.counts) < 2:
            return 1.0, 1.0
        search = Search(model.prototypes, model.distance)
        found = find_winners(search, self.kernel_rows(), self.drawn.labels, self.labels, 1)
        correct, wrong = found.correct_distance, found.wrong_distance
        middle = float(np.average(correct + wrong, weights=self.weights)) / 2 or 1.0
        return middle, float(np.average(np.abs(correct - wrong), weights=self.weights)) or middle
