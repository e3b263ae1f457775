"""The Poisson distribution."""

import sympy

import momentry as mt
from momentry.plugin import Crossings, gamma_tail, log_gamma_tails, log_poisson

poisson = mt.define(
    "poisson",
    parameters={"rate": mt.positive},
    aliases=["pois"],
    cgf=lambda t, rate: rate * (sympy.exp(t) - 1),
    support=mt.naturals,
    logpdf=log_poisson,
    cdf=lambda x, rate: gamma_tail(x + 1, rate, upper=True),
    log_tails=lambda x, rate: log_gamma_tails(x + 1, rate)[::-1],
    sample=lambda rng, n, rate: rng.poisson(rate, n),
    crossings=[Crossings("atoms", source="a Poisson has one rate", kernel="Poisson")],
    independent="Feller (1943)",
    scipy=lambda stats, rate: stats.poisson(rate),
)
