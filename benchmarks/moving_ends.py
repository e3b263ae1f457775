"""The coverage of default intervals where an end of the support moves with the parameters.

python benchmarks/moving_ends.py [samples]
"""

import sys
import time
from collections import Counter

import numpy as np

import momentry as mt

CASES = [
    *(("gev", {"location": 10, "scale": 2, "shape": s}, 40, 0.99) for s in (-0.3, 0, 0.4)),
    *(("shifted(weibull)", {"shape": s, "scale": 2, "shift": 10}, 50, 0.1) for s in (0.8, 1.5, 3)),
]


def main(samples: int) -> None:
    for seed, (spec, truth, n, level) in enumerate(CASES):
        member, rng = mt.distribution(spec, truth), np.random.default_rng(seed)
        covered, methods, start = Counter[str](), Counter[str](), time.process_time()
        for _ in range(samples):
            fit = mt.fit(spec, member.family.sample(rng, n, member.params))
            methods[fit.method] += 1
            intervals = {**fit.intervals(), f"quantile {level}": fit.quantile(level)[1:]}
            values = {**truth, f"quantile {level}": member.ppf(level)}
            for name, (low, high) in intervals.items():
                covered[name] += bool(low <= values[name] <= high)
        shares = ", ".join(f"{name} {count / samples:.1%}" for name, count in covered.items())
        seconds = (time.process_time() - start) / samples
        print(
            f"{spec}, shape {truth['shape']}: {shares}; {dict(methods)}; {seconds:.2f} s",
            flush=True,
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 400)
