"""Validate a model, read its relevances, explain its predictions, and let it abstain.

Each function takes a bare estimator, or one at the end of a pipeline or inside a parameter search.
Features are then those that the last step sees, under their names. An explanation gives their
values in the user's units, where the steps' scaling can be undone.
"""

from fastlvq._inspection.cases import Cases, Exemplars, exemplars
from fastlvq._inspection.clusters import Clusters, clusters
from fastlvq._inspection.curves import Calibration, DecisionCurve, PrecisionRecall
from fastlvq._inspection.cuts import Alternative
from fastlvq._inspection.explain import explain, explain_rows
from fastlvq._inspection.explanation import Explanation, Explanations
from fastlvq._inspection.intervals import Interval
from fastlvq._inspection.metrics import Comparison, Difference, Metrics
from fastlvq._inspection.noise import AboveNoise
from fastlvq._inspection.operating_point import OperatingPoint
from fastlvq._inspection.panel import Panel, panel
from fastlvq._inspection.reject import RejectionCurve, predict_or_reject, rejection_curve
from fastlvq._inspection.relevance import Relevances, relevances
from fastlvq._inspection.result import LearningCurve, Study
from fastlvq._inspection.roc import Roc
from fastlvq._inspection.study import study
from fastlvq._inspection.traits import Trait
from fastlvq._report.report import report

__all__ = [
    "AboveNoise",
    "Alternative",
    "Calibration",
    "Cases",
    "Clusters",
    "Comparison",
    "DecisionCurve",
    "Difference",
    "Exemplars",
    "Explanation",
    "Explanations",
    "Interval",
    "LearningCurve",
    "Metrics",
    "OperatingPoint",
    "Panel",
    "PrecisionRecall",
    "RejectionCurve",
    "Relevances",
    "Roc",
    "Study",
    "Trait",
    "clusters",
    "exemplars",
    "explain",
    "explain_rows",
    "panel",
    "predict_or_reject",
    "rejection_curve",
    "relevances",
    "report",
    "study",
]
