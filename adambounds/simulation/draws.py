"""The compiled drawing of an instance's variates: one word of a stream for each law and step.

A continuous law is drawn by inversion, from a table of cubics in the uniform variate u. The leading bits
of the float u choose the cubic, so the pieces shrink with u, and the far tail is as accurate as the centre.
An octave [a, 2a) stands for the sizes that are exceeded with those probabilities: its lower half gives
them a positive sign, and its upper half a negative one.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from adambounds.problems.instance import Instance
from adambounds.problems.noise import Continuous, Law
from adambounds.simulation.compiler.elementary import polynomial, vectors
from adambounds.simulation.compiler.simd import Code, Compiled, Lanes, Memory, aligned, compiled
from adambounds.simulation.compiler.streams import STATE, next_word, one_to_two
from adambounds.simulation.oracle import Numbers, load_numbers

_BITS = 7  # of the mantissa of u, that choose the sign and the piece
_CUBICS = 64 << _BITS  # the exponent's last six bits choose the octave
_GAUSS = [sign * math.sqrt((15 + k * math.sqrt(120)) / 35) for sign in (-1, 1) for k in (-1, 1)]
_SHRINK = 1 - 1e-12  # so that rounding cannot lift a moment above the law's own


@lru_cache(32)
def _cubics(isf: Callable[..., np.ndarray], *shape: float) -> np.ndarray:
    """Of shape (octave, piece, power), at scale 1. Interpolating at Gauss's nodes keeps the moments."""
    starts, pieces = 2.0 ** np.arange(-51, 0)[:, None], 2 ** (_BITS - 1)
    within = (np.arange(pieces) + (1 + np.reshape(_GAUSS, (4, 1, 1))) / 2) / pieces
    u = starts * (1 + np.concatenate([within, 1 + within], axis=2) / 2)
    sizes = _SHRINK * isf(starts * (1 + within) / 2, *shape)
    c = np.concatenate([sizes, -sizes], axis=2)
    for j in (1, 2, 3):  # Newton's divided differences, as LAPACK's rounding varies with the processor
        c[j:] = (c[j:] - c[j - 1 : -1]) / (u[j:] - u[:-j])
    for j in (2, 1, 0):
        c[j:-1] -= u[j] * c[j + 1 :]
    return np.pad(np.moveaxis(c, 0, -1), [(12, 1), (0, 0), (0, 0)])  # the least two u have no twins


@lru_cache(16)
def tables(noise: tuple[Law, ...]) -> np.ndarray:
    """The cubics of each continuous law."""
    laws = [law for law in noise if isinstance(law, Continuous)]
    stacked = aligned((len(laws), _CUBICS * 4))
    with np.errstate(all="ignore"):
        for table, law in zip(stacked, laws, strict=True):
            *shape, scale = map(float, law.numbers)
            np.multiply(_cubics(law.isf, *shape).ravel(), scale, out=table)
    return stacked


class Draws:
    """Traces the drawing in an array of words, of shape (tile, coordinate, row, width).

    The rows are a generator's state, each law's variate, and each continuous law's next u and the place of
    its cubic. These are drawn a step ahead, so that nothing waits for them.
    The methods take the array at some lane of a tile.
    """

    def __init__(self, instance: Instance) -> None:
        self.laws, self.coordinates = instance.noise, instance.objective.width
        self.width = max(8, 256 >> self.coordinates.bit_length())  # as wide as the cache allows
        self.ahead = [i for i, law in enumerate(self.laws) if isinstance(law, Continuous)]
        self.rows = STATE + len(self.laws) + 2 * len(self.ahead)
        self.size = self.coordinates * self.rows * self.width

    def start(self, streams: Memory) -> None:
        """Call this before the first draw."""
        with streams.code.loop(0, self.size, self.rows * self.width) as coordinate:
            for table in range(len(self.ahead)):
                self._draw_ahead(streams.at(coordinate), table)

    def draw(self, streams: Memory, constants: Numbers, cubics: Memory) -> None:
        xp = vectors(streams.code, streams.width)
        with streams.code.loop(0, self.size, self.rows * self.width) as coordinate:
            words = streams.at(coordinate)
            for i, (law, numbers) in enumerate(zip(self.laws, constants, strict=True)):
                if i in self.ahead:
                    table = self.ahead.index(i)
                    u, places = self._pending(words, table)
                    variate = polynomial(
                        u[0].reinterpreted(),
                        cubics.at(table * _CUBICS * 4).gather(list(map(places.scalar, range(places.width)))),
                    )
                    self._draw_ahead(words, table)
                else:
                    variate = law.variate(xp, numbers, self._uniform(words))
                words[(STATE + i) * self.width] = variate.reinterpreted()

    def _uniform(self, words: Memory) -> Lanes:
        return one_to_two(next_word(words, self.width)) - (1 - 2.0**-53)

    def _pending(self, words: Memory, table: int) -> tuple[Memory, Memory]:
        row = STATE + len(self.laws) + 2 * table
        return words.at(row * self.width), words.at((row + 1) * self.width)

    def _draw_ahead(self, words: Memory, table: int) -> None:
        u, places = self._pending(words, table)
        u[0] = bits = self._uniform(words).reinterpreted()
        places[0] = (bits >> 52 - _BITS & _CUBICS - 1) * 4

    def read(self, streams: Memory) -> list[list[Lanes]]:
        """The variates, by law and coordinate."""
        firsts = range(STATE, self.coordinates * self.rows, self.rows)
        return [
            [streams[(row + i) * self.width].reinterpreted() for row in firsts] for i in range(len(self.laws))
        ]

    def kernel(self, instance: Instance) -> Compiled:
        """For the engines that only draw with compiled code. It draws step t's variates in so many lanes."""

        def trace(code: Code, streams: Memory, cubics: Memory, given: Memory, lanes: Lanes, t: Lanes) -> None:
            with code.loop(0, lanes, streams.width) as lane:
                within = lane % self.width
                words = streams.at((lane - within) * (self.size // self.width) + within)
                with code.if_then((t < 2).value):
                    self.start(words)
                self.draw(words, load_numbers(instance, given), cubics)

        key = self.coordinates, *map(type, self.laws)
        return compiled(key, trace, "wffii", 4)
