"""A user's subclass of Distance works wherever Custom does, with the same results."""

import dataclasses
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from subjects import CLASSES, X, assert_same_model, y

import fastlvq
from fastlvq import GLVQ, KNN, CompetitiveLearning, RegionLinking, backend
from fastlvq.distances import Custom, Distance, Minkowski, SquaredEuclidean
from fastlvq.inspection import explain


class ChiSquared(Distance):
    """It depends on the data's offset and unit, so a fit that changed either would show."""

    def __init__(self, floor=5.0, weights=None):
        self.floor = floor
        self.weights = weights

    def value(self, x, w):
        return (self.factors(x) * (x - w) ** 2).sum(axis=1)

    def gradient(self, x, w):
        return 2 * self.factors(x) * (w - x)

    def factors(self, x):
        return (1 if self.weights is None else self.weights) / (x + self.floor)


OWN = ChiSquared(weights=np.arange(1.0, 7))
TWIN = Custom(OWN.value, OWN.gradient)
# RegionLinking takes no distance of the user's, in either form.
TAKERS = [cls for cls in CLASSES if "distance" in cls().get_params() and cls is not RegionLinking]


def quick(cls, distance):
    wanted = {"distance": distance, "random_state": 0, "max_iter": 3}
    return cls(**{name: wanted[name] for name in wanted.keys() & cls().get_params()})


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("cls", TAKERS)
def test_every_estimator_gives_what_custom_gives(cls):
    model = clone(quick(cls, OWN)).fit(X, y)
    assert_same_model(model, quick(cls, TWIN).fit(X, y), X)
    assert_same_model(pickle.loads(pickle.dumps(model)), model, X)


def test_the_backend_calls_it():
    W, labels = X[:3].copy(), np.arange(3)
    assert_array_equal(backend.pairwise(X, W, distance=OWN)[:, 1], OWN.value(X, W[1]))
    assert_array_equal(backend.distance_gradient(X, W[:1], distance=OWN), OWN.gradient(X, W[0]))
    ours, theirs = (backend.loss_gradient(X, y, W, labels, distance=d) for d in (OWN, TWIN))
    assert_array_equal(ours.prototypes, theirs.prototypes)


def test_a_search_varies_its_arguments():
    search = GridSearchCV(GLVQ(distance=ChiSquared()), {"distance__floor": [1, 50]}, cv=2).fit(X, y)
    assert search.best_score_ > 0.9
    assert search.best_estimator_.distance_.floor == search.best_params_["distance__floor"]
    assert repr(ChiSquared(floor=2)) == "ChiSquared(floor=2)"


@pytest.mark.parametrize("cls", [GLVQ, CompetitiveLearning])
def test_a_stream_goes_on_and_leaves_its_arrays_alone(cls):
    model, extra = cls(distance=OWN, random_state=0), {"classes": [0, 1, 2]} if cls is GLVQ else {}
    first = model.partial_fit(X[:60], y[:60], **extra).prototypes_
    assert (model.partial_fit(X[60:], y[60:]).prototypes_ != first).any()
    model.predict(X)
    assert OWN.weights.flags.writeable


def test_it_explains_and_travels_through_dask():
    da = pytest.importorskip("dask.array")
    import fastlvq.dask

    local = GLVQ(distance=OWN).fit(X, y)
    assert explain(local, X[0]).label == local.predict(X[:1])[0]
    remote = fastlvq.dask.fit(GLVQ(distance=OWN), da.from_array(X, (50, 6)), da.from_array(y, 50))
    assert_array_equal(fastlvq.dask.predict(remote, da.from_array(X, (50, 6))), local.predict(X))


def test_a_frozen_dataclass_needs_no_gradient_to_search():
    @dataclasses.dataclass(frozen=True)
    class Cosine(Distance):  # The name of a compiled distance means nothing.
        p: float = 1

        def value(self, x, w):
            return np.linalg.norm(x - w, self.p, axis=1)

    ours, theirs = (clone(KNN(distance=d)).fit(X, y) for d in (Cosine(), Minkowski(1)))
    assert_array_equal(ours.kneighbors()[1], theirs.kneighbors()[1])
    with pytest.raises(ValueError, match="This Cosine distance has no gradient"):
        GLVQ(distance=Cosine()).fit(X, y)


@pytest.mark.parametrize("cls", TAKERS)
def test_one_without_a_value_is_told_so(cls):
    class Empty(Distance):
        pass

    with pytest.raises(ValueError, match=r"Empty gives no value.*value\(x, w\)"):
        quick(cls, Empty()).fit(X, y)


def test_other_mistakes_are_named(tmp_path):
    class Forgetful(Distance):
        def __init__(self, width=1):
            self.size = width

        def value(self, x, w):
            pass

    with pytest.raises(ValueError, match="Forgetful's value returned None"):
        backend.nearest(X, X, distance=Forgetful())
    with pytest.raises(ValueError, match=r"no self\.width"):
        clone(GLVQ(distance=Forgetful()))
    with pytest.raises(ValueError, match="ChiSquared distance is Python code"):
        fastlvq.save(KNN(distance=OWN).fit(X, y), tmp_path / "model")


def test_a_compiled_distance_may_be_renamed_but_not_given_another_formula():
    class Plain(SquaredEuclidean):
        pass

    assert_array_equal(backend.distance_gradient([[0, 0]], [[3, 4]], distance=Plain()), [[6, 8]])
    with pytest.raises(TypeError, match="would never call its value"):
        type("Cubed", (Minkowski,), {"value": lambda self, x, w: 0})
