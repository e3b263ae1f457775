"""Values and their circumstances, checked row by row and laid out as `Observations`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from momentry.conversion.typed_cells import UNBOUNDED
from momentry.errors import DataError
from momentry.model.labels import Labels
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: The two ends of ``truncated``, as messages name them.
WINDOW = ("the low end of truncated", "the high end of truncated")
#: How the name of each covariate begins among the arguments.
COVARIATE = "the covariate "
#: A rounded value may lie this share of a step from its grid, as one written in few digits does.
_OFF_GRID = 0.02


def _require(table: Table, fine: Array, message: str, *columns: Array) -> None:
    """The message takes the place of the first row at fault, and its values in these columns."""
    if not fine.all():
        i, more = int(fine.argmin()), int((~fine).sum()) - 1
        text = message.format(*(f"{column[i]:.15g}" for column in columns), row=table.locate(i))
        raise DataError(text + f"; so it is in {more:,} more" * (more > 0))


def observed_rows(
    arguments: Mapping[str, Any],
    arrays: Mapping[str, Table],
    ends: int,
    left_out: Array | None,
    table: Table,
    require: Callable[..., None] = _require,
) -> Table:
    """One block of rows, checked, with the columns of `Observations`.

    ``left_out`` is the third of those for all the rows that were read, if they came with one.
    """
    floats = table.as_floats()
    columns = iter(floats.values.T)
    low = high = next(columns)
    if ends == 1 and require is _require:
        replace(table, values=low[:, None], columns=table.columns[:1], offset=None).require_finite()
    elif ends == 1:
        require(table, np.isfinite(low))
    else:
        low, high = _opened(low, next(columns))
        require(table, low <= high, "in {row} the low end {} is above the high end {}", low, high)
        bounded = (np.isfinite(low) | np.isfinite(high)) & (low < np.inf) & (high > -np.inf)
        require(table, bounded, "{row} has no finite end, and so says nothing; leave it out")
    left_out = np.zeros(len(low)) if left_out is None else left_out[table.places]
    if table.remainders is not None and table.has_limits:
        beyond = table.remainders[:, 0]
        low = np.where(beyond <= -UNBOUNDED, -np.inf, low)
        high = np.where(beyond >= UNBOUNDED, np.inf, high)
        left_out = -np.sign(beyond) * np.isinf(beyond)
    own, labels = _arguments(arguments, arrays, floats, ends, require)
    for name in own.keys() & {"exposure", "errors", "rounded"}:
        require(
            table, own[name] >= 0, f"{name} is {{}} in {{row}}, and cannot be negative", own[name]
        )
    if "exposure" in own:
        possible = (own["exposure"] > 0) | (low <= 0)
        require(table, possible, "in {row} the count is {} at an exposure of 0", low)
    if (event := own.pop("event", None)) is not None:
        message = "event is {} in {row}, and must be 1 for an event or 0 for a censored row"
        require(table, (event == 0) | (event == 1), message, event)
        require(table, (event == 1) | (low > -np.inf), "{row} is censored on both sides")
        high = np.where(event == 1, high, np.inf)
    window = []
    if own.keys() & WINDOW:
        window = _opened(*(own.pop(end, np.full(len(low), np.nan)) for end in WINDOW))
        _check_window(require, table, low, high, *window)
    if (step := own.pop("rounded", None)) is not None:
        if window:
            value = np.where(np.isfinite(low), low, high)
            window = rounded_window(window[0], window[1], value, step)
        half = np.where(low == high, step / 2, 0)
        low, high, left_out = low - half, high + half, np.where(half > 0, 1, left_out)
        require(
            table,
            (low < high) | (half == 0),
            "in {row} a rounding of {} is lost in the value",
            step,
        )
    if window:
        left_out = left_out * np.where(left_out > 0, high <= window[1], low >= window[0])
        low, high = np.maximum(low, window[0]), np.minimum(high, window[1])
    known = [own.pop(name) for name in list(own) if name.startswith("known ")]
    values = np.array([low, high, left_out, *known, *own.values(), *window]).T
    factors = (*[None] * (3 + len(known)), *map(labels.get, own), *[None] * len(window))
    return Table(values, table.weights, labels=factors * bool(labels))


def _arguments(
    arguments: Mapping[str, Any],
    arrays: Mapping[str, Table],
    table: Table,
    first: int,
    require: Callable[..., None],
) -> tuple[dict[str, Array], dict[str, Labels]]:
    """Each one's number in each row, and the labels of factors. Columns begin at the ``first``."""
    own, labels, axes = dict[str, Array](), dict[str, Labels](), count(first)
    for name, value in arguments.items():
        holder, axis = (table, next(axes)) if isinstance(value, str) else (arrays.get(name), 0)
        own[name] = np.full(len(table), value, float) if holder is None else holder.values[:, axis]
        if holder is not None and holder.labels and (factor := holder.labels[axis]) is not None:
            labels[name] = factor
        if name not in WINDOW and not (finite := np.isfinite(own[name])).all():
            label = name.replace("{", "{{").replace("}", "}}")
            message = f"{label} is {{}} in {{row}}, and must be a finite number"
            if name.startswith(COVARIATE) and np.isnan(own[name][finite.argmin()]):
                message = f'{label} is missing (missing="drop" leaves such rows out) in {{row}}'
            require(table, finite, message, own[name])
    return own, labels


def covariate_table(
    arguments: Mapping[str, Any], arrays: Mapping[str, Table], table: Table, dim: int
) -> Table:
    """Of rows that have ``dim`` values and then only covariates: those, checked."""
    own, labels = _arguments(arguments, arrays, table, dim, _require)
    return Table(np.array(list(own.values())).T, table.weights, labels=tuple(map(labels.get, own)))


def rounded_window(first: Array, last: Array, value: Any, step: Any) -> list[Array]:
    """Between which ends a value lies, if it is recorded from ``first`` to ``last``.

    It is recorded as the nearest of those that are a whole number of steps from this ``value``.

    >>> np.ravel(rounded_window(np.array([3, 2.5]), np.array([9, np.inf]), 4, 1))
    array([2.5, 2.5, 9.5, inf])
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        phase = value / np.asarray(step, dtype=float) % 1
        phase = np.where(np.minimum(phase, 1 - phase) < _OFF_GRID, 0, phase.round(6))
        least, most = np.ceil(first / step - phase - 1e-6), np.floor(last / step - phase + 1e-6)
        ends = (least + phase - 0.5) * step, (most + phase + 0.5) * step
    return [np.where(step > 0, new, old) for new, old in zip(ends, (first, last), strict=True)]


def _opened(low: Array, high: Array) -> list[Array]:
    return [np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)]


def _check_window(
    require: Callable[..., None], table: Table, low: Array, high: Array, first: Array, last: Array
) -> None:
    message = "in {row} truncated runs from {} to {}, and its low end must be below its high end"
    require(table, first < last, message, first, last)
    message = "the value {} in {row} is outside its truncation, from {} to {}"
    require(
        table,
        (high >= first) & (low <= last),
        message,
        np.where(high < first, high, low),
        first,
        last,
    )


def off_the_grid(table: Table, step: float) -> list[str]:
    """A note, if rounded values are not a whole number of steps apart."""
    low, high = table.values.T[:2]
    cells = low[np.abs(high - low - step) < _OFF_GRID * step]
    steps = (cells - cells[:1]) / step
    if not (strays := int((np.abs(steps - np.rint(steps)) > _OFF_GRID).sum())):
        return []
    return [
        f"The values are said to be rounded to {step:g}, but {strays:,} of them are not a whole "
        "number of such steps from the first. Too large a step understates the spread."
    ]
