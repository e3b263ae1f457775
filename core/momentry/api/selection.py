"""Which family, and how many components: fits ranked by BIC or ICL."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, overload

from momentry import progress
from momentry.api.candidates import (
    built_from,
    is_counts,
    measure_of,
    require_comparable,
    sizes_of,
    suitable,
    with_sizes,
)
from momentry.api.families import family as find_family
from momentry.api.fitting import prepared, reusable
from momentry.api.joint_selection import fitted_together
from momentry.api.label_columns import levels_from_data
from momentry.api.many import require_numbers, select_groups
from momentry.data.samples.circumstances import Circumstances
from momentry.data.samples.grids import Grid, on_a_grid
from momentry.data.samples.grouping import Grouped, grouped
from momentry.data.samples.sample import Sample
from momentry.errors import DataError, FamilyError, suggestion
from momentry.estimate.engine import Data, Request
from momentry.estimate.fitter import columns_expected, estimate, in_dimension
from momentry.estimate.outcome import Estimate
from momentry.estimate.overlap import overlap
from momentry.identifiability.structure import kinds_of
from momentry.model.distribution import Distribution
from momentry.model.family import Family
from momentry.model.moments.ranks import distinguishable
from momentry.model.moments.symmetry import widening
from momentry.report.examination import fit_of
from momentry.report.fits import Fits
from momentry.report.ranking import Ranking
from momentry.report.result import Fit

Candidates = str | Family | Iterable[str | Family] | None

_CRITERIA = ("bic", "icl")
_USUAL_SIZES = (1, 2, 3, 4)
#: The mixtures of so many of the best families are tried one component further than the others.
_LEADING_KINDS = 3
#: On whole numbers, a family of counts goes first if its BIC is within this of the best.
_COUNTS_FAVOURED = 2.0


class SelectionWarning(UserWarning):
    """A candidate was left out of a ranking."""


@overload
def select(
    candidates: Candidates = None, data: Any = None, *, by: None = None, **options: Any
) -> Ranking: ...
@overload
def select(candidates: Candidates = None, data: Any = None, *, by: Any, **options: Any) -> Fits: ...
def select(
    candidates: Candidates = None,
    data: Any = None,
    *,
    weights: Any = None,
    columns: str | Sequence[str] = (),
    k: int | Iterable[int] | None = None,
    criterion: str = "bic",
    by: Any = None,
    workers: int | None = None,
    **observed: Any,
) -> Ranking | Fits:
    """Fit each candidate, and return the fits from the lowest BIC up; collapsed ones come last.

    Whole numbers in one column are ranked by their probabilities, also under densities, which take
    them as rounded. A family of counts then goes first if it is within 2 of the best.

    Parameters
    ----------
    candidates
        Families or their specifications. By default they are the registered families that suit the
        data, and their mixtures; for Gaussians, under every covariance structure.
    data, weights, columns
        As for `fit`.
    k
        The numbers of components with which each candidate is tried.
    criterion
        "bic", or "icl", which also counts it against a mixture that its classes overlap.
    by, workers
        As for `fit_many`: each group of rows gets a winner of its own.
    **observed
        ``event``, ``truncated``, ``exposure``, ``errors``, ``known``, ``rounded`` and ``missing``,
        and what describes a file, such as ``separator``, ``skip`` and ``header``: as for `fit`.

    Returns
    -------
    Ranking or Fits
        A list of fits, which can also `plot` itself; with ``by``, the winner of each group.

    Examples
    --------
    >>> fits = select("mixture(poisson)", [0, 1, 1, 2, 18, 20, 21, 25], k=range(1, 4))
    >>> fits[0].family
    mixture(poisson, k=2)
    """
    if data is None:
        raise DataError("give the data, as in select(candidates, data) or select(data=data)")
    listed = [candidates] if isinstance(candidates, str | Family) else list(candidates or ())
    named, how = list(map(find_family, listed)), Circumstances(**observed)
    dim = columns_expected(named[0]) if named else None
    if by is not None:
        opened = partial(grouped, data, by, weights, columns, dim, how)
        return winners(named, k, how, criterion, opened, workers)
    return ranked(named, prepared(data, weights, columns, dim, how, named), k, how, criterion)


def winners(
    named: Sequence[Family],
    k: int | Iterable[int] | None,
    how: Circumstances,
    criterion: str,
    opened: Callable[[], Grouped],
    workers: int | None,
) -> Fits:
    """`select` in each group."""
    sizes, criterion = None if k is None else sizes_of(k), _criterion(criterion)
    tried = [how.family(f) for base in named for f in with_sizes(base, sizes)]
    alike = criterion == "bic" and len(set(map(measure_of, tried))) == 1
    alike &= all(f.dim == 1 and "logpdf" in f.offers for f in tried)
    require_numbers(tried)
    return select_groups(partial(_winner, named, sizes, criterion), tried * alike, opened, workers)


def _winner(
    named: Sequence[Family], sizes: list[int] | None, criterion: str, how: Circumstances, data: Data
) -> Fit:
    with warnings.catch_warnings(action="ignore", category=SelectionWarning):
        try:
            return ranked(named, data, sizes, how, criterion)[0]
        except FamilyError as error:
            # Whether a density and a mass function can be ranked together depends on the group.
            raise DataError(str(error)) from None


def _criterion(given: object) -> str:
    if (name := str(given).lower()) not in _CRITERIA:
        raise FamilyError(f"there is no criterion {name!r}; {suggestion(name, _CRITERIA)}")
    return name


def ranked(
    named: Sequence[Family],
    data: Any,
    k: int | Iterable[int] | None,
    how: Circumstances,
    criterion: str = "bic",
) -> Ranking:
    """`select`, for data that hold their circumstances already."""
    criterion = _criterion(criterion)
    named, data = levels_from_data(named, prepared(data))
    sizes, given = None if k is None else sizes_of(k), reusable(data)
    if named:
        tried = [in_dimension(f, given.dim) for base in named for f in with_sizes(base, sizes)]
        tried = list(map(how.family, tried))
        unlike = len(set(map(measure_of, tried))) > 1
        grid = on_a_grid(given) if unlike else None
        require_comparable(tried, given, grid is not None)
    else:
        grid, sizes = on_a_grid(given), sizes or list(_USUAL_SIZES)
        bases = suitable(given, grid, how)
        measures = set(map(measure_of, bases))
        # With errors, any other family takes a quadrature for each row, too slow for a search.
        mixed = [f for f in bases if how.errors is None or widening(f) is not None]
        tried = bases * (1 in sizes) + [
            f for f in built_from(mixed, sizes) if measure_of(f) in measures
        ]
    jobs = {family: _as_read_by(family, given, grid) for family in tried}
    with progress.watched():
        found = sorted(
            _fitted(jobs, grid, bool(named), criterion == "icl"),
            key=lambda e: (e.collapsed, _score(e)),
        )
    if grid is not None:
        limit = _score(found[0]) + _COUNTS_FAVOURED
        counts = (
            e for e in found if is_counts(e.family) and _score(e) <= limit and not e.collapsed
        )
        first = next(counts, found[0])
        found = [first, *(other for other in found if other is not first)]
    return Ranking(
        fit_of(replace(own, is_winner=own is found[0]), own is not found[0]) for own in found
    )


def _as_read_by(family: Family, data: Data, grid: Grid | None) -> Data:
    return data if grid is None or is_counts(family) else grid.data


def _score(found: Estimate) -> float:
    """BIC; or ICL, in a ranking by that."""
    bic = fit_of(found, lazily=True).bic
    return math.inf if bic is None or math.isnan(bic) else bic + (found.overlap or 0)


def _is_worth_trying(family: Family, found: Sequence[Estimate]) -> bool:
    """A mixture stops growing two components past its best size, or one if others are ahead.

    That of a kind with covariance structures never does, as many clusters can follow a plateau.
    """
    wide = family.components[0].part.family.in_dimension(2) if family.dim == 1 else None
    if wide is not None and wide.elliptical and len(kinds_of(family)) == 1:
        return True
    best: dict[tuple[Family, ...], Estimate] = {}
    for own in sorted(found, key=_score):
        best.setdefault(tuple(kinds_of(own.family)), own)
    if (alike := best.get(kinds := tuple(kinds_of(family)))) is None:
        return True
    leading = list(best).index(kinds) < _LEADING_KINDS
    return len(family.components) <= len(alike.family.components) + 1 + leading


def _cannot_win(family: Family, found: Sequence[Estimate], grid: Grid | None) -> bool:
    """Whether a mixture of densities would lose even if it matched every frequency."""
    if grid is None or not grid.ceiling or is_counts(family) or len(family.components) == 1:
        return False
    df = distinguishable(family)
    return any(
        _score(own) < df * math.log(own.n or 1) - 2 * grid.ceiling
        for own in found
        if not own.collapsed
    )


def _fitted(
    jobs: Mapping[Family, Data], grid: Grid | None, chosen: bool, by_icl: bool
) -> list[Estimate]:
    """From the fewest components up. Unless the user chose them, some are left out."""

    def scored(own: Estimate, family: Family) -> Estimate:
        if not by_icl or own.log_likelihood is None:
            return own
        data = jobs[family]
        data = data.pinned(family)[1] if isinstance(data, Sample) else data
        return replace(own, overlap=overlap(Distribution(own.family, own.params), data))

    together = {} if chosen else fitted_together(jobs, by_icl)
    found = [scored(own, own.family) for own in together.values() if own]
    failures: dict[Family, DataError] = {}
    for family in sorted((f for f in jobs if f not in together), key=lambda f: len(f.components)):
        try:
            if chosen or (_is_worth_trying(family, found) and not _cannot_win(family, found, grid)):
                found.append(scored(estimate(family, jobs[family], Request()), family))
        except DataError as error:
            failures[family] = error
    if not found:
        raise next(iter(failures.values()), DataError("no candidate is left to rank"))
    for family, failure in failures.items() if chosen else ():
        warnings.warn(f"{family} was left out: {failure}", SelectionWarning, stacklevel=4)
    return found
