"""Per-sample steps and batch gradients, against R, NumPy and the reference."""

import runpy
from pathlib import Path
from time import perf_counter

import datasets
import numpy as np
import numpy_gradient
import pytest
import r_class
from numpy.testing import assert_allclose
from sklearn.preprocessing import scale
from table import duration, speed_row
from timing import best_times

from fastlvq import GMLVQ, LGMLVQ, backend
from fastlvq import distances as d

pytestmark = [
    pytest.mark.peers,
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]
REFERENCE = runpy.run_path(Path(__file__).parent.parent / "tests/reference.py")


def blobs(n_features, n_prototypes, n_rows=10_000):
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % 4
    X = rng.standard_normal((n_rows, n_features)) + rng.standard_normal((4, n_features))[y] / 2
    return X, y, X[:n_prototypes] / 2, y[:n_prototypes]


def beside_r(rule, problem, rate, n_steps):
    """Our call and R's seconds, once it is clear that both give the same prototypes."""
    X, y, start, labels = problem
    expected, order, seconds = r_class.train(rule, *problem, rate, n_steps)
    rates = rate if rule == "olvq1" else rate * (n_steps - np.arange(n_steps)) / n_steps

    def ours():
        prototypes = start.copy()
        backend.train_epoch(X, y, prototypes, labels, rule=rule, learning_rate=rates, order=order)
        return prototypes

    assert_allclose(ours(), expected, atol=1e-9)
    assert np.abs(expected - start).max() > 0.01
    return ours, seconds


@pytest.mark.parametrize(
    ("n_features", "n_prototypes", "n_steps"),
    [(16, 32, 1_000_000), (16, 256, 200_000), (784, 100, 10_000)],
)
def test_lvq1_against_r(n_features, n_prototypes, n_steps, rows):
    ours, theirs = beside_r("lvq1", blobs(n_features, n_prototypes), 0.03, n_steps)
    seconds = best_times(ours, {}, rounds=3)[0]
    case = f"LVQ1, {n_features} features × {n_prototypes} prototypes"
    rows.append(speed_row("steps", case, seconds / n_steps, {"R": theirs / n_steps}, 3))


@pytest.mark.parametrize("rule", ["olvq1", "lvq2.1", "lvq3"])
def test_the_other_rules_agree_with_r(rule):
    beside_r(rule, blobs(8, 16, 500), 0.3 if rule == "olvq1" else 0.03, 3000)


@pytest.mark.parametrize("name", ["GLVQ", "GMLVQ"])
def test_steps_against_the_reference(name, rows):
    X, y = datasets.load("iris")
    X, labels, order = scale(X), np.arange(3), np.random.default_rng(0).integers(150, size=7500)
    start, omega = X[::50], np.eye(4) / 2

    def ours():
        prototypes = start.copy()
        metric = {"distance": d.Matrix(omega=omega), "metric_learning_rate": 1e-3}
        settings = {"rule": "glvq", "learning_rate": 0.01, "order": order}
        backend.train_epoch(
            X, y, prototypes, labels, **settings, **metric if name == "GMLVQ" else {}
        )
        return prototypes

    def theirs():
        if name == "GLVQ":
            return REFERENCE["glvq_epoch"](X, y, start, labels, 0.01, order)
        metric = omega[None], np.zeros(3, int)
        return REFERENCE["matrix_epoch"](X, y, start, labels, *metric, "glvq", 0.01, 1e-3, order)[0]

    assert_allclose(ours(), theirs(), atol=1e-8)
    seconds, others = best_times(ours, {"NumPy": theirs}, rounds=5)
    peer = {"NumPy reference": others["NumPy"] / len(order)}
    rows.append(speed_row("steps", f"{name}, iris", seconds / len(order), peer, 100))


def batch_problem(data, kind):
    rng = np.random.default_rng(0)
    if data == "Fashion-MNIST":
        (X, y), per_class, rank = datasets.fashion_mnist("train"), 10, 40
        X = X - X.mean(axis=0)
    else:
        (X, y), per_class, rank = datasets.load(data), 4, 16
        X = scale(X)
    chosen = np.concatenate([np.flatnonzero(y == code)[:per_class] for code in np.unique(y)])
    leading = (y.max() + 1,) if kind == "LGMLVQ" else ()
    omega = rng.standard_normal((*leading, rank, X.shape[1]), X.dtype) / X.shape[1]
    distance = d.LocalMatrix(omega=omega) if leading else d.Matrix(omega=omega)
    return (X, y, X[chosen] / 2, y[chosen]), distance


@pytest.mark.parametrize(
    ("data", "kind", "target"),
    [
        ("LetterRecognition", "GMLVQ", 5),
        ("LetterRecognition", "LGMLVQ", 5),
        ("Fashion-MNIST", "GMLVQ", 1.5),
    ],
)
def test_batch_gradient(data, kind, target, compare):
    arrays, distance = batch_problem(data, kind)
    in_numpy = numpy_gradient.local_matrices if kind == "LGMLVQ" else numpy_gradient.shared_matrix

    def ours():
        return backend.loss_gradient(*arrays, distance=distance, n_jobs=1)

    peers = {"NumPy": lambda: in_numpy(*arrays, distance.omega)}
    for mine, theirs in zip(ours(), peers["NumPy"](), strict=False):
        assert np.linalg.norm(mine - theirs) < 1e-2 * np.linalg.norm(theirs)
    compare("batch gradient", f"{kind}, {data}", ours, peers, target=target, rounds=9)


@pytest.mark.parametrize(
    ("data", "kind", "copies"),
    [
        ("LetterRecognition", "LGMLVQ", 1),
        ("LetterRecognition", "LGMLVQ", 10),
        ("Fashion-MNIST", "GMLVQ", 1),
    ],
)
def test_batch_gradient_on_two_threads(data, kind, copies, compare):
    (X, y, *model), distance = batch_problem(data, kind)
    arrays = np.tile(X, (copies, 1)), np.tile(y, copies), *model

    def on(n_jobs):
        return lambda: backend.loss_gradient(*arrays, distance=distance, n_jobs=n_jobs)

    case = f"`loss_gradient`, {kind}, {len(arrays[0]):,} rows of {data}"
    compare("two threads", case, on(2), {"one thread": on(1)}, target=1.8, rounds=25)


@pytest.mark.parametrize("solver", ["lbfgs", "sgd"])
@pytest.mark.parametrize(("cls", "goal"), [(GMLVQ, 0.86), (LGMLVQ, 0.95)])
def test_time_to_accuracy(cls, goal, solver, report):
    """The quickest fit that reaches the goal, as the limit on iterations doubles."""
    X, y = datasets.load("LetterRecognition")
    train, test = datasets.splits("LetterRecognition")[0]
    for limit in 2 ** np.arange(8):
        model = cls(prototypes_per_class=5, solver=solver, max_iter=limit, random_state=0, n_jobs=1)
        start = perf_counter()
        model.fit(X[train], y[train])
        seconds = perf_counter() - start
        if (accuracy := model.score(X[test], y[test])) >= goal:
            break
    case, result = f"{cls.__name__} to {goal}, {solver}", f"{accuracy:.3f} at max_iter={limit}"
    report("time to accuracy", case, duration(seconds), result=result)
