"""From file names and options to data."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import add
from typing import Any

import numpy as np

from momentry.api.storage import load
from momentry.choice.label_columns import label_columns
from momentry.cli import options
from momentry.cli.bundles import Command, bundled
from momentry.cli.output import progress_bar
from momentry.data.samples.bins import Bins
from momentry.data.samples.circumstances import Circumstances
from momentry.data.samples.covariate_columns import Wanted, wanted_from
from momentry.data.samples.observations import Observations
from momentry.data.samples.sample import Sample
from momentry.data.summaries.sketch import Sketch
from momentry.errors import DataError, MomentryError
from momentry.model.family import Family
from momentry.reading.columns import Reading, Request
from momentry.reading.opening import from_files, marked
from momentry.reading.paths import expand
from momentry.reading.source import Source
from momentry.reading.table import Table, joined
from momentry.report.plots.forest import LABELLED_ROWS
from momentry.report.result import Fit
from momentry.report.studies import studies_of
from momentry.report.writing import check_json_name, check_outputs

_CONNECTION_SECONDS = 10

#: The options that a sketch, which holds only values, has no use for.
OBSERVING = (
    "sampling_weights",
    "low",
    "high",
    "censored",
    "event",
    "truncated",
    "exposure",
    "errors",
    "known",
    "rounded",
    "covariate",
    "factor",
    "missing",
)


def _number_or_name(text: str | None) -> float | str | None:
    if text is None or not text.strip():
        return None
    try:
        return float(text)
    except ValueError:
        return text.strip()


@dataclass(frozen=True, kw_only=True)
class Input:
    """The options that say where the data are and how they were observed, by the same names."""

    patterns: Sequence[str]
    column: options.Columns = None
    id: options.Id = None
    weights: options.Weights = None
    no_weights: options.NoWeights = False
    sampling_weights: options.SamplingWeights = None
    low: options.Low = None
    high: options.High = None
    censored: options.Censored = False
    event: options.Event = None
    truncated: options.Truncated = None
    exposure: options.Exposure = None
    errors: options.Errors = None
    known: options.Known = None
    rounded: options.Rounded = None
    covariate: options.Covariate = None
    factor: options.Factor = None
    missing: options.Missing = None
    separator: options.Separator = None
    skip: options.Skip = None
    header: options.Header = None
    decimal: options.Decimal = None
    encoding: options.Encoding = "utf-8"
    sheet: options.Sheet = None
    scheduler: options.Scheduler = None
    #: Covariates that are to be read, besides those of the option.
    also: Wanted | None = None

    def __post_init__(self) -> None:
        if self.weights and self.no_weights:
            raise DataError("give --weights or --no-weights, and not both")
        if bool(self.low) != bool(self.high) or (self.low and self.column):
            raise DataError("bins and censored rows take both --low and --high, and no --column")
        if self.censored and not self.low:
            raise DataError(
                "--censored goes with --low and --high; for a column of 0 and 1, use --event"
            )

    @cached_property
    def how(self) -> Circumstances:
        ends = None if self.truncated is None else self.truncated.split(":")
        if ends is not None and len(ends) != 2:
            raise DataError(
                f"--truncated is LOW:HIGH, such as 1: or entry:, got {self.truncated!r}"
            )
        known = options.assignments(self.known, "PARAMETER=COLUMN")
        return Circumstances(
            event=self.event,
            truncated=ends and list(map(_number_or_name, ends)),
            exposure=_number_or_name(self.exposure),
            errors=_number_or_name(self.errors),
            known={name: _number_or_name(text) for name, text in known.items()},
            rounded=_number_or_name(self.rounded),
            covariates=wanted_from(options.links(self.covariate)) | wanted_from(self.also),
            factors=[name for text in self.factor or () for name in options.items(text)],
            sampling_weights=self.sampling_weights,
            missing=self.missing,
        )

    def check_outputs(self, saved: str | None, *others: str | None) -> None:
        """Refuse the names of the ``saved`` result and of other outputs, if they would do harm."""
        check_outputs([saved, *others], expand(self.patterns))
        check_json_name(saved)

    @property
    def ends(self) -> list[str]:
        """The columns of the low and the high ends, if there are any."""
        return list(filter(None, [self.low, self.high]))

    @property
    def is_binned(self) -> bool:
        return bool(self.ends) and not (self.censored or self.how.columns)

    @contextlib.contextmanager
    def opened(
        self, dim: int | None, families: Sequence[Family] = (), **more: Any
    ) -> Iterator[Source | Sketch | Bins | Sample]:
        """The `rows`, as they were `observed`."""
        with self.rows(dim, families, **more) as rows:
            yield self.observed(rows, families)

    def observed(
        self, rows: Source | Sketch, families: Sequence[Family], long: bool = False
    ) -> Source | Sketch | Bins | Sample:
        """The data that a fit takes; with ``long``, as `Circumstances.of_source` has it."""
        how = self.how
        if isinstance(rows, Sketch):
            return rows
        if self.is_binned:
            bins = _bins(rows)
            return how.of_data(bins, None, ()) if how.arguments or how.is_survey else bins
        is_exact = not (self.ends or how.arguments or rows.has_limits)
        if is_exact:
            return rows
        labelled = any(label_columns(families))
        return how.of_source(rows, len(self.ends) or 1, labelled=labelled, long=long)

    @contextlib.contextmanager
    def rows(
        self, dim: int | None, families: Sequence[Family] = (), **more: Any
    ) -> Iterator[Source | Sketch]:
        """The ``families`` say which columns are labels; ``more`` are fields of the `Request`."""
        paths, how, ends = expand(self.patterns), self.how, self.ends
        if any(path.lower().endswith(".json") for path in paths):
            yield self._sketches(paths)
            return
        weights = how.weights(False if self.no_weights else self.weights)
        is_observed = bool(ends or (how.arguments and not how.has_only_covariates))
        dim = None if ends else 1 if is_observed else dim
        columns, open_ends = ends or self.column or (), ends + how.open_ends
        if self.id:
            more["tags"] = [*(more.get("tags") or ()), self.id]
        more["labels"] = () if is_observed else label_columns(families)
        more["or_labels"] = more.get("or_labels", False) and not (ends or how.arguments)
        request = Request(columns, weights, dim, open_ends=open_ends, **how.request, **more)
        with self.source(paths, request) as source:
            yield source

    def named(self, fit: Fit, rows: object) -> Fit:
        """The fit, with each study's ``id`` if they are few enough for a forest plot to show."""
        studies = studies_of(fit)
        if not (self.id and isinstance(rows, Source) and rows.local) or self.ends:
            return fit
        if studies is None or studies[2].sum() > LABELLED_ROWS:
            return fit
        names: dict[tuple[float, float], list[str]] = {}

        def collect(table: Table) -> None:
            assert table.tags and studies is not None
            cells, columns = table.tags.cells[-1][table.places], table.absolute().values.T
            own = (
                self.how.columns.index(self.how.errors) + 1
                if self.how.errors in self.how.columns
                else 0
            )
            errors = columns[own] if own else np.full(len(table), studies[1, 0])
            for x, error, name in zip(columns[0].tolist(), errors.tolist(), cells, strict=True):
                names.setdefault((x, error), []).append(str(name or "–"))

        rows.reduce(collect, lambda *_: None)
        assert isinstance(fit.summary, Observations)
        found = tuple((*study, ", ".join(own)) for study, own in names.items())
        return replace(fit, summary=replace(fit.summary, names=found))

    @contextlib.contextmanager
    def source(self, paths: Sequence[str], request: Request) -> Iterator[Source]:
        said = self.encoding, self.decimal, self.sheet, self.separator, self.skip, self.header
        if self.scheduler:
            with _connected(self.scheduler, paths):
                from momentry.reading.partitions import RemoteFiles

                yield marked(RemoteFiles(paths, request, Reading(*said)), request)
        else:
            with progress_bar() as report:
                yield from_files(paths, request, Reading(*said, progress=report))

    def _sketches(self, paths: Sequence[str]) -> Sketch:
        self.how.require_rows("a sketch")
        if self.column or self.weights or self.low:
            raise DataError("a sketch already holds its columns and frequencies")
        total = None
        for path in paths:
            if not path.lower().endswith(".json") or not isinstance(part := load(path), Sketch):
                raise DataError(f"{path} is not a sketch; make one with `momentry sketch`")
            total = part if total is None else total + part
        assert total
        return total


Given = Callable[[Sequence[str]], Input]


def reads_data(*left_out: str) -> Callable[[Command], Command]:
    """Give a command the options of `Input`, which reach it together as its argument ``given``.

    That is a function from the names of the files to the `Input`.
    """

    def given(**own: Any) -> Given:
        return lambda patterns: Input(patterns=patterns, **own)

    return bundled("given", Input, given, ("patterns", "also", *left_out))


def _bins(source: Source) -> Bins:
    table = source.table or joined(source.reduce(lambda block: [block], add))
    ends = np.where(np.isnan(table.values), [-np.inf, np.inf], table.values)
    return Bins.of(replace(table, values=ends), tuple(source.notes))


def _connected(address: str, paths: Sequence[str]) -> contextlib.AbstractContextManager[object]:
    if "-" in paths:
        raise DataError("workers cannot read standard input; name a file")
    try:
        from distributed import Client
    except ImportError:
        raise MomentryError("--scheduler needs Dask: pip install distributed") from None
    try:
        return Client(address, timeout=_CONNECTION_SECONDS)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise DataError(f"cannot reach a Dask scheduler at {address}: {error}") from None
