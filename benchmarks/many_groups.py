"""Many groups

`fit_many` with `workers=1`, its statuses and warnings included, beside a loop. Each peer is timed
on the stated first groups, and its time is scaled up. Columns have 2,000 counts. Their means are
log-normal with a median of 3, or of 30 where they are called large, and a log deviation of 1.5;
their sizes have a median of 1.6 and a log deviation of 1. Exposures have a log deviation of 0.4,
and up to half of a column is extra zeros. Two Gaussians have weights from 0.25 to 0.75, and unit
variances.

The scipy loop is L-BFGS-B on `nbinom.logpmf` from the moment estimate, with no standard errors.
PyDESeq2's step is `fit_genewise_dispersions`, after its size factors; it runs in the interpreter
that `PYDESEQ2_PYTHON` names, as it needs an older pandas. The first release is commit d83b549.
"No lower" is the share of the peer's groups in which our log-likelihood is within 0.01 or above,
or the peer's is nan. Our time is the least of three runs.
"""

import os
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
from scipy import optimize, sparse, stats
from sklearn.mixture import GaussianMixture

import momentry as mt
from measuring import fastest, seconds, table, timed

ROOT = Path(__file__).resolve().parents[1]
COUNTS, ZEROS = "negative_binomial", "mixture(point(at=0), negative_binomial)"

#: Each prints its seconds, and then any log-likelihoods, for the matrix in the file that it gets.
PYDESEQ2 = """
import sys, time, numpy, pandas
from pydeseq2.dds import DeseqDataSet
x = numpy.load(sys.argv[1])
rows = pandas.DataFrame({"all": 1}, index=list(map(str, range(len(x)))))
found = DeseqDataSet(counts=pandas.DataFrame(x, rows.index), metadata=rows, design="~1",
                     n_cpus=1, quiet=True, size_factors_fit_type="poscounts")
found.fit_size_factors()
start = time.perf_counter()
found.fit_genewise_dispersions()
print(time.perf_counter() - start)
"""
FIRST_RELEASE = f"""
import sys, time, numpy, momentry
assert not hasattr(momentry, "fit_many")
x = numpy.load(sys.argv[1])
momentry.fit({ZEROS!r}, x[:, 0])
start = time.perf_counter()
heights = [momentry.fit({ZEROS!r}, column).log_likelihood for column in x.T]
print(time.perf_counter() - start, *heights)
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
    return lambda x: timed(lambda: [fit(np.ascontiguousarray(column)) for column in x.T])


def elsewhere(python, script, x, **variables):
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "x.npy"), x)
        command, environment = [python, "-W", "ignore", "-c", script, path], os.environ | variables
        took, *heights = map(float, subprocess.check_output(command, env=environment).split())
    return took, heights


def by_pydeseq2(x):
    python = os.environ.get("PYDESEQ2_PYTHON")
    return python and elsewhere(python, PYDESEQ2, x)


def by_first_release(x):
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", "d83b549"])
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        paths = os.pathsep.join(f"{folder}/{part}" for part in ("core", "families"))
        return elsewhere(sys.executable, FIRST_RELEASE, x, PYTHONPATH=paths)


def ours(spec, x, **how):
    fits = mt.fit_many(spec, x, workers=1, **how)
    assert fits.warnings is not None
    return fits


def row(work, spec, x, name, peer, subset, **how):
    took, fits = fastest(lambda: ours(spec, x, **how), 3)
    if not (found := peer(x[:, :subset])):
        return work, seconds(took), name, "not installed", "", ""
    other, heights = found[0] * x.shape[1] / subset, found[1]
    share = (
        f"{np.mean(fits.log_likelihood[:subset] > np.fmax(heights, -np.inf) - 0.01):.1%}"
        if heights
        else ""
    )
    return (
        work,
        seconds(took),
        f"{name}, on {subset:,}",
        f"{other:,.0f} s" if other > 99 else seconds(other),
        f"{other / took:.3g}×",
        share,
    )


def rows():
    rng, scipy, sklearn = np.random.default_rng(1), looped(by_scipy), looped(by_sklearn)
    yield row("20,000 negative binomials", COUNTS, counts(20_000), "`scipy.optimize`", scipy, 500)
    yield row("… large", COUNTS, counts(20_000, 30), "`scipy.optimize`", scipy, 500)
    depth = rng.lognormal(0, 0.4, 2000)
    for work, median in (("… with exposure", 3), ("… large, with exposure", 30)):
        x = counts(20_000, median, depth)
        yield row(work, COUNTS, x, "PyDESeq2", by_pydeseq2, 1000, exposure=depth)
    x = counts(20_000) * (rng.random((2000, 20_000)) > rng.uniform(0, 0.5, 20_000))
    yield row(
        "… with extra zeros", ZEROS, x[:, x.any(axis=0)], "the first release", by_first_release, 100
    )
    for groups, *gap in ((10_000, 4, 6), (1000, 2, 4)):
        work = f"{groups:,} × 200, two Gaussians {gap[0]} to {gap[1]} apart"
        yield row(
            work, "mixture(gaussian, k=2)", pairs(groups, *gap), "scikit-learn", sklearn, 1000
        )
    x = rng.weibull(rng.uniform(0.5, 4, 10**5), (100, 10**5)) * rng.lognormal(0, 1.5, 10**5)
    yield row("10⁵ × 100, Weibull", "weibull", x, "`scipy.stats`", looped(by_weibull_min), 500)
    yield heavy_tails()


def heavy_tails():
    x = np.random.default_rng(2).standard_t(4, (200, 1000))
    return row("1,000 × 200, Student's t", "student_t", x, "`scipy.stats`", looped(by_t), 100)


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


def scaling():
    x = sparse_counts(10**5, 20_000)
    own = x.data.nbytes + x.indices.nbytes + x.indptr.nbytes
    tracemalloc.start()
    took, _ = timed(ours, COUNTS, x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    x = counts(20_000)
    few, many = (fastest(lambda part=part: ours(COUNTS, part), 3)[0] for part in (x[:, :2000], x))
    cores = fastest(lambda: mt.fit_many(COUNTS, x), 3)[0]
    return (
        f"A sparse matrix of 10⁵ rows by 20,000 columns, 5% filled, takes {own / 1e6:.0f} MB. Its "
        f"fit took {seconds(took)} under `tracemalloc`, and with the matrix {1 + peak / own:.1f} "
        f"times that memory. 20,000 dense columns take {many / few:.1f} times as long as 2,000, "
        f"and are {many / cores:.1f} times quicker on two cores than on one."
    )


def measure():
    header = ["Work", "momentry", "Peer", "Its time", "Speed-up", "No lower"]
    targets = (
        "The targets are 100× for scipy's optimiser, 10× for PyDESeq2 and scikit-learn, 200× for "
        "the first release and 50× for the Weibull. Large counts cost more as their frequency "
        "tables are longer. Gaussians that overlap are mostly [fitted alone](groups.md#speed)."
    )
    return [table(header, rows()), targets, scaling()]
