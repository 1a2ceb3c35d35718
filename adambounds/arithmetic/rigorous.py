"""The operations that certify: on Arb's balls, and on rationals, which settle ties such as 4 * 0.1 = 0.4."""

import math
from collections.abc import Callable
from fractions import Fraction
from types import SimpleNamespace
from typing import Any

from flint import arb, fmpq

ELEMENTARY = ("sqrt", "exp", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh", "atan", "asinh")
STANDARD = (*ELEMENTARY, "log1p", "expm1", "floor", "ceil")
"""The functions that math, mpmath, numpy and Arb all have, under these names."""

ON_BALLS = SimpleNamespace(
    **{name: getattr(arb, name) for name in STANDARD},
    number=lambda value: arb(fmpq(*value.as_integer_ratio()) if isinstance(value, Fraction) else value),
    pow=pow,
    sign=lambda x: arb(0, 1) if x.contains(0) else x.sgn(),  # at a kink, this holds the slopes on both sides
    maximum=arb.max,  # the built-in max and min are unsound, since an undecided comparison is False
    minimum=arb.min,
)


def _on_balls(name: str) -> Callable[[Any], Any]:
    def function(value: Any) -> Any:
        ball = getattr(ON_BALLS, name)(arb(value))
        return fmpq(0) if ball == 0 else fmpq(1) if ball == 1 else ball  # log 1 and exp 0 stay exact

    return function


def _rational_power(base: Any, exponent: Any) -> Any:
    if isinstance(base, fmpq) and isinstance(exponent, fmpq) and base >= 0:
        size = base.height_bits()
        if size * abs(exponent) < 10_000 and (exponent.q <= max(size, 2) or base == 1):
            root = fmpq(base.p.root(int(exponent.q)), base.q.root(int(exponent.q)))
            if root ** int(exponent.q) == base:
                return root ** int(exponent.p)
    return arb(base) ** exponent


def _whole_power(base: Any, n: int) -> Any:
    if isinstance(base, fmpq) and base.height_bits() * n < 10_000:
        return base**n
    ball = arb(base)
    return math.prod([ball] * n) if ball.contains(0) else ball**n


ON_RATIONALS = SimpleNamespace(  # exact for as long as values stay rational, and balls after that
    **{name: _on_balls(name) for name in (*STANDARD, "sign") if name != "sqrt"},
    number=lambda value: fmpq(*value.as_integer_ratio()),
    pow=_rational_power,
    power=_whole_power,
    sqrt=lambda value: _rational_power(value, fmpq(1, 2)),
    maximum=lambda a, b: a if a >= b else b if b >= a else arb(a).max(b),
    minimum=lambda a, b: a if a <= b else b if b <= a else arb(a).min(b),
)
