"""Whether a system of polynomial equations and inequalities has a real solution."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from momentry.algebra.polynomials import Polynomial


@dataclass(frozen=True)
class System:
    """Each equation is 0; each condition is positive, or not negative unless it is strict.

    No polynomial in ``nonzero`` is 0.
    """

    equations: Sequence[Polynomial]
    conditions: Sequence[tuple[Polynomial, bool]]
    nonzero: Sequence[Polynomial] = ()


def satisfiable(system: System) -> bool | None:
    """None where it stays undecided. Run it under a deadline, as it may take any time."""
    return _by_z3(system)


def _by_z3(system: System) -> bool | None:
    import z3

    def term(polynomial: Polynomial) -> Any:
        variables = [z3.Real(f"x{i}") for i in range(polynomial.context().nvars())]
        products = (
            z3.Product(z3.RealVal(str(c)), *(x for x, e in zip(variables, exponents, strict=True) for _ in range(e)))
            for exponents, c in polynomial.terms()
        )
        return z3.Sum(z3.RealVal(0), *products)

    solver = z3.SolverFor("QF_NRA")
    solver.add(*(term(p) == 0 for p in system.equations), *(term(p) != 0 for p in system.nonzero))
    solver.add(*(term(p) > 0 if strict else term(p) >= 0 for p, strict in system.conditions))
    return {"sat": True, "unsat": False}.get(str(solver.check()))
