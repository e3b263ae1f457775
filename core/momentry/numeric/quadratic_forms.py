"""The law of a positive quadratic form in Gaussian variables."""

import numpy as np
from scipy.special import ndtr

from momentry.numeric.ndarrays import Array

_NEWTON_STEPS = 8


def weighted_chi_squared_tail(weights: Array, x: Array) -> Array:
    """P(Σ wⱼZⱼ² > x), with the weights along a last axis, to within about a tenth of itself.

    This is the saddlepoint approximation in Barndorff-Nielsen's form (Kuonen, 1999).

    >>> weighted_chi_squared_tail(np.ones(4), np.array(9.488)).round(3)
    np.float64(0.05)
    """
    top, mean = weights.max(axis=-1), weights.sum(axis=-1)
    # At the mean itself, the formula is 0/0.
    x = np.where(np.abs(x / mean - 1) < 1e-4, mean * (1 + 1e-4), np.maximum(x, 1e-12 * mean))
    w, x = weights.clip(0) / top[..., None], x / top
    # Newton's method on 1/K′, which is nearly linear, in the distance 1 − 2t from the pole.
    gap = 1 / x
    for _ in range(_NEWTON_STEPS):
        terms = w / (1 - w + w * gap[..., None])
        slope, bend = terms.sum(axis=-1), np.vecdot(terms, terms)
        gap = gap + slope * (slope / x - 1) / bend
    cgf = -np.log(1 - w + w * gap[..., None]).sum(axis=-1) / 2
    root = np.sign(1 - gap) * np.sqrt((1 - gap) * x - 2 * cgf)
    return np.asarray(ndtr(-root - np.log((1 - gap) * np.sqrt(bend / 2) / root) / root))
