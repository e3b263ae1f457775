"""How far the likelihood falls by chance, where no expansion in 1/√n holds.

An interval's end is a hypothesis. Samples are drawn from the member there, and each is fitted with
the quantity held and with it free. The end belongs where the data's own fall is their quantile.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from momentry.data.samples.simulation import drawn, is_on_a_line
from momentry.estimate import effort
from momentry.estimate.batched.stacked import RaggedLikelihood
from momentry.estimate.elliptical.elliptical_surface import EllipticalSurface
from momentry.estimate.general.finishing import released
from momentry.estimate.general.general_surface import GeneralSurface
from momentry.estimate.inference.held import Surface
from momentry.model.moments.symmetry import widening
from momentry.numeric import newton
from momentry.numeric.ndarrays import Array

#: A sample has at most so many rows.
MOST_ROWS = 200
#: Each end gets at most so many samples. With fewer than a fifth of that, the ends pool theirs.
_SAMPLES = 1000
#: The samples of all ends together cost about so many log densities at each step.
_WORK = 2.4e5
#: A row costs one more density for every so many coefficients of covariates.
_CHEAP_COEFFICIENTS = 4
#: One step of all samples may take so many seconds, about a hundred times the usual. One lane in so
#: many shows whether it would.
_LONGEST_STEP, _PILOT = 5.0, 50


class _Draws(NamedTuple):
    """Samples as lanes, in the coordinates of a surface."""

    #: Gives a fresh objective for one climb.
    objective: Callable[[], newton.Objective]
    is_degenerate: Callable[[Array], Array]
    #: Brings coordinates from an end of their domain to where they can move.
    released: Callable[[Array], Array]
    #: The members that they came from. An edge is taken from where each sample's own rows put it.
    truth: Array


def can_simulate(surface: Surface) -> bool:
    """A density from an inversion or a quadrature is too slow for a thousand further fits."""
    if not isinstance(surface, GeneralSurface):
        return True
    family = surface.family.unlinked
    densities = (c.part.family for c in family.components if c.part.family.support[0].has_density)
    if surface.problem.data.blurred and any(widening(own) is None for own in densities):
        return False
    return is_on_a_line(family) and surface.problem.data.needs not in family.derived_formulas


@np.errstate(all="ignore")
def simulated_falls(surface: Surface, z: Array, normals: Array, level: float) -> Array:
    """For members z, each with the gradient of the quantity that is held there."""
    family, rows = surface.family, min(round(surface.count), MOST_ROWS)
    # Numbers that a structure ties are one hypothesis, however the family is spelled.
    directions = np.abs(normals) / np.linalg.norm(normals, axis=1, keepdims=True)
    keys = np.hstack([z, directions]).round(4)
    _, firsts, places = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    z, normals = z[firsts], normals[firsts]
    # Newton's step costs as much as some 30 rows.
    cost = len(family.components) * (rows + 30) * family.dim
    if family is not family.unlinked:
        cost *= max(1, family.size // _CHEAP_COEFFICIENTS)
    each = int(np.clip(_WORK / (cost * len(z)), 100 // len(z) + 1, _SAMPLES))
    if isinstance(surface, EllipticalSurface):
        objective = partial(surface.objective_on, surface.drawn(truth := z.repeat(each, 0), rows))
        draws = _Draws(objective, partial(surface.has_too_few, rows), surface.released, truth)
    else:
        assert isinstance(surface, GeneralSurface)
        draws = _general_draws(surface, z, rows, each)
    if _is_too_slow(draws):
        return np.full(len(places), np.nan)
    falls, alike = _falls(surface, draws, z.repeat(each, axis=0), normals.repeat(each, axis=0))
    if family is not family.unlinked:
        # Slopes bias a width to one side, where a two-sided cutoff would put all of the misses.
        falls, level = falls * alike, (1 + level) / 2
    falls = falls.reshape(len(z) if 5 * each >= _SAMPLES else 1, -1)
    found = [
        np.quantile(own[known], level, method="weibull") if known.any() else np.nan
        for own, known in zip(falls, np.isfinite(falls), strict=True)
    ]
    return np.resize(found, len(z))[places.ravel()]


def _is_too_slow(draws: _Draws) -> bool:
    """A formula that hides a quadrature would take many minutes, and only a clock can tell."""
    objective, lanes = draws.objective(), np.arange(0, len(draws.truth), _PILOT)
    for _ in range(2):
        start = time.thread_time()
        objective(draws.released(draws.truth[lanes]), lanes)
        if (time.thread_time() - start) * _PILOT < _LONGEST_STEP:
            return False
    return True


def _general_draws(surface: GeneralSurface, z: Array, rows: int, each: int) -> _Draws:
    """With so many samples from each member in turn."""
    problem = surface.problem
    kind = problem.in_units(drawn(problem.data, list(map(surface.distribution, z)), rows, each))
    coordinates, z = problem.coordinates, z.repeat(each, axis=0)
    likelihood = RaggedLikelihood.of_equal_parts(coordinates, kind, rows, surface.corners)
    shifts = _past_walls(surface, likelihood, z) if surface.walls.any() else np.zeros(z.shape)
    return _Draws(
        objective=lambda: lambda points, lanes: likelihood.expansion(points + shifts[lanes], lanes),
        is_degenerate=partial(surface.are_degenerate, rows),
        released=partial(released, coordinates),
        truth=z - shifts,
    )


def _past_walls(surface: GeneralSurface, likelihood: RaggedLikelihood, z: Array) -> Array:
    """How far each sample's edges can close in beyond those of the data, found by halving."""
    shifts, samples = np.zeros(z.shape), np.arange(len(z))
    slopes = likelihood.expansion(z, samples).gradient
    for j in np.flatnonzero(surface.walls):
        inside, step = z.copy(), 20 / slopes[:, j] * np.sign(slopes[:, j] * surface.walls[j])
        for _ in range(12):
            tried = inside.copy()
            tried[:, j] += (step := step / 2)
            inside = np.where(np.isfinite(likelihood.value(tried, samples))[:, None], tried, inside)
        shifts[:, j] = inside[:, j] - surface.z[j]
    return shifts


def _falls(surface: Surface, draws: _Draws, z: Array, normals: Array) -> tuple[Array, Array]:
    """For each sample, with its true member; nan where a component collapses.

    Also whether its estimate lies on the same side of that member as the data's does.
    """
    rows, truth, inside = min(surface.count, MOST_ROWS), draws.truth, draws.objective()
    # The quantity is held by a penalty, under which it moves by a hundredth of the half interval.
    reach = np.abs(np.vecdot(normals, z - surface.z))
    scale = (
        np.abs(normals) @ np.abs(surface.expansion(surface.z[None]).metric[0].diagonal()) ** -0.5
    )
    pulls = 20 * normals / np.minimum(np.maximum(reach, scale), 3 * np.abs(normals).sum(1))[:, None]

    def held(points: Array, lanes: Array) -> newton.Expansion:
        gaps = np.vecdot(points - truth[lanes], pulls[lanes])
        return inside(points, lanes).penalised(gaps, pulls[lanes])

    def ascended(objective: newton.Objective, starts: Array) -> newton.Ascent:
        return newton.ascend(
            objective,
            starts,
            surface.bounds,
            size=rows,
            tolerance=effort.NEGLIGIBLE,
            iterations=effort.NEAR_STEPS,
            creep=10 * effort.NEGLIGIBLE,
            frozen=surface.frozen,
            halt=draws.is_degenerate,
        )

    inner = ascended(held, np.where(normals == 0, draws.released(truth), truth))
    outer = ascended(draws.objective(), draws.released(inner.z))
    falls = np.maximum(outer.value - inner.value, 0)
    falls[draws.is_degenerate(inner.z) | draws.is_degenerate(outer.z)] = np.nan
    return falls, np.vecdot(normals, outer.z - truth) * np.vecdot(normals, surface.z - z) > 0
