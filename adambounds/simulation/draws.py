"""The compiled drawing of an instance's variates: one word of a stream for each law and step.

A continuous law is drawn by inversion, from a table of cubics in the uniform variate u. The leading bits
of the float u choose the cubic, so the pieces shrink with u, and the far tail is as accurate as the centre.
An octave [a, 2a) stands for the sizes that are exceeded with those probabilities: its lower half gives
them a positive sign, and its upper half a negative one.
"""

import itertools
import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from adambounds.problems.instance import Instance
from adambounds.problems.noise import Continuous, Law
from adambounds.simulation.compiler.elementary import polynomial, vectors
from adambounds.simulation.compiler.simd import Code, Compiled, Lanes, Memory, aligned, compiled
from adambounds.simulation.compiler.streams import STATE, next_word, one_to_two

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
    """Each law's cubics, if it is continuous."""
    stacked = aligned((len(noise), _CUBICS * 4))
    for table, law in zip(stacked, noise, strict=True):
        if isinstance(law, Continuous):
            *shape, scale = map(float, law.numbers)
            with np.errstate(all="ignore"):
                table[:] = scale * _cubics(law.isf, *shape).ravel() if scale else 0
    return stacked


def streams_shape(instance: Instance) -> tuple[int, int, int]:
    """A tile's coordinates, rows and width. It is as wide as the cache allows, and not 128, whose rows clash.

    The rows are a generator's state, then each law's variate, then each law's next u, and then the places
    of their cubics. A continuous law draws u a step ahead, so that nothing waits for its cubic.
    """
    coordinates = instance.objective.width
    return coordinates, STATE + 3 * len(instance.noise), max(1, 17 // coordinates) * 8


class Draws:
    """Traces the drawing. ``given`` has the laws' numbers. The methods take the streams at some lane."""

    def __init__(self, instance: Instance, given: Memory, cubics: Memory) -> None:
        self.laws, self.cubics, places = instance.noise, cubics, itertools.count()
        self.numbers = [[given.broadcast(next(places)) for _ in law.numbers] for law in self.laws]
        coordinates, rows, self.width = streams_shape(instance)
        self.size, self.stride = coordinates * rows * self.width, rows * self.width

    def draw(self, streams: Memory, is_first: Lanes | None = None) -> None:
        """Draw a step's variates. Give ``is_first`` if this may be the first step."""
        code, ahead = streams.code, len(self.laws) * self.width

        def uniform() -> Lanes:
            return one_to_two(next_word(words, self.width)) - (1 - 2.0**-53)

        def draw_ahead(row: Memory) -> None:
            row[ahead] = bits = uniform().reinterpreted()
            row[2 * ahead] = (bits >> 52 - _BITS & _CUBICS - 1) * 4

        with code.loop(0, self.size, self.stride) as coordinate:
            words = streams.at(coordinate)
            for i, law in enumerate(self.laws):
                row = words.at((STATE + i) * self.width)
                if not isinstance(law, Continuous):
                    row[0] = law.variate(vectors(code, row.width), self.numbers[i], uniform()).reinterpreted()
                    continue
                if is_first is not None:
                    with code.if_then(is_first.value):
                        draw_ahead(row)
                places = [row.scalar(2 * ahead + lane) for lane in range(row.width)]
                cubic = self.cubics.at(i * _CUBICS * 4).gather(places)
                row[0] = polynomial(row[ahead].reinterpreted(), cubic).reinterpreted()
                draw_ahead(row)

    def read(self, streams: Memory) -> list[list[Lanes]]:
        """The variates, by law and coordinate."""
        firsts = range(STATE * self.width, self.size, self.stride)
        return [[streams[j + i * self.width].reinterpreted() for j in firsts] for i in range(len(self.laws))]


def drawing_kernel(instance: Instance) -> Compiled:
    """For the engine that only draws with compiled code. It draws step t's variates in so many lanes."""

    def trace(code: Code, streams: Memory, given: Memory, cubics: Memory, lanes: Lanes, t: Lanes) -> None:
        draws = Draws(instance, given, cubics)
        with code.loop(0, lanes, streams.width) as lane:
            within = lane % draws.width
            draws.draw(streams.at((lane - within) * (draws.size // draws.width) + within), t < 2)

    return compiled((instance.objective.width, *map(type, instance.noise)), trace, "wffii", 4)
