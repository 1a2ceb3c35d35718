"""Runs of Algorithm 1 on a trap, given that its spike comes in time.

Until the spike every answer is 0: the iterate rests and v only decays. So a run draws the time of the
spike from its conditional law and starts there.
"""

from __future__ import annotations

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import exact
from adambounds.arithmetic.rounding import round_down
from adambounds.document import Progress
from adambounds.simulation.compiler.simd import Code, Compiled, Lanes, Memory, aligned
from adambounds.simulation.compiler.streams import next_word, one_to_two, seed_streams
from adambounds.simulation.witness.traced import Numbers, TracedTrap, pack
from adambounds.simulation.witness.trap import Trap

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

    With a ``limit``, runs stop that many steps after the spike (fewer on a costly trap), or once they
    have little more to add.
    ``stratified`` spaces the spikes evenly: better for comparing traps, but no longer a random sample.
    """
    times, signs = np.random.default_rng(seed).random((2, runs))
    times = (np.arange(runs) + 0.5) / runs if stratified else np.sort(times)
    rate = math.log1p(-trap.chance) if trap.chance < 1 else -math.inf
    waits = np.minimum(np.log1p(times * math.expm1(rate * (x.T - 1))) // rate, x.T - 2)
    if trap.chance == 1:
        waits = np.zeros(runs)

    numbers, table, has_powers = pack(trap, x, alpha_bar)
    kernel, (h, f) = _kernel(has_powers), table[table[:, 0] == 0][0, 1:3]
    decayed = x.v_init * np.exp(waits * math.log1p(-Numbers(*numbers).kappa))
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
