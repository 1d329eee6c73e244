"""How the columns of an external cohort differ from those that a model was trained on."""

import dataclasses
import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import norm

from fastlvq._analysis import columns
from fastlvq._analysis.splitting.data import Data, encoder_of
from fastlvq._analysis.tables import Table, Tabular, short_number
from fastlvq._analysis.unwrap import Inner, names_after, through
from fastlvq._core.checks import Array
from fastlvq._core.statistics.summary import Summary
from fastlvq._input.encoder.estimator import TableEncoder
from fastlvq._input.encoder.scaling import VALUE, Scaling

# Cohen's small effect. A spread that is half as large again, or two thirds, counts as the same.
_LEAST_DIFFERENCE, _LEAST_RATIO = 0.2, 1.5
_ERROR_RATE = 0.05


class Shift(NamedTuple):
    """How a column differs most. ``aspect`` is "mean", "mean rank", "spread", "missing" or "level".

    ``training`` and ``external`` are its two values, as text. ``difference`` is standardised: for
    a mean or a share, it is in pooled standard deviations. ``n_units`` counts the rows, or groups,
    that have the ``level``.
    """

    aspect: str
    training: str
    external: str
    difference: float
    level: str | None = None
    n_units: int = 0


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Shifts(Tabular):
    """``shifts`` of what :func:`validate` returns.

    Attributes
    ----------
    shifted : list of str
        The columns whose standardised difference is over 0.2 and beyond chance, the largest first.
    by_column : dict from a column's name to its Shift
        All that the model uses, in the same order.
    """

    shifted: list[str]
    by_column: dict[str, Shift]

    def _table(self) -> Table:
        found, shifted = self.by_column.values(), set(self.shifted)
        return Table(
            f"{len(shifted)} of {len(found)} columns have shifted from the training rows",
            {
                "column": list(self.by_column),
                "in": [s.aspect if s.level is None else f"share of {s.level}" for s in found],
                **{name: [getattr(s, name) for s in found] for name in Shift._fields[1:4]},
                "shifted": [name in shifted for name in self.by_column],
            },
        )


def shifts(inner: Inner, data: Data, training: Data | None) -> Shifts | None:
    """Against the ``training`` rows, or else the first step that remembers its own, if any does."""
    X, weights = data.rows(data.counted, data.counted), data.weights[data.counted]
    units = data.units[data.counted]
    parts, found = [*inner.steps, inner.model], None
    if training is not None and not _summarising_encoder(parts[0]):
        parts = [_fitted_encoder(training) or parts[0], *parts[1:]]
    for place, part in enumerate(parts):
        if encoder := _summarising_encoder(part):
            found = dict(_of_table(encoder, through(inner.steps[:place], X), weights, units))
        elif (moments := _remembered(part)) is not None:
            rows = columns.numbers(through(inner.steps[:place], X))
            names = names_after(inner.steps[:place], data.names) or inner.names
            found = dict(zip(names, _of_numbers(moments, rows, weights), strict=False))
        if found is not None:
            break
    if not found:
        return None
    largest = {
        name: max(some[::-1], key=lambda s: abs(s.difference)) for name, some in found.items()
    }
    largest = dict(sorted(largest.items(), key=lambda item: -abs(item[1].difference)))
    by_unit = np.bincount(data.units, data.weights)
    # The training rows are a sample too, and are taken to be as many.
    error = math.sqrt(2 * by_unit @ by_unit) / by_unit.sum()
    least = max(
        _LEAST_DIFFERENCE, error * norm.isf(_ERROR_RATE / 2 / sum(map(len, found.values())))
    )
    return Shifts([name for name, s in largest.items() if abs(s.difference) > least], largest)


def _summarising_encoder(part: Any) -> TableEncoder | None:
    """A model of format version 2 did not count its rows, and its encoder has no summaries."""
    return None if getattr(part, "prototype_sizes_", 0) is None else encoder_of(part)


def _fitted_encoder(training: Data) -> TableEncoder | None:
    if training.n_columns is None or training.is_sparse:
        return None
    encoder = TableEncoder()
    encoder._fit_read(training.X, training.sample_weight, quiet=True)
    return encoder


def _remembered(part: Any) -> tuple[Array, Array] | None:
    """The means and standard deviations of the rows that a step or a model was fitted on."""
    is_weighted = getattr(part, "class_weight", None) is not None
    if isinstance(getattr(part, "_summary", None), dict):
        summary = Summary(**part._summary)
        if not is_weighted:
            return summary.mean, np.sqrt(summary.variance)
        means = np.average(summary.class_means, 0, summary.class_rows)
        weighted, plain = (
            np.average(np.square(summary.class_means - centre), 0, sizes)
            for centre, sizes in (
                (summary.mean, summary.class_weights),
                (means, summary.class_rows),
            )
        )
        return means, np.sqrt((summary.variance - weighted).clip(min=0) + plain)
    has_both = all(
        isinstance(getattr(part, name, None), np.ndarray) for name in ("mean_", "scale_")
    )
    return (part.mean_, part.scale_) if has_both and not is_weighted else None


def _of_numbers(moments: tuple[Array, Array], rows: Array, weights: Array) -> Iterator[list[Shift]]:
    for cells, mean, spread in zip(rows.T, *moments, strict=True):
        if (known := ~np.isnan(cells)).any():
            own_mean = np.average(cells[known], weights=weights[known])
            own_spread = np.average((cells[known] - own_mean) ** 2, weights=weights[known]) ** 0.5
            # The spread of two values follows from their mean, and a scale of 1 may stand for none.
            is_continuous = len(np.unique(cells[known])) > 2
            yield _moments((mean, spread), (own_mean, own_spread), is_continuous, short_number)
        else:
            yield [Shift("missing", "–", "100%", math.inf)]


def _of_table(
    encoder: TableEncoder, X: Any, weights: Array, units: Array
) -> Iterator[tuple[str, list[Shift]]]:
    """A column is compared by its first field, and by the encoder's own robust summaries."""
    cells, scaling, reader = encoder._read(X), encoder._scaling, encoder._reader
    for column in reader.used:
        first, kind = reader.spans[column].start, reader.kinds[column]
        own, levels = cells[:, first], kind.parts[0].levels
        known = ~np.isnan(own)
        found = [_shares("missing", encoder._facts[column, 0], np.average(~known, weights=weights))]
        for output in (
            range(*scaling.fields.searchsorted([first, first + 1])) if known.any() else ()
        ):
            level, fill = scaling.levels[output], scaling.fills[output]
            if level >= 0 or (level == VALUE and len(levels) == 2):
                has_it = own == (1 if level < 0 else level)
                shift = _shares("level", fill, np.average(has_it[known], weights=weights[known]))
                found.append(shift._replace(level=levels[level], n_units=len(set(units[has_it]))))
            elif level == VALUE:
                here = Scaling.of([reader.fields[first]], own[:, None], weights / weights.min())
                ours, theirs = _mean_and_spread(scaling, output), _mean_and_spread(here, 0)
                theirs = theirs if np.ptp(own[known]) else (theirs[0], 0.0)
                is_continuous = not (levels or fill or here.fills[0]) and theirs[1] > 0
                show = short_number if levels or fill else functools.partial(encoder._show, column)
                found += _moments(ours, theirs, is_continuous, show)
                if levels:
                    found[-1] = found[-1]._replace(aspect="mean rank")
        yield reader.fields[first].name, found


def _mean_and_spread(scaling: Scaling, output: int) -> tuple[float, float]:
    """Two values are scaled to 0 and 1, and then the fill is the share of the higher."""
    centre, unit, fill = (v[output] for v in (scaling.centres, scaling.spreads, scaling.fills))
    return centre + unit * fill, unit * (math.sqrt(fill * (1 - fill)) or 1)


def _moments(
    training: tuple[float, float], external: tuple[float, float], is_continuous: bool, show: Any
) -> list[Shift]:
    (mean, spread), (own_mean, own_spread) = training, external
    pooled = math.hypot(spread, own_spread) / math.sqrt(2)
    found = [Shift("mean", show(mean), show(own_mean), (own_mean - mean) / (pooled or 1))]
    if is_continuous and spread > 0:
        size = _LEAST_DIFFERENCE * math.log(own_spread / spread, _LEAST_RATIO)
        found.append(Shift("spread", "100%", f"{own_spread / spread:,.0%}", size))
    return found


def _shares(aspect: str, training: float, external: float) -> Shift:
    """Cohen's h, which is a standardised difference that stays finite at 0 and 1."""
    first, second = 2 * np.arcsin(np.sqrt(np.clip([training, external], 0, 1)))
    return Shift(aspect, f"{training:.0%}", f"{external:.0%}", float(second - first))
