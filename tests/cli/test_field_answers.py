"""What actuaries, traders, hydrologists and meta-analysts ask of a fit."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import momentry as mt
from drawings import drawn, parts
from momentry.report.studies import prediction_interval

STUDIES = "study,effect,se\nAda,0.1,0.1\nBo,0.9,0.2\nCy,0.35,0.15\nDi,-0.2,0.25\nEd,0.6,0.1\n"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(**columns):
    pd.DataFrame(columns).to_csv("data.csv", index=False)


@pytest.mark.parametrize("q", [1e-12, 0.01, 0.7, 1])
def test_the_lower_tail_mean(q):
    x = stats.t.ppf(min(q, 1 - 1e-15), 4)
    member = mt.distribution("student_t", {"df": 4, "location": 2, "scale": 3})
    assert member.tail_mean(q, lower=True) == approx(2 - (4 + x**2) * stats.t.pdf(x, 4) / q)


def test_an_atom_counts_in_part_in_the_lower_tail():
    # Half the mass lies at 0, and the next tenth at 1.
    counts = mt.distribution("poisson", {"rate": np.log(2)})
    assert counts.tail_mean([0.2, 0.6], lower=True) == approx([0, 1 / 6])


def test_the_shortfall_of_returns(cli):
    write(change=(x := np.random.default_rng(0).normal(0.001, 0.02, 300)))
    (found,) = cli("fit", "gaussian", "data.csv", "--lower-tail-mean", 0.05, "--json").json[
        "lower_tail_means"
    ]
    expected = x.mean() - x.std() * stats.norm.pdf(stats.norm.ppf(0.05)) / 0.05
    assert found["low"] < found["estimate"] == approx(expected)


@pytest.mark.parametrize("deductible", [3, 1000])
def test_answers_for_the_losses_over_a_deductible(cli, deductible):
    """At 1000 the share that was seen is far below the precision of 1."""
    write(loss=deductible + (excess := np.random.default_rng(0).exponential(5, 200)))
    asked = "--quantile", 0.9, "--tail-mean", 0.9, "--limited-mean", deductible + 4
    done = cli("fit", "exponential", "data.csv", "--truncated", f"{deductible}:", *asked, "--json")
    scale = excess.mean()
    for name, factor in [
        ("quantiles", np.log(10)),
        ("tail_means", 1 + np.log(10)),
        ("limited_means", -np.expm1(-4 / scale)),
    ]:
        (found,) = done.json[f"{name}_over_threshold"]
        assert found["estimate"] - deductible == approx(scale * factor, rel=1e-4)
        assert found["low"] < found["estimate"] < found["high"]


def test_only_a_law_of_maxima_has_return_periods(cli):
    write(peak=np.random.default_rng(0).gumbel(50, 5, 300))
    for family, is_told in [("gumbel", True), ("gaussian", False)]:
        done = cli("fit", family, "data.csv", "--quantile", 0.99)
        assert (done.code, "(return period 100)" in done.out) == (0, is_told)


def test_a_meta_analysis(cli):
    Path("data.csv").write_text(STUDIES)
    flags = "--errors", "se", "--id", "study", "-o", "fit.json", "--json"
    found = cli("fit", "gaussian", "data.csv", *flags).json
    variance, between = found["params"]["variance"], found["heterogeneity"]
    frame = pd.read_csv("data.csv")
    x, w = frame.effect, frame.se**-2
    assert between["statistic"] == approx(w @ x**2 - (w @ x) ** 2 / w.sum())
    assert between["p_value"] == approx(stats.chi2.sf(between["statistic"], 4))
    assert between["i_squared"] == approx(1 / (1 + 4 / (w.sum() - w @ w / w.sum()) / variance))
    fit = mt.load("fit.json")
    assert "prediction interval" in repr(fit)
    labels = [label.get_text() for label in drawn(fit).get_yticklabels()]
    assert labels == ["Di", "Ada", "Cy", "Ed", "Bo", "mean"]


def test_a_prediction_from_exact_studies_is_students():
    x = 1e4 + np.array([0.1, 0.9, 0.35, -0.2, 0.6])
    expected = stats.t.interval(0.95, 4, x.mean(), x.std(ddof=1) * np.sqrt(1 + 1 / 5))
    assert prediction_interval(x, np.full(5, 1e-6), np.ones(5)) == approx(expected, abs=1e-3)


def test_a_prediction_allows_for_studies_that_agree_by_chance():
    """With the fitted variance and t on 3 df, 87% of new values would lie inside."""
    errors, spread = np.array([0.1, 0.2, 0.15, 0.25, 0.1]), 0.15
    samples = np.random.default_rng(0).normal(0, np.hypot(errors, spread), (100, 5))
    ends = [prediction_interval(x, errors, np.ones(5)) for x in samples]
    assert 0.92 < np.diff(stats.norm.cdf(ends, 0, spread)).mean() < 0.98


def test_studies_that_agree_have_no_heterogeneity():
    fit = mt.fit("gaussian", [0.1, 0.12, 0.08], errors=[0.1, 0.2, 0.1])
    assert "I² 0%" in repr(fit)
    assert "I²" not in repr(mt.fit("gaussian", [0.1, 0.9], errors=0.1))


def test_new_rows_get_their_log_density(cli):
    x = np.random.default_rng(0).normal(size=(80, 2)) + np.tile([[0], [9]], (40, 1))
    write(a=x[:, 0], b=x[:, 1])
    cli("fit", "mixture(gaussian, k=2)", "data.csv", "-o", "fit.json")
    write(a=[0, 40, 9], b=[0, -40, None])
    found = pd.read_csv(io.StringIO(cli("classify", "fit.json", "data.csv").out)).log_density
    rows = [[0, 0], [40, -40], [9, np.nan]]
    assert found.tolist() == approx(mt.load("fit.json").distribution.logpdf(rows))
    assert found[1] < -1000 < -5 < found[0]


def test_a_ranking_marks_its_averaged_quantile():
    ranking = mt.select(["lognormal", "gamma"], np.random.default_rng(0).gamma(5, size=300))
    (mark,) = parts(ranking.plot(quantiles=0.05).axes[0], "quantile")
    x, low, high = ranking.quantile(0.05)
    assert mark.get_xdata() == approx([low, x, high])


def test_a_saved_table_says_that_its_intervals_are_walds():
    write(kind=["a", "b"] * 5, x=np.random.default_rng(0).normal(size=10))
    mt.save(fits := mt.fit_many("gaussian", Path("data.csv"), by="kind"), "fits.json")
    assert "Wald" in repr(mt.load("fits.json")["a"]) and "Wald" not in repr(fits["a"])
