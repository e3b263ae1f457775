"""Moments and cumulants as exact functions of the parameters, each derived from the other."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import sympy

from momentry import limits
from momentry.algebra.extended import Exact, Extended, written_out
from momentry.algebra.indices import Index, recurrence
from momentry.algebra.polynomials import Polynomial
from momentry.errors import FamilyError
from momentry.model.parameters import Parameters, Values
from momentry.numeric.compiled import Compiled
from momentry.numeric.ndarrays import Array


class ExactMoments(Parameters):
    """The part of `Family` that knows its moments.

    `general_moment` is rational in the parameters, and may hold real constants. `exact_moment` is
    the same where it is a polynomial over Q, and raises otherwise, so that no proof that needs a
    polynomial can be run on anything else.
    """

    dim: int = 1
    #: Whether the moments are known as functions of the parameters.
    has_moments: bool = True

    @property
    def polynomial(self) -> bool:
        """Whether they are polynomials over Q."""
        return self.has_moments

    def moment(self, order: int | Sequence[int]) -> sympy.Expr:
        """E[X^order], as a function of the parameters.

        Parameters
        ----------
        order
            A whole number, or in several columns a tuple of them.

        Returns
        -------
        sympy.Expr
        """
        return written_out(self.general_moment(self.index_of(order)), self.parameters)

    def cumulant(self, order: int | Sequence[int]) -> sympy.Expr:
        """The cumulant of that order, as a function of the parameters.

        Parameters
        ----------
        order
            A whole number, or in several columns a tuple of them.

        Returns
        -------
        sympy.Expr
        """
        return written_out(self.general_cumulant(self.index_of(order)), self.parameters)

    def index_of(self, order: int | Sequence[int]) -> Index:
        """The index of a moment, from a whole number or one for each column."""
        orders = tuple(order) if isinstance(order, Sequence | np.ndarray) else (order,)
        if len(orders) != self.dim:
            raise FamilyError(f"{self} needs an order for each of its {self.dim} coordinates")
        index = tuple(limits.whole_number("the order", n, 0, limits.ORDER) for n in orders)
        limits.whole_number("the order", sum(index), 0, limits.ORDER)
        return index

    @cached_property
    def _moments(self) -> dict[Index, Exact]:
        return {(0,) * self.dim: self.ring.constant(1)}

    @cached_property
    def _cumulants(self) -> dict[Index, Exact]:
        return {(0,) * self.dim: self.ring.constant(0)}

    def general_moment(self, index: Index) -> Exact:
        if index not in self._moments:
            self._moments[index] = self.derive_moment(index)
        return self._moments[index]

    def general_cumulant(self, index: Index) -> Exact:
        if index not in self._cumulants:
            self._cumulants[index] = self.derive_cumulant(index)
        return self._cumulants[index]

    def exact_moment(self, index: Index) -> Polynomial:
        return self._over_q(self.general_moment(index), index)

    def exact_cumulant(self, index: Index) -> Polynomial:
        return self._over_q(self.general_cumulant(index), index)

    def _over_q(self, value: Exact, index: Index) -> Polynomial:
        if isinstance(value, Extended):
            raise FamilyError(
                f"this needs moments that are polynomials with rational coefficients, and {self} "
                f"is not polynomial at order {sum(index)}"
            )
        return value

    def derive_moment(self, index: Index) -> Exact:
        return self._recurrence(index) + self.general_cumulant(index)

    def derive_cumulant(self, index: Index) -> Exact:
        return self.general_moment(index) - self._recurrence(index)

    def _recurrence(self, index: Index) -> Exact:
        """M_index − κ_index, from lower orders."""
        total: Exact = self.ring.constant(0)
        # Lowest moments first, so that the recursion stays shallow.
        for part, rest, coefficient in reversed(list(recurrence(index))):
            if part != index and not (cumulant := self.general_cumulant(part)).is_zero():
                total += coefficient * cumulant * self.general_moment(rest)
        return total

    def cgf(self, t: sympy.Symbol) -> sympy.Expr | None:
        """A univariate family's cumulant generating function in closed form, if it is known.

        Parameters
        ----------
        t
            The symbol for its argument.

        Returns
        -------
        sympy.Expr or None
        """
        return None

    def joint_cgf(self, t: Sequence[sympy.Symbol]) -> sympy.Expr | None:
        """As `cgf`, in any number of columns.

        Parameters
        ----------
        t
            A symbol for each column.

        Returns
        -------
        sympy.Expr or None
        """
        return self.cgf(t[0]) if self.dim == 1 else None

    def cgfs_on_lines(self, t: sympy.Symbol) -> list[sympy.Expr] | None:
        """The cumulant generating function along lines that span the space, if it is known.

        Where all of these converge near 0, the moments exist and determine each member.

        Parameters
        ----------
        t
            The symbol for the place on each line.

        Returns
        -------
        list of sympy.Expr, or None
        """
        cgf = self.cgf(t) if self.dim == 1 else None
        return None if cgf is None else [cgf]

    @cached_property
    def _spread(self) -> Compiled:
        axes = np.eye(self.dim, dtype=int)
        return Compiled(
            [self.general_cumulant(tuple(i)) for i in [*axes.tolist(), *(2 * axes).tolist()]]
        )

    def spread(self, values: Values) -> tuple[Array, Array]:
        """The mean and the variance of each coordinate, along a last axis.

        A family without moments gives its median, and the variance that its quartiles suggest.
        """
        both = self._spread(self.pack(values))
        return both[..., : self.dim], both[..., self.dim :]
