"""``--classes``: one line for each of the user's rows."""

import csv

import numpy as np
import pytest

from momentry.reading import text

PAIR = "mixture(product(gaussian, categorical), k=2)"
NAMES = ["=A1", "007", "-3", 'a "b", c', "@x", *(f"p{i}" for i in range(55))]


def lines_of(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.fixture
def people(tmp_path):
    """Even rows are near 0 and odd ones near 20. Row 5 lacks a size, and row 6 everything."""
    sizes = (np.random.default_rng(0).normal(size=60) + [0, 20] * 30).tolist()
    rows = [[name, x, "ab"[i % 2]] for i, (name, x) in enumerate(zip(NAMES, sizes, strict=True))]
    rows[5][1], rows[6][1:] = "", ["NA", ""]
    with open(tmp_path / "people.csv", "w", newline="") as file:
        csv.writer(file).writerows([["who", "size", "kind"], *rows])
    return tmp_path / "people.csv"


@pytest.mark.parametrize(("missing", "left_out"), [("drop", [5, 6]), ("keep", [6])])
def test_classes_stand_beside_their_rows(cli, people, tmp_path, missing, left_out):
    out = tmp_path / "classes.csv"
    assert cli("fit", PAIR, people, "--missing", missing, "--classes", out, "--id", "who").code == 0
    header, *lines = lines_of(out)
    assert header == ["who", "class", "uncertainty", "probability_1", "probability_2"]
    assert [line[0] for line in lines] == ["'=A1", "007", "-3", 'a "b", c', "'@x", *NAMES[5:]]
    assert [line[1] for line in lines] == ["" if i in left_out else "12"[i % 2] for i in range(60)]
    assert float(lines[0][2]) == float(lines[0][4]) == pytest.approx(0)


@pytest.mark.parametrize("blank", ["", ","])
def test_rows_of_empty_cells_keep_their_places(cli, tmp_path, monkeypatch, blank):
    monkeypatch.setattr(text, "_BLOCK_BYTES", 64)
    counts = [None if 40 <= i < 140 or i % 7 == 3 else [1, 30][i % 2] + i % 3 for i in range(200)]
    rows = [blank if x is None else f"{x}{blank}{'a' * len(blank)}" for x in counts]
    (tmp_path / "in.csv").write_text(
        "\n".join([f"x{blank}{'y' * len(blank)}", *rows, blank]) + "\n"
    )
    done = cli(
        "fit", "mixture(poisson, k=2)", tmp_path / "in.csv", "--classes", tmp_path / "out.csv"
    )
    assert done.code == 0, done.err
    expected = [[str(i + 1), "" if x is None else "12"[i % 2]] for i, x in enumerate(counts)]
    assert [line[:2] for line in lines_of(tmp_path / "out.csv")[1:]] == expected[:-1]


def test_the_table_and_the_page_go_by_column_and_label(cli, people, tmp_path):
    page = tmp_path / "page.html"
    found = cli("fit", PAIR, people, "--id", "who", "--json", "--report", page).json["table"]
    (cell,) = (c for c in found if (c["column"], c["label"], c["class"]) == ("kind", "b", 2))
    assert cell["estimate"] == 1
    assert "<td>size: mean</td>" in page.read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--id", "whom"], "no column 'whom'"), (["--low", "size", "--high", "size"], "and not bins")],
)
def test_a_refusal_writes_nothing(cli, people, tmp_path, flags, message):
    done = cli("fit", "gaussian", people, "--classes", tmp_path / "out.csv", *flags)
    assert (done.code, message in done.err) == (2, True)
    assert not (tmp_path / "out.csv").exists()
