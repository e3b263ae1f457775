"""Run the benchmarks, or those named, and write their sections of the docs."""

import importlib
import os
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGES = {
    "small_fits": "performance",
    "clustering": "performance",
    "choices": "performance",
    "calibration_of_choices": "performance",
    "common_families": "performance",
    "awkward_samples": "performance",
    "derived_densities": "performance",
    "observed_rows": "performance",
    "comparisons": "performance",
    "many_groups": "performance",
    "throughput": "performance",
    "streaming": "performance",
    "workbooks": "files",
    "reference_fits": "performance",
    "high_dimensions": "performance",
    "heavy_tails": "performance",
    "latent_classes": "performance",
    "growth": "performance",
    "intervals": "performance",
    "coverage_and_power": "performance",
    "interval_times": "performance",
    "moving_ends": "performance",
    "quantiles_and_draws": "performance",
    "regressions": "performance",
    "regression_times": "performance",
    "counts": "performance",
    "elimination": "performance",
    "guarantees": "performance",
    "count_table": "counts",
}


def main(names):
    if unknown := set(names) - set(PAGES):
        sys.exit(f"there is no benchmark {min(unknown)}; there are {', '.join(PAGES)}")
    # Before numpy loads: both sides of every ratio get one thread.
    for library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    sys.path.append(str(ROOT / "tests"))
    for name in names or PAGES:
        module = importlib.import_module(name)
        section = "\n\n".join([f"## {module.__doc__.strip()}", *module.measure()])
        page, start, end = ROOT / f"docs/{PAGES[name]}.md", f"<!-- {name} -->", "<!-- end -->"
        before, after = re.split(f"{start}.*?{end}", page.read_text(), maxsplit=1, flags=re.S)
        page.write_text(f"{before}{start}\n{section}\n{end}{after}")


if __name__ == "__main__":
    main(sys.argv[1:])
