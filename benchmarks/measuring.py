"""Clocks, tables, and calls to R."""

import json
import math
import resource
import shutil
import subprocess
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd

import momentry as mt
from shared_files import SHARED

ABSENT = "Not measured: R or the reference files were absent."
HAS_R = bool(shutil.which("Rscript"))


def timed(work, *arguments, **keywords):
    """The seconds taken on the clock, and the result."""
    start = time.perf_counter()
    result = work(*arguments, **keywords)
    return time.perf_counter() - start, result


def fastest(work, repeats=5):
    """The least time on the clock of several runs, and a result."""
    return min((timed(work) for _ in range(repeats)), key=lambda run: run[0])


def processor_time(work, repeats=1):
    """The least processor time of several runs, with that of child processes, and a result."""

    def used():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    times = []
    for _ in range(repeats):
        start, result = used(), work()
        times.append(used() - start)
    return min(times), result


def repeated(work):
    """The least processor time and a result, with the repeats that `peers.R` gives a peer."""
    first, result = processor_time(work)
    if first >= 2:
        return first, result
    return min(first, processor_time(work, min(30, math.ceil(0.3 / first)))[0]), result


def peak_memory(work):
    """The most bytes that the work has allocated at one time."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def fitted(spec, data, **options):
    """A fit with its warnings, which the command line always waits for."""
    fit = mt.fit(spec, data, **options)
    assert fit.warnings is not None
    return fit


def time_in_r(peer, data, **job):
    """The seconds that a peer in `peers.R` takes on the data, and the height that it reaches."""
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "job.csv"), Path(folder, "data.csv")
        for frame, path in zip(([{"peer": peer, **job}], data), paths, strict=True):
            pd.DataFrame(frame).to_csv(path, index=False, na_rep="NA")
        command = ["Rscript", Path(__file__).with_name("peers.R"), *paths]
        took, height = map(float, subprocess.check_output(command).split()[-2:])
    return took, height


def seconds(value):
    return f"{value * 1e3:.3g} ms" if value < 0.1 else f"{value:.3g} s"


def times(ratio):
    return f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.2g}×"


def spread(figures, show=times, worst=max):
    """The best, the median and the worst of named figures, the last with its name."""
    name, best = worst(figures, key=figures.get), min if worst is max else max
    values = list(figures.values())
    return show(best(values)), show(np.median(values)), f"{show(figures[name])}, {name}"


def listed(figures, show=times):
    """Named figures, for a sentence."""
    return "; ".join(f"{name}, {show(value)}" for name, value in figures.items()) or "none"


def table(header, rows):
    """Markdown. Each row is printed as it arrives."""
    lines = [f"| {' | '.join(header)} |", "|" + " --- |" * len(header)]
    for row in rows:
        lines.append(f"| {' | '.join(map(str, row))} |")
        print(lines[-1], flush=True)
    return "\n".join(lines)


def reference(name):
    """A shared JSON file; None where it is absent."""
    return json.loads((SHARED / name).read_text()) if (SHARED / name).exists() else None
