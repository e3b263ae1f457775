"""Choosing a model

Plain `select` beside gamlss's `fitDist`, which fits no mixtures and gets the shortest of its lists
that suits the column. Columns have 20 to 300 rows. The last row sets `select` on censored samples,
cut at their 0.6 quantile, beside itself on the exact ones.
"""

import numpy as np
import pandas as pd
from scipy import stats

import momentry as mt
from measuring import ABSENT, HAS_R, repeated, seconds, table, time_in_r, times
from shared_files import SHARED

MORE_COLUMNS = {
    "air_quality": ["Ozone", "Temp"],
    "old_faithful": ["eruptions", "waiting"],
    "school_absence": ["Days"],
    "winter_heat": ["value"],
}
POSITIVE = [stats.gamma(3), stats.lognorm(0.8), stats.weibull_min(1.5), stats.norm(10)]


def real_columns():
    for path in sorted((SHARED / "data").glob("*.csv")):
        frame = pd.read_csv(path)
        names = MORE_COLUMNS.get(path.stem, ["value"] * (list(frame) == ["value"]))
        yield from (frame[name].dropna().to_numpy() for name in names if len(frame) <= 300)


def simulated(truths):
    return [truth.rvs(rows, random_state=rows) for truth in truths for rows in (20, 100, 300)]


def ours(data, **observed):
    return repeated(lambda: mt.select(None, data, **observed)[0].warnings)[0]


def theirs(x):
    is_counts = (x == x.round()).all() and x.min() == 0
    kind = "counts" if is_counts else "realplus" if x.min() > 0 else "realline"
    return time_in_r("fitDist", x, model=kind)[0]


def censored(x):
    end = np.quantile(x, 0.6)
    return ours(np.minimum(x, end), event=x < end)


def row(label, pairs):
    first, second = np.array(pairs).T
    ratios = np.quantile(first / second, [0, 0.5, 1])
    return label, len(pairs), seconds(np.median(first)), *map(times, ratios)


def rows():
    groups = {"Real": list(real_columns()), "Simulated": simulated([*POSITIVE, stats.t(5)])}
    for name, columns in groups.items():
        if columns and HAS_R:
            yield row(name, [(ours(x), theirs(x)) for x in columns])
    yield row("Censored", [(censored(x), ours(x)) for x in simulated(POSITIVE)])


def measure():
    found = table(["Data", "Columns", "Time", "Best", "Median", "Worst"], rows())
    return [found] if HAS_R and SHARED.exists() else [found, ABSENT]
