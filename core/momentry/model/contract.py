"""Whether a family's support, density, distribution function and sampler fit its generator.

A family with no generator must have a density of mass 1, which its other formulas must fit.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from flint import fmpq_poly

from momentry.algebra.extended import cleared
from momentry.algebra.indices import Index, of_order, up_to
from momentry.algebra.numbers import rational
from momentry.errors import FamilyError
from momentry.model.coordinates import Coordinates
from momentry.model.density.derived import Inversion, inversion_of
from momentry.model.density.integrated import can_integrate, integrated_moments, integrated_tails
from momentry.model.density.referee import refereed
from momentry.model.density.tails import log_tails_of
from momentry.model.distribution import plain
from momentry.model.family import Family, Pinned
from momentry.model.moments.moment_map import moment_map
from momentry.model.parameters import Values
from momentry.model.smoothness import probed_corners
from momentry.numeric.ndarrays import Array

_MEMBERS = 4
_DRAWS = 100_000
_QUADRATURE_ERROR = 1e-4
_STANDARD_ERRORS = 6
#: Formulas are compared at these standard scores, where their logarithms are above minus `_DEPTH`.
_SCORES, _DEPTH = np.array([0.1, -0.4, 0.7, -0.9, 1.5, -2, 3, -4, 5, -7, 8, 14]), 40.0
#: They may differ by this share. One for a distribution function may also round by the second.
_FORMULA_ERROR, _ROUNDING = 1e-6, 1e-12
#: A formula for quantiles is tried at these levels.
_LEVELS = np.array([0.5, 0.23, 0.81, 0.04, 0.97, 1e-3, 1 - 1e-3, 1e-5, 1 - 1e-5])
#: Quadrature is cut at these distances from the mean, or else from the median, in deviations.
_REACH, _HEAVY_REACH = 2.0 ** np.arange(10), 4.0 ** np.arange(100)
#: The sixth moment of a heavy tail lies much further out.
_DENSITY_REACH = 2.0 ** np.arange(40)
#: A distribution function resolves no tail below the first. What lies beyond that point may add
#: the second, times the point's power, to a moment.
_LEAST_TAIL, _HIDDEN_TAIL = 1e-13, 1e-11
#: So many bisections bring two nodes together to rounding.
_HALVINGS = 64
#: Atoms are summed no further from there than this, where there is no mean.
_FURTHEST_ATOM = 2.0**20


@dataclass(frozen=True, eq=False)
class _Member:
    """One member, whose moments are compared in standard units."""

    family: Family
    values: Values

    @cached_property
    def mean(self) -> Array:
        return self.family.spread(self.values)[0]

    @cached_property
    def sd(self) -> Array:
        variance = self.family.spread(self.values)[1]
        return np.sqrt(np.where(variance > 0, variance, 1))

    @cached_property
    def indices(self) -> tuple[Index, ...]:
        dim = self.family.dim
        if not self.family.has_moments:
            return ()
        return up_to(dim, 6 if dim == 1 else 4 if dim < 4 else 2)[:60]

    @cached_property
    def moments(self) -> Array:
        """From order 0."""
        if not self.indices:
            return np.ones(1)
        theta = self.family.pack(self.values)[None]
        return np.append(1, moment_map(self.family, self.indices)(theta, self.mean, self.sd)[0][0])

    def monomials(self, x: Array) -> Array:
        y = (x.reshape(-1, self.family.dim) - self.mean) / self.sd
        return np.array([np.ones(len(x)), *(np.prod(y**index, axis=1) for index in self.indices)])

    def compare(self, found: Array, tolerance: Array | float) -> Iterator[str]:
        """Only the first few orders, where ``found`` is short."""
        expected = self.moments[: len(found)]
        for i in np.flatnonzero(~(np.abs(found - expected) <= tolerance))[:1]:
            if not i:
                yield f"the total mass is {found[0]:.6g}, and must be 1"
                return
            index = self.indices[i - 1]
            what = f"standardised moment of order {index if len(index) > 1 else index[0]}"
            yield f"the {what} is {found[i]:.6g}, where the generator gives {expected[i]:.6g}"

    @cached_property
    def probes(self) -> Array:
        """Points strictly inside a univariate member's support, or on its atoms; nearest first."""
        support, x = self.family.support[0], self.mean + self.sd * _SCORES
        low, high = self.family.ends(self.values)
        if support.is_whole:
            x = np.array(list(dict.fromkeys(np.rint(x) + 0.0)))
            return np.asarray(x[support.contains(x) & (low <= x) & (x <= high)])
        return np.asarray(x[support.contains(x) & (low < x) & (x < high)])

    @cached_property
    def grid(self) -> tuple[Array, Array, Array]:
        """The atoms; and nodes and weights of tanh-sinh rules between all places of interest."""
        atoms, cuts, reach = [], [self.mean], _HEAVY_REACH
        for component in self.family.components:
            own, values = component.part.family, component.part.values(self.values)
            mean, variance = own.spread(values)
            if self.indices:
                reach = _DENSITY_REACH if _has_heavy_tail(own, values) else _REACH
            near = mean + np.sqrt(np.abs(variance)) * np.concatenate([-reach, [0], reach])
            cuts += [near, np.clip(own.ends(values), near.min(), near.max())]
            if not self.indices:
                # Quartiles mislead where ends are not declared, so look by each parameter too.
                cuts.append(np.append(own.pack(values), 0.0))
            if own.support[0].has_atoms:
                if not self.indices:
                    near = np.clip(near, mean - _FURTHEST_ATOM, mean + _FURTHEST_ATOM)
                atoms.append(own.support[0].atoms(near.min(), near.max()) if variance else mean)
        between = self.indices or self.family.support[0].has_density
        ends = np.unique(np.concatenate([*(atoms if between else ()), *cuts]))
        if self.family.support[0].has_density and "logpdf" in self.family.given_formulas:
            ends = np.union1d(ends, self._edges(_tanh_sinh(ends)[0]))
        return np.unique(np.concatenate([np.empty(0), *atoms])), *_tanh_sinh(ends)

    def _edges(self, x: Array) -> Array:
        """Where the density becomes 0 between two of these points, though no end is declared."""

        def is_empty(points: Array) -> Array:
            return np.asarray(self.family.logpdf(points, self.values) == -np.inf)

        empty = is_empty(x)
        steps = np.flatnonzero(empty[1:] != empty[:-1])
        low, high = x[steps], x[steps + 1]
        for _ in range(_HALVINGS if len(steps) else 0):
            middle = (low + high) / 2
            same = is_empty(middle) == empty[steps]
            low, high = np.where(same, middle, low), np.where(same, high, middle)
        return np.concatenate([low, high])


def _has_heavy_tail(family: Family, values: Values) -> bool:
    """Whether a given density still adds to the sixth moment where `_REACH` ends."""
    if family.support[0].has_atoms or "logpdf" not in family.given_formulas:
        return False
    mean, variance = family.spread(values)
    sd, last = np.sqrt(np.abs(variance)), _REACH[-1]
    densities = np.exp(family.logpdf(mean + sd * np.array([-last, last]), values))
    return bool((densities * sd * last**7 > _QUADRATURE_ERROR / 100).any())


def _tanh_sinh(ends: Array) -> tuple[Array, Array]:
    """The nodes, in order, and the weights of a rule between each two of these sorted ends."""
    low, width, t = ends[:-1, None], np.diff(ends)[:, None], np.linspace(-4, 4, 97)
    share = 1 / (1 + np.exp(-np.pi * np.sinh(t)))
    nodes, weights = low + width * share, width * share * share[::-1] * np.pi * np.cosh(t) / 12
    inner = ~np.isin(nodes, ends)
    return nodes[inner], weights[inner]


_Check = Callable[[_Member], Iterator[str]]


def _moments(member: _Member) -> Iterator[str]:
    """E[g(X)·p(X)²] cannot be negative, for a polynomial p and any g ≥ 0 on the support."""
    family = member.family
    if (family.spread(member.values)[1] < 0).any():
        yield "the variance is negative"
    if family.dim > 1:
        return
    hankel = member.moments[np.add.outer(range(4), range(4))]
    if np.linalg.eigvalsh(hankel)[0] < -1e-8 * np.abs(hankel).max():
        yield "no distribution has these moments: their Hankel matrix has a negative eigenvalue"
    for end, sign in zip(family.ends(member.values), (1, -1), strict=True):
        if np.isfinite(end):
            local = sign * (hankel[1:, :3] - (end - member.mean) / member.sd * hankel[:3, :3])
            if np.linalg.eigvalsh(local)[0] < -1e-8 * (1 + np.abs(local).max()):
                yield f"the moments need mass beyond {float(end):g}, where the support ends"


def _finite_support(member: _Member) -> Iterator[str]:
    """The polynomial that vanishes on the support has mean 0, and so has its multiple by x."""
    family, support = member.family, member.family.support[0]
    vanishing = fmpq_poly([1])
    for atom in support.atoms(*support.ends):
        vanishing *= fmpq_poly([-rational(float(f"{atom:.15g}")), 1])
    for shift in (0, 1):
        terms = (c * family.general_moment((n,)) for n, c in enumerate(vanishing.coeffs(), shift))
        (mean,) = cleared([sum(terms, family.ring.constant(0))])
        if any(abs(float(c)) > 1e-9 for c in mean.coeffs()):
            yield f"the moments are not those of a distribution on {support.size} points: {support}"


def _density(member: _Member) -> Iterator[str]:
    if not np.isfinite(member.mean).all():
        yield "no mass was found; if the density is 0 outside a narrow range, declare its support"
        return
    atoms, nodes, weights = member.grid
    if not member.family.support[0].has_density:
        nodes, weights = nodes[:0], weights[:0]
    x, weights = np.concatenate([atoms, nodes]), np.concatenate([np.ones(len(atoms)), weights])
    found = member.monomials(x) @ (np.exp(member.family.logpdf(x, member.values)) * weights)
    yield from member.compare(found, _QUADRATURE_ERROR * (1 + np.abs(member.moments)))
    if (inversion := _inversion(member.family)) is not None:
        given, derived = (
            f.logpdf(member.probes, member.values) for f in (member.family, inversion)
        )
        yield from _disputes(member, "density", np.exp(given), derived, 0.0)


def _inversion(family: Family) -> Inversion | None:
    """A mixture is only as right as its components, and is not inverted as a whole."""
    return inversion_of(family) if family.has_moments and len(family.components) == 1 else None


def _disputes(member: _Member, what: str, given: Array, logs: Array, slack: float) -> Iterator[str]:
    """Where the ``given`` values differ from those with these derived ``logs``, and are wrong.

    The first such point goes to the referee, and the author is at fault only if that says so too.
    """
    derived = np.exp(logs)
    allowed = _FORMULA_ERROR * derived + slack
    for i in np.flatnonzero((logs > -_DEPTH) & ~(np.abs(given - derived) <= allowed))[:1]:
        x = float(member.probes[i])
        true = refereed(member.family, member.values, x, -logs[i], tail=what != "density")
        if true is not None and what == "lower tail":
            true = 1 - true
        if true is not None and abs(true - derived[i]) <= allowed[i] / 10:
            yield (
                f"the {what} at {x:.6g} is {given[i]:.9g}, where the generator gives "
                f"{derived[i]:.9g}, as mpmath confirms"
            )


def _distribution_function(member: _Member) -> Iterator[str]:
    """By parts: E[Yⁿ] = ∫ n·yⁿ⁻¹·([y > 0] − F) dy."""
    _, nodes, weights = member.grid
    tail: Array = (nodes > member.mean) - member.family.cdf(nodes, member.values)
    tail[np.abs(tail) < _LEAST_TAIL] = 0
    found = np.arange(1, 5) * (member.monomials(nodes)[:4] @ (tail * weights / member.sd))
    furthest = np.abs((nodes - member.mean) / member.sd)[tail != 0].max(initial=0)
    allowed = 1e-3 * (1 + np.abs(member.moments[:5])) + _HIDDEN_TAIL * furthest ** np.arange(5)
    yield from member.compare(np.append(1, found), allowed)
    if (inversion := _inversion(member.family)) is not None:
        family, x, values = member.family, member.probes, member.values
        below, (lower, upper) = family.cdf(x, values), inversion.log_tails(x, values)
        yield from _disputes(member, "lower tail", below, lower, _ROUNDING)
        if (tails := family.log_tails(x, values)) is not None:
            yield from _disputes(member, "lower tail", np.exp(tails[0]), lower, 0.0)
            yield from _disputes(member, "upper tail", np.exp(tails[1]), upper, 0.0)


def _integral_of_density(member: _Member) -> Iterator[str]:
    x, family = member.probes, member.family
    given, expected = (
        family.cdf(x, member.values),
        np.exp(integrated_tails(family, x, member.values)[0]),
    )
    for i in np.flatnonzero(np.isnan(given) | (np.abs(given - expected) > _QUADRATURE_ERROR))[:1]:
        yield f"at {x[i]:.6g} it is {given[i]:.6g}, where the density gives {expected[i]:.6g}"


def _mean_and_variance(member: _Member) -> Iterator[str]:
    """An integral cannot tell a moment that is barely finite, so only finite ones are compared."""
    given = member.family.mean_and_variance(member.values) or ()
    found = integrated_moments(member.family, member.values)
    for what, own, expected, unit in zip(
        ("mean", "variance"), given, found, (member.sd[0], member.sd[0] ** 2), strict=True
    ):
        if np.isfinite(expected) and not np.isclose(own, expected, rtol=0.01, atol=unit / 1000):
            yield f"the {what} is {own:.6g}, where the density gives {expected:.6g}"


def _corners(member: _Member) -> Iterator[str]:
    """The probe looks in few places, so it can miss a corner, but what it finds is there."""
    family = member.family
    z = Coordinates(family).of(family.pack(member.values))
    corners, edges = (
        set(compress(family.entry_names, marks)) for marks in probed_corners(family, z)
    )
    for name in sorted(set(family.edges) - edges):
        yield f"{name} is declared an edge, but alone sets no end at which the density jumps"
    for name in sorted(edges - set(family.edges)):
        yield f"{name} sets an end at which the density jumps, but is not among the edges"
    for name in sorted(corners - edges - set(family.corners or ())):
        yield f"the density is not smooth in {name}, which is not among the corners"


def _shares_of_draws(member: _Member, draws: Array) -> Iterator[str]:
    x = member.probes
    found = (draws <= x[:, None]).mean(axis=1)
    expected = np.exp(log_tails_of(member.family, x, member.values)[0])
    error = np.sqrt(expected * (1 - expected) / len(draws)) + 1 / len(draws)
    for i in np.flatnonzero(np.abs(found - expected) > _STANDARD_ERRORS * error)[:1]:
        yield f"{found[i]:.2%} of draws are up to {x[i]:.6g}, where {expected[i]:.2%} should be"


def _by_simulation(member: _Member, x: Array, weights: Array | float) -> Iterator[str]:
    terms = (member.monomials(x) * weights)[: 5 if member.family.dim == 1 else None]
    variance = terms.var(axis=1)
    if member.family.dim == 1:
        # Draws understate the spread of a heavy tail's powers, for which m₈ ≥ m₆²/m₄ serves.
        m = member.moments
        variance = np.fmax(variance, np.append(m[::2], m[6] ** 2 / m[4]) - m[:5] ** 2)
    error = np.sqrt(variance / len(x))
    return member.compare(terms.mean(axis=1), _STANDARD_ERRORS * error + 1e-9)


def _joint_density(member: _Member) -> Iterator[str]:
    """By importance sampling, from independent Laplace coordinates."""
    y = np.random.default_rng(0).laplace(size=(_DRAWS, member.family.dim))
    x, proposal = member.mean + member.sd * y, -(np.abs(y) + np.log(2 * member.sd)).sum(axis=1)
    return _by_simulation(member, x, np.exp(member.family.logpdf(x, member.values) - proposal))


def _sampler(member: _Member) -> Iterator[str]:
    family = member.family
    x = family.sample(np.random.default_rng(0), _DRAWS, member.values)
    if x.shape != (_DRAWS, family.dim)[: 1 + (family.dim > 1)]:
        yield f"{_DRAWS} draws came in the shape {x.shape}"
        return
    for column, support in zip(x.reshape(_DRAWS, -1).T, family.support, strict=True):
        # A draw may round to an open end of the support.
        for value in column[~support.contains(column) & ~np.isin(column, support.ends)][:1]:
            yield f"it drew {value:g}, outside the support, where a value is {support}"
    if family.has_moments:
        yield from _by_simulation(member, x, 1.0)
    if family.dim == 1 and "cdf" in family.offers and len(member.probes):
        yield from _shares_of_draws(member, x)


def _stated_quantiles(member: _Member) -> Iterator[str]:
    """Each must have its level between the tails just below it and just above."""
    for upper, name in enumerate(("ppf", "isf")):
        if (x := member.family.quantile(_LEVELS, member.values, bool(upper))) is None:
            continue
        if x.shape != _LEVELS.shape:
            yield f"{name} at {len(_LEVELS)} levels came in the shape {x.shape}"
            continue
        rounding = _ROUNDING * (np.abs(x) + member.sd)
        sides = np.concatenate([x - rounding, x + rounding])
        tails = np.exp(log_tails_of(member.family, sides, member.values)[upper]).reshape(2, -1)
        missed = np.abs(np.clip(_LEVELS, *np.sort(tails, axis=0)) - _LEVELS)
        wrong = np.isinf(x) | (missed > _FORMULA_ERROR * np.minimum(_LEVELS, 1 - _LEVELS))
        if member.family.support[0].countable:
            wrong |= ~member.family.support[0].contains(x) & ~np.isnan(x)
        for i in np.flatnonzero(wrong)[:1]:
            yield f"{name}({_LEVELS[i]:g}) is {x[i]:.9g}, where that tail is {tails[1, i]:.9g}"


def _states_quantiles(member: _Member) -> bool:
    family = member.family
    if family.dim > 1 or "cdf" not in family.offers:
        return False
    try:
        with np.errstate(all="ignore"):
            return any(
                family.quantile(_LEVELS, member.values, s) is not None for s in (False, True)
            )
    except Exception:
        # The formula is anyone's code, and the check will say what it raised.
        return True


def _applicable(family: Family) -> dict[str, _Check]:
    lacking = {"logpdf", "cdf", "sample"} - family.given_formulas
    checks = _against_moments(family) if family.has_moments else _against_density(family)
    line = family.dim == 1 and "logpdf" in family.given_formulas
    declares = (family.corners is not None or bool(family.edges)) and not isinstance(family, Pinned)
    checks["corners"] = _corners, line and declares and family.support[0].has_density
    return {name: check for name, (check, fits) in checks.items() if fits and name not in lacking}


def _total_mass(member: _Member) -> Iterator[str]:
    """Over one turn of an angle; or over the rows of counts that have a total of 3."""
    family = member.family
    if period := family.support[0].period:
        x, cell = np.linspace(0, period, _DRAWS, endpoint=False), period / _DRAWS
    else:
        x, cell = np.array(list(of_order(family.dim, 3)), dtype=float), 1.0
    total = np.exp(family.logpdf(x, member.values)).sum(keepdims=True) * cell
    return member.compare(total, _QUADRATURE_ERROR)


def _density_of_draws(member: _Member) -> Iterator[str]:
    """Each of two members must give ∫ f·g/(f + g) alike, which tests all but a common factor."""
    family, rng, coordinates = member.family, np.random.default_rng(0), Coordinates(member.family)
    z = coordinates.of(family.pack(member.values)) + rng.normal(0, 0.2, family.size)
    if not coordinates.admissible(theta := coordinates.parameters(z)):
        return
    both, shares = (member.values, plain(family.unpack(theta))), []
    for own, other in (both, both[::-1]):
        x = family.sample(rng, _DRAWS // 5, own)
        shares.append(1 / (1 + np.exp(family.logpdf(x, own) - family.logpdf(x, other))))
    gaps = np.nan_to_num(shares[0] - shares[1])
    if abs(gaps.mean()) > _STANDARD_ERRORS * gaps.std() / len(gaps) ** 0.5 + _ROUNDING:
        yield "it is not the density of the draws"


def _check_of_density(family: Family) -> tuple[_Check, bool]:
    if family.dim == 1:
        return (_total_mass, True) if family.has_angles else (_density, can_integrate(family))
    if family.given_totals and family.support[0].countable:
        return _total_mass, True
    return _density_of_draws, "sample" in family.offers and family.size > 0


def _against_density(family: Family) -> dict[str, tuple[_Check, bool]]:
    """Each check, and whether it suits the family."""
    with np.errstate(all="ignore"):
        has_formula = family.mean_and_variance(_members(family)[0].values) is not None
    return {
        "mean_and_variance": (_mean_and_variance, has_formula and can_integrate(family)),
        "logpdf": _check_of_density(family),
        "cdf": (_integral_of_density, can_integrate(family)),
        "sample": (_sampler, True),
    }


def _against_moments(family: Family) -> dict[str, tuple[_Check, bool]]:
    kinds = [component.part.family for component in family.components]
    # Quadrature needs to know where the atoms are.
    line = family.dim == 1 and all(
        kind.support[0].countable
        or not (kind.support[0].has_atoms and not kind.general_cumulant((2,)).is_zero())
        for kind in kinds
    )
    smooth = 1 < family.dim <= 4 and not any(support.has_atoms for support in family.support)
    return {
        "moments": (_moments, True),
        "finite support": (_finite_support, line and 0 < (family.support[0].size or 0) <= 30),
        "logpdf": (_density if line else _joint_density, line or smooth),
        "cdf": (_distribution_function, line),
        "sample": (_sampler, True),
    }


def _members(family: Family) -> list[_Member]:
    coordinates = Coordinates(family)
    theta = coordinates.parameters(coordinates.random(np.random.default_rng(0), 4 * _MEMBERS, 0.4))
    theta = np.where(coordinates.whole, np.ceil(theta) + np.arange(len(theta))[:, None] % 4, theta)
    valid = theta[coordinates.admissible(theta)][: _MEMBERS if family.size else 1]
    if not len(valid):
        raise FamilyError(f"no parameters of {family} were found that meet its constraints")
    return [_Member(family, plain(family.unpack(point))) for point in valid]


def _passed_by(parts: Iterable[Family]) -> list[str]:
    names = (name for part in dict.fromkeys(parts) for name in checks_passed(part))
    return list(dict.fromkeys(names))


def checks_passed(family: Family) -> list[str]:
    """The names of the checks that apply, or a `FamilyError` that describes each failure."""
    if family.given_totals and family.dim == 1:
        return checks_passed(family(dim=3))
    if family.underlying:
        return checks_passed(family.underlying[0])
    if family.separable:
        return _passed_by(factor.family for factor in family.factors)
    if not family.has_moments and len(family.components) > 1:
        return _passed_by(component.part.family for component in family.components)
    members, checks, failures = _members(family), _applicable(family), []
    if _states_quantiles(members[0]):
        checks["quantiles"] = _stated_quantiles
    for name, check in checks.items():
        for member in members:
            try:
                with np.errstate(all="ignore"):
                    fault = next(check(member), None)
            except Exception as error:
                fault = f"it raised {type(error).__name__}: {error}"
            if fault:
                at = ", ".join(
                    f"{key}={np.round(x, 4).tolist()}" for key, x in member.values.items()
                )
                failures.append(f"{name}: at {at or 'its one member'}, {fault}")
                break
    if failures:
        raise FamilyError(f"{family} fails its checks. " + ". ".join(failures))
    return list(checks)
