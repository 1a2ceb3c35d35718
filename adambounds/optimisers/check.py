"""Whether a theorem covers an optimiser: one that is described, or the live one of a PyTorch script."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol

from adambounds.algorithms.adam import Adam
from adambounds.algorithms.base import Algorithm, read_flag
from adambounds.algorithms.named import read_optimiser
from adambounds.algorithms.sgd import SGD
from adambounds.arithmetic.exact import Exact, Numeral, exact
from adambounds.arithmetic.reading import integer
from adambounds.bounds.questions import guarantees
from adambounds.errors import InputError, refuse
from adambounds.optimisers.candidate import Candidate
from adambounds.optimisers.coverage import RESHUFFLING, Coverage
from adambounds.optimisers.parameters import Doubt, layout_objection, start_objections
from adambounds.optimisers.precision import LARGEST_TORCH_COUNT, counter_objection, dtype_objection
from adambounds.parameters import read_parameter
from adambounds.problems.models.model import Model
from adambounds.setting import Setting
from adambounds.theorems.claims import Claim, Hypothesis
from adambounds.theorems.request import read_request
from adambounds.theorems.result import Result

if TYPE_CHECKING:
    from torch.optim import Optimizer
    from torch.optim.lr_scheduler import LRScheduler
    from torch.utils.data import DataLoader

MAX_STEPS = 10**30


class Problem(Protocol):
    """A model, an instance or a fit."""

    def setting(self, **parameters: Numeral | None) -> Setting: ...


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
    found = _judge(candidate, setting, criterion, delta)
    unmet = []
    if hasattr(problem := _underlying(setting), "script") and (why := problem.script.objection()):
        unmet.append(Hypothesis("the script that was read", "fails", why))
    if read_flag(reshuffle, "reshuffle"):
        unmet.append(Hypothesis("fresh batches", "fails", f"{RESHUFFLING}; sample with replacement"))
    return replace(found, verdicts=(*found.verdicts, *unmet))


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
    from adambounds.optimisers.pytorch.loader import batch_size, batches_objection, sampling_objection
    from adambounds.optimisers.pytorch.optimiser import LiveOptimiser
    from adambounds.optimisers.pytorch.scheduler import read_rates

    live, count = LiveOptimiser(optimiser), _read_steps(steps, setting)
    every = integer(scheduler_every, "scheduler_every", 1, MAX_STEPS)
    if every != 1 and scheduler is None:
        raise refuse("scheduler_every", scheduler_every, "needs a scheduler")
    if live.follower and count + 1 == live.follower.T:  # the last step changes nothing that is bounded
        count += 1
    rates = read_rates(live, scheduler, count, every)
    given = live.keywords() | {"lr": rates.lr, "schedule": rates.schedule, "clip": clip}
    candidate = Candidate.of(SGD() if live.kind == "SGD" else Adam(), count, **given)
    found, problem = _judge(candidate, setting, criterion, delta), _underlying(setting)

    verdicts = {verdict.hypothesis: verdict for verdict in found.verdicts}
    objections, unseen = {}, found.unseen | {"start": "", "rates": rates.assumed}
    if rates.objection:
        objections["constant lr" if "constant lr" in verdicts else "known schedule"] = rates.objection
        objections["stepsize"] = Doubt("can be judged only once the rates are known")
    objections |= live.objections()
    if hasattr(problem, "script"):
        objections["the script that was read"] = problem.script.objection(live.trained)
        unseen["mode"] = "" if isinstance(problem, Model) else "each step is taken in training mode"
    if loader is not None:
        objections["fresh batches"] = sampling_objection(loader)
        unseen["batches"] = (
            "each step takes a new batch from the loader, whose generator is not seeded again; "
            f"the constants are for its data, in batches of {batch_size(loader)}"
        )
        if found.setting and (found.setting.source != "asserted" or hasattr(problem, "batch")):
            objections["the problem's batches"] = batches_objection(loader, problem)
    if found.setting:
        objections |= start_objections(live.arrays, found.setting)
    if isinstance(problem, Model) and objections.get("start") == "":
        objections["start"] = layout_objection([tuple(tensor.shape) for tensor in live.trained], problem)
    bounded: list[Result | None] = [result for result in found.answers if result.guaranteed]
    rounding = (dtype_objection(live.arrays, candidate.algorithm, result) for result in bounded or [None])
    counting = counter_objection(candidate.algorithm, exact(count), LARGEST_TORCH_COUNT)
    objections["dtype"] = next(filter(None, rounding), counting and f"PyTorch {counting}")
    for name, why in objections.items():
        verdicts[name] = Hypothesis.that(name, not why, why)
        if isinstance(why, Doubt):
            verdicts[name] = Hypothesis(name, "undecided", str(why))
    return replace(
        found, verdicts=tuple(verdicts.values()), unseen=unseen, knows_schedule=not rates.objection
    )


def _underlying(problem: object) -> Any:
    """The model or instance of a fit, or else the problem itself."""
    return getattr(problem, "problem", problem)


def _read_steps(steps: Numeral | None, problem: object) -> int:
    """The length of the run, by default the T of a problem that is a setting."""
    if not (isinstance(problem, Setting | None) or callable(getattr(problem, "setting", None))):
        live = "for a live optimiser, call check_optimiser(optimiser, setting)"
        raise refuse("setting", type(problem).__name__, f"must be a Setting or a model; {live}")
    if steps is None and isinstance(problem, Setting):
        steps = problem.T
    if steps is None:
        raise InputError("required but not given: steps (the length of the run)")
    return integer(steps, "steps", 1, MAX_STEPS)


def _judge(
    candidate: Candidate, problem: Setting | Problem | None, criterion: str | None, delta: Numeral | None
) -> Coverage:
    """Ask every theorem. The verdicts are on the closest one's hypotheses."""
    read_request(criterion)
    run: dict[str, Any] = {"T": max(candidate.T, 10)}
    if delta is not None:
        run["delta"] = read_parameter("delta", delta)
    settings = _descriptions(problem, candidate.decay, run) if problem else []
    setting = settings[0] if settings else None
    no_theorem = Hypothesis("a theorem", "fails", f"none here is about {candidate.algorithm.name}")
    verdicts = next(iter(candidate.closest_theorems().values()), [no_theorem])
    verdicts += [Hypothesis(f"{name} > 0", "fails", f"{name} is 0") for name in candidate.zeros]
    if setting and candidate.T >= 10 and all(verdict.status == "holds" for verdict in verdicts):
        asked = (guarantees(each, candidate.algorithm, criterion=criterion) for each in settings)
        answers = _best_of_each_claim(result for results in asked for result in results)
        reasons = "; ".join(dict.fromkeys(result.reason for result in answers))
        why = reasons or f"no theorem about it bounds in {criterion}"
        stepsize = Hypothesis.that("stepsize", any(result.guaranteed for result in answers), why)
    else:
        need = "once the hypotheses above hold" if setting else "with the problem's constants"
        answers, stepsize = (), Hypothesis("stepsize", "undecided", f"can be judged only {need}")

    ridge = setting.ridge if setting else None
    # The loss must leave the ridge out if there is weight decay. One that from_torch has read never has it.
    needed_decay = ridge if candidate.decay or hasattr(_underlying(problem), "script") else None
    if candidate.decay:
        verdicts = [verdict for verdict in verdicts if verdict.hypothesis != "no weight decay"]
    if candidate.decay or ridge:
        verdicts.append(_ridge_verdict(candidate.decay, ridge, needed_decay))
    unseen = _unseen(setting, needed_decay)
    if batch := getattr(_underlying(problem), "batch", None):
        unseen["batches"] += f" ({batch} rows)"
    return Coverage(candidate, setting, criterion, (*verdicts, stepsize), unseen, answers, needed_decay)


def _descriptions(problem: Setting | Problem, decay: Exact, run: dict[str, Any]) -> list[Setting]:
    """A model's favourite setting may let the noise grow with f, which some claims do not allow."""
    if isinstance(problem, Model) and decay and not problem.l2:
        problem = problem.changed(l2=decay)
    settings = [problem.replace(**run) if isinstance(problem, Setting) else problem.setting(**run)]
    if isinstance(problem, Model) and (settings[0].A or settings[0].B != 1):
        settings += [each for each in problem.settings(**run) if not each.A and each.B == 1][:1]
    return settings


def _best_of_each_claim(results: Iterable[Result]) -> tuple[Result, ...]:
    """The least bound or, if there is none, the last reason."""
    best: dict[Claim, Result] = {}
    for result in results:
        rival = best.get(result.claim)
        if not (rival and rival.guaranteed) or (
            result.guaranteed and result.printed_bound < rival.printed_bound
        ):
            best[result.claim] = result
    return tuple(best.values())


def _ridge_verdict(decay: Exact, ridge: Exact | None, needed_decay: Exact | None) -> Hypothesis:
    """Coupled decay w adds w |theta|²/2 to the loss, so the constants must be those with that ridge."""
    if needed_decay and not decay:
        why = f"from_torch had weight_decay = {ridge}, but the optimiser adds no ridge"
        return Hypothesis("the ridge is counted once", "fails", why)
    if not decay:
        why = f"provided that the loss contains it: the constants include l2 = {ridge}"
        return Hypothesis("the ridge is counted once", "holds", why)
    if ridge is not None and float(ridge) == float(decay):
        return Hypothesis("weight decay is the ridge", "holds", f"the constants include l2 = {decay}")
    unknown = "are not known to include it (if they do, give ridge)"
    found = unknown if ridge is None else f"have the ridge {ridge}"
    cure = f"get them with l2 = {decay} (in from_torch, weight_decay), and keep the penalty out of the loss"
    why = f"it adds the ridge {decay} to the loss, but the constants {found}; {cure}"
    return Hypothesis("no weight decay", "fails", why)


def _unseen(setting: Setting | None, needed_decay: Exact | None) -> dict[str, str]:
    """What a guarantee needs of a run of which nothing is seen."""
    unseen = {
        "loss": "the loss is the one that the constants describe",
        "batches": "each step draws a fresh, independent batch, as the constants describe",
        "loop": "the loop does not clip, scale or accumulate gradients, or edit the parameters",
        "rates": "the lr is not edited during the run",
    }
    if needed_decay:
        unseen["loss"] += ", without the ridge, which weight_decay adds"
    elif setting and setting.ridge:
        unseen["loss"] += f", and itself contains the ridge {setting.ridge} |theta|^2/2"
    if setting and setting.start is None:
        limit = f" and |grad f| <= {setting.grad_norm}" if setting.grad_norm_given else ""
        unseen["gap"] = f"f - f* <= {setting.gap}{limit} at the start, which the setting does not record"
    elif setting:
        unseen["start"] = f"the run begins at the setting's start ({setting.start})"
    return unseen | {"rounding": "rounding is negligible"}
