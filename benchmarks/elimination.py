"""Quantifier elimination

The problems are in `tests/real_cases.py`, and z3 proves each result equivalent to the known answer.
Both times are the least of 3 runs and include starting a process. QEPCAD gets the variables in
the order written.
"""

import shutil
import subprocess
from collections import Counter

import sympy

import momentry as mt
from measuring import fastest, seconds, table, timed
from momentry.real import Exists, ForAll, decide, eliminate
from real_cases import CLASSICS, equivalent, random_formula, to_z3, z3_verdict


def in_qepcad(node):
    if node.is_Relational:
        polynomial = str(sympy.expand(node.lhs - node.rhs)).replace("**", "^").replace("*", " ")
        return f"{polynomial} { {'==': '=', '!=': '/='}.get(node.rel_op, node.rel_op) } 0"
    join = {sympy.And: " /\\ ", sympy.Or: " \\/ ", sympy.Implies: " ==> "}[node.func]
    return f"[{join.join(map(in_qepcad, node.args))}]"


def qepcad(formula):
    free, prefix = sorted(map(str, formula.free_symbols)), []
    while isinstance(formula, Exists | ForAll):
        prefix += [("E" if isinstance(formula, Exists) else "A", str(x)) for x in formula.args[0]]
        formula = formula.args[1]
    variables = ",".join([*free, *(name for _, name in prefix)])
    quantifiers = "".join(f"({kind} {name})" for kind, name in prefix)
    script = f"[]\n({variables})\n{len(free)}\n{quantifiers}[{in_qepcad(formula)}].\nfinish\n"
    output = subprocess.check_output(["qepcad"], input=script, text=True, timeout=60)
    if "An equivalent quantifier-free formula" not in output:
        raise AssertionError(f"QEPCAD gave no answer:\n{output}")


def compared(name):
    question, answer = CLASSICS[name]
    took, found = fastest(lambda: eliminate(question), 3)
    row = name, "yes" if equivalent(found, answer) else "NO", seconds(took)
    if not shutil.which("qepcad"):
        return *row, "absent", ""
    peer = fastest(lambda: qepcad(question), 3)[0]
    return *row, seconds(peer), f"{took / peer:.1f}×"


def sentences():
    """Until z3 has given a verdict on 1,000."""
    tally, slowest, seed = Counter(), 0, 0
    while tally.total() < 1000:
        sentence, seed = random_formula(seed), seed + 1
        if (verdict := z3_verdict(to_z3(sentence), seconds=2)) is None:
            continue
        try:
            took, found = timed(decide, sentence)
        except mt.OutOfTime:
            took, found = 0, None
        tally[None if found is None else found is verdict] += 1
        slowest = max(slowest, took)
    return (
        f"On 1,000 random sentences of up to 3 variables and degree 3, `decide` agreed with z3 on\n"
        f"{tally[True]:,}, disagreed on {tally[False]} and ran out of time on {tally[None]}; its "
        f"slowest answer took {seconds(slowest)}.\n"
        f"A further {seed - 1000} were left out, as z3 gave no verdict in 2 s."
    )


def measure():
    header = ["Problem", "Equivalent", "momentry", "QEPCAD", "Time over QEPCAD's"]
    return [table(header, map(compared, CLASSICS)), sentences()]
