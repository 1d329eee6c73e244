"""RegionLinking: agreement with known labels, stability and speed."""

import hashlib
import itertools
import math

import numpy as np
import pytest
from data import cluster_shapes, embeddings
from data.cluster_data import SEEDS, SIX, agreement, best_agreement, collection, scores, table
from measuring.table import Cells, duration
from measuring.timing import elapsed
from peers import cluster_peers as peers
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from fastlvq import RegionLinking

pytestmark = [pytest.mark.peers, pytest.mark.filterwarnings("ignore::FutureWarning")]
COMPARED = (
    "public shapes",
    "hard shapes",
    "hard shapes, set aside",
    "numeric tables",
    "numeric tables, set aside",
    "mixed tables",
    "topics",
)
RIVALS = {"k not given": ("Leiden", "HDBSCAN", "EVoC"), "k given": ("k-means", "Genie")}
# Some peers would need hours, so they are stopped at this many times our own time.
PEER_LIMIT = 5


def peer_scores(X, truths):
    def told(peer, seeds=SEEDS):
        by_seed = [max(agreement(peer(X, int(y.max()), s), y) for y in truths) for s in seeds]
        return float(np.mean(by_seed))

    found = {
        "Leiden": [np.mean([best_agreement(labels, truths) for labels in peers.leiden(X, SEEDS)])],
        "k-means": [told(peers.k_means)],
    }
    if X.dtype == np.float32:  # EVoC is made for embeddings, on which the other two are too slow.
        by_seed = [best_agreement(peers.evoc(X, seed), truths) for seed in SEEDS]
        return found | {"EVoC": [np.mean(by_seed)]}
    sizes = ({}, {"min_cluster_size": max(10, len(X) // 50)})
    return found | {
        "HDBSCAN": [best_agreement(peers.hdbscan(X, **size), truths) for size in sizes],
        "Genie": [told(peers.genie, SEEDS[:1])],
    }


def kept_peer_scores(cache, X, truths):
    """Peers are slow, so pytest keeps their scores until it is run with ``--cache-clear``."""
    key = f"cluster-peers/{hashlib.sha256(X.tobytes()).hexdigest()[:16]}"
    if cache.get(key, None) is None:
        with threadpool_limits(1):
            cache.set(key, peer_scores(X, truths))
    return cache.get(key, None)


@pytest.mark.parametrize("name", COMPARED)
def test_agreement(name, pytestconfig, rows):
    sets = collection(name, pytestconfig.option.clustering_data)
    others = [kept_peer_scores(pytestconfig.cache, *problem) for problem in sets]
    # A peer with two settings gets the one that is better on the whole collection.
    best = {peer: np.mean([each[peer] for each in others], axis=0).max() for peer in others[0]}
    ours = np.mean([scores(*problem) for problem in sets], axis=0)
    for (group, rivals), score in zip(RIVALS.items(), ours, strict=True):
        cells = {"data": f"{name} ({len(sets)})", "RegionLinking": f"{score:.3f}"}
        cells |= {peer: f"{best[peer]:.3f}" if peer in best else "–" for peer in rivals}
        rows.append(Cells(f"clusters, {group}", cells))


@pytest.mark.parametrize("name", ["public shapes, rounded", "public shapes, each row five times"])
def test_ties(name, pytestconfig, rows):
    sets = collection(name, pytestconfig.option.clustering_data)
    free, told = np.mean([scores(*problem) for problem in sets], axis=0)
    result = f"{free:.3f} without k, and {told:.3f} with it"
    rows.append(Cells("cluster robustness", {"case": name, "result": result}))


def test_stability(rows):
    agreements = []
    for X, _ in map(table, SIX):
        parts = [np.random.default_rng(s).permutation(len(X))[: len(X) * 9 // 10] for s in SEEDS]
        labels = [RegionLinking(n_jobs=1).fit(X[part]).predict(X) for part in parts]
        agreements += itertools.starmap(adjusted_rand_score, itertools.combinations(labels, 2))
    case = "numeric tables, agreement between two draws of 90% of the rows"
    rows.append(Cells("cluster robustness", {"case": case, "result": f"{np.mean(agreements):.3f}"}))


@pytest.mark.parametrize(
    ("name", "case"),
    [
        ("noise", "Gaussian or uniform noise in 1 to 100 dimensions"),
        ("correlated noise", "one cloud of 3 to 30 correlated, unequal or skewed columns"),
    ],
)
def test_noise(name, case, rows):
    found = [RegionLinking(n_jobs=1).fit(X).n_clusters_ for X, _ in collection(name, None)]
    result = f"one cluster in {found.count(1)} sets of {len(found)}"
    rows.append(Cells("cluster robustness", {"case": case, "result": result}))


@pytest.mark.parametrize(("turns", "n_rows"), [(2, 1000), (3, 2500)])
def test_springs(turns, n_rows, rows):
    n_exact = 0
    for seed in range(10):
        X, y = cluster_shapes.springs(np.random.default_rng(1000 + seed), n_rows, turns=turns)
        n_exact += agreement(RegionLinking(random_state=seed, n_jobs=1).fit_predict(X), y) == 1
    case = f"two springs of {turns} turns and {n_rows:,} rows each"
    result = f"every row right in {n_exact} draws of 10"
    rows.append(Cells("cluster robustness", {"case": case, "result": result}))


def springs(n_rows):
    return cluster_shapes.springs(np.random.default_rng(0), n_rows // 2)


def blobs(n_rows):
    X, y = make_blobs(n_rows, 50, centers=10, cluster_std=3, random_state=0)
    return X, y + 1


def glosses(n_rows):
    return embeddings.glosses()[:n_rows], None


@pytest.mark.parametrize(("make", "n_rows"), [(springs, 10**6), (blobs, 10**5), (glosses, 30_000)])
def test_speed(make, n_rows, rows):
    X, y = make(n_rows)
    model = RegionLinking(random_state=0, n_jobs=1)
    calls = {"fast-hdbscan": peers.fast_hdbscan, "Leiden": lambda X: peers.leiden(X, [0])}
    with threadpool_limits(1):
        pytest.importorskip("numba").set_num_threads(1)
        for call in (model.fit, *calls.values()):
            call(X[:: n_rows // 2000].copy())  # Imports and compiles.
        cells = {"rows": f"{n_rows:,} × {X.shape[1]}, {make.__name__}"}
        ours = elapsed(lambda: model.fit(X))
        cells["RegionLinking"], limit = duration(ours), math.ceil(PEER_LIMIT * ours)
        for name, call in calls.items():
            seconds = peers.seconds_within(limit, lambda call=call: call(X))
            cells[name] = f"over {limit} s" if seconds is None else duration(seconds)
    rows.append(Cells("cluster speed", cells))
    assert y is None or agreement(model.labels_, y) > 0.99
