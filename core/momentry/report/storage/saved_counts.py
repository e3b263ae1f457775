"""A count as a record."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from momentry.algebra.polynomials import to_sympy
from momentry.errors import DataError
from momentry.identifiability.atoms import margins
from momentry.identifiability.checkers.closed_form import finite_support
from momentry.identifiability.count import Count, exact_witness
from momentry.identifiability.evidence import Evidence, Prover, decode, encode, premise, strongest
from momentry.identifiability.factors import FACTORS, joined_evidence, subjects_of
from momentry.identifiability.premises import determinacy
from momentry.identifiability.stand_ins import stand_in
from momentry.model.family import Family
from momentry.report.storage.records import Record, family_record

#: Raised whenever the record gains a field that an earlier release could not read.
VERSION = 4

#: The fields that are saved as they are.
_PLAIN = ("lower", "upper", "finite", "identifiable", "reason", "solutions", "solutions_method")
_SINCE_2 = ("finite_method", "generic", "generic_method", "generic_certificate")
_SINCE_4 = ("determinacy", "tested_order")


def count_record(count: Count) -> Record:
    counted = stand_in(count.family)
    return (
        family_record(count.family)
        | {name: getattr(count, name) for name in _PLAIN + _SINCE_2 + _SINCE_4}
        | {
            "evidence": list(map(asdict, count.evidence)),
            "determined": [encode(counted.own_polynomial(e)) for e in count.determined],
            "moments_of": count.moments_of,
            "proof_parameters": {name: str(x) for name, x in count.proof_parameters.items()},
        }
    )


def _relabelled(family: Family, evidence: Sequence[Evidence]) -> tuple[Evidence, ...]:
    """Version 1 called some bounds exact that rest on a cited bound, or on a declared support."""
    found: list[Evidence] = []
    for item in reversed(evidence):
        given = premise(item, found)
        if given is not None and given.status != "exact":
            item = replace(item, status="cited")
        elif item.method == "finite support" and margins(family) is None:
            assumed = finite_support(family)
            item = assumed if assumed and assumed.certificate == item.certificate else item
        elif item.method == FACTORS:
            subjects = subjects_of(family, item)
            now = [replace(s, evidence=_relabelled(s.family, s.evidence)) for s in subjects]
            if item in joined_evidence(subjects):
                item = next(e for e in joined_evidence(now) if e.bound == item.bound)
        found.append(item)
    return tuple(reversed(found))


def read_count(record: Record, family: Family, provers: Sequence[Prover]) -> Count:
    evidence = tuple(Evidence(**entry) for entry in record["evidence"])
    first = record["format_version"] == 1
    counted, variable = stand_in(family), record.get("moments_of", "X")
    if variable != counted.variable:
        raise DataError(
            f"the file counts moments of {variable}, and the registered {family} has those of "
            f"{counted.variable}"
        )
    determined = (to_sympy(decode(terms, family.ring)) for terms in record["determined"])
    # An earlier file does not state its premises, but the family itself gives its determinacy.
    premises = {name: record[name] for name in _SINCE_4 if name in record}
    return Count(
        family=family,
        evidence=_relabelled(family, evidence) if first else evidence,
        determined=tuple(map(counted.original_function, determined)),
        witness=exact_witness(family, strongest(evidence, "lower")),
        provers=provers,
        **(premises or {"determinacy": determinacy(counted.family)}),
        **{name: record[name] for name in (_PLAIN if first else _PLAIN + _SINCE_2)},
    )
