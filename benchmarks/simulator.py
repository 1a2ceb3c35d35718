"""The simulator, through its public API, against tuned JAX and optax, and against the hardware's limit."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from statistics import geometric_mean

import numpy as np
from timing import Comparison, command, interleave

from adambounds.algorithms.adam import Adam
from adambounds.problems.instance import Instance
from adambounds.problems.models.model import logistic
from adambounds.simulation.compiler.simd import Code, Compiled, Lanes, Memory, aligned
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


def workloads() -> dict[str, tuple]:
    """The instance, its peer, the runs, T, and beta1 for Algorithm 1."""
    import simulator_peers as peers

    quartic, gaussian = partial(Instance, "x**4/4"), peers.gaussian
    return {
        "W1, quartic, Gaussian": (quartic("gaussian:1"), peers.quartic(gaussian, 128), 4096, 10_000, 0.9),
        "W2, plateau, spikes": (
            Instance("plateau:1:0.1:2000"),
            peers.plateau(0.1, 2000, 8192),
            65_536,
            2000,
            0,
        ),
        "W3, quartic, Pareto": (quartic("pareto:3", 100), peers.quartic(peers.pareto, 32), 64, 10_000, 0.9),
        "W4, one long run": (quartic("gaussian:1", 10), peers.quartic(gaussian, 8192), 1, 10**6, 0.9),
        "W3t, cosh, Student": (
            Instance("cosh", "student:3", 100),
            peers.cosh(peers.student, 32),
            64,
            10_000,
            0.9,
        ),
        "coupled formula": (Instance(COUPLED, "gaussian:1"), peers.coupled(gaussian, 32), 512, 5000, 0.9),
    }


def race(name: str, ours: partial, theirs: Callable[[], np.ndarray], peer_name: str) -> Comparison:
    instance, runs, T = ours.args[0], ours.keywords["runs"], ours.keywords["T"]
    if runs >= 512:  # both must be doing the same work
        np.testing.assert_allclose(np.mean(ours(), axis=1), np.mean(theirs(), axis=1), rtol=0.1, atol=1e-4)
    times = interleave({"ours": ours, "peer": theirs}, repeats=3)
    return Comparison(
        f"simulate {name} (runs = {runs}, d = {instance.d}, T = {T})", *times.values(), peer_name
    )


def against_jax() -> Iterator[Comparison]:
    import simulator_peers as peers

    goals = 8, 2.5, 3.5, 4, 5, 3
    for (name, (instance, peer, runs, T, beta1)), goal in zip(workloads().items(), goals, strict=True):
        ours = partial(measured, instance, T=T, runs=runs, alpha_bar=1, beta1=beta1, workers=1)
        sizes = runs, instance.d, T, float(instance.start[0])
        theirs = peers.runner(peer, peers.algorithm_1(T, beta1), *sizes, beta1 / (1 - beta1))
        yield race(name, ours, theirs, "tuned JAX")._replace(goal=goal)


def against_optax(title: str, clip: float | None, goal: float) -> Iterator[Comparison]:
    import simulator_peers as peers

    races = []
    for name, (instance, peer, runs, T, _) in list(workloads().items())[:4]:
        ours = partial(measured, instance, T=T, runs=runs, optimiser=Adam(clip=clip), workers=1)
        theirs = peers.runner(peer, peers.stock_adam(clip), runs, instance.d, T, float(instance.start[0]))
        races.append(race(f"{title}, {name}", ours, theirs, "tuned optax"))
    yield from races
    means = (geometric_mean(getattr(one, side) for one in races) for side in ("ours", "peer"))
    yield Comparison(f"simulate {title}, geometric mean of W1 to W4", *means, "tuned optax", goal)


def against_the_divider() -> Comparison:
    """A floor: one root and one division for each coordinate and step, and nothing else."""
    numbers = aligned((1024,))
    numbers[:] = 2

    def trace(code: Code, x: Memory, count: Lanes) -> None:
        with code.loop(0, count, len(numbers)), code.loop(0, len(numbers), x.width) as i:
            x[i] = 2 / x[i].intrinsic("sqrt")

    divide, pairs = Compiled(trace, "fi", 8), []
    for instance, _, runs, T, _ in list(workloads().values())[:4]:
        ours = partial(measured, instance, T=T, runs=runs, optimiser=Adam(), workers=1)
        floor = partial(divide, numbers, runs * T * instance.d)
        pairs.append(interleave({"ours": ours, "floor": floor}, repeats=3).values())
    means = map(geometric_mean, zip(*pairs, strict=True))
    return Comparison(
        "simulate stock Adam, geometric mean of W1 to W4", *means, "its roots and divisions alone"
    )


def on_dask() -> Comparison:
    from distributed import Client, LocalCluster

    random = np.random.default_rng(0)
    X = random.standard_normal((100_000, 100))
    model = logistic(X, X @ random.standard_normal(100) > 0, batch=32)
    run = partial(simulate, model, T=200, optimiser=Adam(), runs=16, workers=2)
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, Client(cluster) as client:
        jobs = {"dask": partial(run, executor=client), "local": run}
        times = interleave(jobs, time.perf_counter, repeats=2)
    return Comparison("simulate an 80 MB model on two Dask workers", *times.values(), "two threads")


def measured(instance: Instance, **options: object) -> tuple[np.ndarray, ...]:
    result = simulate(instance, **options)
    return result.stationarity, result.max_psi, result.mean_norm


def measure() -> Iterator[Comparison]:
    instance = Instance("x**4/4", "gaussian:1")
    with one_core():
        yield from against_jax()
        yield from against_optax("stock Adam", None, 6)
        yield from against_optax("clipped Adam", 1, 3)
        yield against_the_divider()

    jobs = {
        f"{n}": partial(measured, instance, alpha_bar=1, T=10_000, runs=65_536, workers=n) for n in (1, 2)
    }
    times = interleave(jobs, time.perf_counter, repeats=3)
    yield Comparison("simulate on two cores", times["2"], times["1"], "one core", 1.8)

    yield on_dask()

    tiny = partial(measured, instance, alpha_bar=1, T=100, runs=8)
    yield Comparison("simulate 8 runs of 100 steps", interleave({"": tiny})[""])

    small = command("simulate", "x**4/4", "--noise", "gaussian:1", "--T", "1000", "--alpha-bar", "1")
    seconds = interleave({"": small}, time.perf_counter, repeats=3)[""]
    yield Comparison("adambounds simulate, a small run", seconds)
