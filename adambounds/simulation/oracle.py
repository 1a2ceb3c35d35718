"""An instance's stochastic gradient, in any backend."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from adambounds.arithmetic.backends import Backend, Value
from adambounds.problems.instance import Instance
from adambounds.problems.noise import Query
from adambounds.simulation.compiler.simd import Memory

Point = Sequence[Value]
"""A value for each of the term's coordinates."""


Numbers = Sequence[Sequence[Value]]
"""Those of each law. They may change without a new kernel."""


def load_numbers(instance: Instance, given: Memory) -> Numbers:
    """In traced code, from an array that has them in order."""
    places = itertools.count()
    return [[given.broadcast(next(places)) for _ in law.numbers] for law in instance.noise]


def query(
    xp: Backend,
    instance: Instance,
    constants: Numbers,
    gradient: Point,
    t: Value,
    variates: Sequence[Point],
    memories: Sequence[Point],
) -> tuple[Point, list[Point]]:
    """The stochastic gradient, from a variate for each law, and each law's next memory."""
    g = gradient
    after: list[Point] = []
    for law, numbers, drawn, memory in zip(instance.noise, constants, variates, memories, strict=True):
        answers = [
            law.noise(xp, numbers, variate, Query(slope, t, remembered))
            for variate, slope, remembered in zip(drawn, gradient, memory, strict=True)
        ]
        g = [so_far + noise for so_far, (noise, _) in zip(g, answers, strict=True)]
        after.append([remembered for _, remembered in answers])
    return g, after


def norm(xp: Backend, point: Point) -> Value:
    return xp.abs(point[0]) if len(point) == 1 else xp.sqrt(squared_norm(point))


def squared_norm(point: Point) -> Value:
    return sum((x * x for x in point[1:]), point[0] * point[0])
