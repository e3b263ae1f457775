"""What is left after SIGTERM, a full disk, or a table that a workbook cannot hold."""

import contextlib
import os
import signal
import sys
import time
from subprocess import PIPE

import numpy as np
import psutil
import pytest

import momentry as mt
from momentry.report import group_tables

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks, and writes to /dev/full")

#: The command, with a small memory, and with workers that take their time.
SLOW_GROUPS = """
import os, time
from momentry.api import group_jobs
from momentry.cli.main import main
from momentry.reading import text
from momentry.reading.groups import long_tables, workers

workers._WORTH_SHARING, text._BLOCK_BYTES = 0, 256
long_tables._RUN_VALUES = long_tables._BLOCK_ROWS = 50
parent, job = os.getpid(), group_jobs.Job.__call__
group_jobs.Job.__call__ = lambda *given: job(*given) if os.getpid() == parent else time.sleep(99)
main(["fit", "poisson", "-", "--by", "shop", "--workers", "2"])
"""
SLOW_COUNT = "from momentry.cli.main import main; main(['count', 'mixture(gamma, k=9)'])"
IN_A_LIBRARY = """
import time
from momentry.deadline import Deadline, call
call(lambda: call(lambda: time.sleep(99), Deadline(99)), Deadline(99))
"""


def until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("code", "workers", "status"),
    [(SLOW_GROUPS, 2, 143), (SLOW_COUNT, 1, 143), (IN_A_LIBRARY, 2, -signal.SIGTERM)],
    ids=["groups", "count", "library"],
)
def test_sigterm_leaves_no_worker_and_no_rows(tmp_path, code, workers, status):
    rows = "shop,sold\n" + "".join(f"s{i % 40},{i % 7}\n" for i in range(400))
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    # Some libraries start a process of their own as they are imported.
    command = [sys.executable, "-c", f"import momentry.cli.main; print(flush=True)\n{code}"]
    with psutil.Popen(command, stdin=PIPE, stdout=PIPE, env=environment) as run:
        run.stdout.readline()
        run.stdin.write(rows.encode())
        run.stdin.close()
        children = until(lambda: len(own := run.children(recursive=True)) >= workers and own)
        run.terminate()
        try:
            assert run.wait(30) == status
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                run.kill()
    until(lambda: all(map(is_gone, children)))
    assert not list(tmp_path.iterdir())


def test_a_signal_in_the_hooks_of_a_fork_is_not_lost():
    code = (
        "import os, signal, time; from momentry.deadline import Deadline, call\n"
        "signal.signal(signal.SIGTERM, lambda *_: exit(143))\n"
        "os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGTERM))\n"
        "call(lambda: time.sleep(5), Deadline(9))"
    )
    assert psutil.Popen([sys.executable, "-c", code]).wait() == 143


@pytest.mark.parametrize(
    "flags", [["--plot", "out.pdf"], ["--plot", "out.png"], ["--each", "--table", "out.xlsx"]]
)
def test_a_full_disk_is_one_message(cli, tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("x\n1\n2\n4\n")
    (tmp_path / flags[-1]).symlink_to("/dev/full")
    done = cli("fit", "poisson", "a.csv", *flags)
    assert (done.code, done.err) == (
        2,
        f"error: cannot write {flags[-1]}: No space left on device\n",
    )


def test_a_workbook_is_never_cut(tmp_path):
    with pytest.raises(mt.DataError, match="32,767 characters"):
        mt.fit_many("poisson", [1, 2], by=["a" * 32_768] * 2).write_table(tmp_path / "a.xlsx")
    with pytest.raises(mt.DataError, match="16,384 columns"):
        group_tables.write([(f"c{i}", np.ones(1)) for i in range(16_385)], tmp_path / "a.xlsx")
    assert not list(tmp_path.iterdir())
