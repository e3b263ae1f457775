"""Probability papers, and the one on which a member lies straightest.

A paper spaces the levels by the quantiles of a standard distribution. Which one suits a member is
read from the member's own quantiles, so that a plugin's Weibull gets Weibull paper too.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from momentry.model.distribution import Distribution
from momentry.numeric.ndarrays import Array

#: A member is tried at so many levels, evenly spaced on the paper between these.
_POINTS, _LEVELS = 7, np.array([0.02, 0.98])
#: Steps or their ratios are equal if their logarithms differ by less than this.
_EQUAL = 1e-5


def _log_hazard(p: Array) -> Array:
    return np.asarray(np.log(_hazard(p)))


def _of_log_hazard(y: Array) -> Array:
    return _of_hazard(np.exp(y))


def _hazard(p: Array) -> Array:
    return np.asarray(-np.log1p(-p))


def _of_hazard(y: Array) -> Array:
    return np.asarray(-np.expm1(-y))


def _gumbel_variate(p: Array) -> Array:
    return np.asarray(-np.log(-np.log(p)))


def _of_gumbel_variate(y: Array) -> Array:
    return np.asarray(np.exp(-np.exp(-y)))


@dataclass(frozen=True)
class Paper:
    """Its names with values on a linear and on a logarithmic axis; and its map of the levels."""

    name: str
    log_name: str
    variate: Callable[[Array], Array]
    inverse: Callable[[Array], Array]

    @property
    def levels(self) -> Array:
        """Those at which a member is tried."""
        low, high = self.variate(_LEVELS)
        return self.inverse(np.linspace(low, high, _POINTS))

    def forward(self, p: Array) -> Array:
        """Finite at 0 and 1 too, which matplotlib asks for."""
        return self.variate(np.clip(p, 1e-300, 1 - 1e-16))

    @np.errstate(over="ignore")
    def backward(self, y: Array) -> Array:
        return self.inverse(np.asarray(y))


WEIBULL = Paper("smallest-extreme-value", "Weibull", _log_hazard, _of_log_hazard)
GUMBEL = Paper("Gumbel", "Fréchet", _gumbel_variate, _of_gumbel_variate)
NORMAL = Paper("normal", "log-normal", ndtri, ndtr)
_PAPERS = (
    NORMAL,
    WEIBULL,
    GUMBEL,
    Paper("logistic", "log-logistic", logit, expit),
    Paper("exponential", "Pareto", _hazard, _of_hazard),
)


class Suited(NamedTuple):
    paper: Paper
    #: Whether the values belong on a logarithmic axis.
    is_log: bool
    #: Whether the member is the paper's own distribution, up to a power of a shifted value.
    is_own: bool

    @property
    def is_of_maxima(self) -> bool:
        """Whether it is a law of extreme values."""
        return self.is_own and self.paper is GUMBEL


@np.errstate(all="ignore")
def paper_for(member: Distribution) -> Suited:
    """Its own if it has one, and else the straightest of normal, log-normal and Weibull paper.

    For a mixture it is that of the heaviest component.
    """
    parts = [pair for pair in member.components if pair[1].family.support[0].has_density]
    if not parts:
        return Suited(NORMAL, is_log=False, is_own=False)
    part = max(parts, key=lambda pair: pair[0])[1]
    x = part.ppf(np.array([paper.levels for paper in _PAPERS]))
    is_positive = part.family.support[0].ends[0] >= 0
    # On a straight line all steps are equal. A threshold or a shape such as the GEV's bends the
    # line, but leaves the steps in one ratio.
    steps, log_steps = np.log(np.diff(x)), np.log(np.diff(np.log(x * is_positive)))
    linear, log, bent = (
        np.nan_to_num(np.ptp(own, axis=1), nan=np.inf) for own in (steps, log_steps, np.diff(steps))
    )
    # Steps that shrink lead to an upper end, which is at home only among the laws of maxima.
    is_open = (steps[:, -1] > steps[:, 0] - _EQUAL) | [paper is GUMBEL for paper in _PAPERS]
    if len(own := np.flatnonzero((bent < _EQUAL) & is_open)):
        paper, is_linear = _PAPERS[own[0]], linear[own[0]] < _EQUAL
        is_log = log[own[0]] < _EQUAL or (paper is WEIBULL and not is_linear and x.min() > 0)
        return Suited(paper, is_log=bool(is_log), is_own=True)
    straightest = {
        Suited(NORMAL, is_log=False, is_own=False): linear[_PAPERS.index(NORMAL)],
        Suited(NORMAL, is_log=True, is_own=False): log[_PAPERS.index(NORMAL)],
        Suited(WEIBULL, is_log=True, is_own=False): log[_PAPERS.index(WEIBULL)],
    }
    return min(straightest, key=straightest.__getitem__)
