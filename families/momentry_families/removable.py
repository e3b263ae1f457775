"""Quotients that are 0/0 at 0, with derivatives that keep their digits near there."""

from collections.abc import Callable

import numpy as np
from scipy.special import factorial

from momentry.plugin import Array, differentiable

#: Below this size of the argument, a series of so many terms stands in for a closed form.
_SMALL, _ORDERS = 0.01, np.arange(8)


def _filled_in(
    series: Array,
    value: Callable[..., Array],
    slope: Callable[..., Array],
    bend: Callable[..., Array],
) -> Callable[[Array], Array]:
    """From the series at 0; and closed forms in u, those of derivatives also in the value y."""
    terms = [np.polyder(series[::-1], order)[::-1] for order in range(3)]

    def near_zero(order: int, u: Array, closed: Array) -> Array:
        found, small = np.array(closed), np.abs(u) < _SMALL
        if small.any():
            powers = np.vander(np.asarray(u)[small], len(terms[order]), increasing=True)
            found[small] = powers @ terms[order]
        return found

    @differentiable(
        {
            (0,): lambda y, u: near_zero(1, u, slope(y, u)),
            (0, 0): lambda y, u: near_zero(2, u, bend(y, u)),
        }
    )
    def quotient(u: Array) -> Array:
        return near_zero(0, u, value(np.asarray(u, float)))

    return quotient


#: log(1 + u)/u.
log_quotient = _filled_in(
    (-1.0) ** _ORDERS / (_ORDERS + 1),
    lambda u: np.log1p(u) / u,
    lambda y, u: (1 / (1 + u) - y) / u,
    lambda y, u: (2 * (y - 1 / (1 + u)) / u - (1 + u) ** -2) / u,
)

#: (eᵘ − 1 − u)/u².
exp_remainder = _filled_in(
    1 / factorial(_ORDERS + 2),
    lambda u: (np.expm1(u) - u) / u**2,
    lambda y, u: y + (1 - 2 * y) / u,
    lambda y, u: y + (1 - 4 * y) / u + 3 * (2 * y - 1) / u**2,
)
