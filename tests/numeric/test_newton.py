import numpy as np
import pytest
from pytest import approx
from scipy.optimize import rosen, rosen_der, rosen_hess

from momentry.numeric.newton import Bounds, Expansion, ascend

pytestmark = pytest.mark.quick

STARTS = np.random.default_rng(0).uniform(-2, 2, (12, 2))


def valley(z, _):
    parts = (np.array([-f(point) for point in z]) for f in (rosen, rosen_der, rosen_hess))
    return Expansion(*parts, np.tile(np.eye(2), (len(z), 1, 1)))


def climb(high=np.inf, iterations=200, **options):
    bounds = Bounds(np.full(2, -np.inf), np.array([high, np.inf]), np.full(2, np.inf))
    return ascend(valley, STARTS, bounds, size=1, tolerance=1e-14, iterations=iterations, **options)


def test_every_lane_reaches_the_top():
    found = climb()
    assert found.converged.all()
    assert found.z == approx(np.ones((12, 2)), abs=1e-7)


def test_no_lane_ends_below_its_start():
    for iterations in (1, 2, 5):
        assert (climb(iterations=iterations).value >= valley(STARTS, None).value).all()


def test_a_bound_holds_one_coordinate_and_frees_the_other():
    assert climb(high=0.5).z == approx(np.tile([0.5, 0.25], (12, 1)), abs=1e-6)


def test_each_lane_may_freeze_its_own_coordinate():
    frozen = np.tile([[True, False], [False, False]], (6, 1))
    z = climb(frozen=frozen).z
    assert z[::2] == approx(np.column_stack([STARTS[::2, 0], STARTS[::2, 0] ** 2]), abs=1e-6)
    assert z[1::2] == approx(1, abs=1e-6)


def test_a_metric_that_underflow_has_left_indefinite_still_gives_steps():
    def objective(z, _):
        metric = np.array([[[1.0, 2], [2, 1]]])
        return Expansion(-(z * z).sum(axis=1), -2 * z, -2 * np.eye(2)[None], metric)

    free = Bounds(np.full(2, -9), np.full(2, 9), np.full(2, np.inf))
    found = ascend(objective, np.ones((1, 2)), free, size=1, tolerance=1e-12, iterations=30)
    assert np.abs(found.z).max() < 1e-5
