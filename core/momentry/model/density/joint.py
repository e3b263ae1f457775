"""The formulas of a family in several columns: its author's, and masses from its generator.

Points have the shape (..., columns). A vector or a matrix has its own axes after those of members.
"""

import contextlib
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
import sympy

from momentry.errors import FamilyError
from momentry.model.coordinates import coordinates_of
from momentry.model.density.calling import has_jets
from momentry.model.domains import integers, naturals
from momentry.model.family import Family
from momentry.model.numeric_formulas import Derivatives
from momentry.model.parameters import Values
from momentry.model.support import Support
from momentry.numeric.inversion.tape import NotInvertible
from momentry.numeric.inversion.torus import Torus, waves_of
from momentry.numeric.jets import as_array, unwrapped, value_of
from momentry.numeric.ndarrays import Array

#: From points and members to a number for each pair.
Formula = Callable[[Array, Values], Array]

#: The nodes of an integral grow as a power of the columns, so there are at most so many.
MOST_COLUMNS = 3
#: Under this tilt along a column, its mean is at the low end of its support.
_FAR_TILT = -40.0
#: The axes of the members on which a way of calling a formula is tried, as a fit has them.
_TRIED_MEMBERS = (2, 3, 1, 1)


def members_shape(family: Family, values: Values) -> tuple[int, ...]:
    own = ((np.shape(values[name]), len(d.shape)) for name, d in family.domains.items())
    return np.broadcast_shapes(*(shape[: len(shape) - axes] for shape, axes in own))


def member_by_member(family: Family, formula: Formula, x: Array, values: Values) -> Array:
    """From a formula for one member and a table of rows, whose results may have further axes."""
    shape = np.broadcast_shapes(members := members_shape(family, values), x.shape[:-1])
    members, x = (
        (1,) * (len(shape) - len(members)) + members,
        np.broadcast_to(x, (*shape, family.dim)),
    )
    if not x.size:
        return np.empty(shape)
    full = {n: np.broadcast_to(values[n], members + d.shape) for n, d in family.domains.items()}
    results = []
    for index in np.ndindex(members):
        rows = x[tuple(i if n > 1 else slice(None) for i, n in zip(index, members, strict=True))]
        results.append(
            formula(rows.reshape(-1, family.dim), {n: v[index] for n, v in full.items()})
        )
    found, order = np.stack(results), np.argsort(np.equal(members, 1), kind="stable")
    found = found.reshape((*(shape[axis] for axis in order), *found.shape[2:]))
    return np.transpose(found, (*order.argsort(), *range(len(shape), found.ndim)))


class JointFormula:
    """An author's function of ``x``, called in the fastest way that agrees with single points.

    One that is written for a point or for a member would broadcast wrongly, and often in silence.
    """

    def __init__(self, family: Family, name: str, function: Callable[..., Any]) -> None:
        self._family, self._name, self._function = family, name, function
        self._way: Formula | None = None

    def __call__(self, x: Array, values: Values) -> Array:
        if self._way is None and x.size:
            self._way = self._fastest_way(x, {name: value_of(v) for name, v in values.items()})
        return (self._way or self._by_points)(x, values)

    def _on_rows(self, transposed: bool, x: Array, values: Values) -> Array:
        found = as_array(unwrapped(self._function(x.T if transposed else x, **values)))
        return found.reshape(len(x)) if not members_shape(self._family, values) else found

    def _at_point(self, point: Array, values: Values) -> float:
        """With the point as a vector, or else as a table of one row."""
        with contextlib.suppress(IndexError, TypeError, ValueError):
            return float(np.reshape(self._function(point, **values), ()))
        return float(np.reshape(self._function(point[None], **values), ()))

    def _by_points(self, x: Array, values: Values) -> Array:
        def each(rows: Array, member: Values) -> Array:
            return np.array([_or_nan(partial(self._at_point, row, member), ()) for row in rows])

        if has_jets(values):
            raise TypeError("a formula for one point is differenced")
        return member_by_member(self._family, each, x, values)

    def _by_members(self, transposed: bool, x: Array, values: Values) -> Array:
        def each(rows: Array, member: Values) -> Array:
            call = partial(self._on_rows, transposed, rows, member)
            return call() if has_jets(member) else _or_nan(call, (len(rows),))

        return member_by_member(self._family, each, x, values)

    def _at_once(self, transposed: bool, x: Array, values: Values) -> Array:
        # One singular matrix among the members makes numpy refuse them all.
        with contextlib.suppress(np.linalg.LinAlgError):
            if x.ndim == 2:
                return self._on_rows(transposed, x, values)
        return self._by_members(transposed, x, values)

    def _fastest_way(self, x: Array, values: Values) -> Formula | None:
        """Tried on some of these points, and members near these. None if they tell nothing."""
        family, rows = self._family, x.reshape(-1, self._family.dim)
        points = rows[np.linspace(0, len(rows) - 1, family.dim + 5).astype(int)]
        members = self._members_near(values)
        expected = self._by_points(points, members)
        if np.isnan(expected).all() and not np.isnan(points).any():
            self._require_no_error(points[0], family.unpack(family.pack(members)[0, 0, 0, 0]))
        if not np.nanmax(
            np.abs(np.diff(np.where(np.isinf(expected), np.nan, expected))), initial=0
        ):
            return None
        for way in (
            partial(w, flag) for w in (self._at_once, self._by_members) for flag in (False, True)
        ):
            with contextlib.suppress(AttributeError, IndexError, TypeError, ValueError):
                found = way(points, members)
                if found.shape == expected.shape and np.allclose(found, expected, 1e-9, 1e-9, True):
                    return way
        return self._by_points

    def _members_near(self, values: Values) -> Values:
        family, coordinates = self._family, coordinates_of(self._family)
        z = 0.03 * np.random.default_rng(0).normal(size=(*_TRIED_MEMBERS, family.size))
        theta = family.pack(values).reshape(-1, family.size)[:1] if family.size else z[0, 0, 0]
        if coordinates.admissible(theta).all():
            z = z + coordinates.of(theta)
        theta = coordinates.parameters(z)
        return family.unpack(np.where(coordinates.whole, np.rint(theta), theta))

    def _require_no_error(self, point: Array, member: Values) -> None:
        try:
            self._at_point(point, member)
        except ValueError as error:
            raise FamilyError(
                f"{self._family}: its {self._name} failed at {point.tolist()} with {error!r}. It "
                "takes an array with one column for each of dim, and gives a number for each row"
            ) from error


def _or_nan(call: Callable[[], Any], shape: tuple[int, ...]) -> Any:
    """A search meets members that a formula may refuse, as scipy does a singular matrix."""
    try:
        return call()
    except (ArithmeticError, ValueError):
        return np.full(shape, np.nan)


def is_periodic(family: Family) -> bool:
    """A generating function of eᵗ alone belongs to a distribution on the integers."""
    t = [sympy.Dummy() for _ in range(family.dim)]
    if (cgf := family.joint_cgf(t)) is None:
        return False
    return not cgf.xreplace({wave: sympy.Dummy() for wave in waves_of(cgf, t)}).has(*t)


class JointMasses:
    """Of a family that `is_periodic`. A mass is nan where it cannot be vouched for."""

    def __init__(self, family: Family) -> None:
        t = [sympy.Dummy() for _ in range(family.dim)]
        cgf = sympy.expand_log(family.joint_cgf(t), force=True)
        waves = cgf.atoms(sympy.cosh, sympy.sinh)
        cgf = cgf.xreplace({wave: wave.rewrite(sympy.exp) for wave in waves})
        self._family, self._torus = family, Torus(cgf, family.parameters, t)

    @np.errstate(all="ignore")
    def support(self) -> tuple[Support, ...]:
        """As one typical member shows it."""
        coordinates = coordinates_of(self._family)
        theta = coordinates.parameters(coordinates.random(np.random.default_rng(0), 1, 0.4)).ravel()
        tilts = enumerate(_FAR_TILT * np.eye(self._family.dim))
        lows = (self._torus.tilted(theta, t).mean[axis] for axis, t in tilts)
        return tuple(Support.of(naturals if 0 <= low < np.inf else integers) for low in lows)

    def _parts(self, x: Array, values: Values, differentiate: bool) -> Array:
        def each(rows: Array, member: Values) -> Array:
            theta = np.asarray(self._family.pack(member), dtype=float)
            return self._torus.log_masses(theta, rows, differentiate)

        return member_by_member(self._family, each, x, values)

    def logpdf(self, x: Array, values: Values) -> Array:
        found = self._parts(x, values, differentiate=False)
        return found[..., 0] if found.size else found

    def derivatives(self, x: Array, values: Values) -> Derivatives:
        found, size = self._parts(x, values, differentiate=True), self._family.size
        slopes, bends = np.split(np.nan_to_num(found[..., 1:]), [size], axis=-1)

        def curvature(weights: Array) -> Array:
            total = weights[..., None, :] @ bends
            return np.asarray(total.reshape(*total.shape[:-2], size, size))

        return Derivatives(found[..., 0], list(np.moveaxis(slopes, -1, 0)), curvature)


@lru_cache(maxsize=256)
def joint_masses(family: Family) -> JointMasses | None:
    """None unless it is one of counts in a few columns, whose generator has a rule here."""
    if not (1 < family.dim <= MOST_COLUMNS and is_periodic(family)):
        return None
    try:
        return JointMasses(family)
    except NotInvertible:
        return None
