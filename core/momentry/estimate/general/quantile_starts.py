"""Starts for a leaf without moments: of some guesses, the likeliest at a class's quantiles."""

from itertools import product

import numpy as np
from scipy.special import logit

from momentry.model.coordinates import coordinates_of
from momentry.model.density.probing import probed_units
from momentry.model.domains import Interval
from momentry.model.family import Family
from momentry.model.smoothness import end_movers
from momentry.model.transforms import QUARTILE_SPAN
from momentry.numeric.ndarrays import Array

#: A class is given these quantiles, in units of half its quartile range. They are a logistic's,
#: whose tails lead a shape parameter to neither of its limits.
_QUANTILES = logit((np.arange(9) + 0.5) / 9) / logit(0.75)
#: Guesses at a number without units; at a share of a bounded domain; at a multiple of a width.
PURE, SHARES, _MULTIPLES = (0.5, 1, 2, 5), (0.2, 0.5, 0.8), (0.25, 0.7, 2, 6)
#: Guesses at a whole parameter, as multiples of the greatest value.
_POPULATIONS = np.array([2, 4])
#: At most so many combinations of guesses are tried.
_MOST_GUESSES = 600


def _quantiles(leaf: Family, centre: Array, width: Array) -> Array:
    """Spread in the logarithm of the distance from the nearer end of the support, if it has one."""
    support, half = leaf.support[0], width * QUARTILE_SPAN / 2
    low, high = support.ends
    x = centre + half * _QUANTILES
    for end, side in ((low, 1), (high, -1)):
        if np.isfinite(end):
            gap = np.maximum(side * (centre - end), 1e-3 * half)
            bent = end + side * gap * np.exp(side * np.arcsinh(half / gap) * _QUANTILES)
            x = np.where(side * (low + high - 2 * centre) >= 0, bent, x)
    margin = 1e-6 * half * support.has_density
    return np.asarray(np.clip(np.rint(x) if support.has_atoms else x, low + margin, high - margin))


def _guesses(leaf: Family, j: int, x: Array, centre: Array, width: Array) -> list[Array]:
    """For one parameter. Where the family has symmetries, they say what units it is in."""
    domain, (grading, shift), one = leaf.entry_domains[j], probed_units(leaf), 0 * centre + 1
    assert isinstance(domain, Interval)
    power = None if grading is None else int(grading[j].numerator)
    places = [centre, x[:, :1] - width / 8]
    if np.isfinite(domain.high - domain.low):
        return [one * (domain.low + (domain.high - domain.low) * share) for share in SHARES]
    if shift is not None and shift[j]:
        return [*places, x[:, -1:] + width / 8]
    if power:
        sizes = [(width * m) ** power for m in _MULTIPLES] + [np.abs(p) ** power for p in places]
    else:
        sizes = [one * number for number in PURE]
    if power is None:
        size = np.abs(centre) + width / 8
        sizes += [size, 1 / size, width, width**2, 1 / width, size / width, width / size]
    if domain.unbounded:
        signed = [sign * size for sign in (1, -1) for size in sizes[:2]]
        return [0 * one, centre, np.log(np.abs(centre) + width / 8), *signed]
    return [domain.low + s if np.isfinite(domain.low) else domain.high - s for s in sizes]


def _best(leaf: Family, x: Array, theta: Array) -> Array:
    """Of each class's guesses, which have the shape (classes, guesses, parameters)."""
    logs = leaf.logpdf(x[:, None], leaf.unpack(theta[:, :, None]))
    # An impossible quantile has a finite cost, so that a guess with fewer of them is better.
    scores = np.where(np.isfinite(logs), logs, -1e12).sum(axis=-1)
    scores = np.where(coordinates_of(leaf).admissible(theta, relaxed=True), scores, -np.inf)
    return np.asarray(theta[np.arange(len(theta)), scores.argmax(axis=1)])


def guesses_around(leaf: Family, extremes: Array, centre: float, width: float) -> Array:
    """Members for one whole sample, some of which cover its least and greatest value."""
    x, middle, spread = extremes[None], np.full((1, 1), centre), np.full((1, 1), width)
    grading, shift = probed_units(leaf)
    # A scale may have to span the rows, or to reach them from a fixed end of the support.
    lengths = np.array(
        [
            np.ptp(extremes) + width / 4,
            *np.abs(np.subtract.outer([*extremes, centre], leaf.support[0].ends)).ravel(),
        ]
    )
    lengths = lengths[(lengths > 0) & (lengths < np.inf)]
    lengths = np.append(1.05 * lengths, 0.95 * lengths[1:2])
    options = []
    for j, domain in enumerate(leaf.entry_domains):
        assert isinstance(domain, Interval)
        own = np.hstack(_guesses(leaf, j, x, middle, spread))[0]
        if shift is not None and shift[j]:
            more = extremes[0] - width * np.array([1, 3])
        elif grading is not None and not grading[j]:
            more = np.array([-0.2, 0.2] if domain.unbounded else [domain.low + 15])
            if end_movers(leaf)[1, j] and np.isfinite(leaf.support[0].ends[0]):
                # It may be the ratio of the upper end to the lower.
                more = np.append(more, lengths.max() / lengths.min())
        elif domain.unbounded:
            more = np.log(lengths)
        else:
            more = lengths ** (1 if grading is None else int(grading[j].numerator))
        if domain.whole:
            # It may set an end of the support, or be a population that holds all the counts.
            more = np.r_[np.ceil(more), extremes, extremes[1] + 1, extremes[1] * _POPULATIONS]
            own, more = np.ceil(own), np.ceil(more)
        options.append(np.unique(np.append(own, more[domain.contains(more)])))
    return np.column_stack(
        [own[i] for own, i in zip(options, _choices(options, 4 * _MOST_GUESSES).T, strict=True)]
    )


def _choices(options: list[Array], most: int) -> Array:
    """Rows with a position along the last axis of each option: all such, or a random part."""
    counts = [own.shape[-1] for own in options]
    if np.prod(counts, dtype=float) <= most:
        return np.array(list(product(*map(range, counts))))
    return np.random.default_rng(0).integers(counts, size=(most, len(options)))


def from_quantiles(leaf: Family, centres: Array, variances: Array) -> Array:
    """Parameters for each class, from its median and the variance that its quartiles suggest."""
    centre, width = centres[:, None], np.sqrt(variances)[:, None]
    x = _quantiles(leaf, centre, width)
    options = [np.hstack(_guesses(leaf, j, x, centre, width)) for j in range(leaf.size)]
    choices = _choices(options, _MOST_GUESSES)
    theta = _best(leaf, x, np.stack([own[:, choices[:, j]] for j, own in enumerate(options)], -1))
    coordinates, axes = coordinates_of(leaf), np.eye(1 + leaf.size, leaf.size, -1)
    moves = np.vstack([axes, -axes[1:]]) * ~coordinates.linear
    for step in (1.0, 0.5, 0.25):
        theta = _best(
            leaf, x, coordinates.parameters(coordinates.of(theta)[:, None] + step * moves)
        )
    return theta
