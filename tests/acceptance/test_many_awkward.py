"""Many groups, where the groups, their labels or their containers are awkward."""

import json
from functools import partial

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sympy
from scipy import sparse, special, stats

import momentry as mt

pytestmark = pytest.mark.quick

X, HALVES = np.array([1, 2, 3, 7, 8, 9.0]), np.repeat([0, 1], 3)


def status_of(fit):
    return next((warning.code for warning in fit.warnings if warning.code != "input"), "ok")


def test_a_climb_that_stalls_is_not_taken_for_a_maximum():
    rng = np.random.default_rng(2)
    trials = rng.integers(1, 30, 30)
    fits = mt.fit_many("beta_binomial", trials[:, None], known={"trials": trials})
    assert fits.log_likelihood[0] == pytest.approx(0, abs=0.01)
    x = np.append(rng.gamma(20, 1, 100), 1e-30)
    dispersion = np.mean(1 / x - 1 / x.mean())
    best = stats.invgauss.logpdf(x, x.mean() * dispersion, scale=1 / dispersion).sum()
    found = mt.fit_many("inverse_gaussian", x[:, None])
    assert found.log_likelihood[0] == pytest.approx(best, abs=0.01)


def test_unlike_components_are_tried_in_each_other_s_place():
    rng, family = np.random.default_rng(5), "mixture(gaussian, gamma)"
    matrix = 10 + rng.normal(size=(300, 4)) + 5 * (rng.random((300, 4)) < 0.35)
    fits, singles = mt.fit_many(family, matrix), [mt.fit(family, x) for x in matrix.T]
    assert fits.log_likelihood == pytest.approx([one.log_likelihood for one in singles], abs=0.01)
    assert fits.status.tolist() == list(map(status_of, singles))


def test_rare_extra_zeros_with_exposures_have_their_true_likelihood():
    rng = np.random.default_rng(1)
    depth = rng.lognormal(0, 0.5, (1000, 1))
    counts = rng.poisson(np.linspace(4, 14, 8) * depth)
    fits = mt.fit_many("mixture(point(at=0), poisson)", counts, exposure=depth)
    masses = stats.poisson.pmf(counts, fits.params["rate_2"] * depth)
    masses = fits.params["weight_1"] * (counts == 0) + fits.params["weight_2"] * masses
    assert fits.log_likelihood == pytest.approx(np.log(masses).sum(axis=0), abs=1e-3)


def test_a_value_on_the_edge_of_the_support_is_no_outlier():
    x = stats.expon.ppf(np.arange(100) / 100)
    assert mt.fit_many("exponential", x[:, None]).status[0] == "ok"


def test_a_winner_is_tested_as_strictly_as_a_single_one():
    levels, candidates = (np.arange(200) + 0.5) / 200, ["exponential", "rayleigh"]
    groups = [stats.gamma.ppf(levels, shape) for shape in (1, 1.45)]
    fits = mt.select(candidates, np.concatenate(groups), by=np.repeat([0, 1], 200))
    assert status_of(mt.fit(fits.families[1], groups[1])) == "ok"
    singles = [status_of(mt.select(candidates, x)[0]) for x in groups]
    assert fits.status.tolist() == singles == ["ok", "poor_fit"]


def test_every_probability_has_its_error():
    x = np.repeat([0, 1, 2], [10, 30, 60])
    fits, shares = mt.fit_many("categorical(levels=3)", x[:, None]), np.array([0.1, 0.3, 0.6])
    errors = np.sqrt(shares * (1 - shares) / 100)
    assert fits.stderr["probabilities"][0] == pytest.approx(errors)
    row = fits.to_records()[0]
    assert (row["probabilities[2]"], row["probabilities[2]_stderr"]) == pytest.approx(
        (0.6, errors[2])
    )


def test_an_error_in_one_group_stops_no_other():
    def logpdf(x, rate):
        if (np.asarray(x) == 777).any():
            raise ValueError("not a measurement")
        return x * np.log(rate) - rate - special.gammaln(x + 1)

    family = mt.define(
        "strict",
        parameters={"rate": mt.positive},
        cgf=lambda t, rate: rate * (sympy.exp(t) - 1),
        support=mt.naturals,
        logpdf=logpdf,
    )
    fits = mt.fit_many(family, np.array([[1, 777, 3], [3, 2, 9.0]]))
    assert fits.params["rate"] == pytest.approx([2, np.nan, 6], rel=1e-4, nan_ok=True)
    assert (fits.status[1], fits.reasons[1]) == ("no_fit", "ValueError: not a measurement")


def test_a_group_of_one_row_has_a_winner():
    fits = mt.select(["poisson"], [4], k=[1, 2], by=["only"])
    assert fits.params["rate"] == pytest.approx([4])


@pytest.mark.parametrize(
    "labels",
    [
        pd.cut(X, 2),
        pd.to_timedelta(HALVES, "D"),
        pd.period_range("2020-01", periods=2, freq="M")[HALVES],
        pd.MultiIndex.from_arrays([HALVES, [*"aaabbb"]]),
        np.array([1, 2**63 + 1], dtype=np.uint64)[HALVES],
    ],
)
def test_any_label_finds_its_fit_and_is_written(labels, tmp_path):
    fits = mt.fit_many("poisson", X, by=labels)
    assert fits[fits.labels[1]].params["rate"] == pytest.approx(8)
    readers = {"xlsx": partial(pd.read_excel, engine="openpyxl"), "parquet": pd.read_parquet}
    for ending, read in readers.items():
        fits.write_table(path := tmp_path / f"fits.{ending}")
        assert read(path)["group"].nunique() == 2
    mt.save(fits, tmp_path / "fits.json")
    assert list(map(str, mt.load(tmp_path / "fits.json"))) == list(map(str, fits))


@pytest.mark.parametrize(
    "column", [list, partial(pd.array, dtype="Int64"), pd.Categorical, pl.Series]
)
def test_long_integers_beside_a_missing_label_stay_apart(column):
    ids = [2**62 + 1, 2**62 + 2]
    assert list(mt.fit_many("poisson", [1, 2, 3], by=column([*ids, None]))) == ids


def test_labels_as_series_or_as_a_frame():
    frame = pd.DataFrame({"group": [*"aaabbb"], "year": 2020 + HALVES, "x": X})
    expected = mt.fit_many("poisson", frame, columns="x", by=["group", "year"]).to_frame()
    for by in ([frame["group"], frame["year"][::-1]], frame[["group", "year"]]):
        pd.testing.assert_frame_equal(mt.fit_many("poisson", frame.x, by=by).to_frame(), expected)
    assert list(mt.fit_many("poisson", frame, columns="x", by=frame["group"])) == ["a", "b"]
    with pytest.raises(mt.DataError, match="the index of by is not that of the data"):
        mt.fit_many("poisson", frame.x, by=frame["group"].set_axis(range(1, 7)))


@pytest.mark.parametrize(
    ("cells", "labels"),
    [("10 0.5 2", [0.5, 2, 10]), ("1.1 1.10", ["1.1", "1.10"]), ("1 1.0", ["1", "1.0"])],
)
def test_labels_in_a_file_are_numbers_where_nothing_is_lost(cells, labels, tmp_path):
    (path := tmp_path / "doses.csv").write_text("dose,x\n" + cells.replace(" ", ",3\n") + ",4\n")
    assert list(mt.fit_many("poisson", path, by="dose")) == labels


def test_labels_in_a_file_may_differ_in_their_spaces(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "town,x\nNew York,1\nNew\u00a0York,3\n", encoding="utf-8"
    )
    assert list(mt.fit_many("poisson", path, by="town")) == ["New York"]


def test_labels_that_look_alike(tmp_path):
    rows = "town,x\nK\u00f6ln,1\nKo\u0308ln,3\nbonn,4\nBonn,5\n"
    (path := tmp_path / "towns.csv").write_text(rows, encoding="utf-8")
    fits = mt.fit_many("poisson", path, by="town")
    assert dict(zip(fits, fits.n, strict=True)) == {"Bonn": 1, "Köln": 2, "bonn": 1}
    assert "'Bonn' and 'bonn' were taken as different groups" in fits.warnings[0]


@pytest.mark.parametrize("damage", [{"columns": []}, {"chosen": [0, -5]}])
def test_a_damaged_table_is_refused(damage, tmp_path):
    mt.save(mt.fit_many("poisson", [[1, -1], [2, 3]]), path := tmp_path / "fits.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | damage))
    with pytest.raises(mt.DataError, match="damaged"):
        mt.load(path)


def test_depths_as_a_sparse_matrix_sums_them_and_with_a_gap():
    matrix = sparse.dok_matrix(np.array([[1, 0], [2, 5], [0, 2]]))
    fits = mt.fit_many("poisson", matrix, exposure=matrix.sum(axis=1))
    assert fits.mean == pytest.approx([0.3, 0.7], rel=1e-4)
    fits = mt.fit_many("poisson", matrix, exposure=[1, np.nan, 3], missing="drop")
    assert fits.mean == pytest.approx([0.25, 0.5], rel=1e-4)
    assert "1 of the 3 rows" in fits.warnings[0]


def test_dask_keeps_masks_and_partitions_with_nothing_left():
    masked = da.ma.masked_equal(da.from_array(X.reshape(3, 2)), 7)
    assert mt.fit_many("poisson", masked, missing="drop").mean == pytest.approx([4, 5.5])
    frame = pd.DataFrame({"shop": [*"aaabb", None], "x": np.where(HALVES, [np.nan] * 5 + [1], X)})
    fits = mt.fit_many("poisson", dd.from_pandas(frame, 3), by="shop", missing="drop")
    assert fits.status.tolist() == ["ok", "empty"]
    assert fits.warnings[:2] == [
        "Rows with a missing value were left out: 2 of them.",
        "Rows with no label were left out: 1 of them.",
    ]
    with pytest.raises(mt.DataError, match="no row has a label"):
        mt.fit_many("poisson", dd.from_pandas(frame[5:], 1), by="shop")
