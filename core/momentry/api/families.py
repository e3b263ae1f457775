"""Families by name."""

from functools import lru_cache
from typing import Any

from momentry.api import pickling  # noqa: F401 (it tells pickle how to write families)
from momentry.errors import FamilyError
from momentry.model.contract import checks_passed
from momentry.model.distribution import Distribution, member
from momentry.model.family import Family
from momentry.model.parameters import Values
from momentry.model.regression import Regression
from momentry.registry.discovery import BUILT_IN, registry
from momentry.registry.specification import Lookup, parse


def families() -> list[str]:
    """The names of the registered families, sorted.

    Returns
    -------
    list of str
    """
    entries = registry().entries
    return sorted(name for name, entry in entries.items() if isinstance(entry.value, Family))


def family(spec: str | Family) -> Family:
    """The family that a specification builds.

    Parameters
    ----------
    spec
        A family, or its specification, such as ``"mixture(gaussian, k=2)"``; or a distribution
        of scipy.stats, such as ``stats.genextreme``.

    Returns
    -------
    Family

    Examples
    --------
    >>> family("mixture(gaussian, k=2)").parameters
    (weight_1, mean_1, variance_1, mean_2, variance_2)
    """
    if isinstance(spec, Regression):
        spec.refuse()
    if isinstance(spec, Family):
        return spec
    kinds = spec.__mro__ if isinstance(spec, type) else type(spec).__mro__
    if any(kind.__module__.startswith("scipy.stats") for kind in kinds):
        return _first_equal(registry().provided("scipy", BUILT_IN)(spec))
    if not isinstance(spec, str):
        raise FamilyError(f"expected a family or its specification, got {type(spec).__name__}")
    lookup = registry().lookup
    found, used = _parsed(spec, lookup)
    if any(lookup(name) is not value for name, value in used.items()):
        # A name has been registered anew, as when a notebook's cell is run again.
        _parsed.cache_clear()
        return _parsed(spec, lookup)[0]
    return found


@lru_cache(maxsize=128)
def _parsed(spec: str, lookup: Lookup) -> tuple[Family, dict[str, object]]:
    """The family, and what each name in its specification stood for."""
    used: dict[str, Any] = {}
    return _first_equal(parse(spec, lambda name: used.setdefault(name, lookup(name)))), used


@lru_cache(maxsize=128)
def _first_equal(built: Family) -> Family:
    """Equal families become one object, which keeps the polynomials derived so far."""
    return built


def register(new: Family) -> Family:
    """Make a family known by its name in this process, as a plugin would.

    Parameters
    ----------
    new
        A family from `define`.

    Returns
    -------
    Family
        The same one.
    """
    registry().register(new)
    return new


def distribution(spec: str | Family, params: Values | None = None) -> Distribution:
    """One member of a family.

    Parameters
    ----------
    spec
        A family, or its specification, such as ``"mixture(gaussian, k=2)"``.
    params
        A value for each free parameter, by name. The last weight of a mixture may be left out.

    Returns
    -------
    Distribution

    Examples
    --------
    >>> round(float(distribution("poisson", {"rate": 2}).cdf(1)), 4)
    0.406
    """
    chosen = family(spec)
    return Distribution(chosen, member(chosen, params or {}))


def check_family(spec: str | Family) -> list[str]:
    """Compare the generator with the support, density, cdf and sampler, at a few members.

    Parameters
    ----------
    spec
        A family, or its specification, such as ``"mixture(gaussian, k=2)"``.

    Returns
    -------
    list of str
        The names of the checks that apply.

    Raises
    ------
    FamilyError
        With each failure.

    Examples
    --------
    >>> check_family("poisson")
    ['moments', 'logpdf', 'cdf', 'sample']
    """
    return checks_passed(family(spec))
