"""The command compare."""

from dataclasses import replace
from typing import Annotated

from typer import Argument, Option

from momentry.api import comparing
from momentry.api.families import family
from momentry.cli import options
from momentry.cli.help_pages import COVARIATES, FITTING
from momentry.cli.inputs import Given, reads_data
from momentry.cli.json_fields import fit_fields
from momentry.cli.output import logged, print_json, warn
from momentry.data.samples.covariate_columns import wanted_from
from momentry.estimate.fitter import columns_expected


@reads_data()
def compare(
    given: Given,
    smaller: options.Spec,
    larger: Annotated[str, Argument(help="A family with more parameters.")],
    files: Annotated[list[str], Argument(help=options.FILES_HELP)],
    add_covariate: Annotated[
        list[str] | None,
        Option(
            help="PARAMETER=COLUMN,COLUMN, for the larger alone. Without it, --covariate is so if "
            "the two families are the same.",
            rich_help_panel=COVARIATES,
        ),
    ] = None,
    resamples: Annotated[
        int, Option(help="How many samples to draw from the smaller.", rich_help_panel=FITTING)
    ] = 999,
    seed: options.Seed = 0,
    json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Test a family against a larger one, by parametric bootstrap."""
    pair, source = [family(smaller), family(larger)], given(files)
    wanted = comparing.wanted_by(pair, common := source.how.wanted)
    if add_covariate:
        wanted = [common, common] if pair[0] == pair[1] else wanted
        wanted[1] |= wanted_from(options.links(add_covariate))
        source = replace(source, also=wanted[1])
    with logged(verbose), source.opened(columns_expected(pair[0]), pair) as data:
        found = comparing.compared(pair, data, source.how, resamples, seed, wanted)
    for message in found.larger.warnings:
        warn(message)
    if json:
        numbers = {
            "p_value": found.p_value,
            "statistic": found.statistic,
            "resamples": len(found.resampled),
        }
        print_json(
            numbers | {"smaller": fit_fields(found.smaller), "larger": fit_fields(found.larger)}
        )
    else:
        print(found)
