"""Small fits

Real data, beside R's packages on the same model. Where `fitdist` needs starting values, they are
20% off the maximum. poLCA and flexmix start at random, so theirs is the mean time of 30 runs over
the share that reached the reference maximum. "Lead" is our least log-likelihood above that.
"""

from functools import partial

import numpy as np
import pandas as pd

import momentry as mt
from measuring import (
    ABSENT,
    HAS_R,
    fitted,
    listed,
    processor_time,
    reference,
    repeated,
    seconds,
    table,
    time_in_r,
)
from observation_cases import peer_job
from shared_files import SHARED

#: R's name for each family, and the parameters that it needs a start for, in the order of ours.
IN_R = {
    "gaussian": "norm",
    "lognormal": "lnorm",
    "negative_binomial": "nbinom",
    "loglogistic": "llogis shape scale",
    "lomax": "pareto shape scale",
    "gumbel": "gumbel alpha scale",
    "rayleigh": "rayleigh scale",
    "student_t": "shifted_t df location scale",
    "pareto(minimum=1)": "pareto_from_1 shape",
    "beta_binomial(trials=12)": "beta_of_12 a b",
}
#: For each topic of the reference entries and package, the work and its peer in `peers.R`.
PEERS = {
    ("search", "mclust"): ("Gaussian mixtures, `Mclust`", "mclust"),
    ("search", "poLCA"): ("Latent classes, poLCA or flexmix", "poLCA"),
    ("search", "flexmix"): ("Latent classes, poLCA or flexmix", "flexmix"),
    ("observations", "fitdistrplus"): ("Censored, `fitdistcens`", "fitdistcens"),
    ("observations", "MASS"): ("Exposures or trials, MASS or flexmix", "glm.nb"),
    ("observations", "flexmix"): ("Exposures or trials, MASS or flexmix", "binomials"),
}


def job_of(case):
    """The entry's frame, and the data and options of our fit."""
    if case["topic"] == "observations":
        return peer_job(case)
    frame, weights = pd.read_csv(SHARED / "data" / case["data"]), case.get("weights")
    if weights:
        return frame, frame.drop(columns=weights).to_numpy(), {"weights": frame[weights].to_numpy()}
    return frame, frame.to_numpy(), {}


def compared(case, work, peer):
    spec, level, (frame, data, options) = case["family"], case["log_likelihood"], job_of(case)
    ours, fit = repeated(partial(fitted, spec, data, **options))
    model, *names = IN_R.get(spec, spec).split()
    if peer == "mclust":
        model = ("E" if "shared" in spec else "V") * (3 if frame.shape[1] > 1 else 1)
    start = {}
    if peer == "fitdist":
        start = {f"start_{n}": 1.2 * x for n, x in zip(names, fit.params.values(), strict=False)}
    k = len(mt.family(spec).components)
    theirs = time_in_r(peer, frame, model=model, k=k, level=level, **start)[0]
    run = {"work": work, "data": f"`{case['data'].removesuffix('.csv')}`", "spec": spec}
    run |= {"ours": ours, "ratio": ours / theirs, "lead": fit.log_likelihood - level}
    print(*run.values(), flush=True)
    return run


def beside_r(cases):
    for case in cases:
        if case["topic"] == "families":
            yield compared(case, "One family, `fitdist`", "fitdist")
        elif peer := PEERS.get((case["topic"], case["peer"].split()[0])):
            yield compared(case, *peer)


def summary(work, runs):
    ratios = (f"{ratio:.2g}×" for ratio in runs.ratio.quantile([0, 0.5, 1]))
    return work, len(runs), seconds(runs.ours.median()), *ratios, f"{runs.lead.min():z.2f}"


def classics():
    took, reached, cases = [], 0, reference("data/expected.json")
    for case in cases:
        data = pd.read_csv(SHARED / "data" / case["data"])
        counts = data.pop("count") if "count" in data else None
        spent, fit = processor_time(partial(fitted, case["family"], data, weights=counts))
        took.append(spent)
        reached += fit.log_likelihood > case["log_likelihood"] - 0.01 and not fit.collapsed
    return (
        f"Of {len(cases)} more fits to classic data, {reached} come within 0.01 of the best "
        f"regular maximum of an independent search, in a median of {seconds(np.median(took))}."
    )


def measure():
    if (cases := reference("data/peers.json")) is None or not HAS_R:
        return [ABSENT]
    runs = pd.DataFrame(beside_r(cases))
    rows = (summary(*group) for group in runs.groupby("work", sort=False))
    worst = runs.groupby("data").ratio.max().sort_values(ascending=False)
    return [
        table(["Work, peer", "Fits", "Time", "Best", "Median", "Worst", "Lead"], rows),
        f"We are slower in {(runs.ratio > 1).sum()} fits. The worst on each data set: "
        f"{listed(dict(worst[worst > 1]))}.",
        classics(),
    ]
