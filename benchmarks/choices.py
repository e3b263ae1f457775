"""Choosing a model

Plain `select` with the winner's warnings, beside gamlss's `fitDist`, which fits no mixtures.
`Rscript` must be on `PATH`, with gamlss. `fitDist` gets the shortest of its lists that suits the
column: `realplus`, `realline` or `counts`. Times are of the processor, and the lesser of two runs.
The real columns are all those of up to 300 rows in `../shared/data` that are named `value` and
stand alone, and six more. Censored samples are the positive simulated ones, cut at their 0.6
quantile.
"""

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import momentry as mt
from measuring import ABSENT, seconds, table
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
    def once():
        start = time.process_time()
        assert mt.select(None, data, **observed)[0].warnings is not None
        return time.process_time() - start

    return min(once(), once())


def theirs(x):
    is_counts = (x == x.round()).all() and x.min() == 0
    kind = "counts" if is_counts else "realplus" if x.min() > 0 else "realline"
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame({"x": x}).to_csv(path := Path(folder, "x.csv"), index=False)
        command = ["Rscript", Path(__file__).with_suffix(".R"), path, kind]
        return float(subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL))


def censored(x):
    end = np.quantile(x, 0.6)
    return ours(np.minimum(x, end), event=x < end)


def row(label, pairs):
    first, second = np.array(pairs).T
    medians, ratios = (seconds(np.median(times)) for times in (first, second)), first / second
    return label, len(pairs), *medians, f"{np.median(ratios):.2f}×", f"{ratios.max():.2f}×"


def measure():
    if not shutil.which("Rscript"):
        return ["Not measured: `Rscript` was not on `PATH`."]
    if not SHARED.exists():
        return [ABSENT]
    groups = {
        "Real columns": list(real_columns()),
        "Simulated, 20 to 300 rows": simulated([*POSITIVE, stats.t(5)]),
    }
    beside = (row(name, [(ours(x), theirs(x)) for x in own]) for name, own in groups.items())
    pairs = [(censored(x), ours(x)) for x in simulated(POSITIVE)]
    ratios = ["Median ratio", "Worst"]
    return [
        table(["Data", "Columns", "`select`", "`fitDist`", *ratios], beside),
        table(["Data", "Columns", "Censored", "Exact", *ratios], [row("Simulated", pairs)]),
    ]
