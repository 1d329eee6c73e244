"""Studies and panels take what scikit-learn can fit, and leave the process as it was."""

import subprocess
import sys
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris, load_wine
from sklearn.ensemble import AdaBoostClassifier, VotingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    StratifiedKFold,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from fastlvq import GLVQ, GMLVQ, GRLVQ
from fastlvq._analysis.splitting import splits
from fastlvq._analysis.splitting.data import Data
from fastlvq.inspection import panel, study

X, Y = load_iris(return_X_y=True)
CV = StratifiedKFold(3, shuffle=True, random_state=0)


@pytest.mark.parametrize("model", [LogisticRegression(max_iter=500), GLVQ()], ids=str)
def test_the_auc_of_many_classes_equals_scikit_learns(model):
    expected = cross_val_score(model, X[:, :2], Y, cv=CV, scoring="roc_auc_ovr")
    assert_allclose(study(model, X[:, :2], Y, cv=CV).auc, expected)


def test_classifiers_with_odd_scores_or_none_are_ranked_rightly():
    by_pairs = study(SVC(decision_function_shape="ovo"), X, Y, cv=CV)
    assert_array_equal(by_pairs.auc, study(SVC(), X, Y, cv=CV).auc)
    assert by_pairs.model.decision_function_shape == "ovo"
    votes = study(VotingClassifier([("a", GLVQ())]), X[50:], Y[50:], cv=2)
    assert_allclose(votes.auc, votes.accuracy)


def test_a_sampler_acts_on_the_training_rows_alone():
    pipelines = pytest.importorskip("imblearn.pipeline")
    smote = pytest.importorskip("imblearn.over_sampling").SMOTE(random_state=0)
    model, rare = pipelines.make_pipeline(StandardScaler(), smote, GRLVQ()), Y == 1
    expected = cross_val_score(model, X, rare, cv=CV)
    assert_allclose(study(model, X, rare, cv=CV).accuracy, expected)
    assert_allclose(panel(model, X, rare, sizes=[4], cv=CV).accuracy[:, 0], expected)


@pytest.mark.parametrize("wrapped", [False, True], ids=["plain", "threshold"])
def test_a_panel_of_all_is_the_study_after_a_cross_fitting_encoder(wrapped):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=200)
    table = pd.DataFrame(
        {"id": rng.integers(150, size=200), "v": 2 * labels + rng.normal(size=200)}
    )
    encoder = TargetEncoder()
    if encoder.random_state is not None:  # Newer releases take their seed from a splitter.
        encoder.set_params(cv=CV)
    model = make_pipeline(make_column_transformer((encoder, [0]), remainder="passthrough"), GMLVQ())
    model = FixedThresholdClassifier(model, threshold=0.2) if wrapped else model
    whole, few = study(model, table, labels, cv=CV), panel(model, table, labels, sizes=[2], cv=CV)
    assert_allclose(few.auc[:, 0], whole.auc)
    assert_allclose(few.accuracy[:, 0], whole.accuracy)
    assert list(few.markers(1)) == ["remainder__v"]


def test_a_panel_survives_a_row_that_lacks_all_of_its_markers():
    rows, labels = load_wine(return_X_y=True)
    rows[::30, 1:] = np.nan
    result = panel(GRLVQ(missing="ignore"), rows[:, ::-1], labels, sizes=[1, 7], cv=2)
    assert result.auc.min() > 0.75 and np.isnan(rows[0, 1])


def test_lists_sparse_matrices_and_other_frames_are_split_too():
    tree = DecisionTreeClassifier(random_state=0)
    expected = panel(tree, X, Y, sizes=[2], cv=CV).accuracy
    tables = [
        pytest.importorskip(name).__getattribute__(maker)(dict(zip("abcd", X.T, strict=True)))
        for name, maker in (("polars", "DataFrame"), ("pyarrow", "table"))
    ]
    for rows in (X.tolist(), sparse.csr_array(X), *tables):
        assert_allclose(panel(tree, rows, Y, sizes=[2], cv=CV).accuracy, expected)
        assert study(tree, rows, Y, cv=2).above_noise(0.25).features
    mixed = [["tall" if row[0] > 6 else "short", row[3]] for row in X]
    encode = make_column_transformer((OneHotEncoder(), [0]), remainder="passthrough")
    assert study(make_pipeline(encode, GRLVQ()), mixed, Y, cv=2).accuracy.mean() > 0.85


def test_groups_reach_a_search_and_spare_what_does_not_ask():
    groups = np.arange(150) % 10
    search = GridSearchCV(GRLVQ(), {"steepness": [5, 10]}, cv=GroupKFold(2))
    for model in (
        search,
        make_pipeline(StandardScaler(), search),
        AdaBoostClassifier(n_estimators=3),
    ):
        assert study(model, X, Y, cv=2, groups=groups).accuracy.mean() > 0.8
    assert panel(search, X, Y, sizes=[2], cv=2, groups=groups).accuracy.mean() > 0.8


def test_grouped_repeats_differ_and_stay_stratified():
    groups = np.repeat(np.arange(30), np.arange(5, 35))
    labels = groups % 3 == 0
    found = Data(GLVQ(), np.zeros((len(groups), 1)), labels, groups).splits(None)
    assert len({test.tobytes() for _, test in found}) >= 48
    assert_array_equal(np.bincount(np.concatenate([test for _, test in found])), 10)
    assert_allclose([labels[test].mean() for _, test in found], labels.mean(), atol=0.15)


@pytest.mark.parametrize("backend", ["threading", "multiprocessing", "sequential"])
@pytest.mark.filterwarnings("ignore:The cost was still")
def test_any_backend_gives_the_same_result_and_warnings(backend, monkeypatch, capsys):
    monkeypatch.setattr(splits, "_SECONDS_WORTH_WORKERS", 0)
    with warnings.catch_warnings(record=True, action="ignore"):
        expected = panel(GMLVQ(max_iter=1), X, Y, sizes=[2], cv=6, n_jobs=1)
    with joblib.parallel_config(backend), pytest.warns(ConvergenceWarning, match="In 6 of 6"):
        before = warnings.showwarning, list(warnings.filters)
        found = panel(GMLVQ(max_iter=1), X, Y, sizes=[2], cv=6, n_jobs=2, verbose=1)
        assert (warnings.showwarning, warnings.filters) == before
    assert_array_equal(found.auc, expected.auc)
    assert "Validation" in capsys.readouterr().err


LEAVES_NOTHING = """
import multiprocessing, threading
from fastlvq import GLVQ, inspection
from fastlvq._analysis.splitting import splits

splits._SECONDS_WORTH_WORKERS = 0
inspection.study(GLVQ(), [[i] for i in range(12)], [0] * 6 + [1] * 6, cv=3, n_jobs=2, verbose=1)
print(multiprocessing.get_start_method(True), threading.active_count())
print(multiprocessing.active_children())
"""


def test_a_study_with_workers_leaves_no_thread_process_or_start_method():
    done = subprocess.run([sys.executable, "-c", LEAVES_NOTHING], capture_output=True, text=True)
    assert done.stdout.split() == ["None", "1", "[]"], done.stderr


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (np.arange(149), "150 rows, but groups has 149"),
        (np.r_[np.arange(149), np.nan], "groups contains NaN at row 149"),
        (np.arange(150) % 2, "5 folds need as many groups, but there are 2"),
    ],
)
def test_bad_groups_are_named(groups, message):
    with pytest.raises(ValueError, match=message):
        study(GLVQ(), X, Y, groups=groups)
