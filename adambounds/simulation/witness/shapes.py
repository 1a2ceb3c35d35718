"""From a few dimensionless choices to a trap that uses all that a class allows. In floats, untrusted."""

import math
from bisect import bisect_right
from functools import partial
from itertools import pairwise
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from adambounds.setting import Setting
from adambounds.simulation.witness.trap import Trap

LAYOUTS = {"slide": (True, False), "rebound": (False, True), "ridge": (True, True)}
"""Whether the gap is spent to the left, where a spike throws the iterate, and to the right.

A side without a descent is a wall.
"""

INSIDE = 1 - 1e-6  # the share of each limit that is used, so that rounding stays inside the class
MAX_ODDS = 22.0  # rarer outcomes would feel the 52 bits of a uniform variate
_MAX_PIECES, _STEEPEST = 24, 1e20  # a ramp's curvature stops growing at either
_WALL = 4  # a wall's width in units of alpha_bar, the length of the longest throw

Piece = tuple[float, float]  # a length, and the outward slope at its far end


class Recipe(NamedTuple):
    """All but ``lean`` and ``lead_in`` are logarithms. Values out of range are clipped."""

    layout: str
    spike_rate: float = 0.0  # over the rate at which a spike comes in time with probability delta
    lean: float = 1.0  # the slope at the start, over the largest that the spike can hide
    slope: float = 0.0  # the descent's slope, over the largest that the gap allows
    lead_in: float = 0.0  # the width before the descent, over alpha_bar
    odds: float = 0.0  # of the noise pushing uphill
    copies: float = 0.0
    stiffness: float = 0.0  # the curvature, over the largest allowed
    wall: float = 0.0  # for a valley: the slope at which the sides of its bowl straighten
    hill: float = 0.0  # for a valley behind a hill: the hill's length, over lr T
    hill_odds: float = 0.0  # the odds on the way up


def probability(odds: float) -> float:
    """From the logarithm of its odds."""
    return 1 / (1 + math.exp(-_clip(odds, -MAX_ODDS, MAX_ODDS)))


def floats(setting: Setting) -> Any:
    return SimpleNamespace(**{name: float(value) for name, value in setting.values.items()})


class Ramp:
    """How fast |phi'| may grow away from a stationary point: ``curvatures[j]`` from ``levels[j]`` on."""

    def __init__(self, x: Any, share: float, depth: float, width: float) -> None:
        self.levels, self.curvatures = [0.0], [share * (x.L0 + x.Lp * 0.0**x.p)]
        self.distances, radius = [0.0], 1 / x.Lp
        while x.p and len(self.levels) < _MAX_PIECES:
            length = max(radius * (1 if self.levels[-1] else 2), self.levels[-1] / self.curvatures[-1])
            distance, level = self.distances[-1] + length, self.levels[-1] + length * self.curvatures[-1]
            if (distance >= width and self.depth(level) >= depth) or level > _STEEPEST:
                break
            self.curvatures.append(share * (x.L0 + x.Lp * self.level_at(distance - radius) ** x.p))
            self.levels.append(level)
            self.distances.append(distance)

    def level_at(self, distance: float) -> float:
        j = bisect_right(self.distances, distance) - 1
        return self.levels[j] + (distance - self.distances[j]) * self.curvatures[j]

    def depth(self, level: float) -> float:
        """The rise of phi on the way to this slope."""
        return _rise(0.0, self.pieces(0.0, level))

    def level_for(self, depth: float) -> float:
        j = bisect_right(self.levels, depth, key=self.depth) - 1
        return math.sqrt(self.levels[j] ** 2 + 2 * self.curvatures[j] * (depth - self.depth(self.levels[j])))

    def pieces(self, start: float, end: float) -> list[Piece]:
        """The shortest way from one slope to another."""
        bends = [h for level in self.levels[1:] for h in (level, -level) if (h - start) * (h - end) < 0]
        return [
            (abs(b - a) / self.curvatures[bisect_right(self.levels, abs(a + b) / 2) - 1], b)
            for a, b in pairwise([start, *sorted(bends, reverse=end < start), end])
        ]


def _rise(slope: float, pieces: list[Piece]) -> float:
    return sum(length * (a + b) / 2 for (_, a), (length, b) in pairwise([(0.0, slope), *pieces]))


def second_moment(x: Any, k: int, height: Any, slope: Any) -> Any:
    """What Assumption 3.3 allows each of k equal coordinates."""
    return INSIDE * (x.A * np.power(k * height, x.rho1) + x.B * (k * slope**2) ** (x.rho2 / 2) + x.C) / k


def build(recipe: Recipe, x: Any, alpha_bar: float) -> Trap:
    """The trap for a class whose parameters are the floats ``x``."""
    k = round(min(math.exp(_clip(recipe.copies, 0, 34)), x.d))
    gap, width = INSIDE * x.gap / k, _WALL * alpha_bar
    ramp = Ramp(x, INSIDE * math.exp(min(recipe.stiffness, 0)), gap, width)
    chance = -math.expm1(math.log1p(-x.delta) / (x.T - 1) * math.exp(_clip(recipe.spike_rate, 0, 600)))
    allowed = partial(second_moment, x, k)

    steepest = max(ramp.level_for(gap), ramp.level_at(width))
    if not (x.B >= 1 and x.rho2 == 2):
        steepest = largest(lambda h: allowed(h * h / (2 * ramp.curvatures[-1]), h) / h**2, steepest)
    first = min(steepest, ramp.level_for(gap), INSIDE * x.grad_norm / math.sqrt(k))
    if chance < 1:
        first = largest(lambda h: INSIDE * chance * allowed(INSIDE**2 * gap, h) / h**2, first)
    first *= _clip(recipe.lean, 0, 1)
    wall = min(steepest, max(first, ramp.level_at(width)))

    def side(outward: float, descends: bool) -> list[Piece]:
        if not (descends and gap and steepest):
            return ramp.pieces(outward, wall)
        spare = max(0.0, gap - ramp.depth(first))
        lead_in = min(max(recipe.lead_in, 0) * alpha_bar, spare / first if first else math.inf)
        slope = ramp.level_for(max(0.0, gap + ramp.depth(first) + lead_in * outward) / 2)
        slope = min(slope, steepest) * math.exp(_clip(recipe.slope, -200, 0))
        approach = [(lead_in, outward), *ramp.pieces(outward, -slope)]
        run = (gap + _rise(outward, approach) - ramp.depth(slope)) / slope
        return [*approach, (run, -slope), *ramp.pieces(-slope, wall)]

    left, right = map(side, (-first, first), LAYOUTS[recipe.layout])
    knots = joined(left, first, right)
    height = dict(zip(knots, heights(knots), strict=True))[0.0, first]
    spike = math.sqrt(allowed(INSIDE * height, first) / chance) if chance < 1 else 0.0
    return Trap(knots, k, spike, chance, probability(recipe.odds))


def joined(left: list[Piece], first: float, right: list[Piece]) -> tuple[tuple[float, float], ...]:
    """The knots of two sides that lead away from 0, where the slope is ``first``."""
    return *((-y, 0.0 - h) for y, h in reversed(_knots(left))), (0.0, first), *_knots(right)


def heights(knots: tuple[tuple[float, float], ...]) -> np.ndarray:
    """phi at the knots, in floats."""
    x, h = np.transpose(knots)
    left, right = np.split(np.diff(x) * (h[1:] + h[:-1]) / 2, [np.searchsorted(x, 0)])
    values = np.concatenate([-np.cumsum(left[::-1])[::-1], [0], np.cumsum(right)])  # walls may be huge
    turns = (h[:-1] < 0) & (h[1:] > 0)
    inner = np.flatnonzero(turns) + (x[:-1][turns] < 0)
    dips = values[inner] - h[inner] ** 2 * np.diff(x)[turns] / (2 * np.diff(h)[turns])
    return values - min([values.min(), *dips])


def _knots(pieces: list[Piece]) -> list[tuple[float, float]]:
    """Distances and slopes. Rounding may only lengthen a piece, which lowers its curvature."""
    knots, distance = [], 0.0
    for length, slope in pieces:
        if length > 0:
            distance = (distance + length) * (1 + 2.0**-50)
            knots.append((distance, slope))
    return knots or [(1.0, pieces[-1][1])]


def largest(room: Any, top: float) -> float:
    """Where ``room``, a sum of powers, first falls below 1; at most ``top``. It is convex in log h."""
    low, high, found = top * 1e-60, top, top
    for _ in range(5 if top else 0):
        grid = np.geomspace(low, high, 256)
        values = room(grid)
        fails = ~(values >= 1)
        if fails[0]:
            return 0.0 if found == top else found
        j = fails.argmax() if fails.any() else values.argmin()
        found = float(grid[j - 1]) if fails.any() else found
        low, high = grid[max(j - 1, 0)], grid[min(j + 1, 255)]
    return found


def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
