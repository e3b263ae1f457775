"""Random regressions with known coefficients, drawn and scored by scipy alone."""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

import momentry as mt

SCALES = {"itself": lambda eta: eta, "log": np.exp, "logit": special.expit}

# For each family: scipy's member; and for each parameter its scale, the range of its intercept, and
# the deviation of its slopes, which is 0 if it never has any. The first always has.
FAMILIES = {
    "gaussian": (
        lambda mean, variance: stats.norm(mean, np.sqrt(variance)),
        {"mean": ("itself", -5, 5, 2), "variance": ("log", -3, 2, 0.5)},
    ),
    "poisson": (lambda rate: stats.poisson(rate), {"rate": ("log", -0.5, 4, 0.5)}),
    "negative_binomial": (
        lambda odds, size: stats.nbinom(size, 1 / (1 + odds)),
        {"odds": ("log", -0.5, 2.5, 0.5), "size": ("log", -0.5, 2, 0.3)},
    ),
    "bernoulli": (lambda p: stats.bernoulli(p), {"p": ("logit", -1, 1, 0.7)}),
    "gamma": (
        lambda scale, shape: stats.gamma(shape, scale=scale),
        {"scale": ("log", -8, 8, 1), "shape": ("log", -0.5, 3, 0.3)},
    ),
    "weibull": (
        lambda scale, shape: stats.weibull_min(shape, scale=scale),
        {"scale": ("log", -8, 8, 1), "shape": ("log", -0.5, 2, 0.2)},
    ),
    "lognormal": (
        lambda mu, sigma: stats.lognorm(sigma, scale=np.exp(mu)),
        {"mu": ("itself", -8, 8, 1), "sigma": ("log", -2, 0.5, 0.2)},
    ),
    "beta": (
        lambda alpha, beta: stats.beta(alpha, beta),
        {"alpha": ("log", 0.5, 2.5, 0.4), "beta": ("log", 0.5, 2.5, 0.3)},
    ),
    "gev": (
        lambda location, scale, shape: stats.genextreme(-shape, location, scale),
        {
            "location": ("itself", -5, 5, 2),
            "scale": ("log", -1, 1, 0.2),
            "shape": ("itself", -0.3, 0.4, 0),
        },
    ),
    "student_t": (
        lambda location, scale, df: stats.t(df, location, scale),
        {
            "location": ("itself", -5, 5, 3),
            "scale": ("log", -1, 1, 0.2),
            "df": ("log", 0.3, 2.3, 0),
        },
    ),
    "laplace": (
        lambda location, scale: stats.laplace(location, scale),
        {"location": ("itself", -5, 5, 2), "scale": ("log", -1, 1, 0.2)},
    ),
    "skew_normal": (
        lambda location, scale, slant: stats.skewnorm(slant, location, scale),
        {
            "location": ("itself", -5, 5, 2),
            "scale": ("log", -1, 1, 0),
            "slant": ("itself", -4, 4, 0),
        },
    ),
}
MIXED = ["gaussian", "gaussian", "poisson", "poisson", "gamma", "weibull", "lognormal"]


@dataclass
class Case:
    spec: str
    frame: dict
    options: dict
    #: The coefficients and the other parameters, by the names that a fit gives them.
    truth: dict
    log_likelihood: float

    def fit(self, **more):
        return mt.fit(self.spec, self.frame, columns="y", **self.options, **more)


def design(rng, n, wild):
    """Columns; and each term's values in the user's units, with their centre and spread."""
    frame, terms = {}, {}
    for j in range(rng.integers(1, 4)):
        x = rng.choice([rng.normal(size=n), rng.uniform(-2, 2, n), rng.gamma(3, 0.6, n) - 1.8])
        unit = 10 ** rng.uniform(-8, 8) if wild else 1.0
        centre = unit * rng.choice([0, 3, 2000]) if wild else 0.0
        frame[f"x{j}"] = centre + unit * x
        terms[f"x{j}"] = frame[f"x{j}"], centre, unit
    if rng.random() < 0.6:
        labels = list("ABCD")[: rng.integers(2, 5)]
        frame["group"] = rng.permutation(np.resize(labels, n))
        terms |= {f"group={own}": (frame["group"] == own, 0.0, 1.0) for own in labels[1:]}
    return frame, terms


def predictor(rng, name, intercept, spread, terms, truth):
    eta, truth[f"{name}: intercept"] = intercept, intercept
    for term, (x, centre, unit) in terms.items():
        truth[f"{name}: {term}"] = slope = rng.normal(0, spread) / unit
        truth[f"{name}: intercept"] -= slope * centre
        eta = eta + slope * (x - centre)
    return eta


def member(rng, family, linked, terms, truth, suffix=""):
    make, parameters = FAMILIES[family]
    values = {}
    for name, (scale, low, high, spread) in parameters.items():
        eta = rng.uniform(low, high)
        if name in linked:
            eta = predictor(rng, name + suffix, eta, spread, terms, truth)
        else:
            truth[name + suffix] = SCALES[scale](eta)
        values[name] = SCALES[scale](eta)
    return make(**values)


def log_densities(law, y):
    return law.logpmf(y) if hasattr(law.dist, "pmf") else law.logpdf(y)


def single(seed, family=None, n=None, wild=True, censors=True):
    """Half of those with a density are censored on the right, each row at a limit of its own."""
    rng = np.random.default_rng(seed)
    family = family or list(FAMILIES)[seed % len(FAMILIES)]
    n = n or int(rng.choice([40, 100, 300, 1000]))
    (frame, terms), truth = design(rng, n, wild), {}
    first, *others = (name for name, own in FAMILIES[family][1].items() if own[3])
    linked = [first, *(name for name in others if n >= 100 and rng.random() < 0.4)]
    law, options = member(rng, family, linked, terms, truth), {}
    options["covariates"] = dict.fromkeys(linked, tuple(frame))
    y = law.rvs(n, random_state=rng)
    logs = log_densities(law, y)
    if censors and not hasattr(law.dist, "pmf") and rng.random() < 0.5:
        limits = law.ppf(rng.uniform(0.4, 1, n))
        frame["seen"], options["event"] = 1.0 * (y <= limits), "seen"
        logs, y = np.where(y <= limits, logs, law.logsf(limits)), np.minimum(y, limits)
    return Case(family, frame | {"y": y}, options, truth, logs.sum())


def mixture(seed, family=None, n=None, k=None):
    """In a third of them the weights depend on the covariates too."""
    rng = np.random.default_rng(seed)
    family, k = family or MIXED[seed % len(MIXED)], k or int(rng.choice([2, 2, 3]))
    n = n or int(rng.choice([100, 200, 500])) * (k - 1)
    (frame, terms), truth = design(rng, n, wild=True), {}
    first = next(iter(FAMILIES[family][1]))
    options = {"covariates": {first: list(frame)}}
    laws = [member(rng, family, [first], terms, truth, f"_{c + 1}") for c in range(k)]
    logits = np.zeros((k, n)) + rng.normal(0, 0.4, (k, 1))
    if rng.random() < 1 / 3:
        options["covariates"]["weight"] = list(frame)
        for c in range(k - 1):
            logits[c] = predictor(rng, f"weight_{c + 1}", logits[c, 0], 0.6, terms, truth)
    log_weights = special.log_softmax(logits, axis=0)
    classes = (log_weights + rng.gumbel(size=(k, n))).argmax(axis=0)
    y = np.choose(classes, [law.rvs(n, random_state=rng) for law in laws])
    with np.errstate(over="ignore"):
        logs = special.logsumexp(log_weights + [log_densities(law, y) for law in laws], axis=0)
    return Case(f"mixture({family}, k={k})", frame | {"y": y}, options, truth, logs.sum())
