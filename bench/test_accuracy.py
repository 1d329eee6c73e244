"""Accuracy at the defaults on public data, beside scikit-learn's classifiers."""

import datasets
import numpy as np
import pytest
from datasets import FURTHER, NINE
from memory import megabytes, peak_bytes
from scoring import MODELS, SEEDED, mean_score, score, score_split, z_scored
from sklearn.impute import SimpleImputer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from table import Cells, duration, speed_row
from timing import elapsed

from fastlvq import GLVQ, GMLVQ, LGMLVQ

pytestmark = [
    pytest.mark.peers,
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]
SHOWN = ("GLVQ", "GMLVQ", "LGMLVQ", "LGMLVQ auto", "SVC()", "SVC(C=10)", "LDA", "3-NN")


def against(report, case, ours, others, other_value, target, met):
    report("accuracy targets", case, f"{ours:.3f}", f"{others} {other_value:.3f}", "", target, met)


@pytest.mark.parametrize("name", MODELS)
def test_models(name, rows):
    nine, further = mean_score(name, NINE), mean_score(name, FURTHER)
    cells = {
        "model": name,
        "nine sets": f"{nine.accuracy:.3f}",
        "further sets": f"{further.accuracy:.3f}",
        "fit": duration(nine.fit_seconds),
        "predict": duration(nine.predict_seconds),
        "size": f"{nine.pickled_bytes / 1e3:,.0f} kB",
    }
    rows.append(Cells("models", cells))


@pytest.mark.parametrize("data", NINE + FURTHER)
def test_sets(data, rows):
    accuracies = {name: f"{score(name, data).accuracy:.3f}" for name in SHOWN}
    rows.append(Cells("sets", {"set": data, **accuracies}))


@pytest.mark.parametrize(("name", "target"), [("GLVQ", 0.855), ("GMLVQ", 0.86), ("LGMLVQ", 0.92)])
def test_defaults(name, target, report):
    ours = mean_score(name, NINE).accuracy
    report(
        "accuracy targets", f"{name}, nine sets", f"{ours:.3f}", "", "", f"{target}", ours >= target
    )


@pytest.mark.parametrize(
    ("name", "kind", "rival", "slack"),
    [
        *(("LGMLVQ auto", kind, "SVC()", 0) for kind in ("nine", "further")),
        *(("LGMLVQ auto", kind, "SVC(C=10)", 0.005) for kind in ("nine", "further")),
        ("LMNN, 3-NN", "nine", "3-NN", 0),
        ("RelevanceRBF", "nine", "GMLVQ", 0),
    ],
)
def test_against_a_rival(name, kind, rival, slack, report):
    sets = NINE if kind == "nine" else FURTHER
    ours, theirs = mean_score(name, sets).accuracy, mean_score(rival, sets).accuracy
    target = f"within {slack}" if slack else "above"
    against(report, f"{name}, {kind} sets", ours, rival, theirs, target, ours > theirs - slack)


@pytest.mark.parametrize("name", ["GLVQ", "GRLVQ", "GMLVQ", "LGMLVQ"])
def test_log_loss(name, report):
    rival = "logistic regression"
    ours, theirs = mean_score(name, NINE).log_loss, mean_score(rival, NINE).log_loss
    against(report, f"{name}, log-loss", ours, rival, theirs, "under 1.15×", ours < 1.15 * theirs)


@pytest.mark.parametrize("cls", [GLVQ, GMLVQ, LGMLVQ])
def test_a_tenth_missing(cls, report):
    models = (
        z_scored(cls(missing="ignore", **SEEDED)),
        make_pipeline(SimpleImputer(), z_scored(cls(**SEEDED))),
    )
    scores = []
    for data in NINE:
        X, y = datasets.load(data)
        lost = np.random.default_rng(0).random(X.shape) < 0.1
        X = np.where(lost & ~lost.all(axis=1, keepdims=True), np.nan, X)
        scores.append([cross_val_score(m, X, y, cv=datasets.splits(data)).mean() for m in models])
    ours, theirs = np.mean(scores, axis=0)
    case = f"{cls.__name__}, a tenth of the cells missing"
    against(report, case, ours, "mean imputation", theirs, "as good", ours >= theirs)


def large_task(rows, report, case, ours, theirs, target):
    accuracies = f"{ours.accuracy:.3f}", f"SVC {theirs.accuracy:.3f}"
    report(
        "large tasks", f"{case}, accuracy", *accuracies, "", f"{target}", ours.accuracy >= target
    )

    def add_speed(what, target=None):
        mine, other = (getattr(result, f"{what}_seconds") for result in (ours, theirs))
        rows.append(speed_row("large tasks", f"{case}, {what}", mine, {"SVC": other}, target))

    return add_speed


def test_letters(rows, report):
    X, y = datasets.load("LetterRecognition")
    split = X[:16_000], y[:16_000], X[16_000:], y[16_000:]
    ours = score_split(LGMLVQ(prototypes_per_class=10, per="prototype", **SEEDED), *split)
    theirs = score_split(z_scored(SVC(C=10)), *split)
    add_speed = large_task(rows, report, "LetterRecognition", ours, theirs, 0.97)
    add_speed("fit")
    add_speed("predict", 30)


def test_fashion(rows, report):
    (X, y), (new, truth) = datasets.fashion_mnist("train"), datasets.fashion_mnist("t10k")
    model = GMLVQ(prototypes_per_class=10, rank=40, **SEEDED)
    ours = score_split(model, X, y, new, truth)
    # SVC takes minutes to predict them all.
    theirs = score_split(SVC(), X[:20_000], y[:20_000], new[:1000], truth[:1000])
    theirs = theirs._replace(predict_seconds=10 * theirs.predict_seconds)
    add_speed = large_task(rows, report, "Fashion-MNIST", ours, theirs, 0.875)
    add_speed("fit", 2)
    add_speed("predict")
    # Pixels share a unit, and z-scores blow up those that are nearly always black.
    raw = score_split(model.set_params(standardize=False), X, y, new, truth)
    large_task(rows, report, "Fashion-MNIST, `standardize=False`", raw, theirs, 0.875)("fit", 2)


@pytest.mark.parametrize("n_features", [20_000, 40_000])
def test_wide_data(n_features, report):
    X, y = np.random.default_rng(0).standard_normal((200, n_features)), np.arange(200) % 2
    X[:, :50] += y[:, None]
    model = GMLVQ(n_jobs=1)
    seconds, peak = elapsed(lambda: model.fit(X, y)), peak_bytes(lambda: model.fit(X, y))
    case, target = f"GMLVQ, 200 × {n_features:,}", "under 500 MB" * (n_features == 20_000)
    report(
        "wide data", case, duration(seconds), "", megabytes(peak), target, peak < 5e8 or not target
    )
