"""Chunks, threads and the one-row shortcut around the search engines."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastlvq import backend
from fastlvq.backend import PrototypeIndex
from fastlvq.distances import KullbackLeibler, LocalMatrix, Matrix, Minkowski, Relevance


@pytest.fixture
def rows():
    return np.random.default_rng(0).gamma(2, size=(4000, 24)).astype(np.float32)


@pytest.mark.parametrize(
    "distance",
    [
        None,
        Relevance(),
        Matrix(rank=5),
        LocalMatrix(per="prototype"),
        Minkowski(1),
        KullbackLeibler(),
    ],
    ids=repr,
)
def test_a_row_gets_the_same_bits_alone_in_a_batch_and_on_threads(rows, distance):
    index = PrototypeIndex(rows[:300] + 1, distance=distance)
    table = index.pairwise(rows)
    expected = table.argmin(axis=1), table.min(axis=1)
    for n_jobs in (1, 3):
        assert_array_equal(index.nearest(rows, n_jobs=n_jobs), expected)
    alone = np.hstack([index.nearest(row[None]) for row in rows[:50]])
    assert_array_equal(alone, np.array(expected)[:, :50])


def test_threads_may_share_an_index_from_its_first_call(rows):
    index = PrototypeIndex(rows[:1000] + 1)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(index.nearest, np.split(rows, 20)))
    assert_array_equal(np.hstack(found), backend.nearest(rows, rows[:1000] + 1))


def test_the_shortcut_takes_only_rows_that_need_no_conversion(rows):
    index = PrototypeIndex(rows[:32])
    few = rows[40:43]
    expected = index.nearest(few)
    unaligned = np.frombuffer(b"\0" + few.tobytes(), np.float32, offset=1).reshape(few.shape)
    strided = np.repeat(few, 2, axis=1)[:, ::2]
    for same in (few, np.asfortranarray(few), few.astype(">f4"), unaligned, strided):
        assert_array_equal(index.nearest(same), expected)
    assert_array_equal(pickle.loads(pickle.dumps(index)).nearest(few), expected)
    assert index.nearest(few.astype(np.float64))[1].dtype == np.float64
    assert index.nearest(few[:0])[0].shape == (0,)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda few: few[0], "shape"),
        (lambda few: few[None], "shape"),
        (lambda few: few[:, :5].copy(), "5 features"),
        (lambda few: few * np.float32("nan"), "NaN at row 0, column 0"),
        (lambda few: np.ma.masked_greater(few, 0), "NaN at row 0, column 0"),
    ],
)
def test_the_shortcut_refuses_what_the_long_way_does(rows, spoil, message):
    index = PrototypeIndex(rows[:32])
    index.nearest(rows[:3])
    with pytest.raises(ValueError, match=message):
        index.nearest(spoil(rows[:3]))
    with pytest.raises(ValueError, match="n_jobs"):
        index.nearest(rows[:3], n_jobs=0)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_extra_memory_does_not_grow_with_the_rows(dtype):
    X = np.ones((1_000_000, 16), dtype)
    tracemalloc.start()
    index, value = backend.nearest(X, np.eye(16, dtype=np.float32), n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - index.nbytes - value.nbytes < 20e6
