"""Pictures of what each feature counts for."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fastlvq._analysis.explanation.appraisal import Appraisal
from fastlvq._analysis.explanation.explanation import Explanation
from fastlvq._analysis.explanation.relevance import Relevances
from fastlvq._analysis.readings import read
from fastlvq._analysis.tables import cell
from fastlvq._analysis.validation.result import Study
from fastlvq._core.checks import Array, check_count
from fastlvq.plot import _style

_MOST_NAMED_BARS = 200


def relevances(
    source: Any, *, top: int = 20, by_group: bool = False, ax: Axes | None = None
) -> Axes:
    """Bars for the ``top`` most important features, or with ``by_group``, correlated groups.

    ``source`` is a fitted model, a :class:`Relevances`, or a :class:`Study`, whose bars also show
    one standard deviation. Groups need one of the last two. A model and a study are ranked by
    ``feature_importances_``, and a :class:`Relevances` by the diagonal of Λ.
    """
    ranking: Sequence[tuple]
    if isinstance(source, (Study, Relevances)):
        ranking = source.ranking(by_group=by_group)
    elif by_group:
        raise ValueError(
            "by_group needs the data: pass inspection.relevances(model, X) or a study."
        )
    else:
        if (reading := read(source)).importances is None:
            raise ValueError(f"{reading.kind} has learned no relevances.")
        pairs = zip(reading.names, reading.importances, strict=True)
        ranking = sorted(pairs, key=lambda pair: -pair[1])
    names, values, *spread = zip(*ranking[: check_count(top, "top")], strict=True)
    ax = _bars(ax, names, values, color=_style.colour(0), xerr=spread[0] if spread else None)
    what = "relevance" if isinstance(source, Relevances) else "importance"
    some = f" (top {len(names)} of {len(ranking)})" if len(names) < len(ranking) else ""
    ax.set(xlabel=f"{what}{some}", xlim=(0, None))
    return ax


def explanation(why: Explanation | Appraisal, *, top: int = 15, ax: Axes | None = None) -> Axes:
    """Bars for the ``top`` largest shares of one prediction, with the row's values."""
    order = why._order()[: check_count(top, "top")]
    bars = [(why.feature_names[j], why._shown(j), why.shares[j]) for j in order]
    bars += [(name, "", share) for name, share in why._rest()]
    names, values, shares = zip(*bars, strict=True)
    numbers, caption = _sides(why)
    colours = [_style.colour(numbers[int(share < 0)]) for share in shares]
    ax = _bars(ax, names, shares, color=colours)
    ax.axvline(0, color="0.3", linewidth=0.8)
    beside = ax.secondary_yaxis("right")
    places = ax.get_yticks().astype(int)
    shown = [_style.shortened(values[place], 20) for place in places]
    beside.set_ticks(places, shown, fontsize="small", **_style.LITERAL)
    beside.set_ylabel("this row's value")
    beside.tick_params(length=0)
    ax.set_xlabel(caption, **_style.LITERAL)
    return ax


def _sides(why: Explanation | Appraisal) -> tuple[list[int], str]:
    """The colours' numbers for a positive and a negative share, and what the axis says."""
    if isinstance(why, Appraisal):
        start, like = cell(why.prototype_prediction), f"prototype {why.prototype}"
        start = f"against {like}" if why.quantity == "novelty" else f"from {start} for {like}"
        return [1, 0], f"share of the {why.quantity} {cell(why.prediction)}\n{start}"
    labels = why.label, why.rival_label
    label, rival = why._names(_style.distinct(labels, 20))
    whole = (
        f"log-odds {why.margin + why.bias:.2f}" if why._has_log_odds else f"margin {why.margin:.2f}"
    )
    numbers = list(map(list(why.probabilities or labels).index, labels))
    return numbers, f"share of the {whole}\n← {rival} | {label} →"


def relevance_matrix(source: Any, *, top: int = 32, ax: Axes | None = None) -> Axes:
    """Λ among the ``top`` most important features, of a model, a study's model, or Relevances.

    Local matrices are averaged.
    """
    names, diagonal, omega, importances = _metric(source)
    chosen = np.sort(np.argsort(-importances, kind="stable")[: check_count(top, "top")])
    matrix = np.diag(diagonal[chosen]) if omega is None else omega[:, chosen].T @ omega[:, chosen]
    ax = _style.axes(ax, (7.6, 6.2))
    image = ax.imshow(matrix, cmap="RdBu_r", vmin=-matrix.max(), vmax=matrix.max())
    _style.name_ticks(ax.yaxis, [names[j] for j in chosen])
    _style.name_ticks(ax.xaxis, [names[j] for j in chosen], rotation=90)
    some = f" (top {len(chosen)} of {len(names)} features)" if len(chosen) < len(names) else ""
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label=f"Λ{some}")
    return ax


def spectrum(source: Any, *, top: int = 30, ax: Axes | None = None) -> Axes:
    """The ``top`` largest eigenvalues of Λ, of a model, a study's model, or Relevances."""
    _, diagonal, omega, _ = _metric(source)
    eigenvalues = np.sort(diagonal if omega is None else (omega**2).sum(axis=1))[::-1]
    shown = eigenvalues[: check_count(top, "top")]
    ax = _style.axes(ax)
    ax.bar(np.arange(len(shown)) + 1, shown, color=_style.colour(0))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="eigenvector of Λ", ylabel="eigenvalue", xlim=(0.4, len(shown) + 0.6))
    return ax


def _metric(source: Any) -> tuple[list[str], Array, Array | None, Array]:
    """The features' names, Λ's diagonal and Ω, and what to rank the features by."""
    if isinstance(source, Relevances):
        return source.feature_names, source.values, source.omega, source.values
    reading = read(source.model if isinstance(source, Study) else source)
    diagonal, omega = reading.metric()
    return (
        reading.inner.names,
        diagonal,
        omega,
        getattr(reading.model, "feature_importances_", diagonal),
    )


def _bars(ax: Axes | None, names: Sequence[str], values: Sequence[float], **options: Any) -> Axes:
    width = max(6.4, 5.6 + 0.08 * max(map(len, _style.distinct(names))))
    ax = _style.axes(ax, (width, 1.4 + 0.22 * min(len(names), _MOST_NAMED_BARS)))
    ax.barh(range(len(names)), values, error_kw={"linewidth": 1}, **options)
    _style.name_ticks(ax.yaxis, names)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.xaxis.set_major_locator(MaxNLocator(4))
    return ax
