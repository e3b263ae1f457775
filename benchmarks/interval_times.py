"""The time of intervals and tests

Five families on 20 and 999 rows. A printed fit has its intervals and its test, and is set beside
`fitdist` with a `bootdist` of 200. `compare` of one Gaussian with two has 999 resamples, as has
`mclustBootstrapLRT`.
"""

from functools import partial
from itertools import product

import numpy as np

import momentry as mt
from measuring import ABSENT, HAS_R, processor_time, repeated, seconds, spread, table, time_in_r

#: Each family with its name in R, and a sample.
FAMILIES = {
    "gaussian": ("norm", lambda rng, n: rng.normal(size=n)),
    "gamma": ("gamma", lambda rng, n: rng.gamma(3, 5, n)),
    "weibull": ("weibull", lambda rng, n: rng.weibull(2, n)),
    "lognormal": ("lnorm", lambda rng, n: rng.lognormal(size=n)),
    "negative_binomial": ("nbinom", lambda rng, n: rng.negative_binomial(3, 0.3, n)),
}


def ratios(spec, rows):
    """That of a printed fit to the peer's, and that of a quantile to a bare fit."""
    model, draw = FAMILIES[spec]
    x = draw(np.random.default_rng(rows), rows)
    bare, printed, both = (
        processor_time(lambda then=then: then(mt.fit(spec, x)), 15)[0]
        for then in (id, str, lambda fit: fit.quantile(0.1))
    )
    print(spec, rows, *map(seconds, (bare, printed, both)), flush=True)
    return printed / time_in_r("bootdist", x, model=model)[0], both / bare - 1


def comparison(rows):
    x = np.random.default_rng([rows, 0]).normal(size=rows)
    ours = repeated(lambda: mt.compare("gaussian", "mixture(gaussian, k=2)", x).larger.warnings)[0]
    return ours / time_in_r("bootstrap", x)[0]


def mixtures():
    def printed(x):
        return str(mt.fit("mixture(gaussian, k=2)", x))

    rng = np.random.default_rng(0)
    samples = rng.normal(size=(20, 200)) + 2.5 * (rng.random((20, 200)) < 0.6)
    took = [processor_time(partial(printed, x))[0] for x in samples]
    return (
        "In 20 samples of 200 rows, two Gaussians 2.5 deviations apart are fitted and printed in a "
        f"median of {seconds(np.median(took))}, and at most {seconds(max(took))}."
    )


def measure():
    if not HAS_R:
        return [ABSENT, mixtures()]
    found = {f"`{spec}` on {n}": ratios(spec, n) for spec, n in product(FAMILIES, (20, 999))}
    printed, quantile = ({name: own[i] for name, own in found.items()} for i in (0, 1))
    rows = [
        ("Printed fit", *spread(printed)),
        ("`quantile`, beside our bare fit", *spread(quantile)),
        ("`compare`, 30 to 500 rows", *spread({f"on {n}": comparison(n) for n in (30, 100, 500)})),
    ]
    return [table(["Work", "Best", "Median", "Worst"], rows), mixtures()]
