"""The options with which `fit` and `select` work on many groups, and the table that they give."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from momentry.cli.help_pages import GROUPS
from momentry.cli.inputs import Input
from momentry.data.samples.circumstances import Censored
from momentry.data.samples.grouping import Grouped, grouped
from momentry.errors import DataError
from momentry.reading.columns import Request
from momentry.reading.paths import expand
from momentry.reading.source import Source
from momentry.report import group_tables
from momentry.report.fits import Fits

By = Annotated[
    list[str] | None,
    Option(help="Fit each group of rows that this column labels.", rich_help_panel=GROUPS),
]
Each = Annotated[bool, Option("--each", help="Fit each column by itself.", rich_help_panel=GROUPS)]
Table = Annotated[
    str | None,
    Option(
        help="With --by or --each: write the table, as .csv, .tsv, .xlsx or .parquet.",
        rich_help_panel=GROUPS,
    ),
]
Workers = Annotated[
    int | None,
    Option(help="The most processes; by default, one for each core.", rich_help_panel=GROUPS),
]


@dataclass(frozen=True)
class Grouping:
    by: By
    each: Each
    table: Table
    workers: Workers

    def __post_init__(self) -> None:
        if self.by and self.each:
            raise DataError("give --by or --each, and not both")
        if not self and (self.table or self.workers is not None):
            raise DataError("--table and --workers go with --by or --each")
        if self.table:
            group_tables.writer_for(self.table)

    def __bool__(self) -> bool:
        return bool(self.by or self.each)

    def run(
        self,
        work: Callable[[Callable[[], Grouped], int | None], Fits],
        given: Input,
        dim: int | None,
        others: Mapping[str, Any],
    ) -> Fits:
        """``work`` is given a function that returns the groups. ``others`` serve single fits."""
        others = {**others, "--scheduler": given.scheduler}
        for flag in (flag for flag, value in others.items() if value):
            raise DataError(f"{flag} serves one fit, and does not go with --by or --each")
        if given.low and not given.censored:
            raise DataError("with --by, --low and --high are the ends of rows; add --censored")
        paths = expand(given.patterns)
        data: Any = list(map(Path, paths))
        data = Censored(given.low, given.high, data) if given.low else data
        weights = False if given.no_weights else given.weights
        with contextlib.ExitStack() as stack:

            def opener(_: Any, request: Request) -> Source:
                return stack.enter_context(given.source(paths, request))

            by, columns = self.by or None, given.column or ()
            groups = grouped(data, by, weights, columns, dim, given.how, opener)
        # The file's progress bar has gone by now, and leaves its line to that of the fits.
        return work(lambda: groups, self.workers)
