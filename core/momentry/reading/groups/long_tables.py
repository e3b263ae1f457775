"""Groups whose rows lie anywhere in a table, and share the labels in some of its columns."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, count
from typing import Any
from unicodedata import normalize

import numpy as np

from momentry.errors import DataError
from momentry.numeric.ndarrays import Array
from momentry.reading.columns import Request
from momentry.reading.groups.blocks import Listed
from momentry.reading.groups.collection import LocalGroups, cuts
from momentry.reading.groups.shelf import Shelf
from momentry.reading.ragged import starts_of
from momentry.reading.source import Source
from momentry.reading.table import Table

#: A block has about so many rows, and a run that is sorted and set aside so many values.
_BLOCK_ROWS, _RUN_VALUES = 1 << 18, 1 << 22
#: Text that may be read as a number, if it would be written the same way again.
_NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]+)?")


class LongTable(LocalGroups):
    """The rows are read once, into runs that are each in the order of the groups.

    A run has a row for each of: the group, the row's number, its frequency, and the columns; and
    then their remainders, if there are any.
    Messages say that the rows are those of any ``part`` that is named.
    """

    def __init__(self, source: Source, request: Request, part: str = "") -> None:
        self.by = by = tuple(request.tags or ())
        self.columns = source.columns[: source.dim - len(request.extras)]
        self._width, self._columns = source.dim - len(request.extras), source.columns
        self._codes: dict[Any, int] = defaultdict(count().__next__)
        self._origins, self._weighted, self.unlabelled = set[str](), False, 0
        self._pending: list[Array] = []
        self._sizes: Array = np.zeros(0, dtype=np.intp)
        self._shelf: Shelf | None = None
        source.reduce(self._read, lambda *_: None)
        self._last = self._sorted()
        if not (self._codes or part):
            raise no_labels(by)
        self.labels = list(self._codes)
        if self._origins != {""}:
            self.labels = _from_text(self.labels, len(by))
        self._origins = {part} if part else self._origins
        self.notes = [*source.notes, *left_out("no label", self.unlabelled)]

    def _code(self, label: Any) -> int:
        absent = label is None or (len(self.by) > 1 and None in label)
        return -1 if absent else self._codes[label]

    def _read(self, table: Table) -> None:
        assert table.tags
        cells = table.tags.cells
        # The rows of a group often follow each other, and then one look serves them all.
        changes = np.any([own[1:] != own[:-1] for own in cells], axis=0)
        firsts = np.flatnonzero(np.append(True, changes))
        columns = [own[firsts].tolist() for own in cells]
        labels = columns[0] if len(cells) == 1 else list(zip(*columns, strict=True))
        spelt = _composed if table.origin else lambda label: label
        known = {label: self._code(spelt(label)) for label in dict.fromkeys(labels)}
        codes = np.fromiter(map(known.__getitem__, labels), np.intp, len(labels))
        codes = np.repeat(codes, np.diff(firsts, append=len(cells[0])))[places := table.places]
        rows = places + table.tags.rows.start
        more = [] if table.remainders is None else [table.remainders.T]
        run = np.vstack([codes, rows, table.frequencies, table.values.T, *more])
        self._pending.append(run if codes.min(initial=0) >= 0 else run[:, codes >= 0])
        self.unlabelled += int((codes < 0).sum())
        self._origins.add(table.origin)
        self._weighted |= table.weights is not None
        if len(self._pending) > 1 and sum(own.size for own in self._pending) > _RUN_VALUES:
            self._shelf = self._shelf or Shelf()
            self._shelf.append(self._sorted())

    def _sorted(self) -> Array:
        """The pending rows, as a run."""
        pending, self._pending = self._pending or [np.empty((3 + len(self._columns), 0))], []
        run = _end_to_end(pending)
        codes = run[0].astype(np.intp)
        sizes = np.bincount(codes, minlength=len(self._codes))
        sizes[: len(self._sizes)] += self._sizes
        self._sizes = sizes
        return run[:, np.argsort(codes, kind="stable")] if (np.diff(codes) < 0).any() else run

    def spans(self, most: int) -> list[slice]:
        return cuts(self._sizes, _BLOCK_ROWS, most)

    def block(self, span: slice) -> Listed:
        parts = [
            np.array(run[:, slice(*run[0].searchsorted([span.start, span.stop]))])
            for run in chain(self._shelf or (), [self._last])
        ]
        run = _end_to_end(parts)
        run = run[:, np.argsort(run[0], kind="stable")] if len(parts) > 1 else run
        origin = next(iter(self._origins)) if len(self._origins) == 1 else "its file"
        weights = run[2] if self._weighted else None
        values, remainders = np.hsplit(run[3:].T, [len(self._columns)])
        table = Table(values, weights, self._columns, None, origin, run[1].astype(np.intp))
        table = replace(table, remainders=remainders) if remainders.any() else table
        return Listed(self.labels[span], self._width, table, starts_of(self._sizes[span]))


def no_labels(by: Sequence[str]) -> DataError:
    return DataError(f"no row has a label in {' and '.join(map(repr, by))}")


def left_out(fault: str, rows: int) -> list[str]:
    """A note, if there are any such rows."""
    return [f"Rows with {fault} were left out: {rows:,} of them."] * bool(rows)


def _end_to_end(runs: list[Array]) -> Array:
    """Those without remainders get zeros for them, if another has some."""
    height = max(map(len, runs))
    runs = [r if len(r) == height else np.pad(r, [(0, height - len(r)), (0, 0)]) for r in runs]
    return np.hstack(runs) if len(runs) > 1 else runs[0]


def _composed(label: Any) -> Any:
    """An accent is the same in its letter or after it, and a space whether or not it may break."""
    if isinstance(label, tuple):
        return tuple(map(_composed, label))
    return " ".join(normalize("NFC", label).split()) if isinstance(label, str) else label


def _from_text(labels: list[Any], width: int) -> list[Any]:
    """A column of a file in which every label is a plain number gives numbers."""
    columns = [labels] if width == 1 else list(map(list, zip(*labels, strict=True)))
    columns = list(map(_as_numbers, columns))
    return columns[0] if width == 1 else list(zip(*columns, strict=True))


def _as_numbers(cells: list[Any]) -> list[Any]:
    """Unless that would lose something, as with 007, 1.10, or 1 beside 1.0."""
    if not all(_NUMBER.fullmatch(str(cell)) for cell in cells):
        return cells
    found = [float(cell) if "." in cell else int(cell) for cell in map(str, cells)]
    return found if list(map(str, found)) == cells and len({*found}) == len({*cells}) else cells
