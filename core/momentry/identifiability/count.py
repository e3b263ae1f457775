"""The result of a count, and its check."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy

from momentry.identifiability.checkers import lower as lower_checks
from momentry.identifiability.evidence import Evidence, Prover
from momentry.model.family import Family

FACTORS = "independent factors"
Member = dict[str, Any]


def strongest(evidence: Sequence[Evidence], bound: str) -> Evidence | None:
    """The tightest; among equals, an exact pair of members, then a pair, then an uncited proof."""
    sign = 1 if bound == "lower" else -1
    return max(
        (e for e in evidence if e.bound == bound),
        key=lambda e: (
            sign * e.order,
            "values" in e.certificate,
            "centre" in e.certificate,
            e.status == "exact",
        ),
        default=None,
    )


def holds(family: Family, evidence: Sequence[Evidence], provers: Sequence[Prover]) -> bool:
    """Whether each certificate passes its method's check, with no bound resting on itself."""
    checks = {prover.name: prover.check for prover in provers}
    try:
        for item in evidence:
            given = item.certificate.get("given")
            if given is not None and not (
                given > item.order
                and any(e.bound == "upper" and e.order == given for e in evidence)
            ):
                return False
            if item.method == FACTORS:
                if not _factors_hold(family, item, provers):
                    return False
            elif not (item.order >= 0 and checks[item.method](family, item)):
                return False
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        # A certificate that has been tampered with need not even have the right shape.
        return False
    return True


def _factors_hold(family: Family, item: Evidence, provers: Sequence[Prover]) -> bool:
    """Two products are equal when all their factors are, so N is the largest of the factors'."""
    kinds, orders = list(dict.fromkeys(factor.family for factor in family.factors)), []
    for kind, entries in zip(kinds, item.certificate["factors"], strict=True):
        evidence = [Evidence(**entry) for entry in entries]
        best = strongest(evidence, item.bound)
        if not holds(kind, evidence, provers) or (best is None and item.bound == "upper"):
            return False
        orders.append(best.order if best else 0)
    return family.separable and item.order == max(orders)


@dataclass(frozen=True, repr=False)
class Count:
    """Proved bounds on N: the least order up to which equal moments make equal distributions.

    ``solutions`` counts the complex solutions at the order ``finite``, up to relabelling. It is
    floating-point evidence, as ``solutions_method`` says, and moves no bound.
    """

    family: Family
    lower: int
    upper: int | None
    evidence: tuple[Evidence, ...]
    finite: int | None = None
    identifiable: bool | None = None
    #: Why it is or is not identifiable.
    reason: str | None = None
    #: Where it is not identifiable, the functions of the parameters that are locally determined.
    determined: tuple[sympy.Expr, ...] = ()
    solutions: int | None = None
    solutions_method: str | None = None
    #: Two members, in exact numbers, that agree below ``lower`` and differ there.
    witness: tuple[Member, Member] | None = None
    provers: Sequence[Prover] = field(default=(), compare=False)

    @property
    def value(self) -> int | None:
        return self.lower if self.lower == self.upper else None

    def verify(self) -> bool:
        """Check every certificate again, and that they prove the bounds and the witness."""
        low, high = strongest(self.evidence, "lower"), strongest(self.evidence, "upper")
        return (
            holds(self.family, self.evidence, self.provers)
            and (self.lower, self.upper) == (low.order if low else 0, high and high.order)
            and self.witness in (None, exact_witness(self.family, low))
        )

    def __repr__(self) -> str:
        from momentry.identifiability.explanation import explain

        return "\n".join(explain(self))


def exact_witness(family: Family, evidence: Evidence | None) -> tuple[Member, Member] | None:
    if evidence is None or "values" not in evidence.certificate:
        return None
    return lower_checks.members(family, evidence.certificate)
