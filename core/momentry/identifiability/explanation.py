"""A count in a few lines that a statistician can follow."""

from typing import TYPE_CHECKING, Any

from momentry.identifiability.evidence import strongest
from momentry.identifiability.stand_ins import stand_in

if TYPE_CHECKING:
    from momentry.identifiability.count import Count


def headline(count: "Count") -> str:
    of = "" if count.moments_of == "X" else f" of {count.moments_of}"
    whole = "its sequence of moments" if count.determinacy == "assumed" else "it"
    if count.value is not None:
        verb = f"moment{of} determines" if count.value == 1 else f"moments{of} determine"
        if count.family.dim > 1:
            return (
                f"{count.family}: the moments{of} up to total order N = {count.value} determine "
                + whole
            )
        return f"{count.family}: N = {count.value} {verb} {whole}"
    unit = f" moments{of}" if of else ""
    if count.upper is None:
        return f"{count.family}: N ≥ {count.lower}{unit}, and no upper bound was proved"
    return (
        f"{count.family}: {count.lower} ≤ N ≤ {count.upper}{unit}; the exact count was not settled"
    )


def _subject(count: "Count") -> str:
    """Whose moments are counted, and in which parameters."""
    text = f"The moments are those of {count.moments_of}."
    if changed := count.proof_parameters.values():
        text += f" The proofs, and the solutions, are in {', '.join(map(str, changed))}."
    return text


def premises(count: "Count") -> str:
    """What the count takes as given, and what follows from that."""
    tested = f"tested up to order {count.tested_order}" if count.tested_order else "not tested"
    given = f"Premise: the generator is a distribution's ({tested})."
    if count.determinacy == "assumed":
        return (
            f"{given} It is not proved that every moment exists, nor that the moments determine a "
            "member, so this is a count of moment sequences, and not of distributions."
        )
    why = (
        "It converges near 0"
        if count.determinacy == "proved"
        else "Each part declares a bounded support or converges near 0"
    )
    return f"{given} {why}, so every moment exists and the moments determine each member."


def _shown(value: Any) -> str:
    return (
        str(value)
        if value.is_Rational and len(str(value)) < 14
        else f"{float(value.evalf(20)):.8g}…"
    )


def stated(number: int, method: str | None) -> str:
    """A number of solutions in words, which claim no more than its method shows."""
    return f"at least {number}" if "numerical" in (method or "") else str(number)


def explain(count: "Count") -> list[str]:
    lines = [headline(count)]
    for evidence in count.evidence:
        relation = "≥" if evidence.bound == "lower" else "≤"
        lines.append(
            f"N {relation} {evidence.order} ({evidence.method}, {evidence.status}): "
            f"{evidence.explanation}."
        )
        if evidence is strongest(count.evidence, "lower"):
            for member in stand_in(count.family).members(evidence.certificate) or ():
                lines.append(
                    "  " + ", ".join(f"{name} = {_shown(x)}" for name, x in member.items())
                )
    verdict = {
        True: "yes, up to relabelling" if count.family.swaps else "yes",
        False: "no",
        None: "not settled",
    }[count.identifiable]
    lines.append(
        f"Generic parameters identifiable: {verdict}{f'; {count.reason}' if count.reason else ''}."
    )
    if count.determined:
        lines.append(f"Determined: {', '.join(map(str, count.determined))}.")
    if count.finite is not None:
        sure = f" ({count.finite_method})" if count.finite_method else ""
        lines.append(f"The Jacobian has its final rank at order {count.finite}{sure}.")
    elif count.finite_method:
        lines.append(f"The Jacobian's final rank is not known: {count.finite_method}.")
    if count.solutions is not None:
        lines.append(
            f"There the equations have {stated(count.solutions, count.solutions_method)} complex "
            f"solution{'s' * (count.solutions != 1)} ({count.solutions_method})."
        )
    elif count.solutions_method and count.identifiable is not False and count.finite is not None:
        lines.append(f"Its solutions there were not counted: {count.solutions_method}.")
    if count.generic is not None:
        lines.append(
            f"Almost every member is alone at order {count.generic} ({count.generic_method})."
        )
    elif count.generic_method and count.identifiable:
        lines.append(f"The generic count is not settled: {count.generic_method}.")
    return [*lines, premises(count), _subject(count)]
