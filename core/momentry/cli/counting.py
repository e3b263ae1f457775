"""The commands count, chain, variety and export."""

from dataclasses import asdict
from typing import Annotated

from typer import Option

from momentry.api.counting import export as exported
from momentry.api.counting import ideal_chain, moment_count, moment_variety, proof_script
from momentry.api.storage import save
from momentry.cli.options import Json, Output, Spec, TimeLimit
from momentry.cli.output import print_json, print_table
from momentry.errors import FamilyError
from momentry.identifiability.count import Count
from momentry.identifiability.explanation import stated
from momentry.report.writing import check_json_name, check_outputs, replacing

Order = Annotated[int, Option(help="The highest order of a moment.")]
Proof = Annotated[
    str | None, Option(help="Write a Python script that checks the certificates to this file.")
]


def count(
    spec: Spec,
    time_limit: TimeLimit = 30,
    output: Output = None,
    proof: Proof = None,
    json: Json = False,
) -> None:
    """Prove how many moments determine a member of the family."""
    check_outputs([output, proof])
    check_json_name(output)
    found = moment_count(spec, time_limit)
    if output:
        save(found, output)
    if proof:
        with replacing(proof) as file:
            file.write(proof_script(found))
    print_count(found, json)


def print_count(found: Count, json: bool) -> None:
    if not json:
        print(found)
        return
    plain = (
        "moments_of lower upper value finite finite_method identifiable reason solutions "
        "solutions_method generic generic_method determinacy tested_order"
    )
    witness = [{name: str(x) for name, x in member.items()} for member in found.witness or ()]
    print_json(
        {"family": repr(found.family)}
        | {name: getattr(found, name) for name in plain.split()}
        | {
            "determined": list(map(str, found.determined)),
            "witness": witness or None,
            "proof_parameters": {name: str(x) for name, x in found.proof_parameters.items()},
            "evidence": list(map(asdict, found.evidence)),
        }
    )


def chain(spec: Spec, time_limit: TimeLimit = 30, json: Json = False) -> None:
    """Show which orders enlarge the ideal of moment differences, and why it stops growing."""
    found = ideal_chain(spec, time_limit)
    if json:
        names = ("moments_of", "index", "proved", "redundant", "reason")
        fields = {name: getattr(found, name) for name in names}
        print_json(
            {"family": repr(found.family), **fields, "steps": list(map(asdict, found.steps))}
        )
        return
    if found.moments_of != "X":
        print(f"The moments are those of {found.moments_of}.")
    print_table(
        ["order", "enlarged", "dimension", "shown by"],
        (
            [
                s.order,
                "yes" if s.enlarged else "no",
                "–" if s.dimension is None else s.dimension,
                s.method,
            ]
            for s in found.steps
        ),
    )
    if found.proved:
        print(f"The chain stops at order {found.index}, by {found.reason}.")
    else:
        print(f"Order {found.index} was the last seen to enlarge the ideal. A later one may too.")


def variety(
    spec: Spec,
    order: Annotated[int | None, Option(help="The highest order of a moment.")] = None,
    moment: Annotated[
        list[str] | None,
        Option(help="In place of --order, one moment, as 3 or as 1,2 for E[X·Y²]. Repeat it."),
    ] = None,
    degree: Annotated[bool, Option("--degree", help="Also find its degree.")] = False,
    equations: Annotated[
        bool, Option("--equations", help="Also find polynomials that vanish on it.")
    ] = False,
    time_limit: TimeLimit = 60,
    json: Json = False,
) -> None:
    """Describe the variety of some moments: its dimension, defect and solutions."""
    if (order is None) == (not moment):
        raise FamilyError("give either --order, or --moment once for each moment")
    chosen = [list(map(str.strip, text.split(","))) for text in moment or ()]
    if not all(n.isdecimal() for orders in chosen for n in orders):
        raise FamilyError("--moment takes whole numbers, one for each column, as in 3 or 1,2")
    indices = [list(map(int, orders)) for orders in chosen] or None
    found = moment_variety(spec, order, time_limit, moments=indices)
    polynomials = list(map(str, found.equations())) if equations else None
    if json:
        names = (
            "moments_of order dimension dimension_method expected_dimension defect solutions "
            f"solutions_method {'degree degree_method' * degree} {'chosen' * bool(chosen)}"
        )
        fields = {name: getattr(found, name) for name in names.split()}
        print_json({"family": repr(found.family), **fields, "equations": polynomials})
        return
    of = "" if found.moments_of == "X" else f" in the moments of {found.moments_of}"
    which = f"at {', '.join(map(str, found.moments))}" if chosen else f"up to order {order}"
    print(f"{found.family}, {which}{of}")
    print(f"Dimension: {found.dimension} ({found.dimension_method}).")
    print(f"Expected dimension: {found.expected_dimension}. Defect: {found.defect}.", flush=True)
    if found.solutions is None:
        print(f"Solutions: not counted; {found.solutions_method}.")
    else:
        number = stated(found.solutions, found.solutions_method)
        print(f"Solutions, up to relabelling: {number} ({found.solutions_method}).")
    if degree and found.degree is not None:
        print(f"Degree: {stated(found.degree, found.degree_method)} ({found.degree_method}).")
    elif degree:
        print(f"Degree: not found; {found.degree_method}.")
    if polynomials is not None:
        print("Equations:" if polynomials else "Equations: none, as it fills the space.")
        print("".join(f"  {p} = 0\n" for p in polynomials), end="")


def export(
    spec: Spec,
    order: Order,
    to: Annotated[str, Option(help="singular, macaulay2, julia, smt2 or latex.")],
    output: Output = None,
    time_limit: Annotated[float, Option(min=0, help="Seconds, after which it gives up.")] = 60,
) -> None:
    """Write the moment system up to an order for another program."""
    check_outputs([output])
    text = exported(spec, order, to, time_limit)
    if output is None:
        print(text, end="")
        return
    with replacing(output) as file:
        file.write(text)
