"""Where a single density piles up on one value, so that its likelihood has no maximum."""

import numpy as np

from momentry.estimate.general.likelihood import Likelihood
from momentry.numeric.ndarrays import Array

#: A density towers over a value if, at that height, it would put this mass in the gap beside it.
_MASS = 1e4


class Towers:
    """For one component in one column. Its tails may be too heavy for quartiles to show this."""

    def __init__(self, likelihood: Likelihood) -> None:
        self._likelihood, x = likelihood, likelihood.records.x
        low, high = likelihood.family.support[0].ends
        # The ends count as neighbours, since a density may rightly have a pole there.
        gaps = np.diff(np.concatenate([[low], x, [high]]))
        gaps[gaps <= 0] = np.inf
        nearest = np.minimum(gaps[:-1], gaps[1:])
        self._log_gaps = np.where(nearest < np.inf, np.log(nearest), -np.inf)

    def __call__(self, theta: Array) -> Array:
        """For each lane, whether it towers over some value."""
        with np.errstate(all="ignore"):
            logs = self._likelihood.terms(theta, np.zeros((1, 1)))[:, 0]
            return np.asarray((logs + self._log_gaps > np.log(_MASS)).any(axis=1))
