"""A family with a threshold: K(t) = shift·t + K₀(t)."""

from functools import cached_property
from typing import Any

import numpy as np
import sympy

import momentry as mt
from momentry.plugin import (
    Array,
    Component,
    Exact,
    Index,
    Part,
    Support,
    Values,
    as_array,
    sympy_number,
)
from momentry_families.forms.further_parameter import WithFurtherParameter


def shifted(family: mt.Family | str, /, **pins: object) -> mt.Family:
    """The family of X + shift, with the parameters of X and then ``shift``.

    Parameters
    ----------
    family
        A family in one column, or its specification. If it has atoms, ``shift`` must be pinned.
    **pins
        Values at which parameters are fixed.

    Returns
    -------
    Family

    Examples
    --------
    >>> shifted("exponential").moment(1)
    scale + shift
    """
    base = mt.family(family)
    if base.dim > 1 or base.takes_labels:
        raise mt.FamilyError(f"shifted needs numbers in one column, which {base} does not give")
    if "shift" in base.names or base.support[0].everything:
        raise mt.FamilyError(f"{base} has no fixed end for shifted to move; use it as it is")
    if base.support[0].has_atoms and "shift" not in pins:
        raise mt.FamilyError(
            f"{base} has atoms, so its shift cannot be fitted; give it, as in "
            f"shifted({base}, shift=1)"
        )
    return Shifted(base)(**pins)


class Shifted(WithFurtherParameter):
    """``pin`` is the exact value of the shift, or None if that is free."""

    form = "shifted"
    further = "shift"
    keeps_premises = True

    def __init__(self, base: mt.Family, pin: Any = None) -> None:
        super().__init__(base, pin)
        if pin is None:
            self.domains = {**self.domains, "shift": mt.reals}
            self.support = (Support.of(mt.reals),)
        else:
            self.support = (base.support[0].mapped(1.0, float(pin)),)

    @cached_property
    def components(self) -> tuple[Component, ...]:
        if len(self.base.components) == 1:
            return (Component(self.itself),)
        shift = {"shift": "shift"} if self.pin is None else {}
        return tuple(
            Component(
                Part(self.rebuild([c.part.family], ()), {**c.part.names, **shift}),
                c.weights,
                c.share,
            )
            for c in self.base.components
        )

    def _split(self, values: Values) -> tuple[Any, Values]:
        shift = values["shift"] if self.pin is None else float(self.pin)
        return shift, self.parts[0].values(values)

    def derive_cumulant(self, index: Index) -> Exact:
        own = self.parts[0].cumulant(index, self.ring)
        if index != (1,):
            return own
        return own + (self.ring.gens()[-1] if self.pin is None else self.ring.constant(self.pin))

    def cgf(self, t: sympy.Symbol) -> sympy.Expr | None:
        shift = sympy.Symbol("shift") if self.pin is None else sympy_number(self.pin)
        return None if (cgf := self.base.cgf(t)) is None else shift * t + cgf

    def spread(self, values: Values) -> tuple[Array, Array]:
        shift, own = self._split(values)
        centre, variance = self.base.spread(own)
        centre = centre + np.asarray(shift)[..., None]
        return centre, variance + np.zeros(centre.shape)

    def ends(self, values: Values) -> tuple[Any, Any]:
        shift, own = self._split(values)
        low, high = self.base.ends(own)
        return low + shift, high + shift

    def _inner(self, x: Array, values: Values) -> tuple[Array, Values]:
        """The base's points, moved onto its atoms where only rounding keeps them off."""
        shift, own = self._split(values)
        y = as_array(x - shift)
        if self.base.support[0].has_atoms:
            with np.errstate(invalid="ignore"):
                y = np.where(np.abs(y - np.rint(y)) < 1e-9, np.rint(y), y)
        return y, own

    def logpdf(self, x: Array, values: Values) -> Array:
        return self.base.logpdf(*self._inner(x, values))

    def cdf(self, x: Array, values: Values) -> Array:
        return self.base.cdf(*self._inner(x, values))

    def log_tails(self, x: Array, values: Values) -> tuple[Array, Array] | None:
        return self.base.log_tails(*self._inner(x, values))

    def quantile(self, q: Array, values: Values, upper: bool) -> Array | None:
        shift, own = self._split(values)
        return None if (inner := self.base.quantile(q, own, upper)) is None else inner + shift

    def sample(self, rng: np.random.Generator, n: int, values: Values) -> Array:
        shift, own = self._split(values)
        return as_array(self.base.sample(rng, n, own) + shift)

    def limit(self, name: str) -> str | None:
        return "the limit with no threshold" if name == "shift" else super().limit(name)
