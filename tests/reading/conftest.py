from dataclasses import dataclass

import numpy as np
import pytest

from momentry.reading.columns import Reading, Request
from momentry.reading.opening import as_source, from_files
from momentry.reading.table import joined


@dataclass
class Read:
    """Every row that a fit would be given, and what it would be told."""

    values: np.ndarray
    weights: np.ndarray | None
    columns: tuple[str, ...]
    notes: str

    @staticmethod
    def of(source):
        table = joined(source.reduce(lambda block: [block], list.__add__)).absolute()
        return Read(table.x, table.weights, table.columns, " ".join(source.notes))


@pytest.fixture
def read():
    """Read anything that `fit` takes."""
    return lambda *arguments, **keywords: Read.of(as_source(*arguments, **keywords))


@pytest.fixture
def read_file(tmp_path):
    """Read a file with this text or these bytes."""

    def run(content, *columns, weights=None, name="data.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return Read.of(from_files([tmp_path / name], Request(columns, weights), Reading(**options)))

    return run
