"""Which family, and how many components: fits ranked by an information criterion."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, overload

from momentry import progress
from momentry.api.families import family as find_family
from momentry.api.fitting import prepared, reusable
from momentry.api.many import require_numbers, select_groups
from momentry.choice.candidates import end_of_range, sizes_of, with_sizes
from momentry.choice.choosing import SelectionWarning, among_all, among_named
from momentry.choice.label_columns import levels_from_data
from momentry.choice.traits import measure_of
from momentry.data.samples.circumstances import Circumstances
from momentry.data.samples.grouping import Grouped, grouped
from momentry.errors import DataError, FamilyError, suggestion
from momentry.estimate.criteria import CRITERIA
from momentry.estimate.engine import Data
from momentry.estimate.fitter import columns_expected, in_dimension
from momentry.model.family import Family
from momentry.report.fits import Fits
from momentry.report.ranking import Ranking
from momentry.report.result import Fit

Candidates = str | Family | Iterable[str | Family] | None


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
    """Fit each candidate, and return the fits from the best down; collapsed ones come last.

    Parameters
    ----------
    candidates
        Families or their specifications, which are all fitted and ranked. By default they are the
        registered families that suit the data, be those counts, measurements or labels, and their
        mixtures; for Gaussians, under every covariance structure. A default candidate is left out
        if it has mass on impossible values, or if it leads only by an end or a component for which
        the evidence is weak.
    data, weights, columns
        As for `fit`.
    k
        The numbers of components with which each candidate is tried. With the default candidates
        and no ``k``, it grows for as long as it pays.
    criterion
        "bic", "aic" or "aicc"; or "icl", which is BIC with a penalty for classes that overlap.
    by, workers
        As for `fit_many`: each group of rows gets a winner of its own.
    **observed
        ``event``, ``truncated``, ``exposure``, ``errors``, ``known``, ``rounded``, ``missing``
        and ``sampling_weights``, and what describes a file, such as ``separator``, ``skip`` and
        ``header``: as for `fit`.

    Returns
    -------
    Ranking or Fits
        A list of fits, with their ``weights`` and averaged quantiles; with ``by``, the winner of
        each group.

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
    how.refuse_covariates("select", "Fit each family with them, and compare their aic or bic")
    dim = columns_expected(named[0]) if named else None
    if by is not None:
        opened = partial(grouped, data, by, weights, columns, dim, how)
        return winners(named, k, how, criterion, opened, workers)
    given = prepared(data, weights, columns, dim, how, named, or_labels=not named)
    return ranked(named, given, k, how, criterion)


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
    return select_groups(
        partial(_winner, named, sizes, criterion),
        tried * alike,
        end_of_range(sizes),
        opened,
        workers,
    )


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
    if (name := str(given).lower()) not in CRITERIA:
        raise FamilyError(f"there is no criterion {name!r}; {suggestion(name, CRITERIA)}")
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
    with progress.watched():
        if not named:
            return among_all(given, sizes, how, criterion)
        tried = (in_dimension(f, given.dim) for base in named for f in with_sizes(base, sizes))
        return among_named(list(map(how.family, tried)), given, sizes, criterion)
