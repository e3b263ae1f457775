"""The built-in provers, each with its checker."""

from collections.abc import Iterator
from functools import partial

from momentry.identifiability.checkers import closed_form, decision, lower, membership
from momentry.identifiability.evidence import Evidence, Known, Prover
from momentry.identifiability.provers import decision as deciding
from momentry.identifiability.provers import linear_witness, rank, second_solution
from momentry.identifiability.provers import membership as groebner
from momentry.model.family import Family


def _apply(rule: closed_form.Rule, family: Family, known: Known) -> Iterator[Evidence]:
    if evidence := rule(family):
        yield evidence


def _closed(name: str, rule: closed_form.Rule, cost: float, ideal: bool = False) -> Prover:
    return Prover(name, partial(_apply, rule), partial(closed_form.agrees, rule), cost, ideal=ideal)


PROVERS = (
    Prover("rank", rank.search, lower.rank, cost=0, share=0.4),
    _closed("finite support", closed_form.finite_support, 1, ideal=True),
    _closed("linear recurrence", closed_form.linear_recurrence, 2, ideal=True),
    _closed("rational K′", closed_form.rational_slope, 3, ideal=True),
    _closed("Wronskian", closed_form.wronskian, 4),
    _closed("common kernel", closed_form.common_kernel, 5),
    _closed("sign changes", closed_form.sign_changes, 6),
    Prover("linear witness", linear_witness.search, lower.witness, cost=7),
    Prover("second solution", second_solution.search, lower.witness, cost=8, share=0.35),
    Prover("diagonal", groebner.diagonal, membership.diagonal, cost=20, share=0.1, ideal=True),
    Prover("tilting", groebner.tilting, membership.tilting, cost=21, share=0.1, ideal=True),
    Prover("real decision", deciding.search, decision.check, cost=30, share=0.15),
)
#: These run even when the count is settled, until it has two exact members to show.
WITNESSES = ("linear witness", "second solution")
