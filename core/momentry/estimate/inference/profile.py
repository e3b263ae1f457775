"""Profile intervals: the values of one parameter at which the others can keep the likelihood up.

Each end of each interval is a lane. A lane holds its parameter at a trial value, climbs in the
rest, and moves the trial value until the likelihood has fallen by half a χ² quantile.
"""

from collections.abc import Collection
from statistics import NormalDist

import numpy as np

from momentry.data.samples.sample import Sample
from momentry.estimate.inference.held import VAGUEST, Held, Surface
from momentry.model.entries import as_numbers, number_names
from momentry.numeric.ndarrays import Array

#: The most trial values for one end.
_TRIALS = 30
#: An end is found when the fall in log-likelihood is within this share of the one sought.
_ACCURACY = 3e-4
#: Profiles replace Wald's intervals unasked if lanes · parameters² · records is below this.
_UNASKED_WORK = 5e8


def fall_at(level: float) -> float:
    """Half a χ² quantile: how far the log-likelihood falls within an interval of this level."""
    return NormalDist().inv_cdf((1 + level) / 2) ** 2 / 2


def is_affordable(size: int, sample: Sample, numbers: int) -> bool:
    """Whether so many intervals, among so many parameters, are profiled without being asked for."""
    return 2 * numbers * size**2 * len(sample.records) <= _UNASKED_WORK


def profile_intervals(
    surface: Surface, names: Collection[str], level: float
) -> dict[str, tuple[float, float]]:
    """For the numbers with these names. An end is nan where the likelihood is not regular."""
    known, found = number_names(surface.family), dict.fromkeys(names, (np.nan, np.nan))
    values = as_numbers(surface.family, surface.member(surface.z)).tolist()
    found |= {
        known[j]: (values[j],) * 2 for j in np.flatnonzero(surface.fixed) if known[j] in found
    }
    wanted = [
        j
        for j in _movable(surface, found)
        if not surface.frozen[surface.axes[j]] or surface.axes[j] < 0
    ]
    if wanted:
        with np.errstate(all="ignore"):
            held = Held(surface, np.repeat(wanted, 2))
            ends = _ends(held, fall_at(level) / surface.weight)[0].reshape(-1, 2)
            # A number may fall as its position rises. Sorting the ends would misplace a nan.
            outermost = held.in_data_units(np.tile([-np.inf, np.inf], len(wanted)))
        pairs = np.take_along_axis(ends, outermost.reshape(-1, 2).argsort(axis=1), 1).tolist()
        found |= {known[j]: (low, high) for j, (low, high) in zip(wanted, pairs, strict=True)}
    return found


def _movable(surface: Surface, names: Collection[str]) -> list[int]:
    known = enumerate(number_names(surface.family))
    return [j for j, name in known if name in names and not surface.fixed[j]]


def members_at_ends(surface: Surface, names: Collection[str], fall: float) -> Array:
    """The coordinates at which the profiles of these numbers have fallen by so much."""
    if not (wanted := _movable(surface, names)):
        return surface.z[None][:0]
    return _ends(Held(surface, np.repeat(wanted, 2)), fall)[1]


def _ends(held: Held, fall: float) -> tuple[Array, Array]:
    """In the data's units, for lanes that go down and up in turn; and the members there."""
    count, surface = len(held.numbers), held.surface
    sides, z = np.tile([-1.0, 1.0], count // 2), np.tile(surface.z, (count, 1))
    top = float(surface.expansion(surface.z[None]).value[0])
    if not np.isfinite(top):
        return np.full(count, np.nan), z
    positions, z = _walk(held, np.arange(count), sides, z, top - fall, fall)
    if surface.whole.any():
        # Whole parameters were free to be fractions. Now each is fixed at the last whole value
        # on its way out, and the other numbers go on from the maximum there.
        held.frozen = held.frozen | surface.whole
        found = held.free(surface.made_whole(z))
        own = np.array([surface.domains[j].whole for j in held.numbers])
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
    # One that starts at an end of its domain first jumps to where the data can feel it.
    trial = np.where(bounded & (errors > 2), np.maximum(trial, -sides * centre - 10), trial)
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
        longest = np.where(bounded[live], distance + VAGUEST, 3 * distance)
        low, high = inner[live], outer[live]
        # Until the likelihood has begun to fall, its slope is mostly the error of the climb.
        sound = (guess > low) & (guess < np.minimum(high, longest)) & (drop > 3 * _ACCURACY * fall)
        trial[live] = np.where(sound, guess, np.where(high < np.inf, (low + high) / 2, longest))
        live = live[~(close | (high - low < _ACCURACY * distance) | unlimited[live])]
    reached[live[np.isinf(outer[live])]] = np.nan
    return np.where(unlimited & ~walled, sides * np.inf, reached), z
