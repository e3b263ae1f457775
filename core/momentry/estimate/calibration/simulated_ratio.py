"""How far the likelihood falls by chance, where no expansion in 1/√n holds.

An interval's end is a hypothesis. Samples are drawn from the member there, and each is fitted with
the quantity held and with it free. The end belongs where the data's own fall is their quantile.
"""

from functools import partial

import numpy as np

from momentry.data.samples.simulation import drawn
from momentry.estimate import effort
from momentry.estimate.batched.stacked import RaggedLikelihood
from momentry.estimate.general.finishing import released
from momentry.estimate.general.general_surface import GeneralSurface
from momentry.estimate.general.widths import plainly_degenerate
from momentry.numeric import newton
from momentry.numeric.ndarrays import Array
from momentry.reading.ragged import Ragged

#: A sample has at most so many rows.
MOST_ROWS = 200
#: Each end gets at most so many samples. With fewer than a fifth of that, the ends pool theirs.
_SAMPLES = 1000
#: The samples of all ends together cost about so many log densities at each step.
_WORK = 2.4e5


def simulated_falls(surface: GeneralSurface, z: Array, normals: Array, level: float) -> Array:
    """For members z, each with the gradient of the quantity that is held there."""
    family, rows = surface.family, min(round(surface.count), MOST_ROWS)
    # Newton's step costs as much as some 30 rows.
    cost = len(family.components) * (rows + 30)
    each = int(np.clip(_WORK / (cost * len(z)), 100 // len(z) + 1, _SAMPLES))
    likelihood = _on_draws(surface, z, rows, each)
    with np.errstate(all="ignore"):
        falls = _falls(surface, likelihood, z.repeat(each, axis=0), normals.repeat(each, axis=0))
    falls = falls.reshape(len(z) if 5 * each >= _SAMPLES else 1, -1)
    found = [
        np.quantile(own[known], level, method="weibull") if known.any() else np.nan
        for own, known in zip(falls, np.isfinite(falls), strict=True)
    ]
    return np.resize(found, len(z))


def _on_draws(surface: GeneralSurface, z: Array, rows: int, each: int) -> RaggedLikelihood:
    """With so many samples from each member in turn."""
    problem = surface.problem
    kind = problem.in_units(drawn(problem.data, list(map(surface.distribution, z)), rows, each))
    values = kind.records.values
    records = Ragged(values, np.ones(len(values)), np.arange(0, len(values) + 1, rows))
    divisor = None
    if kind.divisor is not None:
        windows, places = kind.divisor
        divisor = records.with_values(windows.records.values[places])
    return RaggedLikelihood(problem.coordinates, kind, records, divisor, corners=surface.corners)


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


def _falls(
    surface: GeneralSurface, likelihood: RaggedLikelihood, z: Array, normals: Array
) -> Array:
    """For each sample, with its true member; nan where a component collapses."""
    coordinates = likelihood.coordinates
    shifts = _past_walls(surface, likelihood, z) if surface.walls.any() else np.zeros(z.shape)
    rows, truth = min(surface.count, MOST_ROWS), z - shifts
    # The quantity is held by a penalty, under which it moves by a hundredth of the half interval.
    reach = np.abs(np.vecdot(normals, z - surface.z))
    scale = (
        np.abs(normals) @ np.abs(surface.expansion(surface.z[None]).metric[0].diagonal()) ** -0.5
    )
    pulls = 20 * normals / np.minimum(np.maximum(reach, scale), 3 * np.abs(normals).sum(1))[:, None]

    def free(points: Array, lanes: Array) -> newton.Expansion:
        return likelihood.expansion(points + shifts[lanes], lanes)

    def held(points: Array, lanes: Array) -> newton.Expansion:
        gaps = np.vecdot(points - truth[lanes], pulls[lanes])
        return free(points, lanes).penalised(gaps, pulls[lanes])

    is_degenerate = partial(plainly_degenerate, coordinates, surface.problem.sample, rows)

    def ascended(objective: newton.Objective, starts: Array) -> newton.Ascent:
        return newton.ascend(
            objective,
            starts,
            surface.bounds,
            size=rows,
            tolerance=effort.NEGLIGIBLE,
            iterations=24,
            creep=10 * effort.NEGLIGIBLE,
            frozen=surface.frozen,
            halt=is_degenerate,
        )

    inner = ascended(held, np.where(normals == 0, released(coordinates, truth), truth))
    outer = ascended(free, released(coordinates, inner.z))
    falls = np.maximum(outer.value - inner.value, 0)
    return np.where(is_degenerate(inner.z) | is_degenerate(outer.z), np.nan, falls)
