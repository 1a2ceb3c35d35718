"""Kinds of number in which objectives and noise laws are evaluated.

A backend, called ``xp`` as in the array API, has the functions below, ``where``, and ``number``,
which converts a fraction. Formulas use nothing else but operators, so each is written once.
"""

from __future__ import annotations

import math
from fractions import Fraction
from types import SimpleNamespace
from typing import Any

import mpmath
import numpy as np
from flint import arb, fmpq

from adambounds.arithmetic.exact import Numeral, exact
from adambounds.errors import refuse

Backend = Any
Value = Any  # a number of some backend

ELEMENTARY = ("sqrt", "exp", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh", "atan", "asinh")


def rational(value: Numeral, name: str) -> Fraction:
    """Read a number of an instance, which the kernel will need as a float."""
    number = exact(value, name)
    if number and not 1e-300 <= abs(float(number)) <= 1e300:
        raise refuse(name, value, "must be 0 or between 1e-300 and 1e300 in size")
    return number.fraction()


def to_float(value: Fraction | float) -> float:
    """The nearest float, which may be infinite."""
    try:
        return float(value)
    except OverflowError:
        return np.inf if value > 0 else -np.inf


def _choose(condition: bool, yes: Value, no: Value) -> Value:
    return yes if condition else no


FLOATS: Backend = SimpleNamespace(
    **{name: getattr(np, name) for name in (*ELEMENTARY, "abs", "sign", "maximum", "minimum")},
    where=np.where,
    number=lambda value: np.float64(to_float(value)),
)

FRACTIONS: Backend = SimpleNamespace(where=_choose, number=Fraction)

BALLS: Backend = SimpleNamespace(
    **{name: getattr(arb, name) for name in ELEMENTARY},
    abs=abs,
    sign=arb.sgn,
    power=lambda x, n: math.prod([x if n > 0 else 1 / x] * abs(n)),  # ** gives NaN on a ball around 0
    maximum=arb.max,
    minimum=arb.min,
    number=lambda value: arb(fmpq(*value.as_integer_ratio())),
)


def multiprecision(context: Any = mpmath.mp) -> Backend:
    """Numbers of an mpmath context, at its precision. Outside a function's domain they are NaN."""

    def real(function: Any) -> Any:
        return lambda x: y if isinstance(y := function(x), context.mpf) else context.nan

    def number(value: Fraction | float) -> Value:
        numerator, denominator = value.as_integer_ratio()
        return context.mpf(numerator) / denominator

    return SimpleNamespace(
        **{name: real(getattr(context, name)) for name in (*ELEMENTARY, "sign")},
        abs=abs,
        maximum=lambda x, y: y if y > x or context.isnan(y) else x,
        minimum=lambda x, y: y if y < x or context.isnan(y) else x,
        where=_choose,
        number=number,
    )
