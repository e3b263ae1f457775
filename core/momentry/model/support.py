"""Where the observations of one coordinate live."""

import contextlib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Any

import numpy as np

from momentry.model.domains import Interval, reals
from momentry.model.labels import Levels
from momentry.numeric.ndarrays import Array

#: A support that moves is sampled at no more corners of the domain than this.
_MOST_CORNERS = 64
#: This stands in for infinity at a corner, and its reciprocal for the distance from a finite end.
_FAR = 1e100


@dataclass(frozen=True)
class _Piece:
    """The image of an interval under x ↦ scale·x + shift."""

    interval: Interval
    scale: float = 1.0
    shift: float = 0.0

    @property
    def ends(self) -> list[float]:
        ends = self.interval.low, self.interval.high
        return sorted(self.scale * end + self.shift for end in ends)

    @property
    def single(self) -> bool:
        return self.interval.low == self.interval.high

    def contains(self, x: Array) -> Any:
        if (self.scale, self.shift) == (1, 0):
            return self.interval.contains(x)
        y = (x - self.shift) / self.scale
        if self.interval.whole:
            y = np.where(np.abs(y - np.rint(y)) < 1e-9, np.rint(y), y)
        return self.interval.contains(y)

    def nearest(self, x: Array) -> Array:
        y = np.clip(np.rint((x - self.shift) / self.scale), self.interval.low, self.interval.high)
        return np.asarray(self.scale * y + self.shift)

    def __str__(self) -> str:
        if self.single:
            return f"{self.ends[0]:g}"
        if (self.scale, self.shift) == (1, 0):
            return str(self.interval)
        return f"{self.shift:g} + {self.scale:g}·y where y is {self.interval}"


@dataclass(frozen=True)
class Support:
    """A set that holds every member's observations, and the kind of mass on it."""

    pieces: tuple[_Piece, ...]
    has_atoms: bool
    has_density: bool
    #: Where the points stand for labels.
    levels: Levels | None = None
    #: For angles, the length of a turn: values that differ by it are the same.
    period: float | None = None

    @staticmethod
    def of_angles(period: float) -> "Support":
        return replace(Support.of(reals), period=period)

    def wrapped(self, angles: Any) -> Any:
        """In the turn about 0, which holds its upper end. Those that are in it keep every digit."""
        assert self.period
        return angles - self.period * np.nan_to_num(np.ceil(angles / self.period - 0.5))

    @staticmethod
    def of_levels(levels: Levels) -> "Support":
        points = sorted(levels.points) or [0.0]
        run = range(int(points[0]), int(points[0]) + len(points))
        return replace(Support.of(run if points == list(run) else points), levels=levels)

    @staticmethod
    def of(description: Interval | tuple[float, float] | Iterable[float]) -> "Support":
        """From an `Interval`, a tuple (low, high), or a set, list or range of points."""
        if isinstance(description, tuple):
            description = Interval(*map(float, description))  # type: ignore[arg-type]
        if isinstance(description, range) and description.step == 1:
            description = Interval(description.start, description.stop - 1, whole=True)
        if isinstance(description, Interval):
            return Support((_Piece(description),), description.whole, not description.whole)
        points = sorted(set(map(float, description)))
        return Support(tuple(_Piece(Interval(x, x)) for x in points), True, False)

    @staticmethod
    def moving(describe: Callable[..., Any], ranges: Mapping[str, Sequence[float]]) -> "Support":
        """One set for a support that depends on parameters, each from a range (low, high).

        It spans the supports at the corners of the ranges and at two points inside. That serves
        to check data, and proves nothing.
        """

        def at(values: Sequence[float]) -> Support:
            with np.errstate(all="ignore"):
                return Support.of(
                    describe(**dict(zip(ranges, map(np.float64, values), strict=True)))
                )

        def near(corner: Sequence[float]) -> Support:
            """Where the corner itself gives nan, as ∞ − ∞ does, a point next to it stands in."""
            if not (support := at(corner)).pieces or not np.isnan(support.ends).any():
                return support
            return at(list(map(_next_to, corner, ranges.values())))

        corners = [tuple(ends[side] for ends in ranges.values()) for side in (0, 1)]
        lowest, highest = map(near, corners)
        others = list(islice(product(*map(dict.fromkeys, ranges.values())), _MOST_CORNERS))
        others += [tuple(_inside(ends[0], ends[1], j) for ends in ranges.values()) for j in (1, 2)]
        found = [lowest, highest]
        for values in others:
            # A corner need not be a member, as where it breaks a constraint.
            with contextlib.suppress(ArithmeticError, TypeError, ValueError):
                found.append(near(values))
        if all(support == lowest for support in found):
            return lowest
        ends = [end for support in found if support.pieces for end in support.ends]
        ends = [end for end in ends if not math.isnan(end)]
        ends = [end * math.inf if abs(end) > _FAR**0.5 else end for end in ends]
        whole = all(piece.interval.whole for piece in lowest.pieces)
        hull = Support.of(Interval(min(ends), max(ends), whole=whole))
        return replace(hull, has_atoms=lowest.has_atoms, has_density=lowest.has_density)

    def __str__(self) -> str:
        return str(self.levels) if self.levels else " or ".join(map(str, self.pieces))

    @property
    def ends(self) -> tuple[float, float]:
        ends = [end for piece in self.pieces for end in piece.ends]
        return min(ends), max(ends)

    @property
    def everything(self) -> bool:
        return any(piece.interval == reals for piece in self.pieces)

    @property
    def countable(self) -> bool:
        """Whether the atoms stay in the same places for every member."""
        return all(piece.single or piece.interval.whole for piece in self.pieces)

    @property
    def is_whole(self) -> bool:
        """Whether it holds only whole numbers."""
        steps = (p.ends[:1] if p.single else (p.scale, p.shift) for p in self.pieces)
        return self.countable and all(float(x).is_integer() for own in steps for x in own)

    @property
    def size(self) -> int | None:
        """The number of points, where it is finite and small enough to list."""
        low, high = self.ends
        if not self.countable or any(p.interval.high - p.interval.low > 1e6 for p in self.pieces):
            return None
        return len(self.atoms(low, high))

    @property
    def lone_atoms(self) -> list[float]:
        """The pieces that are single points."""
        return [piece.ends[0] for piece in self.pieces if piece.single]

    @property
    def atomic(self) -> frozenset[_Piece]:
        """The pieces that hold atoms."""
        fixed = (piece for piece in self.pieces if piece.single or piece.interval.whole)
        return frozenset(fixed if self.has_density else self.pieces)

    def contains(self, x: Array) -> Any:
        return np.logical_or.reduce([piece.contains(x) for piece in self.pieces])

    def on_atom(self, x: Array) -> Any:
        """Whether the mass at each point, if a member has any there, is that of an atom."""
        held = (piece.contains(x) for piece in self.atomic)
        return np.logical_or.reduce([np.zeros(np.shape(x), dtype=bool), *held])

    def atoms(self, low: float, high: float) -> Array:
        """The isolated points from ``low`` to ``high``, in order."""
        found = [np.empty(0)]
        for piece in self.pieces:
            if piece.single:
                found.append(np.array(piece.ends[:1]))
            elif piece.interval.whole:
                first, last = sorted((end - piece.shift) / piece.scale for end in (low, high))
                first, last = max(first, piece.interval.low), min(last, piece.interval.high)
                steps = np.arange(math.floor(first), math.ceil(last) + 1, dtype=float)
                found.append(piece.scale * steps[piece.interval.contains(steps)] + piece.shift)
        points = np.unique(np.concatenate(found))
        return points[(low <= points) & (points <= high)]

    def nearest_atoms(self, x: Array) -> Array:
        """For a countable support."""
        found = np.array([piece.nearest(x) for piece in self.pieces])
        return np.asarray(np.take_along_axis(found, np.abs(found - x).argmin(axis=0)[None], 0)[0])

    def mapped(self, scale: float, shift: float) -> "Support":
        """The support of scale·X + shift."""
        if not scale:
            return Support.of([shift])
        moved = (
            _Piece(piece.interval, scale * piece.scale, scale * piece.shift + shift)
            if piece.interval != reals
            else piece
            for piece in self.pieces
        )
        period = self.period and self.period * abs(scale)
        return replace(self, pieces=tuple(moved), levels=None, period=period)

    def __or__(self, other: "Support") -> "Support":
        """The support of a mixture."""
        return Support(
            tuple(dict.fromkeys(self.pieces + other.pieces)),
            self.has_atoms or other.has_atoms,
            self.has_density or other.has_density,
            self.levels or other.levels,
            self.period or other.period,
        )

    def __add__(self, other: "Support") -> "Support":
        """A set that holds every sum of one point of each."""
        pieces = tuple(dict.fromkeys(_sum(a, b) for a in self.pieces for b in other.pieces))
        return Support(
            pieces, self.has_atoms and other.has_atoms, self.has_density or other.has_density
        )


def _next_to(end: float, ends: Sequence[float]) -> float:
    """A finite point of the range beside one of its ends."""
    if math.isinf(end):
        return math.copysign(_FAR, end)
    return end + (1 if end == ends[0] else -1) * (ends[0] != ends[1]) / _FAR


def _inside(low: float, high: float, steps: int) -> float:
    """A point of the range, that many units from an end where there is room."""
    if math.isfinite(low):
        return low + min(steps, (high - low) * steps / 4)
    return high - steps if math.isfinite(high) else float(steps)


def _sum(a: _Piece, b: _Piece) -> _Piece:
    if a.single:
        a, b = b, a
    if b.single:
        return replace(a, shift=a.shift + b.ends[0])
    low, high = a.ends[0] + b.ends[0], a.ends[1] + b.ends[1]
    step, larger = sorted([abs(a.scale), abs(b.scale)])
    if not (a.interval.whole and b.interval.whole and (larger / step).is_integer()):
        return _Piece(Interval(low, high))
    shift = a.shift + b.shift
    first, last = np.rint((np.array([low, high]) - shift) / step).tolist()
    return _Piece(Interval(first, last, whole=True), step, shift)
