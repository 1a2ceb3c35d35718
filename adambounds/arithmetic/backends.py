"""The kinds of number that generated code can run on."""

import math
from collections.abc import Callable
from typing import Any

from flint import arb, fmpq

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


def _on_balls(name: str) -> Callable[[Any], arb]:
    return lambda value: BALLS[name](arb(value))


def _rational_power(base: Any, exponent: Any) -> Any:
    if isinstance(base, fmpq) and isinstance(exponent, fmpq) and base >= 0:
        size = base.height_bits()
        if size * abs(exponent) < 10_000 and exponent.q <= max(size, 2):
            root = fmpq(base.p.root(int(exponent.q)), base.q.root(int(exponent.q)))
            if root ** int(exponent.q) == base:
                return root ** int(exponent.p)
    return arb(base) ** exponent


RATIONALS: Backend = {
    **{name: _on_balls(name) for name in _FUNCTIONS},
    "number": fmpq,
    "pow": _rational_power,
    "sqrt": lambda value: _rational_power(value, fmpq(1, 2)),
    "max": lambda a, b: a if a >= b else b if b >= a else arb(a).max(b),
    "min": lambda a, b: a if a <= b else b if b <= a else arb(a).min(b),
}
"""Exact for as long as values stay rational, and balls after that. It settles ties such as 4 * 0.1 = 0.4."""
