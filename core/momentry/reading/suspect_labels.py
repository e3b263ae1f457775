"""Any cell passes for a label, so a slip, a second header or a tick box would go unnoticed."""

import numpy as np

from momentry.conversion import spelling
from momentry.model.labels import Labels, label_of
from momentry.numeric.ndarrays import Array
from momentry.reading.layout.rows import mostly
from momentry.reading.table import Table, column_name

#: From so many rows on, it is odd that a label comes only once, or that a column has only one.
ENOUGH_ROWS = 20


def are_answers(table: Table) -> bool:
    """Whether every column holds labels that repeat, most of them words and none a measurement."""
    for labels in table.labels:
        numbers = sum(map(spelling.is_value, labels or ()))
        if not labels or 2 * len(labels) > table.count + 2 or 2 * numbers > len(labels) - 1:
            return False
        if mostly(labels, spelling.unit_of) or mostly(labels, spelling.is_limit):
            return False
    return True


def suspect_labels(table: Table) -> list[str]:
    """Notes on a table of several columns: one for each kind of doubt, about its first case."""
    if table.dim == 1 or table.count < ENOUGH_ROWS:
        return []
    headers, single, constant = [], [], []
    for axis, labels in enumerate(table.labels):
        if not labels:
            continue
        name, counts = column_name(table.columns, axis), _counts(table, axis, labels)
        held = [labels[i] for i in np.flatnonzero(counts)]
        if len(held) == 1:
            constant.append((name, held[0]))
        elif table.columns and not name.isdigit() and label_of(table.columns[axis]) in held:
            headers.append(name)
        else:
            single += [(name, labels[i][:40]) for i in np.flatnonzero(counts == 1)]
    notes = []
    if headers:
        notes.append(
            f"The column {headers[0]} holds its own name as a label. If the header is repeated "
            "among the rows, remove it."
        )
    if single:
        name, label = single[0]
        others = f", and so {'does one' if len(single) == 2 else f'do {len(single) - 1:,}'} more"
        notes.append(
            f"The label {label!r} comes only once in column {name}{others * (len(single) > 1)}. "
            "Each such label costs a parameter in each class. Check for slips, a second header, "
            "and columns of measurements or identifiers."
        )
    if constant:
        name, label = constant[0]
        notes.append(
            f"The column {name} has only the label {label[:40]!r}, and so tells no rows apart. "
            "If an empty cell or NA is an answer there, write another word for it."
        )
    return notes


def _counts(table: Table, axis: int, labels: Labels) -> Array:
    column = table.values[:, axis]
    places = np.where(np.isnan(column), len(labels), column).astype(int)
    return np.bincount(places, table.weights, len(labels) + 1)[:-1]
