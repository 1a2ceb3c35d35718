"""Runs of Algorithm 1 on a trap, given that its spike comes in time.

Until the spike every answer is 0: the iterate rests and v only decays. So a run draws the time of the
spike from its conditional law and starts there. The k coordinates move as one.
"""

from __future__ import annotations

import math
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import exact
from adambounds.arithmetic.rounding import round_down
from adambounds.document import Progress
from adambounds.simulation.elementary import vectors
from adambounds.simulation.simd import Code, Compiled, Lanes, Memory, Variable, aligned
from adambounds.simulation.streams import seed_streams, xoshiro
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
    steps: int  # in all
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


class _Numbers(NamedTuple):
    alpha: Any
    beta1: Any
    weight: Any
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


def event_probability(trap: Trap, T: int) -> float:
    """The probability of a spike in T - 1 queries, rounded down."""
    if trap.chance == 1:
        return 1.0
    with precision(128):
        return float(round_down(-((T - 1) * arb.log1p(-exact(trap.chance).ball())).expm1(), 12))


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

    With a ``limit``, runs stop that many steps after the spike, or once they have little more to add.
    ``stratified`` spaces the spikes evenly: better for comparing traps, but no longer a random sample.
    """
    times, signs = np.random.default_rng(seed).random((2, runs))
    times = (np.arange(runs) + 0.5) / runs if stratified else np.sort(times)
    rate = math.log1p(-trap.chance) if trap.chance < 1 else -math.inf
    waits = np.minimum(np.log1p(times * math.expm1(rate * (x.T - 1))) // rate, x.T - 2) * (rate > -math.inf)

    numbers, has_powers = _numbers(trap, x, alpha_bar)
    table = _table(trap)
    kernel, (h, f) = _kernel(has_powers), table[table[:, 0] == 0][0, 1:3]
    decayed = x.v_init * np.exp(waits * math.log1p(-1 / x.T))
    first = _State(0, 0, decayed, signs * trap.chance, x.T - 1 - waits, f, waits * h * h, f)
    states, streams = np.array(np.broadcast_arrays(*first)), seed_streams(seed, range(runs), 1)[:, 0]

    tile, steps, is_cut = aligned((len(first), TILE)), 0, False
    now = _State(*tile)
    for lanes in (slice(i, i + TILE) for i in range(0, runs, TILE)):
        tile[:], words, taken = states[:, lanes], streams[:, lanes].copy(), 0
        while (count := int(min(now.left.max(), _SLICE))) > 0:
            before = now.squares.copy()
            kernel(tile, words, numbers, table, table.size, count)
            taken += count
            if limit is not None and _is_spent(now, now.squares - before):
                break
            if limit is not None and taken >= limit:
                is_cut |= bool(now.left.max() > 0)
                break
        states[:, lanes], steps = tile, steps + taken * TILE
        if progress:
            progress(lanes.stop, runs)
    end = _State(*states)
    return Sample(end.squares * (trap.copies / x.T), end.top * trap.copies, steps, is_cut)


def _is_spent(now: _State, gain: np.ndarray) -> bool:
    """Whether the runs still going are near the bottom, and would add little at their present rate."""
    left = np.maximum(now.left, 0)
    is_low = (left == 0) | (now.value <= 0.1 * now.top)
    return bool(is_low.all() and gain @ left <= _NEGLIGIBLE * _SLICE * now.squares.sum())


def _table(trap: Trap) -> np.ndarray:
    """For each knot: x, phi', phi, and the curvature to its right."""
    x, h = np.transpose(trap.knots)
    return np.column_stack([x, h, heights(trap.knots), [*(np.diff(h) / np.diff(x)), 0]])


def _numbers(trap: Trap, x: Any, alpha_bar: float) -> tuple[np.ndarray, bool]:
    """The kernel's numbers, and whether the variance needs general powers."""
    k, q = trap.copies, trap.uphill
    A, B = x.A * bool(x.rho1), x.B * bool(x.rho2)
    C = x.C + (x.A - A) + (x.B - B)
    positive = (trap.chance + (trap.start_slope and trap.start_slope / trap.spike)) / 2
    adam = alpha_bar / math.sqrt(x.T), x.beta1, 1 / x.T, x.eps
    oracle = trap.spike, trap.chance, positive, q, -math.sqrt((1 - q) / q), math.sqrt(q / (1 - q))
    numbers = _Numbers(*adam, *oracle, k, A / k, B / k, C / k, x.rho1, x.rho2 / 2)
    return np.array(numbers), bool(A or (B and x.rho2 != 2))


@cache
def _kernel(has_powers: bool) -> Compiled:
    return Compiled(partial(_trace, has_powers), "fwffii", TILE)


def _trace(
    has_powers: bool, code: Code, tile: Memory, words: Memory, given: Memory, table: Memory, *counts: Lanes
) -> None:
    (size, steps), xp = counts, vectors(code, TILE)
    n = _Numbers._make(map(given.broadcast, range(len(_Numbers._fields))))
    rows = range(0, len(_State._fields) * TILE, TILE)

    def phi(point: Lanes) -> tuple[Lanes, Lanes]:
        """The value and the slope."""
        piece = [Variable(part) for part in (*map(table.broadcast, range(3)), xp.number(0))]
        with code.loop(0, size, len(piece)) as row:
            numbers = [table.at(row).broadcast(j) for j in range(len(piece))]
            for part, number in zip(piece, numbers, strict=True):
                part.set(xp.where(point >= numbers[0], number, part.get()))
        knot, h, f, curvature = (part.get() for part in piece)
        slope = h + curvature * (point - knot)
        return f + (point - knot) * (h + slope) / 2, slope

    def power(base: Lanes, exponent: Lanes) -> Lanes:
        return xp.where(base > 0, xp.exp(exponent * xp.log(base)), 0)

    def answer(theta: Lanes, f: Lanes, h: Lanes, u: Lanes) -> Lanes:
        if has_powers:
            growth = n.A * power(n.copies * f, n.rho1) + n.B * power(n.copies * h * h, n.half_rho2) - h * h
        else:
            growth = (n.B * n.copies - 1) * (h * h)
        deviation = xp.copysign(xp.sqrt(xp.maximum(xp.number(0), growth + n.C)), h)
        noisy = h + deviation * xp.where(u < n.uphill, n.push, n.pull)
        at_start = xp.where(u < n.positive, n.spike, xp.where(u < n.chance, -n.spike, 0))
        return xp.where(xp.abs(theta) <= 0, at_start, noisy)

    with code.loop(0, steps):
        s = _State._make(tile[row] for row in rows)
        f, h = phi(s.theta)
        g = answer(s.theta, f, h, s.variate)
        theta, m, v, lam = update(s.theta, s.m, s.v, g, n.alpha, n.beta1, n.weight, n.eps, xp.sqrt)
        value = phi(auxiliary(theta, lam * m, n.beta1))[0]
        top = xp.maximum(s.top, value)
        word, *stream = xoshiro(*(words[j * TILE] for j in range(4)))
        for j, part in enumerate(stream):
            words[j * TILE] = part
        variate = (word >> 12 | 1023 << 52).reinterpreted() - 1
        squares = xp.where(v < math.inf, s.squares + h * h, math.nan)  # an overflow would freeze the run
        kept = (xp.where(s.left > 0, new, old) for new, old in ((squares, s.squares), (top, s.top)))
        for row, lanes in zip(rows, _State(theta, m, v, variate, s.left - 1, value, *kept), strict=True):
            tile[row] = lanes
