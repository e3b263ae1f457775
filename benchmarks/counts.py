"""Moment counts

Reference cases, with `time_limit=30` and without Singular. A count agrees when its value or known
lower bound, `finite` and `identifiable` do, and `verify()` passes. A chain agrees when its index
and redundant orders do, and it is proved.
"""

from functools import partial
from unittest import mock

import numpy as np
import sympy

import momentry as mt
from measuring import ABSENT, processor_time, reference, seconds, table, times
from momentry.algebra import singular

SHARED_VARIANCE = "mixture(gaussian, k=2, shared=variance)"


def counted(case):
    took, count = processor_time(partial(mt.moment_count, case["family"], time_limit=30))
    real = count.value == case["real"] if case["real"] else count.lower >= case["real_at_least"]
    generic = (count.finite, count.identifiable) == (case["finite"], case["identifiable"])
    print(case["family"], count.lower, count.upper, seconds(took), flush=True)
    return took, real and generic and count.verify()


def chained(case):
    took, chain = processor_time(partial(mt.ideal_chain, case["family"], time_limit=30))
    agrees = (chain.index, chain.redundant) == (case["ideal"], case["redundant"])
    return took, agrees and chain.proved


def measured(case):
    def work():
        found = mt.moment_variety(case["family"], case["order"])
        keys = {"dimension", "expected_dimension", "solutions"} & set(case)
        return all(getattr(found, key) == case[key] for key in keys)

    return processor_time(work)


def generic(case):
    return processor_time(lambda: mt.moment_count(case["family"]).generic == case["generic"])


def summary(label, work, cases):
    took, agreed = np.array([work(case) for case in cases]).T
    others = [f"`{case['family']}`" for case, ok in zip(cases, agreed, strict=True) if not ok]
    tally = f"{agreed.sum():.0f}/{len(cases)}" + "".join(f", not {name}" for name in others)
    return label, tally, seconds(np.median(took)), seconds(took.max())


def by_sympy(family, last):
    """The same chain: reduce each difference, and extend the last basis if it is new."""
    primed = {x: sympy.Symbol(f"{x}'") for x in family.parameters}
    basis = None
    for order in range(1, last + 1):
        gap = sympy.expand(family.moment(order) - family.moment(order).xreplace(primed))
        if basis is None or not basis.contains(gap):
            known = [] if basis is None else basis.exprs
            basis = sympy.groebner(
                [*known, gap], *primed, *primed.values(), order="grevlex", domain="QQ"
            )


def beside_sympy():
    family = mt.family(SHARED_VARIANCE)
    ours, chain = processor_time(partial(mt.ideal_chain, family), 3)
    theirs = processor_time(partial(by_sympy, family, chain.index + 1))[0]
    return (
        f"The chain of `{SHARED_VARIANCE}` takes {seconds(ours)} with its proof, "
        f"{times(theirs / ours)} faster than by `sympy.groebner`."
    )


@mock.patch.object(singular, "available", lambda: False)
def measure():
    if (cases := reference("cases/moment_counts.json")) is None:
        return [ABSENT, beside_sympy()]
    varieties = reference("cases/varieties.json")
    rows = [
        summary("`moment_count`", counted, cases),
        summary("`ideal_chain`", chained, [case for case in cases if case["ideal"]]),
        summary("`moment_variety`", measured, varieties["varieties"]),
        summary("`count.generic`", generic, varieties["generic"]),
    ]
    return [table(["Call", "Agree", "Median", "Slowest"], rows), beside_sympy()]
