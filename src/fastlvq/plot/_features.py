"""Pictures of what each feature counts for."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fastlvq._checks import Array, check_count
from fastlvq._inspection.relevance import shared_omega
from fastlvq._inspection.unwrap import Inner, unwrap
from fastlvq.inspection import Explanation, Relevances, Study
from fastlvq.plot import _style


def relevances(
    source: Any, *, top: int = 20, by_group: bool = False, ax: Axes | None = None
) -> Axes:
    """Bars for the ``top`` most relevant features, or with ``by_group``, correlated groups.

    ``source`` is a fitted model, a :class:`Relevances`, or a :class:`Study`, whose bars also show
    one standard deviation. Groups need one of the last two.
    """
    ranking: Sequence[tuple]
    if isinstance(source, (Study, Relevances)):
        ranking = source.ranking(by_group=by_group)
    elif by_group:
        raise ValueError(
            "by_group needs the data: pass inspection.relevances(model, X) or a study."
        )
    else:
        inner = _with_metric(source)
        pairs = zip(inner.names, inner.model.feature_importances_, strict=True)
        ranking = sorted(pairs, key=lambda pair: -pair[1])
    names, values, *spread = zip(*ranking[: check_count(top, "top")], strict=True)
    ax = _bars(ax, names, values, color=_style.colour(0), xerr=spread[0] if spread else None)
    some = f" (top {len(names)} of {len(ranking)})" if len(names) < len(ranking) else ""
    ax.set(xlabel=f"relevance{some}", xlim=(0, None))
    return ax


def explanation(why: Explanation, *, top: int = 15, ax: Axes | None = None) -> Axes:
    """Bars for the ``top`` largest shares of one prediction's margin."""
    names, shares = zip(*why.ranking()[: check_count(top, "top")], strict=True)
    ax = _bars(ax, names, shares, color=[_style.colour(int(share < 0)) for share in shares])
    ax.axvline(0, color="0.3", linewidth=0.8)
    label, rival = _style.shortened(why.label), _style.shortened(why.rival_label)
    ax.set_xlabel(f"share of the margin {why.margin:.2f}\n← {rival} | {label} →", **_style.LITERAL)
    return ax


def relevance_matrix(source: Any, *, top: int = 32, ax: Axes | None = None) -> Axes:
    """Λ among the ``top`` most relevant features, of a model, a study's model, or Relevances.

    Local matrices are averaged.
    """
    names, values, omega = _metric(source)
    chosen = np.sort(np.argsort(-values, kind="stable")[: check_count(top, "top")])
    matrix = np.diag(values[chosen]) if omega is None else omega[:, chosen].T @ omega[:, chosen]
    ax = _style.axes(ax, (7.6, 6.2))
    image = ax.imshow(matrix, cmap="RdBu_r", vmin=-matrix.max(), vmax=matrix.max())
    _style.name_ticks(ax.yaxis, [names[j] for j in chosen])
    _style.name_ticks(ax.xaxis, [names[j] for j in chosen], rotation=90)
    some = f" (top {len(chosen)} of {len(names)} features)" if len(chosen) < len(names) else ""
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label=f"Λ{some}")
    return ax


def spectrum(source: Any, *, top: int = 30, ax: Axes | None = None) -> Axes:
    """The ``top`` largest eigenvalues of Λ, of a model, a study's model, or Relevances."""
    _, values, omega = _metric(source)
    eigenvalues = np.sort(values if omega is None else (omega**2).sum(axis=1))[::-1]
    shown = eigenvalues[: check_count(top, "top")]
    ax = _style.axes(ax)
    ax.bar(np.arange(len(shown)) + 1, shown, color=_style.colour(0))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="eigenvector of Λ", ylabel="eigenvalue", xlim=(0.4, len(shown) + 0.6))
    return ax


def _with_metric(model: Any) -> Inner:
    inner = unwrap(model)
    if not hasattr(inner.model, "relevances_"):
        raise ValueError(f"{type(inner.model).__name__} has learned no relevances.")
    return inner


def _metric(source: Any) -> tuple[list[str], Array, Array | None]:
    if isinstance(source, Relevances):
        return source.feature_names, source.values, source.omega
    model, _, names, _ = _with_metric(source.model if isinstance(source, Study) else source)
    omega = shared_omega(model) if hasattr(model, "omega_") else None
    return names, model.feature_importances_, omega


def _bars(ax: Axes | None, names: Sequence[str], values: Sequence[float], **options: Any) -> Axes:
    ax = _style.axes(ax, (6.4, 1.2 + 0.22 * min(len(names), 32)))
    ax.barh(range(len(names)), values, error_kw={"linewidth": 1}, **options)
    _style.name_ticks(ax.yaxis, names)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.xaxis.set_major_locator(MaxNLocator(4))
    return ax
