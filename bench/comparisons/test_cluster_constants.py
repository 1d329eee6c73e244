"""What each constant of RegionLinking's default earns: the scores with that one part taken out."""

import functools

import numpy as np
import pytest
from data.cluster_data import collection, scores
from measuring.table import Cells

from fastlvq._models.clustering import borders, valleys

pytestmark = pytest.mark.peers
CLOUDS = ("noise", "correlated noise")
COLLECTIONS = ("public shapes", "hard shapes", "plain shapes", "numeric tables", *CLOUDS)
CHANGES = {
    "none": {},
    "no valley": {"valley_weight": 0},
    "no allowance for chance in a valley": {"chance": 0},
    "no gap": {"gap_weight": 0},
    "no bottleneck": {"bottleneck_weight": 0},
    "only the sparser side sets what is usual": {"peak_step": 0, "gap_step": 0},
    "no allowance for a long axis": {"smooth_cut": np.inf},
    "no limit by the inner cuts": {"inner_points": np.inf},
    "no stretch in the order": {"stretch_in_order": 0},
    "a level that does not rise": {"RISE": 0},
    "a level that does not fall": {"FALL": 0},
    "no weak borders": {"SHORTFALL": 1e-9},
}


@functools.cache
def problems(name, folder):
    # Noise of more features is far from being split, and is slow.
    return [each for each in collection(name, folder) if name != "noise" or each[0].shape[1] <= 10]


@pytest.mark.parametrize("change", CHANGES)
def test_ablation(change, monkeypatch, pytestconfig, rows):
    for name, value in CHANGES[change].items():
        monkeypatch.setitem(valleys.RULE if name in valleys.RULE else vars(borders), name, value)
    cells = {"change": change}
    for name in COLLECTIONS:
        sets = problems(name, pytestconfig.option.clustering_data)
        free, told = np.mean([scores(*problem) for problem in sets], axis=0)
        cells[name] = f"{free:.2f}" if name in CLOUDS else f"{free:.3f}, {told:.3f}"
    rows.append(Cells("cluster constants", cells))
