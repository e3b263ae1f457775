"""A count as a Python script that checks its certificates without this package.

The script's variables are numbered, and its formulas are printed from a fixed list of operations.
A family's own names reach it only in comments, as plain ASCII.
"""

import ast
import inspect
import pprint
import sys
from collections.abc import Iterator, Sequence
from math import factorial, isfinite, prod
from typing import Any

import sympy
from sympy.printing.str import StrPrinter

from momentry.algebra.extended import written_out
from momentry.algebra.indices import up_to
from momentry.algebra.numbers import rational, sympy_number
from momentry.algebra.polynomials import to_sympy
from momentry.identifiability import inheritance
from momentry.identifiability.checkers import non_polynomial, shapes
from momentry.identifiability.checkers.closed_form import sign_changes
from momentry.identifiability.count import Count
from momentry.identifiability.evidence import Certificate, Evidence, premise
from momentry.identifiability.explanation import premises
from momentry.identifiability.factors import FACTORS, subjects_of
from momentry.identifiability.plain_form import closed_form, numbered, tree
from momentry.identifiability.provers import transport
from momentry.identifiability.referee import script_checks
from momentry.identifiability.referee.exports import comment_text
from momentry.identifiability.stand_ins import Substituted, stand_in
from momentry.identifiability.standalone import enclosed_checks, plain_laws, shape_rules
from momentry.identifiability.structure import kinds_of
from momentry.model.composite import Composite
from momentry.model.domains import Interval
from momentry.model.family import Family
from momentry.real import linear_factor_curve, quadratic_curve

_HEADING = '''"""Checks the certificates for a moment count N. It needs sympy and python-flint,
and z3-solver if it imports z3.

N is the least order such that two valid members whose moments agree up to N are one distribution.
The checks come first; the family and the certificates are at the end.
"""
'''
#: For each method, its check and the parts of the certificate that the check reads.
_CHECKS = {
    "rank": ("rank_grows", "point interior"),
    "tangent rank": ("tangent_rank", "rank"),
    "finite support": ("finite_support", "sizes"),
    "rational K′": ("rational_slope", "variable"),
    "Wronskian": ("wronskian", "variable"),
    "common kernel": ("common_kernel", ""),
    "sign changes": ("declared_changes", "densities atoms changes"),
    "curve": ("curve", ""),
    "diagonal": ("diagonal", "cofactors"),
    "tilting": ("tilting", "field cofactors"),
    "injectivity": ("injective", ""),
    "real decision": ("decided", "given"),
    non_polynomial.RANK: ("enclosed_rank", "point"),
    non_polynomial.WITNESS: ("rational_pair", "values"),
    non_polynomial.SOLUTION: ("boxed_pair", "centre unknowns radius"),
    non_polynomial.MIXING: ("mixing_measure", "role"),
    non_polynomial.INJECTIVITY: ("injective", ""),
}
#: Methods with several arguments, and witnesses, are told apart by a key of the certificate.
_CHECKS_BY_KEY = {
    "values": ("exact_pair", "polynomial root values"),
    "centre": ("enclosed_pair", "centre unknowns radius"),
    "base": ("scale_recurrence", "length sequence"),
    "roots": ("exponent_recurrence", "length power"),
    "bases": ("linear_recurrence", "length"),
    "start": ("cumulant_recurrence", "start step"),
    "scales": ("descartes", ""),
    "powers": ("density_wronskians", "powers end"),
}
#: These prove lower bounds, and the others upper ones.
_LOWER = (
    "exact_pair",
    "enclosed_pair",
    "rank_grows",
    "tangent_rank",
    "enclosed_rank",
    "rational_pair",
    "boxed_pair",
)
#: These check the hypotheses of a theorem or a declared fact, and not the thing itself.
_CITING = ("common_kernel", "declared_changes", "density_wronskians", "extreme_tails")
#: These read only finitely many moments, or a cited fact, and so need no closed form.
_FINITE = (*_LOWER, "diagonal", "declared_changes", "injective", "decided")
#: The modules whose functions a script may hold. The argument of a curve comes with its check.
_CURVES = {"six_moments_suffice": quadratic_curve, "eight_moments_suffice": linear_factor_curve}
_MODULES = (*_CURVES.values(), plain_laws, shape_rules, enclosed_checks, script_checks)


class _Printer(StrPrinter):  # type: ignore[misc]
    def _print_Rational(self, number: sympy.Rational) -> str:
        return f"sympy.Rational({number.p}, {number.q})"

    def _print_Function(self, call: sympy.Function) -> str:
        return f"sympy.{super()._print_Function(call)}"

    def _print_NumberSymbol(self, constant: sympy.Expr) -> str:
        return f"sympy.{constant}"

    _print_Pi = _print_Exp1 = _print_EulerGamma = _print_Catalan = _print_NumberSymbol

    def _print_Pow(self, power: sympy.Pow, rational: bool = True) -> str:
        return str(super()._print_Pow(power, rational=True))


def _code(expression: sympy.Basic) -> str:
    text = str(_Printer().doprint(expression))
    return f"sympy.Integer({text})" if expression.is_Integer else text


def _first_terms(kind: Family, t: Sequence[sympy.Symbol], order: int) -> sympy.Expr:
    """K up to the order: from the cumulants or, as rational ones are long, from the moments."""
    source = kind.general_cumulant if kind.polynomial else kind.general_moment
    series = sympy.Add(
        *(
            written_out(source(index), numbered("a", kind.size))
            * prod(map(pow, t, index))
            / prod(map(factorial, index))
            for index in up_to(kind.dim, order)
        )
    )
    return series if kind.polynomial else sympy.log(1 + series)


def _is_printable(formula: sympy.Expr) -> bool:
    try:
        tree(formula)
    except ValueError:
        return False
    return True


def _listed(items: Sequence[object]) -> str:
    return f"({', '.join(map(str, items))}{',' * (len(items) == 1)})"


def _plan(family: Family, item: Evidence, closed: bool) -> tuple[str, Certificate] | None:
    """The check for this evidence and its arguments; None where the script has none."""
    given = item.certificate
    if given.get("rule") in shapes.RULES:
        # A rule that reads densities would prove nothing of factorial moments.
        usable = closed and (
            shapes.RULES[given["rule"]].formal or "u" not in given.get("variables", ())
        )
        formulas = {key: x for key, x in given.items() if key not in ("rule", "variables")}
        return (given["rule"], formulas) if usable else None
    by_key = next((check for key, check in _CHECKS_BY_KEY.items() if key in given), None)
    keyed = item.bound == "lower" or item.method in ("linear recurrence", "derived sign changes")
    check = _CHECKS.get(item.method) or (by_key if keyed else None)
    if check is None or not (closed or check[0] in _FINITE):
        return None
    # This certificate holds no point to show that constraints leave an interior.
    if item.method == "tangent rank" and family.constraints:
        return None
    if item.method == "sign changes":
        # The number of changes is the family's declaration, so it is not read from the claim.
        if (declared := sign_changes(family)) is None:
            return None
        given = declared.certificate
        given = given | {"changes": declared.order - 2 * given["atoms"]}
    return check[0], {key: given[key] for key in check[1].split()}


def _stated(item: Evidence, why: str) -> str:
    sign = ">=" if item.bound == "lower" else "<="
    return f"N {sign} {item.order:d} ({_label(item)}) {why}"


def _unchecked(item: Evidence, why: str) -> str:
    return f"unchecked.append({_stated(item, why)!a})"


def _label(item: Evidence) -> str:
    return comment_text(item.method.replace("′", " prime"))


def _claim(family: Family, item: Evidence, closed: bool) -> Iterator[str]:
    sign, subject = ">=" if item.bound == "lower" else "<=", "family"
    label = _label(item)
    if item.method == transport.METHOD:
        subject = f"transported(family, **{item.certificate['form']!a})"
    elif item.certificate.get("rule") in shapes.RULES and "variables" in item.certificate:
        subject = f"along_lines(family, {item.certificate['variables']!a})"
    plan = _plan(
        family, transport.original(item) if item.method == transport.METHOD else item, closed
    )
    yield ""
    if plan is None:
        yield _unchecked(item, "has no certificate for a script")
        return
    check, arguments = plan
    if item.status != "exact" or check in _CITING:
        label += f", given what is cited: {comment_text(item.explanation)}"
    yield f"order = {item.order:d}"
    yield f"certificate = {pprint.pformat(arguments, width=84, compact=True, sort_dicts=False)}"
    if check in shapes.RULES:
        yield f"holds = {check}({subject}, **certificate) == order"
    else:
        yield f"holds = {check}({subject}, order, **certificate)"
    if (check in _LOWER) != (item.bound == "lower"):
        yield "holds = False  # This check bounds N from the other side."
    yield f'report(f"N {sign} {{order}} ({label})", holds)'


def _reach(evidence: Sequence[Evidence]) -> int:
    """The last order that is read by the checks that need no closed form."""
    reading = ("diagonal", "injectivity", "real decision", non_polynomial.INJECTIVITY)
    own = (e for e in evidence if e.bound == "lower" or e.method in reading)
    return max((max(e.order, e.certificate.get("given", 0)) for e in own), default=1)


def _section(family: Family, evidence: Sequence[Evidence]) -> Iterator[str]:
    yield f"\nprint({comment_text(family)!a})"
    if not family.size:
        yield 'print("It has one member, so N = 0.")'
        return
    if factors := [item for item in evidence if item.method == FACTORS and family.separable]:
        yield 'print("Its factors are independent, so N is the largest of their counts.")'
        for subject in subjects_of(family, factors[0]):
            yield from _section(subject.family, subject.evidence)
        return
    if family.ties:
        for item in evidence:
            text = _stated(item, "follows from the bound below, for a family in one column")
            yield f"print({f'given: {text}'!a})"
            yield from _section(inheritance.source(family, item.bound), inheritance.held_by(item))
        return
    t, x, kinds = numbered("t", family.dim), numbered("x", family.size), kinds_of(family)
    for symbols in (t, x, numbered("a", max(kind.size for kind in kinds))):
        yield f"{_listed(symbols)} = sympy.symbols({list(map(str, symbols))})"
    for symbol, name in zip(x, family.entry_names, strict=True):
        yield f"# {symbol} is {comment_text(name)}"
    forms = [closed_form(kind, t) for kind in kinds]
    reach = _reach(evidence)
    for i, (kind, form) in enumerate(zip(kinds, forms, strict=True), start=1):
        extent = f", up to order {reach}" * (form is None)
        yield f"# The cumulant generating function of {comment_text(kind)}{extent}."
        cgf = _first_terms(kind, t, reach) if form is None else form
        if not _is_printable(cgf):
            yield from (
                _unchecked(item, "holds a constant unknown to a script") for item in evidence
            )
            return
        yield f"kind{i} = sympy.Lambda({_listed([*t, *numbered('a', kind.size)])}, {_code(cgf)})"
    names = dict(zip(family.parameters, x, strict=True))
    yield f"family = Family(\n    t={_listed(t)},\n    x={_listed(x)},\n    components=("
    for c in family.components:
        weight = _code(to_sympy(family.exact_weight(c), x))
        own = _listed([x[j] for j in family.positions(c.part)])
        yield f"        ({weight}, kind{kinds.index(c.part.family) + 1}, {own}),"
    # Only witnesses need the domain of a matrix, whose minors are long.
    shaped = any(domain.shape for domain in family.entry_domains)
    needed = not shaped or any(e.method not in ("tangent rank", "sign changes") for e in evidence)
    conditions = [
        f"{_code((c.gts - c.lts).xreplace(names))} {'>' if c.rel_op in ('<', '>') else '>='} 0"
        for c in (family.conditions if needed else family.constraints)
        # One that always holds would be read as True, which has no sides.
        if c.func(sympy.expand(c.lhs - c.rhs), 0) != sympy.true
    ]
    whole = [s for s, domain in zip(x, family.entry_domains, strict=True) if domain.whole]
    yield f"    ),\n    conditions={_listed(conditions)},\n    whole={_listed(whole)},\n)"
    for item in evidence:
        if "given" in item.certificate and premise(item, evidence) is None:
            yield _unchecked(item, "rests on a bound that is not here")
        else:
            yield from _claim(family, item, closed=None not in forms)


def _names_in(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _definitions(body: str) -> tuple[list[str], list[str]]:
    """The imports and the functions that the body needs, as their source has them."""
    sources: dict[str, tuple[Any, str]] = {}
    imports: dict[str, set[str]] = {}
    for module in _MODULES:
        lines = inspect.getsource(module).splitlines()
        for node in ast.parse("\n".join(lines)).body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                first = min(part.lineno for part in [node, *node.decorator_list])
                sources[node.name] = node, "\n".join(lines[first - 1 : node.end_lineno])
            elif isinstance(node, ast.ImportFrom) and not str(node.module).startswith("momentry"):
                imports.setdefault(str(node.module), set()).update(a.name for a in node.names)
    used, waiting = set[str](), _names_in(ast.parse(body))
    while waiting:
        used |= waiting
        waiting = {n for name in waiting & set(sources) for n in _names_in(sources[name][0])} - used
    statements = [
        f"from {module} import {', '.join(sorted(names & used))}"
        for module, names in sorted(
            imports.items(), key=lambda i: i[0] not in sys.stdlib_module_names
        )
        if names & used
    ]
    return [*statements, "import sympy"], [
        text for name, (_, text) in sources.items() if name in used
    ]


def _changed_leaves(family: Family) -> Iterator[Substituted]:
    if isinstance(family, Substituted) and family.substitutions:
        yield family
    elif isinstance(family, Composite):
        for part in family.families:
            yield from _changed_leaves(part)


def _interval(domain: Interval) -> str:
    ends = (
        _code(sympy_number(rational(end))) if isfinite(end) else f"{'-' * (end < 0)}sympy.oo"
        for end in (domain.low, domain.high)
    )
    return f"sympy.Interval({', '.join(ends)}, {not domain.closed[0]}, {not domain.closed[1]})"


def _change(leaf: Substituted, reach: int) -> Iterator[str]:
    """The check that a leaf in its new parameters is the same family."""
    t, a = numbered("t", leaf.dim), numbered("a", leaf.size)
    own = dict(zip(leaf.entry_names, a, strict=True))
    images = {own[name]: change.new(own[name]) for name, change in leaf.substitutions.items()}
    old, new = closed_form(leaf.base, t), closed_form(leaf, t)
    if old is None or new is None:
        old, new = (
            sympy.Add(
                *(
                    written_out(kind.general_cumulant(index), a) * prod(map(pow, t, index))
                    for index in up_to(leaf.dim, reach)
                )
            )
            for kind in (leaf.base, leaf)
        )
    claim = f"{comment_text(leaf)} is the same family in its new parameters"
    if not all(map(_is_printable, (old, new, *images.values()))):
        yield f"unchecked.append({claim!a})"
        return
    yield f"\n{_listed([*t, *a])} = sympy.symbols({list(map(str, [*t, *a]))})"
    yield f"old = {_code(old)}\nnew = {_code(new)}\nchanges = ["
    for name, change in leaf.substitutions.items():
        before, x = leaf.base.domains[name], own[name]
        assert isinstance(before, Interval)
        yield f"    ({x}, {_code(images[x])}, {_interval(before)}, {_interval(change.domain)}),"
    yield f"]\nreport({claim!a}, is_same_family({_listed(t)}, old, new, changes))"


def _preamble(count: Count) -> Iterator[str]:
    """How the family below stands in for the one that was counted."""
    if count.moments_of != "X":
        text = f"For X from {count.family}, N counts the moments of {count.moments_of}."
        yield f"print({comment_text(text)!a})"
    for name, function in count.proof_parameters.items():
        yield f"print({f'{name} below stands for {function}'!a})"
    reach = max(count.lower, _reach(count.evidence))
    for leaf in dict.fromkeys(_changed_leaves(stand_in(count.family).family)):
        yield from _change(leaf, reach)


def script_of(count: Count) -> str:
    """A script that exits with an error unless each bound has a certificate, and it holds."""
    proved = any(item.order or item.bound == "upper" for item in count.evidence)
    body = "\n".join(
        [
            f"unchecked = {[] if proved else ['N, on which no bound was proved']}",
            *_preamble(count),
            *_section(stand_in(count.family).family, count.evidence),
            f"\nprint({premises(count)!a})",
            "conclude(unchecked)",
        ]
    )
    imports, functions = _definitions(body)
    for name, module in _CURVES.items():
        if any(text.count(f"def {name}(") for text in functions):
            argument = inspect.cleandoc(module.__doc__ or "").rpartition("\n\n")[0]
            functions.insert(0, "\n".join(f"# {line}".rstrip() for line in argument.splitlines()))
    return "\n\n\n".join([_HEADING + "\n" + "\n".join(imports), *functions, body.lstrip()]) + "\n"
