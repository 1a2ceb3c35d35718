"""Two ways to advance runs of an ``Instance``: compiled, and in numpy.

Both apply the same update, and get the same variates from the same compiled generator.
"""

import copyreg
from functools import cache
from types import SimpleNamespace
from typing import Any

import mpmath
import numpy as np

from adambounds.arithmetic.backends import Backend, mpmath_backend
from adambounds.problems.backends import ARRAYS, to_float
from adambounds.problems.instance import Instance
from adambounds.problems.piecewise import PiecewiseLinear
from adambounds.simulation.blocks import TOP, TOTALS
from adambounds.simulation.compiler.simd import aligned
from adambounds.simulation.compiler.streams import STATE, seed_streams
from adambounds.simulation.draws import drawing_kernel, streams_shape, tables
from adambounds.simulation.kernel import SUMMED_CHUNK, VECTOR, Layout, Rows, advancing_kernel
from adambounds.simulation.pieces import table_of
from adambounds.simulation.plan import Moved, Plan, Point, clipping_factor, query


class Streams:
    """The random streams of some runs, in the layout of the kernels."""

    def __init__(self, instance: Instance, seed: int, runs: range) -> None:
        self.runs, self.t, self.lanes = len(runs), 1, instance.terms * len(runs)
        coordinates, rows, self.width = streams_shape(instance)
        self.tiles = -(-self.lanes // self.width)
        self.given = np.array([to_float(number) for law in instance.noise for number in law.numbers])

        words = seed_streams(seed, runs, instance.d).reshape(STATE, -1, coordinates, self.runs)
        self.streams = aligned((self.tiles, coordinates, rows, self.width), np.uint64)
        tiled = self._tiled(words.transpose(2, 0, 1, 3).reshape(-1, self.lanes))
        self.streams[:, :, :STATE] = tiled.reshape(self.tiles, coordinates, STATE, self.width)

    def variates(self, instance: Instance) -> np.ndarray:
        """Those of step ``t``, of shape (law, coordinate, lane). Call it once for each step."""
        drawing_kernel(instance)(self.streams, self.given, tables(instance.noise), self.lanes, self.t)
        drawn = self.streams[:, :, STATE : STATE + len(instance.noise)].view(float).transpose(2, 1, 0, 3)
        return drawn.reshape(*drawn.shape[:2], self.tiles * self.width)[..., : self.lanes].copy()

    def _tiled(self, rows: np.ndarray) -> np.ndarray:
        """From (row, lane) to (tile, row, width). Spare lanes repeat the last."""
        padded = rows.take(np.arange(self.tiles * self.width), axis=1, mode="clip")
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
        start = self._tiled(instance.by_term(instance.start_floats).repeat(self.runs, axis=1))
        for kept in filter(None, [rows.origin] if plan.is_carried else [rows.position, rows.z]):
            self.state[:, kept.start : kept.stop] = start
        for kept, value in zip(rows.state, plan.first_state(ARRAYS, plan.floats).values(), strict=True):
            self.state[:, kept.start : kept.stop] = value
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
        given = self.given, tables(instance.noise), self.pieces, *plan.arrays
        sizes = self.t, steps, self.tiles, self.runs, instance.terms, lanes
        advancing_kernel(plan, layout)(self.state, self.streams, *given, shares, self.summed, *sizes)
        self.t += steps

    def _read(self, rows: range) -> np.ndarray:
        """Of shape (row, lane)."""
        by_row = self.state[:, rows.start : rows.stop].swapaxes(0, 1)
        return by_row.reshape(len(rows), self.tiles * self.width)[:, : self.lanes]

    @property
    def position(self) -> np.ndarray:
        return self.by_run(self._read(self.rows.position))

    def totals(self, plan: Plan[Instance]) -> np.ndarray:
        """The kernel measures f as a step begins, so it has not seen the last point."""
        if self.lanes > self.runs:
            *sums, top = self.summed.swapaxes(0, 1).reshape(TOTALS + 1, -1)[:TOTALS, : self.runs]
        else:
            *sums, top = self._read(self.rows.totals)
        last = plan.value_at(self.by_run(self._read(self.rows.z or self.rows.position)))
        kept = self.rows.state
        state = self._read(range(kept[0].start, kept[-1].stop) if kept else range(0)).reshape(-1, self.runs)
        return np.array([*sums, np.where(np.isfinite(state).all(axis=0), np.maximum(top, last), np.nan)])


class NumpyBlock(Streams):
    """For Python callables, on arrays of floats; or with ``plan.bits``, for one run, on mpmath's.

    Points are arrays of shape (coordinate, lane).
    """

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
            start = instance.by_term(np.concatenate([self.xp.number(x) for x in instance.start_point]))
        else:
            self.h = dict(plan.floats)
            start = instance.by_term(instance.start_floats).repeat(self.runs, axis=1)
        self.constants = [list(map(self.xp.number, law.numbers)) for law in instance.noise]
        self.theta: Any = start
        self.origin, position = start, start * 0 if plan.is_carried else start
        self.now = Moved(position, position, plan.first_state(self.xp, self.h))
        self.memories: list[Point] = [[0.0] for _ in instance.noise]
        self.sums, self.top = np.zeros((TOP, self.runs)), np.full(self.runs, instance.start_value)

    def advance(self, plan: Plan[Instance], steps: int) -> None:
        with np.errstate(all="ignore"):
            for _ in range(steps):
                try:
                    self._step(plan)
                except ZeroDivisionError:  # in mpmath, where floats would go on with an infinity
                    self.sums = self.sums + np.nan
                self.t += 1

    def _step(self, plan: Plan[Instance]) -> None:
        xp, instance = self.xp, plan.problem
        if plan.algorithm.schedule and plan.algorithm.schedule.factors:
            self.h["run.factor"] = xp.number(float(plan.factors[self.t]))
        variates = self.variates(instance)[:, None]  # each law answers for all the coordinates at once
        gradient: Any = instance.objective.gradient(self.theta, xp)
        if not isinstance(gradient, np.ndarray):  # a formula's slope may be a constant
            gradient = np.array([np.broadcast_to(slope, self.lanes) for slope in gradient])
        t, squared = xp.number(self.t), self._sum(gradient * gradient)
        terms = np.array([squared, xp.sqrt(squared)])
        self.sums = self.sums + np.concatenate([terms, plan.factor(xp, self.h, t) * terms])
        noise = zip(instance.noise, self.constants, variates, self.memories, strict=True)
        (g,), self.memories = query(xp, noise, [gradient], self.t)
        if plan.algorithm.clip is not None:
            g = g * np.tile(
                clipping_factor(xp, self.h["run.clip"], xp.sqrt(self._sum(g * g))), instance.terms
            )
        self.now = plan.update(xp, self.h, t, self.now, self.theta, g)
        self.theta, z = (self.origin + self.h["run.unit"] * x if plan.is_carried else x for x in self.now[:2])
        value = instance.objective.value(z, xp) + np.zeros(self.lanes)
        self.top = np.maximum(self.top, self._sum(value).astype(float))

    def _sum(self, shares: np.ndarray) -> np.ndarray:
        """For each run. It is taken in order, so that it does not depend on the block."""
        return shares.reshape(-1, self.runs).cumsum(axis=0)[-1]

    @property
    def position(self) -> np.ndarray:
        return self.by_run(self.now.position.astype(float))

    def totals(self, plan: Plan[Instance]) -> np.ndarray:
        state = [np.broadcast_to(x, self.theta.shape) for x in self.now.state.values()]
        is_sound = np.isfinite(np.array(state, float).reshape(-1, self.runs)).all(axis=0)
        return np.array([*self.sums, np.where(is_sound, self.top, np.nan)], float)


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
