"""An optimiser on a data model with real minibatches, compiled, with one run in each vector lane.

The statistics need the full gradient and the full objective, so every step passes over all rows.
The batch's gradient then reuses that pass's slopes. Coordinates are kept output by output.
"""

from functools import partial
from typing import Any

import numpy as np

from adambounds.problems.backends import ARRAYS
from adambounds.problems.models.model import Model
from adambounds.simulation.batches import LANES, Sampler
from adambounds.simulation.blocks import TOP, TOTALS, add_to_sums
from adambounds.simulation.compiler.elementary import fma, vectors
from adambounds.simulation.compiler.recording import CHUNK, Playback
from adambounds.simulation.compiler.simd import Code, Lanes, Memory, Variable, aligned, compiled
from adambounds.simulation.plan import Plan, clipping_factor
from adambounds.simulation.products import Dense, Sparse, in_groups
from adambounds.theory.algorithm import auxiliary

_TILE = 64  # rows that stay in the fastest cache between the two products
_THETA, _FULL, _BATCH, _VECTORS = range(4)  # scratch for each coordinate: the point and two gradients
_LATEST, _RIDGE = TOTALS, TOTALS + 1  # after its totals, a run keeps the latest |grad f|^2 and |z|^2


class MinibatchBlock:
    """Up to ``LANES`` runs in progress. ``state`` holds the position and then the optimiser's state."""

    @staticmethod
    def size(plan: Plan[Model]) -> int:
        return LANES

    def __init__(self, plan: Plan[Model], runs: range) -> None:
        model = plan.problem
        self.runs, self.t = len(runs), 1
        self.sampler = Sampler(model, plan.seed, runs.start, plan.reshuffle)
        self.state = aligned((1 + len(plan.algorithm.state), model.d, LANES))
        self.state[0] = plan.frame(model.start)[1][model.coordinates.ravel(), None]
        for kept, value in zip(self.state[1:], plan.first_state(ARRAYS, plan.floats).values(), strict=True):
            kept[:] = value
        self.places = np.argsort(model.coordinates.ravel())
        self.summed = np.zeros((TOTALS + 2, LANES))
        self.scratch: tuple[np.ndarray, ...] = ()

    def __getstate__(self) -> dict[str, Any]:
        """The scratch arrays are as large as the data, and one pass brings them back."""
        return vars(self) | {"scratch": ()}

    def advance(self, plan: Plan[Model], steps: int) -> None:
        if not self.scratch:
            self._prepare(plan)
        end = self.t + steps
        while self.t < end:
            self._run(plan, *self.sampler.draw(end - self.t))

    def _prepare(self, plan: Plan[Model]) -> None:
        """Make the scratch arrays, and fill them by observing the present point."""
        model, X = plan.problem, plan.problem.X
        entries, *indices = (X, (), ()) if isinstance(X, np.ndarray) else (X.data, X.indices, X.indptr)
        matrix = np.ascontiguousarray(entries, float), *(np.array(part, np.int64) for part in indices)
        origin = plan.frame(model.start)[0][model.coordinates.ravel()]
        by_coordinate, targets = aligned((_VECTORS, model.d, LANES)), aligned((model.n, LANES))
        by_coordinate[:], targets[:] = 0, model.y[:, None]
        theta = by_coordinate[_THETA] = origin[:, None] + plan.floats["run.unit"] * self.state[0]
        by_row = aligned((2 if plan.looks_ahead else 1, model.outputs, model.n, LANES))
        self.scratch = *matrix, targets, origin, np.array([model.l2, 1 / model.n]), by_coordinate, by_row
        top, self.summed[_RIDGE] = self.summed[TOP].copy(), np.square(theta).sum(axis=0)
        self.summed[TOP] = -np.inf
        self._run(plan, *np.empty((2, 0), np.int64))
        if self.t > 1:  # this point has been counted already, and for Algorithm 1 it was z that counted
            self.summed[TOP] = top

    def _run(self, plan: Plan[Model], drawn: np.ndarray, sizes: np.ndarray) -> None:
        model, steps = plan.problem, len(sizes)
        key: Any = model.loss, model.coordinates.shape, isinstance(model.X, np.ndarray), plan.kind
        kernel = compiled(key, lambda *given: _Steps(plan, *given).trace(), "fwwfffffffffwwiiii", LANES)
        arrays = *self.scratch, self.state, self.summed, *plan.arrays, drawn, sizes
        kernel(*arrays, model.n, self.sampler.batch, self.t, steps)
        self.t += steps

    @property
    def position(self) -> np.ndarray:
        return self.state[0, self.places, : self.runs].T

    def totals(self, plan: Plan[Model]) -> np.ndarray:
        top = np.where(
            np.isfinite(self.state).all(axis=(0, 1)), self.summed[TOP] + plan.problem.offset, np.nan
        )
        return np.array([*self.summed[:TOP], top])[:, : self.runs]


class _Steps:
    """Traces ``steps`` steps from t = ``first``. With no steps, it only observes the present point.

    ``by_row`` holds each row's slopes and then, for Algorithm 1, its last predictions.
    """

    def __init__(self, plan: Plan[Model], code: Code, entries: Memory, *rest: Any) -> None:
        self.plan, self.model, self.code, self.xp = plan, plan.problem, code, vectors(code, LANES)
        columns, starts, self.targets, self.origin, given, self.by_coordinate, self.by_row = rest[:7]
        self.state, self.totals, numbers, factors, self.drawn, self.sizes = rest[7:13]
        self.n, self.batch, self.first, self.steps = rest[13:]
        self.update = Playback(plan.recording, numbers, factors)
        self.outputs, self.width = self.model.coordinates.shape
        is_dense = isinstance(self.model.X, np.ndarray)
        self.X = Dense(entries, self.width) if is_dense else Sparse(entries, columns, starts)
        self.l2, self.per_row = given.broadcast(0), given.broadcast(1)

    def trace(self) -> None:
        code = self.code
        with code.loop(code.least(self.steps - 1, 0), self.steps) as step:
            with code.if_then((step >= 0).value):
                with code.if_then((step % CHUNK < 1).value):
                    self.update.fill(self.first + step, code.least(self.steps - step, CHUNK))
                self.move(step % CHUNK, self.sample(step))
            self.observe(step)

    def vector(self, kind: int, output: Lanes | int = 0) -> Memory:
        return self.by_coordinate.at(self.code.index(output * self.width + kind * self.model.d) * LANES)

    def slopes(self, output: Lanes | int) -> Memory:
        return self.by_row.at(self.n * output * LANES)

    def sample(self, step: Lanes) -> Lanes:
        """Work out the stochastic gradient. Returns its norm."""
        code, size = self.code, self.sizes.scalar(step)
        with code.loop(0, self.outputs) as k:
            drawn = self.drawn.at(step * self.batch * LANES)
            self.X.sum_batch(drawn, size, self.slopes(k), self.vector(_BATCH, k))
        g, share = self.vector(_BATCH), 1 / code.broadcast(size.value, LANES)
        squared = Variable(self.xp.number(0))
        with code.loop(0, self.model.d * LANES, LANES) as j:
            g[j] = g[j] * share + self.l2 * self.vector(_THETA)[j]
            squared.set(fma(g[j], g[j], squared.get()))
        return self.xp.sqrt(squared.get())

    def move(self, k: Lanes, norm: Lanes) -> None:
        plan, totals, size = self.plan, self.totals, self.model.d * LANES
        add_to_sums(plan, self.update, k, totals, LANES, self.xp.sqrt(totals[_LATEST * LANES]))
        number = partial(self.update.number, width=LANES)
        factor = 1 if plan.algorithm.clip is None else clipping_factor(self.xp, number("run.clip"), norm)
        theta, g, ridge = self.vector(_THETA), self.vector(_BATCH), Variable(self.xp.number(0))
        with self.code.loop(0, self.model.d) as coordinate:
            j = coordinate * LANES
            cells = [self.state.at(j + i * size) for i in range(1 + len(plan.algorithm.state))]
            inputs = cells[0][0], theta[j], factor * g[j], *(cell[0] for cell in cells[1:])
            kept = self.update.begin(k, inputs)
            position, z = self.update.finish(k, cells[0][0], theta[j], *kept)
            for cell, value in zip(cells, (position, *kept), strict=False):
                cell[0] = value
            if plan.is_carried:
                origin, unit = self.origin.broadcast(coordinate), number("run.unit")
                position, z = origin + unit * position, origin + unit * z
            theta[j], g[j] = position, self.xp.number(0)
            ridge.set(fma(z, z, ridge.get()))
        totals[_RIDGE * LANES] = ridge.get()

    def observe(self, step: Lanes) -> None:
        code, totals, zero = self.code, self.totals, self.xp.number(0)
        losses, squared = Variable(zero), Variable(zero)
        with code.loop(0, self.n, _TILE) as first:
            last = code.least(self.n, first + _TILE)
            with code.loop(0, self.outputs) as k:  # the predictions go where the slopes will be
                self.X.predict(first, last, self.vector(_THETA, k), self.slopes(k))
            together = 2 if self.outputs < 8 else 1  # rows whose losses are in flight at once
            in_groups(first, last, together, partial(self.apply_loss, step, losses))
            with code.loop(0, self.outputs) as k:
                self.X.add_rows(first, last, self.slopes(k), self.vector(_FULL, k))
        with code.loop(0, self.model.d * LANES, LANES) as j:
            gradient = self.vector(_FULL)[j] * self.per_row + self.l2 * self.vector(_THETA)[j]
            squared.set(fma(gradient, gradient, squared.get()))
            self.vector(_FULL)[j] = zero
        value = losses.get() * self.per_row + self.l2 * totals[_RIDGE * LANES] * 0.5
        totals[_LATEST * LANES] = squared.get()
        totals[TOP * LANES] = self.xp.maximum(totals[TOP * LANES], value)

    def apply_loss(self, step: Lanes, losses: Variable, first: Lanes, count: int) -> None:
        """Add the rows' losses at z, and replace their predictions by their slopes at theta."""
        width, loss = count * LANES, self.model.loss
        xp, y = vectors(self.code, width), self.targets.at(first * LANES, width)[0]
        cells = [self.slopes(k).at(first * LANES, width) for k in range(self.outputs)]
        now = [cell[0] for cell in cells]
        at_z = list(now)
        if self.plan.looks_ahead:  # (2) is linear, so it serves predictions
            for k in range(self.outputs):
                before = self.slopes(self.outputs + k).at(first * LANES, width)
                last_step = xp.where(step < 0, xp.number(0), before[0] - now[k])
                at_z[k], before[0] = auxiliary(now[k], last_step, self.update.number("beta1", width)), now[k]
        value, slopes = loss.value(xp, at_z, y), loss.slope(xp, now, y)
        by_row = (value.shuffled(value, range(i, i + LANES)) for i in range(0, width, LANES))
        losses.set(sum(by_row, losses.get()))
        for cell, slope in zip(cells, slopes, strict=True):
            cell[0] = slope
