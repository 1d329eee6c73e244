"""Distances ``d(x, w)`` from a sample to a prototype, for the estimators and the backend.

They have ``get_params`` and ``set_params``, so a grid search can vary ``distance__p``. Estimators
never change the distance that they are given: what they learn is in their ``distance_``.
"""

from fastlvq._distances.base import Distance
from fastlvq._distances.cosine import Cosine
from fastlvq._distances.custom import Custom
from fastlvq._distances.divergences import CauchySchwarz, Gamma, KullbackLeibler
from fastlvq._distances.fixed import (
    GaussianKernel,
    Hamming,
    LeeVerleysen,
    Minkowski,
    Sobolev,
    SquaredEuclidean,
)
from fastlvq._distances.learned import Relevance
from fastlvq._distances.matrices import LocalMatrix, Matrix
from fastlvq._distances.tangent import Tangent

__all__ = [
    "CauchySchwarz",
    "Cosine",
    "Custom",
    "Distance",
    "Gamma",
    "GaussianKernel",
    "Hamming",
    "KullbackLeibler",
    "LeeVerleysen",
    "LocalMatrix",
    "Matrix",
    "Minkowski",
    "Relevance",
    "Sobolev",
    "SquaredEuclidean",
    "Tangent",
]
