"""What all estimators share: input validation, fits that are all or nothing, and progress."""

import contextlib
import functools
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fastlvq._checks import CHUNK_CELLS, Array, as_matrix, as_weights
from fastlvq._search.index import Search

Method = TypeVar("Method", bound=Callable[..., Any])


def all_or_nothing(fit: Method) -> Method:
    """Run a fitting method on a shallow copy, and keep its attributes only if it returns.

    The method must replace fitted arrays, and never write into them.
    """

    @functools.wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        draft = object.__new__(type(self))
        vars(draft).update(vars(self))
        result = fit(draft, *args, **kwargs)
        self.__dict__ = vars(draft).copy()
        return self if result is draft else result

    return cast(Method, guarded)


def read_features(estimator: Any, X: ArrayLike, *, reset: bool) -> Array:
    """``X`` as a matrix in its own dtype and layout, with its names recorded or checked.

    The cells are not checked: the search and ``Samples.summarize`` do that, chunk by chunk.
    """
    state = vars(estimator)
    if not reset:
        # scikit-learn's validation takes many times as long as a search for one row.
        if (
            type(X) is np.ndarray
            and X.ndim == 2
            and X.dtype.kind == "f"
            and X.shape[1] == state.get("n_features_in_")
            and len(X)
            and "feature_names_in_" not in state
        ):
            return X
        check_is_fitted(estimator)
        _check_column_order(X, state.get("feature_names_in_"))
    if isinstance(X, np.ma.MaskedArray):
        X = as_matrix(X, "X")
    checked = validate_data(estimator, X, reset=reset, dtype="numeric", ensure_all_finite=False)
    return as_matrix(checked, "X")


def _check_column_order(X: Any, fitted_names: Array | None) -> None:
    """scikit-learn refuses reordered columns too, but does not name them."""
    if fitted_names is None or not hasattr(X, "columns"):
        return
    given, expected = list(X.columns), fitted_names.tolist()
    if given != expected and len(given) == len(expected) and set(given) == set(expected):
        moved = [
            f"- column {i} is {name!r}, but was {was!r}"
            for i, (name, was) in enumerate(zip(given, expected, strict=True))
            if name != was
        ]
        raise ValueError(
            "The feature names should match those that were passed during fit.\n"
            "Feature names must be in the same order as they were in fit.\n" + "\n".join(moved[:10])
        )


def read_labels(
    estimator: Any, y: ArrayLike | None, n_rows: int, classes: Array | None = None
) -> tuple[Array, Array]:
    """The sorted classes, which may be given, and each row's position among them."""
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    y = column_or_1d(y, warn=True)
    if len(y) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has {len(y)}.")
    pieces = [slice(start, start + CHUNK_CELLS) for start in range(0, n_rows, CHUNK_CELLS)]
    try:
        found = np.unique(np.concatenate([np.unique(y[rows]) for rows in pieces]))
    except TypeError as error:
        raise ValueError("y mixes labels of different types, or has missing labels.") from error
    if found.dtype.kind == "f" and not np.isfinite(found).all():
        raise ValueError(f"y contains NaN or infinity at row {np.argmin(np.isfinite(y))}.")
    if found.dtype.kind == "O" and not isinstance(found[0], str):
        found = np.array(found.tolist())
    if found.dtype.kind not in "biuU":
        check_classification_targets(found[np.arange(2 * len(found)) // 2])
    if classes is None:
        classes = found
    elif unknown := set(found.tolist()) - set(classes.tolist()):
        raise ValueError(f"y has the label {unknown.pop()!r}, which is not in {classes.tolist()}.")
    codes = np.empty(n_rows, np.min_scalar_type(len(classes)))
    for rows in pieces:
        codes[rows] = np.searchsorted(classes, y[rows])
    return classes, codes


def require_two_classes(classes: Array, n_rows: int) -> None:
    if len(classes) < 2:
        raise ValueError(
            f"All {n_rows} row(s) have the one class {classes.tolist()[0]!r}, but a classifier "
            "needs at least 2 classes."
        )


def read_sample_weight(sample_weight: ArrayLike | None, n_rows: int) -> Array | None:
    if sample_weight is None:
        return None
    weights = as_weights(sample_weight, "sample_weight", n_rows)
    if not weights.any():
        raise ValueError("Every sample weight is zero, but at least one must be positive.")
    return weights


def read_class_weight(class_weight: object, classes: Array, totals: Array) -> Array | None:
    """One weight for each class, whose rows have the summed sample weights ``totals``."""
    if class_weight is None:
        return None
    if isinstance(class_weight, Mapping):
        return as_weights(
            by_class(class_weight, classes, "class_weight", 1), "class_weight", len(classes)
        )
    if class_weight != "balanced":
        raise ValueError(
            f"class_weight must be None, 'balanced' or a mapping, got {class_weight!r}."
        )
    return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1)


def by_class(mapping: Mapping, classes: Array, name: str, default: object = None) -> list[Any]:
    """A mapping's values in the order of the classes.

    It may name classes that are absent, as from a fold, so long as it leaves out none that is here.
    """
    labels = classes.tolist()
    left_out = [label for label in labels if label not in mapping]
    unknown = [key for key in mapping if key not in labels]
    if left_out and (unknown or default is None):
        also = f", and names {unknown}, which y lacks" if unknown else ""
        raise ValueError(f"{name} has no entry for the class(es) {left_out}{also}.")
    return [mapping.get(label, default) for label in labels]


def draw_seed(random_state: object) -> int:
    """One integer, from which all of a fit's random choices follow."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if isinstance(random_state, (int, np.integer)) and random_state >= 0:
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


@contextlib.contextmanager
def progress_bar(estimator: Any, unit: str = "it") -> Iterator[Callable[..., None]]:
    """Yields ``show(done, total, **figures)``, which draws a bar if the estimator is verbose."""
    if not estimator.verbose:
        yield lambda *counts, **figures: None
        return
    from tqdm.auto import tqdm

    with tqdm(desc=type(estimator).__name__, unit=unit) as bar:

        def show(done: int, total: int, **figures: float) -> None:
            bar.total = total
            bar.set_postfix(figures, refresh=False)
            bar.update(done - bar.n)

        yield show


# Kept beside the estimators, so that predicting changes none and pickles hold no packed copy.
_searches: weakref.WeakKeyDictionary[Any, tuple[Any, ...]] = weakref.WeakKeyDictionary()
_WATCHED_BYTES = 2**16


def prepared_search(
    estimator: Any, prototypes: Array, distance: Any, missing: str | None = None
) -> Search:
    """The estimator's search, packed once, and again if its prototypes or distance are replaced.

    Small prototypes may also be edited in place.
    """
    content = prototypes.tobytes() if prototypes.nbytes <= _WATCHED_BYTES else None
    kept = _searches.get(estimator)
    if kept and kept[0] is prototypes and kept[1] is distance and kept[2:4] == (missing, content):
        return kept[4]
    search = Search(prototypes, distance._for_ranking(), missing)
    _searches[estimator] = prototypes, distance, missing, content, search
    return search
