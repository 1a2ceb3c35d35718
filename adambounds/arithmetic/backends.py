"""The kinds of number that formulas run on: balls, rationals, floats and mpmath numbers."""

import math
from collections.abc import Callable
from fractions import Fraction
from types import SimpleNamespace
from typing import Any, Protocol

from adambounds.arithmetic.rigorous import ON_BALLS, ON_RATIONALS, STANDARD

Value = Any
"""A number of some backend. It has the four arithmetic operators."""

Unary = Callable[[Value], Value]
Binary = Callable[[Value, Value], Value]


class Backend(Protocol):
    """The functions of one kind of number. Code calls its backend ``xp``, as in the array API.

    A whole power is a repeated product, unless the backend also has ``power(x, n)`` for an int n.
    """

    number: Callable[[int | float | Fraction], Value]
    where: Callable[[Value, Value, Value], Value]
    pow: Binary
    maximum: Binary
    minimum: Binary
    abs: Unary
    sign: Unary
    sqrt: Unary
    exp: Unary
    expm1: Unary
    log: Unary
    log1p: Unary
    sin: Unary
    cos: Unary
    atan: Unary
    sinh: Unary
    softplus: Unary
    sigmoid: Unary
    logcosh: Unary


def backend(**functions: Callable[..., Value]) -> SimpleNamespace:
    """A ``Backend`` of these functions. Those below are added, in forms that neither overflow nor cancel."""

    def sech(x: Value) -> Value:
        small = xp.exp(-xp.abs(x))
        return 2 * small / (1 + small * small)

    def logcosh(x: Value) -> Value:
        near = xp.minimum(xp.abs(x), xp.number(1))
        far, half = xp.abs(x) - near, xp.sinh(near / 2)
        return far + xp.log1p(2 * half * half + xp.exp(-near) * xp.expm1(-2 * far) / 2)

    derived = {
        "where": lambda condition, yes, no: yes if condition else no,
        "softplus": lambda x: xp.maximum(x, xp.number(0)) + xp.log1p(xp.exp(-xp.abs(x))),
        "sigmoid": lambda x: xp.exp(xp.minimum(x, xp.number(0))) / (1 + xp.exp(-xp.abs(x))),
    }
    xp: SimpleNamespace = SimpleNamespace(
        **{"abs": abs, "sech": sech, "logcosh": logcosh, **derived, **functions}
    )
    return xp


BALLS: Backend = backend(**vars(ON_BALLS))
RATIONALS: Backend = backend(**vars(ON_RATIONALS))

FLOATS: Backend = backend(
    **{name: getattr(math, name) for name in STANDARD},
    number=float,
    pow=math.pow,  # unlike **, it never returns a complex number
    sign=lambda x: math.copysign(1, x) if x else x,
    maximum=max,
    minimum=min,
)
"""Python's floats, which raise ArithmeticError or ValueError outside a function's domain."""


def mpmath_backend(context: Any) -> Backend:
    """Numbers of an mpmath context, at its precision. Outside a function's domain they are NaN."""

    def real(function: Callable[..., Value]) -> Callable[..., Value]:
        return lambda *xs: y if isinstance(y := function(*xs), context.mpf) else context.nan

    return backend(
        **{name: real(getattr(context, name)) for name in (*STANDARD, "sign")},
        number=lambda value: context.fdiv(*value.as_integer_ratio()),
        pow=real(context.power),
        maximum=lambda x, y: y if y > x or context.isnan(y) else x,
        minimum=lambda x, y: y if y < x or context.isnan(y) else x,
    )
