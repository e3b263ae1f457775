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


@pytest.mark.parametrize(
    ("family", "frame"),
    [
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
