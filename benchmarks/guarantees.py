"""Guarantees

The boxes and true members of `tests/guarantee_cases.py`, at δ = 0.05 and ε = 0.25. `sample_size`
is for the worst member of the box, and for the true one (`near`). Of 200 samples of the second
size, 190 should give a region that covers the truth and lies within ε of it. They are drawn as
frequency tables, with cells of 0.001. The second box of two Poissons comes close to equal rates.
"""

from functools import partial

import numpy as np

import momentry as mt
from guarantee_cases import REGIONS, SEPARATIONS, TWO_GAUSSIANS, TWO_POISSONS
from measuring import processor_time, seconds, table

EPSILON = 0.25
SAMPLES = 200


def regions(spec, truth, box, n, count):
    """The time and the region, for each of so many samples."""
    member = mt.distribution(spec, truth)
    values = np.arange(-20, 200, 1 if member.family.support[0].countable else 0.001)
    masses, rng = np.exp(member.logpdf(values)), np.random.default_rng(0)
    values, masses = values[masses > 0], masses[masses > 0] / masses.sum()
    return [
        processor_time(partial(mt.confidence_region, spec, values, box, weights=counts))
        for counts in rng.multinomial(n, masses, count)
    ]


def worst(spec, box):
    try:
        took, n = processor_time(partial(mt.sample_size, spec, box, EPSILON))
    except mt.OutOfTime:
        return "none in 60 s"
    return f"{n:,} in {seconds(took)}"


def studied(spec, truth, box):
    """A row, the exponent of the regions' width in n, and the longest time for one."""
    took, n = processor_time(partial(mt.sample_size, spec, box, EPSILON, near=truth))
    params = mt.distribution(spec, truth).params
    spent, small = zip(*regions(spec, truth, box, n, SAMPLES), strict=True)
    large = [region for _, region in regions(spec, truth, box, 100 * n, 10)]
    before, after = (
        np.mean([[np.ptp(r.bounds[name]) for name in truth] for r in found])
        for found in (small, large)
    )
    corners = [
        np.linalg.norm([np.abs(np.subtract(r.bounds[k], x)).max() for k, x in params.items()])
        for r in small
    ]
    covers, within = sum(r.contains(truth) for r in small), np.less(corners, EPSILON).sum()
    row = f"`{spec}`", worst(spec, box), f"{n:,} in {seconds(took)}", covers, within
    print(*row, sum(r.tight for r in small), "tight", flush=True)
    return row, np.log(after / before) / np.log(100), max(spent)


def measure():
    studies = [studied(*case) for case in [*REGIONS, TWO_POISSONS, TWO_GAUSSIANS]]
    rows, exponents, slowest = zip(*studies, strict=True)
    boxes = [*(case[:2] for case in SEPARATIONS), TWO_POISSONS[::2]]
    spent = [processor_time(partial(mt.separation, *case))[0] for case in boxes]
    return [
        table(["Family", "Worst", "`near`", "Covers", "Within"], rows),
        f"The slowest region took {seconds(max(slowest))}. Over 100 times the rows, widths go as n "
        f"to a power from {min(exponents):.2f} to {max(exponents):.2f}. On {len(boxes)} boxes, "
        f"`separation` takes {seconds(min(spent))} to {seconds(max(spent))}.",
    ]
