"""The likelihood's value, gradient and Hessian, against textbook formulas in mpmath."""

import math

import mpmath as mp
import numpy as np
import pytest
import sympy
from pytest import approx
from scipy import special, stats

import momentry as mt
from momentry.api.fitting import prepared
from momentry.data.samples.exact_rows import Rows
from momentry.estimate.general.likelihood import Likelihood
from momentry.model.coordinates import Coordinates
from momentry.model.density.density import density_of
from momentry.reading.table import Table


def gamma(x, shape, scale):
    return x ** (shape - 1) * mp.exp(-x / scale) / mp.gamma(shape) / scale**shape


def gaussian(x, mean, variance):
    return mp.npdf(x, mean, mp.sqrt(variance))


def poisson(x, rate):
    return rate**x * mp.exp(-rate) / mp.factorial(x)


def negative_binomial(x, size, odds):
    return mp.binomial(x + size - 1, x) * odds**x / (1 + odds) ** (x + size)


def bernoulli(x, p):
    return p if x else 1 - p


def plane(x, a, b, u, w, v):
    gap, det = (x[0] - a, x[1] - b), u * v - w * w
    square = (v * gap[0] ** 2 - 2 * w * gap[0] * gap[1] + u * gap[1] ** 2) / det
    return mp.exp(-square / 2) / (2 * mp.pi * mp.sqrt(det))


def mixed(first, second, size):
    return lambda x, w, *p: w * first(x, *p[:size]) + (1 - w) * second(x, *p[size:])


def exponentially_modified(x, mean, variance, scale):
    tail = mp.ncdf((x - mean) / mp.sqrt(variance) - mp.sqrt(variance) / scale)
    return mp.exp(variance / (2 * scale**2) - (x - mean) / scale) * tail / scale


COUNTS, SIZES = [0, 1, 3, 8], [0.4, 1.1, 2.5, 7.0]
#: A specification, its density, the parameters in order, and the rows.
ROWS = [
    ("gaussian", gaussian, [1.0, 2.0], SIZES),
    ("gamma", gamma, [0.7, 3.0], SIZES),
    ("gamma", gamma, [1e8, 1e-3], [1e5 - 12, 1e5 + 3, 1e5 + 15]),
    ("chi_squared", lambda x, df: gamma(x, df / 2, 2), [3.0], SIZES),
    ("exponential", lambda x, scale: gamma(x, 1, scale), [3.0], SIZES),
    ("inverse_gaussian", lambda x, m, d: gaussian(x / m, 1, d * x) / x, [2.0, 0.4], SIZES),
    ("poisson", poisson, [2.5], COUNTS),
    ("poisson", poisson, [1e12], [1e12 - 1e6, 1e12 + 2e6]),
    ("negative_binomial", negative_binomial, [1.7, 2.0], COUNTS),
    ("negative_binomial", negative_binomial, [5e3, 2e4], [9.9e7, 1.02e8]),
    ("geometric", lambda x, odds: negative_binomial(x, 1, odds), [2.0], COUNTS),
    (
        "binomial",
        lambda x, n, p: mp.binomial(n, x) * p**x * (1 - p) ** (n - x),
        [11.5, 0.3],
        COUNTS,
    ),
    ("mixture(gaussian, gamma)", mixed(gaussian, gamma, 2), [0.3, 1.0, 2.0, 2.0, 1.5], SIZES),
    ("mixture(point(at=0), poisson)", mixed(lambda x: int(x == 0), poisson, 0), [0.2, 3.0], COUNTS),
    (
        "mixture(gaussian, k=3, shared=variance)",
        lambda x, a, b, m, v, n, o: (
            a * gaussian(x, m, v) + b * gaussian(x, n, v) + (1 - a - b) * gaussian(x, o, v)
        ),
        [0.2, 0.5, 0.1, 1.5, 2.0, 6.0],
        SIZES,
    ),
    (
        "mixture(product(bernoulli, k=2), k=2)",
        mixed(*[lambda x, p, q: bernoulli(x[0], p) * bernoulli(x[1], q)] * 2, 2),
        [0.4, 0.1, 0.3, 0.8, 0.6],
        [[0, 0], [0, 1], [1, 1]],
    ),
    ("gaussian(dim=2)", plane, [0.5, 1.0, 2.0, 0.7, 1.5], [[0, 0], [1, 3], [-2, 1]]),
    ("convolution(gaussian, exponential)", exponentially_modified, [1.0, 0.5, 2.0], SIZES),
    (
        "convolution(poisson, geometric)",
        lambda x, rate, odds: sum(
            poisson(j, rate) * negative_binomial(x - j, 1, odds) for j in range(int(x) + 1)
        ),
        [2.0, 1.5],
        COUNTS,
    ),
    (
        "convolution(gaussian(mean=0), uniform(low=0))",
        lambda x, v, high: (mp.ncdf(x, 0, mp.sqrt(v)) - mp.ncdf(x, high, mp.sqrt(v))) / high,
        [1.5, 4.0],
        SIZES,
    ),
]


def derivatives_in_parameters(family, sample, theta):
    """The search's coordinates are undone, by the chain rule with differences of the map alone."""
    coordinates = Coordinates(family)
    z = coordinates.of(np.array(theta))
    found = Likelihood(coordinates, sample).expansion(z[None])
    chain = coordinates.with_jacobian(z[None])[1][0]
    gradient = np.linalg.solve(chain.T, found.gradient[0])
    ahead, behind = (coordinates.with_jacobian(z + h * np.eye(len(z)))[1] for h in (1e-5, -1e-5))
    bend = gradient @ (ahead - behind) / 2e-5
    # The Hessian leaves out the curvature of a Cholesky factor, which vanishes at a maximum.
    bend *= family.elliptical is None
    inverse = np.linalg.inv(chain)
    return found.value[0], gradient, inverse.T @ (found.hessian[0] - bend) @ inverse


def assert_exact(family, sample, total, theta, rel=1e-7):
    value, gradient, hessian = derivatives_in_parameters(family, sample, theta)
    axes = np.eye(len(theta), dtype=int)
    with mp.workdps(40):
        assert value == approx(float(total(*map(mp.mpf, theta))), rel=rel / 10)
        slopes = [float(mp.diff(total, theta, axis.tolist())) for axis in axes]
        bends = np.array(
            [[float(mp.diff(total, theta, (a + b).tolist())) for a in axes] for b in axes]
        )
    unit = (np.abs(np.diagonal(bends)) + 1e-2 / np.square(theta)) ** -0.5
    assert gradient * unit == approx(slopes * unit, rel=rel, abs=rel)
    assert hessian * np.outer(unit, unit) == approx(bends * np.outer(unit, unit), rel=rel, abs=rel)


@pytest.mark.parametrize(("spec", "density", "theta", "x"), ROWS, ids=[case[0] for case in ROWS])
def test_exact_rows(spec, density, theta, x):
    family, weights = mt.family(spec), np.arange(1.0, len(x) + 1)
    sample = Rows.of_table(Table(np.array(x, dtype=float).reshape(len(x), -1), weights))

    def total(*theta):
        rows = (mp.mpf(row) if np.ndim(row) == 0 else row for row in x)
        return sum(w * mp.log(density(row, *theta)) for w, row in zip(weights, rows, strict=True))

    # Quadrature is accurate to about 1e-6, and its derivatives are those of the rule.
    assert_exact(family, sample, total, theta, 1e-4 if "convolution(g" in spec else 1e-7)
    assert Likelihood(Coordinates(family), sample).is_exact


def upper_gamma(x, shape, scale):
    return mp.gammainc(shape, x / scale, mp.inf, regularized=True)


def upper_inverse_gaussian(x, mean, dispersion):
    root = mp.sqrt(dispersion * x)
    reflected = mp.exp(2 / (dispersion * mean)) * mp.ncdf(-(x / mean + 1) / root)
    return mp.ncdf((1 - x / mean) / root) - reflected


def copied(name, function, **formulas):
    """A family with the generator of a built-in, and formulas of its own."""
    family = mt.family(name)
    domains = dict(family.domains)
    return mt.define("copy", domains, cgf=function, support=mt.positive, **formulas)


def gamma_cgf(t, shape, scale):
    return -shape * sympy.log(1 - scale * t)


ONLY_A_CDF = copied(
    "gamma",
    gamma_cgf,
    logpdf=lambda x, shape, scale: (
        special.xlogy(shape - 1, x / scale) - x / scale - special.gammaln(shape) - np.log(scale)
    ),
    cdf=lambda x, shape, scale: special.gammainc(shape, x / scale),
)
TAILS = [
    ("gaussian", lambda x, m, v: mp.ncdf(-x, -m, mp.sqrt(v)), [1.0, 2.0]),
    ("gamma", upper_gamma, [2.5, 0.5]),
    (ONLY_A_CDF, upper_gamma, [2.5, 0.5]),
    ("exponential", lambda x, scale: mp.exp(-x / scale), [0.5]),
    ("laplace", lambda x, m, b: mp.exp((m - x) / b) / 2, [0.2, 0.5]),
    ("inverse_gaussian", upper_inverse_gaussian, [1.0, 0.3]),
    ("poisson", lambda x, rate: mp.gammainc(mp.floor(x) + 1, 0, rate, regularized=True), [2.0]),
    (
        "negative_binomial",
        lambda x, size, odds: mp.betainc(
            mp.floor(x) + 1, size, 0, odds / (1 + odds), regularized=True
        ),
        [2.5, 0.4],
    ),
]


@pytest.mark.parametrize(("spec", "upper", "theta"), TAILS, ids=[str(case[0]) for case in TAILS])
def test_intervals_far_into_the_tail(spec, upper, theta):
    """The last bin has a probability below the least float64."""
    family, edges, counts = mt.family(spec), [0.5, 1.5, 3.5, 40.5, 900.5, math.inf], [9, 5, 2, 1, 1]
    sample = prepared(mt.bins(edges[:-1], edges[1:], counts), None, (), 1).under(family)

    def total(*theta):
        tails = [upper(mp.mpf(x), *theta) for x in edges[:-1]] + [0]
        return sum(n * mp.log(a - b) for n, a, b in zip(counts, tails, tails[1:], strict=False))

    assert_exact(family, sample, total, theta, 1e-6)


def test_a_formula_that_refuses_jets_is_differenced_and_gets_the_same_errors():
    family = copied(
        "gamma", gamma_cgf, logpdf=lambda x, shape, scale: stats.gamma.logpdf(x, shape, scale=scale)
    )
    for shape in (0.5, 2e4):
        x = np.random.default_rng(0).gamma(shape, 3, 200)
        fit = mt.fit(family, x)
        assert fit.stderr == approx(mt.fit("gamma", x).stderr, rel=1e-3)
        assert fit.warnings == []
    assert density_of(family).differenced


def test_a_noisy_formula_is_reported():
    def rounded(x, shape, scale):
        return np.round(stats.gamma.logpdf(x, shape, scale=scale), 2)

    fit = mt.fit(
        copied("gamma", gamma_cgf, logpdf=rounded), np.random.default_rng(0).gamma(3, 2, 200)
    )
    assert {"inexact_derivatives", "no_standard_error", "not_converged"} & {
        w.code for w in fit.warnings
    }


def test_lanes_with_their_own_frequencies_are_separate_samples():
    family, rng = mt.family("mixture(poisson, k=2)"), np.random.default_rng(0)
    sample, coordinates = Rows.of_table(Table(np.arange(9.0)[:, None])), Coordinates(family)
    frequencies, z = rng.integers(1, 9, (3, 9)).astype(float), rng.normal(size=(3, 3))
    together = Likelihood(coordinates, sample, frequencies).expansion(z, np.arange(3))
    for lane in range(3):
        alone = Likelihood(coordinates, sample.reweighted(frequencies[lane])).expansion(z[[lane]])
        assert together.hessian[lane] == approx(alone.hessian[0])


@pytest.mark.parametrize("options", [{}, {"truncated": (0.01, None)}])
def test_each_records_score_is_the_slope_of_its_log_likelihood(options):
    rng = np.random.default_rng(0)
    links = dict.fromkeys(["scale", "weight"], {"x": rng.normal(size=30)})  # noqa: RUF024
    fit = mt.fit("mixture(gamma, weibull)", 0.1 + rng.gamma(2, 1, 30), covariates=links, **options)
    likelihood = Likelihood(Coordinates(fit.family), fit.findings.rows)
    z = rng.normal(0, 0.3, (2, fit.family.size))
    (logs, scores), steps = likelihood.scores(z), 1e-6 * np.eye(z.shape[1])
    assert logs == approx(likelihood.log_densities(z))
    for j, step in enumerate(steps):
        change = likelihood.log_densities(z + step) - likelihood.log_densities(z - step)
        assert scores[:, j] == approx(change / 2e-6, abs=1e-6)
    hessian = np.array([likelihood.expansion(z + step).gradient for step in steps])
    here = likelihood.expansion(z)
    assert here.hessian == approx((hessian - here.gradient).swapaxes(0, 1) / 1e-6, abs=1e-2)
