"""Algorithm 1 on a data model with real minibatches, compiled, with one run in each vector lane.

The statistics need the full gradient at theta_t and the full objective at z_t, so every step passes
over all rows. The batch's gradient then reuses that pass's slopes.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from adambounds.problems.models.losses import FLOATS, LOSSES
from adambounds.problems.models.model import Model
from adambounds.simulation.adam import Adam
from adambounds.simulation.batches import LANES, Sampler
from adambounds.simulation.compiler.elementary import fma, vectors
from adambounds.simulation.compiler.simd import Code, Compiled, Lanes, Memory, Variable, aligned
from adambounds.theory.algorithm import auxiliary, update

_ROWS = 8  # rows that share each load of theta
_TILE = 64  # rows that stay in the fastest cache between the two products
_INTERLEAVED = 4  # rows whose losses are in flight at once
_POSITION, _M, _V, _ORIGIN, _THETA, _Z, _FULL, _BATCH, _FIELDS = range(9)  # vectors kept per coordinate
_NORM, _SQUARED, _TOP, _TOTALS = range(4)  # and per run
_NUMBERS = ("alpha", "beta1", "weight", "eps", "unit", "l2", "per_row", "per_batch")


class MinibatchBlock:
    """Up to ``LANES`` runs in progress."""

    @staticmethod
    def size(problem: Model) -> int:
        return LANES

    def __init__(self, problem: Model, adam: Adam, seed: int, runs: range) -> None:
        self.model, self.runs, self.sampler = problem, len(runs), Sampler(problem, seed, runs.start)
        sizes = problem.l2, 1 / problem.design.n, 1 / problem.batch
        self.numbers = np.array([adam.alpha, adam.beta1, adam.weight, adam.eps, adam.unit, *sizes])
        self.state, self.totals = aligned((problem.d, _FIELDS, LANES)), np.zeros((_TOTALS, LANES))
        self.rows = aligned((3, problem.design.n, LANES))  # each row's slope, last prediction and target
        self.rows[1:] = np.array([problem.X @ problem.start, problem.y])[:, :, None]
        first = np.zeros((problem.d, _FIELDS))
        first[:, _ORIGIN], first[:, _POSITION] = adam.frame(problem.start)
        first[:, _THETA] = first[:, _Z] = problem.start
        first[:, _V] = adam.v_init
        self.state[:], self.totals[_TOP] = first[:, :, None], -np.inf
        self.has_started = False

    def advance(self, steps: int) -> None:
        model = self.model
        kernel = _kernel(model.kind, model.d)
        while steps:
            drawn = self.sampler.draw(steps)
            arrays = model.X, self.numbers, self.state, self.totals, *self.rows, drawn
            kernel(*arrays, model.design.n, model.batch, 0 if self.has_started else -1, len(drawn))
            self.has_started, steps = True, steps - len(drawn)

    @property
    def position(self) -> np.ndarray:
        return self.state[:, _POSITION, : self.runs].T.copy()

    @property
    def squared_gradients(self) -> np.ndarray:
        overflowed = np.isinf(self.state[:, _V]).any(axis=0)  # such a run stands still, and must not count
        return np.where(overflowed, np.nan, self.totals[_SQUARED])[: self.runs]

    @property
    def max_value(self) -> np.ndarray:
        offset = self.model.loss.offset
        return self.totals[_TOP, : self.runs] + (offset(FLOATS, self.model.y).mean() if offset else 0)


@lru_cache(maxsize=32)
def _kernel(kind: str, d: int) -> Compiled:
    return Compiled(lambda *given: _Steps(kind, d, *given).trace(), "fffffffwiiii", LANES)


def _functions(xp: Any) -> SimpleNamespace:
    def softplus(t: Lanes) -> Lanes:
        return xp.maximum(xp.number(0), t) + xp.log_normal(1 + xp.exp(-xp.abs(t)))

    return SimpleNamespace(exp=xp.exp, softplus=softplus, sigmoid=lambda t: 1 / (1 + xp.exp(-t)))


class _Steps:
    """Traces the steps from ``first`` to ``last``. Step -1 only observes the starting point."""

    def __init__(self, kind: str, d: int, code: Code, X: Memory, given: Memory, *rest: Any) -> None:
        self.loss, self.d, self.code, self.X, self.numbers = LOSSES[kind], d, code, X, given
        self.state, self.totals, self.slopes, self.predictions, self.targets, self.drawn = rest[:6]
        self.n, self.batch, self.first, self.last = rest[6:]
        self.xp = vectors(code, LANES)
        self.given = SimpleNamespace(**{name: given.broadcast(i) for i, name in enumerate(_NUMBERS)})

    def trace(self) -> None:
        with self.code.loop(self.first, self.last) as step:
            with self.code.loop(step >> 63, 1):  # once, unless the step is negative
                self.sample(self.drawn.at(step * self.batch * LANES))
                self.move()
            self.observe()

    def coordinate(self, j: Lanes | int) -> Memory:
        return self.state.at(j * (_FIELDS * LANES))

    def sample(self, drawn: Memory) -> None:
        """Sum slope * row over each run's batch. Here a vector spans coordinates, not runs."""
        width = min(LANES, self.d)
        last = self.code.index(self.d - width)  # the last vector overlaps the one before, to stay in the row
        with self.code.loop(0, self.d, width) as j:
            self.sample_columns(drawn, self.code.where(j < last, j, last), width)

    def sample_columns(self, drawn: Memory, j: Lanes, width: int) -> None:
        code = self.code
        sums = [Variable(code.floats(0, width)) for _ in range(LANES)]
        with code.loop(0, self.batch) as k:
            for lane, total in enumerate(sums):
                row = Lanes(code, code.load(drawn.at(k * LANES + lane).pointer))
                slope = self.slopes.at(row * LANES + lane, width).broadcast(0)
                total.set(fma(slope, self.X.at(row * self.d + j, width)[0], total.get()))
        for lane, total in enumerate(sums):
            for i in range(width):
                entry = code.extract_element(total.get().value, code.index(i).value)
                code.store(entry, self.coordinate(j + i).at(_BATCH * LANES + lane).pointer)

    def move(self) -> None:
        given = self.given
        self.totals[_SQUARED * LANES] += self.totals[_NORM * LANES]
        with self.code.loop(0, self.d) as j:
            cells = self.coordinate(j)
            position, m, v, origin, theta, _, _, summed = (cells[field * LANES] for field in range(_FIELDS))
            g = summed * given.per_batch + given.l2 * theta
            settings = given.alpha, given.beta1, given.weight, given.eps
            position, m, v, lam = update(position, m, v, g, *settings, self.xp.sqrt)
            theta, z = (
                origin + given.unit * x for x in (position, auxiliary(position, lam * m, given.beta1))
            )
            for field, value in {_POSITION: position, _M: m, _V: v, _THETA: theta, _Z: z}.items():
                cells[field * LANES] = value

    def observe(self) -> None:
        code, given, zero = self.code, self.given, self.xp.number(0)
        losses, norm, ridge = Variable(zero), Variable(zero), Variable(zero)
        with code.loop(0, self.n, _TILE) as first:
            last = code.where(self.n < first + _TILE, self.n, first + _TILE)
            self.in_groups(first, last, _ROWS, self.predict)
            self.in_groups(first, last, _INTERLEAVED, partial(self.apply_loss, losses))
            self.in_groups(first, last, _ROWS, self.add_gradient)
        with code.loop(0, self.d) as j:
            cells = self.coordinate(j)
            gradient, z = (
                cells[_FULL * LANES] * given.per_row + given.l2 * cells[_THETA * LANES],
                cells[_Z * LANES],
            )
            norm.set(fma(gradient, gradient, norm.get()))
            ridge.set(fma(z, z, ridge.get()))
            cells[_FULL * LANES] = zero
        value = losses.get() * given.per_row + given.l2 * ridge.get() * 0.5
        self.totals[_NORM * LANES] = norm.get()
        self.totals[_TOP * LANES] = self.xp.maximum(self.totals[_TOP * LANES], value)

    def in_groups(self, first: Lanes, last: Lanes, size: int, action: Callable[[Lanes, int], None]) -> None:
        """Trace ``action(row, count)`` for whole groups of rows, and then for those left over."""
        with self.code.loop(first, last & -size, size) as row:
            action(row, size)
        with self.code.loop(last & -size, last) as row:
            action(row, 1)

    def feature(self, row: Lanes, j: Lanes) -> Lanes:
        return self.X.at(row * self.d + j).broadcast(0)

    def predict(self, first: Lanes, count: int) -> None:
        """Put x·theta where the rows' slopes will go."""
        sums = [Variable(self.xp.number(0)) for _ in range(count)]
        with self.code.loop(0, self.d) as j:
            theta = self.coordinate(j)[_THETA * LANES]
            for i, total in enumerate(sums):
                total.set(fma(self.feature(first + i, j), theta, total.get()))
        for i, total in enumerate(sums):
            self.slopes[(first + i) * LANES] = total.get()

    def apply_loss(self, losses: Variable, first: Lanes, count: int) -> None:
        """Add the rows' losses at z, and store their slopes at theta."""
        width = count * LANES
        xp, beta1 = _functions(vectors(self.code, width)), self.numbers.at(_NUMBERS.index("beta1"), width)
        slopes, before, y = (
            x.at(first * LANES, width) for x in (self.slopes, self.predictions, self.targets)
        )
        now = slopes[0]
        at_z = auxiliary(now, before[0] - now, beta1.broadcast(0))  # (2) is linear, so it serves predictions
        before[0] = self.loss.value(xp, at_z, y[0])
        losses.set(sum((before.at(i * LANES, LANES)[0] for i in range(count)), losses.get()))
        before[0], slopes[0] = now, self.loss.slope(xp, now, y[0])

    def add_gradient(self, first: Lanes, count: int) -> None:
        slopes = [self.slopes[(first + i) * LANES] for i in range(count)]
        with self.code.loop(0, self.d) as j:
            total = self.coordinate(j)[_FULL * LANES]
            for i, slope in enumerate(slopes):
                total = fma(self.feature(first + i, j), slope, total)
            self.coordinate(j)[_FULL * LANES] = total
