"""What models predict for rows that they were not trained on, gathered over the splits."""

from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from fastlvq._analysis.splitting import messages
from fastlvq._analysis.splitting.data import Data, Split
from fastlvq._analysis.splitting.routing import fit
from fastlvq._analysis.unwrap import unwrap
from fastlvq._core.checks import Array
from fastlvq._input.outcomes.judges.predictions import Answers, Predictions, joined

# So many rows are enough to put the splits' models on one scale, and to tell how they differ.
_PROBED_ROWS = 500


class Asked(NamedTuple):
    """One split's model on its test rows, and on some of its training rows."""

    tested: Predictions
    probed: Predictions


def predictions(data: Data, model: Any, rows: Array, train: Array, number: int = 0) -> Predictions:
    """What a model that was fitted on ``train`` says of ``rows``, in the split of this number."""
    inner, parts = unwrap(model), []
    for some in np.array_split(rows, -(-len(rows) // (data.judge.rows_at_once or len(rows)))):
        with messages.about(some):
            X = data.rows(some, train)
            # A pipeline passes on only the methods that scikit-learn knows.
            asked = (inner.model, inner.input(X)) if inner.decider is None else (model, X)
            parts.append(data.judge.ask(*asked))
    answers = Answers(*joined(parts))
    if (is_nan := np.isnan(answers.scores).any(axis=1)).any():
        raise ValueError(f"The model predicts NaN for row {rows[is_nan.argmax()]}.")
    ranks = (rankdata(answers.scores, axis=0) - 0.5) / len(rows)
    return Predictions(rows, np.full(len(rows), number), data.weights[rows], ranks, *answers)


class Answering:
    """Fits a split's model and asks it. As a job for ``on_each_split``, it gives ``Asked``."""

    def __init__(self, data: Data, splits: list[Split]) -> None:
        self.data = data
        order = np.random.default_rng(0).permutation(data.units.max() + 1)
        reach = np.searchsorted(np.bincount(data.units)[order].cumsum(), _PROBED_ROWS)
        self.is_probed = np.isin(data.units, order[: reach + 1])
        # Repeated validation shows how the models differ on a row. Otherwise training rows must.
        self.keeps_probed = np.bincount(np.concatenate([test for _, test in splits])).max() == 1

    def __call__(self, number: int, train: Array, test: Array) -> Asked:
        model = self.data.estimator
        if not self.data.is_fitted:
            with messages.about(train):
                model = fit(self.data.fresh(number), *self.data.training_set(train))
        return self.ask(model, number, train, test)

    def ask(self, model: Any, number: int, train: Array, test: Array) -> Asked:
        rows = np.r_[test, train[self.is_probed[train]]]
        found = predictions(self.data, model, rows, train, number)
        is_test = np.arange(len(rows)) < len(test)
        return Asked(found.take(is_test), found.take(~is_test & self.keeps_probed))


class HeldOut:
    """Every prediction for a test row. A row has one entry for each split that held it out.

    ``repeated`` holds what several of the splits' models said of the same rows.
    """

    def __init__(self, data: Data, splits: list[Split], asked: list[Asked]) -> None:
        self.data, self.judge, self.splits = data, data.judge, splits
        self.tested, probed = (Predictions(*joined(parts)) for parts in zip(*asked, strict=True))
        self.repeated = probed if len(probed.rows) else self.tested
        self.units = data.units[self.tested.rows]
        self.times_held_out = np.bincount(self.tested.rows, minlength=data.n_rows)

    def is_paired_with(self, other: "HeldOut") -> bool:
        """Whether the two have the same outcomes, units, weights and splits."""

        def parts(held: HeldOut) -> list[Any]:
            sides = [rows for split in held.splits for rows in split]
            truth = [held.judge.title, *held.judge.columns().values()]
            return [*truth, held.data.units, held.data.weights, *sides]

        ours, theirs = parts(self), parts(other)
        return len(ours) == len(theirs) and all(map(np.array_equal, ours, theirs))
