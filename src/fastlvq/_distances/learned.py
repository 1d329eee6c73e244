"""Quadratic distances whose weights are learned with the prototypes."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastlvq._checks import (
    Array,
    as_integers,
    as_weights,
    check_choice,
    check_count,
    check_memory,
    contiguous,
)
from fastlvq._distances.base import Distance


class Learned(Distance):
    _handles_missing = True
    _is_metric_learner = True
    # The name of the argument that holds the learned numbers.
    _learned_argument: str

    @property
    def _values(self) -> Any:
        return getattr(self, self._learned_argument)

    def _parameters(self) -> Array:
        return self._values.reshape(-1, self._values.shape[-1])

    def _with_parameters(self, parameters: Array) -> Self:
        return self._replace(**{self._learned_argument: self._shape_like_argument(parameters)})

    def _shape_like_argument(self, parameters: Array) -> Array:
        return parameters.reshape(*self._values.shape[:-1], -1)


class Relevance(Learned):
    """``Σ λ (x - w)²``, with one relevance λ for each feature.

    Parameters
    ----------
    relevances : array of shape (features,), optional
        Non-negative, and used as given. Training starts from them. By default they are equal, and
        sum to 1.

    Examples
    --------
    >>> from fastlvq.backend import pairwise
    >>> pairwise([[0, 0]], [[3, 4]], distance=Relevance([1, 0]))
    array([[9.]])
    """

    _learned_argument = "relevances"
    _has_positive_parameters = True

    def __init__(self, relevances: ArrayLike | None = None) -> None:
        self.relevances = relevances

    def _bind(self, n_prototypes: int, n_features: int, labels: Array | None = None) -> Self:
        given = 1 / n_features if self.relevances is None else self.relevances
        relevances = as_weights(given, "relevances", n_features).copy()
        if not relevances.any():
            raise ValueError("relevances are all zero, so every distance would be zero.")
        return self._replace(relevances=relevances)


class Projecting(Learned):
    _learned_argument = "omega"
    rank: int | None
    omega: ArrayLike | None

    def _bound_omega(self, leading: tuple[int, ...], n_features: int) -> Array:
        rank = n_features if self.rank is None else check_count(self.rank, "rank")
        if self.omega is None:
            if rank > n_features:
                raise ValueError(f"rank={rank} is above the data's {n_features} feature(s).")
            shape = (*leading, rank, n_features)
            check_memory(shape, np.float64, "A matrix Ω", "Pass a smaller rank.")
            return np.broadcast_to(np.eye(rank, n_features) / np.sqrt(rank), shape)
        omega = np.asarray(self.omega)
        omega = omega if omega.dtype == np.float32 else omega.astype(np.float64, copy=False)
        if self.rank is None and omega.ndim >= 2:
            rank = max(omega.shape[-2], 1)
        if omega.shape != (*leading, rank, n_features):
            raise ValueError(
                f"omega must have shape {(*leading, rank, n_features)}, got {omega.shape}."
            )
        if not np.isfinite(omega).all() or not omega.any():
            raise ValueError("omega must be finite, and not all zero.")
        return omega

    def _groups(self, n_prototypes: int) -> Array:
        return np.zeros(n_prototypes, np.intp)

    @property
    def _stack(self) -> Array:
        """Ω with shape (matrices, rank, features)."""
        return self._values.reshape(-1, *self._values.shape[-2:])

    def _row_work(self, n_prototypes: int, n_features: int) -> float:
        n_matrices, rank, _ = self._stack.shape
        return (n_matrices * rank + 8) * n_features + super()._row_work(n_prototypes, rank)

    def _make_kernel(self, kernels: Any, *shapes: tuple[int, ...], **options: bool) -> Any:
        groups = self._groups(shapes[0][0])
        return kernels.Matrix(*shapes, group=groups, n_groups=len(self._stack), **options)


class Matrix(Projecting):
    """``‖Ω (x - w)‖²``, with one matrix Ω for all prototypes.

    Parameters
    ----------
    rank : int, optional
        The number of rows of Ω. By default, the number of features.
    omega : array of shape (rank, features), optional
        Used as given. Training starts from it. In the backend, the default is the first ``rank``
        rows of the identity, scaled so that ``ΩᵀΩ`` has trace 1.

    Examples
    --------
    >>> from fastlvq.backend import pairwise
    >>> pairwise([[0, 0]], [[3, 4]], distance=Matrix(omega=[[1, 1]]))
    array([[49.]])
    """

    def __init__(self, rank: int | None = None, *, omega: ArrayLike | None = None) -> None:
        self.rank = rank
        self.omega = omega

    def _bind(self, n_prototypes: int, n_features: int, labels: Array | None = None) -> Self:
        return self._replace(omega=self._bound_omega((), n_features))


class LocalMatrix(Projecting):
    """``‖Ω_g (x - w)‖²``, with a matrix for each class or for each prototype.

    Parameters
    ----------
    rank : int, optional
        The number of rows of each Ω. By default, the number of features.
    per : {"class", "prototype"}, default="class"
        Which prototypes share a matrix.
    omega : array of shape (matrices, rank, features), optional
        Used as given; classes are in the order of their sorted labels. Training starts from it.
    groups : array of shape (prototypes,), optional
        The number of each prototype's matrix. It overrides ``per``, and training fills it in. A
        search knows no labels, so it needs ``groups`` unless each prototype has its own matrix.

    Examples
    --------
    >>> from fastlvq.backend import pairwise
    >>> local = LocalMatrix(per="prototype", omega=[[[1, 0]], [[0, 1]]])
    >>> pairwise([[0, 0]], [[3, 4], [3, 4]], distance=local)
    array([[ 9., 16.]])
    """

    def __init__(
        self,
        rank: int | None = None,
        per: str = "class",
        *,
        omega: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> None:
        self.rank = rank
        self.per = per
        self.omega = omega
        self.groups = groups

    def _bind(self, n_prototypes: int, n_features: int, labels: Array | None = None) -> Self:
        check_choice(self.per, "per", ("class", "prototype"))
        n_given = None if self.omega is None else len(np.atleast_1d(self.omega))
        if self.groups is not None:
            groups = as_integers(self.groups, "groups", n_prototypes).astype(np.intp)
            if groups.min() < 0 or groups.max() >= (n_given or n_prototypes):
                raise ValueError(f"groups must lie from 0 to {(n_given or n_prototypes) - 1}.")
        elif self.per == "class" and labels is not None:
            groups = np.unique(labels, return_inverse=True)[1]
        elif self.per == "prototype" or n_given is None:
            groups = np.arange(n_prototypes)
        else:
            raise ValueError(
                'LocalMatrix(per="class") cannot tell the class of each prototype here: pass '
                "groups, the number of each prototype's matrix."
            )
        n_groups = n_given if n_given and self.groups is not None else int(groups.max()) + 1
        return self._replace(omega=self._bound_omega((n_groups,), n_features), groups=groups)

    def _groups(self, n_prototypes: int) -> Array:
        return contiguous(np.asarray(self.groups), np.intp)
