"""Studies and marker panels: right numbers, the user's names, and no leak from a test fold."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning, UndefinedMetricWarning
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import confusion_matrix, roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    StratifiedKFold,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from subjects import X, blobs, each_subject, y

from fastlvq import GLVQ, GMLVQ, GRLVQ, KNN, LGMLVQ, LMNN, RelationalGLVQ
from fastlvq._analysis.splitting import splits
from fastlvq.inspection import panel, study

WINE, KINDS = load_wine(return_X_y=True, as_frame=True)
KINDS = np.array(["barolo", "grignolino", "barbera"])[KINDS]
CV = StratifiedKFold(4, shuffle=True, random_state=0)


def test_the_scores_equal_scikit_learns():
    rows, labels = blobs((60, 40), spread=45)
    result = study(GMLVQ(), rows, labels, cv=CV)
    assert_allclose(result.auc, cross_val_score(GMLVQ(), rows, labels, cv=CV, scoring="roc_auc"))
    assert_allclose(result.accuracy, cross_val_score(GMLVQ(), rows, labels, cv=CV))
    expected = confusion_matrix(labels, cross_val_predict(GMLVQ(), rows, labels, cv=CV))
    assert_array_equal(result.confusion_matrix, expected)
    assert_allclose(result.class_errors.mean(axis=0), 1 - expected.diagonal() / [60, 40])
    assert_allclose(result.learning_curve.test_error[:, -1], 1 - result.accuracy)

    scores = cross_val_predict(GMLVQ(), rows, labels, cv=CV, method="decision_function")
    curve = result.roc[1]  # The folds are alike in size, so the mean rate is the pooled one.
    above = scores[:, None] >= curve.thresholds
    assert_allclose(curve.true_positive_rate, above[labels == 1].mean(axis=0), atol=1e-12)
    assert_allclose(curve.false_positive_rate, above[labels == 0].mean(axis=0), atol=1e-12)
    assert curve.true_positive_spread.max() > 0


def test_tied_scores_of_many_classes_give_the_mean_auc_against_the_rest():
    rows, labels = blobs(spread=40)
    train, test = next(CV.split(rows, labels))
    given = KNN().fit(rows[train], labels[train]).predict_proba(rows[test])
    expected = roc_auc_score(labels[test], given, multi_class="ovr")
    assert_allclose(study(KNN(), rows, labels, cv=[(train, test)]).auc, [expected])


def test_results_carry_the_users_names():
    result = study(GMLVQ(), WINE, KINDS, cv=CV)
    assert result.feature_names == list(WINE)
    assert list(result.roc) == result.classes.tolist() == ["barbera", "barolo", "grignolino"]
    assert result.relevances.shape == (4, 13)
    assert_allclose(result.relevances.sum(axis=1), 1)
    assert {"proline", "flavanoids"} & {name for name, _, _ in result.ranking()[:3]}
    assert result.prototype_profiles()[0][1, -1] > 900  # barolo's proline, in its own unit
    assert all(word in str(result) for word in ("AUC", "called barolo", "proline", "4 splits"))


@each_subject(lambda subject: subject.is_classifier and subject.is_plain)
def test_every_classifier_can_be_studied(subject):
    result = study(subject.make(), subject.input(X), y, cv=3)
    assert result.auc.mean() > 0.9
    assert (result.relevances is not None) == subject.learns_metric
    assert "accuracy" in str(result)


def test_a_dissimilarity_matrix_is_cut_on_both_axes():
    table = cdist(X, X, "sqeuclidean")
    expected = cross_val_score(RelationalGLVQ(), table, y, cv=CV)
    assert_allclose(study(RelationalGLVQ(), table, y, cv=CV).accuracy, expected)


def test_pipelines_and_searches_report_the_features_that_their_model_sees():
    scaled = study(make_pipeline(StandardScaler(), GRLVQ()), WINE, KINDS, cv=CV)
    assert scaled.feature_names == list(WINE)
    assert_allclose(scaled.relevances, study(GRLVQ(), WINE, KINDS, cv=CV).relevances, atol=1e-6)
    turned = study(make_pipeline(PCA(3), GMLVQ()), WINE, KINDS, cv=CV)
    assert turned.feature_names == ["pca0", "pca1", "pca2"]
    search = GridSearchCV(GMLVQ(), {"rank": [2, 3]}, cv=2)
    assert study(search, WINE, KINDS, cv=2).feature_names == list(WINE)
    assert study(make_pipeline(LMNN(), KNN()), WINE, KINDS, cv=2).accuracy.mean() > 0.9


def test_features_that_a_split_leaves_out_get_no_relevance_there():
    rows = np.random.default_rng(0).normal(size=(len(y), 30))
    result = study(make_pipeline(SelectKBest(k=3), GMLVQ()), rows, y, cv=CV)
    assert len(result.feature_names) > 3
    assert_array_equal(np.count_nonzero(result.relevances, axis=1), 3)
    assert_allclose(result.group_relevances.sum(axis=1), 1)


def test_prototypes_are_matched_between_splits():
    rows, codes = blobs(spread=3)
    result = study(LGMLVQ(prototypes_per_class={False: 2, True: 1}), rows, codes == 0, cv=6)
    assert result.prototype_profiles()[1].max() < 3  # Mixed up, they would spread by about 20.


def test_shuffled_labels_score_as_chance():
    rng = np.random.default_rng(0)
    rows, areas = rng.normal(size=(80, 60)), []
    for _ in range(8):
        labels = rng.permutation(80) % 2
        whole = study(make_pipeline(SelectKBest(k=20), GMLVQ()), rows, labels, cv=4)
        few = panel(GRLVQ(), rows, labels, sizes=[3, 10], cv=4)
        areas.append([whole.auc.mean(), *few.auc.mean(axis=0)])
    assert_allclose(np.mean(areas, axis=0), 0.5, atol=0.08)


def test_groups_never_straddle_a_split():
    rng = np.random.default_rng(0)
    patients = np.arange(200) // 5
    rows, labels = rng.normal(size=(40, 8))[patients], patients % 2
    assert study(KNN(n_neighbors=1), rows, labels, cv=5).accuracy.mean() > 0.95
    for cv in (None, 4, GroupKFold(4)):
        assert study(KNN(n_neighbors=1), rows, labels, cv=cv, groups=patients).accuracy.mean() < 0.7
    with pytest.warns(UserWarning, match="ignored"), pytest.raises(ValueError, match="a group"):
        study(KNN(), rows, labels, cv=KFold(3, shuffle=True, random_state=0), groups=patients)


def test_worker_processes_change_no_bit(monkeypatch):
    monkeypatch.setattr(splits, "_SECONDS_WORTH_WORKERS", 0)
    model = GMLVQ(prototypes_per_class=2)
    one, two = (study(model, WINE, KINDS, cv=6, n_jobs=n_jobs) for n_jobs in (1, 2))
    for name in ("auc", "relevances", "prototypes", "confusion_matrix"):
        assert_array_equal(getattr(one, name), getattr(two, name))
    assert_array_equal(one.learning_curve.train_error, two.learning_curve.train_error)
    assert model.random_state is None and not hasattr(model, "prototypes_")


def test_folds_of_one_class_still_give_errors_and_a_curve():
    with pytest.warns(UndefinedMetricWarning, match="30 of 30"):
        result = study(GLVQ(), X[:30], y[:30], cv=LeaveOneOut())
    assert result.confusion_matrix.sum() == 30
    assert np.isfinite(result.roc[0].true_positive_rate).all()
    assert "undefined" in str(result)


def test_a_class_may_be_absent_from_a_training_fold():
    result = study(GMLVQ(), X, y, cv=[(np.flatnonzero(y[:90] != 1), np.arange(90, 120))])
    assert result.class_errors[0, 1] == 1 and result.class_auc[0, 1] == 0.5
    assert np.isnan(result.prototypes[0, 1]).all()


def test_a_warning_is_passed_on_once_and_the_users_callback_still_stops():
    with pytest.warns(ConvergenceWarning) as given:
        study(GMLVQ(max_iter=1), X, y, cv=3)
    assert sum("In 3 of 3 splits" in str(warning.message) for warning in given) == 1
    stopped = study(GMLVQ(callback=lambda model: model.n_iter_ == 3), X, y, cv=3)
    assert stopped.learning_curve.iterations.tolist() == [1, 2, 3]


def test_a_panel_takes_one_of_many_copies_and_finds_the_markers():
    rng, labels = np.random.default_rng(0), np.arange(300) % 2
    table = pd.DataFrame(rng.normal(size=(300, 12)), columns=[f"m{i}" for i in range(12)])
    table[["m3", "m7"]] += labels[:, None] * [2.0, 1.5]
    table = table.assign(copy1=table["m3"], copy2=table["m3"], flat=1.0)
    result = panel(GMLVQ(rank=3), table, labels, sizes=[1, 2, 15], cv=5)
    chosen = dict(zip(result.feature_names, result.frequency(2), strict=True))
    assert chosen["m7"] == 1 and chosen["m3"] + chosen["copy1"] + chosen["copy2"] == pytest.approx(
        1
    )
    assert "m7" in result.markers(2)
    assert (result.ranks[:, -1] == 14).all()
    assert result.auc[:, 1].mean() > result.auc[:, 0].mean() > 0.85


REFUSED = {
    "needs a classifier": lambda: study(LMNN(), X, y),
    "120 rows, but y has 119": lambda: study(GLVQ(), X, y[1:]),
    "no splits": lambda: study(GLVQ(), X, y, cv=[]),
    "share a row": lambda: study(GLVQ(), X, y, cv=[(np.arange(90), np.arange(80, 120))]),
    "NaN at row 100, column 1": lambda: study(GLVQ(), np.where(X[100, 1] == X, np.nan, X), y),
    "learned no relevances": lambda: panel(KNN(), X, y, cv=2),
    "from 1 to the 6 features": lambda: panel(GRLVQ(), X, y, sizes=[7]),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_request_is_named(message):
    with pytest.raises(ValueError, match=message):
        REFUSED[message]()
