"""The support and the numeric formulas of a family that is made from an author's functions.

A formula that the author gives is used. The others are derived from the generator, if they can be.
"""

import contextlib
import inspect
import math
from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any

import numpy as np

from momentry.errors import FamilyError
from momentry.model.density.calling import evaluated, filled, has_jets
from momentry.model.density.derived import Inversion, inversion_of, obstacle
from momentry.model.density.integrated import can_integrate, integrated_tails
from momentry.model.density.joint import (
    MOST_COLUMNS,
    JointFormula,
    JointMasses,
    is_periodic,
    joint_masses,
)
from momentry.model.density.quantiles import quantile_draws
from momentry.model.domains import Interval, integers, reals
from momentry.model.family import Family
from momentry.model.numeric_formulas import Derivatives
from momentry.model.parameters import Values
from momentry.model.support import Support
from momentry.numeric.jets import value_of
from momentry.numeric.ndarrays import Array

Function = Callable[..., Any]

_DERIVABLE = frozenset({"logpdf", "cdf"})


class GivenFormulas(Family):
    """A subclass sets its domains and its generator, and then calls `take`."""

    #: Whether the generator was written as a function of t, so that `cgf` costs nothing.
    has_generating_function: bool

    def take(self, numeric: dict[str, Function], support: Any) -> None:
        """Keep the formulas, by the names that `define` has for them, and the declared support."""
        self._numeric, self._support = numeric, support
        self._columns = self._supports_by_column()
        self._declared = self._columns[0] if self._columns else self._declared_support({})
        for key, function in numeric.items():
            self._check_signature(key, function)
        self._joint = {key: JointFormula(self, key, function) for key, function in numeric.items()}

    @cached_property
    def offers(self) -> frozenset[str]:  # type: ignore[override]
        """The author's formulas, and those that follow from them or from the generator."""
        found = self.given_formulas | self.derived_formulas
        found |= {"cdf"} if self._integrates else set()
        return frozenset(found | ({"sample"} if "cdf" in found and self.dim == 1 else set()))

    @property
    def given_formulas(self) -> frozenset[str]:
        return frozenset(self._numeric) - {"log_tails", "ppf", "isf"}

    @cached_property
    def _integrates(self) -> bool:
        """Whether the tails are integrated from the author's density."""
        return "logpdf" in self._numeric and "cdf" not in self._numeric and can_integrate(self)

    @cached_property
    def derived_formulas(self) -> frozenset[str]:  # type: ignore[override]
        lacking = _DERIVABLE.difference(self._numeric)
        if self.dim > 1:
            return frozenset({"logpdf"} if self._masses else ())
        return lacking if lacking and not self._integrates and inversion_of(self) else frozenset()

    @cached_property
    def support(self) -> tuple[Support, ...]:  # type: ignore[override]
        if self._masses and self._support is None:
            return self._masses.support()
        return self._columns or (self._support_given({}),) * self.dim

    @cached_property
    def _masses(self) -> JointMasses | None:
        """For counts in several columns, if they have a generator and no formula."""
        is_wanted = "logpdf" not in self._numeric and self.dim > 1 and self.has_generating_function
        are_counts = all(own.is_whole for own in self._columns or [self._declared])
        return joint_masses(self) if is_wanted and are_counts else None

    def _deriving(self, key: str) -> Inversion | None:
        """The inversion, if it stands in for this formula."""
        derived = self.dim == 1 and key not in self._numeric and key in self.derived_formulas
        return inversion_of(self) if derived else None

    def _lacking(self, what: str) -> FamilyError:
        why = f"in several columns only the masses of counts in up to {MOST_COLUMNS} are derived"
        why = why if self.dim > 1 else str(obstacle(self))
        return FamilyError(f"{self} has no {what}: it gives no formula, and {why}")

    def _supports_by_column(self) -> tuple[Support, ...]:
        """Empty unless the declared support is a list of intervals."""
        given = self._support
        if not (
            isinstance(given, list | tuple) and any(isinstance(s, Interval | tuple) for s in given)
        ):
            return ()
        if len(given) != self.dim or self.dim == 1:
            raise FamilyError(f"{self}: a list of supports needs one for each of several columns")
        return tuple(map(Support.of, given))

    def _check_signature(self, key: str, function: Function) -> None:
        leading = ["rng", "n"] if key == "sample" else ["q" if key in ("ppf", "isf") else "x"]
        try:
            inspect.signature(function).bind(*leading, **self.domains)
        except TypeError as error:
            expected = ", ".join([*leading, *self.domains])
            raise FamilyError(f"{self}: {key} must take ({expected}): {error}") from None

    def _support_given(self, pins: Values) -> Support:
        """As declared, unless a derived density puts another kind of mass there."""
        declared = self._declared_support(pins) if pins else self._declared
        if (inversion := self._deriving("logpdf")) is None:
            return declared
        found = inversion.support(pins)
        same = (found.has_atoms, found.has_density) == (declared.has_atoms, declared.has_density)
        return declared if same and self._support is not None else found

    def _declared_support(self, pins: Values) -> Support:
        if self._support is None:
            return Support.of(
                integers if self.has_generating_function and is_periodic(self) else reals
            )
        if not callable(self._support):
            return Support.of(self._support)
        ranges = {n: [float(pins.get(n, e)) for e in (d.low, d.high)] for n, d in self._intervals}
        return Support.moving(self._support, ranges)

    @property
    def _intervals(self) -> list[tuple[str, Interval]]:
        return [(name, d) for name, d in self.domains.items() if isinstance(d, Interval)]

    def ends(self, values: Values) -> tuple[Any, Any]:
        if not callable(self._support):
            inversion = self._deriving("logpdf")
            return inversion.ends(values) if inversion else super().ends(values)
        if has_jets(values):
            given = self._support(**values)
            if isinstance(given, set | frozenset):
                return reduce(np.minimum, given), reduce(np.maximum, given)
            low, high = (given.low, given.high) if isinstance(given, Interval) else given
            return low, high
        with contextlib.suppress(TypeError, ValueError), np.errstate(all="ignore"):
            # A function that broadcasts serves all members at once.
            given = self._support(**{name: np.asarray(v, float) for name, v in values.items()})
            if isinstance(given, tuple):
                low, high = np.broadcast_arrays(*given, *values.values())[:2]
                return low + 0.0, high + 0.0
        ends = np.vectorize(lambda **member: Support.of(self._support(**member)).ends)
        low, high = ends(**values)
        return low, high

    def _evaluate(self, key: str, x: Array, values: Values) -> Array:
        if self.dim > 1:
            return self._joint[key](x, values)
        return evaluated(self._numeric[key], x, values)

    def derivatives(self, x: Array, values: Values) -> Derivatives | None:
        return self._masses.derivatives(x, values) if self._masses else None

    def logpdf_inside(self, x: Array, values: Values) -> Array:
        if "logpdf" in self._numeric:
            return self._evaluate("logpdf", x, values)
        if (inversion := self._masses or self._deriving("logpdf")) is None:
            raise self._lacking("density")
        return inversion.logpdf(x, values)

    def logpdf(self, x: Array, values: Values) -> Array:
        with np.errstate(all="ignore"):
            logs = self.logpdf_inside(x, values)
        if self.dim > 1:
            pairs = zip(self.support, np.moveaxis(x, -1, 0), strict=True)
            inside = np.all([support.contains(column) for support, column in pairs], axis=0)
            # A region such as a simplex cannot be declared, and a formula is nan outside it.
            return np.where(
                ~inside | (np.isnan(value_of(logs)) & (not self._masses)), -math.inf, logs
            )
        inside = self.support[0].contains(value_of(x))
        return filled(logs if inside.all() else np.where(inside, logs, -math.inf), inside, values)

    def _placed(self, x: Array) -> tuple[Array, Array, Array]:
        """The points, rounded down on whole numbers; and whether all the mass is above or below."""
        support = self.support[0]
        low, high = support.ends
        if all(piece.interval.whole for piece in support.pieces):
            x = np.floor(x)
        return x, (x < low) | (x == -math.inf), x >= high

    def cdf(self, x: Array, values: Values) -> Array:
        if "cdf" not in self._numeric:
            if (tails := self.log_tails(x, values)) is None:
                raise self._lacking("distribution function")
            return filled(np.exp(tails[0]), x, values)
        with np.errstate(all="ignore"):
            if self.dim > 1:
                return self._evaluate("cdf", x, values)
            x, below, above = self._placed(x)
            inner = self._evaluate("cdf", x, values)
        return filled(np.where(below, 0.0, np.where(above, 1.0, inner)), x, values)

    def log_tails(self, x: Array, values: Values) -> tuple[Array, Array] | None:
        if inversion := self._deriving("cdf"):
            return inversion.log_tails(x, values)
        if "log_tails" not in self._numeric and not self._integrates:
            return None
        x, below, above = self._placed(x)
        with np.errstate(all="ignore"):
            if self._integrates:
                lower, upper = integrated_tails(self, x, values)
            else:
                lower, upper = self._numeric["log_tails"](x, **values)
        if np.shape(lower)[-1:] == np.shape(upper)[-1:] == x.shape[-1:] and not np.any(
            below | above
        ):
            return lower, upper
        return (
            np.where(below, -math.inf, np.where(above, 0.0, lower)),
            np.where(below, 0.0, np.where(above, -math.inf, upper)),
        )

    def quantile(self, q: Array, values: Values, upper: bool) -> Array | None:
        key = "isf" if upper else "ppf"
        return self._evaluate(key, q, values) if key in self._numeric else None

    def sample(self, rng: np.random.Generator, n: int, values: Values) -> Array:
        if "sample" not in self.offers:
            return super().sample(rng, n, values)
        if "sample" not in self._numeric:
            return quantile_draws(self, rng, n, values)
        return np.asarray(self._numeric["sample"](rng, n, **values))
