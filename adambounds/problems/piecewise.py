"""Objectives whose derivative is piecewise linear: the hard instances, with exact constants."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from fractions import Fraction
from itertools import pairwise

from adambounds.arithmetic.exact import Numeral
from adambounds.errors import refuse
from adambounds.problems.backends import FRACTIONS, Backend, Value, rational
from adambounds.problems.catalogue import Smoothness
from adambounds.problems.infimum import Bracket
from adambounds.problems.objectives import Objective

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

    def __init__(
        self, knots: Iterable[tuple[Numeral, Numeral]], text: str = "", smoothness: Smoothness | None = None
    ) -> None:
        self.knots = tuple((rational(x, "knot"), rational(h, "knot")) for x, h in knots)
        listed = ", ".join(f"({float(x):.6g}, {float(h):.6g})" for x, h in self.knots)
        self.text = text or f"f' piecewise linear through {listed}"
        if not 2 <= len(self.knots) <= MAX_KNOTS or any(a >= b for (a, _), (b, _) in pairwise(self.knots)):
            raise refuse("knots", listed, f"must be 2 to {MAX_KNOTS} points in increasing order of x")
        if self.knots[0][1] > 0 or self.knots[-1][1] < 0:
            raise refuse("knots", listed, "must start with f' <= 0 and end with f' >= 0, for f* to be finite")
        self.curvatures = [(k - h) / (b - a) for (a, h), (b, k) in pairwise(self.knots)]
        self._smoothness = smoothness or Smoothness.lipschitz(max(map(abs, self.curvatures)))

        values, minima = [_ZERO], []
        for ((a, h), (b, k)), curvature in zip(pairwise(self.knots), self.curvatures, strict=True):
            if h < 0 < k:
                minima.append(values[-1] - h * h / (2 * curvature))
            values.append(values[-1] + (b - a) * (h + k) / 2)
        lowest = min(values + minima)
        pieces = zip(self.knots, [*self.curvatures, _ZERO], values, strict=True)
        self.numbers = tuple(n for (x, h), curvature, f in pieces for n in (x, h, curvature, f - lowest))

    @property
    def structure(self) -> Hashable:
        return PiecewiseLinear, len(self.knots)

    @property
    def infimum(self) -> Bracket:
        return Bracket(0.0, 0.0)

    @property
    def smoothness(self) -> Smoothness:
        return self._smoothness

    def sufficient_L0(self, Lp: Numeral) -> Fraction:
        """An L0 with which Assumption 3.2 holds for p = 1: it covers each piece's slope from within 1/Lp."""
        Lp, needed = rational(Lp, "Lp"), _ZERO
        for ((a, _), (b, _)), curvature in zip(pairwise(self.knots), self.curvatures, strict=True):
            near = [self.slopes(FRACTIONS, self.numbers, [x])[0] for x in (a - 1 / Lp, b + 1 / Lp)]
            near += [h for x, h in self.knots if a - 1 / Lp < x < b + 1 / Lp]
            needed = max(needed, abs(curvature) - Lp * max(min(near), -max(near), _ZERO))
        return needed

    def term(self, xp: Backend, numbers: Sequence[Value], xs: Sequence[Value]) -> Value:
        offset, h, curvature, f = _piece(xp, numbers, xs[0])
        return f + offset * (h + curvature * offset / 2)

    def slopes(self, xp: Backend, numbers: Sequence[Value], xs: Sequence[Value]) -> Sequence[Value]:
        offset, h, curvature, _ = _piece(xp, numbers, xs[0])
        return [h + curvature * offset]


def _piece(xp: Backend, numbers: Sequence[Value], x: Value) -> Sequence[Value]:
    """The distance from x to its piece's knot, and f', f'' and f there."""
    piece = [numbers[0], numbers[1], xp.number(_ZERO), numbers[3]]
    for i in range(0, len(numbers), 4):
        reached = x >= numbers[i]
        piece = [xp.where(reached, new, old) for new, old in zip(numbers[i : i + 4], piece, strict=True)]
    return [x - piece[0], *piece[1:]]
