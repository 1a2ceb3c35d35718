"""The random rows of each minibatch: a function of the seed and the run's index alone."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from adambounds.algorithms.base import read_flag
from adambounds.arithmetic.exact import Numeral
from adambounds.arithmetic.reading import integer, read_seed
from adambounds.errors import expect
from adambounds.problems.models.model import Model
from adambounds.simulation.compiler.simd import Code, Memory, compiled
from adambounds.simulation.compiler.streams import next_word, one_to_two, seed_streams

LANES = 8
_DRAWN = 2**13  # rows drawn at a time for each run


class Sampler:
    """The batches of ``LANES`` consecutive runs.

    Without replacement, a batch is the next stretch of a Fisher-Yates shuffle of the rows. The shuffle
    begins anew at each step or, with ``reshuffle``, only once it has used every row.
    """

    def __init__(self, model: Model, seed: int, first_run: int, reshuffle: bool = False) -> None:
        self.n, self.replace, self.steps = model.n, model.replace and not reshuffle, 0
        self.batch = model.batch if self.replace else min(model.batch, self.n)
        self.epoch = -(-self.n // self.batch) if reshuffle else 1  # in steps
        self.streams = np.ascontiguousarray(seed_streams(seed, range(first_run, first_run + LANES), 1))
        self.order = np.arange(1 if self.replace else self.n, dtype=np.int64).repeat(LANES)

    def draw(self, most: int) -> tuple[np.ndarray, np.ndarray]:
        """For at most ``most`` steps: the rows, of shape (step, batch, run), and how many each step uses."""
        count = min(most, -(-_DRAWN // self.batch))
        used = np.arange(self.steps, self.steps + count, dtype=np.int64) % self.epoch * self.batch
        sizes = np.minimum(self.batch, (self.batch if self.replace else self.n) - used)
        drawn = np.empty((count, self.batch, LANES), np.int64)
        kernel = compiled((Sampler, self.replace), partial(_trace, self.replace), "wwwwwiii", LANES)
        kernel(self.streams, self.order, drawn, used, sizes, count, self.batch, self.n)
        self.steps += count
        return drawn, sizes


def batches(
    model: Model, *, seed: Numeral = 0, run: Numeral = 0, reshuffle: bool = False
) -> Iterator[np.ndarray]:
    """The row numbers of each step's batch, without end: the very ones that ``simulate`` gives this run."""
    expect(Model, "model", model)
    first = integer(run, "run", 0, 10**8)
    return _first_lane(Sampler(model, read_seed(seed), first, read_flag(reshuffle, "reshuffle")))


def _first_lane(sampler: Sampler) -> Iterator[np.ndarray]:
    while True:
        for rows, size in zip(*sampler.draw(_DRAWN), strict=True):
            yield rows[:size, 0].copy()


def _trace(replace: bool, code: Code, streams: Memory, order: Memory, drawn: Memory, *rest: Any) -> None:
    used, sizes, steps, batch, n = rest
    with code.loop(0, steps) as step, code.loop(0, sizes.scalar(step)) as k:
        place = used.scalar(step) + k
        uniform = one_to_two(next_word(streams, LANES, scrambled=True)) - 1
        scaled = uniform * code.broadcast((n if replace else n - place).value, LANES)
        rows = drawn.at((step * batch + k) * LANES)
        rows[0] = scaled.whole()
        for lane in range(0 if replace else LANES):
            here, there = (order.at(i * LANES + lane, 1) for i in (place, place + rows.scalar(lane)))
            here[0], there[0] = there[0], here[0]
            rows.at(lane, 1)[0] = here[0]
