"""show, classify and sample, on each kind of saved file."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import momentry as mt

EARLIER = Path(__file__).parents[1] / "report"
PAIR = "mixture(product(gaussian, categorical), k=2)"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, side = np.random.default_rng(0), np.arange(40) % 2
    years = rng.uniform(0.5, 4, 40).round(2)
    columns = {
        "who": [f"p{i}" for i in range(40)],
        "size": (rng.normal(size=40) + 5 + 20 * side).round(3),
        "kind": np.where(side, "=b", "a, c"),
        "years": years,
        "claims": rng.poisson(years * (2 + 30 * side)),
        "failed": (np.arange(40) % 5 > 0) * 1,
    }
    pd.DataFrame(columns).to_csv("data.csv", index=False)


def saved(cli, spec, *flags):
    done = cli("fit", spec, "data.csv", *flags, "-o", "fit.json")
    assert done.code == 0, done.err
    return done


def rows_of(done):
    assert done.code == 0, done.err
    return list(csv.reader(io.StringIO(done.out, newline="")))


def refused(done, words):
    assert (done.code, done.out) == (2, "") and words in done.err, done.err


def test_show_says_what_fit_said(cli):
    asked = "--quantile", 0.99, "--tail-mean", 0.9, "--limited-mean", 20
    first = saved(cli, "weibull", "--column", "size", "--event", "failed", *asked)
    again = cli("show", "fit.json", *asked, "--plot", "fit.png", "--report", "fit.html")
    assert (again.out, again.err) == (first.out, first.err)
    assert Path("fit.png").read_bytes().startswith(b"\x89PNG")
    assert "mean above the 0.9 quantile" in Path("fit.html").read_text()


def test_the_means_of_an_exponential(cli):
    saved(cli, "exponential", "--column", "years")
    found = cli("show", "fit.json", "--tail-mean", 0.5, "--limited-mean", 1, "--json").json
    scale, (tail,), (limited,) = (
        found["params"]["scale"],
        *map(found.get, ["tail_means", "limited_means"]),
    )
    assert tail["low"] < tail["estimate"] == approx(scale * (1 + np.log(2)))
    assert limited["high"] > limited["estimate"] == approx(-scale * np.expm1(-1 / scale))
    refused(cli("show", "fit.json", "--tail-mean", 99), "from 0 to below 1")


def test_a_tail_with_no_mean_says_so(cli):
    saved(cli, "pareto(shape=0.9)", "--column", "size")
    assert "inf (the fitted tail is too heavy" in cli("show", "fit.json", "--tail-mean", 0.9).out


def test_a_ranking_is_saved_and_its_winner_is_used(cli):
    specs, asked = ("gamma", "mixture(gaussian, k=2)"), ("--quantile", 0.25, "--all")
    first = cli("select", "data.csv", *specs, "--column", "size", "-o", "ranking.json", *asked)
    assert first.code == 0 and cli("show", "ranking.json", *asked).out == first.out
    assert [row[1] for row in rows_of(cli("classify", "ranking.json", "data.csv"))[1:]] == [
        "1",
        "2",
    ] * 20


def test_classify_writes_what_fit_wrote(cli):
    flags = "--column", "size", "--column", "kind", "--id", "who"
    saved(cli, PAIR, *flags, "--classes", "first.csv")
    pd.read_csv("data.csv").iloc[:, ::-1].to_csv("reordered.csv", index=False)
    assert (
        cli("classify", "fit.json", "reordered.csv", "--classes", "again.csv", "--id", "who").code
        == 0
    )
    again = pd.read_csv("again.csv", dtype=str).drop(columns="log_density")
    assert again.equals(pd.read_csv("first.csv", dtype=str))


def test_new_rows_may_be_few_or_incomplete(cli):
    saved(cli, PAIR, "--column", "size", "--column", "kind")
    Path("new.csv").write_text("kind,size\n=b,\n,4\n,\n=b,25\n")
    assert [row[1] for row in rows_of(cli("classify", "fit.json", "new.csv"))[1:]] == [
        "2",
        "1",
        "",
        "2",
    ]
    Path("new.csv").write_text("kind,size\nother,4\n")
    refused(cli("classify", "fit.json", "new.csv"), "'other' in row 1")
    Path("new.csv").write_text("kind,length\n=b,4\n")
    refused(cli("classify", "fit.json", "new.csv"), "no column 'size'")


def test_columns_are_never_matched_wrongly(cli):
    saved(cli, "mixture(gaussian, k=2)", "--column", "size", "--column", "years")
    plain = cli("classify", "fit.json", "data.csv")
    swapped = cli("classify", "fit.json", "data.csv", "--column", "years", "--column", "size")
    assert rows_of(swapped) == rows_of(plain)
    refused(cli("classify", "fit.json", "data.csv", "--column", "size"), "of 2 columns")
    pd.read_csv("data.csv")["size"].to_csv("bare.csv", header=False, index=False)
    assert cli("fit", "mixture(gaussian, k=2)", "bare.csv", "-o", "bare.json").code == 0
    Path("new.csv").write_text("number,size\n5,25\n25,5\n")
    found = rows_of(cli("classify", "bare.json", "new.csv", "--id", "number"))
    assert [row[:2] for row in found[1:]] == [["5", "2"], ["25", "1"]]


def test_classes_allow_for_the_exposure(cli):
    saved(
        cli,
        "mixture(poisson, k=2)",
        "--column",
        "claims",
        "--exposure",
        "years",
        "--classes",
        "first.csv",
    )
    assert pd.read_csv("first.csv")["class"].tolist() == [1, 2] * 20
    Path("new.csv").write_text("claims,years\n10,5\n10,0.3\n10,1\n")
    refused(cli("classify", "fit.json", "new.csv"), "--exposure")
    found = np.array(
        rows_of(cli("classify", "fit.json", "new.csv", "--exposure", "years"))[1:], float
    )
    p = mt.load("fit.json").params
    terms = [
        p[f"weight_{c}"] * stats.poisson.pmf(10, p[f"rate_{c}"] * np.array([5, 0.3, 1]))
        for c in "12"
    ]
    assert found[:, 3] == approx(terms[0] / sum(terms))


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("size,failed\n5,0\n5,1\n", ["--event", "failed"]),
        ("from,to\n5,\n5,5\n", ["--low", "from", "--high", "to", "--censored"]),
        ("size\n>5\n5\n", []),
    ],
)
def test_a_censored_row_is_judged_by_its_tail(cli, text, flags):
    saved(cli, "mixture(gaussian, k=2)", "--column", "size")
    Path("new.csv").write_text(text)
    found = np.array(rows_of(cli("classify", "fit.json", "new.csv", *flags))[1:], float)
    terms = [w * part.to_scipy().sf(5) for w, part in mt.load("fit.json").distribution.components]
    assert found[:, 3] == approx([terms[0] / sum(terms), 1])


def test_a_known_parameter_may_be_one_number_for_the_new_rows(cli):
    trials = np.arange(40) + 20
    hits = np.random.default_rng(0).binomial(trials, [0.2, 0.7] * 20)
    mt.save(fit := mt.fit("mixture(binomial, k=2)", hits, known={"trials": trials}), "fit.json")
    Path("new.csv").write_text("hits\n1\n4\n9\n11\n")
    done = cli("classify", "fit.json", "new.csv", "--known", "trials=10")
    terms = [fit.params[f"weight_{c}"] * stats.binom.pmf(4, 10, fit.params[f"p_{c}"]) for c in "12"]
    assert float(rows_of(done)[2][3]) == approx(terms[0] / sum(terms))
    assert rows_of(done)[4][1] == "" and "impossible under the fit" in done.err


def test_sample_has_the_columns_and_the_labels_of_the_data(cli):
    saved(cli, PAIR, "--column", "size", "--column", "kind")
    header, *rows = rows_of(cli("sample", "fit.json", "-n", 300, "--seed", 1))
    assert header == ["size", "kind"] and len(rows) == 300
    assert {(float(size) > 15, kind) for size, kind in rows} == {(True, "'=b"), (False, "a, c")}
    for name, read in {"draws.csv": pd.read_csv, "draws.parquet": pd.read_parquet}.items():
        assert cli("sample", "fit.json", "-n", 300, "--seed", 1, "-o", name).out == ""
        assert read(name)["size"].tolist() == approx([float(size) for size, _ in rows])
    assert len(cli("sample", "fit.json", "-n", 2, "--json").json["sample"]) == 2


def test_sample_says_that_it_is_per_unit_of_exposure(cli):
    saved(cli, "poisson", "--column", "claims", "--exposure", "years")
    assert "exposure" in cli("sample", "fit.json", "-n", 1).err


def test_a_table_of_groups(cli):
    first = saved(cli, "gaussian", "--column", "size", "--by", "kind")
    assert cli("show", "fit.json", "--table", "table.csv").out == first.out
    assert len(pd.read_csv("table.csv")) == 2
    refused(cli("sample", "fit.json"), "--group")
    refused(cli("sample", "fit.json", "--group", "b"), "'=b'")
    refused(cli("show", "fit.json", "--quantile", 0.5), "--quantile needs one saved fit")
    draws = np.array(rows_of(cli("sample", "fit.json", "--group", "=b", "--seed", 0))[1:], float)
    assert draws.mean() == approx(25, abs=1)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_files_of_earlier_formats(cli, version):
    fit, count = (EARLIER / f"format_{version}" / f"{kind}.json" for kind in ("fit", "count"))
    (found,) = cli("show", fit, "--quantile", 0.9, "--json").json["quantiles"]
    assert found["low"] < found["estimate"] < found["high"]
    assert cli("sample", fit, "-n", 5, "-o", "draws.csv").code == 0
    assert len(rows_of(cli("classify", fit, "draws.csv", "--column", 1))) == 6
    assert cli("show", count).out == f"{mt.load(count)}\n"
    refused(cli("sample", count), "holds a count, and no fit")
    refused(cli("show", count, "--plot", "count.png"), "count of moments")


def test_files_that_hold_no_fit(cli):
    assert "observations with mean" in cli("show", EARLIER / "format_3/sketch.json").out
    Path("printed.json").write_text(saved(cli, "gaussian", "--column", "size", "--json").out)
    refused(cli("show", "printed.json"), "save with -o")
    refused(cli("classify", "data.csv", "fit.json"), "data.csv")
    refused(cli("sample", "absent.json"), "cannot read absent.json")


@pytest.mark.parametrize(
    "arguments",
    [
        ("show", "fit.json", "--report", "fit.json"),
        ("show", "fit.json", "--plot", "./fit.json"),
        ("classify", "fit.json", "data.csv", "--classes", "fit.json"),
        ("classify", "fit.json", "data.csv", "--probabilities", "data.csv"),
        ("sample", "fit.json", "-o", "fit.json"),
    ],
)
def test_no_input_is_overwritten(cli, arguments):
    saved(cli, "gaussian", "--column", "size")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    refused(cli(*arguments), "is an input")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
