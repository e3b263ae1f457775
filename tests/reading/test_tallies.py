"""A series from value_counts can be read in two ways, so neither is guessed."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import momentry as mt

X = pd.Series(np.random.default_rng(0).poisson(3, 200))
TALLIES = {
    "plain": X.value_counts(),
    "named": X.rename("claims").value_counts(),
    "in order": X.value_counts().sort_index(),
    "as they came": X.value_counts(sort=False),
    "floats": X.astype(float).value_counts(),
    "nullable": X.astype("Int64").value_counts(),
    "shares": X.value_counts(normalize=True),
}


@pytest.mark.parametrize("name", TALLIES)
def test_a_tally_is_refused_and_both_remedies_work(name):
    tally = TALLIES[name]
    with pytest.raises(mt.DataError, match="value_counts"):
        mt.fit("gaussian", tally)
    assert mt.fit("gaussian", tally.index, weights=tally).params["mean"] == approx(X.mean())
    assert mt.fit("gaussian", tally, weights=False).params["mean"] == approx(tally.mean())


def test_a_tally_of_labels():
    tally = pd.Series(list("aaabbc")).value_counts()
    with pytest.raises(mt.DataError, match="value_counts"):
        mt.fit("categorical", tally)
    assert mt.fit("poisson", tally).params["rate"] == approx(2)
    fit = mt.fit("categorical", tally.index, weights=tally)
    assert fit.params["probabilities"] == approx([3 / 6, 2 / 6, 1 / 6])


def test_a_column_that_is_only_called_count_is_data():
    frame = pd.DataFrame({"count": X + 1, "year": 1800 + X.index})
    by_day = frame.set_index(pd.date_range("2020", periods=200))
    for own in (frame, frame[:8], frame[X != 2], frame.set_index("year"), by_day):
        assert mt.fit("poisson", own["count"]).params["rate"] == approx(own["count"].mean())
