"""The predictions of ``prediction.py`` and ``scores.py``, as ONNX operators."""

from typing import Any

import numpy as np

from fastlvq._estimators.export import checked_rows
from fastlvq._graph import Graph


def predictions_in_graph(model: Any, graph: Graph, x: str) -> list[str]:
    """The label and the probabilities."""
    gaps = model.missing == "ignore"
    table = model.distance_._in_graph(
        graph, checked_rows(graph, x, gaps=gaps), model.prototypes_, gaps=gaps
    )
    distances = _by_class(graph, table, model)
    label = graph("Gather", model.classes_, graph.least(distances))
    nearest = graph.reduce("ReduceMin", distances, 1, keep=True)
    if model._relative_logits:
        logits = graph("Log", graph("Div", nearest, distances))
        logits = graph("Where", graph("Greater", distances, nearest), logits, 0.0)
    else:
        logits = graph("Sub", nearest, distances)
    return [label, graph("Softmax", graph("Div", logits, float(model.temperature_)), axis=1)]


def _by_class(graph: Graph, table: str, model: Any) -> str:
    """The least distance to each class; infinite for one that has no prototype yet."""
    members = [np.flatnonzero(model.prototype_labels_ == label) for label in model.classes_]
    most = max(map(len, members))
    # A class with fewer prototypes names some of them twice.
    least = graph.reduce(
        "ReduceMin", graph.columns(table, [np.resize(m, most) for m in members]), 2
    )
    return graph("Add", least, [0.0 if len(own) else np.inf for own in members])
