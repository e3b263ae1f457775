"""Guards for quantiles that scipy finds by iteration, which can fail without a sign.

Its beta with the shapes ½ and 3 is wrong in the first digit at 10⁻⁸, and its inverse Gaussian by
orders of magnitude further out. A quantile that is left as nan is found from the family's tails.
"""

import numpy as np

from momentry.plugin import Array

#: A quantile is confirmed if it misses by no more than this share of the smaller tail.
_MISSED = 1e-11
_ROUNDING = 4 * np.finfo(float).eps
#: A level this near 0 or 1 is not handed to scipy.stats.
_FAR = 1e-7


def confirmed(x: Array, reached: Array, q: Array) -> Array:
    """The quantiles x, or nan where the level ``reached`` at one is not the q that was asked."""
    allowed = _MISSED * np.minimum(q, 1 - q) + _ROUNDING * q
    return np.where(np.abs(reached - q) <= allowed, x, np.nan)


def central(q: Array) -> Array:
    """The levels, with nan for those far in a tail."""
    return np.where(np.abs(q - 0.5) < 0.5 - _FAR, q, np.nan)
