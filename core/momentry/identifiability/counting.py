"""Running the provers, cheap ones first, under one time limit."""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from momentry.deadline import Deadline, call, stream
from momentry.errors import FamilyError, MomentryError, OutOfTime
from momentry.identifiability import claims as derive
from momentry.identifiability import factors, generic, inheritance
from momentry.identifiability.claims import LOOK_AHEAD, Alone, Claims, FinalRank, Subject
from momentry.identifiability.count import Count, exact_witness
from momentry.identifiability.evidence import Evidence, Known, Prover, premise, strongest
from momentry.identifiability.premises import determinacy, premises_pass, tested_order
from momentry.identifiability.provers.catalogue import LAST, UNCITED, WITNESSES
from momentry.identifiability.provers.second_solution import open_pair
from momentry.identifiability.solutions import solutions_by_order
from momentry.identifiability.stand_ins import stand_in
from momentry.identifiability.structure import is_large
from momentry.model.family import Family

T = TypeVar("T")

#: The time limit that shares are taken of, where there is none.
_PATIENCE = 600
#: The share of the time that the provers leave for the claims about generic members.
_RESERVED = 0.15
#: Solutions are compared up to the upper bound, but no further than this past the final rank.
_FURTHEST, _FURTHEST_IN_SEVERAL = 12, 3
_NO_TIME = "the time ran out"
_UNTESTED = "the time ran out before the generator was tested"
_NO_CLAIMS = Claims(
    finite_method=_UNTESTED, reason=_UNTESTED, solutions_method=_UNTESTED, generic_method=_UNTESTED
)


def budget(deadline: Deadline, share: float) -> Deadline:
    return deadline.within(share * min(deadline.seconds, _PATIENCE))


def attempt(compute: Callable[[], T], deadline: Deadline) -> T | None:
    with contextlib.suppress(OutOfTime):
        deadline.check()
        return call(compute, deadline)
    return None


def run(prover: Prover, family: Family, known: Known) -> list[Evidence]:
    """What one prover finds in its time. Only what its checker accepts comes back."""

    def checked() -> Iterator[Evidence]:
        return (
            e
            for e in prover.search(family, known)
            if e.method == prover.name and prover.check(family, e)
        )

    found: list[Evidence] = []
    try:
        known.deadline.check()
        with contextlib.closing(stream(checked, known.deadline)) as results:
            for evidence in results:
                found.append(evidence)
    except OutOfTime:
        pass
    except FamilyError:
        raise
    except Exception as error:
        warnings.warn(
            f"the prover {prover.name!r} failed: {type(error).__name__}: {error}", stacklevel=2
        )
    return found


def _could_help(prover: Prover, known: Known, high: Evidence | None, thorough: bool) -> bool:
    """A settled count may still gain two exact members to show, or a proof that cites nothing."""
    if not known.settled:
        return thorough or prover.name not in LAST
    if prover.name in UNCITED:
        return thorough and high is not None and high.status != "exact"
    return prover.name in WITNESSES and not known.has_witness and bool(known.lower)


def bounds(
    family: Family,
    provers: Sequence[Prover],
    deadline: Deadline,
    witness: bool = True,
    reserve: float = 0.0,
    start: Sequence[Evidence] = (),
) -> Subject:
    """The bounds alone, from those of ``start``. The provers leave ``reserve`` seconds unused.

    A bound is kept only once the premises have passed their test for its order.
    """
    evidence = list(start)
    for prover in sorted(provers, key=lambda prover: prover.cost):
        low, high = strongest(evidence, "lower"), strongest(evidence, "upper")
        known = Known(
            low.order if low else 0,
            high.order if high else None,
            not witness or (low is not None and "values" in low.certificate),
            budget(deadline, prover.share).within(max(deadline.remaining - reserve, 0)),
        )
        if prover.takes(family) and _could_help(prover, known, high, witness):
            found = run(prover, family, known)
            if not premises_pass(family, max((item.order for item in found), default=0), deadline):
                continue
            for item in found:
                given = premise(item, evidence)
                inherits = given is not None and given.status != "exact"
                evidence.append(replace(item, status="cited") if inherits else item)
    low, high = strongest(evidence, "lower"), strongest(evidence, "upper")
    if low and high and low.order > high.order:
        raise MomentryError(
            f"{family}: {low.method} gives N ≥ {low.order}, but {high.method} gives N ≤ "
            f"{high.order}. A declared support or fact must be false; run check_family"
        )
    kept = [item for item in (low, high) if item]
    while kept and (given := premise(kept[-1], evidence)):
        kept.append(given)
    return Subject(family, kept)


def count_moments(family: Family, provers: Sequence[Prover], deadline: Deadline) -> Count:
    """The count of the family's stand-in, with members and functions in its own parameters."""
    counted = stand_in(family)
    if not premises_pass(counted.family, 0, deadline):
        return Count(family, 0, None, (), provers=provers, **vars(_NO_CLAIMS))
    subject, claims = _investigate(counted.family, provers, deadline)
    determined = tuple(map(counted.original_function, claims.determined))
    # A structure's bounds are those of other families, whose premises were tested in its place.
    reach = 0 if family.ties else max((item.order for item in subject.evidence), default=0)
    # So far, each factor of a product has been tested only for its own bounds.
    if not premises_pass(counted.family, reach, deadline):
        reach = 0
    return Count(
        family=family,
        lower=subject.lower,
        upper=subject.upper,
        evidence=tuple(subject.evidence),
        witness=exact_witness(family, strongest(subject.evidence, "lower")),
        provers=provers,
        determinacy=determinacy(counted.family),
        tested_order=tested_order(counted.family, reach),
        **vars(replace(claims, determined=determined)),
    )


def _investigate(
    family: Family, provers: Sequence[Prover], deadline: Deadline
) -> tuple[Subject, Claims]:
    if not family.size:
        text = "the family has a single member"
        fixed = Evidence("upper", 0, "diagonal", {"cofactors": []}, text)
        return Subject(family, [fixed]), derive.NO_PARAMETER
    if family.separable:
        kinds = factors.kinds_in(family)
        found = [
            _investigate(kind, provers, deadline.within(deadline.remaining / (len(kinds) - i)))
            for i, kind in enumerate(kinds)
        ]
        evidence = factors.joined_evidence([subject for subject, _ in found])
        finite = max(claims.finite or 0 for _, claims in found)
        own = {s.family: _solved_at(s.family, claims, finite, deadline) for s, claims in found}
        return Subject(family, evidence), factors.joined_claims(family, own)
    if family.ties:
        return Subject(family, list(_inherited(family, provers, deadline))), inheritance.NO_CLAIMS
    reserve = _RESERVED * min(deadline.seconds, _PATIENCE)
    first = [prover for prover in provers if prover.name not in LAST]
    subject = bounds(family, first, deadline, reserve=reserve)
    claims, last = _claims(subject, deadline), [p for p in provers if p.name in LAST]
    return bounds(family, last, deadline, reserve=reserve / 2, start=subject.evidence), claims


def _solved_at(factor: Family, claims: Claims, order: int, deadline: Deadline) -> Claims:
    """With the solutions that are left at the product's order, which may be past the factor's."""
    if claims.solutions in (None, 1) or claims.finite == order:
        return claims
    counts, method = attempt(partial(solutions_by_order, factor, order), deadline) or (
        None,
        _NO_TIME,
    )
    return replace(claims, solutions=counts[order] if counts else None, solutions_method=method)


def _inherited(family: Family, provers: Sequence[Prover], deadline: Deadline) -> Iterator[Evidence]:
    for bound, share in (("lower", 0.5), ("upper", 1.0)):
        source, time = (
            inheritance.source(family, bound),
            deadline.within(share * deadline.remaining),
        )
        found = bounds(source, provers, time, witness=False).evidence
        if item := inheritance.inherited(family, bound, found):
            yield item


def _final_rank(subject: Subject, deadline: Deadline) -> FinalRank | None:
    *surer, last = derive.rank_routes(subject.family)
    for route in surer:
        time = budget(deadline, 0.2).within(deadline.remaining / 2)
        if final := attempt(partial(route, subject), time):
            return final
    return attempt(partial(last, subject), budget(deadline, 0.5))


def _first_reason(subject: Subject, finite: int) -> str | None:
    return next(filter(None, (way() for _, way in derive.arguments(subject, finite))), None)


def _claims(subject: Subject, deadline: Deadline) -> Claims:
    family, final = subject.family, _final_rank(subject, deadline)
    if final is None:
        why = "it was not full where the search ended, and no upper bound shows it to be final"
        why = why if deadline.remaining else _NO_TIME
        unknown = "the Jacobian's final rank is not known"
        return Claims(
            finite_method=why, reason=unknown, solutions_method=unknown, generic_method=unknown
        )
    if not premises_pass(family, final.order, deadline):
        return _NO_CLAIMS
    claims = Claims(finite=final.order, finite_method=final.method)
    if reason := attempt(partial(derive.refutation, subject, final), budget(deadline, 0.1)):
        find = partial(generic.determined, family, subject.upper)
        moving = final.rank < family.size and family.polynomial and not is_large(family)
        return replace(
            claims,
            identifiable=False,
            reason=reason,
            determined=tuple((moving and attempt(find, budget(deadline, 0.3))) or ()),
            solutions_method="a member that is not identifiable has infinitely many",
            generic_method="no order determines members that are not identifiable",
        )
    reason = attempt(partial(_first_reason, subject, final.order), budget(deadline, 0.25))
    claims = replace(
        claims,
        identifiable=True if reason else None,
        reason=reason or "no argument that applies decided it in the time",
        generic_method="identifiability is not settled",
    )
    # The monodromy may take all the time that is left, so it comes last.
    alone = _alone_by_proof(subject, final, deadline) if reason else None
    if alone is not None:
        claims = _with_generic(claims, subject, final, alone, deadline)
    furthest = final.order + (_FURTHEST if family.dim == 1 else _FURTHEST_IN_SEVERAL)
    last = max(final.order + LOOK_AHEAD, min(subject.upper or 0, furthest))
    counting = partial(solutions_by_order, family, last)
    counts, method = attempt(counting, budget(deadline, 0.8)) or (None, _NO_TIME)
    claims = replace(
        claims, solutions=counts[final.order] if counts else None, solutions_method=method
    )
    if reason and claims.generic is None:
        if counts and (order := max(counts.index(counts[-1]), final.order)) < len(counts) - 1:
            if alone is None or order < alone.order:
                return _with_generic(claims, subject, final, Alone(order, "monodromy"), deadline)
        elif alone is None:
            return replace(claims, generic_method="no order was shown to leave a member alone")
    return claims


def _alone_by_proof(subject: Subject, final: FinalRank, deadline: Deadline) -> Alone | None:
    """The least order at which a proof leaves almost every member alone."""
    found = [] if subject.upper is None else [Alone(subject.upper, "count")]
    if subject.upper != final.order or subject.caveat:
        contact = partial(derive.contact_order, subject.family, final.order)
        if (order := attempt(contact, budget(deadline, 0.25))) is not None:
            found.append(Alone(order, "contact"))
    return min(found, key=lambda alone: alone.order, default=None)


def _with_generic(
    claims: Claims, subject: Subject, final: FinalRank, alone: Alone, deadline: Deadline
) -> Claims:
    """The generic count, if the order below ``alone`` can be shown not to suffice."""
    family = subject.family
    if not alone.is_least(subject, final.order):
        reachable = family.polynomial and alone.order <= final.order + 1
        time = budget(deadline, 0.1).within(deadline.remaining / 2)
        pair = attempt(partial(open_pair, family, alone.order), time) if reachable else None
        if pair is None:
            why = f"it is at most {alone.order}, and the order below was not shown to fall short"
            return replace(claims, generic_method=why + " (numerical)" * (alone.by == "monodromy"))
        alone = replace(alone, pair=pair)
    return replace(
        claims,
        generic=alone.order,
        generic_method=alone.method(subject, final.method),
        generic_certificate={"by": alone.by, "pair": alone.pair},
    )
