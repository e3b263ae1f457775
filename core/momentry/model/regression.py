"""A family whose parameters depend on covariates, as a family of the coefficients.

A linked parameter is linear in its terms on the scale that its domain gives it: itself, its
logarithm or its logit. Linked weights are so in their log-ratios to the last. Such a family has a
mixture's structure, so the general likelihood takes it as it takes any other: each leaf is a
regression of its own, and a linked weight is one more factor of its component. The probabilities of
labels are linked through their log-ratios too, which are then the parameters of the leaf.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, reduce
from itertools import compress
from typing import Any, NoReturn, cast

import numpy as np
from scipy.special import softmax

from momentry.errors import DataError, FamilyError
from momentry.model.coordinates import coordinates_of
from momentry.model.covariates import INTERCEPT, Covariate, Link
from momentry.model.domains import Domain, Interval, Probabilities, Simplex, reals
from momentry.model.family import Family
from momentry.model.parameters import Values
from momentry.model.parts import Component, Part
from momentry.model.smoothness import corners_of_leaf
from momentry.model.support import Support
from momentry.numeric.ndarrays import Array
from momentry.wording import listed

#: From a link to its terms in each row, of shape (..., terms, rows).
Design = Callable[[Link], Array]

#: A row's logit stops where 1 − p still has a few digits, and a logarithm before squares overflow.
_LOGIT_LIMIT, _LOG_LIMIT = 30.0, 300.0


class Regression(Family):
    """``links`` says on which of the ``covariates`` each parameter of ``base`` depends.

    Weights that sum to a total are linked together or not at all.
    """

    has_moments = False

    def __init__(
        self, base: Family, covariates: Sequence[Covariate], links: Mapping[str, Link]
    ) -> None:
        self.base, self.covariates = base, tuple(covariates)
        #: The base, with a number for each parameter that can be linked.
        self.scalars = scalars = _LogRatios(base) if is_one_choice(base) else base
        self.links = {name: links[name] for name in scalars.domains if name in links}
        self.dim, self.support, self.derived_formulas = (
            base.dim,
            base.support,
            base.derived_formulas,
        )
        is_numeric = base.dim == 1 and not base.takes_labels
        self.offers = base.offers if is_numeric else base.offers - {"sample", "cdf"}
        #: For each linked parameter, the names of its intercept and its slopes.
        self.coefficients = {
            name: tuple(f"{name}: {term}" for term in self.terms(link))
            for name, link in self.links.items()
        }
        self.domains: dict[str, Domain] = {}
        for name, domain in scalars.domains.items():
            own = self.coefficients.get(name)
            self.domains |= dict.fromkeys(own, reals) if own else {name: domain}
        self.linked_weights = [s for s in base.simplexes if s.free and s.free[0] in self.links]
        self.simplexes = tuple(s for s in base.simplexes if s not in self.linked_weights)
        if self._is_leaf and base.dim == 1:
            self.corners, self.edges = (
                self.standing_for(list(compress(base.entry_names, marks)))
                for marks in corners_of_leaf(base)
            )

    def terms(self, link: Link) -> list[str]:
        return [INTERCEPT, *(term for j in link for term in self.covariates[j].terms)]

    def span_of(self, name: str) -> slice:
        """Where a linked parameter's intercept and slopes lie in a packed vector."""
        start = self.slices[self.coefficients[name][0]].start
        return slice(start, start + len(self.coefficients[name]))

    def standing_for(self, names: Sequence[str]) -> tuple[str, ...]:
        """The parameters that take the place of these, which are the base's."""
        return tuple(own for name in names for own in self.coefficients.get(name, [name]))

    @cached_property
    def covariate_of(self) -> dict[str, str]:
        """For each slope, the name of its covariate."""
        return {
            f"{name}: {term}": self.covariates[j].name
            for name, link in self.links.items()
            for j in link
            for term in self.covariates[j].terms
        }

    @cached_property
    def depends_on(self) -> dict[str, tuple[str, ...]]:
        """For each parameter that has some, the names of its covariates."""
        links = self.links.items()
        if self.scalars is not self.base:
            links = dict(zip(self.base.names, self.links.values(), strict=False)).items()
        return {name: tuple(self.covariates[j].name for j in link) for name, link in links if link}

    def _described(self, base: str) -> str:
        alike: dict[tuple[str, ...], list[str]] = {}
        for name, covariates in self.depends_on.items():
            alike.setdefault(covariates, []).append(name)
        clauses = (f"{listed(names)} depending on {listed(own)}" for own, names in alike.items())
        return f"{base} with {', and '.join(clauses)}"

    def __repr__(self) -> str:
        return self._described(repr(self.base))

    @cached_property
    def brief(self) -> str:
        return self._described(self.base.brief)

    @cached_property
    def identity(self) -> object:
        return self.base.identity, self.covariates, tuple(self.links.items())

    @property
    def unlinked(self) -> Family:
        return self.base

    def limit(self, name: str) -> str | None:
        return self.base.limit(name)

    # From coefficients to each row's parameters

    def predictors(self, values: Values, design: Design) -> dict[str, Array]:
        """The linear predictors. The values broadcast against a last axis of rows, as these do."""
        found = {}
        for name, names in self.coefficients.items():
            own = np.broadcast_arrays(*(np.atleast_1d(values[n]) for n in names))
            coefficients, terms = np.concatenate(own, axis=-1), design(self.links[name])
            if terms.ndim == 2:
                found[name] = coefficients @ terms
            else:
                found[name] = (coefficients[..., None, :] @ terms)[..., 0, :]
        return found

    def in_rows(self, values: Values, design: Design) -> dict[str, Any]:
        """The base's parameters."""
        predictors, found = self.predictors(values, design), dict[str, Any]()
        if self.scalars is not self.base:
            logs = np.stack(np.broadcast_arrays(*predictors.values(), 0.0), axis=-1)
            return {self.base.names[0]: softmax(logs, axis=-1)}
        for simplex in self.linked_weights:
            ratios = [predictors.pop(name) for name in simplex.free]
            rest = np.log(float(simplex.total)) - reduce(np.logaddexp, ratios, np.zeros(1))
            shares = (np.exp(ratio + rest) for ratio in (*ratios, 0))
            found |= zip((*simplex.free, simplex.rest), shares, strict=True)
        for name, predictor in predictors.items():
            domain = self.base.domains[name]
            assert isinstance(domain, Interval)
            limit = _LOGIT_LIMIT if domain.high - domain.low < np.inf else _LOG_LIMIT
            found[name] = (
                predictor if domain.unbounded else domain.constrain(predictor.clip(-limit, limit))
            )
        return {name: found[name] if name in found else values[name] for name in self.base.names}

    def intercepts(self, values: Values) -> dict[str, Any]:
        """The one member of the base at which every other term is 0."""
        found = self.in_rows(values, lambda link: np.eye(len(self.terms(link)), 1))
        return {name: own if name in self.names else own[0] for name, own in found.items()}

    def without_slopes(self, member: Values) -> dict[str, Any]:
        """The values that give this member of the base in every row."""
        if self.scalars is not self.base:
            member = self.scalars.unpack(coordinates_of(self.base).of(self.base.pack(member)))
        intercepts = {
            name: self.scalars.domains[name].release(np.asarray(member[name]))
            for name in self.links
        }
        for simplex in self.linked_weights:
            *logs, rest = np.log(
                np.maximum([member[n] for n in (*simplex.free, simplex.rest)], 1e-13)
            )
            intercepts |= zip(simplex.free, logs - rest, strict=True)
        found = dict.fromkeys(self.names, 0.0) | {n: member[n] for n in self.names if n in member}
        return found | {self.coefficients[name][0]: own for name, own in intercepts.items()}

    # Structure

    @property
    def _is_leaf(self) -> bool:
        return self.base.components[0].part.family is self.base

    def _of_part(self, part: Part) -> Part:
        """The part with its own links. One with constraints needs none to be tested in each row."""
        links = {inner: self.links[n] for inner, n in part.names.items() if n in self.links}
        if not (links or (part.family.constraints and self.dim == 1)):
            return part
        leaf = Regression(part.family, self.covariates, links)
        inner, outer = (
            leaf.standing_for(list(part.names)),
            self.standing_for([*part.names.values()]),
        )
        return Part(leaf, dict(zip(inner, outer, strict=True)))

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        """The components without their weights."""
        if self.scalars is not self.base:
            return (Regression(self.scalars, self.covariates, self.links).itself,)
        if self._is_leaf:
            return (self.itself,)
        return tuple(self._of_part(component.part) for component in self.base.components)

    @cached_property
    def components(self) -> tuple[Component, ...]:
        found = []
        for component, part in zip(self.base.components, self.parts, strict=True):
            shares, weights = [], list(component.weights)
            for simplex in self.linked_weights:
                for name in {*simplex.free, simplex.rest}.intersection(weights):
                    shares.append(Regression(_Share(simplex, name), self.covariates, self.links))
                    weights.remove(name)
            if shares:
                names = {name: name for share in shares for name in share.names}
                part = Part(_Weighted(part.family, shares), {**part.names, **names})
            found.append(Component(part, tuple(weights), component.share))
        return tuple(found)

    # It is no one distribution

    def refuse(self, *_: object) -> NoReturn:
        """For whatever needs moments, a density or draws."""
        raise FamilyError(
            f"{self.brief} has covariates, so it is no one distribution: it has no quantiles or "
            "moments, and no count, variety or guarantee. Take its member for some values of the "
            "covariates, with at(...) (--at)"
        )

    derive_moment = spread = logpdf = log_tails = cdf = sample = to_scipy = refuse  # type: ignore[assignment]


class _Share(Family):
    """One weight as a factor with no column, whose parameters are the log-ratios."""

    dim, support, has_moments = 0, tuple[Support, ...](), False

    def __init__(self, simplex: Simplex, name: str) -> None:
        self._simplex, self._name = simplex, name
        self.domains = dict.fromkeys(simplex.free, reals)

    def __repr__(self) -> str:
        return f"{self._name} of {self._simplex}"

    def logpdf(self, x: Array, values: Values) -> Array:
        rest = np.log(float(self._simplex.total)) - reduce(np.logaddexp, values.values(), 0.0)
        return values.get(self._name, 0.0) + rest  # type: ignore[no-any-return]


class _LogRatios(Family):
    """A choice among labels, whose parameters are the log-ratio of each to the last."""

    has_moments, offers, corners = False, frozenset({"logpdf"}), ()

    def __init__(self, choice: Family) -> None:
        levels, self.support = choice.support[0].levels, choice.support
        assert levels
        self._choice, self._points = choice, levels.points
        self.domains = {f"{choice.names[0]}[{label}]": reals for label in levels.labels[:-1]}

    def __repr__(self) -> str:
        return f"{self._choice} in log-ratios"

    def logpdf(self, x: Array, values: Values) -> Array:
        own = sum(values[n] * (x == at) for n, at in zip(self.names, self._points, strict=False))
        return cast(Array, own - reduce(np.logaddexp, values.values(), 0.0))


def is_one_choice(family: Family) -> bool:
    """Whether it takes one column of labels, and its one parameter holds their probabilities."""
    levels = family.support[0].levels if family.dim == len(family.names) == 1 else None
    return bool(levels and [*family.domains.values()] == [Probabilities(len(levels.labels))])


class _Weighted(Family):
    """A component, with its linked weights as further factors."""

    has_moments = False

    def __init__(self, component: Family, shares: Sequence[Family]) -> None:
        self._all = (component, *shares)
        self.dim, self.support = component.dim, component.support
        self.domains = {name: d for own in self._all for name, d in own.domains.items()}

    def __repr__(self) -> str:
        return " times ".join(map(repr, self._all))

    @cached_property
    def identity(self) -> object:
        return tuple(own.identity for own in self._all)

    @cached_property
    def factors(self) -> tuple[Part, ...]:
        return tuple(factor for own in self._all for factor in own.factors)


def covariates_in(family: Family) -> tuple[Covariate, ...]:
    return family.covariates if isinstance(family, Regression) else ()


def regression(
    base: Family, covariates: Sequence[Covariate], wanted: Mapping[str, Sequence[str]]
) -> Family:
    """From parameters as a user names them, each with the names of its covariates."""
    positions, links = {own.name: j for j, own in enumerate(covariates)}, dict[str, Link]()
    for given, names in wanted.items():
        for name in _meant(base, given) if names else ():
            own = (positions[covariate] for covariate in names)
            links[name] = tuple(dict.fromkeys([*links.get(name, ()), *own]))
    if not links:
        return base
    base.require_untied("a fit with covariates")
    for simplex in base.simplexes:
        if links.keys() & simplex.free:
            links = dict.fromkeys(simplex.free, ()) | links
    found = Regression(base, covariates, links)
    for names in found.coefficients.values():
        if len(set(names)) < len(names):
            raise DataError(
                f"two coefficients would be {max(names, key=names.count)!r}; rename one"
            )
    return found


def _meant(base: Family, given: str) -> list[str]:
    """The free parameters that a name stands for, if they can all be linked."""
    # Of two weights, either stands for their ratio.
    pairs = {s.rest: s.free[0] for s in base.simplexes if len(s.free) == 1}
    names = base.meant_by(pairs.get(given, given), list(base.domains), "to depend on covariates")
    if is_one_choice(base):
        if not base.size:
            raise DataError(f"every row has the one label of {base.brief}, so no covariate matters")
        return list(_LogRatios(base).names)
    mixing = {name for component in base.components for name in component.weights}
    inner = {name for simplex in base.simplexes for name in simplex.free} - mixing
    for name in names:
        domain, obstacle = base.domains[name], None
        if name not in mixing and base.dim > 1:
            obstacle = (
                f"it takes {base.dim} columns, where only a mixture's weights can. If one column "
                "is meant, choose it with columns= (--column)"
            )
        elif not isinstance(domain, Interval) or domain.whole:
            obstacle = f"it is {domain}, and so is linear on no scale"
            if isinstance(domain, Probabilities):
                obstacle = "the probabilities of labels can only in a family of one component"
        elif name in inner:
            obstacle = "it is a weight inside a component, and not one between components"
        if obstacle:
            raise FamilyError(f"in {base.brief}, {name} cannot depend on covariates: {obstacle}")
    return names
