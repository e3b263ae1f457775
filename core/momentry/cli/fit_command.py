"""The command fit."""

import contextlib
import re
from functools import partial
from typing import Annotated, Any

from typer import Argument, Context, Option

from momentry.api import fitting
from momentry.api.families import family
from momentry.api.guarantees import confidence_region
from momentry.api.many import fit_groups
from momentry.choice.label_columns import levels_from_data
from momentry.cli import group_options, options
from momentry.cli.answers import Answers, gives_answers
from momentry.cli.class_files import ClassFiles, writes_classes
from momentry.cli.help_pages import DATA, FITTING, GUARANTEE
from momentry.cli.inputs import Given, reads_data
from momentry.cli.output import logged
from momentry.errors import DataError, FamilyError
from momentry.estimate.fitter import columns_expected
from momentry.reading.source import Source
from momentry.registry.specification import literal


@reads_data()
@gives_answers
@writes_classes
def fit(
    context: Context,
    given: Given,
    answers: Answers,
    class_files: ClassFiles,
    spec: options.Spec,
    files: Annotated[list[str] | None, Argument(help=options.FILES_HELP)] = None,
    moments: Annotated[
        str | None, Option(help="In place of files: E[X],E[X²],…", rich_help_panel=DATA)
    ] = None,
    n: Annotated[
        float | None,
        Option("-n", "--n", help="The sample size of --moments.", rich_help_panel=DATA),
    ] = None,
    refine: Annotated[
        bool, Option(help="Refine the moment estimate by likelihood.", rich_help_panel=FITTING)
    ] = True,
    bootstrap: Annotated[
        int, Option(help="Resamples for standard errors and intervals.", rich_help_panel=FITTING)
    ] = 0,
    seed: options.Seed = 0,
    certify: Annotated[
        bool, Option("--certify", help="Add a finite-sample region.", rich_help_panel=GUARANTEE)
    ] = False,
    box: Annotated[
        list[str] | None, Option(help="NAME=LOW:HIGH, for --certify.", rich_help_panel=GUARANTEE)
    ] = None,
    delta: Annotated[
        float,
        Option(help="The chance that the region misses the truth.", rich_help_panel=GUARANTEE),
    ] = 0.05,
    time_limit: options.TimeLimit = 60,
    by: group_options.By = None,
    each: group_options.Each = False,
    table: group_options.Table = None,
    workers: group_options.Workers = None,
    output: options.Output = None,
    verbose: options.Verbose = False,
) -> None:
    """Fit a family to data, with no starting values."""
    chosen = family(spec)
    # "--box a=0:1 b=0:2" leaves the second range among the files.
    ranges = [text for text in files or () if box and re.fullmatch(r"[\w\[\],]+=.*:.*", text)]
    files, limits = (
        [f for f in files or () if f not in ranges],
        options.box_of((box or []) + ranges),
    )
    if certify != bool(limits):
        raise FamilyError("--certify and --box NAME=LOW:HIGH go together")
    source = given(files)
    if certify:
        source.how.refuse_covariates("--certify", "A guarantee is for one distribution")
    answers.require_at(bool(source.covariate))
    if bool(files) == bool(moments):
        raise DataError("name a file of data, or give --moments, and not both")
    source.check_outputs(output, table, *class_files.flags.values(), *answers.files)
    chosen = source.how.family(chosen)
    if moments:
        source.how.require_rows("moments")
    if groups := group_options.Grouping(by, each, table, workers):
        single = {
            "--moments": moments,
            "--no-refine": not refine,
            "--bootstrap": bootstrap,
            **answers.single,
            **class_files.flags,
            "--id": source.id,
            "--certify": certify,
        }
        with logged(verbose):
            work = partial(fit_groups, chosen)
            fits = groups.run(work, source, columns_expected(chosen), single)
        answers.of_groups(fits, context.obj, output, table)
        return
    opened = (
        source.rows(columns_expected(chosen), [chosen], **class_files.request())
        if files
        else contextlib.nullcontext()
    )
    with logged(verbose), opened as rows:
        # Data that cannot be classified are refused before the work of fitting them.
        class_files.require_rows(source, rows)
        data: Any = None if rows is None else source.observed(rows, [chosen], long=True)
        if isinstance(data, Source):
            (chosen,), data = levels_from_data([chosen], data)
        published = literal(f"[{moments}]") if moments else None
        result = fitting.fit(
            chosen, data, moments=published, n=n, refine=refine, bootstrap=bootstrap, seed=seed
        )
        region = None
        if certify:
            region = confidence_region(result.family, data, limits, delta, time_limit=time_limit)
        class_files.write(result, source, data if isinstance(data, Source) else rows)
        result = source.named(result, rows)
    answers.of_fit(result, context.obj, output, region)
