"""From the count to statements about parameters, and about samples of finite size.

A point is a mapping from names to numbers, and a box one from names to (low, high).
"""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import chain
from operator import add
from typing import Any, TypeVar

import numpy as np
from flint import fmpq, fmpq_mat

from momentry import limits
from momentry.algebra.indices import up_to
from momentry.algebra.numbers import rational
from momentry.api.counting import provers
from momentry.api.families import family as find_family
from momentry.api.fitting import prepared
from momentry.data.summaries.centred_moments import Moments
from momentry.deadline import Deadline, call, stream
from momentry.errors import DataError, FamilyError, OutOfTime
from momentry.estimate.fitter import in_dimension
from momentry.guarantees.box import Box
from momentry.guarantees.equality import (
    Order,
    are_same,
    exact_point,
    has_distinct_members,
    rational_point,
)
from momentry.guarantees.neighbourhood import Radius, exact_radius, is_near
from momentry.guarantees.region import Region, certify
from momentry.guarantees.sample_size import SampleSize, sizes
from momentry.guarantees.separation import (
    MOST_DECIDED,
    Separation,
    by_decision,
    by_intervals,
    samples_needed,
)
from momentry.identifiability.counting import bounds
from momentry.identifiability.premises import require_premises
from momentry.identifiability.stand_ins import polynomial_version
from momentry.model.distribution import member
from momentry.model.family import Family
from momentry.model.moments.jacobian import gradient
from momentry.model.moments.ranks import informative_moments, order_needed
from momentry.model.parameters import Values
from momentry.model.support import Support
from momentry.numeric.ndarrays import Array
from momentry.reading.source import Source
from momentry.reading.table import Table

Ranges = Mapping[Any, tuple[Any, Any]]
T = TypeVar("T")

_COUNTING_SECONDS = 15
#: Nothing can be said without the test of the premises, so it has this long under any time limit.
_TESTING_SECONDS = 5
#: Of ε, beside the width of the box. A size is about its inverse square, and may then overflow.
_LEAST_ACCURACY = 1e-120
#: The cells spent on a size from the separation: beside the search, and where that overflows.
_FEW_CELLS, _MANY_CELLS = 1_000, 300_000
_counted: dict[Family, tuple[int, int | None]] = {}


def _of_parameters(family: str | Family, purpose: str) -> Family:
    """For a statement about parameters alone, which a transform of the data leaves true."""
    return polynomial_version(find_family(family), purpose)[0]


def _of_data(family: str | Family, purpose: str) -> Family:
    """For a statement about the moments of the data as they are."""
    chosen = find_family(family)
    polynomial, variable = polynomial_version(chosen, purpose)
    if variable != "X":
        raise FamilyError(
            f"{purpose} is about the moments of X, and {chosen} has those of {variable}. Transform "
            f"the data, and ask it of the family of {variable}: in Python, `family.underlying[0]`"
        )
    return polynomial


def _count(family: Family, deadline: Deadline) -> tuple[int, int | None]:
    """Bounds on N, which are kept unless the caller's own time limit cut them short."""
    if family in _counted:
        return _counted[family]
    kinds = {factor.family for factor in family.factors} if family.separable else {family}
    time = deadline.within(min(_COUNTING_SECONDS, deadline.remaining / 2))
    counts = [bounds(kind, provers(), time, witness=False) for kind in kinds if kind.size]
    uppers = [count.upper for count in counts if count.upper is not None]
    lower = max((count.lower for count in counts), default=0)
    found = lower, max(uppers, default=0) if len(uppers) == len(counts) else None
    if lower == found[1] or time.seconds == _COUNTING_SECONDS:
        _counted[family] = found
    return found


def _upper(family: Family, deadline: Deadline) -> Order:
    @cache
    def order() -> int:
        if (upper := _count(family, deadline)[1]) is None:
            raise OutOfTime("no upper bound on the moment count was proved")
        return upper

    return order


def _box_and_order(family: Family, box: Ranges, deadline: Deadline) -> tuple[Box, int]:
    """The count; or its lower bound, with which a region and a separation are valid too."""
    limits.whole_number("the number of parameters", family.size, 0, limits.BOX_PARAMETERS)
    checked = Box.of(family, box)
    order = max(_count(family, deadline)[0], order_needed(family))
    moments = math.comb(family.dim + order, order) - 1
    limits.whole_number("the number of moments", moments, 1, limits.BOX_MOMENTS)
    require_premises(family, order, Deadline(max(deadline.remaining, _TESTING_SECONDS)))
    return checked, order


@contextlib.contextmanager
def _advising(family: Family, deadline: Deadline, *remedies: str) -> Iterator[None]:
    """Add to `OutOfTime` what may help: time only if it ran out, and pins only if any are spare."""
    try:
        yield
    except OutOfTime as error:
        advice, names = (
            [*["raise time_limit"] * (not deadline.remaining), *remedies],
            family.domains,
        )
        if len(names) > 1:
            pins = ", ".join(list(names)[min(2, len(names) - 1) :])
            advice.append(f"pin some parameters, such as {pins}, as each multiplies the work")
        raise OutOfTime(f"{family}: {error}{_offered(advice)}") from None


def _offered(advice: Sequence[str]) -> str:
    return f". You could {'; or '.join(advice)}" if advice else ""


@contextlib.contextmanager
def _in_floats(family: Family) -> Iterator[None]:
    try:
        yield
    except OverflowError:
        raise FamilyError(
            f"{family}: the moments on this box are too large for floating point. Narrow the box, "
            "or use other units"
        ) from None


def _last(produce: Callable[[], Iterable[T]], deadline: Deadline) -> T:
    """The last of ever better answers that arrives in time."""
    found: list[T] = []
    try:
        for answer in stream(produce, deadline):
            found = [answer]
    except OutOfTime:
        if not found:
            raise
    return found[0]


def _past_pole(
    box: Box, order: int, pole: tuple[Array, Array], deadline: Deadline, advice: Sequence[str]
) -> Separation:
    """Where intervals cannot separate two points, only a decision over the reals can answer."""
    family, reason = box.family, ""
    if family.size <= MOST_DECIDED:
        decide = partial(by_decision, box, order, _upper(family, deadline), deadline)
        try:
            with _in_floats(family):
                return call(decide, deadline)
        except OutOfTime as error:
            reason = f", and the exact decision failed too ({error})"
    theta, omega = map(box.shown, pole)
    which = f"{theta} from {'the points next to it' if theta == omega else omega}"
    pins = ["pin a parameter"] * (len(family.domains) > 1)
    raise OutOfTime(
        f"{family}: the moments up to order {order} cannot tell {which}, or only just{reason}"
        f"{_offered([*advice, *pins])}"
    )


def _least_size(
    box: Box,
    order: int,
    theta: Sequence[fmpq] | None,
    epsilon: float,
    delta: float,
    deadline: Deadline,
) -> SampleSize | tuple[Array, Array]:
    """The search's size or the separation's, whichever is less; with neither, the search's pole.

    The separation's is mostly far larger, but it stands ranges of numbers that defeat the search.
    """

    def crude(effort: int, time: Deadline) -> list[SampleSize]:
        with contextlib.suppress(OutOfTime, OverflowError):
            gap = _last(lambda: chain([None], by_intervals(box, order, effort)), time)
            if isinstance(gap, Separation):
                size = samples_needed(box, gap, epsilon, delta)
                return [SampleSize(size, order, size == 1)]
        return []

    # The search over all pairs may use up the time, so there the separation goes first.
    known = crude(_FEW_CELLS, deadline.within(deadline.remaining / 3)) if theta is None else []
    try:
        found = _last(partial(sizes, box, order, theta, epsilon, delta), deadline)
    except (OutOfTime, OverflowError):
        if known := crude(_MANY_CELLS, deadline) + known:
            return min(known)
        raise
    if not isinstance(found, SampleSize) and epsilon < _LEAST_ACCURACY * box.units.max():
        # The pole may be only a size that overflows.
        if not (known := crude(_MANY_CELLS, deadline) + known) and box.family.size > MOST_DECIDED:
            raise FamilyError("epsilon is so small, beside the box, that the size would overflow")
    elif theta is not None and not (isinstance(found, SampleSize) and found.tight):
        known = crude(_FEW_CELLS, deadline)
    if not isinstance(found, SampleSize):
        return min(known) if known else found
    least = min([found, *known])
    return SampleSize(least, order, least.tight or found.tight)


def _around_poles(
    family: Family, order: int, theta: Sequence[fmpq] | None, *more: str
) -> list[str]:
    """No box helps where the rank is short everywhere, or at the member in question."""
    if theta is None:
        regular = len(informative_moments(family)) >= family.size
    else:
        rows = (gradient(family.exact_moment(index)) for index in up_to(family.dim, order))
        regular = fmpq_mat([[d(*theta) for d in row] for row in rows]).rank() == family.size
    return ["narrow the box, to leave such pairs out", *more] if regular else []


def _require_between(name: str, value: float, high: float) -> None:
    if not 0 < value < high:
        limit = "" if high == math.inf else f" and less than {high:g}"
        raise FamilyError(f"{name} must be positive{limit}, got {value}")


def same_distribution(
    family: str | Family, theta: Values, omega: Values, time_limit: float | None = 60
) -> bool:
    """Whether two points are exactly one distribution.

    Parameters
    ----------
    family : str or Family
        The family, or its specification.
    theta, omega : mapping
        A value for each parameter: rational, or algebraic in sympy. A float is the decimal that
        was typed.
    time_limit : float or None
        Seconds, or None for no limit.

    Returns
    -------
    bool
        Decided in exact arithmetic.

    Examples
    --------
    >>> theta, omega = {"rate_1": 0.1, "rate_2": 0.2}, {"rate_1": 0.15, "rate_2": 0.15}
    >>> same_distribution("convolution(poisson, k=2)", theta, omega)
    True
    """
    chosen, deadline = _of_parameters(family, "same_distribution"), Deadline(time_limit)
    a, b = exact_point(chosen, theta), exact_point(chosen, omega)
    with _advising(chosen, deadline):
        return call(partial(are_same, chosen, a, b, _upper(chosen, deadline)), deadline)


def in_neighbourhood(
    family: str | Family,
    theta: Values,
    omega: Values,
    epsilon: float,
    time_limit: float | None = 60,
) -> bool:
    """Whether some θ′ and ω′ with one distribution have ‖θ − θ′‖ + ‖ω − ω′‖ < ε.

    Parameters
    ----------
    family : str or Family
        The family, or its specification.
    theta, omega : mapping
        A rational value for each parameter. A float is the decimal that was typed.
    epsilon : float
        The distance: Euclidean, with all k weights of a mixture.
    time_limit : float or None
        Seconds, or None for no limit.

    Returns
    -------
    bool
        Decided in exact arithmetic. For a mixture of a family that declares ``independent``, False
        rests on that cited fact: that distinct members are linearly independent.
    """
    chosen, deadline = _of_parameters(family, "a neighbourhood"), Deadline(time_limit)
    _require_between("epsilon", epsilon, math.inf)
    a, b = rational_point(chosen, theta), rational_point(chosen, omega)
    with _advising(chosen, deadline):
        return call(
            partial(is_near, chosen, a, b, rational(epsilon), _upper(chosen, deadline)), deadline
        )


def radius(family: str | Family, theta: Values, time_limit: float | None = 60) -> Radius:
    """The radius of the largest ball about θ in which no two valid points are one distribution.

    Parameters
    ----------
    family : str or Family
        The family, or its specification.
    theta : mapping
        A rational value for each parameter.
    time_limit : float or None
        Seconds, or None for no limit.

    Returns
    -------
    Radius
        A float, whose ``exact`` is false where it is only the family's own lower bound.
    """
    chosen, deadline = find_family(family), Deadline(time_limit)
    if (
        len(chosen.components) > 1
        and (bound := chosen.radius_bound(member(chosen, theta))) is not None
        and call(partial(has_distinct_members, chosen.components[0].part.family), deadline)
    ):
        return Radius(bound, exact=False)
    chosen = _of_parameters(chosen, "an exact radius")
    point = rational_point(chosen, theta)
    with _advising(chosen, deadline):
        return call(partial(exact_radius, chosen, point, _upper(chosen, deadline)()), deadline)


def separation(family: str | Family, box: Ranges, time_limit: float | None = 60) -> Separation:
    """An exponent and a constant with Q ≥ constant·δ^exponent, for points of the box δ apart.

    Q is the sum of the squared differences of the two members' moments.

    Parameters
    ----------
    family : str or Family
        The family, or its specification.
    box : mapping
        A range (low, high) for each parameter. One with a bounded domain may be left out.
    time_limit : float or None
        Seconds, or None for no limit. Less time may mean a smaller constant.

    Returns
    -------
    Separation
        The proved inequality.

    Raises
    ------
    OutOfTime
        If none was proved in time; or sooner, if two points that the moments cannot tell apart
        put a proof out of reach. The message then names them.

    Examples
    --------
    >>> separation("laplace(location=0)", {"scale": (0, 1)}).exponent
    4
    """
    chosen, deadline = _of_data(family, "a separation"), Deadline(time_limit)
    checked, order = _box_and_order(chosen, box, deadline)
    with _in_floats(chosen), _advising(chosen, deadline, "narrow the box"):
        found = _last(partial(by_intervals, checked, order), deadline)
    if isinstance(found, Separation):
        return found
    return _past_pole(checked, order, found, deadline, _around_poles(chosen, order, None))


def sample_size(
    family: str | Family,
    box: Ranges,
    epsilon: float,
    delta: float = 0.05,
    time_limit: float | None = 60,
    *,
    near: Values | None = None,
) -> SampleSize:
    """A number of observations that suffices to learn the parameters to within ε.

    Draw at least so many independent values from the member θ, and give them to
    `confidence_region` with the same box and δ. With probability at least 1 − δ, the region then
    holds θ, and all of it lies in the neighbourhood 𝒩(θ, ε). So the promise is about any estimate
    that the region contains, such as its own ``estimate``, and not about `fit` as such.

    Parameters
    ----------
    family : str or Family
        The family, or its specification.
    box : mapping
        A range (low, high) for each parameter. One with a bounded domain may be left out.
    epsilon : float
        The accuracy, as for `in_neighbourhood`.
    delta : float
        The probability of failure.
    time_limit : float or None
        Seconds, or None for no limit. Less time may mean a larger size.
    near : mapping, optional
        The member θ, a point of the box. The promise is then about this member alone, and the size
        is often far smaller. By default it is about every member of the box.

    Returns
    -------
    SampleSize
        An int, with the ``order`` of the region that it is about, and whether it is ``tight``.

    Raises
    ------
    OutOfTime
        As for `separation`.

    Examples
    --------
    >>> sample_size("poisson", {"rate": (0, 5)}, epsilon=0.1, near={"rate": 1}) < 6000
    True
    """
    chosen, deadline = _of_data(family, "a sample size"), Deadline(time_limit)
    _require_between("epsilon", epsilon, math.inf)
    _require_between("delta", delta, 1)
    checked, order = _box_and_order(chosen, box, deadline)
    theta = None if near is None else rational_point(chosen, near)
    if theta is not None and any(side(*theta) < 0 for side in checked.sides):
        raise FamilyError("near must be a point of the box")
    one = ["give near=, to ask about one member"] if near is None else []
    with _in_floats(chosen):
        epsilon, delta = float(epsilon), float(delta)
        with _advising(chosen, deadline, "narrow the box", *one):
            found = _least_size(checked, order, theta, epsilon, delta, deadline)
        if isinstance(found, SampleSize):
            return found
        advice = _around_poles(chosen, order, theta, *one)
        gap = _past_pole(checked, order, found, deadline, advice)
        return SampleSize(samples_needed(checked, gap, epsilon, delta), order)


def confidence_region(
    family: str | Family,
    data: Any,
    box: Ranges,
    delta: float = 0.05,
    *,
    weights: Any = None,
    columns: str | Sequence[str] = (),
    time_limit: float | None = 60,
) -> Region:
    """A region that holds the truth with probability at least 1 − δ, at any sample size.

    Parameters
    ----------
    family : str or Family
        The family, or its specification.
    data
        Independent draws from a member in the box: values, a file or a sketch, as for `fit`.
    box : mapping
        A range (low, high) for each parameter. One with a bounded domain may be left out.
    delta : float
        The probability that the region misses the truth.
    weights : array-like or str, optional
        How often each row was seen, in whole numbers; or the column that says so.
    columns : str or sequence of str
        The columns to read, as for `fit`.
    time_limit : float or None
        Seconds, or None for no limit. Out of time means wider bounds.

    Returns
    -------
    Region
        Its ``bounds``, an ``estimate``, and a test of whether it ``contains`` a point.
    """
    chosen, deadline = _of_data(family, "a confidence region"), Deadline(time_limit)
    _require_between("delta", delta, 1)
    given = prepared(data, weights, columns, chosen.dim)
    if not (isinstance(given, Source) or given.has_values):
        raise DataError("a region needs the sample's moments, which binned counts do not give")
    chosen = in_dimension(chosen, given.dim)
    checked, order = _box_and_order(chosen, box, deadline)
    if isinstance(given, Source):
        sample = given.reduce(partial(_moments, chosen.support, repr(chosen), order), add)
    elif given.moments is None or given.moments.order < order:
        raise DataError(f"a region for {chosen} needs a sketch of order {order}")
    else:
        given.under(chosen)
        _require_counts(np.array([given.moments.count]))
        if given.exact and given.points is not None and given.dim == 1:
            _require_counts(given.points.frequencies)
        sample = given.moments
    with _in_floats(chosen):
        return certify(checked, sample, order, float(delta), deadline)


def _require_counts(frequencies: Array) -> None:
    """Chebyshev's inequality is about a number of independent draws."""
    for frequency in frequencies[frequencies != np.rint(frequencies)][:1]:
        raise DataError(
            f"a region needs weights that count observations, and {frequency:.10g} is not a "
            "whole number"
        )


def _moments(supports: Sequence[Support], owner: str, order: int, table: Table) -> Moments:
    table.require_within(supports, owner)
    if table.weights is not None:
        _require_counts(table.weights)
    return Moments.of(table, order)
