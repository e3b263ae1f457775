"""Files past memory

`momentry fit` of two Gaussians to a Parquet column, by the clock and with its start. The peer only
reads and sums the column with pyarrow. Memory is the peak resident size.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from measuring import fastest, seconds, table
from throughput import MIXTURES, drawn

PEER = """
import sys, pyarrow.parquet as pq
print(sum(b[0].to_numpy().sum() for b in pq.ParquetFile(sys.argv[1]).iter_batches()))
"""
# A process that starts small, as a child's peak counts the memory of its parent at the fork.
WATCH = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def watched(*arguments):
    command = [sys.executable, "-c", WATCH, sys.executable, *arguments]
    took, peak = fastest(lambda: subprocess.check_output(command), 2)
    return took, int(peak) * (1 if os.uname().sysname == "Darwin" else 1024) / 1e6


def measured(path, millions):
    rng = np.random.default_rng(0)
    with pq.ParquetWriter(path, pa.schema([("x", pa.float64())])) as writer:
        for _ in range(millions):
            writer.write_table(pa.table({"x": drawn(MIXTURES[0], 10**6, rng)}))
    took, peak = watched("-m", "momentry", "fit", "mixture(gaussian, k=2)", path)
    return millions * 10**6, took, peak, watched("-c", PEER, path)[0]


def measure():
    with tempfile.TemporaryDirectory() as folder:
        runs = [measured(Path(folder, "x.parquet"), millions) for millions in (10, 100)]
    rows = (
        (f"{n:,}", seconds(took), f"{peak:.0f} MB", f"{took / peer:.1f}×")
        for n, took, peak, peer in runs
    )
    return [table(["Rows", "Time", "Memory", "Ratio"], rows)]
