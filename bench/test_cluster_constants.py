"""What each constant of RegionLinking's default earns: the scores with that one part taken out."""

import functools

import numpy as np
import pytest
from cluster_data import best_agreement, collection
from table import Cells

from fastlvq import RegionLinking
from fastlvq._clustering import graph, valleys

pytestmark = pytest.mark.peers
COLLECTIONS = ("six real tables", "public shapes", "tuning shapes", "noise")
CHANGES = {
    "none": {},
    "no allowance for chance in a valley": {"valley_chance": 0},
    "no bottleneck": {"bottleneck_weight": 0},
    "no allowance in a bottleneck": {"bottleneck_allowance": 0},
    "no gap": {"gap_allowance": np.inf},
    "a level of 0": {"LEVEL": 0},
    "a level that does not rise": {"RISE": 0},
    "only the patience 0": {"PATIENCES": (0.0,)},
    "no dip in the order": {"DIPS_IN_ORDER": (0.0,)},
    "15 neighbours": {"N_NEIGHBOURS": 15},
    "no settling": {"WALK_STEPS": 0},
}


@functools.cache
def problems(name, folder):
    # Noise of more features is far from being split, and is slow.
    return [each for each in collection(name, folder) if name != "noise" or each[0].shape[1] <= 10]


@pytest.mark.parametrize("change", CHANGES)
def test_ablation(change, monkeypatch, pytestconfig, rows):
    for name, value in CHANGES[change].items():
        if name in valleys.RULE:
            monkeypatch.setitem(valleys.RULE, name, value)
        else:
            monkeypatch.setattr(graph if hasattr(graph, name) else valleys, name, value)
    cells, model = {"change": change}, RegionLinking(random_state=0, n_jobs=1)
    for name in COLLECTIONS:
        sets = problems(name, pytestconfig.option.clustering_data)
        scores = [best_agreement(model.fit_predict(X), truths) for X, truths in sets]
        cells[name] = f"{np.mean(scores):.3f}"
    rows.append(Cells("cluster constants", cells))
