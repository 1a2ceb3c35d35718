"""The compiled kernel, which runs an optimiser on a formula at vector speed.

A lane is one term of one run: lane = term * runs + run. Lanes are cut into tiles of ``width``. A tile
stays in the fastest cache while it takes a chunk of steps. Only clipping a sum of terms ties the tiles
together, and then they all take one step at a time.

A step is two loops over a tile. The first ends with the square root, and the second has the division and
draws the next variates. So each has other work to do while it waits for the processor's slow divider.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from adambounds.problems.instance import Instance
from adambounds.problems.piecewise import PiecewiseLinear
from adambounds.simulation.blocks import TOP, TOTALS, add_to_sums
from adambounds.simulation.compiler.elementary import fma, vectors
from adambounds.simulation.compiler.recording import CHUNK, Playback
from adambounds.simulation.compiler.simd import Code, Compiled, Lanes, Memory, Variable, compiled
from adambounds.simulation.draws import Draws
from adambounds.simulation.pieces import KEPT, value_and_slope
from adambounds.simulation.plan import Plan, Point, clipping_factor, norm, query, squared_norm

VECTOR = 8
_FEW = 12  # lanes
SUMMED_CHUNK = 16  # steps. The shares of a sum must stay in the cache as well
_CLIPPING = TOTALS  # a run keeps its present clipping factor after its totals


class Rows:
    """Where an array (tile, row, width) keeps each quantity. Most take a row for each coordinate."""

    def __init__(self, plan: Plan[Instance]) -> None:
        self.count = 0

        def rows(needed: bool = True, size: int = plan.problem.objective.width) -> range:
            first, self.count = self.count, self.count + (size if needed else 0)
            return range(first, self.count)

        self.position, self.z, self.origin = rows(), rows(plan.looks_ahead), rows(plan.is_carried)
        self.kept = [rows() for _ in plan.recording.kept]
        self.state = self.kept[: len(plan.algorithm.state)]
        self.g = rows(plan.algorithm.clip is not None and plan.problem.terms > 1)
        self.memory = [rows(law.remembers) for law in plan.problem.noise]
        is_piecewise = isinstance(plan.problem.objective, PiecewiseLinear)
        self.pieces = rows(is_piecewise, 2 * KEPT)  # at theta, and at z
        self.totals = rows(size=TOTALS)


class Layout(NamedTuple):
    """What a kernel knows of its block."""

    few: int  # the lanes, rounded up, if they are so few that each step must wait for the last; or 0
    span: int  # the runs whose terms are added up at a time
    is_lockstep: bool  # whether terms are added up at every step. With one tile, that hides in the wait
    is_folded: bool  # or else whether each vector lies in one term, and so can be added to the sum at once

    @classmethod
    def of(cls, plan: Plan[Instance], runs: int, tiles: int) -> Layout:
        terms, lanes = plan.problem.terms, runs * plan.problem.terms
        few = lanes + -lanes % 4 if lanes <= _FEW and tiles == 1 else 0
        is_lockstep = terms > 1 and (plan.algorithm.clip is not None or tiles == 1)
        is_folded = terms > 1 and not is_lockstep and runs % VECTOR == 0
        return cls(few, 1 if runs == 1 and terms > 1 else VECTOR, is_lockstep, is_folded)


def advancing_kernel(plan: Plan[Instance], layout: Layout) -> Compiled:
    """Its arguments are those of ``_Advance``."""
    instance = plan.problem
    key = instance.objective.structure, *map(type, instance.noise), instance.terms > 1, layout, plan.kind
    narrow = 4 if layout.few else VECTOR
    return compiled(key, lambda *x: _Advance(plan, layout, *x).trace(), "fwfffffffiiiiii", narrow)


class _Advance:
    """Traces ``steps`` steps from t = ``first``.

    With one term, a run's totals are kept in its lane. With several, each lane leaves its shares of
    |grad f|^2 and of f in ``shares`` (step, 2, ``lanes``); if folded, it adds them to its run's. They go
    into ``totals`` (run // span, total, span). A vector past the last run adds up what nobody reads.
    """

    def __init__(self, plan: Plan[Instance], layout: Layout, code: Code, *given: Any) -> None:
        self.plan, self.instance, self.code = plan, plan.problem, code
        self.few, self.span, self.is_lockstep, self.is_folded = layout
        self.state, self.streams, constants, cubics, self.pieces, numbers, factors, self.shares = given[:8]
        self.totals, self.first, self.steps, tiles, runs, self.terms, self.lanes = given[8:]
        self.tiles = code.index(1 if self.few else tiles)
        self.runs = code.index(1 if self.span == 1 else runs)
        self.update, self.rows = Playback(plan.recording, numbers, factors), Rows(plan)
        self.draws, self.narrow = Draws(plan.problem, constants, cubics), self.state.width
        self.xp, self.width = vectors(code, self.narrow), self.draws.width

    def trace(self) -> None:
        code = self.code
        with code.if_then((self.first < 2).value), code.loop(0, self.tiles) as tile:
            for _, _, streams in self.each_vector(tile):
                self.draws.draw(streams, self.first < 2)
        is_summed_later = self.instance.terms > 1 and not self.is_lockstep
        end, chunk = self.first + self.steps, SUMMED_CHUNK if is_summed_later else CHUNK
        with code.loop(self.first, end, chunk) as t:
            steps = code.least(end - t, chunk)
            self.update.fill(t, steps)
            if self.rows.g:
                self.advance_together(t, steps)
            else:
                with code.loop(0, self.tiles) as tile:
                    self.advance_tile(tile, t, steps)
            if is_summed_later:
                with code.loop(0, steps) as k:
                    self.add_shares(self.shares.at(k * 2 * self.lanes), k)

    def each_vector(self, tile: Lanes) -> Iterator[tuple[Lanes, Memory, Memory]]:
        """Its first lane, its cells and its streams."""
        first, cells = tile * self.width, self.state.at(tile * (self.rows.count * self.width))
        count = self.few or self.code.least(self.terms * self.runs - first, self.width)
        with self.code.loop(0, count, self.narrow) as i:
            yield first + i, cells.at(i), self.streams.at(tile * self.draws.size + i)

    def advance_tile(self, tile: Lanes, t: Lanes, steps: Lanes) -> None:
        with self.code.loop(0, steps) as k:
            shares = self.shares if self.is_lockstep else self.shares.at(k * 2 * self.lanes)
            for lane, cells, streams in self.each_vector(tile):
                place = lane % self.runs if self.is_folded else lane
                g = self.observe(cells, streams, shares.at(place), t, k)
                if self.plan.algorithm.clip is not None:
                    factor = self.clipping_factor(norm(self.xp, g))
                    g = [factor * x for x in g]
                self.begin(cells, g, k)
            if self.is_lockstep:
                self.add_shares(shares, k)
            self.finish(tile, k)

    def advance_together(self, t: Lanes, steps: Lanes) -> None:
        """For clipping, a third row of shares holds |g|^2, and then the factors."""
        code, clipping = self.code, self.shares.at(2 * self.lanes)
        with code.loop(0, steps) as k:
            with code.loop(0, self.tiles) as tile:
                for lane, cells, streams in self.each_vector(tile):
                    g = self.observe(cells, streams, self.shares.at(lane), t, k)
                    self.write(cells, self.rows.g, g)
                    clipping[lane] = squared_norm(g)
            self.spread_clipping_factors(clipping)
            self.add_shares(self.shares, k)
            with code.loop(0, self.tiles) as tile:
                for lane, cells, _ in self.each_vector(tile):
                    self.begin(cells, [clipping[lane] * x for x in self.read(cells, self.rows.g)], k)
                self.finish(tile, k)

    def observe(self, cells: Memory, streams: Memory, shares: Memory, t: Lanes, k: Lanes) -> Point:
        """Measure the present point, and return its stochastic gradient."""
        xp, rows = self.xp, self.rows
        value, gradient = self.evaluate(cells)
        if self.is_folded:
            shares[0] += squared_norm(gradient)
            shares[self.lanes] += value
        elif self.instance.terms > 1:
            shares[0], shares[self.lanes] = squared_norm(gradient), value
        else:
            self.count(cells.at(rows.totals[0] * self.width), self.width, k, norm(xp, gradient), value)
        memories = [self.read(cells, memory) for memory in rows.memory]
        noise = zip(self.instance.noise, self.draws.numbers, self.draws.read(streams), memories, strict=True)
        g, memories = query(xp, noise, gradient, self.code.broadcast((t + k).value, self.narrow))
        for memory, point in zip(rows.memory, memories, strict=True):
            self.write(cells, memory, point)
        return g

    def evaluate(self, cells: Memory) -> tuple[Lanes, Point]:
        """f at z, and the gradient at theta. Where these are one point, they share their work."""
        rows, objective = self.rows, self.instance.objective
        points = [self.theta(cells, point) for point in (rows.position, rows.z) if point]
        if not rows.pieces:
            return objective.value(points[-1], self.xp), objective.gradient(points[0], self.xp)
        kept = [cells.at(row * self.width) for row in rows.pieces[::KEPT]]
        found = [value_and_slope(self.pieces, kept[i], self.width, x) for i, (x,) in enumerate(points)]
        return found[-1][0], found[0][1:]

    def begin(self, cells: Memory, g: Point, k: Lanes) -> None:
        rows = self.rows
        state = (self.read(cells, part) for part in rows.state)
        inputs = self.read(cells, rows.position), self.theta(cells, rows.position), g, *state
        for i, coordinate in enumerate(zip(*inputs, strict=True)):
            self.write(cells, [part[i] for part in rows.kept], self.update.begin(k, coordinate))

    def finish(self, tile: Lanes, k: Lanes) -> None:
        rows = self.rows
        for _, cells, streams in self.each_vector(tile):
            kept = (self.read(cells, part) for part in rows.kept)
            inputs = self.read(cells, rows.position), self.theta(cells, rows.position), *kept
            for i, coordinate in enumerate(zip(*inputs, strict=True)):
                self.write(cells, [rows.position[i], *rows.z[i : i + 1]], self.update.finish(k, *coordinate))
            self.draws.draw(streams)

    def count(self, totals: Memory, stride: int, k: Lanes, length: Lanes, value: Lanes) -> None:
        add_to_sums(self.plan, self.update, k, totals, stride, length)
        top = self.code.where(value > totals[TOP * stride], value, totals[TOP * stride])
        totals[TOP * stride] = fma(value, 0, top)  # NaN unless f is finite

    def sum_terms(self, *rows: Memory) -> list[Lanes]:
        """In order, so that a sum does not depend on the block."""
        sums = [Variable(row[0]) for row in rows]
        if self.is_folded:
            for row in rows:
                row[0] = self.code.floats(0, self.span)
        else:
            with self.code.loop(self.runs, self.terms * self.runs, self.runs) as lane:
                for row, total in zip(rows, sums, strict=True):
                    total.set(total.get() + row[lane])
        return [total.get() for total in sums]

    def each_span(self) -> Iterator[tuple[Lanes, Memory]]:
        with self.code.loop(0, self.runs, self.span) as run:
            yield run, self.totals.at(run * (TOTALS + 1), self.span)

    def add_shares(self, shares: Memory, k: Lanes) -> None:
        for run, totals in self.each_span():
            squared, value = self.sum_terms(shares.at(run, self.span), shares.at(run + self.lanes, self.span))
            self.count(totals, self.span, k, squared.intrinsic("sqrt"), value)

    def clipping_factor(self, length: Lanes) -> Lanes:
        clip = self.update.number("run.clip", length.width)
        return clipping_factor(vectors(self.code, length.width), clip, length)

    def spread_clipping_factors(self, shares: Memory) -> None:
        for run, totals in self.each_span():
            (squared,) = self.sum_terms(shares.at(run, self.span))
            totals[_CLIPPING * self.span] = self.clipping_factor(squared.intrinsic("sqrt"))
        with self.code.loop(0, self.terms) as term:
            for run, totals in self.each_span():
                shares[term * self.runs + run] = totals[_CLIPPING * self.span]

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
