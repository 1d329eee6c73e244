from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]
_Shape = tuple[int, ...]

class RowReader:
    def __init__(self, offset: _Array, scale: _Array) -> None: ...

class Rule:
    parameter: float

class LVQ1(Rule):
    def __init__(self, labels: _Array) -> None: ...

class Competitive(LVQ1): ...

class OLVQ1(LVQ1):
    def __init__(self, labels: _Array, rates: _Array, highest: float) -> None: ...

class LVQ3(Rule):
    def __init__(self, labels: _Array, window: float, epsilon: float) -> None: ...

class GLVQ(Rule):
    def __init__(self, labels: _Array, activation: str, steepness: float) -> None: ...

class RSLVQ(Rule):
    def __init__(self, labels: _Array, sigma: float) -> None: ...

class Distance:
    def __init__(
        self,
        shape: _Shape,
        parameter_shape: _Shape = ...,
        *,
        missing: bool = ...,
        conditioned: bool = ...,
    ) -> None: ...
    def load(self, prototypes: _Array, parameters: _Array) -> None: ...
    def store(self, prototypes: _Array, parameters: _Array) -> None: ...
    def paired_slopes(self, reader: RowReader, X: _Array, out: _Array) -> None: ...

class SquaredEuclidean(Distance): ...
class Relevance(Distance): ...
class GaussianKernel(SquaredEuclidean): ...
class Hamming(Distance): ...
class KullbackLeibler(Distance): ...

class Minkowski(Distance):
    def __init__(self, *shapes: _Shape, p: float, **options: bool) -> None: ...

class Gamma(Distance):
    def __init__(self, *shapes: _Shape, gamma: float, **options: bool) -> None: ...

class Sobolev(Distance):
    def __init__(self, *shapes: _Shape, alpha: float, **options: bool) -> None: ...

class LeeVerleysen(Distance):
    def __init__(self, *shapes: _Shape, p: float, **options: bool) -> None: ...

class Matrix(Distance):
    def __init__(self, *shapes: _Shape, group: _Array, n_groups: int, **options: bool) -> None: ...

class Custom(Distance):
    def __init__(
        self, *shapes: _Shape, value: Callable, gradient: Callable, **options: bool
    ) -> None: ...

class Sweep:
    distance: Distance
    rule: Rule
    def __init__(self, distance: Distance, rule: Rule, reader: RowReader) -> None: ...
    def train(
        self,
        X: _Array,
        order: _Array,
        labels: _Array,
        weights: _Array,
        rates: _Array,
        metric_rates: _Array,
    ) -> tuple[float, float]: ...
    def gradient(
        self,
        X: _Array,
        labels: _Array,
        weights: _Array,
        by_prototypes: _Array,
        by_parameters: _Array,
    ) -> tuple[float, float]: ...

class DirectSearch:
    def __init__(self, distance: Distance, reader: RowReader) -> None: ...
    def pairwise(self, X: _Array, out: _Array) -> None: ...
    def k_nearest(self, X: _Array, index: _Array, value: _Array) -> None: ...

class Projection:
    def __init__(self, omega_transposed: _Array, reader: RowReader) -> None: ...
    def project(self, X: _Array, out: _Array) -> None: ...

def split_winners(
    distances: _Array, labels: _Array, prototype_labels: _Array, index: _Array, value: _Array
) -> None: ...
