"""The neighbour methods and relational LVQ, against their peers."""

import datasets
import numpy as np
import pytest
import search_peers
from scipy.spatial.distance import cdist
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import NearestNeighbors, NeighborhoodComponentsAnalysis
from sklearn.preprocessing import scale

from fastlvq import GLVQ, KNN, LMNN, CondensedNN, RelationalGLVQ, backend

pytestmark = pytest.mark.peers


@pytest.mark.parametrize(
    "shape", [(10_000, 16, 16_000), (10_000, 128, 50_000), (2000, 784, 60_000)], ids=str
)
def test_knn(shape, compare):
    queries, stored = search_peers.gaussian(shape, np.float32)
    ours = KNN(n_jobs=1).fit(stored, np.arange(len(stored)) % 2)
    direct = np.argsort(cdist(queries[:100], stored, "sqeuclidean"), axis=1)[:, :5]
    assert np.array_equal(ours.kneighbors(queries)[1][:100], direct)

    brute = NearestNeighbors(algorithm="brute").fit(stored)
    peers = {"scikit-learn": lambda: brute.kneighbors(queries)}
    if search_peers.HAS_FAISS:
        index = search_peers.faiss_index(stored)
        peers["faiss"] = lambda: index.search(queries, 5)
    case = f"`KNN`, k = 5, {search_peers.label(shape)}"
    compare("neighbours", case, lambda: ours.kneighbors(queries), peers, target=1.3, rounds=2)


@pytest.mark.parametrize("n_rows", [4000, 20_000])
def test_condensing(n_rows, compare):
    theirs = pytest.importorskip("imblearn.under_sampling").CondensedNearestNeighbour
    X, y = (array[:n_rows] for array in datasets.load("LetterRecognition"))
    ours = CondensedNN(random_state=0, n_jobs=1)
    peers = {"imbalanced-learn": lambda: theirs(random_state=0).fit_resample(X, y)}
    case = f"`CondensedNN`, {n_rows:,} rows of LetterRecognition"
    compare("neighbours", case, lambda: ours.fit(X, y), peers, target=50, rounds=2)
    assert ours.score(X, y) == 1


def test_lmnn(compare):
    X, y = (array[:4435] for array in datasets.load("Satellite"))
    peers = {"NCA": lambda: NeighborhoodComponentsAnalysis(random_state=0).fit(scale(X), y)}
    case = "`LMNN`, Satellite"
    compare("neighbours", case, lambda: LMNN(n_jobs=1).fit(X, y), peers, target=10, rounds=1)


def test_relational(report):
    scores = []
    for name in ("iris", "wine", "digits"):
        (X, y), cv = datasets.load(name), datasets.splits(name)
        X = scale(X)
        relational = cross_val_score(RelationalGLVQ(), backend.pairwise(X, X), y, cv=cv)
        scores.append([relational.mean(), cross_val_score(GLVQ(), X, y, cv=cv).mean()])
    ours, plain = np.mean(scores, axis=0)
    case, met = "`RelationalGLVQ`, accuracy on iris, wine and digits", ours > plain - 0.02
    report("neighbours", case, f"{ours:.3f}", f"GLVQ {plain:.3f}", "", "within 0.02", met)
