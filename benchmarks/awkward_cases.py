"""Random samples that are hard to fit, with their likelihoods by scipy."""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import logsumexp

#: scipy's form of each family of one column, from our parameters.
IN_SCIPY = {
    "gaussian": lambda mean, variance: stats.norm(mean, np.sqrt(variance)),
    "gamma": lambda shape, scale: stats.gamma(shape, 0, scale),
    "exponential": lambda scale: stats.expon(0, scale),
    "poisson": lambda rate: stats.poisson(rate),
    "negative_binomial": lambda size, odds: stats.nbinom(size, 1 / (1 + odds)),
    "inverse_gaussian": lambda mean, dispersion: stats.invgauss(
        mean * dispersion, 0, 1 / dispersion
    ),
}


def by_moments(component, mean, variance):
    """The member with this mean, and with this variance as far as the family allows."""
    match component:
        case "gaussian":
            return {"mean": mean, "variance": variance}
        case "gamma":
            return {"shape": mean**2 / variance, "scale": variance / mean}
        case "exponential":
            return {"scale": mean}
        case "poisson":
            return {"rate": mean}
        case "negative_binomial":
            odds = max(variance / mean - 1, 1e-3)
            return {"size": mean / odds, "odds": odds}
    return {"mean": mean, "dispersion": variance / mean**3}


@dataclass(frozen=True)
class Sample:
    """The rows of each class, with the parameters that they were drawn from."""

    spec: str
    #: A family of one column, "cluster" for a Gaussian in several, or "items" for Bernoullis.
    component: str
    members: list[dict]
    classes: list[np.ndarray]

    def log_density(self, x, member):
        if self.component == "cluster":
            factor = stats.Covariance.from_cholesky(np.linalg.cholesky(member["covariance"]))
            return stats.multivariate_normal.logpdf(x, member["mean"], factor)
        if self.component == "items":
            return stats.bernoulli.logpmf(x, list(member.values())).sum(axis=1)
        law = IN_SCIPY[self.component](**member)
        return law.logpmf(x) if isinstance(law.dist, stats.rv_discrete) else law.logpdf(x)

    def log_likelihood(self, weights, members):
        x = np.concatenate(self.classes)
        terms = np.column_stack([self.log_density(x, member) for member in members])
        return logsumexp(terms, axis=1, b=weights).sum()

    def estimate(self, rows):
        if self.component == "cluster":
            return {"mean": rows.mean(axis=0), "covariance": np.cov(rows.T, ddof=0)}
        if self.component == "items":
            return dict(enumerate(rows.mean(axis=0)))
        mean = rows.mean() if self.component == "gaussian" else max(rows.mean(), 1e-9)
        return by_moments(self.component, mean, rows.var())

    def target(self):
        """The log-likelihood of the truth or of the estimates from the labels, if that is more."""
        sizes = np.array([len(rows) for rows in self.classes])
        candidates = self.members, [self.estimate(rows) for rows in self.classes]
        return max(self.log_likelihood(sizes / sizes.sum(), members) for members in candidates)


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def with_spread(component, mean, variation):
    """The member with about this coefficient of variation. A negative binomial is overdispersed."""
    floor = 2 * mean if component == "negative_binomial" else 0
    return by_moments(component, mean, (mean * variation) ** 2 + floor)


def drawn(rng, component, members, sizes):
    laws = [IN_SCIPY[component](**member) for member in members]
    return [law.rvs(int(n), random_state=rng) for law, n in zip(laws, sizes, strict=True)]


def one_family(rng):
    component = str(rng.choice(list(IN_SCIPY)))
    mean, variation = log_uniform(rng, 1e-6, 1e9), log_uniform(rng, 1e-4, 3)
    if component in ("poisson", "negative_binomial"):
        mean = log_uniform(rng, 0.5, 1e10)
    members = [with_spread(component, mean, variation)]
    classes = drawn(rng, component, members, log_uniform(rng, 20, 1e5, 1))
    return Sample(component, component, members, classes)


def one_column(rng):
    """Each component lies 1.5 to 40 of its standard deviations below the next."""
    component, k = str(rng.choice(list(IN_SCIPY))), rng.integers(2, 7)
    mean, variation, members = log_uniform(rng, 1, 1e6), log_uniform(rng, 0.01, 0.6), []
    for _ in range(k):
        members.append(with_spread(component, mean, variation * log_uniform(rng, 0.5, 2)))
        mean += log_uniform(rng, 1.5, 40) * IN_SCIPY[component](**members[-1]).std()
    largest = log_uniform(rng, 40, 2e4)
    classes = drawn(rng, component, members, log_uniform(rng, max(30, largest / 30), largest, k))
    return Sample(f"mixture({component}, k={k})", component, members, classes)


def clusters(rng):
    """The columns have unequal units, and one cluster in ten is a tenth as wide."""
    dim = rng.choice([2, 2, 3, 5, 10, 20, 40])
    k = rng.integers(2, 13 if dim <= 5 else 5)
    gap = log_uniform(rng, 2, 12) * k ** (1 / dim) / dim**0.25
    units, members = 10 ** rng.uniform(-2, 2, dim), []
    for _ in range(k):
        factor = stats.ortho_group.rvs(dim, random_state=rng) * np.exp(rng.uniform(-0.7, 0.7, dim))
        factor *= units[:, None] / (10 if rng.random() < 0.1 else 1)
        members.append({"mean": rng.normal(0, gap * units), "covariance": factor @ factor.T})
    fewest = 20 + 5 * dim
    sizes = log_uniform(rng, fewest, fewest * log_uniform(rng, 1.5, 12), k)
    classes = [
        rng.multivariate_normal(*member.values(), int(n), method="cholesky")
        for member, n in zip(members, sizes, strict=True)
    ]
    return Sample(f"mixture(gaussian, k={k})", "cluster", members, classes)


def latent_classes(rng):
    items, k = int(log_uniform(rng, 6, 60)), rng.integers(2, 6)
    profiles, sizes = rng.uniform(0.1, 0.9, (k, items)), log_uniform(rng, 80, 1500, k)
    classes = [1 * (rng.random((int(n), items)) < p) for p, n in zip(profiles, sizes, strict=True)]
    members = [dict(enumerate(profile)) for profile in profiles]
    return Sample(f"mixture(product(bernoulli, k={items}), k={k})", "items", members, classes)


KINDS = {
    "One family, over many decades": one_family,
    "2–6 components in one column": one_column,
    "2–12 Gaussians in 2–40 columns, few rows": clusters,
    "2–5 latent classes behind 6–60 items": latent_classes,
}
