"""The time of intervals

A fit with all that is printed of it, its intervals and its test included, beside fitdistrplus's
`fitdist` with a `bootdist` of 200; `Rscript` must be on `PATH`. The target is a ratio of at most
0.2. The last column is the time of `quantile(0.1)` over that of a bare fit, with a target of 10.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import momentry as mt
from measuring import fastest, seconds, table
from small_fits import theirs

#: Each family with its name in R, and a sample.
FAMILIES = {
    "gaussian": ("norm", lambda rng, n: rng.normal(size=n)),
    "gamma": ("gamma", lambda rng, n: rng.gamma(3, 5, n)),
    "weibull": ("weibull", lambda rng, n: rng.weibull(2, n)),
    "lognormal": ("lnorm", lambda rng, n: rng.lognormal(size=n)),
    "negative_binomial": ("nbinom", lambda rng, n: rng.negative_binomial(3, 0.3, n)),
}


def row(spec, n, folder):
    model, draw = FAMILIES[spec]
    x = draw(np.random.default_rng(n), n)
    pd.DataFrame({"x": x}).to_csv(path := folder / "x.csv", index=False)
    other = theirs({"path": path, "peer": "bootdist", "model": model, "k": 1, "level": 0}, folder)
    bare, printed, both = (
        fastest(lambda then=then: then(mt.fit(spec, x)), 15)[0]
        for then in (id, str, lambda fit: fit.quantile(0.1))
    )
    ratios = f"{printed / other:.2f}×", f"{both / bare - 1:.1f}×"
    return f"`{spec}`", f"{n:,}", seconds(printed), seconds(other), *ratios


def mixtures(gap):
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(20, 200)) + gap * (rng.random((20, 200)) < 0.6)
    times = [fastest(lambda x=x: str(mt.fit("mixture(gaussian, k=2)", x)), 1)[0] for x in samples]
    return f"a median of {seconds(np.median(times))} and at most {seconds(max(times))}"


def measure():
    if not shutil.which("Rscript"):
        return ["Not measured: `Rscript` was not on `PATH`."]
    header = ["Family", "Rows", "momentry", "fitdistrplus", "Ratio", "Quantile"]
    with tempfile.TemporaryDirectory() as name:
        found = table(header, (row(spec, n, Path(name)) for spec in FAMILIES for n in (20, 999)))
    return [
        found,
        f"Over 20 samples of 200 rows, two Gaussians are fitted and printed in {mixtures(2.5)} if "
        f"they are 2.5 deviations apart, and in {mixtures(4)} if they are 4. "
        "The target is a second.",
    ]
