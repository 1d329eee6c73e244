"""scikit-learn's own checks, for every estimator."""

import pytest
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks
from subjects import CLASSES

from fastlvq import GLVQ, GMLVQ, KNN, LVQ, RSLVQ, CondensedNN, RegionLinking, RelationalGLVQ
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
    if type(estimator) in (LVQ, GLVQ):
        failures["check_class_weight_classifiers"] = (
            "on pure noise it wants one class to vanish, but prototypes that start on top of each "
            "other stay in a local optimum among their data"
        )
    if isinstance(getattr(estimator, "distance", None), KullbackLeibler):
        failures["check_decision_proba_consistency"] = "it passes negative values"
    if get_tags(estimator).input_tags.pairwise:
        failures["check_estimators_nan_inf"] = "its query is refused for its width, before its NaN"
    if isinstance(estimator, RelationalGLVQ):
        failures["check_class_weight_classifiers"] = "it passes similarities, not dissimilarities"
        failures["check_decision_proba_consistency"] = "it passes a matrix that is not square"
    return failures


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learn_check(estimator, check):
    check(estimator)
