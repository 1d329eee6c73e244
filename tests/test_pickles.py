"""Pickles of earlier releases open and answer as they did, and new ones name no private path."""

import copy
import functools
import io
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import sklearn
from model_files import own
from model_files.make import answers, assert_answers, assert_same, data, fitted_case, recipes
from model_files.make_pickles import LOADERS, stored
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import fastlvq
from fastlvq import GLVQ, GMLVQ, distances
from fastlvq._core.search.index import Search
from fastlvq.backend import PrototypeIndex, nearest
from fastlvq.inspection import OperatingPoint

# That is about scikit-learn's own step in the stored pipeline.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

ARCHIVES = sorted((Path(__file__).parent / "model_files").glob("pickles-version-*.zip"))
X, CODES = data()


@functools.cache
def stored_answers(archive):
    return dict(np.load(io.BytesIO(zipfile.Path(archive, "answers.npz").read_bytes())))


MODELS = [
    pytest.param(archive, key[:-2], id=f"{archive.stem}/{key[:-2]}")
    for archive in ARCHIVES
    for key in stored_answers(archive)
    if key.endswith("/X")
]


def pickled_again(value):
    """A copy through a pickle, which must name nothing of ours by a private path."""

    class Strict(pickle.Unpickler):
        def find_class(self, module, name):
            assert not module.startswith("fastlvq") or "._" not in f"{module}.{name}"
            return super().find_class(module, name)

    return Strict(io.BytesIO(pickle.dumps(value))).load()


def test_both_releases_are_stored():
    assert {"pickles-version-1", "pickles-version-2"} <= {archive.stem for archive in ARCHIVES}


@pytest.mark.parametrize("tool", LOADERS)
@pytest.mark.parametrize(("archive", "name"), MODELS)
def test_stored_pickles_answer_as_they_did(archive, name, tool):
    model = stored(archive, name, tool)
    for twin in model, pickled_again(model):
        assert_answers(twin, name, stored_answers(archive))
    assert clone(model).get_params().keys() == model.get_params().keys()


@pytest.mark.parametrize(("archive", "name"), [m for m in MODELS if m.values[1] in recipes()])
def test_a_stored_pickle_becomes_a_whole_model_of_today(archive, name, tmp_path):
    model = stored(archive, name)
    fastlvq.save(model, tmp_path / "model.lvq")
    assert_same(fastlvq.load(tmp_path / "model.lvq"), model)


@pytest.mark.parametrize("tool", LOADERS)
@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.stem)
def test_stored_subclasses_indices_and_unfitted_estimators(archive, tool):
    tagged = stored(archive, "subclass", tool)
    assert (type(tagged), tagged._rows_seen, tagged.sites_) == (own.Tagged, 45, ["north", "south"])
    assert stored(archive, "Custom", tool).callback is own.carry_on
    expected = nearest(X, X[:5], distance=distances.Minkowski(1))
    assert_array_equal(stored(archive, "PrototypeIndex", tool).nearest(X)[0], expected[0])
    unfitted = stored(archive, "unfitted", tool)
    assert len(unfitted) >= 13
    for model in unfitted:
        assert vars(model).keys() == vars(type(model)()).keys()


def test_a_stored_pickle_opens_before_anything_is_imported():
    program = (
        "import pickle, sys, zipfile; "
        "print(pickle.loads(zipfile.Path(sys.argv[1], 'GLVQ-Matrix.pickle').read_bytes()))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, ARCHIVES[0]], text=True)
    assert printed.startswith("GLVQ(distance=Matrix()")


def test_a_pickle_of_a_later_release_is_refused_with_the_reason():
    with pytest.raises(pickle.UnpicklingError, match=r"newer format version 99.*Upgrade"):
        GLVQ().__setstate__(GLVQ().__getstate__() | {"_fastlvq_format": 99})


@pytest.mark.parametrize("name", recipes())
def test_a_new_pickle_holds_the_declared_state_under_public_names(name):
    model, rows = fitted_case(name)
    expected = answers(model, rows)
    for twin in pickled_again(model), copy.deepcopy(model):
        assert_same(twin, model)
        assert_same(answers(twin, rows), expected)
    assert "_fastlvq_format" in model.__getstate__()
    assert_same(pickled_again(clone(model)).get_params(), model.get_params())


def test_wrappers_distances_and_indices_have_public_names_too():
    custom = GLVQ(distance=distances.Custom(own.quartic, own.quartic_slope), callback=own.carry_on)
    point = OperatingPoint(make_pipeline(custom), sensitivity=0.8, cv=2).fit(X, CODES == 1)
    assert_array_equal(pickled_again(point).predict_proba(X), point.predict_proba(X))
    index = PrototypeIndex(X[:5], distance=distances.Cosine())
    assert_array_equal(index.nearest(X), pickled_again(index).nearest(X))


def test_what_others_have_set_is_kept_and_our_caches_are_not():
    with sklearn.config_context(enable_metadata_routing=True):
        model = GMLVQ().set_fit_request(sample_weight=True).fit(X, CODES)
    model.cohort, model._mine = "north", {1, 2}
    model._cache = Search(X)
    twin = pickled_again(model)
    assert vars(twin).keys() == vars(model).keys() - {"_cache"}
    assert twin.get_metadata_routing().fit.requests["sample_weight"] is True


class Forgetful(GLVQ):
    def __getstate__(self):
        state = super().__getstate__()
        del state["connection"]
        return state


def test_a_subclass_may_edit_its_state_and_a_callback_may_pickle():
    checkpoints = []
    model = GLVQ(callback=lambda now: checkpoints.append(copy.deepcopy(now))).fit(X, CODES)
    assert_array_equal(checkpoints[-1].predict(X), model.predict(X))
    model = Forgetful().fit(X, CODES)
    model.connection = sys.stdout
    assert_array_equal(pickled_again(model).predict(X), model.predict(X))
