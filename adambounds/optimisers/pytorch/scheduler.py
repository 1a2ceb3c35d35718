"""The learning rates that a PyTorch scheduler will set, as a largest lr and a schedule."""

import copy
import gc
import math
import warnings
from operator import itemgetter
from typing import NamedTuple

from torch.optim.lr_scheduler import (
    ChainedScheduler,
    CosineAnnealingLR,
    LinearLR,
    LRScheduler,
    ReduceLROnPlateau,
)

from adambounds.algorithms.schedules import Schedule
from adambounds.errors import refuse
from adambounds.optimisers.parameters import Doubt
from adambounds.optimisers.pytorch.optimiser import LiveOptimiser, replaced_methods
from adambounds.optimisers.pytorch.reach import Reach
from adambounds.optimisers.pytorch.script import private_randomness

MAX_PLAYED = 2_000_000
"""The longest run for which a scheduler without a named schedule is played through."""

_REPLAYED = 10_000  # calls


class _Objection(Exception):
    """Why a scheduler's rates cannot be known in advance."""


class Rates(NamedTuple):
    """If there is an objection, ``lr`` is the optimiser's own, and the schedule is unknown."""

    lr: float
    schedule: Schedule | None
    objection: str
    assumed: str


def read_rates(live: LiveOptimiser, scheduler: LRScheduler | None, steps: int, every: int) -> Rates:
    """The rates of a run that calls ``scheduler.step()`` after each ``every`` of its ``steps``."""
    reach, assumed = Reach(scheduler), "neither ReduceLROnPlateau nor the loop edits the lr"
    if scheduler:
        when = "every step" if every == 1 else f"every {every} steps"
        assumed = f"the scheduler is stepped after {when}, depends on nothing else, and alone edits the lr"
    if reach.variables:
        assumed += f"; the loop does not change {', '.join(sorted(reach.variables))}"
    base = live.follower.lr if live.follower else live.settings.get("initial_lr", live.settings["lr"])
    try:
        _require_only(live, scheduler, reach, steps)
        if scheduler is None:
            return Rates(base, live.follower.schedule if live.follower else None, "", assumed)
        if every == 1 and (named := _named_schedule(live, scheduler, steps)):
            return Rates(base, named, "", assumed)
        return Rates(*_played(live, scheduler, reach, steps, every), "", assumed)
    except _Objection as objection:
        return Rates(base, None, objection.args[0], assumed)


def _require_only(live: LiveOptimiser, scheduler: LRScheduler | None, reach: Reach, steps: int) -> None:
    """Nothing may set the lr but the ``scheduler``, or the schedule that ``torch_adam`` attached."""
    others = [type(each).__name__ for each in _attached(live) if each not in reach.schedulers]
    is_scheduled = others or any("initial_lr" in group for group in live.groups)
    if follower := live.follower:
        is_fresh = all((g.get("next_step"), g["lr"]) == (1, follower.rate(1)) for g in live.groups)
        if scheduler or is_scheduled or not is_fresh or steps != follower.T:
            raise _Objection(f"its own schedule of {follower.T} steps is not left to run")
    if scheduler is None:
        if is_scheduled:
            raise _Objection("a scheduler is attached; pass it as scheduler=")
        return
    if not isinstance(scheduler, LRScheduler):
        raise refuse("scheduler", scheduler, "must be a scheduler from torch.optim.lr_scheduler")
    if scheduler.optimizer is not live.optimiser:
        raise refuse("scheduler", type(scheduler).__name__, "must belong to this optimiser")
    if isinstance(scheduler, ReduceLROnPlateau) or "ReduceLROnPlateau" in others:
        raise _Objection("ReduceLROnPlateau reacts to the run; use a schedule fixed in advance")
    if others:
        cure = "join them in a ChainedScheduler or SequentialLR, or delete the one that is not used"
        raise _Objection(f"another scheduler, {others[0]}, is attached too; {cure}")


def _attached(live: LiveOptimiser) -> list[LRScheduler]:
    """An optimiser does not know its schedulers, so they are sought among the objects that refer to it."""
    holders = gc.get_referrers(live.optimiser)
    if attributes := [each for each in holders if type(each) is dict and "last_epoch" in each]:
        holders = holders + gc.get_referrers(*attributes)  # the old list is among them, so += would loop
    return [each for each in holders if issubclass(type(each), LRScheduler)]


def _named_schedule(live: LiveOptimiser, scheduler: LRScheduler, steps: int) -> Schedule | None:
    """A fresh warm-up, cosine, or chain of the two, in just the form that ``Schedule`` documents."""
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


def _played(
    live: LiveOptimiser, scheduler: LRScheduler, reach: Reach, steps: int, every: int
) -> tuple[float, Schedule | None]:
    """A scheduler that draws random numbers, or keeps a count outside itself, plays differently each time."""
    if steps > MAX_PLAYED:
        limit = f"beyond {MAX_PLAYED:,} steps, only a float lr's warm-up or cosine over the run can be read"
        raise _Objection(Doubt(limit))
    calls = math.ceil(steps / every)
    rates = _play(live, scheduler, calls, seed=0)
    again = _play(live, scheduler, min(calls, _REPLAYED), seed=1)
    if not (all(0 <= rate < math.inf for rate in rates) and any(rates)):
        raise _Objection("the rates must be finite, at least 0, and not all 0")
    if rates[: len(again)] != again:
        raise _Objection(
            "two copies of the scheduler gave different rates: it is random, or keeps an outside state, "
            "which they have now advanced; make the rate a function of the step alone"
        )
    largest, is_constant = max(rates), min(rates) == max(rates)
    # A rate that ignores the step, and comes from a variable, is there to be changed by the loop.
    if changing := sorted(reach.changing | reach.variables if is_constant else reach.changing):
        doubt = f"the scheduler reads {', '.join(changing)}, which the run may change"
        raise _Objection(Doubt(f"{doubt}; make the rate a function of the step alone"))
    if is_constant:
        return largest, None
    return largest, Schedule("given", factors=tuple(rates[t // every] / largest for t in range(steps)))


def _play(live: LiveOptimiser, scheduler: LRScheduler, calls: int, seed: int) -> list[float]:
    """Step a copy of the scheduler, on a copy of the optimiser that shares its tensors."""
    if "step" in vars(scheduler):  # a copy would step the original
        raise _Objection("the scheduler's step has been replaced")
    shared = {id(part): part for part in (live.optimiser.state, *live.tensors)}
    settings = itemgetter(*live.each_group[0].keys() - {"lr"})
    rates: list[float] = []
    try:
        twin = copy.deepcopy(scheduler, shared)
        groups = [group for group in twin.optimizer.param_groups if set(live.trained) & set(group["params"])]
        pairs = list(zip(groups, map(settings, live.groups), strict=True))
        with private_randomness(seed), warnings.catch_warnings(action="ignore"):  # no optimiser has stepped
            for call in range(calls):
                if call:
                    twin.step()
                rates.append(float(groups[0]["lr"]))
                for group, original in pairs:
                    if float(group["lr"]) != rates[-1] and not math.isnan(rates[-1]):
                        raise _Objection("the scheduler gives the parameter groups different rates")
                    if settings(group) != original:
                        cure = "if it moves the momentum, set cycle_momentum=False"
                        raise _Objection(f"the scheduler changes more than the lr; {cure}")
    except _Objection:
        raise
    except Exception as error:  # a scheduler may run any code of the user's
        raise _Objection(f"the scheduler fails after {len(rates)} calls: {error}") from error
    return rates
