"""``save`` and ``load``."""

import copy
import os
from importlib.metadata import version
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

import fastlvq
from fastlvq._checks import Array
from fastlvq._estimators.base import draw_seed
from fastlvq._model_file import archive, values
from fastlvq._model_file.layouts import LAYOUTS, check_model

FORMAT = "fastlvq-model"
VERSION = 1


def save(model: BaseEstimator, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator to one file of arrays and JSON, which later releases can load too.

    The file appears whole or not at all: if saving fails, an earlier file at ``path`` is untouched.
    A ``callback`` is code, and is left out. A random generator is stored as the seed that it would
    give the next fit. A ``Custom`` distance cannot be saved.

    Parameters
    ----------
    model : estimator
        Any of this package's, fitted.
    path : str or path
        Used as given; the customary suffix is ``.lvq``.

    Examples
    --------
    >>> import tempfile
    >>> from fastlvq import GLVQ
    >>> model = GLVQ().fit([[0], [1], [5], [6]], ["low", "low", "high", "high"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, f"{folder}/model.lvq")
    ...     load(f"{folder}/model.lvq").predict([[4]]).tolist()
    ['high']
    """
    name = type(model).__name__
    if name not in LAYOUTS or getattr(fastlvq, name) is not type(model):
        raise ValueError(
            f"save(model, path) takes one of fastlvq's own estimators, not a {name}. Save a "
            "search's best_estimator_ or a pipeline's step, or use pickle for the whole."
        )
    check_is_fitted(model)
    parameters = model.get_params(deep=False)
    state = {
        key: value
        for key, value in vars(model).items()
        # Requests for metadata are scikit-learn's objects, and only steer later fits.
        if key not in parameters and key != "_metadata_request"
    }
    arrays: dict[str, Array] = {}
    try:
        document = {
            "format": FORMAT,
            "version": VERSION,
            "written_by": f"fastlvq {version('fastlvq')}",
            "estimator": name,
            "parameters": values.encode_named(_without_code(parameters), "parameters", arrays),
            "state": values.encode_named(state, "state", arrays),
        }
        # What load would refuse must not replace a good file.
        _build(document, arrays.__getitem__)
    except ValueError as error:
        raise ValueError(f"Cannot save this {name}: {_sentence(error)}") from error
    archive.write(os.fsdecode(path), document, arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """Read the estimator that :func:`save` wrote. Its predictions are the same, bit for bit.

    No code from the file is run, and no array is larger than the file. A file that is cut short,
    damaged, foreign, inconsistent or of a newer version raises ValueError.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    estimator

    Examples
    --------
    >>> model = load("model.lvq")  # doctest: +SKIP
    """
    with open(os.fspath(path), "rb") as file:
        try:
            reader = archive.Reader(file)
            return _build(reader.document(), reader.array)
        except MemoryError:
            raise
        # The parsers of ZIP, JSON and NumPy's header each have many errors of their own.
        except Exception as error:
            cause = _sentence(error)
            if type(error) is not ValueError:
                cause = f"it is damaged ({type(error).__name__}: {cause[:-1]})."
            raise ValueError(f"Cannot load {os.fsdecode(path)!r}: {cause}") from error


def _without_code(parameters: dict[str, Any]) -> dict[str, Any]:
    plain = dict(parameters)
    if "callback" in plain:
        plain["callback"] = None
    if isinstance(plain.get("random_state"), (np.random.RandomState, np.random.Generator)):
        plain["random_state"] = draw_seed(copy.deepcopy(plain["random_state"]))
    return plain


def _build(document: Any, read_array: Any) -> BaseEstimator:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError("it is not a file written by fastlvq.save")
    found, writer = document.get("version"), f"{document.get('written_by')!s:.40}"
    if type(found) is not int or found < 1:
        raise ValueError(f"its format version, {found!r:.40}, is not a positive integer")
    if found > VERSION:
        raise ValueError(
            f"it has the newer format version {found}, from {writer}, and this release reads up to "
            f"version {VERSION}. Upgrade fastlvq"
        )
    name, parameters, state = (document.get(key) for key in ("estimator", "parameters", "state"))
    if not (isinstance(name, str) and isinstance(parameters, dict) and isinstance(state, dict)):
        raise ValueError("it lacks the estimator's name, parameters or state")
    if name not in LAYOUTS:
        raise ValueError(f"it holds a {name!r:.40} from {writer}, which this release lacks")
    model = getattr(fastlvq, name)()
    if unknown := sorted(parameters.keys() - model.get_params(deep=False).keys()):
        raise ValueError(f"{name} has no parameter {unknown[0]!r:.40}; the file is from {writer}")
    for key in state:
        if hasattr(type(model), key) or key in vars(model) or not key.isidentifier():
            raise ValueError(f"{key!r:.40} is no fitted attribute of {name}")
    vars(model).update(values.decode_named(parameters, read_array))
    vars(model).update(values.decode_named(state, read_array))
    check_model(model)
    return model


def _sentence(error: Exception) -> str:
    return f"{str(error).rstrip('.'):.400}."
