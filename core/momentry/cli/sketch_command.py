"""The command sketch."""

from typing import Annotated

import numpy as np
from typer import Argument, Option

from momentry.api import fitting
from momentry.api.storage import save
from momentry.cli import options
from momentry.cli.help_pages import OUTPUT
from momentry.cli.inputs import OBSERVING, Given, reads_data
from momentry.cli.output import print_json, warn
from momentry.data.samples.sample import Sample
from momentry.data.summaries.sketch import Sketch
from momentry.errors import DataError
from momentry.report.fit_text import column_lines, number
from momentry.report.writing import is_stream


@reads_data(*OBSERVING)
def sketch(
    given: Given,
    files: Annotated[list[str], Argument(help=options.FILES_HELP)],
    output: Annotated[
        str, Option("--output", "-o", help="The JSON file to write.", rich_help_panel=OUTPUT)
    ],
    order: Annotated[
        int | None, Option(help="The highest order of moment kept.", rich_help_panel=OUTPUT)
    ] = None,
    histogram: Annotated[
        bool, Option(help="Keep what refinement needs.", rich_help_panel=OUTPUT)
    ] = True,
    json: options.Json = False,
) -> None:
    """Read data once, and save a small summary that `fit` and `select` take in their place."""
    if not (output.lower().endswith(".json") or is_stream(output)):
        raise DataError(f"the name of a sketch must end in .json, got {output}")
    source = given(files)
    source.check_outputs(output)
    with source.opened(None) as data:
        if isinstance(data, Sample):
            raise DataError("a sketch holds exact values, and these have non-detects; fit the rows")
        total = (
            data if isinstance(data, Sketch) else fitting.sketch(data, order, histogram=histogram)
        )
    save(total, output)
    print_sketch(total, output, json)


def print_sketch(total: Sketch, path: str, json: bool) -> None:
    for message in total.notes:
        warn(message)
    if json:
        print_json(
            {
                "count": total.count,
                "mean": total.mean,
                "order": total.order,
                "columns": total.columns,
            }
        )
    else:
        means = ", ".join(map(number, np.atleast_1d(total.mean)[:10]))
        print(f"{path}: {total.count:,} observations with mean {means}, to order {total.order}")
        for line in column_lines(total.columns):
            print(line)
