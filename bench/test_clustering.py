"""Clustering: agreement with known labels, speed, and growth with the number of rows."""

from pathlib import Path

import cluster_shapes
import numpy as np
import pytest
from memory import megabytes, peak_bytes
from sklearn.cluster import HDBSCAN
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from table import duration, speed_row
from timing import best_times, elapsed

from fastlvq import RegionLinking

pytestmark = [pytest.mark.peers, pytest.mark.filterwarnings("ignore::FutureWarning")]
SEEDS = range(3)


def agreement(labels, truth):
    """Points of the label 0 are background noise, and are not scored."""
    return adjusted_rand_score(truth[truth > 0], labels[truth > 0])


def public_sets(folder):
    if folder is None:
        pytest.skip("pass --clustering-data=FOLDER, a copy of gagolews/clustering-data-v1")
    for path in sorted(Path(folder).glob("*/*.data.gz")):
        names = sorted(path.parent.glob(path.name.replace("data.gz", "labels*.gz")))
        yield np.loadtxt(path, ndmin=2), [np.loadtxt(name, dtype=int) for name in names]


def generated_sets(families):
    for family in families:
        for seed in SEEDS:
            X, y = family(np.random.default_rng(1000 + seed))
            yield X, [y]


def scores(X, truths):
    """Each method's agreement with the labelling that suits it best."""

    def free(labels):
        return max(agreement(labels, truth) for truth in truths)

    def told(cluster):
        return max(agreement(cluster(int(truth.max())), truth) for truth in truths)

    models = [RegionLinking(random_state=seed).fit(X) for seed in SEEDS]
    return {
        "free": np.mean([free(model.labels_) for model in models]),
        "told": np.mean([told(lambda k, m=m: m.relink(X, n_clusters=k).labels_) for m in models]),
        "HDBSCAN": free(HDBSCAN().fit_predict(X)),
        "coarse": free(HDBSCAN(min_cluster_size=max(10, len(X) // 50)).fit_predict(X)),
        "mixture": told(lambda k: GaussianMixture(k, random_state=0).fit_predict(X)),
    }


@pytest.mark.parametrize(
    ("kind", "targets"), [("public", (0.83, 0.87)), ("held-out generated", (0.78, 0.87))]
)
def test_agreement(kind, targets, pytestconfig, report):
    sets = (
        public_sets(pytestconfig.option.clustering_data)
        if kind == "public"
        else generated_sets(cluster_shapes.HELD_OUT)
    )
    results = [scores(X, truths) for X, truths in sets]
    mean = {name: np.mean([result[name] for result in results]) for name in results[0]}
    peers = (
        f"HDBSCAN {max(mean['HDBSCAN'], mean['coarse']):.3f}",
        f"GaussianMixture {mean['mixture']:.3f}",
    )
    for name, case, peer, target in zip(
        ("free", "told"), ("k not given", "k given"), peers, targets, strict=True
    ):
        case = f"{len(results)} {kind} sets, {case}"
        ours = mean[name]
        report("cluster agreement", case, f"{ours:.3f}", peer, "", f"{target}", ours >= target)


def springs(n_rows):
    return cluster_shapes.springs(np.random.default_rng(0), n_rows // 2)


def test_against_hdbscan(rows):
    """HDBSCAN gets a tenth of the rows. It is slower than linear, so ten times that favours it."""
    (X, y), fewer = springs(1_000_000), springs(100_000)[0]
    model = RegionLinking(random_state=0, n_jobs=1)
    peers = {"tenth": lambda: HDBSCAN().fit(fewer)}
    seconds, others = best_times(lambda: model.fit(X), peers, rounds=1)
    peer = {"HDBSCAN on a tenth of the rows, times ten:": 10 * others["tenth"]}
    rows.append(speed_row("cluster speed", "`RegionLinking`, 1,000,000 × 3", seconds, peer, 30))
    assert agreement(model.labels_, y) > 0.99


@pytest.mark.parametrize("n_rows", [10**5, 10**6, 10**7])
def test_growth(n_rows, report):
    X, model = springs(n_rows)[0], RegionLinking(random_state=0, n_jobs=1)
    seconds = elapsed(lambda: model.fit(X))
    peak = peak_bytes(lambda: model.fit(X))
    case, result = f"`RegionLinking`, {n_rows:,} × 3", megabytes(peak)
    report("cluster growth", case, duration(seconds), result=result)
