"""The command new-plugin: an installable package with one family and its test."""

import keyword
import re
from pathlib import Path
from string import Template
from typing import Annotated

from typer import Argument, Option

from momentry.cli.options import Json
from momentry.cli.output import print_json
from momentry.errors import DataError, FamilyError
from momentry.registry.discovery import BUILT_IN, registry
from momentry.report.writing import replacing

_PROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "$project"
version = "0.1.0"
description = "The $name family for momentry."
requires-python = ">=3.11"
dependencies = ["momentry"]

[project.entry-points.momentry]
$name = "momentry_$name"

[tool.hatch.build.targets.wheel]
only-include = ["momentry_$name.py"]

[tool.pytest.ini_options]
pythonpath = ["."]
"""

_MODULE = '''\
"""The $name family. It starts as a Poisson number of Poisson clusters: put your own here."""

import sympy

import momentry as mt

family = mt.define(
    "$name",
    parameters={"clusters": mt.positive, "size": mt.positive},
    cgf=lambda t, clusters, size: clusters * (sympy.exp(size * (sympy.exp(t) - 1)) - 1),
    support=mt.naturals,
    sample=lambda rng, n, clusters, size: rng.poisson(size * rng.poisson(clusters, n)),
)


@mt.hookimpl
def momentry_families():
    return [family]
'''

_TEST = """\
from momentry_$name import family

import momentry as mt


def test_the_sampler_agrees_with_the_generator():
    assert "sample" in mt.check_family(family)
"""


def new_plugin(
    name: Annotated[str, Argument(help="The name of the new family.")],
    directory: Annotated[Path, Option(help="Where to make the folder momentry-NAME.")] = Path(),
    json: Json = False,
) -> None:
    """Write an installable plugin with a passing test."""
    name = name.removeprefix("momentry-").replace("-", "_")
    if not re.fullmatch(r"[a-zA-Z](\w{0,60}[a-zA-Z0-9])?", name, re.ASCII) or keyword.iskeyword(
        name
    ):
        raise FamilyError(f"{name!r} cannot be a name: use letters, digits and underscores")
    if any(entry.plugin != BUILT_IN for entry in registry().meanings(name)) or name == "families":
        raise FamilyError(f"the name {name!r} is taken; `momentry families` lists those in use")
    project = f"momentry-{name.replace('_', '-')}"
    folder = directory / project
    files = {"pyproject.toml": _PROJECT, f"momentry_{name}.py": _MODULE, f"test_{name}.py": _TEST}
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        raise DataError(f"cannot make {folder}: {error.strerror}") from None
    for file, text in files.items():
        with replacing(folder / file) as written:
            written.write(Template(text).substitute(name=name, project=project))
    if json:
        print_json({"directory": str(folder), "files": list(files)})
    else:
        print(f"Wrote {folder}. Edit momentry_{name}.py there, then run pytest and pip install .")
