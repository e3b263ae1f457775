"""Observed rows past memory give the fit that they give in memory."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from pytest import approx

import momentry as mt
from momentry.data.samples import gathering, long_rows
from momentry.estimate.passes import Passes
from momentry.reading import parquet, source

LINKED = {"scale": ["x", "maker"]}


@pytest.fixture
def frame():
    rng, n = np.random.default_rng(0), 6000
    x, maker = rng.normal(size=n), np.repeat(["C", "B", "A"], [3000, 2995, 5])
    hours, limits = 1e3 * np.exp(x / 2) * rng.weibull(2, n), rng.uniform(500, 3000, n)
    columns = {"hours": np.minimum(hours, limits), "failed": 1 * (hours < limits), "x": x}
    return pd.DataFrame(columns | {"maker": maker, "units": rng.integers(1, 3, n)})


@pytest.fixture
def passes(monkeypatch):
    """With room for a few hundred rows. It lists the passes that were made."""
    monkeypatch.setattr(source, "_HELD_VALUES", 2000)
    monkeypatch.setattr(gathering, "HELD_VALUES", 4000)
    monkeypatch.setattr(long_rows, "_PART_ROWS", 400)
    monkeypatch.setattr(parquet, "_BLOCK_VALUES", 3000)
    made, summed = [], Passes._summed
    monkeypatch.setattr(Passes, "_summed", lambda *own: (made.append(1), summed(*own))[1])
    return made


def assert_same(fit, other):
    assert (fit.n, fit.remarks) == (other.n, other.remarks)
    assert fit.log_likelihood == approx(other.log_likelihood, abs=1e-4)
    assert fit.params == approx(other.params, rel=1e-5, abs=1e-6, nan_ok=True)
    assert fit.stderr == approx(other.stderr, rel=2e-3, nan_ok=True)


@pytest.mark.parametrize(
    ("spec", "options", "streams"),
    [
        ("weibull", {"covariates": LINKED}, True),
        ("weibull", {"covariates": LINKED, "weights": "units", "truncated": (0.5, None)}, True),
        ("lognormal", {}, True),
        ("gev", {"covariates": {"location": "x", "scale": "x"}}, True),
        ("pareto", {}, False),
    ],
)
def test_a_file(frame, passes, tmp_path, spec, options, streams):
    frame.to_parquet(path := tmp_path / "rows.parquet")
    fit, held = (
        mt.fit(spec, own, columns="hours", event="failed", **options) for own in (path, frame)
    )
    assert bool(passes) == streams
    assert_same(fit, held)
    path.unlink()
    assert len(repr(pickle.loads(pickle.dumps(fit))).splitlines()) > 5


def test_a_value_outside_the_support_is_found_in_any_block(frame, passes, tmp_path):
    frame.loc[4000, ["hours", "failed"]] = 3.5, 1
    frame["hours"] = frame.hours.where(frame.index == 4000, frame.hours.round())
    frame.to_parquet(path := tmp_path / "rows.parquet")
    with pytest.raises(mt.DataError, match=r"3\.5 is outside the support"):
        mt.fit("poisson", path, columns="hours", covariates={"rate": "x"})


@pytest.mark.slow
def test_two_workers(frame):
    options = {"columns": "hours", "event": "failed", "covariates": LINKED}
    frame = pd.concat([frame] * 300, ignore_index=True)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster,
        Client(cluster),
    ):
        fit = mt.fit("weibull", dd.from_pandas(frame, 8), **options)
    assert fit.findings.rows is None
    assert_same(fit, mt.fit("weibull", frame, **options))


def test_partitions(frame, passes):
    options = {"columns": "hours", "event": "failed", "covariates": LINKED}
    assert_same(
        mt.fit("weibull", dd.from_pandas(frame, 7), **options), mt.fit("weibull", frame, **options)
    )
    assert passes
