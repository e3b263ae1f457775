"""The Skellam distribution: the difference of two independent Poisson counts."""

import numpy as np
import sympy
from scipy.special import ive

import momentry as mt
from momentry.plugin import Array


def _logpdf(x: Array, gain: Array, loss: Array) -> Array:
    # ive is the Bessel function I times exp(−argument), which completes the square.
    bessel = np.log(ive(np.abs(x), 2 * np.sqrt(gain * loss)))
    return np.asarray(x / 2 * np.log(gain / loss) - (np.sqrt(gain) - np.sqrt(loss)) ** 2 + bessel)


skellam = mt.define(
    "skellam",
    parameters={"gain": mt.positive, "loss": mt.positive},
    cgf=lambda t, gain, loss: gain * (sympy.exp(t) - 1) + loss * (sympy.exp(-t) - 1),
    support=mt.integers,
    logpdf=_logpdf,
    sample=lambda rng, n, gain, loss: rng.poisson(gain, n) - rng.poisson(loss, n),
    scipy=lambda stats, gain, loss: stats.skellam(gain, loss),
)


@mt.hookimpl
def momentry_families() -> list[mt.Family]:
    return [skellam]
