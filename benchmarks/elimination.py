"""Quantifier elimination

The problems of `tests/real_cases.py`, with a limit of 10 s, each in a new process. z3 proves our
answer equivalent to a known one, or checks it at 200 random points. QEPCAD's time includes its
start. It gets the variables in the order written, and more memory where it runs out.
"""

import re
import shutil
import subprocess
from collections import Counter
from contextlib import suppress
from functools import partial
from statistics import geometric_mean

import sympy

import momentry as mt
from measuring import listed, processor_time, seconds, times
from momentry.deadline import Deadline, call
from momentry.real import Exists, ForAll, decide, eliminate
from real_cases import (
    CLASSICS,
    HARDER,
    RELATIVES,
    SLOW,
    atom_count,
    equivalent,
    random_formula,
    to_z3,
    verdicts_at_points,
    z3_verdict,
)

LIMIT = 10
#: A limit on the clock, which leaves room for a busy machine.
PATIENCE = 2 * LIMIT
ANSWER = "An equivalent quantifier-free formula:"


def least(work):
    """The least time of up to 3 runs, and the result; None if there is none within the limit."""
    took, result = processor_time(work)
    if result is None or took > LIMIT:
        return None
    return min(took, processor_time(work, 2)[0]) if took < 1 else took, result


def in_qepcad(node):
    if node.is_Relational:
        polynomial = str(sympy.expand(node.lhs - node.rhs)).replace("**", "^").replace("*", " ")
        return f"{polynomial} { {'==': '=', '!=': '/='}.get(node.rel_op, node.rel_op) } 0"
    join = {sympy.And: " /\\ ", sympy.Or: " \\/ ", sympy.Implies: " ==> "}[node.func]
    return f"[{join.join(map(in_qepcad, node.args))}]"


def qepcad(formula):
    """Its time and the number of atoms in its answer, or None."""
    free, prefix = sorted(map(str, formula.free_symbols)), []
    while isinstance(formula, Exists | ForAll):
        prefix += [("E" if isinstance(formula, Exists) else "A", str(x)) for x in formula.args[0]]
        formula = formula.args[1]
    variables = ",".join([*free, *(name for _, name in prefix)])
    quantifiers = "".join(f"({kind} {name})" for kind, name in prefix)
    script = f"[]\n({variables})\n{len(free)}\n{quantifiers}[{in_qepcad(formula)}].\nfinish\n"

    outputs = []

    def run(*options):
        command = ["prlimit", f"--cpu={LIMIT}", "--core=0", "qepcad", *options]
        output = subprocess.run(command, input=script, text=True, capture_output=True).stdout
        outputs.append(output)
        if "Error" in output.partition("Before Normalization")[0]:
            raise AssertionError(f"QEPCAD could not read the problem:\n{output}")
        return len(re.findall("[<>=] 0", output.partition(ANSWER)[2])) if ANSWER in output else None

    found = least(run)
    return least(lambda: run("+N50000000")) if "Too few cells" in outputs[-1] else found


def ours(question):
    """The time of the call, the answer, and the time with the start of the process; or None."""
    calls = []

    def run():
        with suppress(mt.OutOfTime):
            took, found = call(
                partial(processor_time, partial(eliminate, question)), Deadline(PATIENCE)
            )
            calls.append(took)
            return found

    whole = least(run)
    return whole and (min(calls), whole[1], whole[0])


def is_right(question, answer, found):
    if answer is not None:
        return equivalent(found, answer)
    return all(a is b for a, b in verdicts_at_points(question, found, 200))


def compared(problems):
    unsolved, right, by_peer, ratios, started, sizes = [], 0, 0, {}, [], []
    for name, (question, answer) in problems.items():
        own, peer = ours(question), qepcad(question) if shutil.which("qepcad") else None
        print(name, own and seconds(own[0]), peer and seconds(peer[0]), flush=True)
        by_peer += bool(peer)
        if own is None:
            unsolved.append(name)
            continue
        right += is_right(question, answer, own[1])
        if peer:
            ratios[name] = own[0] / peer[0]
            started.append(own[2] / peer[0])
            sizes.append(atom_count(own[1]) / peer[1])
    solved = (
        f"Of {len(problems)} problems we solve {len(problems) - len(unsolved)}, and {right} "
        f"answers pass the check. Unsolved: {'; '.join(unsolved) or 'none'}."
    )
    if not ratios:
        return f"{solved} QEPCAD was absent."
    return (
        f"{solved} QEPCAD solves {by_peer}. Over the {len(ratios)} that both solve, the geometric "
        f"mean of the ratios is {times(geometric_mean(ratios.values()))}, or "
        f"{times(geometric_mean(started))} with the start of our process, and our answers have at "
        f"most {max(sizes):.2f} times its atoms. We are slower on: "
        f"{listed({name: ratio for name, ratio in ratios.items() if ratio > 1})}."
    )


def sentences():
    """Until z3 has given a verdict on 1,000."""
    tally, slowest, seed = Counter(), 0, 0
    while tally.total() < 1000:
        sentence, seed = random_formula(seed), seed + 1
        if (verdict := z3_verdict(to_z3(sentence), seconds=2)) is None:
            continue
        try:
            took, found = processor_time(partial(decide, sentence))
        except mt.OutOfTime:
            took, found = 0, None
        tally[None if found is None else found is verdict] += 1
        slowest = max(slowest, took)
    return (
        f"On 1,000 random sentences of up to 3 variables and degree 3, `decide` agreed with z3 on "
        f"{tally[True]:,}, disagreed on {tally[False]} and ran out of time on {tally[None]}; its "
        f"slowest answer took {seconds(slowest)}. Another {seed - 1000} were left out, as z3 gave "
        "no verdict in 2 s."
    )


def measure():
    return [compared(CLASSICS | HARDER | RELATIVES | SLOW), sentences()]
