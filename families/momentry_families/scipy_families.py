"""Any univariate distribution of scipy.stats as a family, in scipy's own parameters."""

import contextlib
import inspect
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from itertools import product
from numbers import Real
from typing import Any, NoReturn

import numpy as np

import momentry as mt
from momentry.plugin import (
    Array,
    Index,
    Support,
    Values,
    integrated_tails,
    quartile_spread,
    rational,
    suggestion,
    written,
)
from momentry_families.inverses import central

#: Each parameter is tried at those of these values that its domain holds.
_TRIED = (2.0, 1.0, 0.5, 0.25, 3.0, 7.0, -1.5, -3.0)
#: The distance between the quartiles of a Gaussian, in standard deviations.
_QUARTILE_SPAN = 1.349


def scipy(distribution: Any, /, **pins: object) -> mt.Family:
    """A distribution of scipy.stats as a family.

    Parameters
    ----------
    distribution
        Its name in scipy.stats, or the distribution itself: an `rv_continuous` or `rv_discrete`
        that is not frozen, or a class such as `scipy.stats.Normal`.
    **pins
        Values at which parameters are fixed. The ``loc`` of a discrete one is 0 unless it is given.

    Returns
    -------
    Family

    Examples
    --------
    >>> scipy("gamma", loc=0).names
    ('a', 'scale')
    """
    known = _distributions()
    if isinstance(distribution, str):
        if distribution not in known:
            raise mt.FamilyError(
                f"scipy.stats has no univariate distribution {distribution!r}; "
                + suggestion(distribution, known)
            )
        distribution = known[distribution]
    unfrozen: Any = getattr(distribution, "dist", None)
    if _kind_of(unfrozen) is _Classic:
        raise mt.FamilyError(
            f"a fit needs a distribution that is not frozen: give {unfrozen.name} without its "
            f'brackets. To fix some parameters, write as in scipy("{unfrozen.name}", loc=0)'
        )
    if (kind := _kind_of(distribution)) is None:
        raise mt.FamilyError(
            "expected a family, its specification, or a univariate distribution of scipy.stats "
            f"that is not frozen, got {type(distribution).__name__}"
        )
    name = next((name for name, own in known.items() if own is distribution), None)
    return Scipy(kind(distribution), name, {})(**pins)


def _distributions() -> dict[str, Any]:
    from scipy import stats

    return {name: own for name in stats.__all__ if _kind_of(own := getattr(stats, name))}


scipy.takes_name = True  # type: ignore[attr-defined]
scipy.known_names = _distributions  # type: ignore[attr-defined]


def _kind_of(distribution: object) -> "type[_Interface] | None":
    from scipy import stats

    if isinstance(distribution, stats.rv_continuous | stats.rv_discrete):
        return _Classic
    is_class = inspect.isclass(distribution) and hasattr(distribution, "logccdf")
    return _RandomVariable if is_class and hasattr(distribution, "_parameterizations") else None


class _Interface(ABC):
    """One of scipy's two kinds of distribution. Its methods give nan for a member not valid."""

    discrete: bool
    domains: dict[str, mt.Interval]
    name: str
    #: Values that stand unless they are pinned.
    defaults: Values

    def __init__(self, distribution: Any) -> None:
        self.distribution, self.defaults = distribution, {}

    def has(self, formula: str) -> bool:
        """Whether scipy has more than its general method, which takes one point at a time."""
        return True

    def is_relaxed(self, values: Values) -> bool:
        """A search lets a whole parameter be a fraction, which only the bare formulas accept."""
        wholes = (values[name] for name, domain in self.domains.items() if domain.whole)
        return self.discrete and any(np.any(own % 1) for own in wholes)

    def rounded(self, way: Callable[[Array], Array], values: Values) -> Values:
        return {name: way(own) if self.domains[name].whole else own for name, own in values.items()}

    @abstractmethod
    def method(self, name: str, values: Values) -> Callable[..., Any]:
        """That of these members, by its name in an `rv_continuous`."""

    @abstractmethod
    def member(self, values: Values) -> Any: ...


class _Classic(_Interface):
    def __init__(self, distribution: Any) -> None:
        from scipy import stats

        super().__init__(distribution)
        self.discrete = isinstance(distribution, stats.rv_discrete)
        self._general = stats.rv_discrete if self.discrete else stats.rv_continuous
        self._shapes = (distribution.shapes or "").replace(",", " ").split()
        named = distribution.name.isidentifier() and distribution.name != "Distribution"
        self.name = distribution.name if named else type(distribution).__name__
        self.domains = self._shape_domains()
        self.domains |= (
            {"loc": mt.integers} if self.discrete else {"loc": mt.reals, "scale": mt.positive}
        )
        self.defaults = {"loc": 0} if self.discrete else {}
        self._is_pearson3 = isinstance(distribution, type(stats.pearson3))
        if distribution is stats.vonmises:
            raise mt.FamilyError(
                "scipy's vonmises repeats with each turn, so it is no density on the line. Fit "
                "von_mises, which takes angles"
            )

    def _shape_domains(self) -> dict[str, mt.Interval]:
        """As scipy's own `fit` reads them; or as a subclass that declares none accepts them."""
        tried = np.array(list(product((*_TRIED, 0.0, 2.5), repeat=len(self._shapes))))
        valid = tried[
            np.broadcast_to(~np.isnan(self.distribution.support(*tried.T)[0]), len(tried))
        ]
        declared: list[Any] = getattr(self.distribution, "_shape_info", list)()
        if not len(valid) or (declared and len(declared) != len(self._shapes)):
            raise mt.FamilyError(
                f"no numbers were found that {self.name} takes for its parameters; each must be "
                "one number, and not a list"
            )
        domains = {}
        for j, (name, own) in enumerate(zip(self._shapes, valid.T, strict=True)):
            whole = bool((own % 1 == 0).all())
            low, high = (
                declared[j].domain if declared else (-np.inf if own.min() < 0 else 0, np.inf)
            )
            if not declared and own.max() <= 1 and low == 0:
                high = 1
            # scipy moves an open end to the next float, and an infinite one to the largest.
            low, high = (
                float(end * np.inf if abs(end) > 1e300 else round(end, 12))
                for end in map(float, (low, high))
            )
            domains[name] = mt.Interval(low, high, (low in own, high in own), whole)
        return domains

    def has(self, formula: str) -> bool:
        kind = type(self.distribution)
        return getattr(kind, f"_{formula}") is not getattr(self._general, f"_{formula}")

    def method(self, name: str, values: Values) -> Callable[..., Any]:
        if name in ("logpdf", "support") and self.is_relaxed(values):
            return self._between_whole_numbers(name, values)
        if self._is_pearson3 and name == "support":
            return lambda: _pearson3_ends(**values)
        function = getattr(
            self.distribution, "logpmf" if self.discrete and name == "logpdf" else name
        )
        return lambda *x, **options: function(*x, **values, **options)

    def _between_whole_numbers(self, name: str, values: Values) -> Callable[..., Any]:
        shapes, loc = [values[shape] for shape in self._shapes], values["loc"]
        low, high = (end + loc for end in self.distribution._get_support(*shapes))

        invalid = np.isnan(self.distribution.support(**self.rounded(np.ceil, values))[0])
        low, high = (np.where(invalid, np.nan, end) for end in (low, high))

        def log_mass(x: Array) -> Array:
            inside = (low <= x) & (x <= high) & (x % 1 == 0)
            inside, *arguments = np.broadcast_arrays(inside, x - loc, *shapes)
            logs = np.full(inside.shape, -np.inf)
            logs[inside] = self.distribution._logpmf(*(own[inside] for own in arguments))
            return logs

        return log_mass if name == "logpdf" else lambda: (low, high)

    def member(self, values: Values) -> Any:
        return self.distribution(**values)


def _pearson3_ends(skew: Array, loc: Array, scale: Array) -> tuple[Array, Array]:
    """scipy gives the whole line, though it is a gamma with a threshold, or its mirror image."""
    end = loc - np.divide(2 * scale, skew)
    return np.where(skew > 0, end, -np.inf), np.where(skew < 0, end, np.inf)


class _RandomVariable(_Interface):
    _NAMES = (("logsf", "logccdf"), ("ppf", "icdf"), ("isf", "iccdf"))

    def __init__(self, distribution: Any) -> None:
        super().__init__(distribution)
        self.name, self.domains = distribution.__name__, {}
        self.discrete = any(
            kind.__name__ == "DiscreteDistribution" for kind in distribution.__mro__
        )
        for own in distribution._parameterizations[:1]:
            for name, parameter in own.parameters.items():
                # An end that another parameter sets is left for scipy to enforce.
                low, high = (
                    side * np.inf if isinstance(end, str) or callable(end) else float(end)
                    for side, end in zip((-1, 1), parameter.domain.endpoints, strict=True)
                )
                whole = "Integer" in type(parameter.domain).__name__
                self.domains[name] = mt.Interval(
                    low, high, tuple(parameter.domain.inclusive), whole
                )

    def method(self, name: str, values: Values) -> Callable[..., Any]:
        if name in ("logpdf", "support") and self.is_relaxed(values):
            return self._between_whole_numbers(name, values)
        member = self.member(values)
        if name == "rvs":
            return lambda size, random_state: member.sample(size, rng=random_state)
        name = "logpmf" if self.discrete and name == "logpdf" else dict(self._NAMES).get(name, name)
        return getattr(member, name)  # type: ignore[no-any-return]

    def _between_whole_numbers(self, name: str, values: Values) -> Callable[..., Any]:
        """The support is what the whole members on either side share."""
        sides = (self.member(self.rounded(way, values)).support() for way in (np.floor, np.ceil))
        lows, highs = zip(*sides, strict=True)
        low, high = np.maximum(*lows), np.minimum(*highs)

        def log_mass(x: Array) -> Array:
            x, *each = np.broadcast_arrays(x, *values.values())
            bare = self.distribution(
                **dict(zip(values, each, strict=True)), validation_policy="skip_all"
            )
            return np.where((low <= x) & (x <= high) & (x % 1 == 0), bare.logpmf(x), -np.inf)

        return log_mass if name == "logpdf" else lambda: (low, high)

    def member(self, values: Values) -> Any:
        return self.distribution(**values)


class Scipy(mt.Family):
    """``public`` is its name in scipy.stats. One without goes by its own, as a user's family."""

    has_moments = False
    offers = frozenset({"logpdf", "cdf", "sample"})

    def __init__(self, interface: _Interface, public: str | None, pins: Values) -> None:
        self.interface, self.public = interface, public
        self.pins = {name: pins[name] for name in interface.domains if name in pins}
        self._fixed = {name: float(value) for name, value in {**interface.defaults, **pins}.items()}
        self.domains = {n: d for n, d in interface.domains.items() if n not in self._fixed}

    def __repr__(self) -> str:
        pins = [f"{name}={written(value)}" for name, value in self.pins.items()]
        if self.public:
            return "scipy(" + ", ".join([f'"{self.public}"', *pins]) + ")"
        return f"{self.interface.name}({', '.join(pins)})" if pins else self.interface.name

    @cached_property
    def identity(self) -> object:
        return repr(self), id(None if self.public else self.interface.distribution)

    def __call__(self, /, **settings: object) -> mt.Family:
        """A parameter with a default is not free, and can still be given."""
        given = {n: settings.pop(n) for n in self.interface.defaults if n in settings}
        for name, value in given.items():
            if not isinstance(value, Real) or value % 1 != 0:
                raise mt.FamilyError(f"{self}: {name} must be a whole number, got {value}")
        family = self.pinned({name: rational(value) for name, value in given.items()})
        return mt.Family.__call__(family, **settings)

    def pinned(self, pins: Values) -> mt.Family:
        return Scipy(self.interface, self.public, {**self.pins, **pins}) if pins else self

    @property
    def polynomial(self) -> bool:
        return False

    def derive_moment(self, index: Index) -> NoReturn:
        raise mt.FamilyError(f"{self} is not polynomial: scipy gives no generator of its moments")

    def _call(self, name: str, values: Values, *x: Any, **options: Any) -> Any:
        # A jet becomes a TypeError here, on which a caller turns to differences.
        arrays = {key: np.asarray(value, dtype=float) for key, value in values.items()}
        # Some of scipy's formulas fail on one point with several members, or on one member
        # that has several axes.
        x = np.broadcast_arrays(*x, *arrays.values())[: len(x)]
        arrays = {key: a.reshape(()) if x and a.size == 1 else a for key, a in arrays.items()}
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            try:
                return self.interface.method(name, arrays | self._fixed)(*x, **options)
            except (OverflowError, RuntimeError):
                if not x:
                    raise
        # One far-fetched member must not cost the others their values.
        points, *own = np.broadcast_arrays(x[0], *arrays.values())
        axis = next((i for i, n in enumerate(points.shape[:-1]) if n > 1), None)
        if axis is None:
            return np.full(points.shape, np.nan)
        halves = zip(*(np.array_split(a, 2, axis) for a in (points, *own)), strict=True)
        found = [self._call(name, dict(zip(arrays, rest, strict=True)), y) for y, *rest in halves]
        return np.concatenate(found, axis)

    @cached_property
    def support(self) -> tuple[Support, ...]:  # type: ignore[override]
        """An end that is not the same for all the members tried is left at infinity."""
        options = [
            [
                x
                for x in (*_TRIED, d.low + 1, (d.low + d.high) / 2)
                if np.isfinite(x) and d.contains(x)
            ]
            for d in map(self.interface.domains.__getitem__, self.domains)
        ]
        values = dict(zip(self.domains, np.array(list(product(*options))).T, strict=True))
        ends = np.array(self.ends(values)).reshape(2, -1)
        if not (valid := ~np.isnan(ends).any(axis=0)).any():
            return (Support.of(mt.integers if self.interface.discrete else mt.reals),)
        low, high = (
            float(end[0]) if (end == end[0]).all() else side * np.inf
            for side, end in zip((-1, 1), ends[:, valid], strict=True)
        )
        if low == -np.inf and (ends[0, valid] >= self._fixed.get("loc", np.inf)).all():
            return (
                Support.of(mt.Interval(self._fixed["loc"], high, whole=self.interface.discrete)),
            )
        below, above = (
            bool(
                np.isinf(end)
                or np.isfinite(np.ravel(self.logpdf(np.array(end), values))[valid]).all()
            )
            or self.interface.discrete
            for end in (low, high)
        )
        return (Support.of(mt.Interval(low, high, (below, above), self.interface.discrete)),)

    def ends(self, values: Values) -> tuple[Any, Any]:
        low, high = np.broadcast_arrays(*self._call("support", values), *values.values())[:2]
        return low + 0.0, high + 0.0

    def spread(self, values: Values) -> tuple[Array, Array]:
        if self.interface.discrete or not self.interface.has("ppf"):
            return quartile_spread(self, values)
        members = {name: np.asarray(value)[..., None] for name, value in values.items()}
        quartiles = self._call("ppf", members, np.array([0.25, 0.5, 0.75]))
        return quartiles[..., 1:2], (
            (quartiles[..., 2:] - quartiles[..., :1]) / _QUARTILE_SPAN
        ) ** 2

    def logpdf(self, x: Array, values: Values) -> Array:
        logs = self._call("logpdf", values, x)
        return np.where(np.isnan(logs) & ~np.isnan(x), -np.inf, logs)

    def log_tails(self, x: Array, values: Values) -> tuple[Array, Array] | None:
        if not self.interface.has("cdf"):
            return integrated_tails(self, x, values)
        if not (self.interface.has("sf") or self.interface.has("logsf")):
            return None
        with np.errstate(all="ignore"):
            below, above = (
                self._call(f"log{tail}", values, x)
                if self.interface.has(f"log{tail}")
                else np.log(self._call(tail, values, x))
                for tail in ("cdf", "sf")
            )
        return below, above

    def cdf(self, x: Array, values: Values) -> Array:
        if not self.interface.has("cdf"):
            return np.asarray(np.exp(integrated_tails(self, x, values)[0]))
        return np.asarray(self._call("cdf", values, x))

    def quantile(self, q: Array, values: Values, upper: bool) -> Array | None:
        name = "isf" if upper else "ppf"
        if self.interface.discrete or not self.interface.has("ppf"):
            return None
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(OverflowError):
            return np.asarray(self.interface.method(name, {**values, **self._fixed})(central(q)))
        return None

    def sample(self, rng: np.random.Generator, n: int, values: Values) -> Array:
        return np.asarray(self._call("rvs", values, size=n, random_state=rng))

    def to_scipy(self, values: Values) -> Any:
        """A random variable of the newer kind lacks the methods of a frozen distribution."""
        is_classic = isinstance(self.interface, _Classic)
        return self.interface.member({**values, **self._fixed}) if is_classic else None
