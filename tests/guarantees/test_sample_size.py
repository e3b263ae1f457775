"""Sizes are compared with what single pairs need, from scipy's moments and two ellipsoids."""

import itertools
import math
import pickle
import re
from fractions import Fraction

import numpy as np
import pytest
import sympy
from flint import fmpq
from pytest import approx
from scipy import stats

import momentry as mt
from guarantee_cases import TWO_POISSONS
from momentry.deadline import Deadline
from momentry.guarantees.box import Box
from momentry.guarantees.deviations import tail_of
from momentry.guarantees.moment_gaps import Gaps
from momentry.guarantees.powers import Spread
from momentry.guarantees.rays import Rays
from momentry.guarantees.separation import _greatest_power
from momentry.numeric.enclosures import Enclosures

SPEC, TRUTH, BOX = TWO_POISSONS
COUNTS = np.arange(70.0)
#: With it, the norm counts both weights.
STRETCH = np.sqrt([2, 1, 1])


def poisson_masses(points):
    weight, *rates = points.T[..., None]
    first, second = (stats.poisson.pmf(COUNTS, rate) for rate in rates)
    return weight * first + (1 - weight) * second


def poisson_moments(points, order=6):
    return poisson_masses(points) @ np.vander(COUNTS, order + 1, increasing=True)


def gamma_moments(points):
    return np.stack([stats.gamma.moment(n, points[:, 0], 0, points[:, 1]) for n in range(5)], 1)


def needed(own, other, own_threshold, threshold):
    """The largest n at which, for some pair, the ellipsoids about the two members' moments meet."""
    orders = np.arange(1, own.shape[1] // 2 + 1)
    a, b = (
        m[:, orders + orders[:, None]] - m[:, orders, None] * m[:, None, orders]
        for m in (own, other)
    )
    gap = (own - other)[:, orders, None]
    squares = [
        (gap * np.linalg.solve(own_threshold * a / s + threshold * b / (1 - s), gap)).sum((1, 2))
        for s in np.linspace(0.2, 0.65, 19)
    ]
    return 1 / np.max(squares, axis=0).min()


def test_one_poisson_in_closed_form():
    """The hardest rival of the rate 1 is 1.1, and of any rate up to 5 the pair is 4.9 and 5."""
    box, cantelli = {"rate": (0, 5)}, 1 + (2 * 19) ** 0.5
    one = (cantelli**0.5 + (20 * 1.1) ** 0.5) ** 2 / 0.1**2
    assert one < mt.sample_size("poisson", box, 0.1, near={"rate": 1}) < 1.06 * one
    worst, size = 20 * (4.9**0.5 + 5**0.5) ** 2 / 0.1**2, mt.sample_size("poisson", box, 0.1)
    assert worst < size < 1.06 * worst
    copy = pickle.loads(pickle.dumps(size))
    assert (copy, copy.order, copy.tight) == (size, 1, True)
    assert mt.sample_size("poisson", box, 6) == mt.sample_size("poisson", {"rate": (2, 2)}, 1) == 1


@pytest.mark.parametrize(
    ("box", "epsilon"), [(BOX, 0.25), (BOX, 1e-4), ({"rate_1": (0, 9), "rate_2": (0, 9)}, 0.25)]
)
def test_a_members_size_is_what_its_hardest_rival_needs(box, epsilon):
    n = mt.sample_size(SPEC, box, epsilon, near=TRUTH)
    theta = np.array([list(TRUTH.values())])
    steps = np.random.default_rng(0).normal(size=(1500, 3)) / STRETCH**4
    steps *= epsilon / np.linalg.norm(steps * STRETCH, axis=1, keepdims=True)
    least = needed(poisson_moments(theta), poisson_moments(theta + steps), 3 + (6 * 19) ** 0.5, 60)
    assert 0.999 * least < n < 1.1 * least


def test_the_worst_size_is_what_the_hardest_pair_needs():
    """The hardest pairs are pushed into the corner with the most variance."""
    box, angles = {"shape": (1, 4), "scale": (0.5, 2)}, np.linspace(0, np.pi, 500)
    steps = 0.25 * np.c_[np.cos(angles), np.sin(angles)]
    theta = [4, 2] - np.maximum(steps, 0)
    least = needed(gamma_moments(theta), gamma_moments(theta + steps), 40, 40)
    assert 0.999 * least < mt.sample_size("gamma", box, 0.25) < 1.1 * least


def test_at_that_size_the_whole_region_is_near():
    n, theta = mt.sample_size(SPEC, BOX, 0.25, near=TRUTH), np.array(list(TRUTH.values()))
    assert n < 200_000
    masses = np.exp(mt.distribution(SPEC, TRUTH).logpdf(COUNTS))
    for table in np.random.default_rng(0).multinomial(n, masses, size=4):
        region = mt.confidence_region(SPEC, COUNTS, BOX, weights=table)
        assert region.order == n.order
        assert region.contains(region.estimate)
        reach = np.abs([region.bounds[name] for name in TRUTH] - theta[:, None]).max(axis=1)
        assert np.linalg.norm(reach * STRETCH) < 0.25


@pytest.mark.slow
def test_the_separation_of_two_poissons_is_their_least_singular_value():
    """The worst pairs are short, at a corner where the rates are closest."""
    corners, step = np.array(list(itertools.product(*BOX.values())), dtype=float), 1e-4
    columns = [
        poisson_moments(corners + shift, 3) - poisson_moments(corners - shift, 3)
        for shift in step * np.eye(3) / STRETCH
    ]
    least = np.linalg.svd(np.stack(columns, axis=2) / (2 * step), compute_uv=False).min() ** 2
    gap = mt.separation(SPEC, BOX, time_limit=None)
    assert gap.exponent == 2
    assert 0.9 * least < gap.constant < least


@pytest.mark.parametrize("order", [2, 3])
def test_the_statistics_variance_by_enumeration(order):
    """Two trials leave three values, so a third moment adds no rank."""
    tail = tail_of(mt.family("binomial(trials=2)"), order, [fmpq(1, 20)], 0.2)
    masses, n = stats.binom.pmf(np.arange(3), 2, 0.05), 6
    tables = np.array([(a, b, n - a - b) for a in range(n + 1) for b in range(n + 1 - a)])
    # On a finite support the statistic is Pearson's.
    statistic = ((tables - n * masses) ** 2 / (n * masses)).sum(axis=1)
    variance = stats.multinomial.pmf(tables, n, masses) @ (statistic - 2) ** 2
    assert (tail.rank, 4 + tail.excess / n) == (2, approx(variance))
    assert tail(np.array([n, math.inf])) == approx([order / 0.2, 2 + (4 * 4) ** 0.5])


@pytest.mark.parametrize("start", [None, [fmpq(1, 20), fmpq(2), fmpq(7)]])
def test_no_pair_escapes_its_cells_bounds(start):
    family, rng = mt.family(SPEC), np.random.default_rng(0)
    rays = Rays(Box.of(family, BOX), [family.exact_moment((n,)) for n in (1, 2, 3)], 0.25, start)
    low, high = (np.repeat(end, 500, axis=0) for end in rays.faces())
    points = low + (high - low) * rng.beta(0.5, 0.5, low.shape)
    theta, omega = rays.pair(points)
    lengths = np.linalg.norm((omega - theta) * STRETCH, axis=1)
    pairs = np.flatnonzero(rays.seem_valid(points) & (lengths >= 0.25))
    sizes = 10 ** rng.uniform(-3, 0, (len(low), 1))
    low, high = (points + (end - points) * sizes * rng.random(low.shape) for end in (low, high))
    with np.errstate(all="ignore"):
        cells = rays.cells(low[pairs], high[pairs])
        gaps = Gaps(rays, cells, np.tile(np.eye(3), (len(cells.kept), 1, 1)))
        bound = gaps.per_length()
    assert len(cells.kept) == len(pairs) > 100
    for (least, most), x in (((cells.low, cells.high), points), (cells.ends, omega)):
        assert ((least - 1e-12 <= x[pairs]) & (x[pairs] <= most + 1e-12)).all()
    differences = (poisson_moments(omega[pairs], 3) - poisson_moments(theta[pairs], 3))[:, 1:]
    ratios = bound / (np.abs(gaps.ys @ differences[..., None])[..., 0] / lengths[pairs, None])
    assert 0.999 < ratios.max() < 1


def test_no_variance_escapes_its_bound():
    rng, theta = np.random.default_rng(0), np.array(list(TRUTH.values()))
    spread = Spread(Box.of(mt.family(SPEC), BOX), 3, [fmpq(2, 5), fmpq(2), fmpq(7)])
    radii = theta * 10 ** rng.uniform(-4, 0, (2000, 1)) * rng.random((2000, 3))
    ys, points = rng.normal(size=(2000, 1, 3)), theta + radii * rng.choice([-1, 1], radii.shape)
    bounds = spread.variance(spread.enclose(theta - radii, theta + radii), ys).upper[:, 0]
    # The member's mean is 5, and its standard deviation rounds down to 2.
    values = ys[:, 0] @ np.vander((COUNTS - 5) / 2, 4, increasing=True).T[1:]
    masses = poisson_masses(points)
    variances = (masses * values**2).sum(axis=1) - (masses * values).sum(axis=1) ** 2
    assert 0.99999 < (variances / bounds).max() < 1


def test_advice_applies():
    def advice(ask, *arguments, **keywords):
        with pytest.raises(mt.OutOfTime) as error:
            ask(*arguments, **keywords)
        return {
            word for word in ("time_limit", "narrow", "near=", "pin") if word in str(error.value)
        }

    assert advice(mt.sample_size, SPEC, BOX, 0.25, time_limit=0) == {
        *("time_limit", "narrow", "near=", "pin")
    }
    assert advice(mt.separation, "poisson", {"rate": (0, 5)}, 0) == {"time_limit", "narrow"}
    # The box holds only equal rates with the moments of this member, whatever the weight.
    box, collapsed = {"rate_1": (1.9, 2), "rate_2": (2, 2.1)}, TRUTH | {"rate_2": 2}
    assert advice(mt.sample_size, SPEC, box, 0.25, near=collapsed) == {"pin"}


def test_a_box_with_one_distribution_twice_is_refused_with_such_a_pair():
    with pytest.raises(mt.OutOfTime, match=r"cannot tell.*narrow the box.*near=") as error:
        mt.sample_size(SPEC, {"rate_1": (0, 9), "rate_2": (0, 9)}, 0.25)
    pair = np.array(re.findall(r"_\d=([\d.]+)", str(error.value)), dtype=float).reshape(2, 3)
    first, second = poisson_moments(pair, 3)
    assert first == approx(second, rel=1e-3)
    assert np.linalg.norm((pair[0] - pair[1]) * STRETCH) > 0.249


def test_repeated_monomials_and_vectors():
    """Only the first of each coin's powers is a moment of its own, and a die has its own box."""
    coins = mt.family("mixture(product(bernoulli, k=3), k=2)")
    coins = coins(p_1_1=0.1, p_2_1=0.2, p_1_2=0.8, p_2_2=0.9)
    assert mt.sample_size(coins, {}, 0.25, near={"weight_1": 0.4, "p_3_1": 0.2, "p_3_2": 0.7}).tight
    die = "categorical(levels=3)"
    one = mt.sample_size(die, {}, 0.1, near={"probabilities": [0.2, 0.3, 0.5]})
    assert one < mt.sample_size(die, {}, 0.1) < 10**4


@pytest.mark.parametrize(
    ("top", "epsilon", "delta"),
    [(1e300, 0.1, 0.05), (5, 1e-200, 0.05), (5, 1e-3, 5e-324), (1e-300, 1e-303, 0.05)],
)
def test_sizes_past_the_range_of_floats(top, epsilon, delta):
    """The hardest pair has both variances near the top of the range."""
    worst = 4 * Fraction(top) / (Fraction(delta) * Fraction(epsilon) ** 2)
    size = mt.sample_size("poisson", {"rate": (0, top)}, epsilon, delta, time_limit=None)
    assert 0.999 < size / worst < 1.06


def test_a_members_size_ignores_how_far_the_box_reaches():
    wide, small = (
        mt.sample_size("poisson", {"rate": (0, top)}, 0.1, near={"rate": 1}) for top in (1e20, 5)
    )
    assert wide == approx(small, rel=0.05)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_size_is_the_same_in_any_units(unit):
    worst = 20 * (1.9 + 2) ** 2 / 0.1**2
    assert (
        worst < mt.sample_size("exponential", {"scale": (unit, 2 * unit)}, unit / 10) < 1.06 * worst
    )


@pytest.mark.parametrize("tops", [(1e-300, 0), (5e-324, 0), (1e-150, 1e100)])
def test_a_separation_in_extreme_units(tops):
    """The moments are the rates themselves."""
    box = {"rate_1": (0, tops[0]), "rate_2": (0, tops[1])}
    gap = mt.separation("product(poisson, k=2)", box)
    assert gap.exponent == 2
    assert 0.9 < gap.constant <= 1


def test_underflow_in_one_factor_is_enclosed():
    x, y = mt.family("gamma").ring.gens()
    point = np.array([[1e-85, 1e70]])
    forms = Enclosures([(x * y) ** 4], np.zeros(2))(point, point)
    assert forms.upper[0, 0] > 1e-60


@pytest.mark.parametrize(("shape", "rank"), [(10, 0), (11.5, 0), (12.5, 3)])
def test_only_moments_that_exist_sharpen_the_tail(shape, rank):
    """A Pareto law has the moments below its shape, and the order 3 asks for twelve."""
    shape = sympy.Rational(shape)
    pareto = mt.define("heavy", {"s": mt.positive}, moment=lambda n, s: s**n * shape / (shape - n))
    tail = tail_of(pareto, 3, [fmpq(1)], 0.05)
    assert tail.rank == rank
    assert (tail(np.array(1e30)) == 60) == (rank == 0)


def test_each_trial_of_a_constant_has_the_time_for_a_proof(monkeypatch):
    """A proof takes a fifth of the time, in a clock that the test does not wait for."""
    monkeypatch.setattr(
        "momentry.guarantees.separation.attempt",
        lambda trial, deadline: trial() if deadline.seconds > 200 else None,
    )
    assert _greatest_power(lambda constant: constant <= 16, -40, 8, 200, Deadline(1000)) == 4


def test_bad_input_is_refused():
    with pytest.raises(mt.FamilyError, match="point of the box"):
        mt.sample_size("poisson", {"rate": (0, 5)}, 0.1, near={"rate": 6})
    with pytest.raises(mt.FamilyError, match="as a mapping"):
        mt.sample_size(SPEC, BOX, 0.1, near=[0.4, 2, 7])
    with pytest.raises(mt.FamilyError, match="so small"):
        mt.sample_size(SPEC, {"rate_1": (0, 9), "rate_2": (0, 9)}, 1e-200, near=TRUTH)
    with pytest.raises(mt.FamilyError, match="too large for floating point"):
        mt.separation("gaussian", {"mean": (0, 1e200), "variance": (1, 2)})
