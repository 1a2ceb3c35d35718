"""The random rows of each minibatch: a function of the seed and the run's index alone."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
from llvmlite import ir

from adambounds.arithmetic.exact import Numeral, integer, read_seed
from adambounds.problems.models.model import Model
from adambounds.simulation.compiler.simd import WORD, Code, Compiled, Lanes, Memory, Variable
from adambounds.simulation.compiler.streams import one_to_two, seed_streams, xoshiro

LANES = 8
_DRAWN = 2**13  # rows drawn at a time for each run


class Sampler:
    """The batches of ``LANES`` consecutive runs."""

    def __init__(self, model: Model, seed: int, first_run: int) -> None:
        self.n, self.batch, self.replace = model.design.n, model.batch, model.replace
        self.streams = np.ascontiguousarray(seed_streams(seed, range(first_run, first_run + LANES), 1))
        self.order = np.arange(1 if self.replace else self.n, dtype=np.int64).repeat(LANES)

    def draw(self, most: int) -> np.ndarray:
        """The rows for the next few steps, at most ``most`` of them, of shape (step, batch, run)."""
        drawn = np.empty((min(most, -(-_DRAWN // self.batch)), self.batch, LANES), np.int64)
        _kernel(self.replace)(self.streams, self.order, drawn, len(drawn), self.batch, self.n)
        return drawn


def batches(model: Model, *, seed: Numeral = 0, run: Numeral = 0) -> Iterator[np.ndarray]:
    """The row numbers of each step's batch, without end: the very ones that ``simulate`` gives this run."""
    sampler = Sampler(model, read_seed(seed), integer(run, "run", 0, 10**8))
    while True:
        yield from sampler.draw(_DRAWN)[:, :, 0].copy()


@cache
def _kernel(replace: bool) -> Compiled:
    return Compiled(partial(_trace, replace), "wwwiii", LANES)


def _trace(
    replace: bool,
    code: Code,
    streams: Memory,
    order: Memory,
    drawn: Memory,
    steps: Lanes,
    batch: Lanes,
    n: Lanes,
) -> None:
    state = [Variable(streams[k * LANES]) for k in range(4)]
    with code.loop(0, steps) as step, code.loop(0, batch) as k:
        word, *advanced = xoshiro(*(part.get() for part in state))
        for part, new in zip(state, advanced, strict=True):
            part.set(new)
        uniform = one_to_two(word) - 1
        scaled = uniform * code.broadcast((n if replace else n - k).value, LANES)
        rows = drawn.at((step * batch + k) * LANES)
        rows[0] = Lanes(code, code.fptosi(scaled.value, ir.VectorType(WORD, LANES)))
        for lane in range(0 if replace else LANES):  # one step of a Fisher-Yates shuffle
            place = Lanes(code, code.load(rows.at(lane).pointer)) + k
            here, there = (order.at(i * LANES + lane, 1) for i in (k, place))
            here[0], there[0] = there[0], here[0]
            rows.at(lane, 1)[0] = here[0]
    for i, part in enumerate(state):
        streams[i * LANES] = part.get()
