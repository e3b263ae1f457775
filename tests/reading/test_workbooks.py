import io
import math
import re
import zipfile
from datetime import date, timedelta

import openpyxl
import pandas as pd
import pytest
import xlsxwriter
import xlwt
from odf import table as odf_table
from odf.opendocument import OpenDocumentSpreadsheet
from odf.text import P
from python_calamine import CalamineWorkbook

import momentry as mt
from momentry import DataError
from momentry.reading.sheet_repairs import repaired

ROWS = [["x", "note"], *([i + 0.125] + ["checked"] * (i % 7 == 3) for i in range(1000))]


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def edited(content, change):
    """The workbook with the XML of its sheet of data changed."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            part = old.read(name)
            new.writestr(name, change(part) if name.endswith("sheet2.xml") else part)
    return file.getvalue()


@pytest.mark.parametrize("tag", [b'<dimension ref="A1:A101"/>', b'<dimension ref="A1"/>', b""])
def test_the_size_tag_is_not_trusted(read_file, tag):
    whole = workbook(data=ROWS)
    content = edited(whole, lambda xml: re.sub(b"<dimension[^>]*>", tag, xml))
    assert read_file(content).values.tolist() == [row[0] for row in ROWS[1:]]


@pytest.mark.parametrize(
    "damage",
    [
        lambda book: edited(book, lambda xml: xml[: len(xml) // 2]),
        lambda book: edited(book, lambda xml: xml[: xml.index(b'<row r="500"')]),
        lambda book: edited(book, lambda xml: xml.replace(b'<row r="500"', b'<row r="500')),
        lambda book: edited(book, lambda xml: b"not XML"),
        lambda book: book[: len(book) // 2],
        lambda book: b"\xd0\xcf\x11\xe0" + bytes(len(book)),
    ],
)
def test_damage_is_one_message(read_file, damage):
    with pytest.raises(DataError, match=r"cannot read .*(damaged|empty)"):
        read_file(damage(workbook(data=ROWS)))


def written(fill):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        fill(book.add_worksheet())
    return file.getvalue()


@pytest.mark.parametrize("place", ["XFD5000", "Z1048576", "XFD1048576"])
@pytest.mark.parametrize("stray", [" ", "checked"])
def test_a_stray_cell_takes_no_room(read_file, place, stray):
    def fill(sheet):
        sheet.write_column("B3", ["x", *range(100)])
        sheet.write(place, stray)

    book = written(fill)
    assert read_file(book).values.tolist() == list(range(100))
    compact = CalamineWorkbook.from_filelike(repaired(zipfile.ZipFile(io.BytesIO(book)))[0])
    assert math.prod(compact.get_sheet_by_index(0, load_merged_cells=False).end) < 10**5


def test_a_formula_that_was_never_calculated_is_missing(read_file):
    def fill(sheet):
        sheet.write_column("A1", ["x", 0, 2, "=A3*2", 5])
        sheet.write_formula("A6", "=A5+1", None, 6)

    found = read_file(written(fill))
    assert (found.values.tolist(), "never calculated" in found.notes) == ([0, 2, 5, 6], True)
    with pytest.raises(DataError, match="never calculated"):
        read_file(written(lambda sheet: sheet.write_column("A1", ["x", "=1+1", "=2+2"])))
    with pytest.raises(DataError, match="never calculated"):
        read_file(written(lambda sheet: sheet.write_array_formula("A1:A3", "{=ROW(1:3)}")))


def test_a_formula_that_gave_zero_is_zero(read_file):
    formula = b'<c r="A3"><f>A2-1</f><v>0</v></c>'
    book = written(lambda sheet: sheet.write_column("A1", ["x", 1, "=A2-1", 4]))
    with (
        zipfile.ZipFile(io.BytesIO(book)) as old,
        zipfile.ZipFile(file := io.BytesIO(), "w") as new,
    ):
        assert formula in old.read("xl/worksheets/sheet1.xml")
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b' fullCalcOnLoad="1"', b""))
    assert read_file(file.getvalue()).values.tolist() == [1, 0, 4]


def test_a_merged_label_is_on_each_of_its_rows(tmp_path):
    def fill(sheet):
        sheet.merge_range("A1:B1", "Yields")
        sheet.write_row("A2", ["plot", "kg"])
        sheet.write_column("B3", [1] * 20 + [2] * 20 + [6] * 20)
        for first, label in zip((2, 22, 42), "abc", strict=True):
            sheet.merge_range(first, 0, first + 19, 0, label)

    (path := tmp_path / "a.xlsx").write_bytes(written(fill))
    fits = mt.fit_many("poisson", path, by="plot")
    assert (fits.n.tolist(), fits.mean.round(6).tolist()) == ([20] * 3, [1, 2, 6])


def test_so_is_one_in_an_opendocument_sheet(tmp_path):
    def row(*cells, **attributes):
        sheet.addElement(made := odf_table.TableRow(**attributes))
        for cell in (odf_table.TableCell(numbercolumnsrepeated=2), *cells):
            made.addElement(cell)

    def cell(value, **attributes):
        kind = {"valuetype": "string"} if isinstance(value, str) else {"valuetype": "float"}
        number = {} if isinstance(value, str) else {"value": value}
        (made := odf_table.TableCell(**kind, **number, **attributes)).addElement(P(text=str(value)))
        return made

    book = OpenDocumentSpreadsheet()
    book.spreadsheet.addElement(sheet := odf_table.Table(name="yields"))
    row(numberrowsrepeated=3)
    row(cell("plot"), cell("kg"))
    for label, first, rest in [("a", 1, 5), ("b", 2, 10)]:
        row(cell(label, numberrowsspanned=4), cell(first))
        row(odf_table.CoveredTableCell(), cell(rest), numberrowsrepeated=3)
    book.save(str(path := tmp_path / "a.ods"))
    fits = mt.fit_many("poisson", path, by="plot")
    assert (fits.n.tolist(), fits.mean.round(6).tolist()) == ([4, 4], [4, 8])


def test_a_decimal_mark_is_for_text_alone(read_file):
    book = workbook(data=[["x"], [1.125], [2.5], ["3,5"], ["1.250"]])
    assert read_file(book, decimal=",").values.tolist() == [1.125, 2.5, 3.5, 1250]
    assert read_file(workbook(data=ROWS), decimal=",").values[:2].tolist() == [0.125, 1.125]


def test_the_options_of_layout_count_a_sheets_rows(read_file):
    found = read_file(workbook(data=[[], [9], [2024], [1], [2]]), skip=2, header=True)
    assert (found.columns, found.values.tolist()) == (("2024",), [1, 2])


def test_a_truth_value_among_numbers_is_refused(read_file):
    with pytest.raises(DataError, match="'True' in row 2"):
        read_file(workbook(data=[["x"], [1.5], [True], [2.5]]))


def test_old_excel_and_opendocument_files(read_file):
    old, xls, ods = xlwt.Workbook(), io.BytesIO(), io.BytesIO()
    sheet = old.add_sheet("data")
    for i, cell in enumerate(["x", 1.5, 2, 3]):
        sheet.write(i, 0, cell)
    old.save(xls)
    pd.DataFrame({"x": [1.5, 2, 3]}).to_excel(ods, engine="odf")
    for file in (xls, ods):
        assert read_file(file.getvalue()).values.tolist() == [1.5, 2, 3]


def test_the_sheet_with_the_data_is_found(read_file):
    content = workbook(about=[["Read me"]], a=[["x"], [0], [0]], b=[["y"], [1], [2]])
    found = read_file(content, "y")
    assert (found.values.tolist(), "not 'about', 'a'" in found.notes) == ([1, 2], True)
    assert read_file(content, sheet="A").values.tolist() == [0, 0]
    for sheet in (None, "c"):
        with pytest.raises(DataError, match="'a', 'b'; choose one with --sheet"):
            read_file(content, sheet=sheet)


def test_cells_keep_their_types(read_file):
    rows = [
        ["text", "number", "flag", "wait", "day"],
        ["1,5", 1.234, True, timedelta(hours=30), date(2024, 1, 2)],
        ["2,5", 550, False, timedelta(seconds=1.5), date(2024, 1, 3)],
    ]
    content = workbook(data=rows)
    found = read_file(content, *rows[0][:4])
    assert found.values.tolist() == [[1.5, 1.234, 1, 108_000], [2.5, 550, 0, 1.5]]
    with pytest.raises(DataError, match="It is a date"):
        read_file(content, "day")


@pytest.mark.parametrize("width", [1, 2])
def test_error_cells_are_counted(read_file, width):
    found = read_file(workbook(data=[[c] * width for c in ("x", 1, "#DIV/0!", 2, "#N/A")]))
    assert len(found.values) == 2
    assert re.match("2 (of the 4 )?rows", found.notes)
    assert "error" in found.notes


def test_an_error_in_the_first_row_is_reported(read_file):
    found = read_file(workbook(data=[[], ["#DIV/0!"], [1], [2]]))
    assert (found.values.tolist(), "1 of the 3 rows" in found.notes) == ([1, 2], True)
