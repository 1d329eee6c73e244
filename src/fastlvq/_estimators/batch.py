"""What the estimators share that minimise a cost of their own by L-BFGS."""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from fastlvq._checks import Array, check_count, check_number
from fastlvq._estimators import base
from fastlvq._threads import check_jobs, one_blas_thread
from fastlvq._training import fit


class BatchTrainedMixin:
    max_iter: int | None
    tol: float
    n_jobs: int | None

    @contextlib.contextmanager
    def _training(self, n_rows: int) -> Iterator[Callable[..., Any]]:
        """Yields ``run(minimise, start)``, which calls ``minimise(start, limit, tol, report)``.

        It shows the progress, records the costs, and warns if the last run was cut short.
        """
        check_jobs(self.n_jobs)
        tol = check_number(self.tol, "tol", closed=True)
        limit = fit.iterations("lbfgs", n_rows)
        if self.max_iter is not None:
            limit = check_count(self.max_iter, "max_iter")
        runs: list[list[float]] = []
        with one_blas_thread(), base.progress_bar(self) as show:

            def report(loss: float) -> bool:
                runs[-1].append(float(loss))
                show(sum(map(len, runs)), limit * len(runs), loss=loss)
                return False

            def run(minimise: Callable[..., Any], start: Any) -> Any:
                runs.append([])
                return minimise(start, limit, tol, report)

            yield run
        self.loss_curve_ = np.concatenate(runs)
        self.n_iter_ = len(self.loss_curve_)
        if len(runs[-1]) == limit and (complaint := fit.still_falling(runs[-1])):
            warnings.warn(complaint, ConvergenceWarning, stacklevel=5)


def row_weights(
    class_weight: object, sample_weight: ArrayLike | None, classes: Array, codes: Array
) -> Array:
    """Each row's sample weight times its class's weight."""
    given = base.read_sample_weight(sample_weight, len(codes))
    weights = np.ones(len(codes)) if given is None else given
    by_class = base.read_class_weight(class_weight, classes, np.bincount(codes, weights))
    if by_class is not None and not (weights := weights * by_class[codes]).any():
        raise ValueError("Every row has a weight of zero, by sample_weight or class_weight.")
    return weights


def prototype_counts(wanted: object, classes: Array, class_rows: Array) -> Array:
    """The number of prototypes of each class; none for a class without rows."""
    name, present = "prototypes_per_class", class_rows > 0
    listed = (
        base.by_class(wanted, classes[present], name) if isinstance(wanted, Mapping) else [wanted]
    )
    counts = np.zeros(len(classes), np.intp)
    counts[present] = [check_count(count, name) for count in listed]
    if (crowded := counts > class_rows).any():
        code = int(crowded.argmax())
        raise ValueError(
            f"The class {classes.tolist()[code]!r} has {class_rows[code]} row(s), too few for its "
            f"{counts[code]} prototypes."
        )
    return counts


def check_switch(value: object, name: str) -> bool:
    if value not in (True, False):
        raise ValueError(f"{name} must be True or False, got {value!r}.")
    return bool(value)
