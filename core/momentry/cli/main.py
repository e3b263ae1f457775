"""The command line: its commands, and how errors and warnings reach the user."""

import contextlib
import os
import shlex
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Annotated, NoReturn

import typer

from momentry import __version__, startup
from momentry.cli import counting, family_commands, scaffold
from momentry.cli.classify_command import classify
from momentry.cli.compare_command import compare
from momentry.cli.fit_command import fit
from momentry.cli.help_pages import GroupedHelp
from momentry.cli.output import warn
from momentry.cli.sample_command import sample
from momentry.cli.select_command import select
from momentry.cli.show_command import show
from momentry.cli.sketch_command import sketch
from momentry.errors import MomentryError

app = typer.Typer(
    help="Count the moments that determine a distribution family, and fit it from samples.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    family_commands.families,
    family_commands.moments,
    counting.count,
    counting.chain,
    counting.variety,
    counting.export,
    fit,
    select,
    compare,
    sketch,
    show,
    classify,
    sample,
    family_commands.check,
    scaffold.new_plugin,
):
    app.command(cls=GroupedHelp)(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"momentry {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Holds the options that are given in place of a command."""


_BAD_INPUT_STATUS = 2
#: What a shell reports for a program whose reader has gone, as after ``| head``.
_CLOSED_PIPE_STATUS = 141


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input and a full disk exit with 2 and one message, and Ctrl-C with 130."""
    try:
        startup.finish()
        with _ending_cleanly():
            _run(arguments)
    except MomentryError as error:
        _stop(f"error: {error}", _BAD_INPUT_STATUS)
    except MemoryError:
        _stop("error: there is not enough memory", _BAD_INPUT_STATUS)
    except KeyboardInterrupt:
        _stop(startup.INTERRUPTED_MESSAGE, startup.INTERRUPTED_STATUS)
    except BrokenPipeError:
        sys.exit(_CLOSED_PIPE_STATUS)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _stop(f"error: {place}{error.strerror or error}", _BAD_INPUT_STATUS)


@contextlib.contextmanager
def _ending_cleanly() -> Iterator[None]:
    """SIGTERM and a hang-up unwind as Ctrl-C does, which ends workers and removes drafts."""
    is_main = threading.current_thread() is threading.main_thread()
    stops = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    stops = [stop for stop in stops if is_main and signal.getsignal(stop) == signal.SIG_DFL]
    for stop in stops:
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for stop in stops:
            signal.signal(stop, signal.SIG_DFL)


def _run(arguments: list[str] | None) -> None:
    if sys.stdout is None:
        raise MomentryError("standard output is closed")
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: warn(str(message))
            command = shlex.join(["momentry", *(sys.argv[1:] if arguments is None else arguments)])
            app(arguments, prog_name="momentry", obj=command)
    except SystemExit as stop:
        # typer turns Ctrl-C into this status, and says nothing.
        if stop.code == startup.INTERRUPTED_STATUS:
            raise KeyboardInterrupt from None
        raise
    finally:
        _flush()


def _flush() -> None:
    """Write what is buffered now. On failure discard it, or Python would try again as it exits."""
    try:
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        error.filename = "cannot write standard output"
        raise


def _stop(message: str, status: int) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status)
