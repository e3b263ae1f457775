"""Commands about a family alone: families, moments and check."""

from math import comb
from typing import Annotated

from typer import Option

from momentry import limits
from momentry.algebra.indices import up_to
from momentry.api.families import check_family, family
from momentry.cli.options import Json, Spec
from momentry.cli.output import print_json, print_table
from momentry.identifiability.stand_ins import with_moments
from momentry.model.family import Family
from momentry.registry.discovery import registry


def families(json: Json = False) -> None:
    """List the registered families, and the forms that combine them."""
    entries = sorted(registry().entries.items())
    rows = [
        {
            "name": name,
            "parameters": {key: str(domain) for key, domain in entry.value.domains.items()},
            "support": str(entry.value.support[0]),
            "plugin": entry.plugin,
        }
        for name, entry in entries
        if isinstance(entry.value, Family)
    ]
    if json:
        print_json(rows)
        return
    print_table(
        ["family", "parameters", "a value is", "plugin"],
        (
            [row["name"], ", ".join(row["parameters"]), row["support"], row["plugin"]]
            for row in rows
        ),
    )
    print("forms:", ", ".join(name for name, e in entries if not isinstance(e.value, Family)))


def moments(
    spec: Spec,
    order: Annotated[int, Option(help="The highest order.")] = 4,
    cumulants: Annotated[bool, Option("--cumulants", help="Show cumulants instead.")] = False,
    json: Json = False,
) -> None:
    """Show a family's moments as functions of its parameters; or those of log X or 1/X."""
    chosen, name = family(spec), "cumulant" if cumulants else "moment"
    limits.whole_number("the order", order, 1, limits.ORDER)
    total = comb(chosen.dim + order, order) - 1
    limits.whole_number("the number of moments", total, 1, limits.MOMENTS)
    bearer, variable = with_moments(chosen)
    derive = bearer.cumulant if cumulants else bearer.moment
    found = {",".join(map(str, index)): str(derive(index)) for index in up_to(chosen.dim, order)}
    if json:
        parameters = list(map(str, chosen.parameters))
        heading = {"family": repr(chosen), "moments_of": variable, "parameters": parameters}
        print_json(heading | {f"{name}s": found})
    else:
        print_table(["order", name if variable == "X" else f"{name} of {variable}"], found.items())


def check(spec: Spec, json: Json = False) -> None:
    """Test that a family's support, density, cdf and sampler agree with its generator."""
    chosen = family(spec)
    passed = check_family(chosen)
    if json:
        print_json({"family": repr(chosen), "passed": True, "checks": passed})
    else:
        print(f"{chosen} passes its checks: {', '.join(passed)}")
