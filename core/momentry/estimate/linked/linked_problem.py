"""A regression in working units: the base's for the values, and orthonormal terms for each link."""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress

import numpy as np
from scipy.linalg import solve_triangular

from momentry.data.samples.linked_rows import Basis, Covariates
from momentry.data.samples.observed import Observed
from momentry.data.samples.sample import Sample
from momentry.errors import DataError
from momentry.estimate import effort
from momentry.estimate.angles import angle_parameters
from momentry.estimate.general.problem import Problem
from momentry.estimate.units import Frame
from momentry.model.coordinates import Coordinates, coordinates_of
from momentry.model.covariates import Link, terms_of
from momentry.model.distribution import Distribution, plain
from momentry.model.family import Family
from momentry.model.regression import Regression
from momentry.numeric.ndarrays import Array
from momentry.numeric.newton import LOG_REACH
from momentry.wording import listed

#: A term is collinear with earlier ones if they leave no more than this share of its variance.
_COLLINEAR = 1e-13


@dataclass(frozen=True, eq=False)
class LinkedFrame(Frame):
    """The user's coefficients are ``intercepts`` + ``mix`` · the working ones.

    Both leave the other parameters alone, and the ``shift`` and the ``factor`` the coefficients.
    """

    mix: Array
    intercepts: Array

    def parameters(self, working: Array) -> Array:
        return np.asarray(super().parameters(working) @ self.mix.T + self.intercepts)

    def working(self, parameters: Array) -> Array:
        return super().working(solve_triangular(self.mix, (parameters - self.intercepts).T).T)


@lru_cache(maxsize=128)
def linked_coordinates(family: Family) -> Coordinates:
    """A coefficient may be any number, but that of a logarithm or a logit moves as those do."""
    coordinates = Coordinates(family)
    if isinstance(family, Regression):
        domains = dict(zip(family.scalars.entry_names, family.base.entry_domains, strict=True))
        bounded = [name for name in family.links if not domains[name].unbounded]
        own = np.isin(family.entry_names, family.standing_for(bounded))
        coordinates.linear = coordinates.linear & ~own
        # A coefficient is far from 0 by its covariate's effect, and not on its way to a limit.
        unlinked = coordinates.linear & np.isin(family.entry_names, family.base.entry_names)
        recedes = coordinates_of(family.base).bounds.receding is not None and unlinked.any()
        coordinates.bounds = replace(
            coordinates.bounds,
            reach=np.where(own, LOG_REACH, coordinates.reach),
            receding=unlinked if recedes else None,
        )
    return coordinates


class LinkedProblem(Problem):
    """``plain`` is the base's problem on the same rows."""

    family: Regression
    frame: LinkedFrame
    moving_atoms = False

    def __init__(self, family: Regression, data: Sample) -> None:
        assert data.covariates
        self.plain = unlinked = Problem(family.base, data)
        self.family, self.data, self.k, self.weight = family, data, unlinked.k, unlinked.weight
        self.mean, self.centre, self.scale = unlinked.mean, unlinked.centre, unlinked.scale
        self._require_enough_rows()
        own, links = data.covariates_in(data.records.values), set(family.links.values()) - {()}
        bases = {
            link: _basis(data.covariates, link, own, data.records.frequencies)
            for link in sorted(links)
        }
        self.covariates = replace(data.covariates, bases=bases)
        self.sample = unlinked.sample.with_covariates(self.covariates)
        #: For each linked parameter, where its intercept and slopes lie.
        self.spans = {name: family.span_of(name) for name in family.links}
        self.frame = self._frame()
        self.coordinates = linked_coordinates(family)

    def require_enough_data(self) -> None:
        if not self.plain.has_likelihood:
            raise DataError(f"covariates need a likelihood, and {self.family.base} has none here")
        family = self.family
        for name in family.links.keys() & angle_parameters(family.base):
            for j in (j for j in family.links[name] if not family.covariates[j].labels):
                raise DataError(
                    f"{name} is an angle, and a line in {family.covariates[j].name!r} could wind "
                    "round any number of times to meet the rows. It can depend on factors"
                )
        if isinstance(self.data, Observed):
            self.plain.require_enough_data()

    def _require_enough_rows(self) -> None:
        family, records = self.family, self.data.records
        rows = max(len(records), records.respondents.sum()) * family.dim
        if family.size > min(rows, effort.MOST_PARAMETERS):
            widest = max(family.covariates, key=lambda own: len(own.terms))
            cause = f"; {widest.name!r} alone has {len(widest.terms) + 1:,} labels"
            limit = min(
                (rows, f"the {rows:,.0f} values"),
                (effort.MOST_PARAMETERS, f"the limit of {effort.MOST_PARAMETERS}"),
            )[1]
            raise DataError(
                f"{family.brief} has {family.size:,} parameters, more than {limit}"
                + cause * (len(widest.terms) > 1)
            )

    def _frame(self) -> LinkedFrame:
        family, base, frame = self.family, self.family.scalars, self.plain.frame
        shift, intercepts = np.zeros((2, family.size))
        factor, mix = np.ones(family.size), np.eye(family.size)
        for name, domain in base.domains.items():
            old = base.slices[name]
            if (span := self.spans.get(name)) is None:
                shift[family.slices[name]] = frame.shift[old]
                factor[family.slices[name]] = frame.factor[old]
                continue
            if basis := self.covariates.bases.get(family.links[name]):
                mix[span, span] = basis.matrix.T
                mix[span.start, span] -= basis.matrix @ basis.centre
            if domain.unbounded:
                mix[span, span] *= frame.factor[old]
                intercepts[span.start] = frame.shift[old][0]
            else:
                intercepts[span.start] = np.log(frame.factor[old][0])
        return LinkedFrame(frame.origin, frame.unit, shift, factor, mix, intercepts)

    def in_units(self, data: Sample) -> Sample:
        return super().in_units(data).with_covariates(self.covariates)

    @property
    def rank(self) -> int:
        return self.family.size

    def log_likelihood(self, working: float) -> float:
        return self.plain.log_likelihood(working)

    def canonical(self, theta: Array) -> Array:
        return self._relabelled(self._in_one_turn(theta))

    def _in_one_turn(self, theta: Array) -> Array:
        """With each angle, and each difference of two, within half a turn of 0."""
        if not (angles := angle_parameters(self.family.base)):
            return theta
        shown, excess = self.frame.parameters(theta), np.zeros(len(theta))
        for name, turn in angles.items():
            own = np.isin(self.family.entry_names, self.family.standing_for([name]))
            excess[own] = turn * np.rint(shown[own] / turn)
        return self.frame.working(shown - excess) if excess.any() else theta

    def _relabelled(self, theta: Array) -> Array:
        """In the order that the components have at the mean of the covariates.

        They stay as they are if some that should change places have different covariates, or if
        the family would also change a value, as it does an angle.
        """
        family, values = self.family, self.family.unpack(theta)
        if not family.base.swaps:
            return theta
        at_mean = family.intercepts(values)
        # A relabelling only moves values, so each shows where it came from.
        names = {id(value): name for name, value in at_mean.items()}
        ordered = family.base.canonical(at_mean)
        if not all(id(own) in names for own in ordered.values()):
            return theta
        sources = {new: names[id(own)] for new, own in ordered.items()}
        links = dict(family.links)
        tables = {name: theta[span] for name, span in self.spans.items()}
        for simplex in family.linked_weights:
            links[simplex.rest], tables[simplex.rest] = (
                links[simplex.free[0]],
                0 * tables[simplex.free[0]],
            )
        if any(links.get(new) != links.get(old) for new, old in sources.items()):
            return theta
        moved = {new: tables[old] if old in tables else values[old] for new, old in sources.items()}
        for simplex in family.linked_weights:
            if len({links[name] for name in simplex.free}) > 1:
                return theta
            moved |= {name: moved[name] - moved[simplex.rest] for name in simplex.free}
        for name, coefficients in family.coefficients.items():
            moved |= zip(coefficients, moved[name], strict=True)
        return family.pack(moved)

    def in_order(self, z: Array) -> Array:
        theta = self.coordinates.parameters(z)
        if ((ordered := self.canonical(theta)) == theta).all():
            return z
        return self.coordinates.of(ordered)


def problem_of(family: Family, data: Sample) -> Problem:
    return LinkedProblem(family, data) if isinstance(family, Regression) else Problem(family, data)


def in_working_terms(member: Distribution, data: Sample) -> tuple[Distribution, Sample]:
    """The same, with coefficients whose small changes can be told apart in any units."""
    if not isinstance(family := member.family, Regression):
        return member, data
    problem = LinkedProblem(family, data)
    frame = problem.frame
    values = plain(family.unpack(frame.working(family.pack(member.params))))
    rows = data.in_units(frame.origin, frame.unit, 1).with_covariates(problem.covariates)
    return Distribution(family, values), rows


def _basis(condition: Covariates, link: Link, own: Array, frequencies: Array) -> Basis:
    """Terms with a mean of 0 and a variance of 1, each uncorrelated with those before it."""
    covariates, roots = condition.covariates, np.sqrt(frequencies / frequencies.sum())
    linked = [covariates[j] for j in link]
    for covariate in (own for own in linked if own.span[0] == own.span[1]):
        raise DataError(
            f"the covariate {covariate.name!r} is constant: every row holds "
            f"{covariate.written(covariate.typical)}, so its effect cannot be told from the "
            "intercept, which is always there. Leave it out"
        )
    # Sums are about a typical row, and in each term's own scale, so that no digit is lost.
    origin = terms_of(covariates, link, np.array([[covariate.typical for covariate in covariates]]))
    scale = np.array([1, *(1 if c.labels else np.ptp(c.span) for c in linked for _ in c.terms)])
    origin[0], sums = 0, np.zeros((len(scale), len(scale)))
    for start in range(0, len(own), size := effort.block_rows(len(scale))):
        terms = terms_of(covariates, link, own[start : start + size])
        terms -= origin
        terms /= scale[:, None]
        terms *= roots[start : start + size]
        sums += terms @ terms.T
    means = sums[0, 1:]
    scatter = sums[1:, 1:] - np.outer(means, means)
    owners = [covariate.name for covariate in linked for _ in covariate.terms]
    matrix = np.eye(len(scale))
    matrix[1:, 1:] = _whitening(scatter, owners) / scale[1:]
    return Basis(np.append(0, origin[1:, 0] + scale[1:] * means), matrix)


def _whitening(scatter: Array, owners: list[str]) -> Array:
    """By Gram and Schmidt's process, which shows the first term that earlier ones make up."""
    sd = np.sqrt(scatter.diagonal())
    correlations, found = scatter / sd / sd[:, None], np.eye(len(sd))
    for i, row in enumerate(found):
        for _ in range(2):
            row -= (found[:i] @ (correlations @ row)) @ found[:i]
        if not (left := row @ correlations @ row) > _COLLINEAR * (row @ row):
            others = dict.fromkeys(compress(owners[:i], np.abs(row[:i]) > 1e-4))
            others.pop(owners[i], None)
            raise DataError(
                f"the covariate {owners[i]!r} is collinear with {listed(list(map(repr, others)))}, "
                "so their effects cannot be told apart. Leave one of them out"
            )
        row /= np.sqrt(left)
    return np.asarray(found / sd)
