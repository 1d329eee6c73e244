"""Running a job on every split of a data set, with a result that no number of workers changes."""

import time
import warnings
from collections import Counter
from collections.abc import Callable
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from sklearn import config_context, get_config
from sklearn.base import clone, is_classifier
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedGroupKFold, check_cv
from sklearn.utils import _safe_indexing, get_tags  # Public, despite its name.
from tqdm.auto import tqdm

from fastlvq._checks import Array, check_count
from fastlvq._estimators.labels import read_labels, require_two_classes
from fastlvq._threads import one_blas_thread, thread_count

Result = TypeVar("Result")

_FOLDS, _REPEATS = 5, 10
# Starting worker processes takes seconds, so less work than this is done in place.
_SECONDS_WORTH_WORKERS = 5.0


class Data:
    """An estimator with its rows. Pairwise ones are cut along both axes."""

    def __init__(self, estimator: Any, X: Any, y: ArrayLike) -> None:
        if not is_classifier(estimator):
            raise ValueError(f"Validation needs a classifier, but got {estimator!r}.")
        self.estimator = estimator
        self.X = X if hasattr(X, "shape") or isinstance(X[0], str) else np.asarray(X)
        self.classes, self.codes = read_labels(estimator, y, np.shape(self.X)[0])
        require_two_classes(self.classes, len(self.codes))
        self.y = self.classes[self.codes]
        self.is_pairwise = get_tags(estimator).input_tags.pairwise
        params = estimator.get_params()
        self.unseeded = [
            name for name in params if name.endswith("random_state") and params[name] is None
        ]

    def fresh(self, seed: int) -> Any:
        return clone(self.estimator).set_params(**dict.fromkeys(self.unseeded, seed))

    def rows(self, rows: Array, train: Array) -> Any:
        chosen = _safe_indexing(self.X, rows)
        return _safe_indexing(chosen, train, axis=1) if self.is_pairwise else chosen

    def splits(self, cv: Any, groups: ArrayLike | None) -> list[tuple[Array, Array]]:
        if cv is None or isinstance(cv, Integral):
            n_repeats = _REPEATS if cv is None else 1
            n_folds = _FOLDS if cv is None else check_count(cv, "cv", minimum=2)
            splitters = [
                StratifiedGroupKFold(n_folds, shuffle=True, random_state=seed)
                for seed in range(n_repeats)
            ]
            if groups is None:
                splitters = [
                    RepeatedStratifiedKFold(n_splits=n_folds, n_repeats=n_repeats, random_state=0)
                ]
        else:
            splitters = [check_cv(cv)]
        every = np.arange(len(self.y))
        splits = [
            (every[train], every[test])
            for splitter in splitters
            for train, test in splitter.split(self.X, self.y, groups)
        ]
        if not splits:
            raise ValueError("cv gives no splits. A generator serves only once.")
        marks = every if groups is None else np.unique(groups, return_inverse=True)[1]
        for number, (train, test) in enumerate(splits):
            if not len(test):
                raise ValueError(f"Split {number} has no test rows.")
            if np.isin(marks[test], marks[train]).any():
                what = "a row" if groups is None else "a group, so use a splitter that honours them"
                raise ValueError(f"The training and test rows of split {number} share {what}.")
        return splits


def on_each_split(
    job: Callable[[int, Array, Array], Result],
    splits: list[tuple[Array, Array]],
    n_jobs: int | None,
    verbose: int,
) -> list[Result]:
    """``job(number, train, test)`` for each split. A warning that many give is passed on once."""
    n_workers, config = thread_count(n_jobs), get_config()
    outcomes: list[tuple[Result, set]] = []
    with tqdm(total=len(splits), unit="split", disable=not verbose) as bar:
        for number, split in enumerate(splits):
            start = time.perf_counter()
            outcomes.append(_run(job, config, number, *split))
            bar.update()
            seconds_left = (time.perf_counter() - start) * (len(splits) - number - 1)
            if number and n_workers > 1 and seconds_left > _SECONDS_WORTH_WORKERS:
                rest = list(enumerate(splits))[number + 1 :]
                calls = (delayed(_run)(job, config, i, *split) for i, split in rest)
                for outcome in Parallel(n_workers, return_as="generator")(calls):
                    outcomes.append(outcome)
                    bar.update()
                break
    for (category, message), n in Counter(w for _, given in outcomes for w in given).items():
        warnings.warn(f"In {n} of {len(splits)} splits: {message}", category, stacklevel=3)
    return [result for result, _ in outcomes]


def _run(job: Callable[..., Result], config: dict[str, Any], *split: Any) -> tuple[Result, set]:
    with warnings.catch_warnings(record=True) as given, config_context(**config), one_blas_thread():
        warnings.simplefilter("always")
        result = job(*split)
    return result, {(warning.category, str(warning.message)) for warning in given}
