"""Which families suit the data, what plugins build of them, and whether they can be compared."""

import contextlib
import numbers
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

from momentry import limits
from momentry.choice.traits import is_counts, is_density, measure_of
from momentry.choice.treatments import Kind, Treatment
from momentry.data.samples.circumstances import Circumstances
from momentry.data.samples.sample import Sample
from momentry.errors import DataError, FamilyError
from momentry.estimate.engine import Data
from momentry.estimate.fitter import in_dimension
from momentry.identifiability.structure import kinds_of
from momentry.model.composite import Composite
from momentry.model.family import Family
from momentry.model.labels import Levels
from momentry.model.leaves import are_given_totals
from momentry.reading.source import Source
from momentry.registry.discovery import Registry, registry


def sizes_of(k: int | Iterable[int]) -> list[int]:
    """The numbers of components that the user asked for, checked and in order."""
    given = [k] if isinstance(k, numbers.Number) else islice(k, limits.COMPONENTS + 1)  # type: ignore[arg-type]
    if not (sizes := {limits.whole_number("k", size, 1, limits.COMPONENTS) for size in given}):
        raise FamilyError("k holds no number of components")
    return sorted(sizes)


def end_of_range(sizes: Sequence[int] | None) -> int | None:
    """The size at which a search was stopped; None if there was no search over sizes."""
    return sizes[-1] if sizes and len(sizes) > 1 else None


@lru_cache(maxsize=512)
def _built(plugins: Registry, hook: str, **arguments: Any) -> tuple[Family, ...]:
    """Kept, since a family holds what it has derived."""
    results = (found for own in plugins.hooks for found in getattr(own, hook)(**arguments))
    return tuple(dict.fromkeys(family for found in results for family in found))


def built_from(bases: Sequence[Family], size: int) -> tuple[Family, ...]:
    """The mixtures and other candidates that plugins make of these families."""
    return _built(registry(), "momentry_candidates", families=tuple(bases), sizes=(size,))


def with_atoms(family: Family, places: Sequence[float]) -> Family:
    """A mixture whose components are a point at each place, and then the family's own."""
    return _built(registry(), "momentry_with_atoms", family=family, places=tuple(places))[0]


def with_low_end(bases: Sequence[Family]) -> tuple[Family, ...]:
    """What plugins make of these families for rows that lack the lowest values."""
    return _built(registry(), "momentry_with_low_end", families=tuple(bases))


def with_sizes(family: Family, sizes: Sequence[int] | None) -> list[Family]:
    """A candidate that the user named, with each number of components."""
    if sizes is None:
        return [family]
    if isinstance(family, Composite) and family.exchangeable:
        return [family(k=size) for size in sizes] if len(set(family.families)) == 1 else [family]
    built = (f for size in sizes for f in built_from([family], size) if kinds_of(f) == [family])
    plain = [f for f in built if not (isinstance(f, Composite) and f.sharing())]
    return [family] * (1 in sizes) + plain


def require_comparable(families: Sequence[Family], data: Data, whole: bool) -> None:
    """With ``whole``, densities take the values as rounded, and so go with mass functions."""
    needed = (isinstance(data, Sample) and data.needs) or "logpdf"
    has_values = isinstance(data, Source) or data.pointwise
    for family in families:
        if needed not in family.offers:
            raise FamilyError(f"{family} has no {needed}, so it has no likelihood to rank by")
        if are_given_totals(family) != are_given_totals(families[0]):
            raise FamilyError(
                f"{families[0]} and {family} cannot be ranked together: only one of those "
                "likelihoods is conditional on each row's total"
            )
        if family.has_angles != families[0].has_angles:
            raise FamilyError(
                f"{families[0]} and {family} cannot be ranked together: only one of those "
                "likelihoods is the same for any turn of an angle"
            )
        if has_values and not whole and measure_of(family) != measure_of(families[0]):
            raise FamilyError(
                f"{families[0]} and {family} cannot be ranked together: where one has a mass "
                "function the other has a density, and those likelihoods are comparable only on "
                "values in one column that are said to be rounded, or in `select` on whole numbers"
            )


def _registered() -> list[Family]:
    entries = sorted(registry().entries.items())
    return [entry.value for _, entry in entries if isinstance(entry.value, Family)]


def for_labels(dim: int) -> list[Family]:
    """The families that take their labels from the data, for so many columns."""
    found = [family for family in _registered() if family.support[0].levels == Levels()]
    if dim == 1:
        return found
    return [
        f for own in found for f in _built(registry(), "momentry_in_columns", family=own, dim=dim)
    ]


def _holds(family: Family, data: Data) -> bool:
    if isinstance(data, Sample):
        family, data = data.pinned(family)
        return bool(data.under(family))
    values = np.full((1, data.dim), 0.5) if data.table is None else data.table.absolute().values
    pairs = zip(family.support, values.T, strict=True)
    return all((support.contains(column) | np.isnan(column)).all() for support, column in pairs)


def _is_of_kind(family: Family, kind: Kind) -> bool:
    """In several columns, a density at whole numbers stands for a mass, so both suit those."""
    if kind in (Kind.SHARES, Kind.PARTS):
        return family.given_totals and is_counts(family) == (kind is Kind.PARTS)
    if family.dim > 1:
        is_plain = family.has_moments or family.elliptical is not None
        return is_plain and not family.given_totals and (is_counts(family) or is_density(family))
    return is_counts(family) if kind is Kind.COUNTS else is_density(family)


def suitable(treatment: Treatment, how: Circumstances) -> list[Family]:
    """The registered families of the right kind that hold every value which is on no atom."""
    data, found = treatment.rest or treatment.data, []
    for base in _registered():
        with contextlib.suppress(DataError, FamilyError):
            family = how.family(in_dimension(base, data.dim))
            is_of_kind = _is_of_kind(family, treatment.kind) and not family.has_angles
            if is_of_kind and "logpdf" in family.offers and _holds(family, data):
                found.append(family)
    # An atom at 1 shows that the values are proportions.
    top = max((at for at, _ in treatment.atoms), default=0)
    return [f for f in found if f.support[0].ends[1] == top > 0] or found
