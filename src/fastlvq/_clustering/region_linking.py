"""Clusters of any shape, as connected components of small regions."""

import copy
import dataclasses
import functools
import math
import operator
import warnings
from collections.abc import Callable
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from fastlvq._checks import (
    CHUNK_CELLS,
    Array,
    check_choice,
    check_count,
    check_memory,
    check_number,
    float_type,
    is_auto,
)
from fastlvq._clustering import linking, reading, tree
from fastlvq._clustering.bayes import Gaussians, Posterior
from fastlvq._clustering.quantisation import quantise
from fastlvq._clustering.statistics import RegionStatistics
from fastlvq._data.frame import Frame
from fastlvq._distances.fixed import as_distance
from fastlvq._estimators import base
from fastlvq._estimators.state import State
from fastlvq._sources.samples import Samples, Source
from fastlvq._threads import check_jobs, one_blas_thread, row_chunks, run_chunks

Auto = Literal["auto"]
_REGIONS_PER_CLUSTER = 4
_CHUNK_ROWS = 2**14


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class RegionLinking(ClusterMixin, BaseEstimator):
    """Find clusters of any shape, and how many there are.

    The data is quantised into many small regions by competitive learning. Regions whose divergence
    is at most a threshold are linked, and the connected components are the clusters.

    Parameters
    ----------
    n_regions : int or "auto", default="auto"
        At most 2,000. For a sample of n rows, "auto" is ``min(n / 2.5, 6 √n)`` under "valley", and
        ``√n`` otherwise. Regions that stay empty are dropped.
    divergence : {"valley", "mahalanobis", "kl"}, default="valley"
        The evidence of a density valley; the squared Mahalanobis distance between two regions'
        means under their pooled covariance; or the symmetrised Kullback-Leibler divergence between
        their Parzen estimates. Only "valley" separates clusters that touch, or finds just one.
    threshold : float or "auto", default="auto"
        "auto" is a level of significance under "valley", and otherwise the widest plateau of
        clusters against log threshold.
    n_clusters : int, optional
        Choose the threshold that gives this many clusters. ``threshold`` must then be "auto".
    min_cluster_size : int or "auto", default="auto"
        Groups of fewer rows go with their neighbour. "auto" is the share ``0.4 / √n`` of the rows
        under "valley", and 1 otherwise.
    contamination : float, optional
        Label as -1 the rows whose density is below that of this share of the training rows.
    max_samples : int, default=20000
        The size n of the sample that places the regions and measures valleys. The regions' means
        and covariances come from all rows.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
        Every usable core by default. The result does not depend on it.

    Attributes
    ----------
    labels_ : array of shape (rows,)
        ``predict`` of the training rows. Clusters are numbered from the largest down.
    n_clusters_ : int
    threshold_ : float
    n_regions_ : int
    prototypes_ : array of shape (regions, features)
        The mean of each region.
    region_sizes_, region_labels_ : arrays of shape (regions,)
        The number of rows in each region, and its cluster.
    linkage_matrix_ : array of shape (regions - 1, 4)
        The merge tree over the regions, in SciPy's format.
    links_ : array of shape (regions - 1, 2)
        The two regions that each of those merges links. The first ``n_regions_ - n_clusters_``
        are made.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> X, _ = make_moons(600, noise=0.06, random_state=0)
    >>> model = RegionLinking(random_state=0).fit(X)
    >>> np.bincount(model.labels_)
    array([300, 300])
    >>> model.relink(X, n_clusters=3).n_clusters_
    3
    """

    n_regions: int | Auto = "auto"
    divergence: str = "valley"
    threshold: float | Auto = "auto"
    n_clusters: int | None = None
    min_cluster_size: int | Auto = "auto"
    contamination: float | None = None
    max_samples: int = 20_000
    random_state: int | np.random.RandomState | np.random.Generator | None = None
    n_jobs: int | None = None

    @base.all_or_nothing
    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Find the clusters. A memory map is read in chunks; a failed fit changes nothing."""
        X = base.read_features(self, X, reset=True)
        self._fit_source(self._samples(X))
        self.labels_ = self._labels(X)
        return self

    def relink(
        self, X: ArrayLike, *, threshold: float | Auto = "auto", n_clusters: int | None = None
    ) -> Self:
        """A copy of this model with its tree cut elsewhere, and the labels of ``X`` in ``labels_``.

        Nothing is trained again, so this costs one ``predict``.
        """
        X = base.read_features(self, X, reset=False)
        twin = copy.copy(self)
        twin.threshold, twin.n_clusters = threshold, n_clusters
        twin._check_cut()
        if n_clusters is not None and n_clusters > self.n_regions_:
            raise ValueError(f"n_clusters={n_clusters} is above the {self.n_regions_} regions.")
        twin._cut()
        twin.labels_ = twin._labels(X)
        return twin

    def predict(self, X: ArrayLike) -> Array:
        """The most probable cluster of each row (the first, at a tie), or -1 for an outlier."""
        return self._labels(base.read_features(self, X, reset=False))

    def predict_proba(self, X: ArrayLike) -> Array:
        """Each cluster's probability, by Bayes' rule over the Gaussians of the 8 nearest regions.

        The shape is (rows, ``n_clusters_``).
        """
        X = base.read_features(self, X, reset=False)
        shape = len(X), self.n_clusters_
        check_memory(shape, np.float64, "A table of probabilities", "Predict fewer rows at once.")
        return self._fill(np.empty(shape), X, lambda p: p.by_cluster(self.region_labels_, shape[1]))

    def score_samples(self, X: ArrayLike) -> Array:
        """The log density of each row under the regions' Gaussians; low for an outlier."""
        X = base.read_features(self, X, reset=False)
        log_volume = self._means.shape[1] * math.log(self._unit)
        return self._fill(np.empty(len(X)), X, lambda p: p.log_densities - log_volume)

    def threshold_curve(self) -> tuple[Array, Array]:
        """The number of clusters against the threshold.

        Returns
        -------
        thresholds, n_clusters : arrays
            The thresholds at which the number changes, ascending, and the number from each on.
        """
        check_is_fitted(self)
        thresholds, n_merges = np.unique(self.linkage_matrix_[:, 2], return_counts=True)
        return thresholds, self.n_regions_ - n_merges.cumsum()

    def regions_curve(self, X: ArrayLike, n_regions: ArrayLike) -> Array:
        """The number of clusters that these parameters find in ``X``, for each of ``n_regions``.

        That is one fit for each. This model need not be fitted, and does not change.
        """
        found = []
        for count in np.ravel(n_regions).tolist():
            twin = clone(self).set_params(n_regions=count)
            twin._fit_source(self._samples(base.read_features(twin, X, reset=True)))
            found.append(twin.n_clusters_)
        return np.array(found, np.intp)

    def _declare_state(self, state: State) -> None:
        n_regions = state.sizes["regions"] = state.count("n_regions_", least=1)
        n_clusters = state.count("n_clusters_", least=1)
        state.require(n_clusters <= n_regions, "there are more clusters than regions")
        state.floats("prototypes_", "regions", "features")
        state.indices("region_sizes_", "regions", below=2**63, least=1)
        state.indices("region_labels_", "regions", below=n_clusters)
        state.indices("links_", n_regions - 1, 2, below=n_regions)
        state.floats("linkage_matrix_", n_regions - 1, 4, least=0)
        state.number("threshold_")
        if state.has("labels_"):  # A fit on Dask leaves them out.
            state.indices("labels_", "rows", below=n_clusters, least=-1)
        known = state.get("_divergence", str, "text") in linking.DIVERGENCES
        state.require(known, "its divergence is unknown")
        state.get("_lowest_log_density", (float, type(None)), "a number")
        state.floats("_origin", "features")
        state.number("_unit", positive=True)
        if state.get("_axes", (np.ndarray, type(None)), "an array") is None:
            state.sizes["axes"] = state.sizes["features"]
        else:
            state.floats("_axes", "axes", "features")
        state.floats("_means", "regions", "axes")
        state.floats("_whiteners", "regions", "axes", "axes")
        state.floats("_log_weights", "regions")

    def _samples(self, X: Array) -> Samples:
        return Samples(X, float_type(X.dtype), n_jobs=self.n_jobs)

    def _fit_source(self, source: Source) -> Self:
        """All of ``fit`` but ``labels_`` and the names of features, on rows kept anywhere."""
        self._check_parameters()
        seed, distance = base.draw_seed(self.random_state), as_distance(None)
        rng = np.random.default_rng(seed)
        n_rows = source.reduce(functools.partial(reading.count_rows, distance), operator.add)
        sample = reading.draw_sample(source, n_rows, self.max_samples, seed)[0]
        with one_blas_thread():
            frame = Frame.around(sample, reading.MAX_AXES)
            points = reading.to_working(frame, sample)
        centres = quantise(points, self._count_regions(n_rows, len(sample)), rng)[0]
        regions = linking.Regions(distance, frame, centres)
        statistics = source.reduce(regions.summarise, RegionStatistics.plus).occupied()
        smallest = None if self.min_cluster_size == "auto" else self.min_cluster_size
        with one_blas_thread():
            self.links_, heights = linking.link(
                self.divergence, statistics, points, smallest, rng, self.n_jobs
            )
            gaussians = Gaussians.of(statistics)
            self.prototypes_ = frame.to_user(statistics.means).astype(source.dtype)
        self._origin, self._unit, self._axes = frame.offset, frame.unit, frame.basis
        self._means, self._whiteners, self._log_weights = gaussians
        self._divergence = self.divergence
        self.n_regions_ = len(statistics.counts)
        self.region_sizes_ = statistics.counts.astype(np.intp)
        self.linkage_matrix_ = tree.linkage_of(self.links_, heights)
        self._cut()
        self._lowest_log_density = None
        if self.contamination is not None:
            log_densities = self._fill(np.empty(len(sample)), sample, lambda p: p.log_densities)
            self._lowest_log_density = float(np.quantile(log_densities, self.contamination))
        return self

    def _check_parameters(self) -> None:
        check_choice(self.divergence, "divergence", linking.DIVERGENCES)
        check_count(self.max_samples, "max_samples")
        for name in ("n_regions", "min_cluster_size"):
            if not is_auto(getattr(self, name)):
                check_count(getattr(self, name), f'{name}, if not "auto",')
        if self.contamination is not None:
            check_number(self.contamination, "contamination", high=0.5)
        check_jobs(self.n_jobs)
        self._check_cut()

    def _check_cut(self) -> None:
        if self.n_clusters is not None:
            check_count(self.n_clusters, "n_clusters")
        if not is_auto(self.threshold):
            check_number(self.threshold, 'threshold, if not "auto",', closed=True)
            if self.n_clusters is not None:
                raise ValueError("Give threshold or n_clusters, but not both.")

    def _count_regions(self, n_rows: int, n_sampled: int) -> int:
        n_clusters = self.n_clusters or 1
        limits = {
            f"the number of rows (n_samples={n_rows})": n_rows,
            f"the limit of {reading.MAX_REGIONS} regions": reading.MAX_REGIONS,
            f"max_samples={self.max_samples}": self.max_samples,
        }
        if self.n_regions == "auto":
            count = linking.default_n_regions(self.divergence, n_sampled)
            count = min(max(count, _REGIONS_PER_CLUSTER * n_clusters), *limits.values())
        else:
            count = int(self.n_regions)
        for name, value in (("n_regions", count), ("n_clusters", n_clusters)):
            for what, limit in limits.items():
                if value > limit:
                    raise ValueError(f"{name}={value} is above {what}.")
        if n_clusters > count:
            raise ValueError(f"n_clusters={n_clusters} is above n_regions={count}.")
        return count

    def _cut(self) -> None:
        heights = self.linkage_matrix_[:, 2]
        if self.n_clusters is not None:
            if self.n_clusters > self.n_regions_:
                warnings.warn(
                    f"Only {self.n_regions_} region(s) hold rows, so there cannot be "
                    f"{self.n_clusters} clusters. X has too few distinct rows.",
                    ConvergenceWarning,
                    stacklevel=5,
                )
            n_links = max(self.n_regions_ - int(self.n_clusters), 0)
            self.threshold_ = tree.threshold_after(heights, n_links)
        else:
            self.threshold_ = (
                linking.automatic_threshold(self._divergence, heights)
                if self.threshold == "auto"
                else float(self.threshold)
            )
            n_links = int(np.searchsorted(heights, self.threshold_, side="right"))
        self.n_clusters_ = self.n_regions_ - n_links
        self.region_labels_ = tree.components(self.links_[:n_links], self.region_sizes_)

    def _labels(self, X: Array) -> Array:
        lowest = -math.inf if self._lowest_log_density is None else self._lowest_log_density
        return self._fill(
            np.empty(len(X), np.intp), X, lambda p: np.where(p.log_densities < lowest, -1, p.labels)
        )

    def _fill(self, out: Array, X: Array, read: Callable[[Posterior], Array]) -> Array:
        frame = Frame.isotropic(self._origin, self._unit, self._axes)
        gaussians = Gaussians(self._means, self._whiteners, self._log_weights)
        samples, distance = self._samples(X), as_distance(None)

        def task(rows: slice) -> None:
            points = reading.to_working(frame, reading.checked_chunk(samples, rows, distance))
            out[rows] = read(gaussians.posterior(points, self.region_labels_))

        max_rows = min(_CHUNK_ROWS, CHUNK_CELLS // max(X.shape[1], out[:1].size))
        with one_blas_thread():
            run_chunks(task, row_chunks(len(X), 1, max_rows=max_rows), self.n_jobs)
        return out
