"""The 14 covariance structures of mclust (Scrucca, Fop, Murphy and Raftery 2016).

A code's letters stand for the volume, the shape and the axes. Each is Equal in all components,
Varies between them, or is that of the Identity matrix.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations, islice
from typing import Any, Literal

import numpy as np
import sympy

import momentry as mt
from momentry.plugin import Array, Chart, Groups, Structure, suggestion
from momentry_families.gaussian import m_steps
from momentry_families.gaussian.axis_chart import AxisChart, known_class_variances

#: By the letters of the volume and the shape.
_RULES: dict[str, m_steps.Rule] = {
    "EI": m_steps.one_sphere,
    "VI": m_steps.own_spheres,
    "EE": m_steps.one_volume_and_shape,
    "VE": m_steps.one_shape,
    "EV": m_steps.one_volume,
    "VV": m_steps.untied,
}
#: These need no axes, and are the same in any units.
_OF_MATRICES: dict[str, Callable[[Array, Array, Array], Array]] = {
    "EEE": m_steps.one_matrix,
    "VEE": m_steps.proportional_matrices,
    "EVV": m_steps.one_determinant,
    "VVV": m_steps.own_matrices,
}
_ALIASES = {"spherical": "VII", "diagonal": "VVI", "diag": "VVI", "tied": "EEE", "full": "VVV"}
#: The rows that a class needs for a volume of its own, and for a shape or axes too.
_ROWS_FOR_VOLUME, _ROWS_FOR_SHAPE = 2.5, 4.5


def _each_rule(
    rules: Sequence[tuple[m_steps.Rule, slice]], weights: Array, variances: Array, volumes: Array
) -> Array:
    """As one rule, for the lanes of these in turn."""
    found, start = np.empty(variances.shape), 0
    for rule, lanes in rules:
        own = slice(start, start := start + lanes.stop - lanes.start)
        found[own] = rule(weights[own], variances[own], volumes[own])
    return found


@dataclass(frozen=True)
class GaussianStructure(Structure):
    code: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "aligned", self.code[2] == "I")
        object.__setattr__(self, "linear", self.code in ("EII", "VII", "EEI", "VVI", "EEE", "VVV"))
        object.__setattr__(self, "spherical", self.code[1] == "I")
        object.__setattr__(self, "own_shapes", self.code[1] == "V")
        own_widths = self.aligned and self.code[1] != "I"
        object.__setattr__(self, "unit_free", own_widths or self.code in _OF_MATRICES)

    @cached_property
    def nested(self) -> tuple[Structure, ...]:
        rank = "IEV".index
        return tuple(
            other
            for other in STRUCTURES.values()
            if all(rank(a) <= rank(b) for a, b in zip(other.code, self.code, strict=True))
        )

    def size(self, k: int, dim: int) -> int:
        sizes, copies = (1, dim - 1, dim * (dim - 1) // 2), {"I": 0, "E": 1, "V": k}
        return sum(size * copies[letter] for size, letter in zip(sizes, self.code, strict=True))

    def fewest_rows(self, dim: int) -> float:
        volume, shape, axes = tuple(self.code)
        if shape == "V":
            # Common axes too can turn until a class of up to ``dim`` rows lies flat.
            return {"I": _ROWS_FOR_SHAPE, "E": dim + _ROWS_FOR_VOLUME, "V": 2 * (dim + 1)}[axes]
        return 0 if volume == "E" else _ROWS_FOR_SHAPE if axes == "V" else _ROWS_FOR_VOLUME

    def fewest_rows_on_average(self, dim: int) -> float:
        # Each class turns the thinnest of its own axes across up to ``dim`` of its rows.
        return 2 * (dim + 1) if self.code[2] == "V" else self.fewest_rows(dim)

    @classmethod
    def impose(
        cls, groups: Groups, weights: Array, spreads: Array, earlier: Array | None, scales: Array
    ) -> None:
        before = spreads if earlier is None else earlier
        turning: dict[str, list[tuple[m_steps.Rule, slice]]] = {}
        for structure, own in groups:
            rule = _RULES[(code := structure.code)[:2]]
            if code in _OF_MATRICES:
                spreads[own] = _OF_MATRICES[code](weights[own], spreads[own], before[own])
            elif code[1] == "I":
                spreads[own] = (
                    rule(weights[own], spreads[own] * scales**2, weights[own]) / scales**2
                )
            elif code[2] == "I":
                spreads[own] = rule(weights[own], spreads[own], before[own].sum(axis=-1))
            else:
                turning.setdefault(code[2], []).append((rule, own))
        # Axes take most of a step's time, however few the lanes, so each kind is found in one go.
        for letter, rules in turning.items():
            lanes = np.concatenate([np.arange(own.start, own.stop) for _, own in rules])
            common = m_steps.near_common_axes if earlier is None else m_steps.on_common_axes
            on_axes, units = (
                m_steps.on_own_axes if letter == "V" else common,
                np.outer(scales, scales),
            )
            given = weights[lanes], spreads[lanes] * units, before[lanes] * units
            spreads[lanes] = on_axes(partial(_each_rule, rules), *given, scales) / units

    def on_an_axis(self) -> Literal["fixed", "shared", "own"]:
        return "fixed" if self.code[1] == "I" else "own" if self.code[:2] == "VV" else "shared"

    def _scales(self, scales: Array) -> Array:
        return np.ones_like(scales) if self.unit_free else scales

    def covariances(self, k: int, dim: int, symbols: Iterator[sympy.Symbol]) -> list[sympy.Matrix]:
        def volume() -> sympy.Expr:
            return next(symbols)

        def shape() -> sympy.Matrix:
            widths = list(islice(symbols, dim - 1))
            return sympy.diag(*widths, 1 / sympy.prod(widths))

        def axes() -> sympy.Matrix:
            """Where shapes and axes are tied alike, shears serve for rotations, and are simpler."""
            found = sympy.eye(dim)
            for (i, j), u in zip(combinations(range(dim), 2), symbols, strict=False):
                step = sympy.eye(dim)
                if self.code[1] == self.code[2]:
                    step[j, i] = u
                else:
                    step[i, i] = step[j, j] = (1 - u**2) / (1 + u**2)
                    step[j, i], step[i, j] = 2 * u / (1 + u**2), -2 * u / (1 + u**2)
                found *= step
            return found

        def each(letter: str, make: Callable[[], Any]) -> list[Any]:
            if letter == "V":
                return [make() for _ in range(k)]
            return [make() if letter == "E" else sympy.eye(dim)] * k

        parts = zip(*map(each, self.code, (volume, shape, axes)), strict=True)
        return [size * turn * widths * turn.T for size, widths, turn in parts]

    def chart(self, means: Array, spreads: Array, scales: Array) -> Chart:
        return AxisChart(self.code, means, spreads, self._scales(scales))

    def variances(self, counts: Array, spreads: Array, scales: Array) -> Array:
        return known_class_variances(self.code, counts, spreads, self._scales(scales))


STRUCTURES = {
    code: GaussianStructure(code)
    for code in (
        *("EII", "VII", "EEI", "VEI", "EVI", "VVI"),
        *("EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV"),
    )
}


def structure_named(name: str) -> GaussianStructure:
    """By its code, in either case, or by scikit-learn's word for it."""
    if (code := _ALIASES.get(name.lower(), name.upper())) not in STRUCTURES:
        known = [*STRUCTURES, "E", "V", "diagonal", "spherical"]
        raise mt.FamilyError(f"there is no structure {name!r}; {suggestion(name, known)}")
    return STRUCTURES[code]
