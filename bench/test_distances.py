"""What the choice of a distance gains on public data."""

import datasets
import numpy as np
import pytest
from scoring import SEEDED
from table import Cells

from fastlvq import GLVQ
from fastlvq import distances as d

pytestmark = [
    pytest.mark.peers,
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]
SERIES = ("ACSF1", "ArrowHead", "GunPoint", "ItalyPowerDemand", "OSULeaf")
DISTANCES = [
    d.SquaredEuclidean(),
    d.Minkowski(1),
    d.Cosine(),
    d.Sobolev(),
    d.LeeVerleysen(),
    d.Tangent(4),
]


@pytest.mark.parametrize("distance", DISTANCES, ids=repr)
def test_accuracy(distance, rows):
    def accuracy(train, test):
        return GLVQ(distance=distance, **SEEDED).fit(*train).score(*test)

    X, y = datasets.load("digits")
    folds = [accuracy((X[a], y[a]), (X[b], y[b])) for a, b in datasets.splits("digits")]
    scores = {"digits": np.mean(folds)}
    for name in SERIES:
        scores[name] = accuracy(*(datasets.time_series(name, part) for part in ("TRAIN", "TEST")))
    scores["mean of the series"] = np.mean([scores[name] for name in SERIES])
    cells = {name: f"{score:.3f}" for name, score in scores.items()}
    rows.append(Cells("distances", {"distance": f"`{distance!r}`", **cells}))
