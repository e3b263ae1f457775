"""Guarantees

The boxes and true members are in `tests/guarantee_cases.py`, and δ = 0.05. Coverage is over 200
seeded samples of 10,000 values. The exponent is that of the region's width in n, from there to
1,000,000 values; −0.5 is the rate 1/√n. The last column draws 200 frequency tables of
`sample_size` values for ε = 0.25, with continuous values in cells of width 0.001.
"""

import numpy as np

import momentry as mt
from guarantee_cases import REGIONS, SEPARATIONS
from measuring import seconds, table, timed

EPSILON = 0.25


def separated(spec, box, _):
    took, gap = timed(mt.separation, spec, box)
    ranges = ", ".join(f"{name} {low} to {high}" for name, (low, high) in box.items())
    return f"`{spec}`", ranges, gap.exponent, f"{float(gap.constant):.3g}", seconds(took)


def within_epsilon(spec, truth, box, member):
    try:
        n = mt.sample_size(spec, box, EPSILON, time_limit=120)
    except mt.OutOfTime:
        return "out of reach", ""
    step = 1 if member.family.support[0].countable else 0.001
    values, rng = np.arange(-20, 200, step), np.random.default_rng(0)
    masses = np.exp(member.logpdf(values))
    values, masses = values[masses > 0], masses[masses > 0] / masses.sum()
    regions = (
        mt.confidence_region(spec, values, box, weights=rng.multinomial(n, masses))
        for _ in range(200)
    )
    near = sum(mt.in_neighbourhood(spec, truth, region.estimate, EPSILON) for region in regions)
    return f"{n:.2g}", f"{near}/200"


def certified(spec, truth, box):
    member = mt.distribution(spec, truth)
    runs = [timed(mt.confidence_region, spec, member.sample(10**4, s), box) for s in range(200)]
    times, small = zip(*runs, strict=True)
    large = [mt.confidence_region(spec, member.sample(10**6, seed), box) for seed in range(10)]
    before, after = (
        np.mean([[np.ptp(r.bounds[name]) for name in truth] for r in regions])
        for regions in (small, large)
    )
    return (
        f"`{spec}`",
        f"{sum(region.contains(truth) for region in small)}/200",
        f"{np.log(after / before) / np.log(100):.2f}",
        seconds(max(times)),
        *within_epsilon(spec, truth, box, member),
    )


def measure():
    header = ["Region", "Covers", "Exponent", "Slowest", "`sample_size`", "Estimate in 𝒩(θ, ε)"]
    return [
        table(header, (certified(*case) for case in REGIONS)),
        table(
            ["Separation", "Box", "Exponent", "Constant", "Time"],
            (separated(*case) for case in SEPARATIONS),
        ),
    ]
