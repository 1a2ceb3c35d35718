"""Brackets on the infimum of a formula in one variable, by branch and bound."""

from __future__ import annotations

import heapq
from functools import cache
from math import inf, isfinite
from typing import NamedTuple

import sympy
from sympy import Expr

from adambounds.arithmetic.balls import precision
from adambounds.problems.formulas.ranges import LINE, Range, image, image_at, is_defined
from adambounds.problems.formulas.symbolic import X, derivative
from adambounds.problems.formulas.tape import Tape

TOLERANCE = 1e-12
EFFORT = 20_000  # splits of branch and bound, times the size of the formula
_PROBES = (0.0, 1.0, -1.0, 1e3, -1e3, 1e100, -1e100)


class Bracket(NamedTuple):
    """Proved: low <= f* <= high."""

    low: float
    high: float

    @property
    def is_tight(self) -> bool:
        return isfinite(self.low) and self.high - self.low <= TOLERANCE * max(1, abs(self.low))


def lowest_probe(value: Tape, width: int) -> float:
    """An upper bound on f* from a few points on the diagonal, some very far out."""
    with precision(128):
        return min(image_at(value, [x] * width).high for x in _PROBES)


@cache
def line_infimum(formula: Expr, splits: int = 1500) -> Bracket:
    """The infimum of a formula in the real symbol x, by branch and bound on both half-lines."""
    with precision(128):
        sides = [_HalfLine(formula), _HalfLine(formula.xreplace({X: -X}))]
        high = lowest_probe(sides[0].derivatives[0], 1)
        pieces = [(side.low(0.0, inf), index, 0.0, inf) for index, side in enumerate(sides)]
        heapq.heapify(pieces)
        for _ in range(min(splits, EFFORT // (1 + sides[0].derivatives[0].size))):
            low, index, left, right = pieces[0]
            if high - low <= TOLERANCE / 100 * max(1, abs(high)) or left > 1e15:
                break
            middle = 2 * left + 1 if right == inf else (left + right) / 2
            high = min(high, image_at(sides[index].derivatives[0], [middle]).high)
            heapq.heapreplace(pieces, (sides[index].low(left, middle), index, left, middle))
            heapq.heappush(pieces, (sides[index].low(middle, right), index, middle, right))
        return Bracket(pieces[0][0], high)


def curvature(formula: Expr) -> Range:
    """Bounds on the second derivative of a formula in x; the whole line unless it is smooth."""
    derivatives = _HalfLine(formula, orders=2).derivatives
    with precision(128):
        if len(derivatives) < 3 or not all(is_defined(tape, LINE) for tape in derivatives):
            return LINE
        second = derivative(derivative(formula, X), X)
        return Range(line_infimum(second, 60).low, -line_infimum(-second, 60).low)


class _HalfLine:
    """Lower bounds for a formula on pieces of [0, inf)."""

    def __init__(self, formula: Expr, orders: int = 10) -> None:
        self.derivatives = [Tape.record([formula], [X])]
        for _ in range(orders):
            if formula.has(sympy.sign, sympy.Heaviside) or self.derivatives[-1].size > 150:
                break
            formula = derivative(formula, X)
            self.derivatives.append(Tape.record([formula], [X]))

    def low(self, left: float, right: float) -> float:
        value, *slopes = self.derivatives
        direct = image(value, [Range(left, right)])
        if not slopes or not is_defined(value, Range(left, right)):
            return direct.low
        if right == inf:
            return image_at(value, [left]).low if self.rises_from(left) else direct.low
        middle = (left + right) / 2
        change = image(slopes[0], [Range(left, right)]) * (Range(left, right) + -middle)
        return max(direct.low, (image_at(value, [middle]) + change).low)

    def rises_from(self, left: float) -> bool:
        """True if some derivative is nonnegative from here on, and the lower ones start so."""
        for slope in self.derivatives[1:]:
            if image(slope, [Range(left, inf)]).low >= 0:
                return True
            if not (image_at(slope, [left]).low >= 0 and is_defined(slope, Range(left, inf))):
                break
        return False
