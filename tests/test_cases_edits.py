"""No edit of a fitted model, and no change of its parameters, is silently ignored."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from subjects import X, each_subject, methods, y

from fastlvq import GLVQ, GMLVQ, KNN, CompetitiveLearning, CondensedNN, load, save
from fastlvq import distances as d


def float_arrays(model):
    owners = vars(model), getattr(getattr(model, "distance_", None), "__dict__", {})
    found = [value for owner in owners for name, value in owner.items() if name[0] != "_"]
    return [value for value in found if isinstance(value, np.ndarray) and value.dtype.kind == "f"]


@each_subject(lambda subject: subject.is_plain)
def test_after_an_edit_a_model_answers_as_its_copy_does(subject):
    rows = subject.input(X)
    model = copy.deepcopy(subject.clean_model)
    for array in float_arrays(model):
        for method in methods(model):
            method(rows)
        if array.flags.writeable:
            array[..., ::2] *= 1.5
    for ours, theirs in zip(methods(model), methods(copy.deepcopy(model)), strict=True):
        assert_array_equal(ours(rows), theirs(rows))


def test_arrays_whose_edit_would_go_unnoticed_are_read_only(tmp_path):
    fitted = GMLVQ().fit(X, y)
    save(fitted, tmp_path / "model.lvq")
    for model in fitted, pickle.loads(pickle.dumps(fitted, 4)), load(tmp_path / "model.lvq"):
        for array in model.omega_, model.relevances_, model.distance_.omega:
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 0
    rows = np.tile(X, (20, 1))
    large = KNN().fit(rows, np.tile(y, 20))
    assert rows.flags.writeable
    assert not large.prototypes_.flags.writeable


def test_a_new_argument_of_the_fitted_distance_takes_effect():
    model = KNN(distance=d.Minkowski(1)).fit(X, y)
    model.kneighbors(X)
    model.distance_.set_params(p=3)
    assert_allclose(model.kneighbors(X)[0], KNN(distance=d.Minkowski(3)).fit(X, y).kneighbors(X)[0])


@pytest.mark.parametrize(
    ("first", "second", "read"),
    [
        (d.Matrix(), d.Matrix(omega=np.eye(1, 6)), lambda model: model.relevances_[0] - 1),
        (d.Relevance(), d.Relevance(np.eye(6)[0]), lambda model: model.relevances_[0] - 1),
        (d.Matrix(2), d.Matrix(3), lambda model: len(model.omega_) - 3),
        (d.Minkowski(1), d.Minkowski(3), lambda model: model.distance_.p - 3),
        (
            d.GaussianKernel(50, learn_sigma=True),
            d.GaussianKernel(500, learn_sigma=True),
            lambda model: model.distance_.sigma / 500 - 1,
        ),
    ],
)
def test_a_stream_takes_up_a_changed_distance(first, second, read):
    model = GLVQ(distance=first, random_state=0).partial_fit(X, y, classes=[0, 1, 2])
    assert abs(read(model.set_params(distance=second).partial_fit(X[:3], y[:3]))) < 0.1


@pytest.mark.parametrize("cls", [KNN, CondensedNN, CompetitiveLearning])
@pytest.mark.parametrize("distance", [d.Matrix(2), d.LocalMatrix(2)], ids=repr)
def test_an_untrained_matrix_of_low_rank_is_refused(cls, distance):
    with pytest.raises(ValueError, match=r"has no omega.*first 2 column"):
        cls(distance=distance).fit(X, y)
