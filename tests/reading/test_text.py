"""Every row of a text file is read, is named in a note, or stops the reading."""

import re

import pytest
from pytest import approx

import momentry as mt
from momentry import DataError

REST = "".join(f"{x}.5\n" for x in range(700, 712))


@pytest.mark.parametrize(
    ("rows", "at", "note"),
    [
        (2000, 701, "ok"),
        (2000, 701, '"quoted"'),
        (2000, 701, '"one, two"'),
        (2000, 1, "ok"),
        (2000, 1999, "ok"),
        (300_000, 701, "ok"),
    ],
)
@pytest.mark.parametrize("form", ["{i}.5,{note}", "{note},{i}.5"])
def test_an_unclosed_quote_names_its_row(read_file, rows, at, note, form):
    notes = ['"unclosed' if i == at else note for i in range(1, rows + 1)]
    lines = [form.format(i=i, note=text) for i, text in enumerate(notes)]
    place = f"line {at + 1} " if at == 1 else f"row {at}, on line {at + 1} "
    with pytest.raises(DataError, match=f"quote opens in {place}"):
        read_file("\n".join(["a,b", *lines, ""]))


@pytest.mark.parametrize("lines", ['3,"\n4,"', '3,"a\n4,b\n5,c"'])
@pytest.mark.parametrize("separator", [",", "   "])
def test_two_stray_quotes_do_not_join_rows(read_file, lines, separator):
    with pytest.raises(DataError, match="quote opens in row 3"):
        read_file(f"x,note\n1,a\n2,a\n{lines}\n6,a\n".replace(",", separator))


def test_quotes_and_line_breaks_may_be_text(read_file):
    text = 'x,"long\nname"\n1,"two\nlines, 3"\n2,a 5" pipe\n3,"say ""hi""\n\n"\n4,"a"b\n'
    assert read_file(text).values.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("top", "cell"),
    [
        *(
            (f"{header}{cell}\n", cell)
            for header in ("kg\n", "Title\n\nkg\n", "# kg\n", "")
            for cell in (
                "about 747.84",
                "747.84 kg",
                "747.84*",
                "#DIV/0!",
                "~700",
                "?",
                "7.4.7",
            )
        ),
        *((f"kg\n{cell}\n", cell) for cell in ("missing", "n.d.", "ERROR", "about seven")),
        ("7O1.5\n", "7O1.5"),
        ("kg\nabout 700\n", "about 700"),
        ("kg\nabout 3\n", "about 3"),
        ("kg\n(mm)\nabout 3\n", "about 3"),
    ],
)
def test_a_dirty_first_value_is_named(read_file, top, cell):
    with pytest.raises(DataError, match=f"{re.escape(repr(cell))} in row 1"):
        read_file(top + REST)


@pytest.mark.parametrize(
    ("first", "message"),
    [
        ("r0,heavy", "'heavy' in row 1"),
        ("Ada,about 5", "in row 1"),
        ("r0,1,2", "3 cells"),
    ],
)
def test_a_first_row_like_the_others_is_data(read_file, first, message):
    with pytest.raises(DataError, match=message):
        read_file(f"id,kg\n{first}\nr1,2\nr2,3\nr3,4\n")


@pytest.mark.parametrize(
    "line", ["kg", "m2", "kg/m3", "(per 100 ml)", "per 1000", "1/s", "PM2.5", "mass 2024", "-"]
)
def test_a_title_or_units_are_named(read_file, line):
    found = read_file(f"mass\n{line}\n{REST}", "mass")
    assert len(found.values) == 12
    assert f"line 2 ({line!r})" in found.notes


@pytest.mark.parametrize(
    ("text", "column", "values", "note"),
    [
        ("id,kg\nAda,\nBo,\nCy,3\nDi,4\n", "kg", [3, 4], "2 of the 4 rows"),
        ('kg\n""\n3\nNaN\nnan\n4\n', "kg", [3, 4], "3 of the 5 rows"),
        ("kg\n3\n\n\n4\n\n", "kg", [3, 4], "2 rows of"),
        ("a,kg\n1,3\n,\n2,4\n,\n", "kg", [3, 4], "1 row of"),
        ("a,kg\n1,3\n# pause\n2,4\nSource: ours\n", "kg", [3, 4], "2 rows of"),
        ("a,kg\nx,3\ny,4\nTotal,7\nSource: ours,\n", "kg", [3, 4], "'Total', 'Source: ours'"),
        ("kg,a\n3,x\n4,y\n7,Total\n", "kg", [3, 4], "'Total'"),
        ("a,b,kg\nx,free,3\ny,free,5\nx,Total,7\ny,free,4\n", "kg", [3, 5, 7, 4], ""),
        ("a,kg\naverage,3\ngood,5\naverage,4\n", "kg", [3, 5, 4], ""),
        ("a,kg\nkg,3\nlb,4\n", "kg", [3, 4], ""),
        ("a kg\n1 300\n 500\n2 400\n", "kg", [300, 500, 400], ""),
        ("a,kg\nND,3\nSD,4\n", "kg", [3, 4], ""),
        ("# n,2\na,kg\n1,3\n2,4\n", "kg", [3, 4], "'# n,2'"),
        ("```csv\na,kg\n1,3\n2,4\n```\n", "kg", [3, 4], "```"),
        ("land,2019,2020\nA,3,1\nB,4,2\n", "2019", [3, 4], ""),
        ("# a b\n3 1\n4 2\n", "a", [3, 4], ""),
        ("# a b\n    3.0   1.0\n    4.0  12.0\n", "a", [3, 4], ""),
        ("# a b\n3,1\n4,2\n", "a", [3, 4], ""),
        ("#a\tb\n3\t1\n4\t2\n", "a", [3, 4], ""),
        ("# of claims,b\n3,1\n4,2\n", "# of claims", [3, 4], ""),
        ("# a\n1 3\n2 4\n", "a", [3, 4], ""),
        ('a, kg\n"x, y", 3\nz, 4\n', "kg", [3, 4], ""),
        ('kg, a\n3, "x, y"\n4, z\n', "kg", [3, 4], ""),
        ('kg,a\n3,"x;1;y"\n4,z\n5,z\n', "kg", [3, 4, 5], ""),
        ("a b\n3,5 1,5\n4,5 2,5\n", "a", [3.5, 4.5], ""),
        ("| a | b |\n|---|---|\n| 3 | 1 |\n| 4 | 2 |\n", "a", [3, 4], "line 2"),
        ("ok\nTrue\nFALSE\ntrue\n", "ok", [1, 0, 1], ""),
        ("t\n0 days 00:01:30.5\n-1 days +23:59:59\n2 days\n", "t", [90.5, -1, 172800], "seconds"),
        ("0\n" + "0.25\n" * 12, "0", [0.25] * 12, ""),
        ("0\n" + "0.25\n" * 12, "1", [0.25] * 12, "taken as the header"),
        ("t\n1 days\nNaT\n2 days\n", "t", [86400, 172800], "1 of the 3 rows"),
        (",0\n7,3\n2,4\n", "2", [3, 4], "taken as the header"),
        ("Year,2024\nRate,50\n\nid,kg\na,3\nb,4\n", "kg", [3, 4], "line 2 ('Rate,50')"),
        ("kg\nheavy\n3\n4\n", "1", [3, 4], "taken to be line 2 ('heavy')"),
        ("id,kg\nAda,-\nBo,3\nCy,4\n", "2", [3, 4], "line 2 ('Ada,-')."),
        ("Cores\nNd\n3\n4\n", "1", [3, 4], "'Cores'"),
        ("1,4\n1,5\n", "1", [1, 1], "'1,4' were read as two columns"),
        ("1 400\n1 500\n", "1", [1, 1], "'1 400' were read as two columns"),
        ("1,4\n1,4\n", "2", [4, 4], ""),
        ("1,4.5\n1,4.5\n", "1", [1, 1], ""),
        ("Residuals\nerror\n3\n4\n", "1", [3, 4], "'Residuals'"),
        ("kg\n3\n4\n5\n12\n", "kg", [3, 4, 5, 12], "equals the sum"),
        ("kg\n1\n0\n1\n2\n", "kg", [1, 0, 1, 2], ""),
        ("a,kg\nx,3\n# old,9\ny,4\n", "kg", [3, 9, 4], "started with #"),
        ("0\n3\n4\n", "1", [0, 3, 4], "may be a header"),
    ],
)
def test_rows_are_accounted_for(read_file, text, column, values, note):
    found = read_file(text, column, weights=False)
    assert found.values.tolist() == values
    assert note in found.notes if note else not found.notes


@pytest.mark.parametrize(
    "cells",
    [
        ['"2,959.35"', "747.5", '"1,000,000"', '"1,200"'],
        ["2.959,35", "747,5", "1.000.000", "1.200"],
        ["2 959,35", "747,5", "1 000 000", "1 200"],
        ["2\u202f959,35", "747,5", "1\u00a0000\u00a0000", "1200"],
        ["2’959.35", "747.5", "1'000'000", "1'200"],
        ['"2,959.35"', "７４７．５", '"10,00,000"', "1.2e3"],
    ],
)
@pytest.mark.parametrize("form", ["{}", "a;{}", "a\t{}"])
@pytest.mark.parametrize("header", [["kg"], []])
def test_thousands(read_file, cells, form, header):
    text = "\n".join(map(form.format, header + cells))
    assert read_file(text).values == approx([2959.35, 747.5, 1e6, 1200], rel=1e-15)


@pytest.mark.parametrize("text", ['x,n\n0,"5,100"\n1,550\n', "x;n\n0;5.100\n1;550\n"])
def test_a_mark_that_reads_both_ways_is_asked_about(read_file, text):
    with pytest.raises(DataError, match="--decimal"):
        read_file(text, "n")
    assert read_file(text, "n", decimal="," if ";" in text else ".").values.tolist() == [5100, 550]
    counted = read_file(text, "x", weights="n")
    assert (counted.weights.tolist(), "thousands" in counted.notes) == ([5100, 550], True)
    assert read_file(text, "x", weights=False).values.tolist() == [0, 1]


def test_other_columns_settle_the_mark(read_file):
    found = read_file("x;n\n0,5;5.100\n1,5;550\n", "n")
    assert (found.values.tolist(), "thousands" in found.notes) == ([5100, 550], True)


def test_a_mark_may_first_appear_in_a_later_block(read_file):
    assert read_file("a;x\n" + "a;1\n" * 300_000 + "a;2,5\n").values[-2:].tolist() == [1, 2.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mass\n747.84 kg\n12 g\n", "unit 'kg'"),
        ("747.84 kg\n12 kg\n", "unit 'kg'"),
        ("id,mass\na,747.84 kg\nb,12 kg\n", "unit 'kg'"),
        ("id,pay\na,$12\nb,$13\n", r"unit '\$'"),
        ("day\n2024-01-31\n2024-02-01\n", "date"),
        ("x\n1.5\n2.25\n0x10\n", "'0x10' in row 3"),
        ("x\n1\n2\n0X10\n", "'0X10' in row 3"),
        ("x\n1.5\nTrue\n", "'True' in row 2"),
        ("S1,1\n\nid,kg\nS2,2\nS3,3\n", "'kg' in row 2"),
        ("x\n1.5\n10²\n", "'10²' in row 2"),
        ("a;x\na;1,5\na;2,25\na;1.234\n", "'1.234', in row 3"),
        ("a;x\na;1,5\na;2,25\na;1.5\n", "one decimal mark"),
        ("id,kg\na,1,5\nb,2,5\n", "2 names"),
        ('{"x":[1,2,3]}', "JSON"),
    ],
)
def test_a_refusal_names_the_cause(read_file, text, message):
    with pytest.raises(DataError, match=message):
        read_file(text)


def test_columns_that_are_left_out_are_named(read_file):
    found = read_file("x,ok,dose,\n1,True,5 mg,7\n2,False,6 mg,8\n")
    assert found.columns == ("x",)
    assert all(words in found.notes for words in ("'ok' (true", "unit 'mg'", "4 (no name)"))


@pytest.mark.parametrize(
    "rows",
    [
        "N,a,3.5 Subtotal,,3.5 S,b,4.5 S,c,1.5",
        "Total,,9.5 N,a,3.5 S,b,4.5 S,c,1.5",
        "N,a,3.5 N,b,1.25 N,Total,4.75 S,c,4.5 S,d,2.5",
        "N,a,3.5 N,b,1.25 N-total,,4.75 S,c,4.5 S,d,2.5 S-total,,7 Total,,11.75",
    ],
)
def test_a_total_among_the_rows_is_refused(tmp_path, rows):
    (path := tmp_path / "a.csv").write_text("\n".join(["area,shop,kg", *rows.split()]))
    with pytest.raises(mt.DataError, match="seems to sum other rows"):
        mt.fit("gaussian", path)


def test_totals_may_be_a_group_of_their_own(tmp_path):
    (path := tmp_path / "a.csv").write_text("area,kg\nTotal,9.5\nN,3.5\nTotal,8.5\nN,2.5\n")
    assert mt.fit_many("gaussian", path, by="area").params["mean"].tolist() == [3, 9]
