"""An instance's stochastic gradient in any backend, and the compiled drawing of its variates."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from adambounds.arithmetic.backends import Backend, Value
from adambounds.problems.instance import Instance
from adambounds.problems.noise import Law, Query
from adambounds.simulation.compiler.elementary import vectors
from adambounds.simulation.compiler.recording import CHUNK
from adambounds.simulation.compiler.simd import Code, Compiled, Lanes, Memory, Variable, compiled
from adambounds.simulation.compiler.streams import one_to_two, xoshiro

_INTERLEAVED = 32  # numbers in flight at once, to hide the latency of the series. It divides a slot

Point = Sequence[Value]
"""A value for each of the term's coordinates."""


class Constants(NamedTuple):
    """What may change in an instance without a new kernel."""

    objective: Sequence[Value]
    laws: Sequence[Sequence[Value]]

    @classmethod
    def of(cls, instance: Instance, convert: Callable[[Fraction], Value]) -> Constants:
        """``convert`` is called on the numbers in order."""
        objective = [convert(number) for number in instance.objective.numbers]
        return cls(objective, [[convert(number) for number in law.numbers] for law in instance.noise])

    @classmethod
    def load(cls, instance: Instance, given: Memory) -> Constants:
        """In traced code, from an array that has them in that order."""
        places = itertools.count()
        return cls.of(instance, lambda _: given.broadcast(next(places)))


def query(
    xp: Backend,
    instance: Instance,
    constants: Constants,
    gradient: Point,
    t: Value,
    variates: Sequence[Point],
    memories: Sequence[Point],
) -> tuple[Point, list[Point]]:
    """The stochastic gradient, from a variate for each law, and each law's next memory."""
    g = gradient
    after: list[Point] = []
    for law, numbers, drawn, memory in zip(instance.noise, constants.laws, variates, memories, strict=True):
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


@lru_cache
def _uniforms_needed(law: Law) -> int:
    """For a pair of steps. They are counted by tracing code that is thrown away."""
    xp, calls = vectors(Code(), 1), itertools.count()
    law.variates(xp, [xp.number(0)] * len(law.numbers), lambda: xp.number(next(calls)))
    return next(calls)


class Draws:
    """Traces the drawing for one tile of ``width`` lanes, and up to ``CHUNK`` steps.

    A law turns uniform variates into its own, for a pair of steps. Both stages work in one array, of shape
    (slot, pair, coordinate, lane): a law's slots hold its uniforms, and then the first two hold its variates.
    So the second stage has many numbers in flight, however few the lanes are.
    """

    def __init__(self, instance: Instance, width: int) -> None:
        self.instance, self.width = instance, width
        self.needed = [_uniforms_needed(law) for law in instance.noise]
        *self.first_slots, slots = itertools.accumulate((max(2, n) for n in self.needed), initial=0)
        self.shape = slots, CHUNK // 2, instance.objective.width, width
        self.row = instance.objective.width * width
        self.slot = CHUNK // 2 * self.row
        self.size = slots * self.slot

    def kernel(self) -> Compiled:
        """Called with (given, streams, drawn, tiles), it draws a whole chunk for each tile."""

        def trace(code: Code, given: Memory, streams: Memory, drawn: Memory, tiles: Lanes) -> None:
            with code.loop(0, tiles) as tile:
                self.draw(given, streams, tile, drawn.at(tile * self.size), code.index(CHUNK))

        key = self.shape, len(self.instance.objective.numbers), *map(type, self.instance.noise)
        return compiled(key, trace, "fwfi", self.width)

    def draw(self, given: Memory, streams: Memory, tile: Lanes, drawn: Memory, steps: Lanes) -> None:
        """The streams advance by whole pairs. Half a pair at the end is drawn again by the next call."""
        code, row, slot = drawn.code, self.row, self.slot
        narrow = math.gcd(self.width, 8)
        whole, all_pairs = (steps >> 1) * row, (steps + 1 >> 1) * row
        with code.loop(0, row, narrow) as lane:
            words = streams.at(tile * (4 * row) + lane, narrow)
            stream = [Variable(words[k * row]) for k in range(4)]
            with code.loop(0, whole, row) as pair:
                self._fill_uniforms(stream, drawn.at(pair + lane, narrow))
            for k, part in enumerate(stream):
                words[k * row] = part.get()
            with code.loop(whole, all_pairs, row) as pair:
                self._fill_uniforms(stream, drawn.at(pair + lane, narrow))

        xp, constants = vectors(code, _INTERLEAVED), Constants.load(self.instance, given.at(0, _INTERLEAVED))
        for law, numbers, first in zip(self.instance.noise, constants.laws, self.first_slots, strict=True):
            with code.loop(0, all_pairs, _INTERLEAVED) as lane:
                slots = drawn.at(lane + first * slot, _INTERLEAVED)
                uniforms = map(slots.__getitem__, itertools.count(0, slot))
                slots[0], slots[slot] = law.variates(xp, numbers, uniforms.__next__)

    def _fill_uniforms(self, stream: Sequence[Variable], drawn: Memory) -> None:
        for first, count in zip(self.first_slots, self.needed, strict=True):
            for slot in range(first, first + count):
                before = [part.get() for part in stream]
                word = before[0] + before[3]  # xoshiro256+, the output that its authors advise for floats
                drawn[slot * self.slot] = one_to_two(word) - (1 - 2.0**-53)
                for part, new in zip(stream, xoshiro(*before)[1:], strict=True):
                    part.set(new)

    def read(self, drawn: Memory, k: Lanes, width: int) -> list[list[Lanes]]:
        """The variates of the chunk's step k, by law and coordinate, with ``drawn`` at their first lane."""
        step = drawn.at((k & 1) * self.slot + (k >> 1) * self.row, width)
        coordinates = range(0, self.row, self.width)
        return [[step[first * self.slot + i] for i in coordinates] for first in self.first_slots]
