"""Finite mixtures: M = Σ weight_i · M_i."""

from collections.abc import Mapping, Sequence
from functools import cached_property, reduce
from itertools import combinations
from operator import add, or_
from typing import Any

import numpy as np
import sympy

import momentry as mt
from momentry.plugin import (
    COMPONENTS,
    Array,
    Component,
    Composite,
    Enclosure,
    Exact,
    Index,
    Simplex,
    Structure,
    Transforms,
    Values,
    as_array,
    component_logpdfs,
    log_complement,
    log_sum_exp,
    log_tails_of,
    rational,
    whole_number,
    written,
)
from momentry_families.forms import arguments

_NOT_WITH_STRUCTURE = "mixture: a structure goes with neither shared nor pinned parameters"


def mixture(
    *families: mt.Family | str,
    k: int | None = None,
    shared: arguments.Shared = (),
    structure: str | None = None,
    **pins: object,
) -> mt.Family:
    """A draw from one of the components, chosen by weight.

    Parameters
    ----------
    *families
        The components; or one family, of which there are ``k``.
    k
        The number of components.
    shared
        The parameters that all components have in common.
    structure
        For Gaussians and t, a restriction on the covariances: one of mclust's codes, such as
        "VVI", or "diagonal" or "spherical".
    **pins
        Values at which parameters are fixed.

    Returns
    -------
    Family

    Examples
    --------
    >>> mixture("poisson", k=2).moment(1)
    rate_1*weight_1 - rate_2*weight_1 + rate_2
    """
    parts = arguments.parts("mixture", families, k, COMPONENTS)
    names = arguments.names(shared)
    if structure is not None:
        if pins.keys() - {"dim"}:
            raise mt.FamilyError(_NOT_WITH_STRUCTURE)
        return _structured(parts, str(structure), names)(**pins)
    # Before the data give the dimension, a parameter may go by its multivariate name.
    if unknown := [name for name in names if all(name not in f.domains for f in parts)]:
        aliases = {new: old for f in set(parts) for old, new in _renaming(f, 2).items()}
        names = [aliases.get(name, name) if name in unknown else name for name in names]
    return Mixture(parts, names, {})(**pins)


def _renaming(family: mt.Family, dim: int) -> dict[str, str]:
    wide = family.in_dimension(dim)
    return dict(zip(family.names, wide.names, strict=False)) if wide else {}


class Mixture(Composite):
    form = "mixture"
    exchangeable = True

    def __init__(
        self, families: Sequence[mt.Family], shared: Sequence[str], fixed: Mapping[str, Any]
    ) -> None:
        count = sum(len(family.components) for family in families)
        whole_number("the number of components", count, 1, COMPONENTS)
        super().__init__(families, shared)
        self.dim = arguments.common_dimension(self.form, families)
        supports = zip(*(family.support for family in families), strict=True)
        self.support = tuple(reduce(or_, column) for column in supports)
        self.weights = [f"weight_{i}" for i in range(1, len(families) + 1)]
        if clash := set(self.weights) & set(self.domains):
            raise mt.FamilyError(f"mixture: a component's parameter would be named {min(clash)!r}")
        self.fixed = {name: fixed[name] for name in self.weights if name in fixed}
        total = rational(1) - sum(self.fixed.values())
        open_weights = [name for name in self.weights if name not in fixed]
        if total < 0 or bool(total) != bool(open_weights):
            raise mt.FamilyError(
                f"mixture: the pinned weights sum to {written(1 - total)}, which must be "
                + ("less than 1" if open_weights else "1")
            )
        if open_weights:
            *free, rest = open_weights
            self.domains = dict.fromkeys(free, mt.unit_interval) | self.domains
            self.simplexes = (Simplex(tuple(free), rest, total), *self.simplexes)

    def rebuild(self, families: Sequence[mt.Family], shared: Sequence[str]) -> mt.Family:
        return Mixture(families, shared, self.fixed)

    def settings(self) -> list[str]:
        return [f"{name}={written(value)}" for name, value in self.fixed.items()]

    def pinned(self, pins: Values) -> mt.Family:
        if weights := {name: pins[name] for name in self.weights if name in pins}:
            others = {name: value for name, value in pins.items() if name not in weights}
            return Mixture(self.families, self.shared, self.fixed | weights)(**others)
        return super().pinned(pins)

    def in_dimension(self, dim: int) -> mt.Family | None:
        families = [wide for family in self.families if (wide := family.in_dimension(dim))]
        if len(families) < len(self.families):
            return None
        renamed = {old: new for f in set(self.families) for old, new in _renaming(f, dim).items()}
        return self.rebuild(families, [renamed[name] for name in self.shared])

    def _term(self, i: int) -> Component:
        name = self.weights[i]
        if name in self.fixed:
            return Component(self.parts[i], (), self.fixed[name])
        if len(self.fixed) == len(self.weights) - 1:
            return Component(self.parts[i], (), self.simplexes[0].total)
        return Component(self.parts[i], (name,))

    @cached_property
    def _terms(self) -> list[Component]:
        return [self._term(i) for i in range(len(self.parts))]

    def labels(self, i: int) -> list[str] | None:
        return [*self._terms[i].weights, *(super().labels(i) or [])]

    def role(self, i: int) -> object:
        """A free weight moves with its component, and a pinned one must be the other's too."""
        term = self._terms[i]
        return None if term.weights else term.share

    @cached_property
    def components(self) -> tuple[Component, ...]:
        return tuple(
            Component(leaf.part, term.weights + leaf.weights, term.share * leaf.share)
            for term in self._terms
            for leaf in (inner.within(term.part) for inner in term.part.family.components)
        )

    @cached_property
    def underlying(self) -> tuple[mt.Family, Transforms] | None:
        found = [own for family in self.families if (own := family.underlying)]
        if len(found) < len(self.families) or len({transforms for _, transforms in found}) > 1:
            return None
        return self.rebuild([base for base, _ in found], self.shared), found[0][1]

    def derive_moment(self, index: Index) -> Exact:
        terms = (
            self.exact_weight(term) * term.part.moment(index, self.ring) for term in self._terms
        )
        return sum(terms, self.ring.constant(0))

    def cgf(self, t: sympy.Symbol) -> sympy.Expr | None:
        terms = []
        for term in self._terms:
            if (cgf := term.part.family.cgf(t)) is None:
                return None
            weight = self.weight_expression(term)
            terms.append(weight * sympy.exp(term.part.expression(cgf)))
        return sympy.log(sympy.Add(*terms))

    def radius_bound(self, values: Values) -> float | None:
        """Within this distance no weight reaches 0, and no two components can change places.

        It is Belkin and Sinha's Proposition 3.3, which holds as a bound and not as an equality.
        """
        kind, *others = {component.part.family for component in self.components}
        if others or not kind.independent or len(self.components) > len(self.parts):
            return None
        members = [kind.pack(part.values(values)) for part in self.parts]
        halves = (float(np.linalg.norm(a - b)) / 2 for a, b in combinations(members, 2))
        return min([*halves, *(float(term.weight(values)) for term in self._terms)])

    def spread(self, values: Values) -> tuple[Array, Array]:
        weights = [np.asarray(term.weight(values))[..., None] for term in self._terms]
        spreads = [part.family.spread(part.values(values)) for part in self.parts]
        pairs = list(zip(weights, spreads, strict=True))
        mean = sum(w * m for w, (m, _) in pairs)
        return np.asarray(mean), np.asarray(sum(w * (v + (m - mean) ** 2) for w, (m, v) in pairs))

    def ends(self, values: Values) -> tuple[Any, Any]:
        lows, highs = zip(*(p.family.ends(p.values(values)) for p in self.parts), strict=True)
        return reduce(np.minimum, lows), reduce(np.maximum, highs)

    def logpdf(self, x: Array, values: Values) -> Array:
        return log_sum_exp(component_logpdfs(self, x, values))

    def cdf(self, x: Array, values: Values) -> Array:
        terms = (
            t.weight(values) * t.part.family.cdf(x, t.part.values(values)) for t in self._terms
        )
        return as_array(sum(terms))

    def log_tails(self, x: Array, values: Values) -> tuple[Array, Array] | None:
        if self.dim > 1 or "cdf" not in self.offers:
            return None
        found = (log_tails_of(part.family, x, part.values(values)) for part in self.parts)
        with np.errstate(divide="ignore"):
            weights = [np.log(np.maximum(term.weight(values), 0)) for term in self._terms]
        below, above = (
            log_sum_exp(np.stack(np.broadcast_arrays(*map(add, weights, tails))))
            for tails in zip(*found, strict=True)
        )
        # Near 1, a sum has lost the digits that the other tail still holds.
        lower = below < above
        return np.where(lower, below, log_complement(above)), np.where(
            lower, log_complement(below), above
        )

    def sample(self, rng: np.random.Generator, n: int, values: Values) -> Array:
        weights = np.array([term.weight(values) for term in self._terms])
        counts = rng.multinomial(n, weights / weights.sum())
        draws = [
            part.family.sample(rng, int(count), part.values(values))
            for part, count in zip(self.parts, counts, strict=True)
        ]
        return np.concatenate(draws)[rng.permutation(n)]


def _structured(parts: Sequence[mt.Family], name: str, shared: Sequence[str]) -> mt.Family:
    kind, *others = set(parts)
    wide = kind if kind.dim > 1 else kind.in_dimension(2)
    elliptical = None if others or wide is None else wide.elliptical
    on_line = {"E": "tied", "V": "full"}.get(name.upper())
    if elliptical is None:
        raise mt.FamilyError(
            "mixture: a structure is for components that are all Gaussian or all t, with no "
            "location or spread pinned"
        )
    if set(shared) - {elliptical.extra}:
        raise mt.FamilyError(_NOT_WITH_STRUCTURE)
    structure = elliptical.structure(on_line or name)
    if on_line:
        return mixture(*parts, shared=[*shared, *[elliptical.scatter] * (on_line == "tied")])
    return StructuredMixture(parts, structure, shared)


class StructuredMixture(Mixture):
    """Each component keeps its full covariance, and equations tie their entries.

    In one column only the volume is left: the variance is shared, or it is not.
    """

    def __init__(
        self, families: Sequence[mt.Family], structure: Structure, shared: Sequence[str]
    ) -> None:
        kind, k, self._restriction = families[0], len(families), structure
        tied = kind.dim == 1 and structure.size(2, 1) == 1
        self._extras = tuple(shared)
        super().__init__(families, [*shared, *kind.names[-1:] * tied], {})
        if self.dim > 1:
            self.structure = structure
            self.ties = k * self.dim * (self.dim + 1) // 2 - structure.size(k, self.dim)

    def sharing(self) -> list[str]:
        return [*(f"shared={name}" for name in self._extras), f"structure={self._restriction.code}"]

    def rebuild(self, families: Sequence[mt.Family], shared: Sequence[str]) -> mt.Family:
        return StructuredMixture(families, self._restriction, self._extras)

    def pinned(self, pins: Values) -> mt.Family:
        raise mt.FamilyError(_NOT_WITH_STRUCTURE)

    @property
    def enclosure(self) -> Enclosure | None:
        if not self.has_moments:
            return None
        line = self.families[0].in_dimension(1)
        assert line is not None
        own, k = self._restriction.on_an_axis(), len(self.families)
        inner = line(**{line.names[1]: 1}) if own == "fixed" else line
        # A second component adds no parameter only where all have one and the same covariance.
        equal = self._restriction.size(2, self.dim) == self._restriction.size(1, self.dim)
        return Enclosure(
            inner=mixture(inner, k=k, shared=line.names[1:] * (own == "shared")),
            outer=mixture(line, k=k, shared=line.names[1:] * equal),
        )

    @cached_property
    def untied(self) -> tuple[Sequence[sympy.Symbol], Sequence[sympy.Expr]] | None:
        free = sympy.symbols(f"u:{self.size - self.ties}")
        symbols, elliptical = iter(free), self.families[0].elliptical
        matrices = self._restriction.covariances(len(self.parts), self.dim, symbols)
        if matrices is None or elliptical is None:
            return None
        tied: dict[str, sympy.Expr] = {}
        for part, matrix in zip(self.parts, matrices, strict=True):
            name = part.names[elliptical.scatter]
            entries = self.domains[name].pack(np.array(matrix, dtype=object))
            tied |= dict(zip(self.domains[name].entries(name), entries, strict=True))
        return free, [tied[name] if name in tied else next(symbols) for name in self.entry_names]

    def require_ties(self, values: Values) -> None:
        name = self.families[0].names[-1]
        covariances = np.array([part.values(values)[name] for part in self.parts])
        if self.ties and not self._restriction.holds(covariances):
            raise mt.FamilyError(
                f"{self}: the covariances do not have the structure {self._restriction.code}"
            )
