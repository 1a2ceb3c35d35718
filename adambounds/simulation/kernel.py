"""The compiled kernel, which runs an optimiser on a formula at vector speed.

A lane is one term of one run: lane = term * runs + run. Lanes are cut into tiles of ``width``. A tile
stays in the fastest cache while its variates are drawn for ``CHUNK`` steps, and those steps are taken.
Only clipping a sum of terms ties the tiles together, and then they all take one step at a time.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from adambounds.problems.instance import Instance
from adambounds.simulation.blocks import TOP, TOTALS, add_to_sums
from adambounds.simulation.compiler.elementary import vectors
from adambounds.simulation.compiler.simd import Code, Compiled, Lanes, Memory, Variable, compiled
from adambounds.simulation.compiler.streams import one_to_two, xoshiro
from adambounds.simulation.oracle import Constants, Point, norm, query, squared_norm
from adambounds.simulation.plan import Plan, clipping_factor

CHUNK = 32
VECTOR = 8
_CLIPPING = TOTALS  # a run keeps its present clipping factor after its totals

_INTERLEAVED = 16  # lanes in flight at once: enough to hide the latency of a root and a division


class Rows:
    """Where an array (tile, row, width) keeps each quantity. Most take a row for each coordinate."""

    def __init__(self, plan: Plan[Instance]) -> None:
        counter, noise = itertools.count(), plan.problem.noise

        def rows(needed: object = True) -> list[int]:
            return [next(counter) for _ in range(plan.problem.objective.width)] if needed else []

        self.position, self.gradient = rows(), rows()
        self.state = [rows() for _ in plan.algorithm.state]
        self.z, self.origin, self.g = rows(plan.looks_ahead), rows(plan.is_carried), rows(is_lockstep(plan))
        self.memory = [rows(law.remembers) for law in noise]
        self.spare = [row for _ in noise for row in rows()]  # variates come in pairs
        self.totals = [next(counter) for _ in range(TOTALS)]
        self.count = next(counter)


def is_lockstep(plan: Plan[Instance]) -> bool:
    return plan.algorithm.clip is not None and plan.problem.terms > 1


def tile_width(instance: Instance, lanes: int) -> int:
    """A power of two: wide tiles run fastest, as far as the cache allows, but the last may be part empty."""
    width = VECTOR
    while width * instance.objective.width <= 64 and lanes > width * (1 if width < 32 else 16):
        width *= 2
    return width


def advancing_kernel(plan: Plan[Instance], width: int, span: int) -> Compiled:
    """Its arguments are those of ``_Advance``."""
    instance = plan.problem
    kind = (
        span,
        instance.terms > 1,
        plan.is_carried,
        plan.algorithm.clip is None,
        plan.looks_ahead,
        tuple(plan.numbers),
    )
    key = instance.objective.structure, *map(type, instance.noise), plan.recording, kind
    return compiled(key, lambda *given: _Advance(plan, span, *given).trace(), "fwffffffiiiii", width)


def drawing_kernel(instance: Instance, width: int) -> Compiled:
    """Called with (streams, constants, drawn, tiles), it only draws the variates of ``CHUNK`` steps."""
    key = instance.objective.width, len(instance.objective.numbers), *map(type, instance.noise)
    return compiled(key, partial(_draw_tiles, instance), "wffi", width)


def _load_constants(instance: Instance, given: Memory, width: int) -> Constants:
    loads = map(given.at(0, width).broadcast, itertools.count())
    return Constants.of(instance, lambda _: next(loads))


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
    xp, constants = vectors(code, narrow), _load_constants(instance, given, narrow)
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
                    xp, constants.laws[k], uniform
                )
        for k, part in enumerate(stream):
            words[k * law_size] = part.get()


class _Advance:
    """Traces ``steps`` steps from t = ``first``.

    With one term, a run's totals are kept in its lane. With several, each lane leaves its shares of
    |grad f|^2 and of f in ``shares`` (step, 2, lane). They are added up for ``span`` runs at a time, into
    ``totals`` (run // span, total, span). A vector that reaches past the last run adds up what nobody reads.
    """

    def __init__(self, plan: Plan[Instance], span: int, code: Code, *arguments: Any) -> None:
        self.plan, self.instance, self.span, self.code = plan, plan.problem, span, code
        self.state, self.streams, self.given, self.numbers, self.table, self.drawn = arguments[:6]
        self.shares, self.totals, self.first, self.steps, self.tiles, self.runs, self.terms = arguments[6:]
        self.rows, self.width = Rows(plan), self.state.width
        self.lanes = self.tiles * self.width + VECTOR  # the length of a row of shares
        self.step_size = len(self.rows.spare) * self.width  # of the variates
        objective = self.instance.objective
        is_short = objective.width == 1 and objective.size < 200  # else it overlaps itself
        self.narrow = min(self.width, _INTERLEAVED) if is_short else VECTOR
        self.xp = vectors(code, self.narrow)
        self.constants = _load_constants(self.instance, self.given, self.narrow)

    def trace(self) -> None:
        self.plan.recording.fill(self.numbers, self.table, self.first, self.steps)
        tiles, chunks = self.code.loop(0, self.tiles), self.code.loop(0, self.steps, CHUNK)
        if self.instance.terms == 1:
            with tiles as tile, chunks as done:
                self.advance_alone(tile, done)
        elif is_lockstep(self.plan):
            with chunks as done:
                self.advance_together(done)
        else:
            with chunks as done:
                with tiles as tile:
                    self.advance_alone(tile, done)
                self.add_totals(done, self.chunk(done))

    def chunk(self, done: Lanes) -> Lanes:
        return self.code.least(self.steps - done, CHUNK)

    def advance_alone(self, tile: Lanes, done: Lanes) -> None:
        self.draw(tile, done, self.drawn)
        with self.code.loop(0, self.chunk(done)) as k:
            shares = self.shares.at(k * 2 * self.lanes + tile * self.width)
            with self.each_vector(tile) as (lane, cells):
                g = self.query(cells, self.drawn.at(k * self.step_size + lane, self.narrow), done + k)
                if self.plan.algorithm.clip is not None:
                    factor = clipping_factor(self.xp, self.number("run.clip"), norm(self.xp, g))
                    g = [factor * x for x in g]
                self.move(cells, shares.at(lane, self.narrow), g, done + k)
            with self.each_vector(tile) as (lane, cells):  # short loops overlap better than one long one
                self.observe(cells, shares.at(lane, self.narrow))

    def advance_together(self, done: Lanes) -> None:
        """The first row of ``shares`` holds |g|^2, then the clipping factors, then |grad f|^2."""
        code, rows, tile_size = self.code, self.rows, (CHUNK + 1) * self.step_size
        with code.loop(0, self.tiles) as tile:
            self.draw(tile, done, self.drawn.at(tile * tile_size))
        with code.loop(0, self.chunk(done)) as k:
            with code.loop(0, self.tiles) as tile, self.each_vector(tile) as (lane, cells):
                drawn = self.drawn.at(tile * tile_size + k * self.step_size + lane, self.narrow)
                self.write(cells, rows.g, g := self.query(cells, drawn, done + k))
                self.shares.at(tile * self.width + lane, self.narrow)[0] = squared_norm(g)
            self.spread_clipping_factors()
            with code.loop(0, self.tiles) as tile:
                with self.each_vector(tile) as (lane, cells):
                    shares = self.shares.at(tile * self.width + lane, self.narrow)
                    self.move(cells, shares, [shares[0] * x for x in self.read(cells, rows.g)], done + k)
                with self.each_vector(tile) as (lane, cells):
                    self.observe(cells, self.shares.at(tile * self.width + lane, self.narrow))
            self.add_totals(done + k, 1)

    def draw(self, tile: Lanes, done: Lanes, drawn: Memory) -> None:
        steps, size = self.chunk(done), self.step_size
        spared = 1 - (self.first & 1)  # after an odd number of steps, half of the last pair is still unused
        spare = self.tile(tile).at(min(self.rows.spare, default=0) * self.width)
        self.copy(spare, drawn, size)
        _draw(self.instance, self.given, self.streams, tile, drawn.at(spared * size), steps - spared)
        self.copy(drawn.at(steps * size), spare, size)

    def query(self, cells: Memory, drawn: Memory, done: Lanes) -> Point:
        rows, size = self.rows, len(self.rows.position)
        variates = [self.read(drawn, range(first, first + size)) for first in range(0, len(rows.spare), size)]
        t = self.code.broadcast((self.first + done).value, self.narrow)
        before = [self.read(cells, memory) for memory in rows.memory]
        gradient = self.read(cells, rows.gradient)
        g, after = query(self.xp, self.instance, self.constants, gradient, t, variates, before)
        for memory, point in zip(rows.memory, after, strict=True):
            self.write(cells, memory, point)
        return g

    def move(self, cells: Memory, shares: Memory, g: Point, done: Lanes) -> None:
        rows, read = self.rows, partial(self.read, cells)
        numbers, table = self.numbers.at(0, self.narrow), self.table.at(done, self.narrow)
        inputs = read(rows.position), self.theta(cells, rows.position), g, *map(read, rows.state)
        outputs = [self.plan.recording.play(numbers, table, x) for x in zip(*inputs, strict=True)]
        for kept, point in zip((rows.position, rows.z, *rows.state), zip(*outputs, strict=True), strict=True):
            self.write(cells, kept, point)
        gradient = read(rows.gradient)
        squared = squared_norm(gradient)
        if self.instance.terms > 1:
            shares[0] = squared
        else:
            totals = cells.at(rows.totals[0] * self.width)
            add_to_sums(self.plan, totals, self.width, table, squared, norm(self.xp, gradient))

    def observe(self, cells: Memory, shares: Memory) -> None:
        rows, objective, numbers = self.rows, self.instance.objective, self.constants.objective
        theta = self.theta(cells, rows.position)
        z = self.theta(cells, rows.z) if rows.z else theta  # then the value and the gradient share their work
        gradient, value = objective.slopes(self.xp, numbers, theta), objective.term(self.xp, numbers, z)
        self.write(cells, rows.gradient, gradient)
        if self.instance.terms > 1:
            shares[self.lanes] = value
        else:
            top = rows.totals[TOP] * self.width
            cells[top] = self.xp.maximum(cells[top], value)

    def sum_terms(self, *rows: Memory) -> list[Lanes]:
        """In order, so that a sum does not depend on the block."""
        sums = [Variable(row[0]) for row in rows]
        with self.code.loop(self.runs, self.terms * self.runs, self.runs) as lane:
            for row, total in zip(rows, sums, strict=True):
                total.set(total.get() + row[lane])
        return [total.get() for total in sums]

    @contextmanager
    def each_span(self) -> Iterator[tuple[Lanes, Memory]]:
        with self.code.loop(0, self.runs, self.span) as run:
            yield run, self.totals.at(run * (TOTALS + 1), self.span)

    def add_totals(self, done: Lanes, steps: Lanes | int) -> None:
        span, xp = self.span, vectors(self.code, self.span)
        with self.each_span() as (run, totals), self.code.loop(0, steps) as k:
            shares = self.shares.at(k * 2 * self.lanes + run, span)
            squared, value = self.sum_terms(shares, shares.at(self.lanes))
            add_to_sums(self.plan, totals, span, self.table.at(done + k), squared, xp.sqrt(squared))
            totals[TOP * span] = xp.maximum(totals[TOP * span], value)

    def spread_clipping_factors(self) -> None:
        span, xp = self.span, vectors(self.code, self.span)
        with self.each_span() as (run, totals):
            (squared,) = self.sum_terms(self.shares.at(run, span))
            totals[_CLIPPING * span] = clipping_factor(xp, self.number("run.clip", span), xp.sqrt(squared))
        with self.code.loop(0, self.terms) as term, self.each_span() as (run, totals):
            self.shares.at(term * self.runs + run, span)[0] = totals[_CLIPPING * span]

    def tile(self, tile: Lanes) -> Memory:
        return self.state.at(tile * (self.rows.count * self.width))

    @contextmanager
    def each_vector(self, tile: Lanes) -> Iterator[tuple[Lanes, Memory]]:
        with self.code.loop(0, self.width, self.narrow) as lane:
            yield lane, self.tile(tile).at(lane, self.narrow)

    def number(self, name: str, width: int | None = None) -> Lanes:
        return self.numbers.at(0, width or self.narrow).broadcast(list(self.plan.numbers).index(name))

    def theta(self, cells: Memory, rows: Sequence[int]) -> Point:
        point = self.read(cells, rows)
        if not self.plan.is_carried:
            return point
        origin, unit = self.read(cells, self.rows.origin), self.number("run.unit")
        return [o + unit * x for o, x in zip(origin, point, strict=True)]

    def copy(self, source: Memory, target: Memory, size: int) -> None:
        with self.code.loop(0, size, VECTOR) as i:
            target.at(i, VECTOR)[0] = source.at(i, VECTOR)[0]

    def read(self, cells: Memory, rows: Sequence[int]) -> Point:
        """A quantity that has no rows is 0."""
        return [cells[row * self.width] for row in rows] or [self.xp.number(0)] * len(self.rows.position)

    def write(self, cells: Memory, rows: Sequence[int], point: Point) -> None:
        for row, value in zip(rows, point, strict=False):
            cells[row * self.width] = value
