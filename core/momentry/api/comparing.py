"""Testing a family against a larger one."""

import numbers
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from momentry import limits, progress
from momentry.api.families import family as find_family
from momentry.api.fitting import prepared, reusable
from momentry.choice.candidates import require_comparable
from momentry.choice.label_columns import levels_from_data
from momentry.data.samples.circumstances import Circumstances
from momentry.data.samples.covariate_columns import Wanted, wanted_from
from momentry.data.samples.sample import Sample
from momentry.errors import DataError, FamilyError
from momentry.estimate.batched.likelihood_ratio import Ratios, likelihood_ratios
from momentry.estimate.engine import Data, Request
from momentry.estimate.expected_effects import ratio_effect
from momentry.estimate.fitter import columns_expected, estimate, in_dimension
from momentry.estimate.linked.linked_ratios import follows_chi_squared, linked_ratios
from momentry.estimate.outcome import Estimate
from momentry.model.family import Family
from momentry.model.regression import Regression
from momentry.report.comparison import Comparison
from momentry.report.examination import fit_of
from momentry.wording import listed


def compare(
    smaller: str | Family,
    larger: str | Family,
    data: Any,
    *,
    resamples: int = 999,
    seed: int = 0,
    weights: Any = None,
    columns: str | Sequence[str] = (),
    covariates: Any = None,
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
    covariates
        A pair, for the smaller and the larger, of what `fit` takes. One alone is for both of two
        families, each with the parameters that it has; or, if they are the same, for the larger.
    resamples, seed
        How many samples are drawn, and with which seed.
    **observed
        ``event``, ``truncated``, ``exposure``, ``errors``, ``known``, ``rounded``, ``factors``
        and ``sampling_weights``, as for `fit`; ``missing="drop"``; and what describes a file, such
        as ``separator``.

    Returns
    -------
    Comparison
        With the ``p_value``, the ``statistic`` and both fits.

    Examples
    --------
    >>> compare("poisson", "negative_binomial", [0, 0, 1, 2, 9, 14, 30], resamples=99).p_value
    0.01
    """
    pair = [find_family(smaller), find_family(larger)]
    wanted = wanted_by(pair, covariates)
    how = Circumstances(**observed, covariates=wanted[0] | wanted[1])
    given = prepared(data, weights, columns, columns_expected(pair[0]), how, pair)
    return compared(pair, given, how, resamples, seed, wanted)


def wanted_by(pair: Sequence[Family], covariates: Any) -> list[Wanted]:
    """The covariates of the smaller and of the larger."""
    if not isinstance(covariates, tuple | list) or len(covariates) != 2:
        if pair[0] != pair[1]:
            return _shared_out(pair, wanted_from(covariates))
        covariates = None, covariates
    return list(map(wanted_from, covariates))


def _shared_out(pair: Sequence[Family], wanted: Wanted) -> list[Wanted]:
    """Each takes the parameters that it has. One that neither has is left for both to refuse."""

    def has(family: Family, name: str) -> bool:
        return any(f"{own}_".startswith(f"{name}_") for own in family.names)

    return [
        replace(
            wanted,
            links={n: x for n, x in wanted.links.items() if has(own, n) or not has(other, n)},
        )
        for own, other in (pair, pair[::-1])
    ]


def compared(
    pair: Sequence[Family],
    data: Any,
    how: Circumstances,
    resamples: int,
    seed: int,
    wanted: Sequence[Wanted],
) -> Comparison:
    """`compare`, for data that hold their circumstances already, with the covariates of both."""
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
        smaller, larger = fits = [
            estimate(family, _depending_on(own, given), Request())
            for family, own in zip(families, wanted, strict=True)
        ]
        by_law = follows_chi_squared(smaller, larger)
        _require_testable(smaller, larger, draws=not by_law)
        if by_law:
            gain = (larger.log_likelihood or 0) - (smaller.log_likelihood or 0)
            ratios = Ratios(0 if larger.collapsed else 2 * gain, np.empty(0))
        else:
            find = linked_ratios if how.wanted.columns else likelihood_ratios
            ratios = find(fits, resamples, seed, estimate)
    effect = ratio_effect(smaller, larger, given) if smaller.design else None
    return Comparison(
        smaller=fit_of(smaller),
        larger=fit_of(larger),
        statistic=ratios.observed / (effect or 1),
        design_effect=effect,
        resampled=ratios.resampled,
        df=larger.df - smaller.df if by_law else None,
    )


def _depending_on(wanted: Wanted, data: Data) -> Data:
    """Both fits keep all the covariates, so that they are of the same rows."""
    if not isinstance(data, Sample) or not data.covariates:
        return data
    return data.with_covariates(replace(data.covariates, wanted=wanted.links))


def _covariates_of(fit: Estimate) -> set[str]:
    return {*fit.family.covariate_of.values()} if isinstance(fit.family, Regression) else set()


def _require_testable(smaller: Estimate, larger: Estimate, draws: bool) -> None:
    if lacking := sorted(map(repr, _covariates_of(smaller) - _covariates_of(larger))):
        raise FamilyError(
            f"the larger must have all the covariates of the smaller, and {larger.family.brief} "
            f"lacks {listed(lacking)}. Give them to its parameters too: "
            f"{', '.join(larger.family.unlinked.domains)}"
        )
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
    if draws and (smaller.n or 0) * smaller.family.dim > limits.COMPARED_VALUES:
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
