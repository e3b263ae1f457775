"""Classes for rows in every form, and notes on cells that only pass for labels."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats

import momentry as mt

pytestmark = pytest.mark.quick

RNG = np.random.default_rng(0)
SECOND = RNG.random(60) < 0.5
MEASURED = pd.DataFrame(RNG.normal(size=(60, 2)) + np.outer(SECOND, [9, -9]), columns=["a", "b"])
ANSWERS = pd.DataFrame({name: np.where(RNG.random(60) < 0.5, "no", "yes") for name in "pqr"})
ITEMS = "product(categorical)"


@pytest.fixture(scope="module")
def fit():
    return mt.fit("mixture(gaussian, k=2, structure=EII)", MEASURED)


@pytest.mark.parametrize(
    "form",
    [
        pa.Table.from_pandas,
        lambda frame: pl.from_pandas(frame).lazy(),
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.to_records(),
    ],
    ids=["arrow", "lazy", "mapping", "records"],
)
def test_the_columns_of_any_frame_are_matched_by_name(fit, form):
    other = form(MEASURED[["b", "a"]])
    assert (fit.classify(other) == SECOND).all()
    assert fit.distribution.logpdf(other).sum() == pytest.approx(fit.log_likelihood)


def test_a_masked_cell_is_missing(fit):
    rows = np.ma.masked_equal(MEASURED.assign(a=999).to_numpy(), 999)
    assert (fit.classify(rows) == SECOND).all()


def test_a_frame_of_one_column_has_one_class_for_each_row():
    fit = mt.fit("mixture(gaussian, k=2)", MEASURED["a"].to_numpy())
    assert fit.classify(MEASURED[["a"]]).tolist() == SECOND.tolist()
    with pytest.raises(mt.DataError, match="choose one"):
        fit.classify(MEASURED)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1], [1, 2]], "same length"),
        ([[1, "x"]], "'x' in the column 'b' is not a number"),
        ("rows.csv", "not an array or a frame"),
    ],
)
def test_what_is_no_table_of_numbers_is_refused(fit, rows, message):
    with pytest.raises(mt.DataError, match=message):
        fit.classify(rows)


@pytest.mark.parametrize("codes", [[[1, 1, 1]], np.ones((1, 3))])
def test_codes_do_not_pass_for_text(codes):
    with pytest.raises(mt.DataError, match="'1' in the column 'p' is not one of 'no' and 'yes'"):
        mt.fit(ITEMS, ANSWERS).classify(codes)


def test_truth_is_one_label_however_it_is_written():
    member = mt.fit("categorical(levels=['TRUE', 'FALSE'])", [True, "true", 1, 0]).distribution
    assert member.logpdf([True, False]) == pytest.approx(stats.bernoulli(0.75).logpmf([1, 0]))


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (ANSWERS.to_csv(index=False), None),
        (ANSWERS.to_csv(index=False) * 3, "'p' holds its own name"),
        (
            ANSWERS.to_csv(index=False) + "no,#DIV/0!,no\n",
            "'#DIV/0!' comes only once",
        ),
        (ANSWERS.replace({"r": {"no": ""}}).to_csv(index=False), "'r' has only the label 'yes'"),
    ],
    ids=["clean", "joined", "slip", "ticks"],
)
def test_cells_that_may_be_no_labels_are_noted(text, note, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    fit = mt.fit(ITEMS, tmp_path / "a.csv", missing="keep")
    notes = [warning for warning in fit.warnings if warning.code == "input"]
    assert [note in found for found in notes] == [True] * bool(note)


def test_an_identifier_with_a_gap_is_refused():
    with pytest.raises(mt.DataError, match="no value comes twice in the column 'id'"):
        mt.fit(ITEMS, ANSWERS.assign(id=[None, *range(100, 159)]), missing="keep")


@pytest.mark.parametrize("form", ["frame", "chunks", "dask", "file"])
def test_the_empty_column_that_costs_every_row_is_named(form, tmp_path):
    frame = MEASURED.assign(c=np.nan)
    frame.loc[:29, "a"] = np.nan
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    chunks = iter([frame[:30], frame[30:]])
    data = {"frame": frame, "chunks": chunks, "dask": dd.from_pandas(frame, 2), "file": path}[form]
    with pytest.raises(mt.DataError, match="Every cell of the column 'c' is missing"):
        mt.fit("gaussian", data, columns=list("abc"), missing="drop")
