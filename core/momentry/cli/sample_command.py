"""The command sample."""

import csv
import os
from pathlib import Path
from typing import IO, Annotated

import numpy as np
from typer import Argument, Option

from momentry import limits
from momentry.api.families import distribution
from momentry.cli.options import Json, assignments
from momentry.cli.output import print_json, warn, written_to
from momentry.cli.saved_results import Group, saved_fit
from momentry.data.samples.observations import Observations
from momentry.errors import DataError
from momentry.model.distribution import Distribution
from momentry.model.regression import covariates_in
from momentry.registry.specification import literal
from momentry.report import group_tables
from momentry.report.writing import check_outputs, csv_cell

_CHUNK_VALUES = 1 << 20


def sample(
    spec: Annotated[str, Argument(help='A saved fit; or a family, such as "gamma".')],
    values: Annotated[
        list[str] | None,
        Argument(
            help="For a family: NAME=VALUE for each parameter; for a fit, for each covariate."
        ),
    ] = None,
    n: Annotated[int, Option("-n", "--n", help="The number of rows.")] = 1000,
    seed: Annotated[int | None, Option(min=0, help="Makes the sample repeatable.")] = None,
    output: Annotated[
        str | None, Option("--output", "-o", help="Write them as .csv, .tsv, .xlsx or .parquet.")
    ] = None,
    group: Group = None,
    json: Json = False,
) -> None:
    """Draw from a saved fit or from one member, as CSV."""
    is_saved = spec.lower().endswith(".json") or (os.path.isfile(spec) and not values)
    check_outputs([output], [spec] * is_saved)
    if output and json:
        raise DataError("give --output or --json, and not both")
    if group is not None and not is_saved:
        raise DataError("--group goes with a saved table of groups")
    write_table = group_tables.writer_for(output) if output else None
    given = assignments(values)
    member = (
        _fitted(spec, group, given)
        if is_saved
        else distribution(spec, {name: literal(text) for name, text in given.items()})
    )
    dim, rng = member.family.dim, np.random.default_rng(seed)
    limits.whole_number("n", n, 0, limits.SAMPLE_VALUES // dim, DataError)
    if json:
        heading = {"family": repr(member.family), "params": member.params}
        print_json(heading | {"columns": _names(member), "sample": member.sample(n, rng).tolist()})
    elif output and write_table and Path(output).suffix.lower() != ".csv":
        columns = member.sample(n, rng).reshape(n, dim).T.tolist()
        write_table(list(zip(_names(member), columns, strict=True)), output)
    else:
        with written_to(output) as file:
            _write_csv(member, n, rng, file)


def _fitted(path: str, group: str | None, values: dict[str, str]) -> Distribution:
    fit = saved_fit(path, group)
    if values and not covariates_in(fit.family):
        raise DataError(f"{path} has its own parameters, so it takes no value for {min(values)!r}")
    if isinstance(rows := fit.summary, Observations):
        remarks = [condition.described for condition in rows.conditions if condition.described]
        if remarks := ["before truncation"] * rows.truncated + remarks:
            warn(f"The draws are from the fitted distribution itself: {', '.join(remarks)}.")
    return (fit.at(**values) if covariates_in(fit.family) else fit).distribution


def _names(member: Distribution) -> list[str]:
    """Positions, which name the columns of a file with no header, would be read as data."""
    dim, names = member.family.dim, member.columns
    if len(names) == dim and not all(map(str.isdigit, names)):
        return list(names)
    return ["value"] if dim == 1 else [f"x{i + 1}" for i in range(dim)]


def _write_csv(member: Distribution, n: int, rng: np.random.Generator, file: IO[str]) -> None:
    """A chunk at a time, so that memory does not grow with n."""
    dim, writer = member.family.dim, csv.writer(file, lineterminator="\n")
    for start in range(0, max(n, 1), size := _CHUNK_VALUES // dim):
        draws = member.sample(min(size, n - start), rng).reshape(-1, dim)
        if not start:
            writer.writerow(map(csv_cell, _names(member)))
        rows = draws.tolist()
        writer.writerows([map(csv_cell, row) for row in rows] if draws.dtype == object else rows)
