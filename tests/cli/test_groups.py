"""``--by``, ``--each`` and ``--table``."""

import contextlib
import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest

from momentry.api import many
from momentry.cli import inputs
from momentry.conversion.numerals import Numerals
from momentry.reading import text

pytestmark = pytest.mark.quick

ROWS = "shop;sold;days\n=A1;1;1\n007;10;2\n=A1;3;1\n\n007;20;3\n;4;1\n"


@pytest.fixture
def sales(tmp_path):
    (tmp_path / "sales.csv").write_text(ROWS)
    return tmp_path / "sales.csv"


def test_by_with_an_exposure(cli, sales):
    found = cli("fit", "poisson", sales, "--by", "SHOP", "--exposure", "days", "--json")
    rates = {row["SHOP"]: row["rate"] for row in found.json}
    assert rates == pytest.approx({"007": 6, "=A1": 2})
    assert "no label were left out" in found.err


def test_each(cli, sales):
    found = cli("fit", "poisson", sales, "--each", "--column", "sold", "--column", "days")
    assert [line.split()[:2] for line in found.out.splitlines()] == [
        ["column", "rate"],
        ["sold", "7.6"],
        ["days", "1.6"],
    ]


def test_select(cli, sales):
    found = cli(
        "select", sales, "poisson", "geometric", "--by", "shop", "--column", "sold", "--json"
    )
    assert [row["family"] for row in found.json] == ["poisson", "poisson"]


def test_labels_stay_text(cli, sales, tmp_path):
    for ending in ("csv", "xlsx", "parquet"):
        table = tmp_path / f"t.{ending}"
        assert not cli(
            "fit", "poisson", sales, "--by", "shop", "--column", "sold", "--table", table
        ).code
    with open(tmp_path / "t.csv", newline="") as file:
        assert [row[0] for row in csv.reader(file)] == ["shop", "007", "'=A1"]
    cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells[1:]] == [("007", "s"), ("=A1", "s")]
    assert pd.read_parquet(tmp_path / "t.parquet")["rate"].tolist() == pytest.approx([15, 2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--by", "shop", "--each"], "not both"),
        (["--table", "t.csv"], "go with --by"),
        (["--each", "--table", "t.txt"], "must end in"),
        (["--each", "--bootstrap", "9"], "--bootstrap serves one fit"),
        (["--each", "--table", "sales.csv"], "is an input"),
        (["--by", "shp"], "did you mean 'shop'"),
    ],
)
def test_refusals(cli, sales, options, message, monkeypatch):
    monkeypatch.chdir(sales.parent)
    found = cli("fit", "poisson", sales, *options)
    assert (found.code, message in found.err, sales.read_text()) == (2, True, ROWS)


def test_a_wide_file_is_read_in_few_blocks(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_BYTES", 64)
    counts, heights = np.random.default_rng(0).poisson(4, (60, 120)), []
    pd.DataFrame(counts).add_prefix("gene").to_csv(tmp_path / "wide.csv")
    read = Numerals.read
    monkeypatch.setattr(
        Numerals,
        "read",
        lambda own, cells, *rest: heights.append(len(cells)) or read(own, cells, *rest),
    )
    found = cli("fit", "poisson", tmp_path / "wide.csv", "--each", "--json")
    assert [row["rate"] for row in found.json] == pytest.approx(counts.mean(axis=0))
    assert len(heights) <= 4 * 120


def test_the_bar_of_the_file_ends_before_the_fits_begin(cli, sales, monkeypatch):
    steps, run = [], many._run

    @contextlib.contextmanager
    def bar():
        yield
        steps.append("read")

    monkeypatch.setattr(inputs, "progress_bar", bar)
    monkeypatch.setattr(many, "_run", lambda *given: steps.append("fit") or run(*given))
    cli("fit", "poisson", sales, "--each")
    assert steps == ["read", "fit"]
