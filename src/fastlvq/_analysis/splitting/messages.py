"""The warnings and errors of many splits, told once and about the user's own rows."""

import contextlib
import os
import re
import threading
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from fastlvq._core.checks import Array
from fastlvq._input.encoder.findings import TableWarning

# By process, since a forked one inherits this: the thread that records, and what it has so far.
_recorders: dict[int, tuple[int, list[Any]]] = {}
_ROWS = re.compile(r"\b[Rr]ow(?:s|\(s\))? \[?\d+(?:(?:, | and )\d+)*")


@contextlib.contextmanager
def recorded() -> Iterator[list[Warning]]:
    """Yields a list, which holds the warnings once the block has ended.

    ``catch_warnings`` is not safe in threads, so the first call in a process records for all.
    """
    given: list[Warning] = []
    own = threading.get_ident(), given
    if _recorders.setdefault(os.getpid(), own) is not own:
        yield given
        return
    try:
        with warnings.catch_warnings(record=True, action="always") as log:
            _recorders[os.getpid()] = own[0], log
            yield given
        given += [entry.message for entry in log]  # type: ignore[misc]
    finally:
        del _recorders[os.getpid()]


@contextlib.contextmanager
def about(rows: Array) -> Iterator[None]:
    """For a model that is given these rows alone: its "row 0" becomes the first of them."""

    def users_row(number: re.Match[str]) -> str:
        return str(rows[int(number[0])]) if int(number[0]) < len(rows) else number[0]

    def renumber(message: Exception) -> None:
        if len(message.args) == 1 and isinstance(text := message.args[0], str):
            message.args = (_ROWS.sub(lambda found: re.sub(r"\d+", users_row, found[0]), text),)

    thread, log = _recorders.get(os.getpid(), (None, []))
    n_earlier = len(log)
    try:
        yield
    except ValueError as error:
        renumber(error)
        raise
    if thread == threading.get_ident():
        for entry in log[n_earlier:]:
            renumber(entry.message)


@contextlib.contextmanager
def once(muted: type[Warning] | tuple[()] = ()) -> Iterator[None]:
    """For a block that asks a model about the same rows several times."""
    with recorded() as given:
        yield
    for found in _alike([given], muted):
        warnings.warn(found[0], stacklevel=4)


def pass_on(by_split: list[list[Warning]], n_splits: int) -> None:
    """The fit on all rows has already told what there is to say about the table."""
    for found in _alike(by_split, TableWarning):
        count = min(len(found), n_splits)
        warnings.warn(f"In {count} of {n_splits} splits: {found[0]}", type(found[0]), stacklevel=4)


def _alike(lists: list[list[Warning]], muted: type[Warning] | tuple[()]) -> list[list[Warning]]:
    """Sets of warnings that differ in their numbers alone, with at most one from each list."""
    alike: dict[tuple[type, str], dict[int, Warning]] = defaultdict(dict)
    for number, given in enumerate(lists):
        for warning in (one for one in given if not isinstance(one, muted)):
            words = re.sub(r"\d+(?:[.,e -]+\d+)*", "", str(warning))
            alike[type(warning), words].setdefault(number, warning)
    return [list(found.values()) for found in alike.values()]
