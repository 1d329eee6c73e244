"""Running a job on every split of a data set, with a result that no number of workers changes."""

import contextlib
import multiprocessing
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from joblib import Parallel, delayed
from joblib.externals.loky import get_reusable_executor
from sklearn import config_context, get_config

from fastlvq._analysis.splitting import messages
from fastlvq._analysis.splitting.data import Split
from fastlvq._core.checks import Array
from fastlvq._core.progress import progress
from fastlvq._core.threads import one_blas_thread, thread_count

Result = TypeVar("Result")

# Starting worker processes takes seconds, so less work than this is done in place.
_SECONDS_WORTH_WORKERS = 5.0
# Not every backend hands back results one by one, so a progress bar moves batch by batch.
_BATCH_PER_WORKER = 4


def on_each_split(
    job: Callable[[int, Array, Array], Result],
    splits: list[Split],
    n_jobs: int | None,
    verbose: int,
) -> list[Result]:
    """``job(number, train, test)`` for each split. A warning that many give is passed on once."""
    n_workers, config = thread_count(n_jobs), get_config()
    calls = [(job, config, number, *split) for number, split in enumerate(splits)]
    done: list[tuple[Result, list[Warning]]] = []
    in_threads: list[Warning] = []
    with progress("Validation", " splits", shown=verbose) as show:
        for number, call in enumerate(calls):
            start = time.perf_counter()
            done.append(_run(*call))
            show(len(done), len(calls))
            seconds_left = (time.perf_counter() - start) * (len(calls) - number - 1)
            if number and n_workers > 1 and seconds_left > _SECONDS_WORTH_WORKERS:
                size = _BATCH_PER_WORKER * n_workers if verbose else len(calls)
                with messages.recorded() as in_threads, _workers(n_workers) as parallel:
                    while batch := calls[len(done) : len(done) + size]:
                        done += parallel(delayed(_run)(*call) for call in batch)
                        show(len(done), len(calls))
                break
    messages.pass_on([given for _, given in done] + [[one] for one in in_threads], len(splits))
    return [result for result, _ in done]


@contextlib.contextmanager
def _workers(n_workers: int) -> Iterator[Parallel]:
    """joblib would keep the pool that it starts, and fix multiprocessing's start method."""
    children = set(multiprocessing.active_children())
    start_method = multiprocessing.get_start_method(allow_none=True)
    try:
        with Parallel(n_workers) as parallel:
            yield parallel
    finally:
        if set(multiprocessing.active_children()) - children:
            get_reusable_executor(reuse=True).shutdown(wait=True)
        multiprocessing.set_start_method(start_method, force=True)


def _run(
    job: Callable[..., Result], config: dict[str, Any], *split: Any
) -> tuple[Result, list[Warning]]:
    with messages.recorded() as given, config_context(**config), one_blas_thread():
        return job(*split), given
