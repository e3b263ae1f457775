"""The premises of a count: the members are distributions, whose moments exist and determine them.

No finite check shows that a generator is a distribution's, so that is tested, up to twice the order
of each bound. Granted that, the rest follows where the generating function converges near 0.
"""

from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import islice
from typing import Literal

import numpy as np
import sympy

from momentry.algebra.series import converges
from momentry.deadline import Deadline, call
from momentry.errors import FamilyError, OutOfTime
from momentry.identifiability.stand_ins import Substituted
from momentry.identifiability.structure import kinds_of
from momentry.identifiability.validity import can_sample, require_distributions, sample_members
from momentry.model.composite import Composite
from momentry.model.define import Defined
from momentry.model.domains import Interval
from momentry.model.family import Family, Pinned

#: Why the moments exist and determine each member: by a proof, by a declared support, or unknown.
Determinacy = Literal["proved", "declared", "assumed"]
_WEAKEST_FIRST: tuple[Determinacy, ...] = ("assumed", "declared", "proved")

#: Every generator is tested up to the first order in one column, and the second in several.
_FIRST_ORDER, _FIRST_JOINT_ORDER = 6, 2
#: Where every moment is known to exist, the test ends at the first order, for its cost; or at the
#: second if the moments are not polynomials, as they then grow long much sooner.
_LAST_ORDER, _LAST_GENERAL_ORDER = 24, 16
#: A support that moves must be bounded at so many members.
_MEMBERS = 64
#: For each leaf that has passed its test in this process: up to which order, and its determinacy.
_passed: dict[Family, tuple[int, Determinacy]] = {}


@lru_cache(maxsize=256)
def _leaves(family: Family) -> frozenset[Family]:
    """The families whose premises give this one's."""
    if isinstance(family, Composite) and family.keeps_premises:
        parts = set(family.families)
    else:
        parts = {factor.family for kind in kinds_of(family) for factor in kind.factors}
    return frozenset(parts) if parts == {family} else frozenset().union(*map(_leaves, parts))


def _origins(family: Family) -> Iterator[Family]:
    """The leaf in its own parameters, and then what it was before any was pinned."""
    if not isinstance(family, Substituted):
        yield family
    if isinstance(family, Substituted | Pinned):
        yield from _origins(family.base)


def _has_convergent_series(leaf: Family) -> bool:
    t = sympy.Dummy()
    signs = {
        x: sympy.Dummy(nonnegative=True) if domain.contains(0.0) else sympy.Dummy(positive=True)
        for x, domain in zip(leaf.parameters, leaf.entry_domains, strict=True)
        if isinstance(domain, Interval) and domain.low >= 0
    }
    cgfs = leaf.cgfs_on_lines(t)
    return cgfs is not None and all(converges(cgf, t, signs) for cgf in cgfs)


def _has_bounded_support(leaf: Family) -> bool:
    if np.isfinite([support.ends for support in leaf.support]).all():
        return True
    points = list(islice(sample_members(leaf), _MEMBERS)) if leaf.dim == 1 else []
    members = (leaf.unpack(np.array(list(map(float, point)))) for point in points)
    return bool(points) and all(np.isfinite(leaf.ends(member)).all() for member in members)


@lru_cache(maxsize=256)
def _of_leaf(leaf: Family) -> Determinacy:
    origins = list(_origins(leaf))
    # Summing a generator that is given by its order takes longer than many a count.
    by_order = any(isinstance(o, Defined) and not o.has_generating_function for o in origins)
    if by_order and _has_bounded_support(origins[0]):
        return "declared"
    if any(map(_has_convergent_series, origins)):
        return "proved"
    return "declared" if _has_bounded_support(origins[0]) else "assumed"


def determinacy(family: Family) -> Determinacy:
    """Why every moment exists, and the moments determine each member; the weakest leaf's reason."""
    found = (_passed[leaf][1] if leaf in _passed else _of_leaf(leaf) for leaf in _leaves(family))
    return min(found, key=_WEAKEST_FIRST.index)


def require_determinacy(family: Family) -> None:
    """For an answer that takes two members with the same moments to be one distribution."""
    if determinacy(family) == "assumed":
        raise FamilyError(
            f"{family}: the answer would take members with the same moments to be one "
            "distribution, and that is not proved: no closed form shows that the generating "
            "function converges near 0, and no bounded support is declared"
        )


def _require_exact_numbers(family: Family) -> None:
    """A relation between coefficients is lost when they are rounded, and the count changes."""
    for origin in _origins(family):
        if isinstance(origin, Composite):
            for part in set(origin.families):
                _require_exact_numbers(part)
        elif isinstance(origin, Defined) and origin.generator and origin.generator.rounded:
            raise FamilyError(
                f"{origin}: its generator holds the float {min(origin.generator.rounded)!r}, "
                "which is neither a short decimal nor a simple fraction, and a proof needs the "
                "exact number. Write it with sympy, as in sympy.sqrt(2) or sympy.Rational(1, 3)"
            )


def _order_to_test(leaf: Family, bound: int, reason: Determinacy) -> int:
    order = max(2 * bound, _FIRST_ORDER if leaf.dim == 1 else _FIRST_JOINT_ORDER)
    if reason == "assumed":
        return order
    return min(order, _LAST_ORDER if leaf.polynomial else _LAST_GENERAL_ORDER)


def _test(leaves: list[Family], bound: int) -> list[tuple[int, Determinacy]]:
    found = []
    for leaf in leaves:
        reason = determinacy(leaf)
        order = _order_to_test(leaf, bound, reason)
        require_distributions(leaf, order, _passed[leaf][0] if leaf in _passed else 0)
        _require_exact_numbers(leaf)
        found.append((order, reason))
    return found


def require_premises(family: Family, bound: int, deadline: Deadline) -> None:
    """Test what a claim about the moments up to the order ``bound`` rests on.

    It raises `FamilyError` if a premise is false, and `OutOfTime` if the test did not end.
    """
    waiting = [
        leaf
        for leaf in _leaves(family)
        if leaf not in _passed or _passed[leaf][0] < _order_to_test(leaf, bound, _passed[leaf][1])
    ]
    if waiting:
        _passed.update(zip(waiting, call(partial(_test, waiting, bound), deadline), strict=True))


def premises_pass(family: Family, bound: int, deadline: Deadline) -> bool:
    """As `require_premises`, but false where the time runs out."""
    try:
        require_premises(family, bound, deadline)
    except OutOfTime:
        return False
    return True


def tested_order(family: Family, bound: int) -> int:
    """How far `require_premises` tests every leaf's moments; 0 if some leaf's cannot be."""
    return min(
        _order_to_test(leaf, bound, determinacy(leaf)) if can_sample(leaf) else 0
        for leaf in _leaves(family)
    )
