"""The backends that only objectives and noise laws need: numpy's arrays, and Python's fractions."""

from fractions import Fraction

import numpy as np
from flint import arb, fmpq

from adambounds.arithmetic.backends import Backend, Value, backend
from adambounds.arithmetic.exact import Numeral, exact
from adambounds.arithmetic.rigorous import STANDARD
from adambounds.errors import refuse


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


@np.errstate(over="ignore")
def _sigmoid(x: Value) -> Value:
    return 1 / (1 + np.exp(-x))


ARRAYS: Backend = backend(
    **{name: getattr(np, name) for name in (*STANDARD, "abs", "sign", "maximum", "minimum", "where")},
    number=lambda value: np.float64(to_float(value)),
    pow=pow,
    sigmoid=_sigmoid,
)


def fraction(x: arb | fmpq | Fraction | int) -> Fraction:
    """A ball must have the radius 0."""
    ratio = x.fmpq() if isinstance(x, arb) else x
    return Fraction(int(ratio.numerator), int(ratio.denominator))


FRACTIONS: Backend = backend(number=fraction)
"""Enough for a piecewise linear gradient."""
