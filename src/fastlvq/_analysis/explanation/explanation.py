"""The explanation of one row, and those of many."""

import dataclasses
import operator
from typing import Any

import numpy as np

from fastlvq._analysis.explanation.cases import Cases
from fastlvq._analysis.explanation.shares import ManyRows, OneRow
from fastlvq._core.checks import Array


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Explanation(OneRow):
    """What :func:`explain` returns. Print it for a summary; ``to_frame()`` has every feature.

    Attributes
    ----------
    label, rival_label
        The predicted class, and the runner-up.
    prototype, rival : int
        The positions of their winning prototypes in ``prototypes_``.
    distance, rival_distance : float
    margin : float
        In AutoLVQ, the log-odds of ``label`` against the rival, less those of the base rate.
        Otherwise ``(rival_distance - distance) / (rival_distance + distance)``, at most 1. It is
        negative where ``bias`` or a threshold has overruled the features.
    feature_names : list of str
    shares : array of shape (features,)
        They sum to ``margin``. A positive one speaks for ``label``, a negative one for the rival.
    values, prototype_values, rival_values : arrays of shape (features,)
        The row and the two prototypes, in the user's units. A missing cell is NaN.
    probabilities : dict from class to float
        Those of ``predict_proba``.
    cases : Cases, or None if none were given
        The nearest real rows.
    bias : float
        What the model adds to ``margin`` apart from the features; its border is where the two sum
        to 0. In AutoLVQ it is the log-odds of the base rate. Otherwise it is a head start, which
        favours a common class, above all where much of the row is missing.
    """

    label: Any
    rival_label: Any
    prototype: int
    rival: int
    distance: float
    rival_distance: float
    margin: float
    feature_names: list[str]
    shares: Array
    values: Any = None
    prototype_values: Any = None
    rival_values: Any = None
    probabilities: dict[Any, float] = dataclasses.field(default_factory=dict)
    cases: Cases | None = None
    bias: float = 0.0
    _unknown: Any = None
    _show: Any = None
    _has_log_odds: bool = False

    def _verdict(self) -> str:
        first, second = (
            f"{label} (probability {percent(self.probabilities[label])})"
            for label in (self.label, self.rival_label)
        )
        how = "by" if self.margin >= 0 else "with"
        if is_overruled := self.margin + self.bias < -1e-9:
            how = "because of the threshold, with"
        if self._has_log_odds:
            return (
                f"{first} rather than {second}{', because of the threshold' * is_overruled}.\n"
                f"The log-odds are {self.margin + self.bias:+.3f}: {self.bias:+.3f} at the base "
                f"rate, and {self.margin:+.3f} from the columns"
            )
        bias = f" and a head start of {self.bias:+.3f}" if self._rest() else ""
        return f"{first} rather than {second}, {how} a margin of {self.margin:.3f}{bias}"

    def _names(self, names: list[str]) -> list[str]:
        """What a picture calls the label and its rival, given these short names."""
        pairs = zip(names, (self.label, self.rival_label), strict=True)
        return [f"{name} ({percent(self.probabilities[key])})" for name, key in pairs]

    @property
    def _bias_name(self) -> str:
        return "base rate" if self._has_log_odds else "head start"

    def _rest(self) -> list[tuple[str, float]]:
        return [(f"({self._bias_name})", self.bias)] * bool(round(self.bias, 3))

    def _compared(self) -> dict[str, tuple[str, Array]]:
        return {
            "prototype": (f"{self.label} (prototype {self.prototype})", self.prototype_values),
            "rival": (f"{self.rival_label} (prototype {self.rival})", self.rival_values),
        }

    def _share_columns(self, shares: list[float]) -> dict[str, list[Any]]:
        sides = [self.label if share > 0 else self.rival_label for share in shares]
        return {
            "share": [f"{share:+.3f}" for share in shares],
            "speaks for": [
                side if round(s, 3) else None for side, s in zip(sides, shares, strict=True)
            ],
        }

    def _reasons(self) -> list[str]:
        strongest = [j for j in np.argsort(-self.shares, kind="stable")[:2] if self.shares[j] > 0]
        reasons = [f"{self.feature_names[j]} = {self._shown(j)}" for j in strongest]
        if self.margin + self.bias < -1e-9:
            return ["the threshold", *reasons]
        return [f"the {self._bias_name}"] * (self.margin < 0) + reasons


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Explanations(ManyRows):
    """What :func:`explain_rows` returns. ``found[i]`` is the :class:`Explanation` of row i.

    ``to_frame()`` has a row for each row, with its prediction and a column for each feature's
    share. The attributes are those of an :class:`Explanation`, for all rows.

    Attributes
    ----------
    index : array of shape (rows,)
        What a pandas table calls the rows; otherwise their positions.
    labels, rival_labels, prototypes, rivals, distances, rival_distances, margins, biases : arrays
        Each of shape (rows,).
    feature_names : list of str
    shares, values : arrays of shape (rows, features)
    prototype_values : array of shape (prototypes, features)
    classes : array of shape (classes,)
    probabilities : array of shape (rows, classes)
    cases : list of Cases, or None if none were given
    """

    index: Array
    labels: Array
    rival_labels: Array
    prototypes: Array
    rivals: Array
    distances: Array
    rival_distances: Array
    margins: Array
    biases: Array
    feature_names: list[str]
    shares: Array
    values: Array
    prototype_values: Array
    classes: Array
    probabilities: Array
    cases: list[Cases] | None
    _class_order: list[Any]
    _unknown: Array
    _show: Any
    _has_log_odds: bool

    def __getitem__(self, row: int) -> Explanation:
        i = operator.index(row)
        risks = dict(zip(self.classes.tolist(), self.probabilities[i].tolist(), strict=True))
        return Explanation(
            self.labels.item(i),
            self.rival_labels.item(i),
            self.prototypes.item(i),
            self.rivals.item(i),
            self.distances.item(i),
            self.rival_distances.item(i),
            self.margins.item(i),
            self.feature_names,
            self.shares[i],
            self.values[i],
            self.prototype_values[self.prototypes[i]],
            self.prototype_values[self.rivals[i]],
            {label: risks[label] for label in self._class_order},
            None if self.cases is None else self.cases[i],
            self.biases.item(i),
            self._unknown[i],
            self._show,
            self._has_log_odds,
        )

    def _predictions(self) -> dict[str, Any]:
        codes = np.searchsorted(self.classes, self.labels)
        return {
            "row": self.index,
            "label": self.labels,
            "probability": self.probabilities[np.arange(len(self)), codes],
            "rival": self.rival_labels,
            "margin": self.margins,
            **({"bias": self.biases} if self.biases.any() else {}),
        }


def percent(probability: float) -> str:
    """Rounding must not make a risk look certain."""
    if not 0.001 <= probability <= 0.999:
        return "under 0.1%" if probability < 0.5 else "over 99.9%"
    return f"{probability:.1%}"
