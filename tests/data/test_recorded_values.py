"""Non-detects, rounding under truncation, incomplete rows, and the classes of observed rows."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize, stats

import momentry as mt
from momentry.reading import source

pytestmark = pytest.mark.quick

LEVELS = np.random.default_rng(0).lognormal(0, 2, 200).round(3)
WRITTEN = ["<0.05" if x < 0.05 else "> 20" if x > 20 else x for x in LEVELS.tolist()]
LOW = np.where(LEVELS < 0.05, np.nan, np.minimum(LEVELS, 20))
HIGH = np.where(LEVELS > 20, np.nan, np.maximum(LEVELS, 0.05))


def test_non_detects_are_censored_rows(cli, tmp_path):
    expected = mt.fit("lognormal", mt.censored(LOW, HIGH)).params
    frame = pd.DataFrame({"well": [*"ab"] * 100, "lead": WRITTEN})
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    (tmp_path / "b.csv").write_text(frame.to_csv(index=False, sep=";").replace(".", ","))
    files = [tmp_path / name for name in ("a.csv", "b.csv", "a.xlsx")]
    for data in (*files, frame, frame.astype(str), WRITTEN, iter([frame[:3], frame[3:]])):
        fit = mt.fit("lognormal", data)
        assert fit.params == approx(expected)
        assert any("Non-detects" in warning for warning in fit.warnings)
    assert cli("fit", "lognormal", files[0], "--json").json["params"] == approx(expected)
    assert fit.classify(frame).tolist() == [0] * 200
    assert mt.select(["lognormal"], files[0])[0].params == approx(expected)
    assert mt.fit_many("lognormal", files[0])["lead"].params == approx(expected, rel=1e-5)
    fits = mt.fit_many("lognormal", files[0], by="well")
    alone = mt.fit("lognormal", mt.censored(LOW[::2], HIGH[::2]))
    assert fits.log_likelihood[0] == approx(alone.log_likelihood)
    assert fits["a"].params == approx(alone.params, rel=1e-5)


def test_a_limit_on_counts_is_left_out_unless_its_sign_includes_it():
    fit = mt.fit("poisson", [3, 4, 2, "<2", "<=2", "≤2", ">5", ">=5"])
    law = stats.poisson(fit.params["rate"])
    masses = [*law.pmf([3, 4, 2]), *law.cdf([1, 2, 2]), *law.sf([5, 4])]
    assert fit.log_likelihood == approx(np.log(masses).sum())


def test_a_group_of_non_detects_is_not_a_constant_one():
    fits = mt.fit_many("exponential", [1, 1, "<1", 1], by=[*"aabb"])
    assert fits.mean == approx([1, mt.fit("exponential", ["<1", 1]).params["scale"]])
    assert fits.status[1] != "constant"


def test_a_non_detect_is_never_taken_for_its_limit(monkeypatch):
    frame = {"x": [1.5, "<1", 3, 2], "y": [1, 2, 4, 1]}
    for call in (
        lambda: mt.sketch(frame, columns="x"),
        lambda: mt.fit("gaussian", frame),
        lambda: mt.fit("poisson", frame, columns="y", weights="x"),
        lambda: mt.fit("poisson", frame, columns="y", exposure="x"),
        lambda: mt.fit("poisson", frame["y"], exposure=frame["x"]),
        lambda: mt.fit("gaussian", mt.censored("x", "y", frame)),
        lambda: mt.fit_many("gaussian", frame, by=[*"aabb"]),
    ):
        with pytest.raises(mt.DataError, match=r"row 2.*non-detect"):
            call()
    monkeypatch.setattr(source, "_HELD_VALUES", 2)
    with pytest.raises(mt.DataError, match="non-detect"):
        mt.fit("gaussian", iter([[1, 2, 3], [4, 5], [6], ["<1", 2]]))


@pytest.mark.parametrize(("step", "cut"), [(1, 3), (1, 2.2), (0.1, 0.3), (1, 0)])
def test_truncation_cuts_the_recorded_value(step, cut):
    k = stats.weibull_min(1.5, scale=6).ppf((np.arange(400) + 0.5) / 400).round()
    k = k[k >= (least := np.ceil(cut / step - 1e-9))]

    def cost(logs):
        law = stats.weibull_min(np.exp(logs[0]), scale=np.exp(logs[1]))
        return -np.log((law.sf(k - 0.5) - law.sf(k + 0.5)) / law.sf(least - 0.5)).sum()

    best = optimize.minimize(cost, [0.4, 1.8], method="Nelder-Mead", tol=1e-7)
    fit = mt.fit("weibull", k * step, truncated=(cut, None), rounded=step)
    assert (fit.params["shape"], fit.log_likelihood) == approx((np.exp(best.x[0]), -best.fun), 1e-4)
    if step == 1:
        ranking = mt.select(["weibull", "poisson"], k, truncated=(cut, None))
        assert ranking[0].params == approx(fit.params, rel=1e-5)
    logs = mt.fit("lognormal", k * step, truncated=(cut, None), rounded=step)
    assert np.isfinite(logs.log_likelihood)


def test_the_density_of_an_incomplete_row_is_its_marginal():
    rng = np.random.default_rng(0)
    rows = np.c_[rng.normal(size=60) + [0, 9] * 30, rng.poisson([2, 12] * 30)]
    rows[:5, 0], rows[5:9, 1] = np.nan, np.nan
    for family in ("gaussian", "mixture(product(gaussian, poisson), k=2)"):
        fit = mt.fit(family, rows, missing="keep")
        assert fit.distribution.logpdf(rows).sum() == approx(fit.log_likelihood)
        assert np.isnan(fit.distribution.logpdf([np.nan, np.nan]))
    member = mt.distribution("gaussian(dim=2)", {"mean": [1, 2], "covariance": [[4, 1], [1, 9]]})
    assert member.logpdf([np.nan, 5]) == approx(stats.norm(2, 3).logpdf(5))


def test_a_row_with_no_end_is_missing(cli, tmp_path):
    (path := tmp_path / "a.csv").write_text("site,a,b\nx,1,1\ny,,\nz,2,2\nw,6,\n")
    flags = ["--censored", "--low", "a", "--high", "b", "--json"]
    for more in ([], ["--missing", "drop"]):
        found = cli("fit", "exponential", path, *flags, *more)
        assert (found.json["params"]["scale"], "1 of the 4" in found.err) == (approx(4.5), True)
    ends = mt.censored([1, None, 2, 6], [1, None, 2, None])
    assert mt.fit("exponential", ends, missing="drop").n == 3
    with pytest.raises(mt.DataError, match="no finite end"):
        mt.fit("exponential", ends)


def shares(fit, mass):
    terms = np.array([weight * mass(part.params) for weight, part in fit.distribution.components])
    return (terms / terms.sum(axis=0)).T


def test_classes_take_the_exposure(tmp_path):
    rng = np.random.default_rng(0)
    years, risky = rng.uniform(1, 30, 200), np.arange(200) % 2
    frame = pd.DataFrame({"years": years, "claims": rng.poisson(years * (1 + 5 * risky))})
    mt.save(mt.fit("mixture(poisson, k=2)", frame, exposure="years"), tmp_path / "fit.json")
    fit = mt.load(tmp_path / "fit.json")
    expected = shares(fit, lambda p: stats.poisson.pmf(frame.claims, p["rate"] * years))
    assert fit.class_probabilities(frame, exposure="years") == approx(expected)
    assert (fit.classify(frame.claims, exposure=frame.years[::-1]) == risky).mean() > 0.97
    assert fit.classify([60, None, 60], exposure=[10, 1, 60]).tolist() == [1, -1, 0]
    assert fit.classify(60, exposure=10) == 1
    with pytest.raises(mt.DataError, match="made with exposure"):
        fit.classify(frame.claims)


def test_classes_take_known_parameters_errors_and_censoring():
    rng = np.random.default_rng(0)
    trials = rng.integers(5, 60, 80)
    wins = rng.binomial(trials, [0.2, 0.7] * 40)
    fit = mt.fit("mixture(binomial, k=2)", wins, known={"trials": trials})
    expected = shares(fit, lambda p: stats.binom.pmf(wins, trials, *p.values()))
    assert fit.class_probabilities(wins, known={"trials": trials}) == approx(expected)
    pinned = mt.fit("mixture(binomial, k=2)", wins, known={"trials": 60})
    assert (pinned.classify(wins, known={"trials": 60}) == pinned.classify(wins)).all()
    with pytest.raises(mt.DataError, match="the one number"):
        pinned.classify(wins, known={"trials": 70})

    x, errors = rng.normal(size=80) + [0, 6] * 40, rng.uniform(0.1, 0.6, 80)
    fit = mt.fit("mixture(gaussian, k=2)", x, errors=errors)
    sd = lambda p, errors: np.sqrt(p["variance"] + errors**2)  # noqa: E731
    expected = shares(fit, lambda p: stats.norm(p["mean"], sd(p, errors)).pdf(x))
    assert fit.class_probabilities(x, errors=errors) == approx(expected)
    fit = mt.fit("mixture(gaussian, k=2)", x)
    expected = shares(fit, lambda p: stats.norm(p["mean"], sd(p, 0)).sf(x))
    assert fit.class_probabilities(x, event=0) == approx(expected)
    assert fit.class_probabilities(mt.censored(x, None)) == approx(expected)
