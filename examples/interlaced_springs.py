"""Figures 4 to 9 of Martins, Dória Neto and de Melo: two interlaced springs, in 80 regions.

The paper's points are not published, so these are generated to look like them. The figure goes to
the path that is given, or to interlaced_springs.png.
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import adjusted_rand_score

from fastlvq import RegionLinking, plot

path = sys.argv[1] if len(sys.argv) > 1 else "interlaced_springs.png"
rng, spring = np.random.default_rng(0), np.repeat([0, 1], 1000)
t = rng.uniform(0, 4 * np.pi, len(spring))
X = np.column_stack([np.cos(t + np.pi * spring), np.sin(t + np.pi * spring), t / np.pi])
X += rng.normal(0, 0.05, X.shape)

models = {
    "Mahalanobis": RegionLinking(n_regions=80, divergence="mahalanobis", threshold=65),
    "Kullback-Leibler": RegionLinking(n_regions=80, divergence="kl", threshold=100),
    "All defaults": RegionLinking(),
}
for name, model in models.items():
    agreement = adjusted_rand_score(spring, model.set_params(random_state=0).fit_predict(X))
    print(f"{name:17} {model.n_clusters_} clusters, adjusted Rand index {agreement:.3f}")

figure = Figure(figsize=(13, 7.5), layout="constrained")
data = figure.add_subplot(2, 3, 1, projection="3d", title="4. The data")
data.scatter(*X.T, s=3, color="0.3")
data.locator_params(nbins=4)
data.set_box_aspect(None, zoom=0.85)
result = figure.add_subplot(2, 3, 4, projection="3d", title="5. Regions, links and clusters")
plot.regions(models["Mahalanobis"], X, ax=result)
for i, name in enumerate(["Mahalanobis", "Kullback-Leibler"]):
    model = models[name]
    plot.threshold_curve(model, ax=figure.add_subplot(2, 3, 2 + i, title=f"{6 + i}. {name}"))
    ax = figure.add_subplot(2, 3, 5 + i, title=f"{8 + i}. {name}, threshold {model.threshold}")
    plot.regions_curve(model, X, range(10, 201, 10), ax=ax)
figure.savefig(path, dpi=80)
print(f"The figure is in {path}.")
