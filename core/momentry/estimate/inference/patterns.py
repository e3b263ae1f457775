"""Whether latent classes explain how often each pattern of answers was seen."""

import math

import numpy as np
from scipy.special import chdtrc

from momentry.data.samples.sample import Sample
from momentry.estimate.inference.goodness import Test
from momentry.model.distribution import Distribution

#: The χ² law is trusted from so many rows for each possible pattern, on average; and if no pattern
#: that was seen expects fewer than this, since one such row would decide the test alone.
_ROWS_PER_PATTERN, _LEAST_EXPECTED = 5, 0.01


def against_patterns(member: Distribution, data: Sample, parameters: int) -> Test | None:
    """Pearson's test, where the rows are complete and many beside the possible patterns."""
    rows, sizes = data.records, [support.size or math.inf for support in member.family.support]
    patterns = math.prod(map(float, sizes))
    if (
        data.incomplete
        or data.fractional
        or not parameters + 1 < patterns <= rows.count / _ROWS_PER_PATTERN
    ):
        return None
    expected = rows.count * member.pdf(rows.x)
    if expected.min() < _LEAST_EXPECTED:
        return None
    statistic = max(float(np.sum(rows.frequencies**2 / expected)) - rows.count, 0.0)
    df = int(patterns) - 1 - parameters
    return Test("chi-squared", statistic, df, float(chdtrc(df, statistic)))
