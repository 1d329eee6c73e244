"""Arrays past 32-bit indices, arrays that must not be copied, and requests past all memory."""

import functools
import os
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from subjects import each_subject, methods

from fastlvq import GLVQ, GMLVQ, AutoLVQRegressor, AutoLVQSurvival, backend
from fastlvq import distances as d
from fastlvq._input.encoder import reading

WIDTH = 1024
TAIL = np.random.default_rng(0).random((60, WIDTH), dtype=np.float32) + np.arange(60)[:, None] % 2
TAIL, TAIL_LABELS = TAIL.astype(np.float32), np.arange(60) % 2


@pytest.fixture(scope="module")
def huge():
    """2³¹ zeros, which take no memory until they are written, and then the tail."""
    rows = np.zeros((2**31 // WIDTH + len(TAIL), WIDTH), np.float32)
    rows[-len(TAIL) :] = TAIL
    return rows, np.r_[np.zeros(2**31 // WIDTH, int), TAIL_LABELS]


@pytest.mark.large
def test_the_backend_reads_past_32_bit_indices(huge):
    (rows, labels), n = huge, len(TAIL)
    W, codes = TAIL[:2] + np.float32(0.1), [0, 1]
    assert_array_equal(backend.nearest(rows, W)[1][-n:], backend.nearest(TAIL, W)[1])
    manhattan = d.Minkowski(1)
    assert_array_equal(
        backend.pairwise(rows, W, distance=manhattan)[-n:],
        backend.pairwise(TAIL, W, distance=manhattan),
    )
    only_tail = np.arange(len(rows)) >= len(rows) - n
    assert_allclose(
        backend.loss_gradient(rows, labels, W, codes, sample_weight=only_tail).prototypes,
        backend.loss_gradient(TAIL, TAIL_LABELS, W, codes).prototypes,
        rtol=1e-3,
        atol=1e-6,
    )
    far, near, settings = W.copy(), W.copy(), {"rule": "lvq1", "learning_rate": 0.1}
    backend.train_epoch(rows, labels, far, codes, order=np.flatnonzero(only_tail), **settings)
    backend.train_epoch(TAIL, TAIL_LABELS, near, codes, **settings)
    assert_array_equal(far, near)


def is_tried_on_huge(subject):
    """AutoLVQ stands for all that read a table. They share the code, and take long."""
    is_first = not reads_a_table(subject) or subject.name == "AutoLVQ"
    return subject.is_plain and not subject.is_pairwise and is_first


def reads_a_table(subject):
    return subject.is_plain and "column_types" in subject.params


@each_subject(reads_a_table)
def test_a_large_array_is_answered_in_blocks(subject, monkeypatch):
    rows = TAIL[:, :8].copy()
    answers = methods(subject.fit(rows, TAIL_LABELS))
    expected = [answer(rows) for answer in answers]
    monkeypatch.setattr(reading, "BLOCK_CELLS", 7 * 8)
    for answer, whole in zip(answers, expected, strict=True):
        assert_allclose(answer(rows), whole, rtol=1e-6)
    rows[40, 3] = np.inf
    with pytest.raises(ValueError, match="row 40"):
        answers[0](rows)


def test_intervals_and_curves_are_read_in_blocks(monkeypatch):
    rows, times = TAIL[:, :8].copy(), TAIL[:, 0] + TAIL[:, 9]
    answers = [
        AutoLVQRegressor().fit(rows, times).predict_interval,
        functools.partial(
            AutoLVQSurvival()
            .fit(rows, np.c_[np.arange(60) % 5 > 0, times])
            .predict_survival_function,
            return_array=True,
        ),
    ]
    expected, sizes, read = [answer(rows) for answer in answers], [], reading._from_array
    monkeypatch.setattr(reading, "BLOCK_CELLS", 7 * 8)
    monkeypatch.setattr(reading, "_from_array", lambda X: sizes.append(len(X)) or read(X))
    for answer, whole in zip(answers, expected, strict=True):
        assert_allclose(answer(rows), whole, rtol=1e-6)
    assert max(sizes) == 7


@pytest.mark.large
@pytest.mark.filterwarnings("ignore:Some cells of X are unlike")
@each_subject(is_tried_on_huge)
def test_estimators_answer_past_32_bit_indices(subject, huge):
    answer = methods(subject.fit(TAIL, TAIL_LABELS, rank=2, n_regions=2))[0]
    assert_allclose(answer(huge[0])[-len(TAIL) :], answer(TAIL), rtol=1e-4)


@pytest.mark.large
def test_a_fit_reads_past_32_bit_indices(huge):
    model = GLVQ(solver="sgd", max_iter=1, learning_rate=1e-9).fit(*huge)
    assert_allclose(model.prototypes_[1], TAIL[1::2].mean(axis=0), atol=1e-3)


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def byte_map(tmp_path_factory):
    """64 MB on disk, which would be 512 MB as float64."""
    path, shape = tmp_path_factory.mktemp("map") / "X.npy", (2**20, 64)
    labels = np.arange(shape[0]) % 2
    rows = np.random.default_rng(0).integers(100, size=shape, dtype=np.uint8)
    rows[1::2] += 50
    np.save(path, rows)
    return np.load(path, mmap_mode="r"), labels


def streams(subject):
    return subject.is_plain and not subject.is_pairwise and "learning_rate" in subject.params


@pytest.mark.large
@each_subject(streams)
def test_a_memory_map_is_never_converted_whole(subject, byte_map):
    rows, labels = byte_map
    peak = peak_bytes(lambda: subject.fit(rows, labels, max_iter=1, n_jobs=2).predict(rows))
    assert peak < rows.size * 8 / 3


TOO_LARGE = 2_000_000
REFUSED = {
    "omega": (lambda row: backend.nearest(row, row, distance=d.Matrix()), "rank"),
    "pairwise": (lambda row: backend.pairwise(row.T, row.T), "nearest"),
    "k_nearest": (lambda row: backend.k_nearest(row.T, row.T, TOO_LARGE), "fewer rows"),
}


@pytest.mark.skipif(os.name != "posix", reason="Windows raises MemoryError by itself")
@pytest.mark.parametrize("request_name", REFUSED)
def test_a_request_past_memory_is_refused_with_its_size(request_name):
    call, way_out = REFUSED[request_name]
    with pytest.raises(ValueError, match=rf"2,000,000 × 2,000,000 needs [\d,.]+ GB.*{way_out}"):
        call(np.ones((1, TOO_LARGE)))


@pytest.mark.skipif(os.name != "posix", reason="Windows raises MemoryError by itself")
def test_a_wide_model_fits_but_refuses_to_form_its_relevance_matrix():
    rows = np.random.default_rng(0).random((4, 500_000))
    model = GMLVQ().fit(rows, [0, 0, 1, 1])
    with pytest.raises(ValueError, match=r"500,000 × 500,000 needs 2,000.0 GB.*rank"):
        _ = model.relevance_matrix_
