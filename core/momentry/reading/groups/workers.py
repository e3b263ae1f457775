"""Work spread over this machine's cores."""

import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from momentry import progress
from momentry.deadline import follow_parent, forking
from momentry.errors import MomentryError

S = TypeVar("S")
T = TypeVar("T")

#: Work that would take less than so many seconds is not worth starting processes for.
_WORTH_SHARING = 0.3

#: In a worker process, what it does with each item.
_work: Callable[[Any], Any]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _begin(work: Callable[[Any], Any], parent: int) -> None:
    global _work
    _work = work
    follow_parent(parent)


def _do(item: Any) -> Any:
    return _work(item)


def in_parallel(work: Callable[[S], T], items: Sequence[S], workers: int | None) -> Iterator[T]:
    """The results in order, by default from one worker for each core.

    On Linux the workers are forked, so that they share the data and need nothing pickled but
    their results. Elsewhere forking is unsafe or absent, and they are threads.
    """
    from concurrent import futures

    def quietly(item: S) -> T:
        with progress.muted():
            return work(item)

    # The first item is done here, so that every worker inherits what the family has prepared.
    began = time.perf_counter()
    yield from map(quietly, items[:1])
    rest = items[1:]
    count = min(workers or _cores(), len(rest))
    if count < 2 or (time.perf_counter() - began) * len(rest) < _WORTH_SHARING:
        yield from map(quietly, rest)
        return
    forks = sys.platform == "linux" and not multiprocessing.current_process().daemon
    others, given = set(multiprocessing.active_children()), (quietly, os.getpid())
    pool: futures.Executor = (
        futures.ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _begin, given)
        if forks
        else futures.ThreadPoolExecutor(count)
    )
    try:
        with forking():
            results = pool.map(_do if forks else quietly, rest)
        yield from results
    except futures.BrokenExecutor:
        raise MomentryError(
            "a worker died, most likely out of memory; try workers=1 (--workers 1)"
        ) from None
    except (KeyboardInterrupt, SystemExit):
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
