"""The fits of many groups as a record."""

import datetime
import decimal
from collections.abc import Callable
from typing import Any

import numpy as np

from momentry.model.family import Family
from momentry.report.fits import Fits
from momentry.report.outcomes import ESTIMATE, FIGURE, Outcomes
from momentry.report.storage.records import Record, floats

#: The format has had this kind since version 3.
VERSION = 4

#: Labels that JSON has no type for go as text, under one of these names.
_FROM_TEXT: dict[str, tuple[type, Callable[[str], Any]]] = {
    "datetime": (datetime.datetime, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.fromisoformat),
    "decimal": (decimal.Decimal, decimal.Decimal),
}


def _label_record(label: Any) -> Any:
    if isinstance(label, tuple):
        return list(map(_label_record, label))
    for name, (kind, _) in _FROM_TEXT.items():
        if isinstance(label, kind):
            return {name: str(label)}
    native = isinstance(label, str | int | float | np.number | np.bool_)
    return label if native and not isinstance(label, np.timedelta64) else str(label)


def _read_label(record: Any) -> Any:
    if isinstance(record, dict):
        ((name, text),) = record.items()
        return _FROM_TEXT[name][1](text)
    return tuple(map(_read_label, record)) if isinstance(record, list) else record


def table_record(fits: Fits, describe: Callable[[Family], Record]) -> Record:
    """``describe`` gives the record of a family."""
    own, by, notes, ranked, data_columns = fits.__reduce__()[1]
    return {
        "by": by,
        "data_columns": data_columns,
        "notes": notes,
        "ranked": ranked,
        "labels": list(map(_label_record, own.labels)),
        "models": [describe(family) | {"method": method} for family, method in own.models],
        "chosen": own.chosen,
        "columns": [[*key, column] for key, column in own.columns.items()],
        "findings": sorted(own.findings.items()),
    }


def read_table(record: Record, family_of: Callable[[Record], Family]) -> Fits:
    own = Outcomes(list(map(_read_label, record["labels"])))
    own.models = [(family_of(model), str(model["method"])) for model in record["models"]]
    own.chosen = np.array(record["chosen"], dtype=int).reshape(len(own))
    own.columns = {
        (kind, name): floats(own_values).reshape(len(own))
        for kind, name, own_values in record["columns"]
    }
    own.findings = {range(len(own))[group]: dict(found) for group, found in record["findings"]}
    if own.open.any() or not all(own.findings.values()):
        raise ValueError("a group has neither a fit nor a status")
    if own.chosen.min() < -1 or own.chosen.max() >= len(own.models):
        raise ValueError("a group has a family that is not listed")
    for family, _ in own.models:
        needed = [(ESTIMATE, name) for name in family.entry_names]
        for _, name in {*needed, (FIGURE, "n"), (FIGURE, "df")} - own.columns.keys():
            raise ValueError(f"the table has no column {name!r}")
    by, columns = (
        tuple(map(str, names)) for names in (record["by"], record.get("data_columns", ()))
    )
    return Fits(own, by, tuple(record["notes"]), bool(record["ranked"]), columns)
