"""One property suite over every rule and every distance."""

import copy

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

from fastlvq import backend, distances

pytestmark = pytest.mark.kernel

N_FEATURES = 19  # more than any vector holds, and no multiple of one
LABELS = np.array([0, 1, 2, 0, 1, 2, 1])
_rng = np.random.default_rng(0)
RELEVANCES = _rng.dirichlet(np.ones(N_FEATURES))
OMEGAS = _rng.normal(size=(len(LABELS), N_FEATURES, N_FEATURES)) / N_FEATURES
BASES = np.linalg.svd(OMEGAS)[2][:, :3]


def fixed(distance, formula, **arguments):
    return distance(**arguments), lambda x, w, j: formula(x, w, **arguments)


def local(omega, groups):
    distance = distances.LocalMatrix(omega=omega, groups=groups)
    return distance, lambda x, w, j: reference.matrix(x, w, omega[groups[j]])


# A new distance needs one line here.
DISTANCES = {
    "euclidean": fixed(distances.SquaredEuclidean, reference.squared_euclidean),
    **{
        f"minkowski {p}": fixed(distances.Minkowski, reference.minkowski, p=p)
        for p in (0.5, 0.8, 1, 2, 3, 4.5, np.inf)
    },
    "cosine": fixed(distances.Cosine, reference.cosine),
    "kl": fixed(distances.KullbackLeibler, reference.kullback_leibler),
    "cauchy-schwarz": fixed(distances.CauchySchwarz, reference.cauchy_schwarz),
    "gamma 0.4": fixed(distances.Gamma, reference.gamma_divergence, gamma=0.4),
    "gamma 2": fixed(distances.Gamma, reference.gamma_divergence, gamma=2),
    "kernel": fixed(distances.GaussianKernel, reference.gaussian_kernel, sigma=2.0),
    "sobolev": fixed(distances.Sobolev, reference.sobolev, alpha=0.7),
    "lee-verleysen": fixed(distances.LeeVerleysen, reference.lee_verleysen, p=2),
    "lee-verleysen 1.3": fixed(distances.LeeVerleysen, reference.lee_verleysen, p=1.3),
    "relevance": fixed(distances.Relevance, reference.relevance, relevances=RELEVANCES),
    "matrix": fixed(distances.Matrix, reference.matrix, omega=OMEGAS[0]),
    "matrix of rank 3": fixed(distances.Matrix, reference.matrix, omega=OMEGAS[0, :3]),
    "matrix per class": local(OMEGAS[:3, :5], LABELS),
    "matrix per prototype": local(OMEGAS[:, :2], np.arange(len(LABELS))),
    "tangent": (distances.Tangent(bases=BASES), lambda x, w, j: reference.tangent(x, w, BASES[j])),
    "custom": (
        distances.Custom(lambda x, w: (x * (x - w) ** 2).sum(axis=1), lambda x, w: 2 * x * (w - x)),
        lambda x, w, j: reference.dot(x, (x - w) ** 2),
    ),
}
RULES = {
    "lvq1": {"rule": "lvq1"},
    "olvq1": {"rule": "olvq1"},
    "lvq2.1": {"rule": "lvq2.1", "window": 0.1},
    "lvq3": {"rule": "lvq3", "epsilon": 0.3},
    "competitive": {"rule": "competitive"},
    "neural gas": {"rule": "neural_gas", "sigma": 1.5},
    "glvq": {"rule": "glvq"},
    "glvq sigmoid": {"rule": "glvq", "activation": "sigmoid", "steepness": 3.0},
    "glvq softplus": {"rule": "glvq", "activation": "softplus", "steepness": 10.0},
    "rslvq": {"rule": "rslvq", "sigma": 1.5},
}
LEARNED_ARGUMENT = {
    "relevance": "relevances",
    "kernel": "sigma",
    "tangent": "bases",
    **{name: "omega" for name in DISTANCES if name.startswith("matrix")},
}

each_distance = pytest.mark.parametrize("name", DISTANCES)
each_rule = pytest.mark.parametrize("settings", RULES.values(), ids=RULES)


def problem(n_rows=70, gaps=0.0):
    """Positive values that float32 holds exactly."""
    rng = np.random.default_rng(1)
    X, W = (
        rng.uniform(0.5, 2, (n, N_FEATURES)).astype(np.float32).astype(float)
        for n in (n_rows, len(LABELS))
    )
    X[rng.random(X.shape) < gaps] = np.nan
    return X, rng.integers(3, size=n_rows), W


def all_distances(formula, X, W):
    return np.transpose([formula(X, w, j) for j, w in enumerate(W)])


def slope_along(function, point, direction, step=1e-7):
    return (function(point + step * direction) - function(point - step * direction)) / (2 * step)


@each_distance
@pytest.mark.parametrize(("dtype", "rtol"), [(np.float64, 1e-11), (np.float32, 2e-4)])
def test_search_gives_the_formula(name, dtype, rtol):
    distance, formula = DISTANCES[name]
    X, y, W = problem()
    expected = all_distances(formula, X, W)
    X, W = X.astype(dtype), W.astype(dtype)

    values = backend.pairwise(X, W, distance=distance)
    assert values.dtype == dtype
    assert_allclose(values, expected, rtol=rtol)

    ranking = np.argsort(values, axis=1, kind="stable")
    index, value = backend.nearest(X, W, distance=distance)
    assert_array_equal(index, ranking[:, 0])
    assert_array_equal(value, values.min(axis=1))
    assert_array_equal(backend.k_nearest(X, W, 4, distance=distance)[0], ranking[:, :4])
    found = backend.winners(X, y, W, LABELS, distance=distance)
    pairs = np.array([reference.winners(*row, LABELS) for row in zip(values, y, strict=True)])
    assert_array_equal(np.transpose(found[:2]), pairs)
    assert_array_equal(np.transpose(found[2:]), np.take_along_axis(values, pairs, axis=1))


@each_distance
def test_distance_gradient_matches_finite_differences(name):
    distance, formula = DISTANCES[name]
    X, _, W = problem(len(LABELS))
    expected = [
        reference.numeric_gradient(lambda w, j=j: formula(X[j], w, j), W[j]) for j in range(len(W))
    ]
    slopes = backend.distance_gradient(X, W, distance=distance)
    assert_allclose(slopes, expected, rtol=1e-5, atol=1e-7)
    single = backend.distance_gradient(X.astype("f4"), W.astype("f4"), distance=distance)
    assert_allclose(single, slopes, rtol=1e-3, atol=1e-5)


@each_distance
def test_a_sample_on_its_prototype_has_no_distance_and_no_slope(name):
    distance, W = DISTANCES[name][0], problem()[2]
    assert_allclose(np.diag(backend.pairwise(W, W, distance=distance)), 0, atol=1e-14)
    assert_allclose(backend.distance_gradient(W, W, distance=distance), 0, atol=1e-14)


def check_cost_and_gradients(name, settings, X, y, W, **options):
    distance, formula = DISTANCES[name]
    rng = np.random.default_rng(2)
    weights = rng.uniform(0, 2, len(X))

    def run(W=W, distance=distance, X=X, **changes):
        arguments = {**settings, **options, **changes}
        return backend.loss_gradient(
            X, y, W, LABELS, distance=distance, sample_weight=weights, **arguments
        )

    result = run()
    costs = [
        reference.judge(distances=row, label=label, labels=LABELS, **settings)[0]
        for row, label in zip(all_distances(formula, X, W), y, strict=True)
    ]
    assert_allclose(result.cost, weights @ costs, rtol=1e-10)

    def check(gradient, cost, point):
        for direction in rng.normal(size=(2, *np.shape(point))):
            slope = slope_along(cost, point, direction)
            assert_allclose(np.vdot(gradient, direction), slope, rtol=1e-4, atol=1e-6)

    check(result.prototypes, lambda W: run(W).cost, W)
    if argument := LEARNED_ARGUMENT.get(name):
        check(
            result.distance,
            lambda value: run(distance=copy.copy(distance).set_params(**{argument: value})).cost,
            getattr(distance, argument),
        )
    for key in settings.keys() & {"steepness", "sigma"}:
        check(result.rule, lambda value, key=key: run(**{key: value}).cost, settings[key])

    single = run(W.astype("f4"), X=X.astype("f4"))
    assert single.prototypes.dtype == np.float32
    assert_allclose(single.cost, result.cost, rtol=1e-3, atol=1e-4)
    assert_allclose(single.prototypes, result.prototypes, atol=1e-3 * abs(result.prototypes).max())


@each_distance
@each_rule
def test_cost_and_its_gradients(name, settings):
    check_cost_and_gradients(name, settings, *problem())


@pytest.mark.parametrize("name", ["relevance", "matrix", "matrix per class"])
@each_rule
def test_cost_and_its_gradients_with_missing_cells(name, settings):
    check_cost_and_gradients(name, settings, *problem(gaps=0.1), missing="ignore")


@each_distance
@each_rule
def test_steps_follow_the_rule(name, settings):
    distance, formula = DISTANCES[name]
    X, y, W = problem()
    order = [5, 3, 3] if "sigma" in settings else [5, 3, 3, 60, *range(16)]
    rate = 1e-4 if "minkowski 0" in name else 0.05  # Below p = 1 the slopes are huge.
    expected = reference.epoch(
        X, y, W, LABELS, rate=rate, distance=formula, order=order, **settings
    )
    assert (expected != W).any()
    for dtype, rtol in [(np.float64, 1e-5), (np.float32, 1e-2)]:
        moved = W.astype(dtype)
        backend.train_epoch(
            X, y, moved, LABELS, learning_rate=rate, distance=distance, order=order, **settings
        )
        assert_allclose(moved, expected, rtol=1e-6, atol=rtol * abs(expected - W).max())


@pytest.mark.parametrize("shape", [(3, 4), (40, 5), (3, 100), (70, 33)])
def test_glvq_steps_equal_the_reference_in_either_layout(shape):
    rng = np.random.default_rng(3)
    X, y = rng.normal(size=(300, shape[1])), rng.integers(3, size=300)
    W, labels, order = rng.normal(size=shape), np.arange(shape[0]) % 3, rng.permutation(300)
    expected = reference.glvq_epoch(X, y, W, labels, 0.1, order)
    backend.train_epoch(X, y, W, labels, rule="glvq", learning_rate=0.1, order=order)
    assert_allclose(W, expected, atol=1e-12)


@pytest.mark.parametrize("name", sorted(LEARNED_ARGUMENT.keys() - {"kernel", "tangent"}))
@pytest.mark.parametrize("rule", ["lvq1", "lvq3", "glvq softplus", "rslvq"])
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_metric_steps_equal_the_reference(name, rule, gaps):
    distance = copy.copy(DISTANCES[name][0])
    X, y, W = problem(gaps=gaps)

    def omegas():
        if name == "relevance":
            return np.diag(np.sqrt(distance.relevances))[None]
        return distance.omega.reshape(-1, *distance.omega.shape[-2:])

    groups = getattr(distance, "groups", 0 * LABELS)
    expected = reference.matrix_epoch(
        *(X, y, W, LABELS, omegas(), groups),
        **{"rate": 0.1, "metric_rate": 0.01, "order": range(len(X)), **RULES[rule]},
        diagonal=name == "relevance",
    )
    options = {"learning_rate": 0.1, "metric_learning_rate": 0.01, "missing": "ignore"}
    backend.train_epoch(X, y, W, LABELS, distance=distance, **options, **RULES[rule])
    assert_allclose(W, expected[0], atol=1e-11)
    assert_allclose(omegas(), expected[1], atol=1e-11)


def test_kernel_width_descends_its_logarithm():
    X, y, W = problem(1)
    distance = distances.GaussianKernel(2.0, learn_sigma=True)
    slope = backend.loss_gradient(X, y, W, LABELS, distance=distance).distance
    options = {"learning_rate": 0, "metric_learning_rate": 0.5}
    backend.train_epoch(X, y, W, LABELS, rule="glvq", distance=distance, **options)
    assert_allclose(distance.sigma, 2 * np.exp(-0.5 * 2 * slope))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("p", [0.3, 1.7, 60])
def test_powers_hold_over_the_whole_range(p, dtype):
    rng = np.random.default_rng(4)
    X = (10 ** rng.uniform(-15, 15, (100, 1)) * rng.random((100, 5))).astype(dtype)
    largest = X.max(axis=1).astype(float)
    expected = largest * [reference.minkowski(x, 0, p) for x in X / largest[:, None]]
    values = backend.pairwise(X, np.zeros((1, 5), dtype), distance=distances.Minkowski(p))
    assert_allclose(values[:, 0], expected, rtol=50 * np.finfo(dtype).eps)


def test_hamming_counts_mismatches():
    X, W = np.random.default_rng(5).integers(3, size=(2, 70, N_FEATURES))
    expected = [[reference.hamming(x, w) for w in W] for x in X]
    assert_array_equal(backend.pairwise(X, W, distance=distances.Hamming()), expected)
