"""``--sampling-weights``."""

import numpy as np
import pytest

import momentry as mt

X, W = [1, 3, 2, 7, 4, 4, 9, 5], [2, 1.25, 1, 4.5, 3, 1.125, 6, 2]


@pytest.fixture
def survey(tmp_path):
    """Frequencies would have 1.250 for a thousand and more, as they are whole."""
    rows = (
        f"{x},{w if w % 1 == 0 else f'{w:.3f}'},{'ab'[i % 2]}"
        for i, (x, w) in enumerate(zip(X, W, strict=True))
    )
    (path := tmp_path / "survey.csv").write_text("\n".join(["x,weight,region", *rows]))
    return path, "--column", "x", "--sampling-weights", "weight"


def test_fit_select_and_compare(cli, survey):
    expected = mt.fit("poisson", X, sampling_weights=W)
    for found in (
        cli("fit", "poisson", *survey, "--json").json,
        cli("select", *survey, "poisson", "--json").json[0],
        cli("compare", "poisson", "negative_binomial", *survey, "--resamples", 9, "--json").json[
            "smaller"
        ],
    ):
        assert found["stderr"] == pytest.approx(expected.stderr)
        assert (found["n"], found["design_effect"]) == pytest.approx((8, expected.design_effect))


def test_by(cli, survey):
    rows = cli("fit", "poisson", *survey, "--by", "region", "--json").json
    expected = [mt.fit("poisson", X[i::2], sampling_weights=W[i::2]).stderr["rate"] for i in (0, 1)]
    assert [row["rate_stderr"] for row in rows] == pytest.approx(expected)


def test_each_row_gets_a_class(cli, survey, tmp_path):
    cli("fit", "mixture(poisson, k=2)", *survey, "--classes", tmp_path / "classes.csv")
    assert len(np.loadtxt(tmp_path / "classes.csv", str)) == 1 + len(X)


def test_frequencies_do_not_go_with_them(cli, survey):
    assert "and not both" in cli("fit", "poisson", *survey, "--weights", "x").err
