"""A distance from two NumPy callables."""

import functools
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastlvq._checks import Array, contiguous
from fastlvq._distances.base import Distance

PairFunction = Callable[[Array, Array], ArrayLike]


class Custom(Distance):
    """Any distance that NumPy can compute. It runs at Python's speed, and cannot be saved.

    Both callables take two arrays ``x`` and ``w`` of shape (pairs, features), in the data's own
    units, and treat them row by row.

    Parameters
    ----------
    value : callable
        ``value(x, w)`` returns the distances, of shape (pairs,): finite, and not negative.
    gradient : callable, optional
        ``gradient(x, w)`` returns ∂d/∂w, of shape (pairs, features). Only training needs it.

    Examples
    --------
    >>> from fastlvq.backend import pairwise
    >>> quartic = Custom(lambda x, w: ((x - w) ** 4).sum(axis=-1), lambda x, w: 4 * (w - x) ** 3)
    >>> pairwise([[0, 0]], [[1, 2]], distance=quartic)
    array([[17.]])
    """

    _degree = None
    _ignores_offset = False
    _cell_work = 1000

    def __init__(self, value: PairFunction, gradient: PairFunction | None = None) -> None:
        self.value = value
        self.gradient = gradient

    def _bind(self, n_prototypes: int, n_features: int, labels: Array | None = None) -> Self:
        if not callable(self.value) or not (self.gradient is None or callable(self.gradient)):
            raise ValueError("Custom's value and gradient must be callables.")
        return self

    def _check_differentiable(self) -> None:
        if self.gradient is None:
            raise ValueError("This Custom distance has no gradient, which training needs.")

    def _row_work(self, n_prototypes: int, n_features: int) -> float:
        return super()._row_work(n_prototypes, n_features) + 10**6

    def _make_kernel(self, kernels: Any, *shapes: tuple[int, ...], **options: bool) -> Any:
        return kernels.Custom(
            *shapes,
            value=functools.partial(self._call, "value"),
            gradient=functools.partial(self._call, "gradient"),
            **options,
        )

    def _call(self, name: str, x: Array, w: Array) -> Array:
        expected = x.shape if name == "gradient" else x.shape[:1]
        try:
            returned = np.asarray(getattr(self, name)(x, w), dtype=x.dtype)
        except Exception as error:
            raise ValueError(f"Custom's {name} raised {type(error).__name__}: {error}") from error
        if returned.shape != expected:
            raise ValueError(
                f"Custom's {name} returned shape {returned.shape} for paired rows x and w of shape "
                f"{x.shape}; it must return shape {expected}."
            )
        if not np.isfinite(returned).all():
            raise ValueError(f"Custom's {name} returned NaN or infinity.")
        if name == "value" and returned.min() < 0:
            raise ValueError(f"Custom's value returned a negative distance, {returned.min():.3g}.")
        return contiguous(returned, x.dtype)
