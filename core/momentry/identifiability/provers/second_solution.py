"""Two members that agree to some order, found in floating point and then proved to exist.

Both members move, so that spare parameters can match further orders. All but a square subsystem
are then rounded to simple fractions, and Krawczyk's test certifies the rest.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from math import factorial

import numpy as np
from flint import arb, ctx, fmpq

from momentry.algebra import balls
from momentry.algebra.compiled import Array, Compiled, with_gradients
from momentry.algebra.indices import of_order, up_to
from momentry.algebra.least_squares import within_reach
from momentry.algebra.numbers import rational
from momentry.identifiability.checkers import lower
from momentry.identifiability.evidence import Certificate, Evidence, Known
from momentry.identifiability.pairs import Pair, pair_of
from momentry.identifiability.provers.linear_witness import TEXT, rational_pair
from momentry.model.coordinates import Coordinates
from momentry.model.family import Family
from momentry.model.jacobian import simplest
from momentry.model.moment_map import moment_map

_STARTS = 48
_MOST_PARAMETERS = 24


@dataclass(frozen=True, eq=False)
class _Slice:
    """The pairs whose entries under ``fixed`` have the values in ``start``."""

    fixed: Array
    start: Array


def _slices(family: Family, rng: np.random.Generator) -> list[_Slice]:
    """All pairs, and the centred ones, whose odd moments may vanish at no cost."""
    coordinates = Coordinates(family)
    z = coordinates.random(rng, 2 * _STARTS)
    if len(z) < 2 * _STARTS:
        return []
    for j in np.flatnonzero(coordinates.whole):
        z[:, j] = [coordinates.roundings(row + 1.5, j)[-1, j] for row in z]
    found = [_Slice(coordinates.whole, z)]
    centred = np.where(coordinates.linear, 0, z)
    if coordinates.linear.any() and coordinates.valid(coordinates.parameters(centred)).all():
        found.insert(0, _Slice(coordinates.whole | coordinates.linear, centred))
    return found


def _approximate(family: Family, part: _Slice, order: int, rng: np.random.Generator) -> Array:
    """Pairs that agree below the order and differ there by a set amount, the most central first."""
    coordinates, size = Coordinates(family), family.size
    below = up_to(family.dim, order - 1)
    moments = moment_map(family, below + of_order(family.dim, order))
    z, fixed = part.start.reshape(_STARTS, 2, size).copy(), np.tile(part.fixed, 2)
    norms = np.array([factorial(sum(index)) ** 0.5 for index in moments.indices])
    direction = rng.normal(size=(_STARTS, 1, len(norms) - len(below)))
    target = 10 ** rng.uniform(-3, -0.5, _STARTS)
    with np.errstate(all="ignore"):
        for _ in range(60):
            theta, chain = coordinates.with_jacobian(z.reshape(-1, size))
            mean, variance = (np.repeat(x[::2], 2, axis=0) for x in family.spread(family.unpack(theta)))
            values, jacobians = moments(theta, mean, np.sqrt(np.abs(variance) + 1e-2))
            slopes = jacobians @ chain
            both = np.concatenate([(values[::2] - values[1::2])[..., None], slopes[::2], -slopes[1::2]], axis=2) / norms[:, None]
            both = np.concatenate([both[:, : len(below)], np.sign(direction) @ both[:, len(below) :]], axis=1)
            both[:, -1, 0] -= target
            both[:, :, 1:] *= ~fixed
            sound = np.isfinite(both).all(axis=(1, 2))
            both[~sound] = 0
            steps = -(np.linalg.pinv(both[:, :, 1:], rcond=1e-11) @ both[:, :, :1])[..., 0]
            z += within_reach(steps, np.array(0.4)).reshape(z.shape)
            solved = sound & (np.abs(both[:, :, 0]).max(axis=1) < 1e-8 * target)
            solved &= coordinates.valid(coordinates.parameters(z)).all(axis=1) & (np.abs(z).max(axis=(1, 2)) < 9)
            if solved.sum() >= 6:
                break
    ranked = z[solved][np.argsort(np.abs(z[solved]).max(axis=(1, 2)))]
    return coordinates.parameters(ranked).reshape(len(ranked), 2 * size)


def _square(pair: Pair, order: int, point: Array, fixed: Array) -> tuple[list[int], list[int]]:
    """Independent equations, and as many unknowns, of low degree where there is a choice."""
    system = pair.up_to(order - 1)
    if not system:
        return [], []
    jacobian = Compiled(with_gradients(system))(point).reshape(len(system), -1)[:, 1:] * (np.abs(point) + 0.1) * ~fixed
    degrees = np.max([list(map(int, p.degrees())) for p in system], axis=0)
    jacobian /= np.linalg.norm(jacobian, axis=1, keepdims=True) + 1e-300
    rows, unknowns = [], []
    for i in range(len(system)):
        row = jacobian[i]
        if np.abs(row).max() > 1e-9:
            j = int(np.where(np.abs(row) > 0.05 * np.abs(row).max(), degrees - np.abs(row / np.abs(row).max()) / 2, np.inf).argmin())
            jacobian -= np.outer(jacobian[:, j], row / row[j])
            rows.append(i)
            unknowns.append(j)
    return rows, unknowns


def _certificates(family: Family, order: int, point: Array, fixed: Array) -> Iterator[Certificate]:
    """Candidates: first a box, and then exact algebraic numbers where they can be recognised."""
    pair = pair_of(family)
    rows, unknowns = _square(pair, order, point, fixed)
    system = [pair.up_to(order - 1)[i] for i in rows]
    for denominator in (1, 2, 4, 10, 30, 100, 1000, 10**5):
        start = [rational(Fraction(x).limit_denominator(10**12 if j in unknowns else denominator)) for j, x in enumerate(point.tolist())]
        centre = balls.newton(system, unknowns, start, 200) if unknowns else start
        if centre is None or not all(side(*centre) > 0 for side, _ in pair.conditions):
            continue
        if not any(abs(p(*centre)) > fmpq(1, 10**20) for p in pair.level(order)):
            continue
        if not unknowns:
            yield rational_pair(centre)
            return
        yield {"centre": list(map(str, centre)), "unknowns": unknowns, "radius": f"1/{10**40}"}
        for degree, bits in ((1, 400), (4, 1200), (10, 4000), (20, 10000)):
            precise = balls.newton(system, unknowns, centre, bits + 100)
            if precise and (found := balls.recognised([precise[j] for j in unknowns], degree, bits)):
                f, near, images = found
                with ctx.workprec(200):
                    root = int(np.argmin([float(abs(x - arb(near))) for x in lower.real_roots(f)]))
                values = [[str(x)] for x in centre]
                for j, image in zip(unknowns, images, strict=True):
                    values[j] = list(map(str, image.coeffs()))
                yield {"polynomial": list(map(str, f.coeffs())), "root": root, "values": values}
                break
        return


def _witnesses(family: Family, part: _Slice, order: int, exact: bool) -> Iterator[Evidence]:
    """With ``exact``, go on to further pairs until one is known exactly."""
    for point in _approximate(family, part, order, np.random.default_rng(order))[:3]:
        for certificate in _certificates(family, order, point, np.tile(part.fixed, 2)):
            evidence = Evidence("lower", order, "second solution", certificate, TEXT.format(order=order))
            if lower.witness(family, evidence):
                yield evidence
                if "values" in certificate or not exact:
                    return


def _varies(family: Family, part: _Slice, order: int) -> bool:
    values = Compiled([simplest(family, i) for i in of_order(family.dim, order)])(Coordinates(family).parameters(part.start))
    return bool(np.ptp(values, axis=0).max() > 0)


def search(family: Family, known: Known) -> Iterator[Evidence]:
    if not 0 < family.size <= _MOST_PARAMETERS:
        return
    best, parts = known.lower, _slices(family, np.random.default_rng(0))
    for part in parts:
        for order in range(best + 1, (4 * family.size if known.upper is None else known.upper) + 1):
            if _varies(family, part, order):
                if (evidence := next(_witnesses(family, part, order, exact=False), None)) is None:
                    break
                best = order
                yield evidence
    if best and (best > known.lower or not known.has_witness):
        for part in (part for part in parts if _varies(family, part, best)):
            for evidence in _witnesses(family, part, best, exact=True):
                yield evidence
                if "values" in evidence.certificate:
                    return
