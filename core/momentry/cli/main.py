"""The command line: its commands, and how errors and warnings reach the user."""

import os
import sys
import warnings

import typer

from momentry.cli import counting, families, fitting, scaffold
from momentry.cli.output import warn
from momentry.errors import MomentryError

app = typer.Typer(
    help="Count the moments that determine a distribution family, and fit it from samples.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    families.families,
    families.moments,
    counting.count,
    counting.chain,
    fitting.fit,
    fitting.select,
    fitting.sketch,
    families.sample,
    families.check,
    scaffold.new_plugin,
):
    app.command()(command)


def main(arguments: list[str] | None = None) -> None:
    """Bad input exits with 2 and one message."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: warn(str(message))
            app(arguments, prog_name="momentry")
    except MomentryError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
