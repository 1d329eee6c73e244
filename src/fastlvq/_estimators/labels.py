"""Labels, and what is given for each class or row: weights and numbers of prototypes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from fastlvq._checks import CHUNK_CELLS, Array, as_weights, check_count

_RARE_ROWS = 400


def read_labels(
    estimator: Any, y: Any, n_rows: int, classes: Array | None = None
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


def row_weights(
    class_weight: object, sample_weight: ArrayLike | None, classes: Array, codes: Array
) -> Array:
    """Each row's sample weight times its class's weight."""
    given = read_sample_weight(sample_weight, len(codes))
    weights = np.ones(len(codes)) if given is None else given
    by_class = read_class_weight(class_weight, classes, np.bincount(codes, weights))
    if by_class is not None and not (weights := weights * by_class[codes]).any():
        raise ValueError("Every row has a weight of zero, by sample_weight or class_weight.")
    return weights


def imbalance(class_weight: object, class_rows: Array) -> float:
    """The factor on the default penalties, which is 1 unless balancing leans on a few rows.

    It is how many times noisier the weights make a mean, and more where a class is very rare.
    """
    if not isinstance(class_weight, str):
        return 1.0
    rows = class_rows[class_rows > 0]
    noise = rows.mean() * (1 / rows).mean()
    return float(1 + (noise - 1) * (1 + _RARE_ROWS / rows.min()))


def requested_counts(wanted: object, classes: Array) -> Array:
    name = "prototypes_per_class"
    if isinstance(wanted, Mapping):
        return np.array([check_count(count, name) for count in by_class(wanted, classes, name)])
    return np.full(len(classes), check_count(wanted, name))


def prototype_counts(
    wanted: object, classes: Array, class_rows: Array, *, placed: bool = False
) -> Array:
    """The number for each class, and none for one without rows.

    Prototypes that are already ``placed`` may outnumber their rows.
    """
    counts = np.zeros(len(classes), np.intp)
    counts[class_rows > 0] = requested_counts(wanted, classes[class_rows > 0])
    if not placed and (crowded := counts > class_rows).any():
        code = int(crowded.argmax())
        raise ValueError(
            f"The class {classes.tolist()[code]!r} has {class_rows[code]} row(s), too few for its "
            f"{counts[code]} prototypes."
        )
    return counts
