"""The time of regressions

The `covariates` entries of `../shared/data/more_peers.json`, each beside the R package that it
names, from a frame in memory. Both sides give estimates and their errors, and the least of seven
runs counts. For a peer that starts at random it is the mean of 30 runs, over the share of them that
reached the maximum. "Printed" adds our calibrated intervals and the test of fit. Memory is the peak
resident size of `momentry fit` on a Parquet file with five covariates.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from statsmodels.discrete.discrete_model import NegativeBinomial

import momentry as mt
from measuring import ABSENT, fastest, reference, seconds, table, timed
from shared_files import SHARED
from streaming import watched


def beside_r(case):
    path, package = SHARED / "data" / case["data"], case["peer"].split()[0]
    keys = ("columns", "event", "errors", "covariates")
    frame, options = pd.read_csv(path), {key: case[key] for key in keys if key in case}
    took, fit = fastest(lambda: mt.fit(case["family"], frame, **options), 7)
    job = f"{path.stem} {case['family'].partition('(')[0]}"
    script, level = Path(__file__).with_suffix(".R"), str(case["log_likelihood"])
    printed = subprocess.check_output(["Rscript", script, path, job, level, package], text=True)
    other, share = map(float, printed.split()[-2:])
    return job, package, took, took + timed(repr, fit)[0], other / max(share, 1 / 30)


def counts(rng, rows, covariates):
    x = rng.normal(size=(rows, covariates))
    mean = np.exp(1 + x @ np.linspace(-0.2, 0.2, covariates))
    return pd.DataFrame(x).add_prefix("x").assign(y=rng.poisson(rng.gamma(2, mean / 2)))


def beside_statsmodels():
    frame = counts(np.random.default_rng(0), 10**6, 20)
    links = {"odds": list(frame)[:-1]}

    def theirs():
        found = NegativeBinomial(frame.y, frame.assign(y=1.0)).fit(disp=0)
        return found.llf, found.bse

    took, fit = fastest(
        lambda: mt.fit("negative_binomial", frame, columns="y", covariates=links), 3
    )
    other, (level, _) = fastest(theirs, 2)
    assert fit.log_likelihood > level - 0.01
    return (
        f"A negative binomial on 10⁶ rows with 20 covariates takes {seconds(took)}, and "
        f"statsmodels {seconds(other)}: {other / took:.1f} times as long."
    )


def past_memory():
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        path, parts = Path(folder, "rows.parquet"), (counts(rng, 10**6, 5) for _ in range(10))
        with pq.ParquetWriter(path, pa.Schema.from_pandas(counts(rng, 1, 5))) as writer:
            for part in parts:
                writer.write_table(pa.Table.from_pandas(part))
        command = "fit", "negative_binomial", path, "--covariate", "odds=x0,x1,x2,x3,x4"
        took, peak = watched("-m", "momentry", *command)
    return f"On 10⁷ rows from a file it takes {seconds(took)} and {peak:.0f} MB."


def measure():
    large = f"{beside_statsmodels()} {past_memory()}"
    if (cases := reference("data/more_peers.json")) is None or not shutil.which("Rscript"):
        return [ABSENT, large]
    runs = [beside_r(case) for case in cases if case["topic"] == "covariates"]
    rows = (
        (job, package, *map(seconds, times), f"{times[0] / times[2]:.2f}×")
        for job, package, *times in runs
    )
    fits, printed = (np.median([run[i] / run[4] for run in runs]) for i in (2, 3))
    return [
        table(["Data and family", "Peer", "Fit", "Printed", "The peer's fit", "Ratio"], rows),
        f"The median ratio is {fits:.2f}×, and {printed:.2f}× when printed. {large}",
    ]
