"""Accuracy, cost and size of a classifier over a data set's splits, each measured once a run."""

import functools
import pickle
import warnings
from typing import NamedTuple

import datasets
import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits
from timing import elapsed

import fastlvq


def z_scored(model):
    return make_pipeline(StandardScaler(), model)


SEEDED = {"random_state": 0, "n_jobs": 1}
MODELS = {
    "GLVQ": lambda: z_scored(fastlvq.GLVQ(**SEEDED)),
    "GRLVQ": lambda: fastlvq.GRLVQ(**SEEDED),
    "GMLVQ": lambda: fastlvq.GMLVQ(**SEEDED),
    "LGMLVQ": lambda: fastlvq.LGMLVQ(**SEEDED),
    "LGMLVQ auto": lambda: fastlvq.LGMLVQ(prototypes_per_class="auto", **SEEDED),
    "LVQ": lambda: z_scored(fastlvq.LVQ(**SEEDED)),
    "RSLVQ": lambda: z_scored(fastlvq.RSLVQ(**SEEDED)),
    "RelevanceRBF": lambda: fastlvq.RelevanceRBF(**SEEDED),
    "LMNN, 3-NN": lambda: make_pipeline(
        fastlvq.LMNN(n_jobs=1), fastlvq.KNN(n_neighbors=3, n_jobs=1)
    ),
    "SVC()": lambda: z_scored(SVC()),
    "SVC(C=10)": lambda: z_scored(SVC(C=10)),
    "LDA": LinearDiscriminantAnalysis,
    "3-NN": lambda: z_scored(KNeighborsClassifier(3)),
    "logistic regression": lambda: z_scored(LogisticRegression(max_iter=1000)),
}


class Score(NamedTuple):
    accuracy: float
    log_loss: float
    fit_seconds: float
    predict_seconds: float
    pickled_bytes: float


def score_split(model, X, y, new, truth):
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        fit_seconds = elapsed(lambda: model.fit(X, y))
        predict_seconds = min(elapsed(lambda: model.predict(new)) for _ in range(2))
        log_loss = np.nan
        if hasattr(model, "predict_proba"):
            given = (model.predict_proba(new) * (model.classes_ == truth[:, None])).sum(axis=1)
            log_loss = -np.log(given.clip(min=1e-15)).mean()
        size = len(pickle.dumps(model))
        return Score(model.score(new, truth), log_loss, fit_seconds, predict_seconds, size)


@functools.cache
def score(name, data):
    X, y = datasets.load(data)
    parts = [score_split(MODELS[name](), X[a], y[a], X[b], y[b]) for a, b in datasets.splits(data)]
    return Score(*np.mean(parts, axis=0))


def mean_score(name, sets):
    return Score(*np.mean([score(name, data) for data in sets], axis=0))
