"""Pairs of points across a jump of the gradient.

No constants hold there, but the larger they are, the closer the pair must be to show it.
"""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np
from flint import arb

from adambounds.arithmetic.backends import BALLS
from adambounds.arithmetic.balls import precision
from adambounds.problems.evolution import Evolution
from adambounds.problems.falsification import MARGIN
from adambounds.problems.probe import FLOAT_ERROR, InstanceProbe, Point, exact_point, floats, norms
from adambounds.problems.refutation import BITS, Judge, distance

_PAIRS, _FLOAT_HALVINGS = 64, 40
_MAX_HALVINGS = 4000
_MAX_COORDINATES = 200_000  # read in all while halving in balls
_STRIDE = 16  # halvings, over which the slope across a kink must at least double
_MAX_BITS = 2**22

Judged = tuple[float, Point, Point]  # the ratio in Assumption 3.2, and the pair


def pairs_across_kinks(judge: Judge, search: Evolution) -> Iterator[Judged]:
    """At the kinks that the problem knows of, and then at one that a search finds."""
    if not isinstance(view := judge.view, InstanceProbe):  # a model has none
        return
    size = judge.ball("L0") + judge.ball("Lp") + 1
    bits = int(min(float(size.log()) / np.log(2), _MAX_BITS)) + 64
    for point, direction in view.problem.objective.kinks:
        with precision(BITS + 2 * bits):
            rest = view.exact_start[len(point) :]  # the other terms stay at the start
            ends = (np.array(point) + np.array(direction) * Fraction(side, 2**bits) for side in (-1, 1))
            u, v = ([BALLS.number(x) for x in (*end, *rest)] for end in ends)
            ratio = judge.smoothness(u, v)
        yield ratio, u, v
    if pair := _steepest_pair(search):
        yield _closer(judge, *pair)


def _steepest_pair(search: Evolution) -> tuple[Point, Point] | None:
    """Halve many pairs towards the larger change of gradient, and take one whose slope still grows."""
    gradient, u = search.view.gradient, search.points()[:_PAIRS]
    v = u + search.vectors(_PAIRS) * (norms(u)[:, None] + 1) * search.scales(_PAIRS, -1, 1)
    first, second, changes = gradient(u), gradient(v), []
    for _ in range(_FLOAT_HALVINGS):
        middle = (u + v) / 2
        between = gradient(middle)
        is_near_u = (norms(between - first) > norms(second - between))[:, None]
        u, first = np.where(is_near_u, u, middle), np.where(is_near_u, first, between)
        v, second = np.where(is_near_u, middle, v), np.where(is_near_u, between, second)
        changes.append(norms(second - first))
    clear = np.nan_to_num(changes[-1] - 100 * FLOAT_ERROR * norms(first), posinf=0)
    clear[~(changes[-1] > changes[-11] / 256)] = 0  # a smooth gradient's change has fallen 1,024 times
    return (exact_point(u[clear.argmax()]), exact_point(v[clear.argmax()])) if clear.max() > 0 else None


def _closer(judge: Judge, u: Point, v: Point) -> Judged:
    """Go on halving in balls, until the pair refutes the constants or its slope stops growing."""
    view, slope = judge.view, arb(0)
    for done in range(0, min(_MAX_HALVINGS, _MAX_COORDINATES // len(u)), _STRIDE):
        with precision(BITS + done):
            first, second = view.read(u).gradient, view.read(v).gradient
            before, slope = slope, distance(first, second) / distance(u, v)
            if (ratio := judge.smoothness(u, v)) > MARGIN or not slope > 2 * before:
                return ratio, u, v
            for _ in range(_STRIDE):  # off the very middle, where a kink may well lie
                middle: Point = [((15 * a + 16 * b) / 31).mid() for a, b in zip(u, v, strict=True)]
                if not view.is_rigorous:  # callables take floats
                    middle = exact_point(floats(middle))
                between = view.read(middle).gradient
                if distance(first, between).mid() > distance(between, second).mid():
                    v, second = middle, between
                else:
                    u, first = middle, between
    return 0.0, u, v
