"""Region linking on measurements: ties, weights, many or small clusters, and wild cells."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_wine, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from fastlvq import RegionLinking, TableEncoder
from fastlvq._models.clustering.reading import draw_sample
from fastlvq.distances import Cosine, Minkowski

BLOBS, BLOB_LABELS = make_blobs(900, centers=[[0, 0], [8, 0], [0, 8]], random_state=0)
DIVERGENCES = ["valley", "mahalanobis", "kl"]


def fit(X, sample_weight=None, **params):
    return RegionLinking(random_state=0, **params).fit(X, sample_weight=sample_weight)


def assert_finds(model, labels, least=0.98):
    assert model.n_clusters_ == len(np.unique(labels))
    assert adjusted_rand_score(model.labels_, labels) >= least


def grid_of_blobs(count, size):
    labels = np.repeat(np.arange(count), size)
    noise = np.random.default_rng(0).normal(size=(len(labels), 2))
    return 15.0 * np.column_stack(np.divmod(labels, 32)) + noise, labels


@pytest.mark.parametrize(("load", "least"), [(load_wine, 0.75), (load_digits, 0.75)])
def test_real_tables_untold(load, least):
    X, y = load(return_X_y=True)
    assert adjusted_rand_score(fit(X if load is load_digits else scale(X)).labels_, y) > least


@pytest.mark.parametrize("n_features", [3, 10, 100])
@pytest.mark.parametrize("law", ["normal", "uniform"])
def test_noise_is_one_cluster(law, n_features):
    assert fit(getattr(np.random.default_rng(0), law)(size=(800, n_features))).n_clusters_ == 1


@pytest.mark.parametrize("n_features", [4, 8, 16, 40])
def test_one_cloud_of_correlated_columns_is_one_cluster(n_features):
    rng = np.random.default_rng(0)
    noise, factors = rng.normal(size=(600, n_features)), rng.normal(size=(600, 2))
    for X in (
        factors[:, :1] + 0.7 * noise,
        factors @ rng.normal(size=(2, n_features)) + 0.6 * noise,
        noise / np.arange(1, n_features + 1),
        np.exp(0.4 * factors[:, :1] + 0.3 * noise),
    ):
        assert fit(X).n_clusters_ == 1


def test_no_few_rows_of_wide_noise_lie_apart_by_chance():
    assert fit(np.random.default_rng(0).normal(size=(1500, 100))).n_clusters_ == 1


def test_whole_number_noise_is_one_cluster():
    rng = np.random.default_rng(0)
    for X in rng.normal(45, 10, (2000, 1)), rng.poisson(4, (1000, 2)), rng.uniform(1, 8, (900, 3)):
        assert fit(X.round()).n_clusters_ == 1


@pytest.mark.parametrize("n_rows", [50, 150, 500])
def test_one_column_of_noise_is_one_cluster(n_rows):
    rng = np.random.default_rng(0)
    for X in [*rng.normal(45, 10, (6, n_rows, 1)), *rng.uniform(size=(6, n_rows, 1))]:
        assert fit(X).n_clusters_ == 1
    assert fit(np.c_[X, np.full(n_rows, 0.1)]).n_clusters_ == 1


def test_one_column():
    X, labels = make_blobs(600, centers=[[0], [7], [20]], random_state=0)
    assert_finds(fit(X), labels)
    assert_finds(fit(X.round()), labels)


@pytest.mark.parametrize("n_clusters", [None, 3])
def test_rounded_and_repeated_rows(n_clusters):
    assert_finds(fit(BLOBS.round(), n_clusters=n_clusters), BLOB_LABELS)
    assert_finds(fit(np.tile(BLOBS, (5, 1)), n_clusters=n_clusters), np.tile(BLOB_LABELS, 5))


def test_neither_the_seed_nor_the_order_of_rows_matters():
    X = scale(load_wine().data)
    order = np.random.default_rng(0).permutation(len(X))
    assert_array_equal(RegionLinking(random_state=5).fit(X[order]).labels_, fit(X).labels_[order])


def test_the_sample_is_fair_to_rows_that_were_made_from_the_same_seed():
    X = np.random.default_rng(0).random((50_000, 1))
    rows, _ = draw_sample(RegionLinking()._samples(X), len(X), 1000, seed=0)
    assert abs(rows.mean() - 0.5) < 0.05


def test_a_thousand_clusters():
    X, labels = grid_of_blobs(1000, 12)
    model = fit(X)
    assert abs(model.n_clusters_ - 1000) <= 10
    assert adjusted_rand_score(model.labels_, labels) > 0.99


@pytest.mark.parametrize("max_samples", [20_000, 200], ids=["in the sample", "missed by it"])
def test_a_small_far_group_is_a_cluster(max_samples):
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(size=(4000, 2)), rng.normal(100, 1, (12, 2))]
    assert_finds(fit(X, max_samples=max_samples), X[:, 0] > 50, least=1)


@pytest.mark.parametrize("n_features", [2, 40])
@pytest.mark.parametrize("cell", [999, -1e9, 1e30])
def test_a_wild_cell_changes_no_other_label(cell, n_features):
    X, labels = make_blobs(400, n_features, centers=8 * np.eye(3, n_features), random_state=0)
    X[0, 1] = cell
    model = fit(X)
    assert model.n_clusters_ == 3
    assert adjusted_rand_score(model.labels_[1:], labels[1:]) > 0.99
    assert model.score_samples(X).argmin() == 0


@pytest.mark.parametrize(
    ("params", "way_out"), [({"n_regions": 20}, "n_regions"), ({"max_samples": 500}, "max_samples")]
)
def test_a_limit_that_cuts_the_answer_short_is_named(params, way_out):
    with pytest.warns(ConvergenceWarning, match=f"Raise {way_out}") as caught:
        fit(grid_of_blobs(60, 30)[0], **params)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_a_whole_weight_counts_as_copies(divergence):
    weights = np.random.default_rng(0).integers(0, 4, len(BLOBS))
    weighted = fit(BLOBS, weights, divergence=divergence)
    copied = fit(np.repeat(BLOBS, weights, axis=0), divergence=divergence)
    assert_allclose(weighted.prototypes_, copied.prototypes_, atol=1e-9)
    assert_array_equal(weighted.region_sizes_, copied.region_sizes_)
    assert_array_equal(weighted.labels_, copied.predict(BLOBS))


def test_other_weights_are_only_relative():
    weights = np.random.default_rng(0).uniform(0.2, 2, len(BLOBS)) * (BLOB_LABELS < 2)
    small, large = fit(BLOBS, weights / 1024), fit(BLOBS, weights * 1024)
    assert small.n_clusters_ == 2
    assert_array_equal(small.labels_, large.labels_)
    assert_allclose(large.region_sizes_.sum(), 1024 * weights.sum())


def test_a_table_of_counts_clusters_as_its_rows_do():
    cells, counts = np.unique(BLOBS.round(), axis=0, return_counts=True)
    assert_array_equal(fit(cells, counts).predict(BLOBS.round()), fit(BLOBS.round()).labels_)


def test_cosine_clusters_directions():
    X, labels = make_blobs(400, 64, centers=4, cluster_std=3, random_state=0)
    lengths = np.random.default_rng(0).lognormal(0, 2, (len(X), 1))
    model = fit(X * lengths, distance=Cosine())
    assert_finds(model, labels)
    assert_array_equal(model.predict(X), model.labels_)
    assert_allclose(np.linalg.norm(model.prototypes_, axis=1), 1)
    with pytest.raises(ValueError, match="zero"):
        model.predict(np.zeros((1, 64)))


def test_what_cannot_be_used_is_named():
    with pytest.raises(ValueError, match="SquaredEuclidean or Cosine"):
        fit(BLOBS, distance=Minkowski(1))
    with pytest.raises(ValueError, match="weight"):
        fit(BLOBS, np.zeros(len(BLOBS)))


def test_survey_weights_and_imputed_cells_split_no_cloud_of_whole_numbers():
    rng = np.random.default_rng(1)
    X = rng.normal(50, 5, (1000, 2)).round()
    for weights in (
        rng.integers(500, 2000, 1000),
        rng.integers(1, 6, 1000),
        rng.lognormal(6, 0.7, 1000),
    ):
        assert fit(X, weights).n_clusters_ == 1
    X = rng.integers(1, 8, (1000, 2)).astype(float)
    X[0, 0] = X[:, 0].mean()
    assert fit(X).n_clusters_ == 1


@pytest.mark.parametrize("share", [0.5, 0.2, 0.04])
@pytest.mark.parametrize("n_numbers", [1, 2, 5])
def test_a_yes_or_no_column_makes_no_clusters_by_itself(n_numbers, share):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(800, n_numbers))).add_prefix("x")
    table["smokes"] = np.where(rng.random(800) < share, "yes", "no")
    assert fit(TableEncoder().fit_transform(table)).n_clusters_ == 1
    table.loc[::10, "smokes"] = None
    assert fit(TableEncoder().fit_transform(table)).n_clusters_ == 1


def test_answers_that_go_together_make_clusters():
    rng, labels = np.random.default_rng(0), np.arange(300) % 2
    assert_finds(fit((rng.random((300, 12)) < 0.1) ^ (labels[:, None] == 1)), labels, least=0.95)


def test_many_copies_of_a_row_are_a_cluster_only_if_it_lies_apart():
    X = np.random.default_rng(0).normal(size=(500, 2))
    assert fit(np.r_[X, np.full((20, 2), 30)]).n_clusters_ == 1
    assert fit(np.r_[X, np.full((100, 2), 30)]).n_clusters_ == 2
    assert fit(np.r_[X, np.full((100, 2), 0.1)]).n_clusters_ == 1


def test_topics_that_differ_in_all_their_dimensions():
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(80), 20)
    X = rng.normal(size=(80, 256))[labels] + 1.8 * rng.normal(size=(1600, 256))
    assert adjusted_rand_score(fit(X, distance=Cosine()).labels_, labels) > 0.9
