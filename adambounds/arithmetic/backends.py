"""The kinds of number that formulas run on: balls, rationals, floats and mpmath numbers."""

import math
from collections.abc import Callable
from fractions import Fraction
from types import SimpleNamespace
from typing import Any, Protocol

from flint import arb, fmpq

Value = Any
"""A number of some backend. It has the four arithmetic operators."""

Unary = Callable[[Value], Value]
Binary = Callable[[Value, Value], Value]

ELEMENTARY = ("sqrt", "exp", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh", "atan", "asinh")
STANDARD = (*ELEMENTARY, "log1p", "expm1", "floor", "ceil")
"""The functions that math, mpmath, numpy and Arb all have, under these names."""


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


BALLS: Backend = backend(
    **{name: getattr(arb, name) for name in STANDARD},
    number=lambda value: arb(fmpq(*value.as_integer_ratio()) if isinstance(value, Fraction) else value),
    pow=pow,
    sign=lambda x: arb(0, 1) if x.contains(0) else x.sgn(),  # at a kink, this holds the slopes on both sides
    maximum=arb.max,  # the built-in max and min are unsound, since an undecided comparison is False
    minimum=arb.min,
)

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


def _on_balls(name: str) -> Unary:
    def function(value: Value) -> Value:
        ball = getattr(BALLS, name)(arb(value))
        return fmpq(0) if ball == 0 else fmpq(1) if ball == 1 else ball  # log 1 and exp 0 stay exact

    return function


def _rational_power(base: Value, exponent: Value) -> Value:
    if isinstance(base, fmpq) and isinstance(exponent, fmpq) and base >= 0:
        size = base.height_bits()
        if size * abs(exponent) < 10_000 and (exponent.q <= max(size, 2) or base == 1):
            root = fmpq(base.p.root(int(exponent.q)), base.q.root(int(exponent.q)))
            if root ** int(exponent.q) == base:
                return root ** int(exponent.p)
    return arb(base) ** exponent


def _whole_power(base: Value, n: int) -> Value:
    if isinstance(base, fmpq) and base.height_bits() * n < 10_000:
        return base**n
    ball = arb(base)
    return math.prod([ball] * n) if ball.contains(0) else ball**n


RATIONALS: Backend = backend(
    **{name: _on_balls(name) for name in (*STANDARD, "sign") if name != "sqrt"},
    number=lambda value: fmpq(*value.as_integer_ratio()),
    pow=_rational_power,
    power=_whole_power,
    sqrt=lambda value: _rational_power(value, fmpq(1, 2)),
    maximum=lambda a, b: a if a >= b else b if b >= a else arb(a).max(b),
    minimum=lambda a, b: a if a <= b else b if b <= a else arb(a).min(b),
)
"""Exact for as long as values stay rational, and balls after that. It settles ties such as 4 * 0.1 = 0.4."""
