"""The results of releases 0.1 and 0.2, such as a study, as those of today."""

from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np

from fastlvq._analysis import text
from fastlvq._analysis.clusters import cuts, description, traits
from fastlvq._analysis.explanation import cases, explanation, reject, relevance
from fastlvq._analysis.splitting.data import Data
from fastlvq._analysis.tables import Table, Tabular
from fastlvq._analysis.validation import curves, intervals, metrics, noise, panel, result, roc
from fastlvq._analysis.validation.held_out import Asked, HeldOut
from fastlvq._core.checks import Array
from fastlvq._input.outcomes.judges.predictions import Predictions

Fields = dict[str, Any]


class ExplanationOfVersion1(explanation.Explanation):
    """It kept neither the row's values nor the probabilities."""

    def _verdict(self) -> str:
        return f"{self.label} rather than {self.rival_label}, by a margin of {self.margin:.3f}"

    def _names(self, names: list[str]) -> list[str]:
        return names

    def _shown(self, column: int) -> str:
        return ""

    def _table(self) -> Table:
        names, shares = zip(*self.ranking(), strict=True)
        return Table(self._verdict(), {"feature": names, "share": shares})

    def _summary(self) -> list[Table]:
        return [self._table()]


class NothingHeldOut:
    """What a study of version 1 knows of its rows."""

    def __init__(self, data: Data) -> None:
        self.data, self.judge = data, data.judge

    def _refuse(self) -> NoReturn:
        raise ValueError(
            "This study is from fastlvq 0.1, which kept neither its splits nor its held-out "
            "predictions. Run it again for anything that needs them."
        )

    splits = tested = repeated = units = times_held_out = is_paired_with = property(_refuse)


class StudyOfVersion1(result.Study):
    """Its importances are its relevances, which do not add up within a group."""

    def _group_importances(self, groups: list[list[str]]) -> Array:
        return np.asarray(self.group_relevances)

    def _judged(self) -> list[Table]:
        spreads = list(map(text.plus_minus, self.scores.values()))
        title = f"{self.model!r} on {self._held.data.n_rows} rows, {len(self.auc)} splits"
        return [Table(title, {"over the splits": ["AUC", "accuracy"], "mean ± SD": spreads})]


def _study(fields: Fields) -> tuple[type, Fields]:
    (X, y), former = fields.pop("_data"), fields.pop("_held", None)
    fields = _with_scores(fields) | {"_noise_tests": fields.get("_noise_tests", {})}
    if former is None:
        held = NothingHeldOut(Data(fields["model"], X, y))
        return StudyOfVersion1, fields | {"_held": held, "importances": fields["relevances"]}

    def predictions(ranked: _Ranked, *answers: Any) -> Predictions:
        return Predictions(*ranked[:2], np.ones(len(ranked.rows)), ranked.ranks, *answers)

    tested = predictions(former.tested, former.predicted, former.scores, former.probabilities)
    probed = predictions(former.repeated, None, None, None)
    if np.array_equal(probed.ranks, tested.ranks):
        probed = probed.take(slice(0))
    data = Data(former.data.estimator, X, y, former.data.groups)
    return result.Study, fields | {"_held": HeldOut(data, former.splits, [Asked(tested, probed)])}


def _with_scores(fields: Fields) -> Fields:
    scores = {name: fields.pop(name) for name in ("auc", "accuracy")}
    return fields | {"scores": scores}


def _panel(fields: Fields) -> tuple[type, Fields]:
    return panel.Panel, _with_scores(fields) | {"_titles": ["AUC", "accuracy"]}


def _explanation(fields: Fields) -> tuple[type, Fields]:
    if "values" in fields:
        return explanation.Explanation, fields
    return ExplanationOfVersion1, fields | {"probabilities": {}}


def _explanations(fields: Fields) -> tuple[type, Fields]:
    return explanation.Explanations, fields | {"_show": None, "_has_log_odds": False}


def _clusters(fields: Fields) -> tuple[type, Fields]:
    model, *others = fields["_picture"]
    picture = description.Picture(model, model._recut(), *others)
    rows, labels = picture.rows[picture.labels >= 0], picture.labels[picture.labels >= 0]
    kinds = description.kinds(picture.linking, rows, np.searchsorted(fields["labels"], labels))
    return description.Clusters, fields | kinds | {"_picture": picture}


def _upgraded_by(upgrade: Callable[[Fields], tuple[type, Fields]]) -> type:
    class Former(Tabular):
        def __setstate__(self, fields: Fields) -> None:
            cls, fields = upgrade(fields)
            vars(self).update(fields)
            self.__class__ = cls

    return Former


class _Attributes:
    """A part that is only read during the upgrade, as are the two below."""


class _Ranked(NamedTuple):
    rows: Array
    splits: Array
    ranks: Array


class _Values(tuple[Any, ...]):
    def __new__(cls, *values: Any) -> "_Values":
        return super().__new__(cls, values)


_UNCHANGED = (
    *(cases.Cases, cases.Exemplars, reject.RejectionCurve, relevance.Relevances),
    *(curves.Calibration, curves.DecisionCurve, curves.PrecisionRecall, roc.Roc),
    *(intervals.Interval, metrics.Comparison, metrics.Difference, metrics.Metrics),
    *(cuts.Alternative, traits.Trait, noise.AboveNoise, result.LearningCurve),
)
FORMER_CLASSES: dict[str, type] = {
    **{cls.__name__: cls for cls in _UNCHANGED},
    "Clusters": _upgraded_by(_clusters),
    "Explanation": _upgraded_by(_explanation),
    "Explanations": _upgraded_by(_explanations),
    "Panel": _upgraded_by(_panel),
    "Study": _upgraded_by(_study),
    "Data": _Attributes,
    "HeldOut": _Attributes,
    "Picture": _Values,
    "Ranked": _Ranked,
}
