"""Prototype-based classification and clustering.

Names are imported on first use, so that ``fastlvq.backend`` does not load scikit-learn.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastlvq._build_info import build_info as build_info
    from fastlvq._estimators.competitive import CompetitiveLearning as CompetitiveLearning
    from fastlvq._estimators.condensed import CondensedNN as CondensedNN
    from fastlvq._estimators.glvq import GLVQ as GLVQ
    from fastlvq._estimators.glvq import GMLVQ as GMLVQ
    from fastlvq._estimators.glvq import GRLVQ as GRLVQ
    from fastlvq._estimators.glvq import LGMLVQ as LGMLVQ
    from fastlvq._estimators.knn import KNN as KNN
    from fastlvq._estimators.lmnn import LMNN as LMNN
    from fastlvq._estimators.lvq import LVQ as LVQ
    from fastlvq._estimators.rbf import RelevanceRBF as RelevanceRBF
    from fastlvq._estimators.region_linking import RegionLinking as RegionLinking
    from fastlvq._estimators.relational import RelationalGLVQ as RelationalGLVQ
    from fastlvq._estimators.rslvq import RSLVQ as RSLVQ
    from fastlvq._model_file.files import load as load
    from fastlvq._model_file.files import save as save

_HOMES = {
    "LVQ": "_estimators.lvq",
    "GLVQ": "_estimators.glvq",
    "GRLVQ": "_estimators.glvq",
    "GMLVQ": "_estimators.glvq",
    "LGMLVQ": "_estimators.glvq",
    "RSLVQ": "_estimators.rslvq",
    "KNN": "_estimators.knn",
    "CondensedNN": "_estimators.condensed",
    "RelationalGLVQ": "_estimators.relational",
    "LMNN": "_estimators.lmnn",
    "RelevanceRBF": "_estimators.rbf",
    "CompetitiveLearning": "_estimators.competitive",
    "RegionLinking": "_estimators.region_linking",
    "save": "_model_file.files",
    "load": "_model_file.files",
    "build_info": "_build_info",
}
_MODULES = ("backend", "distances", "inspection", "plot", "dask")

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*__all__, *_MODULES])
