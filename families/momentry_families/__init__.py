"""The built-in families and forms. They load as any other plugin does."""

import math
from collections.abc import Callable, Sequence

import momentry as mt
from momentry_families.beta import beta, beta_binomial
from momentry_families.binomial import bernoulli, binomial
from momentry_families.burr import burr
from momentry_families.categorical import categorical
from momentry_families.compositions import dirichlet, multinomial
from momentry_families.extremes import generalized_pareto, gev
from momentry_families.forms.affine import affine
from momentry_families.forms.compound import compound
from momentry_families.forms.convolution import convolution
from momentry_families.forms.hurdle import hurdle
from momentry_families.forms.mixture import mixture
from momentry_families.forms.product import product
from momentry_families.forms.shifted import shifted
from momentry_families.forms.transforms import exp, reciprocal
from momentry_families.gamma import chi_squared, exponential, gamma
from momentry_families.gaussian import gaussian
from momentry_families.gaussian.covariance_codes import STRUCTURES
from momentry_families.generalized_gamma import generalized_gamma
from momentry_families.gompertz import gompertz
from momentry_families.gumbel import gumbel
from momentry_families.inverse_gaussian import inverse_gaussian
from momentry_families.laplace import laplace
from momentry_families.logistic import logistic
from momentry_families.loglogistic import loglogistic
from momentry_families.lognormal import lognormal
from momentry_families.negative_binomial import geometric, negative_binomial
from momentry_families.normal_inverse_gaussian import normal_inverse_gaussian
from momentry_families.pareto import lomax, pareto
from momentry_families.point import point
from momentry_families.poisson import poisson
from momentry_families.rayleigh import rayleigh
from momentry_families.scipy_families import scipy
from momentry_families.skewed import skew_normal, skew_t
from momentry_families.student_t import student_t
from momentry_families.uniform import uniform
from momentry_families.von_mises import von_mises
from momentry_families.weibull import weibull

__all__ = [
    "affine",
    "bernoulli",
    "beta",
    "beta_binomial",
    "binomial",
    "burr",
    "categorical",
    "chi_squared",
    "compound",
    "convolution",
    "dirichlet",
    "exp",
    "exponential",
    "gamma",
    "gaussian",
    "generalized_gamma",
    "generalized_pareto",
    "geometric",
    "gev",
    "gompertz",
    "gumbel",
    "hurdle",
    "inverse_gaussian",
    "laplace",
    "logistic",
    "loglogistic",
    "lognormal",
    "lomax",
    "mixture",
    "multinomial",
    "negative_binomial",
    "normal_inverse_gaussian",
    "pareto",
    "point",
    "poisson",
    "product",
    "rayleigh",
    "reciprocal",
    "scipy",
    "shifted",
    "skew_normal",
    "skew_t",
    "student_t",
    "uniform",
    "von_mises",
    "weibull",
]


@mt.hookimpl
def momentry_families() -> list[mt.Family]:
    return [
        *(beta, chi_squared, exponential, gamma, gaussian, gumbel, inverse_gaussian, laplace),
        *(logistic, loglogistic, lognormal, lomax, pareto, rayleigh, student_t, uniform, weibull),
        *(burr, generalized_gamma, generalized_pareto, gev, gompertz),
        *(normal_inverse_gaussian, skew_normal, skew_t, von_mises),
        *(bernoulli, beta_binomial, binomial, categorical, geometric, negative_binomial),
        *(point, poisson, dirichlet, multinomial),
    ]


@mt.hookimpl
def momentry_forms() -> list[Callable[..., mt.Family]]:
    return [
        affine,
        compound,
        convolution,
        exp,
        hurdle,
        mixture,
        product,
        reciprocal,
        scipy,
        shifted,
    ]


def _tied(family: mt.Family, k: int) -> list[mt.Family]:
    """Mixtures of an elliptical family under each structure that is not the plain one."""
    if family == gaussian:
        return [mixture(family, k=k, shared="variance")] * (k > 1)
    if family.dim == 1 or family.elliptical is None:
        return []
    codes = list(STRUCTURES)[:-1] if k > 1 else ["EII", "EEI"]
    return [mixture(family, k=k, structure=code) for code in codes]


@mt.hookimpl
def momentry_candidates(families: Sequence[mt.Family], sizes: Sequence[int]) -> list[mt.Family]:
    """Mixtures of each family, counts with extra zeros, and structures."""
    counts = [
        f for f in families if f.dim == 1 and f.support[0].countable and f.support[0].ends[0] == 0
    ]
    inflated = [mixture(point(at=0), family) for family in counts] if 2 in sizes else []
    tied = [found for family in families for k in sizes for found in _tied(family, k)]
    return [mixture(family, k=k) for family in families for k in sizes if k > 1] + inflated + tied


@mt.hookimpl
def momentry_with_atoms(family: mt.Family, places: Sequence[float]) -> list[mt.Family]:
    return [mixture(*(point(at=at) for at in places), family)]


@mt.hookimpl
def momentry_with_low_end(families: Sequence[mt.Family]) -> list[mt.Family]:
    """Counts with their own share of zeros; and one threshold, as others add little to it."""
    counts = (f for f in families if f.support[0].is_whole and f.support[0].ends == (0, math.inf))
    return [*map(hurdle, counts), *(shifted(f) for f in families if f == weibull)]


@mt.hookimpl
def momentry_in_columns(family: mt.Family, dim: int) -> list[mt.Family]:
    """Independent columns, whose mixtures are latent classes."""
    return [product(family, k=dim)]


@mt.hookimpl
def momentry_refusals() -> dict[str, str]:
    return {"cauchy": "it has no finite moment. To fit it, write student_t(df=1)"}
