"""Families as their textbooks write them, each with its count."""

from functools import cache

import sympy
from sympy import LambertW, besseli, erf, exp, ff, hyper, log, rf, sqrt
from sympy.functions.combinatorial.numbers import stirling

import momentry as mt

P, R = mt.positive, mt.reals
SHARE = mt.Interval(0, 1, closed=(False, False))
DRAWS = mt.Interval(0, 50, whole=True)


def _triangular(t, a, b, c):
    top = (b - c) * exp(a * t) - (b - a) * exp(c * t) + (c - a) * exp(b * t)
    return 2 * top / ((b - a) * (c - a) * (b - c) * t**2)


def _wishart(t, nu, a, b, c):
    argument = sympy.Matrix([[t[0], t[1] / 2], [t[1] / 2, t[2]]])
    return -nu / 2 * log((sympy.eye(2) - 2 * argument * sympy.Matrix([[a, b], [b, c]])).det())


def _one_factor(t, l1, l2, l3, p1, p2, p3):
    common = l1 * t[0] + l2 * t[1] + l3 * t[2]
    return (common**2 + p1 * t[0] ** 2 + p2 * t[1] ** 2 + p3 * t[2] ** 2) / 2


def _hypergeometric(n, marked, drawn):
    return sum(stirling(n, j) * ff(marked, j) * ff(drawn, j) / ff(50, j) for j in range(1, n + 1))


#: For each name: N, the domains, and the other arguments of `define`.
TEXTBOOK = {
    "noncentral_chi2": (
        2,
        {"nu": P, "lam": P},
        {"cgf": lambda t, nu, lam: lam * t / (1 - 2 * t) - nu / 2 * log(1 - 2 * t)},
    ),
    "skellam": (
        2,
        {"a": P, "b": P},
        {"cgf": lambda t, a, b: a * (exp(t) - 1) + b * (exp(-t) - 1)},
    ),
    "variance_gamma": (
        4,
        {"mu": R, "theta": R, "sigma": P, "nu": P},
        {
            "cgf": lambda t, mu, theta, sigma, nu: (
                mu * t - log(1 - theta * nu * t - sigma**2 * nu * t**2 / 2) / nu
            )
        },
    ),
    "delaporte": (
        3,
        {"lam": P, "a": P, "b": P},
        {"cgf": lambda t, lam, a, b: lam * (exp(t) - 1) - a * log(1 - b * (exp(t) - 1))},
    ),
    "triangle": (
        3,
        {"a": R, "b": R, "c": R},
        {"mgf": _triangular, "constraints": lambda a, b, c: [a < c, c < b]},
    ),
    "semicircle": (
        2,
        {"mu": R, "r": P},
        {"mgf": lambda t, mu, r: 2 * exp(mu * t) * besseli(1, r * t) / (r * t)},
    ),
    "two_shares": (
        2,
        {"a": P, "b": P, "c": P},
        {"dim": 2, "moment": lambda n, a, b, c: rf(a, n[0]) * rf(b, n[1]) / rf(a + b + c, sum(n))},
    ),
    "trinomial": (
        1,
        {"p": SHARE, "q": SHARE},
        {
            "dim": 2,
            "cgf": lambda t, p, q: 5 * log(1 - p - q + p * exp(t[0]) + q * exp(t[1])),
            "constraints": lambda p, q: [p + q < 1],
        },
    ),
    "bivariate_poisson": (
        2,
        {"a": P, "b": P, "c": P},
        {
            "dim": 2,
            "cgf": lambda t, a, b, c: (
                a * (exp(t[0]) - 1) + b * (exp(t[1]) - 1) + c * (exp(t[0] + t[1]) - 1)
            ),
        },
    ),
    "wishart": (
        2,
        {"nu": mt.Interval(1, closed=(False, False)), "a": P, "b": R, "c": P},
        {"dim": 3, "cgf": _wishart, "constraints": lambda nu, a, b, c: [b**2 < a * c]},
    ),
    "nig": (
        4,
        {"mu": R, "delta": P, "alpha": P, "beta": R},
        {
            "cgf": lambda t, mu, delta, alpha, beta: (
                mu * t + delta * (sqrt(alpha**2 - beta**2) - sqrt(alpha**2 - (beta + t) ** 2))
            ),
            "constraints": lambda mu, delta, alpha, beta: [beta < alpha, -alpha < beta],
        },
    ),
    "azzalini": (
        3,
        {"xi": R, "omega": P, "alpha": R},
        {
            "cgf": lambda t, xi, omega, alpha: (
                xi * t
                + omega**2 * t**2 / 2
                + log(1 + erf(alpha * omega * t / sqrt(2 + 2 * alpha**2)))
            )
        },
    ),
    "generalised_poisson": (
        2,
        {"theta": P, "lam": SHARE},
        {"cgf": lambda t, theta, lam: -theta * (LambertW(-lam * exp(t - lam)) / lam + 1)},
    ),
    "nakagami": (
        2,
        {"m": mt.Interval(0.5), "omega": P},
        {"of": "X**2", "cgf": lambda t, m, omega: -m * log(1 - omega * t / m), "support": P},
    ),
    "rice": (
        2,
        {"nu": P, "sigma": P},
        {
            "of": "X**2",
            "cgf": lambda t, nu, sigma: (
                nu**2 * t / (1 - 2 * sigma**2 * t) - log(1 - 2 * sigma**2 * t)
            ),
            "support": P,
        },
    ),
    "hypergeometric": (
        2,
        {"marked": DRAWS, "drawn": DRAWS},
        {"moment": _hypergeometric, "support": DRAWS},
    ),
    "hypergeometric_series": (
        2,
        {"marked": DRAWS, "drawn": DRAWS},
        {"mgf": lambda t, marked, drawn: hyper([-marked, -drawn], [-50], 1 - exp(t))},
    ),
    "one_factor": (
        2,
        {"l1": R, "l2": R, "l3": R, "p1": P, "p2": P, "p3": P},
        {"dim": 3, "cgf": _one_factor},
    ),
}
#: Those that are made of built-in families.
COMPOSED = {"mixture(product(bernoulli, k=4), k=2)": 3, "mixture(poisson, geometric)": 5}


@cache
def textbook(name):
    _, domains, arguments = TEXTBOOK[name]
    return mt.define(name, domains, **arguments)
