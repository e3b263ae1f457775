"""From the name of a saved file to the one fit that a command is to use."""

from typing import Annotated

from typer import Argument, Option

from momentry.api.storage import load
from momentry.cli.help_pages import GROUPS
from momentry.cli.output import warn
from momentry.errors import DataError, suggestion
from momentry.report.fits import Fits
from momentry.report.group_tables import shown
from momentry.report.ranking import Ranking
from momentry.report.result import Fit

Saved = Annotated[str, Argument(help="A file that -o or mt.save wrote.")]
Group = Annotated[
    str | None,
    Option(
        help="In a saved table: the label of one group, as it is printed.", rich_help_panel=GROUPS
    ),
]


def saved_fit(path: str, group: str | None) -> Fit:
    """A fit, a ranking's winner, or that of one ``group`` in a table. Its warnings are shown."""
    result = load(path)
    if isinstance(result, Fits):
        result = _of_group(result, path, group)
    elif group is not None:
        raise DataError(f"--group chooses from a table of groups, and {path} holds none")
    elif isinstance(result, Ranking):
        result = result[0]
    if not isinstance(result, Fit):
        raise DataError(
            f"{path} holds a {type(result).__name__.lower()}, and no fit; save one with "
            "`momentry fit … -o FIT.json`"
        )
    for message in result.warnings:
        # How the fitted rows were read says nothing of the rows that are now at hand.
        if message.code != "input":
            warn(f"when it was fitted: {message}")
    return result


def _of_group(fits: Fits, path: str, group: str | None) -> Fit:
    labels = {shown(label): label for label in fits}
    if group is None:
        raise DataError(
            f"{path} holds a fit for each of {len(fits):,} groups; choose one with --group, such "
            f"as {next(iter(labels))!r}"
        )
    if group not in labels:
        raise DataError(f"{path} has no group {group!r}; {suggestion(group, labels)}")
    if list(map(shown, fits)).count(group) > 1:
        raise DataError(f"several groups of {path} are named {group!r}")
    return fits[labels[group]]
