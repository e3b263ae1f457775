"""Guarantees for families whose own moments are not polynomials over Q."""

import math
from functools import partial

import numpy as np
import pytest
import sympy

import momentry as mt

pytestmark = pytest.mark.quick


def _about_data(family, box):
    return [
        partial(mt.separation, family, box),
        partial(mt.sample_size, family, box, 0.5),
        partial(mt.confidence_region, family, np.linspace(0.1, 0.9, 50), box),
    ]


def test_statements_about_parameters_pass_through_a_transform():
    theta = {"weight_1": 0.25, "mu_1": 0, "sigma_1": 1, "mu_2": 1, "sigma_2": 2}
    swapped = {"weight_1": 0.75, "mu_1": 1, "sigma_1": 2, "mu_2": 0, "sigma_2": 1}
    assert mt.same_distribution("mixture(lognormal, k=2)", theta, swapped)
    assert not mt.same_distribution("mixture(lognormal, k=2)", theta, swapped | {"mu_1": 2})
    # The distance is 1 in sigma, where it would be 3 in the variance.
    one, two = {"mu": 0, "sigma": 1}, {"mu": 0, "sigma": 2}
    assert [mt.in_neighbourhood("lognormal", one, two, e) for e in (0.9, 1.1)] == [False, True]
    assert mt.radius("lognormal", one) == math.inf


def test_statements_about_the_data_refuse_a_transform():
    for ask in _about_data("lognormal", {"mu": (0, 1), "sigma": (1, 2)}):
        with pytest.raises(mt.FamilyError, match="has those of log X"):
            ask()


@pytest.mark.parametrize(
    ("name", "reason"), [("beta", "needs moments that are polynomials"), ("lomax", "density alone")]
)
def test_other_moments_are_refused_with_the_reason(name, reason):
    theta = dict.fromkeys(mt.family(name).names, 1)
    for ask in [
        *_about_data(name, dict.fromkeys(theta, (1, 2))),
        partial(mt.same_distribution, name, theta, theta),
        partial(mt.in_neighbourhood, name, theta, theta, 0.5),
        partial(mt.radius, name, theta),
    ]:
        with pytest.raises(mt.FamilyError, match=reason):
            ask()


def test_a_pin_that_leaves_polynomials_gets_every_guarantee():
    by_rate = mt.define(
        "by_rate",
        {"shape": mt.positive, "rate": mt.positive},
        cgf=lambda t, shape, rate: -shape * sympy.log(1 - t / rate),
        support=mt.positive,
    )
    x, box = np.random.default_rng(0).gamma(2, 0.5, 500), {"shape": (0.5, 4)}
    ours, theirs = by_rate(rate=2), "gamma(scale=0.5)"
    assert mt.sample_size(ours, box, 0.5) == mt.sample_size(theirs, box, 0.5)
    assert mt.confidence_region(ours, x, box).bounds == mt.confidence_region(theirs, x, box).bounds
