"""The moment system, in the languages of other programs.

Code uses the variables x1, x2, … alone. A family's own names appear in comments, as plain ASCII.
"""

import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import comb

import sympy
from flint import fmpq

from momentry.algebra.indices import Index, of_order, up_to
from momentry.algebra.polynomials import Polynomial, to_sympy
from momentry.errors import FamilyError, suggestion
from momentry.identifiability.stand_ins import polynomial_version
from momentry.identifiability.validity import conditions_of
from momentry.identifiability.variety import moment_name
from momentry.model.family import Family
from momentry.model.moments.fibre import relabellings

#: The most moments that are written out, and the most of them times the parameters.
MOST_MOMENTS = 500
MOST_ENTRIES = 20_000
#: Singular and Macaulay2 work modulo this prime, the largest that both take.
_PRIME = 2**29 - 3
#: The SMT problem asks for a difference within so many further orders.
_FURTHER = 2


def comment_text(text: object) -> str:
    """Text that cannot end a comment, or continue it onto the next line, in any language here."""
    return re.sub(r"[^A-Za-z0-9 _.,=()\[\]/+-]", "?", str(text))


def _infix(polynomial: Polynomial, over: str = "/") -> str:
    terms = []
    for exponents, c in polynomial.terms():
        powers = [f"x{j}" + f"^{e}" * (e > 1) for j, e in enumerate(exponents, start=1) if e]
        number = str(abs(c)) if c.denominator == 1 else f"({abs(c.numerator)}{over}{c.denominator})"
        factors = [number] * (abs(c) != 1 or not powers) + powers
        terms.append(("- " if c < 0 else "+ ") + "*".join(factors))
    return " ".join(terms).removeprefix("+ ") or "0"


def _prefix(polynomial: Polynomial, names: list[str]) -> str:
    def number(c: fmpq) -> str:
        size = f"{abs(c.numerator)}.0"
        size = size if c.denominator == 1 else f"(/ {size} {c.denominator}.0)"
        return f"(- {size})" if c < 0 else size

    def joined(operator: str, parts: list[str]) -> str:
        return f"({operator} {' '.join(parts)})" if len(parts) > 1 else parts[0]

    terms = [
        joined("*", [number(c), *(x for x, e in zip(names, es, strict=True) for _ in range(e))])
        for es, c in polynomial.terms()
    ]
    return joined("+", terms or ["0.0"])


@dataclass(frozen=True)
class _System:
    """``family`` has polynomial moments, and ``subject`` says whose they are."""

    family: Family
    order: int
    subject: str

    @cached_property
    def moments(self) -> dict[Index, Polynomial]:
        return {i: self.family.exact_moment(i) for i in up_to(self.family.dim, self.order)}

    @property
    def variables(self) -> list[str]:
        return [f"x{j}" for j in range(1, self.family.size + 1)]

    @cached_property
    def point(self) -> list[str]:
        rng = random.Random(0)
        return [str(rng.randrange(1, _PRIME)) for _ in self.variables]

    @property
    def labellings(self) -> int:
        return len(relabellings(self.family) or [0])

    @property
    def counted(self) -> str:
        listed = relabellings(self.family) is not None
        return "solutions up to relabelling: " if listed else "solutions with all relabellings: "

    def heading(self, mark: str) -> Iterator[str]:
        yield f"{mark} The moments of {comment_text(self.subject)} up to order {self.order}."
        for variable, name in zip(self.variables, self.family.entry_names, strict=True):
            yield f"{mark} {variable} is {comment_text(name)}"

    def listing(self, mark: str, over: str = "/") -> Iterator[str]:
        for i, (index, moment) in enumerate(self.moments.items(), start=1):
            comma = "," * (i < len(self.moments))
            yield f"  {_infix(moment, over)}{comma} {mark} {moment_name(index)}"


def _singular(system: _System) -> Iterator[str]:
    yield from system.heading("//")
    yield "// It prints the dimension, and the solutions over a random point, modulo a prime."
    yield f"ring R = {_PRIME}, ({', '.join(system.variables)}), dp;"
    yield "ideal moments ="
    yield from system.listing("//", over="*number(1)/")
    yield ";"
    yield f"map member = R, {', '.join(system.point)};"
    yield "matrix slopes = jacob(moments);"
    yield "int dimension = rank(member(slopes));"
    yield 'print("dimension: " + string(dimension));'
    yield "if (dimension == nvars(R)) {"
    yield "  ideal fibre = slimgb(ideal(matrix(moments) - matrix(member(moments))));"
    yield f'  print("{system.counted}" + string(vdim(fibre) div {system.labellings}));'
    yield "}"
    yield "quit;"


def _macaulay2(system: _System) -> Iterator[str]:
    yield from system.heading("--")
    yield "-- It prints the dimension, and the solutions over a random point, modulo a prime."
    yield f"R = ZZ/{_PRIME}[{', '.join(system.variables)}];"
    yield "moments = matrix(R, {{"
    yield from system.listing("--", over="_R/")
    yield "}});"
    yield f"atMember = map(R, R, {{{', '.join(system.point)}}});"
    yield "dimension = rank atMember jacobian moments;"
    yield 'print("dimension: " | toString dimension);'
    yield "if dimension == numgens R then ("
    yield "  fibre = ideal(moments - atMember moments);"
    yield f'  print("{system.counted}" | toString(degree fibre // {system.labellings})));'


def _julia(system: _System) -> Iterator[str]:
    yield from system.heading("#")
    yield "# It prints the variety's dimension, and the solutions over a random complex point."
    yield "using HomotopyContinuation, LinearAlgebra"
    yield f"@var {' '.join(system.variables)} m[1:{len(system.moments)}]"
    yield f"x = [{', '.join(system.variables)}]"
    yield "moments = Expression["
    yield from system.listing("#", over="//")
    yield "]"
    yield "member = randn(ComplexF64, length(x))"
    yield "dimension = rank(ComplexF64.(evaluate(differentiate(moments, x), x => member)))"
    yield 'println("dimension: ", dimension)'
    yield "if dimension == length(x)"
    yield "    F = System(moments - m; variables = x, parameters = m)"
    yield "    result = solve(F; target_parameters = ComplexF64.(evaluate(moments, x => member)))"
    yield f'    println("{system.counted}", div(nnonsingular(result), {system.labellings}))'
    yield "end"


def _smt2(system: _System) -> Iterator[str]:
    family, last = system.family, system.order + _FURTHER
    yield from system.heading(";")
    yield f"; Can members x and y agree up to order {system.order}, and differ by order {last}?"
    yield f"; The answer sat shows that N > {system.order}. Where N <= {system.order}, it is unsat."
    whole = [domain.whole for domain in family.entry_domains]
    yield f"(set-logic {'QF_NIRA' if any(whole) else 'QF_NRA'})"
    sides = []
    for letter in "xy":
        names = [f"{letter}{j}" for j in range(1, family.size + 1)]
        for name, is_whole in zip(names, whole, strict=True):
            yield f"(declare-const {name} {'Int' if is_whole else 'Real'})"
        sides.append([f"(to_real {x})" if w else x for x, w in zip(names, whole, strict=True)])
        for side, strict in conditions_of(family):
            yield f"(assert ({'>' if strict else '>='} {_prefix(side, sides[-1])} 0.0))"

    def equal(index: Index) -> str:
        return f"(= {' '.join(_prefix(family.exact_moment(index), side) for side in sides)})"

    for index in system.moments:
        yield f"(assert {equal(index)}) ; {moment_name(index)}"
    yield "(assert (not (and"
    for order in range(system.order + 1, last + 1):
        yield from (f"  {equal(i)} ; {moment_name(i)}" for i in of_order(family.dim, order))
    yield ")))"
    yield "(check-sat)"


def _latex(system: _System) -> Iterator[str]:
    symbols = [sympy.Symbol(name) for name in system.variables]
    names = {}
    for symbol, name in zip(symbols, system.family.entry_names, strict=True):
        stem, *scripts = re.findall("[A-Za-z0-9]+", name) or ["x"]
        names[symbol] = rf"\mathrm{{{stem}}}" + rf"_{{\mathrm{{{','.join(scripts)}}}}}" * bool(
            scripts
        )
    if len(set(names.values())) < len(names):
        names = {}
        yield from system.heading("%")
    else:
        yield next(system.heading("%"))
    yield r"\begin{align*}"
    for i, (index, moment) in enumerate(system.moments.items(), start=1):
        right = sympy.latex(to_sympy(moment, symbols), symbol_names=names, mul_symbol=r"\,")
        end = r" \\" * (i < len(system.moments))
        yield f"  m_{{{','.join(map(str, index))}}} &= {right}{end}"
    yield r"\end{align*}"


_WRITERS: dict[str, Callable[[_System], Iterator[str]]] = {
    "singular": _singular,
    "macaulay2": _macaulay2,
    "julia": _julia,
    "smt2": _smt2,
    "latex": _latex,
}


def exported(family: Family, order: int, language: str) -> str:
    """The moments up to ``order`` as a program, or as LaTeX."""
    if language not in _WRITERS:
        raise FamilyError(f"cannot export to {language!r}; {suggestion(language, _WRITERS)}")
    if not family.size:
        raise FamilyError(f"{family} has no free parameter, and so no system")
    moments = comb(family.dim + order + _FURTHER * (language == "smt2"), family.dim) - 1
    if moments > MOST_MOMENTS or moments * family.size > MOST_ENTRIES:
        raise FamilyError(
            f"{moments:,} moments in {family.size:,} parameters are past the limits of an export: "
            f"{MOST_MOMENTS} moments, and {MOST_ENTRIES:,} for their number times the parameters"
        )
    polynomial, variable = polynomial_version(family, "an export")
    subject = repr(family) if variable == "X" else f"{variable}, for X from {family},"
    return "".join(f"{line}\n" for line in _WRITERS[language](_System(polynomial, order, subject)))
