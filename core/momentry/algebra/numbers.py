"""The one door between users' numbers and exact rationals."""

import math
import numbers
from decimal import Decimal
from fractions import Fraction

import sympy
from flint import fmpq, fmpz

_DOUBLE_BITS = 53
#: A float with no more digits than this was typed, and one with more was computed.
_TYPED_DIGITS = 13
#: A decimal with no more digits than this is never the rounding of another simple fraction.
_UNMISTAKABLE_DIGITS = 10
#: A fraction is simple if its numerator times its denominator is at most this. About one float in a
#: million is then within `_ROUNDINGS` units in the last place of one by chance.
_SIMPLE, _ROUNDINGS = 10**8, 2


def _is_short(value: float, digits: int) -> bool:
    """Whether it is a whole number that no rounding made so, or a decimal of so many digits."""
    is_whole = value.is_integer() and abs(value) <= 2**_DOUBLE_BITS
    return is_whole or float(f"{value:.{digits}g}") == value


def _simple_fraction(value: float) -> Fraction | None:
    """The one that a computed float is a rounding of. Next to a whole number, it is left alone."""
    if not 1 / _SIMPLE <= abs(value) <= _SIMPLE:
        return None
    near = Fraction(value).limit_denominator(math.isqrt(int(_SIMPLE / abs(value))) + 1)
    close = abs(float(near) - value) <= _ROUNDINGS * math.ulp(value)
    return near if close and near.denominator > 1 else None


def is_rounded(value: sympy.Float) -> bool:
    """Whether `rational` can only guess at the number that was meant, as for a float of √2."""
    if value._prec > _DOUBLE_BITS:
        digits = "".join(map(str, Decimal(str(value)).as_tuple().digits))
        return len(digits.rstrip("0")) > _TYPED_DIGITS
    return not _is_short(float(value), _TYPED_DIGITS) and _simple_fraction(float(value)) is None


def rational(value: object) -> fmpq:
    """Read a number exactly; a float is the decimal that was typed, not its binary neighbour.

    A float of full length that is a simple fraction but for rounding, as 1/3 is, is that fraction.

    Parameters
    ----------
    value
        A finite rational number of any type.

    Returns
    -------
    flint.fmpq

    Raises
    ------
    ValueError
        For anything else.

    Examples
    --------
    >>> rational(0.1), rational(sympy.Rational(2, 6)), rational(1 - 1 / 3)
    (1/10, 1/3, 2/3)
    """
    if isinstance(value, fmpq | fmpz):
        return fmpq(value)
    if isinstance(value, numbers.Rational):
        return fmpq(int(value.numerator), int(value.denominator))
    if isinstance(value, sympy.Float):
        # Past a double's precision or range, only its own digits say what was typed.
        fits = value._prec <= _DOUBLE_BITS and (value.is_zero or 1e-300 < abs(value) < 1e300)
        value = float(value) if fits else Decimal(str(value))
    if isinstance(value, numbers.Real | Decimal) and Decimal(str(value)).is_finite():
        if isinstance(value, float) and not _is_short(value, _UNMISTAKABLE_DIGITS):
            return rational(_simple_fraction(value) or Fraction(str(value)))
        return rational(Fraction(str(value)))
    raise ValueError(f"{value!r} is not a finite rational number")


def without_floats(expression: sympy.Expr) -> sympy.Expr:
    """With each float replaced by the number that `rational` reads it as."""
    floats = expression.atoms(sympy.Float)
    return expression.xreplace({x: sympy_number(rational(x)) for x in floats})


def sympy_number(value: fmpq | fmpz) -> sympy.Rational:
    """The same number in sympy.

    Parameters
    ----------
    value
        A rational number of flint.

    Returns
    -------
    sympy.Rational
    """
    return sympy.Rational(int(value.numerator), int(value.denominator))
