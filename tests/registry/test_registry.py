import os
import subprocess
import sys
from importlib.metadata import EntryPoint
from pathlib import Path

import numpy as np
import pytest
import sympy
from scipy import stats

import momentry as mt
from momentry.registry.discovery import Registry

PLUGIN = """
import momentry as mt
family = mt.define({name!r}, {{"at": mt.reals}}, moment=lambda n, at: at**n)

@mt.hookimpl
def momentry_families():
    return [family]
"""


@pytest.fixture
def registry_of(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def load(**sources):
        modules = {name: f"{tmp_path.name}_{name}" for name in sources}
        for name, source in sources.items():
            (tmp_path / f"{modules[name]}.py").write_text(source)
        return Registry([EntryPoint(name, module, "momentry") for name, module in modules.items()])

    return load


def test_a_broken_plugin_costs_one_warning(registry_of):
    with pytest.warns(UserWarning, match="'b'.*no_such_module") as caught:
        found = registry_of(
            a=PLUGIN.format(name="first"), b="import no_such_module", c=PLUGIN.format(name="third")
        )
    assert (sorted(found.entries), len(caught)) == (["first", "third"], 1)


def test_a_clash_names_both_plugins(registry_of):
    with pytest.warns(UserWarning, match="'a' and 'b'"):
        found = registry_of(a=PLUGIN.format(name="same"), b=PLUGIN.format(name="same"))
    with pytest.raises(mt.FamilyError, match="'a' and 'b'"):
        found.lookup("same")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("poison", "poisson"),
        ("gaussian(varience=1)", "variance"),
        ("gamma(shape=-1)", "shape must be positive"),
        ("cauchy", "not polynomial"),
        ("mixture(poisson, k=1000000)", "limit"),
        ("gaussian(dim=1000000)", "limit"),
        ("(" * 10_000 + "poisson" + ")" * 10_000, "limit"),
        ("mixture(" * 30 + "poisson" + ")" * 30, "limit"),
        ("mixture(mixture(mixture(poisson, k=99), k=99), k=99)", "limit"),
        ("poisson(rate=9**9**9)", r"9\*\*9\*\*9|9 \*\* 9"),
        ("poisson(rate=1e999999999)", "limit"),
        ("poisson.moment(1)", "poisson"),
        ("", "looks like"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_specification_names_its_fault(spec, message):
    with pytest.raises(mt.FamilyError, match=message):
        mt.family(spec)


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("normal", "gaussian"),
        ("Normal", "gaussian"),
        ("norm", "gaussian"),
        ("normall", "gaussian"),
        ("nbinom", "negative_binomial"),
        ("NegativeBinomial", "negative_binomial"),
        ("binom", "binomial"),
        ("expon", "exponential"),
        ("chi2", "chi_squared"),
        ("wald", "inverse_gaussian"),
    ],
)
def test_a_familiar_name_points_to_the_family_meant(name, meant):
    with pytest.raises(mt.FamilyError, match=f"did you mean '{meant}'"):
        mt.family(f"mixture({name}, k=2)")


def test_a_plugin_declares_its_own_familiar_names(registry_of):
    source = PLUGIN.format(name="first").replace("moment=", "aliases=['spike'], moment=")
    with pytest.raises(mt.FamilyError, match="did you mean 'first'"):
        registry_of(a=source).lookup("spike")


def test_a_specification_runs_no_code(tmp_path):
    with pytest.raises(mt.FamilyError):
        mt.family(f"poisson(rate=open({str(tmp_path / 'made')!r}, 'w').write('1'))")
    assert not list(tmp_path.iterdir())


def test_importing_loads_no_plugin_and_no_extra():
    code = "import sys, momentry; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "momentry" in loaded
    assert not {"momentry_families", "numba", "matplotlib", "sklearn", "dask"} & set(loaded)


@pytest.fixture(scope="module")
def difference():
    return mt.define(
        "difference",
        {"gain": mt.positive, "loss": mt.positive},
        cgf=lambda t, gain, loss: gain * (sympy.exp(t) - 1) + loss * (sympy.exp(-t) - 1),
    )


def test_a_generator_alone_is_counted_and_fitted(difference):
    assert mt.moment_count(difference).value == 2
    fit = mt.fit(difference, stats.skellam(3, 1).rvs(20_000, random_state=0))
    assert fit.params == pytest.approx({"gain": 3, "loss": 1}, abs=0.05)
    assert fit.method == "likelihood"


def test_a_generator_alone_is_fitted_in_a_mixture(difference):
    from momentry_families import mixture

    draws = [
        stats.skellam(*rates).rvs(n, random_state=n)
        for *rates, n in [(1, 5, 60_000), (6, 2, 40_000)]
    ]
    fit = mt.fit(mixture(difference, k=2), np.concatenate(draws))
    truth = {"weight_1": 0.6, "weight_2": 0.4, "gain_1": 1, "loss_1": 5, "gain_2": 6, "loss_2": 2}
    for name, value in truth.items():
        assert abs(fit.params[name] - value) < 4 * fit.stderr[name] < 1


def installed(project, target):
    """Runs Python with the project installed."""
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", target, project], check=True)
    env = os.environ | {"PYTHONPATH": str(target)}
    return lambda *arguments: subprocess.check_output(
        [sys.executable, *arguments], env=env, text=True, cwd=target
    )


@pytest.mark.slow
def test_the_skellam_plugin_installs_on_its_own(tmp_path):
    python = installed(Path(__file__).parents[2] / "plugins/momentry-skellam", tmp_path)
    code = """
import momentry as mt
truth = dict(weight_1=0.5, gain_1=1, loss_1=5, gain_2=6, loss_2=2)
x = mt.distribution("mixture(skellam, k=2)", truth).sample(50_000, seed=0)
fit = mt.fit("mixture(skellam, k=2)", x)
print(mt.check_family("skellam"), mt.moment_count("skellam").value, round(fit.params["gain_2"]))
"""
    assert python("-c", code) == "['moments', 'logpdf', 'sample'] 2 6\n"


def test_a_new_plugin_installs_and_passes_its_test(cli, tmp_path):
    assert cli("new-plugin", "my-clusters", "--directory", tmp_path).code == 0
    project = tmp_path / "momentry-my-clusters"
    python = installed(project, tmp_path / "site")
    assert "1 passed" in python("-m", "pytest", "-q", project)
    assert "my_clusters" in python("-m", "momentry", "families")
    assert "exists" in cli("new-plugin", "my-clusters", "--directory", tmp_path).err
