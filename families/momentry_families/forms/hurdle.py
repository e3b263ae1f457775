"""Counts with a share of zeros of their own, beside a family without its zeros."""

from typing import NoReturn

import numpy as np

import momentry as mt
from momentry.plugin import (
    Array,
    Index,
    Values,
    as_array,
    log_complement,
    log_tails_of,
    quantile_draws,
)
from momentry_families.forms.further_parameter import WithFurtherParameter


def hurdle(family: mt.Family | str, /, **pins: object) -> mt.Family:
    """0 with the probability ``zero``, and otherwise a count from the family that is not 0.

    Parameters
    ----------
    family
        A family of counts from 0, or its specification.
    **pins
        Values at which parameters are fixed.

    Returns
    -------
    Family

    Examples
    --------
    >>> round(float(mt.distribution(hurdle("poisson"), {"rate": 2, "zero": 0.25}).cdf(0)), 9)
    0.25
    """
    base = mt.family(family)
    support = base.support[0]
    if base.dim > 1 or base.takes_labels or not support.is_whole or support.ends[0] != 0:
        raise mt.FamilyError(
            f"hurdle needs counts from 0, which {base} does not give. For zeros beside a density, "
            f"write mixture(point(at=0), {base})"
        )
    if len(base.components) > 1 or "zero" in base.names or not {"logpdf", "cdf"} <= base.offers:
        raise mt.FamilyError(f"hurdle needs a single family with masses, and {base} is not one")
    return Hurdle(base)(**pins)


class Hurdle(WithFurtherParameter):
    """``pin`` is the exact share of zeros, or None if that is free."""

    form = "hurdle"
    further = "zero"

    def __init__(self, base: mt.Family, pin: object = None) -> None:
        super().__init__(base, pin)
        if (atoms := base.support[0].size) is not None and base.size > max(atoms - 2, 0):
            raise mt.FamilyError(
                f"{self} is not identifiable: without its zeros, {base} has too few values to "
                f"tell its parameters. Fit {base} itself"
            )
        self.support, self.has_moments = base.support, False
        if pin is None:
            self.domains = {**self.domains, "zero": mt.unit_interval}

    def derive_moment(self, index: Index) -> NoReturn:
        raise mt.FamilyError(f"{self} is not polynomial: its moments are divided by P(X > 0)")

    def _split(self, values: Values) -> tuple[Array, Array, Values]:
        """The share of zeros, the log of the factor on the other masses, and the base's values."""
        zero = values["zero"] if self.pin is None else np.asarray(self.pin, float)
        own = self.parts[0].values(values)
        return zero, np.log1p(-zero) - log_complement(self.base.logpdf(np.zeros(()), own)), own

    @np.errstate(all="ignore")
    def spread(self, values: Values) -> tuple[Array, Array]:
        _, log_factor, own = self._split(values)
        (mean, variance), factor = self.base.spread(own), np.exp(log_factor)[..., None]
        return factor * mean, factor * (variance + (1 - factor) * mean**2)

    def ends(self, values: Values) -> tuple[Array, Array]:
        return self.base.ends(self.parts[0].values(values))

    @np.errstate(all="ignore")
    def logpdf(self, x: Array, values: Values) -> Array:
        zero, log_factor, own = self._split(values)
        return np.where(x == 0, np.log(zero), log_factor + self.base.logpdf(x, own))

    @np.errstate(all="ignore")
    def log_tails(self, x: Array, values: Values) -> tuple[Array, Array]:
        zero, log_factor, own = self._split(values)
        above = log_factor + log_tails_of(self.base, np.atleast_1d(x), own)[1]
        above = np.where(x < 0, 0.0, np.where(x < 1, np.log1p(-zero), above))
        if not np.ndim(x) and not np.ndim(log_factor):
            above = above[0]
        return log_complement(above), above

    def cdf(self, x: Array, values: Values) -> Array:
        return as_array(np.exp(self.log_tails(x, values)[0]))

    def sample(self, rng: np.random.Generator, n: int, values: Values) -> Array:
        return quantile_draws(self, rng, n, values)
