"""Supports whose ends move: regular ones, edges, and those at which the likelihood has no bound."""

import numpy as np
import pytest
from scipy import optimize, stats

import momentry as mt


def levels(n):
    return (np.arange(n) + 0.5) / n


def codes(fit):
    return {warning.code for warning in fit.warnings}


def polished(objective, start):
    options = {"xatol": 1e-9, "fatol": 1e-11}
    return optimize.minimize(objective, start, method="Nelder-Mead", options=options)


@pytest.mark.parametrize(("shape", "unit"), [(-0.3, 1), (0, 1e-6), (0.4, 1e6)])
def test_a_regular_end_has_its_maximum_and_errors(shape, unit):
    x = stats.genextreme.ppf(levels(40), -shape, 10, 2)
    fit = mt.fit("gev", x * unit)
    best = polished(lambda p: -stats.genextreme.logpdf(x, *p).sum(), [-shape, 10, 2])
    assert fit.log_likelihood + 40 * np.log(unit) == pytest.approx(-best.fun, abs=1e-5)
    assert fit.params["shape"] == pytest.approx(-best.x[0], abs=1e-4)
    assert 0.05 < fit.stderr["shape"] < 0.2
    assert not fit.warnings


def test_a_local_maximum_is_kept_and_its_threshold_has_no_error():
    x = 10 + 2 * stats.weibull_min.ppf(levels(50), 1.5)
    fit = mt.fit("shifted(weibull)", x)
    best = polished(lambda p: -stats.weibull_min.logpdf(x, *p).sum(), [1.5, 10, 2])
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=1e-5)
    assert (fit.method, codes(fit)) == ("likelihood", {"support_edge"})
    assert np.isnan(fit.stderr["shift"])
    low, high = fit.intervals()["shift"]
    assert low < 10 < high < x.min()


def test_without_a_maximum_the_spacings_serve(tmp_path):
    x = 10 + 2 * stats.weibull_min.ppf(levels(30), 0.7)
    fit = mt.fit("shifted(weibull)", x)

    def loss(p):
        return -np.log(np.diff([0, *stats.weibull_min.cdf(x, *p), 1]) + 1e-300).sum()

    shape, shift, scale = polished(loss, [0.7, 10, 2]).x
    assert fit.params == pytest.approx({"shape": shape, "scale": scale, "shift": shift}, rel=1e-4)
    assert (fit.method, codes(fit)) == ("spacings", {"spacings"})
    assert fit.log_likelihood == pytest.approx(fit.distribution.logpdf(x).sum())
    mt.save(fit, tmp_path / "fit.json")
    again = mt.load(tmp_path / "fit.json")
    assert again.intervals(0.9)["shape"] == pytest.approx(fit.intervals(0.9)["shape"], rel=1e-3)


@pytest.mark.parametrize("seen", ["tied", "censored", "few", "grouped"])
def test_no_way_of_seeing_the_rows_leads_to_a_spike(seen):
    x = 10 + 2 * stats.weibull_min.ppf(levels(8 if seen == "few" else 60), 0.7)
    if seen == "grouped":
        fit = mt.fit_many("shifted(weibull)", np.column_stack([x, x + 1]))[0]
    elif seen == "censored":
        fit = mt.fit("shifted(weibull)", np.minimum(x, 13), event=x < 13)
    else:
        fit = mt.fit("shifted(weibull)", x.round(1) if seen == "tied" else x)
    assert fit.method == "spacings"
    assert 0.55 < fit.params["shape"] < 0.9
    assert 9.9 < fit.params["shift"] < x.min()


def test_an_edge_beside_an_end_that_moves_rests_on_its_row():
    x = 5 + stats.genpareto.ppf(levels(60), 0.3)
    fit, pinned = (mt.fit(f"shifted(generalized_pareto{p})", x) for p in ("", f", shift={x[0]}"))
    assert fit.method == "likelihood"
    assert x[0] - 1e-6 < fit.params["shift"] <= x[0]
    assert fit.log_likelihood == pytest.approx(pinned.log_likelihood, abs=1e-3)


@pytest.mark.slow
def test_a_threshold_that_runs_away_is_a_limit_with_no_errors():
    fit = mt.fit("shifted(lognormal)", -stats.gamma.ppf(levels(50), 5))
    assert "boundary" in codes(fit)
    assert np.isnan(list(fit.stderr.values())).all()
    assert fit.intervals()["shift"][0] == -np.inf


def test_declared_edges_and_corners_are_checked_by_name():
    def peak(**declared):
        return mt.define(
            "peak", {"at": mt.reals}, logpdf=lambda x, at: -abs(x - 2 * at) - np.log(2), **declared
        )

    x = [0.1, 0.5, 1.3, 2, 7]
    assert mt.fit(peak(corners=["at"]), x).params["at"] == pytest.approx(0.65, abs=1e-8)
    with pytest.raises(mt.FamilyError, match="no parameter 'place'"):
        peak(edges=["place"])


def test_many_rows_in_any_order_have_their_spacings():
    x = np.random.default_rng(0).permutation(10 + 2 * stats.weibull_min.ppf(levels(9000), 0.8))
    fit = mt.fit("shifted(weibull)", x)
    assert codes(fit) == {"spacings"}
    assert fit.params["shape"] == pytest.approx(0.8, abs=fit.stderr["shape"])


@pytest.mark.slow
def test_a_quantile_stays_bounded_where_the_threshold_does_not():
    fit = mt.fit("shifted(weibull)", 10 + 2 * np.random.default_rng(5).weibull(3, 50))
    assert fit.intervals()["shift"][0] == -np.inf
    assert 10 < fit.quantile(0.1).low < fit.quantile(0.1).high < 11.5


def test_an_excess_of_zero_has_the_intervals_of_a_tiny_one():
    x = stats.genpareto.ppf(levels(30), 0.2)
    zero, tiny = (mt.fit("generalized_pareto", np.r_[least, x]) for least in (0, 1e-9))
    assert zero.intervals()["shape"] == pytest.approx(tiny.intervals()["shape"], abs=0.01)


def test_many_excesses_of_zero_leave_the_regular_maximum():
    x = np.repeat([0, 1, 2, 3, 4, 5], [13, 17, 4, 2, 1, 3])
    best = polished(lambda p: -stats.genpareto.logpdf(x, p[0], scale=p[1]).sum(), [0.2, 1])
    assert mt.fit("generalized_pareto", x).log_likelihood == pytest.approx(-best.fun, abs=1e-5)


@pytest.mark.parametrize(
    ("family", "x"),
    [("gev", [1, 1, 1, 1, 2, 2, 3, 9]), ("generalized_pareto", [0, 0, 0, 0, 1, 2, 5, 20])],
)
def test_a_heavy_tail_does_not_pile_up_on_ties_at_the_least_value(family, x):
    fit = mt.fit(family, x)
    assert fit.method == "spacings"
    assert "spacings" in codes(fit)
    assert 0 < fit.params["shape"] < 3


@pytest.mark.parametrize(("skew", "ends"), [(2, [7, np.inf]), (-1, [-np.inf, 16])])
def test_pearson3_has_an_end(skew, ends):
    member = mt.distribution(stats.pearson3, {"skew": skew, "loc": 10, "scale": 3})
    assert member.ppf([0, 1]).tolist() == ends


@pytest.mark.slow
@pytest.mark.parametrize("sign", [1, -1])
def test_pearson3_is_a_shifted_gamma_or_its_mirror_image(sign):
    x = stats.gamma.ppf(levels(30), 0.8, 10, 2)
    theirs, ours = mt.fit(stats.pearson3, sign * x), mt.fit("shifted(gamma)", x)
    assert theirs.method == "spacings"
    assert theirs.params["skew"] == pytest.approx(sign * 2 / ours.params["shape"] ** 0.5, rel=1e-3)


def test_edges_are_found_where_scipy_keeps_their_order_to_itself():
    x = 10 + 5 * levels(20)
    fit = mt.fit(stats.Uniform, x)
    assert "support_edge" in codes(fit)
    assert list(fit.params.values()) == pytest.approx([x[0], x[-1]], abs=1e-6)


def weibull_rows(sample):
    """One of a series of samples of 50, at a shape of 3."""
    return 10 + 2 * np.exp(-np.random.default_rng(0).gumbel(size=(200, 50))[sample] / 3)


@pytest.mark.parametrize("sample", [12, 17, 75, 172])
def test_a_shape_has_its_lower_end_however_far_the_threshold_is(sample):
    x = np.sort(weibull_rows(sample))
    low, high = mt.fit("shifted(weibull)", x).intervals()["shape"]

    def loss(shape, centre, width):
        cdf = stats.weibull_min.cdf(x, shape, centre - width * shape, width * shape)
        return -np.log(np.diff([0, *cdf, 1]) + 1e-300).sum()

    start = [x.mean() + 0.2, 0.7]
    top = polished(lambda p: loss(1 / max(p[0], 1e-4), *p[1:]), [0.2, *start]).fun
    fall = polished(lambda p: loss(low, *p), start).fun - top
    # Where the top is the limit, the fall is counted from a little below it.
    assert 7 / 6 * 1.92 - 0.05 < fall < 7 / 6 * 1.92 + (0.4 if sample == 17 else 0.1)
    assert high == np.inf


def test_a_maximum_far_along_the_ridge_is_reached():
    x = weibull_rows(75)
    fit = mt.fit("shifted(weibull)", x)
    best = polished(lambda p: -stats.genextreme.logpdf(-x, *p).sum(), [0.05, -12, 0.5])
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=1e-6)
    assert not fit.warnings


@pytest.mark.parametrize("family", ["gev", "generalized_pareto"])
def test_groups_beside_an_end_that_is_not_regular_agree_with_their_own_fits(family):
    law = {"gev": stats.genextreme(0.45, 10), "generalized_pareto": stats.genpareto(-0.4)}[family]
    x = law.rvs((50, 12), random_state=0)
    fits = mt.fit_many(family, x)
    assert {"ok", "support_edge"} <= set(fits.status)
    for i, fit in enumerate(mt.fit(family, own) for own in x.T):
        assert {fits.status[i]} == (codes(fit) or {"ok"})
        assert fits.log_likelihood[i] == pytest.approx(fit.log_likelihood, abs=1e-5)
        assert fits.stderr["shape"][i] == pytest.approx(fit.stderr["shape"], rel=0.01, nan_ok=True)


@pytest.mark.parametrize("shape", [-0.7, -0.011, -0.009, 0, 0.003, 0.3])
def test_the_mean_and_the_variance_of_a_gev_are_scipys(shape):
    member = mt.distribution("gev", {"location": 10, "scale": 2, "shape": shape})
    assert (member.mean, member.variance) == pytest.approx(stats.genextreme.stats(-shape, 10, 2))


def _peak(x, at):
    return -abs(x - at) - np.log(2)


def _onset(power):
    return {
        "logpdf": lambda x, at: stats.gamma.logpdf(x - at, power),
        "support": lambda at: (at, np.inf),
    }


@pytest.mark.parametrize(
    ("formulas", "right", "wrong", "fault"),
    [
        ({"logpdf": _peak}, {"corners": ["at"]}, {"corners": []}, "not among the corners"),
        (_onset(1), {"edges": ["at"]}, {"corners": ["at"]}, "not among the edges"),
        (_onset(3), {"corners": []}, {"edges": ["at"]}, "at is declared an edge"),
        (
            {"logpdf": _peak},
            {"mean_and_variance": lambda at: (at, 2)},
            {"mean_and_variance": lambda at: (at, 1)},
            "the variance is 1, where the density gives 2",
        ),
    ],
)
def test_what_a_family_declares_is_checked(formulas, right, wrong, fault):
    mt.check_family(mt.define("own", {"at": mt.reals}, **formulas, **right))
    with pytest.raises(mt.FamilyError, match=fault):
        mt.check_family(mt.define("own", {"at": mt.reals}, **formulas, **wrong))


def test_a_pin_can_make_a_moving_end_an_edge():
    fit = mt.fit("generalized_pareto(shape=-1)", [0.3, 1, 1.2, 2.5, 4])
    assert (fit.params["scale"], codes(fit)) == (pytest.approx(4), {"support_edge"})


def test_an_edge_far_from_its_row_is_not_taken_for_a_zero():
    x = stats.truncexpon.ppf(levels(40), 6)
    assert mt.fit('scipy("truncexpon", loc=0)', x).method == "likelihood"


def test_a_pinned_location_leaves_the_starts_their_units():
    x = stats.loguniform.ppf(levels(30), 0.01, 1.25, 500, 200)
    fit = mt.fit('scipy("loguniform", loc=500)', x)
    assert fit.distribution.ppf([0, 1]) == pytest.approx([x[0], x[-1]], rel=1e-4)


@pytest.mark.parametrize("zeros", [0, 10])
def test_a_high_quantile_by_spacings_stays_near_the_greatest_row(zeros):
    x = [8.9885, 4.3309, 7.4467, 3.2193, 5.2529, 1.9868, 3.4387, 1.189, *[0] * zeros]
    fit = mt.fit("generalized_pareto", x)
    assert fit.method == "spacings"
    assert 8 < fit.quantile(0.99).low < 11


@pytest.mark.parametrize(("shape", "expected"), [(1.5, {"support_edge"}), (3, set())])
def test_an_irregular_end_is_named_beside_covariates(shape, expected):
    noise = np.random.default_rng(0).permutation(stats.weibull_min.ppf(levels(80), shape))
    t = np.arange(80.0)
    fit = mt.fit("shifted(weibull)", t + 20 * noise, covariates={"shift": {"t": t}})
    assert codes(fit) == expected
    assert fit.params["shift: t"] == pytest.approx(1, abs=0.1)
