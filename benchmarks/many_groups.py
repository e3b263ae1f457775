"""Many groups

`fit_many` with `workers=1`, beside a loop that is timed on the first 100 to 1,000 groups and
scaled up. Columns of counts have 2,000 rows, and log-normal means with a median of 3, or 30 if
large. The scipy loop for them is L-BFGS-B from the moment estimate, with no errors. PyDESeq2's step
is `fit_genewise_dispersions`.
"""

import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy import optimize, sparse, stats
from sklearn.mixture import GaussianMixture

import momentry as mt
from measuring import peak_memory, processor_time, repeated, seconds, table, times

COUNTS, ZEROS = "negative_binomial", "mixture(point(at=0), negative_binomial)"

#: It prints its seconds for the matrix in the file that it gets.
PYDESEQ2 = """
import sys, time, numpy, pandas
from pydeseq2.dds import DeseqDataSet
x = numpy.load(sys.argv[1])
rows = pandas.DataFrame({"all": 1}, index=list(map(str, range(len(x)))))
found = DeseqDataSet(counts=pandas.DataFrame(x, rows.index), metadata=rows, design="~1",
                     n_cpus=1, quiet=True, size_factors_fit_type="poscounts")
found.fit_size_factors()
start = time.process_time()
found.fit_genewise_dispersions()
print(time.process_time() - start)
"""


def counts(groups, median=3, depth=1.0, seed=0):
    rng = np.random.default_rng(seed)
    means, sizes = rng.lognormal(np.log(median), 1.5, groups), rng.lognormal(0.5, 1, groups)
    return rng.poisson(rng.gamma(sizes, means / sizes, (2000, groups)) * np.reshape(depth, (-1, 1)))


def pairs(groups, nearest, furthest):
    rng = np.random.default_rng(0)
    second = rng.random((200, groups)) < rng.uniform(0.25, 0.75, groups)
    return rng.normal(size=second.shape) + second * rng.uniform(nearest, furthest, groups)


def by_scipy(x):
    def loss(logs):
        size, mean = np.exp(logs)
        return -stats.nbinom.logpmf(x, size, size / (size + mean)).sum()

    mean = max(x.mean(), 1e-9)
    start = np.log([mean**2 / max(x.var() - mean, mean / 100), mean])
    return -optimize.minimize(loss, start, method="L-BFGS-B").fun


def by_sklearn(x):
    return GaussianMixture(2, random_state=0).fit(x[:, None]).lower_bound_ * len(x)


def by_weibull_min(x):
    return stats.weibull_min.logpdf(x, *stats.weibull_min.fit(x, floc=0)).sum()


def by_t(x):
    return stats.t.logpdf(x, *stats.t.fit(x)).sum()


def looped(fit):
    return lambda x: processor_time(lambda: [fit(np.ascontiguousarray(column)) for column in x.T])


def by_pydeseq2(x):
    """It needs an older pandas, and so an interpreter of its own."""
    if not (python := os.environ.get("PYDESEQ2_PYTHON")):
        return None
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "x.npy"), x)
        return float(subprocess.check_output([python, "-W", "ignore", "-c", PYDESEQ2, path])), []


def ours(spec, x, **how):
    fits = mt.fit_many(spec, x, workers=1, **how)
    assert fits.warnings is not None
    return fits


def compared(work, spec, x, name, peer, subset, **how):
    """A row, and whether each of our fits is within 0.01 of the peer's or above it."""
    took, fits = repeated(partial(ours, spec, x, **how))
    if not (found := peer(x[:, :subset])):
        return (work, seconds(took), name, "absent"), []
    other, heights = found[0] * x.shape[1] / subset, np.fmax(found[1], -np.inf)
    no_lower = fits.log_likelihood[: len(heights)] > heights - 0.01
    return (work, seconds(took), name, times(other / took)), no_lower


def comparisons():
    rng, scipy, sklearn = np.random.default_rng(1), looped(by_scipy), looped(by_sklearn)
    yield compared("20,000 negative binomials", COUNTS, counts(20_000), "scipy", scipy, 500)
    yield compared("… large", COUNTS, counts(20_000, 30), "scipy", scipy, 500)
    depth = rng.lognormal(0, 0.4, 2000)
    x = counts(20_000, 30, depth)
    yield compared(
        "… large, with exposure", COUNTS, x, "PyDESeq2", by_pydeseq2, 1000, exposure=depth
    )
    for groups, *gap in ((10_000, 4, 6), (1000, 2, 4)):
        work, x = f"{groups:,}×200, two Gaussians {gap[0]}–{gap[1]} apart", pairs(groups, *gap)
        yield compared(work, "mixture(gaussian, k=2)", x, "scikit-learn", sklearn, 1000)
    x = rng.weibull(rng.uniform(0.5, 4, 10**5), (100, 10**5)) * rng.lognormal(0, 1.5, 10**5)
    yield compared("10⁵×100, Weibull", "weibull", x, "scipy", looped(by_weibull_min), 500)
    x = np.random.default_rng(2).standard_t(4, (200, 1000))
    yield compared("1,000×200, Student's t", "student_t", x, "scipy", looped(by_t), 100)


def extra_zeros():
    rng = np.random.default_rng(1)
    x = counts(20_000) * (rng.random((2000, 20_000)) > rng.uniform(0, 0.5, 20_000))
    took = processor_time(partial(ours, ZEROS, x[:, x.any(axis=0)]))[0]
    return f"With up to half of each column extra zeros, the 20,000 take {seconds(took)}."


def sparse_counts(length, groups):
    """By rows, as such a matrix is usually stored, with 5% of the cells filled."""
    rng, columns = np.random.default_rng(0), []
    for size in rng.lognormal(-2.5, 0.3, groups):
        own = np.flatnonzero(rng.random(length) < 0.05).astype(np.int32)
        odds = 0.95 ** (-1 / size) - 1
        levels = stats.nbinom.cdf(np.arange(60), size, 1 / (1 + odds))
        columns.append((levels.searchsorted(rng.uniform(0.95, 1, len(own))).astype(np.int32), own))
    starts = np.cumsum([0, *(len(own) for _, own in columns)], dtype=np.int32)
    values, places = map(np.concatenate, zip(*columns, strict=True))
    return sparse.csc_array((values, places, starts), shape=(length, groups)).tocsr()


def memory():
    x = sparse_counts(10**5, 20_000)
    own = x.data.nbytes + x.indices.nbytes + x.indptr.nbytes
    took, peak = processor_time(partial(peak_memory, partial(ours, COUNTS, x)))
    return (
        f"A sparse matrix of 10⁵ rows by 20,000 columns and {own / 1e6:.0f} MB takes "
        f"{seconds(took)}, and in all {1 + peak / own:.1f} times that memory."
    )


def measure():
    rows, no_lower = zip(*comparisons(), strict=True)
    no_lower = np.concatenate(no_lower)
    return [
        table(["Groups", "Time", "Peer", "Speed-up"], rows),
        f"In {no_lower.sum():,.0f} of {len(no_lower):,} groups our log-likelihood is within 0.01 "
        "of scipy's or scikit-learn's, or above. Gaussians that overlap are mostly fitted alone. "
        f"{extra_zeros()} {memory()}",
    ]
