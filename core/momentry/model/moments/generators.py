"""From a plugin's generator to exact moments, or to the reason why there are none."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from math import factorial
from typing import Any

import sympy

from momentry.algebra.extended import Exact, Extended, exact, is_root, reduced, written_out
from momentry.algebra.indices import Index, of_order
from momentry.algebra.numbers import is_rounded, without_floats
from momentry.algebra.polynomials import NotPolynomial, Ring
from momentry.algebra.quotients import Field, Quotient
from momentry.algebra.series import NotAnalytic, taylor
from momentry.deadline import Deadline, call
from momentry.errors import FamilyError, OutOfTime
from momentry.model.domains import Interval, positive
from momentry.model.moments.poles import denominator_factors, is_positive_inside, pole_inside
from momentry.model.moments.summation import Summed, exponential_sum
from momentry.model.moments.tracing import Tail, tail_of

KINDS = ("cgf", "mgf", "cumulant", "moment")
#: The seconds in which the first moments must be derived; any later one has `_LATER_SECONDS`.
_FIRST_SECONDS, _LATER_SECONDS = 7.0, 120.0
#: The share of that time that sympy gets, to find that terms cancel which seem not to.
_SIMPLIFYING = 0.4


def _signs_of_terms(polynomial: sympy.Expr) -> dict[sympy.Expr, sympy.Expr]:
    return {term: sympy.sign(c) for term, c in polynomial.as_coefficients_dict().items()}


def _evaluated(value: sympy.Expr) -> sympy.Expr:
    """With sums done and functions expanded. A long polynomial is not rebuilt for nothing."""
    plain = all(n.is_Atom or n.is_Add or n.is_Mul or n.is_Pow for n in value.atoms(sympy.Basic))
    return value if plain else sympy.expand_func(value.doit())


class Generator:
    """One of the four generators. `exact` is a cumulant or a moment, as `gives` says.

    It may hold the square root of a polynomial that is positive inside the domain. With
    ``logarithms``, a positive parameter may also enter through its logarithm.
    """

    def __init__(
        self,
        name: str,
        kind: str,
        function: Callable[..., Any],
        domains: Mapping[str, Interval],
        dim: int,
        ring: Ring,
        constraints: tuple[sympy.Rel, ...] = (),
        logarithms: bool = False,
    ) -> None:
        self.name, self.kind, self.function, self.dim, self.ring = name, kind, function, dim, ring
        self.gives = "cumulant" if kind in ("cgf", "cumulant") else "moment"
        # Signs let sympy see that sqrt(scale**2) is scale.
        self._symbols = {
            name: sympy.Symbol(name, positive=True) if domain.low >= 0 else sympy.Symbol(name)
            for name, domain in domains.items()
        }
        self._plain = {symbol: sympy.Symbol(name) for name, symbol in self._symbols.items()}
        self._pole_inside = partial(pole_inside, tuple(domains.values()), constraints)
        self._is_positive = partial(is_positive_inside, tuple(domains.values()), constraints, ring)
        #: The functions of parameters that a moment may hold. Roots join them as they are met.
        self._admitted = {
            sympy.log(sympy.Symbol(name))
            for name, domain in domains.items()
            if logarithms and domain == positive
        }
        self._deadline: Deadline | None = None
        self._derived: dict[Index, Exact] = {}
        #: The floats met so far whose exact value is a guess.
        self.rounded: set[float] = set()
        self._t = sympy.Dummy("t")
        self._axes = [sympy.Dummy(f"t{axis}") for axis in range(dim if dim > 1 else 0)]
        self._field = Field([*self._symbols.values(), *self._axes])
        self._series: list[Quotient] = []

    def _call(self, argument: Any) -> sympy.Expr:
        try:
            value = sympy.sympify(self.function(argument, **self._symbols), strict=True)
            # Floats are read before the order is put in, as 0.7**n would lose digits.
            has_floats = isinstance(argument, sympy.Integer) and value.has(sympy.Float)
            if has_floats and (tail := self._tail) and argument > tail.threshold:
                return self._read_floats(tail.value).subs(tail.n, argument)
            return self._read_floats(value)
        except Exception as error:
            raise FamilyError(
                f"{self.name}: its {self.kind} failed at {argument} with "
                f"{type(error).__name__}: {error}. It takes the parameters by name, as sympy "
                "symbols, and returns a sympy expression"
            ) from error

    def _read_floats(self, value: sympy.Expr) -> sympy.Expr:
        self.rounded |= {float(x) for x in value.atoms(sympy.Float) if is_rounded(x)}
        return without_floats(value)

    @cached_property
    def _tail(self) -> Tail | None:
        """The rule of a generator that is given by its order, if it can be traced."""
        try:
            return tail_of(self.function, self._symbols)
        except Exception:
            # The function is anyone's code, and need not accept anything but a number.
            return None

    @cached_property
    def _expression(self) -> sympy.Expr:
        # Along the ray t·(t₀, t₁, …), the term of tⁿ holds all that has total order n.
        expression = self._call(tuple(self._t * axis for axis in self._axes) or self._t)
        self._field.known = dict(self._lambert_values(expression))
        return expression

    def _lambert_values(self, expression: sympy.Expr) -> Iterator[tuple[sympy.Expr, sympy.Expr]]:
        """At t = 0: W(u·eᵘ) = u, on the principal branch and where u > −1."""
        for node in expression.atoms(sympy.LambertW):
            start = node.args[0].subs(self._t, 0)
            for u in (power.exp for power in start.atoms(sympy.exp)):
                plain = len(node.args) == 1 and start == u * sympy.exp(u)
                if plain and self._is_positive(1 + u.xreplace(self._plain)):
                    yield sympy.LambertW(start), u

    @contextmanager
    def _within(self, seconds: float) -> Iterator[None]:
        """Limit the time, unless a limit is running already."""
        outer = self._deadline
        self._deadline = outer or Deadline(seconds)
        try:
            yield
        finally:
            self._deadline = outer

    def _check_time(self) -> None:
        if self._deadline:
            self._deadline.check()

    def exact(self, index: Index) -> Exact:
        if index not in self._derived:
            with self._within(_LATER_SECONDS):
                self._derived[index] = self._derive(index, {})
        return self._derived[index]

    def exact_near(self, index: Index, pins: Mapping[sympy.Symbol, sympy.Expr]) -> Exact:
        """As `exact`, but it need be finite only where some parameters have these values."""
        if index in self._derived:
            return self._derived[index]
        with self._within(_LATER_SECONDS):
            return self._derive(index, pins)

    def _is_short_of(self, pins: Mapping[sympy.Symbol, sympy.Expr], pole: sympy.Expr) -> bool:
        """Whether the pinned values are short of a pole that moves in as the order grows.

        They are if its factor has there the sign of every like factor of a low order, as a − 9 has
        that of a − 1 at a = 30. Beyond the pole the formula goes on, but the moment is infinite.
        Poles may come from both sides, so 15b − 1 is compared with b − 1, and not with b + 1.
        """
        if not pins or not (value := pole.xreplace(pins)).is_number:
            return False
        signs = _signs_of_terms(pole)
        like = [
            early
            for moment in self._first()
            if isinstance(moment, Extended)
            for _, early in denominator_factors(moment)
            if _signs_of_terms(early).keys() == signs.keys()
        ]
        like = [early for early in like if _signs_of_terms(early) == signs] or like
        return bool(like) and all(early.xreplace(pins) * value > 0 for early in like)

    def _derive(self, index: Index, pins: Mapping[sympy.Symbol, sympy.Expr]) -> Exact:
        order = index[0] if self.dim == 1 else index
        fault = f"{self.name} is not polynomial: its {self.gives} of order {order}"
        try:
            if self.kind in ("cgf", "mgf"):
                value = self._coefficient(index)
            else:
                argument = sympy.Integer(order) if self.dim == 1 else sympy.Tuple(*index)
                value = self._field.read(_evaluated(self._call(argument)))
            found = self._accepted(value)
        except NotPolynomial as error:
            raise FamilyError(
                f"{fault} has the term {error.term}, which is not even rational in the parameters, "
                "nor in square roots of polynomials that are positive on the domain. Try "
                "other parameters, the generator of log X, or a logpdf with no generator"
            ) from None
        except ZeroDivisionError:
            raise FamilyError(f"{fault} is not finite") from None
        except OutOfTime:
            raise FamilyError(
                f"{self.name}: its {self.gives} of order {order} was not derived in the time. Give "
                "the moments or cumulants by their order, or a logpdf with no generator"
            ) from None
        cleared = partial(self._is_short_of, pins)
        if isinstance(found, Extended) and (pole := self._pole_inside(found, cleared)) is not None:
            raise FamilyError(
                f"{fault} is {written_out(found)}, which is not finite where {pole} = 0. Narrow "
                "the domain or, if some moment never exists, give a logpdf with no generator"
            )
        return found

    def _strangers(self, found: Exact) -> list[sympy.Expr]:
        """What it holds that is neither a real constant nor a function that it may hold."""
        extras = found.extras if isinstance(found, Extended) else ()
        return [
            x for x in extras if x not in self._admitted and not (x.is_number and x.evalf().is_real)
        ]

    def _accepted(self, value: Quotient) -> Exact:
        """The value, if it is rational in the parameters and their roots; else `NotPolynomial`."""
        extras = [x.xreplace(self._plain) for x in self._field.generators[len(self._symbols) :]]
        found = reduced(self.ring, extras, value)
        if not isinstance(found, Extended) or not found.extras:
            return found
        # Generators of the field may cancel in ways that only sympy knows, as √2·√2 does.
        expression = self._field.write(value)
        found = exact(expression.xreplace(self._plain), self.ring)
        if not (strangers := self._strangers(found)):
            return found
        expression = self._simplified(expression).xreplace(self._plain)
        if not (left := self._strangers(simpler := exact(expression, self.ring))):
            return simpler
        if all(is_root(x) and self._is_positive(x.args[0]) for x in strangers):
            self._admitted.update(strangers)
            return found
        terms = sympy.Add.make_args(expression)
        raise NotPolynomial(next((t for t in terms if t.has(left[0])), left[0]))

    def _simplified(self, expression: sympy.Expr) -> sympy.Expr:
        assert self._deadline
        time = self._deadline.within(_SIMPLIFYING * self._deadline.seconds)
        try:
            return call(lambda: sympy.expand(sympy.simplify(expression)), time)
        except OutOfTime:
            return expression

    def _taylor(self, expression: sympy.Expr, order: int) -> list[Quotient]:
        return taylor(expression, self._t, order, self._field, self._check_time)

    def _coefficient(self, index: Index) -> Quotient:
        order = sum(index)
        if order >= len(self._series):
            try:
                # A short series first, which shows most faults before the terms grow long.
                known = len(self._series)
                length = max(order, 3 * known // 2, 8 // self.dim) if known else order
                self._series = self._taylor(self._expression, length)
            except NotAnalytic:
                raise FamilyError(
                    f"{self.name} is not polynomial: its {self.kind} has no power series at t = 0, "
                    "so some moment is not finite"
                ) from None
        term = self._series[order]
        if self.dim == 1:
            return term.times(factorial(order))
        numerator, first = term.numerator, len(self._symbols)
        if any(term.denominator.degrees()[first : first + self.dim]):
            raise NotPolynomial(self._field.write(term))
        for axis, n in enumerate(index, start=first):
            for _ in range(n):
                numerator = numerator.derivative(axis)
        return Quotient.of(numerator, term.denominator)

    def _first(self) -> list[Exact]:
        orders = range(1, max(3, 8 // self.dim))
        return [self.exact(index) for n in orders for index in of_order(self.dim, n)]

    @cached_property
    def polynomial(self) -> bool:
        """Whether those of low order are all polynomials over Q."""
        return not any(isinstance(value, Extended) for value in self._first())

    def check(self) -> None:
        """Raise `FamilyError` if the generator fails at a low order."""
        with self._within(_FIRST_SECONDS):
            self._first()
            if self.kind not in ("cgf", "mgf"):
                return
            start, expected = self._field.write(self._series[0]), int(self.kind == "mgf")
            if start != expected and self._simplified(start) != expected:
                raise FamilyError(
                    f"{self.name}: its {self.kind} must be {expected} at t = 0, but is {start}"
                )

    @cached_property
    def _closed_form(self) -> Summed | None:
        """The generating function; in several columns, along a ray."""
        if self.kind in ("cgf", "mgf"):
            return Summed(self._expression)
        if self.dim > 1:
            return None
        first = int(self.gives == "moment")
        series = exponential_sum(self.function, self._symbols, self._t, first)
        return series if series and self._reproduces(series.value) else None

    def _reproduces(self, series: sympy.Expr) -> bool:
        try:
            with self._within(_LATER_SECONDS):
                terms = self._taylor(series, 10)
                return all(
                    (self._accepted(terms[n]) * factorial(n) - self.exact((n,))).is_zero()
                    for n in range(1, 11)
                )
        except (NotPolynomial, NotAnalytic, OutOfTime, FamilyError):
            return False

    def _as_cgf(self, series: sympy.Expr, t: sympy.Symbol) -> sympy.Expr:
        cgf = series if self.gives == "cumulant" else sympy.log(series)
        return cgf.xreplace({**self._plain, self._t: t})

    def cgf_on_ray(self, t: sympy.Symbol) -> sympy.Expr | None:
        """K at t times a direction, whose coordinates in several columns are further symbols.

        It is None where the sum may be that of a heavy tail's formula, and no generating function.
        """
        closed = self._closed_form
        return self._as_cgf(closed.value, t) if closed and not closed.may_pass_pole else None

    def joint_cgf(self, t: Sequence[sympy.Symbol]) -> sympy.Expr | None:
        if self.dim == 1:
            return self.cgf(t[0])
        closed, axes = self._closed_form, dict(zip(self._axes, t, strict=True))
        return self._as_cgf(closed.value, sympy.S.One).xreplace(axes) if closed else None

    def cgf(self, t: sympy.Symbol) -> sympy.Expr | None:
        closed = self._closed_form if self.dim == 1 else None
        return self._as_cgf(closed.value, t) if closed else None
