"""What the LVQ classifiers promise beyond their rules: starts, options and fitted attributes."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_wine, make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from subjects import X, assert_same_numbers, blobs, fitted_numbers, y

from fastlvq import GLVQ, GMLVQ, GRLVQ, LGMLVQ, LVQ, RSLVQ, backend
from fastlvq import distances as d

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

FAMILY = [GLVQ, GRLVQ, GMLVQ, LGMLVQ]
STILL = {"solver": "sgd", "learning_rate": 1e-12, "max_iter": 1, "random_state": 0}
MEANS = np.array([X[y == code].mean(axis=0) for code in range(3)])


@pytest.mark.parametrize("solver", ["lbfgs", "sgd"])
@pytest.mark.parametrize("cls", FAMILY)
def test_real_data_is_learned(cls, solver):
    model = cls(solver=solver, random_state=0)
    model = make_pipeline(StandardScaler(), model) if cls is GLVQ else model
    assert cross_val_score(model, *load_wine(return_X_y=True)).mean() > 0.94


def test_the_start_is_the_class_means_random_rows_or_an_array():
    assert_allclose(GLVQ(init="mean", **STILL).fit(X, y).prototypes_, MEANS)
    assert_allclose(GLVQ(init=X[:3], **STILL).fit(X, y).prototypes_, X[:3])
    model = GLVQ(init="random", prototypes_per_class=2, **STILL).fit(X, y)
    rows, gaps = backend.nearest(model.prototypes_, X)
    assert gaps.max() < 1e-9
    assert_array_equal(y[rows], model.prototype_labels_)


def test_a_competitive_start_finds_the_modes_of_each_class():
    modes = np.array([[0.0], [10], [20], [30]])
    rows = np.repeat(modes, 30, axis=0) + np.random.default_rng(0).normal(0, 0.1, (120, 1))
    model = GLVQ(prototypes_per_class=2, **STILL).fit(rows, np.repeat([0, 1, 0, 1], 30))
    assert_allclose(np.sort(model.prototypes_, axis=0), modes, atol=0.1)


def test_counts_by_class():
    names = np.array(["a", "b", "c"])[y]
    model = GLVQ(prototypes_per_class={"c": 3, "a": 1, "b": 2}).fit(X, names)
    assert model.prototype_labels_.tolist() == list("abbccc")


@pytest.mark.parametrize("cls", [GRLVQ, GMLVQ, LGMLVQ])
def test_the_fitted_attributes_describe_one_metric(cls):
    model = cls().fit(X, y)
    matrices = model.relevance_matrix_.reshape(-1, 6, 6)
    assert_allclose(np.einsum("gii->gi", matrices), np.atleast_2d(model.relevances_))
    assert_allclose(np.einsum("gii->g", matrices).mean(), 1)
    gaps = (X[:, None] - model.prototypes_) / model.scale_
    expected = np.einsum("nji,jik,njk->nj", gaps, np.broadcast_to(matrices, (3, 6, 6)), gaps)
    assert_allclose(backend.pairwise(X, model.prototypes_, distance=model.distance_), expected)
    assert_array_equal(model.predict(X), expected.argmin(axis=1))
    if cls is not LGMLVQ:
        assert_allclose(
            backend.pairwise(model.transform(X), model.transform(model.prototypes_)), expected
        )


def test_transform_gives_a_named_table():
    table = pd.DataFrame(X, columns=list("abcdef"), index=range(5, 125))
    mapped = GMLVQ(rank=2).set_output(transform="pandas").fit_transform(table, y)
    assert mapped.columns.tolist() == ["gmlvq0", "gmlvq1"]
    assert mapped.index.equals(table.index)
    assert not hasattr(GLVQ(), "transform")


def test_the_decision_function_is_the_margin_and_serves_a_roc():
    rows, labels = load_breast_cancer(return_X_y=True)
    model = GMLVQ(prototypes_per_class=2, fit_biases=False, random_state=0)
    model.fit(rows[::2], labels[::2])
    table = backend.pairwise(rows, model.prototypes_, distance=model.distance_)
    first, second = table.reshape(-1, 2, 2).min(axis=2).T
    assert_allclose(model.decision_function(rows), (first - second) / (first + second))
    # With one border, the row's own least distance gives way to that of a typical row.
    model = GMLVQ().fit(rows[::2], labels[::2])
    table = backend.pairwise(rows, model.prototypes_, distance=model.distance_)
    gap, typical = (table + model.biases_) @ [1, -1], table[::2].min(axis=1).mean()
    assert_allclose(model.decision_function(rows), gap / (np.abs(gap) + 2 * typical))
    assert roc_auc_score(labels[1::2], model.decision_function(rows[1::2])) > 0.98


@pytest.mark.parametrize("cls", [*FAMILY, LVQ, RSLVQ])
def test_the_likeliest_class_is_the_predicted_one(cls):
    model = cls(prototypes_per_class=2, random_state=0).fit(*blobs(spread=40))
    assert_array_equal(model.predict_proba(X).argmax(axis=1), model.predict(X))


def test_a_warm_start_goes_on_and_a_cold_one_does_not():
    data = blobs(spread=40)
    model = GMLVQ(max_iter=2).fit(*data)
    first = model.loss_curve_
    assert_array_equal(model.fit(*data).loss_curve_, first)
    assert model.set_params(warm_start=True).fit(*data).loss_curve_[0] < first[-1]
    with pytest.raises(ValueError, match="another prototypes_per_class"):
        model.set_params(prototypes_per_class=2).fit(*data)


@pytest.mark.parametrize("solver", ["lbfgs", "sgd"])
def test_a_callback_sees_a_usable_model_and_can_stop(solver):
    scores = []

    def watch(model):
        scores.append(model.score(X, y))
        return model.n_iter_ == 3

    assert GMLVQ(solver=solver, callback=watch).fit(X, y).n_iter_ == len(scores) == 3
    assert min(scores) > 0.9


def test_progress_shows_only_when_asked_for(capsys):
    GLVQ().fit(X, y)
    assert capsys.readouterr() == ("", "")
    GLVQ(verbose=1).fit(X, y)
    assert "loss=" in capsys.readouterr().err


@pytest.mark.parametrize("cls", FAMILY)
def test_a_convergence_warning_comes_only_when_it_matters(cls):
    rows, labels = load_breast_cancer(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        cls(max_iter=2).fit(*blobs(spread=40))
    with warnings.catch_warnings(action="error"):
        cls().fit(rows, labels)


def test_a_search_reaches_the_arguments_of_the_distance():
    distance = d.Minkowski()
    search = GridSearchCV(GLVQ(distance=distance), {"distance__p": [1, 3]}).fit(X, y)
    assert search.best_estimator_.distance_.p == search.best_params_["distance__p"]
    assert distance.p == 2


@pytest.mark.parametrize("solver", ["lbfgs", "sgd"])
@pytest.mark.parametrize(
    ("make", "read"),
    [
        (
            lambda on: GLVQ(activation="sigmoid", steepness=2, learn_steepness=on),
            lambda model: model.steepness_,
        ),
        (lambda on: RSLVQ(sigma=200, learn_sigma=on), lambda model: model.sigma_),
        (
            lambda on: GLVQ(distance=d.GaussianKernel(20, learn_sigma=on)),
            lambda model: model.distance_.sigma,
        ),
    ],
    ids=["steepness", "RSLVQ's width", "the kernel's width"],
)
def test_a_parameter_is_learned_on_request_and_lowers_the_cost(make, read, solver):
    fixed, learned = (
        make(on).set_params(solver=solver, random_state=0).fit(X, y) for on in (False, True)
    )
    assert round(read(fixed), 6) in (2, 20, 200)
    assert abs(read(learned) / read(fixed) - 1) > 0.05
    assert learned.loss_curve_[-1] < fixed.loss_curve_[-1]


def test_the_default_steepness_of_a_matrix_follows_the_prototypes():
    found = [GMLVQ(prototypes_per_class=count).fit(X, y).steepness_ for count in (1, 8)]
    assert_allclose(found, [3, 6])
    assert GMLVQ(prototypes_per_class=8, steepness=3).fit(X, y).steepness_ == 3


def test_auto_gives_a_ring_the_prototypes_that_it_needs():
    rows, labels = make_circles(600, noise=0.07, factor=0.6, random_state=0)
    model = GLVQ(prototypes_per_class="auto", random_state=0).fit(rows[:400], labels[:400])
    assert len(model.prototypes_) > 4
    assert model.score(rows[400:], labels[400:]) > 0.95


def test_wide_data_is_learned_in_its_span():
    rng = np.random.default_rng(0)
    rows, labels = rng.standard_normal((160, 2000)), np.arange(160) % 2
    rows[:, :60] += 1.5 * labels[:, None]
    model = GMLVQ(select_features=False).fit(rows[:60], labels[:60])
    assert model.omega_.shape == (59, 2000)
    assert model.score(rows[60:], labels[60:]) > 0.9
    assert model.relevances_[:60].mean() > 1.5 * model.relevances_[60:].mean()


@pytest.mark.parametrize("cls", FAMILY)
def test_missing_cells_are_ignored_on_request(cls):
    holed = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    with pytest.raises(ValueError, match='missing="ignore"'):
        cls().fit(holed, y)
    assert cls(missing="ignore").fit(holed, y).score(holed, y) > 0.9


@pytest.mark.parametrize("cls", [*FAMILY, LVQ, RSLVQ])
def test_a_stream_learns_as_well_as_a_fit(cls):
    rows, labels = blobs((500, 500, 500), spread=25)
    model = cls(random_state=0)
    for batch in np.split(np.arange(1500), 30):
        model.partial_fit(rows[batch], labels[batch], classes=[0, 1, 2])
    assert model.score(rows, labels) > cls().fit(rows, labels).score(rows, labels) - 0.02
    if hasattr(model, "scale_"):
        assert_allclose([model.mean_, model.scale_], [rows.mean(axis=0), rows.std(axis=0)])


def test_a_stream_needs_its_classes():
    with pytest.raises(ValueError, match="needs classes"):
        GLVQ().partial_fit(X, y)
    with pytest.raises(ValueError, match="the label 2"):
        GLVQ().partial_fit(X, y, classes=[0, 1])


def quartic(x, w):
    return ((x - w) ** 4).sum(axis=1)


def test_a_custom_distance_trains():
    distance = d.Custom(quartic, lambda x, w: 4 * (w - x) ** 3)
    model = GLVQ(distance=distance, init=MEANS + 15).fit(X, y)
    assert model.loss_curve_[-1] < model.loss_curve_[0]
    assert model.score(X, y) > 0.95


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"distance": d.Minkowski(0)}, "p must be"),
        ({"distance": d.Minkowski(-1)}, "p must be"),
        ({"distance": d.GaussianKernel(0)}, "sigma must be"),
        ({"distance": d.Gamma(0)}, "gamma must be"),
        ({"distance": d.Hamming()}, "no gradient"),
        ({"distance": "euclidean"}, "fastlvq.distances"),
        ({"distance": d.Matrix(7)}, "rank=7"),
        ({"distance": d.Custom(quartic)}, "no gradient"),
        ({"distance": d.Custom(lambda x, w: 1 / 0, np.subtract)}, "ZeroDivisionError"),
        ({"distance": d.Custom(np.subtract, np.subtract)}, "value returned shape"),
        ({"distance": d.Custom(quartic, quartic)}, "gradient returned shape"),
        ({"distance": d.Custom(quartic, lambda x, w: x * np.nan)}, "NaN"),
        ({"distance": d.Minkowski(1), "missing": "ignore"}, "quadratic distance"),
        ({"init": X[:2]}, r"shape \(3, 6\)"),
        ({"init": "kmeans"}, "init must be one of"),
        ({"prototypes_per_class": 0}, "prototypes_per_class"),
        ({"prototypes_per_class": {0: 1}}, r"no entry for the class\(es\) \[1, 2\]"),
        ({"activation": "relu"}, "activation"),
        ({"learn_steepness": True}, "sigmoid"),
        ({"solver": "adam"}, "solver"),
        ({"learning_rate": -1}, "learning_rate"),
        ({"max_iter": 0}, "max_iter"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_a_bad_parameter_is_named_and_the_earlier_fit_stays(params, cause):
    model = GLVQ().fit(X, y)
    before, predicted = fitted_numbers(model), model.predict(X)
    with pytest.raises(ValueError, match=cause):
        model.set_params(**params).fit(X[::-1], y)
    assert_same_numbers(fitted_numbers(model), before)
    assert_array_equal(model.set_params(n_jobs=1, missing="error").predict(X), predicted)
