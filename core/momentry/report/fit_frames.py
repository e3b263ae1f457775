"""A fit's estimates under the data's own column names."""

from typing import TYPE_CHECKING, Any

from momentry.errors import MomentryError
from momentry.model.family import Family
from momentry.reading.table import names_or_positions
from momentry.report.class_tables import FIELDS, is_by_class, records

if TYPE_CHECKING:
    from momentry.report.result import Fit


class Namer:
    """Gives a family's numbers the names of the data's ``columns``."""

    def __init__(self, family: Family, columns: tuple[str, ...]) -> None:
        self._family, self._is_named = (family := family.unlinked), bool(columns)
        self._names = names_or_positions(columns, family.dim)
        #: The columns of each parameter. One that several factors share has none.
        self._axes: dict[str, range] = {}
        for part in (component.part for component in family.components):
            start = 0
            for factor in part.family.factors if part.family.preimage is None else ():
                axes = range(start, start := start + factor.family.dim)
                for name in factor.within(part).names.values():
                    self._axes[name] = axes if self._axes.get(name, axes) == axes else range(0)

    def _indexed(self, number: str) -> list[str]:
        """The columns that its indices stand for, if they stand for any."""
        name, _, indices = number.rstrip("]").partition("[")
        axes = self._axes.get(name, range(0))
        if not indices or len(axes) < 2 or set(self._family.domains[name].shape) != {len(axes)}:
            return []
        return [self._names[axes[int(i)]] for i in indices.split(",")]

    def about(self, number: str) -> list[str]:
        """The columns that it describes."""
        axes = self._axes.get(number.partition("[")[0], ())
        return self._indexed(number) or [self._names[axis] for axis in axes]

    def label(self, number: str) -> str:
        """With columns in place of its indices."""
        meant = self._indexed(number) if self._is_named else []
        return f"{number.partition('[')[0]}[{','.join(meant)}]" if meant else number

    def in_words(self, number: str) -> str:
        """For a reader: also with the column of a factor's parameter, and on one line."""
        label, meant = self.label(number), self.about(number)
        if self._is_named and label == number and len(meant) == 1 < self._family.dim:
            label = f"{number} ({meant[0]})"
        return "".join(c if c.isprintable() else " " for c in label)


def pandas_frame(rows: Any, **options: Any) -> Any:
    try:
        import pandas
    except ImportError:
        raise MomentryError("a data frame needs pandas: pip install pandas") from None
    return pandas.DataFrame(rows, **options)


def as_frame(fit: "Fit", level: float) -> Any:
    if is_by_class(fit):
        return pandas_frame(records(fit, level)).set_index(list(FIELDS[:3]))
    namer, rows = Namer(fit.family, fit.columns), []
    for name, *numbers in fit.rows(level):
        about = ", ".join(namer.about(name) if fit.family.dim > 1 else fit.columns)
        rows.append([namer.label(name), *numbers, about])
    header = ["parameter", "estimate", "stderr", "low", "high", "column"]
    frame = pandas_frame(rows, columns=header).set_index("parameter")
    return frame if fit.columns or fit.family.dim > 1 else frame.drop(columns="column")
