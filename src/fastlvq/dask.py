"""Fit and predict on Dask arrays and frames. The rows stay on the workers, and the model travels.

Work goes to the current ``distributed.Client``, or without one, to Dask's local scheduler.
"""

import copy
import functools
from typing import Any, TypeVar

import numpy as np
from sklearn.utils.validation import validate_data

try:
    import dask.array as da
except ImportError as error:
    raise ImportError(
        "fastlvq.dask needs the extra fastlvq[dask]. To add it: "
        'pip install "dask[array,dataframe,distributed]"'
    ) from error

from fastlvq._checks import Array, check_choice
from fastlvq._classifiers.classifier import RuleClassifier
from fastlvq._clustering.region_linking import RegionLinking
from fastlvq._estimators.base import all_or_nothing
from fastlvq._remote.blocks import Blocks, apply, no_rows, row_blocks
from fastlvq._remote.sources import RemoteRows, RemoteSamples

__all__ = ["fit", "predict"]

_Estimator = TypeVar("_Estimator")
_METHODS = ("predict", "predict_proba", "decision_function", "transform")


@all_or_nothing
def fit(estimator: _Estimator, X: Any, y: Any = None, *, sample_weight: Any = None) -> _Estimator:
    """Fit ``estimator`` and return it, as an ordinary fitted estimator. A failure changes nothing.

    Only a bounded sample of the rows comes to this process, to start from. If a worker dies, Dask
    makes its chunks again, and the result is the same.

    Parameters
    ----------
    estimator : GLVQ, GRLVQ, GMLVQ, LGMLVQ, RSLVQ or RegionLinking
        The classifiers train by L-BFGS. RegionLinking gets no ``labels_``: use :func:`predict`.
    X : Dask array or frame of shape (rows, features)
        It is held in the workers' memory during the fit.
    y, sample_weight : Dask arrays or series, or ordinary arrays, of shape (rows,)
        Matched to the rows by position. Their chunks need not line up with those of ``X``.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from fastlvq import GMLVQ
    >>> X, y = load_wine(return_X_y=True)
    >>> model = fit(GMLVQ(), da.from_array(X, chunks=(50, 13)), y)
    >>> bool(np.mean(predict(model, da.from_array(X)).compute() == y) > 0.98)
    True
    """
    columns = no_rows(X)
    if isinstance(estimator, RegionLinking):
        if sample_weight is not None:
            raise ValueError("RegionLinking takes no sample_weight.")
        estimator._check_parameters()
        validate_data(estimator, columns, skip_check_array=True)
        estimator.__dict__.pop("labels_", None)
        return estimator._fit_rows(RemoteRows(Blocks(X)))
    if not isinstance(estimator, RuleClassifier) or vars(estimator).get("solver", "sgd") == "sgd":
        raise ValueError(
            f"{estimator!r} cannot be fitted from sums over the rows. Use RegionLinking, or RSLVQ "
            'or a GLVQ model with solver="lbfgs"; or call partial_fit on one chunk after another.'
        )
    if y is None:
        raise ValueError(f"{type(estimator).__name__} needs y.")
    validate_data(estimator, columns, skip_check_array=True, reset=not estimator._resumes())
    source = RemoteSamples(Blocks(X), y, sample_weight, estimator.class_weight, estimator.n_jobs)
    return estimator._fit_source(source, source.classes)


def predict(estimator: Any, X: Any, *, method: str = "predict") -> da.Array:
    """A lazy Dask array of a fitted estimator's answers, chunk by chunk.

    Parameters
    ----------
    estimator : fitted estimator or pipeline
    X : Dask array or frame of shape (rows, features)
    method : {"predict", "predict_proba", "decision_function", "transform"}, default="predict"
    """
    columns = no_rows(X)
    if not hasattr(estimator, check_choice(method, "method", _METHODS)):
        raise ValueError(f"{type(estimator).__name__} has no method {method}.")
    estimator = copy.copy(estimator)
    if hasattr(estimator, "n_jobs"):
        estimator.n_jobs = 1  # Workers have threads of their own.
    # One made-up row shows the answer's shape, and any fault in the columns, before work starts.
    row = np.ones((1, columns.shape[1]), getattr(columns, "dtype", float))
    if hasattr(columns, "columns"):
        row = type(columns)(row, columns=columns.columns).astype(columns.dtypes)
    empty = np.asarray(getattr(estimator, method)(row))[:0]
    blocks = row_blocks(X, "X")
    answers = apply(
        functools.partial(_answer, estimator, method, empty), blocks, range(len(blocks))
    )
    lengths = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(blocks)
    return da.concatenate(
        [
            da.from_delayed(answer, (length, *empty.shape[1:]), meta=empty)
            for answer, length in zip(answers, lengths, strict=True)
        ],
        allow_unknown_chunksizes=True,
    )


def _answer(estimator: Any, method: str, empty: Array, block: Any, number: int) -> Array:
    try:
        return np.asarray(getattr(estimator, method)(block)) if len(block) else empty
    except ValueError as error:
        raise ValueError(f"In chunk {number} of X: {error}") from error
