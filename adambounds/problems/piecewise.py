"""Objectives whose derivative is piecewise linear: the hard instances, with exact constants."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import pairwise

from adambounds.arithmetic.backends import Backend, Value
from adambounds.arithmetic.exact import Numeral
from adambounds.errors import refuse
from adambounds.problems.backends import FRACTIONS, rational
from adambounds.problems.formulas.curves import Bracket
from adambounds.problems.formulas.objectives import Objective
from adambounds.problems.formulas.smoothness import Smoothness

MAX_KNOTS = 250
_ZERO = Fraction(0)


class PiecewiseLinear(Objective):
    """f' runs straight between the knots (x, f'(x)) and is constant outside them; f* = 0.

    Objectives with equally many knots share one compiled kernel.

    >>> huber = PiecewiseLinear([(-1, -1), (1, 1)])
    >>> float(huber.value([3.0])), huber.smoothness.L0 + huber.smoothness.Lp
    (2.5, Fraction(1, 1))
    """

    rigorous = FRACTIONS
    infimum = Bracket(0.0, 0.0)

    def __init__(
        self, knots: Iterable[tuple[Numeral, Numeral]], text: str = "", smoothness: Smoothness | None = None
    ) -> None:
        """``smoothness`` replaces the Lipschitz constant, where other constants have been proved."""
        self.knots = tuple((rational(x, "knot"), rational(h, "knot")) for x, h in knots)
        listed = ", ".join(f"({float(x):.6g}, {float(h):.6g})" for x, h in self.knots)
        self.text = text or f"f' piecewise linear through {listed}"
        if not 2 <= len(self.knots) <= MAX_KNOTS or any(a >= b for (a, _), (b, _) in pairwise(self.knots)):
            raise refuse("knots", listed, f"must be 2 to {MAX_KNOTS} points in increasing order of x")
        if self.knots[0][1] > 0 or self.knots[-1][1] < 0:
            raise refuse("knots", listed, "must start with f' <= 0 and end with f' >= 0, for f* to be finite")
        self.curvatures = [(k - h) / (b - a) for (a, h), (b, k) in pairwise(self.knots)]
        self.smoothness = smoothness or Smoothness.lipschitz(max(map(abs, self.curvatures)))

        values, minima = [_ZERO], []
        for ((a, h), (b, k)), curvature in zip(pairwise(self.knots), self.curvatures, strict=True):
            if h < 0 < k:
                minima.append(values[-1] - h * h / (2 * curvature))
            values.append(values[-1] + (b - a) * (h + k) / 2)
        lowest = min(values + minima)
        # The outer pieces are measured from the outer knots, so that f' is exact there, and beyond.
        ends = [(x, h, f - lowest) for (x, h), f in zip(self.knots, values, strict=True)]
        pieces = [
            *zip(ends, self.curvatures[:-1] or self.curvatures, strict=False),
            (ends[-1], self.curvatures[-1]),
        ]
        last_start = self.knots[-2][0] if len(self.knots) > 2 else (self.knots[0][0] + self.knots[1][0]) / 2
        self.numbers = (*(n for end, curvature in pieces for n in (*end, curvature)), last_start)

    def shifted(self, origin: Sequence[Fraction]) -> PiecewiseLinear:
        return PiecewiseLinear([(x - origin[0], h) for x, h in self.knots], self.text, self.smoothness)

    def least_slope(self, piece: int, radius: Fraction) -> Fraction:
        """The least |f'| within ``radius`` of one piece."""
        left, right = self.knots[piece][0] - radius, self.knots[piece + 1][0] + radius
        near = [*self.gradient([left, right], FRACTIONS), *(h for x, h in self.knots if left < x < right)]
        return max(min(near), -max(near), _ZERO)

    def term(self, xp: Backend, numbers: Sequence[Value], xs: Sequence[Value]) -> Value:
        return _value_and_slope(xp, numbers, xs[0])[0]

    def slopes(self, xp: Backend, numbers: Sequence[Value], xs: Sequence[Value]) -> Sequence[Value]:
        return _value_and_slope(xp, numbers, xs[0])[1:]


def _value_and_slope(xp: Backend, numbers: Sequence[Value], x: Value) -> tuple[Value, Value]:
    """``numbers`` holds x, f', f and f'' for each piece, and then where the last piece starts."""
    piece, *others = (numbers[i : i + 4] for i in range(0, len(numbers) - 1, 4))
    inside = xp.where(x < piece[0], piece[0], x)
    inside = xp.where(inside > others[-1][0], others[-1][0], inside)
    for other in others:
        reached = x >= (numbers[-1] if other is others[-1] else other[0])
        piece = [xp.where(reached, new, old) for new, old in zip(other, piece, strict=True)]
    knot, h, f, curvature = piece
    slope = h + curvature * (inside - knot)
    return f + (inside - knot) * (h + slope) / 2 + (x - inside) * slope, slope
