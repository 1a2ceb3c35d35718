"""Intervals that may be unbounded, which Arb's balls cannot be. Arb works out every endpoint."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

from flint import arb
from sympy import Expr

from adambounds.arithmetic.backends import BALLS, Backend, backend
from adambounds.problems.formulas.symbolic import program

_ZERO, _ONE, _INFINITY, _MINUS_INFINITY = map(arb, (0, 1, math.inf, -math.inf))


def _down(ball: arb) -> arb:
    return ball.lower() if ball.is_finite() else _MINUS_INFINITY


def _up(ball: arb) -> arb:
    return ball.upper() if ball.is_finite() else _INFINITY


def below(ball: arb) -> float:
    """A float that no point of the ball lies under."""
    end = float(lower := _down(ball))
    return end if arb(end) <= lower else math.nextafter(end, -math.inf)


def above(ball: arb) -> float:
    return -below(-ball)


@dataclass(slots=True)
class Range:
    """Holds every value of a formula over some set. Leaving a function's domain is an ArithmeticError.

    The ends are balls of radius 0, so every comparison between them is decided.
    """

    low: arb
    high: arb

    @classmethod
    def of(cls, low: Fraction | float | arb, high: Fraction | float | None = None) -> Range:
        """One number, or all those between two."""
        first = BALLS.number(low)  # type: ignore[arg-type]
        return cls(_down(first), _up(first if high is None else BALLS.number(high)))

    @property
    def is_bounded(self) -> bool:
        return self.low.is_finite() and self.high.is_finite()

    def __and__(self, other: Range) -> Range:
        return Range(max(self.low, other.low), min(self.high, other.high))

    def __neg__(self) -> Range:
        return Range(self.high.neg(exact=True), self.low.neg(exact=True))

    def __abs__(self) -> Range:
        mirrored = -self
        return Range(max(self.low, mirrored.low, _ZERO), max(self.high, mirrored.high))

    def __add__(self, other: Range) -> Range:
        return Range(_down(self.low + other.low), _up(self.high + other.high))

    def __mul__(self, other: Range) -> Range:
        a, b, c, d = self.low, self.high, other.low, other.high
        if not b > _ZERO:
            return self if a == _ZERO else -(-self * other)
        if not d > _ZERO:
            return other if c == _ZERO else -(self * -other)
        if a >= _ZERO:
            return Range(_down(a * c if c >= _ZERO else b * c), _up(b * d))
        if c >= _ZERO:
            return Range(_down(a * d), _up(b * d))
        return Range(min(_down(a * d), _down(b * c)), max(_up(a * c), _up(b * d)))

    def __truediv__(self, other: Range) -> Range:
        if other.high < _ZERO:
            return -self / -other
        if not other.low > _ZERO:
            raise ZeroDivisionError
        low = self.low / (other.high if self.low >= _ZERO else other.low)
        high = self.high / (other.low if self.high >= _ZERO else other.high)
        return Range(_down(low), _up(high))

    def __pow__(self, exponent: Range) -> Range:
        """For a base that is positive, or else nonnegative under a positive exponent."""
        if self.low == _ZERO and exponent.low > _ZERO:
            if self.high in (_ZERO, _INFINITY):
                return self
            return Range(_ZERO, (Range(self.high, self.high) ** exponent).high)
        return _exp(exponent * _log(self))


LINE = Range(_MINUS_INFINITY, _INFINITY)


def _increasing(f: Callable[[arb], arb], floor: arb, ceiling: arb, x: Range) -> Range:
    """The range of an increasing ``f`` whose values lie between the two limits."""
    low = max(_down(f(x.low)), floor) if x.low.is_finite() else floor
    high = min(_up(f(x.high)), ceiling) if x.high.is_finite() else ceiling
    return Range(low, high)


def whole_power(x: Range, n: int) -> Range:
    if n % 2:
        return _increasing(lambda end: end**n, _MINUS_INFINITY, _INFINITY, x)
    return _increasing(lambda end: end**n, _ZERO, _INFINITY, abs(x))


def _sqrt(x: Range) -> Range:
    if x.low < _ZERO:
        raise ArithmeticError
    return _increasing(arb.sqrt, _ZERO, _INFINITY, x)


def _log(x: Range) -> Range:
    if not x.low > _ZERO:
        raise ArithmeticError
    return _increasing(arb.log, _MINUS_INFINITY, _INFINITY, x)


def _wave(f: Callable[[arb], arb], x: Range) -> Range:
    return Range.of(f(x.low.union(x.high))) & Range(-_ONE, _ONE)


_exp = partial(_increasing, arb.exp, _ZERO, _INFINITY)
_HALF_PI = arb(math.nextafter(math.pi / 2, math.inf))

RANGES: Backend = backend(
    number=Range.of,
    pow=pow,
    power=whole_power,
    sign=lambda x: Range(_ONE if x.low > _ZERO else -_ONE, -_ONE if x.high < _ZERO else _ONE),
    maximum=lambda x, y: Range(max(x.low, y.low), max(x.high, y.high)),
    minimum=lambda x, y: Range(min(x.low, y.low), min(x.high, y.high)),
    sqrt=_sqrt,
    log=_log,
    exp=_exp,
    sinh=partial(_increasing, arb.sinh, _MINUS_INFINITY, _INFINITY),
    asinh=partial(_increasing, arb.asinh, _MINUS_INFINITY, _INFINITY),
    tanh=partial(_increasing, arb.tanh, -_ONE, _ONE),
    atan=partial(_increasing, arb.atan, _HALF_PI.neg(exact=True), _HALF_PI),
    softplus=partial(_increasing, BALLS.softplus, _ZERO, _INFINITY),
    sigmoid=partial(_increasing, BALLS.sigmoid, _ZERO, _ONE),
    cosh=lambda x: _increasing(arb.cosh, _ONE, _INFINITY, abs(x)),
    logcosh=lambda x: _increasing(BALLS.logcosh, _ZERO, _INFINITY, abs(x)),
    sech=lambda x: _increasing(arb.sech, _ZERO, _ONE, -abs(x)),
    sin=partial(_wave, arb.sin),
    cos=partial(_wave, arb.cos),
    tan=lambda x: _wave(arb.sin, x) / _wave(arb.cos, x),
)


def image(formula: Expr, **box: Range) -> Range | None:
    """The range over a box. A variable that it does not name may be anything. None if it may be undefined."""
    try:
        return program(formula).evaluate(RANGES, defaultdict(lambda: LINE, box))[0]
    except ArithmeticError:
        return None
