"""What a family declares about itself, and the engine takes on trust."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from momentry.model.parameters import Values
from momentry.numeric.ndarrays import Array

if TYPE_CHECKING:
    from momentry.model.family import Family


@dataclass(frozen=True)
class Crossings:
    """A cited fact: how often a linear combination of members can change sign.

    ``changes(m)`` bounds the sign changes of any combination of m measures of this ``kind``, or is
    None where no bound is known. Without ``changes``, the measures are single atoms. With a
    ``kernel``, the fact is about mixing measures: each member is the named kernel mixed over one,
    and its first n moments determine that measure's first n. In several dimensions the fact is
    about the members' projections on any line.
    """

    kind: str
    source: str
    changes: Callable[[int], int | None] | None = None
    kernel: str | None = None


class Facts:
    """The part of `Family` that cites what is known about it."""

    crossings: tuple[Crossings, ...] = ()
    #: A source for the fact that distinct members are linearly independent, if they are.
    independent: str | None = None
    #: The parameters that move a corner of the density; None leaves them to be probed for.
    corners: tuple[str, ...] | None = None
    #: Those that each set an end of the support, at which the density is finite and positive.
    edges: tuple[str, ...] = ()

    #: Whether the likelihood of a row in several columns is conditional on its total.
    given_totals = False

    #: Whether `spread` knows where a member lies. Otherwise it gives nan, and a fit asks the rows.
    has_spread = True

    def of_shares(self) -> "Family | None":
        """For one that is given its totals: the family of a row's shares, if that has moments."""
        return None

    def member_near(self, centres: Array, variances: Array) -> Values | None:
        """Without moments: a start for each row of these, which have a column for each axis."""
        return None

    def symmetry(self, axis: int) -> tuple[Array, Array] | None:
        """Without moments: each number's power of this axis's unit, and its share of a shift."""
        return None

    def mean_and_covariance(self, values: Values) -> tuple[Array, Array] | None:
        """Without moments in general: those of one member, if there is a formula."""
        return None

    def mean_and_variance(self, values: Values) -> tuple[Array, Array] | None:
        """The same in one column, for any number of members at once."""
        return None

    def radius_bound(self, values: Values) -> float | None:
        """A lower bound in closed form on the radius of identifiability, if one is known."""
        return None

    def limit(self, name: str) -> str | None:
        """What the family tends to as this parameter grows without bound, in a few words."""
        return None
