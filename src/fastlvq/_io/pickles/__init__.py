"""Pickles of earlier releases. Every import of the package loads this, so it imports little."""

import importlib.abc
import importlib.machinery
import sys
from types import ModuleType
from typing import Any

from fastlvq._core import pickling

# Releases 0.1 and 0.2 named each class by a module within one of these.
_FORMER_PACKAGES = """
    _auto _classifiers _clustering _codebooks _distances _estimators _inspection _neighbours _search
"""


def open_earlier_pickles() -> None:
    """pickle and joblib find a class by importing its module, and offer no other hook."""
    sys.meta_path.append(_FormerModules())
    pickling.migrate = _migrate


def _migrate(model: Any, attributes: dict[str, Any], version: int | None) -> dict[str, Any]:
    from fastlvq._io.pickles.attributes import migrated_attributes

    return migrated_attributes(model, attributes, version)


class _FormerModules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Answers for a module that is gone with an empty one, which looks classes up by name."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        top, *within = name.split(".")
        if top == "fastlvq" and within and within[0] in _FORMER_PACKAGES.split():
            return importlib.machinery.ModuleSpec(name, self, is_package=True)
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = _public_class


def _public_class(name: str) -> type:
    if not name.lstrip("_")[:1].isupper():
        raise AttributeError(name)
    if (found := pickling.public_class(name)) is not None:
        return found
    from fastlvq._io.pickles.results import FORMER_CLASSES

    if name not in FORMER_CLASSES:
        raise AttributeError(name)
    return FORMER_CLASSES[name]
