"""What a table of fits says about each group, beside the codes of a fit's own warnings."""

import numpy as np

from momentry.model.family import Family
from momentry.reading.table import Table

OK, CONSTANT, EMPTY = "ok", "constant", "empty"

#: For findings that come without a sentence of their own.
REASONS = {
    CONSTANT: "Every row holds the same value, which says nothing of the spread.",
    EMPTY: "the group has no rows with a value",
    "fractional_weights": "The weights are not whole, and standard errors take them as counts. If "
    "they are a survey's, give them as sampling_weights= (--sampling-weights).",
    "dominant_rows": "A few rows dominate the moments. Check them for errors.",
    "outlier": "A value lies far outside the fitted distribution, and may dominate the fit.",
    "largest_k": "The best model has the most components that were tried, so the range of k may "
    "have cut the search short. Give a wider range, or none with the default candidates.",
    "poor_fit": "The family fits this group poorly. Compare other families with `select`.",
}
POOR_WINNER = "Even the best candidate fits this group poorly. Try other families."


def of_failure(family: Family | None, rows: Table, width: int, ends: bool) -> str:
    """Why a group that has rows has no fit. The first ``width`` columns hold its values."""
    values = rows.values[:, :width]
    if np.isnan(values).all():
        return EMPTY
    if not ends and not np.isfinite(values).all():
        return "missing_value" if np.isnan(values).any() else "outside_support"
    supports = zip(family.support if family and not ends else (), values.T, strict=False)
    if not all(support.contains(x).all() for support, x in supports):
        return "outside_support"
    distinct = len(np.unique(values, axis=0))
    if distinct == 1 and rows.count > 1:
        return CONSTANT
    return "too_few_values" if distinct <= (family.size if family else 1) else "no_fit"
