"""What a plugin can provide."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import pluggy

from momentry.model.family import Family

hookspec = pluggy.HookspecMarker("momentry")
hookimpl = pluggy.HookimplMarker("momentry")


@hookspec
def momentry_families() -> Iterable[Family]:  # type: ignore[empty-body]
    """Families, each known by its name."""


@hookspec
def momentry_forms() -> Iterable[Callable[..., Family]]:  # type: ignore[empty-body]
    """Functions that build a family from others, each known by its ``__name__``."""


@hookspec
def momentry_provers() -> Iterable[Any]:  # type: ignore[empty-body]
    """Further provers for the moment count."""


@hookspec
def momentry_candidates(families: Sequence[Family], sizes: Sequence[int]) -> Iterable[Family]:  # type: ignore[empty-body]
    """More families for `select` to try, built from those that suit the data, in these sizes."""


@hookspec
def momentry_with_atoms(family: Family, places: Sequence[float]) -> Iterable[Family]:  # type: ignore[empty-body]
    """For `select`: the mixture of a point at each of these places, and then of the family."""


@hookspec
def momentry_with_low_end(families: Sequence[Family]) -> Iterable[Family]:  # type: ignore[empty-body]
    """For `select`: forms of these families that suit rows which lack the lowest values."""


@hookspec
def momentry_in_columns(family: Family, dim: int) -> Iterable[Family]:  # type: ignore[empty-body]
    """For `select`: families for so many columns of labels, built from this one for one column."""


@hookspec
def momentry_refusals() -> Mapping[str, str]:  # type: ignore[empty-body]
    """Names of families that are not polynomial, each with the reason."""
