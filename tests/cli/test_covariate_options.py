"""--covariate and --at, in each command that takes them."""

import io

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import momentry as mt
from shared_files import shared_cases, shared_path

PEERS = shared_cases("data/more_peers.json", lambda case: case["topic"] == "covariates")
LIVES = ("weibull", "lives.csv", "--column", "hours", "--covariate", 'scale=volts,"made, by"')


@pytest.fixture(autouse=True)
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    volts, maker = rng.uniform(100, 300, 60), np.resize(["A", "B"], 60)
    hours = np.exp(9 - volts / 100 + 0.5 * (maker == "B")) * rng.weibull(2, 60)
    found = pd.DataFrame({"hours": hours, "volts": volts, "made, by": maker})
    found.to_csv("lives.csv", index=False)
    return found


@pytest.mark.slow
@pytest.mark.parametrize("case", PEERS)
def test_each_peer_is_reached(cli, case):
    flags = [f"--column={name}" for name in np.atleast_1d(case["columns"])]
    flags += [f"--{key}={case[key]}" for key in ("event", "errors") if key in case]
    flags += [f"--covariate={name}={','.join(own)}" for name, own in case["covariates"].items()]
    found = cli("fit", case["family"], shared_path(f"data/{case['data']}"), *flags, "--json").json
    assert found["log_likelihood"] == approx(case["log_likelihood"], abs=0.01)
    assert (found["aic"] + 2 * found["log_likelihood"]) / 2 == approx(case["df"])


def test_a_quantile_at_given_covariates_is_the_librarys_also_once_saved(cli, frame):
    fit = mt.fit("weibull", frame, columns="hours", covariates={"scale": ["volts", "made, by"]})
    expected = fit.at({"volts": 200, "made, by": "B"}).quantile(0.1)._asdict()
    asked = ("--at", 'volts=200,"made, by=B"', "--quantile", 0.1)
    for command in (("fit", *LIVES, "-o", "fit.json"), ("show", "fit.json")):
        found = cli(*command, *asked, "--json").json
        assert found["covariates"] == {"scale": ["volts", "made, by"]}
        assert {name: found["quantiles"][0][name] for name in expected} == approx(expected)
    assert "at volts = 200, made, by = B\n" in cli("show", "fit.json", *asked).out
    assert "--at" in cli("show", "fit.json", "--quantile", 0.1).err
    assert len(cli("sample", "fit.json", "volts=200", "made, by=B", "-n", 5).out.split()) == 6


def test_a_further_covariate_is_tested(cli):
    command = ("compare", "weibull", *LIVES[:4], "--resamples", 99, "--json")
    alone = cli(*command, "--covariate", "scale=volts").json
    assert "covariates" not in alone["smaller"] and alone["p_value"] == 0.01
    added = cli(*command, "--covariate", "scale=volts", "--add-covariate", 'scale="made, by"').json
    assert added["smaller"]["params"] == approx(alone["larger"]["params"])
    assert len(added["larger"]["params"]) == 4


@pytest.mark.slow
def test_classes_take_the_covariates(cli, frame):
    spec = "mixture(weibull, k=2)"
    assert cli("fit", spec, *LIVES[1:], "-o", "fit.json", "--classes", "classes.csv").code == 0
    expected = mt.load("fit.json").classify(frame) + 1
    assert pd.read_csv("classes.csv")["class"].tolist() == expected.tolist()
    assert (
        pd.read_csv(io.StringIO(cli("classify", "fit.json", "lives.csv").out))["class"].tolist()
        == expected.tolist()
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--by", "made, by"), "takes no covariates"),
        (("--at", "volts=1"), "made, by"),
        (("--covariate", "shape=hours"), "both the values and a covariate"),
        (("--covariate", "shape="), "expected shape=COLUMN"),
    ],
)
def test_refusals(cli, flags, message):
    done = cli("fit", *LIVES, *flags)
    assert done.code and message in done.err


def test_the_report_says_what_depends_on_what(cli, tmp_path):
    assert cli("fit", *LIVES, "--report", "page.html").code == 0
    page = (tmp_path / "page.html").read_text()
    assert "The logarithm of scale is linear in volts and made, by." in page and "<img" in page


def test_codes_are_labels_on_request_and_two_families_share_out_the_covariates(cli, frame):
    frame.assign(site=np.resize([3, 1, 2], 60), days=frame.hours // 100).to_csv("a.csv")
    given = "a.csv", "--column", "days", "--covariate", "rate=site", "--factor", "site"
    assert "rate: site=3" in cli("fit", "poisson", *given).out
    more = "--covariate", "odds=site", "--resamples", "3"
    found = cli("compare", "poisson", "negative_binomial", *given, *more).out
    assert "df 3" in found and "df 4" in found
