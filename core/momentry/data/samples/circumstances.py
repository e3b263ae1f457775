"""How the rows were observed, as a user says it; and the `Observations` that this makes of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from momentry.conversion.typed_cells import aligned, cells_of, is_one_number, numbers_of
from momentry.data.samples.bins import Bins, names_of_ends
from momentry.data.samples.conditions import Condition, Errors, Exposure, Known, with_known
from momentry.data.samples.covariate_columns import Wanted, wanted_from
from momentry.data.samples.gathering import gathered, rows_with_covariates
from momentry.data.samples.observations import Observations
from momentry.data.samples.row_checks import COVARIATE, WINDOW, observed_rows
from momentry.data.samples.sample import Sample
from momentry.errors import DataError
from momentry.model.family import Family
from momentry.numeric.ndarrays import Array
from momentry.reading.arrays import as_table
from momentry.reading.columns import Reading, Request
from momentry.reading.gaps import check_choice
from momentry.reading.opening import as_source
from momentry.reading.source import Source, in_memory
from momentry.reading.table import Table, Tags

#: The arguments that are one number for each row.
_PLAIN = ("event", "rounded", "exposure", "errors")


@dataclass(frozen=True, eq=False)
class Censored:
    """Values that are known to lie from ``low`` to ``high``; see `momentry.censored`.

    Attributes
    ----------
    low, high
        The ends, or the names of their columns.
    data
        The frame or file that has those columns.
    """

    low: Any
    high: Any
    data: Any = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Circumstances:
    """The arguments of `momentry.fit` of these names.

    Those up to ``rounded`` are each an array, a number or a column.
    """

    event: Any = None
    truncated: Any = None
    exposure: Any = None
    errors: Any = None
    known: Mapping[str, Any] | None = None
    rounded: Any = None
    covariates: Any = None
    factors: str | Sequence[str] = ()
    #: Read as ``weights`` are, in whose place they stand.
    sampling_weights: Any = None
    missing: str | None = None
    separator: str | None = None
    skip: int | None = None
    header: bool | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None

    def __post_init__(self) -> None:
        check_choice(self.missing)
        if not isinstance(self._known, Mapping) or not all(isinstance(n, str) for n in self._known):
            raise DataError('known maps parameters to their values, as in known={"trials": n}')
        pair = isinstance(self.truncated, tuple | list | np.ndarray) and len(self.truncated) == 2
        if self.truncated is not None and not pair:
            raise DataError("truncated is a pair (low, high), as in truncated=(1, None)")
        if self.exposure is not None and self.errors is not None:
            raise DataError("exposure is for counts and errors for measurements; give one of them")
        for name, value in self._changed(lambda _, own: _as_float(own)).items():
            object.__setattr__(self, name, value)

    def _changed(self, change: Callable[[str, Any], Any]) -> dict[str, Any]:
        """The fields, after a function of each argument's name in messages and of its value."""
        plain = {name: change(name, getattr(self, name)) for name in _PLAIN}
        known = {name: change(f"known {name}", value) for name, value in self._known.items()}
        window = None if self.truncated is None else tuple(map(change, WINDOW, self.truncated))
        return plain | {"known": known or None, "truncated": window}

    @cached_property
    def reading(self) -> Reading | None:
        """What is said of files, if anything is."""
        said = self.encoding, self.decimal, self.sheet, self.separator, self.skip, self.header
        return None if (found := Reading(*said)) == Reading() else found

    @property
    def _known(self) -> Mapping[str, Any]:
        return {} if self.known is None else self.known

    @cached_property
    def varying(self) -> tuple[str, ...]:
        """The known parameters that differ from row to row."""
        return tuple(name for name, value in self._known.items() if not is_one_number(value))

    @cached_property
    def wanted(self) -> Wanted:
        named = [self.factors] if isinstance(self.factors, str) else map(str, self.factors)
        return wanted_from(self.covariates) | Wanted({}, {}, frozenset(named))

    @cached_property
    def _factors(self) -> list[str]:
        """Those that were declared, by their names among the `arguments`."""
        for name in sorted(self.wanted.factors - self.wanted.columns.keys()):
            raise DataError(f"the factor {name!r} must also be a covariate of some parameter")
        return [f"{COVARIATE}{name!r}" for name in self.wanted.factors]

    @property
    def has_only_covariates(self) -> bool:
        """Whether they are all that is said of the rows, which may then have several columns."""
        return 0 < len(self.wanted.columns) == len(self.arguments)

    @property
    def is_truncated(self) -> bool:
        return any(end in self.arguments for end in WINDOW)

    def refuse_covariates(self, purpose: str, instead: str) -> None:
        if self.wanted.columns:
            raise DataError(f"{purpose} takes no covariates. {instead}")

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """Each that was given, by its name in messages."""
        found = {name: getattr(self, name) for name in _PLAIN}
        found |= {f"known {name}": self._known[name] for name in self.varying}
        found |= dict(zip(WINDOW, () if self.truncated is None else self.truncated, strict=False))
        found |= {f"{COVARIATE}{name!r}": own for name, own in self.wanted.columns.items()}
        return {name: value for name, value in found.items() if value is not None}

    @property
    def request(self) -> dict[str, Any]:
        """The fields of a `Request` that say how the named `columns` are read."""
        covariates = sum(isinstance(own, str) for own in self.wanted.columns.values())
        factors = [own for name in self._factors if isinstance(own := self.arguments[name], str)]
        fields = {"extras": self.columns, "covariates": covariates, "factors": factors}
        return fields | {"missing": self.missing, "survey": self.is_survey}

    @property
    def columns(self) -> list[str]:
        """The columns that are named."""
        return [value for value in self.arguments.values() if isinstance(value, str)]

    @property
    def open_ends(self) -> list[str]:
        """Those of them in which an empty cell is an open end."""
        return [end for end in map(self.arguments.get, WINDOW) if isinstance(end, str)]

    @property
    def is_survey(self) -> bool:
        return self.sampling_weights is not None

    def weights(self, frequencies: Any) -> Any:
        """What is to be read as the weights of the rows: a survey's, or else these."""
        if not self.is_survey:
            return frequencies
        if frequencies is not None and frequencies is not False:
            raise DataError(
                "give frequencies (weights, --weights) or a survey's weights (sampling_weights, "
                "--sampling-weights), and not both. A survey needs a row for each respondent, so "
                "repeat each row as often as it was seen"
            )
        if isinstance(self.sampling_weights, bool) or is_one_number(self.sampling_weights):
            raise DataError("sampling_weights has a weight for each row, or names their column")
        return self.sampling_weights

    def require_rows(self, instead: str) -> None:
        """Refuse any argument, for data that are this ``instead`` of rows."""
        if self.arguments or self.is_survey:
            first = next(iter(self.arguments), "sampling_weights")
            raise DataError(f"{first} needs the rows themselves, and not {instead}")

    def family(self, family: Family) -> Family:
        """With the parameters pinned that are known to be the same in every row."""
        same = {name: float(v) for name, v in self._known.items() if name not in self.varying}
        return with_known(family, same) if same else family

    @property
    def conditions(self) -> tuple[Condition, ...]:
        found = [
            self.varying and Known(self.varying),
            self.exposure is not None and Exposure(),
            self.errors is not None and Errors(),
        ]
        return tuple(condition for condition in found if isinstance(condition, Condition))

    def of_data(
        self,
        data: Any,
        weights: Any,
        columns: Any,
        dim: int | None = 1,
        labels: Sequence[bool] = (),
        long: bool = False,
    ) -> Sample:
        """From data of any kind that `momentry.fit` takes, but for a sketch.

        ``dim`` and ``labels`` are as in a `Request`, and count where there are only covariates.
        """
        if isinstance(data, Bins):
            if self.is_survey:
                raise DataError(
                    "sampling weights need a row for each respondent, and bins hold counts. Give "
                    "each row's interval with censored(low, high) (--censored)"
                )
            ends = np.column_stack([data.low, data.high])
            table = Table(ends, data.counts, data.columns, tags=Tags(range(len(ends))))
            return self.of_source(in_memory(table, data.notes), ends=2, bins=data)
        if not is_censored(data):
            dim, labels = (dim, labels) if self.has_only_covariates else (1, ())
            source = self.source(data, weights, columns, dim, labels=labels)
            return self.of_source(source, 1, data, labelled=any(labels), long=long)
        if columns:
            raise DataError("censored data take their columns from censored(low, high, data)")
        pairs, left_out = (
            (data, None) if isinstance(data, Censored) else self._of_scipy(data, weights)
        )
        source, like = self.source_of_ends(pairs, weights)
        found = self.of_source(source, 2, like, left_out=left_out, long=long)
        return (
            found
            if pairs.data is not None
            else replace(found, columns=names_of_ends(pairs.low, pairs.high))
        )

    def source(
        self,
        data: Any,
        weights: Any,
        columns: Any,
        dim: int | None = 1,
        ends: Sequence[str] = (),
        labels: Sequence[bool] = (),
    ) -> Source:
        """The values or the named ``ends``, and then the named `columns`."""
        # With tags, a table knows how many rows there were before any was left out.
        more = self.request
        more.update(tags=(), reading=self.reading, labels=labels)
        return as_source(data, weights, columns, dim, open_ends=[*ends, *self.open_ends], **more)

    def source_of_ends(self, pairs: Censored, weights: Any) -> tuple[Source, Any]:
        """Also the data to whose rows any arrays are matched."""
        frame, like, names = pairs.data, pairs.data, [pairs.low, pairs.high]
        if frame is None:
            frame, names = ends_as_frame(pairs), ["low", "high"]
            like = pairs.low if hasattr(pairs.low, "reindex") else pairs.high
            weights = False if weights is None else aligned(weights, like, "the weights")
        elif not all(isinstance(name, str) for name in names):
            raise DataError("with data, censored takes the names of two of its columns")
        return self.source(frame, weights, names, None, names), like

    def _of_scipy(self, data: Any, weights: Any) -> tuple[Censored, Array]:
        """A ``CensoredData``, and which ends it leaves out: as in its likelihood, the low ones."""
        arrays = [name for name, value in self.arguments.items() if not is_one_number(value)]
        for name in ["weights"] * (weights is not None and weights is not False) + arrays:
            raise DataError(
                f"scipy's CensoredData puts its rows in another order, so {name} cannot be matched "
                "to them. Give the values with event=, or their ends with censored(low, high)"
            )
        # scipy gives no public way to its four arrays.
        exact, left, right, both = data._uncensored, data._left, data._right, data._interval
        low = np.concatenate([exact, np.full(len(left), -np.inf), right, both[:, 0]])
        high = np.concatenate([exact, left, np.full(len(right), np.inf), both[:, 1]])
        return Censored(low, high), -1.0 * (np.isfinite(low) & (low < high))

    def rows(
        self, source: Source, ends: int, data: Any = None, left_out: Array | None = None
    ) -> Callable[[Table], Table]:
        """From a block of the source to the same rows, with the columns of `Observations`.

        The source holds a value or two ``ends``, and then the named `columns`. Arrays are matched
        to the rows of ``data``, which it was made from.
        """
        if source.dim != ends + len(self.columns):
            cause = (
                f"{self.columns[0]!r} can name a column only in a data frame or a file"
                if self.columns and not source.columns
                else f"{', '.join(self.arguments)} needs one column of values, and the data have "
                f"{source.dim - len(self.columns)}"
            )
            raise DataError(cause)
        if ends == 2 and self.event is not None:
            raise DataError("give event or the ends of intervals, and not both")
        return partial(observed_rows, self.arguments, self.arrays(source, data), ends, left_out)

    def arrays(self, source: Source, data: Any) -> dict[str, Table]:
        """The arguments that are arrays, each as one column for the rows that the source kept."""
        return {
            name: _column(name, value, data, source, name in self._factors)
            for name, value in self.arguments.items()
            if not isinstance(value, str) and not is_one_number(value)
        }

    def complete(self, source: Source, data: Any) -> Source:
        """Under ``missing``, without the rows for which an array has a gap, as a column may."""
        arrays = self.arrays(source, data) if self.missing else {}
        gaps = np.isnan([own.x for name, own in arrays.items() if name not in WINDOW])
        lost = np.asarray(gaps.any(axis=0))
        if source.table is None or not lost.any():
            return source
        note = f"Rows with a missing {' or '.join(arrays)} were left out: {lost.sum():,} of them."
        return in_memory(source.table.taking(~lost), [*source.notes, note])

    def of_source(
        self,
        source: Source,
        ends: int,
        data: Any = None,
        bins: Bins | None = None,
        left_out: Array | None = None,
        *,
        labelled: bool = False,
        long: bool = False,
    ) -> Sample:
        """The arguments are those of `rows`; and the ``bins``, if that is what the source holds.

        Its values may be ``labelled``. A caller that can take `LongRows` allows ``long`` ones.
        """
        if bins is not None and self.rounded is not None:
            raise DataError("bins are intervals already, so they cannot also be rounded")
        source = self.complete(source, data)
        if (
            ends == 1
            and self.has_only_covariates
            and (labelled or source.dim > 1 + len(self.columns))
        ):
            return rows_with_covariates(self, source, data)
        build = self.rows(source, ends, data, left_out if bins is None else bins.open_above)
        return gathered(self, source, build, ends, bins, long)

    def of_rows(self, table: Table, ends: int) -> tuple[Observations, Array]:
        """Row by row, where no argument is an array; and marks for the rows at fault."""
        faults = np.zeros(len(table), dtype=bool)

        def mark(_: Table, fine: Array, *message: object) -> None:
            faults[~fine] = True

        with np.errstate(invalid="ignore"):
            rows = observed_rows(self.arguments, {}, ends, None, table, mark)
        if self.exposure is not None:
            # Such rows are to be left out, with a note.
            faults |= rows.values[:, 3 + len(self.varying)] == 0
        found = Observations(table=rows, conditions=self.conditions, truncated=self.is_truncated)
        return found, faults

    def with_columns(self) -> tuple["Circumstances", dict[str, Any]]:
        """With the name of a column in place of each array; and those arrays, by these names."""
        arrays = {
            f"the {name} argument": value
            for name, value in self.arguments.items()
            if not isinstance(value, str) and not is_one_number(value)
        }

        def named(name: str, value: Any) -> Any:
            return key if (key := f"the {name} argument") in arrays else value

        return replace(self, **self._changed(named)), arrays


def is_censored(data: Any) -> bool:
    return isinstance(data, Censored) or type(data).__name__ == "CensoredData"


def _as_float(value: Any) -> Any:
    """One number or duration as a float; anything else as it is."""
    return float(numbers_of([np.asarray(value)[()]]).values[0]) if is_one_number(value) else value


def ends_as_frame(pairs: Censored) -> dict[str, Any]:
    given = [pairs.low, aligned(pairs.high, pairs.low, "high")]
    if any(isinstance(end, str) for end in given):
        raise DataError("to name columns, give the frame or file too: censored(low, high, data)")
    ends = [cells_of(_as_float(end)) for end in given]
    if len(lengths := {len(end) for end in ends if end.ndim}) != 1:
        raise DataError("low and high must be columns of one length, or one of them a number")
    (rows,) = lengths
    return {
        name: end if end.ndim else np.full(rows, end)
        for name, end in zip(("low", "high"), ends, strict=True)
    }


def _column(name: str, value: Any, data: Any, source: Source, is_factor: bool) -> Table:
    """An argument's array, with one number for each row that the source has kept."""
    if (table := source.table) is None or table.origin or not table.tags:
        raise DataError(f"with files or chunks, {name} must be a number or the name of a column")
    if (cells := cells_of(value := aligned(value, data, name))).ndim != 1:
        raise DataError(f"{name} must be one number, a column of them, or the name of a column")
    is_covariate = name.startswith(COVARIATE)
    # A frame's own column knows the order of its categories.
    column = value if is_covariate and hasattr(value, "dtype") else cells
    request = Request([name], False, covariates=is_covariate, factors=[name] * is_factor)
    found = as_table({name: column}, None, request)[0].as_floats()
    found.require_exact()
    if len(found) != len(table.tags.rows):
        raise DataError(f"{name} has {len(found):,} values for {len(table.tags.rows):,} rows")
    return found.taking(table.places)
