"""scikit-learn's own checks, for every estimator."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks
from subjects import CLASSES

from fastlvq import GLVQ, GMLVQ, KNN, LVQ, RSLVQ, CondensedNN, RegionLinking
from fastlvq.distances import KullbackLeibler, Matrix, Minkowski

ESTIMATORS = [
    *(cls() for cls in CLASSES),
    LVQ(rule="olvq1", distance=Minkowski(1)),
    GLVQ(distance=KullbackLeibler()),
    GMLVQ(solver="sgd", missing="ignore"),
    RSLVQ(distance=Matrix()),
    KNN(distance="precomputed", weights="distance"),
    CondensedNN(distance="precomputed"),
    RegionLinking(divergence="mahalanobis"),
]


def expected_failures(estimator):
    failures = {}
    if isinstance(estimator, LVQ) or getattr(estimator, "solver", None) == "sgd":
        failures["check_sample_weight_equivalence_on_dense_data"] = (
            "per-sample training depends on the order of the rows, which the check shuffles"
        )
    return failures


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learn_check(estimator, check):
    check(estimator)
