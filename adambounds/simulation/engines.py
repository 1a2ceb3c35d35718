"""Two ways to advance runs of an ``Instance``: compiled, and in numpy.

Both apply the same update, and get the same variates from the same compiled generator.
"""

from __future__ import annotations

import copyreg
from collections.abc import Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any

import mpmath
import numpy as np

from adambounds.arithmetic.backends import Backend, Value, mpmath_backend
from adambounds.problems.backends import ARRAYS, to_float
from adambounds.problems.instance import Instance
from adambounds.problems.piecewise import PiecewiseLinear
from adambounds.simulation.blocks import TOP, TOTALS, Totals
from adambounds.simulation.compiler.simd import aligned
from adambounds.simulation.compiler.streams import STATE, seed_streams
from adambounds.simulation.draws import Draws, tables
from adambounds.simulation.kernel import SUMMED_CHUNK, VECTOR, Layout, Rows, advancing_kernel
from adambounds.simulation.oracle import query, squared_norm
from adambounds.simulation.pieces import table_of
from adambounds.simulation.plan import Moved, Plan, clipping_factor, values


class Streams:
    """The random streams of some runs, in the layout of the kernels."""

    def __init__(self, instance: Instance, seed: int, runs: range) -> None:
        self.runs, self.t, self.draws = len(runs), 1, Draws(instance)
        self.lanes, self.width = instance.terms * self.runs, self.draws.width
        self.tiles, coordinates = -(-self.lanes // self.width), instance.objective.width
        self.given = np.array([to_float(number) for law in instance.noise for number in law.numbers])

        words = seed_streams(seed, runs, instance.d).reshape(STATE, -1, coordinates, self.runs)
        self.streams = aligned((self.tiles, coordinates, self.draws.rows, self.width), np.uint64)
        tiled = self._tiled(words.transpose(2, 0, 1, 3).reshape(-1, self.lanes))
        self.streams[:, :, :STATE] = tiled.reshape(self.tiles, coordinates, STATE, self.width)

    def variates(self, instance: Instance) -> np.ndarray:
        """Those of step ``t``, of shape (law, coordinate, lane). Call it once for each step."""
        self.draws.kernel(instance)(self.streams, tables(instance.noise), self.given, self.lanes, self.t)
        drawn = self.streams[:, :, STATE : STATE + len(instance.noise)].view(float).transpose(2, 1, 0, 3)
        return drawn.reshape(*drawn.shape[:2], self.tiles * self.width)[..., : self.lanes].copy()

    def _tiled(self, rows: np.ndarray) -> np.ndarray:
        """From (row, lane) to (tile, row, width). Spare lanes repeat the last."""
        lane = np.minimum(np.arange(self.tiles * self.width), self.lanes - 1)
        padded = rows if len(lane) == self.lanes else rows[:, lane]
        return padded.reshape(len(rows), self.tiles, self.width).swapaxes(0, 1)

    def by_run(self, rows: Any) -> np.ndarray:
        """From (row, lane) to (run, term and row)."""
        by_term = np.reshape(rows, (len(rows), self.lanes // self.runs, self.runs))
        return np.ascontiguousarray(by_term.transpose(2, 1, 0)).reshape(self.runs, -1)


def variates(instance: Instance, steps: int, runs: int, seed: int = 0) -> np.ndarray:
    """What each law draws for any optimiser, of shape (law, step, run, d)."""
    streams, drawn = Streams(instance, seed, range(runs)), []
    for streams.t in range(1, steps + 1):
        drawn.append([streams.by_run(of_law) for of_law in streams.variates(instance)])
    return np.swapaxes(drawn, 0, 1)


class CompiledBlock(Streams):
    @staticmethod
    def size(plan: Plan[Instance]) -> int:
        d = plan.problem.d
        lanes = 1024 if plan.problem.terms > 1 else 8192  # the shares of a sum must stay in the cache
        return max(lanes // d // VECTOR * VECTOR, VECTOR if d <= 2**14 else 1)

    def __init__(self, plan: Plan[Instance], runs: range) -> None:
        super().__init__(plan.problem, plan.seed, runs)
        instance, rows = plan.problem, Rows(plan)
        self.rows, self.state = rows, aligned((self.tiles, rows.count, self.width))
        self.state[:] = 0
        origin, first = (x.repeat(self.runs, axis=1) for x in plan.frame(instance.start_terms))
        for kept, by_lane in ((rows.origin, origin), (rows.position, first), (rows.z, first)):
            if kept:
                self.state[:, kept] = self._tiled(by_lane)
        for kept, value in zip(rows.state, plan.first_state(ARRAYS, plan.floats).values(), strict=True):
            self.state[:, kept] = value
        self.pieces = table_of(instance.objective) if isinstance(instance.objective, PiecewiseLinear) else 0
        self.layout = Layout.of(plan, self.runs, self.tiles)
        self.summed = np.zeros((-(-self.runs // self.layout.span), TOTALS + 1, self.layout.span))
        self.state[:, rows.totals[TOP]] = self.summed[:, TOP] = -np.inf

    def advance(self, plan: Plan[Instance], steps: int) -> None:
        instance, layout = plan.problem, self.layout
        lanes = self.runs if layout.is_folded else self.lanes + 2 * VECTOR - self.lanes % VECTOR
        is_chunked = instance.terms > 1 and not layout.is_lockstep
        shares = aligned((2 * min(steps, SUMMED_CHUNK) if is_chunked else 3, lanes))
        shares[:, 0 if layout.is_folded else self.lanes :] = 0
        given = tables(instance.noise), self.pieces, self.given, *plan.arrays
        sizes = self.t, steps, self.tiles, self.runs, instance.terms, lanes
        advancing_kernel(plan, self.draws, layout)(
            self.state, self.streams, *given, shares, self.summed, *sizes
        )
        self.t += steps

    def _read(self, rows: Sequence[int]) -> np.ndarray:
        """Of shape (row, lane)."""
        return self.state[:, rows].swapaxes(0, 1).reshape(len(rows), self.tiles * self.width)[:, : self.lanes]

    @property
    def position(self) -> np.ndarray:
        return self.by_run(self._read(self.rows.position))

    def totals(self, plan: Plan[Instance]) -> Totals:
        """The kernel measures f as a step begins, so it has not seen the last point."""
        if self.lanes > self.runs:
            *sums, top = self.summed.swapaxes(0, 1).reshape(TOTALS + 1, -1)[:TOTALS, : self.runs]
        else:
            *sums, top = self._read(self.rows.totals)
        last = values(plan.problem, plan.theta(self.by_run(self._read(self.rows.z or self.rows.position))))
        state = self._read([row for rows in self.rows.state for row in rows]).reshape(-1, self.runs)
        return Totals._make([*sums, np.maximum(top, last), np.isfinite(state).all(axis=0)])


class NumpyBlock(Streams):
    """For Python callables, on arrays of floats; or with ``plan.bits``, for one run, on mpmath's."""

    @staticmethod
    def size(plan: Plan[Instance]) -> int:
        return 1 if plan.bits else max(1, 1024 // plan.problem.d)

    @property
    def xp(self) -> Backend:
        return _on_arrays(self.bits) if self.bits else ARRAYS

    def __init__(self, plan: Plan[Instance], runs: range) -> None:
        super().__init__(plan.problem, plan.seed, runs)
        instance, self.bits = plan.problem, plan.bits
        if self.bits:
            self.h = {name: self.xp.number(value.fraction()) for name, value in plan.numbers.items()}
            point = np.concatenate([self.xp.number(x) for x in instance.start_point])
            start = point.reshape(instance.terms, -1).T
        else:
            self.h, start = dict(plan.floats), instance.start_terms.repeat(self.runs, axis=1)
        self.numbers = list(map(self.xp.number, instance.objective.numbers))
        self.constants = [list(map(self.xp.number, law.numbers)) for law in instance.noise]
        self.origin, self.theta = start if plan.is_carried else None, list(start)
        state = plan.first_state(self.xp, self.h)
        self.now = [Moved(x, x, state) for x in (start * 0 if plan.is_carried else start)]
        self.memories: Any = np.zeros((len(instance.noise), instance.objective.width, 1))
        with np.errstate(all="ignore"):
            self.gradient = instance.objective.slopes(self.xp, self.numbers, self.theta)
        self.sums = np.zeros((TOP, self.runs))
        self.top = np.full(self.runs, instance.start_value)

    def advance(self, plan: Plan[Instance], steps: int) -> None:
        with np.errstate(all="ignore"):
            for _ in range(steps):
                try:
                    self._step(plan)
                except ZeroDivisionError:  # in mpmath, where floats would go on with an infinity
                    self.sums = self.sums + np.nan
                self.t += 1

    def _step(self, plan: Plan[Instance]) -> None:
        xp, instance, numbers = self.xp, plan.problem, self.numbers
        if plan.algorithm.schedule and plan.algorithm.schedule.factors:
            self.h["run.factor"] = xp.number(float(plan.factors[self.t]))
        t, squared = xp.number(self.t), self._sum_terms(squared_norm(self.gradient))
        terms = np.array([squared, xp.sqrt(squared)])
        self.sums = self.sums + np.concatenate([terms, plan.factor(xp, self.h, t) * terms])
        drawn = list(self.variates(instance))
        g, self.memories = query(xp, instance, self.constants, self.gradient, self.t, drawn, self.memories)
        if plan.algorithm.clip is not None:
            factor = clipping_factor(xp, self.h["run.clip"], xp.sqrt(self._sum_terms(squared_norm(g))))
            g = [np.tile(factor, instance.terms) * x for x in g]
        self.now = [plan.update(xp, self.h, t, *x) for x in zip(self.now, self.theta, g, strict=True)]
        self.theta, z = self._placed([x.position for x in self.now]), self._placed([x.z for x in self.now])
        self.gradient = instance.objective.slopes(xp, numbers, self.theta)
        value = self._sum_terms(instance.objective.term(xp, numbers, z))
        self.top = np.maximum(self.top, value.astype(float))

    def _placed(self, point: list[Value]) -> list[Value]:
        if self.origin is None:
            return point
        return [o + self.h["run.unit"] * x for o, x in zip(self.origin, point, strict=True)]

    def _sum_terms(self, shares: Value) -> np.ndarray:
        return np.broadcast_to(shares, self.lanes).reshape(-1, self.runs).sum(axis=0)

    def by_run(self, rows: Any) -> np.ndarray:
        return super().by_run(np.array([np.broadcast_to(row, self.lanes) for row in rows], dtype=float))

    @property
    def position(self) -> np.ndarray:
        return self.by_run([x.position for x in self.now])

    def totals(self, plan: Plan[Instance]) -> Totals:
        state = self.by_run([value for x in self.now for value in x.state.values()])
        return Totals._make([*self.sums.astype(float), self.top, np.isfinite(state).all(axis=1)])


@cache
def _context(bits: int) -> Any:
    """A context of its own, so that neither the user's precision nor another thread's is touched."""
    context = mpmath.mp.clone()
    context.prec = bits
    copyreg.pickle(context.mpf, lambda x: (_unpickled, (bits, x._mpf_)))
    return context


def _unpickled(bits: int, parts: tuple[int, ...]) -> Any:
    return _context(bits).make_mpf(parts)


@cache
def _on_arrays(bits: int) -> Backend:
    scalar = mpmath_backend(_context(bits))
    functions = {name: np.vectorize(function, [object]) for name, function in vars(scalar).items()}
    return SimpleNamespace(
        **functions | {"where": np.where, "number": lambda x: np.array([scalar.number(x)])}
    )
