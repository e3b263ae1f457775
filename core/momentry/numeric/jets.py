"""Arrays that carry their first and second derivatives through numpy and scipy.special.

A function written for arrays takes a `Jet` unchanged, through numpy's two protocols. Where it asks
for something that has no rule here, the result is a `TypeError`, and never a wrong derivative.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, wraps
from typing import Any, TypeVar

import numpy as np

from momentry.numeric.derivative_rules import RULES, STEPWISE, Rule, power_rule
from momentry.numeric.ndarrays import Array

F = TypeVar("F", bound=Callable[..., Any])

#: The slope of a variable in itself. It is recognised by identity, which saves a product.
_ONE = 1.0


class Jet:
    """A value, with its derivatives in some numbered variables. Those left out are 0.

    ``first[i]`` and ``second[i, j]``, for i ≤ j, broadcast against ``value``.

    >>> x, y = variables([2.0, 3.0])
    >>> f = np.log(x) * y
    >>> float(f.first[0]), float(f.second[0, 1])
    (1.5, 0.5)
    """

    __slots__ = ("first", "second", "value")

    def __init__(self, value: Any, first: dict[int, Any], second: dict[tuple[int, int], Any]):
        self.value, self.first, self.second = value, first, second

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(np.shape(self.value))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __getitem__(self, key: Any) -> "Jet":
        return _linear(lambda array: array[key], self)

    def reshape(self, *shape: Any) -> "Jet":
        return _linear(lambda array: array.reshape(*shape), self)

    def sum(self, *arguments: Any, **options: Any) -> "Jet":
        return _linear(lambda array: array.sum(*arguments, **options), self)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return NotImplemented if method != "__call__" or options else _called(ufunc, *inputs)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        handle = _FUNCTIONS.get(function)
        return NotImplemented if handle is None else handle(*arguments, **options)


def variables(values: Sequence[Any]) -> list[Jet]:
    """Each value as the variable of its position."""
    return [variable(value, i) for i, value in enumerate(values)]


def variable(value: Any, number: int) -> Jet:
    return Jet(np.asarray(value), {number: _ONE}, {})


def unwrapped(x: Any) -> Any:
    """The jet itself, where `numpy.asarray` has put one in an array of no dimensions."""
    if type(x) is np.ndarray and x.dtype.hasobject:
        if x.ndim:
            raise TypeError("a jet was split into the entries of an array")
        return x.item()
    return x


def value_of(x: Any) -> Any:
    """A jet without its derivatives, and anything else as it is.

    Parameters
    ----------
    x
        Numbers, or a jet.

    Returns
    -------
    object
    """
    return x.value if isinstance(x, Jet) else x


def as_array(x: Any) -> Array:
    """As `numpy.asarray`, but a jet stays one.

    Parameters
    ----------
    x
        Numbers, or a jet.

    Returns
    -------
    numpy.ndarray
    """
    return x if isinstance(x, Jet) else np.asarray(x)  # type: ignore[return-value]


def differentiable(rule: Rule) -> Callable[[F], F]:
    """Let a function of arrays take jets, with derivatives that are written by hand.

    Parameters
    ----------
    rule
        For the positions of one or two arguments, as a tuple, that derivative as a function of the
        result and then the arguments. A second derivative that is left out is 0.

    Returns
    -------
    callable
        A decorator.
    """

    def decorate(function: F) -> F:
        @wraps(function)
        def either(*inputs: Any) -> Any:
            if Jet in map(type, inputs):
                return _chained(function, rule, inputs)
            return function(*inputs)

        return either  # type: ignore[return-value]

    return decorate


#: Functions of jets that stand in for ufuncs, where a formula is simpler than a rule.
REWRITES: dict[Any, Callable[..., Any]] = {}


def _called(ufunc: Any, *inputs: Any) -> Any:
    inputs = tuple(map(unwrapped, inputs))
    if (rewrite := REWRITES.get(ufunc)) is not None:
        return rewrite(*inputs)
    if (rule := RULES.get(ufunc)) is not None:
        return _chained(ufunc, rule, inputs)
    return ufunc(*map(value_of, inputs)) if ufunc in STEPWISE else NotImplemented


def _times(a: Any, b: Any) -> Any:
    return a if b is _ONE else b if a is _ONE else a * b


def _chained(function: Callable[..., Any], rule: Rule, inputs: Sequence[Any]) -> Jet:
    """The chain rule, to second order."""
    values = [x.value if type(x) is Jet else x for x in inputs]
    result = function(*values)
    moving = {position: x for position, x in enumerate(inputs) if type(x) is Jet}
    first: dict[int, Any] = {}
    second: dict[tuple[int, int], Any] = {}
    for position, jet in moving.items():
        if (position,) not in rule:
            raise TypeError(f"no derivative of {function.__name__} in argument {position + 1}")
        slope = rule[position,](result, *values)
        for total, parts in ((first, jet.first), (second, jet.second)):
            _add_into(total, {key: _times(slope, part) for key, part in parts.items()})
        for other in moving:
            if (position, other) in rule:
                bend = rule[position, other](result, *values)
                _add_products(second, bend, jet, moving[other], position == other)
    return Jet(result, first, second)


def _add_into(total: dict[Any, Any], parts: Mapping[Any, Any]) -> None:
    for key, part in parts.items():
        total[key] = total[key] + part if key in total else part


def _add_products(second: dict[Any, Any], bend: Any, a: Jet, b: Jet, same: bool) -> None:
    """Add bend·∇a·∇bᵀ, and its transpose too unless a and b are the ``same`` argument."""
    for i, slope in a.first.items():
        scaled = _times(bend, slope)
        for j, other in b.first.items():
            if not same or i <= j:
                term, key = _times(scaled, other), (i, j) if i <= j else (j, i)
                term = 2 * term if i == j and not same else term
                second[key] = second[key] + term if key in second else term


def _sum(a: Any, b: Any) -> Jet:
    if type(a) is not Jet:
        a, b = b, a
    if type(b) is not Jet:
        return Jet(a.value + b, a.first, a.second)
    first, second = dict(a.first), dict(a.second)
    _add_into(first, b.first)
    _add_into(second, b.second)
    return Jet(a.value + b.value, first, second)


def _difference(a: Any, b: Any) -> Jet:
    if type(b) is not Jet:
        return Jet(a.value - b, a.first, a.second)
    first, second = (a.first, a.second) if type(a) is Jet else ({}, {})
    return Jet(value_of(a) - b.value, _less(first, b.first), _less(second, b.second))


def _less(total: Mapping[Any, Any], parts: Mapping[Any, Any]) -> dict[Any, Any]:
    return {**total, **{key: total[key] - p if key in total else -p for key, p in parts.items()}}


def _product(a: Any, b: Any) -> Jet:
    if type(a) is not Jet:
        a, b = b, a
    factor = value_of(b)
    first = {key: _times(factor, part) for key, part in a.first.items()}
    second = {key: _times(factor, part) for key, part in a.second.items()}
    if type(b) is Jet:
        _add_into(first, {key: _times(a.value, part) for key, part in b.first.items()})
        _add_into(second, {key: _times(a.value, part) for key, part in b.second.items()})
        _add_products(second, _ONE, a, b, False)
    return Jet(a.value * factor, first, second)


def _quotient(a: Any, b: Any) -> Jet:
    inverse = (
        _chained(np.reciprocal, RULES[np.reciprocal], [b]) if type(b) is Jet else np.divide(1, b)
    )
    result = _product(a, inverse)
    # A product with the reciprocal would round twice.
    result.value = np.divide(value_of(a), value_of(b))
    return result


def _power(a: Any, b: Any) -> Jet:
    if isinstance(b, int | float) and b == 2:
        return _chained(np.square, RULES[np.square], [a])
    return _chained(np.power, power_rule, [a, b])


def _partwise(function: Callable[[list[Any]], Any], operands: Sequence[Any]) -> Jet:
    """A function that is linear in all its operands together, of values and derivatives alike."""
    jets = [x if type(x) is Jet else Jet(x, {}, {}) for x in map(unwrapped, operands)]

    def derivatives(kind: list[dict[Any, Any]]) -> dict[Any, Any]:
        keys = dict.fromkeys(key for parts in kind for key in parts)
        return {key: function([parts.get(key, 0.0) for parts in kind]) for key in keys}

    first, second = derivatives([jet.first for jet in jets]), derivatives([j.second for j in jets])
    return Jet(function([jet.value for jet in jets]), first, second)


def _linear(function: Callable[[Array], Any], x: Jet) -> Jet:
    shape = x.shape

    def of(part: Any) -> Any:
        full = type(part) is np.ndarray and part.shape == shape
        return function(part if full else np.broadcast_to(part, shape))

    first = {key: of(part) for key, part in x.first.items()}
    return Jet(of(x.value), first, {key: of(part) for key, part in x.second.items()})


def _where(condition: Any, a: Any, b: Any) -> Jet:
    condition = value_of(condition)
    # Most conditions guard a rare case, and change nothing.
    count = np.count_nonzero(condition)
    if type(only := b if count == 0 else a if count == np.size(condition) else None) is Jet:
        value = np.where(condition, value_of(unwrapped(a)), value_of(unwrapped(b)))
        return Jet(value, only.first, only.second)
    return _partwise(lambda parts: np.where(condition, *parts), [a, b])


def _joined(join: Callable[..., Any], operands: Sequence[Any], *axis: int, **options: int) -> Jet:
    shapes = list(map(np.shape, operands))
    return _partwise(
        lambda parts: join(list(map(np.broadcast_to, parts, shapes)), *axis, **options), operands
    )


def _rearranged(function: Callable[..., Any], x: Jet, *arguments: Any, **options: Any) -> Jet:
    return _linear(lambda array: function(array, *arguments, **options), x)


def _of_values(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    return function(*map(value_of, arguments), **options)


def _sorted(x: Jet, axis: int = -1) -> Jet:
    return _rearranged(np.take_along_axis, x, np.argsort(x.value, axis), axis)


def _broadcast(*operands: Any) -> list[Any]:
    shape = np.broadcast_shapes(*map(np.shape, operands))
    return [np.broadcast_to(x, shape) for x in operands]


def _clipped(x: Any, low: Any = None, high: Any = None) -> Any:
    x = x if low is None else np.maximum(x, low)
    return x if high is None else np.minimum(x, high)


def _matrix_product(a: Any, b: Any) -> Any:
    if type(b) is Jet:
        return NotImplemented if type(a) is Jet else _linear(lambda array: a @ array, b)
    return _linear(lambda array: array @ b, a)


_ARITHMETIC: dict[Any, Callable[..., Any]] = {
    np.add: _sum,
    np.subtract: _difference,
    np.negative: partial(_difference, 0.0),
    np.positive: partial(_sum, 0.0),
    np.multiply: _product,
    np.divide: _quotient,
    np.power: _power,
    np.float_power: _power,
    np.matmul: _matrix_product,
    np.maximum: lambda a, b: _where(a < b, b, a),
    np.minimum: lambda a, b: _where(a > b, b, a),
}
REWRITES |= _ARITHMETIC
REWRITES[np.fmax], REWRITES[np.fmin] = REWRITES[np.maximum], REWRITES[np.minimum]
_REARRANGEMENTS = (
    *(np.sum, np.mean, np.cumsum, np.diff, np.broadcast_to, np.reshape, np.ravel, np.squeeze),
    *(np.expand_dims, np.moveaxis, np.transpose, np.take_along_axis, np.atleast_1d, np.real),
)
_QUESTIONS = (np.shape, np.ndim, np.size, np.zeros_like, np.ones_like, np.isclose, np.any, np.all)
_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: _where,
    np.clip: _clipped,
    np.sort: _sorted,
    np.broadcast_arrays: _broadcast,
    **{join: partial(_joined, join) for join in (np.stack, np.concatenate)},
    **{function: partial(_rearranged, function) for function in _REARRANGEMENTS},
    **{function: partial(_of_values, function) for function in _QUESTIONS},
}


def _give_operators() -> None:
    """Python's operators, without the detour through numpy's dispatch."""
    arithmetic = {"add": _sum, "sub": _difference, "mul": _product, "truediv": _quotient}
    for name, f in (arithmetic | {"pow": _power, "matmul": _matrix_product}).items():
        setattr(Jet, f"__{name}__", lambda a, b, f=f: f(a, unwrapped(b)))
        setattr(Jet, f"__r{name}__", lambda a, b, f=f: f(unwrapped(b), a))
    orders = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
    for name, ufunc in zip(("lt", "le", "gt", "ge", "eq", "ne"), orders, strict=True):
        setattr(Jet, f"__{name}__", lambda a, b, ufunc=ufunc: _called(ufunc, a, b))
    for name, unary in (("neg", np.negative), ("pos", np.positive), ("abs", np.absolute)):
        setattr(Jet, f"__{name}__", lambda a, unary=unary: _called(unary, a))


_give_operators()
