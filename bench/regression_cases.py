"""What the regression check times: every backend call, on each of its distinct paths.

A case is a function that makes the call, and the yardsticks that the call's speed follows. Calls
take about a millisecond and stay in the caches, so that many tries fit into a quiet moment.
"""

import numpy as np
from timing import repeated

from fastlvq import backend
from fastlvq import distances as d

VECTOR, MIXED, CALLS = ("vector",), ("vector", "clock"), ("interpreter", "clock")


def problem(n_rows, n_features, n_prototypes, dtype=np.float32):
    """Rows, their labels, prototypes and theirs. All cells are positive."""
    rng = np.random.default_rng(0)
    X, prototypes = (
        np.exp(rng.standard_normal((n, n_features), dtype) / 4) for n in (n_rows, n_prototypes)
    )
    return X, np.arange(n_rows) % 4, prototypes, np.arange(n_prototypes) % 4


def search(name, shape, *arguments, distance=None):
    def make():
        X, _, prototypes, _ = problem(*shape)
        return lambda: getattr(backend, name)(
            X, prototypes, *arguments, distance=distance, n_jobs=1
        )

    return make


def labelled(name, shape, **options):
    def make():
        arrays = problem(*shape)
        return lambda: getattr(backend, name)(*arrays, n_jobs=1, **options)

    return make


def epoch(rule, shape, make_distance=lambda: None, **options):
    def make():
        X, y, prototypes, labels = problem(*shape)
        settings = {"rule": rule, "learning_rate": 1e-3, **options}
        return lambda: backend.train_epoch(
            X, y, prototypes.copy(), labels, distance=make_distance(), **settings
        )

    return make


def slopes():
    X = problem(4000, 64, 1)[0]
    return lambda: backend.distance_gradient(X, X[:1], distance=d.Minkowski(3))


def one_row():
    X, _, prototypes, _ = problem(1, 16, 32)
    index = backend.PrototypeIndex(prototypes)
    return repeated(lambda: index.nearest(X), 500)


CASES = {
    "nearest, 3 features": (search("nearest", (60_000, 3, 96)), VECTOR),
    "nearest, 16 features": (search("nearest", (16_000, 16, 256)), VECTOR),
    "nearest, 128 features": (search("nearest", (2000, 128, 512)), VECTOR),
    "nearest, float64": (search("nearest", (1500, 128, 512, np.float64)), VECTOR),
    "nearest, Minkowski": (search("nearest", (3000, 64, 128), distance=d.Minkowski(1)), VECTOR),
    "nearest, Kullback-Leibler": (
        search("nearest", (4000, 64, 256), distance=d.KullbackLeibler()),
        MIXED,
    ),
    "k_nearest": (search("k_nearest", (1000, 32, 4000), 5), MIXED),
    "pairwise": (search("pairwise", (1500, 128, 128)), VECTOR),
    "winners": (labelled("winners", (4000, 64, 64)), MIXED),
    "distance_gradient": (slopes, MIXED),
    "loss_gradient, GLVQ": (labelled("loss_gradient", (8000, 32, 64)), MIXED),
    "loss_gradient, GMLVQ": (labelled("loss_gradient", (4000, 64, 16), distance=d.Matrix()), MIXED),
    "loss_gradient, LGMLVQ": (
        labelled("loss_gradient", (2000, 64, 16), distance=d.LocalMatrix()),
        MIXED,
    ),
    "loss_gradient, RSLVQ": (labelled("loss_gradient", (3000, 32, 16), rule="rslvq"), MIXED),
    "train_epoch, LVQ1": (epoch("lvq1", (10_000, 16, 64)), MIXED),
    "train_epoch, GLVQ": (epoch("glvq", (4000, 64, 32)), MIXED),
    "train_epoch, GMLVQ": (
        epoch("glvq", (2000, 32, 4), d.Matrix, metric_learning_rate=1e-3),
        MIXED,
    ),
    "PrototypeIndex.nearest, one row": (one_row, CALLS),
}
