"""How wide any family's components are beside the data's resolution, for `degeneracy` to judge."""

from functools import lru_cache, partial

import numpy as np

from momentry.data.samples.sample import Sample
from momentry.estimate.general.likelihood import Likelihood
from momentry.estimate.general.placement import Shapes
from momentry.estimate.general.problem import ASSUMED_ROWS
from momentry.estimate.search import degeneracy
from momentry.estimate.search.degeneracy import Diagnosis, Neighbours, diagnosis
from momentry.estimate.search.em import posterior
from momentry.model.coordinates import Coordinates, coordinates_of
from momentry.model.domains import PositiveDefinite, UnitFreeDefinite
from momentry.model.family import Family
from momentry.model.moments.spreads import fixed_spreads, spreads
from momentry.numeric.ndarrays import Array

#: A summary resolves a component whose deviation is this share of the spacing of its points.
#: A narrower one is real only if it holds this many times what the others put in that space.
_RESOLVED, _STANDS_OUT = 0.7, 5
#: A single density has collapsed if, at its height, it would put this mass in the gap to a value.
_PILED_MASS = 1e4
#: A scatter is flat if its least eigenvalue is below this share of its greatest.
_FLAT = 1e-10


@lru_cache(maxsize=256)
def _traits(family: Family) -> tuple[Array, Array, Array, Array]:
    """Per component: axes it can shrink on, earlier ones it can repeat, parameters, a weight."""
    own = [component.part.family for component in family.components]

    def shrinks(kind: Family) -> list[bool]:
        leaves = (factor.family for factor in kind.factors)
        return [
            len(own) > 1 and not support.has_atoms and bool(np.isnan(variance))
            for leaf in leaves
            for support, variance in zip(leaf.support, fixed_spreads(leaf)[leaf.dim :], strict=True)
        ]

    alike = [[a == b and a.size <= 2 * a.dim for b in own] for a in own]
    return (
        np.array(list(map(shrinks, own))),
        np.tril(alike, -1),
        np.array([kind.size > 0 for kind in own]),
        np.array([bool(component.weights) for component in family.components]),
    )


@lru_cache(maxsize=256)
def _narrows_alone(family: Family) -> Array:
    """For each component and axis, whether it can narrow where it stands and leave the rest be.

    Only then can a few rows make it collapse. A shared spread cannot, nor one tied to the mean.
    """
    coordinates = coordinates_of(family)
    theta = coordinates.parameters(coordinates.random(np.random.default_rng(0), 1))
    slopes = spreads(family).with_gradients(theta)[:, 0, :, :, 1:]
    of_mean, of_variance = slopes * (slopes.any(axis=(0, 2)).sum(axis=0) == 1)
    along = np.vecdot(of_mean, of_variance) ** 2 / (np.vecdot(of_mean, of_mean) + 1e-300)
    return np.asarray((along < (1 - 1e-9) * np.vecdot(of_variance, of_variance)) | np.isnan(along))


def _nearest_gaps(values: Array) -> Array:
    """From each of some sorted values to the nearest other one."""
    spacing = np.concatenate([[np.inf], values[1:] - values[:-1], [np.inf]])
    return np.asarray(np.minimum(spacing[:-1], spacing[1:]))


class Widths:
    """Sets a mixture's components against the rows, and the spacing of the values near them."""

    def __init__(self, family: Family, sample: Sample) -> None:
        self._shrinks, self._alike, self._fitted, self._weighted = _traits(family)
        self.count, self._points = sample.count or ASSUMED_ROWS, sample.points
        self.can_collapse = sample.sharp and sample.points is not None and self._shrinks.any()
        self._alone = self._shrinks & (_narrows_alone(family) if self.can_collapse else False)
        fewest = degeneracy.FEWEST_ROWS if family.dim == 1 else 2 * (family.dim + 1)
        self._fewest_rows = np.where(self._alone.any(axis=1), fewest, 0)
        self._middles, self._gaps = [], []
        for column in sample.points.values.T if self.can_collapse and sample.points else ():
            values = np.unique(column)
            self._middles.append((values[1:] + values[:-1]) / 2)
            self._gaps.append(_nearest_gaps(values))
        #: For each column, the least gap between two values.
        self.resolution = np.array([gaps.min() for gaps in self._gaps])
        self._summary = None
        if not sample.exact and sample.points is not None and sample.dim == 1 and sample.has_values:
            x = sample.points.x
            spacing = np.concatenate([[0], np.diff(x), [0]])
            cells = np.maximum(spacing[:-1], spacing[1:])
            # Consecutive whole numbers are the data themselves.
            self._summary = (x[1:] + x[:-1]) / 2, cells * (cells > family.support[0].countable)

    def cells(self, shapes: Shapes) -> Array:
        """For a summary, the spacing of its points at each component's mean; and else 0."""
        if self._summary is None:
            return np.zeros(shapes.weights.shape)
        middles, cells = self._summary
        return np.asarray(cells[middles.searchsorted(shapes.means[..., 0])] * self._fitted)

    def narrowness(self, shapes: Shapes) -> Array:
        """Each component's standard deviation, in gaps from the value nearest to its mean.

        For one that cannot narrow alone, it is in the least gap of all.
        """
        ratios = np.sqrt(np.abs(shapes.variances))
        for axis, (middles, gaps) in enumerate(zip(self._middles, self._gaps, strict=True)):
            near = gaps[middles.searchsorted(shapes.means[..., axis])]
            ratios[..., axis] /= np.where(self._alone[:, axis], near, self.resolution[axis])
        return np.where(self._shrinks & self.can_collapse, ratios, np.inf)

    def diagnose(self, shapes: Shapes) -> Diagnosis:
        """On a summary, one that owes its likelihood to the coarseness is degenerate too."""
        weights, means, variances = shapes.weights, shapes.means, shapes.variances
        squares, others = (means[:, :, None] - means[:, None]) ** 2, variances[:, None]
        repeats = (squares <= 2 * degeneracy.SAME**2 * others).all(axis=3) & self._alike
        if repeats.any():
            repeats &= (np.abs(variances[:, :, None] - others) <= 2 * degeneracy.SAME * others).all(
                axis=3
            )
        rows = degeneracy.rows_held(
            weights, self.count, self._points, partial(self._classes, shapes)
        )
        narrowness = np.full(weights.shape, np.inf)
        thin: Array | bool = False
        if self.can_collapse:
            # On a grid, a component under half a step wide lives on one or two of its values.
            in_steps = 2 * degeneracy.NARROW * np.sqrt(np.abs(variances)) / self.resolution
            narrowness = np.fmin(self.narrowness(shapes), np.where(self._shrinks, in_steps, np.inf))
            narrowness = narrowness.min(axis=2)
        if self.can_collapse and rows.min() < degeneracy.THIN_ROWS:
            centred = means - weights[:, None] @ means
            overall = weights[:, None] @ (variances + centred * centred)
            thin = ((degeneracy.THIN_RATIO**2 * variances < overall) & self._alone).any(axis=2)
        found = diagnosis(
            rows,
            narrowness,
            fewest_rows=self._fewest_rows,
            thin=thin,
            neighbours=partial(_neighbours, shapes, squares),
            repeats=repeats.any(axis=2),
            weighted=self._weighted,
        )
        degenerate = found.degenerate
        if self._summary is not None:
            degenerate = degenerate | (self._unresolved(shapes, squares) & ~found.redundant)
        return found._replace(degenerate=degenerate, small=found.small & self._fitted)

    @np.errstate(all="ignore")
    def _classes(self, shapes: Shapes, lane: int) -> Array:
        """Each component's share of each point, as if all were bell-shaped."""
        assert self._points
        variances = np.abs(shapes.variances[lane, :, None]) + 1e-200
        logs = (self._points.values - shapes.means[lane, :, None]) ** 2 / variances + np.log(
            variances
        )
        posterior(classes := np.log(shapes.weights[[lane], :, None]) - logs.sum(axis=2) / 2)
        return np.asarray(classes[0])

    def _unresolved(self, shapes: Shapes, squares: Array) -> Array:
        """Components that sit on a point of a summary, which others could as well explain."""
        cells, variances = self.cells(shapes), np.abs(shapes.variances[..., 0])
        if not (narrow := variances < (_RESOLVED * cells) ** 2).any():
            return np.asarray(narrow)
        others = _heights(shapes, squares)[1] / np.sqrt(2 * np.pi)
        return np.asarray(narrow & (shapes.weights < _STANDS_OUT * others * cells))


def _heights(shapes: Shapes, squares: Array) -> tuple[Array, Array]:
    """As if all were bell-shaped: each one's height at its mean, and the others' there."""
    variances = np.abs(shapes.variances)
    own = shapes.weights / np.sqrt(variances).prod(axis=2)
    each = np.nan_to_num(own[:, None] * np.exp(-(squares / variances[:, None]).sum(axis=3) / 2))
    return own, (each * (1 - np.eye(own.shape[1]))).sum(axis=2)


def _neighbours(shapes: Shapes, squares: Array) -> Neighbours:
    sd, (own, others) = np.sqrt(np.abs(shapes.variances)), _heights(shapes, squares)
    apart = (squares > (degeneracy.APART * (sd[:, :, None] + sd[:, None])) ** 2).any(axis=3)
    return Neighbours(apart.sum(axis=2) == sd.shape[1] - 1, 100 * others < own)


@lru_cache(maxsize=256)
def scatters_of(family: Family) -> list[tuple[int, slice, PositiveDefinite]]:
    """Each matrix among the parameters: its component, where its numbers lie, and its domain."""
    return [
        (i, family.slices[component.part.names[name]], domain)
        for i, component in enumerate(family.components)
        for name, domain in component.part.family.domains.items()
        if isinstance(domain, PositiveDefinite)
    ]


@np.errstate(all="ignore")
def lie_flat(family: Family, theta: Array) -> Array:
    """Marks each member's components whose scatter is all but singular, in working units."""
    flat = np.zeros((len(theta), len(family.components)), dtype=bool)
    for i, where, domain in () if family.has_moments else scatters_of(family):
        scatter = np.nan_to_num(domain.unpack(theta[:, where]), posinf=0, neginf=0)
        if isinstance(domain, UnitFreeDefinite):
            sd = np.sqrt(scatter.diagonal(0, 1, 2)) + 1e-150
            scatter = scatter / sd[:, None] / sd[..., None]
        widths = np.linalg.eigvalsh(scatter)
        flat[:, i] |= widths[:, 0] < _FLAT * np.maximum(widths[:, -1], 1e-4)
    return flat


def narrowness_by_height(likelihood: Likelihood, theta: Array) -> Array:
    """For one density in one column, whose tails may be too heavy for quartiles to show this."""
    low, high = likelihood.family.support[0].ends
    # The ends count as neighbours, since a density may rightly have a pole there.
    gaps = np.diff(np.concatenate([[low], likelihood.records.x, [high]]))
    gaps[gaps <= 0] = np.inf
    nearest = np.minimum(gaps[:-1], gaps[1:])
    logs = likelihood.terms(theta, np.zeros((1, 1))) + np.log(
        np.where(nearest < np.inf, nearest, 0)
    )
    return np.asarray(degeneracy.NARROW * _PILED_MASS * np.exp(-np.fmax.reduce(logs, axis=2)))


@np.errstate(all="ignore")
def are_spikes(leaf: Family, rows: Array, theta: Array) -> Array:
    """For a density in several columns: whether each member towers over one of these rows.

    It then falls steeply to every side. A pole at an end of the support has no density on one.
    """
    values, steep = leaf.unpack(theta[:, None]), np.log(_PILED_MASS)
    logs = leaf.logpdf(rows, values)
    top, found = logs.max(axis=1), np.zeros(len(theta), dtype=bool)
    for lane in np.flatnonzero(top > np.median(logs, axis=1) + 2 * steep):
        gaps = np.abs(rows - (row := rows[logs[lane].argmax()]))
        moves = np.diag(np.where(gaps > 0, gaps, np.inf).min(axis=0) / 100)
        around = leaf.logpdf(row + np.vstack([moves, -moves]), leaf.unpack(theta[lane]))
        found[lane] = np.isfinite(around).all() and around.max() < top[lane] - steep
    return found


def plainly_degenerate(coordinates: Coordinates, kind: Sample, count: float, z: Array) -> Array:
    """Which lanes have a degenerate component by its weight and width alone, on so many rows."""
    family = coordinates.family
    if len(family.components) == 1 or not kind.sharp:
        return np.zeros(len(z), dtype=bool)
    shapes = Shapes.of(family, coordinates.parameters(z))
    weights, variances = shapes.weights, shapes.variances
    centred = shapes.means - weights[:, None] @ shapes.means
    thinness = weights[:, None] @ (variances + centred * centred) / variances
    counts = count * weights[..., None]
    few = (counts < degeneracy.FEWEST_ROWS) & (thinness > degeneracy.APART**2)
    spikes = few | ((counts < degeneracy.THIN_ROWS) & (thinness > degeneracy.THIN_RATIO**2))
    return np.asarray((spikes & _traits(family)[0] & _narrows_alone(family)).any(axis=(1, 2)))
