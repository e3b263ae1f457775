"""Proof scripts and exported systems."""

import re
import subprocess
import sys
from dataclasses import replace

import pytest
import sympy
import z3

import momentry as mt
from momentry import proof_script
from momentry.identifiability.checkers.closed_form import sign_changes, wronskian
from momentry.identifiability.evidence import Evidence
from momentry.identifiability.provers import rank
from momentry.identifiability.referee.exports import exported
from momentry.identifiability.standalone.plain_laws import cumulant
from momentry_families import mixture

SPECS = [
    "uniform",
    "inverse_gaussian",
    "mixture(gaussian(mean=0), k=2)",
    "mixture(chi_squared, k=2)",
    "mixture(binomial(trials=2), k=2)",
    "mixture(affine(geometric, shift=1), k=2)",
    "mixture(gaussian, k=2, shared=variance)",
    "product(gamma, gaussian(dim=2))",
]


def run(script):
    exec(compile(script, "proof.py", "exec"), {"__name__": "__main__"})


def fails(script):
    try:
        run(script)
    except (SystemExit, ArithmeticError, LookupError, StopIteration, ValueError):
        return True
    return False


@pytest.mark.parametrize("spec", SPECS)
def test_a_script_checks_each_bound_and_fails_if_one_is_altered(spec, capsys):
    script = proof_script(mt.moment_count(spec))
    run(script)
    printed = capsys.readouterr().out
    assert (
        "not checked" not in printed and "checked: N >=" in printed and "checked: N <=" in printed
    )
    for claim in re.finditer(r"^order = (\d+)$", script, re.M):
        for step in (-1, 1):
            altered = f"order = {int(claim[1]) + step}"
            assert fails(script[: claim.start()] + altered + script[claim.end() :])


def test_a_script_checks_the_bounds_that_a_structure_inherits(capsys):
    script = proof_script(mt.moment_count("mixture(gaussian(dim=2), k=2, structure=EII)"))
    run(script)
    printed = capsys.readouterr().out
    assert "mixture(gaussian(variance=1), k=2)\nchecked: N >= 3" in printed
    assert "\nchecked: N <= 4" in printed and printed.count("given: N") == 2
    assert fails(script.replace("\norder = 3\n", "\norder = 4\n", 1))


def test_a_script_needs_no_momentry_and_reads_its_witness(cli, tmp_path):
    path = tmp_path / "proof.py"
    assert cli("count", "mixture(poisson, k=2)", "--proof", path).code == 0
    hidden = "import runpy, sys; sys.modules['momentry'] = None; runpy.run_path(sys.argv[1])"
    done = subprocess.run([sys.executable, "-c", hidden, path], capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("checked: ")) == (0, 2)
    assert fails(path.read_text().replace("['1/4']", "['1/5']"))


def test_a_bound_with_no_certificate_is_not_called_checked(capsys):
    count = mt.moment_count("gamma")
    foreign = replace(count.evidence[-1], method="a plugin's")
    with pytest.raises(SystemExit, match=r"not checked here: N <= 2 \(a plugin.s\)"):
        run(proof_script(replace(count, evidence=(count.evidence[0], foreign))))
    assert "checked: N >= 2" in capsys.readouterr().out


@pytest.mark.parametrize(
    "spec",
    [
        "beta",
        "pareto",
        *(pytest.param(s, marks=pytest.mark.slow) for s in ["weibull", "mixture(rayleigh, k=2)"]),
    ],
)
def test_a_script_checks_constants_denominators_and_changed_parameters(spec):
    script = proof_script(mt.moment_count(spec))
    run(script)
    low, high = re.finditer(r"^order = (\d+)$", script, re.M)
    for claim, step in ((low, 1), (high, -1)):
        altered = f"order = {int(claim[1]) + step}"
        assert fails(script[: claim.start()] + altered + script[claim.end() :])
    if spec == "pareto":
        assert fails(script.replace("(a1, 1/a1,", "(a1, 2/a1,"))
        assert fails(script.replace("Interval(-sympy.oo, sympy.oo", "Interval(0, sympy.oo"))


@pytest.mark.parametrize(
    ("method", "certificate"),
    [
        # From the end, this names a column of the Jacobian, and no side of the box.
        ("enclosed solution", {"centre": ["1", "2"], "unknowns": [-2], "radius": "10"}),
        # One member, seen along two lines.
        (
            "second solution",
            {
                "variables": ["t", "t"],
                "polynomial": ["0", "1"],
                "root": 0,
                "values": [[x] for x in "101102"],
            },
        ),
    ],
)
def test_a_script_takes_no_forged_pair(method, certificate):
    """The mean gives the parameter, so N is 1."""
    dim = len(certificate.get("variables", "t"))
    cgf = {1: lambda t, a: a * t + a * t**2, 2: lambda t, a: a * t[0] + t[0] ** 2 + t[1] ** 2}[dim]
    family = mt.define("own", {"a": mt.positive}, cgf=cgf, dim=dim)
    count = mt.Count(family, 2, None, (Evidence("lower", 2, method, certificate, "forged"),))
    assert fails(proof_script(count))


def test_python_gives_what_the_commands_write(cli):
    written = cli("export", "gamma", "--order", 2, "--to", "singular").out
    assert mt.export("gamma", order=2, to="singular") == written
    found = cli("variety", "point", "--moment", 2, "--moment", 3, "--degree", "--json").json
    assert (found["degree"], found["chosen"]) == (3, [[2], [3]])
    assert "whole numbers" in cli("variety", "point", "--moment", "x").err
    with pytest.raises(TypeError, match="moment_count"):
        proof_script("gamma")


def test_a_familys_words_stay_words(capsys):
    odd = mt.define(
        "sympy",
        {"x1": mt.reals, "order": mt.positive},
        cgf=lambda t, x1, order: x1 * t + order * t**2,
    )
    count = mt.moment_count(odd)
    loud = replace(count.evidence[-1], method="m\"'\nprint(6 * 7)", status="cited")
    with pytest.raises(SystemExit, match="not checked here"):
        run(proof_script(replace(count, evidence=(*count.evidence, loud))))
    assert "42" not in capsys.readouterr().out
    for language in ("singular", "macaulay2", "julia", "smt2"):
        lines = exported(mixture(odd, k=2), 2, language).splitlines()
        assert all(line[0] in "/-#;" for line in lines if "order_1" in line or "sympy" in line)


@pytest.mark.parametrize(
    ("spec", "count"), [("gamma", 2), ("uniform", 2), ("mixture(point(at=0), poisson)", 2)]
)
def test_the_smt_problem_has_a_model_only_below_the_count(spec, count):
    for order, verdict in ((count - 1, z3.sat), (count, z3.unsat)):
        solver = z3.Solver()
        solver.from_string(exported(mt.family(spec), order, "smt2"))
        assert solver.check() == verdict


@pytest.mark.parametrize("language", ["singular", "macaulay2", "julia"])
def test_an_export_holds_the_moments(language):
    family = mt.family("mixture(gamma(shape=1/3), uniform)")
    names = {sympy.Symbol(f"x{j}"): x for j, x in enumerate(family.parameters, start=1)}
    rows = re.findall(r"^  (.*?),? (?://|--|#) m(\d)$", exported(family, 3, language), re.M)
    assert len(rows) == 3
    for text, order in rows:
        plain = re.sub(r"\*number\(1\)/|_R/|//", "/", text).replace("^", "**")
        assert sympy.expand(sympy.sympify(plain).xreplace(names) - family.moment(int(order))) == 0


def test_the_commands(cli, tmp_path):
    found = cli("variety", "gamma", "--order", 3, "--equations", "--json").json
    assert (found["dimension"], found["solutions"], len(found["equations"])) == (2, 1, 1)
    assert cli("export", "gamma", "--order", 1, "--to", "latex", "-o", tmp_path / "m.tex").code == 0
    assert r"m_{1} &= \mathrm{shape}\,\mathrm{scale}" in (tmp_path / "m.tex").read_text()
    assert "did you mean 'singular'" in cli("export", "gamma", "--order", 1, "--to", "singula").err
    assert "limits" in cli("export", "gaussian(dim=30)", "--order", 4, "--to", "julia").err


def test_a_certificate_bounds_from_its_own_side_only():
    count = mt.moment_count("mixture(poisson, k=2)")
    for item in (next(rank.search(count.family, None)), count.evidence[-1]):
        turned = replace(item, bound="upper" if item.bound == "lower" else "lower")
        assert fails(proof_script(replace(count, evidence=(turned,))))


def test_declared_sign_changes_come_from_the_family_and_stay_cited(capsys):
    family = mt.family("mixture(gaussian, k=3)")
    count, item = replace(mt.moment_count("gamma"), family=family), sign_changes(family)
    run(proof_script(replace(count, evidence=(replace(item, status="exact"),))))
    assert "given what is cited" in capsys.readouterr().out
    assert fails(proof_script(replace(count, evidence=(replace(item, order=2),))))


def test_a_script_takes_idle_parameters_and_constraints_that_always_hold(capsys):
    idle = mt.define(
        "idle",
        {"a": mt.positive, "b": mt.unit_interval},
        cgf=lambda t, a, b: -a * sympy.log(1 - a * t),
        constraints=lambda a, b: [(a + b) ** 2 >= a * a + 2 * a * b + b * b, b <= b],
    )
    family = mixture(idle(a=1), idle)
    count = replace(mt.moment_count("gamma"), family=family, evidence=(wronskian(family),))
    run(proof_script(count))
    assert "checked: N <= 9 (Wronskian)" in capsys.readouterr().out


def test_a_script_reads_a_shifted_uniform():
    t = sympy.Symbol("t")
    cgf = sympy.log((sympy.exp(t) - 1) / t) - 2 * t
    assert [cumulant(cgf, (t,), (n,)) * 12 for n in (1, 2)] == [-18, 1]
