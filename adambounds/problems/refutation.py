"""Each claim at given points, in ball arithmetic. Nothing else refutes anything."""

from collections.abc import Iterable, Mapping
from math import inf
from typing import NamedTuple

from flint import arb

from adambounds.arithmetic.backends import BALLS
from adambounds.arithmetic.exact import Exact
from adambounds.problems.probe import Point, Probe

BITS = 256


class Judge(NamedTuple):
    """Each method gives a claim's left side over its right side, with rounding counted against refuting.

    If a side is not finite, as after an overflow, the ratio is -1: not tested.
    """

    view: Probe
    claimed: Mapping[str, Exact]
    start: Point

    def ball(self, name: str) -> arb:
        return self.claimed[name].ball() if name in self.claimed else arb(0)

    def smoothness(self, u: Point, v: Point) -> float:
        """Assumption 3.2, with the gradient at u setting the limit."""
        first, second, apart = self.view.read(u).gradient, self.view.read(v).gradient, distance(u, v)
        if self.claimed["p"] and not apart * self.ball("Lp") <= 1:  # at p = 0, short steps chain
            return 0.0
        limit = self.ball("L0") + self.ball("Lp") * _power(_length(first), self.claimed["p"])
        return _ratio(distance(first, second), limit * apart)

    @property
    def cancelled(self) -> int:
        """1 if |grad f|² leaves both sides of Assumption 3.3. Where it is large, it hides the rest."""
        B = self.claimed["B"]
        return 1 if self.claimed["rho2"] == 2 and (B == 1 or B > "1.000001") else 0

    def second_moment(self, point: Point) -> float:
        value, gradient = self.view.read(point)
        variance, g = sum(self.view.read_noise_moments(point)[0], arb(0)), _length(gradient)
        limit = (self.ball("B") - self.cancelled) * _power(g, self.claimed["rho2"]) + self.ball("C")
        if self.claimed["A"]:
            limit += self.ball("A") * _power(value - self.view.floor(), self.claimed["rho1"])
        return _ratio(variance + (1 - self.cancelled) * g * g, limit)

    def gap(self, point: Point) -> float:
        return _ratio(self.view.read(self.start).value - self.view.read(point).value, self.ball("gap"))

    def grad_norm(self) -> float:
        return _ratio(_length(self.view.read(self.start).gradient), self.ball("grad_norm"))

    def by_coordinate(self, name: str, point: Point) -> float:
        """C_coord, C4, G_coord or G_sample."""
        view, limit = self.view, self.ball(name)
        if name == "C_coord":
            return max(_ratio(variance, limit) for variance in view.read_noise_moments(point)[0])
        if name == "C4":
            return _ratio(sum(view.read_noise_moments(point)[1], arb(0)), limit)
        gradient = view.read_largest_sample(point) if name == "G_sample" else view.read(point).gradient
        moves = (abs(a - BALLS.number(b)) for a, b in zip(point, self.start, strict=True))
        limits = (limit + self.ball("G_slope") * move for move in moves)
        return max(map(_ratio, map(abs, gradient), limits))


def distance(u: Point, v: Point) -> arb:
    return _length(a - b for a, b in zip(u, v, strict=True))


def _length(vector: Iterable[arb]) -> arb:
    return sum((entry * entry for entry in vector), arb(0)).nonnegative_part().sqrt()


def _power(base: arb, exponent: Exact) -> arb:
    """At least base^exponent, for a base that is not negative. A ball around 0 has no power."""
    if not exponent:
        return arb(1)
    return arb(0) if base <= 0 else base.upper() ** exponent.ball()


def _ratio(left: arb, right: arb) -> float:
    if not (left.is_finite() and right.is_finite()):
        return -1.0
    if not left > 0:
        return 0.0
    return float((left.lower() / right.upper()).lower()) if right.upper() > 0 else inf
