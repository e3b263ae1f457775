"""Standard errors where the information is large, or too large to form."""

import numpy as np
import pytest
from pytest import approx

import momentry as mt
from momentry.estimate.elliptical import curvature
from momentry.estimate.tabulated import class_information


def overlapping(rows, dim, gap, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, dim)) + gap * (rng.random((rows, 1)) < 0.4) * np.eye(dim)[0]


def answers(items, seed=0):
    rng = np.random.default_rng(seed)
    return 1.0 * (rng.random((3000, items)) < np.where(rng.random((3000, 1)) < 0.4, 0.38, 0.62))


def known_weight_error(fit):
    return (fit.params["weight_1"] * fit.params["weight_2"] / fit.n) ** 0.5


@pytest.mark.parametrize(
    ("spec", "x", "module"),
    [
        ("mixture(gaussian, k=2)", overlapping(2000, 3, 3), curvature),
        (
            "mixture(gaussian, k=2, structure=VEI)",
            np.where(
                np.eye(4)[np.arange(1500) % 4] * [0, 1, 1, 0], np.nan, overlapping(1500, 4, 3)
            ),
            curvature,
        ),
        ("mixture(product(categorical, k=20), k=2)", answers(20), class_information),
    ],
    ids=["full", "missing cells", "labels"],
)
def test_errors_from_refits_are_those_of_the_information(spec, x, module, monkeypatch):
    exact = mt.fit(spec, x, missing="keep")
    expected = exact.family.pack(exact.stderr)
    monkeypatch.setattr(module, "_MOST_PARAMETERS", 0)
    probed = mt.fit(spec, x, missing="keep")
    assert probed.family.pack(probed.stderr) == approx(expected, rel=0.15)
    assert probed.stderr["weight_1"] > 1.25 * known_weight_error(probed)
    assert probed.warnings == exact.warnings


def test_overlapping_gaussians_of_many_parameters_have_the_errors_of_their_one_telling_column():
    """The other columns carry nothing about the classes, so they can only add to the doubt."""
    x = overlapping(6000, 34, 3)
    fit, line = (
        mt.fit("mixture(gaussian, k=2, shared=covariance)", x),
        mt.fit("mixture(gaussian, k=2, shared=variance)", x[:, 0]),
    )
    assert fit.df > 600 and not fit.warnings
    assert 1.1 * known_weight_error(fit) < line.stderr["weight_1"]
    assert fit.stderr["weight_1"] == approx(line.stderr["weight_1"], rel=0.05)
    assert fit.stderr["mean_1"][0] == approx(line.stderr["mean_1"], rel=0.05)
