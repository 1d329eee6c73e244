"""scikit-learn's own checks, for the classifiers that train by a rule."""

from sklearn.utils.estimator_checks import parametrize_with_checks

from fastlvq import GLVQ, GMLVQ, GRLVQ, LGMLVQ, LVQ, RSLVQ
from fastlvq.distances import KullbackLeibler, Matrix, Minkowski

ESTIMATORS = [
    LVQ(),
    LVQ(rule="olvq1", distance=Minkowski(1)),
    GLVQ(),
    GLVQ(distance=KullbackLeibler()),
    GRLVQ(),
    GMLVQ(),
    GMLVQ(solver="sgd", rank=1, missing="ignore"),
    LGMLVQ(),
    RSLVQ(),
    RSLVQ(distance=Matrix()),
]


def expected_failures(estimator):
    failures = {}
    if getattr(estimator, "solver", "sgd") == "sgd":
        failures["check_sample_weight_equivalence_on_dense_data"] = (
            "per-sample training depends on the order of the rows, which the check shuffles"
        )
    return failures


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learn_check(estimator, check):
    check(estimator)
