"""A count in a few lines that a statistician can follow."""

from typing import Any

from momentry.identifiability.checkers.lower import members
from momentry.identifiability.count import Count, strongest


def headline(count: Count) -> str:
    if count.value is not None:
        verb = "moment determines" if count.value == 1 else "moments determine"
        if count.family.dim > 1:
            return f"{count.family}: the moments up to total order N = {count.value} determine it"
        return f"{count.family}: N = {count.value} {verb} it"
    if count.upper is None:
        return f"{count.family}: N ≥ {count.lower}, and no upper bound was proved"
    return f"{count.family}: {count.lower} ≤ N ≤ {count.upper}; the exact count was not settled"


def _shown(value: Any) -> str:
    return (
        str(value)
        if value.is_Rational and len(str(value)) < 14
        else f"{float(value.evalf(20)):.8g}…"
    )


def explain(count: Count) -> list[str]:
    lines = [headline(count)]
    for evidence in count.evidence:
        relation = "≥" if evidence.bound == "lower" else "≤"
        lines.append(
            f"N {relation} {evidence.order} ({evidence.method}, {evidence.status}): "
            f"{evidence.explanation}."
        )
        if evidence is strongest(count.evidence, "lower"):
            for member in members(count.family, evidence.certificate) or ():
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
        line = f"The Jacobian has its final rank at order {count.finite}"
        if count.solutions is not None:
            line += (
                f", where the equations have {count.solutions} complex "
                f"solution{'s' * (count.solutions != 1)}"
            )
        lines.append(line + (f" ({count.solutions_method})." if count.solutions_method else "."))
    return lines
