"""Run Algorithm 1 many times on one problem."""

from __future__ import annotations

import dataclasses
import math
import os
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from contextlib import closing
from pkgutil import resolve_name
from typing import Any

import numpy as np

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Exact, Numeral, exact, integer, positive, read_seed
from adambounds.arithmetic.rounding import round_down
from adambounds.bounds.questions import THEOREMS, bound
from adambounds.document import Progress
from adambounds.errors import InputError, refuse, unknown
from adambounds.problems.formulas.objectives import Callables
from adambounds.problems.instance import Instance
from adambounds.setting import Setting, read_parameters
from adambounds.simulation.adam import MAX_T, Adam
from adambounds.simulation.blocks import Block, Problem
from adambounds.simulation.engines import CompiledBlock, NumpyBlock, PreciseBlock
from adambounds.simulation.runs import Runs, Trajectories
from adambounds.simulation.workers import Job, split, turns

MAX_RUNS = 10**8
MAX_KEPT = 5 * 10**7  # numbers in the trajectories
ALGORITHM = ("T", "delta", "beta1", "eps", "v_init")


def simulate(
    instance: Problem,
    *,
    T: Numeral | None = None,
    alpha_bar: Numeral | None = None,
    lr: Numeral | None = None,
    runs: Numeral | None = None,
    seed: Numeral = 0,
    beta1: Numeral | None = None,
    eps: Numeral | None = None,
    v_init: Numeral | None = None,
    delta: Numeral | None = None,
    claimed_bound: Numeral | None = None,
    constants: Setting | Mapping[str, Any] | None = None,
    keep: Numeral = 0,
    points: Numeral | Iterable[Numeral] = 200,
    bits: Numeral | None = None,
    workers: Numeral | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Runs:
    """Run Algorithm 1 for T - 1 steps, with alpha = lr = alpha_bar / sqrt(T) and beta2 = 1 - 1/T.

    ``alpha_bar`` may name a theorem, for the stepsize that it certifies; the default is "sharp".
    The result is set against each theorem and against ``claimed_bound``. The theorems use the instance's
    proved constants, or else your ``constants``, which are then tested too.
    The first ``keep`` runs record theta at ``points`` log-spaced times, or at the times listed.
    ``bits`` asks for mpmath arithmetic. A run depends only on ``seed`` and its index.

    >>> result = simulate(Instance("x**4/4", "gaussian:1"), T=1000, alpha_bar=1, runs=500)
    >>> result.stationarity.shape, round(result.quantile.value, 2)
    ((500,), 0.03)
    """
    if not hasattr(instance, "runner"):
        raise refuse("instance", instance, "must be an Instance, such as Instance('x**4/4', 'gaussian:1')")
    given = dict(zip(ALGORITHM, (T, delta, beta1, eps, v_init), strict=True))
    T, parameters, claimed = _read_parameters(instance, given, constants)
    prefactor = _stepsize(instance, T, parameters, claimed, alpha_bar, lr)
    start = instance.start_floats
    algorithm = {name: parameters[name] for name in ("beta1", "eps", "v_init")}
    adam = Adam.read(T, prefactor, **algorithm, start_size=float(np.abs(start).max()))
    adam = dataclasses.replace(adam, bits=_bits(instance, adam, bits))
    kind: type[Block] = PreciseBlock if adam.bits else resolve_name(instance.runner)

    usual_runs = 8 if adam.bits else 200 if kind is NumpyBlock else 1000
    count = integer(usual_runs if runs is None else runs, "runs", 1, MAX_RUNS)
    seed, keep = read_seed(seed), min(count, integer(keep, "keep", 0, MAX_RUNS))
    claim = None if claimed_bound is None else positive(claimed_bound, "claimed_bound")
    times = _times(points, T) if keep else np.empty(0, int)
    if keep * len(times) * instance.d > MAX_KEPT:
        raise refuse("keep", keep, f"must keep at most {exact(MAX_KEPT)} numbers: runs times points times d")
    if executor is not None and not hasattr(executor, "get_executor") and not isinstance(executor, Executor):
        raise refuse("executor", executor, "must be a concurrent.futures executor or a Dask client")
    executor = executor.get_executor() if executor and hasattr(executor, "get_executor") else executor
    workers = _workers(workers, kind, executor, work=count * T * instance.d)

    jobs = (
        Job(kind, instance, adam, seed, block, max(0, keep - block.start), times)
        for block in split(count, kind.size(instance), workers)
    )
    columns, path, done = np.empty((3, count)), np.empty((keep, len(times), instance.d)), 0
    with closing(turns(jobs, workers, executor)) as finished_turns:
        for job in finished_turns:
            if job.outcome is not None:
                columns[:, job.runs.start : job.runs.stop] = job.outcome
                if job.keep:
                    path[job.runs.start : job.runs.stop] = np.stack(job.path, axis=1)
            if progress:
                progress(done := done + job.gained, count * (T - 1))

    origin, first = adam.frame(start)
    with np.errstate(all="ignore"):
        to_prefactors = 1.0 if adam.is_carried else 1 / float(prefactor)
        columns[0] /= T
        columns[2] *= to_prefactors
        kept = (
            Trajectories(times, origin + adam.unit * path, (path - first) * to_prefactors) if keep else None
        )
    columns.flags.writeable = False
    return Runs(instance, adam, parameters["delta"], seed, claim, claimed, kept, *columns)


def _read_parameters(
    instance: Problem, given: dict[str, Any], constants: Setting | Mapping[str, Any] | None
) -> tuple[int, dict[str, Exact], Setting | None]:
    """T, the other parameters of the run, and the claimed constants with those."""
    if not isinstance(constants, Setting | Mapping | None):
        raise refuse(
            "constants", constants, "must be a Setting, or a dict such as {'L0': 1, 'Lp': 1, 'p': 0}"
        )
    stated = constants.given() if isinstance(constants, Setting) else dict(constants or {})
    given = {name: stated.get(name) if value is None else value for name, value in given.items()}
    if given["T"] is None:
        raise InputError("required but not given: T (the horizon)")
    T = integer(given.pop("T"), "T", 2, MAX_T)
    parameters = {name: value for name, value in read_parameters(given).items() if name in given}
    if not 1e-300 < float(parameters["delta"]) < 1:
        raise refuse("delta", parameters["delta"], "must be between 1e-300 and 1 as a float to be simulated")
    if not stated:
        return T, parameters, None
    if isinstance(instance, Instance):
        stated = _completed(instance, stated)
    stated = {"d": instance.d} | stated | parameters | {"T": T}
    if stated.get("source") == "proved":  # perhaps of another problem
        stated["source"] = "asserted"
    claimed = Setting(**stated)
    if claimed.d != instance.d:
        raise refuse("d", claimed.d, f"must be {instance.d}, the dimension of the instance")
    return T, parameters, claimed


def _completed(instance: Instance, stated: dict[str, Any]) -> dict[str, Any]:
    """The instance's own constants stand in for each group of which the user states none."""
    if stated.keys().isdisjoint(("L0", "Lp", "p")) and instance.objective.smoothness:
        stated |= instance.objective.smoothness._asdict()
    if stated.keys().isdisjoint(("A", "B", "C", "rho1", "rho2")):
        stated |= instance.second_moment()
    return stated if "gap" in stated else {"gap": instance.initial()["gap"]} | stated


def _stepsize(
    instance: Problem, T: int, parameters: dict[str, Exact], claimed: Setting | None, alpha_bar: Any, lr: Any
) -> Exact:
    if lr is not None:
        if alpha_bar is not None:
            raise refuse("lr", lr, "must not be given together with alpha_bar, which is lr * sqrt(T)")
        with precision(128):
            return positive(lr, "lr") * round_down(exact(T).ball().sqrt(), 20)
    name = "sharp" if alpha_bar is None else alpha_bar
    if not (isinstance(name, str) and name.isalpha()):
        return positive(alpha_bar, "alpha_bar")

    if name not in THEOREMS:
        raise unknown("alpha_bar", name, [*THEOREMS, "a number"])
    try:
        result = bound(claimed or instance.setting(T=T, **parameters), theorem=name)
        if not result.guaranteed:
            raise InputError(result.reason)
    except InputError as error:
        raise InputError(f"alpha_bar is needed, as the {name} theorem certifies none here. {error}") from None
    return exact(result.text("alpha_bar"))


def _bits(instance: Problem, adam: Adam, bits: Numeral | None) -> int | None:
    """The precision for mpmath, if it is asked for or if float64 cannot see how the gradient changes."""
    if not isinstance(instance, Instance) or isinstance(instance.objective, Callables):
        if bits is not None:
            raise refuse("bits", bits, "is only for an objective given by a formula or by knots")
        return None
    if bits is not None:
        if adam.exact["alpha_bar"] < "1e-1000":
            raise refuse("bits", bits, "is only for alpha_bar of at least 1e-1000")
        return integer(bits, "bits", 53, 10_000)
    if not (adam.is_carried and 1e-170 < adam.unit < 1e-12 * np.abs(instance.start_floats).max()):
        return None  # under 1e-170, the square of any such change is 0 in a float anyway
    with np.errstate(all="ignore"):
        nudged = [instance.objective.gradient(instance.start_terms * (1 + side * 2e-15)) for side in (-1, 1)]
        change = np.abs(np.array(nudged) - instance.start_slopes).max()
    is_felt = change > 1e-9 * np.abs(instance.start_slopes).max()
    return 128 + math.ceil(math.log2(adam.T / adam.unit)) if is_felt else None


def _times(points: Any, T: int) -> np.ndarray:
    if isinstance(points, Iterable) and not isinstance(points, str):
        if not (times := sorted({integer(t, "points", 1, T) for t in points})):
            raise refuse("points", points, "must list at least one time")
        return np.array(times)
    count = integer(points, "points", 2, MAX_KEPT)
    if count >= T:
        return np.arange(1, T + 1)
    return np.unique(np.geomspace(1, T, count).round().astype(np.int64))


def _workers(workers: Numeral | None, kind: type[Block], executor: Executor | None, work: int) -> int:
    """By default every core, unless threads cannot help: the job is small, or it holds the GIL."""
    if workers is not None:
        return integer(workers, "workers", 1, 4096)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if executor is not None:
        return max(cores, 16)
    return 1 if issubclass(kind, NumpyBlock) or (kind is CompiledBlock and work < 10**6) else cores
