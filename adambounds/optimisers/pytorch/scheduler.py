"""The learning rates that a PyTorch scheduler will set, as a largest lr and a schedule."""

from __future__ import annotations

import copy
import math
import warnings
from typing import TYPE_CHECKING, NamedTuple

from adambounds.algorithms.schedules import Schedule
from adambounds.errors import refuse
from adambounds.optimisers.pytorch.optimiser import LiveOptimiser, hyperparameters, replaced_methods
from adambounds.optimisers.pytorch.script import private_randomness

if TYPE_CHECKING:
    from torch.optim.lr_scheduler import LRScheduler

MAX_PLAYED = 2_000_000
"""The longest run for which a scheduler without a named schedule is played through."""

_REPLAYED = 10_000  # calls


class _Objection(Exception):
    """Why a scheduler's rates cannot be known in advance."""


class Rates(NamedTuple):
    """If there is an objection, ``lr`` is the optimiser's own, and the schedule is unknown."""

    lr: float
    schedule: Schedule | None = None
    objection: str = ""
    is_unread: bool = False
    """Whether the objection is only that the run is too long to play."""


def read_rates(live: LiveOptimiser, scheduler: LRScheduler | None, steps: int, every: int) -> Rates:
    """The rates of a run that calls ``scheduler.step()`` after each ``every`` of its ``steps``."""
    from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

    base = live.settings.get("initial_lr", live.settings["lr"])
    if follower := live.follower:
        is_fresh = all((g.get("next_step"), g["lr"]) == (1, follower.rate(1)) for g in live.groups)
        if scheduler or "initial_lr" in live.settings or not is_fresh or steps != follower.T:
            return Rates(follower.lr, objection=f"its own schedule of {follower.T} steps is not left to run")
        return Rates(follower.lr, follower.schedule)
    if scheduler is None:
        if any("initial_lr" in group for group in live.groups):
            return Rates(base, objection="a scheduler is attached; pass it as scheduler=")
        return Rates(base)
    if not isinstance(scheduler, LRScheduler | ReduceLROnPlateau):
        raise refuse("scheduler", scheduler, "must be a scheduler from torch.optim.lr_scheduler")
    if scheduler.optimizer is not live.optimiser:
        raise refuse("scheduler", type(scheduler).__name__, "must belong to this optimiser")
    if isinstance(scheduler, ReduceLROnPlateau):
        return Rates(base, objection="ReduceLROnPlateau reacts to the run; use a schedule fixed in advance")
    if every == 1 and (named := _named_schedule(live, scheduler, steps)):
        return Rates(base, named)
    if steps > MAX_PLAYED:
        limit = f"beyond {MAX_PLAYED:,} steps, only a float lr's warm-up or cosine over the run can be read"
        return Rates(base, objection=limit, is_unread=True)
    try:
        return _played(live, scheduler, steps, every)
    except _Objection as objection:
        return Rates(base, objection=str(objection))


def _named_schedule(live: LiveOptimiser, scheduler: LRScheduler, steps: int) -> Schedule | None:
    """A fresh warm-up, cosine, or chain of the two, in just the form that ``Schedule`` documents."""
    from torch.optim.lr_scheduler import ChainedScheduler, CosineAnnealingLR, LinearLR

    parts = scheduler._schedulers if type(scheduler) is ChainedScheduler else [scheduler]
    ramps = [part for part in parts if type(part) is LinearLR]
    cosines = [part for part in parts if type(part) is CosineAnnealingLR]
    if len(ramps) > 1 or len(cosines) > 1 or len(ramps) + len(cosines) < len(parts):
        return None
    if any(replaced_methods(part, ("step", "get_lr")) for part in (scheduler, *parts)):
        return None
    warmup = ramps[0].total_iters + 1 if ramps else 1
    is_named = (
        isinstance(warmup, int)
        and all(isinstance(group["lr"], int | float) for group in live.groups)  # a float32 tensor drifts
        and all(part.last_epoch == 0 for part in parts)
        and all((ramp.start_factor, ramp.end_factor) == (1 / warmup, 1) for ramp in ramps)
        and all((cosine.T_max, cosine.eta_min) == (steps, 0) for cosine in cosines)
        and math.isclose(live.settings["lr"] * warmup, live.settings["initial_lr"], rel_tol=1e-12)
    )
    return Schedule("cosine" if cosines else "warmup", warmup) if is_named else None


def _played(live: LiveOptimiser, scheduler: LRScheduler, steps: int, every: int) -> Rates:
    """A scheduler that draws random numbers, or keeps a count outside itself, plays differently each time."""
    calls = math.ceil(steps / every)
    rates, again = (
        _play(live, scheduler, calls, seed=0),
        _play(live, scheduler, min(calls, _REPLAYED), seed=1),
    )
    if not (all(0 <= rate < math.inf for rate in rates) and any(rates)):
        raise _Objection("the rates must be finite, at least 0, and not all 0")
    if rates[: len(again)] != again:
        raise _Objection(
            "two copies of the scheduler gave different rates: it is random, or keeps an outside state, "
            "which they have now advanced; make the rate a function of the step alone"
        )
    largest = max(rates)
    if min(rates) == largest:
        return Rates(largest)
    return Rates(largest, Schedule("given", factors=tuple(rates[t // every] / largest for t in range(steps))))


def _play(live: LiveOptimiser, scheduler: LRScheduler, calls: int, seed: int) -> list[float]:
    """Step a copy of the scheduler, on a copy of the optimiser that shares its tensors."""
    if "step" in vars(scheduler):  # a copy would step the original
        raise _Objection("the scheduler's step has been replaced")
    shared = {id(part): part for part in (live.optimiser.state, *live.tensors)}
    rates: list[float] = []
    try:
        twin = copy.deepcopy(scheduler, shared)
        groups = [group for group in twin.optimizer.param_groups if set(live.trained) & set(group["params"])]
        first, others = groups[0], groups[1:]
        momentum = first.get("betas"), first.get("momentum")
        with private_randomness(seed), warnings.catch_warnings(action="ignore"):  # no optimiser has stepped
            for call in range(calls):
                if call:
                    twin.step()
                if any(group["lr"] != first["lr"] for group in others):
                    raise _Objection("the scheduler gives the parameter groups different rates")
                if any((group.get("betas"), group.get("momentum")) != momentum for group in groups):
                    raise _Objection("the scheduler moves the momentum; set cycle_momentum=False")
                rates.append(float(first["lr"]))
    except _Objection:
        raise
    except Exception as error:  # a scheduler may run any code of the user's
        raise _Objection(f"the scheduler fails after {len(rates)} calls: {error}") from error
    if hyperparameters(first) | {"lr": 0} != live.each_group[0] | {"lr": 0}:
        raise _Objection("the scheduler changes more than the lr")
    return rates
