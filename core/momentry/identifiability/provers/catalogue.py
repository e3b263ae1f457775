"""The built-in provers, each with its checker."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from momentry import limits
from momentry.identifiability.checkers import (
    closed_form,
    curve,
    decision,
    densities,
    enumeration,
    lower,
    membership,
    non_polynomial,
    shapes,
)
from momentry.identifiability.evidence import Evidence, Known, Prover
from momentry.identifiability.provers import decision as deciding
from momentry.identifiability.provers import (
    grid_witness,
    linear_witness,
    non_polynomial_search,
    rank,
    second_solution,
    shape_search,
    transport,
)
from momentry.identifiability.provers import membership as groebner
from momentry.model.family import Family


def _apply(rule: closed_form.Rule, family: Family, known: Known) -> Iterator[Evidence]:
    if evidence := rule(family):
        yield evidence


def _closed(name: str, rule: closed_form.Rule, cost: float, ideal: bool = False) -> Prover:
    return Prover(name, partial(_apply, rule), partial(closed_form.agrees, rule), cost, ideal=ideal)


def _curve(family: Family, known: Known) -> Iterator[Evidence]:
    evidence = curve.claim(family)
    if evidence and evidence.order <= (known.upper or evidence.order):
        yield evidence


def _enumerated(family: Family, known: Known) -> Iterator[Evidence]:
    last = min(known.lower + _FURTHER_ORDERS, (known.upper or limits.ORDER) - 1)
    found = (enumeration.claim(family, order) for order in range(known.lower, last + 1))
    yield from islice(filter(None, found), 1)


#: Members are compared up to so far past the lower bound.
_FURTHER_ORDERS = 6
_RECURRENCE = _closed("linear recurrence", closed_form.linear_recurrence, 2, ideal=True)
_SLOPE = _closed("rational K′", closed_form.rational_slope, 3, ideal=True)
_WRONSKIAN = _closed("Wronskian", closed_form.wronskian, 4)
_DENSITIES = _closed(densities.METHOD, densities.derived_sign_changes, 6.5)
_SECOND = Prover("second solution", second_solution.search, lower.witness, cost=8, share=0.35)
#: These assume nothing of the moments that they are given, so they can run on any form of them.
_FORMAL = (_RECURRENCE, _SLOPE, _WRONSKIAN, _DENSITIES, _SECOND)

#: For moments that are rational in the parameters, or hold constants or logarithms.
_NON_POLYNOMIAL = (
    Prover(non_polynomial.RANK, non_polynomial_search.rank, non_polynomial.rank, 0, share=0.4),
    _closed(non_polynomial.MIXING, non_polynomial.mixing_measure, 2),
    Prover(non_polynomial.INJECTIVITY, non_polynomial_search.injectivity, non_polynomial.injective),
    Prover(non_polynomial.WITNESS, non_polynomial_search.witness, non_polynomial.witness, 11, 0.1),
    Prover(
        non_polynomial.SOLUTION, non_polynomial_search.solution, non_polynomial.solution, 12, 0.5
    ),
)


def _by_shape(name: str, cost: float, share: float = 0.15) -> Prover:
    return Prover(name, shape_search.in_one_column(name), shapes.check, cost, share, moments="any")


#: These find formulas in K, which a standalone rule checks.
_BY_SHAPE = (
    Prover("two classes", shape_search.two_classes, shapes.check, 1.5, moments="any"),
    _by_shape("atoms", 5.5),
    _by_shape("Fuchs", 7.25),
    _by_shape("rescaled Wronskian", 7.3),
    _by_shape("distribution functions", 7.3),
    _by_shape("differential system", 7.35),
    Prover(shapes.LINES, shape_search.on_lines, shapes.check, 7.4, 0.3, moments="any"),
    # Its share leaves time for the lower bound, should a busy machine not let it finish.
    _by_shape("linear factors", 7.45, share=0.55),
)

PROVERS = (
    Prover("tangent rank", rank.by_tangents, lower.tangent_rank, cost=-1),
    Prover("rank", rank.search, lower.rank, cost=0, share=0.4),
    replace(_closed("finite support", closed_form.finite_support, 1, ideal=True), moments="any"),
    _RECURRENCE,
    _SLOPE,
    _WRONSKIAN,
    _closed("common kernel", closed_form.common_kernel, 5),
    replace(_closed("sign changes", closed_form.sign_changes, 6), moments="any"),
    _DENSITIES,
    Prover("linear witness", linear_witness.search, lower.witness, cost=7),
    Prover("curve", _curve, curve.check, cost=7.2, share=0.4),
    Prover(
        transport.METHOD,
        partial(transport.search, _FORMAL),
        partial(transport.check, _FORMAL),
        cost=7.5,
        share=0.35,
    ),
    _SECOND,
    Prover("grid witness", grid_witness.search, lower.witness, cost=7.1, share=0.1),
    Prover("diagonal", groebner.diagonal, membership.diagonal, cost=20, share=0.1, ideal=True),
    Prover("tilting", groebner.tilting, membership.tilting, cost=21, share=0.1, ideal=True),
    Prover("injectivity", deciding.injectivity, decision.injective, cost=25, share=0.15),
    Prover("real decision", deciding.search, decision.check, cost=30, share=0.15),
    Prover(enumeration.METHOD, _enumerated, enumeration.check, cost=35, share=0.85),
    Prover("long search", second_solution.long_search, lower.witness, cost=40, share=0.3),
    *_BY_SHAPE,
    *(replace(prover, moments="other") for prover in _NON_POLYNOMIAL),
)
#: These run even when the count is settled, until it has two exact members to show.
WITNESSES = ("linear witness", "second solution", non_polynomial.WITNESS)
#: These run even when it is settled, if its upper bound is cited.
UNCITED = ("curve",)
#: These can only raise the lower bound, and get the time that the other claims leave.
LAST = ("long search",)
