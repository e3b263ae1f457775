"""A family from one generator."""

import keyword
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy

from momentry import limits as size_limits
from momentry.algebra.extended import Exact
from momentry.algebra.indices import Index
from momentry.algebra.polynomials import NotPolynomial, from_sympy
from momentry.errors import FamilyError
from momentry.model.density.given import Function, GivenFormulas
from momentry.model.density.integrated import quartile_spread
from momentry.model.density.joint import members_shape
from momentry.model.domains import Domain, Interval, PositiveDefinite, UnitFreeDefinite
from momentry.model.entries import number_domains
from momentry.model.facts import Crossings
from momentry.model.family import Family, Pinned
from momentry.model.moments.generators import KINDS, Generator
from momentry.model.parameters import Values
from momentry.model.transformed import Transformed
from momentry.model.transforms import TRANSFORMS
from momentry.numeric.ndarrays import Array


def define(
    name: str,
    parameters: Mapping[str, Domain],
    *,
    aliases: Iterable[str] = (),
    cgf: Function | None = None,
    mgf: Function | None = None,
    cumulant: Function | None = None,
    moment: Function | None = None,
    dim: int = 1,
    support: Interval | Iterable[float] | Sequence[Interval] | Function | None = None,
    constraints: Function | Iterable[sympy.Rel] = (),
    logpdf: Function | None = None,
    cdf: Function | None = None,
    sample: Function | None = None,
    crossings: Iterable[Crossings] = (),
    independent: str | None = None,
    limits: Mapping[str, str] | None = None,
    scipy: Function | None = None,
    multivariate: Callable[[int], Family] | None = None,
    log_tails: Function | None = None,
    of: str = "X",
    deferred: bool = False,
    corners: Iterable[str] | None = None,
    edges: Iterable[str] = (),
    mean_and_variance: Function | None = None,
    ppf: Function | None = None,
    isf: Function | None = None,
) -> Family:
    """A family from one of four generators of its moments, or from its ``logpdf`` alone.

    Every function takes the parameters by name, and numeric ones broadcast over numpy arrays.

    Parameters
    ----------
    name
        What specifications call the family, once it is registered.
    parameters
        A domain for each name: `reals`, `positive`, `unit_interval` or an `Interval`. In several
        columns also `Vectors`, `PositiveVectors`, `Probabilities` or `PositiveDefinite`, from
        `momentry.plugin`; a generator gets those as sympy matrices.
    aliases
        What other software calls it.
    cgf, mgf
        The generator, as a sympy expression in ``t``.
    cumulant, moment
        Or the generator as a function of the order ``n``.
    dim
        The number of columns; ``t`` and ``n`` are then tuples, and ``x`` has them on its last axis.
    support
        An interval, `integers`, `naturals`, a list of atoms, or a function that returns the ends.
        In several columns, one for all or a list of intervals.
    constraints
        Polynomial inequalities between parameters.
    logpdf, cdf, log_tails
        Functions of ``x``, the last for the pair log P(X ≤ x) and log P(X > x). Those left out are
        derived.
    ppf, isf
        Functions of a probability ``q``: the quantile, and the value with ``q`` above it. Where one
        is left out or gives nan, the tails are searched, which is slower.
    sample
        A function of a numpy generator and a number of draws.
    crossings, independent
        Cited facts for the provers, which are taken on trust. The second is about distinct
        distributions; that distinct parameters give such is proved where an answer needs it.
    limits
        For a parameter, what the family tends to as it grows, for warnings.
    scipy
        A function of the module scipy.stats that gives the frozen distribution.
    multivariate
        A function from a dimension to the family's version in it.
    of
        Whose generator it is: "X", "log X", "1/X" or, for a positive X, "X**2".
    deferred
        If true, the generator is checked at its first use, so that a plugin loads quickly.
    corners, edges
        The parameters that move a corner of the density; and those that each set an end of the
        support at which it is finite and positive. If neither is given, they are probed for.
    mean_and_variance
        Without a generator, a function that gives this pair, which is otherwise integrated.

    Returns
    -------
    Family

    Examples
    --------
    >>> import momentry as mt
    >>> counts = define("counts", {"rate": mt.positive}, cumulant=lambda n, rate: rate)
    >>> counts.moment(3)
    rate**3 + 3*rate**2 + rate
    """
    arguments = dict(locals())
    for word in (name, *parameters):
        if not (isinstance(word, str) and word.isascii() and word.isidentifier()):
            raise FamilyError(f"{word!r} cannot be a name: use letters, digits and underscores")
        if keyword.iskeyword(word):
            raise FamilyError(f"{word!r} cannot be a name, as it is a Python keyword")
    for parameter, domain in parameters.items():
        is_array = dim != 1 and isinstance(domain, Domain) and domain.shape and domain.size > 0
        if not (is_array or (isinstance(domain, Interval) and domain.low < domain.high)):
            raise FamilyError(
                f"{name}: the domain of {parameter} must be an interval such as mt.reals, "
                "mt.positive or mt.unit_interval or, in several columns, one such as "
                f"momentry.plugin.Vectors(3); got {domain!r}"
            )
    given = {
        k: f for k, f in zip(KINDS, (cgf, mgf, cumulant, moment), strict=True) if f is not None
    }
    if len(given) > 1 or not (given or logpdf):
        raise FamilyError(
            f"{name}: give exactly one of {', '.join(KINDS)}, or a logpdf alone; got {len(given)}"
        )
    if of != "X" and of not in TRANSFORMS:
        raise FamilyError(f"{name}: of must be one of X, {', '.join(TRANSFORMS)}; got {of!r}")
    if (
        dim != 1
        and callable(support)
        and not all(isinstance(d, Interval) for d in parameters.values())
    ):
        raise FamilyError(f"{name}: with vector parameters, the support cannot be a function")
    transform = TRANSFORMS.get(of)
    numeric = {"logpdf": logpdf, "cdf": cdf, "sample": sample, "log_tails": log_tails}
    numeric |= {"ppf": ppf, "isf": isf}
    if log_tails is not None and cdf is None:
        numeric["cdf"] = lambda x, /, **values: np.exp(log_tails(x, **values)[0])
    family = Defined(
        transform.prefix + name if transform else name,
        {
            n: UnitFreeDefinite(d.dim) if isinstance(d, PositiveDefinite) else d
            for n, d in parameters.items()
        },
        size_limits.whole_number("dim", dim, 1, size_limits.DIMENSION),
        given.popitem() if given else None,
        {key: function for key, function in numeric.items() if function is not None},
        support,
        constraints,
        logarithms=transform is not None,
    )
    if family.generator and not deferred:
        family.generator.check()
    family.crossings, family.independent = tuple(crossings), independent
    family.limits, family.scipy, family.multivariate = dict(limits or {}), scipy, multivariate
    family.aliases = (aliases,) if isinstance(aliases, str) else tuple(aliases)
    family.corners, family.edges = None if corners is None else tuple(corners), tuple(edges)
    for parameter in (*(family.corners or ()), *family.edges):
        family.require(parameter)
    # An iterator has been used up by now, so what was read from it stands in.
    read = {"crossings": family.crossings, "aliases": family.aliases, "parameters": family.domains}
    family.arguments = arguments | read | {"constraints": family.constraints}
    family.arguments |= {"corners": family.corners, "edges": family.edges}
    return Transformed(family, transform, named=True) if transform else family


class Defined(GivenFormulas):
    #: What `define` needs to make it again.
    arguments: dict[str, Any]
    limits: dict[str, str]
    scipy: Function | None
    multivariate: Callable[[int], Family] | None

    def __init__(
        self,
        name: str,
        domains: dict[str, Domain],
        dim: int,
        generator: tuple[str, Function] | None,
        numeric: dict[str, Function],
        support: Any,
        constraints: Any,
        logarithms: bool = False,
    ) -> None:
        self.name, self.domains, self.dim = name, domains, dim
        self.token = uuid.uuid4().hex
        self._constraints = self._read_constraints(constraints)
        self.generator = generator and self._in_entries(*generator, logarithms)
        self.has_moments = generator is not None
        self.has_spread = self.has_moments or dim == 1
        self.has_generating_function = generator is not None and generator[0] in ("cgf", "mgf")
        self.take(numeric, support)

    def _in_entries(self, kind: str, function: Function, logarithms: bool) -> Generator:
        """A generator knows only numbers, so each entry of a vector or a matrix is one."""
        intervals = dict(zip(self.entry_names, number_domains(self), strict=False))
        ties = [
            condition
            for name, domain in self.domains.items()
            if domain.shape
            for condition in domain.conditions(self.parameters[self.slices[name]])
            if not condition.lhs.is_Symbol or isinstance(domain, PositiveDefinite)
        ]

        def of_entries(argument: Any, /, **entries: sympy.Symbol) -> Any:
            return function(argument, **self._symbolic(list(entries.values())))

        own = of_entries if any(d.shape for d in self.domains.values()) else function
        constraints = (*self._constraints, *ties)
        return Generator(
            self.name, kind, own, intervals, self.dim, self.ring, constraints, logarithms
        )

    def _symbolic(self, entries: Sequence[sympy.Symbol]) -> dict[str, Any]:
        values = self.unpack(np.array(entries, dtype=object))
        return {name: sympy.Matrix(v) if v.ndim else v[()] for name, v in values.items()}

    @property
    def polynomial(self) -> bool:
        return self.generator is not None and self.generator.polynomial

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def identity(self) -> object:
        return self.name, self.token

    def _read_constraints(self, given: Any) -> tuple[sympy.Rel, ...]:
        if callable(given):
            given = given(**self._symbolic(self.parameters))
        constraints = tuple(given) if isinstance(given, Iterable) else sympy.And.make_args(given)
        for constraint in constraints:
            try:
                if getattr(constraint, "rel_op", None) not in ("<", "<=", ">", ">="):
                    raise NotPolynomial(constraint)
                from_sympy(constraint.gts - constraint.lts, self.ring)
            except NotPolynomial:
                raise FamilyError(
                    f"{self}: a constraint must be an inequality between polynomials in the "
                    f"parameters, got {constraint}"
                ) from None
        return tuple(sorted(constraints, key=str))

    @property
    def constraints(self) -> tuple[sympy.Rel, ...]:
        return self._constraints

    def pinned(self, pins: Values) -> Family:
        return _PinnedDefined(self, pins, self._support_given(pins) if self.dim == 1 else None)

    def in_dimension(self, dim: int) -> Family | None:
        return self.multivariate(dim) if self.multivariate else super().in_dimension(dim)

    def _generator(self) -> Generator:
        if self.generator is None:
            raise FamilyError(
                f"{self} is not polynomial: it is defined by its density alone, with no generator, "
                "and its moments need not exist"
            )
        return self.generator

    def derive_moment(self, index: Index) -> Exact:
        if self._generator().gives == "moment":
            return self._generator().exact(index)
        return super().derive_moment(index)

    def derive_cumulant(self, index: Index) -> Exact:
        if self._generator().gives == "cumulant":
            return self._generator().exact(index)
        return super().derive_cumulant(index)

    def cgf(self, t: sympy.Symbol) -> sympy.Expr | None:
        return self.generator.cgf(t) if self.generator else None

    def joint_cgf(self, t: Sequence[sympy.Symbol]) -> sympy.Expr | None:
        return self.generator.joint_cgf(t) if self.generator else None

    def cgfs_on_lines(self, t: sympy.Symbol) -> list[sympy.Expr] | None:
        cgf = self.generator.cgf_on_ray(t) if self.generator else None
        return None if cgf is None else [cgf]

    def spread(self, values: Values) -> tuple[Array, Array]:
        if not self.has_spread:
            unknown = np.full((*members_shape(self, values), self.dim), np.nan)
            return unknown, unknown
        return super().spread(values) if self.has_moments else quartile_spread(self, values)

    def mean_and_variance(self, values: Values) -> tuple[Array, Array] | None:
        formula = self.arguments["mean_and_variance"]
        return formula and formula(**{name: np.asarray(v, float) for name, v in values.items()})  # type: ignore[no-any-return]

    def to_scipy(self, values: Values) -> Any:
        if self.scipy is None:
            return super().to_scipy(values)
        import scipy.stats

        return self.scipy(scipy.stats, **values)

    def limit(self, name: str) -> str | None:
        return self.limits.get(name)


class _PinnedDefined(Pinned):
    """Its moments need only be finite at the pinned values, and not on all of the base's domain."""

    base: Defined

    def cgfs_on_lines(self, t: sympy.Symbol) -> list[sympy.Expr] | None:
        return super().cgfs_on_lines(t) if self.base.cgfs_on_lines(t) else None

    def _generated(self, index: Index) -> Exact:
        return self._at_pins(self.base._generator().exact_near(index, self._numbers))

    def derive_moment(self, index: Index) -> Exact:
        if self.base._generator().gives == "moment":
            return self._generated(index)
        return Family.derive_moment(self, index)

    def derive_cumulant(self, index: Index) -> Exact:
        if self.base._generator().gives == "cumulant":
            return self._generated(index)
        return Family.derive_cumulant(self, index)
