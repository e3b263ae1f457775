"""A loaded fit gives the intervals that it gave before, though its rows are too many to keep."""

import json

import numpy as np
import pytest
from pytest import approx

import momentry as mt


def warranty(rng):
    """A few dozen failures among 8,000 units."""
    lives, ages = 1000 * rng.weibull(2, 8000), rng.uniform(0, 80, 8000)
    return "weibull", np.minimum(lives, ages), {"event": lives < ages}


def deductibles(rng):
    losses, floors = rng.lognormal(0, 1, 5000), rng.uniform(0, 2, 5000)
    return "lognormal", losses[losses > floors], {"truncated": (floors[losses > floors], None)}


def errors(rng):
    own = rng.uniform(0.2, 2, 2500)
    return "gaussian", rng.normal(0, np.hypot(own, 0.2)), {"errors": own}


def edge(rng):
    return "pareto", 1 + rng.pareto(2, 2500), {}


def plain(rng):
    return "generalized_pareto", rng.pareto(3, 2500), {}


def few(rng):
    return "gamma", rng.gamma(2, size=8), {}


@pytest.mark.parametrize("case", [warranty, deductibles, errors, edge, plain, few])
def test_a_quantile_has_the_same_interval_after_loading(case, tmp_path):
    spec, x, observed = case(np.random.default_rng(0))
    fit, path = mt.fit(spec, x, **observed), tmp_path / "fit.json"
    mt.save(fit, path)
    mt.save(mt.load(path), path)
    before, after = (own.quantile(0.99, level=0.9) for own in (fit, mt.load(path)))
    # Where rows differ in how they were seen, the calibration averages over some of them.
    share = 0.02 if observed else 1e-3
    assert list(after) == approx(list(before), abs=share * (before.high - before.low), rel=0)
    record = json.loads(path.read_text())
    assert len(record["points"][0] if record["points"] else record["observations"]["rows"]) <= 2000


def test_a_ranking_comes_back_whole(tmp_path):
    ranking = mt.select(None, np.random.default_rng(0).poisson(3, 30), criterion="aicc")
    mt.save(ranking, tmp_path / "ranking.json")
    loaded = mt.load(tmp_path / "ranking.json")
    assert loaded.summary(all=True) == ranking.summary(all=True)
    assert loaded.quantile(0.9) == ranking.quantile(0.9)
