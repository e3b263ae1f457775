"""Which families a ranking tries, and whether their likelihoods can be compared."""

import contextlib
import numbers
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from momentry import limits
from momentry.api.families import families as registered
from momentry.api.families import family as find_family
from momentry.data.samples.circumstances import Circumstances
from momentry.data.samples.grids import Grid
from momentry.data.samples.observed import Observed
from momentry.data.samples.sample import Sample
from momentry.errors import DataError, FamilyError
from momentry.estimate.engine import Data
from momentry.estimate.fitter import in_dimension
from momentry.identifiability.structure import kinds_of
from momentry.model.composite import Composite
from momentry.model.family import Family
from momentry.reading.source import Source
from momentry.registry.discovery import registry


def is_counts(family: Family) -> bool:
    return all(support.countable for support in family.support)


def sizes_of(k: int | Iterable[int]) -> list[int]:
    """The numbers of components that the user asked for, checked and in order."""
    given = [k] if isinstance(k, numbers.Number) else islice(k, limits.COMPONENTS + 1)  # type: ignore[arg-type]
    if not (sizes := {limits.whole_number("k", size, 1, limits.COMPONENTS) for size in given}):
        raise FamilyError("k holds no number of components")
    return sorted(sizes)


def built_from(bases: Sequence[Family], sizes: Sequence[int]) -> list[Family]:
    """The mixtures and other candidates that plugins make of these families."""
    found = (hook(families=bases, sizes=sizes) for hook in registry().candidates)
    return [family for results in found for result in results for family in result]


def with_sizes(family: Family, sizes: Sequence[int] | None) -> list[Family]:
    if sizes is None:
        return [family]
    if isinstance(family, Composite) and family.exchangeable:
        return [family(k=size) for size in sizes] if len(set(family.families)) == 1 else [family]
    built = (f for f in built_from([family], sizes) if kinds_of(f) == [family])
    plain = [f for f in built if not (isinstance(f, Composite) and f.sharing())]
    return [family] * (1 in sizes) + plain


def measure_of(family: Family) -> object:
    """What the likelihood is a density against: counting, length, or length with certain atoms."""
    kinds = tuple((support.has_atoms, support.has_density) for support in family.support)
    atoms = frozenset(
        tuple(support.atomic for support in kind.support)
        for kind in kinds_of(family)
        if kind.support[0].has_atoms
    )
    return kinds, atoms if (True, True) in kinds else None


def require_comparable(families: Sequence[Family], data: Data, whole: bool) -> None:
    """With ``whole``, densities take the values as rounded, and so go with mass functions."""
    needed = (isinstance(data, Sample) and data.needs) or "logpdf"
    for family in families:
        if needed not in family.offers:
            raise FamilyError(f"{family} has no {needed}, so it has no likelihood to rank by")
        if _has_values(data) and not whole and measure_of(family) != measure_of(families[0]):
            raise FamilyError(
                f"{families[0]} and {family} cannot be ranked together: where one has a mass "
                "function the other has a density, and those likelihoods are comparable only on "
                "values in one column that are said to be rounded, or in `select` on whole numbers"
            )


def _has_values(data: Data) -> bool:
    """Whether the likelihood is of values: a density for some families, and a mass for others."""
    return isinstance(data, Source) or data.pointwise


def _holds(family: Family, data: Data) -> bool:
    if isinstance(data, Sample):
        family, data = data.pinned(family)
        return bool(data.under(family))
    values = np.full((1, data.dim), 0.5) if data.table is None else data.table.absolute().values
    pairs = zip(family.support, values.T, strict=True)
    return all((support.contains(column) | np.isnan(column)).all() for support, column in pairs)


def suitable(data: Data, grid: Grid | None, how: Circumstances) -> list[Family]:
    """Those that hold every value. Counts and densities go together only on a grid of step 1."""
    if isinstance(data, Source) and data.table is not None:
        data.table.require_finite(data.incomplete)
    found = []
    for name in registered():
        with contextlib.suppress(DataError, FamilyError):
            family = how.family(in_dimension(find_family(name), data.dim))
            found += [family] * ("logpdf" in family.offers and _holds(family, data))
    counts = list(filter(is_counts, found))
    densities = [f for f in found if not any(support.has_atoms for support in f.support)]
    if not counts + densities:
        raise DataError("no registered family suits these data; name the candidates")
    if grid is not None:
        return counts * (grid.step == 1 or not densities) + densities
    # Observed rows that are on no grid have some end that is not whole, or no exact value.
    countable = _has_values(data) and not isinstance(data, Observed)
    return counts if (counts and countable) or not densities else densities
