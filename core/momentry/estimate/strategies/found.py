"""What the general strategy's two routes, by likelihood and by moments, both give."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from momentry.estimate.general.placement import Shapes
from momentry.estimate.general.widths import Judge
from momentry.estimate.outcome import Flaws, Rival
from momentry.model.family import Family
from momentry.numeric.ndarrays import Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Found:
    """A member in working units. ``refit`` takes lanes of frequencies to the members they give."""

    z: Array
    theta: Array
    method: str
    errors: Array
    correlations: Array
    flaws: Flaws
    refit: Callable[[Array], Array]
    rivals: tuple[Rival, ...] = ()
    #: The log-likelihood of the working sample, if it is known to be accurate.
    value: float | None = None


def with_components(flaws: Flaws, judge: Judge, family: Family, theta: Array) -> Flaws:
    """With the flaws of the components added."""
    with np.errstate(all="ignore"):
        standing = judge.standing(Shapes.of(family, theta[None]))
    return replace(flaws, **standing.positions())
