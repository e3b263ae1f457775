"""A variable with a Gaussian error added: its density and tails, by quadrature."""

import numpy as np
from scipy.special import log_ndtr

from momentry.model.density.calling import has_jets
from momentry.model.density.tails import log_tails_of
from momentry.model.family import Family
from momentry.model.moments.spreads import fixed_spreads
from momentry.model.parameters import Values
from momentry.model.smoothness import corners_of_leaf
from momentry.numeric.jets import as_array, value_of
from momentry.numeric.log_terms import log_sum_exp
from momentry.numeric.ndarrays import Array

#: The tanh-sinh rule on [0, 1], which keeps its accuracy where a density is singular at an end.
_STEPS, _STEP = np.linspace(-3.5, 3.5, 29, retstep=True)
_NODES = 1 / (1 + np.exp(-np.pi * np.sinh(_STEPS)))
_WEIGHTS = _STEP * np.pi * np.cosh(_STEPS) * _NODES * _NODES[::-1]
#: The range is cut at so many deviations of the error from x, and of the variable from its mean.
_ERROR_CUTS, _OWN_CUTS = (-38, -7, -2, 2, 7, 38), (-30, -4, 0, 4, 30)
#: Atoms count within so many deviations of the error, and no more than so many on each side.
_ATOM_REACH, _MOST_ATOMS = 9, 2000
#: No nodes resolve a density whose deviation is under this share of its mean, so it is a point.
_UNRESOLVED = 1e-13
#: Rows are taken in blocks of about so many nodes.
_BLOCK = 1 << 17


def _log_kernel(gap: Array, sd: Array) -> Array:
    return as_array(-((gap / sd) ** 2) / 2 - np.log(np.sqrt(2 * np.pi) * sd))


def _spread(family: Family, values: Values) -> list[Array]:
    return [m[..., 0] for m in family.spread({n: value_of(v) for n, v in values.items()})]


def _rule(family: Family, x: Array, sd: Array, values: Values, whole: bool) -> tuple[Array, Array]:
    """Nodes along a new first axis, and their log weights; unless ``whole``, in the support."""
    mean, variance = _spread(family, values)
    low, high = family.ends(values)
    own = [mean + cut * np.sqrt(np.abs(variance)) for cut in _OWN_CUTS] + [low, high]
    corners, edges = corners_of_leaf(family)
    if bent := [
        name for name, mark in zip(family.entry_names, corners & ~edges, strict=True) if mark
    ]:
        if has_jets(values):
            raise TypeError("a derivative under the integral would miss the density's corner")
        own += [values[name] for name in bent]
    first, *inner, last = (x + cut * sd for cut in _ERROR_CUTS)
    cuts = [first, *inner, last, *(np.clip(cut, first, last) for cut in own)]
    cuts = cuts if whole else [np.clip(cut, low, high) for cut in cuts]
    ordered = np.sort(np.stack(np.broadcast_arrays(*cuts)), axis=0)
    starts, widths = ordered[:-1, None], np.diff(ordered, axis=0)[:, None]
    nodes, weights = (r.reshape(-1, *(1,) * (ordered.ndim - 1)) for r in (_NODES, _WEIGHTS))
    shape = (-1, *ordered.shape[1:])
    return (starts + widths * nodes).reshape(shape), np.log(widths * weights).reshape(shape)


def _total(terms: Array) -> Array:
    return log_sum_exp(np.where(terms < np.inf, terms, -np.inf))


def _near_atoms(family: Family, x: Array, sd: Array, values: Values) -> Array:
    """The whole numbers around each point, along a new first axis."""
    reach = min(int(_ATOM_REACH * np.max(sd)) + 2, _MOST_ATOMS)
    axes = (1,) * max([x.ndim, *map(np.ndim, values.values())])
    nearest = np.clip(np.rint(x), *family.support[0].ends)
    return np.asarray(nearest + np.arange(-reach, reach + 1.0).reshape(-1, *axes))


def _is_point(family: Family) -> bool:
    return bool(fixed_spreads(family)[1] == 0)


def _of_point(gap: Array, sd: Array, tails: bool) -> list[Array]:
    return [log_ndtr(gap / sd), log_ndtr(-gap / sd)] if tails else [_log_kernel(gap, sd)]


def _summing_to_one(
    family: Family, x: Array, sd: Array, values: Values, tails: list[Array]
) -> list[Array]:
    """Far out, rounding moves the nodes, and at last leaves them no room within the error."""
    total = np.logaddexp(*tails)
    if not (is_exact := sd < _UNRESOLVED * np.abs(x)).any():
        return [tail - total for tail in tails]
    pairs = zip(log_tails_of(family, x, values), tails, strict=True)
    return [np.where(is_exact, own, tail - total) for own, tail in pairs]


def _of_block(family: Family, x: Array, sd: Array, values: Values, tails: bool) -> list[Array]:
    support = family.support[0]
    if support.has_density:
        y, log_weights = _rule(family, x, sd, values, whole=tails)
        own = log_tails_of(family, y, values) if tails else [family.logpdf(y, values)]
        found = [_total(log + log_weights + _log_kernel(x - y, sd)) for log in own]
        if tails:
            found = _summing_to_one(family, x, sd, values, found)
        mean, variance = _spread(family, values)
        if not (is_point := np.sqrt(np.abs(variance)) < _UNRESOLVED * np.abs(mean)).any():
            return found
        pairs = zip(_of_point(x - mean, sd, tails), found, strict=True)
        return [np.where(is_point, at_mean, log) for at_mean, log in pairs]
    if _is_point(family):
        return _of_point(x - family.ends(values)[0], sd, tails)
    y = _near_atoms(family, x, sd, values)
    masses = family.logpdf(y, values)
    if not tails:
        return [_total(masses + _log_kernel(x - y, sd))]
    beyond = log_tails_of(family, y[0] - 1, values)[0], log_tails_of(family, y[-1], values)[1]
    return [
        np.logaddexp(_total(masses + log_ndtr(side * (x - y) / sd)), rest)
        for side, rest in zip((1, -1), beyond, strict=True)
    ]


def takes_noise(family: Family) -> bool:
    """Whether the family is a density, or lies on whole numbers or on one point."""
    support = family.support[0]
    if support.has_density:
        return not support.has_atoms
    return support.is_whole or _is_point(family)


def with_noise(family: Family, x: Array, sd: Array, values: Values, tails: bool) -> list[Array]:
    """The log density of X + sd·Z in a list, or its two log ``tails``. Rows are the last axis."""
    rows = x.shape[-1]
    size = np.prod(np.broadcast_shapes(x.shape, *map(np.shape, values.values()))) // rows
    step = max(1, int(_BLOCK // (size * len(_NODES) * len(_ERROR_CUTS + _OWN_CUTS))))
    found, finite = [], np.isfinite(x)
    for span in (slice(start, start + step) for start in range(0, rows, step)):
        own = {n: v[..., span] if np.shape(v)[-1:] == (rows,) else v for n, v in values.items()}
        found.append(
            _of_block(family, np.where(finite, x, 0)[..., span], sd[..., span], own, tails)
        )
    logs = [np.concatenate(blocks, axis=-1) for blocks in zip(*found, strict=True)]
    at_infinity = (np.log(1.0 * (x > 0)), np.log(1.0 * (x < 0))) if tails else (-np.inf,)
    return [np.where(finite, log, end) for log, end in zip(logs, at_infinity, strict=True)]
