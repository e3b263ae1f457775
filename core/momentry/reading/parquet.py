"""Parquet files, read in blocks by pyarrow."""

from collections.abc import Iterator
from typing import Any

import pyarrow.parquet

from momentry.conversion.frames import UNNAMED_INDEX, index_columns
from momentry.conversion.spelling import Convention
from momentry.errors import DataError
from momentry.reading.arrays import heads_of
from momentry.reading.columns import INDEX, Reading
from momentry.reading.contents import Block, Contents
from momentry.reading.layout.rows import HEAD_ROWS, NoRows, least_rows

_BUFFER_BYTES = 1 << 20
_BLOCK_VALUES = 1 << 19


def parquet_contents(path: str, reading: Reading) -> Contents:
    """The columns of a file, among which a data frame's index is not data."""
    if reading.skip:
        raise DataError("--skip is for text and workbooks; Parquet has no lines above its table")
    with _opened(path) as file:
        schema, total = file.schema_arrow, file.metadata.num_rows
        if not total:
            raise NoRows("it is empty")
        first = next(filter(len, file.iter_batches(HEAD_ROWS)))
    names = ["" if name.startswith(UNNAMED_INDEX) else name for name in schema.names]
    head, reserves = heads_of(first.columns)
    head = [own if name else None for name, own in zip(names, head, strict=True)]
    reserves |= dict.fromkeys(index_columns(first, schema.names), INDEX)

    def blocks(positions: list[int], blank_rows: bool) -> Iterator[Block]:
        stored = schema.names
        wanted, done = [stored[i] for i in positions], 0
        unique = list(dict.fromkeys(wanted))
        rows = max(least_rows(len(wanted)), _BLOCK_VALUES // len(wanted))
        with _opened(path) as file:
            for batch in file.iter_batches(rows, columns=unique):
                done += len(batch)
                yield [batch.column(name) for name in wanted], done / total

    return Contents(names, head, reserves, blocks, Convention(reading.decimal))


def _opened(path: str) -> Any:
    # With pre_buffer, every row group that has been read stays in memory.
    return pyarrow.parquet.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False)
