"""The estimates of a family that takes labels, by column, label and class."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from momentry.model.leaves import kinds
from momentry.model.regression import Regression, is_one_choice
from momentry.reading.table import names_or_positions
from momentry.report.findings import USUAL_LEVEL

if TYPE_CHECKING:
    from momentry.report.result import Fit

#: The first fields of a `Cell`, as frames and JSON name them.
FIELDS = ("column", "label", "class", "estimate", "stderr", "low", "high")


class Cell(NamedTuple):
    """One number. Its ``label`` is a level of the column, or a parameter's name."""

    column: str
    label: str
    #: The class, from 1.
    component: int
    estimate: float
    stderr: float
    low: float
    high: float
    is_probability: bool


def is_by_class(fit: "Fit") -> bool:
    """Whether its estimates are shown by column and label."""
    family = fit.family.unlinked
    factors = family.components[0].part.family.factors
    return (
        family.takes_labels
        and family.size > 0
        and not (isinstance(fit.family, Regression) and is_one_choice(family))
        and len(kinds(family)) == 1
        and len(factors) == family.dim
    )


def column_names(fit: "Fit") -> tuple[str, ...]:
    return names_or_positions(fit.columns[: fit.family.dim], fit.family.dim)


def cells(fit: "Fit", level: float = USUAL_LEVEL) -> Iterator[list[Cell]]:
    """Line by line, each with one cell for each class. The weights come first, in no column."""
    family, intervals = fit.family, fit.intervals(level)
    components = family.unlinked.components

    def lines(
        column: str, labels: tuple[str, ...], names: list[str], shares: bool
    ) -> Iterator[list[Cell]]:
        # The last class is the one to which log-ratios refer, so its coefficients are 0.
        table = np.array(
            [
                [fit.params[n], fit.stderr[n], *intervals[n]] if n in fit.params else [0.0] * 4
                for n in names
            ]
        )
        for label, own in zip(
            labels, table.reshape(len(names), 4, -1).transpose(2, 0, 1).tolist(), strict=True
        ):
            yield [
                Cell(column, label, c, a, b, low, high, shares)
                for c, (a, b, low, high) in enumerate(own, start=1)
            ]

    if isinstance(family, Regression):
        for term in dict.fromkeys(
            term for link in family.links.values() for term in family.terms(link)
        ):
            names = [f"{component.weights[0]}: {term}" for component in components]
            yield from lines("", (f"weight: {term}",), names, False)
    elif len(components) > 1:
        yield from lines("", ("weight",), [component.weights[0] for component in components], True)
    for column, factor in zip(column_names(fit), components[0].part.family.factors, strict=True):
        levels = factor.family.support[0].levels
        for name, inner in factor.names.items():
            names = [component.part.names[inner] for component in components]
            yield from lines(column, levels.labels if levels else (name,), names, bool(levels))


def records(fit: "Fit", level: float = USUAL_LEVEL) -> list[dict[str, object]]:
    """One for each number, with the fields of `FIELDS`."""
    return [dict(zip(FIELDS, cell, strict=False)) for line in cells(fit, level) for cell in line]
