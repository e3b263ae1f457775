"""Covariates as a condition of the rows: the one place where coefficients meet a likelihood.

Each row's log-likelihood is differentiated in that row's own parameters. The chain rule takes those
derivatives to the linear predictors, and products with the terms take them to the coefficients:
Xᵀg and XᵀWX. No coefficient is carried through a family's formulas.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Self

import numpy as np

from momentry.data.samples.conditions import Condition
from momentry.data.samples.sample import Scorer, Scorers
from momentry.model.coordinates import coordinates_of
from momentry.model.covariates import Covariate, Link, terms_of
from momentry.model.density.density import Density, density_of
from momentry.model.distribution import Distribution, plain
from momentry.model.family import Family
from momentry.model.numeric_formulas import Derivatives
from momentry.model.parameters import Values
from momentry.model.regression import Design, Regression, regression
from momentry.numeric.ndarrays import Array


@dataclass(frozen=True, eq=False)
class Basis:
    """Working terms for one link: ``matrix`` times its own, less their ``centre``."""

    centre: Array
    matrix: Array


@dataclass(frozen=True, eq=False)
class Covariates(Condition):
    """``wanted`` names parameters as the user did, each with the names of its covariates."""

    argument, power = "covariates", 0

    covariates: tuple[Covariate, ...]
    wanted: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    #: In working units, the coefficients are those of these terms.
    bases: Mapping[Link, Basis] = field(default_factory=dict)

    @property
    def width(self) -> int:
        return len(self.covariates)

    @property
    def names(self) -> list[str | None]:
        """Of its columns that hold numbers."""
        return [None if own.labels else own.name for own in self.covariates]

    def bound(self, family: Family, own: Array, frequencies: Array) -> tuple[Family, Self]:
        if isinstance(family, Regression):
            return family, self
        return regression(family, self.covariates, self.wanted), self

    def design(self, own: Array) -> Design:
        """For rows with these values of the covariates."""

        @cache
        def terms(link: Link) -> Array:
            found = terms_of(self.covariates, link, own)
            if (basis := self.bases.get(link)) is None:
                return found
            found -= basis.centre[:, None]
            return basis.matrix @ found

        return terms

    def member(self, member: Distribution, own: Array) -> Distribution:
        if not isinstance(family := member.family, Regression):
            return member
        return Distribution(family.base, family.in_rows(member.params, self.design(own)))

    def scorers(self, unlinked: Scorers, own: Array, formula: str) -> Scorers:
        def scorer(density: Density) -> Scorer:
            if not isinstance(leaf := density.family, Regression):
                return unlinked(density)
            base = density_of(leaf.base)
            # A weight is a factor with no column, so it is the same however a row was seen.
            logs = unlinked(base).logs if leaf.dim else partial(leaf.base.logpdf, own)
            linked = _Linked(leaf, self.design(own), logs, formula)
            return Scorer(linked.logs, None, linked.derivatives)

        return scorer


def member_at(own: Array, coefficients: Distribution) -> Distribution:
    """The base's member for one row's covariates."""
    family = coefficients.family
    assert isinstance(family, Regression)
    found = Covariates(family.covariates).member(coefficients, own[None]).params
    values = {n: x if n in family.names else np.asarray(x)[0] for n, x in found.items()}
    return Distribution(family.base, plain(values), coefficients.columns)


@dataclass(frozen=True, eq=False)
class _Linked:
    """One leaf on some records, whose log-likelihoods are ``of_base`` of each row's parameters."""

    leaf: Regression
    design: Design
    of_base: Callable[[Values], Array]
    formula: str

    def _checked(self, logs: Array, own: Values) -> Array:
        if not (base := self.leaf.base).constraints:
            return logs
        return np.where(coordinates_of(base).valid(base.pack(own)), logs, np.nan)

    def logs(self, values: Values) -> Array:
        own = self.leaf.in_rows(values, self.design)
        return self._checked(self.of_base(own), own)

    def derivatives(self, values: Values) -> Derivatives:
        leaf, own = self.leaf, self.leaf.in_rows(values, self.design)
        value, slopes, bends = density_of(leaf.base).by_row(self.formula, self.of_base, own)
        coordinates = coordinates_of(leaf.base)
        for i, name in enumerate(leaf.base.entry_names):
            if name in leaf.links and not coordinates.linear[i]:
                first, second = coordinates.slopes_along(i, own[name])
                for pair in bends:
                    for _ in range(pair.count(i)):
                        bends[pair] = bends[pair] * first
                bends[i, i] = bends.get((i, i), 0) + slopes[i] * second
                slopes[i] = slopes[i] * first
        terms = [self.design(leaf.links.get(name, ())) for name in leaf.base.entry_names]
        pulled = [
            slope * term
            for slope, own_terms in zip(slopes, terms, strict=True)
            for term in np.moveaxis(own_terms, -2, 0)
        ]
        return Derivatives(self._checked(value, own), pulled, partial(_pulled_back, bends, terms))


def _pulled_back(
    bends: Mapping[tuple[int, int], Array], terms: list[Array], weights: Array
) -> Array:
    """XᵀWX for each pair of parameters, as one matrix."""
    ends = np.cumsum([0, *(own.shape[-2] for own in terms)])
    total = np.zeros((*weights.shape[:-1], ends[-1], ends[-1]))
    for (i, j), bend in bends.items():
        if not np.isfinite((each := weights * bend).sum()):
            # A row of no mass, or at an end of the support, may have no derivative.
            each = np.where(np.isfinite(each), each, 0)
        if terms[i].shape[-2] > terms[j].shape[-2]:
            i, j = j, i
        block = (terms[i] * each[..., None, :]) @ terms[j].mT
        first, second = slice(*ends[i : i + 2]), slice(*ends[j : j + 2])
        total[..., first, second], total[..., second, first] = block, block.mT
    return total
