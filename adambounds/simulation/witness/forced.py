"""Runs of Algorithm 1 on a trap, given that its spike comes in time.

Until the spike every answer is 0: the iterate rests and v only decays. So a run draws the time of the
spike from its conditional law and starts there. Runs thus differ in their first v and in their length, and
the noise depends on f, so they have a kernel of their own around ``Adam.step``.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from adambounds.arithmetic.rounding import round_down
from adambounds.document import Progress
from adambounds.simulation.compiler.elementary import vectors
from adambounds.simulation.compiler.simd import Code, Compiled, Lanes, Memory, aligned
from adambounds.simulation.compiler.streams import next_word, one_to_two, seed_streams
from adambounds.simulation.pieces import KEPT, piece_table, value_and_slope
from adambounds.simulation.witness.shapes import heights
from adambounds.simulation.witness.trap import Trap
from adambounds.theory.algorithm import auxiliary, update

TILE = 32
_SLICE = 2**13  # steps between looks at whether a tile is spent
_NEGLIGIBLE = 0.03


class Sample(NamedTuple):
    """For each run, S and the largest f(z_t) - f*. Where a run was stopped early, both are lower bounds."""

    stationarity: np.ndarray
    height: np.ndarray
    work: int  # the steps of all runs, weighted by what a step costs on this trap
    is_cut: bool  # whether the limit on steps stopped a run that was still gaining


class _State(NamedTuple):
    theta: Any
    m: Any
    v: Any
    variate: Any  # for the next answer
    left: Any  # steps to go
    value: Any  # phi(z)
    squares: Any
    top: Any


def event_probability(trap: Trap, T: int) -> float:
    """The probability of a spike in T - 1 queries, rounded down by more than the floats can err."""
    if trap.chance == 1:
        return 1.0
    return float(round_down(-math.expm1((T - 1) * math.log1p(-trap.chance)) * (1 - 1e-14), 12))


def forced_runs(
    trap: Trap,
    x: Any,
    alpha_bar: float,
    runs: int,
    seed: int,
    *,
    limit: int | None = None,
    stratified: bool = False,
    progress: Progress | None = None,
) -> Sample:
    """``runs``, a multiple of ``TILE``, in the class and with the settings whose floats are ``x``.

    With a ``limit``, runs stop that many steps after the spike (fewer on a costly trap), or once they
    have little more to add.
    ``stratified`` spaces the spikes evenly: better for comparing traps, but no longer a random sample.
    """
    times, signs = np.random.default_rng(seed).random((2, runs))
    times = (np.arange(runs) + 0.5) / runs if stratified else np.sort(times)
    waits = np.zeros(runs)
    if trap.chance < 1:
        rate = math.log1p(-trap.chance)
        waits = np.minimum(np.log1p(times * math.expm1(rate * (x.T - 1))) // rate, x.T - 2)

    numbers, table, has_powers = pack(trap, x, alpha_bar)
    kernel, (h, f) = _kernel(has_powers), table[table[:, 0] == 0][0, 1:3]
    decayed = x.v_init * np.exp(waits * math.log1p(-1 / x.T))
    first = _State(0, 0, decayed, signs * trap.chance, x.T - 1 - waits, f, waits * h * h, f)
    states, streams = np.array(np.broadcast_arrays(*first)), seed_streams(seed, range(runs), 1)[:, 0]

    cost = (len(trap.knots) + (20 if has_powers else 4)) / 9  # of a step, against one on the simplest traps
    tile, steps, is_cut = aligned((len(first), TILE)), 0, False
    now = _State(*tile)
    for lanes in (slice(i, i + TILE) for i in range(0, runs, TILE)):
        tile[:], words, taken = states[:, lanes], streams[:, lanes].copy(), 0
        while (count := int(min(now.left.max(), _SLICE))) > 0:
            before = now.squares.copy()
            kernel(tile, words, numbers, table, count)
            taken += count
            if limit is not None and _is_spent(now, now.squares - before):
                break
            if limit is not None and taken * max(1, cost / 3) >= limit:
                is_cut |= bool(now.left.max() > 0)
                break
        states[:, lanes], steps = tile, steps + taken * TILE
        if progress:
            progress(lanes.stop, runs)
    end = _State(*states)
    return Sample(end.squares * (trap.copies / x.T), end.top * trap.copies, int(steps * cost), is_cut)


def _is_spent(now: _State, gain: np.ndarray) -> bool:
    """Whether the runs still going are near the bottom, and would add little at their present rate."""
    left = np.maximum(now.left, 0)
    is_low = (left == 0) | (now.value <= 0.1 * now.top)
    return bool(is_low.all() and gain @ left <= _NEGLIGIBLE * _SLICE * now.squares.sum())


class Numbers(NamedTuple):
    alpha: Any
    beta1: Any
    kappa: Any
    eps: Any
    spike: Any
    chance: Any
    positive: Any  # the probability of a positive spike
    uphill: Any
    push: Any  # the two values of the noise, in standard deviations
    pull: Any
    copies: Any
    A: Any  # these three for one coordinate
    B: Any
    C: Any
    rho1: Any
    half_rho2: Any


def pack(trap: Trap, x: Any, alpha_bar: float) -> tuple[np.ndarray, np.ndarray, bool]:
    """The ``Numbers``, the table of pieces, and whether the variance is more than B h^2 + C.

    A piece is measured from its end nearer to 0: the other may be so far out as to cancel.
    """
    k, q = trap.copies, trap.uphill
    A, B = x.A if x.rho1 else 0, x.B if x.rho2 else 0  # a power 0 makes its term a constant
    C = x.C + (x.A - A) + (x.B - B)
    positive = (trap.chance + (trap.spike and trap.start_slope / trap.spike)) / 2
    adam = alpha_bar / math.sqrt(x.T), x.beta1, 1 / x.T, x.eps
    oracle = trap.spike, trap.chance, positive, q, -math.sqrt((1 - q) / q), math.sqrt(q / (1 - q))
    numbers = Numbers(*adam, *oracle, k, A / k, B / k, C / k, x.rho1, x.rho2 / 2)
    knots, h = np.transpose(trap.knots)
    pieces = np.arange(len(knots) + 1)
    starts = np.append(-math.inf, knots)
    inner = np.where(starts < 0, pieces, pieces - 1)
    curvatures = [0, *(np.diff(h) / np.diff(knots)), 0]
    table = np.column_stack([knots[inner], h[inner], heights(trap.knots)[inner], curvatures, starts])
    return np.array(numbers), piece_table(table), bool(A or (B and x.rho2 != 2))


class TracedTrap:
    """One of the k coordinates, which move as one."""

    def __init__(self, numbers: Memory, table: Memory, has_powers: bool) -> None:
        self.table, self.has_powers, self.xp = table, has_powers, vectors(table.code, table.width)
        self.numbers = Numbers._make(map(numbers.broadcast, range(len(Numbers._fields))))

    def phi(self, point: Lanes) -> tuple[Lanes, Lanes]:
        """The value and the slope."""
        return value_and_slope(
            self.table, point.code.scratch(KEPT * point.width, point.width), point.width, point
        )

    def variance(self, f: Lanes, h: Lanes) -> Lanes:
        """The most that Assumption 3.3 allows."""
        xp, n = self.xp, self.numbers

        def power(base: Lanes, exponent: Lanes) -> Lanes:
            return xp.where(base > 0, xp.exp(exponent * xp.log(n.copies * base)), 0)

        if self.has_powers:
            growth = n.A * power(f, n.rho1) + n.B * power(h * h, n.half_rho2) - h * h
        else:
            growth = (n.B * n.copies - 1) * (h * h)
        return xp.maximum(xp.number(0), growth + n.C)

    def answer(self, theta: Lanes, f: Lanes, h: Lanes, uniform: Lanes) -> Lanes:
        xp, n = self.xp, self.numbers
        noise = xp.sqrt(self.variance(f, h)).intrinsic("copysign", h)
        noise *= xp.where(uniform < n.uphill, n.push, n.pull)
        at_start = xp.where(uniform < n.positive, n.spike, xp.where(uniform < n.chance, -n.spike, 0))
        return xp.where((xp.abs(theta) <= 0) & (n.chance < 1), at_start, h + noise)

    def step(self, theta: Lanes, m: Lanes, v: Lanes, g: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
        """The next theta, m and v, and phi at the next z."""
        n = self.numbers
        moved, m, v, _ = update(theta, m, v, g, n.alpha, n.beta1, n.kappa, n.eps, self.xp.sqrt)
        return moved, m, v, self.phi(auxiliary(moved, theta - moved, n.beta1))[0]


@cache
def _kernel(has_powers: bool) -> Compiled:
    def trace(code: Code, tile: Memory, words: Memory, numbers: Memory, table: Memory, steps: Lanes) -> None:
        trap, rows = TracedTrap(numbers, table, has_powers), range(0, len(_State._fields) * TILE, TILE)
        with code.loop(0, steps):
            s = _State._make(tile[row] for row in rows)
            f, h = trap.phi(s.theta)
            theta, m, v, value = trap.step(s.theta, s.m, s.v, trap.answer(s.theta, f, h, s.variate))
            variate = one_to_two(next_word(words, TILE, scrambled=True)) - 1
            squares = code.where(v < math.inf, s.squares + h * h, math.nan)  # an overflow freezes the run
            counted = (squares, s.squares), (trap.xp.maximum(s.top, value), s.top)
            kept = (code.where(s.left > 0, new, old) for new, old in counted)
            for row, lanes in zip(rows, _State(theta, m, v, variate, s.left - 1, value, *kept), strict=True):
                tile[row] = lanes

    return Compiled(trace, "fwffi", TILE)
