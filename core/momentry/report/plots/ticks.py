"""Ticks at round numbers that do not crowd each other, on an axis of any scale."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

#: Ticks are at least this share of an axis apart, as labels are wider than they are high.
_GAPS = {"x": 0.125, "y": 0.05}
#: A logarithmic axis over less than this factor takes the ticks of a linear one.
_NARROW = 5
#: Numbers of these sizes are written in full.
_LEAST_WRITTEN, _GREATEST_WRITTEN = 1e-4, 1e6


def _place(axis: Any, candidates: Iterable[float], write: Callable[[float], str]) -> None:
    """Each candidate in turn gets a tick, if it is in view and has room."""
    along, view = axis.get_transform().transform, np.sort(axis.get_view_interval())
    values = np.array([x for x in candidates if view[0] <= x <= view[1] * (1 + 1e-9)])
    gap, placed = _GAPS[axis.axis_name] * np.ptp(along(view)), dict[float, float]()
    for x, place in zip(values.tolist(), along(values).tolist(), strict=True):
        if all(abs(place - other) >= gap for other in placed.values()):
            placed[x] = place
    axis.set_ticks(sorted(placed))
    axis.set_major_formatter(lambda x, _: write(x))
    axis.set_minor_formatter("")


def _written(x: float) -> str:
    if x == 0 or _LEAST_WRITTEN <= abs(x) < _GREATEST_WRITTEN:
        return f"{x:,.10g}".replace("-", "−")
    mantissa, power = f"{x:.9e}".split("e")
    factor = {1: "", -1: "-"}.get(int(own), "") if abs(own := float(mantissa)) == 1 else None
    return "$" + (rf"{own:.10g}\times" if factor is None else factor) + f"10^{{{int(power)}}}$"


def _percentage(share: float) -> str:
    if share < 0.5:
        return _written(float(f"{100 * share:.3g}")) + "%"
    return f"{100 * share:.14g}%"


def readable(axis: Any) -> None:
    """For a logarithmic or an asinh axis, once its limits are settled."""
    from matplotlib.ticker import MaxNLocator

    low, high = np.sort(axis.get_view_interval())
    if low > 0 and high < _NARROW * low:
        _place(axis, MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(low, high), _written)
        return
    top = int(np.log10(max(-low, high))) + 1
    bottom = int(np.floor(np.log10(low))) if low > 0 else top - 12
    powers = 10.0 ** np.arange(bottom, top + 1)
    if low > 0:
        # The powers of ten that are kept are evenly spaced, and count from 1.
        step = int(np.ceil(_GAPS[axis.axis_name] * np.log10(high / low)))
        kept = powers[np.arange(bottom, top + 1) % step == 0]
        between = np.outer([5, 2] if high < 1000 * low else [], powers).ravel()
        _place(axis, [*kept, *between], _written)
    else:
        sizes = np.outer([1, 5, 2], powers[::-1]).ravel()
        _place(axis, [0, *np.column_stack([sizes, -sizes]).ravel()], _written)


def on_paper(axis: Any) -> None:
    """For the levels of a probability paper."""
    small = np.outer([1, 5, 2], 10.0 ** -np.arange(1, 14)).ravel()
    _place(axis, [0.5, *np.column_stack([small, 1 - small]).ravel(), 0.3, 0.7], _percentage)


def as_percentages(axis: Any) -> None:
    axis.set_major_formatter(lambda share, _: f"{100 * share:.6g}%")
