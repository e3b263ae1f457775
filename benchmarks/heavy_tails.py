"""Mixtures of t

Three t and three Gaussians are fitted to the same 10⁵ rows in 10 columns, which come from t with
`df` degrees. "Apart" is the generic case above, with its means six times as far. Times leave out
the standard errors, which take the t some seconds when first read. "Lead" is its log-likelihood
less the truth's.
"""

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_t

import gaussian_cases as cases
from measuring import fitted, processor_time, seconds, table

ROWS, DIM = 100_000, 10


def apart(rng, d, k):
    weights, means, covariances = cases.generic(rng, d, k)
    return weights, 6 * means, covariances


def drawn(case, k, df, rows=ROWS):
    """Rows, and their log-likelihood under the true parameters."""
    weights, means, scatters = cases.drawn(case, DIM, k, 1, seed=0)[1]
    rng, standard = np.random.default_rng(0), multivariate_t(np.zeros(DIM), df=df)
    labels, roots = rng.choice(k, rows, p=weights), np.linalg.cholesky(scatters)
    x = means[labels] + (roots[labels] @ standard.rvs(rows, rng)[..., None])[..., 0]
    terms = [
        standard.logpdf(np.linalg.solve(root, (x - mean).T).T) + np.log(w / root.diagonal().prod())
        for w, mean, root in zip(weights, means, roots, strict=True)
    ]
    return x, logsumexp(terms, axis=0).sum()


def row(case, k, df):
    x, truth = drawn(case, k, df)
    (light, _), (heavy, fit) = (
        processor_time(lambda name=name: fitted(f"mixture({name}, k={k})", x), repeats=2)
        for name in ("gaussian", "student_t")
    )
    label, lead = case.__name__.replace("_", " "), fit.log_likelihood - truth
    return label, f"{df:g}", seconds(heavy), f"{heavy / light:.1f}×", f"{lead:.0f}"


def measure():
    fitted("mixture(gaussian, k=2)", drawn(apart, 2, 5, rows=10_000)[0])
    settings = [(apart, 3), (cases.unequal_pancakes, 3), (cases.generic, 3)]
    rows = (row(case, k, df) for case, k in settings for df in (4, np.inf))
    return [table(["Case", "`df`", "Time", "Ratio", "Lead"], rows)]
