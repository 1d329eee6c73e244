"""The result of a study."""

import dataclasses
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from fastlvq._analysis import text
from fastlvq._analysis.splitting.data import Split
from fastlvq._analysis.splitting.splits import on_each_split
from fastlvq._analysis.tables import Table, Tabular
from fastlvq._analysis.unwrap import align, unwrap
from fastlvq._analysis.validation import curves, noise
from fastlvq._analysis.validation.held_out import Answering, HeldOut
from fastlvq._analysis.validation.metrics import Comparison, Metrics, compare, metrics
from fastlvq._analysis.validation.risk_groups import RiskGroups, risk_groups
from fastlvq._analysis.validation.shifts import Shifts
from fastlvq._core.checks import Array, check_choice, check_number
from fastlvq._input.outcomes.judges.base import Judge
from fastlvq._input.outcomes.judges.classes import ClassJudge
from fastlvq._input.outcomes.judges.predictions import mean_by
from fastlvq._input.outcomes.judges.survival import SurvivalJudge

Kind = TypeVar("Kind", bound=Judge)

_SHOWN_FEATURES, _LARGEST_SHOWN_MATRIX = 10, 12
# The test against noise takes 1 / error_rate fits.
_LEAST_ERROR_RATE = 0.001


class _LearningCurveFields(NamedTuple):
    iterations: Array
    train_error: Array
    test_error: Array


class LearningCurve(Tabular, _LearningCurveFields):
    """Errors after some of the iterations.

    Attributes
    ----------
    iterations : array
    train_error, test_error : arrays of shape (splits, len(iterations))
    """

    __slots__ = ()

    def _table(self) -> Table:
        means = {name: getattr(self, name).mean(axis=0) for name in self._fields[1:]}
        return Table("Mean errors over the splits", {"iteration": self.iterations, **means})


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Study(Tabular):
    """What :func:`study` and :func:`validate` return. Print it for a summary.

    What a model or its outcome lacks is None. An external validation has one split.

    Attributes
    ----------
    model : estimator
        Fitted on all rows, for use and for plots. No score comes from it.
    feature_names : list of str
    scores : dict from a figure's name to an array of shape (splits,)
        The main ones are also the attributes ``auc``, ``accuracy``, ``r2`` and ``concordance``.
    classes : array of shape (classes,)
    class_auc, class_errors : arrays of shape (splits, classes)
        NaN where a test fold lacks the class.
    confusion_matrix : array of shape (classes, classes)
        Summed over the splits; a row for each true class.
    roc : dict from class to Roc
    learning_curve : LearningCurve
    importances : array of shape (splits, features)
        Each split's ``feature_importances_``: what its decisions depend on.
    relevances : array of shape (splits, features)
        The diagonal of Λ, after the null-space correction of :func:`relevances`.
    feature_groups : list of lists of str
        Groups of correlated features.
    group_relevances : array of shape (splits, groups)
    prototypes : array of shape (splits, prototypes, features)
        Matched within each class to those of ``model``. NaN for what a split has not seen, and
        for text.
    prototype_labels : array of shape (prototypes,)
    shifts : Shifts
        For an external validation, how its columns differ from those of the training rows.
    """

    model: Any
    feature_names: list[str]
    scores: dict[str, Array]
    _held: HeldOut
    classes: Any = None
    class_auc: Any = None
    class_errors: Any = None
    confusion_matrix: Any = None
    roc: Any = None
    learning_curve: LearningCurve | None = None
    importances: Array | None = None
    relevances: Array | None = None
    feature_groups: list[list[str]] | None = None
    group_relevances: Array | None = None
    prototypes: Array | None = None
    prototype_labels: Array | None = None
    shifts: Shifts | None = None
    _noise_tests: dict[float, noise.AboveNoise] = dataclasses.field(default_factory=dict)

    @property
    def auc(self) -> Any:
        """For each split. With more than two classes, the mean of each against the rest."""
        return self.scores.get("auc")

    @property
    def accuracy(self) -> Any:
        """For each split."""
        return self.scores.get("accuracy")

    @property
    def r2(self) -> Any:
        """For each split, in a study of numbers."""
        return self.scores.get("r2")

    @property
    def concordance(self) -> Any:
        """Harrell's, for each split, in a study of times to an event."""
        return self.scores.get("concordance")

    @property
    def horizon(self) -> float | None:
        """The time at which a study of times to an event judges the probabilities."""
        return getattr(self._held.judge, "horizon", None)

    @property
    def is_external(self) -> bool:
        """Whether a fitted model was validated as it is."""
        return self._held.data.is_fitted

    @property
    def splits(self) -> list[Split]:
        """The training and test rows of each split, as ``cv`` takes them."""
        return self._held.splits

    @property
    def probabilities(self) -> Array | None:
        """Each row's out-of-fold probabilities, of shape (rows, classes).

        They are the mean over the splits that held the row out, and NaN if none did.
        """
        found = self._held.tested
        if self.classes is None or found.distribution is None:
            return None
        return mean_by(found.rows, found.distribution, self._held.data.n_rows)

    @property
    def predictions(self) -> Array:
        """Each row's out-of-fold prediction: its most frequent class, or its mean."""
        return self._held.judge.by_row(self._held.tested)["predicted"]

    def metrics(self, positive: Any = None, *, level: float = 0.95) -> Metrics:
        """The figures that judge the outcome, such as the AUC, R² or concordance, with intervals.

        The intervals take a group, or a row with all its repeats, as one observation.

        Parameters
        ----------
        positive : label, optional
            The class to detect. Of two it is by default an operating point's, or else the second.
            Of more, none is by default, which gives the figures over all classes.
        level : float, default=0.95
            The confidence level.
        """
        return metrics(self._held, self._judge(positive), level)

    def calibration(
        self, positive: Any = None, *, bins: int = 10, level: float = 0.95
    ) -> curves.Calibration:
        """How well the held-out numbers, or the probabilities of ``positive``, come true."""
        return curves.calibration(self._held, self._judge(positive), bins, level)

    def precision_recall(
        self, positive: Any = None, *, level: float = 0.95
    ) -> curves.PrecisionRecall:
        """Precision and recall for ``positive`` at every threshold, over all held-out scores."""
        judge = self._only(ClassJudge, "Precision and recall").about(self._judge(positive).subject)
        return curves.precision_recall(self._held, judge, level)

    def decision_curve(
        self, positive: Any = None, *, thresholds: ArrayLike | None = None
    ) -> curves.DecisionCurve:
        """The net benefit of acting on ``positive`` above each risk, by default 1% to 99%."""
        return curves.decision_curve(self._held, self._judge(positive), thresholds)

    def risk_groups(self, n_groups: int = 3, *, level: float = 0.95) -> RiskGroups:
        """Kaplan-Meier curves of equal groups of rows, from the lowest held-out risk up."""
        return risk_groups(self._held, self._only(SurvivalJudge, "Risk groups"), n_groups, level)

    def compare(
        self, baseline: Any, *, level: float = 0.95, n_jobs: int | None = None, verbose: int = 0
    ) -> Comparison:
        """The lead of this study's model over another, on the same splits.

        Parameters
        ----------
        baseline : estimator, pipeline or Study
            An estimator is fitted on each split; in an external validation it must be fitted
            already. A study must have the same outcomes and splits; it may have other columns.
        level : float, default=0.95
            The confidence level.
        n_jobs, verbose
            As for :func:`study`.
        """
        ours = self._held
        if isinstance(baseline, Study):
            if not ours.is_paired_with(baseline._held):
                raise ValueError(
                    "The baseline's study has other outcomes, groups or splits. Make it with the "
                    "same y, groups, weights and horizon, and with cv=study.splits."
                )
            return compare(ours, baseline._held, level)
        data = ours.data.with_estimator(baseline)
        answers = on_each_split(Answering(data, ours.splits), ours.splits, n_jobs, verbose)
        return compare(ours, HeldOut(data, ours.splits, answers), level)

    @property
    def _data(self) -> tuple[Any, Any]:
        """The rows and the outcomes as given."""
        return self._held.data.X, self._held.data.y

    def _class_order(self) -> list[Any]:
        """The classes in the order in which pictures list them."""
        return self.classes[self._only(ClassJudge, "Curves for each class").order].tolist()

    def ranking(self, *, by_group: bool = False) -> list[tuple[str, float, float]]:
        """Names with the mean and the standard deviation of their importance, from the top down.

        A group of correlated features has the sum of its members' importances.
        """
        if by_group and self.feature_groups:
            values = self._group_importances(self.feature_groups)
            names = list(map(text.group_name, self.feature_groups))
        else:
            values, names = self._importances(), self.feature_names
        mean, spread = text.mean_and_spread(values)
        order = np.argsort(-mean, kind="stable")
        return [(names[i], float(mean[i]), float(spread[i])) for i in order]

    def above_noise(self, error_rate: float = 0.05) -> noise.AboveNoise:
        """The features that are more important than every shuffled copy of any feature.

        The first call fits the model up to ``1 / error_rate - 1`` times, each time on the table
        beside a new copy of it whose rows, or whole groups, are shuffled.

        Parameters
        ----------
        error_rate : float, default=0.05
            For a table of pure noise, the most chance that even one feature is named.
        """
        self._importances()
        if self.is_external:
            raise ValueError("The test against noise fits the model again, so it needs a study.")
        check_number(error_rate, "error_rate", low=_LEAST_ERROR_RATE, high=0.5, closed=True)
        if error_rate not in self._noise_tests:
            found = noise.above_noise(self._held.data, unwrap(self.model), error_rate)
            self._noise_tests[error_rate] = found
        return self._noise_tests[error_rate]

    def prototype_profiles(self) -> tuple[Array, Array]:
        """The prototypes' mean and standard deviation, each of shape (prototypes, features)."""
        if self.prototypes is None:
            raise ValueError("The model of this study trains no prototypes.")
        return text.mean_and_spread(self.prototypes)

    def to_frame(self, of: str = "splits") -> Any:
        """A pandas DataFrame with one line for each of the splits, rows, features or classes.

        Parameters
        ----------
        of : {"splits", "rows", "features", "classes"}, default="splits"
            A row has its outcome, its out-of-fold prediction and its probabilities.
        """
        tables = {
            "splits": self._table,
            "rows": self._row_table,
            "features": self._feature_table,
            "classes": self._class_table,
        }
        return tables[check_choice(of, "of", tables)]().frame()

    def _importances(self) -> Array:
        if self.importances is None:
            raise ValueError("The model of this study learns no relevances or other importances.")
        return self.importances

    def _group_importances(self, groups: list[list[str]]) -> Array:
        values = self._importances()
        column = {name: j for j, name in enumerate(self.feature_names)}
        members = ([column[name] for name in group] for group in groups)
        return np.column_stack([values[:, some].sum(axis=1) for some in members])

    def _judge(self, positive: Any = None) -> Judge:
        """An operating point brings its own positive class, and its costs."""
        decider, judge = unwrap(self.model).decider, self._held.judge
        if hasattr(decider, "costs_"):
            judge = dataclasses.replace(judge, costs=decider.costs_)  # type: ignore[type-var]
        return judge.about(getattr(decider, "positive_", None) if positive is None else positive)

    def _only(self, kind: type[Kind], what: str) -> Kind:
        if not isinstance(judge := self._held.judge, kind):
            raise ValueError(
                f"{what} need a study of {kind.kind}, but this is one of {judge.kind}."
            )
        return judge

    def _table(self) -> Table:
        n_splits = len(next(iter(self.scores.values())))
        return Table("", {"split": range(n_splits), **self.scores})

    def _row_table(self) -> Table:
        held, data = self._held, self._held.data
        index = data.X.index if hasattr(data.X, "iloc") else range(data.n_rows)
        columns = {"row": index, **held.judge.columns(), **held.judge.by_row(held.tested)}
        return Table("", columns | {"times_held_out": held.times_held_out})

    def _feature_table(self) -> Table:
        names, mean, spread = map(list, zip(*self.ranking(), strict=True))
        columns: dict[str, Any] = {"feature": names, "importance": mean, "spread": spread}
        if self.relevances is not None:
            relevances = text.mean_and_spread(self.relevances)[0]
            columns["relevance"] = align(relevances, self.feature_names, names, 0)
        return Table("", columns)

    def _class_table(self, *, with_counts: bool = True) -> Table:
        self._only(ClassJudge, "Figures for each class")
        columns = {
            "class": self.classes,
            "auc": text.mean_and_spread(self.class_auc)[0],
            "error": text.mean_and_spread(self.class_errors)[0],
        }
        if with_counts:
            counts = zip(self.classes, self.confusion_matrix.T, strict=True)
            columns |= {f"called {label}": column for label, column in counts}
        return Table("Classes", columns)

    def _judged(self) -> list[Table]:
        name = " ".join(repr(self.model).split())
        n_tested, words = np.count_nonzero(self._held.times_held_out), self._held.judge.words
        figures = self.metrics()._table()
        if self.is_external:
            return [figures._replace(title=f"{name} on {n_tested} external rows\n{figures.title}")]
        names = [text.within_sentence(words[key][0]) for key in self.scores]
        spreads = list(map(text.plus_minus, self.scores.values()))
        title = f"{name} on {n_tested} rows, {len(self.splits)} splits"
        return [Table(title, {"over the splits": names, "mean ± SD": spreads}), figures]

    def _summary(self) -> list[Table]:
        tables = self._judged()
        if self.classes is not None:
            tables.append(self._class_table(with_counts=len(self.classes) <= _LARGEST_SHOWN_MATRIX))
        if self.is_external:
            return tables + ([] if self.shifts is None else self.shifts._summary())
        if self.importances is not None:
            tables.append(self._ranking_table("features", by_group=False))
            if len(self.feature_groups or ()) < len(self.feature_names):
                tables.append(self._ranking_table("groups of correlated features", by_group=True))
        return tables

    def _ranking_table(self, what: str, *, by_group: bool) -> Table:
        ranking = self.ranking(by_group=by_group)[:_SHOWN_FEATURES]
        values = [f"{mean:.3f} ± {spread:.3f}" for _, mean, spread in ranking]
        columns = {"feature": [name for name, _, _ in ranking], "mean ± SD": values}
        return Table(f"Most important {what}", columns)
