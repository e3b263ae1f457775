"""One model gives one estimate, with its errors, intervals and warnings, in any spelling."""

import numpy as np
import pytest
from pytest import approx

import momentry as mt


def clusters(seed):
    rng = np.random.default_rng(seed)
    n, dim, k = rng.choice([40, 90, 250]), rng.integers(2, 4), rng.integers(2, 4)
    x = rng.normal(rng.normal(0, 3, (k, dim))[rng.integers(k, size=n)]) * 10 ** rng.uniform(
        -3, 3, dim
    )
    if seed % 3 == 2:
        x[:, 1:][rng.random((n, dim - 1)) < 0.1] = np.nan
    return x, k


def by_class(fit, values, pick):
    """Each class's weight, and then what ``pick`` takes of its own parameters."""
    found = []
    for c in fit.family.components:
        own = list(c.part.values(values).values())
        found.append(np.hstack([values[c.weights[0]], *pick(own)]))
    return np.array(found)


def assert_same(fits, picks, tolerance):
    tables = []
    for fit, pick in zip(fits, picks, strict=True):
        intervals = fit.intervals(), fit.intervals(method="profile")
        ends = [{name: pair[i] for name, pair in own.items()} for own in intervals for i in (0, 1)]
        tables.append([by_class(fit, values, pick) for values in (fit.params, fit.stderr, *ends)])
    assert fits[0].log_likelihood == approx(fits[1].log_likelihood, abs=1e-5)
    assert fits[0].df == fits[1].df
    assert np.isfinite(tables[0][-1]).all()
    assert np.array(tables[0]) == approx(np.array(tables[1]), nan_ok=True, **tolerance)
    assert [w.code for w in fits[0].warnings] == [w.code for w in fits[1].warnings]


def whole(own):
    return own[0], own[1].ravel()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("code", "plain"), [("VVV", ""), ("EEE", ", shared=covariance")])
def test_a_structure_and_its_plain_mixture(code, plain, seed):
    x, k = clusters(seed)
    fits = [
        mt.fit(f"mixture(gaussian, k={k}{own})", x, missing="keep")
        for own in (f", structure={code}", plain)
    ]
    assert_same(fits, [whole, whole], {"rel": 1e-4})
    assert [own.log_likelihood for own in fits[0].alternatives] == approx(
        [own.log_likelihood for own in fits[1].alternatives]
    )


@pytest.mark.parametrize("seed", range(3, 6))
def test_diagonal_covariances_and_a_mixture_of_products(seed):
    x, k = clusters(seed)
    specs = (
        f"mixture(gaussian, k={k}, structure=VVI)",
        f"mixture(product(gaussian, k={x.shape[1]}), k={k})",
    )
    fits = [mt.fit(spec, x, missing="keep") for spec in specs]
    picks = [lambda own: (own[0], own[1].diagonal()), lambda own: (own[::2], own[1::2])]
    assert_same(fits, picks, {"rel": 1e-4})


@pytest.mark.parametrize("seed", range(4))
def test_classes_on_two_labels_and_on_bernoullis(seed):
    rng = np.random.default_rng(seed)
    chances = np.clip([rng.uniform(-0.1, 0.4, 5), rng.uniform(0.6, 1.1, 5)], 0, 1)
    x = 1.0 * (rng.random((200, 5)) < chances[rng.integers(2, size=200)])
    x[:, 1:][rng.random((200, 4)) < 0.1 * (seed == 3)] = np.nan
    fits = [
        mt.fit(f"mixture(product({leaf}, k=5), k=2)", x, missing="keep" if seed == 3 else None)
        for leaf in ("categorical", "bernoulli")
    ]
    assert_same(fits, [lambda own: [p[1] for p in own], list], {"abs": 5e-4})
