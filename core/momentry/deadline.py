"""Time limits that hold even while a library call refuses to return."""

import contextlib
import ctypes
import math
import os
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, NoReturn, TypeVar

from momentry.errors import MomentryError, OutOfTime

T = TypeVar("T")

_in_worker = False
_STOPS = {signal.SIGINT, signal.SIGTERM}
#: The option of Linux's prctl for the signal that a process gets when its parent dies.
_PR_SET_PDEATHSIG = 1


class Deadline:
    """The moment at which work must stop; ``None`` seconds means never."""

    def __init__(self, seconds: float | None) -> None:
        if seconds is not None and not seconds >= 0:
            raise ValueError(f"time_limit must be a number of seconds, 0 or more, got {seconds}")
        self.seconds = math.inf if seconds is None else seconds
        self._end = time.monotonic() + self.seconds

    @property
    def remaining(self) -> float:
        return max(0.0, self._end - time.monotonic())

    def within(self, seconds: float) -> "Deadline":
        """The earlier of this deadline and ``seconds`` from now."""
        return Deadline(min(seconds, self.remaining))

    def check(self) -> None:
        if not self.remaining:
            raise self.passed()

    def passed(self) -> OutOfTime:
        return OutOfTime(f"no answer within the time limit of {self.seconds:g} s")


def stream(produce: Callable[[], Iterable[T]], deadline: Deadline) -> Generator[T, None, None]:
    """Yield what ``produce`` yields, and raise `OutOfTime` at the deadline.

    flint and z3 cannot be interrupted, so the work runs in a forked process that is killed, with
    all that it started, when this generator ends or is closed. Forking lets ``produce`` close over
    plugins' lambdas; only what it yields or raises is pickled. Where there is no fork, the work
    runs here and stops at its own next check of the deadline.
    """
    if not hasattr(os, "fork") or math.isinf(deadline.seconds):
        for item in produce():
            yield item
            deadline.check()
        return
    receiver, sender = Pipe(duplex=False)
    parent = os.getpid()
    with contextlib.ExitStack() as stack:
        stack.enter_context(forking())
        if (pid := os.fork()) == 0:
            _work(produce, sender, deadline, parent)
        held = stack.pop_all()
    try:
        held.close()
        sender.close()
        while receiver.poll(min(deadline.remaining, 86400)):
            try:
                kind, value = receiver.recv()
            except EOFError:
                deadline.check()
                raise MomentryError("the computation died, most likely out of memory") from None
            if kind == "end":
                return
            if kind == "error":
                raise value
            yield value
            deadline.check()
        raise deadline.passed()
    finally:
        for kill in (os.killpg, os.kill):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                kill(pid, signal.SIGKILL)
        # Where SIGCHLD is ignored, the system has reaped the child by the time that this returns.
        with contextlib.suppress(ChildProcessError):
            os.waitpid(pid, 0)
        receiver.close()


def call(compute: Callable[[], T], deadline: Deadline) -> T:
    """The value of ``compute()``, or `OutOfTime`; see `stream`."""
    with contextlib.closing(stream(lambda: [compute()], deadline)) as results:
        return next(results)


@contextlib.contextmanager
def forking() -> Iterator[None]:
    """Hold back Ctrl-C and SIGTERM, whose exceptions the hooks of a fork would swallow.

    A mask would not do: another thread may take the signal, and its handler still runs here.
    """
    is_main, pending = threading.current_thread() is threading.main_thread(), list[int]()
    handled = [stop for stop in _STOPS if is_main and callable(signal.getsignal(stop))]
    handlers = [signal.signal(stop, lambda number, _: pending.append(number)) for stop in handled]
    try:
        # Python warns of any fork beside threads, and numpy's library always has some.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            yield
    finally:
        for stop, handler in zip(handled, handlers, strict=True):
            signal.signal(stop, handler)
        for number in pending:
            signal.raise_signal(number)


def follow_parent(parent: int) -> None:
    """In a forked worker: end at once on Ctrl-C or SIGTERM; and on Linux, when the parent ends."""
    for stop in _STOPS:
        signal.signal(stop, signal.SIG_DFL)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent:
        os._exit(1)


def _work(
    produce: Callable[[], Iterable[Any]], sender: Connection, deadline: Deadline, parent: int
) -> NoReturn:
    global _in_worker
    try:
        # Nested workers stay in the outermost one's group, so that one signal ends them all.
        if not _in_worker:
            os.setpgid(0, 0)
        _in_worker = True
        follow_parent(parent)
        # On any system, the alarm's default action ends a process that has outlived its parent.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, min(deadline.remaining + 1, 1e8))
        try:
            for item in produce():
                sender.send(("item", item))
            sender.send(("end", None))
        except Exception as error:
            if not isinstance(error, MomentryError):
                error.add_note(traceback.format_exc())
            sender.send(("error", error))
    finally:
        os._exit(0)
