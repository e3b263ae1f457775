"""A fit's estimates under the data's own column names."""

import re
from typing import TYPE_CHECKING, Any

from momentry.errors import MomentryError
from momentry.model.family import Family
from momentry.model.leaves import all_leaves
from momentry.reading.table import names_or_positions
from momentry.report.class_tables import FIELDS, is_by_class, records

if TYPE_CHECKING:
    from momentry.report.result import Fit


def _labels(family: Family, columns: tuple[str, ...]) -> dict[str, tuple[str, str]]:
    """For each free number, its name with columns in place of indices; and those columns."""
    names = names_or_positions(columns, family.dim)
    found: dict[str, tuple[str, str]] = {}
    for leaves in all_leaves(family):
        for own, axes in zip(leaves.entries.swapaxes(0, 1), leaves.columns, strict=True):
            for entry in (family.entry_names[j] for j in own.ravel()):
                stem, _, indices = entry.partition("[")
                by_column = bool(indices) and len(axes) > 1
                meant = [
                    names[i]
                    for i in (
                        axes[list(map(int, re.findall(r"\d+", indices)))] if by_column else axes
                    )
                ]
                label = f"{stem}[{','.join(meant)}]" if by_column and columns else entry
                about = ", ".join(meant)
                # A parameter that several columns share is about none of them.
                found[entry] = label, about * (found.get(entry, (label, about))[1] == about)
    return found


def pandas_frame(rows: Any, **options: Any) -> Any:
    try:
        import pandas
    except ImportError:
        raise MomentryError("a data frame needs pandas: pip install pandas") from None
    return pandas.DataFrame(rows, **options)


def as_frame(fit: "Fit", level: float) -> Any:
    if is_by_class(fit):
        return pandas_frame(records(fit, level)).set_index(list(FIELDS[:3]))
    labels, rows = _labels(fit.family, fit.columns), []
    for name, *numbers in fit.rows(level):
        label, about = labels.get(name, (name, ""))
        about = about if fit.family.dim > 1 else ", ".join(fit.columns)
        rows.append([label, *numbers, about])
    header = ["parameter", "estimate", "stderr", "low", "high", "column"]
    frame = pandas_frame(rows, columns=header).set_index("parameter")
    return frame if fit.columns or fit.family.dim > 1 else frame.drop(columns="column")
