"""Stores a release's pickled results, such as studies and explanations, with what each answers.

Run it as ``make_pickles.py`` is run. It never overwrites a file.
"""

import dataclasses
import io
import json
import pickle
import runpy
import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path

import joblib
import numpy as np

import fastlvq
from fastlvq import inspection

CALLS = {
    "ranking": lambda result: result.ranking(),
    "ranking by group": lambda result: result.ranking(by_group=True),
    "prototype_profiles": lambda result: result.prototype_profiles(),
    "frequency": lambda result: result.frequency(2),
    "metrics": lambda result: [result.metrics(1)[name] for name in ("auc", "sensitivity")],
    "calibration": lambda result: (result.calibration(1).observed, result.calibration(1).slope),
    "above_noise": lambda result: result.above_noise(0.5),
    "first": lambda result: result[0].shares,
    "auc": lambda result: result["auc"] if isinstance(result, Mapping) else result.auc,
}


def recipes(X, codes):
    model, near_copy = fastlvq.GMLVQ(random_state=0).fit(X, codes), np.c_[X, X[:, 0] + X[:, 1] / 20]

    def study(cv=3):
        return inspection.study(fastlvq.GMLVQ(), near_copy, codes, cv=cv)

    def tested():
        result = study()
        result.above_noise(0.5)
        return result

    def of_table(function, *rows):
        return function(fastlvq.AutoLVQ(random_state=0).fit(X, codes), *rows)

    return {
        "Study": study,
        "Study-tested": tested,
        "Study-repeated": lambda: inspection.study(
            fastlvq.GLVQ(), X, codes == 1, groups=np.arange(45) // 2
        ),
        "Panel": lambda: inspection.panel(fastlvq.GMLVQ(), X, codes, sizes=[1, 2], cv=3),
        "Relevances": lambda: inspection.relevances(model, X),
        "RejectionCurve": lambda: inspection.rejection_curve(model, X, codes),
        "Explanation": lambda: inspection.explain(model, X[0]),
        "Explanation-table": lambda: of_table(inspection.explain, X[0]),
        "Explanations": lambda: inspection.explain_rows(model, X[:5], cases=X, case_labels=codes),
        "Exemplars": lambda: inspection.exemplars(model, X, codes),
        "Metrics": lambda: study().metrics(),
        "Comparison": lambda: study().compare(fastlvq.GLVQ()),
        "Calibration": lambda: study().calibration(1),
        "PrecisionRecall": lambda: study().precision_recall(1),
        "DecisionCurve": lambda: study().decision_curve(1),
        "Clusters": lambda: inspection.clusters(
            fastlvq.RegionLinking(n_clusters=3).fit(X), X, n_refits=2
        ),
        "Effects": lambda: of_table(inspection.effects, X),
        "Prototypes": lambda: of_table(inspection.prototypes),
        "Counterfactual": lambda: of_table(inspection.counterfactual, X[0]),
        "Study-external": lambda: inspection.validate(model, X + 1, codes),
        "Study-numbers": lambda: inspection.study(fastlvq.AutoLVQRegressor(), X, codes + 0.5, cv=2),
        "Appraisals": lambda: inspection.explain_rows(
            fastlvq.AutoLVQRegressor(random_state=0).fit(X, codes + 0.5), X[:5]
        ),
    }


def leaves(value):
    """Every number and text within a value, in order."""
    if hasattr(value, "predict"):
        value = value.prototypes_
    elif dataclasses.is_dataclass(value):
        value = [part for name, part in vars(value).items() if name[0] != "_"]
    elif isinstance(value, Mapping):
        value = list(value.items())
    elif hasattr(value, "to_numpy"):
        value = value.to_numpy()
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if isinstance(value, (list, tuple)):
        return [leaf for part in value for leaf in leaves(part)]
    return [value]


def answer(result, question):
    return leaves(CALLS[question](result) if question in CALLS else getattr(result, question))


def offered(calls):
    """The results of those calls that this release knows."""
    for name, call in calls.items():
        try:
            yield name, call()
        except (AttributeError, TypeError, ValueError, KeyError):
            continue


def main():
    make = runpy.run_path("tests/model_files/make.py")
    path, expected = Path(__file__).parent / f"results-version-{make['VERSION']}.zip", {}
    with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as archive:
        for name, result in offered(recipes(*make["data"]())):
            archive.writestr(f"{name}.pickle", pickle.dumps(result))
            joblib.dump(result, buffer := io.BytesIO())
            archive.writestr(f"{name}.joblib", buffer.getvalue())
            fields = getattr(result, "_fields", None) or vars(result)
            questions = [field for field in fields if field[0] != "_"]
            questions += [q for q in CALLS if q != "above_noise" or name == "Study-tested"]
            calls = {q: lambda q=q, result=result: answer(result, q) for q in questions}
            expected[name] = dict(offered(calls))
        archive.writestr("answers.json", json.dumps(expected))
    print(*expected)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main()
