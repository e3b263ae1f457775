"""The textbook families in several columns: as a user defines them, and as scipy has them."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, stats
from scipy.special import gammaln, logsumexp

import momentry as mt
from textbook_cases import TEXTBOOK


def _shares(x, a, b, c):
    u, v = x[..., 0], x[..., 1]
    logs = (a - 1) * np.log(u) + (b - 1) * np.log(v) + (c - 1) * np.log(1 - u - v)
    return logs + gammaln(a + b + c) - gammaln(a) - gammaln(b) - gammaln(c)


def wishart_logpdf(x, nu, a, b, c):
    u, v, w = x.T
    volume = a * c - b**2
    logs = (nu - 3) * np.log(u * w - v**2) - (c * u - 2 * b * v + a * w) / volume
    constant = gammaln(nu / 2) + gammaln(nu / 2 - 0.5) + np.log(np.pi) / 2
    return (logs - nu * np.log(4 * volume)) / 2 - constant


@cache
def defined(name, generator=True):
    _, domains, arguments = TEXTBOOK[name]
    kept = {k: v for k, v in arguments.items() if generator or k not in ("cgf", "moment")}
    logpdf = {"two_shares": _shares, "wishart": wishart_logpdf}.get(name)
    return mt.define(name, domains, logpdf=logpdf, **kept)


def paired_poisson(x, a, b, c):
    common = np.arange(x.min(axis=1).max() + 1)[:, None]
    logs = stats.poisson.logpmf(common, c) + stats.poisson.logpmf(x[:, 0] - common, a)
    return logsumexp(logs + stats.poisson.logpmf(x[:, 1] - common, b), axis=0)


def _completed(x, total):
    return np.column_stack([x, total - x.sum(axis=1)])


def _scipy_wishart(x, nu, a, b, c):
    return stats.wishart.logpdf(x.T[[[0, 1], [1, 2]]], nu, [[a, b], [b, c]])


class Case(NamedTuple):
    logpdf: Any
    draw: Any
    members: tuple


CASES = {
    "two_shares": Case(
        lambda x, *alpha: stats.dirichlet.logpdf(_completed(x, 1).T, alpha),
        lambda rng, n, *alpha: rng.dirichlet(alpha, n)[:, :2],
        ((2, 9, 4), (12, 3, 0.8)),
    ),
    "trinomial": Case(
        lambda x, p, q: stats.multinomial.logpmf(_completed(x, 5), 5, [p, q, 1 - p - q]),
        lambda rng, n, p, q: rng.multinomial(5, [p, q, 1 - p - q], n)[:, :2],
        ((0.15, 0.6), (0.65, 0.2)),
    ),
    "bivariate_poisson": Case(
        paired_poisson,
        lambda rng, n, a, b, c: rng.poisson([a, b], (n, 2)) + rng.poisson(c, (n, 1)),
        ((1, 2, 1.5), (8, 3, 5)),
    ),
    "wishart": Case(
        _scipy_wishart,
        lambda rng, n, nu, a, b, c: stats.wishart.rvs(nu, [[a, b], [b, c]], n, rng)[
            :, [0, 0, 1], [0, 1, 1]
        ],
        ((5, 1, 0.5, 2), (12, 3, -1, 1)),
    ),
}


def drawn(name, k, n, seed):
    """So many rows from each of k members."""
    rng, case = np.random.default_rng(seed), CASES[name]
    return np.vstack([case.draw(rng, n, *member) for member in case.members[:k]])


def height(name, x, numbers):
    """By scipy, at a member's numbers in the family's order; −inf outside the domain."""
    case = CASES[name]
    size = len(case.members[0])
    weights = [1] if len(numbers) == size else [numbers[0], 1 - numbers[0]]
    members = np.reshape(numbers[len(weights) - 1 :], (-1, size))
    try:
        with np.errstate(all="ignore"):
            terms = [
                np.log(w) + case.logpdf(x, *own) for w, own in zip(weights, members, strict=True)
            ]
    except ValueError:
        return -np.inf
    return np.nan_to_num(logsumexp(terms, axis=0).sum(), nan=-np.inf)


def climbed(name, k, x):
    """The height that Nelder and Mead's method reaches from the true parameters."""
    truth = np.ravel(CASES[name].members[:k])
    start = np.append([0.5] * (k - 1), truth)
    options = {"maxfev": 600, "fatol": 1e-5, "xatol": 1e-3, "adaptive": True}
    return -optimize.minimize(
        lambda p: -height(name, x, p), start, method="Nelder-Mead", options=options
    ).fun
