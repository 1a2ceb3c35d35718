"""The simulator, through its public API, against tuned JAX and against the hardware's limit."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
from timing import Comparison, command, interleave

from adambounds.problems.instance import Instance
from adambounds.simulation.simulate import simulate

COUPLED = " + ".join(f"log(1 + (x{i} - x{i + 1})**2) + (x{i}*x{i + 1} - 1)**2/4" for i in range(1, 10))


@contextmanager
def one_core() -> Iterator[None]:
    """JAX sizes its thread pool by the cores that it may use. Where they cannot be set, CPU time is fair."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def against_jax() -> Iterator[Comparison]:
    import simulator_peers as peers

    quartic = partial(Instance, "x**4/4")
    workloads = {  # instance, peer, runs, T, beta1, goal
        "W1, quartic, Gaussian": (
            quartic("gaussian:1"),
            peers.quartic(peers.gaussian, 32),
            4096,
            10_000,
            0.9,
            8,
        ),
        "W2, plateau, spikes": (
            Instance("plateau:1:0.1:2000"),
            peers.plateau(0.1, 2000),
            65_536,
            2000,
            0,
            2.5,
        ),
        "W3, quartic, Pareto": (
            quartic("pareto:3", 100),
            peers.quartic(peers.pareto, 8),
            64,
            10_000,
            0.9,
            3.5,
        ),
        "W3t, cosh, Student": (
            Instance("cosh", "student:3", 100),
            peers.cosh(peers.student, 8),
            64,
            10_000,
            0.9,
            5,
        ),
        "W4, one long run": (
            quartic("gaussian:1", 10),
            peers.quartic(peers.gaussian, 8192, 4),
            1,
            10**6,
            0.9,
            4,
        ),
        "coupled formula": (
            Instance(COUPLED, "gaussian:1"),
            peers.coupled(peers.gaussian, 32),
            512,
            5000,
            0.9,
            3,
        ),
    }
    for name, (instance, peer, runs, T, beta1, goal) in workloads.items():
        jobs = {
            "ours": lambda i=instance, n=runs, T=T, b=beta1: both(i, T=T, runs=n, beta1=b, workers=1),
            "peer": peers.runner(peer, runs, instance.d, T, float(instance.start[0]), beta1),
        }
        ours, theirs = (np.mean(job(), axis=1) for job in jobs.values())
        if runs >= 512:  # both must be doing the same work
            np.testing.assert_allclose(ours, theirs, rtol=0.1)
        times = interleave(jobs, repeats=3)
        size = f"{runs} runs, d = {instance.d}, T = {T}"
        yield Comparison(f"simulate {name} ({size})", times["ours"], times["peer"], "tuned JAX", goal)


def both(instance: Instance, **options: float) -> tuple[np.ndarray, np.ndarray]:
    result = simulate(instance, alpha_bar=1, **options)
    return result.stationarity, result.max_psi


def roots_and_divisions(count: int) -> None:
    """One root and one division for each coordinate and step, which no implementation avoids."""
    x, out = np.full(2048, 2.0), np.empty(2048)
    for _ in range(count // 2048):
        np.sqrt(x, out=out)
        np.divide(x, out, out=out)


def measure() -> Iterator[Comparison]:
    instance = Instance("x**4/4", "gaussian:1")
    with one_core():
        yield from against_jax()
        first = partial(both, instance, T=10_000, runs=4096, workers=1)
        times = interleave({"ours": first, "floor": partial(roots_and_divisions, 4096 * 10_000)})
        yield Comparison(
            "simulate W1", times["ours"], times["floor"], "its roots and divisions alone, in numpy"
        )

    jobs = {f"{n}": partial(both, instance, T=10_000, runs=65_536, workers=n) for n in (1, 2)}
    times = interleave(jobs, time.perf_counter, repeats=3)
    yield Comparison("simulate on two cores", times["2"], times["1"], "one core", 1.8)

    small = command("simulate", "x**4/4", "--noise", "gaussian:1", "--T", "1000", "--alpha-bar", "1")
    yield Comparison(
        "adambounds simulate, a small run", interleave({"": small}, time.perf_counter, repeats=3)[""]
    )
