import gc
import math
import random
from collections import defaultdict

import pytest
from hypothesis import HealthCheck, settings

# Seeded, and indifferent to a slow machine. --hypothesis-profile=thorough searches afresh.
settings.register_profile(
    "quick",
    max_examples=60,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile(
    "thorough", settings.get_profile("quick"), max_examples=3000, derandomize=False
)
settings.load_profile("quick")


def pytest_configure():
    # Thousands of collected cases live to the end, and every full collection would walk them.
    gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()


def pytest_addoption(parser):
    parser.addoption(
        "--one-in",
        type=int,
        default=1,
        metavar="N",
        help="run every value of every parameter of a test, but only one in N combinations",
    )


@pytest.hookimpl(trylast=True)  # After -k and -m, so that they cannot take a value's only case.
def pytest_collection_modifyitems(config, items):
    if (one_in := config.getoption("one_in")) <= 1:
        return
    by_test = defaultdict(list)
    for item in items:
        by_test[item.nodeid.partition("[")[0]].append(item)
    kept = {case for cases in by_test.values() for case in spread_part(cases, one_in)}
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]


def spread_part(cases, one_in):
    """Cases in which every value occurs, and each about as often as the others of its parameter."""
    if len(cases) == 1:
        return cases
    # Values need not be hashable, but the cases share the very same objects.
    left = {
        case: [(name, id(value)) for name, value in case.callspec.params.items()]
        for case in random.Random(0).sample(cases, len(cases))
    }
    uses = {value: 0 for values in left.values() for value in values}
    part = []
    while len(part) < math.ceil(len(cases) / one_in) or not all(uses.values()):
        part.append(min(left, key=lambda case: sorted(uses[value] for value in left[case])))
        for value in left.pop(part[-1]):
            uses[value] += 1
    return part
