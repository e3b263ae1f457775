import io
import logging
import re
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import momentry as mt
from momentry import progress
from momentry.report import doubts

pytestmark = pytest.mark.quick

ROOT = Path(__file__).resolve().parents[2]


def test_the_manual_lists_every_code():
    used = re.findall(r'FitWarning\(\s*"(\w+)"', Path(doubts.__file__).read_text())
    listed = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/warnings.md").read_text(), re.M)
    assert sorted(listed) == sorted({*used, "unclassified"})


@pytest.mark.parametrize(
    ("spec", "draw"),
    [
        ("mixture(point(at=0), poisson)", lambda rng: rng.poisson(3 * (rng.random(200) < 0.7))),
        (
            "mixture(point(at=0), negative_binomial)",
            lambda rng: rng.negative_binomial(3, 0.3, 400) * (rng.random(400) < 0.7),
        ),
        ("mixture(gaussian, k=3)", lambda rng: rng.normal(6 * rng.integers(3, size=200))),
        ("mixture(gamma, k=4)", lambda rng: rng.gamma(30, 3.0 ** rng.integers(4, size=300))),
    ],
)
def test_a_correct_fit_is_seldom_warned_about(spec, draw):
    fits = [mt.fit(spec, draw(np.random.default_rng(seed))) for seed in range(20)]
    assert sum(bool(fit.warnings) for fit in fits) <= 1


def test_printing_a_fit_leaves_the_moment_solutions_until_asked():
    fit = mt.fit("mixture(gaussian, k=2)", [0, 1, 2, 4, 20, 21, 23, 26])
    assert "moment solutions" not in repr(fit)
    assert "solutions" not in vars(fit.findings)
    assert len(fit.moment_solutions) == 1


@pytest.mark.parametrize(
    ("spec", "data"),
    [
        ("mixture(poisson, k=3)", [2, 3, 3, 4, 4, 5, 1, 6]),
        ("mixture(gaussian, k=2)", [0, 1, 2, 3, 4, 20, 20, 20]),
        ("mixture(gaussian, k=2)", np.random.default_rng(0).normal(size=(900, 3))),
    ],
)
def test_no_warning_blames_the_number_of_components_alone(spec, data):
    text = " ".join(mt.fit(spec, data).warnings)
    assert "`select`" in text
    assert "fewer components" not in text


def test_the_search_is_logged_and_shown_by_verbose(cli, tmp_path, caplog):
    x = np.random.default_rng(0).normal(np.repeat([0, 5], 50))
    with caplog.at_level(logging.INFO, "momentry"):
        mt.fit("mixture(gaussian, k=2)", x)
    assert "racing" in caplog.text
    np.savetxt(tmp_path / "x.csv", x)
    arguments = "fit", "mixture(gaussian, k=2)", tmp_path / "x.csv"
    loud, quiet = cli(*arguments, "--verbose"), cli(*arguments)
    assert ("racing" in loud.err, quiet.err, loud.out) == (True, "", quiet.out)


class Screen(io.StringIO):
    def __init__(self, terminal):
        super().__init__()
        self.isatty, self.drawn = lambda: terminal, threading.Event()

    def flush(self):
        self.drawn.set()


@pytest.mark.parametrize("terminal", [True, False])
def test_a_long_fit_shows_progress_on_a_terminal_only(terminal, monkeypatch):
    screen = Screen(terminal)

    def slow(x, scale):
        screen.drawn.wait(30 * terminal)
        return -x / scale - np.log(scale)

    family = mt.define(
        "slow",
        {"scale": mt.positive},
        moment=lambda n, scale: scale**n * np.prod(range(1, n + 1)),
        support=mt.positive,
        logpdf=slow,
    )
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "DELAY", 0.0)
    assert mt.fit(family, [1, 2, 6]).params["scale"] == pytest.approx(3)
    shown = screen.getvalue()
    assert ("momentry: " in shown and shown.endswith("\r\x1b[K")) if terminal else not shown
