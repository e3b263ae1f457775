"""Calling a plugin's numeric functions, whether or not they broadcast."""

from collections.abc import Callable
from typing import Any

import numpy as np

from momentry.model.parameters import Values
from momentry.numeric.jets import Jet, unwrapped
from momentry.numeric.ndarrays import Array


def has_jets(values: Values) -> bool:
    return Jet in map(type, values.values())


def evaluated(function: Callable[..., Any], x: Array, values: Values) -> Array:
    """The function on all members at once, or else on one member and one point at a time."""
    if has_jets(values) or isinstance(x, Jet):
        found: Array = unwrapped(function(x, **values))
        return found
    try:
        return np.asarray(function(x, **values), dtype=float)
    except (TypeError, ValueError):
        each = np.vectorize(
            lambda x, *member: function(x, **dict(zip(values, member, strict=True))),
            otypes=[float],
        )
        return np.asarray(each(x, *values.values()))


def filled(result: Array, points: Array, values: Values) -> Array:
    """The result with an entry for each point and each member, even if it ignores some."""
    shape = np.broadcast_shapes(np.shape(points), *map(np.shape, values.values()))
    return result if np.shape(result) == shape else np.broadcast_to(result, shape)
