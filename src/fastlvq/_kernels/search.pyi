from fastlvq._checks import Array

TILE_ROWS: int
SCREEN_MAX_K: int
SCREEN_MAX_FEATURES: int

class Grid:
    usable: bool
    def __init__(self, prototypes: Array, centre: Array, radius: float) -> None: ...

class Prototypes:
    def __init__(self, prototypes: Array) -> None: ...
    def pairwise(self, X: Array, value: Array) -> int: ...
    def k_nearest(self, X: Array, k: int, index: Array, value: Array, grid: Grid | None) -> int: ...
