"""Whether a theorem covers an optimiser: one that is described, or the live one of a PyTorch script."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from adambounds.algorithms.adam import Adam
from adambounds.algorithms.base import Algorithm, read_flag
from adambounds.algorithms.named import read_optimiser
from adambounds.algorithms.sgd import SGD
from adambounds.arithmetic.exact import Numeral, exact, integer
from adambounds.errors import InputError, refuse
from adambounds.optimisers.candidate import Candidate
from adambounds.optimisers.coverage import Coverage
from adambounds.optimisers.judge import Problem, Unseen, judge
from adambounds.optimisers.parameters import dtype_objection, layout_objection, start_objections
from adambounds.optimisers.precision import counter_objection
from adambounds.optimisers.pytorch.loader import RESHUFFLING, batch_size, batches_verdict, sampling_objection
from adambounds.optimisers.pytorch.optimiser import LiveOptimiser
from adambounds.optimisers.pytorch.scheduler import read_rates
from adambounds.optimisers.pytorch.script import script_of
from adambounds.optimisers.pytorch.tensors import LARGEST_COUNT, stored
from adambounds.problems.models.model import Model
from adambounds.setting import Setting
from adambounds.theorems.claims import Hypothesis
from adambounds.theorems.result import Result

if TYPE_CHECKING:
    from torch.optim import Optimizer
    from torch.optim.lr_scheduler import LRScheduler
    from torch.utils.data import DataLoader

MAX_STEPS = 10**30


def check(
    setting: Setting | Problem | None = None,
    *,
    optimiser: Algorithm | str = "adam",
    steps: Numeral | None = None,
    criterion: str | None = None,
    delta: Numeral | None = None,
    reshuffle: bool = False,
    **hyperparameters: Any,
) -> Coverage:
    """Judge ``optimiser``, by default PyTorch's Adam, with ``hyperparameters`` such as lr, betas and clip.

    ``setting``, which may be a model, brings the problem's constants and default ``steps`` and ``delta``;
    without it the stepsize stays undecided. Its own beta1, eps and v_init are not taken for the optimiser's.
    ``criterion`` admits only guarantees in "probability" or in "expectation". ``reshuffle`` says that the
    batches come from passes through the data.

    >>> check(steps=1000, amsgrad=True)
    <not covered: ...no AMSGrad (fails), stepsize (undecided)>
    """
    count = _read_steps(steps, setting)
    for other, own in {"max_grad_norm": "clip", "T": "steps", "optimizer": "optimiser"}.items():
        if other in hyperparameters:
            raise refuse(other, hyperparameters[other], f"is called {own} here")
    if hasattr(hyperparameters.get("betas"), "tolist"):
        hyperparameters["betas"] = hyperparameters["betas"].tolist()
    if not isinstance(optimiser, Algorithm | str):
        condition = "must be a name, or an Adam or SGD of this package; for a live one, call check_optimiser"
        raise refuse("optimiser", type(optimiser).__name__, condition)
    candidate = Candidate.of(read_optimiser(optimiser), count, **hyperparameters)
    found = judge(candidate, setting, criterion, Unseen(), delta)
    if read_flag(reshuffle, "reshuffle"):
        sampling = Hypothesis("fresh batches", "fails", f"{RESHUFFLING}; sample with replacement")
        return replace(found, verdicts=(*found.verdicts, sampling))
    return found


def check_optimiser(
    optimiser: Optimizer,
    setting: Setting | Problem | None = None,
    *,
    steps: Numeral | None = None,
    scheduler: LRScheduler | None = None,
    scheduler_every: Numeral = 1,
    loader: DataLoader | None = None,
    clip: Numeral | None = None,
    criterion: str | None = None,
    delta: Numeral | None = None,
) -> Coverage:
    """``check`` for a ``torch.optim`` Adam, AdamW, RMSprop or SGD before its first step. It is only read.

    The loop is to call ``scheduler.step()`` after each ``scheduler_every`` steps, to take its batches from
    ``loader``, and to clip the gradient's norm at ``clip``, as far as these are given.
    """
    live, count = LiveOptimiser(optimiser), _read_steps(steps, setting)
    every = integer(scheduler_every, "scheduler_every", 1, MAX_STEPS)
    if live.follower and count + 1 == live.follower.T:  # the last step changes nothing that is bounded
        count += 1
    rates = read_rates(live, scheduler, count, every)
    objections = live.objections()
    if script := script_of(setting):
        objections["the script that was read"] = script.objection(live.trained)
    if loader is not None:
        objections["fresh batches"] = sampling_objection(loader)

    given = live.keywords() | {"lr": rates.lr, "schedule": rates.schedule, "clip": clip}
    candidate = Candidate.of(SGD() if live.kind == "SGD" else Adam(), count, **given)
    found = judge(candidate, setting, criterion, _unseen(scheduler, every, loader), delta)
    verdicts = {verdict.hypothesis: verdict for verdict in found.verdicts}
    if rates.objection:
        name = "constant lr" if "constant lr" in verdicts else "known schedule"
        verdicts[name] = Hypothesis(name, "undecided" if rates.is_unread else "fails", rates.objection)
    arrays = stored(live.trained)
    if found.setting:
        objections |= start_objections(arrays, found.setting)
        problem = getattr(setting, "problem", setting)  # a fit knows its model
        if isinstance(problem, Model) and objections.get("start") == "":
            objections["start"] = layout_objection([tuple(tensor.shape) for tensor in live.trained], problem)
        if loader is not None and (found.setting.source != "asserted" or hasattr(problem, "batch")):
            verdicts["batches"] = batches_verdict(loader, problem)
    bounded: list[Result | None] = [result for result in found.answers if result.guaranteed]
    rounding = (dtype_objection(arrays, candidate.algorithm, result) for result in bounded or [None])
    counting = counter_objection(candidate.algorithm, exact(count), LARGEST_COUNT)
    objections["dtype"] = next(filter(None, rounding), counting and f"PyTorch {counting}")
    verdicts |= {name: Hypothesis.that(name, not why, why) for name, why in objections.items()}
    return replace(found, verdicts=tuple(verdicts.values()))


def _read_steps(steps: Numeral | None, problem: object) -> int:
    """The length of the run, by default the T of a problem that is a setting."""
    if not (isinstance(problem, Setting | None) or callable(getattr(problem, "setting", None))):
        condition = (
            "must be a Setting or a model; for a live optimiser, call check_optimiser(optimiser, setting)"
        )
        raise refuse("setting", type(problem).__name__, condition)
    if steps is None and isinstance(problem, Setting):
        steps = problem.T
    if steps is None:
        raise InputError("required but not given: steps (the length of the run)")
    return integer(steps, "steps", 1, MAX_STEPS)


def _unseen(scheduler: LRScheduler | None, every: int, loader: DataLoader | None) -> Unseen:
    unseen = Unseen(rates="neither ReduceLROnPlateau nor the loop edits the lr", has_parameters=True)
    if scheduler:
        when = "every step" if every == 1 else f"every {every} steps"
        rates = f"the scheduler is stepped after {when}, depends on nothing else, and alone edits the lr"
        unseen = unseen._replace(rates=rates)
    if loader is None:
        return unseen
    batches = "each step takes a new batch from the loader, whose generator is not seeded again"
    return unseen._replace(
        batches=f"{batches}; the constants are for its data, in batches of {batch_size(loader)}"
    )
