"""Counts

Each cell is N, or its proved bounds after 30 s, and in brackets the order at which the Jacobian's
rank is final. A star marks an upper bound that rests on a cited fact, and a dagger a family whose
generic parameters are not identifiable.
"""

import subprocess
import sys

import momentry as mt
from measuring import table


def cell(spec):
    count = mt.moment_count(spec)
    if not count.verify():
        raise AssertionError(f"a certificate for {spec} was rejected")
    script = mt.proof_script(count)
    subprocess.run([sys.executable, "-"], input=script, text=True, check=True, capture_output=True)
    bounds = f"≥ {count.lower}" if count.upper is None else f"{count.lower} to {count.upper}"
    proofs = [e.status for e in count.evidence if (e.bound, e.order) == ("upper", count.upper)]
    marks = "\\*" * (set(proofs) == {"cited"}) + "†" * (count.identifiable is False)
    return f"{bounds if count.value is None else count.value}{marks} ({count.finite or '?'})"


def row(name):
    name += "(dim=3)" * mt.family(name).given_totals
    try:
        variable = mt.moment_count(name, time_limit=0).moments_of
    except mt.FamilyError:
        return f"`{name}`", "none", *["refused"] * 3
    return f"`{name}`", variable, cell(name), *(cell(f"mixture({name}, k={k})") for k in (2, 3))


def measure():
    headings = ["Family", "Moments of", "Alone", "Mixture of 2", "Mixture of 3"]
    return [table(headings, map(row, mt.families()))]
