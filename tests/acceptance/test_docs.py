"""The examples of each page run in order, in an empty folder, and print what the page shows."""

import doctest
import importlib
import inspect
import os
import re
import subprocess
import sys
import typing
from pathlib import Path

import pytest
import typer

from momentry import limits
from momentry.cli.main import app
from momentry.estimate.effort import MOST_PARAMETERS

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def examples(language):
    found = {p: re.findall(f"^```{language}\n(.*?)^```", p.read_text(), re.M | re.S) for p in PAGES}
    return [pytest.param("".join(texts), id=page.stem) for page, texts in found.items() if texts]


def run(command, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


@pytest.mark.parametrize("text", examples("pycon"))
def test_python_examples(text, tmp_path):
    (tmp_path / "page.txt").write_text(text)
    run([sys.executable, "-m", "doctest", "-o", "NORMALIZE_WHITESPACE", "page.txt"], tmp_path)


@pytest.mark.parametrize("text", examples("console"))
def test_shell_examples(text, tmp_path):
    for example in re.split(r"^\$ ", text, flags=re.M)[1:]:
        command, _, shown = example.partition("\n")
        printed = run(["bash", "-o", "pipefail", "-c", command], tmp_path)
        assert doctest.OutputChecker().check_output(shown, printed, FLAGS), f"{command}\n{printed}"


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_gallery_keeps_the_pictures_that_its_examples_draw():
    page = (ROOT / "docs/gallery.md").read_text()
    drawn = re.findall(r'(?:--plot |\.plot\(")(\w+\.png)', page)
    assert drawn == re.findall(r"\]\(gallery/(\w+\.png)\)", page)
    assert sorted(drawn) == sorted(path.name for path in ROOT.glob("docs/gallery/*.png"))


def test_the_manual_names_every_command_and_flag():
    manual = " ".join(page.read_text() for page in PAGES if page.stem != "CHANGELOG")
    words = set(re.findall(r"momentry [\w-]+|-[\w-]+", manual))
    for name, command in typer.main.get_command(app).commands.items():
        assert f"momentry {name}" in words
        for parameter in command.params:
            if parameter.param_type_name == "option":
                assert words & {*parameter.opts, *parameter.secondary_opts}, parameter.opts


def test_the_stated_limits_are_the_real_ones():
    stated = re.findall(r"\| ([\d,]+)[a-z ]* \|\n", (ROOT / "docs/limits.md").read_text())
    real = [MOST_PARAMETERS, *(value for name, value in vars(limits).items() if name.isupper())]
    assert sorted(int(text.replace(",", "")) for text in stated) == sorted(real)


def public(kind):
    modules = "momentry momentry.real momentry.sklearn momentry.plugin momentry_families"
    found = (
        getattr(m, n) for m in map(importlib.import_module, modules.split()) for n in m.__all__
    )
    return list(filter(kind, found))


def classes_in(hint):
    inner = [own for part in typing.get_args(hint) for own in classes_in(part)]
    return inner + [hint] * (inspect.isclass(hint) and hint.__module__.startswith("momentry"))


def test_public_functions_document_their_arguments_and_results():
    for function in public(inspect.isfunction):
        text, signature = inspect.getdoc(function), inspect.signature(function)
        for name in signature.parameters:
            section = text.partition("Parameters\n---")[2]
            assert re.search(rf"^(\S.*, )?\**{name}\b", section, re.M), (function, name)
        assert signature.return_annotation is None or "Returns\n---" in text, function


def test_what_public_functions_return_is_public():
    exported = public(inspect.isclass)
    assert all(own.__doc__ for own in exported)
    for function in public(inspect.isfunction):
        assert set(classes_in(inspect.signature(function).return_annotation)) <= set(exported)
