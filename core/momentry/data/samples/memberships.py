"""The classes of new rows that were censored, or seen under conditions such as an exposure."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from momentry.conversion.frames import is_frame, named_columns
from momentry.conversion.spelling import is_limit
from momentry.conversion.typed_cells import cells_of, is_one_number
from momentry.data.samples.circumstances import Censored, Circumstances, is_censored
from momentry.data.samples.conditions import Known
from momentry.data.samples.intervals import log_likelihoods
from momentry.data.samples.observations import Observations
from momentry.data.samples.observed import Observed
from momentry.data.samples.sample import Shown
from momentry.errors import DataError
from momentry.model.distribution import Distribution, as_shares, component_logpdfs
from momentry.model.family import Family, Pinned
from momentry.numeric.ndarrays import Array
from momentry.reading.gaps import DROP
from momentry.reading.source import in_hand


def are_exact(
    member: Distribution, fitted: Shown | None, rows: Any, arguments: Mapping[str, Any]
) -> bool:
    """Whether the rows are plain points of the distribution that was fitted to these data."""
    if arguments or is_censored(rows):
        return False
    if not isinstance(fitted, Observations):
        return True
    names, columns = named_columns(rows) if is_frame(rows) else ([""], [rows])
    own = columns[names.index(name[0])] if (name := _own_column(member, rows)) else columns[0]
    cells = cells_of(own)
    return not (fitted.conditions or (cells.dtype == object and any(map(is_limit, cells.flat))))


def observed_shares(
    member: Distribution, fitted: Shown | None, rows: Any, arguments: Mapping[str, Any]
) -> Array:
    """Each row's probabilities of the classes; nan if it lacks its value.

    Truncation changes none of them, as it divides each class's term by the same chance.
    """
    family, conditions = (
        member.family,
        fitted.conditions if isinstance(fitted, Observations) else (),
    )
    if family.dim > 1:
        raise DataError(f"{', '.join(arguments) or 'censoring'} needs a fit of one column")
    if is_censored(rows) and not isinstance(rows, Censored):
        raise DataError("scipy's CensoredData puts its rows in another order; give event=")
    how = Circumstances(**{**arguments, "missing": DROP})
    for condition in (own for own in conditions if getattr(how, own.argument) is None):
        raise DataError(f"the fit was made with {condition.argument}=; give it for these rows too")
    if isinstance(rows, Censored):
        source, like = how.source_of_ends(rows, False)
    else:
        like = [rows] if is_one_number(rows) else rows
        source = how.source(like, False, _own_column(member, rows))
    source = how.complete(in_hand(source), like)
    if (table := source.table) is None or table.origin or not table.tags:
        raise DataError("rows are classified in an array or a frame")
    known = [own for own in conditions if isinstance(own, Known)]
    how = _as_in_the_fit(how, family, known[0].names if known else (), len(table.tags.rows))
    given = how.rows(source, 1 + isinstance(rows, Censored), like)(table)
    conditions = (*known, *(own for own in how.conditions if not isinstance(own, Known)))
    sample = Observed(count=given.count, ends=given, conditions=conditions)
    records = sample.as_records(given.values, family)
    with np.errstate(all="ignore"):
        terms = np.array(
            [
                np.log(weight) + log_likelihoods(part.family, conditions, records)(part.params)
                for weight, part in member.components
            ]
        )
    if not conditions:
        # An atom and a density are compared on their common measure.
        exact = records[:, 0] == records[:, 1]
        terms[:, exact] = component_logpdfs(family, records[exact, 0], member.params)
    shares = np.full((len(table.tags.rows), len(terms)), np.nan)
    shares[table.places] = as_shares(terms)
    return shares[0] if is_one_number(rows) else shares


def _own_column(member: Distribution, rows: Any) -> tuple[str, ...]:
    names = named_columns(rows)[0] if is_frame(rows) and len(member.columns) == 1 else ()
    return member.columns if names and member.columns[0] in names else ()


def _as_in_the_fit(
    how: Circumstances, family: Family, varying: tuple[str, ...], rows: int
) -> Circumstances:
    """With a column for each known parameter that had one. The others are pinned in the family."""
    known = dict(how.known or {})
    if missing := [name for name in varying if name not in known]:
        raise DataError(f"the fit was made with {missing[0]} known; give it for these rows too")
    if [name for name in known if name in varying] != list(varying):
        raise DataError(f"give known in the order of the fit: {', '.join(varying)}")
    parts = (family, *(component.part.family for component in family.components))
    pins = [pin for part in parts if isinstance(part, Pinned) for pin in part.pins.items()]
    for name in known.keys() - varying:
        own = {float(value) for pin, value in pins if pin.startswith(name) or name.startswith(pin)}
        if not (is_one_number(known[name]) and known[name] in own):
            raise DataError(f"{name} must be the one number that the fit was made with")
    columns = {n: np.full(rows, x) if is_one_number(x := known[n]) else x for n in varying}
    return replace(how, known=columns)
