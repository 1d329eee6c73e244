"""Codebooks: speed and quantisation error beside the k-means of other packages."""

import numpy as np
import pytest
from sklearn.cluster import KMeans, MiniBatchKMeans
from sklearn.datasets import make_blobs
from table import duration
from threadpoolctl import threadpool_limits
from timing import elapsed

from fastlvq import CompetitiveLearning, backend

pytestmark = pytest.mark.peers


@pytest.mark.parametrize("kind", ["Gaussian", "100 blobs"])
def test_quantisation(kind, report):
    X = make_blobs(10**6, 16, centers=1 if kind == "Gaussian" else 100, random_state=0)[0]
    X = X.astype(np.float32)

    def run(model):
        with threadpool_limits(1):
            seconds = elapsed(lambda: model.fit(X))
        return seconds, backend.nearest(X, model.cluster_centers_)[1].mean(dtype=float)

    seconds, error = run(CompetitiveLearning(n_clusters=256, random_state=0, n_jobs=1))
    full_seconds, full_error = run(KMeans(256, n_init=1, random_state=0))
    # Ever more patient, until it is as good, or has taken twice our time and still is not.
    for patience in (10, 100, 1000):
        model = MiniBatchKMeans(256, n_init=1, max_no_improvement=patience, random_state=0)
        mini_seconds, mini_error = run(model)
        if mini_error <= error or mini_seconds > 2 * seconds:
            break
    for name, theirs, their_error, speed, slack in (
        ("KMeans", full_seconds, full_error, 5, 1.02),
        ("MiniBatchKMeans", mini_seconds, mini_error, 1, np.inf),
    ):
        report(
            "codebook speed",
            f"`CompetitiveLearning`, 1,000,000 × 16 × 256, {kind}",
            duration(seconds),
            f"{name} {duration(theirs)}",
            f"{theirs / seconds:.1f}×, our error {error / their_error - 1:+.1%}",
            f"{speed}×" + ", +2%" * (slack < np.inf),
            theirs / seconds >= speed and error <= slack * their_error,
        )
