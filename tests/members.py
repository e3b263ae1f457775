"""Random members of the built-in families, and their moments by other means than the engine's."""

from math import comb

import sympy
from scipy import stats
from sympy import Rational, ff, rf
from sympy.functions.combinatorial.numbers import stirling

SCIPY = {
    "bernoulli": lambda p: stats.bernoulli(p),
    "binomial": lambda trials, p: stats.binom(trials, p),
    "chi_squared": lambda df: stats.chi2(df),
    "exponential": lambda scale: stats.expon(scale=scale),
    "gamma": lambda shape, scale: stats.gamma(shape, scale=scale),
    "gaussian": lambda mean, variance: stats.norm(mean, variance**0.5),
    "geometric": lambda odds: stats.nbinom(1, 1 / (1 + odds)),
    "inverse_gaussian": lambda mean, dispersion: stats.invgauss(
        mean * dispersion, scale=1 / dispersion
    ),
    "laplace": lambda location, scale: stats.laplace(location, scale),
    "negative_binomial": lambda size, odds: stats.nbinom(size, 1 / (1 + odds)),
    "poisson": lambda rate: stats.poisson(rate),
    "uniform": lambda low, high: stats.uniform(low, high - low),
}


def _from_factorial(n, factorial_moment):
    return sum(stirling(n, j) * factorial_moment(j) for j in range(n + 1))


def _about(n, centre, central):
    return sum(comb(n, j) * centre ** (n - j) * central(j) for j in range(0, n + 1, 2))


def _inverse_gaussian(n, mean, dispersion):
    terms = (ff(n - 1 + j, 2 * j) / ff(j, j) * (mean * dispersion / 2) ** j for j in range(n))
    return mean**n * sum(terms) if n else 1


#: Textbook closed forms of E[Xⁿ], in exact arithmetic.
MOMENT = {
    "bernoulli": lambda n, p: p if n else 1,
    "binomial": lambda n, trials, p: _from_factorial(n, lambda j: ff(trials, j) * p**j),
    "chi_squared": lambda n, df: rf(df / 2, n) * 2**n,
    "exponential": lambda n, scale: ff(n, n) * scale**n,
    "gamma": lambda n, shape, scale: rf(shape, n) * scale**n,
    "gaussian": lambda n, mean, variance: _about(
        n, mean, lambda j: sympy.factorial2(j - 1) * variance ** (j // 2)
    ),
    "geometric": lambda n, odds: _from_factorial(n, lambda j: ff(j, j) * odds**j),
    "inverse_gaussian": _inverse_gaussian,
    "laplace": lambda n, location, scale: _about(n, location, lambda j: ff(j, j) * scale**j),
    "negative_binomial": lambda n, size, odds: _from_factorial(n, lambda j: rf(size, j) * odds**j),
    "point": lambda n, at: at**n,
    "poisson": lambda n, rate: _from_factorial(n, lambda j: rate**j),
    "uniform": lambda n, low, high: sum(low**j * high ** (n - j) for j in range(n + 1)) / (n + 1),
}


def random_member(family, rng):
    """Rational values well inside the domain."""

    def value(name):
        kind = name.rstrip("_0123456789")
        low, high = {"weight": (20, 45), "p": (10, 90), "low": (-200, 50), "high": (100, 400)}.get(
            kind, (30, 400)
        )
        return (
            Rational(rng.randint(6, 12))
            if kind == "trials"
            else Rational(rng.randint(low, high), 100)
        )

    return {name: value(name) for name in map(str, family.parameters)}


def at(expression, member):
    return expression.xreplace({sympy.Symbol(name): value for name, value in member.items()})
