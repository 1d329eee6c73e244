"""A biomarker study after Biehl, Hammer and Villmann, on the Wisconsin breast-cancer data.

The data is by Wolberg, Street and Mangasarian, as bundled with scikit-learn. The figure goes to
the path that is given, or to biomarker_study.png.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastlvq import GLVQ, GMLVQ, GRLVQ, build_info, inspection, plot

path = sys.argv[1] if len(sys.argv) > 1 else "biomarker_study.png"
data = load_breast_cancer()
X, y = pd.DataFrame(data.data, columns=data.feature_names), data.target_names[data.target]
X, y, new = X[:-10], y[:-10], X[-10:]  # Ten patients stand in for undiagnosed ones.

cv = StratifiedShuffleSplit(50, test_size=0.2, random_state=0)
models = {"GLVQ": make_pipeline(StandardScaler(), GLVQ()), "GRLVQ": GRLVQ(), "GMLVQ": GMLVQ()}
studies = {name: inspection.study(model, X, y, cv=cv) for name, model in models.items()}
panel = inspection.panel(GMLVQ(), X, y, sizes=[1, 2, 3, 5, 9, 15, 30], cv=cv)
plot.study(studies, panel=panel, positive="malignant", new=new).savefig(path, dpi=80)

print(f"fastlvq runs its {build_info()['simd']} kernels.\n")
for name, result in studies.items():
    print(f"{name:6} AUC {np.mean(result.auc):.3f}  accuracy {np.mean(result.accuracy):.3f}")
print(f"\n{studies['GMLVQ']}\n\n{panel}\n\nThe panel of 9 markers, and how often each was chosen")
for name, share in panel.markers(9).items():
    print(f"  {name:24}{share:5.0%}")
print(f"\nThe figure is in {path}.")
