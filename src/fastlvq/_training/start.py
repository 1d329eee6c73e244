"""The model that training starts from, and the penalty that holds it near there."""

import dataclasses

import numpy as np

from fastlvq._checks import Array
from fastlvq._data.frame import WorkingRows
from fastlvq._distances.base import Distance, Earlier
from fastlvq._model import Model
from fastlvq._rules.base import Start
from fastlvq._solvers.penalty import Penalty
from fastlvq._solvers.problem import Problem, winner_distances
from fastlvq._sources.samples import Source
from fastlvq._starts.prototypes import class_prototypes
from fastlvq._training.settings import Settings


def start(source: Source, data: WorkingRows, settings: Settings) -> tuple[Problem, Array]:
    """The problem, and in the user's units, where the prototypes were before any training."""
    given, counts, frame = settings.distance, settings.counts, data.frame
    labels = np.repeat(np.arange(len(counts)), counts)
    earlier_labels, attributes = settings.earlier or (np.empty(0), {})
    if attributes and not np.array_equal(
        attributes["_given_parameters"], given._given_parameters()
    ):
        # The user has given the distance another start, which replaces what it has learned.
        attributes = {name: value for name, value in attributes.items() if name != "distance_"}
    earlier = Earlier(attributes, np.isin(labels, earlier_labels))
    anchors = _new_prototypes(
        data, settings, labels, earlier, given._unlearned(data, labels, earlier)
    )
    prototypes = anchors.copy()
    if attributes:
        anchors[earlier.known] = frame.to_working(attributes["_anchors"])
        prototypes[earlier.known] = frame.to_working(attributes["prototypes_"])

    def model_of(prototypes: Array, distance: Distance) -> Model:
        missing = data.summary.has_missing
        return Model.in_frame(frame, prototypes, labels, distance, settings.rule, missing)

    initial = model_of(anchors, given._initial(data, anchors, labels, earlier))
    distance = given._started(initial.distance, data, labels, earlier)
    model = model_of(given._trainable(prototypes), distance)
    rule = settings.rule.started(
        Start(
            labels,
            lambda: winner_distances(model, data),
            given._steepness(float(counts[counts > 0].mean())),
            1 / distance._growth(frame),
            *earlier,
        )
    )
    penalty = Penalty(initial, settings.strengths, data)
    problem = Problem(source, data, dataclasses.replace(model, rule=rule), penalty)
    return problem, frame.to_user(anchors)


def _new_prototypes(
    data: WorkingRows, settings: Settings, labels: Array, earlier: Earlier, distance: Distance
) -> Array:
    """Working prototypes. Those that an earlier fit has placed are left empty."""
    if not isinstance(settings.init, str):
        return data.frame.to_working(settings.init)
    prototypes = np.empty((len(labels), data.rows.shape[1]))
    means = data.frame.to_working(data.summary.centroids)
    for code in np.unique(labels[~earlier.known]):
        own = data.labels == code
        prototypes[labels == code] = class_prototypes(
            settings.init,
            data.kernel_rows[own],
            data.weights[own],
            means[code],
            int(settings.counts[code]),
            distance,
            settings.options.seed,
        )
    return prototypes
