"""Every picture draws, fits its figure, and shows names as typed."""

import itertools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_blobs
from subjects import X, each_subject, y

import fastlvq
from fastlvq import GLVQ, GMLVQ, RegionLinking, inspection

pytest.importorskip("matplotlib").use("agg")
pyplot = pytest.importorskip("matplotlib.pyplot")
plot = fastlvq.plot
AWKWARD = ["a$b_{", r"$\alpha", r"$\nonsense$", "_hidden"]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def named_blobs(n_classes, n_features):
    rows, codes = make_blobs(
        12 * n_classes + 40, n_features, centers=n_classes, cluster_std=4, random_state=0
    )
    columns = AWKWARD + [f"marker number {j}" for j in range(4, n_features)]
    classes = (AWKWARD + [f"kind {c}" for c in range(4, n_classes)])[:n_classes]
    return pd.DataFrame(rows, columns=columns), np.array(classes)[codes]


def assert_tidy(figure):
    figure.draw_without_rendering()
    page = figure.bbox.padded(1)
    for ax in figure.axes:
        box = ax.get_tightbbox()
        assert page.contains(box.x0, box.y0) and page.contains(box.x1, box.y1)
        for axis in (ax.xaxis, ax.yaxis) if ax.axison and ax.name != "3d" else ():
            low, high = sorted(axis.get_view_interval())
            ticks = [tick for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]
            boxes = [tick.label1.get_window_extent().padded(-1) for tick in ticks]
            assert not any(a.overlaps(b) for a, b in itertools.pairwise(boxes))
    for a, b in itertools.combinations(figure.axes, 2):
        assert not a.get_tightbbox().padded(-1).overlaps(b.get_tightbbox())


@pytest.mark.parametrize(("n_classes", "n_features"), [(2, 4), (10, 784), (26, 30)])
def test_nothing_overlaps_or_is_cut_off(n_classes, n_features):
    table, labels = named_blobs(n_classes, n_features)
    model = GMLVQ(rank=4)
    result = inspection.study(model, table, labels, cv=2)
    panel = inspection.panel(model, table, labels, cv=2, sizes=[1, 2, 4])
    assert_tidy(plot.study(result, panel=panel, new=table[:5]))
    model = result.model
    for ax in (
        plot.discriminative_map(model, table, labels),
        plot.relevances(result, by_group=True),
        plot.relevance_matrix(model),
        plot.spectrum(inspection.relevances(model, table)),
        plot.prototypes(model),
        plot.prototypes(result, shape=(2, n_features // 2)),
        plot.roc(result),
        plot.explanation(inspection.explain(model, table[:1])),
        plot.rejection_curve(inspection.rejection_curve(model, table, labels)),
    ):
        assert_tidy(ax.figure)


def test_names_are_shown_as_typed():
    table, labels = named_blobs(4, 4)
    model = GMLVQ().fit(table, labels)
    bars, legend = plot.relevances(model), plot.discriminative_map(model, table).get_legend()
    for texts in (bars.get_yticklabels(), legend.get_texts()[:4]):
        assert {text.get_text() for text in texts} == set(AWKWARD)
        assert not any(text.get_parse_math() for text in texts)


def test_the_map_is_the_transform_with_each_axis_on_its_own_scale():
    model, ax = GMLVQ().fit(X, y), pyplot.subplots()[1]
    assert plot.discriminative_map(model, X, y, ax=ax) is ax
    shares = (model.omega_[:2] ** 2).sum(axis=1)
    expected = model.transform(X[y == 0])[:, :2] / np.sqrt(shares)
    assert_allclose(ax.collections[0].get_offsets().data, expected)
    assert f"{shares[0]:.1%}" in ax.get_xlabel() and f"{shares[1]:.1%}" in ax.get_ylabel()


def test_a_matrix_of_rank_one_still_gives_two_axes():
    ax = plot.discriminative_map(GMLVQ(rank=1).fit(X, y == 0), X, y == 0)
    assert "100.0%" in ax.get_xlabel() and "(0%)" in ax.get_ylabel()
    assert ax.collections[0].get_offsets()[:, 1].std() > 0.5


@each_subject(lambda s: s.is_supervised and not s.is_pairwise and s.params.get("solver") != "sgd")
def test_every_model_of_vectors_has_a_map(subject):
    ax = plot.discriminative_map(subject.clean_model, X, y)
    assert sum(len(points.get_offsets()) for points in ax.collections[:3]) == len(X)


@each_subject(lambda subject: subject.is_classifier and subject.is_plain)
def test_every_study_has_a_page(subject):
    figure = plot.study(inspection.study(subject.make(), subject.input(X), y, cv=2))
    assert figure.axes[0].get_title("left") == "ROC"


@pytest.mark.parametrize("n_features", [1, 2, 3, 5])
def test_pictures_of_clusters(n_features):
    rows = make_blobs(
        300, n_features, centers=[[0] * n_features, [20] * n_features], random_state=0
    )[0]
    model = RegionLinking(n_regions=20, contamination=0.02, random_state=0).fit(rows)
    ax = plot.regions(model, rows)
    assert (ax.name == "3d") == (n_features == 3)
    assert sum(len(points.get_offsets()) for points in ax.collections) == len(rows)
    curve = plot.threshold_curve(model)
    assert curve.lines[0].get_xdata()[0] == model.threshold_
    assert plot.regions_curve(model, rows, [10, 20]).lines[0].get_ydata().tolist() == [2, 2]
    assert_tidy(curve.figure)


def test_a_picture_that_does_not_apply_says_why():
    model = GLVQ().fit(X, y)
    with pytest.raises(ValueError, match="GLVQ has learned no relevances"):
        plot.relevances(model)
    with pytest.raises(ValueError, match="6 cells"):
        plot.prototypes(model, shape=(2, 2))
    with pytest.raises(ValueError, match=r"one of the classes \[0, 1, 2\]"):
        plot.roc(inspection.study(model, X, y, cv=2), positive="ill")
    assert not pyplot.get_fignums()


@pytest.mark.parametrize(("module", "needs"), [("plot", "matplotlib"), ("dask", "dask")])
def test_a_missing_extra_is_named(module, needs):
    script = f"import sys; sys.modules[{needs!r}] = None; import fastlvq.{module}"
    failure = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert f"the extra fastlvq[{module}]" in failure
