"""Run an optimiser many times on one problem."""

import math
import os
import warnings
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from contextlib import closing
from typing import Any

import numpy as np

from adambounds.algorithms.adam import Adam
from adambounds.algorithms.base import Algorithm, read_flag
from adambounds.algorithms.named import read_optimiser
from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Exact, Numeral, exact
from adambounds.arithmetic.reading import integer, positive, read_seed
from adambounds.arithmetic.rounding import round_down
from adambounds.bounds.questions import bound
from adambounds.document import Progress
from adambounds.errors import InputError, expect_progress, refuse, unknown
from adambounds.parameters import read_parameter, read_parameters
from adambounds.problems.instance import Instance
from adambounds.problems.models.model import Model
from adambounds.setting import Setting
from adambounds.simulation.engines import CompiledBlock, NumpyBlock
from adambounds.simulation.plan import HYPERPARAMETERS, MAX_T, Plan, Problem
from adambounds.simulation.rounding import with_arithmetic
from adambounds.simulation.runs import Runs, Trajectories
from adambounds.simulation.workers import Job, Outcome, engine, split, turns
from adambounds.theorems.registry import THEOREMS

MAX_RUNS = 10**8
MAX_KEPT = 5 * 10**7  # numbers in the trajectories


def simulate(
    instance: Problem,
    *,
    T: Numeral | None = None,
    optimiser: Algorithm | str | None = None,
    alpha_bar: Numeral | None = None,
    lr: Numeral | None = None,
    runs: Numeral | None = None,
    seed: Numeral = 0,
    beta1: Numeral | None = None,
    eps: Numeral | None = None,
    v_init: Numeral | None = None,
    reshuffle: bool = False,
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
    """Run ``optimiser`` for T - 1 steps. By default it is Algorithm 1, with lr = alpha_bar / sqrt(T).

    ``alpha_bar`` may name a theorem, for the optimiser that it certifies; the default is "sharp".
    The result is set against each theorem for that optimiser, and against ``claimed_bound``. The theorems
    use the problem's proved constants, or else your ``constants``, which are then tested too.
    ``reshuffle`` takes a model's rows once an epoch in a new order, which no theorem covers.
    The first ``keep`` runs record theta at ``points`` log-spaced times, or at the times listed.
    ``bits`` asks for mpmath arithmetic. A run's noise depends only on ``seed`` and the run's index.

    >>> result = simulate(Instance("x**4/4", "gaussian:1"), T=1000, alpha_bar=1, runs=500)
    >>> result.stationarity.shape, round(result.quantile.value, 2)
    ((500,), 0.03)
    """
    if not isinstance(instance, Problem):
        example = "Instance('x**4/4', 'gaussian:1')"
        raise refuse("instance", instance, f"must be a Model, or an Instance such as {example}")
    if read_flag(reshuffle, "reshuffle") and not isinstance(instance, Model):
        raise refuse("reshuffle", reshuffle, "is only for a model of data")
    given = {"beta1": beta1, "eps": eps, "v_init": v_init}
    if optimiser is not None:
        optimiser = read_optimiser(optimiser)
        for name, value in (given | {"lr": lr, "alpha_bar": alpha_bar}).items():
            if value is not None:
                raise refuse(name, value, "must not be given beside optimiser, which holds its own settings")
    T, parameters, claimed = _read_parameters(instance, given | {"T": T, "delta": delta}, constants)
    if optimiser is None:
        optimiser, prefactor = _stepsize(instance, T, parameters, claimed, alpha_bar, lr, bits)
    else:
        prefactor = optimiser.lr * _root(T)

    plan = with_arithmetic(Plan(instance, optimiser, T, prefactor, read_seed(seed), reshuffle), bits)
    usual_runs = 8 if plan.bits else 200 if engine(plan) is NumpyBlock else 1000
    count = integer(usual_runs if runs is None else runs, "runs", 1, MAX_RUNS)
    keep = min(count, integer(keep, "keep", 0, MAX_RUNS))
    claim = None if claimed_bound is None else positive(claimed_bound, "claimed_bound")
    times = _times(points, T) if keep else np.empty(0, int)
    if keep * len(times) * instance.d > MAX_KEPT:
        raise refuse("keep", keep, f"must keep at most {exact(MAX_KEPT)} numbers: runs times points times d")
    if executor is not None and not hasattr(executor, "get_executor") and not isinstance(executor, Executor):
        raise refuse("executor", executor, "must be a concurrent.futures executor or a Dask client")
    expect_progress(progress)
    workers = _workers(workers, plan, executor, count)
    if plan.bits and bits is None:
        slow = f"the runs use {plan.bits}-bit numbers, which is about 1e5 times slower"
        warnings.warn(f"floats cannot resolve such small steps from this start, so {slow}", stacklevel=2)

    columns, path, done = np.empty((len(Outcome._fields), count)), np.empty((keep, len(times), instance.d)), 0
    blocks = split(count, engine(plan).size(plan), workers)
    jobs = (Job(block, max(0, keep - block.start), times) for block in blocks)
    with closing(turns(plan, jobs, workers, executor)) as finished_turns:
        for job in finished_turns:
            if job.outcome is not None:
                columns[:, job.runs.start : job.runs.stop] = job.outcome
                if job.keep:
                    path[job.runs.start : job.runs.stop] = np.stack(job.path, axis=1)
            if progress:
                progress(done := done + job.gained, count * (T - 1))
    columns.flags.writeable = False
    kept = Trajectories.of(instance, plan, times, path) if keep else None
    delta = parameters.get("delta") or read_parameters({})["delta"]
    return Runs(instance, plan, delta, claim, claimed, kept, Outcome(*columns))


def _read_parameters(
    instance: Problem, given: dict[str, Any], constants: Setting | Mapping[str, Any] | None
) -> tuple[int, dict[str, Exact], Setting | None]:
    """T, those other parameters of the run that were given, and the claimed constants with them."""
    if not isinstance(constants, Setting | Mapping | None):
        raise refuse("constants", constants, "must be a Setting, or a dict such as {'L': 1, 'C': 1}")
    stated = constants.given() if isinstance(constants, Setting) else dict(constants or {})
    given = {name: stated.get(name) if value is None else value for name, value in given.items()}
    if given["T"] is None:
        raise InputError("required but not given: T (the horizon)")
    T = integer(given.pop("T"), "T", 2, MAX_T)
    parameters = {name: read_parameter(name, value) for name, value in given.items() if value is not None}
    if "delta" in parameters and not 1e-300 < float(parameters["delta"]) < 1:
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
    if stated.keys().isdisjoint(("L", "L0", "Lp", "p")) and instance.objective.smoothness:
        stated |= instance.objective.smoothness._asdict()
    if stated.keys().isdisjoint(("A", "B", "C", "rho1", "rho2")):
        stated |= instance.second_moment()
    return stated if "gap" in stated else {"gap": instance.initial()["gap"]} | stated


def _root(T: int) -> Exact:
    with precision(144):
        return round_down(exact(T).ball().sqrt(), 20)


def _algorithm_1(T: int, alpha_bar: Exact, given: Mapping[str, Exact], digits: int = 20) -> Adam:
    """With lr = alpha_bar / sqrt(T), rounded down to ``digits`` unless T is a square."""
    if (root := math.isqrt(T)) ** 2 == T:
        lr = alpha_bar * Exact(1, root)
    else:
        with precision(4 * digits + 64):
            lr = round_down(alpha_bar.ball() / exact(T).ball().sqrt(), digits)
    return Adam.algorithm_1(T=T, lr=lr, **{name: given[name] for name in HYPERPARAMETERS if name in given})


def _stepsize(
    instance: Problem,
    T: int,
    parameters: dict[str, Exact],
    claimed: Setting | None,
    alpha_bar: Numeral | None,
    lr: Numeral | None,
    bits: Numeral | None,
) -> tuple[Algorithm, Exact]:
    """The optimiser that these arguments describe, and its alpha_bar."""
    digits = 20 if bits is None else 20 + integer(bits, "bits", 53, 10_000) * 3 // 10
    if lr is not None:
        if alpha_bar is not None:
            raise refuse("lr", lr, "must not be given together with alpha_bar, which is lr * sqrt(T)")
        prefactor = positive(lr, "lr") * _root(T)
        return _algorithm_1(T, prefactor, parameters).replace(lr=lr), prefactor
    name = "sharp" if alpha_bar is None else alpha_bar
    if not (isinstance(name, str) and name.isalpha()):
        prefactor = positive(alpha_bar, "alpha_bar")
        return _algorithm_1(T, prefactor, parameters, digits), prefactor

    if name not in THEOREMS:
        raise unknown("alpha_bar", name, [*THEOREMS, "a number"])
    try:
        result = bound(claimed or instance.setting(T=T, **parameters), theorem=name)
        if result.algorithm is None:
            raise InputError(result.reason)
    except InputError as error:
        raise InputError(f"alpha_bar is needed, as the {name} theorem certifies none here. {error}") from None
    if result.alpha_bar is None:  # the theorem is about another optimiser, so that one is run
        return result.algorithm, result.algorithm.lr * _root(T)
    prefactor = exact(result.text("alpha_bar"))
    return _algorithm_1(T, prefactor, result.setting.values, digits), prefactor


def _times(points: Any, T: int) -> np.ndarray:
    if isinstance(points, Iterable) and not isinstance(points, str):
        if not (times := sorted({integer(t, "points", 1, T) for t in points})):
            raise refuse("points", points, "must list at least one time")
        return np.array(times)
    count = integer(points, "points", 2, MAX_KEPT)
    if count >= T:
        return np.arange(1, T + 1)
    return np.unique(np.geomspace(1, T, count).round().astype(np.int64))


def _workers(workers: Numeral | None, plan: Plan, executor: Executor | None, runs: int) -> int:
    """By default every core, unless threads cannot help: the job is small, or it holds the GIL."""
    if workers is not None:
        return integer(workers, "workers", 1, 4096)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if executor is not None:
        return max(cores, 16)
    is_small = engine(plan) is CompiledBlock and runs * plan.T * plan.problem.d < 10**6
    return 1 if is_small or engine(plan) is NumpyBlock else cores
