"""The commands that read data: fit, select, compare and sketch."""

import contextlib
import re
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Annotated, Any

import numpy as np
from typer import Argument, Context, Option

from momentry.api import comparing, fitting, selection
from momentry.api.families import family
from momentry.api.guarantees import confidence_region
from momentry.api.many import fit_groups
from momentry.api.storage import save
from momentry.choice.label_columns import levels_from_data
from momentry.cli import group_options, options
from momentry.cli.inputs import OBSERVING, Given, reads_data
from momentry.cli.output import logged, print_json, warn
from momentry.data.samples.sample import Sample
from momentry.data.summaries.sketch import Sketch
from momentry.errors import DataError, FamilyError
from momentry.estimate.fitter import columns_expected
from momentry.reading.source import Source
from momentry.registry.specification import literal
from momentry.report import ranking_text
from momentry.report.class_tables import is_by_class, records
from momentry.report.fit_text import as_text, column_lines, number, quantile_lines
from momentry.report.page import write_page
from momentry.report.ranking import Ranking
from momentry.report.result import Fit
from momentry.report.row_classes import require_rows, write_classes, write_probabilities
from momentry.report.writing import is_stream

_FILES = "CSV, TSV, workbook or Parquet files, patterns, saved sketches, or - for standard input."
_OF_SURVEYS = ("design_effect", "effective_n")


@reads_data()
def fit(
    context: Context,
    given: Given,
    spec: options.Spec,
    files: Annotated[list[str] | None, Argument(help=_FILES)] = None,
    moments: Annotated[str | None, Option(help="In place of files: E[X],E[X²],…")] = None,
    n: Annotated[float | None, Option("-n", "--n", help="The sample size of --moments.")] = None,
    refine: Annotated[bool, Option(help="Refine the moment estimate by likelihood.")] = True,
    bootstrap: Annotated[int, Option(help="Resamples for standard errors and intervals.")] = 0,
    seed: options.Seed = 0,
    plot: Annotated[str | None, Option(help="Draw the data and the fit to this file.")] = None,
    report: options.Report = None,
    quantile: Annotated[
        list[float] | None, Option(help="Add this quantile, such as 0.99, with its interval.")
    ] = None,
    probabilities: Annotated[
        str | None, Option(help="Write each row's class probabilities to this CSV file.")
    ] = None,
    classes: Annotated[
        str | None, Option(help="Write each row's class and its uncertainty to this CSV file.")
    ] = None,
    certify: Annotated[bool, Option("--certify", help="Add a finite-sample region.")] = False,
    box: Annotated[list[str] | None, Option(help="NAME=LOW:HIGH, for --certify.")] = None,
    delta: Annotated[float, Option(help="The chance that the region misses the truth.")] = 0.05,
    time_limit: options.TimeLimit = 60,
    by: group_options.By = None,
    each: group_options.Each = False,
    table: group_options.Table = None,
    workers: group_options.Workers = None,
    output: options.Output = None,
    json: options.Json = False,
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
    if bool(files) == bool(moments):
        raise DataError("name a file of data, or give --moments, and not both")
    source, shares = given(files), quantile or []
    source.check_outputs(output, plot, probabilities, classes, report)
    chosen = source.how.family(chosen)
    if moments:
        source.how.require_rows("moments")
    if groups := group_options.Grouping(by, each, table, workers):
        single = {
            "--moments": moments,
            "--no-refine": not refine,
            "--bootstrap": bootstrap,
            "--plot": plot,
            "--report": report,
            "--quantile": quantile,
            "--probabilities": probabilities,
            "--classes": classes,
            "--id": source.id,
            "--certify": certify,
        }
        with logged(verbose):
            work = partial(fit_groups, chosen)
            groups.run(work, source, columns_expected(chosen), single, output, json)
        return
    by_row = {"tags": (), "blank_rows": True} if classes else {}
    opened = (
        source.opened(columns_expected(chosen), [chosen], **by_row)
        if files
        else contextlib.nullcontext()
    )
    with logged(verbose), opened as data:
        if isinstance(data, Source):
            (chosen,), data = levels_from_data([chosen], data)
        # Data that cannot be classified are refused before the work of fitting them.
        for option, path in {"--probabilities": probabilities, "--classes": classes}.items():
            if path:
                require_rows(data, option)
        published = literal(f"[{moments}]") if moments else None
        result = fitting.fit(
            chosen, data, moments=published, n=n, refine=refine, bootstrap=bootstrap, seed=seed
        )
        region = None
        if certify:
            region = confidence_region(result.family, data, limits, delta, time_limit=time_limit)
        if probabilities:
            write_probabilities(result, require_rows(data, "--probabilities"), probabilities)
        if classes:
            write_classes(result, require_rows(data, "--classes"), classes, source.id)
    for message in result.warnings:
        warn(message)
    lines = quantile_lines(result, shares) if report or not json else []
    if json:
        more = {"region": region.fields()} if region else {}
        quantiles = [{"q": q} | result.quantile(q)._asdict() for q in shares]
        print_json(_fields(result) | more | ({"quantiles": quantiles} if shares else {}))
    else:
        print(
            "\n".join([as_text(result, with_warnings=False), *lines])
            + (f"\n\n{region}" if region else "")
        )
    if report:
        write_page(report, result, context.obj, lines)
    if output:
        save(result, output)
    if plot:
        result.plot(plot)


def _fields(result: Fit, examined: bool = True) -> dict[str, Any]:
    """Unless it is to be ``examined``, what takes time beyond the estimate is None."""
    plain = "columns params log_likelihood aic bic n method anchor radius"
    cells = ("low", "high", "observed", "expected")
    costly: dict[str, Callable[[], Any]] = {
        "stderr": lambda: result.stderr,
        "intervals": result.intervals,
        "moment_solutions": lambda: result.moment_solutions,
        "moment_solutions_complete": lambda: result.moment_solutions_complete,
        "warnings": lambda: result.warnings,
        "warning_codes": lambda: [warning.code for warning in result.warnings],
        "goodness": lambda: list(map(asdict, result.goodness)),
        "expected": lambda: [
            dict(zip(cells, row, strict=True)) for row in result.findings.expected
        ],
    }
    if is_by_class(result):
        costly["table"] = partial(records, result)
    return (
        {"family": repr(result.family)}
        | {name: getattr(result, name) for name in plain.split()}
        | ({name: getattr(result, name) for name in _OF_SURVEYS} if result.design else {})
        | ({} if result.icl is None else {"icl": result.icl})
        | {name: find() if examined else None for name, find in costly.items()}
    )


@reads_data()
def select(
    context: Context,
    given: Given,
    file: Annotated[str, Argument(help=_FILES)],
    specs: Annotated[
        list[str] | None, Argument(help="Candidates; by default, all that suit the data.")
    ] = None,
    k: Annotated[str | None, Option("--k", "-k", help="Component counts: 3, or 1:5.")] = None,
    criterion: Annotated[
        str, Option(help="bic, aic, aicc, or icl to favour distinct classes.")
    ] = "bic",
    every: Annotated[bool, Option("--all", help="List every model, not only the best.")] = False,
    quantile: Annotated[
        list[float] | None, Option(help="Add this quantile, averaged over the models.")
    ] = None,
    plot: Annotated[str | None, Option(help="Draw the data and the leaders to this file.")] = None,
    report: options.Report = None,
    by: group_options.By = None,
    each: group_options.Each = False,
    table: group_options.Table = None,
    workers: group_options.Workers = None,
    json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Choose a family and a number of components, and say how sure that is."""
    candidates, sizes = list(map(family, specs or ())), None
    if k is not None:
        if not (ends := re.fullmatch(r"(\d{1,9})(?:[-:](\d{1,9}))?", k)):
            raise FamilyError(f"--k is a number or a range such as 1:5, got {k!r}")
        sizes = range(int(ends[1]), int(ends[2] or ends[1]) + 1)
    source = given([file])
    source.check_outputs(None, plot, report)
    dim = columns_expected(candidates[0]) if candidates else None
    if groups := group_options.Grouping(by, each, table, workers):
        with logged(verbose):
            work = partial(selection.winners, candidates, sizes, source.how, criterion)
            single = {"--plot": plot, "--report": report, "--all": every, "--quantile": quantile}
            groups.run(work, source, dim, single, None, json)
        return
    with logged(verbose), source.opened(dim, candidates, or_labels=not candidates) as data:
        fits = selection.ranked(candidates, data, sizes, source.how, criterion)
    for message in fits[0].warnings:
        warn(message)
    shares = quantile or []
    lines = ranking_text.quantile_lines(fits, shares) if report or not json else []
    if json:
        print_json(_ranked_fields(fits, shares, every))
    else:
        print("\n".join([ranking_text.as_text(fits, every, with_warnings=False), *lines]))
    if plot:
        fits.plot(plot)
    if report:
        write_page(report, fits, context.obj, lines)


def _ranked_fields(fits: Ranking, shares: list[float], every: bool) -> list[dict[str, Any]]:
    """What concerns the whole ranking goes with its winner."""
    shown = ranking_text.rows_shown(fits, every)
    first, *others = (
        _fields(fit, i < shown) | {"aicc": fit.aicc, "weight": weight, "collapsed": fit.collapsed}
        for i, (fit, weight) in enumerate(zip(fits, fits.weights.tolist(), strict=True))
    )
    first["taken_as"] = fits.taken_as
    first["left_out"] = [{"family": repr(f), "reason": reason} for f, reason, _ in fits.left_out]
    if shares:
        first["averaged_quantiles"] = [{"q": q} | fits.quantile(q)._asdict() for q in shares]
    return [first, *others]


@reads_data()
def compare(
    given: Given,
    smaller: options.Spec,
    larger: Annotated[str, Argument(help="A family with more parameters.")],
    files: Annotated[list[str], Argument(help=_FILES)],
    resamples: Annotated[int, Option(help="How many samples to draw from the smaller.")] = 999,
    seed: options.Seed = 0,
    json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Test a family against a larger one, by parametric bootstrap."""
    pair, source = [family(smaller), family(larger)], given(files)
    with logged(verbose), source.opened(columns_expected(pair[0]), pair) as data:
        found = comparing.compared(pair, data, source.how, resamples, seed)
    for message in found.larger.warnings:
        warn(message)
    if json:
        numbers = {"p_value": found.p_value, "statistic": found.statistic, "resamples": resamples}
        print_json(numbers | {"smaller": _fields(found.smaller), "larger": _fields(found.larger)})
    else:
        print(found)


@reads_data(*OBSERVING)
def sketch(
    given: Given,
    files: Annotated[list[str], Argument(help=_FILES)],
    output: Annotated[str, Option("--output", "-o", help="The JSON file to write.")],
    order: Annotated[int | None, Option(help="The highest order of moment kept.")] = None,
    histogram: Annotated[bool, Option(help="Keep what refinement needs.")] = True,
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
        print(f"{output}: {total.count:,} observations with mean {means}, to order {total.order}")
        for line in column_lines(total.columns):
            print(line)
