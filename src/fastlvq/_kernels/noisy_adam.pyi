from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]

def shake(vector: _Array, spreads: _Array, normals: _Array, out: _Array) -> None: ...

class Adam:
    def __init__(
        self, vector: _Array, information: _Array, centre: _Array, pull: _Array, rates: _Array
    ) -> None: ...
    def step(self, gradient: _Array, rate: float, number: int) -> None: ...

class Assembly:
    def __init__(
        self,
        labels: _Array,
        groups: _Array,
        means: _Array,
        ends: _Array,
        parts: Any,
        by_parts: Any,
        prototypes: _Array,
        parameters: _Array,
    ) -> None: ...
    def build(self) -> None: ...
    def chain(self, by_prototypes: _Array, by_parameters: _Array) -> None: ...
