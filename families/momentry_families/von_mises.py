"""The von Mises distribution of an angle in radians, ∝ exp(concentration·cos(x − direction)).

An angle has no powers, and its trigonometric moments are ratios of Bessel functions, so it has no
generator.
"""

from typing import Any

import numpy as np
from scipy.special import i0e

import momentry as mt
from momentry.plugin import Array, Support, Values, as_array


class VonMises(mt.Family):
    offers, has_moments, corners = frozenset({"logpdf", "sample"}), False, ()
    aliases = ("vonmises", "circular_normal")

    def __init__(self) -> None:
        self.domains = {"direction": mt.reals, "concentration": mt.Interval(0)}
        self.support = (Support.of_angles(2 * np.pi),)

    def __repr__(self) -> str:
        return "von_mises"

    def logpdf(self, x: Array, values: Values) -> Array:
        fall = 2 * values["concentration"] * np.sin((x - values["direction"]) / 2) ** 2
        return as_array(-fall - np.log(2 * np.pi * i0e(values["concentration"])))

    def sample(self, rng: np.random.Generator, n: int, values: Values) -> Array:
        return rng.vonmises(values["direction"], values["concentration"], n)

    def canonical(self, values: Values) -> dict[str, Any]:
        return {**values, "direction": float(self.support[0].wrapped(values["direction"]))}

    def spread(self, values: Values) -> tuple[Array, Array]:
        """Roughly, in the turn about the direction: from a uniform's variance to a Gaussian's."""
        variance = 1 / (values["concentration"] + 3 / np.pi**2)
        direction, variance = np.broadcast_arrays(values["direction"], variance)
        return direction[..., None], variance[..., None]

    def member_near(self, centres: Array, variances: Array) -> Values:
        return {"direction": centres[:, 0], "concentration": 1 / variances[:, 0]}

    def to_scipy(self, values: Values) -> Any:
        from scipy.stats import vonmises

        return vonmises(values["concentration"], values["direction"])


von_mises = VonMises()
