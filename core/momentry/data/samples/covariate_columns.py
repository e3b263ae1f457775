"""From the covariates that a user names or gives, to their numbers in each row."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from momentry.conversion.frames import bare_columns, is_frame, name_of, named_columns
from momentry.conversion.spelling import folded
from momentry.conversion.typed_cells import distinct_cells
from momentry.errors import DataError
from momentry.model.covariates import Covariate
from momentry.model.labels import Labels, Levels
from momentry.numeric.ndarrays import Array
from momentry.reading.arrays import as_table
from momentry.reading.columns import Request
from momentry.reading.labelled import coded, relabelled
from momentry.reading.table import Table
from momentry.wording import listed

#: A typical value is taken from about so many rows.
_TYPICAL_ROWS = 10_000

_USAGE = (
    'covariates maps parameters to the names of columns, as in covariates={"scale": ["voltage"]}, '
    'or to named arrays, as in {"scale": {"voltage": values}}'
)


@dataclass(frozen=True, eq=False)
class Wanted:
    """For each parameter, the names of its covariates; and for each of those, a column or array."""

    links: dict[str, tuple[str, ...]]
    columns: dict[str, Any]
    #: Those that are factors, whatever they hold.
    factors: frozenset[str] = frozenset()

    def __or__(self, other: "Wanted") -> "Wanted":
        for name in self.columns.keys() & other.columns.keys():
            if not _are_same(self.columns[name], other.columns[name]):
                raise DataError(f"two different covariates are both named {name!r}")
        links = {
            name: tuple(dict.fromkeys([*self.links.get(name, ()), *other.links.get(name, ())]))
            for name in self.links | other.links
        }
        return Wanted(links, self.columns | other.columns, self.factors | other.factors)


def wanted_from(given: Any) -> Wanted:
    """From the argument ``covariates`` of `momentry.fit`."""
    if isinstance(given, Wanted):
        return given
    if not isinstance(given, Mapping | None):
        raise DataError(_USAGE)
    wanted = Wanted({}, {})
    for parameter, own in (given or {}).items():
        wanted |= Wanted({str(parameter): tuple(columns := _columns(own))}, columns)
    return wanted


def _columns(given: Any) -> dict[str, Any]:
    if is_frame(given):
        return dict(zip(*named_columns(given), strict=True))
    if isinstance(given, Mapping):
        return {str(name): own for name, own in given.items()}
    if name := name_of(given):
        return {name: given}
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    # A list in which names repeat holds a covariate's values, which must not pass for positions.
    if not all(isinstance(name, str | int) for name in names) or 2 * len({*names}) < len(names):
        raise DataError(_USAGE)
    return {str(name): str(name) for name in names}


def _are_same(a: Any, b: Any) -> bool:
    return a is b or (np.ndim(a) == np.ndim(b) and np.array_equal(a, b))


def covariates_of(names: Sequence[str], table: Table, columns: slice) -> tuple[Covariate, ...]:
    """Those that these columns of a table hold. A label that no row has is left out."""
    found, some = [], slice(None, None, 1 + len(table) // _TYPICAL_ROWS)
    all_labels = table.labels[columns] or (None,) * len(names)
    for name, labels, x in zip(names, all_labels, table.values[:, columns].T, strict=True):
        if labels is None:
            found.append(
                Covariate(name, None, float(np.median(x[some])), (float(x.min()), float(x.max())))
            )
            continue
        counts = np.bincount(x.astype(int), table.frequencies)
        seen = tuple(labels[i] for i in np.flatnonzero(counts))
        found.append(Covariate(name, seen, float(counts[counts > 0].argmax()), (0, len(seen) - 1)))
    return tuple(found)


def recoded(covariates: Sequence[Covariate], columns: slice, table: Table) -> Table:
    """With each factor in these columns as positions among its covariate's labels."""
    values, axes = table.values, range(table.dim)[columns]
    all_labels = table.labels[columns] or (None,) * len(axes)
    for covariate, axis, labels in zip(covariates, axes, all_labels, strict=True):
        if labels != covariate.labels:
            values = values.copy(order="K") if values is table.values else values
            values[:, axis] = _positions(covariate, labels, values[:, axis])
    return replace(table, values=values, labels=table.labels[: axes.start])


def _positions(covariate: Covariate, labels: Labels | None, x: Array) -> Array:
    """From positions among other labels; or, without any, from numbers that are labels."""
    if covariate.labels is None:
        raise DataError(f"the covariate {covariate.name!r} is a number, and here it holds text")
    if labels is None:
        labels, x = coded(*distinct_cells(x), repr(covariate.name))
    levels = Levels(covariate.labels)
    points = np.array(list(map(levels.point, labels)), dtype=float)
    for i in np.unique(x[~np.isnan(x)]).astype(int):
        if np.isnan(points[i]):
            raise DataError(
                f"the label {labels[i][:40]!r} of the covariate {covariate.name!r} was never seen "
                f"in the fit, where it is {levels}"
            )
    return relabelled(x, levels.positions(points))


def values_of(covariates: Sequence[Covariate], given: Any) -> Array:
    """Of shape (rows, covariates), from a frame that names them; nan for a missing cell."""
    names = [covariate.name for covariate in covariates]
    labels = [covariate.labels is not None for covariate in covariates]
    present = set(map(folded, bare_columns(given)[0] if is_frame(given) else ()))
    if lacking := [repr(name) for name in names if folded(name) not in present]:
        raise DataError(
            f"a value is needed for each covariate, and none is given for {listed(lacking)}"
        )
    try:
        table = as_table(given, None, Request(names, False, labels=labels))[0].as_floats()
    except DataError as error:
        raise DataError(f"the fit needs the covariates {', '.join(names)}: {error}") from None
    table.require_exact()
    table.require_finite(incomplete=True)
    return recoded(covariates, slice(None), table).values


def wanted_again(covariates: Sequence[Covariate], arrays: Any = None) -> Wanted:
    """A fit's covariates for new rows: in these named arrays, or else in columns of their names."""
    given = {} if arrays is None else _columns(arrays)
    if not is_frame(arrays) or isinstance(arrays, Mapping):
        require_among(covariates, given)
    given = {folded(name): own for name, own in given.items()} | given
    columns = {
        own.name: given.get(own.name, given.get(folded(own.name), own.name)) for own in covariates
    }
    return Wanted({}, columns, frozenset(own.name for own in covariates if own.labels))


def require_among(covariates: Sequence[Covariate], names: Iterable[str]) -> None:
    """Refuse a name that the fit would pass over."""
    known = {folded(covariate.name) for covariate in covariates}
    for name in (name for name in names if folded(name) not in known):
        own = ", ".join(covariate.name for covariate in covariates) or "none"
        raise DataError(f"the fit has no covariate {name!r}; it has {own}")
