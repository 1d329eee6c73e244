"""The compiled parts of region linking, against the formulas of docs/clustering.md."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from fastlvq._kernels.graph import count_shared, grow_regions
from fastlvq._kernels.valleys import merge_groups
from fastlvq._models.clustering.bayes import Gaussians
from fastlvq._models.clustering.borders import level_for
from fastlvq._models.clustering.graph import NeighbourGraph
from fastlvq._models.clustering.measures import measure_regions
from fastlvq._models.clustering.statistics import RegionStatistics
from fastlvq._models.clustering.valleys import RULE

pytestmark = pytest.mark.kernel


def test_shared_neighbours_are_the_intersection():
    rng = np.random.default_rng(0)
    neighbours = np.array([(row + 1 + rng.permutation(19)[:6]) % 20 for row in range(20)], np.intp)
    near = [{row, *own} for row, own in enumerate(neighbours)]
    expected = [[len(near[row] & near[b]) for b in own] for row, own in enumerate(neighbours)]
    assert_array_equal(count_shared(neighbours), expected)


def test_regions_grow_by_the_most_edges_against_chance():
    edges = NeighbourGraph.of(np.random.default_rng(0).normal(size=(60, 2)), 7, 1).edges
    members = np.eye(edges.shape[0])
    while len(members) > 5:
        cuts = members @ edges.toarray() @ members.T
        affinities = np.triu(cuts / np.outer(cuts.sum(axis=0), cuts.sum(axis=0)), 1)
        a, b = divmod(affinities.argmax(), len(members))
        members[a] += members[b]
        members = np.delete(members, b, axis=0)
    region, is_forced = grow_regions(edges, 5, 0, 60)
    assert_array_equal(region[:, None] == region, members.T @ members)
    assert not is_forced


def judged(measures, graph, region, inner, left, right):
    """The rank and the evidence of the border between two lists of regions, from the points."""
    on_border = np.isin(measures.links, left).any(axis=1)
    on_border &= np.isin(measures.links, right).any(axis=1)
    a, b, edges = np.isin(region, left), np.isin(region, right), graph.edges.toarray()
    sizes, volumes = np.array([a.sum(), b.sum()]), np.array([edges[a].sum(), edges[b].sum()])
    crossing, w = edges[a][:, b], 4 * 2 ** np.arange(7)
    radii = measures.peaks[region[a | b]].mean(axis=0)
    d = np.log(2) / (radii[3] - radii[2])
    f, g = min(2 / d, 1), np.clip(d, 1, 2) / 2

    def usual(one, other, most):
        return np.maximum((one + other) / 2, np.maximum(one, other) - most)

    squared = cdist(graph.points, graph.points, "sqeuclidean")
    spacings = np.log(np.sort(squared)[:, 1:5].mean(axis=1)) / 2
    stretch = np.average(np.log(squared[a][:, b]) / 2, weights=crossing)
    stretch -= usual(spacings[a].mean(), spacings[b].mean(), RULE["gap_step"])
    stretch /= graph.roughness[a | b].mean() + RULE["least_roughness"]
    density = RULE["gap_weight"] * stretch * (np.sqrt(on_border.sum()) - 1)
    if (is_measured := on_border[: len(measures.saddles)]).any():
        one, other = measures.peaks[left].min(axis=0), measures.peaks[right].min(axis=0)
        peaks = usual(one, other, RULE["peak_step"] / np.sqrt(w))
        dips = measures.saddles[is_measured].min(axis=0) - peaks
        chance = RULE["chance"] * np.sqrt(2 * np.log(1 + sizes.min() / w))
        z = g * dips * np.sqrt(w) - chance
        density += RULE["valley_weight"] * z[w <= max(sizes.min(), 4)].max()
    reach = min(graph.lengths[a | b].mean() / np.sqrt(2 * graph.points[a | b].var(axis=0).sum()), 1)
    cut, share = (crossing.sum() / volumes).sum(), volumes.sum() / edges.sum()
    many = RULE["deep_cut"] * (share**2 + 15 / (sizes.sum() + 60))
    expected = reach * (RULE["flat_cut"] * np.cbrt(share)) ** f * many ** (1 - f)
    apart = np.linalg.norm(graph.points[a].mean(axis=0) - graph.points[b].mean(axis=0))
    expected = min(expected, RULE["smooth_cut"] * graph.lengths[a | b].mean() / np.sqrt(d) / apart)
    ratio, points = np.log(expected / cut), sizes.prod() / sizes.sum()
    if (within := (inner[left[0]] + inner[right[0]]) / 2) > 1:
        most = RULE["inner_reach"] * reach + RULE["inner_points"] / points
        ratio = min(ratio, max(most + np.log(within / crossing.sum()), 0))
    bottleneck = reach * np.sqrt(points) * ratio
    evidence = f**2 * density + g**2 * RULE["bottleneck_weight"] * bottleneck - RULE["level"]
    if evidence > 0 and sizes.min() >= 7:
        return 1e6 + evidence, evidence
    rank = np.log(np.sqrt(share) / cut) + f**4 * (evidence + RULE["stretch_in_order"] * stretch)
    return rank, evidence if sizes.min() >= 7 else -1e6


@pytest.mark.parametrize("n_features", [1, 2, 12])
def test_groups_merge_in_the_order_of_their_evidence(n_features, monkeypatch):
    monkeypatch.setitem(RULE, "inner_points", 1.0)  # Or that limit would not bind on so few.
    monkeypatch.setitem(RULE, "inner_reach", 0.1)
    points = np.random.default_rng(0).normal(size=(200, n_features))
    points[:90, 0] += 4.5
    graph = NeighbourGraph.of(points, 7, 1)
    assert len(graph.points) == 200
    region = graph.regions(16, 100)[0]
    measures = measure_regions(graph, region, 1)
    pairs, evidence = merge_groups(measures, {**RULE, "smallest": 7, "clear": 100})
    groups = [[r] for r in range(region.max() + 1)]
    inner = np.zeros(len(groups))
    assert len(pairs) == len(groups) - 1
    for pair, found in zip(pairs, evidence, strict=True):
        (_, expected), left, right = min(
            (judged(measures, graph, region, inner, left, right), left, right)
            for left, right in itertools.combinations(groups, 2)
            if (
                np.isin(measures.links, left).any(axis=1)
                & np.isin(measures.links, right).any(axis=1)
            ).any()
        )
        assert_allclose(found, expected)
        assert np.isin(pair, left).sum() == np.isin(pair, right).sum() == 1
        groups = [group for group in groups if group not in (left, right)] + [left + right]
        small, large = sorted((np.isin(region, side) for side in (left, right)), key=np.sum)
        cut, kept = graph.edges[small][:, large].sum(), inner[region[large][0]]
        share = 2 * small.sum() / (small | large).sum()
        inner[left + right] = share * cut + (1 - share) * kept if kept else cut


def test_radii_are_those_about_the_means_and_the_middles_of_links():
    graph = NeighbourGraph.of(np.random.default_rng(0).normal(size=(300, 2)), 7, 1)
    region = graph.regions(20, 100)[0]
    measures, points = measure_regions(graph, region, 1), graph.points

    def radii(place):
        squared = np.sort(np.square(points - place).sum(axis=1))[:256]
        return np.log([squared[:w].mean() for w in (4, 8, 16, 32, 64, 128, 256)]) / 2

    a, b = (region == end for end in measures.links[0])
    weights = graph.edges.toarray()[a][:, b]
    middle = radii(
        (weights.sum(axis=1) @ points[a] + weights.sum(axis=0) @ points[b]) / (2 * weights.sum())
    )
    ends = np.array([radii(points[side].mean(axis=0)) for side in (a, b)])
    assert_allclose(measures.saddles[0], np.maximum(middle, ends.max(axis=0)))


def test_even_steps_are_not_rough_and_random_ones_are():
    turns = np.linspace(0, 1, 400, endpoint=False), np.random.default_rng(0).random(400)
    circles = (np.column_stack([np.cos(2 * np.pi * t), np.sin(2 * np.pi * t)]) for t in turns)
    even, random = (NeighbourGraph.of(points, 7, 1).roughness.mean() for points in circles)
    assert even < 1e-9
    assert random > 0.2


def test_the_level_rises_beside_clear_borders_and_falls_among_many():
    assert level_for(np.array([-1.0, -20]), 0, 1) == 0
    assert level_for(np.array([1.0, -20]), 1, 1) > 1
    assert level_for(np.r_[np.full(20, 2.0), -1, -20], 0, 1) < -1


def test_wide_regions_are_round_gaussians():
    points, region = np.random.default_rng(0).normal(size=(200, 40)), np.arange(200) % 50
    statistics = RegionStatistics.of(points, np.ones(200), region, points[:50].copy())
    errors = [4 * points[region == r].var(axis=0).sum() for r in range(50)]
    assert_allclose(statistics.squared_errors, errors)
    means, whiteners, log_weights = gaussians = Gaussians.of(statistics)
    squared = cdist(points, means, "sqeuclidean")
    logs = log_weights - squared * whiteners[:, 0, 0] ** 2 / 2
    # The answers of stored models depend on this number.
    nearest = np.take_along_axis(logs, squared.argsort(axis=1)[:, :32], axis=1)
    found = gaussians.posterior(points, np.arange(50))
    assert_allclose(found.log_densities, logsumexp(nearest, axis=1))
