"""The compiled kernel, which runs Algorithm 1 on a formula at vector speed.

A lane is one term of one run: lane = term * runs + run. Lanes are cut into tiles of ``width``. A tile
stays in the fastest cache while its variates are drawn for ``CHUNK`` steps, and those steps are taken.
"""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

from adambounds.problems.instance import Instance
from adambounds.simulation.adam import Adam
from adambounds.simulation.compiler.elementary import vectors
from adambounds.simulation.compiler.simd import Code, Compiled, Lanes, Memory, Variable
from adambounds.simulation.compiler.streams import one_to_two, xoshiro
from adambounds.simulation.step import Numbers, Point, State, move, observe, squared_norm

CHUNK = 32
VECTOR = 8
_INTERLEAVED = 32  # lanes in flight at once: enough to hide the latency of a root and a division
_KEPT_KERNELS = 128

_kernels: dict[Hashable, Compiled] = {}
_compiling = threading.Lock()


class Rows:
    """Where an array (tile, row, width) keeps each quantity. Most take a row for each coordinate."""

    def __init__(self, instance: Instance) -> None:
        counter = itertools.count()

        def rows() -> list[int]:
            return [next(counter) for _ in range(instance.objective.width)]

        self.position, self.m, self.v, self.z, self.gradient, self.origin = (rows() for _ in range(6))
        self.memory = [rows() if law.remembers else [] for law in instance.noise]
        self.spare = [row for _ in instance.noise for row in rows()]  # variates come in pairs
        self.squared, self.top, self.count = next(counter), next(counter), next(counter)


def tile_width(instance: Instance, lanes: int) -> int:
    """A power of two: wide tiles run fastest, as far as the cache allows, but the last may be part empty."""
    width = VECTOR
    while width * instance.objective.width <= 64 and lanes > width * (1 if width < _INTERLEAVED else 8):
        width *= 2
    return width


def advancing_kernel(instance: Instance, adam: Adam, width: int) -> Compiled:
    """Its arguments are those of ``_Advance``."""
    kind = instance.terms > 1, adam.is_carried, adam.beta1 == 0
    structure = instance.objective.structure, *map(type, instance.noise), kind
    return _cached(structure, lambda *given: _Advance(instance, adam, *given).trace(), "fwffffiiiii", width)


def drawing_kernel(instance: Instance, width: int) -> Compiled:
    """Called with (streams, numbers, drawn, tiles), it only draws the variates of ``CHUNK`` steps."""
    structure = instance.objective.width, len(instance.objective.numbers), *map(type, instance.noise)
    return _cached(structure, partial(_draw_tiles, instance), "wffi", width)


def _cached(structure: Hashable, trace: Callable[..., None], signature: str, width: int) -> Compiled:
    key = structure, signature, width
    with _compiling:
        if key not in _kernels:
            if len(_kernels) >= _KEPT_KERNELS:
                del _kernels[next(iter(_kernels))]
            _kernels[key] = Compiled(trace, signature, width)
        return _kernels[key]


def _load_numbers(instance: Instance, given: Memory, width: int) -> Numbers:
    loads = map(given.at(0, width).broadcast, itertools.count())
    return Numbers.of(instance, list(itertools.islice(loads, 5)), lambda _: next(loads))


def _draw_tiles(
    instance: Instance, code: Code, streams: Memory, given: Memory, drawn: Memory, tiles: Lanes
) -> None:
    size = CHUNK * len(instance.noise) * instance.objective.width * drawn.width
    with code.loop(0, tiles) as tile:
        _draw(instance, given, streams, tile, drawn.at(tile * size), CHUNK)


def _draw(
    instance: Instance, given: Memory, streams: Memory, tile: Lanes, drawn: Memory, steps: Lanes | int
) -> None:
    """Fill ``drawn``, of shape (step, law, coordinate, width), two steps at a time."""
    code, law_size = drawn.code, instance.objective.width * drawn.width
    step_size = len(instance.noise) * law_size
    narrow = min(law_size & -law_size, _INTERLEAVED)
    xp, numbers = vectors(code, narrow), _load_numbers(instance, given, narrow)
    with code.loop(0, law_size, narrow) as lane:
        words = streams.at(tile * (4 * law_size) + lane, narrow)
        stream = [Variable(words[k * law_size]) for k in range(4)]

        def uniform() -> Lanes:
            before = [part.get() for part in stream]
            for part, new in zip(stream, xoshiro(*before)[1:], strict=True):
                part.set(new)
            word = before[0] + before[3]  # xoshiro256+, the cheaper output that its authors advise for floats
            return one_to_two(word) - (1 - 2.0**-53)

        with code.loop(0, steps, 2) as first:
            pair = drawn.at(first * step_size + lane, narrow)
            for k, law in enumerate(instance.noise):
                pair[k * law_size], pair[k * law_size + step_size] = law.variates(
                    xp, numbers.laws[k], uniform
                )
        for k, part in enumerate(stream):
            words[k * law_size] = part.get()


class _Advance:
    """Traces steps ``first`` to ``last``. ``drawn`` and ``values`` are scratch space for one chunk.

    With one term, the largest f(z) is kept in the tile. With several, it is kept for each run in ``top``.
    """

    def __init__(
        self,
        instance: Instance,
        adam: Adam,
        code: Code,
        state: Memory,
        streams: Memory,
        given: Memory,
        *rest: Any,
    ) -> None:
        self.instance, self.adam, self.code = instance, adam, code
        self.state, self.streams, self.given = state, streams, given
        self.drawn, self.values, self.top, self.first, self.last, self.tiles, self.runs, self.terms = rest
        self.rows, self.width = Rows(instance), state.width
        is_short = instance.objective.width == 1 and instance.objective.size < 200  # else it overlaps itself
        self.narrow = min(self.width, _INTERLEAVED) if is_short else VECTOR
        self.xp, self.numbers = vectors(code, self.narrow), _load_numbers(instance, given, self.narrow)
        if adam.beta1 == 0:
            self.numbers = self.numbers._replace(beta1=0)

    def trace(self) -> None:
        tiles, chunks = self.code.loop(0, self.tiles), self.code.loop(self.first, self.last + 1, CHUNK)
        if self.instance.terms == 1:
            with tiles as tile, chunks as start:
                self.advance(tile, start)
        else:
            with chunks as start:
                with tiles as tile:
                    self.advance(tile, start)
                self.sum_terms(self.steps_from(start))

    def steps_from(self, start: Lanes) -> Lanes:
        left = self.last + 1 - start
        return self.code.where(left < CHUNK, left, CHUNK)

    def advance(self, tile: Lanes, start: Lanes) -> None:
        code, rows, width, steps = self.code, self.rows, self.width, self.steps_from(start)
        here, step_size = self.state.at(tile * (rows.count * width)), len(rows.spare) * width
        spared = 1 - (start & 1)  # after an odd number of steps, half of the last pair is still unused
        spare = here.at(min(rows.spare, default=0) * width)
        self.copy(spare, self.drawn, step_size)
        _draw(
            self.instance, self.given, self.streams, tile, self.drawn.at(spared * step_size), steps - spared
        )
        self.copy(self.drawn.at(steps * step_size), spare, step_size)

        with code.loop(0, steps) as k:
            drawn, values = self.drawn.at(k * step_size), self.values.at((k * self.tiles + tile) * width)
            with code.loop(0, width, self.narrow) as lane:
                self.move(here.at(lane, self.narrow), drawn.at(lane, self.narrow), start + k)
            with code.loop(0, width, self.narrow) as lane:  # short loops overlap better than one long one
                self.observe(here.at(lane, self.narrow), values.at(lane, self.narrow))

    def copy(self, source: Memory, target: Memory, size: int) -> None:
        with self.code.loop(0, size, VECTOR) as i:
            target.at(i, VECTOR)[0] = source.at(i, VECTOR)[0]

    def read(self, cells: Memory, rows: Sequence[int]) -> Point:
        return [cells[row * self.width] for row in rows] or [self.xp.number(0)] * len(self.rows.position)

    def write(self, cells: Memory, rows: Sequence[int], point: Point) -> None:
        for row, value in zip(rows, point, strict=False):
            cells[row * self.width] = value

    def move(self, cells: Memory, drawn: Memory, t: Lanes) -> None:
        rows, read, size = self.rows, partial(self.read, cells), len(self.rows.position)
        variates = [self.read(drawn, range(first, first + size)) for first in range(0, len(rows.spare), size)]
        before = State(read(rows.position), read(rows.m), read(rows.v), list(map(read, rows.memory)))
        gradient, time = read(rows.gradient), self.code.broadcast(t.value, self.narrow)
        after, z = move(self.xp, self.instance, self.numbers, before, gradient, time, variates)
        for kept, point in zip(
            (rows.position, rows.m, rows.v, *rows.memory), (*after[:3], *after.memory), strict=True
        ):
            self.write(cells, kept, point)
        cells[rows.squared * self.width] += squared_norm(gradient)
        if self.adam.beta1:
            self.write(cells, rows.z, z)

    def observe(self, cells: Memory, values: Memory) -> None:
        rows, read = self.rows, partial(self.read, cells)
        position, origin = read(rows.position), read(rows.origin) if self.adam.is_carried else None
        z = read(rows.z) if self.adam.beta1 else position  # then the value and the gradient share their work
        gradient, value = observe(self.xp, self.instance, self.numbers, position, z, origin)
        self.write(cells, rows.gradient, gradient)
        if self.instance.terms > 1:
            values[0] = value
        else:
            cells[rows.top * self.width] = self.xp.maximum(cells[rows.top * self.width], value)

    def sum_terms(self, steps: Lanes) -> None:
        code = self.code
        with code.loop(0, self.runs, VECTOR) as run, code.loop(0, steps) as k:
            summands, top = (
                self.values.at(k * self.tiles * self.width + run, VECTOR),
                self.top.at(run, VECTOR),
            )
            total = Variable(summands[0])
            with code.loop(1, self.terms) as term:  # in order, so that the sum does not depend on the block
                total.set(total.get() + summands[term * self.runs])
            top[0] = self.xp.maximum(top[0], total.get())
