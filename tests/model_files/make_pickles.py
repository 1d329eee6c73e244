"""Stores a release's pickles, by pickle and by joblib, with what each object answers.

Run it from the root of that release's checkout, with the packages of ``.ci/oldest.txt``: NumPy and
scikit-learn open their own earlier pickles, but not always later ones. It never overwrites a file.
"""

import io
import pickle
import runpy
import sys
import warnings
import zipfile
from pathlib import Path

import joblib
import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastlvq
from fastlvq import backend, distances, inspection

HERE = Path(__file__).resolve().parent
LOADERS = {"pickle": pickle.load, "joblib": joblib.load}


def stored(archive, name, tool="pickle"):
    return LOADERS[tool](io.BytesIO(zipfile.Path(archive, f"{name}.{tool}").read_bytes()))


def further_cases(X, codes):
    """What no model file can hold."""
    from model_files import own

    custom = distances.Custom(own.quartic, own.quartic_slope)
    models = {
        "pipeline": make_pipeline(StandardScaler(), fastlvq.GMLVQ(random_state=0)),
        "Custom": fastlvq.GLVQ(distance=custom, random_state=0, callback=own.carry_on),
        "subclass": own.Tagged(random_state=0),
    }
    if hasattr(inspection, "OperatingPoint"):
        for name, inner in {"": fastlvq.GLVQ(), "-pipeline": models["pipeline"]}.items():
            costs = [[0, 1, 1], [4, 0, 1], [1, 1, 0]]
            models[f"OperatingPoint{name}"] = inspection.OperatingPoint(inner, costs=costs)
    return {name: (model.fit(X, codes), X[:12]) for name, model in models.items()}


def main():
    sys.path.insert(0, str(HERE.parent))
    make = runpy.run_path("tests/model_files/make.py")
    X, codes = make["data"]()
    cases = make["fitted_cases"]() | further_cases(X, codes)
    objects, expected = {name: model for name, (model, _) in cases.items()}, {}
    for name, (model, rows) in cases.items():
        for key, value in ({"X": np.asarray(rows)} | make["answers"](model, rows)).items():
            expected[f"{name}/{key}"] = value.astype(str) if value.dtype == object else value
    objects["unfitted"] = [type(model)() for name, model in objects.items() if name in dir(fastlvq)]
    objects["PrototypeIndex"] = backend.PrototypeIndex(X[:5], distance=distances.Minkowski(1))
    path = HERE / f"pickles-version-{make['VERSION']}.zip"
    with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as archive:
        for name, value in objects.items():
            archive.writestr(f"{name}.pickle", pickle.dumps(value))
            joblib.dump(value, buffer := io.BytesIO())
            archive.writestr(f"{name}.joblib", buffer.getvalue())
        np.savez(buffer := io.BytesIO(), **expected)
        archive.writestr("answers.npz", buffer.getvalue())


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main()
