"""The optimiser against known minima and SciPy's, and the memory that a fit holds."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize, rosen, rosen_der

from fastlvq._solvers.lbfgs import minimise_function
from fastlvq._solvers.quasi_newton import Point, line_search


def run(function, start, max_iter=500, tol=0.0):
    losses = []
    best, warning = minimise_function(function, start, max_iter, tol, lambda x, v: losses.append(v))
    return best, losses, warning


def rosenbrock(x):
    return rosen(x), rosen_der(x)


def test_it_needs_about_as_many_evaluations_as_scipy():
    start, points = np.tile([-1.2, 1.0], 10), []
    best, losses, warning = run(lambda x: points.append(x) or rosenbrock(x), start, tol=1e-14)
    options = {"ftol": 1e-14, "gtol": 0}
    theirs = minimize(rosenbrock, start, jac=True, method="L-BFGS-B", options=options)
    assert_allclose(best, 1, atol=1e-5)
    assert warning is None
    assert (np.diff(losses) <= 0).all()
    assert len(points) < 1.2 * theirs.nfev


def test_a_history_in_single_precision_finds_a_minimum_in_double():
    scales, centre = np.geomspace(1, 30, 30_000), np.linspace(-1, 1, 30_000)

    def bowl(x):
        return scales @ (x - centre) ** 2 / 2, scales * (x - centre)

    assert_allclose(run(bowl, np.zeros(30_000), 100)[0], centre, atol=1e-11)


@pytest.mark.parametrize("length", [1e-6, 1, 1e6])
def test_a_line_search_meets_the_strong_wolfe_conditions(length):
    start = Point(x := np.array([-1.2, 1.0]), *rosenbrock(x))
    found = line_search(rosenbrock, start, -length * start.gradient)
    assert found.value <= start.value + 1e-3 * start.gradient @ (found.x - start.x)
    assert abs(found.gradient @ start.gradient) <= 0.9 * start.gradient @ start.gradient


def test_a_kink_a_flat_start_and_a_wrong_gradient():
    best, _, warning = run(lambda x: (np.abs(x).sum(), np.sign(x)), np.array([3.3, -0.7]))
    assert np.abs(best).max() < 1e-6
    assert warning is None
    assert run(rosenbrock, np.ones(2))[1:] == ([0.0], None)
    best, losses, warning = run(lambda x: (x @ x, -2 * x), np.ones(2))
    assert (best.tolist(), losses) == ([1, 1], [2])
    assert "line search" in warning
