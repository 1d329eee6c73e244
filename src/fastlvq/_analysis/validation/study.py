"""Repeated validation, and the validation of a fitted model on an external cohort."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.frozen import FrozenEstimator

from fastlvq._analysis.readings import read
from fastlvq._analysis.splitting import messages
from fastlvq._analysis.splitting.data import Data
from fastlvq._analysis.splitting.splits import on_each_split
from fastlvq._analysis.text import within_sentence
from fastlvq._analysis.unwrap import unwrap
from fastlvq._analysis.validation.held_out import Answering, HeldOut
from fastlvq._analysis.validation.leaks import outcome_findings, own_encoder
from fastlvq._analysis.validation.learned import SplitJob, trains_prototypes
from fastlvq._analysis.validation.result import Study
from fastlvq._analysis.validation.roc import class_results
from fastlvq._analysis.validation.shifts import shifts
from fastlvq._core.checks import check_number
from fastlvq._core.threads import one_blas_thread
from fastlvq._input.encoder.labelled import warn_of
from fastlvq._input.outcomes.judges.classes import ClassJudge


def study(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    cv: Any = None,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    horizon: float | None = None,
    correlation: float = 0.9,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Study:
    """Fit a model on many splits, and gather how well it does and what it has learned.

    Each split fits a fresh copy, with all steps of a pipeline, on its training rows alone. A
    ``random_state`` of None becomes the split's number, so the result is always the same.

    Parameters
    ----------
    estimator : classifier, regressor, survival model or pipeline
        A ``FrozenEstimator`` is not split or fitted, but goes to :func:`validate`.
    X : array or table of shape (rows, features)
    y : array of shape (rows,)
        Classes, numbers, or an event and a time for each row.
    cv : int, splitter or list of splits, optional
        By default, five stratified folds, ten times over. A number is so many folds, once.
    groups : array of shape (rows,), optional
        Rows of one group, such as a patient, are never on both sides of a split. The
        groups also reach any search inside the estimator whose splitter needs them.
    sample_weight : array of shape (rows,), optional
        For the fits and for the figures. A row of weight 0 is in no split.
    horizon : float, optional
        For times to an event, the time at which the probabilities are judged. By default it is a
        round time near the median.
    correlation : float, default=0.9
        Importances and relevances are also reported for groups of features that are at least
        so correlated.
    n_jobs : int, optional
        The number of processes, for a study that takes more than a few seconds; every usable core
        by default. It never changes a result.
    verbose : int, default=0
        Whether to show a progress bar.

    Returns
    -------
    Study

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from fastlvq import GMLVQ
    >>> result = study(GMLVQ(), *load_wine(return_X_y=True), cv=5)
    >>> result.relevances.shape, bool(result.auc.mean() > 0.99)
    ((5, 13), True)
    """
    check_number(correlation, "correlation", high=1)
    if isinstance(estimator, FrozenEstimator):
        return validate(
            estimator, X, y, groups=groups, sample_weight=sample_weight, horizon=horizon
        )
    data = Data(estimator, X, y, groups, sample_weight, horizon=horizon)
    splits = data.splits(cv)
    with one_blas_thread(), messages.once():
        model = data.fit_all()
        whole = read(unwrap(model, data.names), data.X)
        if whole.inner.steps and (encoder := own_encoder(model)):  # It has not seen the outcome.
            warn_of(outcome_findings(encoder, data))
        job = SplitJob(Answering(data, splits), whole, correlation)
    records = on_each_split(job, splits, n_jobs, verbose)
    held = HeldOut(data, splits, [record.asked for record in records])
    return _gathered(model, held, **job.gathered(whole, records))


def validate(
    fitted: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    horizon: float | None = None,
) -> Study:
    """Judge a fitted model on an external cohort. Nothing is fitted again.

    Parameters
    ----------
    fitted : fitted estimator, or Study
        A study stands for its ``model`` and its ``horizon``. Its rows then tell which columns have
        shifted, also for a model that remembers nothing of them.
    X, y, groups, sample_weight, horizon
        As for :func:`study`. The cohort may lack some of the model's classes.

    Returns
    -------
    Study
        It has one split, without training rows, and the attribute ``shifts``.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from fastlvq import GMLVQ
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model, new = GMLVQ().fit(X[::2], y[::2]), X[1::2].assign(ash=X["ash"] + 0.5)
    >>> result = validate(model, new, y[1::2])
    >>> result.metrics()["auc"].low > 0.9, result.shifts.shifted
    (True, ['ash'])
    """
    training = None
    if isinstance(fitted, Study):
        training = None if fitted.is_external else fitted._held.data
        fitted, horizon = fitted.model, fitted.horizon if horizon is None else horizon
    if isinstance(fitted, FrozenEstimator):
        fitted = fitted.estimator
    data = Data(fitted, X, y, groups, sample_weight, horizon=horizon, is_fitted=True)
    splits = [(data.counted[:0], data.counted)]
    whole = read(unwrap(fitted, data.names))
    with messages.once():
        held = HeldOut(data, splits, [Answering(data, splits)(0, *splits[0])])
        shifted = shifts(whole.inner, data, training)
    return _gathered(
        fitted,
        held,
        feature_names=whole.names,
        importances=None if whole.importances is None else whole.importances[None],
        prototype_labels=whole.prototype_labels if trains_prototypes(whole) else None,
        shifts=shifted,
    )


def _gathered(model: Any, held: HeldOut, **learned: Any) -> Study:
    judge, by_split = held.judge, list(map(held.judge.scores, held.tested.by_split()))
    scores = {name: np.array([found[name] for found in by_split]) for name in by_split[0]}
    first = judge.headline[0]
    if n_undefined := np.isnan(scores[first]).sum():
        name, counts = within_sentence(judge.words[first][0]), f"{n_undefined} of {len(by_split)}"
        text = f"{counts} test folds {judge.too_alike}, so their {name} is NaN."
        if held.data.is_fitted:
            text = f"These rows {judge.too_alike}, so their {name} is NaN."
        text += " They still count towards the other figures."
        warnings.warn(text, UndefinedMetricWarning, stacklevel=3)
    by_class = class_results(judge, held.tested) if isinstance(judge, ClassJudge) else {}
    return Study(model=model, scores=scores, _held=held, **by_class, **learned)
