"""The command show."""

from typing import Annotated, Any

from typer import Context, Option

from momentry.api.storage import load
from momentry.cli import options
from momentry.cli.answers import Answers, gives_answers
from momentry.cli.counting import print_count
from momentry.cli.help_pages import GROUPS
from momentry.cli.saved_results import Saved
from momentry.cli.sketch_command import print_sketch
from momentry.errors import DataError
from momentry.identifiability.count import Count
from momentry.report.fits import Fits
from momentry.report.ranking import Ranking
from momentry.report.regression_fits import RegressionFit
from momentry.report.result import Fit
from momentry.report.writing import check_outputs

Table = Annotated[
    str | None,
    Option(
        help="Write a saved table of groups as .csv, .tsv, .xlsx or .parquet.",
        rich_help_panel=GROUPS,
    ),
]


@gives_answers
def show(
    context: Context,
    answers: Answers,
    saved: Saved,
    every: options.Every = False,
    table: Table = None,
) -> None:
    """Print a saved result again, with further quantiles, a plot or a report."""
    check_outputs([table, *answers.files], [saved])
    result = load(saved)
    if every and not isinstance(result, Ranking):
        raise DataError(f"--all lists the models of a ranking, and {saved} holds none")
    if table and not isinstance(result, Fits):
        raise DataError(f"--table writes a table of groups, and {saved} holds none")
    answers.require_at(isinstance(result, RegressionFit))
    if isinstance(result, Fit):
        answers.of_fit(result, context.obj)
    elif isinstance(result, Ranking):
        answers.of_ranking(result, context.obj, every)
    elif isinstance(result, Fits):
        unsaved = set(answers.quantile or ()) - set(result.quantiles)
        asked = answers.single | {"--quantile": unsaved}
        _refuse(asked, f"the table in {saved} keeps too little of each group's rows")
        answers.of_groups(result, context.obj, None, table)
    elif isinstance(result, Count):
        _refuse(answers.flags, f"{saved} holds a count of moments")
        print_count(result, answers.json)
    else:
        _refuse(answers.flags, f"{saved} holds a sketch, which `momentry fit` takes as data")
        print_sketch(result, saved, answers.json)


def _refuse(flags: dict[str, Any], reason: str) -> None:
    for flag in (flag for flag, value in flags.items() if value):
        raise DataError(f"{flag} needs one saved fit, and {reason}")
