"""The ideals I_j = ⟨M_i(θ) − M_i(θ′) : i ≤ j⟩, and where they stop growing."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import sympy

from momentry import limits
from momentry.algebra import singular
from momentry.algebra.groebner import Ideal
from momentry.algebra.polynomials import Polynomial, to_sympy
from momentry.deadline import Deadline, call, stream
from momentry.errors import OutOfTime
from momentry.identifiability.checkers.lower import rank_grows
from momentry.identifiability.checkers.membership import diagonal_targets
from momentry.identifiability.counting import attempt, budget, run
from momentry.identifiability.evidence import Evidence, Known, Prover
from momentry.identifiability.pairs import Pair, pair_of
from momentry.identifiability.premises import premises_pass
from momentry.identifiability.provers.membership import tilting_field
from momentry.identifiability.provers.rank import generic_point
from momentry.identifiability.stand_ins import polynomial_version
from momentry.identifiability.validity import has_whole
from momentry.model.family import Family
from momentry.model.moments.jacobian import independent_moments, last_independent_order

#: With no rule to stop it, the chain is followed this far past the Jacobian's last growth.
_LOOK_AHEAD = 12
#: Seconds for bases, before cheaper arguments and then Singular are tried.
_BRIEFLY = 1.5
_PURPOSE = "a chain of ideals"


@dataclass(frozen=True)
class Step:
    """What one order adds to a `Chain`.

    Attributes
    ----------
    order : int
        The order of the moments.
    enlarged : bool
        Whether their differences lie outside the ideal of the lower orders.
    dimension : int or None
        That of the complex variety of the ideal up to this order, where a basis was computed.
    method : str
        How ``enlarged`` was decided.
    """

    order: int
    enlarged: bool
    dimension: int | None
    method: str


@dataclass(frozen=True, repr=False)
class Chain:
    """The ideals I_j of the differences of two members' moments up to order j.

    Attributes
    ----------
    family : Family
        The family whose moments these are.
    steps : tuple of Step
        One for each order that was decided, from 1 on.
    reason : str or None
        Why no later order can enlarge the ideal, where that is `proved`.
    time_limit : float or None
        Seconds for each call of `basis`.
    """

    family: Family
    steps: tuple[Step, ...]
    reason: str | None
    time_limit: float | None = None

    @property
    def moments_of(self) -> str:
        """The variable whose moments generate the ideals, such as "X" or "log X"."""
        return polynomial_version(self.family, _PURPOSE)[1]

    @property
    def _pair(self) -> Pair:
        return pair_of(polynomial_version(self.family, _PURPOSE)[0])

    @property
    def index(self) -> int:
        """The last order seen to enlarge the ideal."""
        return max((step.order for step in self.steps if step.enlarged), default=0)

    @property
    def proved(self) -> bool:
        """Whether no order past `index` can enlarge the ideal."""
        return self.reason is not None

    @property
    def redundant(self) -> list[int]:
        """The orders below `index` that add nothing."""
        return [step.order for step in self.steps if not step.enlarged and step.order < self.index]

    @property
    def symbols(self) -> list[sympy.Symbol]:
        """The parameters, and then their primed copies."""
        return list(self._pair.symbols)

    def basis(self, order: int) -> list[sympy.Expr]:
        """The reduced Gröbner basis of I_order, in weighted degree reverse lexicographic order.

        Parameters
        ----------
        order : int
            The highest order of the moments.

        Returns
        -------
        list of sympy.Expr
            Polynomials in the `symbols`.
        """
        order = limits.whole_number("the order", order, 0, limits.ORDER)
        deadline, order = (
            Deadline(self.time_limit),
            min(order, self.index) if self.proved else order,
        )
        pair = self._pair

        def own() -> list[sympy.Expr]:
            ideal = Ideal(pair.ring, pair.weights)
            for generator in pair.up_to(order):
                ideal.add(generator)
            return list(map(to_sympy, ideal.basis()))

        def borrowed() -> list[sympy.Expr]:
            *_, (_, _, basis) = singular.chain([[p] for p in pair.up_to(order)], pair.weights, True)
            return list(map(to_sympy, basis))

        if not singular.available():
            return call(own, deadline)
        basis = attempt(own, deadline.within(_BRIEFLY))
        return call(borrowed, deadline) if basis is None else basis

    def __repr__(self) -> str:
        of = "" if self.moments_of == "X" else f", moments_of={self.moments_of!r}"
        return (
            f"Chain({self.family}{of}, index={self.index}, proved={self.proved}, "
            f"redundant={self.redundant})"
        )


Level = tuple[bool, int | None, bool]


def own_levels(family: Family, last: int) -> Iterator[tuple[int, Level]]:
    """For each order: whether it enlarged the ideal, the dimension, and if it is the diagonal's.

    An order is reported as soon as it is reduced, and again when its basis is complete.
    """
    pair = pair_of(family)
    ideal = Ideal(pair.ring, pair.weights)
    for order in range(1, last + 1):
        grew = any(list(map(ideal.add, pair.level(order))))
        yield order, (grew, None, False)
        yield order, (grew, ideal.dimension(), all(p in ideal for p in diagonal_targets(family)))


def singular_levels(family: Family, last: int) -> Iterator[tuple[int, Level]]:
    pair = pair_of(family)
    levels: list[Sequence[Polynomial]] = [
        pair.level(n) or [pair.ring.constant(0)] for n in range(1, last + 1)
    ]
    for order, (grew, dimension, _) in enumerate(singular.chain(levels, pair.weights), start=1):
        yield order, (grew, dimension, False)


def _evident(family: Family, last: int) -> Iterator[Step]:
    """Orders that need no basis: those that add no polynomial, and those where the rank grows."""
    growing = {sum(index) for index in independent_moments(family)}
    for order in range(1, last + 1):
        if not pair_of(family).level(order):
            yield Step(order, False, None, "no new polynomial")
        elif order in growing and rank_grows(family, order, generic_point(family)):
            yield Step(order, True, None, "rank")


class _Search:
    def __init__(self, family: Family, deadline: Deadline) -> None:
        self.family, self.deadline = family, deadline
        self.steps: dict[int, Step] = {}
        self.diagonal: int | None = None
        self.bound: Evidence | None = None
        self.tilts, finite = attempt(
            lambda: (
                tilting_field(family) is not None,
                last_independent_order(family),
            ),
            budget(deadline, 0.2),
        ) or (False, 0)
        self.last = finite + _LOOK_AHEAD

    def consult(self, provers: Sequence[Prover]) -> None:
        """Seek a closed form for an order past which the ideal cannot grow."""
        # The ideal ignores the domain, and atoms may be few only where parameters are whole.
        unfit = {"diagonal", "tilting", *["finite support"] * has_whole(self.family)}
        found = (
            e
            for p in provers
            if p.ideal and p.takes(self.family) and p.name not in unfit
            for e in run(p, self.family, Known(0, None, True, budget(self.deadline, 0.1)))
            if e.bound == "upper" and e.status == "exact"
        )
        self.bound = min(found, key=lambda e: e.order, default=None)
        self.last = self.bound.order if self.bound else self.last

    def known(self) -> list[Step]:
        """The steps up to the first order that is not decided."""
        return [
            self.steps[n]
            for n in range(1, next(n for n in range(1, len(self.steps) + 2) if n not in self.steps))
        ]

    def ending(self) -> tuple[int, str] | None:
        """How many steps it takes to see that the chain has stopped, and why it has."""
        known = self.known()
        if self.diagonal is not None:
            return self.diagonal, "diagonal: the ideal holds the difference of every parameter"
        if self.bound and len(known) >= self.bound.order:
            return self.bound.order, f"{self.bound.method}: {self.bound.explanation}"
        plateau = next((step.order for step in known if not step.enlarged), None)
        if self.tilts and plateau is not None:
            return (
                plateau,
                "tilting: the family is closed under exponential tilting, so its first "
                "plateau is final",
            )
        return None

    def unfinished(self) -> bool:
        return not self.ending() and len(self.known()) < self.last

    def without_bases(self, provers: Sequence[Prover]) -> None:
        """Decide the orders that the rank or a witness can."""
        family, reach = self.family, self.last if self.bound else self.last - _LOOK_AHEAD
        with contextlib.suppress(OutOfTime):
            for step in stream(lambda: _evident(family, reach), budget(self.deadline, 0.3)):
                self.steps.setdefault(step.order, step)
        for prover in (p for p in provers if p.name == "linear witness" and not self.ending()):
            known = Known(len(self.known()), self.last, True, budget(self.deadline, 0.1))
            for found in run(prover, family, known):
                self.steps.setdefault(found.order, Step(found.order, True, None, prover.name))

    def follow(
        self, levels: Callable[[Family, int], Iterator[tuple[int, Level]]], deadline: Deadline
    ) -> None:
        with (
            contextlib.suppress(OutOfTime),
            contextlib.closing(stream(lambda: levels(self.family, self.last), deadline)) as results,
        ):
            for order, (grew, dimension, diagonal) in results:
                if dimension is not None or order not in self.steps:
                    self.steps[order] = Step(order, grew, dimension, "Gröbner basis")
                self.diagonal = order if diagonal else None
                if dimension is not None and (ending := self.ending()) and order >= ending[0]:
                    return


def follow_chain(family: Family, provers: Sequence[Prover], deadline: Deadline) -> Chain:
    limit = None if deadline.seconds == float("inf") else deadline.seconds
    polynomial = polynomial_version(family, _PURPOSE)[0]
    if not premises_pass(polynomial, 0, deadline):
        return Chain(family, (), None, limit)
    if not family.size:
        return Chain(family, (), "diagonal: the family has no free parameter", limit)
    search = _Search(polynomial, deadline)
    if not search.tilts:
        search.consult(provers)
    search.follow(own_levels, budget(deadline, 0.3).within(_BRIEFLY))
    # A plateau ends the chain of a family that tilts, if the bases get that far.
    if search.tilts and not search.ending():
        search.consult(provers)
    if search.unfinished():
        search.without_bases(provers)
    if search.unfinished():
        search.follow(singular_levels if singular.available() else own_levels, deadline)
    length, reason = search.ending() or (None, None)
    return Chain(family, tuple(search.known()[:length]), reason, limit)
