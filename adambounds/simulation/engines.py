"""Three ways to advance runs of an ``Instance``: compiled, in numpy, and in high precision.

All take the same step, and get the same variates from the same compiled generator.
"""

from __future__ import annotations

import copyreg
from collections.abc import Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any

import mpmath
import numpy as np

from adambounds.problems.backends import FLOATS, Backend, multiprecision, to_float
from adambounds.problems.instance import Instance
from adambounds.simulation.adam import Adam
from adambounds.simulation.compiler.simd import aligned
from adambounds.simulation.compiler.streams import seed_streams
from adambounds.simulation.kernel import CHUNK, VECTOR, Rows, advancing_kernel, drawing_kernel, tile_width
from adambounds.simulation.step import Numbers, State, move, observe, squared_norm


class _Tiles:
    """The state of some runs, in the layout of the kernels."""

    def __init__(self, instance: Instance, adam: Adam, seed: int, runs: range) -> None:
        self.instance, self.adam, self.runs, self.t = instance, adam, len(runs), 1
        self.rows, coordinates = Rows(instance), instance.objective.width
        self.lanes = instance.terms * self.runs
        self.width = tile_width(instance, self.lanes)
        self.tiles = -(-self.lanes // self.width)

        floats = [adam.alpha, adam.beta1, adam.weight, adam.eps, adam.unit]
        self.numbers = Numbers.of(instance, floats, to_float)
        self.flat_numbers = np.concatenate([floats, self.numbers.objective, *self.numbers.laws])

        words = seed_streams(seed, runs, instance.d).reshape(4, -1, coordinates, self.runs)
        self.streams = aligned((self.tiles, 4 * coordinates, self.width), np.uint64)
        self.streams[:] = self._tiled(words.swapaxes(1, 2).reshape(4 * coordinates, self.lanes))
        self.state = aligned((self.tiles, self.rows.count, self.width))
        self.state[:] = 0
        first = *adam.frame(instance.start_terms), instance.start_slopes
        for rows, by_term in zip(
            (self.rows.origin, self.rows.position, self.rows.gradient), first, strict=True
        ):
            self.state[:, rows] = self._tiled(by_term.repeat(self.runs, axis=1))
        self.state[:, self.rows.v] = adam.v_init
        self.state[:, self.rows.top] = -np.inf

    def _tiled(self, rows: np.ndarray) -> np.ndarray:
        """From (row, lane) to (tile, row, width). Spare lanes repeat the last."""
        lane = np.minimum(np.arange(self.tiles * self.width), self.lanes - 1)
        padded = rows if len(lane) == self.lanes else rows[:, lane]
        return padded.reshape(len(rows), self.tiles, self.width).swapaxes(0, 1)

    def read(self, rows: Sequence[int]) -> np.ndarray:
        """Of shape (row, lane)."""
        return self.state[:, rows].swapaxes(0, 1).reshape(len(rows), self.tiles * self.width)[:, : self.lanes]

    def by_run(self, rows: Any) -> np.ndarray:
        """From (row, lane) to (run, term and row)."""
        by_term = np.reshape(rows, (len(rows), -1, self.runs))
        return np.ascontiguousarray(by_term.transpose(2, 1, 0)).reshape(self.runs, -1)

    def variates(self) -> np.ndarray:
        """Those of step ``t``, of shape (law, coordinate, lane). Call it once for each step."""
        if (self.t - 1) % CHUNK == 0:
            shape = CHUNK, len(self.instance.noise), self.instance.objective.width
            drawn = aligned((self.tiles, *shape, self.width))
            drawing_kernel(self.instance, self.width)(self.streams, self.flat_numbers, drawn, self.tiles)
            self.drawn = np.moveaxis(drawn, 0, 3).reshape(*shape, self.tiles * self.width)[..., : self.lanes]
        return self.drawn[(self.t - 1) % CHUNK]


class CompiledBlock(_Tiles):
    @staticmethod
    def size(instance: Instance) -> int:
        lanes = 8192 if instance.terms == 1 else 2048  # several terms need a buffer, which must stay in cache
        return max(lanes // instance.d // VECTOR * VECTOR, VECTOR if instance.d <= 2**14 else 1)

    def __init__(self, instance: Instance, adam: Adam, seed: int, runs: range) -> None:
        super().__init__(instance, adam, seed, runs)
        self.top = np.full(self.runs + VECTOR, instance.start_value)

    def advance(self, steps: int) -> None:
        kernel, terms = advancing_kernel(self.instance, self.adam, self.width), self.instance.terms
        values = aligned((min(steps, CHUNK) * self.tiles * self.width * (terms > 1) + VECTOR,))
        drawn = aligned((CHUNK + 1, len(self.rows.spare), self.width))
        values[-VECTOR:] = 0
        arrays = self.state, self.streams, self.flat_numbers, drawn, values, self.top
        kernel(*arrays, self.t, self.t + steps - 1, self.tiles, self.runs, terms)
        self.t += steps

    @property
    def position(self) -> np.ndarray:
        return self.by_run(self.read(self.rows.position))

    @property
    def squared_gradients(self) -> np.ndarray:
        total = self.by_run(self.read([self.rows.squared])).sum(axis=1)
        return _unless_frozen(total, self.by_run(self.read(self.rows.v)))

    @property
    def max_value(self) -> np.ndarray:
        return np.maximum(self.top[: self.runs], self.read([self.rows.top])[0, : self.runs])


def _unless_frozen(squared_gradients: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Once v overflows the iterate stops, with no other sign that the run has failed."""
    return np.where(np.isfinite(v).all(axis=1) | np.isinf(squared_gradients), squared_gradients, np.nan)


class NumpyBlock(_Tiles):
    """For objectives that are Python callables. It steps all its runs at once."""

    xp = FLOATS

    @staticmethod
    def size(instance: Instance) -> int:
        return max(1, 1024 // instance.d)

    def __init__(self, instance: Instance, adam: Adam, seed: int, runs: range) -> None:
        super().__init__(instance, adam, seed, runs)
        memory = np.zeros((len(instance.noise), instance.objective.width, 1))
        self.now = State._make([*map(self.read, (self.rows.position, self.rows.m, self.rows.v)), memory])
        self.gradient: Any = self.read(self.rows.gradient)
        self.origin: Any = self.read(self.rows.origin) if adam.is_carried else None
        self.squared, self.max_value = np.zeros(self.lanes), np.full(self.runs, instance.start_value)

    def advance(self, steps: int) -> None:
        given = self.xp, self.instance, self.numbers
        with np.errstate(all="ignore"):
            for _ in range(steps):
                self.squared = self.squared + squared_norm(self.gradient)
                self.now, z = move(*given, self.now, self.gradient, self.t, list(self.variates()))
                self.gradient, value = observe(*given, self.now.position, z, self.origin)
                self.max_value = np.maximum(self.max_value, self.by_run([value]).sum(axis=1))
                self.t += 1

    def by_run(self, rows: Any) -> np.ndarray:
        return super().by_run(np.array([np.broadcast_to(row, self.lanes) for row in rows], dtype=float))

    @property
    def position(self) -> np.ndarray:
        return self.by_run(self.now.position)

    @property
    def squared_gradients(self) -> np.ndarray:
        return _unless_frozen(self.by_run([self.squared]).sum(axis=1), self.by_run(self.now.v))


class PreciseBlock(NumpyBlock):
    """One run on arrays of mpmath numbers: all but the drawing of variates is done to ``adam.bits`` bits."""

    @staticmethod
    def size(instance: Instance) -> int:
        return 1

    @property
    def xp(self) -> Backend:
        return _on_arrays(self.adam.bits)

    def __init__(self, instance: Instance, adam: Adam, seed: int, runs: range) -> None:
        super().__init__(instance, adam, seed, runs)
        xp, exact = self.xp, {name: self.xp.number(value.fraction()) for name, value in adam.exact.items()}
        start: Any = (
            np.concatenate([xp.number(x) for x in instance.start_point]).reshape(instance.terms, -1).T
        )
        T, unit = xp.number(adam.T), exact["alpha_bar"] if adam.is_carried else 1
        constants = exact["alpha_bar"] / unit / xp.sqrt(T), exact["beta1"], 1 / T, exact["eps"], unit
        self.numbers = Numbers.of(instance, constants, xp.number)
        self.origin, zeros = start if adam.is_carried else None, start * 0
        self.now = self.now._replace(position=zeros if adam.is_carried else start, v=zeros + exact["v_init"])
        self.gradient = instance.objective.gradient(start, xp)

    def advance(self, steps: int) -> None:
        try:
            super().advance(steps)
        except ZeroDivisionError:  # where floats would go on with an infinity
            self.squared = self.squared + np.nan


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
    scalar = multiprecision(_context(bits))
    functions = {name: np.vectorize(function, [object]) for name, function in vars(scalar).items()}
    return SimpleNamespace(
        **functions | {"where": np.where, "number": lambda x: np.array([scalar.number(x)])}
    )
