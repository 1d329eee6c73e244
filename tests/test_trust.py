"""What a model says is true: its importances, its prototypes and its risks."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, load_digits, load_wine, make_circles
from sklearn.feature_selection import RFE
from sklearn.metrics import log_loss
from subjects import X, blobs, each_subject, y

from fastlvq import GLVQ, GMLVQ, GRLVQ, LGMLVQ, RSLVQ, RelationalGLVQ, RelevanceRBF
from fastlvq._core.statistics.feature_tests import informative_features
from fastlvq._fitting.calibration import LinkLogits, cost
from fastlvq._fitting.link import Link
from fastlvq._input import samples

each_metric = pytest.mark.parametrize("cls", [GRLVQ, GMLVQ, LGMLVQ])
each_solver = pytest.mark.parametrize("solver", ["lbfgs", "sgd"])
WINE, KINDS = load_wine(return_X_y=True)
TUMOURS, BENIGN = load_breast_cancer(return_X_y=True)


def with_noise(rows, copies=4):
    rng = np.random.default_rng(0)
    return np.hstack([rows, *(rng.permuted(rows, axis=0) for _ in range(copies))])


def gaussians(sizes, shift, seed=0):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(seed).standard_normal((len(labels), len(shift)))
    return noise + labels[:, None] * np.asarray(shift), labels


@each_metric
@each_solver
def test_noise_earns_no_relevance(cls, solver):
    rows = with_noise(WINE)
    model = cls(solver=solver, random_state=0).fit(rows[::2], KINDS[::2])
    assert model.feature_importances_[13:].sum() < 0.02
    assert np.mean(model.relevances_[..., 13:] == 0) > 0.9
    assert model.score(rows[1::2], KINDS[1::2]) > 0.93
    verdicts = np.atleast_2d(model.relevances_ > 0)
    assert (verdicts == verdicts[0]).all()
    # A stream keeps that verdict.
    model.set_params(solver="sgd").partial_fit(rows[1::2], KINDS[1::2])
    assert_array_equal(np.atleast_2d(model.relevances_ > 0), verdicts)


def test_missing_cells_do_not_pass_for_signal():
    rows = with_noise(WINE)
    rows[np.random.default_rng(1).random(rows.shape) < 0.3] = np.nan
    assert GMLVQ(missing="ignore").fit(rows, KINDS).feature_importances_[13:].sum() < 0.02


@pytest.mark.parametrize("pattern", ["xor", "rings", "chequers", "suppressor"])
def test_features_that_matter_only_together_are_kept(pattern):
    rng = np.random.default_rng(0)
    pair = rng.uniform(-2, 2, (800, 2))
    labels = {
        "xor": pair.prod(axis=1) > 0,
        "rings": np.hypot(*pair.T) > 1.6,
        "chequers": np.floor(pair).sum(axis=1) % 2 == 0,
        "suppressor": pair[:, 0] > 0,
    }[pattern].astype(int)
    if pattern == "suppressor":
        pair = np.c_[pair[:, 0] + 40 * pair[:, 1], pair[:, 1]]
    plain = labels + rng.normal(size=800)
    rows = np.c_[pair, plain, rng.normal(size=(800, 20))]
    kept = informative_features(rows, labels, np.ones(800))
    assert kept[:3].all()
    assert kept[3:].sum() <= 1


def test_no_feature_is_singled_out_of_pure_noise():
    rng = np.random.default_rng(0)
    tables = (rng.exponential(size=(200, 30)) for _ in range(40))
    narrowed = [not informative_features(t, np.arange(200) % 3, np.ones(200)).all() for t in tables]
    assert sum(narrowed) <= 2


def test_the_plain_method_has_no_safeguard():
    rows = with_noise(TUMOURS[:, :5])
    model = GMLVQ(select_features=False, bound_prototypes=False, fit_biases=False).fit(rows, BENIGN)
    assert model.relevances_.all()
    assert not model.biases_.any()


@pytest.mark.parametrize("cls", [GLVQ, GRLVQ, GMLVQ, LGMLVQ, RSLVQ, RelevanceRBF])
def test_importances_follow_what_shuffling_a_feature_costs(cls):
    rows, labels = gaussians((900, 600), [0.6, 2, 0, 1.2])
    model, rng = cls(random_state=0).fit(rows, labels), np.random.default_rng(0)
    costs = []
    for j in range(4):
        shuffled = rows.copy()
        rng.shuffle(shuffled[:, j])
        costs.append(log_loss(labels, model.predict_proba(shuffled)))
    assert_array_equal(model.feature_importances_.argsort(), np.argsort(costs))
    assert_allclose(model.feature_importances_.sum(), 1)
    # With independent features, each holds its part of the squared shift.
    assert_allclose(model.feature_importances_, np.array([0.36, 4, 0, 1.44]) / 5.8, atol=0.15)


def test_the_parts_of_a_networks_margin_sum_to_its_log_odds():
    model, rows = RelevanceRBF(random_state=0).fit(WINE, KINDS), np.r_[WINE, 50 * WINE[:1]]
    logits = model.decision_function(rows) - model.decision_function(model.mean_[None])
    parts = model._margin_parts(rows, np.tile([2, 0], (len(rows), 1)))
    assert_allclose(parts.sum(axis=1), logits[:, 2] - logits[:, 0], atol=1e-8)


def test_a_feature_that_only_cancels_noise_has_importance():
    rng = np.random.default_rng(0)
    labels, noise = np.arange(600) % 2, rng.normal(size=(600, 3))
    rows = np.c_[labels + noise[:, 0] + 0.2 * noise[:, 2], noise[:, :2]]
    importances = GMLVQ().fit(rows, labels).feature_importances_
    assert importances[0] > importances[1] > 0.02 > importances[2]


def test_a_local_metric_credits_a_feature_that_differs_in_spread_alone():
    rings, labels = make_circles(600, noise=0.08, factor=0.4, random_state=0)
    model = LGMLVQ(select_features=False).fit(with_noise(rings, 1), labels)
    assert model.feature_importances_[:2].min() > 0.35


@each_subject(lambda subject: "bound_prototypes" in subject.params)
def test_prototypes_are_possible_rows(subject):
    rows = np.c_[np.exp(X / 25), y == 1, (X[:, 0] > 120) * 1.0] + 1
    if not subject.has_divergence and subject.params.get("distance") is None:
        rows[::5, 2] = np.nan
    model = subject.fit(rows, y, missing="ignore" if np.isnan(rows).any() else "error")
    if not model.distance_._ignores_length:
        assert (model.prototypes_ >= np.nanmin(rows, axis=0)).all()
        assert (model.prototypes_ <= np.nanmax(rows, axis=0)).all()


@each_metric
@each_solver
def test_prototypes_stay_near_their_class(cls, solver):
    rows, labels = gaussians((900, 100), [1, 0.5, 0.5])
    model = cls(solver=solver, random_state=0).fit(rows, labels)
    means = [rows[labels == code].mean(axis=0) for code in (0, 1)]
    assert np.abs(model.prototypes_ - means).max() < 1.1
    new, truth = gaussians((9000, 1000), [1, 0.5, 0.5], seed=1)
    assert model.score(new, truth) > 0.885  # The best possible is 0.905.
    assert abs(model.predict_proba(new)[:, 1].mean() - 0.1) < 0.02


@each_metric
def test_a_rare_class_that_lies_apart_is_found(cls):
    shift = np.full(10, 6 / 10**0.5)
    model = cls().fit(*gaussians((20_000, 20), shift))
    new, truth = gaussians((2000, 2000), shift, seed=1)
    assert model.predict(new[truth == 1]).mean() > 0.8
    assert model.predict(new[truth == 0]).mean() < 0.002


def test_equal_classes_need_no_bias():
    model = GMLVQ().fit(X, y)
    assert not model.biases_.any()
    nearest = cdist(model.transform(X), model.transform(model.prototypes_)).argmin(axis=1)
    assert_array_equal(model.predict(X), nearest)


@pytest.mark.parametrize("cls", [GLVQ, GRLVQ, GMLVQ, RSLVQ])
def test_the_risk_is_monotone_along_any_line(cls):
    model, rng = cls().fit(TUMOURS, BENIGN), np.random.default_rng(0)
    for start, end in rng.choice(TUMOURS, (20, 2)):
        line = start + np.linspace(-30, 30, 200)[:, None] * (end - start)
        for steps in np.diff([model.predict_proba(line)[:, 1], model.decision_function(line)]):
            assert (steps >= 0).all() or (steps <= 0).all()


@pytest.mark.parametrize("cls", [GLVQ, GRLVQ, GMLVQ, LGMLVQ, RSLVQ])
def test_fewer_known_cells_move_the_risk_to_the_classes_shares(cls):
    shift = [0.3, 1, 1.5, 2]
    model = cls(missing="ignore").fit(*gaussians((700, 300), shift))
    new, truth = gaussians((700, 300), shift, seed=1)
    spreads = []
    for n_known in 4, 3, 2, 1:
        new[:, n_known:] = np.nan
        risks = model.predict_proba(new)
        assert_array_equal(risks.argmax(axis=1), model.predict(new))
        assert_array_equal(model.decision_function(new) > 0, model.predict(new))
        spreads.append(np.abs(risks[:, 1] - 0.3).mean())
    assert spreads == sorted(spreads, reverse=True)
    assert 0.1 < risks[:, 1].min() < risks[:, 1].max() < 0.6
    assert log_loss(truth, risks) < 1.02 * log_loss(truth, np.full(len(truth), 0.3))


@pytest.mark.parametrize("exponential", [False, True])
def test_the_gradient_of_the_calibration(exponential):
    rng = np.random.default_rng(0)
    link = Link(typical=2.0, exponential=exponential, class_shares=np.array([0.7, 0.2, 0.1]))
    table, labels, evidence = rng.exponential(2, (30, 3)), np.arange(30) % 3, rng.random(30)
    logits, point = LinkLogits(link, table, 30, evidence, True), np.array([-0.7, 0.4])
    given = logits, logits.smoothed(labels), rng.random(30)
    expected = approx_fprime(point, lambda at: cost(at, *given)[0], 1e-7)
    assert_allclose(cost(point, *given)[1], expected, rtol=1e-4)


@each_subject(lambda s: s.is_plain and "standardize" in s.params)
@pytest.mark.parametrize("wild", [99999, -1e6, 1400])
def test_one_wild_cell_wrecks_nothing(subject, wild):
    rows, (new, _) = X.copy(), blobs(seed=1)
    rows[5, 1] = wild
    found, clean = (subject.predictions(table, y, new) for table in (rows, X))
    assert np.mean(found == clean) > 0.95
    if subject.learns_metric:
        assert_allclose(subject.fit(rows, y).scale_, subject.clean_model.scale_, rtol=0.05)


@each_solver
def test_a_wild_cell_in_an_array_that_is_read_in_pieces(solver, monkeypatch):
    rows = X.copy()
    rows[5, 1] = 99999
    whole = GMLVQ(solver=solver, random_state=0).fit(rows, y)
    monkeypatch.setattr(samples, "_SMALL_CELLS", 100)
    in_pieces = GMLVQ(solver=solver, random_state=0).fit(rows, y)
    assert_allclose(in_pieces.prototypes_, whole.prototypes_, rtol=0.1)
    assert rows[5, 1] == 99999


def test_a_wild_cell_in_a_stream():
    model, row = GMLVQ(random_state=0).partial_fit(X, y, classes=[0, 1, 2]), X[:1].copy()
    row[0, 1] = 99999
    assert model.partial_fit(row, y[:1]).scale_[1] < 1.1 * X[:, 1].std()


@each_subject(lambda s: s.is_plain and "class_weight" in s.params)
def test_weights_that_sum_to_one_work_as_weights_that_average_one(subject):
    rows, weights = subject.input(X), np.random.default_rng(0).dirichlet(np.full(len(X), 3))
    small, unit = (subject.fit(rows, y, w, max_iter=8) for w in (weights, weights * len(X)))
    assert_allclose(small.predict_proba(rows), unit.predict_proba(rows), atol=1e-5)


@pytest.mark.parametrize("cls", [GMLVQ, RelevanceRBF])
def test_a_selector_survives_a_row_without_any_of_its_few_markers(cls):
    rows = WINE.copy()
    rows[5, [0, 1, 5, 6, 9, 10, 11, 12]] = np.nan
    selector = RFE(cls(missing="ignore", random_state=0), n_features_to_select=2, step=4)
    assert selector.fit(rows, KINDS).score(rows, KINDS) > 0.8
    assert np.isnan(selector.transform(rows)[5]).all()
    if cls is GMLVQ:
        assert_allclose(selector.predict_proba(rows)[5], np.bincount(KINDS) / 178, atol=0.01)


def test_fitting_takes_no_memory_in_rows_times_classes():
    rng, labels = np.random.default_rng(0), np.arange(20_000) % 500
    rows = rng.standard_normal((500, 10))[labels] + rng.standard_normal((20_000, 10))
    tracemalloc.start()
    try:
        GLVQ(max_iter=2, tol=1).fit(rows, labels)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_relational_glvq_keeps_up_among_many_classes():
    rows, labels = load_digits(return_X_y=True)
    known, new = rows[:1200:2], rows[1::2]
    model = RelationalGLVQ().fit(cdist(known, known, "sqeuclidean"), labels[:1200:2])
    plain = GLVQ().fit(known, labels[:1200:2]).score(new, labels[1::2])
    assert model.score(cdist(new, known, "sqeuclidean"), labels[1::2]) > plain - 0.01
    for samples_of, label in zip(model.exemplars_, model.prototype_labels_, strict=True):
        assert (labels[:1200:2][samples_of] == label).all()
