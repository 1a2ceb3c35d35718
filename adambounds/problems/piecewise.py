"""Objectives whose derivative is piecewise linear: the hard instances, with exact constants."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any, Self

import numpy as np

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
        # A piece is a knot, f' and f there, and f''. The outer ones, the last sloping one too, are measured
        # from the outer knots, so that f' is exact there. Piece i + 1 begins at starts[i].
        ends = [(x, h, f - lowest) for (x, h), f in zip(self.knots, values, strict=True)]
        xs, curvatures = [x for x, _ in self.knots], self.curvatures
        if len(xs) == 2:  # the one sloping piece is halved
            xs, curvatures = [xs[0], (xs[0] + xs[1]) / 2, xs[1]], 2 * curvatures
        anchors = [ends[0], *ends[: len(xs) - 2], ends[-1], ends[-1]]
        self.pieces = [(*end, c) for end, c in zip(anchors, [_ZERO, *curvatures, _ZERO], strict=True)]
        self.starts = xs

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

    numbers: tuple[Fraction, ...] = ()  # until audit has moved

    def slopes(self, xp: Backend, _: Any, xs: Any) -> Sequence[Value]:
        return self.gradient(xs, xp)

    def _piece(self, x: Value, xp: Backend) -> list[Value]:
        """The piece that holds x. The comparisons must be decided, so x cannot be a ball."""
        piece = list(map(xp.number, self.pieces[0]))
        for start, other in zip(self.starts, self.pieces[1:], strict=True):
            if not np.any(reached := x >= xp.number(start)):
                break
            piece = [xp.where(reached, xp.number(new), old) for new, old in zip(other, piece, strict=True)]
        return piece
