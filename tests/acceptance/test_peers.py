"""What other tools reach on real data, and random awkward samples that scipy judges."""

import subprocess
import sys

import pandas as pd
import pytest
from pytest import approx

import momentry as mt
from observation_cases import peer_job
from shared_files import shared_cases, shared_path

TOPICS = ("search", "families")


@pytest.mark.parametrize(
    "case",
    shared_cases(
        "data/peers.json",
        lambda case: case["topic"] in TOPICS or "categorical" in case.get("family", ""),
    ),
)
def test_the_peers_likelihood_is_reached(case, cli):
    path, weights = shared_path(f"data/{case['data']}"), case.get("weights")
    fit = mt.fit(case["family"], pd.read_csv(path), weights=weights)
    assert fit.log_likelihood > case["log_likelihood"] - 0.01
    assert not fit.collapsed
    printed = cli("fit", case["family"], path, *["--weights", weights] * bool(weights)).out
    shown = printed.split("log-likelihood ")[1].split(",")[0]
    assert float(shown) == approx(fit.log_likelihood, abs=1e-3)


@pytest.mark.parametrize(
    "case", shared_cases("data/more_peers.json", lambda case: case["topic"] == "wider")
)
@pytest.mark.slow
def test_the_peers_likelihood_of_a_wider_family_is_reached(case, cli):
    path = shared_path(f"data/{case['data']}")
    options = {name: case[name] for name in case.keys() & {"columns", "event", "weights"}}
    fit = mt.fit(case["family"], pd.read_csv(path), **options)
    assert fit.log_likelihood > case["log_likelihood"] - 0.01
    assert fit.df == case["df"]
    given = (
        part for n, own in options.items() for part in (f"--{n}".replace("columns", "column"), own)
    )
    printed = cli("fit", case["family"], path, *given, "--json").json
    assert printed["log_likelihood"] == approx(fit.log_likelihood, abs=1e-3)


def flags(case):
    found = [part for name in case.get("columns", ()) for part in ("--column", name)]
    for name in case.keys() & {"exposure", "errors", "rounded"}:
        found += [f"--{name}", case[name]]
    for name, column in case.get("known", {}).items():
        found += ["--known", f"{name}={column}"]
    if "truncated" in case:
        found += ["--truncated", ":".join(str(end or "") for end in case["truncated"])]
    if "censored" in case:
        found += ["--censored", "--low", case["censored"][0], "--high", case["censored"][1]]
    return found


@pytest.mark.parametrize(
    "case", shared_cases("data/peers.json", lambda case: case["topic"] == "observations")
)
@pytest.mark.slow
def test_the_peers_likelihood_of_observed_rows_is_reached(case, cli, tmp_path):
    frame, data, options = peer_job(case)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    level = approx(case["log_likelihood"], abs=0.01)
    assert mt.fit(case["family"], data, **options).log_likelihood == level
    printed = cli("fit", case["family"], tmp_path / "rows.csv", *flags(case), "--json").json
    assert printed["log_likelihood"] == level


@pytest.mark.parametrize("kind", ["single", "line", "clusters", "classes"])
@pytest.mark.slow
def test_a_slice_of_the_gauntlet(kind):
    command = [
        sys.executable,
        shared_path("gauntlet.py"),
        kind,
        "--seeds",
        "0:15",
        "--limit",
        "120",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
