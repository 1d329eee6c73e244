"""Every backend call, over shapes around the SIMD widths, layouts, dtypes and bad arguments."""

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastlvq import backend
from fastlvq import distances as d

pytestmark = pytest.mark.kernel


def misaligned(array):
    twin = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    twin[...] = array
    return twin


def read_only(array):
    return np.broadcast_to(array, array.shape)


WRITABLE_LAYOUTS = [
    np.copy,
    np.asfortranarray,
    misaligned,
    lambda array: array[::-1].copy()[::-1],
    lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    lambda array: array.astype(array.dtype.newbyteorder()),
]
layouts = st.sampled_from([*WRITABLE_LAYOUTS, read_only])
sizes = st.sampled_from([1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 47, 48, 49, 63, 64, 65])


def some_distance(kind, n_prototypes, n_features, rng):
    """A distance, and its formula for a sample and prototype number j."""
    weights = rng.uniform(0.1, 1, n_features)
    omegas = rng.normal(size=(n_prototypes, rng.integers(1, n_features + 1), n_features))
    return [
        (None, lambda x, w, j: reference.squared_euclidean(x, w)),
        (d.Minkowski(1), lambda x, w, j: reference.minkowski(x, w, 1)),
        (d.Minkowski(2.5), lambda x, w, j: reference.minkowski(x, w, 2.5)),
        (d.KullbackLeibler(), lambda x, w, j: reference.kullback_leibler(x, w)),
        (d.Sobolev(0.5), lambda x, w, j: reference.sobolev(x, w, 0.5)),
        (d.Relevance(weights), lambda x, w, j: reference.relevance(x, w, weights)),
        (d.Matrix(omega=omegas[0]), lambda x, w, j: reference.matrix(x, w, omegas[0])),
        (
            d.LocalMatrix(per="prototype", omega=omegas),
            lambda x, w, j: reference.matrix(x, w, omegas[j]),
        ),
    ][kind]


class Problem:
    """Clean arrays, and ``given``: the same values in any layout."""

    def __init__(self, shape, dtypes, kind, seed, forms):
        (n, n_features, m), rng = shape, np.random.default_rng(seed)
        m += 1
        self.X = rng.uniform(1, 100, (n, n_features)).astype(dtypes[0])
        self.W = rng.uniform(1, 100, (m, n_features)).astype(dtypes[1])
        self.labels = (np.arange(m) % 3 * 7).astype(dtypes[2])
        self.y = rng.choice(self.labels, n)
        self.clean = self.X, self.y, self.W, self.labels
        self.given = [form(array) for form, array in zip(forms, self.clean, strict=True)]
        self.distance, self.formula = some_distance(kind, m, n_features, rng)
        self.rtol = 1e-3 if dtypes[:2] == ("f4", "f4") else 1e-9

    def expected(self):
        X, W = self.X.astype(float), self.W.astype(float)
        return np.transpose([self.formula(X, w, j) for j, w in enumerate(W)])


problems = st.builds(
    Problem,
    st.tuples(sizes, sizes, sizes),
    st.tuples(
        st.sampled_from(["f4", "f4", "f8", "f2", "i8", "u1"]),
        st.sampled_from(["f4", "f8"]),
        st.sampled_from(["i8", "i4", "u1"]),
    ),
    st.integers(0, 7),
    st.integers(0, 1000),
    st.tuples(layouts, layouts, layouts, layouts),
)


@given(problems, st.integers(0, 100))
def test_searches(p, k):
    (X, y, W, labels), options = p.given, {"distance": p.distance}
    values, expected = backend.pairwise(X, W, **options), p.expected()
    assert_allclose(values, expected, rtol=p.rtol, atol=p.rtol * expected.mean() / 100)
    ranking = np.argsort(values, axis=1, kind="stable")[:, : 1 + k % len(W)]
    ranked = np.take_along_axis(values, ranking, axis=1)
    for search in (backend.PrototypeIndex(W, **options).nearest, None):
        found = search(X) if search else backend.nearest(X, W, **options)
        assert_array_equal(found, (ranking[:, 0], ranked[:, 0]))
    assert_array_equal(backend.k_nearest(X, W, ranking.shape[1], **options), (ranking, ranked))
    pairs = [reference.winners(row, label, labels) for row, label in zip(values, y, strict=True)]
    assert_array_equal(np.transpose(backend.winners(X, y, W, labels, **options)[:2]), pairs)


@given(problems)
def test_distance_gradient(p):
    if isinstance(p.distance, d.LocalMatrix):
        p.distance = d.Matrix(omega=p.distance.omega[0])
    slopes = backend.distance_gradient(p.given[0], p.given[2][:1], distance=p.distance)
    x, w = p.X[-1].astype(float), p.W[0]
    expected = reference.numeric_gradient(lambda w: p.formula(x, w, 0), w, step=1e-5)
    assert slopes.shape == p.X.shape
    assert_allclose(slopes[-1], expected, atol=2e-3 * np.abs(expected).max())


@given(problems)
def test_loss_gradient(p):
    result = backend.loss_gradient(*p.given, distance=p.distance)
    rows = zip(p.expected(), p.y, strict=True)
    cost = sum(reference.judge("glvq", row, label, p.labels)[0] for row, label in rows)
    assert_allclose(result.cost, cost, atol=10 * p.rtol * len(p.X))
    clean = backend.loss_gradient(*p.clean, distance=p.distance)
    assert_array_equal(result.prototypes, clean.prototypes)
    assert_array_equal(result.distance, clean.distance)


@given(
    problems,
    st.sampled_from(["lvq1", "olvq1", "lvq2.1", "lvq3", "glvq", "rslvq", "competitive"]),
    st.sampled_from(WRITABLE_LAYOUTS),
    layouts,
)
def test_train_epoch(p, rule, prototype_form, order_form):
    order = np.random.default_rng(0).integers(len(p.X), size=20)
    options = {"rule": rule, "learning_rate": 1e-5, "distance": p.distance}
    (X, y, _, labels), moved, expected = p.given, prototype_form(p.W), p.W.copy()
    cost = backend.train_epoch(X, y, moved, labels, order=order_form(order), **options)
    assert cost == backend.train_epoch(p.X[order], p.y[order], expected, p.labels, **options)
    assert_array_equal(moved, expected)
    assert_array_equal(X, p.X)


GOOD = {
    "X": np.arange(12.0).reshape(4, 3),
    "y": [0, 1, 0, 1],
    "prototypes": np.array([[1.0, 2, 3], [7, 7, 7]]),
    "prototype_labels": [0, 1],
}
CALLS = {
    "nearest": {},
    "k_nearest": {"k": 1},
    "pairwise": {},
    "distance_gradient": {"prototypes": GOOD["prototypes"][:1]},
    "winners": {},
    "loss_gradient": {},
    "train_epoch": {"rule": "glvq", "learning_rate": 0.1},
}
LABELLED = ("winners", "loss_gradient", "train_epoch")
FAULTS = [
    (CALLS, {"X": np.ones((4, 2))}, "2 features, but the prototypes have 3"),
    (CALLS, {"X": np.ones(3)}, "shape"),
    (CALLS, {"X": np.ones((4, 3, 1))}, "shape"),
    (CALLS, {"X": np.ones((4, 3), complex)}, "real numbers"),
    (CALLS, {"X": np.full((4, 3), "1")}, "real numbers"),
    (CALLS, {"prototypes": np.ones((0, 3))}, "prototypes, got 0"),
    (CALLS, {"distance": "l1"}, "fastlvq.distances"),
    (CALLS, {"distance": d.Relevance([1, 1])}, r"shape \(3,\)"),
    (CALLS, {"distance": d.Matrix(omega=np.eye(4))}, "omega must have shape"),
    (CALLS, {"distance": d.LocalMatrix(omega=np.ones((1, 3, 3)), groups=[0, 1])}, "groups"),
    (["k_nearest"], {"k": 0}, "k must be"),
    (["k_nearest"], {"k": 3}, "k=3"),
    (["distance_gradient"], {"prototypes": np.ones((2, 3))}, "needs 4 prototypes or 1"),
    (LABELLED, {"y": [0, 1, 0]}, r"y must have shape \(4,\)"),
    (LABELLED, {"y": [0.0, 1, 0, 1]}, "integers"),
    (LABELLED, {"y": [0, 1, 0, 2]}, "class 2 of row 3"),
    (LABELLED, {"y": [0, -(2**62), 0, 1]}, "of row 1"),
    (LABELLED, {"prototype_labels": [0]}, "prototype_labels must have shape"),
    (LABELLED, {"prototype_labels": [1, 1]}, "at least 2 classes"),
    (LABELLED[1:], {"rule": "lvq4"}, "rule must be one of"),
    (LABELLED[1:], {"sample_weight": [1, 1]}, "sample_weight"),
    (LABELLED[1:], {"sample_weight": [1, 1, -1, 1]}, "at position 2"),
    (["train_epoch"], {"order": [0, 4]}, "from 0 to 3"),
    (["train_epoch"], {"order": [-1]}, "from 0 to 3"),
    (["train_epoch"], {"order": [True, False]}, "row numbers"),
    (["train_epoch"], {"learning_rate": [0.1, 0.1]}, "learning_rate"),
    (["train_epoch"], {"learning_rate": 1e300}, "diverged"),
    (["train_epoch"], {"metric_learning_rate": 0.1}, "learns nothing"),
    (["train_epoch"], {"prototypes": read_only(GOOD["prototypes"])}, "writable"),
    (["train_epoch"], {"prototypes": np.ones((2, 3), int)}, "float32 or float64"),
    (["train_epoch"], {"rule": "olvq1", "prototype_rates": np.ones(1)}, "prototype_rates"),
]


@pytest.mark.parametrize(
    ("name", "fault", "cause"), [(name, *rest) for names, *rest in FAULTS for name in names]
)
def test_a_bad_argument_is_named_and_changes_nothing(name, fault, cause):
    arrays = GOOD if name in LABELLED else {key: GOOD[key] for key in ("X", "prototypes")}
    arguments = arrays | {"prototypes": GOOD["prototypes"].copy()} | CALLS[name] | fault
    before = arguments["prototypes"].copy()
    with pytest.raises(ValueError, match=cause):
        getattr(backend, name)(**arguments)
    assert_array_equal(arguments["prototypes"], before)


def test_no_rows_give_empty_answers():
    X, y, W, labels = np.empty((0, 3)), np.empty(0, int), GOOD["prototypes"].copy(), [0, 1]
    assert backend.k_nearest(X, W, 2)[0].shape == backend.pairwise(X, W).shape == (0, 2)
    assert backend.winners(X, y, W, labels).wrong.shape == backend.nearest(X, W)[0].shape == (0,)
    assert backend.distance_gradient(X, W[:1]).shape == (0, 3)
    assert backend.loss_gradient(X, y, W, labels).cost == 0
    assert backend.train_epoch(X, y, W, labels, rule="glvq", learning_rate=0.1) == 0
