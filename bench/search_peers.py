"""The shapes of the search benchmarks, and the same search as other packages offer it."""

import importlib.util

import numpy as np
from scipy.cluster.vq import vq
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin_min
from threadpoolctl import threadpool_limits
from timing import best_times

from fastlvq import backend

#: (rows, features, prototypes)
SHAPES = [
    (1_000_000, 3, 96),
    (1_000_000, 16, 32),
    (200_000, 16, 256),
    (100_000, 128, 256),
    (20_000, 784, 128),
    (10_000, 128, 8192),
]
HAS_FAISS = importlib.util.find_spec("faiss") is not None


def label(shape):
    return " × ".join(f"{size:,}" for size in shape)


def gaussian(shape, dtype):
    n_rows, n_features, n_prototypes = shape
    rng = np.random.default_rng(0)
    prototypes = rng.standard_normal((n_prototypes, n_features), dtype)
    return rng.standard_normal((n_rows, n_features), dtype), prototypes


def kmeans_with(prototypes):
    with threadpool_limits(1):  # predict keeps the thread count of the fit, whatever the limit.
        model = KMeans(len(prototypes), init=prototypes, n_init=1, max_iter=1).fit(prototypes)
    model.cluster_centers_ = prototypes
    return model


def faiss_index(prototypes):
    import faiss

    index = faiss.IndexFlatL2(prototypes.shape[1])
    index.add(prototypes)
    return index


def nearest_peers(X, prototypes):
    """Calls that return the index of each row's nearest prototype. Their set-up is not timed."""
    kmeans = kmeans_with(prototypes)
    peers = {
        "KMeans.predict": lambda: kmeans.predict(X),
        "argmin_min": lambda: pairwise_distances_argmin_min(X, prototypes)[0],
        "vq": lambda: vq(X, prototypes)[0],
    }
    if HAS_FAISS and X.dtype == np.float32:
        index = faiss_index(prototypes)
        peers["faiss"] = lambda: index.search(X, 1)[1][:, 0]
    return peers


def time_nearest(shape, dtype, benchmark=None):
    """Our seconds and the peers', once it is clear that all of them do the same job."""
    X, prototypes = gaussian(shape, dtype)
    index, _ = backend.nearest(X[:1000], prototypes)
    for name, peer in nearest_peers(X[:1000], prototypes).items():
        assert np.mean(peer() == index) > 0.99, f"{name} finds other prototypes"
    return best_times(
        lambda: backend.nearest(X, prototypes, n_jobs=1),
        nearest_peers(X, prototypes),
        rounds=7,
        benchmark=benchmark,
    )
