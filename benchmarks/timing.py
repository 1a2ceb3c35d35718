"""Side-by-side timing, shared by the benchmarks."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple


class Comparison(NamedTuple):
    """Seconds for the same work, ours and a peer's. ``goal`` is the least speed-up aimed for."""

    name: str
    ours: float
    peer: float | None = None
    peer_name: str = ""
    goal: float | None = None


def interleave(
    jobs: Mapping[str, Callable[[], object]],
    clock: Callable[[], float] = time.process_time,
    repeats: int = 5,
) -> dict[str, float]:
    """Median seconds a call. After one untimed call each the jobs take turns, quick ones in batches."""

    def timed(job: Callable[[], object], calls: int) -> float:
        start = clock()
        for _ in range(calls):
            job()
        return (clock() - start) / calls

    batches = {}
    for name, job in jobs.items():
        first = timed(job, 1)
        batches[name] = 1 if first > 1 else max(1, int(0.03 / max(timed(job, 1), 1e-6)))
    rounds = [{name: timed(job, batches[name]) for name, job in jobs.items()} for _ in range(repeats)]
    return {name: statistics.median(times[name] for times in rounds) for name in jobs}


def command(*arguments: str, **environment: str) -> Callable[[], None]:
    """A job that runs the installed ``adambounds`` in a new process; time it with ``time.perf_counter``."""

    def run() -> None:
        line = [sys.executable, "-P", "-m", "adambounds", *arguments]
        done = subprocess.run(
            line, env=os.environ | environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        if done.returncode not in (0, 1) or b"Traceback" in done.stderr:
            raise RuntimeError(done.stderr.decode())

    return run
