import json
import os
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import momentry as mt

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(300, 2)) + 5 * RNG.integers(2, size=(300, 1))
FITS = {
    "counts": lambda: mt.fit("negative_binomial", [0, 0, 0, 1, 1, 2, 12], bootstrap=5),
    "density": lambda: mt.fit("mixture(gaussian, k=2)", ROWS[:, 0]),
    "boundary": lambda: mt.fit("negative_binomial", [2, 3, 3, 4]),
    "bins": lambda: mt.fit("gaussian", mt.bins([-np.inf, 0, 1], [0, 1, np.inf], [3, 5, 4])),
    "plane": lambda: mt.fit("mixture(gaussian, k=2)", ROWS),
    "product": lambda: mt.fit("product(gaussian, laplace)", ROWS),
}


def again(result, tmp_path):
    mt.save(result, tmp_path / "saved.json")
    return mt.load(tmp_path / "saved.json")


@pytest.mark.parametrize("name", FITS)
def test_a_fit_comes_back_whole_and_can_be_drawn(name, tmp_path):
    fit = FITS[name]()
    loaded = again(fit, tmp_path)
    np.testing.assert_equal(
        *(
            [f.params, f.stderr, f.intervals(), f.moment_solutions, f.bic, repr(f)]
            for f in (loaded, fit)
        )
    )
    assert loaded.family == fit.family
    assert loaded.plot(tmp_path / "fit.png").axes[0].has_data()
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("x", [ROWS, RNG.gamma(2, size=20_000)], ids=["rows", "histogram"])
def test_a_sketch_comes_back_whole(x, tmp_path):
    sketch = mt.sketch(x)
    np.testing.assert_equal(
        *(mt.fit("gaussian", s).params for s in (again(sketch, tmp_path), sketch))
    )


@pytest.mark.parametrize("spec", ["convolution(gaussian, laplace)", "mixture(poisson, k=2)"])
def test_a_count_comes_back_and_verifies(spec, tmp_path):
    count = mt.moment_count(spec)
    loaded = again(count, tmp_path)
    assert (repr(loaded), loaded.witness, loaded.verify()) == (repr(count), count.witness, True)


def test_files_of_format_version_1_open():
    folder = Path(__file__).parent / "format_1"
    fit, sketch, count = (mt.load(folder / f"{kind}.json") for kind in ("fit", "sketch", "count"))
    assert fit.params == approx({"mean": 3, "variance": 3.5})
    assert (sketch + mt.sketch([3])).central_moment(2) == approx(2.8)
    assert (count.value, count.verify()) == (3, True)


def test_files_of_format_version_2_open():
    folder = Path(__file__).parent / "format_2"
    fit, count = (mt.load(folder / f"{kind}.json") for kind in ("fit", "count"))
    assert (fit.params, count.verify()) == (approx({"mean": 3, "variance": 3.5}), True)


def test_files_of_format_version_3_open_and_later_ones_say_so(tmp_path):
    folder = Path(__file__).parent / "format_3"
    kinds = "fit", "fits", "count", "sketch"
    fit, fits, count, sketch = (mt.load(folder / f"{kind}.json") for kind in kinds)
    assert (fit.params["mean_1"], fit.params["variance_1"]) == approx((-7.5, 1))
    assert [fits[label].params["scale"] for label in "ab"] == approx(np.sqrt([3.5, 31.5]))
    assert (count.value, count.moments_of, count.verify()) == (2, "log X", True)
    assert sketch.central_moment(2) == approx(3.5)
    for result in (fit, fits, count):
        assert repr(again(result, tmp_path)) == repr(result)
        assert json.loads((tmp_path / "saved.json").read_text())["format_version"] == 4


def test_a_failed_save_loses_nothing(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    mt.save(mt.sketch([1, 2]), tmp_path / "a.json")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(mt.DataError, match="No space"):
        mt.save(mt.sketch([5, 6]), tmp_path / "a.json")
    assert [mt.load(path).mean for path in tmp_path.iterdir()] == [1.5]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 5}, "upgrade"),
        ({"sums": [1]}, "damaged"),
        ({"format": None}, "not a file"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused(change, message, tmp_path):
    path = tmp_path / "a.json"
    mt.save(mt.sketch([1, 2]), path)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(mt.DataError, match=message):
        mt.load(path)


def test_codes_alternatives_and_profiles_come_back(tmp_path):
    x = np.add.outer([-6, 0, 6.1], np.linspace(-1, 1, 20)).ravel()
    fit = mt.fit("mixture(gaussian, k=2)", x)
    loaded = again(fit, tmp_path)
    codes = ["near_tie", "poor_fit"]
    assert [w.code for w in loaded.warnings] == [w.code for w in fit.warnings] == codes
    assert list(map(repr, loaded.alternatives)) == list(map(repr, fit.alternatives)) != []
    assert loaded.intervals(0.8, "profile")["mean_1"] == approx(
        fit.intervals(0.8, "profile")["mean_1"]
    )


def test_a_saved_summary_is_not_profiled_as_if_it_were_the_data(tmp_path):
    with pytest.raises(mt.DataError, match="need the rows"):
        again(mt.fit("gamma", RNG.gamma(2, size=3000)), tmp_path).intervals(method="profile")


def test_the_warnings_of_format_version_1_have_a_code(tmp_path):
    record = json.loads((Path(__file__).parent / "format_1/fit.json").read_text())
    (tmp_path / "old.json").write_text(json.dumps(record | {"warnings": ["Look."]}))
    fit = again(mt.load(tmp_path / "old.json"), tmp_path)
    assert (fit.warnings, fit.warnings[0].code, fit.alternatives) == (["Look."], "unclassified", [])
