"""Frames, durations, weights and iterators in memory."""

import subprocess
import sys
from datetime import date, timedelta

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from momentry import DataError

COLUMNS = {"name": ["a", "b", "c"], "x": [1.5, 2.5, 4.0], "count": [5, 1, 3]}
FRAME = pd.DataFrame(COLUMNS)
FRAMES = {
    "pandas": lambda: FRAME,
    "pandas with nullable types": FRAME.convert_dtypes,
    "pandas over Arrow": lambda: FRAME.convert_dtypes(dtype_backend="pyarrow"),
    "pandas with a name twice": lambda: FRAME[["name", "name", "x", "count"]],
    "Polars": lambda: pl.DataFrame(COLUMNS),
    "lazy Polars": lambda: pl.LazyFrame(COLUMNS),
    "Arrow": lambda: pa.table(COLUMNS),
    "an Arrow batch": lambda: pa.record_batch(COLUMNS),
    "an Arrow reader": lambda: pa.table(COLUMNS).to_reader(2),
    "Dask": lambda: dd.from_pandas(FRAME, npartitions=2),
    "records": lambda: FRAME.to_records(index=False),
    "a mapping": lambda: COLUMNS,
}


@pytest.mark.parametrize("kind", FRAMES)
def test_any_frame(read, kind):
    found = read(FRAMES[kind](), weights="count")
    assert (found.values.tolist(), found.weights.tolist()) == (COLUMNS["x"], COLUMNS["count"])


@pytest.mark.parametrize("columns", [FRAME.columns[1:2], np.array(["x"]), ("x",), 2])
def test_any_collection_of_names(read, columns):
    assert read(FRAME, False, columns).columns == ("x",)


WAITS = [timedelta(seconds=90), timedelta(days=1)]


@pytest.mark.parametrize(
    "data",
    [
        WAITS,
        *(np.array(WAITS, f"timedelta64[{unit}]") for unit in ("s", "ms", "ns")),
        pd.Series(WAITS),
        pd.DataFrame({"id": ["a", "b"], "wait": WAITS}),
        pd.DataFrame({"wait": WAITS}).convert_dtypes(dtype_backend="pyarrow"),
        pl.DataFrame({"wait": WAITS}),
        pa.table({"wait": WAITS}),
    ],
)
def test_durations_are_seconds(read, data):
    found = read(data)
    assert (found.values.tolist(), "seconds" in found.notes) == ([90, 86400], True)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"day": pd.date_range("2024-01-01", periods=2, unit="ns")}),
        pd.DataFrame({"day": pd.date_range("2024-01-01", periods=2, tz="UTC")}),
        pl.DataFrame({"day": [date(2024, 1, 1)]}),
        pa.table({"day": [date(2024, 1, 1)]}),
    ],
)
def test_dates_are_refused_by_name(read, frame):
    with pytest.raises(DataError, match="'day' holds dates"):
        read(frame)
    with pytest.raises(DataError, match=r"(are|holds) dates"):
        read(frame["day"])


@pytest.mark.parametrize("data", [FRAME.x, FRAME[["x"]]])
def test_weights_follow_their_index(read, data):
    assert read(data, FRAME["count"].sort_values()).weights.tolist() == COLUMNS["count"]
    for index in ([0, 1, 7], [0, 0, 1]):
        with pytest.raises(DataError, match="index"):
            read(data, FRAME["count"].set_axis(index))


def test_dask_weights_with_unknown_chunks(read):
    x = da.arange(10, chunks=3)
    for weights in ((2 * x)[x > 5], np.array([12, 14, 16, 18])):
        found = read(x[x > 5], weights)
        assert (found.values.tolist(), found.weights.tolist()) == ([6, 7, 8, 9], [12, 14, 16, 18])


ROWS = np.arange(20.0).reshape(10, 2)


@pytest.mark.parametrize(
    ("items", "dim"),
    [(list(map(tuple, ROWS)), None), (ROWS.tolist(), None), (ROWS, 2), (np.split(ROWS, 5), None)],
)
def test_an_iterator_of_rows(read, items, dim):
    assert read(iter(items), dim=dim).values.tolist() == ROWS.tolist()


@pytest.mark.parametrize(
    ("items", "noted"),
    [(range(20), False), ([[0, 1, 2], list(range(3, 20))], False), (ROWS, True)],
)
def test_an_iterator_of_values_or_chunks(read, items, noted):
    found = read(iter(items))
    assert (found.values.tolist(), bool(found.notes)) == (list(range(20)), noted)


def test_an_iterator_may_reuse_its_buffer(read):
    def chunks():
        buffer = np.empty(2)
        for buffer[:] in ROWS:
            yield buffer

    assert read(chunks()).values.tolist() == list(range(20))


def test_the_command_starts_without_a_table_library():
    code = "import sys, momentry.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "momentry.reading.files" in loaded
    assert not {"dask", "narwhals", "pandas", "polars", "pyarrow", "python_calamine"} & set(loaded)


@pytest.mark.parametrize("name", [None, "id"])
def test_a_stored_index_is_not_data(read, name):
    table = pa.table(pd.DataFrame({"x": [1.5, 2, 4]}, index=pd.Index([7, 2, 9], name=name)))
    for frame in [table] if name else [table, pl.from_arrow(table)]:
        found = read(frame)
        assert (found.values.tolist(), "the index" in found.notes) == ([1.5, 2, 4], True)


def test_a_wide_frame_of_many_types(read):
    kinds = ["int8", "float64", "Int64", "category", "bool", "object"] * 5
    frame = pd.DataFrame({i: pd.Series([1, i % 2, 0], dtype=kind) for i, kind in enumerate(kinds)})
    found = read(frame.assign(town="a", wait=pd.Timedelta(1, "s")))
    assert found.values.tolist() == frame.astype(float).to_numpy().tolist()
