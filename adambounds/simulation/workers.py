"""Sharing runs between workers.

Work goes out in turns of a fraction of a second, and an unfinished block comes back as the result.
So progress and Ctrl-C behave alike in this thread, in a pool and on a cluster.
"""

from __future__ import annotations

import time
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np

from adambounds.simulation.adam import Adam
from adambounds.simulation.blocks import Block, Problem

TURN = 0.2  # seconds


class Outcome(NamedTuple):
    """One value for each run."""

    squared_gradients: np.ndarray
    max_value: np.ndarray
    distance: np.ndarray  # from the first position to the last


@dataclass
class Job:
    """A block of runs. Of the first ``keep``, it notes the positions at ``times`` in ``path``."""

    kind: type[Block]
    problem: Problem
    adam: Adam
    seed: int
    runs: range
    keep: int
    times: np.ndarray
    t: int = 1
    stride: int = 1
    gained: int = 0  # steps times runs, in the last turn
    block: Block | None = None
    path: list[np.ndarray] = field(default_factory=list)
    outcome: Outcome | None = None


def take_turn(job: Job) -> Job:
    deadline, before = time.perf_counter() + TURN, job.t
    block = job.block = job.block or job.kind(job.problem, job.adam, job.seed, job.runs)
    times = job.times if job.keep else job.times[:0]
    while True:
        if len(job.path) < len(times) and times[len(job.path)] == job.t:
            job.path.append(np.array(block.position[: job.keep]))
        begun = time.perf_counter()
        if job.t == job.adam.T or (begun > deadline and job.t > before):
            break
        stop = int(times[len(job.path)]) if len(job.path) < len(times) else job.adam.T
        steps = min(job.stride, stop - job.t)
        block.advance(steps)
        job.t += steps
        affordable = steps * TURN / 4 / max(time.perf_counter() - begun, 1e-6)
        job.stride = max(1, min(32 * steps, int(affordable)))
    job.gained = (job.t - before) * len(job.runs)
    if job.t == job.adam.T:
        with np.errstate(all="ignore"):
            moved = block.position - job.adam.frame(job.problem.start_floats)[1]
            distance = np.hypot.reduce(np.ascontiguousarray(moved), axis=1, initial=0.0)
        job.outcome, job.block = Outcome(block.squared_gradients, block.max_value, distance), None
    return job


def split(runs: int, best: int, workers: int) -> Iterator[range]:
    """Blocks of at most ``best`` runs, as many as keep every worker busy to the end."""
    blocks = workers * -(-runs // (workers * best))
    size = -(-runs // blocks)
    size = min(best, size + -size % 8 if size > 8 else size)
    return (range(first, min(first + size, runs)) for first in range(0, runs, size))


def turns(jobs: Iterable[Job], workers: int, executor: Executor | None) -> Generator[Job, None, None]:
    """Yield each job after each of its turns. Closing the iterator abandons the rest."""
    if executor is not None:
        yield from _turns_on(executor, iter(jobs), 2 * workers)
    elif workers > 1:
        with ThreadPoolExecutor(workers) as pool:
            yield from _turns_on(pool, iter(jobs), 2 * workers)
    else:
        for job in jobs:
            while job.outcome is None:
                yield take_turn(job)


def _turns_on(executor: Executor, jobs: Iterator[Job], at_once: int) -> Iterator[Job]:
    pending: set[Future[Job]] = set()
    try:
        while True:
            pending.update(executor.submit(take_turn, job) for job in islice(jobs, at_once - len(pending)))
            if not pending:
                return
            for future in wait(pending, TURN, FIRST_COMPLETED).done:
                pending.remove(future)
                yield (job := future.result())
                if job.outcome is None:
                    pending.add(executor.submit(take_turn, job))
    finally:
        for future in pending:
            future.cancel()
