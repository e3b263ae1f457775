"""The family that the provers see: that of the transformed data, in simpler parameters.

A transform of the data and a change of parameters are both one to one. So two members are one
distribution exactly when their stand-ins are, and the count is the stand-in's.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice, product
from typing import Any

import sympy

from momentry.algebra.extended import Exact, Extended, exact, written_out
from momentry.algebra.indices import Index, up_to
from momentry.algebra.polynomials import Polynomial
from momentry.errors import FamilyError
from momentry.identifiability.checkers import lower
from momentry.identifiability.enclosed_moments import has_roots
from momentry.identifiability.evidence import Certificate
from momentry.identifiability.substitutions import (
    Substitution,
    Substitutions,
    candidates,
    in_new,
    in_old,
    is_even,
    sine,
    square,
)
from momentry.model.composite import Composite
from momentry.model.domains import Interval
from momentry.model.family import Family

#: A stand-in must be polynomial up to this order, over the dimension. `exact_moment` still
#: refuses any later moment that is not, and `general_moment` one that is not even rational.
_PROBED_ORDER = 7
#: Changes are suggested by the cumulants up to this order, as later ones may be very long.
_SUGGESTING_ORDER = 4
#: The most combinations of changes that are tried for one leaf.
_MOST_COMBINATIONS = 32


class Substituted(Family):
    """A leaf in new parameters, which keep the old ones' names. It has moments and facts only."""

    def __init__(self, base: Family, substitutions: Substitutions) -> None:
        self.base, self.substitutions = base, substitutions
        self.dim, self.support, self.offers = base.dim, base.support, frozenset()
        self.crossings, self.independent = base.crossings, base.independent
        self.domains = {
            name: substitutions[name].domain if name in substitutions else domain
            for name, domain in base.domains.items()
        }

    def __repr__(self) -> str:
        return repr(self.base)

    @cached_property
    def identity(self) -> object:
        return self.base.identity, tuple(self.substitutions.items())

    @property
    def constraints(self) -> tuple[sympy.Rel, ...]:
        """A parameter that a constraint holds is never changed."""
        return self.base.constraints

    @cached_property
    def polynomial(self) -> bool:
        cumulants = map(self._changed, _first(self, _PROBED_ORDER))
        return not any(isinstance(cumulant, Extended) for cumulant in cumulants)

    @cached_property
    def rational(self) -> bool:
        return all(self._is_rational(self._changed(i)) for i in _first(self, _PROBED_ORDER))

    def _is_rational(self, function: Exact) -> bool:
        """But for constants and the parameters' logarithms."""
        logs = set(map(sympy.log, self.parameters))
        extras = function.extras if isinstance(function, Extended) else ()
        return all(x.is_number or x in logs for x in extras)

    def derive_cumulant(self, index: Index) -> Exact:
        if not self._is_rational(found := self._changed(index)):
            raise FamilyError(
                f"{self} cannot be counted: the change of parameters that simplifies its first "
                f"cumulants leaves the one of order {sum(index)} not even rational"
            )
        return found

    def _changed(self, index: Index) -> Exact:
        own = self.base.general_cumulant(index)
        if not self.substitutions:
            return own
        return exact(in_new(written_out(own), self.substitutions), self.ring)

    def cgf(self, t: sympy.Symbol) -> sympy.Expr | None:
        return self.joint_cgf([t]) if self.dim == 1 else None

    def joint_cgf(self, t: Sequence[sympy.Symbol]) -> sympy.Expr | None:
        cgf = self.base.joint_cgf(t)
        return None if cgf is None else in_new(cgf, self.substitutions)


def _first(family: Family, order: int) -> list[Index]:
    return list(up_to(family.dim, max(2, order // family.dim)))


def _changeable(leaf: Family) -> dict[str, Interval]:
    """The domains of the scalar parameters that no constraint holds."""
    held = sympy.Tuple(*leaf.constraints).free_symbols
    return {
        name: domain
        for name, domain in leaf.domains.items()
        if isinstance(domain, Interval) and sympy.Symbol(name) not in held
    }


def _choices(leaf: Family) -> Iterator[Substitutions]:
    """Changes to try for a leaf's parameters. A deviation becomes a variance where it can."""
    cumulants = list(map(leaf.general_cumulant, _first(leaf, _SUGGESTING_ORDER)))
    options: dict[str, list[Substitution | None]] = {}
    for name, domain in _changeable(leaf).items():
        position = leaf.slices[name].start
        options[name] = candidates(cumulants, position, domain)
        # A closed form may take long to find, so the cumulants are asked first.
        holding = [written_out(c) for c in cumulants if c.degrees()[position] > 0]
        even = holding and all(is_even(cumulant, name) for cumulant in holding)
        if even and (cgf := leaf.cgf(sympy.Dummy())) is not None and is_even(cgf, name):
            options[name].insert(0, square(domain))
    for choice in islice(product(*options.values()), _MOST_COMBINATIONS):
        yield {name: change for name, change in zip(options, choice, strict=True) if change}


def _leaf(leaf: Family, changing: bool) -> tuple[Family, Substitutions]:
    """The leaf as a family of polynomials if some change makes it one; else as it is."""
    plain = len(leaf.components) == len(leaf.factors) == 1 and not (leaf.swaps or leaf.simplexes)
    for choice in () if not plain else _choices(leaf) if changing else [{}]:
        if leaf.polynomial and not choice:
            break
        if (changed := Substituted(leaf, choice)).polynomial:
            return changed, choice
    return _without_roots(leaf) if plain and changing else (leaf, {})


def _without_roots(leaf: Family) -> tuple[Family, Substitutions]:
    """The leaf in parameters that clear its moments of roots, if there are any; else as it is."""
    if not has_roots(leaf, _SUGGESTING_ORDER // leaf.dim):
        return leaf, {}
    cumulants = list(map(leaf.general_cumulant, _first(leaf, _SUGGESTING_ORDER)))
    choice = {
        name: change
        for name, domain in _changeable(leaf).items()
        if (change := sine(cumulants, sympy.Symbol(name), domain))
    }
    changed = Substituted(leaf, choice)
    return (changed, choice) if choice and changed.rational else (leaf, {})


@lru_cache(maxsize=256)
def _substituted(family: Family, changing: bool) -> tuple[Family, Substitutions]:
    """Each leaf replaced. Parts that share a parameter must agree on its change."""
    if not isinstance(family, Composite):
        return _leaf(family, changing)
    found = [_substituted(part.family, changing) for part in family.parts]
    changes: dict[str, Substitution | None] = {}
    for part, (_, own) in zip(family.parts, found, strict=True):
        for inner, outer in part.names.items():
            if changes.setdefault(outer, own.get(inner)) != own.get(inner):
                return _substituted(family, False)
    rebuilt = family.rebuild([changed for changed, _ in found], family.shared)
    return rebuilt, {name: change for name, change in changes.items() if change}


def _variable_name(columns: list[list[str]]) -> str:
    """From the transforms of each column, first to last: "log X", or "(log X1, X2)"."""

    def written(transforms: list[str], name: str) -> str:
        for step, variable in enumerate(transforms):
            name = variable.replace("X", f"({name})" if step else name)
        return name

    if all(column == columns[0] for column in columns):
        return written(columns[0], "X")
    return f"({', '.join(written(own, f'X{j}') for j, own in enumerate(columns, start=1))})"


def _why_no_moments(family: Family) -> str:
    if family.takes_labels and not isinstance(family, Composite):
        return f"{family} takes its levels from data; give them, as in {family}(levels=3)"
    if family.given_totals:
        return (
            f"{family} leaves each row's total open"
            if family.dim > 1
            else f"{family} needs its dim="
        )
    if not isinstance(family, Composite):
        return f"{family} is defined by its density alone, and its moments need not exist"
    for part in family.families:
        if not part.has_moments and not part.underlying:
            return _why_no_moments(part)
    if len(family.families) == 1:
        part = family.families[0]
        return (
            f"{part} has the moments of {with_moments(part)[1]}, which {family.form} does not keep"
        )
    known = {f"{part} by the moments of {with_moments(part)[1]}" for part in family.families}
    return f"no one variable has known moments in this {family.form}, which holds " + " and ".join(
        sorted(known)
    )


def with_moments(family: Family) -> tuple[Family, str]:
    """The family of the variable whose moments are known, and that variable, such as "log X".

    It has the same parameters. `FamilyError` says why there is none.
    """
    if shares := family.of_shares():
        return shares, "X/ΣX"
    current = family
    columns: list[list[str]] = [[] for _ in range(family.dim)]
    while not current.has_moments:
        if current.underlying is None:
            raise FamilyError(f"{family} has no moments to work with: {_why_no_moments(current)}")
        current, transforms = current.underlying
        for column, transform in zip(columns, transforms, strict=True):
            column += [transform.variable] if transform else []
    return current, _variable_name(columns)


@dataclass(frozen=True)
class StandIn:
    """``family`` has the moments of ``variable``, in the parameters that ``substitutions`` give."""

    family: Family
    variable: str
    substitutions: Substitutions

    @property
    def parameters(self) -> dict[str, sympy.Expr]:
        """What each changed parameter stands for, in the original ones."""
        return {name: s.new(sympy.Symbol(name)) for name, s in self.substitutions.items()}

    def members(self, certificate: Certificate) -> tuple[dict[str, Any], dict[str, Any]] | None:
        """The two members of a certificate, if it has them, in the original parameters."""
        if (pair := lower.members(self.family, certificate)) is None:
            return None
        first, second = (
            member | {name: s.old(member[name]) for name, s in self.substitutions.items()}
            for member in pair
        )
        return first, second

    def original_function(self, function: sympy.Expr) -> sympy.Expr:
        return in_old(function, self.substitutions)

    def own_polynomial(self, function: sympy.Expr) -> Polynomial:
        """The inverse of `original_function`; `ValueError` if that is not a polynomial."""
        found = exact(in_new(function, self.substitutions), self.family.ring)
        if isinstance(found, Extended):
            raise ValueError(f"{function} is not a polynomial in the parameters of the proof")
        return found


def stand_in(family: Family) -> StandIn:
    """What is counted in place of a family. One with polynomial moments stands for itself."""
    if family.polynomial:
        return StandIn(family, "X", {})
    bearer, variable = with_moments(family)
    changed, substitutions = _substituted(bearer, True)
    return StandIn(changed, variable, substitutions)


def in_own_parameters(family: Family) -> tuple[Family, str]:
    """As `with_moments`, and as a family of polynomials if it is one with no change."""
    if family.polynomial:
        return family, "X"
    bearer, variable = with_moments(family)
    return _substituted(bearer, False)[0], variable


def polynomial_version(family: Family, purpose: str) -> tuple[Family, str]:
    """As `with_moments`, for a ``purpose`` that needs polynomials in the original parameters."""
    family.require_untied(purpose)
    found, variable = in_own_parameters(family)
    if not found.polynomial:
        raise FamilyError(
            f"{purpose} needs moments that are polynomials in the parameters, with rational "
            f"coefficients. For {family}, those of {variable} are not: they hold a real constant, "
            "a denominator, a logarithm or a root. It can still be counted and fitted"
        )
    return found, variable
