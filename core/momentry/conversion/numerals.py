"""Columns of text as numbers."""

import contextlib
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from momentry.conversion import spelling
from momentry.conversion.typed_cells import (
    EXACT_INTEGERS,
    UNBOUNDED,
    Numbers,
    distinct_cells,
    numbers_of,
)
from momentry.errors import DataError

#: The cells with a point or a comma that are examined to settle a column's decimal mark.
_EXAMINED_CELLS = 500
#: A cast that will fail is slow, so it is tried on this many cells first.
_TRIAL_CELLS = 100
_GAP = f"^({'|'.join(map(re.escape, spelling.MISSING))})$"
_REMAINDERS = {"<": -np.inf, ">": np.inf, "≤": -UNBOUNDED, "≥": UNBOUNDED}
_REMAINDERS |= {"<=": -UNBOUNDED, ">=": UNBOUNDED}
_SECONDS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}

#: Names the place of the cell at an index.
Locate = Callable[[int], str]


@dataclass
class Numerals:
    """Reads the blocks of one column. The first block with a decimal mark settles it for all."""

    name: str
    convention: spelling.Convention
    notes: list[str]
    are_counts: bool
    _mark: str | None = None
    #: Whether the column is known to group its digits, so that a lone 1,234 is a thousand.
    _grouped: bool = False
    _at_top: bool = False

    def read(self, column: Any, locate: Locate, at_top: bool) -> Numbers:
        """Of an Arrow column of text, or of objects. ``at_top`` of a file, a header may be near."""
        self._at_top = at_top
        if not isinstance(column, np.ndarray):
            return self._parsed(column.cast(pa.string()), locate)
        is_text = np.array([isinstance(cell, str) for cell in column.tolist()], dtype=bool)
        rest = numbers_of(np.where(is_text, np.nan, column), self.name)
        # A number stands among the text as one that shows no mark, and is no truth value.
        others = np.where(np.isnan(rest.values) | np.isin(rest.values, (0, 1)), "", "1000")
        text = self._parsed(pa.array(np.where(is_text, column, others), pa.string()), locate)
        values = np.where(is_text, text.values, rest.values)
        remainders = [own.remainders for own in (text, rest) if own.remainders is not None]
        total = np.sum(remainders, axis=0) if remainders else None
        return Numbers(values, total, text.are_durations or rest.are_durations)

    def _parsed(self, text: Any, locate: Locate) -> Numbers:
        if (numbers := self._plainly(text)) is not None:
            return numbers
        clean = text = pc.utf8_trim_whitespace(text)
        if not pc.all(pc.string_is_ascii(text)).as_py():
            for fancy, plain in spelling.PLAIN.items():
                clean = pc.replace_substring(clean, fancy, plain)
        clean = pc.ascii_lower(clean)
        clean = pc.if_else(_matches(clean, _GAP), pa.nulls(len(clean), pa.string()), clean)
        if not pc.any(_matches(clean, spelling.LIMIT)).as_py():
            return self._cleaned(clean, text, locate)
        signs, places = distinct_cells(pc.struct_field(pc.extract_regex(clean, spelling.LIMIT), 0))
        sides = [_REMAINDERS.get(sign, 0) for sign in signs]
        bare = pc.replace_substring_regex(clean, spelling.LIMIT + r"([-+.,]*\d)", r"\2")
        return self._cleaned(bare, text, locate)._replace(remainders=np.array(sides)[places])

    def _cleaned(self, clean: Any, text: Any, locate: Locate) -> Numbers:
        """Of cells in plain characters, with a null for each gap. ``text`` is for messages."""
        self._mark = self._mark or self._settled(clean, locate)
        if (numbers := self._plainly(clean)) is not None:
            return numbers
        mark = self._mark or "."
        if pc.all(_matches(clean, spelling.DURATION)).as_py():
            return _seconds(clean)
        # Among measurements, a stray True is a fault.
        if pc.all(_matches(clean, "^(true|false|0|1)$")).as_py():
            for word, digit in spelling.TRUTH.items():
                clean = pc.replace_substring_regex(clean, f"^{word}$", digit)
        if (fault := _first(pc.invert(_matches(clean, spelling.NUMBER[mark])))) is not None:
            cell = text[fault].as_py()
            cause = f"the value {cell[:40]!r} in {locate(fault)} is not a number"
            sentences = [cause, spelling.advice(cell)]
            if self._at_top and not fault and not spelling.UNDETECTED.fullmatch(cell):
                sentences.append("If that row is no data, give --header or --skip")
            raise DataError(". ".join(filter(None, sentences)))
        group = spelling.OTHER_MARK[mark]
        if pc.any(_matches(clean, f"[ '{group}]")).as_py():
            self._require_grouping(clean, group, locate)
            clean = pc.replace_substring_regex(clean, f"[ '{group}]", "")
        clean = pc.replace_substring(clean, ",", ".")
        return _cast(clean, "int64", "uint64") or _numbers(clean, "float64")

    def _plainly(self, text: Any) -> Numbers | None:
        """The numbers, where Arrow can read every cell as it stands."""
        return _cast(text, "int64", "uint64", *["float64"] * (self._mark == "."))

    def _require_grouping(self, text: Any, group: str, locate: Locate) -> None:
        """A lone 1,234 among 1.5 and 2.25 may be a slip, unless others are plainly grouped."""
        marked = pc.match_substring(text, group)
        doubtful = pc.and_(marked, _matches(text, spelling.TWO_WAYS))
        self._grouped |= bool(pc.any(pc.and_not(marked, doubtful)).as_py())
        if not self._grouped and (first := _first(doubtful)) is not None:
            raise _ambiguous(text[first].as_py(), locate(first))

    def _settled(self, text: Any, locate: Locate) -> str | None:
        """The decimal mark, or None while no number has had a point or a comma."""
        if self.convention.given:
            self._grouped = True
            return self.convention.given
        marked = _matches(text, r"\d[.,]|[.,]\d")
        cells = text.filter(marked)[:_EXAMINED_CELLS].to_pylist()
        if votes := Counter(filter(None, map(spelling.mark_of, cells))):
            return votes.most_common(1)[0][0]
        if (first := _first(_matches(text, spelling.TWO_WAYS))) is None:
            return None
        return self._presumed(text, text[first].as_py(), locate(first))

    def _presumed(self, text: Any, cell: str, place: str) -> str:
        """The mark of a column in which every number reads both ways, as 5.100 does.

        A bare 550 beside it speaks for thousands, and semicolons for the decimal comma.
        """
        sign, seen, separator = cell[-4], self.convention.seen(), self.convention.separator
        if sign == seen or (sign, separator) == (".", ","):
            return sign
        other, semicolons = spelling.OTHER_MARK[sign], separator == ";"
        beside_whole = bool(pc.any(_matches(text, r"^-?[1-9]\d{0,2}$")).as_py())
        unusual = (sign == ",") != semicolons
        # Whatever wrote 550 with no decimals would not have kept the zeros of 5.100.
        zeros = bool(pc.any(_matches(text, r"[.,]\d\d0$")).as_py())
        if seen or (self.are_counts and beside_whole and (unusual or zeros)):
            self._grouped = True
            self.notes.append(
                f"The mark in {cell!r}, in column {self.name!r}, was taken to separate thousands. "
                f"If it is a decimal mark, give --decimal {sign}"
            )
            return other
        if unusual and (sign == "," or beside_whole):
            raise _ambiguous(cell, place)
        if unusual or beside_whole:
            self.notes.append(
                f"The mark in {cell!r}, in column {self.name!r}, was taken as a decimal mark. "
                f"If it separates thousands, give --decimal {other}"
            )
        return sign


def _ambiguous(cell: str, place: str) -> DataError:
    sign = cell[-4]
    return DataError(
        f"the mark in {cell!r}, in {place}, may be a decimal mark or may separate thousands. "
        f"Give --decimal {sign} for the first, or --decimal {spelling.OTHER_MARK[sign]} for the "
        "second"
    )


def _matches(text: Any, pattern: str) -> Any:
    return pc.match_substring_regex(text, pattern)


def _first(mask: Any) -> int | None:
    found = pc.indices_nonzero(mask)
    return int(found[0].as_py()) if len(found) else None


def _cast(text: Any, *kinds: str) -> Numbers | None:
    """The numbers, if every cell is plainly of one of these types."""
    for kind in kinds:
        with contextlib.suppress(pa.ArrowInvalid):
            text[:_TRIAL_CELLS].cast(kind)
            # Arrow would read 0x10 as an integer.
            cells = bytes(text.buffers()[2] or b"")
            return None if b"x" in cells or b"X" in cells else _numbers(text, kind)
    return None


def _numbers(text: Any, kind: str) -> Numbers:
    """Long integers keep their digits also where Arrow reads them only as floats."""
    found = numbers_of(text.cast(kind))
    may_round = kind == "float64" and (np.abs(found.values) >= EXACT_INTEGERS).any()
    if may_round and pc.any(_matches(text, r"^[-+]?\d{16,}(\.0*)?$")).as_py():
        return numbers_of([cell and Decimal(cell) for cell in text.to_pylist()])
    return found


def _seconds(durations: Any) -> Numbers:
    parts = pc.extract_regex(durations, spelling.DURATION)
    # A part that is left out is empty, and the padding makes it 0.
    amounts = (
        numbers_of(pc.utf8_lpad(pc.struct_field(parts, name), 1, "0").cast("float64")).values * unit
        for name, unit in _SECONDS.items()
    )
    return Numbers(np.asarray(sum(amounts)), are_durations=True)
