"""Each claim at a given point, in ball arithmetic. Only these functions refute anything.

Each returns a float no larger than the claim's left side over its right side, with every rounding error
counted against the refutation. If a side is not finite, as after an overflow, the ratio is -1: not tested.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from math import inf

from flint import arb

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Exact
from adambounds.problems.falsification import MARGIN
from adambounds.problems.probe import Point, Probe, exact_point, floats

Claimed = Mapping[str, Exact]
Pair = tuple[Point, Point]

BITS = 256
_MAX_HALVINGS = 4000
_MAX_COORDINATES = 200_000  # read in all while halving
_STRIDE = 16  # halvings, over which the slope across a kink must at least double


def smoothness(view: Probe, x: Claimed, pair: Pair) -> float:
    """Assumption 3.2, with the gradient at the first point setting the limit."""
    u, v = pair
    first, second, apart = view.read(u).gradient, view.read(v).gradient, distance(u, v)
    if x["p"] and not apart * x["Lp"].ball() <= 1:  # at p = 0, short steps chain into one of any length
        return 0.0
    limit = x["L0"].ball() + x["Lp"].ball() * _power(_length(first), x["p"])
    return _ratio(distance(first, second), limit * apart)


def across_kink(view: Probe, x: Claimed, pair: Pair) -> tuple[float, Pair]:
    """Halve the pair, keeping the half over which the gradient changes more, while the slope grows."""
    (u, v), slope = pair, arb(0)
    halvings = min(_MAX_HALVINGS, _MAX_COORDINATES // len(u))
    for done in range(0, halvings, _STRIDE):
        with precision(BITS + done):
            first, second = view.read(u).gradient, view.read(v).gradient
            before, slope = slope, distance(first, second) / distance(u, v)
            if (ratio := smoothness(view, x, (u, v))) > MARGIN or not slope > 2 * before:
                return ratio, (u, v)
            for _ in range(_STRIDE):
                middle = _between(u, v) if view.is_rigorous else exact_point(floats(_between(u, v)))
                between = view.read(middle).gradient
                if distance(first, between).mid() > distance(between, second).mid():
                    v, second = middle, between
                else:
                    u, first = middle, between
    return 0.0, pair


def _between(u: Point, v: Point) -> Point:
    """Off the middle, where a kink may well lie."""
    return [((15 * a + 16 * b) / 31).mid() for a, b in zip(u, v, strict=True)]


def second_moment(view: Probe, x: Claimed, point: Point) -> float:
    """Assumption 3.3. Where it can, |grad f|² leaves both sides, or it would bring the ratio near 1."""
    value, gradient = view.read(point)
    moment, g, B = sum(view.read_noise_moments(point)[0], arb(0)), _length(gradient), x["B"].ball()
    if cancels_gradient(x):
        B -= 1
    else:
        moment += g * g
    limit = B * _power(g, x["rho2"]) + x["C"].ball()
    if x["A"]:
        limit += x["A"].ball() * _power(value - view.floor(), x["rho1"])
    return _ratio(moment, limit)


def cancels_gradient(x: Claimed) -> bool:
    return x["rho2"] == 2 and (x["B"] == 1 or x["B"] > "1.000001")


def gap(view: Probe, x: Claimed, start: Point, point: Point) -> float:
    return _ratio(view.read(start).value - view.read(point).value, x["gap"].ball())


def grad_norm(view: Probe, x: Claimed, start: Point) -> float:
    return _ratio(_length(view.read(start).gradient), x["grad_norm"].ball())


def by_coordinate(view: Probe, x: Claimed, name: str, start: Point, point: Point) -> float:
    """C_coord, C4, G_coord or G_sample."""
    limit = x[name].ball()
    if name == "C_coord":
        return max(_ratio(variance, limit) for variance in view.read_noise_moments(point)[0])
    if name == "C4":
        return _ratio(sum(view.read_noise_moments(point)[1], arb(0)), limit)
    sizes = view.read_largest_sample(point) if name == "G_sample" else map(abs, view.read(point).gradient)
    slope = x["G_slope"].ball() if "G_slope" in x else arb(0)
    return max(
        _ratio(size, limit + slope * abs(a - b)) for size, a, b in zip(sizes, point, start, strict=True)
    )


def _ratio(left: arb, right: arb) -> float:
    if not (left.is_finite() and right.is_finite()):
        return -1.0
    if not left > 0:
        return 0.0
    return float((left.lower() / right.upper()).lower()) if right.upper() > 0 else inf


def _length(vector: Iterable[arb]) -> arb:
    squares = sum((entry * entry for entry in vector), arb(0))
    low, high = squares.lower().max(arb(0)).sqrt(), squares.upper().sqrt()
    return low.union(high)


def distance(u: Point, v: Point) -> arb:
    return _length(a - b for a, b in zip(u, v, strict=True))


def _power(base: arb, exponent: Exact) -> arb:
    """At least base^exponent, for a base that is not negative. A ball around 0 has no power."""
    if not exponent:
        return arb(1)
    return arb(0) if base <= 0 else base.upper() ** exponent.ball()
