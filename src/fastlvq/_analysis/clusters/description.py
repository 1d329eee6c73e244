"""What each cluster is: its size, a typical row, how sure it is, and what sets it apart."""

import dataclasses
import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from fastlvq._analysis import columns
from fastlvq._analysis.clusters import cuts
from fastlvq._analysis.clusters.cuts import Alternative
from fastlvq._analysis.clusters.features import Features
from fastlvq._analysis.clusters.traits import Trait, find_traits
from fastlvq._analysis.tables import Table, Tabular
from fastlvq._analysis.unwrap import unwrap
from fastlvq._core.checks import Array, check_count, read_sample_weight
from fastlvq._core.search.index import Search
from fastlvq._core.search.leave_one_out import nearest_others
from fastlvq._core.threads import one_blas_thread
from fastlvq._models.clustering import tree
from fastlvq._models.clustering.observations import are_counts
from fastlvq._models.clustering.region_linking import RegionLinking
from fastlvq._models.codebooks.competitive_learning import CompetitiveLearning
from fastlvq.distances import Cosine

_MOST_ROWS, _FEWEST_PER_CLUSTER = 20_000, 100
_N_ALTERNATIVES = 3
# So many features of the typical rows are drawn, where no feature sets any cluster apart.
_N_PLAIN = 8
# If this share of a cluster lacks a column, the rows that have it are its strays.
_USUAL_GAP = 0.9


class Picture(NamedTuple):
    """The rows that were described, as the model sees them, for :func:`fastlvq.plot.clusters`."""

    model: RegionLinking | CompetitiveLearning
    #: The model cut at the borders that stand. For a codebook, one that is fitted to the rows.
    linking: RegionLinking
    names: list[str]
    rows: Array
    labels: Array
    typical: Array
    #: For each feature that is in a trait: the typical rows' cells, and their ranks from 0 to 1.
    profiles: dict[str, tuple[list[Any], Array]]


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Clusters(Tabular):
    """What :func:`clusters` returns. Each array and list has one element for each cluster.

    Attributes
    ----------
    labels : array
        The clusters that hold any of the rows.
    sizes, shares : arrays
        The number of rows, or their summed weight; and that as a share of all.
    typical_rows : array
        The position in ``X`` of the row that lies nearest to the cluster's medians, among its rows
        with the fewest missing cells. A column that nine in ten of them lack does not count.
    typical : array or frame
        Those rows of ``X``.
    clouds, natural : arrays
        A cloud is a group of rows through which no border runs. These are the cloud that holds most
        of the cluster, and whether no other cluster lies mostly there. If one does, both are only
        segments of that cloud.
    stabilities : array
        How sure each cluster is, from 0 to 1: the mean Jaccard overlap with its best match, over
        refits on 80% of the rows. Under about 0.75, other rows might well give another cluster.
    nearest, separations : arrays
        The cluster that it is first linked to as the threshold rises, and the threshold there.
        They are -1 and NaN if there is one cluster. A codebook has no threshold: its nearest
        cluster is that of the nearest prototype, and its separation the distance to that.
    traits : list of lists of Trait
        The features that set it apart, best first. A list is empty if no one feature does. Two
        clusters that would get the same list also get a trait that tells them from each other.
    threshold : float
        The model's, or NaN for a codebook.
    n_outliers : int or float
        The rows that have the label -1, or their summed weight.
    alternatives : list of Alternative
        Up to three next-best numbers of clusters, best first.
    """

    labels: Array
    sizes: Array
    shares: Array
    typical_rows: Array
    typical: Any
    clouds: Array
    natural: Array
    stabilities: Array
    nearest: Array
    separations: Array
    traits: list[list[Trait]]
    threshold: float
    n_outliers: float
    alternatives: list[Alternative]
    _picture: Picture

    def _title(self) -> str:
        title = f"{len(self.labels):,} cluster{'s' * (len(self.labels) != 1)}"
        outliers = f", and {self.n_outliers:,.0f} outliers" if self.n_outliers else ""
        if n_segments := np.count_nonzero(~self.natural):
            return f"{title}, of which {n_segments:,} are only segments of a cloud{outliers}"
        cut = "" if np.isnan(self.threshold) else f" at the threshold {self.threshold:.3g}"
        return f"{title}{cut}{outliers}"

    def _kinds(self) -> list[str]:
        pairs = zip(self.natural, self.clouds, strict=True)
        return ["natural" if natural else f"segment of cloud {cloud}" for natural, cloud in pairs]

    def _figures(self) -> dict[str, Any]:
        return {
            "cluster": self.labels,
            "size": self.sizes,
            "share": self.shares,
            "kind": self._kinds(),
            "typical row": self.typical_rows,
            "stability": self.stabilities,
            "nearest": [None if label < 0 else label for label in self.nearest.tolist()],
            "separation": self.separations,
        }

    def _table(self) -> Table:
        told = ["; ".join(map(str, traits)) for traits in self.traits]
        return Table(self._title(), {**self._figures(), "set apart by": told})

    def _summary(self) -> list[Table]:
        tables = [Table(self._title(), self._figures())]
        if len(self.labels) > 1:
            lines: list[tuple[Any, ...]] = []
            for label, traits in zip(self.labels, self.traits, strict=True):
                lines += [(label, f"{t.feature} {t.condition()}", *t[3:]) for t in traits]
                lines += [(label, "no one feature", None, None)] * (not traits)
            headings = "cluster", "trait", "share of its rows", "share of the others"
            tables.append(_by_rows("What sets each apart", headings, lines))
        if self.alternatives:
            headings_ = "clusters", "threshold from", "to", "stability", "change"
            tables.append(_by_rows("The next-best numbers", headings_, self.alternatives))
        return tables


def _by_rows(title: str, headings: tuple[str, ...], rows: list[Any]) -> Table:
    return Table(title, dict(zip(headings, zip(*rows, strict=True), strict=True)))


def clusters(
    model: Any,
    X: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    n_traits: int = 3,
    n_refits: int = 10,
) -> Clusters:
    """Describe each cluster that a model has found, and the next-best numbers of clusters.

    Clusters are described by the columns of ``X`` itself, in their own units, even where a
    pipeline scales, encodes or projects them. Of many rows, about 20,000 are used for all but the
    sizes.

    Parameters
    ----------
    model : fitted RegionLinking or CompetitiveLearning, or a pipeline that ends in one
    X : array or frame of shape (rows, features)
        The training rows.
    sample_weight : array of shape (rows,), optional
        Their weights in the fit.
    n_traits : int, default=3
        The most features to name for each cluster.
    n_refits : int, default=10
        The fits that measure stability; only the last step of a pipeline is fitted again. With 0,
        stabilities are NaN.

    Returns
    -------
    Clusters

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastlvq import RegionLinking
    >>> iris = load_iris(as_frame=True).data
    >>> found = clusters(RegionLinking(n_clusters=2).fit(iris), iris)
    >>> found.sizes
    array([100,  50])
    >>> print(found.traits[1][0])
    petal length (cm) ≤ 1.9 (100% against 0%)
    """
    check_count(n_traits, "n_traits")
    check_count(n_refits, "n_refits", minimum=0)
    inner = unwrap(model)
    if not isinstance(fitted := inner.model, RegionLinking | CompetitiveLearning):
        raise ValueError(
            f"clusters describes a RegionLinking or a CompetitiveLearning, "
            f"but got {type(fitted).__name__}."
        )
    rows = inner.rows(X)
    weights = read_sample_weight(sample_weight, len(rows))
    weights = np.ones(len(rows)) if weights is None else weights.astype(np.float64)
    if isinstance(fitted, RegionLinking):
        labels = fitted._labels(rows, fitted._lowest_training_log_density)
    else:
        labels = cuts.labels_of(fitted, rows)
    totals = np.bincount(labels + 1, weights)
    totals = totals.round().astype(np.intp) if are_counts(weights) else totals
    if not len(present := np.flatnonzero(totals[1:])):
        raise ValueError("Every row of X is an outlier, so there is no cluster to describe.")
    chosen, chosen_weights = _some_of_each(labels, weights)
    is_member = labels[chosen] >= 0
    members, member_weights = chosen[is_member], chosen_weights[is_member]
    codes = np.searchsorted(present, labels[members])
    judged, features = (rows[members], member_weights), Features(inner, X, rows, members)
    if isinstance(fitted, RegionLinking):
        linking, counts = fitted._recut(), cuts.next_best(fitted, _N_ALTERNATIVES)
        threshold, (nearest, separations) = fitted.threshold_, cuts.nearest_clusters(fitted)
    else:
        linking, counts = _clouds_under(fitted, *judged), []
        threshold, (nearest, separations) = np.nan, _nearest_prototypes(fitted, present)
    with one_blas_thread():
        places = _typical(linking._points(judged[0]), codes, member_weights, features.gaps())
    typical = members[places]
    own, *others = cuts.stabilities(fitted, (rows, weights), judged, counts, n_refits)
    traits = find_traits(features.cells, features.names, codes, member_weights, n_traits)
    named = {trait.feature for each in traits for trait in each} or features.names[:_N_PLAIN]
    profiles = {
        name: (features.shown(name, column[places]), _ranks(column, places, member_weights))
        for name, column in zip(features.names, features.cells, strict=True)
        if name in named
    }
    return Clusters(
        labels=present,
        sizes=totals[present + 1],
        shares=totals[present + 1] / totals.sum(),
        typical_rows=typical,
        typical=columns.take_rows(X, typical),
        **kinds(linking, judged[0], codes),
        stabilities=own[present],
        nearest=nearest[present],
        separations=separations[present],
        traits=[list(map(features.in_units, each)) for each in traits],
        threshold=threshold,
        n_outliers=totals[0].item(),
        alternatives=[
            cuts.alternative(fitted, k, float(each.mean()))
            for k, each in zip(counts, others, strict=True)
        ],
        _picture=Picture(
            fitted, linking, inner.names, rows[chosen], labels[chosen], rows[typical], profiles
        ),
    )


def kinds(linking: RegionLinking, rows: Array, codes: Array) -> dict[str, Any]:
    """The ``clouds`` and ``natural`` of the clusters that ``codes`` number."""
    cloud_of = linking._labels(rows)
    clouds = np.array([np.bincount(cloud_of[own]).argmax() for own in tree.members_of(codes)])
    return {"clouds": clouds, "natural": np.bincount(clouds)[clouds] == 1}


def _clouds_under(codebook: CompetitiveLearning, rows: Array, weights: Array) -> RegionLinking:
    distance = Cosine() if codebook.distance_._ignores_length else None
    linking = RegionLinking(distance=distance, random_state=0, n_jobs=codebook.n_jobs)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return linking.fit(rows, sample_weight=weights)


def _nearest_prototypes(codebook: CompetitiveLearning, present: Array) -> tuple[Array, Array]:
    prototypes = codebook.prototypes_[present]
    nearest, distances = np.full(present[-1] + 1, -1), np.full(present[-1] + 1, np.nan)
    if len(present) > 1:
        found = nearest_others(
            Search(prototypes, codebook.distance_), prototypes, 1, codebook.n_jobs
        )
        nearest[present], distances[present] = present[found[0][:, 0]], found[1][:, 0]
    return nearest, distances


def _some_of_each(labels: Array, weights: Array) -> tuple[Array, Array]:
    """Positions of rows, with weights that stand for all. Small clusters keep all their rows."""
    present = np.flatnonzero(weights)
    sizes = np.bincount(labels[present] + 1)
    rates = np.maximum(_MOST_ROWS / len(present), _FEWEST_PER_CLUSTER / sizes.clip(1)).clip(max=1)
    chosen = present[np.random.default_rng(0).random(len(present)) < rates[labels[present] + 1]]
    return chosen, weights[chosen] / rates[labels[chosen] + 1]


def _typical(points: Array, codes: Array, weights: Array, gaps: Array) -> Array:
    typical = []
    for members in tree.members_of(codes):
        order = np.argsort(own := points[members], axis=0)
        half = (weights[members][order].cumsum(axis=0) >= weights[members].sum() / 2).argmax(axis=0)
        axes = np.arange(own.shape[1])
        distances = np.square(own - own[order[half, axes], axes]).sum(axis=1)
        own_gaps = gaps[members]
        is_counted = np.average(own_gaps, axis=0, weights=weights[members]) < _USUAL_GAP
        typical.append(members[np.lexsort((distances, own_gaps[:, is_counted].sum(axis=1)))[0]])
    return np.array(typical)


def _ranks(column: Array, typical: Array, weights: Array) -> Array:
    """A rank is the share of rows below a number, with half of those at it. Text has none."""
    cells, ranks = column[typical], np.full(len(typical), np.nan)
    if column.dtype.kind == "f":
        known = ~np.isnan(column)
        levels, level = np.unique(column[known], return_inverse=True)
        held = np.bincount(level, weights[known])
        if len(levels):
            ranks = np.interp(cells, levels, (held.cumsum() - held / 2) / held.sum())
    return ranks
