"""Arguments and options that several commands share."""

import csv
from typing import Annotated, Any

from typer import Argument, Option

from momentry.cli.help_pages import (
    CHOOSING,
    COVARIATES,
    DATA,
    FILES,
    FITTING,
    GUARANTEE,
    OBSERVED,
    OUTPUT,
)
from momentry.errors import FamilyError
from momentry.registry.specification import literal

FILES_HELP = (
    "CSV, TSV, workbook or Parquet files, patterns, saved sketches, or - for standard input."
)

Spec = Annotated[str, Argument(help='A family, such as "mixture(poisson, k=2)".')]
Json = Annotated[
    bool, Option("--json", help="Print the result's fields as JSON.", rich_help_panel=OUTPUT)
]
TimeLimit = Annotated[
    float,
    Option(min=0, help="Seconds, after which bounds are returned.", rich_help_panel=GUARANTEE),
]
Verbose = Annotated[
    bool,
    Option("--verbose", "-v", help="Log the search to standard error.", rich_help_panel=OUTPUT),
]
Seed = Annotated[
    int, Option(min=0, help="The seed of the random numbers.", rich_help_panel=FITTING)
]
Output = Annotated[
    str | None,
    Option("--output", "-o", help="Save the result to this file.", rich_help_panel=OUTPUT),
]
Every = Annotated[
    bool, Option("--all", help="List every model, not only the best.", rich_help_panel=CHOOSING)
]

Columns = Annotated[
    list[str] | None,
    Option(
        "--column", help="A column's name or position; repeat for several.", rich_help_panel=DATA
    ),
]
Id = Annotated[
    str | None,
    Option("--id", help="The column that names each row, and is no data.", rich_help_panel=DATA),
]
Weights = Annotated[str | None, Option(help="The column of frequencies.", rich_help_panel=DATA)]
SamplingWeights = Annotated[
    str | None, Option(help="The column of a survey's weights.", rich_help_panel=DATA)
]
NoWeights = Annotated[
    bool, Option("--no-weights", help="Each row is one observation.", rich_help_panel=DATA)
]
Low = Annotated[
    str | None,
    Option(help="For bins or censored rows: the column of low ends.", rich_help_panel=OBSERVED),
]
High = Annotated[
    str | None,
    Option(help="The column of high ends. An empty cell is an open end.", rich_help_panel=OBSERVED),
]
Censored = Annotated[
    bool,
    Option(
        "--censored",
        help="--low and --high are the ends of censored rows.",
        rich_help_panel=OBSERVED,
    ),
]
Event = Annotated[
    str | None,
    Option(help="The column that is 0 where a value is right-censored.", rich_help_panel=OBSERVED),
]
Truncated = Annotated[
    str | None,
    Option(
        help="LOW:HIGH, outside which no row was seen; each a number, a column or empty.",
        rich_help_panel=OBSERVED,
    ),
]
Exposure = Annotated[
    str | None,
    Option(help="What each count was made over: a column or a number.", rich_help_panel=OBSERVED),
]
Errors = Annotated[
    str | None,
    Option(
        help="The standard error of each value: a column or a number.", rich_help_panel=OBSERVED
    ),
]
Known = Annotated[
    list[str] | None,
    Option(help="PARAMETER=COLUMN, for one that each row gives.", rich_help_panel=OBSERVED),
]
Covariate = Annotated[
    list[str] | None,
    Option(
        help="PARAMETER=COLUMN,COLUMN: what it depends on. Text is a factor.",
        rich_help_panel=COVARIATES,
    ),
]
Factor = Annotated[
    list[str] | None,
    Option(help="Covariates whose numbers or dates are labels.", rich_help_panel=COVARIATES),
]
Rounded = Annotated[
    str | None, Option(help="The step to which values were rounded.", rich_help_panel=OBSERVED)
]
Missing = Annotated[
    str | None,
    Option(
        help="drop: leave out rows with an empty cell. keep: use their other cells.",
        rich_help_panel=DATA,
    ),
]
Separator = Annotated[
    str | None,
    Option(
        help="What separates the cells: a sign such as ';', or tab or space.", rich_help_panel=FILES
    ),
]
Skip = Annotated[
    int | None,
    Option(min=0, help="Pass over so many lines at the top of each file.", rich_help_panel=FILES),
]
Header = Annotated[
    bool | None,
    Option(
        "--header/--no-header",
        help="Whether the first row names the columns.",
        rich_help_panel=FILES,
    ),
]
Decimal = Annotated[
    str | None,
    Option(help="The decimal mark, where the file leaves it open.", rich_help_panel=FILES),
]
Encoding = Annotated[str, Option(help="The encoding of a text file.", rich_help_panel=FILES)]
Sheet = Annotated[str | None, Option(help="The sheet of a workbook.", rich_help_panel=FILES)]
Scheduler = Annotated[
    str | None,
    Option(help="The address of a Dask scheduler to read the files.", rich_help_panel=FILES),
]


def assignments(texts: list[str] | None, shape: str = "NAME=VALUE") -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts or ():
        name, sign, value = (part.strip() for part in text.partition("="))
        if not sign:
            raise FamilyError(f"expected {shape}, got {text!r}")
        if name in found:
            raise FamilyError(f"{name} is given twice")
        found[name] = value
    return found


def items(text: str) -> list[str]:
    """Those of a list with commas. One that holds a comma is in double quotes."""
    return [item.strip() for item in next(csv.reader([text], skipinitialspace=True), [])]


def links(texts: list[str] | None) -> dict[str, list[str]]:
    """Of --covariate, which may be repeated for one parameter too."""
    found: dict[str, list[str]] = {}
    for text in texts or ():
        ((name, columns),) = assignments([text], "PARAMETER=COLUMN,COLUMN").items()
        if not (named := list(filter(None, items(columns)))):
            raise FamilyError(f"expected {name}=COLUMN,COLUMN, got {text!r}")
        found.setdefault(name, []).extend(named)
    return found


def box_of(texts: list[str] | None) -> dict[str, Any]:
    box = assignments(texts, "NAME=LOW:HIGH")
    for name, ends in box.items():
        if ends.count(":") != 1:
            raise FamilyError(f"expected {name}=LOW:HIGH, got {name}={ends}")
    return {name: tuple(map(literal, ends.split(":"))) for name, ends in box.items()}
