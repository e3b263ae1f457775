"""Rows with a survey's weights, which say whom each stands for and not how often it was seen."""

from dataclasses import replace
from functools import partial

import numpy as np

from momentry.reading.source import Source, in_hand
from momentry.reading.table import Table


def _scaled(top: float, mean: float, rows: Table) -> Table:
    # In two steps, no sum overflows, and equal weights become exactly 1.
    weights = rows.frequencies / top / mean
    return replace(rows, weights=weights, powers=np.power.outer(weights, [0, 2, 4]))


def _scaling(rows: Table) -> "partial[Table]":
    top = float(rows.frequencies.max())
    return partial(_scaled, top, float(np.mean(rows.frequencies / top)))


def survey_table(rows: Table) -> Table:
    """One row for each respondent, with weights that have the mean 1, and with their `powers`.

    >>> survey_table(Table(np.zeros((2, 1)), np.array([10.0, 30]))).squares
    array([0.25, 2.25])
    """
    return _scaling(rows)(rows)


def at_effective_size(rows: Table) -> Table:
    """With a survey's weights scaled so that their sum is that of their squares, as counts are."""
    return rows if rows.powers is None else rows.per(rows.weighting_effect)


def survey_source(source: Source) -> Source:
    """`survey_table` for any source. Its rows are held in memory, as the errors need each one."""
    held = in_hand(source)
    assert held.table is not None
    return in_hand(held, _scaling(held.table))
