"""Both tails of the gamma and beta integrals, in logs and with derivatives in every argument.

scipy gives the tails until they underflow, except the gamma's lower one at a large shape. There,
and for derivatives, the tail away from the peak is an integral of a falling, log-concave function,
which a Gauss rule takes to rounding.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy import special

from momentry.numeric.jets import REWRITES, Jet, as_array, value_of
from momentry.numeric.log_terms import log_binomial, log_complement, log_poisson
from momentry.numeric.ndarrays import Array

Tails = tuple[Array, Array]

_NODES = 96
#: An integral ends where its integrand has fallen by this many natural logarithms.
_DEPTH = 42.0
_BISECTIONS = 12
#: A smaller probability from scipy has lost digits to underflow.
_LEAST_TRUSTED = 1e-280
#: Above this shape, and so many deviations below it, scipy's series for the incomplete gamma may
#: stop before it has converged. At a shape of 10⁸ it then misses a third of the lower tail.
_LARGE_SHAPE, _SERIES_DEVIATIONS = 1e5, 4.0
#: With both shapes above this, the incomplete beta of scipy 1.13 can be wrong in its fifth digit.
_HUGE_SHAPE = 1e9
#: Up to this probability, its complement loses at most one digit in a subtraction.
_MOSTLY = 0.9
#: An argument this near 0 loses three digits when it is measured from 1.
_NEAR_END = 1e-3


@cache
def _rule() -> tuple[Array, Array]:
    """Gauss–Legendre on [0, 1], in the square root of the variable so that nodes crowd near 0."""
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    return ((nodes + 1) / 2) ** 2, weights * (nodes + 1) / 2


def _log_integral(exponent: Callable[..., Any], side: Array, *arguments: Any) -> Any:
    """log ∫ exp(exponent(side·u, *arguments)) du over u > 0, where the exponent falls from 0."""
    plain = list(map(value_of, arguments))
    low, high = np.full(side.shape, -64.0), np.full(side.shape, 32.0)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        short = exponent(side * np.exp(middle), *plain) > -_DEPTH
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    nodes, weights = (part.reshape(-1, *(1,) * side.ndim) for part in _rule())
    heights = np.exp(exponent(side * np.exp(high) * nodes, *arguments))
    return high + np.log((weights * heights).sum(axis=0))


def _completed(
    below: Array,
    above: Array,
    at_end: Array,
    upper: Array,
    outer: Callable[..., Any],
    *arguments: Any,
) -> Tails:
    """From scipy's tails, which are nan where they are not known.

    ``outer(side, *arguments)`` is the log of the tail away from the peak: the ``upper`` where true.
    A tail of 0 is exact ``at_end`` of the support, where most nodes of a quadrature may lie.
    """
    least = np.minimum(below, above)
    wanted = ~((least > _LEAST_TRUSTED) | (at_end & (least == 0)))
    logs = [
        np.where(tail < 0.5, np.log(tail), np.log1p(-other))
        for tail, other in ((below, above), (above, below))
    ]

    def integrated(upper: Array, *arguments: Any) -> list[Any]:
        far = outer(np.where(upper, 1.0, -1.0), *arguments)
        # At an end of the support the tail is empty, for every member nearby.
        far = np.where(np.isfinite(far), far, -np.inf)
        near = log_complement(far)
        return [np.where(upper, near, far), np.where(upper, far, near)]

    if Jet in map(type, arguments):
        jets: list[Any] = [
            Jet(np.where(wanted, tail.value, log), tail.first, tail.second)
            for log, tail in zip(logs, integrated(upper, *arguments), strict=True)
        ]
        return jets[0], jets[1]
    if wanted.any():
        own = (np.broadcast_to(array, wanted.shape)[wanted] for array in (upper, *arguments))
        logs[0][wanted], logs[1][wanted] = integrated(*own)
    return logs[0], logs[1]


def _has_large(shape: Array | float) -> bool:
    large = value_of(shape) > _LARGE_SHAPE
    return bool(large.any() if isinstance(large, np.ndarray) else large)


def gamma_tail(shape: Array | float, x: Array | float, upper: bool = False) -> Array:
    """One regularised incomplete gamma function: as scipy's, but right at large shapes too.

    Parameters
    ----------
    shape, x
        The shape and the argument.
    upper
        Whether it is Q(shape, x) = 1 − P, or P.

    Returns
    -------
    numpy.ndarray

    Examples
    --------
    >>> f"{gamma_tail(1e12, 1e12 - 4.6e6):.3e}"
    '2.112e-06'
    """
    if _has_large(shape):
        return as_array(np.exp(log_gamma_tails(shape, x)[upper]))
    return as_array((special.gammaincc if upper else special.gammainc)(shape, x))


def log_gamma_tails(shape: Array | float, x: Array | float) -> Tails:
    """The logs of P(shape, x) and of Q = 1 − P, the regularised incomplete gamma functions.

    Parameters
    ----------
    shape, x
        The shape and the argument.

    Returns
    -------
    tuple of numpy.ndarray

    Examples
    --------
    >>> [round(float(tail), 6) for tail in log_gamma_tails(1.0, 2000.0)]
    [-0.0, -2000.0]
    """
    a, y = value_of(shape), value_of(x)

    def outer(side: Array, shape: Any, x: Any) -> Any:
        integral = _log_integral(lambda v, a, x: a * v - x * np.expm1(v), side, shape, x)
        return log_poisson(shape, x) + np.log(shape) + integral

    with np.errstate(all="ignore"):
        trusted = y
        if _has_large(a):
            far_below = y < a - _SERIES_DEVIATIONS * np.sqrt(a)
            trusted = np.where((a > _LARGE_SHAPE) & far_below, np.nan, y)
        below, above = special.gammainc(a, trusted), special.gammaincc(a, trusted)
        return _completed(below, above, np.asarray(y == 0), np.asarray(y > a), outer, shape, x)


def _log_blend(v: Array, p: Any, q: Any) -> Any:
    """log(q + p·eᵛ), for q = 1 − p."""
    near = np.log1p(p * np.expm1(np.clip(v, -1, 1)))
    return np.where(np.abs(v) < 1, near, np.logaddexp(np.log(q), np.log(p) + v))


def log_beta_tails(a: Array, b: Array, p: Array, q: Array) -> Tails:
    """The logs of the regularised incomplete beta function I_p(a, b) and of 1 − I.

    Parameters
    ----------
    a, b
        The shapes.
    p, q
        The argument, and 1 − p, which the caller may know to more digits than a subtraction gives.

    Returns
    -------
    tuple of numpy.ndarray
    """
    first, second, x, y = map(value_of, (a, b, p, q))
    upper = np.asarray(x * second > y * first)

    def exponent(v: Array, a: Any, b: Any, p: Any, q: Any) -> Any:
        return -a * _log_blend(-v, q, p) - b * _log_blend(v, p, q)

    def outer(side: Array, a: Any, b: Any, p: Any, q: Any) -> Any:
        integral = _log_integral(exponent, side, a, b, p, q)
        return log_binomial(a, b, p, q) + np.log(a * b / (a + b)) + integral

    with np.errstate(all="ignore"):
        left = x < y
        nearer = np.where(left, first, second), np.where(left, second, first), np.minimum(x, y)
        own = np.where(np.minimum(first, second) > _HUGE_SHAPE, np.nan, special.betainc(*nearer))
        # Where 1 − I loses digits, it is the function itself from the other end. The complement's
        # own function is far slower, and is needed only if the argument is too near that end.
        rest, small = np.array(1 - own), own > _MOSTLY
        mirrored = nearer[1], nearer[0], np.maximum(x, y)
        for function, arguments, marks in (
            (special.betainc, mirrored, small & (nearer[2] > _NEAR_END)),
            (special.betaincc, nearer, small & ~(nearer[2] > _NEAR_END)),
        ):
            rest[marks] = function(*(np.broadcast_to(v, marks.shape)[marks] for v in arguments))
        below, above = np.where(left, own, rest), np.where(left, rest, own)
        return _completed(below, above, nearer[2] == 0, upper, outer, a, b, p, q)


REWRITES |= {
    special.gammainc: lambda a, x: np.exp(log_gamma_tails(a, x)[0]),
    special.gammaincc: lambda a, x: np.exp(log_gamma_tails(a, x)[1]),
    special.betainc: lambda a, b, p: np.exp(log_beta_tails(a, b, p, 1 - p)[0]),
    special.betaincc: lambda a, b, p: np.exp(log_beta_tails(a, b, p, 1 - p)[1]),
    special.beta: lambda a, b: np.exp(special.betaln(a, b)),
    special.poch: lambda a, n: special.gamma(a + n) / special.gamma(a),
    special.binom: lambda n, k: np.exp(-special.betaln(k + 1, n - k + 1)) / (n + 1),
}
