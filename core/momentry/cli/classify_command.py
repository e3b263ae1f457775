"""The command classify."""

from dataclasses import replace
from typing import Annotated

from typer import Argument

from momentry.choice.label_columns import levels_from_data
from momentry.cli.class_files import ClassFiles, writes_classes
from momentry.cli.inputs import Given, Input, reads_data
from momentry.cli.output import warn
from momentry.cli.saved_results import Group, Saved, saved_fit
from momentry.data.samples.covariate_columns import wanted_again
from momentry.data.samples.memberships import require_conditions
from momentry.data.samples.observations import Observations
from momentry.errors import DataError
from momentry.model.regression import covariates_in
from momentry.reading.gaps import KEEP
from momentry.reading.paths import expand
from momentry.reading.source import Source
from momentry.report.result import Fit
from momentry.report.writing import check_outputs

_FILES = "CSV, TSV, workbook or Parquet files, patterns, or - for standard input."


@reads_data("weights", "no_weights", "sampling_weights", "scheduler", "covariate", "factor")
@writes_classes
def classify(
    given: Given,
    class_files: ClassFiles,
    saved: Saved,
    files: Annotated[list[str], Argument(help=_FILES)],
    group: Group = None,
) -> None:
    """Give new rows their classes and log densities under a saved fit, as CSV.

    The fit's columns are found by their names. Say how the rows were observed, as for `fit`.
    """
    check_outputs(class_files.flags.values(), [saved, *expand(files)])
    fit = saved_fit(saved, group)
    source, printed = _like_the_fit(given(files), fit), not any(class_files.flags.values())
    require_conditions(fit.summary, source.how)
    with source.rows(fit.family.dim, [fit.family], **class_files.request(printed)) as rows:
        class_files.require_rows(source, rows, "classify")
        assert isinstance(rows, Source)
        if _was_censored(fit) and not (source.event or source.low or rows.has_limits):
            warn(
                "Some of the fitted rows were censored, and all of these were taken as exact. If "
                "they are not, give --event, or --low, --high and --censored."
            )
        numbered = rows if source.how.wanted.columns else levels_from_data([fit.family], rows)[1]
        class_files.write(fit, source, numbered, printed, scored=True)
        for note in numbered.notes:
            warn(note)


def _like_the_fit(source: Input, fit: Fit) -> Input:
    """By default the columns are the fit's, and a row with a gap is judged by its other cells."""
    return replace(
        source,
        column=None if source.low and not source.column else _columns(source.column or [], fit),
        missing=source.missing or (KEEP if fit.family.dim > 1 else None),
        no_weights=True,
        also=wanted_again(covariates_in(fit.family)),
    )


def _columns(given: list[str], fit: Fit) -> list[str]:
    """Those that were given, in the fit's order if they are its own; or else the fit's.

    The positions 1, 2, … only say that a whole file with no header was fitted.
    """
    dim, own = fit.family.dim, list(fit.columns)
    if given and len(given) != dim:
        raise DataError(f"the fit is of {dim} column{'s' * (dim > 1)}; give --column for each")
    is_named = len(own) == dim and own != [str(i + 1) for i in range(dim)]
    return own if is_named and (not given or sorted(given) == sorted(own)) else given


def _was_censored(fit: Fit) -> bool:
    rows = fit.summary
    return (
        isinstance(rows, Observations) and not rows.grouped and bool((rows.low < rows.high).any())
    )
