"""Sharing runs between workers.

Work goes out in short turns, and an unfinished block comes back as the result.
So progress and Ctrl-C behave alike in this thread, in a pool and on a cluster.
"""

import time
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from adambounds.problems.formulas.objectives import Callables
from adambounds.problems.models.model import Model
from adambounds.simulation.blocks import NORM, SQUARED, TOP, Block
from adambounds.simulation.engines import CompiledBlock, NumpyBlock
from adambounds.simulation.minibatch import MinibatchBlock
from adambounds.simulation.plan import Plan

TURN = 0.2  # seconds
_REMOTE_TURNS = 5  # taken at once on an executor, where a block may have to travel and be set up again


class Outcome(NamedTuple):
    """One value for each run. What an overflow has spoilt is NaN or infinite."""

    stationarity: np.ndarray
    mean_norm: np.ndarray
    weighted_square: np.ndarray
    weighted_norm: np.ndarray
    max_value: np.ndarray
    final_value: np.ndarray
    distance: np.ndarray  # from the first position to the last


@dataclass
class Job:
    """A block of runs. Of the first ``keep``, it notes the positions at ``times`` in ``path``."""

    runs: range
    keep: int
    times: np.ndarray
    t: int = 1
    stride: int = 1  # the steps to take before the next look at the clock
    gained: int = 0  # steps times runs, in the last turn
    block: Block | None = None
    path: list[np.ndarray] = field(default_factory=list)
    outcome: Outcome | None = None


def engine(plan: Plan) -> type[Block]:
    if isinstance(plan.problem, Model):
        return MinibatchBlock
    return NumpyBlock if plan.bits or isinstance(plan.problem.objective, Callables) else CompiledBlock


def take_turn(plan: Plan, job: Job, length: int = 1) -> Job:
    deadline, before = time.perf_counter() + TURN * length, job.t
    if job.block is None:
        job.block = engine(plan)(plan, job.runs)
        if isinstance(job.block, CompiledBlock):
            job.stride = 1 + 2**14 // (len(job.runs) * plan.problem.d)
    block = job.block
    times = job.times if job.keep else job.times[:0]
    while True:
        if len(job.path) < len(times) and times[len(job.path)] == job.t:
            job.path.append(np.array(block.position[: job.keep]))
        begun = time.perf_counter()
        if job.t == plan.T or (begun > deadline and job.t > before):
            break
        stop = int(times[len(job.path)]) if len(job.path) < len(times) else plan.T
        steps = min(job.stride, stop - job.t)
        block.advance(plan, steps)
        job.t += steps
        affordable = steps * TURN / 4 / max(time.perf_counter() - begun, 1e-6)
        job.stride = max(1, min(32 * steps, int(affordable)))
    job.gained = (job.t - before) * len(job.runs)
    if job.t == plan.T:
        job.outcome, job.block = _outcome(plan, block), None
    return job


@np.errstate(all="ignore")
def _outcome(plan: Plan, block: Block) -> Outcome:
    _, first = plan.frame(plan.problem.start_floats)
    position, totals = np.ascontiguousarray(block.position), block.totals(plan)
    distance = np.hypot.reduce(position - first, axis=1, initial=0.0)
    means = totals[:TOP] if plan.algorithm.schedule else totals[[SQUARED, NORM] * 2]
    columns = np.array([*means / plan.T, totals[TOP], plan.value_at(position), distance])
    has_failed = ~np.isfinite(totals[[SQUARED, TOP]]).all(axis=0)
    columns[has_failed & np.isfinite(columns)] = np.nan
    return Outcome(*columns)


def split(runs: int, best: int, workers: int) -> Iterator[range]:
    """Blocks of at most ``best`` runs, as many as keep every worker busy to the end."""
    blocks = workers * -(-runs // (workers * best))
    size = -(-runs // blocks)
    size = min(best, size + -size % 8 if size > 8 else size)
    return (range(first, min(first + size, runs)) for first in range(0, runs, size))


def turns(plan: Plan, jobs: Iterable[Job], workers: int, executor: Any = None) -> Generator[Job, None, None]:
    """Yield each job after each of its turns. Closing the iterator abandons the rest.

    ``executor`` may be a Dask client, or its executor. Dask is sent the plan, and so the data, only once.
    """
    if executor is not None:
        client = getattr(executor, "_client", executor)  # Dask's executor has no public way to its client
        if hasattr(executor, "get_executor"):
            executor = executor.get_executor(pure=False)
        shared = client.scatter(plan, broadcast=True, hash=False) if hasattr(client, "scatter") else plan
        yield from _turns_on(executor, shared, iter(jobs), 2 * workers, _REMOTE_TURNS)
    elif workers > 1:
        with ThreadPoolExecutor(workers) as pool:
            yield from _turns_on(pool, plan, iter(jobs), 2 * workers)
    else:
        for job in jobs:
            while job.outcome is None:
                yield take_turn(plan, job)


def _turns_on(
    executor: Executor, plan: Plan, jobs: Iterator[Job], at_once: int, length: int = 1
) -> Iterator[Job]:
    pending: set[Future[Job]] = set()
    try:
        while True:
            for job in islice(jobs, at_once - len(pending)):
                pending.add(executor.submit(take_turn, plan, job, length))
            if not pending:
                return
            for future in wait(pending, TURN, FIRST_COMPLETED).done:
                pending.remove(future)
                yield (job := future.result())
                if job.outcome is None:
                    pending.add(executor.submit(take_turn, plan, job, length))
    finally:
        for future in pending:
            future.cancel()
