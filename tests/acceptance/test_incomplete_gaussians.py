"""Gaussians on rows with missing cells, judged by scipy's densities of the cells seen."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize
from scipy.special import logsumexp, softmax

import momentry as mt
from gaussian_cases import errors_by_differences, incomplete_mixture, terms_of_cells_seen
from shared_files import shared_cases, shared_path


def likelihood(x, *mixture):
    return logsumexp(terms_of_cells_seen(x, *mixture), axis=0).sum()


def arrays(fit):
    weights, parts = zip(*fit.distribution.components, strict=True)
    return weights, [part.mean for part in parts], [part.covariance for part in parts]


@pytest.mark.parametrize(
    "case", shared_cases("data/peers.json", lambda case: case.get("data") == "air_quality.csv")
)
def test_the_reference_likelihood_is_reached(case, cli):
    path = shared_path(f"data/{case['data']}")
    level = approx(case["log_likelihood"], abs=0.01)
    assert mt.fit(case["family"], pd.read_csv(path), missing="keep").log_likelihood == level
    printed = cli("fit", case["family"], path, "--missing", "keep", "--json").json
    assert printed["log_likelihood"] == level


def test_one_gaussian_matches_direct_maximisation():
    x, _ = incomplete_mixture(0, rows=60, dim=2, k=1)

    def loss(z):
        factor = np.array([[z[2], 0], [z[3], z[4]]])
        return -likelihood(x, [1], [z[:2]], [factor @ factor.T])

    best = optimize.minimize(loss, [*np.nanmean(x, axis=0), 1, 0, 1])
    fit = mt.fit("gaussian", x, missing="keep")
    assert fit.log_likelihood == approx(-best.fun, abs=1e-6)
    assert fit.params["mean"] == approx(best.x[:2], abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_mixtures_reach_the_truths_likelihood(seed):
    x, truth = incomplete_mixture(seed, rows=300, dim=2 + seed, k=2 + seed % 2)
    fit = mt.fit(f"mixture(gaussian, k={len(truth[0])})", x, missing="keep")
    assert fit.log_likelihood > likelihood(x, *truth)
    terms = terms_of_cells_seen(x, *arrays(fit))
    assert fit.log_likelihood == approx(logsumexp(terms, axis=0).sum())
    seen = ~np.isnan(x).all(axis=1)
    assert fit.distribution.class_probabilities(x[seen]) == approx(softmax(terms.T[seen], axis=1))


@pytest.mark.parametrize(("code", "entries"), [("VVI", [0, 2]), ("VVV", [0, 1, 2])])
def test_standard_errors_are_those_of_the_observed_information(code, entries):
    x, _ = incomplete_mixture(5, rows=200, dim=2, k=2)
    fit = mt.fit(f"mixture(gaussian, k=2, structure={code})", x, missing="keep")
    theta, errors = fit.family.pack(fit.params), fit.family.pack(fit.stderr)
    free = np.flatnonzero(theta)
    assert len(free) == fit.df == 5 + 2 * len(entries)

    def at(z):
        own = np.zeros(len(theta))
        own[free] = z
        values = fit.family.unpack(own)
        names = ("weight", "mean", "covariance")
        return likelihood(x, *([values[f"{name}_{i}"] for i in (1, 2)] for name in names))

    assert errors[free] == approx(errors_by_differences(at, theta[free]), rel=2e-3)


def test_round_classes_keep_their_errors_when_only_some_rows_are_held(monkeypatch):
    rng, family = np.random.default_rng(0), "mixture(gaussian, k=2, structure=VEV)"
    x = rng.normal(size=(4000, 3)) + 4 * np.eye(3)[rng.choice(2, 4000)]
    whole = mt.fit(family, x)
    monkeypatch.setattr("momentry.estimate.effort.MOST_ROWS", 1500)
    errors = mt.fit(family, x).stderr
    assert whole.family.pack(errors) == approx(whole.family.pack(whole.stderr), rel=0.1)


def test_columns_that_no_row_has_together_are_named():
    x = np.random.default_rng(0).normal(size=(40, 3))
    x[:20, 0] = x[20:, 2] = np.nan
    with pytest.raises(mt.DataError, match="both the columns 1 and 3,"):
        mt.fit("gaussian", x, missing="keep")


def test_a_column_that_is_nearly_the_sum_of_the_others():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 4))
    x[:, 3] = x[:, :3].sum(axis=1) + 1e-4 * x[:, 3]
    x[rng.random(x.shape) < 0.2] = np.nan
    fit, sums = mt.fit("gaussian", x, missing="keep"), np.vstack([np.eye(3), np.ones(3)])
    assert fit.log_likelihood == approx(likelihood(x, *arrays(fit)), abs=1e-3)
    truth = sums @ sums.T + np.diag([0, 0, 0, 1e-8])
    assert fit.log_likelihood > likelihood(x, [1], [np.zeros(4)], [truth])


def test_chunks_weights_and_units_change_nothing():
    x, _ = incomplete_mixture(1, rows=120, dim=3, k=2)
    spec = "mixture(gaussian, k=2, shared=covariance)"
    level = approx(mt.fit(spec, x, missing="keep").log_likelihood)
    assert mt.fit(spec, da.from_array(x, chunks=(7, 3)), missing="keep").log_likelihood == level
    assert mt.fit(spec, x, weights=np.full(120, 3), missing="keep").log_likelihood / 3 == level
    tiny = mt.fit(spec, x * 1e-100, missing="keep").log_likelihood
    assert tiny + np.isfinite(x).sum() * np.log(1e-100) == level


def test_select_ranks_structures_by_the_cells_seen():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(150, 3)) * [1, 2, 0.5] + 6 * (np.arange(150) % 2)[:, None]
    x[rng.random(x.shape) < 0.2] = np.nan
    best = mt.select(None, x, k=[1, 2], missing="keep", criterion="icl")[0]
    assert best.family == mt.family("mixture(gaussian(dim=3), k=2, structure=EEI)")
    terms = terms_of_cells_seen(x, *arrays(best))[:, ~np.isnan(x).all(axis=1)]
    assert best.icl == approx(best.df * np.log(best.n) - 2 * terms.max(axis=0).sum())


def test_two_whole_rows_cannot_tell_a_correlation():
    """A line passes through them, on which the likelihood has no bound."""
    x = np.random.default_rng(0).normal(size=(12, 2))
    x[:2], x[2:7, 0], x[7:, 1] = [[-1, -1], [1, 1]], np.nan, np.nan
    assert mt.fit("gaussian", x, missing="keep").collapsed
    with pytest.raises(mt.DataError, match="no row has both"):
        mt.fit("gaussian", x[2:], missing="keep")
    assert not mt.fit("mixture(gaussian, k=1, structure=VVI)", x[2:], missing="keep").collapsed
