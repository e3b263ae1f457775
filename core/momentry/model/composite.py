"""The bookkeeping of a family that is built from others: names, sharing, pins and order."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import sympy

from momentry import limits
from momentry.errors import FamilyError, suggestion
from momentry.model.domains import Domain, Simplex
from momentry.model.family import Family
from momentry.model.labels import Levels
from momentry.model.parameters import Values
from momentry.model.parts import Part


def _place(family: Family, values: Values) -> list[Any]:
    return [
        a.tolist() for a in (family.spread(values) if family.has_spread else [family.pack(values)])
    ]


class Composite(Family):
    """Parameters of part i take the suffix ``_i``, and shared ones take none.

    A subclass names its ``form``, says how to `rebuild` it, and derives its moments from `parts`.
    """

    form: str
    #: Whether equal parts can change places without changing the distribution.
    exchangeable = False
    #: Whether it is a distribution with a generating function near 0 whenever its parts are.
    keeps_premises = False

    def __init__(
        self, families: Sequence[Family], shared: Iterable[str] = (), *, suffixed: bool = True
    ) -> None:
        self.families = tuple(families)
        self.depth: int = 1 + max(getattr(family, "depth", 0) for family in families)
        self.leaves: int = sum(getattr(family, "leaves", 1) for family in families)
        limits.whole_number("the depth of nesting", self.depth, 1, limits.NESTING)
        limits.whole_number(
            f"the number of parts in this {self.form}", self.leaves, 1, limits.PARTS
        )
        self.shared = tuple(sorted(set(shared)))
        for name in self.shared:
            self._check_shared(name)
        self.parts = tuple(
            Part(f, {n: f"{n}_{i}" if suffixed and n not in self.shared else n for n in f.names})
            for i, f in enumerate(families, start=1)
        )
        own = [outer for p in self.parts for n, outer in p.names.items() if n not in self.shared]
        if clash := set(own) & set(self.shared):
            raise FamilyError(f"{self.form}: two parameters would be named {min(clash)!r}")
        self.domains: dict[str, Domain] = {
            part.names[name]: domain
            for part in self.parts
            for name, domain in part.family.domains.items()
        }
        self.simplexes = tuple(
            Simplex(tuple(part.names[name] for name in s.free), part.names[s.rest], s.total)
            for part in self.parts
            for s in part.family.simplexes
        )
        self.ties = sum(family.ties for family in families)
        self.has_moments = all(family.has_moments for family in families)
        self.has_spread = all(family.has_spread for family in families)
        self.offers = frozenset.intersection(*(family.offers for family in families))
        self.derived_formulas = frozenset().union(*(f.derived_formulas for f in families))

    @property
    def polynomial(self) -> bool:
        return self.has_moments and all(family.polynomial for family in self.families)

    @property
    def given_formulas(self) -> frozenset[str]:
        return super().given_formulas.intersection(*(f.given_formulas for f in self.families))

    def _check_shared(self, name: str) -> None:
        domains = {family.domains[name] for family in self.families if name in family.domains}
        if not domains:
            known = (name for family in self.families for name in family.domains)
            raise FamilyError(
                f"{self.form}: no part has a free parameter {name!r} to share; "
                + suggestion(name, known)
            )
        if len(domains) > 1:
            raise FamilyError(f"{self.form}: {name} cannot be shared, as its domains differ")
        if any(name in s.free for family in self.families for s in family.simplexes):
            raise FamilyError(f"{self.form}: {name} cannot be shared, as it is a weight")

    @abstractmethod
    def rebuild(self, families: Sequence[Family], shared: Sequence[str]) -> Family:
        """The same form over other parts."""

    def settings(self) -> list[str]:
        """The form's own keywords, as a specification writes them."""
        return []

    def __repr__(self) -> str:
        if len(set(self.families)) == 1:
            arguments = [repr(self.families[0]), f"k={len(self.families)}"]
        else:
            arguments = list(map(repr, self.families))
        return f"{self.form}({', '.join(arguments + self.sharing() + self.settings())})"

    def sharing(self) -> list[str]:
        """The keyword ``shared``, as a specification writes it, if anything is."""
        names = ", ".join(self.shared)
        return [f"shared={names if len(self.shared) == 1 else f'[{names}]'}"] * bool(names)

    @cached_property
    def identity(self) -> object:
        return type(self), repr(self), tuple(family.identity for family in self.families)

    def __call__(self, /, **settings: object) -> Family:
        """Pin parameters, or repeat the one kind of part ``k`` times."""
        if "k" not in settings or "k" in self.names:
            return super().__call__(**settings)
        k = limits.whole_number("k", settings.pop("k"), 1, limits.PARTS)
        if len(set(self.families)) > 1:
            raise FamilyError(f"k applies to one repeated family, and {self} has different parts")
        return self.rebuild(self.families[:1] * k, self.shared)(**settings)

    def pinned(self, pins: Values) -> Family:
        families = [
            part.family(
                **{name: pins[outer] for name, outer in part.names.items() if outer in pins}
            )
            for part in self.parts
        ]
        return self.rebuild(families, [name for name in self.shared if name not in pins])

    def with_levels(self, levels: Sequence[Levels | None]) -> Family:
        if not self.takes_labels:
            return self
        settled = {family: family.with_levels(levels) for family in set(self.families)}
        return self.rebuild([settled[family] for family in self.families], self.shared)

    @property
    def constraints(self) -> tuple[sympy.Rel, ...]:
        found = (part.expression(c) for part in self.parts for c in part.family.constraints)
        return tuple(dict.fromkeys(found))

    def require_ties(self, values: Values) -> None:
        for part in self.parts if self.ties else ():
            part.family.require_ties(part.values(values))

    def of_shares(self) -> Family | None:
        parts = [shares for family in self.families if (shares := family.of_shares())]
        return self.rebuild(parts, self.shared) if len(parts) == len(self.families) else None

    def limit(self, name: str) -> str | None:
        for part in self.parts:
            for inner, outer in part.names.items():
                if outer == name:
                    return part.family.limit(inner)
        return None

    def labels(self, i: int) -> list[str] | None:
        """The names that move with part i when parts change places; None if it cannot move."""
        names = self.parts[i].names
        return [outer for name, outer in names.items() if name not in self.shared]

    def role(self, i: int) -> object:
        """What part i must have in common with another of its family, to change places with it."""
        return None

    @cached_property
    def _classes(self) -> list[list[tuple[Part, list[str]]]]:
        """Groups of parts that can change places, each with its labels."""
        classes: dict[object, list[tuple[Part, list[str]]]] = {}
        for i, part in enumerate(self.parts):
            if self.exchangeable and (labels := self.labels(i)) is not None:
                classes.setdefault((part.family, self.role(i)), []).append((part, labels))
        return list(classes.values())

    def _movable(self, family: Family) -> bool:
        """Whether a part can be relabelled inside, without moving a name that others use."""
        return not any(name in swap for swap in family.swaps for name in self.shared)

    @property
    def swaps(self) -> tuple[Mapping[str, str], ...]:
        inner = [
            {part.names[a]: part.names[b] for a, b in swap.items()}
            for part in self.parts
            if self._movable(part.family)
            for swap in part.family.swaps
        ]
        outer = [
            dict(zip(a + b, b + a, strict=True))
            for members in self._classes
            for (_, a), (_, b) in pairwise(members)
        ]
        return (*inner, *outer)

    def canonical(self, values: Values) -> dict[str, Any]:
        """Parts of one kind are ordered by mean, then by variance; failing those, by parameters."""
        values = dict(values)
        for part in self.parts:
            if self._movable(part.family):
                inner = part.family.canonical(part.values(values))
                values.update({part.names[name]: value for name, value in inner.items()})
        result = dict(values)
        for members in self._classes:
            keys = [_place(part.family, part.values(values)) for part, _ in members]
            order = sorted(range(len(members)), key=keys.__getitem__)
            for (_, labels), source in zip(members, order, strict=True):
                moved = (values[name] for name in members[source][1])
                result.update(zip(labels, moved, strict=True))
        return result
