import json
import os
import sys
from decimal import Decimal
from fractions import Fraction

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from pytest import approx
from scipy import stats

import gaussian_cases
import momentry as mt
from momentry.api import group_jobs
from momentry.data.summaries import power_sums
from momentry.reading import source
from shared_files import shared_path

TWO = "mixture(gaussian, k=2)"
RNG = np.random.default_rng(0)
X = RNG.normal(1000 + 3 * (RNG.random(120_000) < 0.3))
ROWS = gaussian_cases.drawn(gaussian_cases.generic, 4, 2, 6000, seed=0)[0]


@pytest.fixture
def streaming(monkeypatch):
    """Even small inputs are too large to hold."""
    monkeypatch.setattr(source, "_HELD_VALUES", 1000)


def assert_close(found, expected, rel=1e-6):
    for name, value in expected.params.items():
        assert found.params[name] == approx(value, rel=rel, abs=rel * np.abs(value).max())


@pytest.mark.parametrize("seed", range(6))
def test_merging_is_free_of_order_and_chunking(seed):
    rng = np.random.default_rng(seed)
    x = np.concatenate([rng.normal(0, 1e-6, 9000), rng.gamma(2, 1e3, 9000), [10.0 ** (3 * seed)]])
    parts = np.split(x, np.sort(rng.choice(len(x) - 1, 7, replace=False) + 1))
    whole, merged = mt.sketch(x), sum(mt.sketch(parts[i]) for i in rng.permutation(8))
    assert (merged.count, merged.mean) == (len(x), approx(x.mean(), rel=1e-13))
    for n in range(2, 9):
        assert merged.central_moment(n) == approx(stats.moment(x, n), rel=1e-11)
    (a,), (b,) = whole.histograms, merged.histograms
    assert np.array_equal(a.edges, b.edges)
    assert a.sums == approx(b.sums, abs=1e-8)
    assert len(a.edges) < 6000


@pytest.mark.parametrize("centre", [0, -40, 1e15])
@pytest.mark.parametrize("weighted", [False, True])
def test_one_long_pass_gives_the_histogram_of_short_ones(centre, weighted):
    rng = np.random.default_rng(1)
    x = centre + rng.standard_cauchy(100_000) * (1 + 1e-12 * centre)
    w = rng.random(len(x)) if weighted else None
    parts = [mt.sketch(x[i::10], weights=w[i::10] if weighted else None) for i in range(10)]
    (a,), (b,) = mt.sketch(x, weights=w).histograms, sum(parts).histograms
    assert np.array_equal(a.edges, b.edges)
    assert a.sums == approx(b.sums, abs=1e-8)
    assert (a.minimum, a.maximum) == (x.min(), x.max())


def test_a_multivariate_sketch():
    total, centred = mt.sketch(ROWS[:10], 4) + mt.sketch(ROWS[10:], 4), ROWS - ROWS.mean(axis=0)
    assert total.central_moment((2, 0, 1, 1)) == approx((centred ** [2, 0, 1, 1]).prod(1).mean())
    assert_close(mt.fit(TWO, total), mt.fit(TWO, ROWS))


def test_the_compiled_kernel_agrees_with_numpy(monkeypatch):
    plain = mt.sketch(X, histogram=False)
    monkeypatch.setattr(power_sums, "_COMPILED_FROM", 1)
    monkeypatch.delattr(power_sums, "blocked_sums")
    compiled = mt.sketch(X, histogram=False)
    for n in range(2, 9):
        assert compiled.central_moment(n) == approx(plain.central_moment(n), rel=1e-12)


@pytest.mark.parametrize(
    "name", ["Lew", "Lottery", "Mavro", "Michelso", "NumAcc1", "NumAcc2", "NumAcc3", "NumAcc4"]
)
@pytest.mark.parametrize("parts", [1, 3])
def test_nist_values_to_every_digit_that_the_input_allows(name, parts):
    certified = json.loads(shared_path("data/strd/certified.json").read_text())[name]
    x = np.loadtxt(shared_path(f"data/strd/{name}.csv"), skiprows=1)
    total = sum(map(mt.sketch, np.array_split(x, parts)))
    found = total.mean, (total.central_moment(2) * len(x) / (len(x) - 1)) ** 0.5
    # The best possible: exact arithmetic on the values as float64 holds them.
    mean = sum(map(Fraction, x)) / len(x)
    best = float(mean), float(sum((Fraction(v) - mean) ** 2 for v in x) / (len(x) - 1)) ** 0.5
    assert found == approx(best, rel=1e-15, abs=0)
    for ours, ideal, key in zip(found, best, ("mean", "sample_standard_deviation"), strict=True):
        value = float(Decimal(certified[key]))
        assert abs(ours - value) <= abs(ideal - value) + 1e-15 * abs(value)


@pytest.mark.parametrize(
    ("spec", "x"),
    [
        (TWO, X),
        ("gamma", RNG.gamma(0.4, 2, 50_000)),
        ("negative_binomial", RNG.negative_binomial(2, 0.01, 50_000)),
    ],
    ids=["two gaussians", "gamma", "counts"],
)
def test_a_sketch_gives_the_full_datas_likelihood(spec, x):
    fit = mt.fit(spec, mt.sketch(x[:777]) + mt.sketch(x[777:]))
    assert fit.log_likelihood == approx(fit.distribution.logpdf(x).sum(), abs=0.01)
    assert_close(fit, mt.fit(spec, x))


def test_moments_alone_give_the_moment_estimate():
    total = mt.sketch(X, order=5, histogram=False)
    assert_close(mt.fit(TWO, total), mt.fit(TWO, X, refine=False))
    with pytest.raises(mt.DataError, match="order 8"):
        mt.fit("mixture(gaussian, k=3)", total)


def test_files_globs_and_chunks_stream(tmp_path, streaming):
    for i, part in enumerate(np.array_split(X, 3)):
        pd.DataFrame({"x": part}).to_parquet(tmp_path / f"{i}.parquet")
        pd.DataFrame({"x": part}).to_csv(tmp_path / f"{i}.csv", index=False)
    expected = mt.fit(TWO, X)
    for data in (str(tmp_path / "*.parquet"), str(tmp_path / "*.csv"), iter(np.array_split(X, 9))):
        assert_close(mt.fit(TWO, data), expected)


def test_sketches_travel_in_place_of_data(cli, tmp_path):
    for i, part in enumerate(np.array_split(X, 2)):
        np.savetxt(tmp_path / "part.csv", part)
        assert cli("sketch", tmp_path / "part.csv", "-o", tmp_path / f"part{i}.json").code == 0
    printed = cli("fit", TWO, tmp_path / "part*.json", "--json").json
    assert printed["params"] == approx(mt.fit(TWO, X).params, rel=1e-6)


def test_dask_frames_with_frequencies():
    table = pd.DataFrame({"value": [0, 1, 2, 3, 9, 1], "count": [5, 8, 4, 2, 1, 3]})
    fit = mt.fit("negative_binomial", dd.from_pandas(table, npartitions=3), weights="count")
    assert_close(fit, mt.fit("negative_binomial", table, weights="count"))


@pytest.fixture(scope="module")
def address():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        yield cluster.scheduler_address


@pytest.mark.xdist_group("cluster")
class TestOnACluster:
    @pytest.mark.parametrize("x", [X, ROWS], ids=["one column", "four columns"])
    def test_arrays_give_the_in_memory_fit(self, address, x):
        with Client(address):
            assert_close(mt.fit(TWO, da.from_array(x, chunks=len(x) // 5)), mt.fit(TWO, x))

    def test_the_command_line_names_a_scheduler(self, address, cli, tmp_path):
        for i, part in enumerate(np.array_split(X, 3)):
            pd.DataFrame({"x": part}).to_parquet(tmp_path / f"{i}.parquet")
        printed = cli("fit", TWO, tmp_path / "*.parquet", "--scheduler", address, "--json").json
        assert printed["params"] == approx(mt.fit(TWO, X).params, rel=1e-6)

    def test_groups_survive_the_death_of_a_worker(self, address, tmp_path, monkeypatch):
        monkeypatch.setattr(group_jobs, "_QUICK_LANES", 16)
        marker, x = tmp_path / "died", np.random.default_rng(0).poisson(3, (100, 64))

        def die_once(block, block_id):
            if block_id == (0, 2) and not marker.exists():
                marker.touch()
                os._exit(1)
            return block

        with Client(address):
            data = da.from_array(x, chunks=(50, 16)).map_blocks(die_once, meta=x[:0])
            there = mt.fit_many("negative_binomial", data).to_frame()
        assert marker.exists()
        pd.testing.assert_frame_equal(there, mt.fit_many("negative_binomial", x).to_frame())

    def test_a_worker_may_die_midway(self, address, tmp_path):
        marker = tmp_path / "died"

        def die_once(block, block_id):
            if block_id == (7,) and not marker.exists():
                marker.touch()
                os._exit(1)
            return block

        with Client(address):
            data = da.from_array(X, chunks=10_000).map_blocks(die_once, meta=X[:0])
            assert_close(mt.fit(TWO, data), mt.fit(TWO, X))
        assert marker.exists()


def test_a_compiler_that_fails_to_load_is_done_without(monkeypatch, tmp_path):
    (tmp_path / "numba.py").write_text("raise ImportError('Numba needs an older NumPy')")
    monkeypatch.syspath_prepend(tmp_path)
    for module in ("numba", "momentry.data.summaries.kernel"):
        monkeypatch.delitem(sys.modules, module, raising=False)
    monkeypatch.setattr(power_sums, "_COMPILED_FROM", 1)
    monkeypatch.setattr(power_sums, "_has_compiler", power_sums._has_compiler.__wrapped__)
    assert mt.sketch(np.arange(9.0)).central_moment(2) == pytest.approx(np.arange(9).var())
