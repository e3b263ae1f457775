"""Plain `select`: how the values are taken, what may win, and how sure the choice is."""

import html
import io
import pickle

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize, stats

import momentry as mt
from momentry.data.samples.grids import step_of
from momentry.registry import discovery

CONCENTRATIONS = np.array([350, 1040, 2550, 13400, 14300, 12, 73, 480, 530, 930, 40, 3100, 172])


def u(n):
    return (np.arange(n) + 0.5) / n


def size(fit):
    return len(fit.family.components)


def codes(fit):
    return [warning.code for warning in fit.warnings]


def reasons(ranking):
    return {str(family): reason for family, reason, _ in ranking.left_out}


def clusters(k, dim, rows, seed=0):
    noise = np.random.default_rng(seed).normal(size=(rows * k, dim))
    return (noise + 12 * np.repeat(np.arange(k), rows)[:, None]).squeeze()


@pytest.fixture(scope="module")
def skewed():
    return mt.select(None, CONCENTRATIONS)


@pytest.fixture
def fresh_registry(monkeypatch):
    monkeypatch.setattr(discovery, "_registry", None)


# Candidates suit the data


def test_concentrations_get_a_skewed_density(skewed):
    assert skewed[0].family == mt.family("lognormal")
    assert skewed[0].distribution.ppf(0.05) == approx(20.22, abs=0.01)
    assert all(fit.family.support[0].ends == (0, np.inf) for fit in skewed)


@pytest.mark.parametrize("x", [CONCENTRATIONS, np.array([18, 950, 41, 7700, 230, 66, 1900, 405])])
def test_the_choice_is_the_same_in_any_unit(x):
    given = mt.select(None, x)
    for unit in (1e-3, 1e-5, 2.54):
        other = mt.select(None, x * unit)
        assert [fit.family for fit in other] == [fit.family for fit in given]
        assert other.weights == approx(given.weights, abs=1e-4)
        assert other[0].distribution.ppf(0.05) == approx(unit * given[0].distribution.ppf(0.05))
    assert np.isfinite(given[0].distribution.logpdf([x.min() / 2, 2 * x.max()])).all()


@pytest.mark.parametrize(
    ("x", "kind"),
    [
        (stats.nbinom(2, 0.3).ppf(u(200)), "counts"),
        (stats.poisson(100).ppf(u(200)), "counts"),
        (np.array([3, 7, 1, 12, 5, 9, 4, 15]), "counts"),
        (stats.norm(170, 7).ppf(u(150)).round(), "measurements"),
        (25 * stats.poisson(6).ppf(u(100)), "measurements"),
    ],
)
def test_whole_numbers_are_counts_where_they_look_it(x, kind):
    ranking = mt.select(None, x)
    assert kind in ranking.taken_as
    assert {fit.family.support[0].is_whole for fit in ranking} == {kind == "counts"}


@pytest.mark.parametrize(
    ("zeros", "others"),
    [
        (30, stats.gamma(3, scale=2).ppf(u(70))),
        (5, stats.lognorm(0.5, scale=900).ppf(u(45)).round()),
    ],
)
def test_exact_zeros_get_an_atom(zeros, others):
    best = mt.select(None, np.append(np.zeros(zeros), others))[0]
    (share, atom), (_, density) = best.distribution.components
    assert (share, atom.mean) == approx((zeros / best.n, 0))
    alone = mt.fit(density.family, others).log_likelihood
    split = zeros * np.log(share) + len(others) * np.log1p(-share)
    assert best.log_likelihood == approx(alone + split)


def test_zeros_that_rounding_explains_get_none():
    best = mt.select(None, (2 * stats.expon(scale=2).ppf(u(300))).round() / 2)[0]
    assert (best.family, best.params["scale"]) == (mt.family("exponential"), approx(2, rel=0.01))


def test_proportions_get_atoms_at_both_ends():
    ranking = mt.select(None, np.r_[np.zeros(12), np.ones(7), stats.beta(2, 5).ppf(u(31))])
    assert str(ranking[0].family) == "mixture(point(at=0), point(at=1), beta)"
    assert [weight for weight, _ in ranking[0].distribution.components] == approx(
        [0.24, 0.14, 0.62]
    )
    assert "exact values of 0 and 1" in str(ranking)


def test_a_fixed_end_counts_only_where_the_values_come_near_it():
    assert str(mt.select(None, stats.beta(5, 2).ppf(u(60)))[0].family) == "beta"
    assert reasons(mt.select(None, stats.gamma(3).ppf(u(60)) / 1000))["beta"] == "tied to a unit"


@pytest.mark.parametrize("truth", [stats.lognorm(1.4, scale=400), stats.lomax(1.3, scale=300)])
def test_losses_over_deductibles_get_a_positive_family(truth):
    deductibles = np.resize([250.0, 500, 1000], 150)
    losses = truth.isf(u(150) * truth.sf(deductibles))
    ranking = mt.select(None, losses, truncated=(deductibles, None))
    assert max(fit.distribution.cdf(0) for fit in ranking) < 0.01
    assert reasons(ranking)["student_t"] == "mass below 0"


@pytest.mark.parametrize("centre", [0, 50, -50])
def test_values_that_are_negative_or_far_from_zero_keep_the_whole_line(centre):
    assert str(mt.select(None, stats.laplace(centre).ppf(u(200)))[0].family) == "laplace"


def test_a_shape_is_assumed_only_where_the_rows_can_confirm_it():
    few, many = (mt.select(None, stats.expon.ppf(u(n))) for n in (20, 200))
    assert (few[0].df, reasons(few)["exponential"]) == (2, "too few rows to fix a shape")
    assert str(many[0].family) == "exponential"


def test_errors_do_not_lift_a_density_that_has_shrunk_to_a_point():
    effects, errors = stats.norm(-0.8, 0.5).ppf(u(9)), np.linspace(0.1, 0.5, 9)
    fit = mt.fit("inverse_gaussian", effects, errors=errors)
    assert fit.log_likelihood == approx(stats.norm(0, errors).logpdf(effects).sum(), abs=0.01)


@pytest.mark.parametrize(
    ("truth", "name"), [(stats.uniform(), "uniform"), (stats.pareto(2.5), "pareto")]
)
def test_an_end_at_the_extreme_needs_evidence(truth, name):
    few = truth.ppf(u(10))
    assert mt.fit(name, few).bic < (ranking := mt.select(None, few))[0].bic
    assert reasons(ranking)[name] == "a doubtful end"
    assert str(mt.select(None, truth.ppf(u(200)))[0].family) == name


@pytest.mark.slow
def test_an_outlier_is_no_evidence_of_an_end():
    ranking = mt.select(None, x := np.append(stats.gamma(40).ppf(u(20)), 900))
    assert mt.fit("pareto", x).bic < mt.fit("loglogistic", x).bic - 9
    assert reasons(ranking)["pareto"] == "a doubtful end"


def test_no_edge_wins_by_ties():
    ranking = mt.select(None, x := [2.5] * 9 + [2.6])
    assert mt.fit("pareto", x).bic < ranking[0].bic
    assert reasons(ranking)["pareto"] == "rests on ties"


@pytest.mark.slow
def test_no_further_shape_wins_by_ties():
    ranking = mt.select(None, np.append([0.05] * 15, 0.1 + stats.lognorm(1).ppf(u(25))))
    assert ranking[0].family.size <= 2


def test_a_further_shape_does_not_stand_in_for_an_edge():
    ranking = mt.select(None, x := np.random.default_rng(0).random(200))
    assert mt.fit("generalized_pareto", x).bic < ranking[0].bic
    assert ranking[0].family == mt.family("uniform")


@pytest.mark.slow
def test_an_edge_must_lead_the_mixtures_too():
    x = np.append(stats.norm(0).ppf(u(40)), stats.norm(4.5).ppf(u(40)))
    ranking = mt.select(None, x)
    assert mt.fit("uniform", x).bic < mt.fit("gaussian", x).bic - 9
    assert (size(ranking[0]), reasons(ranking)["uniform"]) == (2, "a doubtful end")


def test_a_last_count_that_no_row_reaches_does_not_stand_in_for_spread():
    x = np.arange(13)
    rows = (3000 * stats.betabinom(12, 34, 32).pmf(x)).round()
    best = mt.select(None, x, weights=rows)[0]
    assert mt.fit("binomial", x, weights=rows).bic < best.bic
    assert (str(best.family), best.params["trials"]) == ("beta_binomial", 12)


def test_counts_that_show_no_end_are_not_searched_for_one():
    ranking = mt.select(None, stats.poisson(2).ppf(u(100)) + 1, truncated=(1, None))
    assert (mt.family("beta_binomial"), "a doubtful end", None) in ranking.left_out
    assert str(ranking[0].family) == "poisson"


def test_the_rules_serve_a_family_that_they_have_never_heard_of(fresh_registry):
    def define(name, parameters, logpdf, support):
        mt.register(mt.define(name, parameters=parameters, logpdf=logpdf, support=support))

    def half(x, width):
        return -((x / width) ** 2) / 2 - np.log(width * np.sqrt(np.pi / 2))

    define("folded", {"width": mt.positive}, half, mt.positive)
    define(
        "unit_tail", {"a": mt.positive}, lambda x, a: np.log(a) - (a + 1) * np.log1p(x), mt.positive
    )
    ranking = mt.select(None, np.append(np.zeros(20), stats.halfnorm(scale=7).ppf(u(80))))
    assert str(ranking[0].family) == "mixture(point(at=0), folded)"
    assert reasons(ranking)["unit_tail"] == "tied to a unit"


def test_labels_get_latent_classes(cli, tmp_path, monkeypatch):
    yes = np.random.default_rng(0).random((200, 5)) < np.repeat([0.1, 0.9], 100)[:, None]
    frame = pd.DataFrame(np.where(yes, "yes", "no"), columns=list("abcde"))
    expected = mt.fit("mixture(product(categorical), k=2)", frame).bic
    assert [mt.select(None, data)[0].bic for data in (frame, yes)] == approx([expected] * 2)
    monkeypatch.setattr(
        "sys.stdin", io.TextIOWrapper(io.BytesIO(frame.to_csv(index=False).encode()))
    )
    assert cli("select", "-", "--k", "2").out.splitlines()[1].split()[-4] == f"{expected:.2f}"
    assert mt.select(None, frame["a"])[0].params["probabilities"][1] == approx(yes[:, 0].mean())


@pytest.mark.parametrize("cells", [["1", "2", "x", "1", "2", "1"], ["1 mg", "2 mg"] * 4])
def test_numbers_with_a_slip_are_no_labels(cells):
    with pytest.raises(mt.DataError, match="number"):
        mt.select(None, cells)


def test_the_points_of_a_scale_get_a_probability_each():
    ranking = mt.select(None, [1, 2, 3, 4, 5], weights=[100, 20, 20, 60, 200])
    assert ranking[0].params["probabilities"] == approx([0.25, 0.05, 0.05, 0.15, 0.5])
    assert ranking.quantile(0.9) == (5, 5, 5)


def test_constant_measurements_are_refused():
    with pytest.raises(mt.DataError, match="all the same"):
        mt.select(None, [2.5] * 9)


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        ([1.5, 2.2, 4.1], {"event": [0, 0, 0]}, "every row is censored"),
        ([0, 1, 0.3], {}, "apart from the rows at 0 and 1"),
        ([1.5, 2.2, 4.1], {"criterion": "aicc"}, "finite AICc"),
        (np.column_stack([u(30), 32 + 1.8 * u(30)]), {}, "collinear"),
    ],
)
def test_a_choice_that_cannot_be_made_is_refused_with_its_cause(data, options, cause):
    with pytest.raises(mt.DataError, match=cause):
        mt.select(None, data, **options)


def test_a_column_with_one_label_prints():
    assert "categorical(levels=['a'])" in str(mt.select(None, ["a"] * 5))


# Rounding


@pytest.mark.parametrize("seed", range(5))
def test_the_step_changes_with_the_unit(seed):
    rng = np.random.default_rng(seed)
    steps, unit = np.unique(rng.integers(-50, 400, 30)), np.exp(rng.normal(0, 5))
    assert step_of(unit * (steps + 0.3)) == approx(unit)
    assert step_of(np.sort(rng.normal(size=30))) is None


@pytest.mark.parametrize("step", [10, 0.25])
def test_a_ranking_says_that_it_rounds_and_keeps_the_scale_of_fit(step):
    hours = step * np.ceil(stats.weibull_min(2, scale=8).ppf(u(60)))
    seen = {"data": np.minimum(hours, 9 * step), "event": hours < 9 * step}
    ranking = mt.select(None, **seen)
    assert f"rounded to {step:g}" in str(ranking)
    best, masses = ranking[0], mt.fit(ranking[0].family, **seen, rounded=step)
    assert best.params == approx(masses.params, rel=1e-4)
    assert best.log_likelihood == approx(masses.log_likelihood - seen["event"].sum() * np.log(step))
    assert best.log_likelihood == approx(mt.fit(best.family, **seen).log_likelihood, abs=0.5)


# A component must earn its place


@pytest.mark.parametrize(
    ("k", "dim", "rows"), [(6, 2, 30), (7, 1, 6), pytest.param(12, 3, 40, marks=pytest.mark.slow)]
)
def test_k_grows_for_as_long_as_it_pays(k, dim, rows):
    best = mt.select(None, clusters(k, dim, rows))[0]
    assert (size(best), "largest_k" in codes(best)) == (k, False)


@pytest.mark.parametrize(("candidates", "dim"), [(None, 2), ("gaussian", 1)])
def test_a_range_that_cuts_the_search_short_is_pointed_out(candidates, dim):
    assert "largest_k" in codes(mt.select(candidates, clusters(4, dim, 20), k=[1, 2])[0])
    assert "largest_k" not in codes(mt.select(candidates, clusters(2, dim, 20), k=[1, 2, 3])[0])


@pytest.mark.parametrize(("seed", "step"), [(0, 50), (1, 0.5)])
def test_tied_lifetimes_get_one_component(seed, step):
    hours = np.ceil(20 * np.random.default_rng(seed).weibull(1.5, 70)) * step
    end = np.quantile(hours, 0.3) + step / 50
    assert size(mt.select(None, np.minimum(hours, end), event=hours < end)[0]) == 1


@pytest.mark.parametrize(
    "heap",
    [
        [24.98] * 14 + [24.97, 25],
        pytest.param([10.0] * 30 + [9.99, 10.01] * 2, marks=pytest.mark.slow),
    ],
)
def test_a_heap_is_no_component(heap):
    wages = np.append(stats.lognorm(0.5, scale=8).ppf(u(250)).round(2), heap)
    best = mt.select(None, wages)[0]
    assert not best.collapsed
    assert min(part.variance for _, part in best.distribution.components) > 0.3**2


@pytest.mark.parametrize(("seed", "columns"), [(1, 4), (5, 3)])
def test_ratings_get_gaussian_classes_that_are_not_flat(seed, columns):
    noise = np.random.default_rng(seed).normal(size=(300, columns)) * 0.9
    best = mt.select(
        None, np.clip(np.round(noise + np.repeat([2.2, 3.9], [120, 180])[:, None]), 1, 5)
    )[0]
    spreads = [np.linalg.eigvalsh(part.covariance)[0] for _, part in best.distribution.components]
    assert len(spreads) == 2 and min(spreads) > 1 / 12
    assert seed != 1 or best.bic == approx(3493.6, abs=0.05)


@pytest.mark.parametrize("far", [[6.0], [-5.0, -5.1]])
def test_no_fit_is_below_a_regular_one_that_is_nested_in_it(far):
    x = np.append(stats.norm.ppf(u(25)), far)
    specs = ["mixture(gaussian, k=2)", "mixture(gaussian, k=2, shared=variance)"]
    own, shared = (mt.fit(spec, x) for spec in specs)
    assert shared.log_likelihood > own.log_likelihood or own.collapsed
    ranked = {str(fit.family): fit for fit in mt.select(["gaussian", *specs], x)}
    assert ranked[specs[1]].collapsed and not next(iter(ranked.values())).collapsed


def test_a_mixture_that_leads_by_a_little_is_left_out_unless_k_is_given():
    x = np.random.default_rng(6).normal(np.repeat([0, 4], 20))
    ranking, named = mt.select(None, x), mt.select(None, x, k=[1, 2])
    assert (size(ranking[0]), size(named[0])) == (1, 2)
    assert reasons(ranking)[str(named[0].family)] == "too little evidence"


@pytest.mark.parametrize("shape", [(8, 2), (3, 5)])
def test_a_few_rows_in_several_columns_get_no_class_each(shape):
    assert size(mt.select(None, np.random.default_rng(0).normal(size=shape))[0]) == 1


def test_groups_say_when_the_range_cut_them_short():
    counts, by = stats.poisson([[2], [2], [30]]).ppf(u(30)).ravel(), [0] * 30 + [1] * 60
    for criterion in ("bic", "aic"):
        fits = mt.select("poisson", counts, k=[1, 2], by=by, criterion=criterion, workers=1)
        assert fits.status.tolist() == ["ok", "largest_k"]


@pytest.mark.parametrize(
    ("x", "specs"),
    [
        (
            np.append(stats.norm.ppf(u(25)), [-5, -5.1]),
            ["mixture(gaussian, k=2)", "mixture(gaussian, k=2, shared=variance)"],
        ),
        (
            np.append(stats.norm(8, 2).ppf(u(100)), [13] * 30 + [13.5] * 25 + [12.5, 14]),
            ["mixture(gaussian, k=2)"],
        ),
    ],
)
def test_a_group_gets_the_winner_that_it_gets_alone(x, specs):
    alone = mt.select(["gaussian", *specs], x)
    assert min(mt.fit(spec, x).bic for spec in specs) < alone[0].bic
    fits = mt.select(["gaussian", *specs], np.tile(x, 2), by=np.repeat([0, 1], len(x)), workers=1)
    assert list(fits.families) == [alone[0].family] * 2


def test_named_candidates_are_all_fitted_as_they_stand():
    names = ["uniform", "gaussian", "chi_squared"]
    ranking = mt.select(names, x := stats.expon.ppf(u(12)))
    assert {str(f.family): f.bic for f in ranking} == {name: mt.fit(name, x).bic for name in names}


# How sure the choice is


@pytest.mark.parametrize("criterion", ["aic", "aicc", "bic"])
def test_the_weights_are_those_of_the_criterion(criterion):
    x, n = stats.gamma(1.5).ppf(u(12)), 12
    peers = {"exponential": stats.expon, "gamma": stats.gamma, "weibull": stats.weibull_min}
    scores = {}
    for name, peer in peers.items():
        df = len(params := peer.fit(x, floc=0)) - 1
        each = {"aic": 2, "aicc": 2 + 2 * (df + 1) / (n - df - 1), "bic": np.log(n)}[criterion]
        scores[name] = df * each - 2 * peer.logpdf(x, *params).sum()
    ranking, order = mt.select(list(peers), x, criterion=criterion), sorted(scores, key=scores.get)
    assert [str(fit.family) for fit in ranking] == order
    odds = np.exp([-scores[name] / 2 for name in order])
    assert ranking.weights == approx(odds / odds.sum(), abs=1e-5)


def test_a_quantile_is_that_of_the_averaged_distribution_function():
    ranking = mt.select(["loglogistic", "lognormal", "weibull"], CONCENTRATIONS)
    members, found = [fit.to_scipy() for fit in ranking], ranking.quantile([0.05, 0.99])
    for q, estimate in zip([0.05, 0.99], found.estimate, strict=True):
        assert ranking.weights @ [member.cdf(estimate) for member in members] == approx(q)
    own = np.array([fit.quantile([0.05, 0.99]) for fit in ranking])
    for j, ends in ((1, found.low), (2, found.high)):
        assert (own[:, j].min(axis=0) < ends).all() and (ends < own[:, j].max(axis=0)).all()


def test_the_ends_average_the_tail_areas():
    """The median of a Gaussian of known variance has an exact tail area."""
    x = stats.norm(0, 1.4).ppf(u(16))
    ranking = mt.select(["gaussian(variance=1)", "gaussian(variance=4)"], x)
    errors = np.array([fit.distribution.variance**0.5 / 4 for fit in ranking])
    end = optimize.brentq(lambda at: ranking.weights @ stats.norm.sf(at / errors) - 0.05, 0, 5)
    assert ranking.quantile(0.5, level=0.9) == approx((0, -end, end), abs=0.01)


def test_an_assumed_shape_does_not_shorten_the_interval():
    ranking = mt.select(["exponential", "weibull"], stats.weibull_min(1.2).ppf(u(20)))
    assert ranking.weights[0] > 0.5 and ranking[0].df == 1
    assert ranking.quantile(0.05)[1:] == approx(ranking[1].quantile(0.05)[1:])


def test_one_model_gives_its_own_interval_and_counts_stay_whole():
    counts = stats.nbinom(2, 0.3).ppf(u(40))
    (fit,) = ranking = mt.select("geometric", counts)
    assert ranking.quantile(0.9) == fit.quantile(0.9)
    estimate, low, high = mt.select(None, counts).quantile(0.9)
    assert low < estimate == stats.nbinom(2, 0.3).ppf(0.9) < high < 20
    assert low.is_integer() and high.is_integer()


def test_a_quantile_has_ends_where_the_trials_are_free():
    assert mt.fit("binomial", [5] * 8).quantile(0.9) == (5, 5, 5)
    counts = stats.nbinom(3, 0.4).rvs(60, random_state=1)
    limit = mt.fit("negative_binomial", counts).quantile(0.9)
    assert mt.fit("beta_binomial", counts).quantile(0.9) == approx(limit, abs=1)


# Printing


def test_the_command_prints_what_python_does(skewed, cli, tmp_path):
    np.savetxt(path := tmp_path / "x.csv", CONCENTRATIONS)
    ranking = mt.select(None, path)
    assert cli("select", path).out == f"{ranking}\n"
    everything = cli("select", path, "--all").out
    assert everything == ranking.summary(all=True) + "\n"
    assert "\nrayleigh (" in everything and "\nrayleigh" not in str(ranking)
    assert str(ranking).endswith(str(ranking[0])) and len(str(ranking).splitlines()) < 18
    assert repr(pickle.loads(pickle.dumps(skewed))) == repr(skewed)


@pytest.mark.slow
def test_the_command_averages_a_quantile(cli, tmp_path):
    np.savetxt(path := tmp_path / "x.csv", CONCENTRATIONS)
    command = ["select", path, "gamma", "lognormal", "--criterion", "aicc", "--quantile", "0.05"]
    ranking = mt.select(["gamma", "lognormal"], path, criterion="aicc")
    found, printed = ranking.quantile(0.05), cli(*command, "--json").json
    assert printed[0]["averaged_quantiles"] == [{"q": 0.05, **found._asdict()}]
    assert [row["weight"] for row in printed] == approx(ranking.weights)
    assert f"0.05 quantile {found.estimate:.6g}" in cli(*command).out


def test_a_notebook_gets_a_table_in_which_text_stays_text():
    label = "<script>alert(1)</script>"
    page = mt.select(None, pd.DataFrame({label: [label, "b"] * 5}))._repr_html_()
    assert "<table>" in page and "<script" not in page and html.escape(label) in page


def test_json_examines_the_fits_that_are_printed(cli, tmp_path):
    np.savetxt(path := tmp_path / "x.csv", stats.lognorm(1.5).ppf(u(1000)))
    few, every = (cli("select", path, *more, "--json").json for more in ([], ["--all"]))
    assert few[:2] == every[:2] and len(few) == len(every) > 2
    for own, whole in zip(few[2:], every[2:], strict=True):
        assert own.keys() == whole.keys() and whole["intervals"]
        assert (own["bic"], own["params"], own["intervals"]) == (
            whole["bic"],
            whole["params"],
            None,
        )


def test_counts_without_zeros_get_a_hurdle():
    x = np.random.default_rng(0).negative_binomial(2, 0.3, 1500)
    assert repr(mt.select(None, x[x > 0])[0].family) == "hurdle(negative_binomial)"
    assert repr(mt.select(None, x)[0].family) == "negative_binomial"


def test_a_threshold_is_not_imitated_by_a_mixture():
    x = 100 + 20 * stats.weibull_min.ppf((np.arange(600) + 0.5) / 600, 1.5)
    assert repr(mt.select(None, x)[0].family) == "shifted(weibull)"
