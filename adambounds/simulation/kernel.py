"""The compiled kernel, which runs an optimiser on a formula at vector speed.

A lane is one term of one run: lane = term * runs + run. Lanes are cut into tiles of ``width``. A tile
stays in the fastest cache while its variates are drawn for ``CHUNK`` steps, and those steps are taken.
Only clipping a sum of terms ties the tiles together, and then they all take one step at a time.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from adambounds.problems.instance import Instance
from adambounds.simulation.blocks import TOP, TOTALS, add_to_sums
from adambounds.simulation.compiler.elementary import vectors
from adambounds.simulation.compiler.recording import CHUNK, Playback
from adambounds.simulation.compiler.simd import Code, Compiled, Lanes, Memory, Variable, compiled
from adambounds.simulation.oracle import Constants, Draws, Point, norm, query, squared_norm
from adambounds.simulation.plan import Plan, clipping_factor

VECTOR = 8
_FEW = 16  # lanes: so few wait for their last step to end, and must not wait for memory as well
_CLIPPING = TOTALS  # a run keeps its present clipping factor after its totals


class Rows:
    """Where an array (tile, row, width) keeps each quantity. Most take a row for each coordinate."""

    def __init__(self, plan: Plan[Instance]) -> None:
        counter = itertools.count()

        def rows(needed: bool = True) -> list[int]:
            return [next(counter) for _ in range(plan.problem.objective.width)] if needed else []

        self.position, self.gradient = rows(), rows()
        self.state = [rows() for _ in plan.algorithm.state]
        self.z, self.origin = rows(plan.looks_ahead), rows(plan.is_carried)
        self.memory = [rows(law.remembers) for law in plan.problem.noise]
        self.totals = [next(counter) for _ in range(TOTALS)]
        self.count = next(counter)


def tile_width(instance: Instance, lanes: int) -> int:
    """Wide tiles run fastest, as far as the cache allows, but the last may be part empty."""
    if lanes <= _FEW and instance.objective.width == 1:
        return lanes + -lanes % 4
    width = VECTOR
    while width * instance.objective.width <= 64 and lanes > width * (1 if width < 32 else 16):
        width *= 2
    return width


def is_lockstep(plan: Plan[Instance], tiles: int) -> bool:
    """Whether the terms are added up after every step. With one tile, that overlaps the next step."""
    return plan.problem.terms > 1 and (plan.algorithm.clip is not None or tiles == 1)


def advancing_kernel(plan: Plan[Instance], draws: Draws, tiles: int, span: int) -> Compiled:
    """Its arguments are those of ``_Advance``."""
    instance, layout = plan.problem, (min(tiles, 2), span)
    key = instance.objective.structure, *map(type, instance.noise), instance.terms > 1, layout, plan.kind
    return compiled(key, lambda *x: _Advance(plan, draws, *layout, *x).trace(), "fwffffffiiiii", draws.width)


class _Advance:
    """Traces ``steps`` steps from t = ``first``, for one tile or, if ``many`` is 2, for any number.

    With one term, a run's totals are kept in its lane. With several, each lane leaves its shares of
    |grad f|^2 and of f in ``shares`` (step, 2, lane). They are added up for ``span`` runs at a time, into
    ``totals`` (run // span, total, span). A vector that reaches past the last run adds up what nobody reads.
    """

    def __init__(
        self, plan: Plan[Instance], draws: Draws, many: int, span: int, code: Code, *given: Any
    ) -> None:
        self.plan, self.instance, self.draws, self.span, self.code = plan, plan.problem, draws, span, code
        self.state, self.streams, self.given, numbers, factors, self.drawn, self.shares = given[:7]
        self.totals, self.first, self.steps, tiles, self.runs, self.terms = given[7:]
        self.tiles, self.is_lockstep = tiles if many > 1 else code.index(1), is_lockstep(plan, many)
        self.update, self.rows = Playback(plan.recording, numbers, factors), Rows(plan)
        self.width, self.narrow = draws.width, math.gcd(draws.width, VECTOR)
        self.lanes = self.tiles * self.width + VECTOR  # the length of a row of shares
        self.xp = vectors(code, self.narrow)
        self.constants = Constants.load(self.instance, self.given.at(0, self.narrow))

    def trace(self) -> None:
        code = self.code
        if self.instance.terms == 1:
            with code.loop(0, self.tiles) as tile:
                for chunk in self.each_chunk():
                    self.advance_alone(tile, *chunk)
            return
        for t, start, stop in self.each_chunk():
            if self.is_lockstep:
                self.advance_together(t, start, stop)
            else:
                with code.loop(0, self.tiles) as tile:
                    self.advance_alone(tile, t, start, stop)
                with code.loop(start, stop) as k:
                    self.add_totals(self.shares.at(k * 2 * self.lanes), k)

    def each_chunk(self) -> Iterator[tuple[Lanes, Lanes, Lanes]]:
        """A time t, and the range of k for which step t + k is to be taken.

        Variates come in pairs, so t is odd. If the call begins at an even time, its first k is 1.
        """
        end = self.first + self.steps
        with self.code.loop((self.first - 1) | 1, end, CHUNK) as t:
            self.update.fill(t)
            yield t, self.code.where(t < self.first, self.code.index(1), 0), self.code.least(end - t, CHUNK)

    def advance_alone(self, tile: Lanes, t: Lanes, start: Lanes, stop: Lanes) -> None:
        self.draws.draw(self.given, self.streams, tile, self.drawn, stop)
        with self.code.loop(start, stop) as k:
            self.step(tile, self.drawn, self.shares.at(k * 2 * self.lanes), t, k)

    def advance_together(self, t: Lanes, start: Lanes, stop: Lanes) -> None:
        """For clipping, the first row of ``shares`` holds |g|^2, then the factors, then |grad f|^2."""
        code, size = self.code, self.draws.size
        with code.loop(0, self.tiles) as tile:
            self.draws.draw(self.given, self.streams, tile, self.drawn.at(tile * size), stop)
        with code.loop(start, stop) as k:
            if self.plan.algorithm.clip is not None:
                with code.loop(0, self.tiles) as tile:
                    for lane, cells in self.each_vector(tile):
                        g, _ = self.query(cells, self.drawn.at(tile * size + lane), t, k)
                        self.shares[tile * self.width + lane] = squared_norm(g)
                self.spread_clipping_factors()
            with code.loop(0, self.tiles) as tile:
                self.step(tile, self.drawn.at(tile * size), self.shares, t, k)
            self.add_totals(self.shares, k)

    def step(self, tile: Lanes, drawn: Memory, shares: Memory, t: Lanes, k: Lanes) -> None:
        shares = shares.at(tile * self.width, self.narrow)
        for lane, cells in self.each_vector(tile):
            g, memories = self.query(cells, drawn.at(lane), t, k)
            for rows, memory in zip(self.rows.memory, memories, strict=True):
                self.write(cells, rows, memory)
            if self.plan.algorithm.clip is not None:
                factor = shares[lane] if self.is_lockstep else self.clipping_factor(norm(self.xp, g))
                g = [factor * x for x in g]
            self.move(cells, shares.at(lane), g, k)
        for lane, cells in self.each_vector(tile):  # short loops overlap better than one long one
            self.observe(cells, shares.at(lane))

    def query(self, cells: Memory, drawn: Memory, t: Lanes, k: Lanes) -> tuple[Point, list[Point]]:
        now, variates = (
            self.code.broadcast((t + k).value, self.narrow),
            self.draws.read(drawn, k, self.narrow),
        )
        gradient, *memories = (self.read(cells, rows) for rows in (self.rows.gradient, *self.rows.memory))
        return query(self.xp, self.instance, self.constants, gradient, now, variates, memories)

    def move(self, cells: Memory, shares: Memory, g: Point, k: Lanes) -> None:
        rows, read = self.rows, partial(self.read, cells)
        inputs = read(rows.position), self.theta(cells, rows.position), g, *map(read, rows.state)
        outputs = [self.update.play(k, x) for x in zip(*inputs, strict=True)]
        for kept, point in zip((rows.position, rows.z, *rows.state), zip(*outputs, strict=True), strict=True):
            self.write(cells, kept, point)
        gradient = read(rows.gradient)
        squared = squared_norm(gradient)
        if self.instance.terms > 1:
            shares[0] = squared
        else:
            totals = cells.at(rows.totals[0] * self.width)
            add_to_sums(self.plan, self.update, k, totals, self.width, squared, norm(self.xp, gradient))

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

    def each_span(self) -> Iterator[tuple[Lanes, Memory]]:
        with self.code.loop(0, self.runs, self.span) as run:
            yield run, self.totals.at(run * (TOTALS + 1), self.span)

    def add_totals(self, shares: Memory, k: Lanes) -> None:
        span, xp = self.span, vectors(self.code, self.span)
        for run, totals in self.each_span():
            squared, value = self.sum_terms(shares.at(run, span), shares.at(run + self.lanes, span))
            add_to_sums(self.plan, self.update, k, totals, span, squared, xp.sqrt(squared))
            totals[TOP * span] = xp.maximum(totals[TOP * span], value)

    def clipping_factor(self, length: Lanes) -> Lanes:
        return clipping_factor(
            vectors(self.code, length.width), self.update.number("run.clip", length.width), length
        )

    def spread_clipping_factors(self) -> None:
        for run, totals in self.each_span():
            (squared,) = self.sum_terms(self.shares.at(run, self.span))
            totals[_CLIPPING * self.span] = self.clipping_factor(squared.intrinsic("sqrt"))
        with self.code.loop(0, self.terms) as term:
            for run, totals in self.each_span():
                self.shares[term * self.runs + run] = totals[_CLIPPING * self.span]

    def each_vector(self, tile: Lanes) -> Iterator[tuple[Lanes | int, Memory]]:
        """Few lanes of a short formula are traced without a loop, so that they can stay in registers."""
        cells = self.state.at(tile * (self.rows.count * self.width), self.narrow)
        if self.width <= _FEW and self.instance.objective.size < 200:
            yield from ((lane, cells.at(lane)) for lane in range(0, self.width, self.narrow))
        else:
            with self.code.loop(0, self.width, self.narrow) as lane:
                yield lane, cells.at(lane)

    def theta(self, cells: Memory, rows: Sequence[int]) -> Point:
        point = self.read(cells, rows)
        if not self.plan.is_carried:
            return point
        origin, unit = self.read(cells, self.rows.origin), self.update.number("run.unit", self.narrow)
        return [o + unit * x for o, x in zip(origin, point, strict=True)]

    def read(self, cells: Memory, rows: Sequence[int]) -> Point:
        """A quantity that has no rows is 0."""
        return [cells[row * self.width] for row in rows] or [self.xp.number(0)] * len(self.rows.position)

    def write(self, cells: Memory, rows: Sequence[int], point: Point) -> None:
        for row, value in zip(rows, point, strict=False):
            cells[row * self.width] = value
