from fastlvq._checks import Array

def add_moments(
    X: Array, region: Array, origins: Array, counts: Array, sums: Array, products: Array
) -> None: ...
def gaussian_log_sums(squared: Array, starts: Array, variance: float, out: Array) -> None: ...
def add_to_ladders(
    squared: Array, links: Array, squared_lengths: Array, at_centres: Array, at_midpoints: Array
) -> None: ...
def parabolic_sums(ladders: Array, out: Array) -> None: ...
def add_to_profiles(
    squared: Array,
    region: int,
    links: Array,
    squared_lengths: Array,
    stations: Array,
    half_width: float,
    profiles: Array,
) -> None: ...
def posteriors(
    X: Array,
    nearby: Array,
    means: Array,
    whiteners: Array,
    log_weights: Array,
    region_labels: Array,
    shares: Array,
    log_densities: Array,
    labels: Array,
) -> None: ...
