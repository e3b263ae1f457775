"""A user's or a plugin's family shadows a built-in, and nothing else changes its meaning."""

import json
import pickle
import sys
from importlib.metadata import EntryPoint
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import momentry as mt
import momentry_families as built_in
from momentry.registry import discovery
from momentry.sklearn import MomentMixture
from momentry_families.forms.mixture import Mixture

pytestmark = pytest.mark.quick

FILES = Path(__file__).parents[1] / "report"
X = stats.rayleigh(scale=3).rvs(60, random_state=0)
TWO = np.append(X, X + 40)


def own(name):
    """A Rayleigh by its mean square, under any name."""
    return mt.define(
        name,
        {"scale": mt.positive},
        support=mt.positive,
        logpdf=lambda x, scale: np.log(2 * x / scale) - x**2 / scale,
    )


@pytest.fixture(autouse=True)
def install(monkeypatch):
    """Starts afresh with the built-ins and these plugins, each given by its families and forms."""

    def restart(**plugins):
        points = [EntryPoint("builtin", "momentry_families", "momentry")]
        for name, values in plugins.items():
            families = [value for value in values if isinstance(value, mt.Family)]
            forms = [value for value in values if value not in families]
            module = SimpleNamespace(
                momentry_families=mt.hookimpl(lambda found=families: found),
                momentry_forms=mt.hookimpl(lambda found=forms: found),
            )
            monkeypatch.setitem(sys.modules, f"plugin_{name}", module)
            points.append(EntryPoint(name, f"plugin_{name}", "momentry"))
        monkeypatch.setattr(discovery, "_registry", discovery.Registry(points))

    restart()
    return restart


@pytest.fixture
def saved(tmp_path):
    def save(result):
        mt.save(result, path := tmp_path / f"{len(list(tmp_path.iterdir()))}.json")
        return path

    return save


@pytest.mark.parametrize("name", ["rayleigh", "exponential", "gaussian", "mixture"])
@pytest.mark.parametrize("plugin", [None, "a", "z"])
def test_an_own_name_wins(name, plugin, install):
    install(**{plugin: [own(name)]}) if plugin else mt.register(own(name))
    assert mt.fit(name, X).params == approx({"scale": np.mean(X**2)})


@pytest.mark.parametrize("name", ["rayleigh", "exponential"])
def test_each_file_opens_with_its_own_family(name, saved):
    mine, theirs = own(name), mt.family(name)
    before, unregistered = saved(mt.fit(name, X)), saved(mt.fit(mine, X))
    with pytest.raises(mt.FamilyError, match="not the built-in"):
        mt.load(unregistered)
    mt.register(mine)
    paths = before, saved(mt.fit(theirs, X)), unregistered, saved(mt.fit(name, X))
    assert [mt.load(path).family for path in paths] == [theirs, theirs, mine, mine]


def test_tables_and_counts_keep_their_family(saved):
    table = saved(mt.fit_many("exponential", X, by=np.arange(60) % 2))
    count = saved(mt.moment_count("exponential"))
    mine = mt.register(own("exponential"))
    assert {*mt.load(table).families, mt.load(count).family} == {built_in.exponential}
    assert set(mt.load(saved(mt.fit_many(mine, X, by=np.arange(60) % 2))).families) == {mine}


def test_a_built_in_form_around_a_family_that_is_registered_later(saved):
    mine = own("gamma")
    fit = mt.fit(built_in.reciprocal(mine), X)
    path = saved(fit)
    providers = json.loads(path.read_text())["providers"]
    assert providers == {"reciprocal": "builtin", "gamma": "mt.register"}
    mt.register(mine)
    assert mt.load(path).family == fit.family


def test_a_family_may_move_between_a_script_and_a_plugin_but_no_further(install, saved):
    mine = own("gamma")
    from_script = saved(mt.fit(mine, X))
    install(first=[mine])
    assert mt.load(from_script).family == mine
    from_plugin = saved(mt.fit("gamma", X))
    for plugins in ({}, {"second": [own("gamma")]}):
        install(**plugins)
        with pytest.raises(mt.FamilyError, match="the plugin 'first', and not"):
            mt.load(from_plugin)
    install()
    mt.register(mine)
    assert mt.load(from_plugin).family == mine


def test_a_plugins_form_shadows_the_built_in_one(install, saved):
    class Other(Mixture):
        pass

    def mixture(*families, k):
        found = built_in.mixture(*families, k=k)
        found.__class__ = Other
        return found

    plain = mt.fit("mixture(gaussian, k=2)", TWO)
    install(other=[mixture])
    fit = mt.fit("mixture(gaussian, k=2)", TWO)
    assert [type(mt.load(saved(f)).family) for f in (plain, fit)] == [Mixture, Other]


@pytest.mark.parametrize("name", ["exponential", "mixture"])
def test_a_name_with_two_meanings_is_not_saved(name, saved, tmp_path):
    fit = mt.fit(built_in.mixture(mt.register(own(name)), built_in.exponential), X)
    with pytest.raises(mt.FamilyError, match=f"{name} has two meanings"):
        saved(fit)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("spec", ["gaussian", "lognormal", "mixture(gaussian(dim=2), k=2)"])
def test_a_pickle_keeps_its_family(spec, install):
    family = mt.family(spec)
    before = pickle.dumps(family)
    shadows = [own(name) for name in ("gaussian", "lognormal", "mixture")]
    install(other=shadows)
    assert pickle.loads(before) == pickle.loads(pickle.dumps(family)) == family
    assert pickle.loads(pickle.dumps(shadows)) == shadows


def test_what_is_built_of_built_ins_survives_their_shadowing(saved):
    mine = [mt.register(own(name)) for name in ("mixture", "point", "gamma")]
    ranking = mt.select(None, X, k=1)
    tried = {fit.family for fit in ranking}
    assert set(mine) <= tried and built_in.gamma not in tried
    best = mt.select(["gaussian"], TWO, k=[1, 2])[0]
    assert len(best.family.components) == 2 and mt.load(saved(best)).family == best.family
    model = MomentMixture(n_components=2).fit(TWO[:, None])
    mt.register(own("gaussian"))
    assert model.predict(TWO[:, None]).sum() == len(X)


def test_earlier_files_mean_what_they_meant(tmp_path):
    path = FILES / "format_3/own_fit.json"
    with pytest.raises(mt.FamilyError, match="Register or install it"):
        mt.load(path)
    expected = {
        file: mt.load(FILES / file).family
        for file in (f"format_{v}/{kind}.json" for v in "123" for kind in ("fit", "count"))
    }
    for name in ("gaussian", "mixture", "convolution", "laplace", "lognormal", "rayleigh"):
        mt.register(own(name))
    assert {file: mt.load(FILES / file).family for file in expected} == expected
    assert set(mt.load(FILES / "format_3/fits.json").families) == {built_in.rayleigh}
    assert mt.load(path).family == mt.family("rayleigh") != built_in.rayleigh


def test_a_name_in_a_file_of_the_first_release_is_never_a_later_built_in(tmp_path):
    record = json.loads((FILES / "format_1/fit.json").read_text()) | {"family": "rayleigh"}
    (tmp_path / "fit.json").write_text(json.dumps(record))
    with pytest.raises(mt.FamilyError, match="Register or install it"):
        mt.load(tmp_path / "fit.json")
