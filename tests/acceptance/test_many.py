"""`fit_many` and `select(by=)`: each group's result is that of a single fit."""

import datetime
import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sympy
from scipy import optimize, sparse, special, stats

import momentry as mt
from momentry.api import group_jobs
from momentry.reading import source, text
from momentry.reading.groups import long_tables, workers

ZEROS = "mixture(point(at=0), negative_binomial)"
NEYMAN = mt.define(
    "neyman",
    parameters={"clusters": mt.positive, "size": mt.positive},
    cgf=lambda t, clusters, size: clusters * (sympy.exp(size * (sympy.exp(t) - 1)) - 1),
)


def counts(rng, n, exposure=1):
    size = rng.lognormal(1)
    return rng.poisson(rng.gamma(size, rng.lognormal(1.5) / size, n) * exposure)


def pair(rng, n):
    return rng.normal(size=n) + rng.uniform(3, 7) * (rng.random(n) < 0.4)


def exposed(rng, n, zeros=0.0):
    exposure = rng.lognormal(0, 0.4, n)
    return counts(rng, n, exposure) * (rng.random(n) >= zeros), {"exposure": exposure}


def lifetimes(rng, n):
    x, end = rng.weibull(2, n) * (scale := rng.lognormal(0, 5)), rng.exponential(2 * scale, n)
    return np.minimum(x, end), {"event": x < end}


def trials(rng, n):
    known = rng.integers(5, 40, n)
    return rng.binomial(known, rng.beta(2, 3, n)), {"known": {"trials": known}}


def effects(rng, n):
    errors = rng.uniform(0.3, 2, n)
    return rng.normal(5, np.hypot(errors, 1)), {"errors": errors}


CASES = {
    "counts": ("negative_binomial", counts),
    "nearly Poisson": ("negative_binomial", lambda rng, n: rng.poisson(3, n)),
    "misfit": ("poisson", counts),
    "extra zeros": (ZEROS, lambda rng, n: counts(rng, n) * (rng.random(n) > rng.normal(0.1, 0.2))),
    "far units": ("gaussian", lambda rng, n: rng.normal(1e9, 1, n) * 10.0 ** rng.integers(-90, 90)),
    "heavy tails": ("logistic", lambda rng, n: rng.standard_t(1.5, n)),
    "transformed": ("loglogistic", lambda rng, n: np.exp(rng.logistic(9, rng.uniform(0.1, 1), n))),
    "generator alone": (NEYMAN, lambda rng, n: rng.poisson(2 * rng.poisson(1.5, n))),
    "two Gaussians": ("mixture(gaussian, k=2)", pair),
    "two log-normals": ("mixture(lognormal, k=2)", lambda rng, n: np.exp(pair(rng, n))),
    "exposure": ("negative_binomial", exposed),
    "exposure and zeros": (ZEROS, lambda rng, n: exposed(rng, n, 0.3)),
    "censored": ("weibull", lifetimes),
    "truncated": ("poisson", lambda rng, n: (rng.poisson(2, n).clip(1), {"truncated": (1, None)})),
    "rounded": ("gaussian", lambda rng, n: (np.round(rng.normal(9, 2, n)), {"rounded": 1})),
    "known": ("beta_binomial", trials),
    "errors": ("gaussian", effects),
    "weights": ("gamma", lambda rng, n: (rng.gamma(2, 1, n), {"weights": rng.random(n) / 50})),
}


def stacked(parts):
    if isinstance(first := parts[0], dict):
        return {key: stacked([part[key] for part in parts]) for key in first}
    return np.concatenate(parts) if isinstance(first, np.ndarray) else first


@pytest.mark.parametrize("case", CASES)
def test_each_group_equals_its_own_fit(case, alone):
    family, draw = CASES[case]
    rng, sizes = np.random.default_rng(list(CASES).index(case)), [30, 30, 200, 200, 400, 900]
    groups = [own if isinstance(own := draw(rng, n), tuple) else (own, {}) for n in sizes]
    values, how = map(stacked, zip(*groups, strict=True))
    fits = mt.fit_many(family, values, by=np.repeat(range(len(sizes)), sizes), workers=1, **how)
    assert len(alone) <= 3
    for i, (x, own) in enumerate(groups):
        fit = mt.fit(family, x, **own)
        assert fits.log_likelihood[i] == pytest.approx(fit.log_likelihood, abs=2e-3)
        assert fits.status[i] == next((w.code for w in fit.warnings if w.code != "input"), "ok")
        errors = {name: fits.stderr[name][i] for name in fit.stderr}
        assert errors == pytest.approx(dict(fit.stderr), rel=0.01, nan_ok=True)
        moments = fit.distribution.mean, fit.distribution.variance
        assert (fits.mean[i], fits.variance[i]) == pytest.approx(moments, rel=1e-3)


@pytest.fixture(scope="module")
def matrix():
    rng = np.random.default_rng(1)
    depth = rng.lognormal(0, 0.6, 400)
    return np.column_stack([counts(rng, 400, depth) * (j % 7 + 1) for j in range(40)]), depth


def same(a, b):
    np.testing.assert_allclose(a.log_likelihood, b.log_likelihood, rtol=0, atol=1e-5)
    np.testing.assert_allclose(a.mean, b.mean, rtol=1e-5)
    assert a.status.tolist() == b.status.tolist()


def test_exposures_against_scipy(matrix):
    x, depth = matrix
    fits = mt.fit_many("negative_binomial", x, exposure=depth)
    for j in range(0, 40, 8):

        def height(logs, j=j):
            size, odds = np.exp(logs)
            return stats.nbinom.logpmf(x[:, j], size, 1 / (1 + odds * depth)).sum()

        ours = np.log([fits.params["size"][j], fits.params["odds"][j]])
        assert fits.log_likelihood[j] == pytest.approx(height(ours), abs=1e-4)
        assert -optimize.minimize(lambda z: -height(z), ours).fun < height(ours) + 1e-5


def test_means_of_transformed_families_against_closed_forms():
    x = np.exp(np.random.default_rng(0).logistic(0, [0.2, 0.7, 1.5], (300, 3)))
    fits = mt.fit_many("weibull", x)
    shape, scale = fits.params["shape"], fits.params["scale"]
    np.testing.assert_allclose(fits.mean, scale * special.gamma(1 + 1 / shape))
    np.testing.assert_allclose(fits.variance, stats.weibull_min(shape, scale=scale).var())
    fits = mt.fit_many("loglogistic", x)
    assert np.isinf([fits.mean, fits.variance]).tolist() == [[0, 0, 1], [0, 1, 1]]


@pytest.mark.parametrize("with_depth", [False, True])
@pytest.mark.parametrize(
    "kind", [sparse.csr_matrix, sparse.coo_array, pd.DataFrame, pl.DataFrame, da.from_array]
)
def test_every_kind_of_matrix(matrix, kind, with_depth):
    x, depth = matrix[0][:, :20], matrix[1]
    how = {"weights": np.arange(400) % 3} | ({"exposure": depth} if with_depth else {})
    same(mt.fit_many(ZEROS, kind(x), **how), mt.fit_many(ZEROS, x, **how))


def test_a_sparse_matrix_is_not_made_dense():
    rng, shape = np.random.default_rng(0), (1_000_000, 50_000)
    places = rng.integers(0, shape, (200_000, 2)).T
    x = sparse.coo_array((np.ones(200_000), tuple(places)), shape=shape)
    fits = mt.fit_many("geometric", x, workers=1)
    np.testing.assert_allclose(fits.params["odds"], x.sum(axis=0) / shape[0], 1e-3, 1e-9)


def test_matrices_of_circumstances():
    rng = np.random.default_rng(2)
    x, end = rng.weibull(2, (2, 50, 3))
    seen = np.minimum(x, end)
    fits = mt.fit_many("weibull", seen, event=x < end)
    same(fits, mt.fit_many("weibull", mt.censored(seen, np.where(x < end, x, np.nan))))
    one = mt.fit("weibull", seen[:, 1], event=(x < end)[:, 1])
    assert fits.params["shape"][1] == pytest.approx(one.params["shape"], rel=1e-4)


@pytest.fixture(scope="module")
def shops():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"city": rng.choice(["=A1", "007", "Åre"], 900)})
    frame["year"] = rng.choice([2009, 998], 900)
    frame["amount"] = rng.gamma(3, frame.year / 1000)
    frame["times"] = rng.integers(0, 3, 900)
    return frame


def by_shop(data):
    return mt.fit_many("gamma", data, columns="amount", by=["city", "year"], weights="times")


def test_groups_of_rows_against_scipy(shops):
    table = by_shop(shops).to_frame()
    assert table.index.names == ["city", "year"]
    assert list(table.index) == list(shops.groupby(["city", "year"]).groups)
    for label, rows in shops.groupby(["city", "year"]):
        shape, _, scale = stats.gamma.fit(x := rows.amount.repeat(rows.times), floc=0)
        found = table.loc[label, ["shape", "scale", "mean", "n"]].tolist()
        assert found == pytest.approx([shape, scale, x.mean(), len(x)], rel=1e-4)


@pytest.mark.parametrize("kind", ["csv", "parquet", "polars", "dask", "chunks"])
def test_every_kind_of_table(shops, kind, tmp_path, monkeypatch):
    # Small enough that these rows count as too many for memory, and are set aside on disk.
    monkeypatch.setattr(source, "_HELD_VALUES", 100)
    monkeypatch.setattr(long_tables, "_RUN_VALUES", 500)
    monkeypatch.setattr(long_tables, "_BLOCK_ROWS", 250)
    if kind in ("csv", "parquet"):
        data = [tmp_path / f"{i}.{kind}" for i in range(3)]
        for i, path in enumerate(data):
            getattr(shops[i::3], f"to_{kind}")(path, index=False)
    else:
        data = {
            "polars": lambda: pl.from_pandas(shops),
            "dask": lambda: dd.from_pandas(shops, npartitions=4),
            "chunks": lambda: (shops[i : i + 90] for i in range(0, 900, 90)),
        }[kind]()
    fits, expected = by_shop(data), by_shop(shops)
    assert list(fits) == list(expected)
    same(fits, expected)
    assert fits["007", 998].goodness == pytest.approx(expected["007", 998].goodness)


def test_the_columns_of_a_long_file_keep_their_own_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "_HELD_VALUES", 10)
    monkeypatch.setattr(text, "_BLOCK_BYTES", 256)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc"))
    frame.loc[40:, "b"] = np.nan
    frame.to_csv(tmp_path / "wide.csv", index=False)
    fits = mt.fit_many("gaussian", tmp_path / "wide.csv")
    assert (list(fits), fits.n.tolist()) == (["a", "b", "c"], [60, 40, 60])
    np.testing.assert_allclose(fits.params["variance"], frame.var(ddof=0))
    same(fits, mt.fit_many("gaussian", frame, missing="drop"))


def test_bad_groups_get_a_reason_and_cost_the_others_nothing():
    good = np.random.default_rng(0).gamma(2, 1, 30).tolist()
    groups = {
        "constant": [2] * 9,
        "empty": [1, 2],
        "missing_value": [*good, np.nan],
        "ok": good,
        "outside_support": [*good, -1],
        "too_few_values": [3],
    }
    by = np.repeat(list(groups), list(map(len, groups.values())))
    fits = mt.fit_many("gamma", np.concatenate(list(groups.values())), by=by, weights=by != "empty")
    assert fits.status.tolist() == list(groups)
    assert np.isnan(fits.params["shape"]).tolist() == [name != "ok" for name in groups]
    assert fits.log_likelihood[3] == pytest.approx(mt.fit("gamma", good).log_likelihood)
    assert {warning.code for warning in fits.warnings} == set(groups) - {"ok"}
    assert [label for label, _ in fits.items()] == ["ok"]
    with pytest.raises(mt.DataError, match="value -1 in row 103"):
        fits["outside_support"]
    with pytest.raises(KeyError, match="did you mean 'empty'"):
        fits["emty"]


def test_columns_of_zeros_are_fitted_once(alone):
    fits = mt.fit_many("negative_binomial", np.zeros((50, 9), dtype=int))
    assert (set(fits.status), len(alone)) == ({"constant"}, 1)
    np.testing.assert_allclose([fits.mean, fits.log_likelihood], 0, atol=1e-5)
    assert "constant: 9 of 9 groups (0, 1, 2, …)" in fits.warnings[0]


def test_families_that_are_fitted_one_by_one():
    x, by = np.random.default_rng(0).normal(size=(90, 2)), np.arange(90) % 3
    medians = [np.median(x[by == i, 0]) for i in range(3)]
    np.testing.assert_allclose(mt.fit_many("laplace", x[:, 0], by=by).mean, medians, atol=0.1)
    fits = mt.fit_many("gaussian", x, by=by)
    np.testing.assert_allclose(fits.params["covariance"][1], np.cov(x[1::3].T, ddof=0))
    assert fits.to_frame()["mean[1]"].tolist() == pytest.approx(fits.mean[:, 1])


def test_a_group_s_fit_is_an_ordinary_one_until_the_data_change(matrix):
    x = matrix[0][:, :3].copy()
    fits = mt.fit_many("negative_binomial", x)
    assert fits[1].intervals(method="profile")["size"][0] < fits.params["size"][1]
    x[:, 1] = x[:, 2]
    assert fits[1].params["size"] == fits.params["size"][1]


def test_processes_give_the_same_table(matrix, monkeypatch):
    monkeypatch.setattr(workers, "_WORTH_SHARING", 0)
    monkeypatch.setattr(group_jobs, "_SLOW_LANES", 14)
    one, two = (mt.fit_many(NEYMAN, matrix[0][:40] % 9, workers=n).to_frame() for n in (1, 2))
    pd.testing.assert_frame_equal(one, two)


@pytest.mark.parametrize("how", ["file", "pickle"])
def test_a_table_is_saved_whole(how, tmp_path):
    days = pd.to_datetime(["2020-01-02"] * 4 + ["2019-05-06"] * 3)
    frame = pd.DataFrame({"day": days, "kind": [*"aaaaaab"], "x": [1, 2, 4, 8, 3, 5, -1.0]})
    fits = mt.fit_many("gamma", frame, by=["day", "kind"])
    mt.save(fits, tmp_path / "fits.json")
    again = mt.load(tmp_path / "fits.json") if how == "file" else pickle.loads(pickle.dumps(fits))
    pd.testing.assert_frame_equal(again.to_frame(), fits.to_frame())
    assert again.warnings == fits.warnings
    one = again[datetime.datetime(2020, 1, 2), "a"]
    assert one.distribution.mean == pytest.approx(3.75, rel=1e-4)
    assert "std. error" in str(one)


@pytest.mark.parametrize("candidates", [["gamma", "lognormal"], ["poisson", "gaussian"]])
def test_each_group_has_its_own_winner(candidates):
    rng = np.random.default_rng(0)
    x = np.ceil(np.concatenate([rng.gamma(1, 90, 200), rng.lognormal(5, 1, 200)]))
    x, by = np.append(x, rng.poisson(19, 200)), np.repeat([*"abc"], 200)
    fits = mt.select(candidates, x, by=by)
    winners = [mt.select(candidates, x[by == label])[0] for label in "abc"]
    assert fits.families == [fits[label].family for label in fits] == [w.family for w in winners]
    assert len(set(fits.to_frame()["family"])) == 2
    assert fits.bic == pytest.approx([w.bic for w in winners], abs=0.01)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.ones(5), {}, "a column for each group"),
        (np.ones((5, 2)), {"exposure": [1, 2]}, "one value for each of the 5 rows"),
        (np.ones((5, 2)), {"weights": -np.ones(5)}, "not a frequency"),
        (np.ones(5), {"by": [1, 2]}, "by must have one value for each"),
        (np.ones(5), {"by": "shop"}, "only in a data frame"),
        (np.ones((5, 2)), {"workers": 0}, "workers must be"),
        (sparse.eye(5), {"by": range(5)}, "takes no by"),
        ({"x": [1], "shop": [None]}, {"by": "shop"}, "no row has a label"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(mt.DataError, match=message):
        mt.fit_many("poisson", data, **options)
