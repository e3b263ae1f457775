"""Ends that move

How often the default 95% intervals held the truth, in 200 seeded samples: the least share among the
three parameters, and that of one quantile. A share near 95% has a standard error of 1.5 points.
Times are for 50 values on one core, with standard errors. `Rscript` must be on `PATH`, with evd.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import momentry as mt
from measuring import fastest, seconds, table

SAMPLES, GROUPS = 200, 10_000
CASES = [
    *(("gev", {"location": 10, "scale": 2, "shape": s}, 40, 0.99) for s in (-0.3, 0, 0.4)),
    *(("shifted(weibull)", {"shape": s, "scale": 2, "shift": 10}, 50, 0.1) for s in (0.8, 1.5, 3)),
]


def row(spec, truth, n, level):
    member, rng, held = mt.distribution(spec, truth), np.random.default_rng(0), []
    for _ in range(SAMPLES):
        fit = mt.fit(spec, member.sample(n, rng))
        pairs = [(truth[name], ends) for name, ends in fit.intervals().items()]
        pairs.append((member.ppf(level), fit.quantile(level)[1:]))
        held.append([low <= value <= high for value, (low, high) in pairs])
    *parameters, quantile = np.mean(held, axis=0)
    return f"`{spec}`", truth["shape"], n, f"{min(parameters):.1%}", level, f"{quantile:.1%}"


def maxima(shape, groups):
    member = mt.distribution("gev", {"location": 10, "scale": 2, "shape": shape})
    return member.sample(50 * groups, np.random.default_rng(0)).reshape(50, groups)


def single_row():
    def took(spec, x):
        return fastest(lambda: mt.fit(spec, x).stderr["shape"])[0]

    ours, other = np.mean([(took("gev", x), took("weibull", x)) for x in maxima(0.1, 50).T], axis=0)
    return (
        "One GEV",
        "Our Weibull",
        seconds(ours),
        seconds(other),
        f"{ours / other:.2f}×",
        "≤ 2×",
        "",
    )


def many_row(shape):
    x = maxima(shape, GROUPS)
    ours, fits = fastest(lambda: mt.fit_many("gev", x, workers=1), 2)
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(path := Path(folder) / "maxima.csv", x, delimiter=",")
        printed = subprocess.check_output(["Rscript", Path(__file__).with_suffix(".R"), path])
    other, *heights = map(float, printed.split())
    lower = np.count_nonzero(~(fits.log_likelihood > np.array(heights) - 1e-4))
    times = seconds(ours), seconds(other), f"{ours / other:.3f}×"
    return f"{GROUPS:,} GEVs of shape {shape}", "A loop over `fgev`", *times, "≤ 0.1×", lower


def speeds():
    rows = [single_row(), *map(many_row, (0.1, -0.2) if shutil.which("Rscript") else ())]
    return table(["Fit", "Beside", "momentry", "Peer", "Ratio", "Target", "Fits lower"], rows)


def measure():
    headings = ["Family", "Shape", "Rows", "Parameters", "Level", "Its quantile"]
    return [table(headings, (map(str, row(*case)) for case in CASES)), speeds()]
