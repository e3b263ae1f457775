"""Parameters that depend on covariates, against closed forms, scipy and published fits."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sympy
from pytest import approx
from scipy import optimize, special, stats

import momentry as mt
import regression_cases
from shared_files import shared_cases, shared_path

PEERS = shared_cases("data/more_peers.json", lambda case: case["topic"] == "covariates")
CLASSES = "mixture(product(categorical), k=2)"


@pytest.fixture
def frame():
    rng, n = np.random.default_rng(3), 90
    x, group = rng.normal(size=n), rng.permutation(np.resize(["A", "B", "C"], n))
    eta = 1 + 0.5 * x + 0.4 * (group == "B")
    columns = {
        "x": x,
        "group": group,
        "line": eta + 0.3 * rng.normal(size=n),
        "events": rng.poisson(np.exp(eta)),
        "hours": np.exp(eta) * rng.weibull(2, n),
        "failed": 1 * (rng.random(n) < 0.8),
        "units": rng.integers(1, 4, n),
    }
    return pd.DataFrame(columns)


def terms(frame):
    return np.column_stack([np.ones(len(frame)), frame.x, frame.group == "B", frame.group == "C"])


def of(fit, parameter, values=None):
    names = ("intercept", "x", "group=B", "group=C")
    return np.array([(values or fit.params)[f"{parameter}: {name}"] for name in names])


def fitted(spec, frame, column, parameter, **options):
    return mt.fit(spec, frame, columns=column, covariates={parameter: ["x", "group"]}, **options)


def read(case):
    return pd.read_csv(shared_path(f"data/{case['data']}"))


@pytest.mark.parametrize("case", PEERS)
def test_each_peer_is_reached(case):
    options = {key: case[key] for key in ("columns", "event", "errors") if key in case}
    fit = mt.fit(case["family"], read(case), covariates=case["covariates"], **options)
    assert (fit.log_likelihood, fit.df) == (approx(case["log_likelihood"], abs=0.01), case["df"])


# As printed by R's survreg, glm and pscl's zeroinfl.
@pytest.mark.parametrize(
    ("data", "spec", "options", "errors"),
    [
        (
            "capacitors",
            "weibull",
            {"columns": "time", "event": "status"},
            {"scale: temperature": 0.012897, "scale: voltage": 0.001040},
        ),
        (
            "school_absence",
            "poisson",
            {"columns": "Days", "covariates": {"rate": ["Eth", "Sex", "Age", "Lrn"]}},
            {"rate: Eth=N": 0.04188, "rate: Age=F2": 0.06242, "rate: Lrn=SL": 0.05204},
        ),
        (
            "articles",
            "mixture(point(at=0), negative_binomial)",
            {
                "columns": "art",
                "covariates": dict.fromkeys(
                    ["odds", "weight"], ("fem", "mar", "kid5", "phd", "ment")
                ),
            },
            {"odds_2: kid5": 0.05421, "odds_2: ment": 0.003493, "weight_1: ment": 0.31623},
        ),
    ],
)
def test_the_errors_of_slopes_are_the_published_ones(data, spec, options, errors):
    options = {"covariates": {"scale": ["temperature", "voltage"]}} | options
    fit = mt.fit(spec, shared_path(f"data/{data}.csv"), **options)
    assert {name: fit.stderr[name] for name in errors} == approx(errors, rel=0.01)


@pytest.mark.quick
@pytest.mark.parametrize("rows", [8, 90])
def test_a_gaussian_mean_is_least_squares_with_students_intervals(frame, rows):
    frame = frame[:rows]
    fit, design = (
        mt.fit("gaussian", frame, columns="line", covariates={"mean": "x"}),
        terms(frame)[:, :2],
    )
    slopes, (squares,), *_ = np.linalg.lstsq(design, frame.line)
    assert list(fit.params.values()) == approx([*slopes, squares / rows], rel=1e-7)
    covariance = np.linalg.inv(design.T @ design) * squares / (rows - 2)
    reach = stats.t.ppf(0.975, rows - 2)
    low, high = fit.intervals()["mean: x"]
    assert (high - low) / 2 == approx(reach * covariance[1, 1] ** 0.5, rel=0.03)
    low, high = fit.at(x=2).intervals()["mean"]
    assert (low + high) / 2 == approx(slopes @ [1, 2], rel=1e-3)
    assert (high - low) / 2 == approx(reach * ([1, 2] @ covariance @ [1, 2]) ** 0.5, rel=0.03)


@pytest.mark.parametrize("seed", range(24))
def test_random_regressions_reach_the_truth(seed):
    case = regression_cases.single(seed)
    assert case.fit().log_likelihood >= case.log_likelihood


@pytest.mark.parametrize("seed", range(7))
def test_random_mixtures_reach_the_truth_and_the_fit_without_covariates(seed):
    case = regression_cases.mixture(seed, n=150, k=2)
    fit, plain = case.fit(), mt.fit(case.spec, case.frame["y"])
    assert not fit.collapsed
    assert fit.log_likelihood >= max(case.log_likelihood, plain.log_likelihood)


def weibull(frame, z):
    return stats.weibull_min(np.exp(z[0]), scale=np.exp(terms(frame) @ z[1:]))


@pytest.mark.parametrize(
    ("options", "logs"),
    [
        ({"event": "failed"}, lambda d, f: np.where(f.failed, d.logpdf(f.hours), d.logsf(f.hours))),
        ({"truncated": (0.1, None)}, lambda d, f: d.logpdf(f.hours) - d.logsf(0.1)),
        ({"rounded": 0.1}, lambda d, f: np.log(d.sf(f.hours - 0.05) - d.sf(f.hours + 0.05))),
        ({"weights": "units"}, lambda d, f: f.units * d.logpdf(f.hours)),
    ],
)
def test_observed_rows_have_scipys_maximum(frame, options, logs):
    frame["hours"] = frame.hours.round(1) + 0.2
    fit = fitted("weibull", frame, "hours", "scale", **options)
    with np.errstate(all="ignore"):
        found = optimize.minimize(
            lambda z: -logs(weibull(frame, z), frame).sum(), [0.5, 1, 0.5, 0.4, 0]
        )
    assert fit.log_likelihood == approx(-found.fun, abs=1e-6)
    assert of(fit, "scale") == approx(found.x[1:], abs=1e-4)


def test_an_exposure_is_a_covariate_with_a_known_slope_and_a_survey_has_a_sandwich(frame):
    fit = fitted("poisson", frame, "events", "rate", exposure="hours", sampling_weights="units")
    design, w = terms(frame), frame.units.to_numpy()
    means = frame.hours.to_numpy() * np.exp(design @ of(fit, "rate"))
    scores = design * (w * (frame.events.to_numpy() - means))[:, None]
    assert scores.sum(axis=0) == approx(0, abs=1e-5)
    bread = np.linalg.inv(design.T * (w * means) @ design)
    sandwich = bread @ scores.T @ scores @ bread * len(w) / (len(w) - 1)
    assert of(fit, "rate", fit.stderr) == approx(sandwich.diagonal() ** 0.5, rel=1e-4)


def test_known_trials_give_logistic_regression(frame):
    frame["trials"] = frame.events + frame.units
    fit = fitted("binomial", frame, "events", "p", known={"trials": "trials"})
    residuals = frame.events - frame.trials * special.expit(terms(frame) @ of(fit, "p"))
    assert residuals @ terms(frame) == approx(0, abs=1e-5)


def test_a_laplace_location_is_the_least_absolute_deviations(frame):
    design, n = terms(frame), len(frame)
    found = optimize.linprog(
        np.r_[np.zeros(4), np.ones(2 * n)],
        A_eq=np.hstack([design, np.eye(n), -np.eye(n)]),
        b_eq=frame.line,
        bounds=[(None, None)] * 4 + [(0, None)] * 2 * n,
    )
    fit = fitted("laplace", frame, "line", "location")
    assert fit.log_likelihood == approx(-n * (1 + np.log(2 * found.fun / n)), abs=1e-3)


def test_edges_rest_on_rows_and_get_no_interval(frame):
    design = terms(frame)[:, :2]
    fit = mt.fit("uniform", frame, columns="line", covariates={"low": "x", "high": "x"})

    def widths(z):
        return np.log(design @ (z[2:] - z[:2])).sum()

    inside = optimize.LinearConstraint(
        np.kron(np.diag([1, -1]), design), ub=np.r_[frame.line, -frame.line]
    )
    found = optimize.minimize(widths, [-1, 0.5, 3, 0.5], constraints=inside)
    assert fit.log_likelihood >= -found.fun - 1e-3
    assert np.isnan(fit.at(x=0).quantile(0.9).low)
    assert "support_edge" in [warning.code for warning in fit.warnings]


def test_a_family_with_only_a_generator(frame):
    skellam = mt.define(
        "skellam",
        {"plus": mt.positive, "minus": mt.positive},
        cgf=lambda t, plus, minus: plus * (sympy.exp(t) - 1) + minus * (sympy.exp(-t) - 1),
    )
    frame["goals"] = frame.events - np.random.default_rng(0).poisson(2, len(frame))
    fit = fitted(skellam, frame, "goals", "plus")

    def height(z):
        return stats.skellam.logpmf(frame.goals, np.exp(terms(frame) @ z[1:]), np.exp(z[0])).sum()

    found = optimize.minimize(lambda z: -height(z), [0.5, 1, 0, 0, 0])
    assert fit.log_likelihood == approx(-found.fun, abs=1e-5)


@pytest.mark.parametrize(("unit", "origin"), [(1e-12, 0), (1e12, 3e14), (1e3, 1.7e9)])
def test_units_change_only_the_coefficients(frame, unit, origin):
    plain = fitted("weibull", frame, "hours", "scale", event="failed")
    moved = frame.assign(x=origin + unit * frame.x, hours=1e9 * frame.hours)
    fit = fitted("weibull", moved, "hours", "scale", event="failed")
    assert np.multiply(fit.intervals()["scale: x"], unit) == approx(
        plain.intervals()["scale: x"], 1e-3
    )
    assert fit.goodness[0].p_value == approx(plain.goodness[0].p_value, rel=0.05)
    there = fit.at(x=origin + unit, group="B").quantile(0.1)
    assert np.divide(there, 1e9) == approx(plain.at(x=1, group="B").quantile(0.1), rel=1e-3)


def test_every_way_to_give_covariates_is_one_fit(frame, tmp_path):
    fit = fitted("poisson", frame, "events", "rate")
    frame.to_csv(tmp_path / "a.csv", sep=";", decimal=",", index=False)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    others = [fitted("poisson", path, "events", "rate") for path in sorted(tmp_path.iterdir())]
    arrays = {"x": frame.x.tolist(), "group": frame.group.to_numpy()}
    for given in (arrays, frame[["x", "group"]][::-1]):
        others.append(mt.fit("poisson", frame.events, covariates={"rate": given}))
    for other in others:
        assert other.params == approx(fit.params)


def test_categories_choose_the_first_label_and_make_numbers_a_factor(frame):
    frame["dose"] = pd.Categorical(frame.units, [3, 7, 1, 2])
    frame["T [K]"] = frame.x > 0
    fit = mt.fit("poisson", frame, columns="events", covariates={"rate": ["dose", "T [K]"]})
    assert list(fit.intervals()) == [
        f"rate: {n}" for n in ("intercept", "dose=1", "dose=2", "T [K]=True")
    ]
    assert fit.at({"dose": 3, "T [K]": False}).params["rate"] == approx(
        np.exp(fit.params["rate: intercept"])
    )


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (lambda f: 4.2, "'bad' is constant"),
        (lambda f: "same", "'bad' is constant"),
        (lambda f: 32 + 1.8 * f.x - (f.group == "C"), "'bad' is collinear with 'x' and 'group'"),
        (lambda f: f.group.str.lower(), "'bad' is collinear with 'group'"),
        (lambda f: f.line.where(f.index != 4), "'bad' is missing .* in row 5"),
        (lambda f: f.group.where(f.index != 4), "'bad' is missing .* in row 5"),
        (lambda f: f.line.astype(str), "'bad' holds numbers as text"),
        (lambda f: pd.Timestamp(2020, 1, 1) + pd.to_timedelta(f.index, "D"), "'bad' holds dates"),
        (lambda f: [f"{i % 28 + 1}/3/2020" for i in f.index], "'bad' holds dates"),
        (lambda f: [f"{i % 40}%" for i in f.index], "'bad' holds numbers with a unit"),
        (lambda f: [f"({i % 40}.5)" for i in f.index], "'bad' holds numbers as text"),
        (lambda f: [f"row {i}" for i in f.index], "'bad' alone has 90 labels"),
    ],
)
def test_a_faulty_covariate_is_named(frame, column, message):
    with pytest.raises(mt.DataError, match=message):
        mt.fit(
            "poisson",
            frame.assign(bad=column),
            columns="events",
            covariates={"rate": ["x", "group", "bad"]},
        )


def test_a_dropped_row_and_an_unseen_label_name_their_column(frame):
    fit = fitted(
        "poisson", frame.assign(x=frame.x.where(frame.index != 4)), "events", "rate", missing="drop"
    )
    assert fit.n == 89 and "missing in 'x'" in fit.warnings[0]
    with pytest.raises(mt.DataError, match="'Z' of the covariate 'group' was never seen"):
        fit.at(x=0, group="Z")


def test_separation_is_named_and_spares_the_other_slopes(frame):
    rest = frame[frame.group != "B"]
    fit = fitted(
        "poisson", frame.assign(events=frame.events * (frame.group != "B")), "events", "rate"
    )
    (warning,) = fit.warnings
    assert warning.code == "separation" and "'group'" in warning and "'x'" not in warning
    assert np.isnan(fit.stderr["rate: group=B"]) and np.isnan(
        fit.at(x=0, group="B").quantile(0.5).high
    )
    assert fit.stderr["rate: x"] == approx(
        fitted("poisson", rest, "events", "rate").stderr["rate: x"], 1e-3
    )
    fit = mt.fit("bernoulli", 1 * (frame.x > 0), covariates={"p": frame.x})
    assert fit.warnings[0].code == "separation" and "'x'" in fit.warnings[0]


def test_classes_follow_bayes_rule_with_each_rows_own_member():
    case = regression_cases.mixture(1, "gaussian", 120, 2)
    frame = pd.DataFrame(case.frame)
    fit = mt.fit(case.spec, frame, columns="y", covariates={"mean": "x0", "weight": "x0"})
    rows = frame[:5]
    expected = [fit.at(row).distribution.class_probabilities(row.y) for _, row in rows.iterrows()]
    assert fit.class_probabilities(rows) == approx(np.array(expected), abs=1e-6)
    given = fit.classify(rows.y.to_numpy(), covariates={"x0": [*rows.x0[:4], np.nan]})
    assert given.tolist() == [*np.argmax(expected, axis=1)[:4], -1]
    with pytest.raises(mt.DataError, match="x0"):
        fit.classify([1.0, 2.0])


@pytest.mark.parametrize("missing", [None, "keep"])
def test_latent_classes_with_covariates(missing):
    rng, n = np.random.default_rng(0), 400
    x = rng.normal(size=n)
    first = rng.random(n) < special.expit(1.5 * x)
    answers = np.where(rng.random((n, 4)) < np.where(first, 0.15, 0.85)[:, None], "yes", "no")
    frame = pd.DataFrame(answers, columns=list("abcd")).mask(
        rng.random((n, 4)) < 0.1 * bool(missing)
    )
    fit = mt.fit(CLASSES, frame.assign(x=x), covariates={"weight": "x"}, missing=missing)
    assert abs(fit.params["weight_1: x"] - 1.5) < 3 * fit.stderr["weight_1: x"]
    rows = frame[:40].assign(x=x[:40])
    members = [fit.at(x=own).distribution for own in rows.x]
    shares = [own.class_probabilities(frame[i : i + 1])[0] for i, own in enumerate(members)]
    assert fit.class_probabilities(rows) == approx(np.array(shares))
    assert "weight: x" in repr(fit)


def test_a_comparison_of_covariates_is_the_f_test(frame):
    frame = frame[:16]
    pair = {"mean": "x"}, {"mean": ["x", "group"]}
    found = mt.compare(
        "gaussian", "gaussian", frame, columns="line", covariates=pair, resamples=4000
    )
    statistic = (np.exp(found.statistic / 16) - 1) * 12 / 2
    assert found.p_value == approx(stats.f.sf(statistic, 2, 12), abs=0.02)
    assert np.quantile((np.exp(found.resampled / 16) - 1) * 6, 0.9) == approx(
        stats.f.ppf(0.9, 2, 12), 0.08
    )


def test_many_rows_are_compared_by_the_chi_squared_law(frame):
    found = mt.compare(
        "poisson", "poisson", pd.concat([frame] * 6), columns="units", covariates={"rate": "group"}
    )
    assert (found.df, found.p_value) == (2, approx(stats.chi2.sf(found.statistic, 2)))
    assert found.smaller.params["rate"] == approx(frame.units.mean())


def test_saved_and_pickled_fits_give_the_same_answers(frame, tmp_path):
    fit = fitted("weibull", frame, "hours", "scale", event="failed")
    mt.save(fit, tmp_path / "fit.json")
    for other in (mt.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert repr(other) == repr(fit) and other.family == fit.family
        assert other.at(x=1, group="C").quantile(0.1) == approx(
            fit.at(x=1, group="C").quantile(0.1)
        )


def test_what_needs_one_distribution_refuses_by_name(frame):
    fit = fitted("poisson", frame, "events", "rate")
    for work in (
        lambda: mt.moment_count(fit.family),
        lambda: mt.moment_variety(fit.family, 3),
        lambda: mt.radius(fit.family, fit.params),
        lambda: fit.quantile(0.5),
        lambda: fit.distribution.mean,
        fit.to_scipy,
    ):
        with pytest.raises(mt.FamilyError, match="rate depending on x and group has covariates"):
            work()
    with pytest.raises(mt.DataError, match="select takes no covariates"):
        mt.select("poisson", frame, columns="events", covariates={"rate": "x"})
    with pytest.raises(mt.FamilyError, match="did you mean 'rate'"):
        fitted("poisson", frame, "events", "rates")


def test_the_plot_has_the_quantiles_their_band_and_the_residuals(frame):
    fit = mt.fit("gaussian", frame, columns="line", covariates={"mean": "x"})
    top, below, _, _ = fit.plot().axes
    (x, median), (_, high) = (
        [line for line in top.lines if line.get_gid() == gid][-1].get_data()
        for gid in ("fit", "quantile")
    )
    intercept, slope, variance = fit.params.values()
    assert median == approx(intercept + slope * x)
    assert high - median == approx(stats.norm.ppf(0.95) * variance**0.5)
    (band,) = (own.get_paths()[0].vertices for own in top.collections if own.get_gid() == "band")
    ends = band[band[:, 0] == x[-1], 1]
    assert (ends.min(), ends.max()) == approx(fit.at(x=x[-1]).quantile(0.5)[1:], rel=1e-3)
    residuals = np.concatenate([own.get_offsets()[:, 1] for own in below.collections])
    expected = (frame.line - intercept - slope * frame.x) / variance**0.5
    assert np.sort(np.asarray(residuals)) == approx(np.sort(expected))
    with pytest.raises(mt.DataError, match="with covariates each row has its own"):
        fit.plot(kind="probability")


@pytest.mark.parametrize(
    ("spec", "parameter", "options"),
    [("student_t", "location", {}), ("gaussian", "mean", {"errors": 0.5})],
)
def test_a_limit_in_another_parameter_leaves_the_slopes_their_errors(
    frame, spec, parameter, options
):
    frame["even"] = frame.x + np.random.default_rng(0).random(len(frame))
    fit, design = fitted(spec, frame, "even", parameter, **options), terms(frame)
    sd = options.get("errors") or (np.linalg.lstsq(design, frame.even)[1][0] / len(frame)) ** 0.5
    errors = sd * np.linalg.inv(design.T @ design).diagonal() ** 0.5
    assert of(fit, parameter, fit.stderr) == approx(errors, rel=1e-3)
    assert {warning.code for warning in fit.warnings} - {"poor_fit"} == {"boundary"}


@pytest.mark.parametrize("label", ["0 first", "last"])
@pytest.mark.parametrize("options", [{"bootstrap": 300}, {"sampling_weights": "units"}])
def test_a_label_of_one_row_has_the_error_of_one_row(frame, label, options):
    frame.loc[4, ["group", "units"]], frame["line"] = (label, 3), 1e3 * frame.line
    fit = fitted("gaussian", frame, "line", "mean", **options)
    there = fit.at(x=frame.x[4], group=label)
    assert there.stderr["mean"] == approx(fit.params["variance"] ** 0.5, rel=0.12)


def test_a_bootstrap_gives_no_interval_where_a_label_separates(frame):
    frame["events"] *= frame.group != "B"
    fit = fitted("poisson", frame, "events", "rate", bootstrap=20)
    assert np.isnan([fit.stderr["rate: group=B"], *fit.intervals()["rate: group=B"]]).all()
    assert "'rate: group=B'" in fit.warnings[0]
    assert np.isnan(fit.at(x=0, group="B").intervals()["rate"]).all()
    assert np.isfinite(fit.at(x=0, group="C").intervals()["rate"]).all()


def test_a_density_with_corners_can_be_resampled(frame):
    fit = mt.fit("laplace", frame, columns="line", covariates={"location": "x"}, bootstrap=6)
    lines = np.array([fit.resamples["location: intercept"], fit.resamples["location: x"]])
    # A line of least absolute deviations passes through two rows.
    gaps = np.sort(np.abs(terms(frame)[:, :2] @ lines - frame[["line"]].to_numpy()), axis=0)
    assert gaps[:2] == approx(0, abs=1e-4)
    assert 0.01 < fit.stderr["location: x"] < 0.15


@pytest.mark.parametrize("rows", [8, 9, 11])
def test_an_end_that_meets_too_many_rows_is_not_below_the_fit_without_covariates(frame, rows):
    fit, plain = fitted("gev", frame[:rows], "line", "location"), mt.fit("gev", frame.line[:rows])
    assert fit.log_likelihood > plain.log_likelihood


def test_at_takes_a_row_of_any_frame_and_passes_over_no_keyword(frame):
    fit = fitted("poisson", frame, "events", "rate")
    rate = np.exp(terms(frame)[0] @ of(fit, "rate"))
    for row in (frame[:1], frame.iloc[0], pl.from_pandas(frame[:1]), frame[:1].to_records()):
        assert fit.at(row).params["rate"] == approx(rate)
        assert fit.at(row, x=frame.x[0] + 1).params["rate"] == approx(
            rate * np.exp(fit.params["rate: x"])
        )
    with pytest.raises(mt.DataError, match="no covariate 'hours'"):
        fit.at(x=0, group="A", hours=3)
    with pytest.raises(mt.DataError, match="none is given for 'group'"):
        fit.at(x=0)
    with pytest.raises(mt.DataError, match="got 2 rows"):
        fit.at(frame[:2])


def test_values_are_never_taken_for_the_names_of_columns(frame):
    for own, message in [(frame.units.tolist(), "named arrays"), ({"x": 3}, "'x' is constant")]:
        with pytest.raises(mt.DataError, match=message):
            mt.fit("poisson", frame, columns="events", covariates={"rate": own})


@pytest.mark.parametrize(
    ("labels", "factors"),
    [((1, 2, "3+"), ()), (("<5", "5-10", ">10"), ()), ((10, 20, 30), "c"), ((1, 2, "2b"), ["c"])],
)
def test_bands_and_declared_codes_are_factors(frame, tmp_path, labels, factors):
    frame["c"] = frame.units.map(dict(enumerate(labels, 1)))
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    means = frame.groupby("units").events.mean().tolist()
    given = [(own, "c") for own in (frame, *tmp_path.iterdir())] + [(frame, {"c": frame.c})]
    for data, own in given:
        fit = mt.fit("poisson", data, columns="events", covariates={"rate": own}, factors=factors)
        assert [fit.at(c=label).params["rate"] for label in labels] == approx(means)
    assert not fit.classify(frame).any()
    with pytest.raises(mt.DataError, match="factor 'units' must also be a covariate"):
        mt.fit("poisson", frame, columns="events", covariates={"rate": "x"}, factors="units")


def test_labels_that_look_alike_are_named(frame):
    frame.loc[:9, "group"] = frame.group[:10].str.lower()
    assert "'group', 'A' and 'a'" in fitted("poisson", frame, "events", "rate").warnings[0]


def test_two_families_share_out_the_covariates_and_the_larger_needs_all(frame):
    def compared(covariates):
        pair = "poisson", "negative_binomial"
        return mt.compare(*pair, frame, columns="events", covariates=covariates, resamples=3)

    found = compared({"rate": "x", "odds": "x"})
    assert (found.smaller.df, found.larger.df) == (2, 3)
    for covariates in ({"rate": "x"}, ({"rate": "x"}, {"odds": "group"})):
        with pytest.raises(mt.FamilyError, match=r"lacks 'x'.* size, odds"):
            compared(covariates)
    with pytest.raises(mt.FamilyError, match="no free parameter 'rates'"):
        compared({"rates": "x", "odds": "x"})


@pytest.mark.slow
def test_the_plot_keeps_rows_in_their_class_and_a_cure_fraction_off_the_axis(frame):
    frame["hours"] = frame.hours.where(frame.failed == 1, 40.0)
    links = {"scale": "x", "weight": "group"}
    spec = "mixture(weibull, point(at=1e9))"
    top = mt.fit(spec, frame, columns="hours", event="failed", covariates=links).plot().axes[2]
    shown = np.concatenate([own.get_offsets()[:, 1] for own in top.collections])
    assert np.sort(np.asarray(shown)) == approx(np.sort(frame.hours), rel=0.01)
    assert top.get_ylim()[1] < 60


def test_the_probabilities_of_labels_give_multinomial_logistic_regression(frame, tmp_path):
    frame["way"] = np.array(["bus", "car", "walk"])[(frame.events // 2).clip(0, 2)]
    fit, design = fitted("categorical", frame, "way", "probabilities"), terms(frame)
    names = "probabilities[bus]", "probabilities[car]"
    p = special.softmax(design @ np.transpose([*(of(fit, n) for n in names), np.zeros(4)]), axis=1)
    chosen = pd.get_dummies(frame.way).to_numpy()
    assert design.T @ (chosen - p) == approx(0, abs=1e-4)
    assert (fit.log_likelihood, fit.df) == (approx(np.log(p[chosen]).sum()), 8)
    each = zip(p[:, :2], design, strict=True)
    information = sum(np.kron(np.diag(q) - np.outer(q, q), np.outer(t, t)) for q, t in each)
    errors = np.linalg.inv(information).diagonal() ** 0.5
    assert np.ravel([of(fit, n, fit.stderr) for n in names]) == approx(errors, rel=1e-4)
    mt.save(fit, tmp_path / "fit.json")
    for own in (fit, mt.load(tmp_path / "fit.json")):
        there = own.at(frame[1:2])
        low, high = there.intervals()["probabilities"]
        assert there.params["probabilities"] == approx(p[1])
        assert ((low > 0) & (low < p[1]) & (p[1] < high) & (high < 1)).all()
        assert "probabilities[car]: x" in repr(own)


def test_a_survey_of_labels_is_compared_as_one_of_zeros_and_ones(frame):
    options = {"columns": "failed", "sampling_weights": "units", "resamples": 9}
    labels, numbers = (
        mt.compare(spec, spec, frame, covariates={name: "group"}, **options)
        for spec, name in [("categorical", "probabilities"), ("bernoulli", "p")]
    )
    assert labels.larger.log_likelihood == approx(numbers.larger.log_likelihood)
    assert labels.design_effect == approx(numbers.design_effect, rel=0.1)


def test_a_direction_depends_on_factors_and_a_concentration_on_anything(frame):
    rng = np.random.default_rng(0)
    frame["angle"] = rng.vonmises(3 + 2.9 * (frame.group == "B"), np.exp(1 + 0.5 * frame.x))
    options = {"columns": "angle", "covariates": {"direction": "group"}}
    found = mt.compare("von_mises", "von_mises", frame, **options)
    assert found.df == 2 and found.p_value < 1e-9
    for label, own in frame.groupby("group"):
        direction = found.larger.at(group=label).params["direction"]
        assert np.cos(direction - stats.circmean(own.angle)) == approx(1)
    links = {"direction": "group", "concentration": "x"}
    fit = mt.fit("von_mises", frame, columns="angle", covariates=links)
    low, high = fit.intervals()["concentration: x"]
    assert 0 < low < 0.5 < high and not fit.warnings
    with pytest.raises(mt.DataError, match="direction is an angle, and a line in 'x'"):
        fitted("von_mises", frame, "angle", "direction")
