"""The distance is a free choice: the same rule on generated histograms and curves."""

import numpy as np
from sklearn.model_selection import cross_val_score

from fastlvq import GLVQ
from fastlvq import distances as d

rng, y = np.random.default_rng(0), np.arange(300) % 3

# Counts in 40 bins. The classes differ in their rare bins, and the totals vary a hundredfold.
profiles = 0.9 ** np.arange(40) * np.exp(np.linspace(0, 0.6, 40) * rng.normal(size=(3, 40)))
counts = rng.poisson(profiles[y] * 10 ** rng.uniform(1, 3, (300, 1)))

# Spectra of 100 points, with one small peak on a baseline that drifts.
grid = np.linspace(0, 1, 100)
peaks = np.exp(-(((grid - 0.47 - 0.03 * y[:, None]) / 0.03) ** 2))
drifts = rng.normal(0, 0.04, peaks.shape).cumsum(axis=1) + rng.normal(0, 3, (300, 1))
spectra = 0.25 * peaks + drifts

tasks = {
    "Histograms": (counts, [d.SquaredEuclidean(), d.CauchySchwarz(), d.Gamma(0.1)]),
    "Curves": (spectra, [d.SquaredEuclidean(), d.Sobolev(alpha=1)]),
}
for title, (X, distances) in tasks.items():
    print(title)
    for distance in distances:
        print(f"  {distance!r:22}{cross_val_score(GLVQ(distance=distance), X, y).mean():.3f}")
