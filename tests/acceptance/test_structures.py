"""Covariance structures, judged by mclust's fits, by their definitions and by scipy."""

import json
import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from scipy.special import logsumexp
from sklearn.mixture import GaussianMixture
from sklearn.utils.estimator_checks import check_estimator

import momentry as mt
from gaussian_cases import errors_by_differences
from momentry.sklearn import MomentMixture
from shared_files import shared_cases, shared_path

CODES = "EII VII EEI VEI EVI VVI EEE VEE EVE VVE EEV VEV EVV VVV".split()  # noqa: SIM905
#: Rankings take a second or more each, so the benchmark checks the others.
RANKED = ("lake_acidity.csv", "old_faithful.csv", "banknotes.csv")


def spec(code, k=2):
    return f"mixture(gaussian, k={k}, structure={code})"


@cache
def real(name):
    return pd.read_csv(shared_path(f"data/{name}"))


@cache
def fitted(family, name):
    return mt.fit(family, real(name))


def two_groups(n, dim=2, gap=2.5):
    rng = np.random.default_rng(n)
    second = rng.random((n, 1)) < 0.4
    return (rng.normal(size=(n, dim)) * (1 + second) + gap * second) @ np.triu(np.ones((dim, dim)))


def covariances(fit):
    return np.array([part.covariance for _, part in fit.distribution.components])


def assert_obeys(code, matrices):
    values = np.linalg.eigvalsh(matrices)
    volumes = np.exp(np.log(values).mean(axis=1))
    units = matrices / volumes[:, None, None]
    if code[0] == "E":
        assert volumes == approx(volumes[0], rel=1e-6)
    if code[1] == "I":
        assert values / volumes[:, None] == approx(1, rel=1e-6)
    if code[1] == "E":
        assert values / volumes[:, None] / (values[0] / volumes[0]) == approx(1, rel=1e-6)
    if code[2] != "V":
        axes = np.eye(len(units[0])) if code[2] == "I" else np.linalg.eigh(units[0])[1]
        turned = axes.T @ units @ axes
        sd = np.sqrt(turned.diagonal(0, 1, 2))
        assert turned / sd[:, None] / sd[..., None] - np.eye(len(axes)) == approx(0, abs=1e-6)
        if code[1] == "E":
            assert sd / sd[0] == approx(1, rel=1e-6)


def is_nested(inner, outer):
    return all("IEV".index(a) <= "IEV".index(b) for a, b in zip(inner, outer, strict=True))


def scipys_likelihood(fit, x):
    terms = [np.log(w) + part.to_scipy().logpdf(x) for w, part in fit.distribution.components]
    return logsumexp(terms, axis=0).sum()


@pytest.mark.parametrize(
    "case", shared_cases("data/peers.json", lambda case: "structure=" in case.get("family", ""))
)
def test_mclusts_likelihood_is_reached_under_the_same_structure(case):
    fit, code = fitted(case["family"], case["data"]), case["family"][-4:-1]
    assert fit.log_likelihood > case["log_likelihood"] - 0.01
    assert (fit.df, fit.collapsed) == (case["df"], False)
    assert fit.log_likelihood == approx(scipys_likelihood(fit, real(case["data"])), abs=1e-6)
    assert_obeys(code, covariances(fit))
    for inner in (inner for inner in CODES if is_nested(inner, code)):
        nested = fitted(case["family"].replace(code, inner), case["data"])
        assert fit.log_likelihood > nested.log_likelihood - 1e-3


@pytest.mark.parametrize(
    "case", shared_cases("data/peers.json", lambda c: "select" in c and c["data"] in RANKED)
)
@pytest.mark.slow
def test_select_is_at_or_below_mclusts_bic(case):
    low, high = case["select"]
    fits = mt.select(None, real(case["data"]), k=range(low, high + 1))
    assert fits[0].bic < case["bic"] + 0.01
    assert not fits[0].collapsed
    regular = {
        (fit.family.structure.code, len(fit.family.components)): fit.log_likelihood
        for fit in fits
        if fit.family.structure and not fit.collapsed
    }
    for (outer, k), value in regular.items():
        inner = [regular.get((code, k), -np.inf) for code in CODES if is_nested(code, outer)]
        assert value > max(inner) - 0.01


def test_own_axes_on_a_few_rows_each_are_spikes():
    """Any three points lie in a plane, so many classes of about three rows can all be thin."""
    x = np.random.default_rng(0).normal(size=(30, 3))
    assert mt.fit(spec("EEV", 7), x).collapsed
    assert len(mt.select(None, x, k=[1, 7, 9])[0].family.components) == 1


@pytest.mark.parametrize("code", ["EVE", "EVV"])
def test_a_class_on_a_line_collapses_within_its_structure(code):
    x = np.random.default_rng(0).normal(size=(90, 2))
    x[:30] = np.outer(x[:30, 0], [1, -1]) + 40
    fit = mt.fit(spec(code), x)
    assert fit.collapsed
    assert_obeys(code, covariances(fit))
    assert fit.log_likelihood == approx(scipys_likelihood(fit, x))


def test_icl_counts_overlap_against_a_mixture(cli, tmp_path):
    x = two_groups(1500, gap=1.5)
    by_bic = mt.select("mixture(gaussian, structure=VEE)", x, k=[1, 2])
    by_icl = mt.select("mixture(gaussian, structure=VEE)", x, k=[1, 2], criterion="icl")
    assert [len(fits[0].family.components) for fits in (by_bic, by_icl)] == [2, 1]
    two = by_icl[1]
    terms = [np.log(w) + part.to_scipy().logpdf(x) for w, part in two.distribution.components]
    assert two.icl == approx(two.df * np.log(1500) - 2 * np.max(terms, axis=0).sum())
    np.savetxt(path := tmp_path / "x.csv", x[:60], delimiter=",")
    ranked = cli("select", path, "--k", "1:2", "--criterion", "icl", "--json").json
    assert [row["icl"] for row in ranked] == sorted(row["icl"] for row in ranked)
    assert "no criterion 'dic'" in cli("select", path, "--criterion", "dic").err


def test_icl_of_one_column():
    x = np.array([0, 1, 1, 2, 3, 5, 8, 9, 9, 12])
    (fit,) = mt.select("mixture(poisson, k=2)", x, criterion="icl")
    terms = [np.log(w) + part.to_scipy().logpmf(x) for w, part in fit.distribution.components]
    assert fit.icl == approx(3 * np.log(10) - 2 * np.max(terms, axis=0).sum())


@pytest.mark.parametrize("code", ["VII", "EVI", "VEE", "VVE", "EEV"])
def test_standard_errors_are_those_of_the_observed_information(code):
    """In two columns, with a volume, an elongation and an angle for each covariance."""
    x = two_groups(300)
    fit = mt.fit(spec(code), x)
    found = covariances(fit)
    axes = np.linalg.eigh(found)[1][:, :, 0] if code[2] != "I" else np.array([[1.0, 0.0]] * 2)
    axes = axes[[0, 0]] if code[2] == "E" else axes
    along = np.log(np.einsum("ci,cij,cj->c", axes, found, axes))
    volumes = np.linalg.slogdet(found)[1] / 2
    own = [volumes, along - volumes, np.arctan2(axes[:, 1], axes[:, 0])]
    sizes = ["IEV".index(letter) for letter in code]

    def mixture(z):
        parts = np.split(z[5:], np.cumsum(sizes)[:2])
        v, s, a = (np.resize(part, 2) if len(part) else np.zeros(2) for part in parts)
        turn = np.moveaxis([[np.cos(a), -np.sin(a)], [np.sin(a), np.cos(a)]], -1, 0)
        variances = np.exp(np.column_stack([v + s, v - s]))
        return [z[0], 1 - z[0]], z[1:5].reshape(2, 2), turn * variances[:, None] @ turn.mT

    def likelihood(z):
        parts = zip(*mixture(z), strict=True)
        terms = [np.log(w) + stats.multivariate_normal.logpdf(x, m, c) for w, m, c in parts]
        return logsumexp(terms, axis=0).sum()

    start = [[fit.params["weight_1"]], fit.params["mean_1"], fit.params["mean_2"]]
    z = np.concatenate(start + [values[:size] for values, size in zip(own, sizes, strict=True)])
    assert (likelihood(z), len(z)) == approx((fit.log_likelihood, fit.df))
    expected = errors_by_differences(likelihood, z, lambda z: np.append(z[:3], mixture(z)[2][1]))
    ours = [[fit.stderr["weight_1"]], fit.stderr["mean_1"], fit.stderr["covariance_2"].ravel()]
    assert np.concatenate(ours) == approx(expected, rel=2e-3, abs=1e-9)
    both = np.isin(fit.family.entry_names, ["mean_1[0]", "mean_2[0]"])
    error = errors_by_differences(likelihood, z, lambda z: z[1:2] + z[3:4])[0]
    assert both @ fit.parameter_covariance @ both == approx(error**2, rel=1e-2)


def test_errors_with_nothing_tied_are_the_plain_mixtures():
    x = two_groups(400, dim=3)
    ours, plain = mt.fit(spec("VVV"), x), mt.fit("mixture(gaussian, k=2)", x)
    assert ours.family.pack(ours.stderr) == approx(plain.family.pack(plain.stderr), rel=1e-3)


@pytest.mark.parametrize("code", ["VII", "VEV"])
@pytest.mark.parametrize("unit", [1e-120, 1e120])
def test_thirty_rows_in_extreme_units(code, unit):
    x = two_groups(30, gap=8)
    fit, scaled = mt.fit(spec(code), x), mt.fit(spec(code), x * unit)
    assert scaled.log_likelihood + 60 * np.log(unit) == approx(fit.log_likelihood)
    assert scaled.stderr["mean_1"] / unit == approx(fit.stderr["mean_1"], rel=1e-4)


def test_more_columns_than_rows():
    groups = np.arange(30) % 2
    x = np.random.default_rng(0).normal(size=(30, 120)) + groups[:, None]
    fit = mt.fit(spec("diagonal"), x)
    assert len(set(fit.distribution.class_probabilities(x).argmax(axis=1) == groups)) == 1
    assert "[0,1]" not in repr(fit)
    with pytest.raises(mt.DataError, match="too few rows"):
        mt.fit(spec("EEV"), x)


def test_a_small_far_group_among_more_rows_than_are_searched():
    x = np.random.default_rng(1).normal(size=(30_000, 20))
    x[:12_000, 0] += 6
    x[-9:] += 30
    weights = [w for w, _ in mt.fit(spec("VII", 3), x).distribution.components]
    assert sorted(weights) == approx([9 / 30_000, 0.4, 0.6], rel=0.02)


def test_a_ranking_of_more_rows_than_are_searched():
    x = two_groups(9000, gap=6)
    fits = mt.select(None, x, k=2)
    assert fits[0].log_likelihood == approx(mt.fit(fits[0].family, x).log_likelihood, abs=0.01)
    assert [fit.log_likelihood for fit in fits] == approx([scipys_likelihood(f, x) for f in fits])


def test_in_one_column_only_the_volume_is_left():
    x = two_groups(100)[:, 0]
    shared = mt.fit("mixture(gaussian, k=2, shared=variance)", x).log_likelihood
    free = mt.fit("mixture(gaussian, k=2)", x).log_likelihood
    found = [mt.fit(spec(code), x).log_likelihood for code in ("E", "EVV", "V", "spherical")]
    assert found == approx([shared, shared, free, free])


def test_a_structured_fit_is_saved_and_pickled(tmp_path):
    fit = mt.select(None, two_groups(60, gap=8), k=2)[3]
    mt.save(fit, path := tmp_path / "fit.json")
    profile = {name: np.array(ends) for name, ends in fit.intervals(method="profile").items()}
    for copy in (mt.load(path), pickle.loads(pickle.dumps(fit))):
        assert (repr(copy), copy.family, copy.df) == (repr(fit), fit.family, fit.df)
        assert np.array(copy.intervals(method="profile")["mean_1"]) == approx(profile["mean_1"])


def test_the_errors_of_every_fit_in_a_ranking_are_a_dict():
    fits = mt.select(None, two_groups(60, gap=8), k=2)
    assert [type(fit.stderr) for fit in (*fits[:2], replace(fits[2], n=1))] == [dict] * 3
    errors = json.loads(json.dumps(fits[3].stderr, default=np.ndarray.tolist))
    assert errors["weight_1"] == approx(fits[0].stderr["weight_1"], rel=0.1)
    assert replace(fits[4], stderr=errors).stderr is errors


def test_near_ties_are_in_the_units_of_the_weights():
    x, weights = two_groups(40, gap=8), np.full(40, 1e-3)
    fit = mt.fit(spec("VII", 3), x, weights=weights)
    (tie,) = (warning for warning in fit.warnings if warning.code == "near_tie")
    gap = fit.log_likelihood - fit.alternatives[0].log_likelihood
    assert float(tie.split("within ")[1].split()[0]) == approx(gap, rel=0.1)


def test_large_frequencies_do_not_tie_a_maximum_with_itself():
    x, weights = two_groups(120, dim=3), np.random.default_rng(0).integers(10**7, size=120)
    for code in CODES[:4]:
        # So many copies of 120 rows are no sample from any density.
        assert [w.code for w in mt.fit(spec(code), x, weights=weights).warnings] == ["poor_fit"]


def test_columns_in_units_too_unlike_to_compare():
    x, units = two_groups(40, gap=8), [1e-100, 1e100]
    fit, scaled = mt.fit(spec("VEI"), x), mt.fit(spec("VEI"), x * units)
    assert scaled.log_likelihood == approx(fit.log_likelihood)
    assert scaled.stderr["mean_1"] / units == approx(fit.stderr["mean_1"], rel=1e-4)
    with pytest.raises(mt.DataError, match="Standardise"):
        mt.fit(spec("VII"), x * units)
    for family in (spec("VII"), "mixture(gaussian, k=2)"):
        with pytest.raises(mt.DataError, match="too large"):
            mt.fit(family, x * 1e200)


def test_a_code_for_missing_values_that_dwarfs_the_groups_is_pointed_out():
    x = np.vstack([two_groups(120, dim=3, gap=5), np.full(3, 9_999_999)])
    for fit in (
        mt.select(None, x, k=[1, 3])[0],
        mt.fit("mixture(gaussian, k=3, shared=covariance)", x),
    ):
        assert "unresolved" in [warning.code for warning in fit.warnings]


@pytest.mark.parametrize(("seed", "df"), [(344, None), (398, 3)])
def test_own_variances_pass_a_shared_one_that_isolates_outliers(seed, df):
    rng = np.random.default_rng(seed)
    n, k = rng.choice([30, 60, 150]), rng.integers(2, 7)
    x = rng.normal(size=n)
    if df:
        rng.normal(size=n), rng.integers(3, size=n)
        x = rng.standard_t(df, n)
    shared, free = mt.fit(spec("E", k), x), mt.fit(spec("V", k), x)
    assert not free.collapsed
    assert free.log_likelihood > shared.log_likelihood


def test_an_outlier_has_a_class_only_where_the_variance_is_shared():
    x = np.append(np.random.default_rng(0).normal(size=59), 9)
    shared, free = mt.fit(spec("E"), x), mt.fit(spec("V"), x)
    assert (shared.params["mean_2"], shared.collapsed) == (approx(9), False)
    assert free.collapsed or min(free.params["weight_1"], free.params["weight_2"]) * 60 > 2.5


def test_what_a_structure_refuses():
    values = {"weight_1": 0.5, "mean_1": [0, 0], "mean_2": [1, 1], "covariance_1": np.eye(2)}
    family = mt.family(spec("VII"))(dim=2)
    assert mt.distribution(family, values | {"covariance_2": 3 * np.eye(2)}).pdf([0, 0]) > 0
    with pytest.raises(mt.FamilyError, match="do not have the structure"):
        mt.distribution(family, values | {"covariance_2": np.diag([1, 3])})
    with pytest.raises(mt.FamilyError, match="all Gaussian"):
        mt.family("mixture(poisson, k=2, structure=VVI)")
    with pytest.raises(mt.FamilyError, match="no structure"):
        mt.family(spec("VIV"))
    with pytest.raises(mt.FamilyError, match="vary freely"):
        mt.moment_variety(family, order=3).equations()


@pytest.mark.parametrize(
    ("code", "least", "most"), [("EII", 3, 4), ("EEE", 4, 4), ("VEV", 4, 6), ("VVI", 6, 6)]
)
def test_the_count_inherits_only_what_holds(code, least, most):
    """Equal spheres cannot hold Pearson's two mixtures, so they must not inherit his bound of 6."""
    count = mt.moment_count(mt.family(spec(code))(dim=2))
    assert (count.lower, count.upper, count.generic) == (least, most, None)
    assert count.verify()
    # The same evidence must not pass for a structure that it does not hold for.
    other = mt.family(spec("VII" if code != "EII" else "VVI"))(dim=2)
    assert not replace(count, family=other).verify()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning", "ignore:The rows cannot")
@pytest.mark.parametrize("kind", ["tied", "diag", "spherical"])
def test_each_covariance_type_passes_scikit_learns_checks(kind):
    results = check_estimator(MomentMixture(2, covariance_type=kind), on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_weighted_rows_give_scikit_learns_fit_to_repeated_ones(kind):
    x, weights = two_groups(200, gap=9), np.arange(200) % 4
    ours = MomentMixture(2, covariance_type=kind).fit(x, sample_weight=weights)
    peer = GaussianMixture(2, covariance_type=kind, tol=1e-12, reg_covar=0, random_state=0)
    order = peer.fit(x.repeat(weights, axis=0)).means_[:, 0].argsort()
    for name in ("covariances_", "precisions_", "precisions_cholesky_"):
        expected = getattr(peer, name) if kind == "tied" else getattr(peer, name)[order]
        assert getattr(ours, name) == approx(expected, rel=1e-4, abs=1e-9)
    assert (ours.bic(x), ours.lower_bound_) == approx((peer.bic(x), peer.lower_bound_))


def test_a_ridge_is_added_only_with_a_warning():
    x = np.random.default_rng(0).normal(size=(10, 12))
    with pytest.warns(UserWarning, match="reg_covar"):
        ours = MomentMixture(1).fit(x)
    assert ours.covariances_ == approx(GaussianMixture(1).fit(x).covariances_)
    with pytest.raises(mt.DataError):
        MomentMixture(1, reg_covar=0).fit(x)
