"""Interval arithmetic on a half-line, which keeps track of how fast each subexpression grows.

Plain intervals make nothing of x**4 - x**2 or of x exp(-x) for x >= 10. Here they are
x**4 [0.99, 1] and x exp(-x) [1, 1].
"""

from __future__ import annotations

from fractions import Fraction
from functools import reduce
from math import inf
from operator import mul
from typing import NamedTuple

import sympy
from sympy import Expr

from adambounds.problems.formulas.ranges import LINE, RANGES, Range, below, whole_power
from adambounds.problems.formulas.stable import logcosh, sech, sigmoid, softplus, tanh
from adambounds.problems.formulas.symbolic import (
    X,
    coefficients,
    constant_factor,
    constant_term,
    summands,
    value_of,
)

_ZERO, _ONE, _HALF = sympy.S.Zero, sympy.S.One, sympy.S.Half


def _range(constant: Expr) -> Range:
    return Range.of(value_of(constant))


class Tail(NamedTuple):
    """A function of t = |x| that lies in ``factor`` times t**degree exp(rate t)."""

    factor: Range
    rate: Expr = _ZERO
    degree: Expr = _ZERO

    def __mul__(self, other: Tail) -> Tail:  # type: ignore[override]
        return Tail(self.factor * other.factor, self.rate + other.rate, self.degree + other.degree)

    def __pow__(self, exponent: Expr) -> Tail:
        size = abs(exponent)
        factor = whole_power(self.factor, size.p) if size.is_Integer else self.factor ** _range(size)
        factor = Range.of(1) / factor if exponent < 0 else factor
        return Tail(factor, self.rate * exponent, self.degree * exponent)


class HalfLine:
    """The x from ``start`` outwards, away from 0. Leaving a function's domain is an ArithmeticError."""

    def __init__(self, start: Fraction | float) -> None:
        self.side = 1 if start > 0 else -1
        self.start = abs(Range.of(start))
        self._known = {X: Tail(Range.of(self.side), degree=_ONE)}

    def image(self, formula: Expr) -> Range:
        return self.range(self.tail(formula))

    def range(self, tail: Tail) -> Range:
        return tail.factor * self._growth(tail.rate, tail.degree)

    def tail(self, formula: Expr) -> Tail:
        if formula not in self._known:
            self._known[formula] = self._tail(formula)
        return self._known[formula]

    def _growth(self, rate: Expr, degree: Expr) -> Range:
        """The range of t**degree exp(rate t)."""
        if rate == 0 and degree == 0:
            return Range.of(1)
        a, k = _range(rate), _range(degree)
        leading = k if rate == 0 else a
        if not (leading.low > 0 or leading.high < 0):
            raise ArithmeticError
        turn = self.start if rate == 0 else RANGES.maximum(self.start, -k / a)  # monotone from here on
        extreme = RANGES.exp(k * RANGES.log(turn) + a * turn)
        return Range(extreme.low, LINE.high) if leading.low > 0 else Range(Range.of(0).low, extreme.high)

    def _aligned(self, tails: list[Tail]) -> tuple[Tail, list[Range]]:
        """The tail that grows fastest, and the factor of each at that order."""
        top = max(tails, key=lambda tail: (float(tail.rate), float(tail.degree)))
        return top, [
            tail.factor * self._growth(tail.rate - top.rate, tail.degree - top.degree) for tail in tails
        ]

    def _sum(self, *tails: Tail) -> Tail:
        top, factors = self._aligned(list(tails))
        return top._replace(factor=sum(factors[1:], factors[0]))

    def _tail(self, formula: Expr) -> Tail:
        if formula.is_number:
            return Tail(_range(formula))
        terms = sympy.Add.make_args(formula)
        straight = [self._straightened(term) for term in terms]
        if straight != list(terms):
            return self.tail(sympy.Add(*summands(sympy.Add(*straight))))
        tails = [self.tail(part) for part in formula.args]
        if formula.is_Add:
            return self._sum(*tails)
        if formula.is_Mul:
            return reduce(mul, tails)
        if formula.is_Pow:
            if formula.exp.is_Rational:
                return tails[0] ** formula.exp
            return Tail(self.range(tails[0]) ** self.range(tails[1]))
        if formula.func in (sympy.Max, sympy.Min):
            return self._extremum(formula)
        return self._function(formula.func, *formula.args)

    def _straightened(self, term: Expr) -> Expr:
        """A growing softplus or log cosh as its asymptote, which may then cancel, plus a remainder."""
        scale, function = constant_factor(term)
        if function.func in (softplus, logcosh):
            for u in (function.args[0], -function.args[0]) if function.func is logcosh else function.args:
                if self.image(u).low > 0:
                    rest = softplus(-u) if function.func is softplus else softplus(-2 * u) - sympy.log(2)
                    return scale * (u + rest)
        return term

    def _extremum(self, formula: Expr) -> Tail:
        side, choose = (1, RANGES.maximum) if formula.func is sympy.Max else (-1, RANGES.minimum)
        for part in formula.args:
            if all(self.image(side * (part - other)).low >= 0 for other in formula.args):
                return self.tail(part)
        top, factors = self._aligned([self.tail(part) for part in formula.args])
        return top._replace(factor=reduce(choose, factors))

    def _function(self, function: type, u: Expr) -> Tail:
        tail, values = self.tail(u), self.image(u)
        if function is sympy.Abs:
            return tail._replace(factor=abs(tail.factor))
        if function is sympy.exp:
            return self._exp(u)
        if function in (sympy.cosh, sympy.sinh):
            other = Tail(_range(_HALF if function is sympy.cosh else -_HALF)) * self._exp(-u)
            return self._sum(Tail(_range(_HALF)) * self._exp(u), other)
        if not values.is_bounded:
            if function in (softplus, sigmoid) and values.high <= 0:
                return Tail(Range.of(0.5, 1)) * self._exp(u)
            if function is sech and abs(values).low > 0:
                return Tail(Range.of(1, 2)) * self._exp(-u if values.low > 0 else u)
            if function is sympy.log and values.low >= 1:  # log u <= 16 u**(1/16)
                return Tail(Range.of(0, 16)) * tail ** sympy.Rational(1, 16)
            if function is sympy.asinh and abs(values).low >= 1:  # |asinh u| <= log 3|u|
                return Tail(Range.of(-18, 18)) * self._function(sympy.Abs, u) ** sympy.Rational(1, 16)
        if function in (tanh, sympy.atan, sympy.asinh) and (float(tail.rate), float(tail.degree)) < (0, 0):
            return Tail(Range.of(0, 1)) * tail  # each lies between 0 and u, which vanishes far out
        return Tail(getattr(RANGES, function.__name__)(values))

    def _exp(self, u: Expr) -> Tail:
        if line := coefficients(u):
            return Tail(RANGES.exp(_range(constant_term(u)[0])), rate=self.side * line[X])
        decay = below(-self.range(self.tail(u) * Tail(Range.of(1), degree=-_ONE)).high)  # u <= -decay t
        if 0 < decay < inf:
            return Tail(Range.of(0, 1), rate=-sympy.Rational(decay))
        return Tail(RANGES.exp(self.image(u)))
