"""Quantiles of many groups, and the picture that they share."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import momentry as mt
from drawings import band_across, drawn, parts, points, texts


@pytest.fixture(scope="module")
def units():
    life = np.random.default_rng(0).weibull(2, 30) * np.repeat([100, 200], 15)
    makers = ["$A$"] * 15 + ["_B"] * 15 + ["C"]
    hours = np.append(life.clip(None, 220), -1)
    return pd.DataFrame({"maker": makers, "hours": hours, "failed": hours < 220})


@pytest.fixture(scope="module")
def fits(units):
    return mt.fit_many("weibull", units, by="maker", columns="hours", event="failed")


def alone(units, maker):
    return mt.fit("weibull", units[units.maker == maker], columns="hours", event="failed")


def test_each_quantile_is_that_of_the_groups_own_fit(units, fits):
    found = np.array(fits.quantile([0.1, 0.5], level=0.9))
    for i, maker in enumerate(fits):
        expected = np.nan if maker == "C" else alone(units, maker).quantile([0.1, 0.5], 0.9)
        assert found[:, i] == approx(np.zeros((3, 2)) + expected, rel=1e-3, nan_ok=True)


def test_groups_share_one_paper(units, fits):
    axes = drawn(fits.with_quantiles(0.1))
    assert axes.get_title() == "Weibull paper" and "1 of 3 groups, with no fit" in texts(axes)
    assert [text.get_text().strip() for text in axes.get_legend().texts] == [r"\$A\$", "_B"]
    for i, maker in enumerate(["$A$", "_B"]):
        own, (estimate, low, high) = units[units.maker == maker], alone(units, maker).quantile(0.1)
        assert points(axes, "data", i)[0] == approx(np.sort(own.hours[own.failed]))
        assert band_across(axes, 0.1, 1, i) == approx((low, high), rel=1e-3)
        assert points(axes, "quantile", i)[0] == approx([low, estimate, high], rel=1e-3)


def test_a_saved_table_keeps_its_quantiles_and_invents_no_others(fits, tmp_path):
    mt.save(table := fits.with_quantiles(0.1), tmp_path / "fits.json")
    loaded = mt.load(tmp_path / "fits.json")
    assert loaded.to_records() == table.to_records() and not fits.quantiles
    bars = np.array(parts(drawn(loaded), "intervals")[0].get_segments())[:, :, 0]
    assert bars == approx(
        table.to_frame().dropna()[["quantile_0.1_low", "quantile_0.1_high"]].values
    )
    estimate, low, _ = loaded.quantile(0.5)
    assert estimate == approx(fits.quantile(0.5).estimate, nan_ok=True) and np.isnan(low).all()
    with pytest.raises(mt.DataError, match="kept in a table"):
        loaded.plot(tmp_path / "plot.png", "cdf")


@pytest.mark.slow
def test_thousands_of_groups_are_drawn_from_few_fits():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.uniform(5, 50, 2000), (20, 2000))
    fits = mt.fit_many("poisson", counts, workers=1)
    axes = drawn(fits)
    assert np.array(parts(axes, "data")[0].get_offsets())[:, 0] == approx(np.sort(counts.mean(0)))
    assert "for 50 of the 2,000 groups" in texts(axes)
    assert len(parts(drawn(fits, "cdf"), "band")) == 3


def test_the_command(cli, units, tmp_path):
    units.to_csv(path := tmp_path / "units.csv", index=False)
    flags = ["--by", "maker", "--event", "failed", "--quantile", 0.1, "--json"]
    files = ["--plot", tmp_path / "plot.svg", "--report", tmp_path / "page.html"]
    row = cli("fit", "weibull", path, *flags, *files, "--plot-kind", "tail").json[0]
    found = [row[f"quantile_0.1{end}"] for end in ("", "_low", "_high")]
    assert found == approx(alone(units, "$A$").quantile(0.1), rel=1e-3)
    assert "upper tail" in (tmp_path / "plot.svg").read_text()
    assert "<th>quantile_0.1_low</th>" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--plot-kind", "tail"], "goes with --plot"),
        (["--plot", "a.png", "--plot-kind", "tial"], "did you mean 'tail'"),
        (["--quantile", 10], "between 0 and 1"),
    ],
)
def test_bad_flags_are_refused_before_the_file_is_read(cli, flags, message):
    found = cli("fit", "weibull", "absent.csv", "--by", "maker", *flags)
    assert found.code == 2 and message in found.err


@pytest.mark.slow
def test_quantiles_of_groups_in_dask(units, fits):
    frame = pytest.importorskip("dask.dataframe").from_pandas(units, npartitions=2)
    found = mt.fit_many("weibull", frame, by="maker", columns="hours", event="failed")
    assert np.array(found.quantile(0.1)) == approx(
        np.array(fits.quantile(0.1)), rel=1e-3, nan_ok=True
    )
