"""The witness of a class: search for a trap, prove that it is a member, and measure it on fresh runs."""

import math
from typing import Any

import numpy as np

from adambounds.algorithms.adam import Adam
from adambounds.arithmetic.exact import Exact, Numeral, exact
from adambounds.arithmetic.reading import positive, read_seed
from adambounds.arithmetic.rounding import round_down
from adambounds.bounds.questions import bound
from adambounds.document import Progress
from adambounds.errors import InputError, expect, refuse
from adambounds.setting import BY_COORDINATE, Setting
from adambounds.simulation.plan import MAX_T
from adambounds.simulation.statistics import RISK, quantile
from adambounds.simulation.witness.forced import TILE, event_probability, forced_runs
from adambounds.simulation.witness.result import DIGITS, Witness
from adambounds.simulation.witness.search import Search
from adambounds.simulation.witness.shapes import floats
from adambounds.simulation.witness.valley import ValleySearch, measured
from adambounds.theorems.algorithm_1 import ALGORITHM_1
from adambounds.theorems.claims import MEAN_SQUARE, Claim
from adambounds.theorems.registry import theorem_named
from adambounds.theorems.result import Result
from adambounds.theorems.stock.family import IDENTITY as STOCK

_SEARCH_STEPS, _FRESH_STEPS, _RUN_STEPS = 4e9, 3e9, 2**23  # at effort 1
_VALLEY_STEPS, _LONGEST_VALLEY = 1.2e9, 10**7  # likewise
_FEWEST_RUNS, _MOST_RUNS = 256, 16384
_ROUNDING = 1 - 1e-9  # a margin for the sums in floats


def witness(
    setting: Setting,
    *,
    theorem: str = "sharp",
    seed: Numeral = 0,
    effort: Numeral = 1,
    progress: Progress | None = None,
    **options: Any,
) -> Witness:
    """An instance inside the class of ``setting`` on which the theorem's algorithm is slow, beside its bound.

    ``options``, such as ``lr``, ``alpha_bar`` and ``criterion``, are those of ``bound``. ``effort`` scales
    the number of steps simulated. The level is a lower confidence limit, rounded down.

    >>> found = witness(Setting.preset("smooth", T=10_000), effort=0.01)
    >>> found.bound / 5 < found.level < found.bound
    True
    """
    seed, effort = read_seed(seed), positive(effort, "effort")
    if not 1e-4 <= effort <= 1e4:
        raise refuse("effort", effort, "must be between 1e-4 and 1e4")
    for name in ("target", "digits"):
        if name in options:
            raise refuse(name, options[name], "does not apply to a witness")
    expect(Setting, "setting", setting)
    _check_range(setting)
    family = theorem_named(theorem).identity.family
    finders = {ALGORITHM_1: _on_trap, STOCK.family: _in_valley}
    if family not in finders:
        raise InputError(f"a witness is for Algorithm 1, stock Adam or RMSprop, not for {family.name}")
    if family is ALGORITHM_1:  # its theorems do not use these constants, and its traps do not respect them
        setting = Setting(**{name: x for name, x in setting.given().items() if name not in BY_COORDINATE})
    result = bound(setting, theorem=theorem, digits=DIGITS, **options)
    _check_range(result.setting)

    def report(first: int, share: int) -> Progress | None:
        return progress and (lambda done, total: progress(first + share * done // total, 100))

    return finders[family](result, seed, effort, report(0, 55), report(55, 45))


def _on_trap(
    result: Result, seed: int, effort: Exact, searching: Progress | None, running: Progress | None
) -> Witness:
    """For Algorithm 1. Its spike is rare, and is forced."""
    if result.claim != Claim(MEAN_SQUARE, "probability"):
        raise InputError(f"a witness for Algorithm 1 is for a bound in probability, not on {result.claim}")
    setting, work = result.setting, float(effort)
    x, limit = floats(setting), int(_RUN_STEPS * work)
    prefactor, (alpha_bar, lr) = _stepsize(result, x.T)
    search = Search(x, prefactor, _SEARCH_STEPS * work, 2 * seed, limit=limit, progress=searching)
    trap = search.best_member(setting)
    with np.errstate(all="ignore"):
        pilot = forced_runs(trap, x, prefactor, TILE, 2 * seed, limit=limit)
        runs = _fresh_runs(work, pilot.work / TILE, _FEWEST_RUNS)
        sample = forced_runs(trap, x, prefactor, runs, 2 * seed + 1, limit=limit, progress=running)
    adam, event = ALGORITHM_1.member(setting, {"lr": lr}), event_probability(trap, int(x.T))
    level = lower_limit(sample.stationarity, x.delta, event)
    return Witness(
        result, adam, trap, sample.stationarity, level, seed, effort, alpha_bar, event, sample.is_cut
    )


def _in_valley(
    result: Result, seed: int, effort: Exact, searching: Progress | None, running: Progress | None
) -> Witness:
    """For stock Adam, and any claim."""
    setting, claim, work = result.setting, result.claim, float(effort)
    if result.request.tune and not result.guaranteed:
        raise InputError(f"nothing was tuned, as no bound is certified here: {result.reason}")
    adam = result.algorithm or STOCK.family.member(setting, result.request.options)
    assert isinstance(adam, Adam)
    for name, value in {"lr": adam.lr, "1 - beta2": adam.kappa}.items():
        if not 1e-100 <= value <= 1e100:
            raise refuse(name, value, "must be between 1e-100 and 1e100 to be simulated")
    x, longest = floats(setting), max(effort, exact(1)) * _LONGEST_VALLEY
    if longest < setting.values["T"]:
        raise refuse("T", setting.T, f"must be at most {longest} at this effort, as every step is simulated")
    if adam.schedule:
        adam.schedule.require_steps(int(x.T) - 1)
        if adam.schedule.factors and not any(adam.schedule.factors[: int(x.T)]):
            raise refuse("schedule", adam.schedule, "must have a factor above 0 during the run")
    search = ValleySearch(x, 0.0, _VALLEY_STEPS * work, 2 * seed, progress=searching, adam=adam, claim=claim)
    trap = search.best_member(setting)
    runs = _fresh_runs(work, 3 * x.T * trap.copies, TILE)
    values = measured(trap, adam, int(x.T), claim, runs, 2 * seed + 1, running)
    power = claim.statistic.power
    if claim.criterion == "expectation":
        level = round_down(lower_mean(values) ** power, DIGITS)
    else:
        level = lower_limit(values**power, x.delta, 1)
    return Witness(result, adam, trap, values**power, level, seed, effort)


def _fresh_runs(effort: float, cost: float, fewest: int) -> int:
    return min(max(int(_FRESH_STEPS * effort / (cost * TILE)) * TILE, fewest), _MOST_RUNS)


def lower_mean(values: np.ndarray) -> float:
    """A lower confidence limit for the mean m of any law on [0, inf), however heavy its tail.

    The product of n values has mean m^n, so by Markov's inequality it exceeds m^n/RISK with chance <= RISK.
    """
    if not np.all(np.isfinite(values) & (values > 0)):
        return 0.0
    return math.exp(np.log(values).mean() + math.log(RISK) / len(values)) * _ROUNDING


def lower_limit(values: np.ndarray, delta: float, event: float) -> Exact:
    """For the (1 - delta)-quantile, from a sample given an event. Without the event, values count as 0."""
    tail = delta / event / _ROUNDING
    low = quantile(np.where(np.isfinite(values), values, 0), tail).low if tail < 1 else 0.0
    return round_down(low * _ROUNDING, DIGITS)


def _check_range(setting: Setting) -> None:
    if setting.T is not None and setting.T > MAX_T:
        raise refuse("T", setting.T, f"is too large to simulate: a witness needs T <= {exact(MAX_T)}")
    for name, value in setting.values.items():
        if value and not 1e-100 <= value <= 1e100 and name != "grad_norm":
            raise refuse(name, value, "must be between 1e-100 and 1e100 to be simulated")
    for name in ("beta1", "delta"):
        if float(setting.values[name]) == 1:
            raise refuse(name, setting.values[name], "must be below 1 as a float to be simulated")


def _stepsize(result: Result, T: float) -> tuple[float, tuple[Exact, Exact]]:
    """The prefactor to simulate, and alpha_bar and lr as they are shown."""
    alpha_bar, lr = result.request.alpha_bar, result.request.lr
    if not (alpha_bar or lr):
        if not result.guaranteed:
            reason = f"the {result.theorem} theorem certifies none here: {result.reason}"
            raise InputError(f"alpha_bar is needed, as {reason}")
        alpha_bar = exact(result.text("alpha_bar"))
    name, given = ("lr", lr) if lr else ("alpha_bar", alpha_bar)
    if given is None or not 1e-200 <= given <= 1e100:
        raise refuse(name, given, "must be between 1e-200 and 1e100 to be simulated")
    root = exact(math.sqrt(T))
    if lr:
        return float(lr * root), (round_down(lr * root, DIGITS), lr)
    return float(given), (given, round_down(given / root, DIGITS))
