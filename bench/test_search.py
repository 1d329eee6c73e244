"""Nearest-prototype search, against other packages and against the machine's limits."""

import json
import math
import os
import statistics
import subprocess
import sys
from pathlib import Path

import machine
import numpy as np
import pytest
import search_peers
from memory import megabytes, peak_bytes
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist
from search_peers import SHAPES, gaussian, label, time_nearest
from table import duration, speed_row
from timing import best_times

from fastlvq import GLVQ, backend, build_info
from fastlvq import distances as d
from fastlvq._kernels import search as kernels

pytestmark = pytest.mark.peers

TARGETS = {"float32": 1.7, "float64": 2.5}
DISTANCE_SHAPE = (20_000, 64, 128)
# What holds OpenBLAS, MKL, faiss and NumPy to AVX2, as it holds us.
AVX2_ONLY = {
    "FASTLVQ_SIMD": "avx2",
    "OPENBLAS_CORETYPE": "Haswell",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "FAISS_OPT_LEVEL": "avx2",
    "FAISS_SIMD_LEVEL": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


@pytest.fixture(scope="module")
def limits(report):
    flops, bandwidth = machine.peak_flops(np.float32), machine.read_bandwidth()
    report("machine", "float32 multiply-adds, one core", f"{flops / 1e9:.0f} GFLOP/s")
    report("machine", "reading from memory, one core", f"{bandwidth / 1e9:.1f} GB/s")
    return flops, bandwidth


@pytest.mark.parametrize("dtype", TARGETS)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_nearest(shape, dtype, benchmark, rows, report, limits):
    seconds, peers = time_nearest(shape, np.dtype(dtype), benchmark)
    group = f"nearest, {dtype}"
    rows.append(speed_row(group, label(shape), seconds, peers, TARGETS[dtype]))
    ratios = [row.ratio for row in rows if row.group == group]
    if len(ratios) == len(SHAPES):
        mean, target = statistics.geometric_mean(ratios), 3 if dtype == "float32" else 2.5
        report(group, "geometric mean", "", "", f"{mean:.3g}×", f"{target}×", mean >= target)
    if dtype == "float32":
        of_peak = 2 * math.prod(shape) / seconds / limits[0]
        of_bandwidth = shape[0] * (4 * shape[1] + 12) / seconds / limits[1]
        wide = shape[1] >= 128
        report(
            "shares of the limits",
            label(shape),
            f"{of_peak:.0%} of the multiply-adds",
            result=f"{of_bandwidth:.0%} of the bandwidth",
            target="80% of the multiply-adds" * wide,
            met=of_peak >= 0.8 or not wide,
        )


def test_nearest_with_avx2_alone(rows):
    if "avx2" not in build_info()["simd_available"]:
        pytest.skip("this CPU has no AVX2")
    script = (
        "import json, numpy, search_peers as s;"
        "print(json.dumps([s.time_nearest(shape, numpy.float32) for shape in s.SHAPES]))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=Path(__file__).parent, env=os.environ | AVX2_ONLY
    )
    for shape, (seconds, peers) in zip(SHAPES, json.loads(output), strict=True):
        rows.append(speed_row("nearest, AVX2", label(shape), seconds, peers, 1.2))


@pytest.mark.parametrize("shape", [SHAPES[2], SHAPES[3], SHAPES[5]], ids=str)
def test_two_threads(shape, compare):
    X, prototypes = gaussian((4 * shape[0], *shape[1:]), np.float32)

    def on(n_jobs):
        return lambda: backend.nearest(X, prototypes, n_jobs=n_jobs)

    assert_array_equal(on(1)(), on(2)())
    case = f"`nearest`, {label((len(X), *shape[1:]))}"
    compare("two threads", case, on(2), {"one thread": on(1)}, target=1.8, rounds=15)


@pytest.mark.parametrize("shape", [SHAPES[2], SHAPES[3]], ids=str)
@pytest.mark.parametrize("kind", ["all prototypes nearly equal", "prototypes in near pairs"])
def test_near_ties(shape, kind, compare):
    X, prototypes = gaussian(shape, np.float32)
    n_distinct = 1 if kind.startswith("all") else len(prototypes) // 2
    prototypes = prototypes[np.arange(len(prototypes)) % n_distinct] + 1e-6 * prototypes
    index, value = np.empty(len(X), np.intp), np.empty(len(X), np.float32)
    unscreened = kernels.Prototypes(prototypes)
    compare(
        "near ties",
        f"{label(shape)}, {kind}",
        lambda: backend.nearest(X, prototypes, n_jobs=1),
        {"direct form": lambda: unscreened.k_nearest(X, 1, index, value, None)},
        target=0.5,
    )
    assert_array_equal(backend.nearest(X, prototypes)[0], index)


@pytest.mark.parametrize("n_rows", [10**5, 10**6, 10**7])
def test_extra_memory(n_rows, report):
    X, prototypes = gaussian((n_rows, 16, 256), np.float32)
    backend.nearest(X[:10_000], prototypes)
    extra = peak_bytes(lambda: backend.nearest(X, prototypes)) - 12 * n_rows
    report("memory", f"`nearest`, {n_rows:,} × 16 × 256, beyond its output", megabytes(extra))


def test_one_row_on_a_prepared_index(compare):
    pytest.importorskip("faiss")
    row, prototypes = gaussian((1, 16, 32), np.float32)
    ours, theirs = backend.PrototypeIndex(prototypes), search_peers.faiss_index(prototypes)
    peers = {"faiss": lambda: theirs.search(row, 1)}
    case = "`PrototypeIndex.nearest`"
    compare("one row", case, lambda: ours.nearest(row), peers, target=3, rounds=30, repeat=1000)


def test_one_row_on_a_model(compare):
    X, prototypes = gaussian((320, 16, 32), np.float32)
    model, row = GLVQ().fit(X, np.arange(320) % 32), X[:1]
    kmeans = search_peers.kmeans_with(prototypes)
    peers = {"KMeans.predict": lambda: kmeans.predict(row)}
    case = "`GLVQ.predict`"
    compare("one row", case, lambda: model.predict(row), peers, target=10, rounds=30, repeat=200)


@pytest.mark.parametrize(("p", "target"), [(1, 3), (3, 5), (0.5, 5), (1.7, None)])
def test_minkowski(p, target, compare):
    X, prototypes = gaussian(DISTANCE_SHAPE, np.float64)

    def ours():
        return backend.nearest(X, prototypes, distance=d.Minkowski(p), n_jobs=1)[0]

    def theirs(rows=X):
        return cdist(rows, prototypes, "minkowski", p=p).argmin(axis=1)

    assert_array_equal(ours()[:500], theirs(X[:500]))
    compare(
        "other distances", f"Minkowski, p = {p}", ours, {"cdist": theirs}, target=target, rounds=2
    )


def kullback_leibler_by_product(X, W):
    return (W.sum(axis=1) - X @ np.log(W).T).argmin(axis=1)


def cauchy_schwarz_by_product(X, W):
    return (X @ (W / np.linalg.norm(W, axis=1, keepdims=True)).T).argmax(axis=1)


@pytest.mark.parametrize("dtype", TARGETS)
@pytest.mark.parametrize(
    ("distance", "by_product"),
    [
        (d.KullbackLeibler(), kullback_leibler_by_product),
        (d.CauchySchwarz(), cauchy_schwarz_by_product),
    ],
    ids=["KullbackLeibler", "CauchySchwarz"],
)
def test_divergence(distance, by_product, dtype, rows, report):
    X, W = (np.exp(array) for array in gaussian(DISTANCE_SHAPE, np.dtype(dtype)))
    X, W = X / X.sum(axis=1, keepdims=True), W / W.sum(axis=1, keepdims=True)
    assert np.mean(backend.nearest(X, W, distance=distance)[0] == by_product(X, W)) > 0.999
    seconds, others = best_times(
        lambda: backend.nearest(X, W, distance=distance, n_jobs=1),
        {"NumPy": lambda: by_product(X, W), "own": lambda: backend.nearest(X, W, n_jobs=1)},
        rounds=30,
    )
    case, euclidean = f"{type(distance).__name__}, {dtype}", others.pop("own")
    rows.append(speed_row("other distances", case, seconds, others, 1.5))
    report(
        "other distances",
        case,
        duration(seconds),
        f"our Euclidean {duration(euclidean)}",
        f"{seconds / euclidean:.2g}× the time",
        "under 3×",
        seconds < 3 * euclidean,
    )
