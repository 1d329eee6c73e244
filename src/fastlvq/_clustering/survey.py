"""Parzen sums in and between the regions of one quantisation, which valleys are judged by."""

from typing import NamedTuple

import numpy as np

from fastlvq._checks import Array
from fastlvq._clustering import tree
from fastlvq._clustering.statistics import RegionStatistics
from fastlvq._kernels import regions as kernels
from fastlvq._search.index import Search

_CANDIDATE_NEIGHBOURS = 10
_MAX_RUNGS = 48
# Along a link: its two ends, then three places to look for a gap.
_STATIONS = np.array([0.0, 1.0, 0.35, 0.5, 0.65])
_HALF_WIDTH = 0.3
_BLOCK_ROWS = 1024


class Survey(NamedTuple):
    """Counts are parabolic Parzen sums, on a ladder of radii whose squares double at each rung."""

    sizes: Array
    sums: Array
    products: Array
    #: [i, j, rung]: the rows of region i around the centre of region j.
    own_counts: Array
    links: Array
    lengths: Array
    #: [link, rung]: all rows around the link's ends or its middle, whichever has fewest.
    link_counts: Array
    #: The rows of a link's two regions, projected on it: at its ends, and where it is emptiest.
    ends: Array
    middles: Array


def adjacent_pairs(squared: Array) -> Array:
    """Near centres whose midpoint has no closer centre (Gabriel's graph), and a spanning tree."""
    adjacent = np.zeros(squared.shape, bool)
    neighbours = np.argsort(squared, axis=1, kind="stable")[:, 1 : _CANDIDATE_NEIGHBOURS + 1]
    for region, others in enumerate(neighbours):
        detours = (squared[region] + squared[others]).min(axis=1)
        adjacent[region, others] = detours >= squared[region, others] * (1 - 1e-9)
    adjacent[tuple(tree.bridges(tree.agglomerate(squared, "single"), squared).T)] = True
    return np.ascontiguousarray(np.argwhere(np.triu(adjacent | adjacent.T, 1)))


def take_survey(points: Array, region: Array, centres: Array) -> Survey:
    """Survey two or more distinct centres, each of which has points."""
    between = Search(centres).pairwise(centres, n_jobs=1)
    links = adjacent_pairs(between)
    squared_lengths = between[tuple(links.T)]
    # The lowest rung is a ball that just fits on a short link; the top one spans half the data.
    widest = between.max() / 4
    lowest = max(np.quantile(squared_lengths, 0.05) / 4, widest / 2 ** (_MAX_RUNGS - 1))
    n_rungs = 1 + int(np.ceil(np.log2(widest / lowest)))
    squared_lengths /= lowest

    own_counts = np.empty((len(centres), len(centres), n_rungs), np.float32)
    at_midpoints = np.zeros((len(links), n_rungs, 2))
    profiles = np.zeros((len(links), len(_STATIONS)))
    scaled_centres = centres / np.sqrt(lowest)
    for own, members in enumerate(group_by_region(points / np.sqrt(lowest), region)):
        at_centres = np.zeros((len(centres), n_rungs, 2))
        for start in range(0, len(members), _BLOCK_ROWS):
            block = members[start : start + _BLOCK_ROWS]
            squared = Search(scaled_centres).pairwise(block, n_jobs=1)
            kernels.add_to_ladders(squared, links, squared_lengths, at_centres, at_midpoints)
            kernels.add_to_profiles(
                squared, own, links, squared_lengths, _STATIONS, _HALF_WIDTH, profiles
            )
        kernels.parabolic_sums(at_centres, own_counts[own])
    midpoint_counts = np.empty((len(links), n_rungs), np.float32)
    kernels.parabolic_sums(at_midpoints, midpoint_counts)

    moments = RegionStatistics.of(points, region, np.zeros_like(centres))
    return Survey(
        sizes=moments.counts,
        sums=moments.sums,
        products=moments.products,
        own_counts=own_counts,
        links=links,
        lengths=np.sqrt(squared_lengths),
        link_counts=np.minimum(midpoint_counts, own_counts.sum(axis=0)[links].min(axis=1)),
        ends=np.sqrt(profiles[:, 0] * profiles[:, 1]),
        middles=profiles[:, 2:].min(axis=1),
    )


def group_by_region(points: Array, region: Array) -> list[Array]:
    return np.split(points[np.argsort(region, kind="stable")], np.bincount(region).cumsum()[:-1])
