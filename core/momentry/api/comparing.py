"""Testing a family against a larger one."""

import numbers
from collections.abc import Sequence
from typing import Any

from momentry import limits, progress
from momentry.api.families import family as find_family
from momentry.api.fitting import prepared, reusable
from momentry.choice.candidates import require_comparable
from momentry.choice.label_columns import levels_from_data
from momentry.data.samples.circumstances import Circumstances
from momentry.errors import DataError, FamilyError
from momentry.estimate.batched.likelihood_ratio import likelihood_ratios
from momentry.estimate.engine import Request
from momentry.estimate.expected_effects import ratio_effect
from momentry.estimate.fitter import columns_expected, estimate, in_dimension
from momentry.estimate.outcome import Estimate
from momentry.model.family import Family
from momentry.report.comparison import Comparison
from momentry.report.examination import fit_of


def compare(
    smaller: str | Family,
    larger: str | Family,
    data: Any,
    *,
    resamples: int = 999,
    seed: int = 0,
    weights: Any = None,
    columns: str | Sequence[str] = (),
    **observed: Any,
) -> Comparison:
    """Test whether the larger family fits better than chance would make it.

    Both are fitted to the data, and to samples drawn from the fit of the smaller. So the test holds
    where the χ² law does not: for a number of components, or a parameter on a boundary.

    Parameters
    ----------
    smaller, larger
        Families or their specifications. The larger has more free parameters.
    data, weights, columns
        As for `fit`.
    resamples, seed
        How many samples are drawn, and with which seed.
    **observed
        ``event``, ``truncated``, ``exposure``, ``errors``, ``known``, ``rounded`` and
        ``sampling_weights``, as for `fit`; ``missing="drop"``; and what describes a file, such as
        ``separator``.

    Returns
    -------
    Comparison
        With the ``p_value``, the ``statistic`` and both fits.

    Examples
    --------
    >>> compare("poisson", "negative_binomial", [0, 0, 1, 2, 9, 14, 30], resamples=99).p_value
    0.01
    """
    pair, how = [find_family(smaller), find_family(larger)], Circumstances(**observed)
    given = prepared(data, weights, columns, columns_expected(pair[0]), how, pair)
    return compared(pair, given, how, resamples, seed)


def compared(
    pair: Sequence[Family], data: Any, how: Circumstances, resamples: int, seed: int
) -> Comparison:
    """`compare`, for data that hold their circumstances already."""
    resamples = limits.whole_number("resamples", resamples, 1, limits.RESAMPLES, DataError)
    if not isinstance(seed, numbers.Integral) or seed < 0:
        raise DataError(f"the seed must be a whole number, 0 or more, got {seed!r}")
    pair, given = levels_from_data(pair, prepared(data))
    if (given := reusable(given)).incomplete:
        raise DataError(
            'a comparison draws complete rows, so it needs missing="drop". `select` ranks families '
            "on rows with missing cells"
        )
    families = [how.family(in_dimension(family, given.dim)) for family in pair]
    require_comparable(families, given, whole=False)
    with progress.watched():
        smaller, larger = fits = [estimate(family, given, Request()) for family in families]
        _require_testable(smaller, larger)
        ratios = likelihood_ratios(fits, resamples, seed, estimate)
    effect = ratio_effect(smaller, larger, given) if smaller.design else None
    return Comparison(
        smaller=fit_of(smaller),
        larger=fit_of(larger),
        statistic=ratios.observed / (effect or 1),
        design_effect=effect,
        resampled=ratios.resampled,
    )


def _require_testable(smaller: Estimate, larger: Estimate) -> None:
    if larger.df <= smaller.df:
        raise FamilyError(
            f"the second family must be the larger, and {larger.family} has {larger.df} free "
            f"parameters to the {smaller.df} of {smaller.family}. `select` ranks any families"
        )
    if smaller.fractional and not smaller.design:
        raise DataError(
            "a comparison draws as many rows as were seen, so weights must be whole. If they are "
            "a survey's, give them as sampling_weights (--sampling-weights)"
        )
    if (smaller.n or 0) * smaller.family.dim > limits.COMPARED_VALUES:
        raise DataError(
            f"a comparison draws as many values as were seen, and the limit is "
            f"{limits.COMPARED_VALUES:,}. `select` ranks families on any number"
        )
    # Among distinct values a degenerate component is chance, which resamples meet as often.
    # On ties it is not.
    sample = smaller.sample
    distinct = sample is not None and sample.exact and len(sample.records) == smaller.n
    for own in (smaller, larger):
        if own.log_likelihood is None or (own.collapsed and not (own is larger and distinct)):
            raise DataError(
                f"{own.family} has no regular maximum of its likelihood on these data, so there "
                "is no ratio to test. If values are tied, say how they were rounded"
            )
