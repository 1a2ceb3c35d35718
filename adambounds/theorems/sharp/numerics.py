"""Two small float methods for the search. Written out, since importing scipy costs more than a search."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from adambounds.theorems.search import OUTSIDE

Triple = tuple[float, float, float]
Matrix = tuple[Triple, Triple, Triple]

_DIFFERENCE, _SHALLOW = 1e-5, 0.05
_MAX_NEWTON_STEPS, _MAX_HALVINGS = 40, 4
_MAX_SWEEPS, _MAX_DOUBLINGS, _MAX_APPROACHES = 40, 30, 12


class Root(NamedTuple):
    """A point, and the inverse Jacobian there if it is known. It starts the next, similar solve."""

    point: Triple
    inverse: Matrix | None = None


def solve(residual: Callable[[Triple], Triple], start: Root, tolerance: float) -> Root | None:
    """A zero of ``residual`` by Broyden's method, with damped Newton steps wherever that stalls."""
    x, inverse = start
    try:
        r = residual(x)
        for _ in range(_MAX_NEWTON_STEPS):
            size = math.hypot(*r)
            if size < tolerance:  # one more step, unchecked, costs nothing and gains digits
                step = _times(inverse, r) if inverse else (0, 0, 0)
                return Root((x[0] - step[0], x[1] - step[1], x[2] - step[2]), inverse)
            fresh = inverse is None
            inverse = inverse or _inverse_jacobian(residual, x, r)
            step = _times(inverse, r)
            for _ in range(_MAX_HALVINGS if fresh else 1):
                y = x[0] - step[0], x[1] - step[1], x[2] - step[2]
                try:
                    s = residual(y)
                    if math.hypot(*s) < size * (0.95 if fresh else 0.6):
                        break
                except OUTSIDE:
                    pass
                step = step[0] / 2, step[1] / 2, step[2] / 2
            else:
                if fresh:
                    return None
                inverse = None
                continue
            x, r, inverse = y, s, _updated(inverse, step, (r[0] - s[0], r[1] - s[1], r[2] - s[2]))
    except OUTSIDE:
        pass
    return None


def _times(m: Matrix, v: Triple) -> Triple:
    (a, b, c), (d, e, f), (g, h, i) = m
    x, y, z = v
    return a * x + b * y + c * z, d * x + e * y + f * z, g * x + h * y + i * z


def _updated(inverse: Matrix, step: Triple, change: Triple) -> Matrix:
    """The nearest matrix that maps ``change`` to ``step``."""
    (a, b, c), (d, e, f), (g, h, i) = inverse
    (x, y, z), mapped = change, _times(inverse, change)
    norm = x * x + y * y + z * z
    u, v, w = (step[0] - mapped[0]) / norm, (step[1] - mapped[1]) / norm, (step[2] - mapped[2]) / norm
    return (
        (a + u * x, b + u * y, c + u * z),
        (d + v * x, e + v * y, f + v * z),
        (g + w * x, h + w * y, i + w * z),
    )


def _inverse_jacobian(residual: Callable[[Triple], Triple], x: Triple, r: Triple) -> Matrix:
    nearby = (
        (x[0] - _DIFFERENCE, x[1], x[2]),
        (x[0], x[1] - _DIFFERENCE, x[2]),
        (x[0], x[1], x[2] - _DIFFERENCE),
    )
    u, v, w = (
        [(here - there) / _DIFFERENCE for here, there in zip(r, residual(y), strict=True)] for y in nearby
    )
    volume = sum(a * b for a, b in zip(u, _cross(v, w, 1), strict=True))
    return _cross(v, w, volume), _cross(w, u, volume), _cross(u, v, volume)


def _cross(u: Sequence[float], v: Sequence[float], divisor: float) -> Triple:
    (a, b, c), (x, y, z) = u, v
    return (b * z - c * y) / divisor, (c * x - a * z) / divisor, (a * y - b * x) / divisor


def descend(
    f: Callable[[list[float]], float],
    x: list[float],
    value: float,
    *,
    step: float,
    tolerance: float,
    rival: float = math.inf,
    enough: float = -math.inf,
) -> None:
    """Call ``f`` ever closer to a minimum, one coordinate at a time; ``f`` keeps the best for itself.

    Starts from ``value = f(x)``. Stops when a sweep gains less than ``tolerance``, when the gains are too
    small to catch up with ``rival``, or on reaching ``enough``.
    """
    steps = [step] * len(x)
    for sweep in range(_MAX_SWEEPS):
        origin, before = x, value
        for axis, length in enumerate(steps):
            direction = [length if other == axis else 0.0 for other in range(len(x))]
            moved, x, value = _line(f, x, value, direction, tolerance / 4)
            steps[axis] = math.copysign(min(max(abs(moved), 0.25) * abs(length), 2), moved * length)
            if value <= enough:
                return
        if sweep and before - value > tolerance:  # follow a valley that runs across the axes
            _, x, value = _line(
                f, x, value, [now - then for now, then in zip(x, origin, strict=True)], tolerance
            )
        gain = before - value
        if gain < tolerance or value - 4 * gain - 0.05 > rival:
            return


def _line(
    f: Callable[[list[float]], float], x: list[float], value: float, direction: list[float], tolerance: float
) -> tuple[float, list[float], float]:
    """Bracket a minimum along ``direction`` by doubling, then try the vertex of one parabola."""

    def point(t: float) -> list[float]:
        return [start + t * slope for start, slope in zip(x, direction, strict=True)]

    for unit in (1.0, 1 / 4, 1 / 16):
        a, fa, b, fb = 0.0, value, unit, f(point(unit))
        if fb >= fa:
            a, fa, b, fb = b, fb, a, fa
        for _ in range(_MAX_DOUBLINGS):
            c = b + (b - a) * (2 if b else 1)
            if (fc := f(point(c))) >= fb:
                break
            a, fa, b, fb = b, fb, c, fc
            if fa - fb < tolerance:
                break
        if fa == math.inf:
            a, fa, c, fc = c, fc, a, fa
        for _ in range(_MAX_APPROACHES):  # the minimum may lie at the edge of the domain, between b and c
            if fc < math.inf or a == b or not tolerance < (fa - fb) * (c - b) / (b - a) < math.inf:
                break
            middle = (b + c) / 2
            if (value_there := f(point(middle))) < fb:
                a, fa, b, fb = b, fb, middle, value_there
            else:
                c, fc = middle, value_there
        depth = max(fa, fc) - fb
        if a != b != c and tolerance < depth < math.inf:
            left, right = (b - a) * (fb - fc), (b - c) * (fb - fa)
            vertex = b - ((b - a) * left - (b - c) * right) / (2 * (left - right))
            if (lowest := f(point(vertex))) < fb:
                b, fb = vertex, lowest
        if b or depth < _SHALLOW:  # otherwise the bracket was too wide to show what lies inside it
            break
    return b, point(b), fb
