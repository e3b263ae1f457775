"""The least values of whole parameters at which every row stays possible."""

from dataclasses import replace

import numpy as np

from momentry.estimate.general.likelihood import Likelihood
from momentry.numeric.ndarrays import Array
from momentry.numeric.newton import Bounds

#: On a wall a formula may give the slope of its impossible side, which would hold a climb there.
#: So the bound lies inside, by this share of the wall's value and by at most this much.
_SHARE, _MOST = 1e-8, 1e-3


def bounds_with_walls(likelihood: Likelihood, z: Array) -> Bounds:
    """A whole parameter is bounded by the least value at which every row stays possible."""
    coordinates = likelihood.coordinates
    low, theta = coordinates.bounds.low.copy(), coordinates.parameters(z)
    for j in np.flatnonzero(coordinates.whole & ~coordinates.linear):
        domain = likelihood.family.entry_domains[j]
        bad, good = max(getattr(domain, "low", -np.inf), -1e15), np.ceil(theta[j])
        while 1 < good - bad < np.inf and good < 1e15:
            tried = np.tile(theta, (17, 1))
            tried[:, j] = np.floor(np.linspace(bad, good, 17))
            with np.errstate(all="ignore"):
                fine = np.isfinite(likelihood.value(coordinates.of(tried))) & (tried[:, j] > bad)
            first = int(fine.argmax()) if fine.any() else 16
            bad, good = tried[first - 1, j], tried[first, j]
        inside = good + min(_SHARE * abs(good), _MOST)
        low[j] = min(z[j], coordinates.of(np.where(np.arange(len(z)) == j, inside, theta))[j])
    return replace(coordinates.bounds, low=low)
