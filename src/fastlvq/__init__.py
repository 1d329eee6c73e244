"""Prototype-based classification and clustering.

Names are imported on first use, so that ``fastlvq.backend`` does not load scikit-learn.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastlvq._auto.estimator import AutoLVQ as AutoLVQ
    from fastlvq._build_info import build_info as build_info
    from fastlvq._classifiers.glvq import GLVQ as GLVQ
    from fastlvq._classifiers.glvq import GMLVQ as GMLVQ
    from fastlvq._classifiers.glvq import GRLVQ as GRLVQ
    from fastlvq._classifiers.glvq import LGMLVQ as LGMLVQ
    from fastlvq._classifiers.lvq import LVQ as LVQ
    from fastlvq._classifiers.rbf import RelevanceRBF as RelevanceRBF
    from fastlvq._classifiers.relational import RelationalGLVQ as RelationalGLVQ
    from fastlvq._classifiers.rslvq import RSLVQ as RSLVQ
    from fastlvq._clustering.region_linking import RegionLinking as RegionLinking
    from fastlvq._codebooks.competitive_learning import CompetitiveLearning as CompetitiveLearning
    from fastlvq._model_file.files import load as load
    from fastlvq._model_file.files import save as save
    from fastlvq._neighbours.condensed import CondensedNN as CondensedNN
    from fastlvq._neighbours.knn import KNN as KNN
    from fastlvq._neighbours.lmnn import LMNN as LMNN
    from fastlvq._onnx.export import to_onnx as to_onnx

_HOMES = {
    "AutoLVQ": "_auto.estimator",
    "LVQ": "_classifiers.lvq",
    "GLVQ": "_classifiers.glvq",
    "GRLVQ": "_classifiers.glvq",
    "GMLVQ": "_classifiers.glvq",
    "LGMLVQ": "_classifiers.glvq",
    "RSLVQ": "_classifiers.rslvq",
    "KNN": "_neighbours.knn",
    "CondensedNN": "_neighbours.condensed",
    "RelationalGLVQ": "_classifiers.relational",
    "LMNN": "_neighbours.lmnn",
    "RelevanceRBF": "_classifiers.rbf",
    "CompetitiveLearning": "_codebooks.competitive_learning",
    "RegionLinking": "_clustering.region_linking",
    "save": "_model_file.files",
    "load": "_model_file.files",
    "to_onnx": "_onnx.export",
    "build_info": "_build_info",
}
_MODULES = ("backend", "distances", "inspection", "plot", "dask")

__all__ = list(_HOMES)
__version__ = "0.2.0"


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*__all__, *_MODULES, "__version__"])
