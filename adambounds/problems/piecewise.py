"""Objectives whose derivative is piecewise linear: the hard instances, with exact constants."""

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from typing import Any, Self

from adambounds.arithmetic.backends import Backend, Value
from adambounds.arithmetic.exact import Numeral
from adambounds.errors import refuse
from adambounds.problems.backends import ARRAYS, FRACTIONS, rational
from adambounds.problems.formulas.curves import Bracket
from adambounds.problems.formulas.objectives import Objective
from adambounds.problems.formulas.smoothness import Smoothness

MAX_KNOTS = 250
_ZERO = Fraction(0)


class PiecewiseLinear(Objective):
    """f' runs straight between the knots (x, f'(x)) and is constant outside them; f* = 0.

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
        self.proof = smoothness or Smoothness.lipschitz(max(map(abs, self.curvatures)))

        values, minima = [_ZERO], []
        for ((a, h), (b, k)), curvature in zip(pairwise(self.knots), self.curvatures, strict=True):
            if h < 0 < k:
                minima.append(values[-1] - h * h / (2 * curvature))
            values.append(values[-1] + (b - a) * (h + k) / 2)
        lowest = min(values + minima)
        # A piece is a knot, f' and f there, and f''. Piece i + 1 begins at starts[i].
        ends = [(x, h, f - lowest) for (x, h), f in zip(self.knots, values, strict=True)]
        sloping = [(*end, curvature) for end, curvature in zip(ends[:-1], self.curvatures, strict=True)]
        self.starts = [x for x, _ in self.knots]
        if len(sloping) == 1:  # it is halved, to be measured from both its ends
            sloping.append(sloping[0])
            self.starts.insert(1, (self.starts[0] + self.starts[1]) / 2)
        sloping[-1] = (*ends[-1], self.curvatures[-1])  # so that f' is exact at both outer knots
        self.pieces = [(*ends[0], _ZERO), *sloping, (*ends[-1], _ZERO)]

    def shifted(self, origin: Sequence[Fraction]) -> Self:
        return type(self)([(x - origin[0], h) for x, h in self.knots], self.text, self.smoothness)

    def least_slope(self, piece: int, radius: Fraction) -> Fraction:
        """The least |f'| within ``radius`` of one piece."""
        left, right = self.knots[piece][0] - radius, self.knots[piece + 1][0] + radius
        near = [self.gradient([x], FRACTIONS)[0] for x in (left, right)]
        near += [h for x, h in self.knots if left < x < right]
        return max(min(near), -max(near), _ZERO)

    def value(self, xs: Any, xp: Backend = ARRAYS) -> Value:
        knot, h, f, curvature = self._piece(xs[0], xp)
        return f + (xs[0] - knot) * (h + curvature * (xs[0] - knot) / 2)

    def gradient(self, xs: Any, xp: Backend = ARRAYS) -> Sequence[Value]:
        knot, h, _, curvature = self._piece(xs[0], xp)
        return [h + curvature * (xs[0] - knot)]

    def _piece(self, x: Value, xp: Backend) -> list[Value]:
        """The piece that holds x. The comparisons must be decided, so x cannot be a ball."""
        starts, piece, *later = _converted(self, xp.number)
        for start, other in zip(starts, later, strict=True):
            reached = x >= start
            piece = [xp.where(reached, new, old) for new, old in zip(other, piece, strict=True)]
        return piece


@lru_cache(maxsize=8)
def _converted(objective: PiecewiseLinear, number: Callable[[Fraction], Value]) -> list[list[Value]]:
    """The starts and each piece, as numbers of one backend."""
    return [list(map(number, row)) for row in (objective.starts, *objective.pieces)]
