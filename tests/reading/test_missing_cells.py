"""Rows with missing cells are dropped or kept alike, wherever the data come from."""

import dask.array
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import momentry as mt
from momentry.reading import text
from momentry.reading.opening import as_source

PRODUCT = "product(gaussian, poisson)"
HEIGHTS = [1.5, np.nan, 2.5, 4.0, np.nan, 3.0, 0.5, 2.0]
VISITS = [2.0, 3, np.nan, 0, np.nan, 1, 4, 2]


FORMS = ["file", "blanks", "pandas", "nullable", "polars", "array", "lists", "chunks", "dask"]


@pytest.fixture(params=FORMS)
def data(request, tmp_path):
    frame = pd.DataFrame({"height": HEIGHTS, "visits": VISITS})
    frame.to_csv(tmp_path / "rows.csv", index=False, na_rep="NA")
    frame.to_csv(tmp_path / "blanks.csv", index=False)
    array = frame.to_numpy()
    return {
        "blanks": tmp_path / "blanks.csv",
        "file": tmp_path / "rows.csv",
        "pandas": frame,
        "nullable": frame.convert_dtypes(),
        "polars": pl.DataFrame({"height": HEIGHTS, "visits": VISITS}).fill_nan(None),
        "array": array,
        "lists": [[None if np.isnan(x) else x for x in row] for row in array],
        "chunks": iter([array[:1], array[1:3], array[3:]]),
        "dask": dask.array.from_array(array, chunks=(1, 2)),
    }[request.param]


def test_dropped_rows_are_reported_as_from_a_file(data):
    fit = mt.fit(PRODUCT, data, missing="drop")
    assert fit.n == 5
    assert fit.params["mean_1"] == pytest.approx(2.2)
    assert fit.warnings[0].startswith("3 of the 8 rows of ")
    assert fit.warnings[0].endswith("had a missing value and were left out; the first is row 2.")


def test_a_product_keeps_every_cell_that_was_seen(data):
    fit = mt.fit(PRODUCT, data, missing="keep")
    x, counts = (np.array(column)[~np.isnan(column)] for column in (HEIGHTS, VISITS))
    expected = stats.norm(x.mean(), x.std()).logpdf(x).sum() + stats.poisson(2).logpmf(counts).sum()
    assert fit.log_likelihood == pytest.approx(expected)
    assert fit.n == 7
    assert "was left out; the first is row 5" in fit.warnings[0]


def test_other_arguments_follow_the_rows_that_are_kept():
    counts, years = [2, None, 4, 6], [1, 100, 2, 3]
    fit = mt.fit("poisson", counts, exposure=years, weights=[1, 1, 1, None], missing="drop")
    assert (fit.n, fit.params["rate"]) == (2, pytest.approx(2))
    with pytest.raises(mt.DataError, match="exposure has 3 values for 4 rows"):
        mt.fit("poisson", counts, exposure=years[1:], missing="drop")


@pytest.mark.parametrize(
    ("family", "missing", "message"),
    [
        (PRODUCT, None, 'give missing="drop" or "keep"'),
        (PRODUCT, "omit", "missing is 'keep' or 'drop'"),
        ("product(gaussian, gaussian, poisson)", "keep", "every cell of column 3 is missing"),
    ],
)
def test_refusals(family, missing, message):
    rows = np.column_stack([HEIGHTS, VISITS, np.full(8, np.nan)])[:, : mt.family(family).dim]
    with pytest.raises(mt.DataError, match=message):
        mt.fit(family, rows, missing=missing)


def test_tags_cover_every_row_also_where_whole_blocks_are_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_BYTES", 256)
    seen = [i for i in range(900) if i // 100 in (1, 2, 5)]
    lines = (f"{i:04},{i if i in seen else ''}\n" for i in range(900))
    (tmp_path / "rows.csv").write_text("id,x\n" + "".join(lines))
    blocks = as_source(tmp_path / "rows.csv", tags=["id"]).reduce(lambda t: [t], list.__add__)
    assert [tag for b in blocks for tag in b.tags.cells[0]] == [f"{i:04}" for i in range(900)]
    assert [int(tag) for b in blocks for tag in b.tags.cells[0][b.places]] == seen


def test_a_gap_in_an_argument_costs_its_row():
    fit = mt.fit("poisson", [2, 9, 4, None], exposure=[1, None, 2, 7], missing="drop")
    assert (fit.n, fit.params["rate"]) == (2, pytest.approx(2))
    assert "missing exposure were left out: 1" in fit.warnings[1]
