"""The classes of new rows that were censored, or seen under conditions such as an exposure."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from momentry.conversion.frames import is_frame, named_columns
from momentry.conversion.spelling import is_limit
from momentry.conversion.typed_cells import cells_of, is_one_number
from momentry.data.samples.circumstances import Censored, Circumstances, is_censored
from momentry.data.samples.conditions import Condition, Known
from momentry.data.samples.covariate_columns import recoded, wanted_again
from momentry.data.samples.intervals import in_rows, log_likelihoods
from momentry.data.samples.linked_rows import Covariates
from momentry.data.samples.observations import Observations
from momentry.data.samples.observed import Observed
from momentry.data.samples.row_checks import covariate_table
from momentry.data.samples.sample import Shown
from momentry.errors import DataError
from momentry.model.distribution import Distribution, as_shares, class_terms, component_logpdfs
from momentry.model.family import Family, Pinned
from momentry.model.regression import Regression, covariates_in
from momentry.numeric.ndarrays import Array
from momentry.reading.gaps import DROP, KEEP
from momentry.reading.recoding import as_points
from momentry.reading.source import Source, in_hand
from momentry.reading.table import Table

#: The column of `Observations` in which its conditions begin.
_FIRST_CONDITION = 3


def are_exact(
    member: Distribution, fitted: Shown | None, rows: Any, arguments: Mapping[str, Any]
) -> bool:
    """Whether the rows are plain points of the distribution that was fitted to these data."""
    if arguments or is_censored(rows) or covariates_in(member.family):
        return False
    if not isinstance(fitted, Observations):
        return True
    names, columns = named_columns(rows) if is_frame(rows) else ([""], [rows])
    own = columns[names.index(name[0])] if (name := _own_columns(member, rows)) else columns[0]
    cells = cells_of(own)
    return not (
        _conditions_of(fitted) or (cells.dtype == object and any(map(is_limit, cells.flat)))
    )


def observed_shares(
    member: Distribution, fitted: Shown | None, rows: Any, arguments: Mapping[str, Any]
) -> Array:
    """Each row's probabilities of the classes; nan if it lacks its value.

    Truncation changes none of them, as it divides each class's term by the same chance.
    """
    family, covariates = member.family, covariates_in(member.family)
    wanted = wanted_again(covariates, arguments.get("covariates"))
    how = Circumstances(
        **{**arguments, "covariates": wanted, "missing": KEEP if family.dim > 1 else DROP}
    )
    if family.dim > 1 and (is_censored(rows) or not how.has_only_covariates):
        raise DataError(f"{', '.join(arguments) or 'censoring'} needs a fit of one column")
    if is_censored(rows) and not isinstance(rows, Censored):
        raise DataError("scipy's CensoredData puts its rows in another order; give event=")
    if how.columns and not is_frame(rows.data if isinstance(rows, Censored) else rows):
        raise DataError(
            f"these rows have no column {how.columns[0]!r}. Give a frame"
            + ", or covariates= as a mapping from their names to arrays" * bool(covariates)
        )
    require_conditions(fitted, how)
    if isinstance(rows, Censored):
        source, like = how.source_of_ends(rows, False)
    else:
        like = [rows] if is_one_number(rows) else rows
        labels = [support.levels is not None for support in family.support] * family.takes_labels
        source = how.source(like, False, _own_columns(member, rows), family.dim, labels=labels)
    source = how.complete(in_hand(source), like)
    if (table := source.table) is None or table.origin or not table.tags:
        raise DataError("rows are classified in an array or a frame")
    shares = np.full((len(table.tags.rows), len(member.family.components)), np.nan)
    ends = 1 + isinstance(rows, Censored)
    shares[table.places] = as_shares(term_finder(member, fitted, how, source, ends, like)(table))
    return shares[0] if is_one_number(rows) else shares


def _conditions_of(fitted: Shown | None) -> tuple[Condition, ...]:
    """But for the covariates, which are the family's to ask for."""
    conditions = fitted.conditions if isinstance(fitted, Observations) else ()
    return tuple(own for own in conditions if not isinstance(own, Covariates))


def require_conditions(fitted: Shown | None, how: Circumstances) -> None:
    """Refuse new rows that lack a condition which the fitted ones had."""
    for name in (condition.argument for condition in _conditions_of(fitted)):
        if getattr(how, name) is None:
            raise DataError(f"the fit was made with {name}=; give it for these rows too (--{name})")


def term_finder(
    member: Distribution,
    fitted: Shown | None,
    how: Circumstances,
    source: Source,
    ends: int,
    like: Any = None,
) -> Callable[[Table], Array]:
    """From a block of the source to its rows' `class_terms`, as `Circumstances.rows` reads them."""
    family, covariates = member.family.unlinked, covariates_in(member.family)
    if how.has_only_covariates and ends == 1 and (family.dim > 1 or family.takes_labels):
        return partial(_terms_by_weights, member, how.arguments, how.arrays(source, like))
    if family.dim > 1:
        raise DataError(f"{', '.join(how.arguments) or 'censoring'} needs a fit of one column")
    known = [own for own in _conditions_of(fitted) if isinstance(own, Known)]
    values = _as_in_the_fit(how, family, known[0].names if known else ())
    how = replace(how, known=values)
    build = how.rows(source, ends, like)
    conditions = (*known, *(own for own in how.conditions if not isinstance(own, Known)))

    conditions += (Covariates(covariates),) * bool(covariates)

    def terms_of(table: Table) -> Array:
        built = build(table)
        last = built.dim - 2 * how.is_truncated
        rows = recoded(covariates, slice(last - len(covariates), last), built).values
        for place, value in enumerate(values.values(), start=_FIRST_CONDITION):
            if is_one_number(value):
                rows = np.insert(rows, place, value, axis=1)
        return _terms(member, conditions, rows)

    return terms_of


def _terms(member: Distribution, conditions: tuple[Condition, ...], rows: Array) -> Array:
    """For rows with the columns of `Observations`."""
    sample = Observed(count=len(rows), ends=Table(rows), conditions=conditions)
    records = sample.as_records(rows, family := member.family.unlinked)
    with np.errstate(all="ignore"):
        values = sample.member_in(member, records).params
        terms = np.array(
            [
                np.log(c.weight(values))
                + log_likelihoods(c.part.family, conditions, records)(c.part.values(values))
                for c in family.components
            ]
        )
    if all(isinstance(own, Covariates) for own in conditions):
        # An atom and a density are compared on their common measure.
        exact = records[:, 0] == records[:, 1]
        terms[:, exact] = component_logpdfs(family, records[exact, 0], in_rows(values, exact))
    return terms


def _terms_by_weights(
    member: Distribution, arguments: Mapping[str, Any], arrays: Mapping[str, Table], table: Table
) -> Array:
    """For rows of labels or several columns, followed by the covariates of the weights.

    Nothing else differs between rows, so the terms under any other weights are rescaled.
    """
    family, table = member.family, table.as_floats()
    assert isinstance(family, Regression)
    base, covariates = family.base, family.covariates
    own = recoded(covariates, slice(None), covariate_table(arguments, arrays, table, base.dim))
    rows = as_points([support.levels for support in base.support], table.project(slice(base.dim)))
    even = family.intercepts(
        member.params | dict.fromkeys(family.standing_for([*family.links]), 0.0)
    )
    each = Covariates(covariates).member(member, own.values).params
    ratios = [c.weight(each) / c.weight(even) + np.zeros(len(rows)) for c in base.components]
    with np.errstate(divide="ignore"):
        return np.asarray(class_terms(Distribution(base, even), rows.x) + np.log(ratios))


def _own_columns(member: Distribution, rows: Any) -> tuple[str, ...]:
    is_named = is_frame(rows) and len(member.columns) == member.family.dim
    return member.columns if is_named and {*member.columns} <= {*named_columns(rows)[0]} else ()


def _as_in_the_fit(how: Circumstances, family: Family, varying: tuple[str, ...]) -> dict[str, Any]:
    """The known parameters that had a column in the fit. The others are pinned in the family."""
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
    return {name: known[name] for name in varying}
