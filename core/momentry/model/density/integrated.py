"""Tails, quartiles, the mean and the variance of a univariate family, from its density alone."""

from collections.abc import Callable

import numpy as np

from momentry.model.density.calling import has_jets
from momentry.model.density.wide_counts import wide_tails
from momentry.model.family import Family
from momentry.model.parameters import Values
from momentry.model.transforms import QUARTILE_SPAN
from momentry.numeric.log_terms import log_complement, log_sum_exp
from momentry.numeric.ndarrays import Array
from momentry.numeric.panels import FINE, REACH, ROUGH, Axis, Panels

#: Tails are not known if the mass that is found differs from 1 by more than this.
_LOST_MASS = 1e-4
#: Below this logarithm a tail that falls too fast for its panel is summed outwards instead.
_FAR = -15.0
#: Nodes of the rule for a far tail, in lengths over which the density falls by e; their weights.
_STEPS = np.arange(-4, 6, 1 / 12)
_GROWTH = np.exp(np.pi / 2 * np.sinh(_STEPS))
_LOG_WEIGHTS = np.log(np.pi / 24 * np.cosh(_STEPS) * _GROWTH)
#: Atoms are summed to so many quartile ranges from the median, and so many more, at least.
_RANGES, _SPARE = 40, 64
#: A sum is cut to so many atoms, and a tail that still matters is summed to so many more.
_MOST_ATOMS, _HEAVY_ATOMS = 1 << 21, 1 << 14
#: Tails are sums over at most so many atoms. Past the second number, there must also be at most
#: the third of masses for all the members together.
_SUMMED_ATOMS, _FEW_ATOMS, _SUMMED_MASSES = 1 << 16, 512, 1 << 20
#: A tail is tried at so many further atoms, in turn.
_FURTHER = np.r_[0, _HEAVY_ATOMS >> np.arange(8, -1, -1)]
#: A tail matters while the log of an atom's mass is above this.
_NEGLIGIBLE = -50.0
#: An upper tail of at least this size may be found as 1 less the lower.
_LEAST_COMPLEMENT = 1e-5
#: Points are taken in blocks of so many, which bounds the memory for their nodes.
_BLOCK = 1 << 14


def can_integrate(family: Family) -> bool:
    """Whether all the mass is a density on a line, or all of it on fixed atoms."""
    support = family.support[0]
    simple = not support.has_atoms or (support.countable and not support.has_density)
    return family.dim == 1 and simple and not support.period


def _shape(values: Values, ndim: int = 0) -> tuple[int, ...]:
    return np.broadcast_shapes((1,) * ndim, *map(np.shape, values.values()))


def _smooth(family: Family, values: Values) -> Callable[[Array], Array]:
    """The log density; for masses on whole numbers, that of each spread over its own cell."""
    if family.support[0].has_density:
        return lambda x: family.logpdf(x, values)
    return lambda x: family.logpdf(np.floor(x + 0.5), values)


def _panels(
    family: Family, values: Values, ndim: int, effort: tuple[int, int], *cuts: float
) -> Panels:
    """A density has its corners, if any, at 0 or at the value of a parameter."""
    shape, spare = _shape(values, ndim), family.support[0].has_atoms / 2
    low, high = (np.asarray(end, dtype=float) for end in family.ends(values))
    corners = [0.0, *cuts, *values.values()] if effort == FINE else []
    return Panels(_smooth(family, values), Axis(low - spare, high + spare), shape, corners, effort)


def quartile_spread(family: Family, values: Values) -> tuple[Array, Array]:
    """The median, and the variance of a Gaussian with the same quartiles, to about two digits.

    Parameters
    ----------
    family
        A univariate family with a ``logpdf``.
    values
        Its parameters by name.

    Returns
    -------
    tuple of numpy.ndarray
    """
    with np.errstate(all="ignore"):
        low, median, high = map(_panels(family, values, 0, ROUGH).rough_quantile, (0.25, 0.5, 0.75))
        return median[..., None], ((high - low) / QUARTILE_SPAN)[..., None] ** 2


def _far_rule(family: Family, x: Array, values: Values, side: int) -> tuple[Array, Array]:
    """Nodes beyond x on one side, along a new first axis, and the log of the mass at each."""
    log_density, end = _smooth(family, values), family.ends(values)[side > 0]
    whole = family.support[0].has_atoms
    room = side * (end - x) + whole / 2
    step = np.maximum(1e-7 * np.minimum(np.abs(x), room), whole)
    length = step / (log_density(x) - log_density(x + side * step))
    length = np.where(length > 0, np.minimum(length, room), np.minimum(np.abs(x) + 1, room))
    growth, log_weights = (r.reshape(-1, *(1,) * length.ndim) for r in (_GROWTH, _LOG_WEIGHTS))
    # Towards a finite end the nodes crowd, and never pass it.
    crowding = 1 + length * growth / room
    nodes = x + side * length * growth / crowding
    logs = log_density(nodes) + log_weights + np.log(length) - 2 * np.log(crowding)
    return nodes, np.where(logs < np.inf, logs, -np.inf)


def _density_tails(family: Family, x: Array, values: Values) -> tuple[Array, Array]:
    panels = _panels(family, values, x.ndim, FINE)
    known = np.abs(panels.log_total) < _LOST_MASS

    def of_block(x: Array) -> Array:
        *both, steep = panels.log_tails(x)
        tails = np.array(both)
        for i, side in enumerate((-1, 1)):
            if (far := steep & (tails[i] < _FAR)).any():
                summed = log_sum_exp(_far_rule(family, x, values, side)[1])
                tails[i] = np.where(far, summed, tails[i])
        return np.where(known, tails, np.nan)

    if x.ndim and x.shape[-1] > _BLOCK and known.shape[-1] == 1:
        blocks = (x[..., start : start + _BLOCK] for start in range(0, x.shape[-1], _BLOCK))
        below, above = np.concatenate(list(map(of_block, blocks)), axis=-1)
    else:
        below, above = of_block(x)
    return below, above


def _rough_spread(family: Family, values: Values, low: float) -> tuple[Array, Array]:
    """`quartile_spread`, which is spared where the first few atoms hold nearly all the mass."""
    if np.isfinite(low):
        first = family.support[0].atoms(low, low + _SPARE).reshape(-1, *(1,) * len(_shape(values)))
        if not (np.exp(family.logpdf(first, values)).sum(axis=0) < 0.99).any():
            return np.array([low]), np.zeros(1)
    return quartile_spread(family, values)


def _atoms(family: Family, values: Values, x: Array) -> Array:
    """Those that hold nearly all the mass of each member, and of its tails beyond the points."""
    support = family.support[0]
    if support.size is not None and support.size <= _HEAVY_ATOMS:
        return support.atoms(*support.ends)
    low, high = family.ends(values)
    if np.max(high) - np.min(low) <= _SPARE:
        return support.atoms(np.min(low), np.max(high))
    median, variance = _rough_spread(family, values, float(np.min(low)))
    reach = np.nanmax(_RANGES * QUARTILE_SPAN * np.sqrt(variance), initial=0) + _SPARE
    middle = float(np.nan_to_num(np.nanmedian(median)))
    near = np.append(x[np.abs(x - middle) < _MOST_ATOMS / 2], np.nan_to_num(median, nan=middle))
    ends = np.array([near.min() - reach, near.max() + reach])
    further = np.rint(ends[:, None] + np.outer([-1, 1], _FURTHER))
    logs = family.logpdf(further.reshape(2, -1, *(1,) * len(_shape(values))), values)
    heavy = np.asarray((logs.reshape(*further.shape, -1) > _NEGLIGIBLE).any(axis=2))
    ends += _FURTHER[heavy[:, :-1].sum(axis=1)] * [-1, 1]
    ends = np.clip(
        ends, max(np.min(low), middle - _MOST_ATOMS), min(np.max(high), middle + _MOST_ATOMS)
    )
    return support.atoms(*ends)


def _are_too_many(family: Family, atoms: float, values: Values) -> bool:
    """Whether a sum over so many atoms gives way to an integral."""
    (piece, *others), masses = family.support[0].pieces, atoms * int(np.prod(_shape(values)))
    is_run = not others and piece.interval.whole and (piece.scale, piece.shift) == (1, 0)
    return is_run and (atoms > _SUMMED_ATOMS or (atoms > _FEW_ATOMS and masses > _SUMMED_MASSES))


def _from_first_atom(family: Family, x: Array, values: Values) -> tuple[Array, Array] | None:
    """Both tails from the atoms up to x; None if these are many, or many tails lose digits."""
    (low, high), last = family.ends(values), np.max(x, where=np.isfinite(x), initial=-np.inf)
    # Where a search makes a whole parameter a fraction, the masses need not sum to 1.
    relaxed = any(np.any(values[name] % 1) for name, own in family.domains.items() if own.whole)
    if not (0 <= last - np.min(low) <= _HEAVY_ATOMS and (relaxed or np.max(high) - last > _SPARE)):
        return None
    if _are_too_many(family, last - np.min(low), values):
        return None
    atoms, shape = family.support[0].atoms(np.min(low), last), _shape(values, x.ndim)
    masses = family.logpdf(atoms.reshape(-1, *(1,) * len(shape)), values)
    masses = np.concatenate([np.full((1, *shape), -np.inf), masses + np.zeros(shape)])
    places = np.searchsorted(atoms, x, side="right")[None]
    below = np.take_along_axis(np.logaddexp.accumulate(masses, axis=0), places, axis=0)[0]
    lost = ~((below < -_LEAST_COMPLEMENT) | (x >= high))
    if lost.sum() > np.prod(shape):
        return None
    above = log_complement(below := np.where(x >= high, 0.0, below))
    if lost.any():
        # These are summed alone, as the atoms that a wider member needs may be millions.
        points, *own = (np.broadcast_to(a, lost.shape)[lost] for a in (x, *values.values()))
        below[lost], above[lost] = _from_all_atoms(
            family, points, dict(zip(values, own, strict=True))
        )
    return below, above


def _atom_tails(family: Family, x: Array, values: Values) -> tuple[Array, Array]:
    return _from_first_atom(family, x, values) or _from_all_atoms(family, x, values)


def _from_all_atoms(family: Family, x: Array, values: Values) -> tuple[Array, Array]:
    atoms, shape = _atoms(family, values, x), _shape(values, x.ndim)
    if _are_too_many(family, len(atoms), values):
        below, above, total = wide_tails(family, x, values)
        known = np.abs(total) < _LOST_MASS
        return np.where(known, below, np.nan), np.where(known, above, np.nan)
    masses = family.logpdf(atoms.reshape(-1, *(1,) * len(shape)), values)
    masses = np.broadcast_to(masses, (len(atoms), *shape))
    places, tails, rests = np.searchsorted(atoms, x, side="right")[None], [], []
    ends = family.ends(values)
    for side, edge in ((-1, atoms[0] - 0.5), (1, atoms[-1] + 0.5)):
        rest, ended = np.full(shape, -np.inf), np.all(side * (edge - ends[side > 0]) > 0)
        if not ended:
            rest = log_sum_exp(_far_rule(family, np.full(shape, edge), values, side)[1])
        sums = np.logaddexp.accumulate(np.concatenate([rest[None], masses[::-side]]), axis=0)
        tail = np.take_along_axis(sums[::-side], places, axis=0)[0]
        if not ended and (beyond := side * (np.floor(x) + 0.5 - edge) > 0).any():
            far = log_sum_exp(_far_rule(family, np.floor(x) + 0.5, values, side)[1])
            tail = np.where(beyond, far, tail)
        tails.append(tail)
        rests.append(rest)
    known = np.abs(log_sum_exp(np.concatenate([rests, masses]))) < _LOST_MASS
    below, above = tails
    lower = below < above
    below, above = (
        np.where(lower, below, log_complement(above)),
        np.where(lower, log_complement(below), above),
    )
    return np.where(known, below, np.nan), np.where(known, above, np.nan)


def integrated_tails(family: Family, x: Array, values: Values) -> tuple[Array, Array]:
    """log P(X ≤ x) and log P(X > x); nan for a member whose mass was not all found.

    Parameters
    ----------
    family
        A univariate family with a ``logpdf``.
    x
        Points.
    values
        Its parameters by name.

    Returns
    -------
    tuple of numpy.ndarray
    """
    if has_jets(values):
        raise TypeError("tails that are integrated from a density take no jets")
    x = np.asarray(x, dtype=float)
    x = x.reshape((1,) * (len(_shape(values)) - x.ndim) + x.shape)
    with np.errstate(all="ignore"):
        tails = _density_tails if family.support[0].has_density else _atom_tails
        below, above = tails(family, x, values)
    missing = np.where(np.isnan(x), np.nan, 0)
    return below + missing, above + missing


def tail_index(family: Family, values: Values, side: int) -> tuple[float, float, float]:
    """α, where the tail falls as |x|^−α; with a last point, and the log tail there."""
    if np.isfinite(family.ends(values)[side > 0]):
        return np.inf, 0.0, -np.inf
    x = side * np.exp([0.7 * REACH, 0.9 * REACH])
    near, far = family.logpdf(x, values)
    index = float((near - far) / (0.2 * REACH) - 1) if far > -np.inf else np.inf
    return index, float(x[1]), float(far + 0.9 * REACH - np.log(index))


def integrated_moments(family: Family, values: Values) -> tuple[float, float]:
    """One member's mean and variance: infinite where one tail is too heavy, nan if undefined."""
    with np.errstate(all="ignore"):
        ends = [tail_index(family, values, side) for side in (-1, 1)]
        if family.support[0].has_density:
            panels = _panels(family, values, 0, FINE, *(end for _, end, _ in ends))
            x, logs = panels.axis.at(panels.nodes)[0].ravel(), panels.log_masses.ravel()
        else:
            atoms = _atoms(family, values, np.empty(0))
            rules = [(atoms, family.logpdf(atoms, values))]
            rules += [_far_rule(family, atoms[-(s > 0)] + s / 2, values, s) for s in (-1, 1)]
            x, logs = map(np.concatenate, zip(*rules, strict=True))
        inside = (np.abs(x) < np.exp(0.9 * REACH)) & (logs > -np.inf)
        x, logs = x[inside], logs[inside]
        if not abs(log_sum_exp(logs)) < _LOST_MASS:
            return np.nan, np.nan

        def mean_of(centre: float, power: int) -> float:
            total = np.sign(x - centre) ** power @ np.exp(logs + power * np.log(np.abs(x - centre)))
            for index, end, log_tail in ends:
                if index < np.inf:
                    size = np.exp(log_tail + power * np.log(abs(end))) * index / (index - power)
                    total += np.sign(end) ** power * (size if index > power + 1e-9 else np.inf)
            return float(total)

        peak = float(x[logs.argmax()])
        mean = peak + mean_of(peak, 1)
        return mean, mean_of(mean, 2) if np.isfinite(mean) else abs(mean)
