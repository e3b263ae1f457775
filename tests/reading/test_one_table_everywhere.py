"""One random table gives one result, in whichever library or file it is held."""

import os
from datetime import timedelta
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pytest import approx

import momentry as mt

SEEDS = int(os.environ.get("MOMENTRY_TABLES", 2))
GRADES = ["low", "fair", "high"]


def random_table(rng):
    """As Arrow holds it; and each column of values as exact numbers, less a common part."""
    n, base = int(rng.choice([12, 40, 700])), int(rng.integers(2**54, 2**62) * rng.choice([-1, 1]))
    whole = {name: rng.integers(1, 5000, n).tolist() for name in ("price", "wait", "stamp", "eggs")}
    cells = {
        "price": [Decimal(x).scaleb(-2) for x in whole["price"]],
        "wait": [timedelta(milliseconds=250 * x) for x in whole["wait"]],
        "stamp": [base + x for x in whole["stamp"]],
        "eggs": list(whole["eggs"]),
        "grade": [GRADES[i % 3] for i in range(n)],
        "batch": [2**60 + i % 2 for i in range(n)],
    }
    for own in cells.values():
        for i in rng.choice(n, max(1, n // 12), replace=False):
            own[i] = None
    types = {"price": pa.decimal128(int(rng.choice([18, 38])), 5), "wait": pa.duration("ms")}
    columns = {name: pa.array(own, types.get(name)) for name, own in cells.items()}
    columns["grade"] = columns["grade"].dictionary_encode()
    units = {"price": 0.01, "wait": 0.25, "stamp": 1, "eggs": 1}
    exact = {
        name: np.where([cell is None for cell in cells[name]], np.nan, unit * np.array(whole[name]))
        for name, unit in units.items()
    }
    return pa.table(columns), exact


def holders(table, folder):
    frame = table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    frame.to_csv(folder / "table.csv", index=False)
    pq.write_table(table, folder / "table.parquet", row_group_size=9)
    book = openpyxl.Workbook()
    book.active.append(table.column_names)
    for row in table.to_pylist():
        # A spreadsheet's numbers have 15 digits, so longer ones are kept as text.
        book.active.append(
            [str(c) if type(c) is int and abs(c) > 1e15 else c for c in row.values()]
        )
    book.save(folder / "table.xlsx")
    return {
        "Arrow": table,
        "pandas": frame,
        "pandas over Arrow": table.to_pandas(types_mapper=pd.ArrowDtype),
        "Polars": pl.from_arrow(table),
        "Dask": dd.from_pandas(frame, 3),
        **{ending: folder / f"table.{ending}" for ending in ("csv", "parquet", "xlsx")},
    }


def figures(x):
    return np.isfinite(x).sum(), np.nanvar(x)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_every_holder_gives_the_same_fits(seed, tmp_path):
    rng = np.random.default_rng(seed)
    table, exact = random_table(rng)
    for holder, data in holders(table, tmp_path).items():
        for name, x in exact.items():
            fit = mt.fit("gaussian", data, columns=name, missing="drop")
            assert (fit.n, fit.params["variance"]) == approx(figures(x)), (holder, name)
            assert fit.columns == (name,)
            by = str(rng.choice(["grade", "batch"]))
            labels = np.array(table[by].to_pylist(), dtype=object)
            fits = mt.fit_many("gaussian", data, columns=name, by=by, missing="drop")
            assert list(map(str, fits)) == sorted(set(map(str, labels)) - {"None"}), holder
            expected = [figures(x[labels.astype(str) == str(label)]) for label in fits]
            assert np.c_[fits.n, fits.variance] == approx(np.array(expected)), (holder, name, by)
        each = mt.fit_many("gaussian", data, columns=list(exact), missing="drop")
        assert np.c_[each.n, each.variance] == approx(np.array(list(map(figures, exact.values()))))
        shares = mt.fit("categorical", data, columns="grade", missing="drop").distribution
        grades = table["grade"].drop_null().to_pylist()
        assert shares.pdf(GRADES) == approx([grades.count(g) / len(grades) for g in GRADES])
        with pytest.raises(mt.DataError, match=r"'grade'.* not a (real )?number"):
            mt.fit("gaussian", data, columns="grade")
