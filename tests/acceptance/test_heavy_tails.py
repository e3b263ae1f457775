"""Student's t in several columns, alone and in mixtures, against scipy's density."""

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import logsumexp

import momentry as mt
from gaussian_cases import errors_by_differences
from momentry.estimate.elliptical import curvature

SCATTER = np.array([[2.0, 1.0], [1.0, 3.0]])


def heavy(n, seed=0, df=4):
    return stats.multivariate_t([1, -2], SCATTER, df).rvs(n, random_state=seed)


def clusters(n, seed=0, gap=6):
    return np.vstack([heavy(n, seed), heavy(n, seed + 100) * [1.5, 0.7] + gap])


def height(x, weight, dfs, locations, scatters):
    parts = zip((weight, 1 - weight), locations, scatters, dfs, strict=True)
    terms = [np.log(w) + stats.multivariate_t(*own).logpdf(x) for w, *own in parts]
    return logsumexp(terms, axis=0).sum()


def full(entries):
    return np.array([entries[:2], entries[1:]])


#: For each spelling: its free numbers after the weight and the locations, and the dfs and scatters.
SPELLINGS = {
    "student_t": (
        "df_1 df_2 " + " ".join(f"scatter_{i}[{j}]" for i in "12" for j in ("0,0", "0,1", "1,1")),
        lambda p: (p[:2], [full(p[2:5]), full(p[5:])]),
    ),
    "student_t, shared=[df, scatter]": (
        "df scatter[0,0] scatter[0,1] scatter[1,1]",
        lambda p: (p[[0, 0]], [full(p[1:])] * 2),
    ),
    "student_t, structure=EII": (
        "df_1 df_2 scatter_1[0,0]",
        lambda p: (p[:2], [p[2] * np.eye(2)] * 2),
    ),
    "student_t, shared=df, structure=VEI": (
        "df scatter_1[0,0] scatter_1[1,1] scatter_2[0,0]",
        lambda p: (p[[0, 0]], [np.diag(p[1:3]), np.diag(p[1:3]) * p[3] / p[1]]),
    ),
    "student_t(dim=2, df=3), structure=VII": (
        "scatter_1[0,0] scatter_2[0,0]",
        lambda p: ([3, 3], [own * np.eye(2) for own in p]),
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_mixture_has_scipys_maximum_and_curvature(spelling):
    (names, rest), x = SPELLINGS[spelling], clusters(80)
    parts, _, options = spelling.replace(", df", ";df").partition(", ")
    fit = mt.fit(f"mixture({parts.replace(';', ',')}, k=2, {options})", x)
    names = ["weight_1", *(f"location_{i}[{j}]" for i in "12" for j in "01"), *names.split()]
    rows = {row[0]: row[1:] for row in fit.rows()}
    top, errors, lows, highs = np.array([rows[name] for name in names]).T

    def likelihood(p):
        dfs, scatters = rest(p[5:])
        return height(x, p[0], dfs, [p[1:3], p[3:5]], scatters)

    assert fit.df == len(names)
    assert fit.log_likelihood == pytest.approx(likelihood(top))
    assert np.abs(optimize.approx_fprime(top, likelihood, 1e-7) * errors).max() < 1e-3
    assert errors == pytest.approx(errors_by_differences(likelihood, top, step=3e-4), rel=5e-3)
    assert ((lows < top) & (top < highs) & (highs - lows > 3 * errors)).all()


def test_the_profile_of_df_falls_as_scipys_likelihood_does():
    fit = mt.fit("student_t", x := heavy(80))
    for end in fit.intervals(method="profile")["df"]:
        held = mt.fit(f"student_t(dim=2, df={end})", x)
        assert held.log_likelihood == pytest.approx(held.to_scipy().logpdf(x).sum())
        assert fit.log_likelihood - held.log_likelihood == pytest.approx(1.9207, abs=5e-3)
    assert fit.distribution.covariance == pytest.approx(
        fit.params["scatter"] / (1 - 2 / fit.params["df"])
    )


@pytest.mark.parametrize("spec", ["{}", "mixture({}, k=2, structure=EEV)"])
def test_light_tails_reach_the_gaussian_limit(spec):
    x = np.random.default_rng(0).uniform(size=(60, 2)) + np.repeat([0, 2], 30)[:, None]
    fit, limit = (mt.fit(spec.format(name), x) for name in ("student_t", "gaussian"))
    name = next(name for name in fit.params if name.startswith("df"))
    assert fit.log_likelihood == pytest.approx(limit.log_likelihood, abs=1e-6)
    assert {warning.code for warning in fit.warnings} - {"poor_fit"} == {"boundary"}
    assert np.isnan(fit.stderr[name])
    assert fit.intervals()[name][1] == np.inf


def test_it_follows_each_columns_units():
    plain, moved = (mt.fit("student_t", x) for x in (heavy(80), heavy(80) * [1e-6, 1e6] + [0, 1e9]))
    assert moved.log_likelihood == pytest.approx(plain.log_likelihood, abs=1e-5)


@pytest.mark.parametrize("structure", ["VVV", pytest.param("EVE", marks=pytest.mark.slow), "VII"])
def test_clusters_with_wild_outliers_are_found_and_saved(structure, tmp_path):
    x = np.vstack([clusters(60, gap=20), [[1e9, 1e9], [-1e4, 300]]])
    fit = mt.fit(f"mixture(student_t, k=2, shared=df, structure={structure})", x)
    assert (fit.classify(x)[:120] == np.repeat([0, 1], 60)).mean() > 0.97
    assert not fit.collapsed
    mt.save(fit, tmp_path / "fit.json")
    again = mt.load(tmp_path / "fit.json")
    assert again.family == fit.family
    assert (again.distribution.logpdf(x) == fit.distribution.logpdf(x)).all()


def test_select_counts_the_clusters():
    ranking = mt.select(["student_t", "gaussian"], clusters(150, gap=12), k=range(1, 4))
    assert repr(ranking[0].family) == "mixture(student_t(dim=2), k=2)"


def test_many_rows_reach_the_maximum_from_memory_and_in_chunks():
    x = clusters(6000)
    fit = mt.fit("mixture(student_t, k=2)", x)
    p, e = fit.params, fit.stderr
    rest = [[p[f"{name}_{i}"] for i in "12"] for name in ("location", "scatter")]
    moved = [
        height(x, p["weight_1"], [p["df_1"] + s * e["df_1"], p["df_2"]], *rest)
        for s in (-0.1, 0, 0.1)
    ]
    assert moved[1] == pytest.approx(fit.log_likelihood)
    assert moved[1] == max(moved)
    chunked = mt.fit("mixture(student_t, k=2)", iter(np.array_split(x, 3)))
    assert chunked.params["df_1"] == pytest.approx(p["df_1"], abs=e["df_1"] / 10)


@pytest.mark.slow
def test_resamples_surveys_and_probes_agree_with_the_information(monkeypatch):
    fit = mt.fit("student_t", x := heavy(600))
    others = [
        mt.fit("student_t", x, bootstrap=100),
        mt.fit("student_t", x, sampling_weights=np.full(len(x), 3.0)),
    ]
    monkeypatch.setattr(curvature, "_MOST_PARAMETERS", 0)
    for other in [*others, mt.fit("student_t", x)]:
        assert fit.family.pack(other.stderr) == pytest.approx(fit.family.pack(fit.stderr), rel=0.25)


def test_a_misfit_is_seen():
    x = np.random.default_rng(0).exponential(size=(500, 2))
    assert mt.fit("student_t", x).goodness[0].p_value < 1e-4


def test_what_has_no_fit_is_refused():
    x = heavy(40)
    with pytest.raises(mt.DataError, match="collinear"):
        mt.fit("student_t", x[:, :1] * [1, 2])
    with pytest.raises(mt.DataError, match="missing cells"):
        mt.fit("student_t", np.vstack([x, [0, np.nan]]), missing="keep")
    with pytest.raises(mt.FamilyError, match="no moments"):
        mt.moment_count("mixture(student_t(dim=2), k=2, structure=VEI)")


def test_a_pinned_location_takes_the_general_engine_to_the_same_maximum():
    fit = mt.fit("student_t", x := heavy(80))
    held = mt.fit(fit.family(location=fit.params["location"].tolist()), x)
    assert held.params["df"] == pytest.approx(fit.params["df"], rel=1e-5)
