"""The description of a clustering, and its page."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine, make_blobs
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastlvq
from fastlvq import CompetitiveLearning, RegionLinking, inspection
from fastlvq._analysis.clusters.traits import find_traits

ROWS, GROUPS = make_blobs([150, 100, 50], centers=[[0, 0], [9, 0], [0, 30]], random_state=0)
TABLE = pd.DataFrame(
    {
        "age": 40 + ROWS[:, 0],
        "$dose": 1000 * ROWS[:, 1],
        "noise": np.where(np.arange(300) % 7, np.random.default_rng(0).normal(size=300), np.nan),
        "ward": np.array(["a", "a", "$b_{"])[GROUPS],
    },
    index=np.arange(300) + 1000,
)


@pytest.fixture(scope="module")
def pipeline():
    scaled = make_column_transformer((StandardScaler(), ["age", "$dose"]))
    return make_pipeline(scaled, RegionLinking()).fit(TABLE)


@pytest.fixture(scope="module")
def found(pipeline):
    return inspection.clusters(pipeline, TABLE, n_refits=3)


def test_clusters_are_described_in_the_tables_own_terms(found):
    assert found.sizes.tolist() == [150, 100, 50]
    assert_array_equal(GROUPS[found.typical_rows], [0, 1, 2])
    assert found.typical.index.tolist() == (found.typical_rows + 1000).tolist()
    assert_allclose(found.typical["age"], [40, 49, 40], atol=0.5)
    assert [trait.feature for trait in found.traits[1]][:1] == ["age"]
    assert "ward = $b_{ (100% against 0%)" in map(str, found.traits[2])
    assert all(trait.feature != "noise" for trait in itertools.chain(*found.traits))
    assert found.to_frame()["size"].tolist() == [150, 100, 50]
    assert "What sets each apart" in repr(found)


def test_a_trait_is_the_best_range_and_its_shares_are_true():
    rng = np.random.default_rng(0)
    labels, weights = rng.integers(0, 3, 400), rng.uniform(0.5, 2, 400)
    column = np.where(rng.random(400) < 0.1, np.nan, rng.normal(3 * labels, 1).round())

    def shares(low, high, own):
        has = (column >= low) & (column <= high)
        return [np.average(has[rows], weights=weights[rows]) for rows in (own, ~own)]

    ranges = list(itertools.combinations_with_replacement(range(-5, 12), 2))
    for label, (trait,) in enumerate(find_traits([column], ["x"], labels, weights, 1)):
        best = max(np.subtract(*shares(*ends, labels == label)) for ends in ranges)
        assert_allclose(shares(trait.low, trait.high, labels == label), trait[3:], atol=1e-12)
        assert_allclose(trait.inside - trait.outside, best)


def test_each_alternative_is_a_cut_of_the_tree(pipeline, found):
    model, rows = pipeline[-1], pipeline[:-1].transform(TABLE)
    assert found.alternatives
    for other in found.alternatives:
        within = min((other.lowest_threshold + other.highest_threshold) / 2, 1e9)
        assert model.relink(rows, threshold=within).n_clusters_ == other.n_clusters != 3


def test_cuts_that_nothing_speaks_for_are_not_offered():
    wines = StandardScaler().fit_transform(load_wine().data)
    found = inspection.clusters(RegionLinking().fit(wines), wines, n_refits=0)
    assert [other.n_clusters for other in found.alternatives] == [2]


def test_clusters_cut_from_noise_are_unsure(found):
    noise = np.random.default_rng(0).normal(size=(400, 5))
    forced = inspection.clusters(RegionLinking(n_clusters=4).fit(noise), noise, n_refits=3)
    assert forced.stabilities.max() < 0.75 < 0.95 < found.stabilities.min()


def test_weights_and_outliers_are_counted():
    weights = 1 + GROUPS
    model = RegionLinking(contamination=0.05).fit(ROWS, sample_weight=weights)
    found = inspection.clusters(model, ROWS, sample_weight=weights, n_refits=0)
    assert [found.n_outliers, *found.sizes] == np.bincount(model.labels_ + 1, weights).tolist()
    assert np.isnan(found.stabilities).all()


def test_another_model_is_refused():
    with pytest.raises(ValueError, match="or a CompetitiveLearning, but got GLVQ"):
        inspection.clusters(fastlvq.GLVQ().fit(ROWS, GROUPS), ROWS)


@pytest.mark.parametrize("kind", [RegionLinking, CompetitiveLearning])
def test_segments_are_told_from_natural_clusters(kind, plot):
    found = inspection.clusters(kind(n_clusters=4, random_state=0).fit(ROWS), ROWS, n_refits=2)
    groups = GROUPS[found.typical_rows]
    assert_array_equal(found.natural, np.bincount(groups)[groups] == 1)
    assert_array_equal(found.clouds, groups)
    assert found.stabilities[found.natural].min() > 0.5
    assert "2 are only segments" in repr(found)
    assert "150" not in texts_of(plot.clusters(found))


def test_a_mixed_table_is_described_as_it_was_typed():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "price": [f"${value:.2f}" for value in 50 + ROWS[:, 0]],
            "seen": pd.Timestamp("2020-03-01") + pd.to_timedelta(ROWS[:, 1].round(), "D"),
            "lab": np.where(rng.random(300) < 0.6, np.nan, rng.normal(size=300)),
        }
    )
    pipeline = make_pipeline(fastlvq.TableEncoder(), RegionLinking(n_clusters=3)).fit(table)
    found = inspection.clusters(pipeline, table, n_refits=0)
    labels = pipeline[-1].labels_
    for label, row in zip(found.labels, found.typical_rows, strict=True):
        assert table["lab"].notna()[row] == table["lab"][labels == label].notna().any()
    assert "$" in repr(found) and "2020-0" in repr(found)


def test_the_one_complete_row_is_not_typical_of_a_cluster_that_lacks_a_column():
    table = TABLE[["age", "$dose", "noise"]].reset_index(drop=True)
    table["late"] = np.where(GROUPS == 2, np.nan, np.arange(300) % 5)
    stray = np.flatnonzero((GROUPS == 2) & table["noise"].notna())[0]
    table.loc[stray, ["age", "late"]] = 36.0, 1.0
    pipeline = make_pipeline(fastlvq.TableEncoder(), RegionLinking(n_clusters=3)).fit(table)
    label = pipeline[-1].labels_[stray]
    assert (GROUPS[pipeline[-1].labels_ == label] == 2).all()
    typical = inspection.clusters(pipeline, table, n_refits=1).typical.iloc[label]
    assert typical.isna().tolist() == [False, False, False, True]


def test_clusters_with_the_same_traits_get_one_that_parts_them():
    labels = np.repeat(np.arange(3), [50, 50, 400])
    ward = np.array(["a", "a", "b"], object)[labels]
    dose = np.where(labels == 2, np.arange(500) % 2, np.where(labels, np.nan, 0))
    dose[100:490] = np.where(np.arange(390) % 8, np.nan, 0)
    dose[:50] = np.where(np.arange(50) % 3, np.nan, 0)
    first, second, _ = find_traits([ward, dose], ["ward", "dose"], labels, np.ones(500), 2)
    assert [str(trait) for trait in first] == [
        "ward = a (100% against 11%)",
        "dose = 0 (34% against 12%)",
    ]
    assert [trait.condition() for trait in second] == ["= a", "is missing"]


@pytest.fixture
def plot():
    pytest.importorskip("matplotlib").use("agg")
    yield fastlvq.plot
    pytest.importorskip("matplotlib.pyplot").close("all")


def texts_of(figure):
    figure.draw_without_rendering()
    for a, b in itertools.combinations(figure.axes, 2):
        assert not a.get_tightbbox().padded(-1).overlaps(b.get_tightbbox())
    return "\n".join(text.get_text() for ax in figure.axes for text in ax.texts)


def test_the_page_says_what_the_description_does(plot, found):
    shown = texts_of(plot.clusters(found))
    assert "150 (50.0%)" in shown and "ward = $b_{" in shown
    assert f"{found.typical['age'].iloc[1]:.3g}" in shown


@pytest.mark.parametrize(("n_features", "n_blobs"), [(1, 1), (40, 20)])
def test_the_page_of_one_cluster_and_of_many(plot, n_features, n_blobs):
    X = make_blobs(600, n_features, centers=n_blobs, random_state=0)[0]
    figure = plot.clusters(inspection.clusters(RegionLinking().fit(X), X, n_refits=0))
    assert texts_of(figure).count(f"({1 / n_blobs:.1%})") == min(n_blobs, 16)


def test_links_lie_under_the_rows_and_a_wild_row_out_of_view(plot):
    X = np.r_[ROWS, [[0, 1e9]]]
    ax = plot.regions(RegionLinking().fit(X), X)
    assert max(line.zorder for line in ax.lines) < min(rows.zorder for rows in ax.collections)
    assert ax.get_ylim()[1] < 40 and "1 more out of view" in ax.get_ylabel()
