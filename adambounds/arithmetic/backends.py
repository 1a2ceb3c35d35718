"""The kinds of number that generated code can run on."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from flint import arb, fmpz

Backend = dict[str, Callable[..., Any]]
"""``number`` makes a constant from an int; the rest are the functions that formulas use."""

_FUNCTIONS = ("sqrt", "log", "exp", "log1p", "expm1", "floor", "ceil")

# The built-in max and min are unsound on balls, since an undecided comparison is False.
BALLS: Backend = {"number": arb, **{name: getattr(arb, name) for name in (*_FUNCTIONS, "max", "min")}}

# math.pow, unlike **, never returns a complex number. Floats raise ArithmeticError or ValueError.
FLOATS: Backend = {"number": float, **{name: getattr(math, name) for name in (*_FUNCTIONS, "pow")}}


def mpmath_backend(context: Any) -> Backend:
    """Plain mpmath numbers, at the precision of ``context``."""
    return {"number": context.mpf, **{name: getattr(context, name) for name in _FUNCTIONS}}


def _irrational(_: Fraction) -> Fraction:
    raise ArithmeticError("the value is not a short rational")


def _rational_power(base: Fraction, exponent: Fraction) -> Fraction:
    if base in (0, 1) and exponent:
        return base
    size = max(base.numerator.bit_length(), base.denominator.bit_length())
    if size * abs(exponent) > 10_000 or exponent.denominator > size:
        return _irrational(base)
    root = Fraction(*(int(fmpz(abs(n)).root(exponent.denominator)) for n in base.as_integer_ratio()))
    if exponent.denominator > 1 and root**exponent.denominator != base:
        return _irrational(base)
    return (root if exponent.denominator > 1 else base) ** exponent.numerator


def _rational_sqrt(value: Fraction) -> Fraction:
    return _rational_power(value, Fraction(1, 2))


# Settles ties that no ball can, such as 4 * 0.1 + 1 against 1.4. Raises ArithmeticError otherwise.
RATIONALS: Backend = {
    **dict.fromkeys(_FUNCTIONS, _irrational),
    "number": Fraction,
    "pow": _rational_power,
    "sqrt": _rational_sqrt,
}
