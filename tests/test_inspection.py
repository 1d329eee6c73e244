"""Relevances, explanations, the reject option, and scikit-learn's tools on our models."""

from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.metrics import make_scorer, recall_score
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from subjects import X, blobs, each_subject, y

from fastlvq import GLVQ, GMLVQ, GRLVQ, KNN, LGMLVQ, LMNN, RelevanceRBF
from fastlvq.backend import pairwise
from fastlvq.inspection import explain, predict_or_reject, rejection_curve, relevances


def markers():
    """Columns 0 to 4 inform, 45 to 47 copy column 0, and 48 and 49 are constant."""
    rng, labels = np.random.default_rng(0), np.arange(400) % 2
    rows = rng.normal(size=(400, 50))
    rows[:, :5] += labels[:, None] * [1.6, 1.2, 1.2, 1.0, 1.0]
    rows[:, 45:48], rows[:, 48:] = rows[:, :1] * [1, -3, 1e3], 7.0
    return rows, labels


@pytest.mark.parametrize("model", [GRLVQ(), GMLVQ(), GMLVQ(solver="sgd", random_state=0)], ids=repr)
def test_informative_groups_rank_first(model):
    rows, labels = markers()
    found = relevances(model.fit(rows, labels), rows)
    names = [name for name, _ in found.ranking(by_group=True)]
    assert names[0] == "x0 (+3 correlated)"
    assert set(names[1:5]) == {"x1", "x2", "x3", "x4"}
    assert_allclose(found.values[45:48], found.values[0], rtol=1e-5)
    assert not found.values[48:].any()
    assert_allclose([found.values.sum(), found.group_values.sum(), found.eigenvalues.sum()], 1)


@pytest.mark.parametrize("cls", [GMLVQ, LGMLVQ, LMNN, RelevanceRBF])
def test_omega_is_canonical(cls):
    omega = relevances(cls().fit(X, y), X).omega
    eigenvalues = (omega**2).sum(axis=1)
    assert_allclose(omega @ omega.T, np.diag(eigenvalues), atol=1e-9)
    assert (np.diff(eigenvalues) <= 0).all()
    assert (omega.max(axis=1) >= -omega.min(axis=1)).all()


def test_weight_in_the_null_space_earns_nothing():
    rows = np.column_stack([X, X[:, 0]])
    model = GMLVQ().fit(rows, y)
    expected = relevances(model, rows).values
    model.omega_ = model.omega_ + 5 * (np.eye(7)[0] - np.eye(7)[6])
    assert_allclose(relevances(model, rows).values, expected, atol=1e-9)
    assert np.linalg.matrix_rank(relevances(model, rows, variance=0.5).omega, 1e-8) == 2


@pytest.mark.parametrize("cls", [GRLVQ, GMLVQ, LGMLVQ])
def test_scikit_learns_selectors_work(cls):
    rows, labels = markers()
    rows = rows[:, :12]
    top = SelectFromModel(cls(), max_features=5, threshold=-np.inf).fit(rows, labels)
    assert top.get_support(indices=True).tolist() == [0, 1, 2, 3, 4]
    assert RFE(cls(), n_features_to_select=5, step=3).fit(rows, labels).support_[:5].all()


def test_a_threshold_reaches_a_target_sensitivity():
    rows, labels = blobs((300, 300), spread=45)

    def specificity_at_95(truth, called):
        return recall_score(truth, called, pos_label=0) * (recall_score(truth, called) >= 0.95)

    tuned = TunedThresholdClassifierCV(GMLVQ(), scoring=make_scorer(specificity_at_95), cv=3)
    called = tuned.fit(rows, labels).predict(rows)
    assert (
        recall_score(labels, called)
        >= 0.93
        > recall_score(labels, GMLVQ().fit(rows, labels).predict(rows))
    )
    fixed = FixedThresholdClassifier(GMLVQ(), threshold=0.0, response_method="decision_function")
    assert_array_equal(fixed.fit(rows, labels).predict(rows), fixed.estimator_.predict(rows))


@each_subject(lambda subject: "warm_start" in subject.params)
def test_shares_sum_to_the_margin(subject):
    model = subject.clean_model
    for row in X[:4]:
        why = explain(model, row)
        assert why.label == model.predict([row])[0] == model.prototype_labels_[why.prototype]
        assert why.rival_label != why.label
        margin = (why.rival_distance - why.distance) / (why.rival_distance + why.distance)
        assert why.shares.sum() == why.margin == pytest.approx(margin, abs=1e-12)
        if "steepness" in subject.params:
            assert why.margin == pytest.approx(model.decision_function([row]).max(), abs=1e-12)


def test_shares_follow_their_formula_and_a_missing_cell_has_none():
    model = GMLVQ(missing="ignore").fit(X, y)
    row = np.where(np.arange(6) == 2, np.nan, X[0])
    why = explain(model, row)
    own, rival = model.prototypes_[[why.prototype, why.rival]] / model.scale_
    slopes = 2 * model.relevance_matrix_ @ ((own - rival) * ~np.isnan(row))
    leads = slopes * np.nan_to_num(row / model.scale_ - (own + rival) / 2)
    assert_allclose(why.shares, leads / (why.distance + why.rival_distance), atol=1e-12)
    assert why.shares[2] == 0


@pytest.mark.parametrize("cls", [GMLVQ, LGMLVQ])
def test_a_cell_changes_its_share_by_what_it_does_to_the_margin(cls):
    """The Shapley values, by their definition: the mean gain over all orders of the features."""
    model = cls(select_features=False, random_state=0).fit(X[:, :4], y)

    def lead(row):
        distances = pairwise(row[None], model.prototypes_, distance=model.distance_)[0]
        return distances[why.rival] - distances[why.prototype]

    why = explain(model, X[0, :4])
    middle, gains = model.prototypes_[[why.prototype, why.rival]].mean(axis=0), np.zeros(4)
    for order in permutations(range(4)):
        row = middle.copy()
        for j in order:
            before, row[j] = lead(row), X[0, j]
            gains[j] += (lead(row) - before) / 24
    moved, start = (
        found.shares * (found.distance + found.rival_distance) * (found.label == why.label or -1)
        for found in (why, explain(model, middle))
    )
    assert_allclose(moved - start, gains, atol=1e-9)


def test_a_row_of_a_table_is_explained_through_a_pipeline():
    table, labels = load_breast_cancer(return_X_y=True, as_frame=True)
    model = make_pipeline(StandardScaler(), GLVQ()).fit(table, labels)
    why = explain(model, table.iloc[3])
    assert why.feature_names == list(table) and why.ranking()[0][0] in str(why)
    assert_array_equal(why.shares, explain(model, table[3:4]).shares)
    with pytest.raises(ValueError, match="one row, but got 2"):
        explain(model, table[:2])


@pytest.mark.parametrize("by", ["margin", "distance"])
def test_each_point_of_the_rejection_curve_can_be_reached(by):
    (rows, labels), (new, truth) = blobs(spread=30), blobs((200,) * 3, 30, seed=1)
    model = GMLVQ().fit(rows, labels)
    curve = rejection_curve(model, new, truth, by=by)
    assert curve.rejected[0] == 0 and curve.accuracy[0] == model.score(new, truth)
    setting = "min_margin" if by == "margin" else "max_distance"
    for point in (0, 100, 400):
        called = predict_or_reject(model, new, **{setting: curve.thresholds[point]})
        assert called.mask.mean() == pytest.approx(curve.rejected[point])
        assert (called == truth).mean() == pytest.approx(curve.accuracy[point])
    assert curve.accuracy[400] > curve.accuracy[0]


def test_models_without_the_needed_parts_are_named():
    voter = KNN().fit(X, y)
    for call in (explain, predict_or_reject, relevances):
        with pytest.raises(ValueError, match="KNN"):
            call(voter, X[:1])
