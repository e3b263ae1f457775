"""Each command about moments says whose they are, or refuses with the reason."""

import json
import subprocess
import sys

import pytest

import momentry as mt

POLYNOMIAL_COMMANDS = [
    ["chain"],
    ["variety", "--order", 3],
    ["export", "--order", 2, "--to", "smt2"],
]


@pytest.mark.parametrize("command", [["count"], ["moments"], *POLYNOMIAL_COMMANDS], ids=str)
def test_a_transform_is_named_and_a_density_alone_is_refused(cli, command):
    name, *options = command
    assert "of log X" in cli(name, "lognormal", *options).out
    if name != "export":
        printed = cli(name, "reciprocal(exponential)", *options, "--json").json
        assert (printed["family"], printed["moments_of"]) == ("reciprocal(exponential)", "1/X")
        assert cli(name, "poisson", *options, "--json").json["moments_of"] == "X"
    refused = cli(name, "student_t", *options)
    assert (refused.code, refused.out) == (2, "")
    assert "defined by its density alone" in refused.err


@pytest.mark.parametrize("command", [c for c in POLYNOMIAL_COMMANDS if c[0] != "variety"], ids=str)
@pytest.mark.parametrize("spec", ["beta", "logistic", "weibull"])
def test_what_needs_polynomials_refuses_other_moments(cli, command, spec):
    refused = cli(command[0], spec, *command[1:])
    assert (refused.code, refused.out) == (2, "")
    assert "needs moments that are polynomials" in refused.err


def test_a_variety_refuses_a_logarithm(cli):
    refused = cli("variety", "weibull", "--order", 3)
    assert refused.code == 2 and "needs moments that are rational" in refused.err


def test_the_variety_of_a_lognormal_is_a_gaussians():
    ours, theirs = (mt.moment_variety(name, order=3) for name in ("lognormal", "gaussian"))
    assert ours.equations() == theirs.equations()


def test_a_proof_script_says_whose_moments_and_in_which_parameters(cli, tmp_path):
    script = tmp_path / "proof.py"
    assert cli("count", "product(lognormal, beta)", "--proof", script).code == 0
    run = subprocess.run([sys.executable, script], capture_output=True, text=True)
    lines = (run.stdout + run.stderr).splitlines()
    assert run.returncode == 0
    assert "the moments of (log X1, X2)" in lines[0]
    assert "sigma_1 below stands for sigma_1**2" in lines[1]
    assert sum(line.startswith("checked: N") for line in lines) == 4
    assert "is the same family in its new parameters" in lines[2]


def test_a_saved_count_of_other_moments_is_not_loaded(cli, tmp_path):
    path = tmp_path / "count.json"
    cli("count", "lognormal", "-o", path)
    record = json.loads(path.read_text())
    assert (record["moments_of"], record["proof_parameters"]) == ("log X", {"sigma": "sigma**2"})
    path.write_text(json.dumps(record | {"moments_of": "X"}))
    with pytest.raises(mt.DataError, match="counts moments of X"):
        mt.load(path)
