"""Published layouts are found; any other is given by its options."""

import numpy as np
import pytest
from pytest import approx

import momentry as mt
from momentry.reading import text

pytestmark = pytest.mark.quick


def test_a_row_of_field_formats(read_file):
    comments = "# U.S. Geological Survey\n#  site  15 characters\n#\n" * 200
    found = read_file(comments + "site\tpeak\tcode\n15s\t8s\t5d\nA1\t310\t\nA1\t520\t\n")
    assert (found.columns, found.values.tolist()) == (("peak",), [310, 520])
    assert "describes the fields: line 602 ('15s" in found.notes
    with pytest.raises(mt.DataError, match="unit 's'"):
        read_file("wait\trun\n15s\t8s\n12s\t9s\n")


@pytest.mark.parametrize("separator", "\t ;")
@pytest.mark.parametrize("names", [("g1", "g2"), ("1", "2"), ('"a b"', '"c"')])
def test_the_tables_of_r(read_file, separator, names):
    rows = [["c1", "c2", "c3"], [names[0], "0", "10", "5"], [names[1], "3", "7", "1"]]
    found = read_file("\n".join(map(separator.join, rows)))
    assert (found.columns, found.values.tolist()) == (("c1", "c2", "c3"), [[0, 10, 5], [3, 7, 1]])


def test_labels_in_a_table_of_r(tmp_path):
    (path := tmp_path / "a.txt").write_text("q1\tq2\nr1\tyes\tno\nr2\tno\tno\nr3\tyes\tyes\n")
    fit = mt.fit("product(categorical)", path)
    assert (fit.n, fit.columns) == (3, ("q1", "q2"))


def test_row_names_between_commas_may_be_decimal_commas(read_file):
    with pytest.raises(mt.DataError, match="--header"):
        read_file(content := "c1,c2\ng1,0,10\ng2,3,7\n")
    assert read_file(content, header=True).values.tolist() == [[0, 10], [3, 7]]


@pytest.mark.parametrize("age", [False, True])
def test_a_survey_export(tmp_path, age):
    rows = [
        ["Q1", "Q2", "Q3"],
        ["Do you agree?", '"How often,\nin a week?"', "Your age"],
        [f'"{{""ImportId"":""QID{i}""}}"' for i in range(3)],
        *([["Yes", "No"][i % 2], ["Never", "Daily"][i % 3 > 0], f"{20 + i}"] for i in range(12)),
    ]
    (path := tmp_path / "a.csv").write_text("\n".join(",".join(row[: 2 + age]) for row in rows))
    fit = mt.fit("product(categorical)", path, columns=["Q1", "Q2"] * age)
    assert (fit.n, fit.family.support[0].levels.labels) == (12, ("No", "Yes"))
    assert "Do you agree?" in fit.warnings[0] and "ImportId" in fit.warnings[0]


@pytest.mark.parametrize(
    ("content", "options", "columns", "values"),
    [
        ("a:b\n1:2\n3:4\n", {"separator": ":"}, ("a", "b"), [[1, 2], [3, 4]]),
        ("kg\n1,4\n1,5\n", {"separator": ",", "skip": 1}, ("1", "2"), [[1, 4], [1, 5]]),
        ("a b\tc\n1\t2\n3\t4\n", {"separator": "tab"}, ("a b", "c"), [[1, 2], [3, 4]]),
        ("a  b\n1  2\n3 4\n", {"separator": "space"}, ("a", "b"), [[1, 2], [3, 4]]),
        ('7,8\n"open\n\nx,y\n1,2\n3,4\n', {"skip": 3}, ("x", "y"), [[1, 2], [3, 4]]),
        ("10,20\n1,2\n3,4\n", {"header": True}, ("10", "20"), [[1, 2], [3, 4]]),
        ("Doses\n\n0.5;1.5\n1;2\n3;4\n", {"header": True}, ("0.5", "1.5"), [[1, 2], [3, 4]]),
        ("# by hand\n5\n6\n7\n", {"header": False}, ("1",), [5, 6, 7]),
        ("# a b\n1 2\n3 4\n", {"header": True}, ("a", "b"), [[1, 2], [3, 4]]),
        ("kg\nheavy\n3\n4\n", {"header": True}, ("kg",), [3, 4]),
        ("0\n" + "0.25\n" * 12, {"header": False}, ("1",), [0] + [0.25] * 12),
        ("9\n9\n5\n6\n7\n", {"skip": 2, "header": True}, ("5",), [6, 7]),
    ],
)
def test_options_settle_the_layout(read_file, content, options, columns, values):
    found = read_file(content, **options)
    assert (found.columns, found.values.tolist()) == (columns, values)


def test_every_entry_takes_the_options(cli, tmp_path):
    (path := tmp_path / "a.txt").write_text("9:9\nsite:7\na:1\na:3\nb:8\nb:12\n")
    layout = {"separator": ":", "skip": 1, "header": True}
    assert mt.fit("poisson", path, **layout).params["rate"] == approx(6)
    assert mt.fit("poisson", path, exposure=2, **layout).params["rate"] == approx(3)
    assert mt.select(["poisson"], path, **layout)[0].columns == ("7",)
    assert mt.compare("poisson", "negative_binomial", path, resamples=3, **layout).larger.n == 4
    assert mt.sketch(path, **layout).mean == 6
    assert mt.fit_many("poisson", path, by="site", **layout).mean == approx([2, 10])
    flags = ["--separator", ":", "--json", "--skip"]
    assert cli("fit", "poisson", path, *flags, 1, "--header").json["n"] == 4
    assert cli("fit", "poisson", path, *flags, 3, "--no-header").json["n"] == 3
    for data, options in [([1, 2], layout), (path, {"separator": ";;"}), (path, {"header": 0})]:
        with pytest.raises(mt.DataError, match=r"only with files|one sign|True or False"):
            mt.fit("poisson", data, **options)


@pytest.mark.parametrize(
    ("content", "flag"),
    [
        ("a,2.5 mg\n1,2\n3,4\n", "--header"),
        ("12 kg\n13\n15\n", "--header"),
        ("town,<18,>65\na,1,2\nb,3,4\n", "--header"),
        ("a~b\n1~2\n3~4\n", "--separator"),
        ("a,b\n1,2\n3,4\n5\n", "--skip"),
    ],
)
def test_a_doubtful_layout_names_its_flag(read_file, content, flag):
    with pytest.raises(mt.DataError, match=flag):
        read_file(content)


def test_the_files_of_a_folder_share_a_decimal_mark(read, tmp_path):
    (tmp_path / "a.csv").write_text("site\tkg\na\t1.250\nb\t2.500\n")
    (tmp_path / "b.csv").write_text("site\tkg\na\t1.100,5\nb\t980,25\n")
    (tmp_path / "c.csv").write_text("site\tkg\na\t1,250\n")
    assert read(tmp_path).values.tolist() == [1250, 2500, 1100.5, 980.25, 1.25]


@pytest.mark.parametrize("separator", ", ")
def test_one_long_line_is_refused_in_our_words(tmp_path, separator):
    (path := tmp_path / "a.csv").write_text(separator.join(map(str, np.arange(3000) / 8)))
    with pytest.raises(mt.DataError, match="the table has 3000"):
        mt.fit("poisson", path)


@pytest.mark.parametrize("row", [2, 900])
def test_a_huge_cell_is_refused_in_our_words(read_file, monkeypatch, row):
    monkeypatch.setattr(text, "_BLOCK_BYTES", 1 << 16)
    lines = ["x,note", *(f"{i}.5,{'ab' * 150_000 * (i == row)}" for i in range(2, 1000))]
    with pytest.raises(mt.DataError, match=f"line {row} is too long"):
        read_file("\n".join(lines))


def test_a_year_over_small_numbers_may_be_a_header(read_file):
    assert "give --header" in read_file("town,2019\na,1\nb,3\n").notes
    assert "header" not in read_file("a,2019\nb,1870\nc,2304\n").notes
