"""Nulls, durations, decimals, large integers and indexes mean the same wherever they are passed."""

import subprocess
import sys
import uuid
from datetime import timedelta
from decimal import Decimal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pytest import approx
from scipy import stats

import momentry as mt
from momentry.reading import source
from momentry.reading.groups import long_tables

pytestmark = pytest.mark.quick

WITH_NULLS = [1, 2, None, None, None, 9]
NULLABLE = {
    "Arrow": pa.array(WITH_NULLS),
    "an Arrow dictionary": pa.array(WITH_NULLS).dictionary_encode(),
    "a null in the dictionary": pa.array(WITH_NULLS).dictionary_encode(null_encoding="encode"),
    "chunks of dictionaries": pa.chunked_array(
        [pa.array(part, pa.int8()).dictionary_encode() for part in (WITH_NULLS[:3], WITH_NULLS[3:])]
    ),
    "a slice": pa.array([7, None, *WITH_NULLS])[2:],
    "run ends": pa.RunEndEncodedArray.from_arrays([1, 2, 5, 6], [1, 2, None, 9]),
    "decimals": pa.array([x and Decimal(x) for x in WITH_NULLS], pa.decimal128(38, 9)),
    "pandas": pd.array(WITH_NULLS, "UInt8"),
    "pandas categories": pd.Categorical(WITH_NULLS),
    "pandas over Arrow": pd.arrays.ArrowExtensionArray(pa.array(WITH_NULLS).dictionary_encode()),
    "Polars": pl.Series(WITH_NULLS),
    "Polars Int128": pl.Series(WITH_NULLS, dtype=pl.Int128),
    "a mask": np.ma.masked_equal([x or 5 for x in WITH_NULLS], 5),
}


@pytest.mark.parametrize("kind", NULLABLE)
def test_a_null_is_never_a_value(kind):
    column, ones = NULLABLE[kind], np.ones(6)
    for data in (column, {"x": column}):
        fit = mt.fit("poisson", data, missing="drop")
        assert (fit.n, fit.params["rate"]) == (3, approx(4))
    assert mt.fit("poisson", ones, weights=column, missing="drop").n == 12
    fits = mt.fit_many("poisson", ones, by=column)
    assert (list(fits), fits.n.tolist()) == ([1, 2, 9], [1, 1, 1])
    assert mt.fit("categorical", column, missing="drop").n == 3
    assert np.isnan(fit.distribution.logpdf(column)).tolist() == [x is None for x in WITH_NULLS]
    with pytest.raises(mt.DataError, match=r"row 3.*missing"):
        mt.fit("poisson", column)


@pytest.mark.parametrize("kind", [pa.decimal128(38, 9), pa.decimal128(18, 5), pa.decimal256(50, 7)])
def test_whole_decimals_are_whole(kind, tmp_path):
    counts = np.random.default_rng(0).poisson(40, 300)
    table = pa.table({"x": pa.array(map(Decimal, counts.tolist()), kind)})
    pq.write_table(table, tmp_path / "x.parquet")
    for data in (table, tmp_path / "x.parquet"):
        assert mt.fit("poisson", data).params["rate"] == approx(counts.mean())


SECONDS = np.concatenate([60 + np.arange(30.0), 3600 + 2 * np.arange(30.0)])
WAITS = pd.to_timedelta(SECONDS, unit="s")


@pytest.mark.parametrize(
    "waits",
    [
        WAITS.as_unit("ns"),
        WAITS.as_unit("ms").to_numpy(),
        list(WAITS),
        pl.Series(WAITS),
        pa.array(WAITS),
    ],
)
def test_a_fit_to_durations_takes_durations(waits):
    fit = mt.fit("mixture(gaussian, k=2)", pd.DataFrame({"wait": WAITS}))
    member = fit.distribution
    assert fit.classify(waits).tolist() == [0] * 30 + [1] * 30
    assert fit.classify({"wait": waits}).tolist() == [0] * 30 + [1] * 30
    assert member.logpdf(waits) == approx(member.logpdf(SECONDS))
    assert member.cdf(timedelta(minutes=30)) == member.cdf(np.timedelta64(30, "m")) == approx(0.5)
    with pytest.raises(mt.DataError, match="dates"):
        member.cdf(np.datetime64("2024-01-01"))


@pytest.mark.parametrize(
    "duration",
    [
        lambda s: timedelta(seconds=s),
        lambda s: np.timedelta64(1000 * s, "ms"),
        lambda s: pd.Series([pd.Timedelta(seconds=s)] * 60),
    ],
)
def test_any_argument_may_be_a_duration(duration):
    for name, family, x in [("errors", "gaussian", WAITS), ("rounded", "gaussian", WAITS)]:
        expected = mt.fit(family, SECONDS, **{name: 1}).params
        assert mt.fit(family, x, **{name: duration(1)}).params == approx(expected)
    cut = mt.fit("exponential", WAITS, truncated=(duration(50), None))
    assert cut.params["scale"] == approx(SECONDS.mean() - 50)
    assert mt.fit("poisson", np.full(60, 6), exposure=duration(3)).params["rate"] == approx(2)
    fits = mt.fit_many("poisson", np.full((60, 2), 6), exposure=duration(3))
    assert fits.params["rate"] == approx([2, 2], rel=1e-4)
    ends = mt.fit("exponential", mt.censored(WAITS, duration(4000)))
    assert ends.params == approx(mt.fit("exponential", mt.censored(SECONDS, 4000)).params)


NOISE = np.random.default_rng(0).normal(0, 50, 400).round().astype(int)
LARGE = 1_700_000_000_000_000_000 + NOISE


@pytest.mark.parametrize("held", [10**6, 50])
def test_large_integers_keep_their_digits(held, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "_HELD_VALUES", held)
    pd.DataFrame({"x": LARGE}).to_csv(tmp_path / "x.csv", index=False)
    mt.save(mt.sketch(LARGE[:9]) + mt.sketch(LARGE[9:]), tmp_path / "sketch.json")
    for data in (
        LARGE,
        LARGE.astype(np.uint64) + np.uint64(2**63),
        -LARGE,
        da.from_array(LARGE, 70),
        iter(np.array_split(LARGE, 9)),
        mt.load(tmp_path / "sketch.json"),
        tmp_path / "x.csv",
    ):
        assert mt.fit("gaussian", data).params["variance"] == approx(NOISE.var())
    for data in ([*LARGE.tolist(), np.nan], pd.array([*LARGE, None]), pa.array([*LARGE, None])):
        assert mt.fit("gaussian", data, missing="drop").params["variance"] == approx(NOISE.var())


@pytest.mark.parametrize("held", [10**6, 50])
def test_each_group_of_large_integers_keeps_its_own(held, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "_HELD_VALUES", held)
    monkeypatch.setattr(long_tables, "_RUN_VALUES", held)
    wide = pd.DataFrame({"a": NOISE, "b": LARGE, "c": -LARGE})
    long = wide.melt()
    for data in (wide, wide.to_numpy(), dd.from_pandas(wide, 3), iter([wide[:99], wide[99:]])):
        assert mt.fit_many("gaussian", data).variance == approx([NOISE.var()] * 3)
    for data in (long, dd.from_pandas(long, 3), (long[i : i + 300] for i in range(0, 1200, 300))):
        fits = mt.fit_many("gaussian", data, by="variable")
        assert fits.variance == approx([NOISE.var()] * 3)
    assert fits["b"].params["variance"] == approx(NOISE.var())


def test_large_integers_are_refused_where_they_would_be_rounded():
    with pytest.raises(mt.DataError, match="subtract a common number"):
        mt.fit("gaussian", LARGE, errors=5)
    with pytest.raises(mt.DataError, match="subtract a common number"):
        mt.fit("gaussian", {"a": LARGE, "b": NOISE[::-1] / 7})


@pytest.mark.parametrize("column", [list, pa.array, pl.Series, pd.array])
def test_large_labels_beside_a_null_stay_apart(column):
    labels = [2**60 + 1, 2**60 + 2]
    fit = mt.fit("categorical", column([*labels, None]), missing="drop")
    assert fit.family.support[0].levels.labels == tuple(map(str, labels))


def levels(data):
    return mt.fit("categorical", data).family.support[0].levels.labels


def test_only_ordered_categories_keep_their_order(tmp_path):
    cells, order = ["mid", "low", "high", "low"], ("low", "mid", "high")
    earlier = pl.Series(["mid", "low"], dtype=pl.Categorical)
    assert levels(pl.Series(cells, dtype=earlier.dtype)) == ("high", "low", "mid")
    frame = pd.DataFrame({"x": pd.Categorical(cells, order, ordered=True)})
    frame[:1].to_parquet(tmp_path / "1.parquet")
    frame[1:].to_parquet(tmp_path / "2.parquet")
    for data in (frame, pl.Series(cells, dtype=pl.Enum(order)), pa.table(frame), tmp_path):
        assert levels(data) == order


def test_labels_in_files_are_as_in_a_frame(tmp_path):
    frame = pd.DataFrame({"dose": [1.125, 2, np.nan, 1.125], "x": [1, 2, 3, 5]})
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    pq.write_table(pa.table(frame.to_dict("list")), tmp_path / "a.parquet")
    for data in (frame, tmp_path / "a.xlsx", tmp_path / "a.parquet"):
        assert list(mt.fit_many("poisson", data, by="dose")) == [1.125, 2]
        fit = mt.fit("categorical", data, columns="dose", missing="drop")
        assert fit.family.support[0].levels.labels == ("1.125", "2")


def test_bins_are_matched_by_index():
    t = pd.DataFrame({"low": [0, 1, 2, 3], "high": [1, 2, 3, 9], "n": [5, 40, 20, 2]})
    bins = mt.bins(t.low, t.high[::-1], t.n.sort_values())
    assert (bins.high.tolist(), bins.counts.tolist()) == (t.high.tolist(), t.n.tolist())
    assert mt.fit("gamma", bins).columns == ("low", "high")
    with pytest.raises(mt.DataError, match="index of the counts"):
        mt.bins(t.low, t.high, t.n.set_axis([4, 5, 6, 7]))


def test_groups_of_censored_series_are_matched_by_index():
    t = pd.DataFrame({"low": [1, 3, 10, 30], "high": [1, 3, 10, None], "g": [*"aabb"]})
    fits = mt.fit_many("exponential", mt.censored(t.low, t.high[::-1]), by=t.g[::-1])
    assert fits.params["scale"] == approx([2, 40])


def test_scipys_censored_rows_take_no_arrays():
    x, censored, weights = [1, 2, 30, 4, 5], np.array([1, 1, 0, 0, 0]), [100, 100, 1, 1, 1]
    data = stats.CensoredData.right_censored(x, censored)
    for more in ({"weights": weights}, {"truncated": (np.zeros(5), None)}):
        with pytest.raises(mt.DataError, match=r"another order.*event="):
            mt.fit("exponential", data, **more)
    fit = mt.fit("exponential", x, event=1 - censored, weights=weights)
    assert fit.params["scale"] == approx(113)


def test_scipys_low_ends_are_open():
    data = stats.CensoredData([0, 1, 2, 2], left=[1], right=[3, 3], interval=[[1, 4]])
    fit = mt.fit("poisson", data)
    law = stats.poisson(fit.params["rate"])
    masses = [*law.pmf([0, 1, 2, 2]), law.cdf(1), law.sf(3), law.sf(3), law.cdf(4) - law.cdf(1)]
    assert fit.log_likelihood == approx(np.log(masses).sum())


def test_dask_is_judged_by_its_own_rows():
    frame = pd.DataFrame({"ok": pd.array([True, False] * 30), "wait": WAITS, "g": [*"ab"] * 30})
    parts, means = dd.from_pandas(frame, 3), [SECONDS[::2].mean(), SECONDS[1::2].mean()]
    assert mt.fit_many("bernoulli", parts[["ok"]]).mean == approx([0.5])
    assert mt.fit_many("bernoulli", parts, columns="ok", by="g").mean == approx([1, 0])
    assert mt.fit_many("exponential", parts[["wait"]]).mean == approx([SECONDS.mean()])
    assert mt.fit_many("exponential", parts, columns="wait", by="g").mean == approx(means)
    for data in (parts[["wait"]], parts.wait, frame.wait):
        fits = mt.fit_many("exponential", data, by=parts.g)
        assert (fits.by, fits.columns, fits.mean) == (("g",), ("wait",), approx(means))
    arrays = da.from_array(SECONDS, 20), da.from_array(np.arange(60) % 2, 20)
    assert mt.fit_many("exponential", arrays[0], by=arrays[1]).mean == approx(means)


def test_an_unused_column_may_have_any_type():
    frame = pl.DataFrame({"big": [2**100, 1, 1], "x": [1, 2, 6]}, {"big": pl.Int128, "x": pl.Int8})
    frame = frame.with_columns(nested=pl.concat_list("big"), day=pl.date(2024, 1, 1), none=None)
    assert mt.fit("poisson", frame, columns="x").params["rate"] == approx(3)
    assert mt.fit("poisson", frame.drop("big")).columns == ("x",)


def test_labels_of_unusual_types_need_no_pandas(tmp_path):
    keys = pa.array([uuid.UUID(int=i).bytes for i in (1, 2, 1)], pa.uuid())
    times = pa.array([10**18 + i for i in (1, 2, 1)], pa.timestamp("ns"))
    pq.write_table(pa.table({"key": keys, "time": times, "x": [1, 7, 3]}), tmp_path / "a.parquet")
    code = (
        "import sys; sys.modules['pandas'] = None; import momentry as mt\n"
        "for by in ('key', 'time'):\n"
        "    fits = mt.fit_many('poisson', sys.argv[1], by=by)\n"
        "    print(fits.labels[1], fits.mean.round().tolist())"
    )
    lines = subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.parquet"], text=True)
    assert lines.splitlines() == [
        f"{uuid.UUID(int=2)} [2.0, 7.0]",
        "2001-09-09T01:46:40.000000002 [2.0, 7.0]",
    ]


def test_series_in_a_mapping_are_matched_by_index():
    columns = {"x": pd.Series([1, 2, 4]), "n": pd.Series([8, 1, 1], index=[2, 1, 0])}
    assert mt.fit("poisson", columns, weights="n").params["rate"] == approx(3.5)


@pytest.mark.parametrize("form", ["+{}", "{}.0", "{}0"])
def test_large_integers_in_text_are_exact_however_they_are_spelt(tmp_path, form):
    (path := tmp_path / "a.csv").write_text("\n".join(map(form.format, 2 * LARGE)))
    expected = NOISE.var() * (400 if form == "{}0" else 4)
    assert mt.fit("gaussian", path).params["variance"] == approx(expected)
