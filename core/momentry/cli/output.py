"""Results on standard output, and progress and warnings on standard error."""

import contextlib
import json
import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any

from momentry import progress
from momentry.report.storage.records import as_json
from momentry.report.writing import replacing
from momentry.wording import aligned


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)


@contextlib.contextmanager
def logged(verbose: bool) -> Iterator[None]:
    """If ``verbose``, write each step of the search to standard error, with its time."""
    if not verbose:
        yield
        return
    logger, handler = logging.getLogger("momentry"), logging.StreamHandler(sys.stderr)
    handler.setFormatter(logging.Formatter("%(relativeCreated)7.0f ms  %(message)s"))
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def written_to(path: str | None) -> contextlib.AbstractContextManager[IO[str]]:
    """The file of this name, which appears once it is complete; or else standard output."""
    return replacing(path) if path else contextlib.nullcontext(sys.stdout)


def print_json(value: Any) -> None:
    """A number that is not finite is null."""
    print(json.dumps(as_json(value, lambda _: None), indent=2))


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], numeric: bool = False
) -> None:
    print("\n".join(aligned([header, *([str(cell) for cell in row] for row in rows)], numeric)))


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None] | None]:
    """A function of a file's name and the share of it read; None away from a terminal."""
    if not sys.stderr.isatty() or progress.is_logged():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=1)
        # The search reports to the same line, which it would otherwise write over.
        with progress.watched(lambda text: bar.update(task, description=text)):
            yield lambda name, share: bar.update(task, description=name, completed=share)
