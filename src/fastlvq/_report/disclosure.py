"""The one check that every text value passes before the report shows it."""

import copy
import dataclasses
import functools
import re

import numpy as np
import pandas as pd

from fastlvq._analysis import columns
from fastlvq._analysis.splitting.data import Data
from fastlvq._analysis.validation.result import Study
from fastlvq._analysis.validation.roc import class_results
from fastlvq._core.checks import Array
from fastlvq._input.outcomes.judges.classes import ClassJudge

Words = tuple[str, ...]

HIDDEN = "a rare value"
_WORD = re.compile(r"[^\W_]+")
# A longer text or name is known by so many of its words.
_MOST_WORDS = 6


class Disclosure:
    """A value may be shown if at least ``fewest`` individuals have it.

    A group's many rows are one individual, so it is the units that must be enough.
    """

    def __init__(self, data: Data, fewest: int) -> None:
        self.data, self.fewest = data, fewest
        # What a picture must not write either, with what stands in its place.
        self.hidden: dict[str, str] = {}

    def common(self, values: Array, rows: Array | slice = slice(None)) -> set:
        """Those of the ``values``, one for each of these rows, that may be shown."""
        pairs = pd.DataFrame({"value": values, "unit": self.data.units[rows]}).drop_duplicates()
        counts = pairs["value"].value_counts()
        return set(counts.index[counts >= self.fewest])

    def allows(self, rows: Array) -> bool:
        """Whether a summary of the rows that this mask marks may be shown."""
        return self.fewest == 1 or True in self.common(rows[rows], rows)

    def name(self, name: object) -> str:
        """A step such as a one-hot encoder makes names of values. It is cut at a rare one."""
        text = str(name)
        if self.fewest == 1 or text in self._own_names:
            return text
        found = list(_WORD.finditer(text))
        words = tuple(word[0].casefold() for word in found)
        for first, word in enumerate(found):
            before = [words[start:first] for start in range(max(first - _MOST_WORDS, 0), first + 1)]
            values = [words[first : first + count] for count in range(1, _MOST_WORDS + 1)]
            is_rare = any((column, value) in self._rare for column in before for value in values)
            is_code = word[0].isdecimal() and text[: word.start()].endswith("_")
            if is_rare or (is_code and any(self._is_rare_code(c, word[0]) for c in before)):
                self.hidden[text] = f"{text[: word.start()]}…"
                return self.hidden[text]
        return text

    def label(self, label: object) -> str:
        """A class as it is called after ``renamed``."""
        return self.hidden.get(str(label), str(label))

    def renamed(self, study: Study) -> Study:
        """The study with other names for rare classes."""
        judge = study._held.judge
        if not isinstance(judge, ClassJudge) or not isinstance(judge.classes[0], str):
            return study
        common, names = self.common(judge.codes), judge.classes.astype(object)
        rare = [code for code in judge.order if code not in common and self.fewest > 1]
        for number, code in enumerate(rare, 1):
            names[code] = self.hidden[str(judge.classes[code])] = f"rare class {number}"
        if not rare:
            return study
        held = copy.copy(study._held)
        held.judge = dataclasses.replace(judge, classes=names, declared=names[judge.order].tolist())
        return dataclasses.replace(study, _held=held, **class_results(held.judge, held.tested))

    @functools.cached_property
    def _columns(self) -> dict[str, Array]:
        data = self.data
        if data.n_columns is not None:
            cells = [] if data.is_sparse else columns.each_column(data.X)
            return dict(zip(self._own_names, cells, strict=False))
        # Each row is a text, a dict or the like.
        return {} if data.is_pairwise else {"": np.array(list(map(str, data.X)), object)}

    @functools.cached_property
    def _own_names(self) -> dict[str, Words]:
        names = self.data.names or (f"x{j}" for j in range(self.data.n_columns or 0))
        return {name: _words(name)[-_MOST_WORDS:] for name in names}

    @functools.cached_property
    def _numbers(self) -> dict[Words, Array]:
        return {self._own_names[n]: c for n, c in self._columns.items() if c.dtype.kind == "f"}

    def _is_rare_code(self, column: Words, digits: str) -> bool:
        rows = self._numbers.get(column, np.empty(0)) == float(digits)
        return bool(rows.any()) and not self.allows(rows)

    @functools.cached_property
    def _rare(self) -> set[tuple[Words, Words]]:
        """The words of a column's name, and of one of its rare texts.

        After no name, a text or a single word counts if it is common in no column.
        """
        named, seen = set(), set()
        usual: set[Words] = {(word,) for words in self._own_names.values() for word in words}
        for name, cells in self._columns.items():
            if cells.dtype.kind == "f":
                continue
            codes, texts = pd.factorize(cells)
            words, common = list(map(_words, texts)), self.common(codes)
            for code, own in enumerate(value[:_MOST_WORDS] for value in words):
                seen.add(own)
                if code in common:
                    usual.add(own)
                elif name:
                    named.add((self._own_names[name], own))
            single = pd.Series(words, dtype=object).reindex(codes).reset_index(drop=True)
            single = single.explode().dropna()
            seen.update(zip(single.unique()))
            usual.update(zip(self.common(single.to_numpy(), single.index.to_numpy())))
        return named | {((), words) for words in seen - usual}


def _words(text: str) -> Words:
    return tuple(_WORD.findall(text.casefold()))
