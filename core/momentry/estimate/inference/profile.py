"""Profile intervals: the values of one parameter at which the others can keep the likelihood up.

Each end of each interval is a lane. A lane holds its parameter at a trial value, climbs in the
rest, and moves the trial value until the likelihood has fallen as far as its `Cutoff` says.
"""

from collections.abc import Collection

import numpy as np

from momentry.data.samples.sample import Sample
from momentry.estimate import effort
from momentry.estimate.inference.design import Design
from momentry.estimate.inference.held import VAGUEST, Cutoff, Ends, Held, Surface, fall_at
from momentry.model.entries import as_numbers, number_names
from momentry.numeric.ndarrays import Array

#: The ends of an interval for each of some numbers.
Intervals = dict[str, tuple[float, float]]

#: A trial value that fell too far is tried again from a maximum that is so many times nearer.
_NEARER = 3


def is_affordable(size: int, sample: Sample, numbers: int) -> bool:
    """Whether so many intervals, among so many parameters, are profiled without being asked for."""
    return 2 * numbers * size**2 * len(sample.records) <= effort.UNASKED_WORK


def profile_intervals(
    surface: Surface, names: Collection[str], level: float, design: Design | None = None
) -> Intervals:
    """For the numbers with these names, at the cutoff of the χ² law; rescaled, in a survey."""
    wanted = movable(surface, names)
    stretches = design.stretches(surface.family, level)[wanted] if design else np.ones(len(wanted))
    cutoff = Cutoff(stretches.repeat(2) * fall_at(level) / surface.weight)
    return named(surface, names, wanted, ends_of(surface, wanted, cutoff))


def movable(surface: Surface, names: Collection[str]) -> list[int]:
    """The positions, among the fit's numbers, of those named that a climb can move."""
    stay = surface.fixed | np.isin(surface.axes, np.flatnonzero(surface.frozen))
    return [
        j for j, name in enumerate(number_names(surface.family)) if name in names and not stay[j]
    ]


def named(surface: Surface, names: Collection[str], wanted: list[int], ends: Ends) -> Intervals:
    """With the ends of the ``wanted`` numbers. Any other has nan, unless its value is fixed."""
    known, found = number_names(surface.family), dict.fromkeys(names, (np.nan, np.nan))
    values = as_numbers(surface.family, surface.member(surface.z)).tolist()
    fixed = {known[j]: (values[j],) * 2 for j in np.flatnonzero(surface.fixed) if known[j] in found}
    pairs = zip(wanted, ends.values.reshape(-1, 2).tolist(), strict=True)
    return found | fixed | {known[j]: (low, high) for j, (low, high) in pairs}


@np.errstate(all="ignore")
def ends_of(surface: Surface, wanted: list[int], cutoff: Cutoff) -> Ends:
    """The lower and the upper end of each number in turn; nan if the likelihood is not regular."""
    count, top = 2 * len(wanted), surface.expansion(surface.z[None]).value[0]
    if not count or not np.isfinite(top):
        return Ends(np.full(count, np.nan), *np.full((2, count, len(surface.z)), np.nan))
    held, lanes = Held(surface, np.repeat(wanted, 2)), np.arange(count)
    starts = np.tile(surface.z, (count, 1))
    positions, z = _walk(held, lanes, starts, np.full(count, top), top, cutoff)
    if surface.whole.any():
        # Whole parameters were free to be fractions. Now each is fixed at the last whole value
        # on its way out, and the other numbers go on from the maximum there.
        held.frozen = held.frozen | surface.whole
        found = held.free(surface.made_whole(z))
        whole = np.array([surface.domains[j].whole for j in held.numbers])
        finite = np.isfinite(positions)
        positions[whole & finite] = held.positions(found.z, lanes)[0][whole & finite]
        if len(again := np.flatnonzero(~whole & finite & (found.value > top - cutoff.falls))):
            positions[again] = _walk(held, again, found.z[again], found.value[again], top, cutoff)[
                0
            ]
    positions = np.where(surface.are_at_limit(z), np.inf * _sides(lanes), positions)
    # A number may fall as its position rises. Sorting the ends would misplace a nan.
    order = held.in_data_units(np.inf * _sides(lanes)).reshape(-1, 2).argsort(axis=1).ravel()
    values = held.in_data_units(positions)[lanes // 2 * 2 + order]
    return Ends(values, z, held.positions(z, lanes)[1])


def _sides(lanes: Array) -> Array:
    return np.asarray(lanes % 2 * 2.0 - 1)


def _walk(
    held: Held, lanes: Array, z: Array, heights: Array, top: float, cutoff: Cutoff
) -> tuple[Array, Array]:
    """From maxima z, of these heights, to the positions of the ends and the members there.

    Distances are counted outwards. A lane whose profile never falls so far below the ``top`` ends
    at an infinite position.
    """
    bounded, sides, z = held.bounded[lanes], _sides(lanes), z.copy()
    centre, (tangents, errors) = held.positions(z, lanes)[0], held.tangents(z, lanes)
    furthest, walled = held.room(lanes, sides, centre, errors)
    scale = np.where(bounded, np.minimum(errors, 1), errors)
    trial = np.sqrt(2 * (cutoff.falls[lanes] + heights - top)) * scale
    # One that starts at an end of its domain first jumps to where the data can feel it.
    trial = np.where(bounded & (errors > 2), np.maximum(trial, -sides * centre - 10), trial)
    inner, outer, reached = np.zeros(len(z)), np.full(len(z), np.inf), centre.copy()
    unlimited, live = furthest <= 0, np.flatnonzero(furthest > 0)
    accuracy, leaps = cutoff.accuracy, np.zeros(len(z))
    for _ in range(effort.NEAR_STEPS):
        if not len(live):
            break
        side, distance, own = sides[live], np.minimum(trial, furthest)[live], lanes[live]
        starts = held.ahead(z[live], own, tangents[live], side * (distance - inner[live]))
        found, values, slopes = held.at(starts, own, centre[live] + side * distance, scale[live])
        if not cutoff.is_fixed:
            cutoff.update(own, held.contact(found, own, top - values))
        drop, fall = heights[live] - values, cutoff.falls[own] + heights[live] - top
        inside, close = drop < fall, np.abs(drop - fall) < accuracy * fall
        reached[live] = held.positions(found, own)[0]
        leaps[live[~inside]] = (distance - inner[live])[~inside]
        inner[live[inside]], outer[live[~inside]] = distance[inside], distance[~inside]
        outer[outer <= inner] = np.inf
        z[live[inside | close]] = found[inside | close]
        if (going := inside & ~close).any():
            tangents[live[going]] = held.tangents(found[going], own[going])[0]
        unlimited[live] = inside & (distance >= furthest[live])
        # Newton's step on the logarithm of the drop suits both a parabola and a boundary.
        guess = distance + np.log(fall / drop) * drop / (-side * slopes)
        longest = np.where(bounded[live], distance + VAGUEST, 3 * distance)
        low, high = inner[live], outer[live]
        # Until the likelihood has begun to fall, its slope is mostly the error of the climb.
        sound = (guess > low) & (guess < np.minimum(high, longest)) & (drop > fall / 1000)
        trial[live] = np.where(sound, guess, np.where(high < np.inf, (low + high) / 2, longest))
        # A climb from afar may have failed, so a point that now seems inside is tried from nearer.
        again = inside & (guess > high) & (high - low < leaps[live] / _NEARER)
        trial[live[again]] = high[again]
        live = live[~(close | (high - low < accuracy * distance) | unlimited[live])]
    reached[live[np.isinf(outer[live])]] = np.nan
    return np.where(unlimited & ~walled, sides * np.inf, reached), z
