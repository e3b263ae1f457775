"""Lowering an upper bound by a decision over the reals."""

from collections.abc import Iterator

from momentry.identifiability.checkers import decision
from momentry.identifiability.evidence import Evidence, Known
from momentry.model.family import Family

_MOST_PARAMETERS = 5


def search(family: Family, known: Known) -> Iterator[Evidence]:
    if known.upper is None or family.size > _MOST_PARAMETERS:
        return
    for order in range(known.lower, known.upper):
        text = (
            "a decision procedure for the reals shows that valid members that agree up to order "
            f"{order} agree up to order {known.upper}"
        )
        evidence = Evidence("upper", order, "real decision", {"given": known.upper}, text)
        if decision.check(family, evidence):
            yield evidence
            return
