"""The pickled studies, explanations and other results of every release open and answer alike."""

import json
import pickle
import zipfile
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from model_files import make_pickles
from model_files.make import data
from model_files.make_results import answer

from fastlvq import GLVQ, inspection, plot

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

FOLDER = Path(__file__).parent / "model_files"
ANSWERS = {
    int(path.stem.split("-")[-1]): json.loads(zipfile.Path(path, "answers.json").read_text())
    for path in sorted(FOLDER.glob("results-version-*.zip"))
}


def stored(version, name, tool="pickle"):
    return make_pickles.stored(FOLDER / f"results-version-{version}.zip", name, tool)


@pytest.mark.parametrize("tool", make_pickles.LOADERS)
@pytest.mark.parametrize(("version", "name"), [(v, name) for v in ANSWERS for name in ANSWERS[v]])
def test_a_stored_result_answers_as_it_did(version, name, tool):
    result = stored(version, name, tool)
    assert isinstance(result, getattr(inspection, name.split("-")[0]))
    for twin in result, pickle.loads(pickle.dumps(result)):
        for question, expected in ANSWERS[version][name].items():
            assert answer(twin, question) == pytest.approx(expected, nan_ok=True), question
    assert repr(result)
    assert len(result.to_frame())


@pytest.mark.parametrize("version", [1, 2])
def test_stored_results_are_drawn(version):
    study = stored(version, "Study")
    assert len(plot.study(study, panel=stored(version, "Panel")).subfigs) >= 3
    why = stored(version, "Explanation")
    assert f"margin {why.margin:.2f}" in plot.explanation(why, ax=Figure().subplots()).get_xlabel()


def test_a_study_of_version_2_does_all_that_a_new_one_does(tmp_path):
    study = stored(2, "Study")
    again = inspection.study(GLVQ(), *study._data, cv=study.splits)
    assert study.compare(again)["auc"] == study.compare(GLVQ())["auc"]
    inspection.report(study, tmp_path / "report.html")
    assert f"{study.metrics()['auc'].estimate:.3f}" in (tmp_path / "report.html").read_text()


def test_clusters_of_version_2_learn_which_of_them_are_segments():
    found = stored(2, "Clusters")
    assert found._picture.model.relink(data()[0]).n_clusters_ == 1
    assert found.natural.tolist() == [False] * 3
    assert plot.clusters(found).axes


def test_a_study_of_version_1_names_what_it_never_kept():
    study = stored(1, "Study")
    for call in study.metrics, lambda: study.compare(GLVQ()), lambda: study.to_frame("rows"):
        with pytest.raises(ValueError, match="kept neither its splits nor its held-out"):
            call()
