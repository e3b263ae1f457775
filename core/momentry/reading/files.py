"""A file of any format as tables, with every failure to read it as one message."""

import contextlib
import csv
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from momentry.errors import DataError
from momentry.reading.columns import Reading, Request
from momentry.reading.layout.rows import NoRows
from momentry.reading.paths import DATA_FILES
from momentry.reading.table import Table

if TYPE_CHECKING:
    from momentry.reading.contents import Contents

# Formats are told by their first bytes.
_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NOT_READ = {
    b"ARROW1": "an Arrow or Feather file",
    b"\x93NUMPY": "a numpy array",
    b"\xfd7zXZ": "compressed by xz",
    b"\x89HDF": "an HDF5 file",
    b"%PDF": "a PDF",
    b'{"': "JSON",
}


@dataclass
class Parts:
    """The files of one table."""

    paths: Sequence[str]
    reading: Reading

    @cached_property
    def mark(self) -> str | None:
        """The decimal mark, where the text files that show one agree."""
        from momentry.reading.text import Text

        marks = set()
        for path in filter(os.path.isfile, self.paths):
            # A file that cannot be read says so in its own turn.
            with contextlib.suppress(DataError, OSError, UnicodeError):
                marks.add(Text(path, path, Request(), self.reading).mark)
        marks.discard(None)
        return marks.pop() if len(marks) == 1 else None


@dataclass
class File:
    """One file, whose `tables` can be read again and again. ``notes`` grow as it is read."""

    path: str
    request: Request
    parts: Parts
    notes: list[str] = field(default_factory=list)
    _copy: tempfile.TemporaryDirectory[str] | None = None

    @property
    def name(self) -> str:
        return "standard input" if self.path == "-" else self.path

    def tables(self) -> Iterator[Table]:
        """The chosen columns, block by block."""
        from pyarrow import ArrowException

        try:
            contents = self._contents(self._local_path())
            self.notes = contents.notes
            for table, share in contents.tables(self.request, self.name):
                yield table
                if self.parts.reading.progress:
                    self.parts.reading.progress(self.name, min(share, 1.0))
        except UnicodeError:
            raise DataError(
                f"{self.name} is not {self.parts.reading.encoding} text. Give its encoding, such "
                "as --encoding cp1252 or --encoding utf-16"
            ) from None
        except (DataError, OSError, LookupError, ArrowException, csv.Error) as error:
            if isinstance(error, NoRows) and len(self.parts.paths) > 1:
                self.notes = [f"{self.name} has no rows."]
            elif isinstance(error, DataError) and f" of {self.name}" in str(error):
                raise  # It names its row and its file already.
            else:
                raise DataError(f"cannot read {self.name}: {error}") from None

    def _contents(self, path: str) -> "Contents":
        """Each reader is imported when it is needed, as its library is slow to load."""
        with open(path, "rb") as file:
            start = file.read(max(map(len, _NOT_READ)))
        reading = self.parts.reading
        if start.startswith(_PARQUET):
            from momentry.reading.parquet import parquet_contents

            return parquet_contents(path, reading)
        if start.startswith(_WORKBOOKS):
            from momentry.reading.workbooks import workbook_contents

            return workbook_contents(path, self.name, self.request, reading)
        for signature, kind in _NOT_READ.items():
            if start.startswith(signature):
                raise DataError(f"it is {kind}; save the table as CSV, Parquet or a workbook")
        from momentry.reading.text import Text

        return Text(path, self.name, self.request, reading).contents(lambda: self.parts.mark)

    def _local_path(self) -> str:
        """A pipe is copied aside, as the top of a table is read twice."""
        if self.path != "-" and os.path.isfile(self.path):
            DATA_FILES.add(os.path.realpath(self.path))
            return self.path
        if self._copy is None:
            self._copy = tempfile.TemporaryDirectory()
            with contextlib.ExitStack() as stack:
                pipe = (
                    sys.stdin.buffer
                    if self.path == "-"
                    else stack.enter_context(open(self.path, "rb"))
                )
                shutil.copyfileobj(
                    pipe, stack.enter_context(Path(self._copy.name, "copy").open("wb"))
                )
        return str(Path(self._copy.name, "copy"))
