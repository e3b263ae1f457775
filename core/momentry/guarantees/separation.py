"""How far apart the moments of distant members are (Belkin and Sinha, Theorem 2.5)."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import numpy as np
from flint import fmpq

from momentry.algebra.indices import up_to
from momentry.algebra.polynomials import Polynomial, polynomial_ring, substitute
from momentry.data.summaries.centred_moments import power_of_two
from momentry.deadline import Deadline
from momentry.errors import OutOfTime
from momentry.guarantees.box import Box
from momentry.guarantees.equality import Order, squared_distance
from momentry.guarantees.moment_gaps import Gaps
from momentry.guarantees.neighbourhood import nearness
from momentry.guarantees.rays import MARGIN, Cells, Rays
from momentry.guarantees.supremum import supremum
from momentry.identifiability.counting import attempt
from momentry.identifiability.pairs import pair_of
from momentry.identifiability.premises import require_determinacy
from momentry.model.moments.jacobian import gradient
from momentry.numeric.enclosures import Enclosures, exact, halves
from momentry.numeric.ndarrays import Array
from momentry.real.elimination import exists, quantifier_free
from momentry.real.formulas import both, negated
from momentry.real.satisfiability import System, formula_of, satisfiable

#: The search for a constant ends within this factor of the best,
_TIGHTNESS = 1.01
#: or so many cells after it first has one.
_PATIENCE = 30_000
#: With more parameters than this, the decision over the reals is out of reach.
MOST_DECIDED = 2
_EXPONENTS = range(2, 18, 2)
#: Of the time left, the share for improving a decided constant. The rest is for handing it back.
_TIME_SHARE = 0.85
#: Of a range, beside the widest. Directions are searched as if none were narrower.
_LEAST_WIDTH = 1e-70
#: Stands in for a lower bound that overflows.
_LARGEST = 1e305

#: Whether Q ≥ c·δᵉ is proved, given e and c.
Holds = Callable[[int, fmpq], bool]


@dataclass(frozen=True)
class Separation:
    """Bounds on Q, the sum of the squared differences of two members' raw moments.

    For θ and ω in the box and 0 < δ ≤ ``delta_max``, ω ∉ 𝒩(θ, δ) implies Q ≥ constant·δ^exponent.

    Attributes
    ----------
    exponent : int
        An even number. It is 2 where the moments are injective with full rank on the box.
    constant : float
        Proved, and so at most the best one.
    delta_max : float
        The largest δ for which the bound is claimed; often infinite.
    lipschitz : float
        The other way round, Q ≤ lipschitz·‖θ − ω‖².
    order : int
        The highest order of the moments in Q.
    method : str
        "interval arithmetic" or "real decision".
    """

    exponent: int
    constant: float
    delta_max: float
    lipschitz: float
    order: int
    method: str


@np.errstate(all="ignore")
def largest(polynomial: Polynomial, box: Box) -> float:
    """An upper bound over the box."""
    low, high = (end[None] for end in box.ends)
    enclose = Enclosures([polynomial], (low + high)[0] / 2, box.units)
    for _ in range(8):
        low, high = halves(low, high, enclose.influence(enclose(low, high)).argmax(axis=1))
    return float(np.nan_to_num(enclose(low, high).upper.max(), nan=np.inf, posinf=np.inf))


def _moments(box: Box, order: int) -> list[Polynomial]:
    return [box.family.exact_moment(index) for index in up_to(box.family.dim, order)]


def _sum_of_squares(polynomials: list[Polynomial]) -> Polynomial:
    return sum((p * p for p in polynomials[1:]), polynomials[0] ** 2)


class _Stretch:
    """‖θ − ω‖²/Q, which has a pole where moments coincide, or their Jacobian loses rank.

    For any y, Q ≥ (y·(M(ω) − M(θ)))²/‖y‖². Each moment is searched in a unit of its own, about its
    range on the box.
    """

    @np.errstate(all="ignore")
    def __init__(self, box: Box, order: int) -> None:
        moments = _moments(box, order)
        (low, high), narrowest = box.ends, _LEAST_WIDTH * box.units.max()
        high = np.where(low < high, np.maximum(high, low + narrowest), high)
        enclose = Enclosures(moments, (low + high) / 2, power_of_two(high - low))
        self._units = power_of_two(enclose(low[None], high[None]).radius()[0])
        moments = [m / exact(u) for m, u in zip(moments, self._units, strict=True)]
        self.rays = Rays(box, moments, narrowest=narrowest)
        self._metric = np.diag(np.maximum(self._units.min() / self._units, 1e-125) ** 2)

    def __call__(self, cells: Cells) -> tuple[Array, Array, Array]:
        rays = self.rays
        gaps = Gaps(rays, cells, np.tile(self._metric, (len(cells.low), 1, 1)))
        costs = np.hypot.reduce(gaps.ys / self._units, axis=2, initial=0)
        most = np.fmin.reduce(costs / np.minimum(gaps.per_length(), _LARGEST), axis=1) ** 2 * MARGIN
        central = (costs * rays.norm(cells.middle, cells.middle)[:, None] / gaps.along.centre) ** 2
        return most, central[:, 1], gaps.influence(central) + rays.norm_influence(cells)


def _statement(box: Box, order: int, upper: Order) -> tuple[Holds, bool]:
    """The test of the inequality; and whether it is about the plain distance, and so any δ."""
    family, pair = box.family, pair_of(box.family)
    gaps, squared = list(map(pair.difference, _moments(box, order))), squared_distance(family)
    sides, q = [(s, False) for side in box.sides for s in pair.both(side)], _sum_of_squares(gaps)
    if satisfiable(System(gaps, sides, [squared])) is False:
        return (
            lambda e, c: (
                satisfiable(System([], [*sides, (c * squared ** (e // 2) - q, True)])) is False
            ),
            True,
        )
    require_determinacy(family)
    size = 2 * family.size
    ring = polynomial_ring(f"x{i}" for i in range(2 * size + 2))
    given, delta, spare = ring.gens()[:size], ring.gen(size), ring.gens()[size + 1 :]
    near = exists(
        range(size + 1, 2 * size + 2), formula_of(nearness(family, upper(), given, delta, spare))
    )
    within = [(substitute(s, given, ring), False) for s, _ in sides] + [
        (delta, True),
        (1 - delta, False),
    ]
    far = both(formula_of(System([], within)), negated(quantifier_free(near, simplify=False)))

    def holds(e: int, c: fmpq) -> bool:
        short = formula_of(System([], [(c * delta**e - substitute(q, given, ring), True)]))
        return not quantifier_free(exists(range(size + 1), both(far, short)))

    return holds, False


def _greatest_power(
    holds: Callable[[fmpq], bool], low: int, high: int, took: float, deadline: Deadline
) -> int:
    """The greatest n below ``high`` for which 2ⁿ is proved in time; ``low`` was, in ``took`` s.

    A proof takes about as long for any constant, and a refutation far less. So the search comes
    from above, where even one more proof gains much, and each trial has the time for a proof.
    """
    deadline, step = deadline.within(_TIME_SHARE * deadline.remaining), 4
    while high - low > 1:
        middle, step = max(high - step, (low + high) // 2), 2 * step
        allowed = deadline.within(max(deadline.remaining / 8, 3 * took))
        proved = attempt(partial(holds, fmpq(2) ** middle), allowed)
        low, high = (middle, high) if proved else (low, middle)
    return low


def _decided(box: Box, order: int, upper: Order, deadline: Deadline) -> tuple[int, float, float]:
    """The least even exponent that holds with a constant over 2⁻⁴⁰ of Q, and the best 2ⁿ."""
    holds, plain = _statement(box, order, upper)
    size = sum(largest(_sum_of_squares(gradient(moment)), box) for moment in _moments(box, order))
    diameter = math.hypot(*(box.ends[1] - box.ends[0])) or 1.0
    for exponent in _EXPONENTS[plain:]:
        high = math.ceil(math.log2(size) + (2 - exponent) * math.log2(diameter)) + 8
        started = time.monotonic()
        if holds(exponent, fmpq(2) ** (low := high - 48)):
            took = time.monotonic() - started
            best = _greatest_power(partial(holds, exponent), low, high, took, deadline)
            if not (2.0**best):
                raise OverflowError
            return exponent, 2.0**best, math.inf if plain else 1.0
    raise OutOfTime(f"no exponent up to {_EXPONENTS[-1]} holds")


def _lipschitz(box: Box, order: int) -> float:
    slopes = [entry for moment in _moments(box, order) for entry in gradient(moment)]
    return largest(_sum_of_squares(slopes), box)


def by_intervals(
    box: Box, order: int, effort: float = math.inf
) -> Iterator[Separation | tuple[Array, Array]]:
    """Ever better separations with the exponent 2; or the pole that stands in their way."""
    lipschitz = _lipschitz(box, order)
    for found in supremum([_Stretch(box, order)], _TIGHTNESS, _PATIENCE, effort):
        if found.pole:
            yield found.pole
        else:
            # With no two points in the box, any constant holds.
            constant = min(1 / (found.bound * MARGIN), _LARGEST) if found.bound else 1.0
            yield Separation(2, constant, math.inf, lipschitz, order, "interval arithmetic")


def by_decision(box: Box, order: int, upper: Order, deadline: Deadline) -> Separation:
    """Run it under the deadline, as it may take any time."""
    lipschitz = _lipschitz(box, order)
    return Separation(*_decided(box, order, upper, deadline), lipschitz, order, "real decision")


def samples_needed(box: Box, gap: Separation, epsilon: float, delta: float) -> int:
    """Each point of the confidence region has moments within √(m·V/(δ·n)) of the sample's.

    Here m is the number of moments, and V bounds the sum of their variances. So two such points
    have Q ≤ 4·m·V/(δ·n), which must be less than the separation at ε.
    """
    family, indices = box.family, up_to(box.family.dim, gap.order)
    doubled = (family.exact_moment(tuple(2 * n for n in index)) for index in indices)
    variance = largest(sum(doubled, -_sum_of_squares(_moments(box, gap.order))), box)
    least = Fraction(gap.constant) * Fraction(min(epsilon, gap.delta_max)) ** gap.exponent
    return math.floor(4 * len(indices) * Fraction(variance) / (Fraction(delta) * least)) + 1
