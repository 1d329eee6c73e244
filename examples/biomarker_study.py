"""A biomarker study after Biehl, Hammer and Villmann, on the Wisconsin breast-cancer data.

The data is by Wolberg, Street and Mangasarian, as bundled with scikit-learn. The figure goes to
the path that is given, or to biomarker_study.png.
"""

import sys

import numpy as np
from sklearn.datasets import load_breast_cancer

from fastlvq import GMLVQ, AutoLVQ, build_info, inspection, plot

path = sys.argv[1] if len(sys.argv) > 1 else "biomarker_study.png"
X, y = load_breast_cancer(return_X_y=True, as_frame=True)
y = y.map({0: "malignant", 1: "benign"})
X, y, new = X[:-10], y[:-10], X[-10:]  # Ten patients stand in for undiagnosed ones.

models = {"GMLVQ": GMLVQ(), "AutoLVQ": AutoLVQ()}
studies = {name: inspection.study(model, X, y, cv=5) for name, model in models.items()}
panel = inspection.panel(AutoLVQ(), X, y, sizes=[1, 2, 3, 5, 9], cv=5)
plot.study(studies, panel=panel, positive="malignant", new=new).savefig(path, dpi=80)

print(f"fastlvq runs its {build_info()['simd']} kernels.\n")
for name, result in studies.items():
    print(f"{name:8} AUC {np.mean(result.auc):.3f}  accuracy {np.mean(result.accuracy):.3f}")
print(f"\n{studies['AutoLVQ']}\n\n{panel}\n\nThe panel of 5 markers, and how often each was chosen")
for name, share in panel.markers(5).items():
    print(f"  {name:24}{share:5.0%}")
print(f"\nThe figure is in {path}.")
