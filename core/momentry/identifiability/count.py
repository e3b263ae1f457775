"""The result of a count, and its check."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import sympy

from momentry.algebra.polynomials import to_sympy
from momentry.deadline import Deadline
from momentry.errors import FamilyError
from momentry.identifiability import factors, inheritance
from momentry.identifiability.claims import Claims, Subject, claims_hold
from momentry.identifiability.evidence import Certificate, Evidence, Prover, premise, strongest
from momentry.identifiability.explanation import explain
from momentry.identifiability.premises import (
    Determinacy,
    determinacy,
    require_premises,
    tested_order,
)
from momentry.identifiability.stand_ins import stand_in
from momentry.model.family import Family
from momentry.wording import for_notebook, tagged

Member = dict[str, Any]

#: A certificate that has been tampered with need not even have the right shape.
_MALFORMED = (
    ArithmeticError,
    AttributeError,
    FamilyError,
    LookupError,
    StopIteration,
    TypeError,
    ValueError,
)


def holds(family: Family, evidence: Sequence[Evidence], provers: Sequence[Prover]) -> bool:
    """Whether each certificate passes its check, and no bound is surer than what it rests on."""
    # That a single member has N = 0 needs no moments, of whatever kind.
    checks = {p.name: p.check for p in provers if p.takes(family) or not family.size}
    for item in evidence:
        if "given" in item.certificate:
            given = premise(item, evidence)
            if given is None or (item.status == "exact" and given.status != "exact"):
                return False
        if item.method == factors.FACTORS:
            subjects = factors.subjects_of(family, item)
            if not (
                family.separable
                and item in factors.joined_evidence(subjects)
                and all(holds(s.family, s.evidence, provers) for s in subjects)
            ):
                return False
        elif family.ties:
            own = inheritance.held_by(item)
            if item != inheritance.inherited(family, item.bound, own) or not holds(
                inheritance.source(family, item.bound), own, provers
            ):
                return False
        elif not (item.order >= 0 and checks[item.method](family, item)):
            return False
    return True


@dataclass(frozen=True, repr=False)
class Count:
    """Proved bounds on N: the least order up to which equal moments make equal distributions.

    Attributes
    ----------
    family : Family
        The family that was counted.
    lower : int
        N is at least this.
    upper : int or None
        N is at most this, if any bound was proved.
    evidence : tuple of Evidence
        The certificates of the bounds.
    witness : tuple of dict, or None
        Two members, in exact numbers, that agree below ``lower`` and differ there.
    finite : int or None
        The order at which the Jacobian of the moments reaches its final rank.
    identifiable : bool or None
        Whether generic parameters are determined, up to relabelling.
    determined : tuple of sympy.Expr
        Where they are not, functions of them that are.
    solutions : int or None
        The complex solutions at the order ``finite``, up to relabelling.
    generic : int or None
        The least order at which almost every member is the only one with its moments.
    finite_method, reason, solutions_method, generic_method : str or None
        For ``finite``, ``identifiable``, ``solutions`` and ``generic``: whether the figure is
        proved, holds with a stated probability or is numerical; or why it is None. These four are
        about generic members, and none of them moves a bound.
    generic_certificate : dict or None
        What `verify` needs to check ``generic``.
    determinacy : str
        Why every moment exists and the moments determine each member: "proved", as the generating
        function converges near 0; "declared", by a bounded support; or "assumed". In the last case
        all that is said here is about sequences of moments, and not about distributions.
    tested_order : int
        Up to this order, the moments of sampled members were found to be a distribution's.
    provers : sequence of Prover
        Those whose checks `verify` runs.
    """

    family: Family
    lower: int
    upper: int | None
    evidence: tuple[Evidence, ...]
    finite: int | None = None
    identifiable: bool | None = None
    reason: str | None = None
    determined: tuple[sympy.Expr, ...] = ()
    solutions: int | None = None
    solutions_method: str | None = None
    witness: tuple[Member, Member] | None = None
    provers: Sequence[Prover] = field(default=(), compare=False)
    finite_method: str | None = None
    generic: int | None = None
    generic_method: str | None = None
    generic_certificate: Certificate | None = None
    determinacy: Determinacy = "assumed"
    tested_order: int = 0

    @property
    def value(self) -> int | None:
        """N itself where the bounds meet, and otherwise None."""
        return self.lower if self.lower == self.upper else None

    @property
    def moments_of(self) -> str:
        """The variable whose moments are counted, such as "log X"; or one for each column."""
        return stand_in(self.family).variable

    @property
    def proof_parameters(self) -> dict[str, sympy.Expr]:
        """The parameters that stand for a function of themselves in the certificates."""
        return stand_in(self.family).parameters

    def verify(self) -> bool:
        """Check every certificate again, and every field that is not labelled as numerical.

        Returns
        -------
        bool
            Whether all of them hold.
        """
        try:
            low, high = strongest(self.evidence, "lower"), strongest(self.evidence, "upper")
            return (
                (self.lower, self.upper) == (low.order if low else 0, high and high.order)
                and holds(stand_in(self.family).family, self.evidence, self.provers)
                and self.witness in (None, exact_witness(self.family, low))
                and self._claims_hold()
                and self._premises_hold()
            )
        except _MALFORMED:
            return False

    def _premises_hold(self) -> bool:
        family = stand_in(self.family).family
        reach = max((item.order for item in self.evidence), default=0)
        require_premises(family, reach, Deadline(None))
        stated = self.determinacy in ("assumed", determinacy(family))
        return stated and self.tested_order <= tested_order(family, reach)

    def _claims_hold(self) -> bool:
        counted = stand_in(self.family)
        family, own = counted.family, map(counted.own_polynomial, self.determined)
        stated = Claims(**{f.name: getattr(self, f.name) for f in fields(Claims)})
        claims = replace(stated, determined=tuple(map(to_sympy, own)))
        for item in self.evidence:
            if item.method == factors.FACTORS:
                subjects = factors.subjects_of(family, item)
                return factors.joined_claims_hold(family, subjects, claims)
        if family.ties:
            return claims == inheritance.NO_CLAIMS
        return claims_hold(Subject(family, self.evidence), claims)

    def __repr__(self) -> str:
        return "\n".join(explain(self))

    def _repr_html_(self) -> str:
        headline, *lines = explain(self)
        return for_notebook(f"<p>{tagged('strong', [headline])}</p><ul>{tagged('li', lines)}</ul>")


def exact_witness(family: Family, evidence: Evidence | None) -> tuple[Member, Member] | None:
    if evidence is None or "values" not in evidence.certificate:
        return None
    if evidence.method == factors.FACTORS:
        return None
    return stand_in(family).members(evidence.certificate)
