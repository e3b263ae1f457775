import json
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import pytest

from momentry.api import group_jobs
from momentry.cli.main import main

matplotlib.use("agg")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Single cases of over 1.5 s are listed in a file, so that their quick siblings stay in CI."""
    listed = set(Path(__file__).with_name("slow_cases.txt").read_text("utf-8").splitlines())
    for item in items:
        if item.nodeid in listed and not item.get_closest_marker("quick"):
            item.add_marker(pytest.mark.slow)


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run the command line in this process."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def alone(monkeypatch):
    """The groups that were fitted one by one."""
    found, fit = [], group_jobs.Job._alone
    monkeypatch.setattr(
        group_jobs.Job, "_alone", lambda job, *rest: (found.append(rest[0]), fit(job, *rest))
    )
    return found
