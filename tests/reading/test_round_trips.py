"""Random tables, as the usual libraries write them, come back whole."""

import csv
import os
import re

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
from pytest import approx

from momentry import DataError

SEEDS = int(os.environ.get("MOMENTRY_ROUND_TRIPS", 20))
WORDS = ["ok", "North field", "O'Neil, east", 'a 5" pipe', "a;b", "two\nlines", "Zürich", "#7", ""]


def random_table(rng, text, gaps):
    """A frame, and the names of its numeric columns."""
    n = int(rng.choice([3, 12, 60, 520], p=[0.3, 0.3, 0.3, 0.1]))
    kinds = [
        lambda: rng.normal(size=n) * 10.0 ** rng.integers(-6, 9),
        lambda: rng.gamma(2, 900, n).round(2),
        lambda: rng.poisson(2, n),
        lambda: rng.integers(-2000, 2000, n),
    ]
    names = list(map(str, rng.permutation(["a", "mass", "x1", "Größe"])[: rng.integers(1, 4)]))
    frame = pd.DataFrame({name: kinds[rng.integers(len(kinds))]() for name in names})
    if gaps and rng.random() < 0.4:
        frame[names[0]] = frame[names[0]].mask(np.arange(n) == rng.integers(n - 1))
    if text and rng.random() < 0.6:
        frame.insert(rng.integers(len(names) + 1), "note", rng.choice(WORDS, n))
    if text and rng.random() < 0.3:
        frame.insert(0, "id", [f"S{i}" for i in range(n)])
    return frame, names


def by_openpyxl(frame, path, write_only=False, above=()):
    book = openpyxl.Workbook(write_only=write_only)
    sheet = book.create_sheet("data")
    cells = frame.astype(object).where(frame.notna(), None)
    for row in [*above, list(frame), *cells.to_numpy().tolist()]:
        sheet.append(row)
    book.save(path)


def by_pandas(**options):
    return lambda frame, path: frame.to_csv(path, **{"index": False} | options)


def by_polars(**options):
    return lambda frame, path: pl.from_pandas(frame).write_csv(path, **options)


def by_arrow(**options):
    chosen = pyarrow.csv.WriteOptions(**options)
    return lambda frame, path: pyarrow.csv.write_csv(pa.table(frame), path, chosen)


def by_numpy(joint=" ", **options):
    return lambda frame, path: np.savetxt(
        path, frame.to_numpy(), header=joint.join(frame), encoding="utf-8", **options
    )


WRITERS = {
    "pandas.csv": by_pandas(index=True),
    "pandas no index.csv": by_pandas(),
    "pandas tabs.tsv": by_pandas(sep="\t", na_rep="NaN"),
    "pandas spaces.txt": by_pandas(sep=" "),
    "pandas bars.txt": by_pandas(sep="|", index=True),
    "pandas decimal commas.csv": by_pandas(sep=";", decimal=","),
    "pandas quoted.csv": by_pandas(quoting=csv.QUOTE_ALL, na_rep="NA"),
    "pandas for Windows.csv": by_pandas(encoding="utf-8-sig", lineterminator="\r\n"),
    "pandas.csv.gz": by_pandas(),
    "pandas.csv.bz2": by_pandas(float_format="%.15e"),
    "pandas headerless.csv": by_pandas(header=False),
    "pandas.xlsx": lambda frame, path: frame.to_excel(path),
    "pandas offset.xlsx": lambda f, path: f.to_excel(path, index=False, startrow=2, startcol=1),
    "pandas.parquet": lambda frame, path: frame.to_parquet(path),
    "pandas indexed.parquet": lambda f, path: f.set_axis(f.index**2).to_parquet(path),
    "polars.csv": by_polars(),
    "polars decimal commas.csv": by_polars(separator=";", decimal_comma=True, null_value="null"),
    "polars quoted.csv": by_polars(quote_style="always", include_bom=True),
    "polars.parquet": lambda frame, path: pl.from_pandas(frame).write_parquet(path),
    "arrow.csv": by_arrow(),
    "arrow tabs headerless.tsv": by_arrow(delimiter="\t", include_header=False),
    "arrow.parquet": lambda f, path: pyarrow.parquet.write_table(pa.table(f), path, 7),
    "numpy headerless.txt": lambda frame, path: np.savetxt(path, frame.to_numpy()),
    "numpy.txt": by_numpy(footer="the end"),
    "numpy padded.txt": by_numpy(fmt="%26.16g"),
    "numpy flush left.txt": by_numpy(fmt="%-26.16g"),
    "numpy.csv": by_numpy(",", delimiter=",", fmt="%.17g"),
    "numpy bare header.csv": by_numpy(", ", delimiter=", ", comments=""),
    "numpy.tsv": by_numpy(delimiter="\t"),
    "openpyxl.xlsx": by_openpyxl,
    "openpyxl streamed.xlsx": lambda f, path: by_openpyxl(f, path, True, [["Survey"], []]),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.slow
def test_a_table_comes_back_whole(read, tmp_path, name):
    named = "headerless" not in name
    for seed in range(SEEDS // (3 if name.endswith("xlsx") else 1)):
        rng = np.random.default_rng([seed, list(WRITERS).index(name)])
        frame, names = random_table(rng, text=not name.startswith("numpy"), gaps=named)
        WRITERS[name](frame, tmp_path / name)
        found, complete = read(tmp_path / name, weights=False), frame[names].dropna()
        assert found.values.reshape(len(found.values), -1) == approx(complete.to_numpy(), rel=1e-14)
        assert found.columns == tuple(names) or not named
        reported = re.findall(
            r"(\d+) (?:of the \d+ )?rows? of [^;]*?(?:missing|nothing)", found.notes
        )
        assert len(frame) - sum(map(int, reported)) == len(found.values), (seed, found.notes)


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.feather", pd.DataFrame.to_feather, "Feather"),
        ("a.npy", lambda frame, path: np.save(path, frame), "numpy array"),
        ("a.csv.xz", pd.DataFrame.to_csv, "xz"),
        ("a.csv.zip", pd.DataFrame.to_csv, "archive"),
        ("a.json", pd.DataFrame.to_json, "JSON"),
        ("a.csv", by_pandas(encoding="utf-16"), "--encoding"),
    ],
)
def test_any_other_form_is_refused_by_name(read, tmp_path, name, write, message):
    write(pd.DataFrame({"x": [1.5, 2.5]}), tmp_path / name)
    with pytest.raises(DataError, match=message):
        read(tmp_path / name)
