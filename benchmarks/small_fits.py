"""Small fits

The `search` entries of `../shared/data/peers.json`, beside R's packages. `Rscript` must be on
`PATH`, with mclust, poLCA, flexmix, fitdistrplus and actuar. Our times include the warnings, and
are the least of up to 30 runs, as are those of `Mclust`, at the same model and k, and of `fitdist`.
poLCA and flexmix start at random, so theirs is the mean of 30 runs over the share of them that
reached the entry's log-likelihood. "Lead" is our log-likelihood less the entry's.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import momentry as mt
from measuring import ABSENT, fastest, fitted, reference, seconds, table, timed
from shared_files import SHARED


def ours(spec, path, weights=None):
    """The time and the log-likelihood."""
    data = pd.read_csv(path)
    counts = data.pop(weights).to_numpy() if weights else None
    data = data.to_numpy()

    def work():
        return fitted(spec, data, weights=counts)

    took, fit = fastest(work, int(np.clip(1 / timed(work)[0], 2, 30)))
    return took, fit.log_likelihood


def theirs(job, folder):
    """R's time for one job, in a process of its own, so that both sides run close in time."""
    pd.DataFrame([job]).to_csv(folder / "job.csv", index=False)
    command = ["Rscript", Path(__file__).with_suffix(".R"), folder / "job.csv"]
    took, share = map(
        float, subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).split()
    )
    return took / max(share, 1 / 30)


def compared(case, folder):
    path, peer = SHARED / "data" / case["data"], case["peer"].split()[0]
    model = ("E" if "shared" in case["family"] else "V") * (
        3 if pd.read_csv(path).shape[1] > 1 else 1
    )
    k, level = len(mt.family(case["family"]).components), case["log_likelihood"]
    took, reached = ours(case["family"], path, case.get("weights"))
    other = theirs({"path": path, "peer": peer, "model": model, "k": k, "level": level}, folder)
    return {
        "data": path.stem,
        "peer": peer,
        "k": k,
        "ours": took,
        "theirs": other,
        "lead": reached - level,
    }


def gaussian_rows(runs):
    def row(label, own):
        ratios, spans = own.ours / own.theirs, (own.ours, own.theirs)
        times = (f"{seconds(span.min())} to {seconds(span.max())}" for span in spans)
        return (
            label,
            len(own),
            *times,
            f"{ratios.median():.2f}×",
            f"{ratios.max():.2f}×",
            f"{own.lead.min():.3f}",
        )

    yield from (row(f"`{name}`", own) for name, own in runs.groupby("data", sort=False))
    yield row("all", runs)


def single_rows(folder):
    rng = np.random.default_rng(0)
    for spec, model, x in [
        ("gamma", "gamma", rng.gamma(3, 5, 1000)),
        ("negative_binomial", "nbinom", rng.negative_binomial(3, 0.3, 1000)),
    ]:
        pd.DataFrame({"x": x}).to_csv(path := folder / "x.csv", index=False)
        took = ours(spec, path)[0]
        other = theirs(
            {"path": path, "peer": "fitdist", "model": model, "k": 1, "level": 0}, folder
        )
        yield (
            f"`{spec}`, 1,000 values",
            "fitdist",
            seconds(took),
            seconds(other),
            f"{took / other:.2f}×",
            "≤ 0.2×",
            "",
        )


def measure():
    if (cases := reference("data/peers.json")) is None:
        return [ABSENT]
    if not shutil.which("Rscript"):
        return ["Not measured: `Rscript` was not on `PATH`."]
    cases = [
        c
        for c in cases
        if c["topic"] == "search" and c["peer"].split()[0] in ("mclust", "poLCA", "flexmix")
    ]
    with tempfile.TemporaryDirectory() as name:
        runs = pd.DataFrame([compared(case, Path(name)) for case in cases])
        singles = list(single_rows(Path(name)))
    classes = [
        (
            f"`{r.data}`, {r.k} classes",
            r.peer,
            seconds(r.ours),
            seconds(r.theirs),
            f"{r.ours / r.theirs:.2f}×",
            "≤ 1×",
            f"{r.lead:.3f}",
        )
        for r in runs[runs.peer != "mclust"].itertuples()
    ]
    header = [
        "Gaussian mixtures on",
        "Fits",
        "momentry",
        "Mclust",
        "Median ratio",
        "Worst",
        "Least lead",
    ]
    return [
        table(header, gaussian_rows(runs[runs.peer == "mclust"])),
        "The targets are a median of at most 1× over all, and none over 3×.",
        table(["Work", "Beside", "momentry", "Peer", "Ratio", "Target", "Lead"], classes + singles),
    ]
