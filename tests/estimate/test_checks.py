"""The checks of a fit, against plain restatements; and a group's, against those of its own fit."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from scipy.sparse import csc_array

import momentry as mt
from momentry.data.samples.many_samples import Samples
from momentry.estimate.inference import extremes
from momentry.estimate.inference.cells import merged_cells
from momentry.reading.ragged import Ragged
from momentry.reading.table import Table
from momentry.report import doubts


def samples(rng, draw, weighted=False, groups=30):
    values = [draw(rng.choice([3, 8, 25, 150, 900]))[:, None] * 1.0 for _ in range(groups)]
    return [Table(x, rng.uniform(0.1, 2, len(x)) if weighted else None).distinct() for x in values]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("law", [stats.poisson(0.3), stats.poisson(7), stats.nbinom(2, 0.01)])
def test_cells_are_merged_from_the_left_until_each_expects_enough(law, weighted):
    rng = np.random.default_rng(0)
    tables = samples(rng, lambda n: law.rvs(n, random_state=rng), weighted)
    cells = Ragged.of(tables)
    spans = cells.with_values(np.column_stack([cells.x - 1, cells.x]))
    merged = merged_cells(spans, law.cdf(cells.x - 1), law.cdf(cells.x))
    for i, table in enumerate(tables):
        least, tops = max(5 / table.count, 0.01 * (len(table) > 100)), [-1]
        gaps = table.count * (law.cdf(table.x - 1) - law.cdf(np.append(-1, table.x[:-1])))
        for x in np.union1d(table.x, table.x[gaps > 5 + np.log(len(table))] - 1):
            if law.cdf(x) - law.cdf(tops[-1]) >= least and law.sf(x) >= least:
                tops.append(x)
        edges = np.append(tops, np.inf)
        observed = np.histogram(table.x, edges + 0.5, weights=table.frequencies)[0]
        assert merged.table(i).frequencies == approx(observed)
        assert merged.table(i).values[:, 1] == approx(table.count * np.diff(law.cdf(edges)))


@pytest.mark.parametrize("weighted", [False, True])
def test_dominant_rows_are_the_most_extreme_by_weight(weighted):
    rng = np.random.default_rng(2)
    tables = samples(rng, lambda n: rng.standard_t(1.5, n).round(1), weighted, groups=150)
    data = Samples(records=Ragged.of(tables))
    found, expected = extremes.dominance(data.points, *data.spread), []
    for table, mean, sd in zip(tables, *data.spread, strict=True):
        few, squares = np.clip(table.count // 100, 1, 10), ((table.x - mean) / sd) ** 2
        order = np.argsort(-squares)
        counts, squares = table.frequencies[order], squares[order]
        top = np.diff(np.minimum(counts.cumsum(), few), prepend=0)
        dominant = top @ squares > 8 * np.sqrt((counts - top) @ squares**2)
        enough = table.count >= 20 and len(table) > 2 * few
        expected.append(top @ squares / table.count * (dominant and enough))
    assert found.shares == approx(expected)
    assert 5 < np.count_nonzero(expected) < 100


def _censored(rng, n):
    x, end = rng.gamma(2, size=n) + rng.integers(2, size=n), rng.uniform(1, 8, n)
    return np.minimum(x, end), {"event": x < end}


CASES = {
    "few cells": (
        "negative_binomial",
        lambda r, n: (r.poisson(r.choice([0.5, 5], (12, n[1]))), {}),
    ),
    "counts": ("poisson", lambda r, n: (r.negative_binomial(12, 0.7, n), {})),
    "counts with gaps": ("negative_binomial", lambda r, n: (r.lognormal(5, 0.7, n) // 1, {})),
    "values": ("gamma", lambda r, n: (r.lognormal(0, 1, n), {})),
    "ties": ("gaussian", lambda r, n: (r.standard_t(2.5, n).round(1), {})),
    "weights": (
        "gaussian",
        lambda r, n: (r.standard_t(2, n), {"weights": r.uniform(0.1, 1, n[0])}),
    ),
    "exposures": (
        "poisson",
        lambda r, n: (r.negative_binomial(3, 0.5, n), {"exposure": r.uniform(1, 2, n[0])}),
    ),
    "censored": ("exponential", _censored),
    "truncated": ("poisson", lambda r, n: (1 + r.poisson(3, n), {"truncated": (1, None)})),
}


@pytest.mark.parametrize("case", CASES)
def test_a_group_has_the_status_of_its_own_fit_at_the_threshold(case, monkeypatch):
    """The threshold is put just above the median group's p-value, and then just below it."""
    spec, draw = CASES[case]
    x, how = draw(np.random.default_rng(4), (120, 25))
    each = [{k: v[:, j] if np.ndim(v) == 2 else v for k, v in how.items()} for j in range(25)]
    fits = [mt.fit(spec, column, **own) for column, own in zip(x.T, each, strict=True)]
    middle, seen = np.median([test.p_value for fit in fits for test in fit.goodness]), []
    for factor in (1.01, 0.99):
        monkeypatch.setattr(doubts, "POOR_FIT", factor * middle)
        fits = [mt.fit(spec, column, **own) for column, own in zip(x.T, each, strict=True)]
        codes = [[w.code for w in fit.warnings] for fit in fits]
        table = mt.fit_many(spec, x, workers=1, **how)
        assert table.status.tolist() == [own[0] if own else "ok" for own in codes]
        for code in ("poor_fit", "outlier", "dominant_rows"):
            said = [w.split()[1] for w in table.warnings if w.code == code]
            assert int(said[0] if said else 0) == sum(code in own for own in codes)
        seen.append(sum("poor_fit" in own for own in codes))
    assert seen[0] > seen[1]


@pytest.mark.parametrize("sparse", [False, True])
def test_exposures_do_not_hide_a_misfit_from_a_table(sparse):
    """Two rates a third apart, under exposures that vary by far more; and a few false zeros."""
    rng = np.random.default_rng(0)
    exposure = rng.lognormal(0, 0.4, 600)
    rates = 200 * rng.gamma(80, 1 / 80, (600, 4))
    rates[:130, 1] *= 1.35
    rates[:, 2] = rng.gamma(8, 12, 600) * (np.arange(600) >= 12)
    rates[:, 3] = rng.gamma(2, 0.5, 600)
    x = rng.poisson(rates * exposure[:, None])
    table = mt.fit_many("negative_binomial", csc_array(x) if sparse else x, exposure=exposure)
    assert table.status.tolist() == ["ok", "poor_fit", "poor_fit", "ok"]
    own = [mt.fit("negative_binomial", column, exposure=exposure).warnings for column in x.T]
    assert [[w.code for w in said] for said in own] == [[], ["poor_fit"], ["poor_fit"], []]


@pytest.mark.parametrize("spec", ["weibull", "poisson", "negative_binomial"])
def test_the_screen_before_a_warning_never_hides_a_low_p_value(spec):
    rng, seen = np.random.default_rng(1), set()
    for n in np.geomspace(20, 3000, 25).astype(int):
        x = rng.lognormal(1.5, 0.6, n)
        fit = mt.fit(spec, x if spec == "weibull" else rng.poisson(x**1.3))
        warned = "poor_fit" in [w.code for w in fit.warnings]
        assert warned == any(test.p_value < doubts.POOR_FIT for test in fit.goodness)
        seen.add(warned)
    assert True in seen and (spec == "poisson" or False in seen)
