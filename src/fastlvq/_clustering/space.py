"""Working coordinates: centred, of unit spread, and with a bounded number of axes."""

from typing import NamedTuple

import numpy as np

from fastlvq._checks import Array
from fastlvq._data.axes import principal_axes
from fastlvq._threads import one_blas_thread

# A region's covariance has the square of this many cells, and too few rows to fill more.
MAX_AXES = 32
# Squared Mahalanobis distances stay finite within this many spreads of the data.
_FARTHEST = 1e100


class Space(NamedTuple):
    """``axes`` has orthonormal rows, or is None if the features are kept as they are."""

    origin: Array
    unit: float
    axes: Array | None

    @classmethod
    def around(cls, sample: Array, rng: np.random.Generator) -> "Space":
        centred = np.array(sample, dtype=np.float64, order="C")
        # Unlike a mean, this leaves a constant column exactly zero.
        origin = (centred.min(axis=0) + centred.max(axis=0)) / 2
        origin += (centred - origin).mean(axis=0)
        centred -= origin
        extent = float(np.abs(centred).max())
        if extent == 0:
            extent, spread = 1.0, 1.0
        else:
            centred /= extent
            spread = float(np.sqrt(np.einsum("ij,ij", centred, centred) / len(centred)))
        axes = _leading_axes(centred, rng) if centred.shape[1] > MAX_AXES else None
        return cls(origin, extent * spread, axes)

    def enter(self, X: Array) -> Array:
        points = np.subtract(X, self.origin, dtype=np.float64, order="C")
        if self.axes is not None:
            # Not BLAS, whose rounding depends on its threads and on a row's place in the chunk.
            points = np.einsum("ij,kj->ik", points, self.axes, order="C")
        reach = _FARTHEST * self.unit
        np.clip(points, -reach, reach, out=points)
        points /= self.unit
        return points

    def leave(self, points: Array) -> Array:
        return self.origin + self.unit * (points if self.axes is None else points @ self.axes)


def _leading_axes(centred: Array, rng: np.random.Generator) -> Array:
    """The leading axes by subspace iteration, which never forms a features × features matrix."""
    with one_blas_thread():
        mixtures = rng.standard_normal((len(centred), min(2 * MAX_AXES, *centred.shape)))
        for _ in range(4):
            basis = np.linalg.qr(centred.T @ mixtures)[0]
            mixtures = centred @ basis
        axes = principal_axes(mixtures)[:MAX_AXES] @ basis.T
    return axes if len(axes) else np.eye(1, centred.shape[1])
