"""Workbooks

Reading the numbers of an `.xlsx` sheet with one column of text and two of numbers, as a ratio to
pandas' `read_excel` with each of two engines.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd

from measuring import processor_time, seconds, table, times
from momentry.reading.opening import as_source

ENGINES = ("openpyxl", "calamine")


def measured(path, rows):
    rng, book = np.random.default_rng(0), openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.append(["id", "mass", "eggs"])
    for i in range(rows):
        sheet.append([f"S{i}", rng.gamma(5, 300), int(rng.poisson(4))])
    book.save(path)
    ours, source = processor_time(partial(as_source, path), 3)
    cells = [f"{rows:,}", seconds(ours)]
    for engine in ENGINES:
        took, frame = processor_time(partial(pd.read_excel, path, engine=engine), 2)
        assert np.array_equal(source.table.values, frame[["mass", "eggs"]])
        cells.append(times(ours / took))
    return cells


def measure():
    header = ["Rows", "Time", *ENGINES]
    with tempfile.TemporaryDirectory() as folder:
        rows = [measured(Path(folder, "x.xlsx"), count) for count in (10**4, 10**5)]
    return [table(header, rows)]
