"""What every distance has in common."""

import copy
import inspect
from types import ModuleType
from typing import Any, ClassVar, Self

import numpy as np

from fastlvq._checks import Array, check_cells, check_choice, check_non_negative, contiguous
from fastlvq._kernels import lvq_f32, lvq_f64

NO_PARAMETERS = np.empty((0, 1))


def kernels_for(dtype: np.dtype) -> ModuleType:
    return lvq_f32 if dtype == np.float32 else lvq_f64


def row_reader(dtype: np.dtype, offset: Array, scale: Array | None = None) -> lvq_f64.RowReader:
    """What hands rows to a kernel, as ``(x - offset) * scale``."""
    scale = np.ones(len(offset), dtype) if scale is None else scale
    return kernels_for(dtype).RowReader(contiguous(offset, dtype), contiguous(scale, dtype))


class Distance:
    """The base of all distances, for type annotations and ``isinstance``.

    A distance is always taken as ``d(x, w)``: the sample first, then the prototype. To bring your
    own, use :class:`Custom`.
    """

    # d(a x, a w) = a**degree d(x, w); None if a change of unit has no such simple effect.
    _degree: ClassVar[int | None] = 2
    _ignores_offset: ClassVar[bool] = True
    _non_negative: ClassVar[bool] = False
    _differentiable: ClassVar[bool] = True
    _handles_missing: ClassVar[bool] = False
    _is_metric_learner: ClassVar[bool] = False
    _has_positive_parameters: ClassVar[bool] = False
    # Work for each feature of a pair, in vectorised multiply-adds.
    _cell_work: ClassVar[float] = 2

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name."""
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        """Change arguments, as scikit-learn's searches do, and return the distance."""
        if unknown := sorted(params.keys() - self._defaults().keys()):
            raise ValueError(
                f"{type(self).__name__} has no parameter {unknown[0]!r}; "
                f"it has {list(self._defaults())}."
            )
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        shown = [
            f"{name}=<array {value.shape}>"
            if isinstance(value, np.ndarray)
            else f"{name}={value!r}"
            for name, default in self._defaults().items()
            if (value := getattr(self, name)) is not default
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: item.default for name, item in inspect.signature(cls).parameters.items()}

    def _replace(self, **params: Any) -> Self:
        twin = copy.copy(self)
        vars(twin).update(params)
        return twin

    def _bind(self, n_prototypes: int, n_features: int, labels: Array | None = None) -> Self:
        """Check the arguments against a model's shape, and return them with defaults filled in.

        The methods that make kernels or deal in parameters need a bound distance.
        """
        return self

    def _fit_to_spread(self, spread: float) -> Self:
        """Fill in arguments that default to the data's root-mean-square radius."""
        return self

    def _in_unit(self, unit: float) -> Self:
        """The distance for data that was divided by ``unit``."""
        return self

    def _for_ranking(self) -> "Distance":
        """A distance that orders prototypes alike, and does not saturate."""
        return self

    @property
    def _learns(self) -> bool:
        return self._is_metric_learner

    def _parameters(self) -> Array:
        """The numbers that the kernel can learn, as one matrix."""
        return NO_PARAMETERS

    def _with_parameters(self, parameters: Array) -> Self:
        return self

    def _shape_like_argument(self, parameters: Array) -> Any:
        """Parameters, or their gradient, in the shape that the user gives them."""
        return None

    def _row_work(self, n_prototypes: int, n_features: int) -> float:
        return n_prototypes * (self._cell_work * (n_features + 8) + 16) + 8 * n_features + 100

    def _make_kernel(self, kernels: Any, *shapes: tuple[int, ...], **options: bool) -> Any:
        return getattr(kernels, type(self).__name__)(*shapes, **options)

    def _kernel(self, prototypes: Array, **options: bool) -> lvq_f64.Distance:
        """A compiled twin in the prototypes' precision, loaded with them."""
        parameters = contiguous(self._parameters(), prototypes.dtype)
        kernels = kernels_for(prototypes.dtype)
        kernel = self._make_kernel(kernels, prototypes.shape, parameters.shape, **options)
        kernel.load(prototypes, parameters)
        return kernel

    def _check_rows(
        self,
        rows: Array,
        name: str,
        *,
        dtype: np.dtype | None = None,
        first_row: int = 0,
        missing: str | None = None,
    ) -> bool:
        """Refuse cells outside the domain, and tell whether any is missing.

        ``missing`` is the user's option, or None where there is no such option.
        """
        advice = ""
        if missing == "error" and self._handles_missing:
            advice = ' Pass missing="ignore" to use only the features that are present.'
        has_nan = check_cells(
            rows,
            name,
            dtype=dtype,
            first_row=first_row,
            allow_nan=missing == "ignore",
            nan_advice=advice,
        )
        if self._non_negative:
            check_non_negative(rows, name, type(self).__name__, first_row)
        return has_nan

    def _check_missing_option(self, missing: str) -> None:
        if check_choice(missing, "missing", ("error", "ignore")) == "ignore" and (
            not self._handles_missing
        ):
            raise ValueError(
                'missing="ignore" needs a quadratic distance (SquaredEuclidean, Relevance, Matrix '
                f"or LocalMatrix), not {type(self).__name__}. Impute the data instead."
            )

    def _check_differentiable(self) -> None:
        if not self._differentiable:
            raise ValueError(
                f"{type(self).__name__} has no gradient, so no rule can move prototypes under it. "
                "Use KNN or CondensedNN, or RelationalGLVQ on its pairwise distances."
            )

    def _why_not_finite(self, x: Array, w: Array) -> str:
        """Why the distance of a pair that passed its checks, or its slope, is not finite."""
        return f"it overflows {x.dtype}"
