"""Columns of angles, in which any turn is the same value.

Starts and widths are those of a line. So the search runs on the circle cut open where it is
emptiest, and its maximum is finished in the turn about 0, which is the one that results show.
"""

from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from momentry.data.samples.exact_rows import Rows, read_rows, rows_of
from momentry.data.samples.observed import Observed
from momentry.data.samples.sample import Sample
from momentry.errors import DataError, FamilyError
from momentry.estimate import effort
from momentry.estimate.engine import Data, Estimator, Request, checked_rows
from momentry.estimate.outcome import Estimate
from momentry.model.composite import Composite
from momentry.model.density.probing import probed_symmetries
from momentry.model.family import Family
from momentry.numeric.ndarrays import Array
from momentry.reading.source import Mapped, Source
from momentry.reading.table import Table

#: The emptiest place is the middle of the longest arc that holds this share of the rows.
_ARC_SHARE = 0.03
#: Values from −180 to 360 look like degrees if they span so many turns, as no real angles do.
_MOST_TURNS = 8
#: So they do beyond two turns from 0, if Rayleigh's statistic is below this: they point nowhere.
_AIMLESS = 7.0


def angle_parameters(family: Family) -> dict[str, float]:
    """The parameters that turn with a column of angles, each with the length of a turn."""
    if not family.has_angles:
        return {}
    if isinstance(family, Composite):
        # A change of units leaves a parameter with the turn that it has in its own family.
        return {
            part.names[name]: turn
            for part in family.parts
            for name, turn in angle_parameters(part.family).items()
        }
    if family.dim > 1 or not (period := family.support[0].period):
        return {}
    return dict.fromkeys(compress(family.entry_names, probed_symmetries(family)[1] or ()), period)


def _wrapped(family: Family, centres: Array, table: Table) -> Table:
    """With each angle in the turn about the centre of its column."""
    table = table.absolute()
    columns = zip(family.support, centres, table.values.T, strict=True)
    found = [c + s.wrapped(x - c) if s.period else x for s, c, x in columns]
    return replace(table, values=np.stack(found, axis=1))


def _centre(x: Array, frequencies: Array, period: float | None) -> float:
    """Opposite the emptiest place."""
    if not period:
        return 0.0
    order = np.argsort(x)[: np.count_nonzero(x == x)]
    x, shares = np.append(x[order], x[order] + period), np.tile(frequencies[order], 2).cumsum()
    starts = np.arange(len(order))
    ends = shares.searchsorted(shares[starts] + _ARC_SHARE * shares[-1] / 2)
    first = (x[ends] - x[starts]).argmax()
    first += np.diff(x[first : ends[first] + 1]).argmax()
    return float(x[first] + x[first + 1] - period) / 2


def _turned(family: Family, centres: Array, rows: Rows) -> Rows:
    points = _wrapped(family, centres, rows.absolute().points)
    points = points if rows.incomplete else points.distinct()
    return replace(rows, points=points, offset=None, moments=None, marginals=(), source=None)


def _about_zero(family: Family, data: Data) -> Rows:
    zeros = np.zeros(family.dim)
    # Exact rows may have covariates for the sake of another family.
    is_plain = isinstance(data, Observed) and data.conditions == (data.covariates,)
    if isinstance(data, Observed) and is_plain and (own := data.under(family)).needs == "logpdf":
        data = rows_of(own.records.project(slice(1)).distinct())
    if isinstance(data, Rows):
        return replace(_turned(family, zeros, data), source=data.source)
    if not isinstance(data, Source):
        raise DataError(
            f"{family} takes exact angles. They have no least value, so no censoring, truncation "
            "or moments; for bins or rounded angles, give the middles, with any counts as weights"
        )
    source = Mapped(data, partial(_wrapped, family, zeros), data.columns, data.dim)
    if data.dim > 1:
        rows = rows_of(checked_rows(family, source)[0])
    else:
        read = read_rows(source, family, lambda: 1)
        assert isinstance(read, Rows)
        rows = read
    return replace(rows, notes=(*data.notes, *_in_degrees(family, data.table)))


def _seem_in_another_unit(x: Array, period: float) -> bool:
    low, high = x.min(), x.max()
    if low < -180 or high > 360 or max(-low, high) < 2 * period:
        return False
    rayleigh = np.abs(np.exp(2j * np.pi * x / period).sum()) ** 2 / len(x)
    return bool(high - low > _MOST_TURNS * period or (high - low > period and rayleigh < _AIMLESS))


def _in_degrees(family: Family, table: Table | None) -> list[str]:
    """A note for each column that seems to be in the wrong unit."""
    if table is None:
        return []
    columns = (x[np.isfinite(x)] for x in table.absolute().values.T)
    return [
        f"The angles run from {x.min():g} to {x.max():g}, and a turn of {family} is "
        f"{support.period:.6g}. If they are degrees or hours, convert them."
        for support, x in zip(family.support, columns, strict=False)
        if support.period and len(x) and _seem_in_another_unit(x, support.period)
    ]


def on_circles(
    family: Family, data: Data, request: Request, _: Estimator, directly: Estimator
) -> Estimate:
    """A `Reduction` for a family with some column of angles."""
    kinds = [component.part.family for component in family.unlinked.components]
    if len({tuple(support.period for support in kind.support) for kind in kinds}) > 1:
        raise FamilyError(f"{family} mixes angles with values of another turn, or on a line")
    if family is not family.unlinked:
        # Each row has its own direction, so no one place on the circle is the emptiest.
        assert isinstance(data, Sample)
        notes = (*data.notes, *_in_degrees(family.unlinked, data.records))
        return directly(family, replace(data, notes=notes), request)
    rows, start, rivals = _about_zero(family, data), request.start, None
    if start is None:
        pairs = zip(rows.points.values.T, family.support, strict=True)
        centres = [_centre(x, rows.points.frequencies, support.period) for x, support in pairs]
        found = directly(family, _turned(family, np.array(centres), rows), Request(request.refine))
        start, rivals = found.params, found.rivals
    for _round in range(effort.SHORTLIST):
        found = directly(family, rows, replace(request, start=family.canonical(start)))
        # The last climb may have taken an angle across the seam.
        if (
            family.pack(start := family.canonical(found.params)) == family.pack(found.params)
        ).all():
            break
    return found if rivals is None else replace(found, rivals=rivals)
