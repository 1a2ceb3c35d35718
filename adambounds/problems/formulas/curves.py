"""A formula in one variable: its smooth pieces, its kinks, and its least value by branch and bound."""

import heapq
import math
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from itertools import combinations, count, pairwise
from math import inf, isfinite
from typing import NamedTuple

import sympy
from flint import arb
from sympy import Expr

from adambounds.arithmetic.backends import RATIONALS, Value
from adambounds.caching import cached_property
from adambounds.problems.formulas.ranges import LINE, Range, above, below, image
from adambounds.problems.formulas.stable import stable
from adambounds.problems.formulas.symbolic import (
    SWITCHES,
    X,
    coefficients,
    constant_term,
    derivative,
    derivative_size,
    program,
    substituted,
)
from adambounds.problems.formulas.tails import HalfLine

TOLERANCE = 1e-12
FAR = 10**15  # a half-line that starts beyond this is not split again
EFFORT = 20_000  # the splits of one search, times the size of its formula
MAX_SPLITS = 600
_MAX_CUTS = 400  # steps in cutting a formula into pieces
_MAX_REFINED = 400  # the size of a derivative that is used to narrow a range

End = Fraction | float
"""An exact end of an interval, or an infinity."""


class Bracket(NamedTuple):
    """Proved: low <= the infimum <= high."""

    low: float
    high: float

    @property
    def is_tight(self) -> bool:
        return isfinite(self.low) and self.high - self.low <= TOLERANCE * max(1, abs(self.low))


class Piece(NamedTuple):
    """From ``left`` to ``right``, the curve is ``formula``."""

    left: End
    right: End
    formula: Expr


class Curve:
    """A formula in x, cut at 0 and wherever an abs, max or min of affine operands changes sides."""

    def __init__(self, formula: Expr) -> None:
        self.formula = formula
        self.pieces = _pieces(formula)

    @cached_property
    def kinks(self) -> list[Fraction]:
        """The points where the slope certainly jumps."""
        return [x for x, (_, slope) in self._jumps.items() if slope != 0]

    @cached_property
    def is_smooth(self) -> bool:
        """True if the slope is proved to be continuous, and each second derivative's formula to be right."""
        joined = all(value == 0 and slope == 0 for value, slope in self._jumps.values())
        return joined and not any(_may_kink(piece.formula) for piece in self.pieces)

    @cached_property
    def is_defined(self) -> bool:
        """True if the formula and its slope are proved to have a value at every x."""

        def bounded(f: Expr) -> Expr:
            return sympy.Max(0, f, derivative(f), evaluate=False)

        return self.minimum(bounded, tolerance=inf).low > -inf

    @cached_property
    def _jumps(self) -> dict[Fraction, tuple[Value, ...]]:
        """Of the value and the slope, at each cut. An undecided ball is neither equal to 0 nor unequal."""
        jumps = {}
        for (_, cut, before), (_, _, after) in pairwise(self.pieces):
            x, change = Fraction(cut), stable(after - before)
            try:
                jumps[x] = program(change, derivative(change)).evaluate(RATIONALS, {"x": RATIONALS.number(x)})
            except ZeroDivisionError:
                jumps[x] = arb("nan"), arb("nan")
        return jumps

    def minimum(self, quantity: Callable[[Expr], Expr], tolerance: float, *, attain: bool = False) -> Bracket:
        """The infimum over all x of ``quantity(f)``, where f is the formula of the piece that holds x.

        The search stops at a relative ``tolerance``, or at its limits. ``low`` is proved in either case.
        Of equally low intervals it takes the widest, to end soon, unless it should ``attain`` a low ``high``.
        """
        boxes: list[tuple[float, End, int, Expr, End, End]] = []
        order, high, largest = count(), inf, 0.0

        def push(formula: Expr, left: End, right: End) -> None:
            rank = right - left if attain else left - right
            low = below(enclosure(formula, left, right).low)
            heapq.heappush(boxes, (low, rank, next(order), formula, left, right))

        for left, right, formula in self.pieces:
            searched = quantity(formula)
            push(searched, *_one_period(searched, left, right))
        for _ in range(min(MAX_SPLITS, 10 + EFFORT // (1 + program(boxes[0][3]).size))):
            low, _, _, formula, left, right = boxes[0]
            middle = 4 * left + 1 if right == inf else 4 * right - 1 if left == -inf else (left + right) / 2
            if (value := _at(formula, middle)) is None:
                return Bracket(-inf, high)
            high = min(high, above(value.high))
            largest = max(largest, below(abs(value).low))
            if low > -inf and not high - low > tolerance * max(abs(high), min(largest, 1)):
                break
            if not -FAR < middle < FAR and (left == -inf or right == inf):
                break
            heapq.heappop(boxes)
            push(formula, left, middle)
            push(formula, middle, right)
        return Bracket(boxes[0][0], high)


curve = lru_cache(maxsize=256)(Curve)


def enclosure(formula: Expr, left: End, right: End, depth: int = 2) -> Range:
    """The range of a formula between two points, narrowed by ``depth`` of its derivatives."""
    direct = _plain_range(formula, left, right)
    if direct is None:
        return LINE
    if not (depth and _can_refine(formula)):
        return direct
    slope = enclosure(derivative(formula), left, right, depth - 1)
    if slope.low >= 0 or slope.high <= 0:
        lowest, highest = (left, right) if slope.low >= 0 else (right, left)
        return direct & Range((_at(formula, lowest) or LINE).low, (_at(formula, highest) or LINE).high)
    if not (slope.is_bounded and -inf < left and right < inf):
        return direct
    middle = (left + right) / 2
    return direct & ((_at(formula, middle) or LINE) + slope * Range.of(left - middle, right - middle))


def _plain_range(formula: Expr, left: End, right: End) -> Range | None:
    """None if the formula may be undefined there."""
    direct = image(formula, x=Range.of(left, right))
    start = left if right == inf else right if left == -inf else 0
    if start:
        with suppress(ArithmeticError):
            return HalfLine(start).image(formula) & (direct or LINE)
    return direct


@lru_cache(maxsize=4096)
def _at(formula: Expr, x: End) -> Range | None:
    return None if x in (-inf, inf) else image(formula, x=Range.of(x))


@lru_cache(maxsize=1024)
def _can_refine(formula: Expr) -> bool:
    """A formula that jumps is not the integral of its derivative."""
    return derivative_size(formula) <= _MAX_REFINED and not formula.has(sympy.sign)


def _one_period(formula: Expr, left: End, right: End) -> tuple[End, End]:
    """A half-line cut down to one period, if the formula is periodic."""
    waves = [wave for wave in formula.atoms(sympy.sin, sympy.cos) if coefficients(wave.args[0])]
    if not waves or (-inf < left and right < inf) or _has_x_outside(formula, waves):
        return left, right
    first, *others = (derivative(wave.args[0]) for wave in waves)
    if not all((other / first).is_Rational for other in others):
        return left, right
    turns = math.lcm(*((other / first).q for other in others))
    period = above(abs(image(2 * sympy.pi * turns / first) or LINE).high)
    if period * abs(complex(first)) > 1000:  # too many waves to search
        return left, right
    return (left, left + Fraction(period)) if right == inf else (right - Fraction(period), right)


def _has_x_outside(formula: Expr, parts: list[Expr]) -> bool:
    if formula in parts:
        return False
    return formula == X or any(_has_x_outside(part, parts) for part in formula.args)


def _pieces(formula: Expr) -> list[Piece]:
    """At the limit of steps, the remaining switches stay in the formulas."""
    waiting, done = [Piece(Fraction(0), inf, formula), Piece(-inf, Fraction(0), formula)], []
    for _ in range(min(_MAX_CUTS, EFFORT // (1 + program(formula).size))):
        if not waiting:
            break
        piece = waiting.pop()
        if simpler := _simplified(piece):
            waiting += reversed(simpler)
        else:
            done.append(piece)
    return [*done, *reversed(waiting)]


def _simplified(piece: Piece) -> list[Piece]:
    """The piece with one switch decided, or cut where one changes sides. Empty if neither can be done."""
    left, right, formula = piece
    roots = [power for power in formula.atoms(sympy.Pow) if not power.exp.is_Integer]
    rooted = {power.base for power in roots if _is_flat(power)}
    for switch in sympy.ordered(formula.atoms(*SWITCHES) - rooted):
        is_abs = switch.func is sympy.Abs
        operands = (switch.args[0], -switch.args[0]) if is_abs else switch.args
        for first, second in combinations(operands, 2):
            if not (line := coefficients(first - second)):
                continue
            root, slope = -constant_term(first - second)[0] / line[X], image(line[X]) or LINE
            if not (root.is_Rational and abs(slope).low > 0):
                continue
            if left < (cut := Fraction(root.p, root.q)) < right:
                return [Piece(left, cut, formula), Piece(cut, right, formula)]
            smaller, larger = (second, first) if (slope.low > 0) == (cut <= left) else (first, second)
            loser = larger if switch.func is sympy.Min else smaller
            kept = [part for part in operands if part is not loser]
            decided = kept[0] if is_abs else switch.func(*kept, evaluate=False)
            with suppress(TypeError, ValueError):  # as in log(max(0, x)), it may be undefined on this piece
                simpler = substituted(formula, {switch: decided})
                program(simpler, derivative(simpler))
                return [Piece(left, right, simpler)]
    return []


def _is_flat(power: Expr) -> bool:
    """Whether it is |u|, max(0, u) or min(0, u) to a power of 2 or more, which has no kink."""
    base, exponent = power.args
    is_ramp = isinstance(base, SWITCHES) and len(base.args) == 2 and 0 in base.args
    return bool((is_ramp or base.func is sympy.Abs) and exponent.is_Rational and exponent >= 2)


def _may_kink(formula: Expr) -> bool:
    if isinstance(formula, SWITCHES):
        return not formula.is_number
    return any(map(_may_kink, formula.base.args if formula.is_Pow and _is_flat(formula) else formula.args))
