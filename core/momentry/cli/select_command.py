"""The command select."""

import re
from functools import partial
from typing import Annotated

from typer import Argument, Context, Option

from momentry.api import selection
from momentry.api.families import family
from momentry.cli import group_options, options
from momentry.cli.answers import Answers, gives_answers
from momentry.cli.help_pages import CHOOSING
from momentry.cli.inputs import Given, reads_data
from momentry.cli.output import logged
from momentry.errors import FamilyError
from momentry.estimate.fitter import columns_expected


@reads_data("covariate", "factor")
@gives_answers
def select(
    context: Context,
    given: Given,
    answers: Answers,
    file: Annotated[str, Argument(help=options.FILES_HELP)],
    specs: Annotated[
        list[str] | None, Argument(help="Candidates; by default, all that suit the data.")
    ] = None,
    k: Annotated[
        str | None,
        Option("--k", "-k", help="Component counts: 3, or 1:5.", rich_help_panel=CHOOSING),
    ] = None,
    criterion: Annotated[
        str,
        Option(help="bic, aic, aicc, or icl to favour distinct classes.", rich_help_panel=CHOOSING),
    ] = "bic",
    every: options.Every = False,
    by: group_options.By = None,
    each: group_options.Each = False,
    table: group_options.Table = None,
    workers: group_options.Workers = None,
    output: options.Output = None,
    verbose: options.Verbose = False,
) -> None:
    """Choose a family and a number of components, and say how sure that is."""
    candidates, sizes = list(map(family, specs or ())), None
    if k is not None:
        if not (ends := re.fullmatch(r"(\d{1,9})(?:[-:](\d{1,9}))?", k)):
            raise FamilyError(f"--k is a number or a range such as 1:5, got {k!r}")
        sizes = range(int(ends[1]), int(ends[2] or ends[1]) + 1)
    answers.require_at(False)
    source = given([file])
    source.check_outputs(output, table, *answers.files)
    dim = columns_expected(candidates[0]) if candidates else None
    if groups := group_options.Grouping(by, each, table, workers):
        with logged(verbose):
            work = partial(selection.winners, candidates, sizes, source.how, criterion)
            winners = groups.run(work, source, dim, answers.single | {"--all": every})
        answers.of_groups(winners, context.obj, output, table)
        return
    with logged(verbose), source.opened(dim, candidates, or_labels=not candidates) as data:
        fits = selection.ranked(candidates, data, sizes, source.how, criterion)
    answers.of_ranking(fits, context.obj, every, output)
