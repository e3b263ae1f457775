"""Far tails at large shapes, against mpmath's integrals of the densities."""

import mpmath as mp
import numpy as np
import pytest
from pytest import approx
from scipy import stats

import momentry as mt
from momentry.numeric.incomplete import log_beta_tails, log_gamma_tails
from momentry.numeric.jets import variables


@pytest.fixture(autouse=True)
def _digits():
    with mp.workdps(40):
        yield


def integral(function, x, step):
    """From x away from the peak, where each ``step`` takes the density down by about e or more."""
    ends = [mp.mpf(x) + step * steps for steps in (0, 2, 8, 40)]
    return abs(mp.quad(function, ends, method="gauss-legendre", maxdegree=4))


def outer_gamma(shape, x):
    shape, constant = mp.mpf(shape), mp.loggamma(shape)
    z = float((x - shape) / shape**0.5)
    step = np.sign(z) * float(shape) ** 0.5 / max(abs(z), 1)
    return integral(lambda t: mp.exp((shape - 1) * mp.log(t) - t - constant), x, step)


def outer_beta(a, b, x):
    a, b = mp.mpf(a), mp.mpf(b)
    constant, sd = mp.log(mp.beta(a, b)), float(a * b / (a + b) ** 3) ** 0.5
    z = float(x - a / (a + b)) / sd

    def density(t):
        return mp.exp((a - 1) * mp.log(t) + (b - 1) * mp.log1p(-t) - constant)

    return integral(density, x, np.sign(z) * sd / max(abs(z), 1))


def assert_tails(member, x, outer, upper):
    outer, rel = float(outer), 1e-7
    far, near = (member.sf(x), member.cdf(x))[:: 1 if upper else -1]
    log_far, log_near = (member.logsf(x), member.logcdf(x))[:: 1 if upper else -1]
    assert (far, np.exp(log_far), -np.expm1(log_near)) == approx([outer] * 3, rel=rel, abs=0)
    assert near == approx(1 - outer, abs=rel * outer + 1e-15)


@pytest.mark.parametrize("z", [-7, -4.6, -3.9, 3.9, 4.6, 7])
@pytest.mark.parametrize("size", [9e4, 7e5, 1e8, 1e12])
def test_poisson_gamma_and_chi_squared(size, z):
    x = round(size + z * size**0.5)
    poisson, tail = mt.distribution("poisson", {"rate": size}), outer_gamma(x + 1, size)
    assert_tails(poisson, x, tail, z > 0)
    assert (
        poisson.isf(float(tail) * (1 + 1e-6)) if z > 0 else poisson.ppf(float(tail) * (1 - 1e-6))
    ) == x
    for spec, params, unit in (
        ("gamma", {"shape": size, "scale": 0.25}, 0.25),
        ("chi_squared", {"df": 2 * size}, 2),
    ):
        member, tail = mt.distribution(spec, params), outer_gamma(size, x)
        assert_tails(member, unit * x, tail, z > 0)
        quantile = (member.isf if z > 0 else member.ppf)(float(tail))
        assert quantile / unit == approx(x, abs=1e-7 * size**0.5)


def test_large_and_ordinary_shapes_side_by_side():
    shapes, x = np.array([[2.0], [1e8]]), np.array([0, 1, 1e8 - 5e4, np.inf])
    below, above = np.exp(log_gamma_tails(shapes, x))
    expected = [[0, 1 - 2 / np.e, 1, 1], [0, 0, float(outer_gamma(1e8, x[2])), 1]]
    assert below == approx(np.array(expected), rel=1e-9, abs=0)
    assert below + above == approx(np.ones((2, 4)))


@pytest.mark.parametrize("z", [-6, 4.6])
@pytest.mark.parametrize(("n", "p"), [(1e8, 0.25), (1e12, 0.5), (1e15, 1e-11)])
def test_the_families_of_the_incomplete_beta(n, p, z):
    x = round(n * p + z * (n * p * (1 - p)) ** 0.5)
    binomial = mt.distribution("binomial", {"trials": n, "p": p})
    assert_tails(binomial, x, outer_beta(x + 1, n - x, p), z > 0)
    beta = mt.distribution("beta", {"alpha": n * p, "beta": n * (1 - p)})
    assert_tails(beta, x / n, outer_beta(n * p, n * (1 - p), x / n), z > 0)
    x = round(n * p + z * (n * p * (1 + p)) ** 0.5)
    counts = mt.distribution("negative_binomial", {"size": n, "odds": p})
    assert_tails(counts, x, outer_beta(x + 1, n, p / (1 + mp.mpf(p))), z > 0)


@pytest.mark.parametrize(
    ("tail", "outer", "point", "steps"),
    [
        (lambda a, x: log_gamma_tails(a, x)[0], outer_gamma, (1e8, 1e8 - 4.6e4), (1, 1)),
        (lambda a, x: log_gamma_tails(a, x)[0], outer_gamma, (1e12, 1e12 - 9e6), (100, 100)),
        (
            lambda a, p: log_beta_tails(a, 3e10, p, 1 - p)[1],
            lambda a, p: outer_beta(a, 3e10, p),
            (1e10, 0.25001),
            (10, 1e-10),
        ),
    ],
)
def test_derivatives(tail, outer, point, steps):
    jet = tail(*variables(point))

    def log(i, j):
        return mp.log(
            outer(mp.mpf(point[0]) + i * steps[0], mp.mpf(point[1]) + j * mp.mpf(steps[1]))
        )

    for orders, found in {
        (0, 0): jet.value,
        (1, 0): jet.first[0],
        (0, 1): jet.first[1],
        (2, 0): jet.second[0, 0],
        (1, 1): jet.second[0, 1],
        (0, 2): jet.second[1, 1],
    }.items():
        stencils = [[{0: 1}, {-1: -0.5, 1: 0.5}, {-1: 1, 0: -2, 1: 1}][n].items() for n in orders]
        change = sum(u * v * log(i, j) for i, u in stencils[0] for j, v in stencils[1])
        assert found * np.prod(np.power(steps, orders)) == approx(float(change), rel=1e-5, abs=0)


def test_a_censored_fit_to_large_counts():
    """Three counts, and one that is known only to lie far above them."""
    seen, least = 1e8 + np.array([-3e3, 0, 5e3]), 1e8 + 7e4
    fit = mt.fit("poisson", np.append(seen, least), event=[1, 1, 1, 0])

    def log_likelihood(rate):
        masses = sum(x * mp.log(rate) - rate - mp.loggamma(x + 1) for x in map(mp.mpf, seen))
        return masses + mp.log(outer_gamma(least, rate))

    rate, error = mp.mpf(fit.params["rate"]), fit.stderr["rate"]
    low, top, high = (log_likelihood(rate + side * error / 100) for side in (-1, 0, 1))
    assert fit.log_likelihood == approx(float(top), abs=1e-6)
    assert float(high - low) * 50 == approx(0, abs=2e-3)
    assert float(2 * top - low - high) * 1e4 == approx(1, rel=1e-3)


def test_a_gamma_that_is_seen_only_in_its_far_lower_tail():
    shape, top = 1e9, 1e9 - 6 * 1e9**0.5
    x = top - stats.expon(scale=shape**0.5 / 6).ppf((np.arange(40) + 0.5) / 40)
    fit = mt.fit(f"gamma(shape={shape})", x, truncated=(None, top))
    scale = mp.mpf(fit.params["scale"])
    logs = ((shape - 1) * mp.log(y / scale) - y / scale - mp.loggamma(shape) for y in x)
    expected = sum(logs) - 40 * mp.log(scale * outer_gamma(shape, top / scale))
    assert fit.log_likelihood == approx(float(expected), abs=1e-5)
    assert fit.params["scale"] == approx(1, abs=fit.stderr["scale"])
