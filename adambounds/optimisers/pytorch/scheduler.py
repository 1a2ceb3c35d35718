"""The learning rates that a PyTorch scheduler will set, as a largest lr and a schedule."""

import copy
import gc
import math
import warnings
from typing import NamedTuple

from torch.optim import lr_scheduler
from torch.optim.lr_scheduler import LRScheduler

from adambounds.algorithms.schedules import Schedule
from adambounds.errors import refuse
from adambounds.optimisers.parameters import Doubt
from adambounds.optimisers.pytorch.optimiser import LiveOptimiser, replaced_methods
from adambounds.optimisers.pytorch.reach import names_read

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
    if not isinstance(scheduler, LRScheduler | None):
        raise refuse("scheduler", scheduler, "must be a scheduler from torch.optim.lr_scheduler")
    if scheduler and scheduler.optimizer is not live.optimiser:
        raise refuse("scheduler", type(scheduler).__name__, "must belong to this optimiser")
    parts, assumed = _parts(scheduler), "neither ReduceLROnPlateau nor the loop edits the lr"
    variables, others = names_read(function for part in parts for function in _functions(part))
    if scheduler:
        when = "every step" if every == 1 else f"every {every} steps"
        assumed = f"scheduler.step() is called with no argument after {when}, and alone edits the lr"
    if variables:
        assumed += f"; the loop does not change {', '.join(sorted(variables))}"
    lr = live.follower.lr if live.follower else live.settings.get("initial_lr", live.settings["lr"])
    try:
        _require_only(live, parts, steps)
        if scheduler is None:
            return Rates(lr, live.follower.schedule if live.follower else None, "", assumed)
        if every == 1 and (named := _named_schedule(live, scheduler, steps)):
            return Rates(lr, named, "", assumed)
        _require_unread(others)
        largest, schedule = _played(live, scheduler, steps, every)
        if schedule is None:  # a variable that gives a constant rate is there for the loop to change
            _require_unread(variables)
        return Rates(largest, schedule, "", assumed)
    except _Objection as objection:
        return Rates(lr, None, objection.args[0], assumed)


def _parts(scheduler: LRScheduler | None) -> list[LRScheduler]:
    """Itself, and those that it joins."""
    joined = [part for each in getattr(scheduler, "_schedulers", ()) for part in _parts(each)]
    return [scheduler, *joined] if scheduler else []


def _functions(scheduler: LRScheduler) -> list[object]:
    """Those that the user gave to one of PyTorch's schedulers."""
    scale = getattr(scheduler, "_scale_fn_custom", None)
    return [scale] if scale else getattr(scheduler, "lr_lambdas", [])


def _require_unread(names: set[str]) -> None:
    if names:
        doubt = f"the scheduler reads {', '.join(sorted(names))}, which is not known to stay fixed"
        raise _Objection(Doubt(f"{doubt}; make the rate a function of the step and of plain numbers"))


def _require_only(live: LiveOptimiser, parts: list[LRScheduler], steps: int) -> None:
    """Nothing may set the lr but the ``parts``, or the schedule that ``torch_adam`` attached."""
    attached = _attached(live)
    is_scheduled = attached or any("initial_lr" in group for group in live.groups)
    if follower := live.follower:
        is_fresh = all((g.get("next_step"), g["lr"]) == (1, follower.rate(1)) for g in live.groups)
        if is_scheduled or not is_fresh or steps != follower.T:
            raise _Objection(f"its own schedule of {follower.T} steps is not left to run")
    if is_scheduled and not parts:
        raise _Objection("a scheduler is attached; pass it as scheduler=")
    for each in parts + attached:
        name = type(each).__name__
        if isinstance(each, lr_scheduler.ReduceLROnPlateau):
            raise _Objection("ReduceLROnPlateau reacts to the run; use a schedule fixed in advance")
        if each not in parts:
            cure = "join them in a ChainedScheduler or SequentialLR, or delete the one that is not used"
            raise _Objection(f"another scheduler, {name}, is attached too; {cure}")
        if not type(each).__module__.startswith("torch.") or replaced_methods(each, ("step", "get_lr")):
            raise _Objection(Doubt(f"this {name} is not PyTorch's own; give its formula to a LambdaLR"))
        if getattr(each, "cycle_momentum", False):
            raise _Objection("the scheduler moves the momentum too; set cycle_momentum=False")


def _attached(live: LiveOptimiser) -> list[LRScheduler]:
    """An optimiser does not know its schedulers, so they are sought among the objects that refer to it."""
    holders = gc.get_referrers(live.optimiser)
    if attributes := [each for each in holders if type(each) is dict and "last_epoch" in each]:
        holders = holders + gc.get_referrers(*attributes)  # the old list is among them, so += would loop
    return [each for each in holders if issubclass(type(each), LRScheduler)]


def _named_schedule(live: LiveOptimiser, scheduler: LRScheduler, steps: int) -> Schedule | None:
    """A fresh warm-up, cosine, or chain of the two, in just the form that ``Schedule`` documents."""
    parts = scheduler._schedulers if type(scheduler) is lr_scheduler.ChainedScheduler else [scheduler]
    ramps = [part for part in parts if type(part) is lr_scheduler.LinearLR]
    cosines = [part for part in parts if type(part) is lr_scheduler.CosineAnnealingLR]
    if len(ramps) > 1 or len(cosines) > 1 or len(ramps) + len(cosines) < len(parts):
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
    live: LiveOptimiser, scheduler: LRScheduler, steps: int, every: int
) -> tuple[float, Schedule | None]:
    """The largest rate, and the factors of it. A function that keeps a count plays differently each time."""
    if steps > MAX_PLAYED:
        limit = f"beyond {MAX_PLAYED:,} steps, only a float lr's warm-up or cosine over the run can be read"
        raise _Objection(Doubt(limit))
    calls = math.ceil(steps / every)
    rates, again = _play(live, scheduler, calls), _play(live, scheduler, min(calls, _REPLAYED))
    if not (all(0 <= rate < math.inf for rate in rates) and any(rates)):
        raise _Objection("the rates must be finite, at least 0, and not all 0")
    if rates[: len(again)] != again:
        raise _Objection(
            "two copies of the scheduler gave different rates: it keeps an outside state, which they have "
            "now advanced; make the rate a function of the step alone"
        )
    if (largest := max(rates)) == min(rates):
        return largest, None
    return largest, Schedule("given", factors=tuple(rates[t // every] / largest for t in range(steps)))


def _play(live: LiveOptimiser, scheduler: LRScheduler, calls: int) -> list[float]:
    """Step a copy of the scheduler, on a copy of the optimiser that shares its tensors."""
    shared = {id(part): part for part in (live.optimiser.state, *live.tensors)}
    rates: list[list[float]] = [[] for _ in live.groups]
    try:
        twin, groups = copy.deepcopy((scheduler, live.groups), shared)
        with warnings.catch_warnings(action="ignore"):  # no optimiser has stepped
            for call in range(calls):
                if call:
                    twin.step()
                for own, group in zip(rates, groups, strict=True):
                    own.append(float(group["lr"]))
    except Exception as error:  # a function of the user's may raise anything
        raise _Objection(f"the scheduler fails after {len(rates[0])} calls: {error}") from error
    if any(own != rates[0] for own in rates[1:]):
        raise _Objection("the scheduler gives the parameter groups different rates")
    return rates[0]
