"""Profile intervals: the values of one parameter at which the others can keep the likelihood up.

Each end of each interval is a lane. A lane holds its parameter at a trial value, climbs in the
rest, and moves the trial value until the likelihood has fallen by half a χ² quantile.
"""

from collections.abc import Collection
from statistics import NormalDist

import numpy as np

from momentry.data.samples.sample import Sample
from momentry.errors import DataError
from momentry.estimate import policy
from momentry.estimate.general.corners import corners_felt
from momentry.estimate.general.problem import Problem
from momentry.estimate.inference.covariance import number_names
from momentry.estimate.inference.held import Held
from momentry.model.family import Family
from momentry.model.parameters import Values
from momentry.numeric.ndarrays import Array

#: The most trial values for one end.
_TRIALS = 30
#: An end is found when the fall in log-likelihood is within this share of the one sought.
_ACCURACY = 3e-4
#: Until the likelihood has made this share of the fall, its slope is mostly the climb's error.
_LEVEL = 1e-3
#: A logarithm or a logit moves by at most this much from one trial to the next.
_STRIDE = 3.0
#: One that starts at an end of its domain first jumps to here.
_NEAR_END = 10.0


def fall_at(level: float) -> float:
    """Half a χ² quantile: how far the log-likelihood falls within an interval of this level."""
    return NormalDist().inv_cdf((1 + level) / 2) ** 2 / 2


def is_affordable(family: Family, sample: Sample, numbers: int) -> bool:
    """Whether so many intervals can be profiled without being asked for."""
    return 2 * numbers * family.size**2 * len(sample.records) <= policy.UNASKED_PROFILE_WORK


def profile_intervals(
    family: Family, sample: Sample, params: Values, names: Collection[str], level: float
) -> dict[str, tuple[float, float]]:
    """For the numbers with these names. An end is nan where the likelihood is not regular."""
    if family.size > policy.MOST_PARAMETERS:
        raise DataError(f"profile intervals are limited to {policy.MOST_PARAMETERS} parameters")
    problem, known = Problem(family, sample), number_names(family)
    alone = {s.rest: (float(s.total),) * 2 for s in family.simplexes if not s.free}
    found = {name: alone.get(name, (np.nan, np.nan)) for name in names}
    edges = np.flatnonzero(corners_felt(family, sample)[1])
    wanted = [j for j, name in enumerate(known) if name in found.keys() - alone and j not in edges]
    if wanted:
        fall = fall_at(level) / problem.weight
        with np.errstate(all="ignore"):
            held = Held(problem, problem.position(params), np.repeat(wanted, 2))
            ends = _ends(held, fall)[0].reshape(-1, 2)
            # A number may fall as its position rises. Sorting the ends would misplace a nan.
            outermost = held.in_data_units(np.tile([-np.inf, np.inf], len(wanted)))
        pairs = np.take_along_axis(ends, outermost.reshape(-1, 2).argsort(axis=1), 1).tolist()
        found |= {known[j]: (low, high) for j, (low, high) in zip(wanted, pairs, strict=True)}
    return found


def members_at_ends(problem: Problem, z: Array, names: Collection[str], fall: float) -> Array:
    """The coordinates at which the profiles of these numbers have fallen by so much."""
    wanted = [j for j, name in enumerate(number_names(problem.family)) if name in names]
    return _ends(Held(problem, z, np.repeat(wanted, 2)), fall)[1] if wanted else z[None][:0]


def _ends(held: Held, fall: float) -> tuple[Array, Array]:
    """In the data's units, for lanes that go down and up in turn; and the members there."""
    count, coordinates = len(held.numbers), held.coordinates
    sides, z = np.tile([-1.0, 1.0], count // 2), np.tile(held.z, (count, 1))
    top = float(held.likelihood.value(held.z[None])[0])
    if not np.isfinite(top):
        return np.full(count, np.nan), z
    positions, z = _walk(held, np.arange(count), sides, z, top - fall, fall)
    if coordinates.whole.any():
        # Whole parameters were free to be fractions. Now each is fixed at the last whole value
        # on its way out, and the other numbers go on from the maximum there.
        theta, best = coordinates.parameters(z), coordinates.parameters(held.z)
        whole = np.where(theta < best, np.ceil(theta - 1e-6), np.floor(theta + 1e-6))
        held.frozen = held.frozen | coordinates.whole
        found = held.free(np.where(coordinates.whole, coordinates.of(whole), z))
        own = np.pad(coordinates.whole, (0, len(held.family.simplexes)))[held.numbers]
        finite = np.isfinite(positions)
        positions[own & finite] = held.positions(found.z, np.arange(count))[0][own & finite]
        if len(again := np.flatnonzero(~own & finite & (found.value > top - fall))):
            positions[again] = _walk(held, again, sides[again], found.z[again], top - fall, fall)[0]
    return held.in_data_units(positions), z


def _walk(
    held: Held, lanes: Array, sides: Array, z: Array, level: float, fall: float
) -> tuple[Array, Array]:
    """From maxima z to the positions at which the profile meets ``level``, and the members there.

    Distances are counted outwards. A lane that never meets the level ends at an infinite position.
    """
    bounded, z = held.bounded[lanes], z.copy()
    centre, (tangents, errors) = held.positions(z, lanes)[0], held.tangents(z, lanes)
    furthest, walled = held.room(lanes, sides, centre, errors)
    scale = np.where(bounded, np.minimum(errors, 1), errors)
    trial = np.sqrt(2 * fall) * scale
    trial = np.where(bounded & (errors > 2), np.maximum(trial, -sides * centre - _NEAR_END), trial)
    inner, outer, reached = np.zeros(len(z)), np.full(len(z), np.inf), centre.copy()
    unlimited, live = furthest <= 0, np.flatnonzero(furthest > 0)
    for _ in range(_TRIALS):
        if not len(live):
            break
        side, distance = sides[live], np.minimum(trial, furthest)[live]
        starts = z[live] + tangents[live] * (side * (distance - inner[live]))[:, None]
        targets = centre[live] + side * distance
        found, values, slopes = held.at(starts, lanes[live], targets, scale[live])
        drop, reached[live] = level + fall - values, held.positions(found, lanes[live])[0]
        inside, close = values > level, np.abs(values - level) < _ACCURACY * fall
        inner[live[inside]], outer[live[~inside]] = distance[inside], distance[~inside]
        z[live[inside | close]] = found[inside | close]
        if (going := inside & ~close).any():
            tangents[live[going]] = held.tangents(found[going], lanes[live[going]])[0]
        unlimited[live] = inside & (distance >= furthest[live])
        # Newton's step on the logarithm of the drop suits both a parabola and a boundary.
        guess = distance + np.log(fall / drop) * drop / (-side * slopes)
        longest = np.where(bounded[live], distance + _STRIDE, 3 * distance)
        low, high = inner[live], outer[live]
        sound = (guess > low) & (guess < np.minimum(high, longest)) & (drop > _LEVEL * fall)
        trial[live] = np.where(sound, guess, np.where(high < np.inf, (low + high) / 2, longest))
        live = live[~(close | (high - low < _ACCURACY * distance) | unlimited[live])]
    reached[live[np.isinf(outer[live])]] = np.nan
    return np.where(unlimited & ~walled, sides * np.inf, reached), z
