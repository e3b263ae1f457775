"""The merged cells of an ``.ods`` file, which calamine does not report."""

import io
from collections import defaultdict
from xml.etree.ElementTree import Element, ParseError, iterparse

#: The row and column, from 0, of a merged range's first cell and of its last in that column.
Merge = tuple[tuple[int, int], tuple[int, int]]

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def _count(element: Element, what: str) -> int:
    text = element.get(f"{_TABLE}number-{what}", "1")
    if not text.strip().isdecimal():
        raise ParseError(f"number-{what} is {text!r}")
    return int(text)


def merges_by_sheet(content: bytes) -> dict[str, list[Merge]]:
    """From the text of content.xml, the cells that hold something and span several rows."""
    found: dict[str, list[Merge]] = defaultdict(list)
    if b"number-rows-spanned" not in content:
        return found
    sheet, row = "", 0
    for event, element in iterparse(io.BytesIO(content), ("start", "end")):
        if (event, element.tag) == ("start", f"{_TABLE}table"):
            sheet, row = element.get(f"{_TABLE}name", ""), 0
        elif (event, element.tag) == ("end", f"{_TABLE}table-row"):
            column = 0
            for cell in element:
                below, first = _count(cell, "rows-spanned") - 1, column
                column += _count(cell, "columns-repeated")
                if below and len(cell):
                    found[sheet] += [((row, j), (row + below, j)) for j in range(first, column)]
            row += _count(element, "rows-repeated")
            element.clear()
    return found
