"""The coordinates that training works in, so that no result depends on a unit or an offset."""

import dataclasses
import math

import numpy as np

from fastlvq._checks import Array, contiguous
from fastlvq._data.summary import Summary
from fastlvq._distances.base import Distance
from fastlvq._distances.learned import Learned, Relevance
from fastlvq._solvers.model import Model
from fastlvq._training.rules import Rule

# Directions with less than this share of the leading variance are rounding noise.
_NULL_VARIANCE = 1e-12
# Eigenvalues closer than this share of the largest are taken as equal.
_TIE = 1e-10


@dataclasses.dataclass
class Frame:
    """Working coordinates are ``(x - offset) / units``, then turned onto ``basis`` if there is one.

    ``unit`` is the part of ``units`` that all features share and the fitted distance does not keep.
    """

    offset: Array
    units: Array
    unit: float
    varies: Array
    dtype: np.dtype
    basis: Array | None = None

    @classmethod
    def of(
        cls, summary: Summary, distance: Distance, dtype: np.dtype, standardize: bool = False
    ) -> "Frame":
        mean, variance = summary.mean, summary.variance
        standardize = standardize and distance._is_metric_learner
        reach = float(np.max(summary.highest - summary.lowest))
        least = 1e3 * math.sqrt(np.finfo(dtype).tiny)
        if 0 < reach < least and distance._differentiable:
            raise ValueError(
                f"The values of X differ by at most {reach:.3g}, and squares of differences below "
                f"{least:.3g} underflow {dtype}. Rescale the data."
            )
        if distance._degree is None or standardize:
            unit = 1.0
        elif distance._non_negative:
            unit = float(mean.mean()) or 1.0
        else:
            unit = math.sqrt(variance.mean()) or 1.0
        varies = variance > (least / 1e3) ** 2 if standardize else variance > 0
        units = np.sqrt(np.where(varies, variance, 1)) if standardize else np.full_like(mean, unit)
        offset = mean if distance._ignores_offset else np.zeros_like(mean)
        return cls(offset.astype(dtype), units, unit, varies, dtype)

    def within_span(self, rows: Array) -> "Frame":
        """Confine training to the span of these working rows, if they leave a direction empty."""
        basis = principal_axes(rows)
        smaller = 0 < len(basis) < rows.shape[1]
        return dataclasses.replace(self, basis=basis) if smaller else self

    def to_working(self, rows: Array) -> Array:
        working = (rows - self.offset.astype(np.float64)) / self.units
        return working if self.basis is None else working @ self.basis.T

    def to_user(self, rows: Array) -> Array:
        standard = rows if self.basis is None else rows @ self.basis
        return contiguous(standard * self.units + self.offset, self.dtype)

    def model(
        self,
        prototypes: Array,
        labels: Array,
        distance: Distance,
        rule: Rule,
        missing: bool = False,
    ) -> Model:
        """A model in working coordinates. It reads the user's rows; with a basis, working ones."""
        prototypes = contiguous(prototypes, self.dtype)
        model = Model(
            prototypes, labels, distance, rule, self.offset, 1 / self.units, missing, True
        )
        return model if self.basis is None else model.for_working_rows()

    def metric_from_user(self, distance: Learned) -> Array:
        """The parameters of a bound metric for the user's rows, for the standardised features."""
        return distance._values * self.units ** (2 if isinstance(distance, Relevance) else 1)

    def metric_to_standard(self, distance: Learned) -> tuple[Array, float]:
        """Working parameters for the standardised features, with a mean trace of one.

        Constant features get no weight. Also returns the factor by which distances have changed.
        """
        values = np.asarray(distance._values, np.float64)
        if self.basis is not None:
            values = values @ self.basis
        if (masked := values * self.varies).any():
            values = masked
        if isinstance(distance, Relevance):
            return values / values.sum(), 1 / values.sum()
        trace = float(np.square(values).sum(axis=(-2, -1)).mean())
        return values / math.sqrt(trace), 1 / trace

    def metric_to_user(self, distance: Learned, standard: Array) -> Learned:
        units = self.units / self.unit
        if isinstance(distance, Relevance):
            return distance._replace(relevances=standard / units**2)
        return distance._replace(omega=contiguous(standard / units, self.dtype))


def principal_axes(rows: Array) -> Array:
    """An orthonormal basis of the rows' span, by falling variance; linear in the longer side."""
    wide = rows.shape[0] < rows.shape[1]
    variances, axes = np.linalg.eigh(rows @ rows.T if wide else rows.T @ rows)
    kept = np.flatnonzero(variances > _NULL_VARIANCE * variances[-1])[::-1]
    if wide:
        return (axes[:, kept] / np.sqrt(variances[kept])).T @ rows
    return axes[:, kept].T


def canonical_omega(omega: Array) -> Array:
    """The Ω with the same ``ΩᵀΩ`` whose rows are its eigenvectors, scaled, by falling eigenvalue.

    The largest entry of each row is positive. Leading axes are kept.
    """
    eigenvalues, turns = np.linalg.eigh(omega @ omega.swapaxes(-1, -2))
    rows = turns.swapaxes(-1, -2) @ omega
    noise = _TIE * eigenvalues[..., -1:]
    apart = np.diff(eigenvalues, prepend=-np.inf) > noise
    if not (apart | (eigenvalues <= noise)).all():
        # Any basis of a tied eigenspace would do: take the one that follows the features' order.
        level = np.cumsum(apart, axis=-1)
        units = rows / np.sqrt(np.maximum(eigenvalues, noise) + 1e-300)[..., None]
        lean = (units * np.linspace(0.9, 0, rows.shape[-1])) @ units.swapaxes(-1, -2)
        lean = lean * (level[..., None] == level[..., None, :]) + level[..., None] * np.eye(
            len(lean.T)
        )
        rows = np.linalg.eigh(lean)[1].swapaxes(-1, -2) @ rows
    rows = rows[..., ::-1, :].copy()
    largest = np.take_along_axis(rows, np.abs(rows).argmax(axis=-1)[..., None], axis=-1)
    rows *= np.where(largest < 0, -1, 1)
    return rows
