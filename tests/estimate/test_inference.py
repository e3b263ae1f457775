import numpy as np
import pytest
from pytest import approx

import momentry as mt
from shared_files import shared_path

X = np.random.default_rng(0).gamma(3, 5, 2000)


def test_observed_information_matches_the_closed_form():
    n, variance = len(X), X.var()
    expected = {"mean": (variance / n) ** 0.5, "variance": variance * (2 / n) ** 0.5}
    assert mt.fit("gaussian", X).stderr == approx(expected, rel=1e-4)


def test_the_sandwich_takes_the_larger_of_the_samples_and_the_members_error():
    expected = ((X - X.mean()) ** 2).std() / len(X) ** 0.5
    assert mt.fit("gaussian", X, refine=False).stderr["variance"] == approx(expected, rel=1e-3)
    flat = np.linspace(0, 1, 800)
    assert mt.fit("gaussian", flat, refine=False).stderr["variance"] == approx(flat.var() / 20)


@pytest.mark.parametrize("refine", [True, False])
def test_the_bootstrap_is_seeded_and_agrees(refine):
    first, again, other = (
        mt.fit("gamma", X, refine=refine, bootstrap=100, seed=s) for s in (1, 1, 2)
    )
    assert first.stderr == again.stderr != other.stderr
    assert first.stderr == approx(mt.fit("gamma", X, refine=refine).stderr, rel=0.25)


@pytest.mark.parametrize("refine", [True, False])
def test_intervals_cover(refine):
    rng, hits = np.random.default_rng(0), 0
    for _ in range(100):
        low, high = mt.fit("gamma", rng.gamma(3, 5, 500), refine=refine).intervals()["shape"]
        hits += low < 3 < high
    assert 89 <= hits <= 99


def test_goodness_of_fit_tells_the_families_apart():
    right, wrong = mt.fit("gamma", X), mt.fit("gaussian", X)
    assert len(right.goodness) == 1
    assert min(test.p_value for test in right.goodness) > 0.01
    assert max(test.p_value for test in wrong.goodness) < 1e-4
    assert "poorly" in " ".join(wrong.warnings)
    assert right.warnings == []


@pytest.mark.parametrize("k", [1, 2, 3, 4])
def test_select_finds_the_number_of_components(k):
    rng = np.random.default_rng(k)
    x = rng.normal(6 * rng.integers(k, size=600))
    best, *others = mt.select("mixture(gaussian)", x, k=range(1, 6))
    assert len(best.family.components) == k
    assert best.bic < min(fit.bic for fit in others)


def test_select_prefers_two_poissons_for_london():
    path = shared_path("data/london_deaths.csv")
    fits = mt.select(["poisson", "mixture(poisson, k=2)"], path, weights="count")
    assert fits[0].family == mt.family("mixture(poisson, k=2)")


def test_select_chooses_candidates_by_support():
    assert mt.select(data=X[:800], k=1)[0].family == mt.family("gamma")
    fits = mt.select(data=np.random.default_rng(0).geometric(0.2, 800) - 1, k=[1, 2])
    assert fits[0].family == mt.family("geometric")


def test_select_ranks_a_density_against_a_mass_only_on_whole_numbers():
    with pytest.raises(mt.FamilyError, match="cannot be ranked together"):
        mt.select(["poisson", "gaussian"], [1, 2, 2.5, 5])
