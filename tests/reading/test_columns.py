"""Identifiers are never data by default, and every result names its columns."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import momentry as mt

RNG = np.random.default_rng(0)
SPEND = RNG.gamma(4, 20, 300).round(2)
IDENTIFIERS = {
    "customer_id": np.arange(1, 301),
    "CustomerID": RNG.integers(10**5, 10**6, 300),
    "invoice no": 1000 + 7 * np.arange(300),
    "guest": RNG.permutation(300),
    "year": RNG.integers(1990, 2024, 300),
    "Birth year": RNG.integers(1930, 2000, 300),
    "postcode": RNG.choice([1011, 2513, 9712], 300),
    "ZIP code": RNG.choice([1011, 2513, 9712], 300),
    "USERID": RNG.integers(10**5, 10**6, 300),
    "customerid": RNG.integers(10**5, 10**6, 300),
    "No.": np.cumsum(RNG.integers(1, 4, 300)),
    "timestamp": 1_700_000_000 + RNG.integers(0, 10**6, 300),
    "Sale date": 20240100 + RNG.integers(1, 32, 300),
}


@pytest.mark.parametrize("rows", [8, 300])
@pytest.mark.parametrize("name", IDENTIFIERS)
def test_an_identifier_is_left_out_by_name(read, tmp_path, name, rows):
    frame = pd.DataFrame({name: IDENTIFIERS[name], "spend": SPEND})[:rows]
    if rows == 8 and name in ("invoice no", "guest"):
        frame[name] = np.arange(1, 9)
    frame.to_csv(tmp_path / "a.csv", index=False)
    for data in (frame, tmp_path / "a.csv"):
        found = read(data)
        assert (found.columns, f"{name!r} (it identifies" in found.notes) == (("spend",), True)
        assert read(data, columns=name).values.tolist() == frame[name].tolist()


@pytest.mark.parametrize("name", ["paid", "claims per year", "copy number", "lines of code"])
def test_a_count_with_a_like_name_is_data(read, name):
    assert read({name: RNG.poisson(3, 300), "spend": SPEND}).columns == (name, "spend")


@pytest.mark.parametrize("name", ["customer", "site_no", "Order number", "index"])
def test_a_serial_number_is_distinct_or_in_order(read, name):
    for numbers in (7 * RNG.permutation(300), np.arange(300) // 40):
        assert read({name: numbers, "spend": SPEND}).columns == ("spend",)
    assert read({name: RNG.poisson(100, 300), "spend": SPEND}).columns == (name, "spend")


@pytest.mark.parametrize("name", ["hours per year", "hours/year", "ID (mm)", "No", "days to date"])
def test_a_measurement_in_the_range_of_years_is_data(read, name):
    values = 1500 + 2 * RNG.permutation(300)
    assert read({name: values, "spend": SPEND}).columns == (name, "spend")


@pytest.mark.parametrize("name", ["item1", "sample_2", "patient 3", "subject4", "Year 1", "order"])
def test_one_of_a_series_of_columns_is_data(read, name):
    for values in (1500 + 2 * RNG.permutation(300), np.arange(300) // 150):
        assert read({name: values, "spend": SPEND}).columns == (name, "spend")


def test_later_parts_follow_the_first(read, tmp_path):
    frame = pd.DataFrame({"guest": range(23), "spend": SPEND[:23], "tip": SPEND[-23:]})
    parts = [frame[:20], frame[20:][["tip", "guest", "spend"]]]
    for kind in ("csv", "parquet"):
        (folder := tmp_path / kind).mkdir()
        for i, part in enumerate(parts):
            getattr(part, f"to_{kind}")(folder / f"{i}.{kind}", index=False)
    for data in (iter(parts), tmp_path / "csv", tmp_path / "parquet"):
        assert read(data).values == approx(frame[["spend", "tip"]].to_numpy())
    with pytest.raises(mt.DataError, match="not those of the first"):
        read(iter([frame[:20], frame[20:].assign(more=0.5)]))


@pytest.mark.parametrize("name", ["customer_id", "guest", "year"])
def test_an_empty_first_partition_hides_no_identifier(name):
    from dask.dataframe import from_pandas

    frame = pd.DataFrame({name: range(1700, 2000), "shop": "a", "spend": SPEND})
    lazy = from_pandas(frame, npartitions=6)
    lazy = lazy[lazy[name] >= 1800]
    means = [
        mt.fit("gaussian", lazy).params["mean"],
        *mt.fit_many("gaussian", lazy, by="shop").to_frame()["mean"],
        *mt.fit_many("gaussian", lazy).to_frame()["mean"],
    ]
    assert means == approx([SPEND[100:].mean()] * 3)


def test_signs_apart_from_their_limits_are_not_overlooked(read, tmp_path):
    frame = pd.DataFrame({"remark": ["<", None, "=", "<"], "lead": [0.05, 0.3, 1.2, 0.05]})
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    for data in (frame, path):
        with pytest.raises(mt.DataError, match="'remark' marks non-detects"):
            read(data)
        with pytest.raises(mt.DataError, match="'remark' marks non-detects"):
            read(data, columns="lead")


def test_signs_that_name_their_column_leave_the_others_free(read):
    frame = pd.DataFrame({"pH": [6.5, 7.1], "lead_flag": ["<", ""], "Lead": [0.05, 0.3]})
    assert "'lead_flag' marks non-detects" in read(frame, columns="pH").notes
    with pytest.raises(mt.DataError, match="'lead_flag' marks non-detects"):
        read(frame, columns="lead")


@pytest.mark.parametrize("word", ["ND", "<LOD", "n.d."])
@pytest.mark.parametrize("other", ["north", "2.5"])
def test_non_detects_with_no_limit_are_refused_by_their_cell(read_file, word, other):
    text = "x,lead\n" + "".join(f"{other},{cell}\n" for cell in [word] * 3 + [0.3, 0.5])
    with pytest.raises(mt.DataError, match=r"row 1 .*'lead'.* with its limit, as in <0.05$"):
        read_file(text)


def test_header_tells_that_numbers_name_the_rows(read_file):
    found = read_file("a b\n3 0 10\n7 3 1\n12 4 7\n", header=True)
    assert (found.columns, found.values.tolist()) == (("a", "b"), [[0, 10], [3, 1], [4, 7]])


def test_skip_is_not_ignored_in_parquet(tmp_path):
    pd.DataFrame({"spend": SPEND}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(mt.DataError, match="--skip"):
        mt.fit("gaussian", tmp_path / "a.parquet", skip=3)


@pytest.mark.parametrize(
    ("family", "frame"),
    [
        ("gaussian", {"cell number": 37 * RNG.permutation(300), "mass": SPEND}),
        ("gaussian", {"id": range(30), "town": ["a"] * 30}),
        ("poisson", {"boys": range(13), "families": RNG.poisson(90, 13)}),
        ("product(categorical)", {"ResponseId": ["R_1", "R_2"], "answer": [*"ab"]}),
        ("product(categorical)", {"year": [2020, 2021] * 15, "answer": [*"abc"] * 10}),
    ],
)
def test_a_doubtful_identifier_is_refused(family, frame):
    with pytest.raises(mt.DataError, match=rf"'{next(iter(frame))}'.*--column"):
        mt.fit(family, frame)


def test_the_values_of_a_frequency_table_are_no_identifier(read):
    assert read({"year": range(2000, 2020), "n": range(1, 21)}, weights="n").columns == ("year",)


def test_every_result_names_its_columns(cli, tmp_path):
    frame = pd.DataFrame({"id": range(300), "shop": [*"ab"] * 150, "spend": SPEND})
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    line = "data: column 'spend'"
    for data in (frame, frame.spend):
        fit = mt.fit("gamma", data)
        assert line in str(fit) and set(fit.to_frame()["column"]) == {"spend"}
    mt.save(mt.fit_many("gamma", frame, by="shop"), tmp_path / "fits.json")
    fits = mt.load(tmp_path / "fits.json")
    assert line in str(fits) and set(fits.to_frame()["data"]) == {"spend"}
    assert fits["a"].columns == mt.fit_many("gamma", frame)["spend"].columns == ("spend",)
    for command in (
        ["fit", "gamma", path],
        ["fit", "gamma", path, "--by", "shop"],
        ["select", path, "gamma", "exponential"],
        ["compare", "exponential", "gamma", path, "--resamples", "3"],
        ["sketch", path, "-o", tmp_path / "sketch.json"],
    ):
        assert line in cli(*command).out
        assert '"spend"' in cli(*command, "--json").out


def test_the_ends_of_intervals_are_named(cli, tmp_path):
    (path := tmp_path / "a.csv").write_text("from,to,n\n0,1,5\n1,2,9\n2,4,6\n4,,2\n")
    for more in ([], ["--censored"]):
        flags = ["--low", "from", "--high", "to", "--weights", "n", "--json", *more]
        assert cli("fit", "gamma", path, *flags).json["columns"] == ["from", "to"]


@pytest.mark.parametrize("blank", [499, 500, 3000])
def test_a_late_column_is_found(read, tmp_path, blank):
    late = [None] * blank + [1.5, 2.5, 4]
    for other in ({}, {"site": "north"}, {"x": 0.5}):
        frame = pd.DataFrame(other | {"late": pd.Series(late, dtype=object)})
        frame.to_csv(tmp_path / "a.csv", index=False, sep=";")
        sources = [frame, tmp_path / "a.csv"]
        if blank == 500:
            frame.to_excel(tmp_path / "a.xlsx", index=False)
            sources.append(tmp_path / "a.xlsx")
        for data in sources:
            found = read(data, missing="drop")
            assert found.columns[-1] == "late"
            assert found.values.reshape(3, -1)[:, -1] == approx(late[-3:])
