"""What the estimators share that minimise a cost of their own by L-BFGS."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastlvq._checks import check_count, check_number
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
