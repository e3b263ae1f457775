"""The normal-inverse Gaussian distribution of Barndorff-Nielsen.

It is location + beta·V + √V·Z, for a standard Gaussian Z and an inverse Gaussian V.
"""

import numpy as np
import sympy
from scipy.special import k1e

import momentry as mt
from momentry.plugin import Array, as_array


def _logpdf(x: Array, alpha: Array, beta: Array, location: Array, scale: Array) -> Array:
    gap, gamma = x - location, np.sqrt((alpha - beta) * (alpha + beta))
    radius = np.hypot(scale, gap)
    # This is scale·gamma + beta·gap − alpha·radius, whose terms can be far larger than their sum.
    exponent = -((scale * beta - gamma * gap) ** 2) / (alpha * radius + scale * gamma + beta * gap)
    return as_array(exponent + np.log(alpha * scale / (np.pi * radius) * k1e(alpha * radius)))


def _sample(
    rng: np.random.Generator, n: int, alpha: float, beta: float, location: float, scale: float
) -> Array:
    variances = rng.wald(scale / np.sqrt(alpha**2 - beta**2), scale**2, n)
    return rng.normal(location + beta * variances, np.sqrt(variances))


normal_inverse_gaussian = mt.define(
    "normal_inverse_gaussian",
    parameters={"alpha": mt.positive, "beta": mt.reals, "location": mt.reals, "scale": mt.positive},
    aliases=["nig", "norminvgauss"],
    constraints=lambda alpha, beta, location, scale: [beta < alpha, -alpha < beta],
    cgf=lambda t, alpha, beta, location, scale: (
        location * t
        + scale * (sympy.sqrt(alpha**2 - beta**2) - sympy.sqrt(alpha**2 - (beta + t) ** 2))
    ),
    support=mt.reals,
    logpdf=_logpdf,
    sample=_sample,
    limits={"alpha": "the Gaussian or inverse Gaussian limit"},
    scipy=lambda stats, alpha, beta, location, scale: stats.norminvgauss(
        alpha * scale, beta * scale, location, scale
    ),
    deferred=True,
    corners=(),
)
