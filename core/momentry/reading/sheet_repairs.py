"""What must be changed in the XML of an ``.xlsx`` file before calamine reads it."""

import io
import re
import zipfile
from collections.abc import Callable
from typing import IO

import numpy as np

from momentry.errors import DataError

#: calamine makes room for every cell up to the last. Where that would be over so many, and so many
#: times those that are there, each gap is closed up to at most so many rows or columns.
_SPARSE_CELLS, _SPARSE_RATIO, _GAP_ROWS, _GAP_COLUMNS = 1 << 20, 32, 1000, 26
_PLACES = re.compile(rb'( r="| ref="|:)([A-Z]{0,3})(\d+)(?=[":])')
_WAITING = re.compile(rb'fullCalcOnLoad="(1|true)"')
#: A formula, with no result or with the 0 that a writer of workbooks puts in its place.
_PLACEHOLDER = re.compile(rb"(</f>|<f [^<>]*/>)(?:<v>0?</v>|<v ?/>)?(?=</c>)")
#: One for several cells, of which the others have the 0 and no sign of a formula.
_SPREAD = re.compile(rb't="array" ref="\w+:\w+"[^<]*</f><v>0</v>')
ADVICE = "Open it in a spreadsheet and save it"


def repaired(book: zipfile.ZipFile) -> tuple[IO[bytes], int]:
    """The workbook, uncompressed; and the number of its formulas that were never calculated."""
    copy, formulas = io.BytesIO(), 0
    waiting = _WAITING.search(book.read("xl/workbook.xml"))
    with zipfile.ZipFile(copy, "w") as new:
        for name in filter(re.compile(r".*\.(xml|rels)$").match, book.namelist()):
            xml = book.read(name)
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                if waiting and b"</f>" in xml:
                    if _SPREAD.search(xml):
                        raise DataError(f"its array formulas were never calculated. {ADVICE}")
                    xml, count = _PLACEHOLDER.subn(rb"\1", xml)
                    formulas += count
                xml = _compacted(xml) if _is_sparse(xml) else xml
            new.writestr(name, xml)
    copy.seek(0)
    return copy, formulas


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**i for i, letter in enumerate(reversed(letters)))


def _letters(column: int) -> bytes:
    return _letters((column - 1) // 26) + bytes([65 + (column - 1) % 26]) if column else b""


def _is_sparse(xml: bytes) -> bool:
    last = _PLACES.match(xml, max(xml.rfind(b' r="'), 0))
    width = max(map(_column, set(re.findall(rb' r="([A-Z]{2,3})\d', xml))), default=26)
    room = int(last[3]) * width if last else 0
    return room > max(_SPARSE_CELLS, _SPARSE_RATIO * xml.count(b' r="'))


def _compacted(xml: bytes) -> bytes:
    places = [place for place in _PLACES.findall(xml) if place[0] == b' r="']
    row = _closed_up({int(digits) for *_, digits in places}, _GAP_ROWS)
    column = _closed_up({_column(letters) for _, letters, _ in places}, _GAP_COLUMNS)

    def moved(place: re.Match[bytes]) -> bytes:
        return b"%s%s%d" % (place[1], _letters(column(_column(place[2]))), row(int(place[3])))

    return re.sub(rb' r(ef)?="[A-Z\d:]+"', lambda own: _PLACES.sub(moved, own[0]), xml)


def _closed_up(used: set[int], most: int) -> Callable[[int], int]:
    """From each position to its new one."""
    old = np.array(sorted({0, *used}))
    new = np.append(0, np.minimum(np.diff(old), most).cumsum())
    return lambda position: round(float(np.interp(position, old, new)))
