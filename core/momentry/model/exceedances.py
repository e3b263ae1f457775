"""Quantiles and means of the values above a threshold, such as losses over a deductible.

Only upper tails are used, as the share above the threshold may be too small to take from 1.
"""

import numpy as np

from momentry.model.density.partial_means import tail_means
from momentry.model.distribution import Distribution
from momentry.numeric.adaptive_rule import integrals

#: The area under a tail starts as panels, each this many times as long as the last.
_PANELS = np.append(0, 8.0 ** np.arange(-12, 1))


def quantile_above(threshold: float, q: float, member: Distribution) -> float:
    return float(np.maximum(threshold, member.isf((1 - q) * member.sf(threshold))))


def tail_mean_above(threshold: float, q: float, member: Distribution) -> float:
    x = np.array([quantile_above(threshold, q, member)])
    share = np.array([(1 - q) * member.sf(threshold)])
    return float(tail_means(member.family, member.params, x, share, 1 - share)[0])


def limited_mean_above(threshold: float, limit: float, member: Distribution) -> float:
    if not threshold < limit < np.inf:
        return limit if limit <= threshold else tail_mean_above(threshold, 0, member)
    edges, start = threshold + (limit - threshold) * _PANELS, member.logsf(threshold)
    groups = np.zeros(len(edges) - 1, dtype=int)
    areas = integrals(lambda x: np.exp(member.logsf(x) - start), edges, groups, False)
    return threshold + float(areas.sum())
