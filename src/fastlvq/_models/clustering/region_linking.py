"""Clusters of any shape, as connected components of small regions."""

import copy
import dataclasses
import math
import warnings
from collections.abc import Callable
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from fastlvq._core.checks import (
    CHUNK_CELLS,
    Array,
    check_choice,
    check_count,
    check_memory,
    check_number,
    float_type,
    is_auto,
    read_sample_weight,
)
from fastlvq._core.distances.base import Distance
from fastlvq._core.distances.fixed import as_distance
from fastlvq._core.distances.learnable import learns
from fastlvq._core.distances.protocols import embedding_of
from fastlvq._core.state import State, StoredMixin
from fastlvq._core.statistics.frame import Frame
from fastlvq._core.threads import check_jobs, one_blas_thread, row_chunks, run_chunks
from fastlvq._input.samples import Samples, Source
from fastlvq._models.clustering import linking, reading, segments, tree
from fastlvq._models.clustering.bayes import Gaussians, Posterior
from fastlvq._models.clustering.linker import Request, Sample
from fastlvq._models.clustering.observations import are_counts
from fastlvq._models.common import base

Auto = Literal["auto"]
_CHUNK_ROWS = 2**14
# The density of new rows is judged on so many folds of the sample, or on fewer that hold enough.
_N_FOLDS, _ENOUGH_ROWS = 10, 2000


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class RegionLinking(StoredMixin, ClusterMixin, BaseEstimator):
    """Find clusters of any shape, and how many there are.

    The data is divided into many small regions. Regions whose divergence is at most a threshold
    are linked, and the connected components are the clusters.

    Parameters
    ----------
    n_regions : int or "auto", default="auto"
        At most 2,000. For a sample of n rows, "auto" is ``√n`` under the paper's divergences. Under
        "valley" it is ``min(n / 4, 4 √n)``, or more if the data falls into more pieces. Regions
        that stay empty are dropped.
    divergence : {"valley", "mahalanobis", "kl"}, default="valley"
        The evidence of a valley in the density or a bottleneck between neighbours; the squared
        Mahalanobis distance between two regions' means under their pooled covariance; or the
        symmetrised Kullback-Leibler divergence between their Parzen estimates. Only "valley"
        separates clusters that touch, finds just one, or allows for rounding and wild cells.
    threshold : float or "auto", default="auto"
        "auto" is 3 under "valley", where a border's height is 3 plus its excess of evidence.
        Otherwise it is the widest plateau of clusters against log threshold.
    n_clusters : int, optional
        Choose the threshold that gives this many clusters. ``threshold`` must then be "auto".
        Under "valley", if too few borders stand, weak ones are cut, and then k-means divides.
    min_cluster_size : int or "auto", default="auto"
        Groups of fewer rows go with their neighbour. "auto" is 7 rows of the sample under
        "valley", and 1 otherwise.
    contamination : float, optional
        Label as -1 this share of the training rows, those of the lowest density. ``predict``
        does so for the same share of new rows from the same source, which takes up to ten refits.
    distance : SquaredEuclidean or Cosine, optional
        Squared Euclidean by default. ``Cosine`` clusters the rows' directions, as embeddings need.
    max_samples : int, default=20000
        The size n of the sample that places the regions and measures valleys. The regions' means
        and covariances come from all rows.
    random_state : int, RandomState or Generator, optional
        Under "valley" it only draws the sample, so it has no effect on up to ``max_samples`` rows.
    n_jobs : int, optional
        Every usable core by default. The result does not depend on it.

    Attributes
    ----------
    labels_ : array of shape (rows,)
        ``predict`` of the training rows, but that more may be outliers. Clusters are numbered
        from the largest down.
    n_clusters_ : int
    threshold_ : float
    n_regions_ : int
    prototypes_ : array of shape (regions, features)
        The mean of each region.
    region_sizes_, region_labels_ : arrays of shape (regions,)
        The number of rows in each region, or their summed weight; and its cluster.
    distance_ : Distance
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
    distance: Distance | None = None
    max_samples: int = 20_000
    random_state: int | np.random.RandomState | np.random.Generator | None = None
    n_jobs: int | None = None

    @base.all_or_nothing
    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the clusters. A memory map is read in chunks; a failed fit changes nothing.

        A whole-number weight counts as so many copies of its row. A row of weight zero has no
        part in the fit, but gets a label.
        """
        X = base.read_features(self, X, reset=True)
        self._fit_source(self._samples(X, sample_weight))
        self.labels_ = self._labels(X, self._lowest_training_log_density)
        return self

    def relink(
        self, X: ArrayLike, *, threshold: float | Auto = "auto", n_clusters: int | None = None
    ) -> Self:
        """A copy of this model with its tree cut elsewhere, and the labels of ``X`` in ``labels_``.

        The regions and their borders stay, so this costs little more than one ``predict``.
        """
        X = base.read_features(self, X, reset=False)
        twin = self._recut(threshold, n_clusters)
        twin.labels_ = twin._labels(X, self._lowest_training_log_density)
        return twin

    def predict(self, X: ArrayLike) -> Array:
        """The most probable cluster of each row (the first, at a tie), or -1 for an outlier."""
        X = base.read_features(self, X, reset=False)
        return self._labels(X, self._lowest_log_density)

    def predict_proba(self, X: ArrayLike) -> Array:
        """Each cluster's probability, by Bayes' rule over the Gaussians of the nearest regions.

        The shape is (rows, ``n_clusters_``).
        """
        X = base.read_features(self, X, reset=False)
        shape = len(X), self.n_clusters_
        check_memory(shape, np.float64, "A table of probabilities", "Predict fewer rows at once.")
        return self._fill(np.empty(shape), X, lambda p: p.by_cluster(self.region_labels_, shape[1]))

    def score_samples(self, X: ArrayLike) -> Array:
        """The log density of each row under the regions' Gaussians; low for an outlier."""
        X = base.read_features(self, X, reset=False)
        log_volume = self._gaussians().n_axes * math.log(self._unit)
        return self._log_densities(X) - log_volume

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
        sizes = state.array("region_sizes_", "iuf", "regions")
        state.require((np.isfinite(sizes) & (sizes > 0)).all(), "region_sizes_ is not positive")
        state.indices("region_labels_", "regions", below=n_clusters)
        state.indices("links_", n_regions - 1, 2, below=n_regions)
        state.floats("linkage_matrix_", n_regions - 1, 4, least=0)
        state.number("threshold_")
        if state.has("labels_"):  # A fit on Dask leaves them out.
            state.indices("labels_", "rows", below=n_clusters, least=-1)
        state.number("_automatic_threshold")
        state.distance("distance_", "regions")
        for name in ("_lowest_log_density", "_lowest_training_log_density", "_smallest_segment"):
            state.get(name, (float, type(None)), "a number")
        state.floats("_origin", "features")
        state.number("_unit", positive=True)
        if state.get("_axes", (np.ndarray, type(None)), "an array") is None:
            state.sizes["axes"] = state.sizes["features"]
        else:
            state.floats("_axes", "axes", "features")
        state.floats("_means", "regions", "axes")
        side = 1 if state.get("_whiteners", np.ndarray, "an array").shape[1:] == (1, 1) else "axes"
        state.floats("_whiteners", "regions", side, side)
        state.floats("_log_weights", "regions")

    def _samples(self, X: Array, sample_weight: ArrayLike | None = None) -> Samples:
        weights = read_sample_weight(sample_weight, len(X))
        return Samples(X, float_type(X.dtype), weights=weights, n_jobs=self.n_jobs)

    def _fit_source(self, source: Source) -> Self:
        """All of ``fit`` but ``labels_`` and the names of features, on rows kept anywhere."""
        request = self._request(*source.shape)
        linked = linking.link_regions(source, request)
        frame, counts = linked.linker.regions.frame, linked.statistics.counts
        self.distance_ = request.distance
        with one_blas_thread():
            means = frame.to_user(linked.statistics.means)
        self.prototypes_ = request.distance._as_prototypes(means).astype(source.dtype)
        self._origin, self._unit, self._axes = frame.offset, frame.unit, frame.basis
        self._means, self._whiteners, self._log_weights = linked.gaussians
        self.n_regions_ = len(counts)
        self.region_sizes_ = counts.round().astype(np.intp) if are_counts(counts) else counts
        self.links_ = linked.links
        self.linkage_matrix_ = tree.linkage_of(linked.links, linked.heights)
        self._automatic_threshold = linked.linker.threshold(linked.heights)
        self._smallest_segment = linked.linker.smallest_segment
        self._cut()
        is_automatic = self.n_clusters is None and is_auto(self.threshold)
        if is_automatic and (message := linked.linker.limit_reached(self.n_clusters_)):
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        self._lowest_log_density: float | None = None
        self._lowest_training_log_density: float | None = None
        if self.contamination is not None:
            self._place_outlier_limits(linked.sample, self.contamination)
        return self

    def _place_outlier_limits(self, sample: Sample, share: float) -> None:
        """The regions fit their own rows better than new ones, so each kind has its own limit."""
        rows, weights, _ = sample
        own = self._log_densities(rows)
        self._lowest_training_log_density = own_lowest = _quantile(own, weights, share)
        folds, held_out = np.random.default_rng(0).permutation(len(rows)) % _N_FOLDS, own.copy()
        n_folds = min(_N_FOLDS, math.ceil(_N_FOLDS * _ENOUGH_ROWS / len(rows)))
        twin = clone(self).set_params(contamination=None, n_clusters=None, threshold=0)
        for fold in range(n_folds if len(rows) >= _N_FOLDS else 0):
            is_out = folds == fold
            if not is_auto(self.n_regions):
                twin.n_regions = min(self.n_regions_, int(np.count_nonzero(~is_out)))
            twin._fit_source(twin._samples(rows[~is_out], weights[~is_out]))
            shift = self._gaussians().n_axes * math.log(self._unit / twin._unit)
            held_out[is_out] = twin._log_densities(rows[is_out]) + shift
        lowest = _quantile(held_out[folds < n_folds], weights[folds < n_folds], share)
        self._lowest_log_density = min(lowest, own_lowest)

    def _request(self, n_rows: int, n_features: int) -> Request:
        self._check_parameters()
        distance = as_distance(self.distance)._bind(1, n_features)
        embedding = None if learns(distance) else embedding_of(distance, np.zeros(n_features))
        if embedding is None or not (embedding.project is None or distance._ignores_length):
            raise ValueError(
                f"RegionLinking takes the distance SquaredEuclidean or Cosine, not "
                f"{self.distance!r}. For a learned metric, cluster the model's transform of X."
            )
        n_regions = None if is_auto(self.n_regions) else int(self.n_regions)
        limits = {
            f"the number of rows (n_samples={n_rows})": n_rows,
            f"the limit of {reading.MAX_REGIONS} regions": reading.MAX_REGIONS,
            f"max_samples={self.max_samples}": self.max_samples,
        }
        for name, value in (("n_regions", n_regions), ("n_clusters", self.n_clusters)):
            for what, limit in limits.items():
                if value is not None and value > limit:
                    raise ValueError(f"{name}={value} is above {what}.")
        if n_regions is not None and (self.n_clusters or 1) > n_regions:
            raise ValueError(f"n_clusters={self.n_clusters} is above n_regions={n_regions}.")
        return Request(
            divergence=self.divergence,
            distance=distance,
            n_regions=n_regions,
            n_clusters=self.n_clusters,
            min_cluster_size=None if is_auto(self.min_cluster_size) else int(self.min_cluster_size),
            max_samples=int(self.max_samples),
            seed=base.draw_seed(self.random_state),
            n_jobs=self.n_jobs,
        )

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

    def _recut(self, threshold: float | Auto = "auto", n_clusters: int | None = None) -> Self:
        twin = copy.copy(self)
        twin.threshold, twin.n_clusters = threshold, n_clusters
        twin._check_cut()
        if n_clusters is not None and n_clusters > self.n_regions_:
            raise ValueError(f"n_clusters={n_clusters} is above the {self.n_regions_} regions.")
        twin._cut()
        return twin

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
            needs_segments = n_links and self._n_clouds() < self.n_clusters
            if needs_segments and self._smallest_segment is not None:
                heights = self._divide_clouds(self.n_clusters, self._smallest_segment)
            self.threshold_ = tree.threshold_after(heights, n_links)
        else:
            is_automatic = is_auto(self.threshold)
            self.threshold_ = self._automatic_threshold if is_automatic else float(self.threshold)
            n_links = int(np.searchsorted(heights, self.threshold_, side="right"))
        self.n_clusters_ = self.n_regions_ - n_links
        self.region_labels_ = tree.components(self.links_[:n_links], self.region_sizes_)

    def _n_clouds(self) -> int:
        """The number of clusters that the data shows of itself."""
        return 1 + int(np.count_nonzero(self.linkage_matrix_[:, 2] > self._automatic_threshold))

    def _divide_clouds(self, n_clusters: int, smallest: float) -> Array:
        sizes = self.region_sizes_.astype(np.float64)
        with one_blas_thread():
            table = segments.with_segments(self.linkage_matrix_, self._means, sizes, n_clusters)
        self.links_, heights = tree.links_of(table, self._means, sizes, smallest)
        self.linkage_matrix_ = tree.linkage_of(self.links_, heights)
        return heights

    def _gaussians(self) -> Gaussians:
        return Gaussians(self._means, self._whiteners, self._log_weights)

    def _log_densities(self, X: Array) -> Array:
        """In working coordinates."""
        return self._fill(np.empty(len(X)), X, lambda p: p.log_densities)

    def _labels(self, X: Array, lowest: float | None = None) -> Array:
        """Rows whose log density is under ``lowest`` are outliers."""
        out = np.empty(len(X), np.intp)
        if lowest is None:
            return self._fill_by(out, X, Gaussians.labels)
        return self._fill(out, X, lambda p: np.where(p.log_densities < lowest, -1, p.labels))

    def _points(self, X: Array, rows: slice = slice(0, None)) -> Array:
        """These rows in working coordinates."""
        chunk = reading.checked_chunk(self._samples(X), rows, self.distance_)
        return reading.to_working(Frame.isotropic(self._origin, self._unit, self._axes), chunk)

    def _fill(self, out: Array, X: Array, read: Callable[[Posterior], Array]) -> Array:
        return self._fill_by(out, X, lambda gaussians, *given: read(gaussians.posterior(*given)))

    def _fill_by(self, out: Array, X: Array, answer: Callable[..., Array]) -> Array:
        """``answer`` takes the Gaussians, some rows in working coordinates, and regions' labels."""
        gaussians = self._gaussians()

        def task(rows: slice) -> None:
            out[rows] = answer(gaussians, self._points(X, rows), self.region_labels_)

        max_rows = min(_CHUNK_ROWS, CHUNK_CELLS // max(X.shape[1], out[:1].size))
        with one_blas_thread():
            run_chunks(task, row_chunks(len(X), 1, max_rows=max_rows), self.n_jobs)
        return out


def _quantile(values: Array, weights: Array, share: float) -> float:
    """The highest of the values under which at most this share of the weight lies."""
    order = np.argsort(values)
    below = weights[order].cumsum() <= (share + 1e-12) * weights.sum()
    return float(values[order[below.sum()]])
