"""One dimension

![Time against the number of rows](throughput.png)

A row of 2–4 overlapping Gaussians shows the k with the least speed-up. "Lead" is our log-likelihood
less the peer's, at its least. "Binned" is BFGS on 512 bins, from 8 starts.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import sympy
import sympy.stats
from matplotlib.figure import Figure
from scipy import optimize, special, stats
from sklearn.mixture import GaussianMixture

import momentry as mt
from measuring import fitted, processor_time, seconds, table, times
from momentry.data.summaries import power_sums

MIXTURES = [
    ([0.4, 0.6], [0, 2], [1, 0.7]),
    ([0.3, 0.45, 0.25], [-2, 0, 2.5], [0.8, 0.7, 1.1]),
    ([0.2, 0.3, 0.3, 0.2], [-3, -1, 1, 3.5], [0.9, 0.6, 0.7, 1.1]),
]


def drawn(mixture, n, rng):
    weights, means, sds = map(np.array, mixture)
    labels = rng.choice(len(weights), n, p=weights)
    return rng.normal(means[labels], sds[labels])


def log_likelihood(x, weights, means, sds):
    parts = np.array_split(x, 1 + len(x) // 50_000)
    return sum(np.log(stats.norm.pdf(part[:, None], means, sds) @ weights).sum() for part in parts)


def ours(x, k, repeats=5):
    """The time, the exact log-likelihood of the estimate, and the error of the reported one."""
    took, fit = processor_time(lambda: fitted(f"mixture(gaussian, k={k})", x), repeats)
    w, m, v = (
        [fit.params[f"{n}_{i + 1}"] for i in range(k)] for n in ("weight", "mean", "variance")
    )
    exact = log_likelihood(x, w, m, np.sqrt(v))
    return took, exact, abs(exact - fit.log_likelihood)


def em(x, k):
    took, found = processor_time(partial(GaussianMixture(k, random_state=0).fit, x[:, None]))
    return took, found.score(x[:, None]) * len(x)


def binned(x, k):
    """BFGS with an analytic gradient, on the centres of 512 bins, from 8 random starts."""

    def unpack(z):
        return special.softmax(z[:k]), z[k : 2 * k], np.exp(z[2 * k :])

    def search():
        counts, edges = np.histogram(x, 512)
        centres, mass = (edges[1:] + edges[:-1]) / 2, counts / len(x)

        def loss(z):
            w, m, s = unpack(z)
            u = (centres[:, None] - m) / s
            terms = w / s * np.exp(-u * u / 2) + 1e-300
            shares = terms * (mass / terms.sum(axis=1))[:, None]
            slopes = shares.sum(0) - w, (shares * u).sum(0) / s, (shares * (u * u - 1)).sum(0)
            return -mass @ np.log(terms.sum(axis=1)), -np.concatenate(slopes)

        rng = np.random.default_rng(0)
        starts = [
            np.concatenate([np.zeros(k), rng.choice(centres, k, p=mass), np.zeros(k)])
            for _ in range(8)
        ]
        ends = [optimize.minimize(loss, z, jac=True, method="BFGS") for z in starts]
        return unpack(min(ends, key=lambda end: end.fun).x)

    took, found = processor_time(search, 5)
    return took, log_likelihood(x, *found)


def row(work, beside, mine, theirs, lead=None):
    return (
        work,
        beside,
        seconds(mine),
        times(theirs / mine),
        "" if lead is None else f"{lead:z,.0f}",
    )


def mixtures(peer, beside):
    runs = []
    for mixture in MIXTURES:
        x, k = drawn(mixture, 10**6, np.random.default_rng(0)), len(mixture[0])
        runs.append([*ours(x, k), *peer(x, k)])
        print(k, runs[-1])
    mine, exact, _, theirs, reached = np.array(runs).T
    i = (mine / theirs).argmax()
    return row("2–4 Gaussians, 10⁶ rows", beside, mine[i], theirs[i], (exact - reached).min())


def moments():
    x = np.random.default_rng(0).normal(size=20_000_000)
    total, work = processor_time(x.sum, 9)[0], lambda: mt.sketch(x, 8, histogram=False)
    yield row("8 moments, 2·10⁷ rows", "`numpy.sum`", processor_time(work, 9)[0], total)
    with mock.patch.object(power_sums, "_has_compiler", lambda: False):
        yield row("… without numba", "`numpy.sum`", processor_time(work, 9)[0], total)


def negative_binomial():
    x = np.random.default_rng(0).negative_binomial(4, 0.3, 10**5)
    mine, fit = processor_time(partial(fitted, "negative_binomial", x), 5)
    theirs, peer = processor_time(partial(stats.fit, stats.nbinom, x, {"n": (1, 50), "p": (0, 1)}))
    lead = fit.to_scipy().logpmf(x).sum() + peer.nllf()
    return row("Negative binomial, 10⁵ rows", "`scipy.stats.fit`", mine, theirs, lead)


def symbolic():
    """The family is defined afresh for each run, so that no polynomial is cached."""

    def cgf(t, rate):
        return rate * (sympy.exp(t) - 1)

    fresh = [mt.define("f", {"rate": mt.positive}, cgf=cgf) for _ in range(5)]
    mine = min(processor_time(partial(family.moment, 8))[0] for family in fresh)
    variable = sympy.stats.Poisson("X", sympy.Symbol("rate", positive=True))
    theirs = processor_time(partial(sympy.stats.moment, variable, 8))[0]
    return row("A Poisson's 8th moment", "`sympy.stats`", mine, theirs)


def cold():
    def python(*arguments):
        return processor_time(
            lambda: subprocess.check_output(
                [sys.executable, *arguments], stderr=subprocess.DEVNULL
            ),
            3,
        )[0]

    theirs = python("-c", "import sklearn.mixture")
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(path := Path(folder, "x.csv"), drawn(MIXTURES[0], 300, np.random.default_rng(0)))
        mine = python("-m", "momentry", "fit", "mixture(gaussian, k=2)", path)
    return row("`momentry fit`, cold, 300 rows", "`import sklearn.mixture`", mine, theirs)


def reliability():
    rng, reached, worst = np.random.default_rng(0), 0, 0
    for k in np.resize([2, 3, 4], 200):
        mixture = rng.dirichlet(np.full(k, 3.0)), rng.normal(0, 2, k), rng.uniform(0.4, 1.6, k)
        x = drawn(mixture, 200_000, rng)
        _, exact, error = ours(x, k, repeats=1)
        reached, worst = reached + (exact >= log_likelihood(x, *mixture)), max(worst, error)
    return (
        f"Of 200 random mixtures of 2–4 Gaussians on 2·10⁵ rows, {reached} reached the truth's "
        f"likelihood. `fit.log_likelihood` was within {worst:.1g} of the sum over all rows."
    )


def plot():
    sizes, figure = [10**p for p in range(3, 8)], Figure(figsize=(6, 3.4), layout="constrained")
    samples = [drawn(MIXTURES[1], n, np.random.default_rng(0)) for n in sizes]
    axes = figure.subplots()
    for label, work in (("momentry", ours), ("scikit-learn, defaults", em)):
        axes.loglog(sizes, [work(x, 3)[0] for x in samples], "o-", label=label)
    axes.set(title="Three overlapping Gaussians", xlabel="rows", ylabel="seconds")
    axes.legend(frameon=False)
    figure.savefig(Path(__file__).parents[1] / "docs/throughput.png", dpi=110)


def rows():
    yield mixtures(em, "scikit-learn")
    yield mixtures(binned, "binned")
    yield negative_binomial()
    yield from moments()
    yield symbolic()
    yield cold()


def measure():
    header = ["Work", "Peer", "Time", "Speed-up", "Lead"]
    found = [table(header, rows()), reliability()]
    plot()
    return found
