"""The one way from data to an `Estimate`: through the first strategy that suits the family."""

from dataclasses import replace
from functools import lru_cache

from momentry import progress
from momentry.data.samples.sample import Sample
from momentry.errors import DataError
from momentry.estimate import policy
from momentry.estimate.outcome import Estimate
from momentry.estimate.strategies.by_parts import FactorByFactor, ThroughPreimage, with_parts
from momentry.estimate.strategies.general import General
from momentry.estimate.strategies.latent_classes import LatentClasses
from momentry.estimate.strategies.over_seen_cells import OverSeenCells
from momentry.estimate.strategies.strategy import Data, Request, Strategy
from momentry.estimate.strategies.through_projections import ThroughProjections
from momentry.estimate.strategies.through_transform import ThroughTransform
from momentry.estimate.strategies.under_structure import UnderStructure
from momentry.estimate.units import row_weight
from momentry.model.family import Family

STRATEGIES: tuple[Strategy, ...] = (
    ThroughPreimage(),
    LatentClasses(),
    FactorByFactor(),
    OverSeenCells(),
    ThroughTransform(),
    UnderStructure(),
    ThroughProjections(),
    General(),
)

#: A rival that ends within this of a maximum already listed, in log-likelihood, may be the same.
_SAME_VALUE = 1e-2
#: It is the same if no parameter differs by more than this share of a standard error.
_SAME_PLACE = 0.1


def estimate(family: Family, data: Data, request: Request) -> Estimate:
    family = in_dimension(family, data.dim)
    if isinstance(data, Sample):
        family, data = data.pinned(family)
    strategy = next(strategy for strategy in STRATEGIES if strategy.suits(family, data))
    progress.note("fitting %s (%s)", family, type(strategy).__name__)
    return strategy.estimate(family, data, request, estimate)


def alternatives(best: Estimate) -> list[Estimate]:
    """The other regular maxima that the search came near, each climbed to its top; best first."""
    found: list[Estimate] = []
    for i, (_, part) in enumerate(best.parts):
        for other in alternatives(part):
            swapped = [other if j == i else own for j, (_, own) in enumerate(best.parts)]
            found.append(with_parts(best, swapped))
    for rival in best.rivals if best.sample and best.method == "likelihood" else ():
        assert best.sample
        other = estimate(best.family, best.sample, Request(start=rival.params))
        flaws = other.flaws
        regular = flaws.converged and not flaws.collapsed and not flaws.redundant
        if regular and other.method == best.method:
            other = replace(other, notes=best.notes)
            found += [other] * (not any(_same(other, known) for known in (best, *found)))
    found.sort(key=lambda other: -(other.log_likelihood or 0))
    # The best one without a small class is kept in any case, as the warning about those promises.
    balanced = next((other for other in found if not other.flaws.small), None)
    return [other for i, other in enumerate(found) if i < policy.ALTERNATIVES or other is balanced]


def _same(a: Estimate, b: Estimate) -> bool:
    """Small fractional weights shrink log-likelihoods and swell errors, which is undone here."""
    weight = row_weight(a.sample.records) if a.sample and a.fractional else 1.0
    if abs((a.log_likelihood or 0) - (b.log_likelihood or 0)) > _SAME_VALUE * weight:
        return False
    family = a.family
    gaps = abs(family.pack(a.params) - family.pack(b.params))
    return not (gaps > _SAME_PLACE * weight**0.5 * family.pack(a.stderr)).any()


@lru_cache(maxsize=128)
def in_dimension(family: Family, dim: int) -> Family:
    """The family itself, or its version for this many columns where it left the dimension out."""
    if family.dim == dim:
        return family
    if family.dim == 1 and (wide := family.in_dimension(dim)) is not None:
        return wide
    raise DataError(
        f"{family} takes {family.dim} column{'s' * (family.dim > 1)}, and the data have {dim}"
    )


@lru_cache(maxsize=128)
def columns_expected(family: Family) -> int | None:
    """None where the family can take its dimension from the data."""
    return None if family.dim == 1 and family.in_dimension(2) else family.dim
