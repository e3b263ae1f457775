"""The axis of values: linear, or logarithmic where a heavy tail would crush the rest."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from momentry.numeric.ndarrays import Array

#: A tail is heavy if it reaches so many times the distance between the quartiles.
_HEAVY = 15
#: Positive values span decades if the greatest is so many times the median.
_DECADES = 50


@dataclass(frozen=True)
class Scale:
    """By matplotlib's name. One by "asinh" is linear within ``width`` of 0."""

    name: str = "linear"
    width: float = 1.0

    @staticmethod
    def of(x: Array, frequencies: Array) -> "Scale":
        low, middle, high = np.quantile(
            x, [0.25, 0.5, 0.75], weights=frequencies, method="inverted_cdf"
        )
        if x.min() > 0 and x.max() > _DECADES * middle:
            return Scale("log")
        if not 0 < _HEAVY * (high - low) < np.ptp(x) or np.abs(x).max() > _HEAVY * np.ptp(x):
            return Scale()
        return Scale("log") if x.min() > 0 else Scale("asinh", float(high - low) / 2)

    @property
    def least(self) -> float:
        """Values must lie above this to be drawn."""
        return 0.0 if self.name == "log" else -np.inf

    def forward(self, x: Array) -> Array:
        if self.name == "linear":
            return x
        return np.asarray(np.log10(x) if self.name == "log" else np.arcsinh(x / self.width))

    def backward(self, y: Array) -> Array:
        if self.name == "linear":
            return y
        return np.asarray(10.0**y if self.name == "log" else self.width * np.sinh(y))

    def grid(self, low: float, high: float, size: int) -> Array:
        first, last = self.forward(np.array([low, high]))
        return self.backward(np.linspace(first, last, size))

    def apply(self, *setters: Any) -> None:
        """Given such methods as ``axes.set_xscale``."""
        for setter in setters:
            setter(self.name, **({"linear_width": self.width} if self.name == "asinh" else {}))


def has_heavy_tail(x: Array, frequencies: Array) -> bool:
    """Whether values that are not negative reach far above their bulk."""
    return bool(x.min() >= 0 and Scale.of(x, frequencies).name != "linear")
