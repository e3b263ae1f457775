"""How many moments determine a family."""

from collections.abc import Iterable, Sequence

from momentry import limits
from momentry.api.families import family as find_family
from momentry.deadline import Deadline, call
from momentry.errors import FamilyError
from momentry.identifiability.chain import Chain, follow_chain
from momentry.identifiability.count import Count
from momentry.identifiability.counting import count_moments
from momentry.identifiability.evidence import Prover
from momentry.identifiability.provers.catalogue import PROVERS
from momentry.identifiability.variety import Variety, variety_of
from momentry.model.family import Family
from momentry.registry.discovery import registry


def provers() -> tuple[Prover, ...]:
    return (*PROVERS, *registry().provers)


def moment_count(family: str | Family, time_limit: float | None = 30) -> Count:
    """Proved bounds on the number of moments that determine a member.

    For a multivariate family it is the total order.

    Parameters
    ----------
    family : str or Family
        The family, or its specification.
    time_limit : float or None
        Seconds, or None for no limit. Out of time means wider bounds, never a guess.

    Returns
    -------
    Count
        The ``lower`` and ``upper`` bounds, their ``evidence``, and the ``value`` where they meet.

    Examples
    --------
    >>> moment_count("mixture(poisson, k=2)").value
    3
    """
    deadline = Deadline(time_limit)
    return count_moments(find_family(family), provers(), deadline)


def proof_script(count: Count) -> str:
    """A Python script that checks the bounds of a count without this package.

    It needs sympy and python-flint, and some need z3-solver. It fails unless it has checked every
    bound. `momentry count --proof` writes the same text.

    Parameters
    ----------
    count : Count
        What `moment_count` returned, or a saved one.

    Returns
    -------
    str

    Examples
    --------
    >>> proof_script(moment_count("gamma")).splitlines()[-1]
    'conclude(unchecked)'
    """
    if not isinstance(count, Count):
        raise TypeError(f"proof_script takes what moment_count returns, got {count!r}")
    # Imported here, as every other call would start more slowly for it.
    from momentry.identifiability.referee.proof_script import script_of

    return script_of(count)


def export(family: str | Family, order: int, to: str, time_limit: float | None = 60) -> str:
    """The moment system up to an order, for another program, as `momentry export` writes it.

    Parameters
    ----------
    family : str or Family
        The family, or its specification.
    order : int
        The highest order; in several dimensions, the total order.
    to : str
        "singular", "macaulay2", "julia", "smt2" or "latex".
    time_limit : float or None
        Seconds, after which it raises `OutOfTime`.

    Returns
    -------
    str

    Examples
    --------
    >>> print(export("poisson", order=1, to="latex").splitlines()[0])
    % The moments of poisson up to order 1.
    """
    from momentry.identifiability.referee.exports import exported

    chosen, order = find_family(family), limits.whole_number("the order", order, 1, limits.ORDER)
    return call(lambda: exported(chosen, order, str(to).lower()), Deadline(time_limit))


def ideal_chain(family: str | Family, time_limit: float | None = 30) -> Chain:
    """Which orders enlarge the ideal of moment differences, and whether a later one can.

    Parameters
    ----------
    family : str or Family
        The family, or its specification.
    time_limit : float or None
        Seconds, or None for no limit. Out of time means fewer steps, and no proof that they end.

    Returns
    -------
    Chain
        Its ``steps``, the ``index`` of the last growth, and whether that is ``proved`` to be last.

    Examples
    --------
    >>> ideal_chain("convolution(gaussian, laplace)")
    Chain(convolution(gaussian, laplace), index=6, proved=True, redundant=[3, 5])
    """
    deadline = Deadline(time_limit)
    return follow_chain(find_family(family), provers(), deadline)


def moment_variety(
    family: str | Family,
    order: int | None = None,
    time_limit: float | None = 60,
    *,
    moments: Iterable[int | Sequence[int]] | None = None,
) -> Variety:
    """The variety that the moments up to an order sweep out, or any chosen ones.

    Parameters
    ----------
    family : str or Family
        The family, or its specification.
    order : int
        The highest order; in several dimensions, the total order.
    time_limit : float or None
        Seconds for the dimension, and as many for each of ``solutions``, ``degree`` and
        ``equations()``.
    moments : iterable of int or of tuple, optional
        In place of ``order``, the order of each moment, such as ``(1, 2)`` for E[X·Y²].

    Returns
    -------
    Variety
        Its ``dimension``, ``expected_dimension``, ``defect``, ``degree``, ``solutions`` and
        ``equations()``.

    Examples
    --------
    >>> moment_variety("mixture(gaussian(dim=3), k=2)", order=3).defect
    2
    """
    deadline = Deadline(time_limit)
    if (order is None) == (moments is None):
        raise FamilyError("give either an order, or the moments one by one")
    found = find_family(family)
    if moments is None:
        return variety_of(found, limits.whole_number("the order", order, 1, limits.ORDER), deadline)
    if isinstance(moments, str) or not isinstance(moments, Iterable):
        raise FamilyError(f"moments must be a list of orders, such as [1, 3, 5]; got {moments!r}")
    chosen = tuple(dict.fromkeys(map(found.index_of, moments)))
    if not chosen or not all(map(any, chosen)):
        raise FamilyError("moments must hold at least one order, and none that is 0")
    return variety_of(found, max(map(sum, chosen)), deadline, chosen)
