"""The witness of a class: search for a trap, prove that it is a member, and measure it on fresh runs."""

from __future__ import annotations

import math

import numpy as np

from adambounds.arithmetic.exact import Exact, Numeral, exact, positive, read_seed
from adambounds.arithmetic.rounding import round_down
from adambounds.bounds.questions import bound
from adambounds.document import Progress
from adambounds.errors import InputError, refuse
from adambounds.setting import Setting
from adambounds.simulation.plan import MAX_T
from adambounds.simulation.statistics import quantile
from adambounds.simulation.witness.forced import TILE, event_probability, forced_runs
from adambounds.simulation.witness.result import DIGITS, Witness
from adambounds.simulation.witness.search import Search
from adambounds.simulation.witness.shapes import floats
from adambounds.simulation.witness.trap import Trap
from adambounds.theorems.result import Result

_SEARCH_STEPS, _FRESH_STEPS, _RUN_STEPS = 4e9, 3e9, 2**23  # at effort 1
_FEWEST_RUNS, _MOST_RUNS = 256, 16384
_ROUNDING = 1 - 1e-9  # a margin for the sums in floats


def witness(
    setting: Setting,
    *,
    alpha_bar: Numeral | None = None,
    lr: Numeral | None = None,
    seed: Numeral = 0,
    effort: Numeral = 1,
    progress: Progress | None = None,
) -> Witness:
    """An instance inside the class of ``setting`` on which Algorithm 1 is slow, beside the sharp bound.

    The stepsize is yours, or else the one that the sharp theorem certifies. ``effort`` scales the number
    of steps simulated. The level is a lower confidence limit, rounded down.

    >>> found = witness(Setting.preset("smooth", T=10_000), effort=0.01)
    >>> found.bound / 5 < found.level < found.bound
    True
    """
    seed, effort = read_seed(seed), positive(effort, "effort")
    if not 1e-4 <= effort <= 1e4:
        raise refuse("effort", effort, "must be between 1e-4 and 1e4")
    if isinstance(setting, Setting):
        _check_range(setting)
    sharp = bound(setting, theorem="sharp", alpha_bar=alpha_bar, lr=lr, digits=DIGITS)
    x, work = floats(setting), float(effort)
    prefactor, shown = _stepsize(sharp, x.T)

    def report(first: int, share: int) -> Progress | None:
        return progress and (lambda done, total: progress(first + share * done // total, 100))

    limit = int(_RUN_STEPS * work)
    search = Search(x, prefactor, _SEARCH_STEPS * work, 2 * seed, limit=limit, progress=report(0, 55))
    trap = next((trap for trap in search.traps() if _is_member(trap, setting)), None)
    if trap is None:
        raise InputError("no witness was found: the constants are too extreme to be simulated in floats")

    with np.errstate(all="ignore"):
        pilot = forced_runs(trap, x, prefactor, TILE, 2 * seed, limit=limit)
        runs = min(max(int(_FRESH_STEPS * work / pilot.work) * TILE, _FEWEST_RUNS), _MOST_RUNS)
        sample = forced_runs(trap, x, prefactor, runs, 2 * seed + 1, limit=limit, progress=report(55, 45))
    event = event_probability(trap, int(x.T))
    level = lower_limit(sample.stationarity, x.delta, event)
    return Witness(setting, sharp, *shown, trap, event, sample, level, seed, effort)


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


def _stepsize(sharp: Result, T: float) -> tuple[float, tuple[Exact, Exact]]:
    """The prefactor to simulate, and alpha_bar and lr as they are shown."""
    alpha_bar, lr = sharp.request.alpha_bar, sharp.request.lr
    if not (alpha_bar or lr):
        if not sharp.guaranteed:
            raise InputError(f"alpha_bar is needed, as the sharp theorem certifies none here: {sharp.reason}")
        alpha_bar = sharp.rational("alpha_bar")
    name, given = ("lr", lr) if lr else ("alpha_bar", alpha_bar)
    if given is None or not 1e-200 <= given <= 1e100:
        raise refuse(name, given, "must be between 1e-200 and 1e100 to be simulated")
    root = exact(math.sqrt(T))
    if lr:
        return float(lr * root), (round_down(lr * root, DIGITS), lr)
    return float(given), (given, round_down(given / root, DIGITS))


def _is_member(trap: Trap, setting: Setting) -> bool:
    try:
        return not trap.unproved(setting)
    except InputError:  # a number that left the range of floats
        return False
