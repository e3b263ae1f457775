"""The moment variety: the closure of some of a family's moments, over the complexes."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import sympy

from momentry.algebra.extended import Extended
from momentry.algebra.indices import Index, up_to
from momentry.algebra.polynomials import polynomial_ring, to_sympy
from momentry.deadline import Deadline, call, stream
from momentry.errors import FamilyError, OutOfTime
from momentry.identifiability.claims import LINEAR, PROVED, contact_order, is_linear
from momentry.identifiability.forms import simplest_form
from momentry.identifiability.implicit import vanishing
from momentry.identifiability.moment_system import MomentSystem
from momentry.identifiability.solutions import Tally, degree_of_variety, solutions_of
from momentry.identifiability.stand_ins import in_own_parameters, stand_in
from momentry.identifiability.structure import kinds_of
from momentry.identifiability.tangents import strength, tangents_of, within_reach
from momentry.model.family import Family

#: The most entries of a Jacobian whose rank is found in balls.
_MOST_BALLS = 50_000
_IN_BALLS = "numerical: the rank at a random point, in ball arithmetic, which is never too large"


def moment_name(index: Index) -> str:
    """``m3`` in one dimension, and ``m1_2`` for E[X·Y²]."""
    return "m" + "_".join(map(str, index))


def _rational_version(family: Family, indices: Sequence[Index]) -> tuple[Family, str]:
    """The family whose moments these are, and its variable. A logarithm becomes a parameter."""

    def is_rational(own: Family) -> bool:
        moments = (kind.general_moment(index) for kind in kinds_of(own) for index in indices)
        extras = (x for moment in moments if isinstance(moment, Extended) for x in moment.extras)
        return own.polynomial or all(x.is_number for x in extras)

    found, variable = in_own_parameters(family)
    if is_rational(found) or is_rational(found := stand_in(family).family):
        return found, variable
    raise FamilyError(
        "a moment variety needs moments that are rational in the parameters. For "
        f"{family}, those of {variable} hold a logarithm or a root. It can still be counted"
    )


@dataclass(frozen=True, repr=False)
class Variety:
    """Some moments, as the parameters range over all complex numbers.

    Attributes
    ----------
    family : Family
        The family whose moments these are.
    order : int
        The highest order; in several dimensions, the total order.
    dimension : int
        The rank of the moments' Jacobian at a generic point.
    expected_dimension : int
        The number of free parameters, or of moments if that is less.
    dimension_method : str
        Whether ``dimension`` is proved, holds with a stated probability or is numerical.
    time_limit : float or None
        Seconds for each of `solutions`, `degree` and `equations`, which are found on first use.
    chosen : tuple of tuple, or None
        The indices of the moments, unless they are all those up to ``order``.
    """

    family: Family
    order: int
    dimension: int
    expected_dimension: int
    dimension_method: str
    time_limit: float | None = None
    chosen: tuple[Index, ...] | None = None

    @property
    def _indices(self) -> tuple[Index, ...]:
        return self.chosen or up_to(self.family.dim, self.order)

    @property
    def _rational(self) -> Family:
        return _rational_version(self.family, self._indices)[0]

    @property
    def moments_of(self) -> str:
        """The variable whose moments these are, such as "X" or "log X"."""
        return in_own_parameters(self.family)[1]

    @property
    def defect(self) -> int:
        """How far the dimension falls short of the expected one."""
        return self.expected_dimension - self.dimension

    @property
    def moments(self) -> dict[sympy.Symbol, Index]:
        """The variables of `equations`, each with the index of its moment."""
        return {sympy.Symbol(moment_name(index)): index for index in self._indices}

    @property
    def solutions(self) -> int | None:
        """The complex members over a generic point, up to relabelling, where they are finite."""
        return self._solutions.number

    @property
    def solutions_method(self) -> str:
        """Whether `solutions` is proved or numerical; or why it is None."""
        return self._solutions.method

    @property
    def degree(self) -> int | None:
        """The number of its points on as many generic hyperplanes as it has dimensions."""
        return self._degree.number

    @property
    def degree_method(self) -> str:
        """Whether `degree` is proved or numerical; or why it is None."""
        return self._degree.method

    def _last_of(self, tallies: Callable[[], Iterator[Tally]]) -> Tally:
        last = None
        try:
            (deadline := Deadline(self.time_limit)).check()
            with contextlib.closing(stream(tallies, deadline)) as results:
                for tally in results:
                    last = tally
        except OutOfTime:
            return Tally(None, "the time ran out" + (f": {last.method}" if last else ""))
        assert last
        return last

    @cached_property
    def _solutions(self) -> Tally:
        if spare := self.family.size - self.family.ties - self.dimension:
            return Tally(None, f"they are infinitely many, in a set of dimension {spare}")
        return self._last_of(self._solving)

    def _solving(self) -> Iterator[Tally]:
        family = self._rational
        plain = family.polynomial and not family.ties and self.chosen is None
        # A mixture that is alone fixes its components' moments, and so their cumulants.
        linear = plain and len(family.components) > 1 and is_linear(kinds_of(family)[0])
        if not family.size:
            yield Tally(1, PROVED)
        elif linear and contact_order(family, self.order, look_ahead=0) is not None:
            yield Tally(1, f"{PROVED}, by a cited criterion on tangent hyperplanes")
        elif plain and is_linear(family):
            yield Tally(1, LINEAR)
        else:
            yield from solutions_of((plain and simplest_form(family)) or family, self._indices)

    @cached_property
    def _degree(self) -> Tally:
        if self.dimension in (0, len(self._indices)):
            return Tally(1, PROVED if self.dimension else self.dimension_method)
        return self._last_of(
            lambda: degree_of_variety(self._rational, self._indices, self.dimension)
        )

    def equations(self) -> list[sympy.Expr]:
        """Polynomials that vanish on the variety, each proved by substitution.

        They are enough to cut it out near its generic point, and may not generate its ideal.

        Returns
        -------
        list of sympy.Expr
            In the `moments`. A variety that fills the space has none.

        Raises
        ------
        FamilyError
            If the case is too large, a moment holds a real constant, or parameters are tied.
        """
        return call(self._equations, Deadline(self.time_limit))

    def _equations(self) -> list[sympy.Expr]:
        ring = polynomial_ring(map(str, self.moments))
        found = vanishing(self._rational, self._indices, ring.nvars() - self.dimension, ring)
        return [to_sympy(polynomial).primitive()[1] for polynomial in found]

    def __repr__(self) -> str:
        of = "" if self.moments_of == "X" else f", moments_of={self.moments_of!r}"
        which = f"moments={list(self.chosen)}" if self.chosen else f"order={self.order}"
        return (
            f"Variety({self.family}{of}, {which}, dimension={self.dimension}, "
            f"expected_dimension={self.expected_dimension})"
        )


def variety_of(
    family: Family, order: int, deadline: Deadline, chosen: tuple[Index, ...] | None = None
) -> Variety:
    """Of all moments up to the order, or of the ``chosen`` ones."""
    too_many = (
        f"{family} has too many moments up to order {order}, for its {family.size} parameters"
    )
    if not chosen and not within_reach(family, order):
        raise FamilyError(too_many)
    indices = chosen or up_to(family.dim, order)
    expected = min(family.size - family.ties, len(indices))

    def rank() -> tuple[int, str]:
        own = _rational_version(family, indices)[0]
        if own.polynomial and not own.ties and not chosen:
            return tangents_of(own).rank(order), strength(tangents_of(own).risk(order))
        if len(indices) * family.size > _MOST_BALLS:
            raise FamilyError(too_many)
        found = len(MomentSystem(own, indices).independent()) if own.size else 0
        return found, PROVED if found == expected else _IN_BALLS

    dimension, method = call(rank, deadline)
    return Variety(
        family=family,
        order=order,
        dimension=dimension,
        expected_dimension=expected,
        dimension_method=method,
        time_limit=None if deadline.seconds == float("inf") else deadline.seconds,
        chosen=chosen,
    )
