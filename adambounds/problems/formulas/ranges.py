"""Intervals that may be unbounded, which Arb's balls cannot be. Arb works out every endpoint."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from math import inf
from types import SimpleNamespace
from typing import NamedTuple

from flint import arb

from adambounds.problems.backends import BALLS, Backend
from adambounds.problems.formulas.tape import Tape


def below(ball: arb) -> float:
    """A float that no point of the ball lies under."""
    if not ball.is_finite():
        return -inf
    end = float(ball.lower())
    return end if arb(end) <= ball else math.nextafter(end, -inf)


def above(ball: arb) -> float:
    return -below(-ball)


class Range(NamedTuple):
    """Holds every value of a formula over some set. Leaving a function's domain is an ArithmeticError."""

    low: float
    high: float

    @classmethod
    def of(cls, value: Range | Fraction | float) -> Range:
        if isinstance(value, Range):
            return value
        ball = BALLS.number(value)
        return cls(below(ball), above(ball))

    def __neg__(self) -> Range:
        return Range(-self.high, -self.low)

    def __add__(self, other: Range | float) -> Range:  # type: ignore[override]
        other = Range.of(other)
        return Range(below(arb(self.low) + other.low), above(arb(self.high) + other.high))

    def __mul__(self, other: Range) -> Range:  # type: ignore[override]
        corners = [_product(x, y) for x in self for y in other]
        return Range(min(low for low, _ in corners), max(high for _, high in corners))

    def __truediv__(self, divisor: int) -> Range:
        return self * Range.of(Fraction(1, divisor))

    def __pow__(self, power: int) -> Range:
        if power >= 0:
            return _increasing(lambda x: x**power, -inf, inf)(self if power % 2 else _abs(self))
        if self.low <= 0 <= self.high:
            raise ZeroDivisionError
        low = 0.0 if self.high == inf else below(1 / arb(self.high))
        high = 0.0 if self.low == -inf else above(1 / arb(self.low))
        return Range(low, high) ** -power


def _product(x: float, y: float) -> tuple[float, float]:
    if not (x and y):
        return 0.0, 0.0
    if math.isinf(x) or math.isinf(y):
        return x * y, x * y
    return below(arb(x) * y), above(arb(x) * y)


def _increasing(f: Callable[[arb], arb], floor: float, ceiling: float) -> Callable[[Range], Range]:
    """The range function of an increasing ``f`` whose values lie between the two limits."""

    def mapped(x: Range) -> Range:
        low = below(f(arb(x.low))) if math.isfinite(x.low) else floor
        high = above(f(arb(x.high))) if math.isfinite(x.high) else ceiling
        return Range(max(low, floor), min(high, ceiling))

    return mapped


def _on_half_line(f: Callable[[Range], Range]) -> Callable[[Range], Range]:
    def checked(x: Range) -> Range:
        if x.low < 0:
            raise ArithmeticError
        return f(x)

    return checked


def _on_ball(f: Callable[[arb], arb], limit: float) -> Callable[[Range], Range]:
    def mapped(x: Range) -> Range:
        ball = f(arb(x.low).union(arb(x.high)))
        if limit == inf and not ball.is_finite():
            raise ArithmeticError
        return Range(max(below(ball), -limit), min(above(ball), limit))

    return mapped


def _abs(x: Range) -> Range:
    return Range(max(x.low, -x.high, 0.0), max(x.high, -x.low))


_HALF_PI = math.nextafter(math.pi / 2, inf)

RANGES: Backend = SimpleNamespace(
    number=Range.of,
    abs=_abs,
    sign=lambda x: Range(1.0 if x.low > 0 else -1.0, -1.0 if x.high < 0 else 1.0),
    maximum=lambda x, y: Range(*map(max, x, y)),
    minimum=lambda x, y: Range(*map(min, x, y)),
    sqrt=_on_half_line(_increasing(arb.sqrt, 0.0, inf)),
    log=_on_half_line(_increasing(arb.log, -inf, inf)),
    exp=_increasing(arb.exp, 0.0, inf),
    sinh=_increasing(arb.sinh, -inf, inf),
    asinh=_increasing(arb.asinh, -inf, inf),
    tanh=_increasing(arb.tanh, -1.0, 1.0),
    atan=_increasing(arb.atan, -_HALF_PI, _HALF_PI),
    cosh=lambda x: _increasing(arb.cosh, 1.0, inf)(_abs(x)),
    sin=_on_ball(arb.sin, 1.0),
    cos=_on_ball(arb.cos, 1.0),
    tan=_on_ball(arb.tan, inf),
)


LINE = Range(-inf, inf)


def is_defined(tape: Tape, x: Range) -> bool:
    try:
        tape.play(RANGES, [x])
    except ArithmeticError:
        return False
    return True


def image(tape: Tape, box: Sequence[Range]) -> Range:
    """Of the tape's first output; the whole line if it may be undefined."""
    try:
        return tape.play(RANGES, box)[0]
    except ArithmeticError:
        return LINE


def image_at(tape: Tape, point: Sequence[float]) -> Range:
    return image(tape, [Range(x, x) for x in point])
