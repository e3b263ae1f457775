"""What the printed table, the report and a notebook say."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import momentry as mt

MARKUP = "<i>$x$</i>"


def words(page):
    return html.unescape(re.sub(r"<[^>]*>", " ", page.partition("<body>")[2]))


@pytest.fixture(scope="module")
def people():
    rows = np.random.default_rng(0).normal(size=(60, 3)) + 9 * (np.arange(60) % 2)[:, None]
    return pd.DataFrame(rows, columns=["height", "weight", MARKUP])


def test_numbers_go_by_their_columns(people):
    text = repr(mt.fit("mixture(gaussian, k=2)", people))
    assert "covariance_1[height,weight]" in text and f"mean_2[{MARKUP}]" in text
    assert not re.search(r"\[\d", text)
    assert "mean_2 (weight)" in repr(mt.fit("product(gaussian)", people))
    groups = mt.fit_many("gaussian", people, columns=["height", "weight"], by=np.arange(60) % 2)
    assert "covariance[height,weight]_stderr" in groups.text() and "[0" not in groups.text()


def test_the_report_says_what_was_fitted_to_what(cli, tmp_path):
    hours = np.random.default_rng(0).weibull(2, 17) * 100
    rows = {"hours": hours.clip(None, 120), "failed": hours < 120, "w": 1410.99999427795 / 17}
    pd.DataFrame(rows).to_csv(path := tmp_path / "units.csv", index=False)
    flags = ["--event", "failed", "--weights", "w", "--quantile", 0.1]
    done = cli("fit", "weibull", path, *flags, "--report", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    headings = ["The model", "The data", "Estimates", "The picture", "What is doubtful"]
    assert re.findall("<h2>(.*?)</h2>", page)[:5] == headings
    for phrase in [
        "one member of the weibull family",
        "by maximum likelihood",
        "1,411 observations",
        "From the column 'hours'",
        "known only to lie above",
        "0.1 quantile",
        "The weights are not whole numbers",
        "against the model: p",
    ]:
        assert phrase in words(page)
    assert "1,411 observations" in done.out
    assert not re.search(r"if finite|level distance|\.\d{8}", words(page).partition("How this")[0])


def test_large_counts_are_written_in_full():
    fit = mt.fit("exponential", [1, 2, 3], event=[1, 0, 1], weights=[5, 1_234_567, 9])
    assert "1,234,581 observations, 1,234,567 of them censored" in repr(fit)


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("genpareto", "generalized_pareto"),
        ("genextreme", "gev"),
        ("invgamma", 'scipy("invgamma")'),
        ("weibull_max", 'scipy("weibull_max")'),
        ("gama", "gamma"),
    ],
)
def test_the_advice_on_a_name_is_the_family_meant(name, meant):
    with pytest.raises(mt.FamilyError, match=re.escape(f"did you mean '{meant}'?")):
        mt.family(name)
    assert mt.family(meant).size


def test_a_truncation_that_leaves_nothing_out(cli, tmp_path):
    (path := tmp_path / "x.csv").write_text("shop,visits\na,1\na,2\na,1\nb,4\nb,1\nb,3\n")
    for more in (["--column", "visits"], ["--by", "shop"]):
        idle, real = (
            cli("fit", "poisson", path, *more, "--truncated", end) for end in ("0:", "1:")
        )
        assert "--truncated 1:" in idle.err and "truncated" not in idle.out
        assert "leaves nothing out" not in real.err
    x = [1.5, 2, 4, 7]
    assert "leaves nothing out" in mt.fit("gamma", x, truncated=(0, None)).warnings[0]
    assert "truncated" in repr(mt.fit("gaussian", x, truncated=(0, None)))


def test_the_differences_from_r_are_stated():
    x = np.random.default_rng(0).lognormal(size=30)
    fit = mt.fit("lognormal", x, refine=False)
    assert list(fit.params.values()) == approx([np.log(x).mean(), np.log(x).std()])
    assert "fitted by moments of log X" in repr(fit)
    fit = mt.fit("lognormal", x)
    assert np.prod(fit.intervals(method="wald")["sigma"]) == approx(fit.params["sigma"] ** 2)
    page = (Path(__file__).parents[2] / "docs/switching.md").read_text()
    assert re.search(r"`confint\(f\)` \| The estimate ±.*not symmetric", page)
    assert re.search(r'"mme"` for `lnorm`.*log X', page)


def test_results_show_as_html_and_keep_text_as_text(people):
    results = [
        mt.fit("gaussian", people),
        mt.select(["gaussian", "logistic"], people[[MARKUP]]),
        mt.fit_many("gaussian", people),
    ]
    for page in (result._repr_html_() for result in results):
        assert "<table>" in page and "mathjax_ignore" in page
        assert html.escape(MARKUP) in page and MARKUP not in page
    assert "<strong>poisson: N = 1 moment determines it" in mt.moment_count("poisson")._repr_html_()
