"""The family of exp(Y), 1/Y or √Y, with the parameters of Y's."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from momentry.algebra.indices import Index
from momentry.errors import FamilyError
from momentry.model.composite import Composite
from momentry.model.density.tails import log_tails_of
from momentry.model.domains import Interval
from momentry.model.family import Family
from momentry.model.parameters import Values
from momentry.model.parts import Component, Part
from momentry.model.support import Support
from momentry.model.transforms import Transform, Transforms
from momentry.numeric.jets import as_array
from momentry.numeric.ndarrays import Array


class Transformed(Composite):
    """If it is ``named``, the base was defined for it, and carries its name after a prefix."""

    def __init__(self, base: Family, transform: Transform, named: bool = False) -> None:
        self.base, self.transform, self.named, self.form = base, transform, named, transform.form
        support = base.support[0]
        if base.dim > 1 or support.has_atoms:
            raise FamilyError(f"{self.form} needs a density in one column, and {base} is not one")
        if support.ends[0] < transform.least:
            raise FamilyError(f"{self.form} needs positive values, and those of {base} need not be")
        super().__init__([base], suffixed=False)
        self.has_moments = False
        self.aliases, self.independent = base.aliases * named, base.independent
        low, high = map(float, self._mapped(*support.ends))
        self.support = (Support.of(Interval(low, high, closed=(low > 0, True))),)

    def __repr__(self) -> str:
        base = repr(self.base)
        return base.removeprefix(self.transform.prefix) if self.named else f"{self.form}({base})"

    def rebuild(self, families: Sequence[Family], shared: Sequence[str]) -> Family:
        if len(families) > 1:
            raise FamilyError(f"{self} takes no k; write mixture({self}, k={len(families)})")
        return Transformed(families[0], self.transform, self.named)

    @property
    def underlying(self) -> tuple[Family, Transforms]:
        return self.base, (self.transform,)

    @cached_property
    def components(self) -> tuple[Component, ...]:
        if len(self.base.components) == 1:
            return (Component(self.itself),)
        return tuple(
            Component(Part(self.rebuild([c.part.family], ()), c.part.names), c.weights, c.share)
            for c in self.base.components
        )

    def derive_moment(self, index: Index) -> NoReturn:
        raise FamilyError(
            f"{self} is not polynomial: it is known by the moments of {self.transform.variable}, "
            "which its `base` gives"
        )

    def spread(self, values: Values) -> tuple[Array, Array]:
        with np.errstate(all="ignore"):
            return self.transform.spread_forward(*self.base.spread(values))

    def _mapped(self, low: Any, high: Any) -> tuple[Any, Any]:
        with np.errstate(all="ignore"):
            low, high = self.transform.forward(low), self.transform.forward(high)
        return (low, high) if self.transform.increasing else (high, low)

    def ends(self, values: Values) -> tuple[Any, Any]:
        return self._mapped(*self.base.ends(values))

    def logpdf(self, x: Array, values: Values) -> Array:
        with np.errstate(all="ignore"):
            logs = self.base.logpdf(self.transform.backward(x), values)
            return np.where((x > 0) & (x < np.inf), logs + self.transform.log_slope(x), -np.inf)

    def log_tails(self, x: Array, values: Values) -> tuple[Array, Array] | None:
        if "cdf" not in self.offers or not np.ndim(x):
            return None
        with np.errstate(all="ignore"):
            below, above = log_tails_of(self.base, self.transform.backward(x), values)
        return (below, above) if self.transform.increasing else (above, below)

    def cdf(self, x: Array, values: Values) -> Array:
        with np.errstate(all="ignore"):
            y = self.transform.backward(x)
            if self.transform.increasing:
                return self.base.cdf(y, values)
            tails = self.base.log_tails(y, values)
        return as_array(1 - self.base.cdf(y, values) if tails is None else np.exp(tails[1]))

    def quantile(self, q: Array, values: Values, upper: bool) -> Array | None:
        inner = self.base.quantile(q, values, upper == self.transform.increasing)
        return None if inner is None else self.transform.forward(inner)

    def sample(self, rng: np.random.Generator, n: int, values: Values) -> Array:
        with np.errstate(all="ignore"):
            return self.transform.forward(self.base.sample(rng, n, values))

    def to_scipy(self, values: Values) -> Any:
        return self.base.to_scipy(values) if self.named else super().to_scipy(values)
