"""Search among labelled prototypes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastlvq._checks import Array, as_integers, contiguous
from fastlvq._distances.kernels import kernels_for
from fastlvq._search.index import Search


class Winners(NamedTuple):
    """Each row's closest prototype of its own class and of another, with their distances."""

    correct: Array
    wrong: Array
    correct_distance: Array
    wrong_distance: Array


def class_codes(
    y: ArrayLike, prototype_labels: ArrayLike, n_rows: int, n_prototypes: int, *, needs_both: bool
) -> tuple[Array, Array]:
    """Both sets of labels as small codes; a label that no prototype has gets a code of its own.

    With ``needs_both``, every row must have a correct and a wrong prototype.
    """
    y = as_integers(y, "y", n_rows)
    classes, labels = np.unique(
        as_integers(prototype_labels, "prototype_labels", n_prototypes), return_inverse=True
    )
    if needs_both and len(classes) < 2:
        raise ValueError(
            f"The {n_prototypes} prototypes have only the class {classes.tolist()}, but at least 2 "
            "classes are needed."
        )
    already_codes = classes[0] == 0 and classes[-1] == len(classes) - 1
    if n_rows == 0 or (already_codes and 0 <= y.min() <= y.max() <= classes[-1]):
        return y, labels
    codes = np.searchsorted(classes, y).clip(max=len(classes) - 1)
    if (unknown := classes[codes] != y).any():
        if needs_both:
            row = int(unknown.argmax())
            raise ValueError(f"No prototype has the class {y[row]} of row {row}.")
        codes[unknown] = len(classes)
    return codes, labels


def find_winners(
    search: Search, X: ArrayLike, codes: Array, labels: Array, n_jobs: int | None
) -> Winners:
    X, dtype = search._accept(X)
    index, value = np.empty((2, len(X)), np.intp), np.empty((2, len(X)), dtype)

    def visit(rows: slice, distances: Array) -> None:
        kernels_for(dtype).split_winners(
            distances, contiguous(codes[rows], np.intp), labels, index[:, rows], value[:, rows]
        )

    search._scan(X, visit, n_jobs)
    return Winners(index[0], index[1], value[0], value[1])


def scan_class_distances(
    search: Search,
    X: Array,
    labels: Array,
    n_classes: int,
    visit: Callable[[slice, Array], object],
    n_jobs: int | None,
) -> None:
    """Call ``visit(rows, least)`` with the distance to each class's nearest prototype.

    That is infinite for a class without prototypes.
    """
    if np.array_equal(labels, np.arange(n_classes)):
        search._scan(X, visit, n_jobs)
        return
    order = np.argsort(labels, kind="stable")
    present, starts = np.unique(labels[order], return_index=True)

    def reduce(rows: slice, distances: Array) -> None:
        least = np.full((len(distances), n_classes), np.inf, distances.dtype)
        least[:, present] = np.minimum.reduceat(distances.T[order], starts).T
        visit(rows, least)

    search._scan(X, reduce, n_jobs)
