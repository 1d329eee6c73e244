"""The neighbour methods and relational LVQ, against their peers."""

import datasets
import numpy as np
import pytest
import search_peers
from scipy.spatial.distance import cdist
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale

from fastlvq import GLVQ, KNN, CondensedNN, RelationalGLVQ, backend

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
    compare("neighbours", case, lambda: ours.kneighbors(queries), peers, rounds=2)


def test_condensing(compare):
    theirs = pytest.importorskip("imblearn.under_sampling").CondensedNearestNeighbour
    X, y = datasets.load("LetterRecognition")
    ours = CondensedNN(random_state=0, n_jobs=1)
    peers = {"imbalanced-learn": lambda: theirs(random_state=0).fit_resample(X, y)}
    case = f"`CondensedNN`, {len(X):,} rows of LetterRecognition"
    compare("neighbours", case, lambda: ours.fit(X, y), peers, rounds=1)
    assert ours.score(X, y) == 1


def test_relational(report):
    scores = []
    for name in ("iris", "wine", "digits"):
        (X, y), cv = datasets.load(name), datasets.splits(name)
        X = scale(X)
        relational = cross_val_score(RelationalGLVQ(), backend.pairwise(X, X), y, cv=cv)
        scores.append([relational.mean(), cross_val_score(GLVQ(), X, y, cv=cv).mean()])
    ours, plain = np.mean(scores, axis=0)
    case = "`RelationalGLVQ`, accuracy on iris, wine and digits"
    report("neighbours", case, f"{ours:.3f}", f"GLVQ {plain:.3f}")
