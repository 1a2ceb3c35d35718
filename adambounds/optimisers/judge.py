"""Putting a candidate optimiser to every theorem."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol

from adambounds.arithmetic.exact import Exact, Numeral, exact
from adambounds.bounds.questions import guarantees
from adambounds.optimisers.candidate import Candidate
from adambounds.optimisers.coverage import Coverage
from adambounds.optimisers.pytorch.script import script_of
from adambounds.problems.models.model import Model
from adambounds.setting import Setting, read_parameter
from adambounds.theorems.claims import Claim, Hypothesis
from adambounds.theorems.request import read_request
from adambounds.theorems.result import Result


class Problem(Protocol):
    """A model, an instance or a fit."""

    def setting(self, **parameters: Numeral | None) -> Setting: ...


class Unseen(NamedTuple):
    """What a guarantee needs of the run itself. The defaults are for a run of which nothing is seen."""

    batches: str = "each step draws a fresh, independent batch, as the constants describe"
    rates: str = "the lr is not edited during the run"
    has_parameters: bool = False


def judge(
    candidate: Candidate,
    problem: Setting | Problem | None,
    criterion: str | None,
    unseen: Unseen,
    delta: Numeral | None,
) -> Coverage:
    """Ask every theorem. The verdicts are on the closest one's hypotheses."""
    read_request(criterion)
    if isinstance(problem, Model) and candidate.decay and not problem.l2:
        problem = problem.changed(l2=candidate.decay)
    run: dict[str, Any] = {"T": max(candidate.T, 10)}
    if delta is not None:
        run["delta"] = read_parameter("delta", delta)
    settings = _descriptions(problem, run)
    setting = settings[0] if settings else None
    closest = candidate.closest_theorems()
    verdicts = candidate.hypotheses(closest[0]) if closest else []
    if not closest:
        verdicts.append(Hypothesis("a theorem", "fails", f"none here is about {candidate.algorithm.name}"))
    verdicts += [Hypothesis(f"{name} > 0", "fails", f"{name} is 0") for name in candidate.zeros]
    can_ask = candidate.T >= 10 and all(verdict.status == "holds" for verdict in verdicts)
    asked = (guarantees(each, candidate.algorithm, criterion=criterion) for each in settings if can_ask)
    answers = _best_of_each_claim(result for results in asked for result in results)
    is_loss_known = script_of(problem) is not None
    if candidate.decay:
        verdicts = [verdict for verdict in verdicts if verdict.hypothesis != "no weight decay"]
        verdicts.append(_decay_verdict(candidate.decay, setting))
    elif setting and setting.ridge:
        verdicts.append(_ridge_verdict(setting.ridge, is_loss_known))
    verdicts.append(_stepsize_verdict(answers, setting, can_ask, criterion))
    ridge = setting.ridge if setting and setting.ridge else exact(0)
    decay = ridge if candidate.decay or is_loss_known else exact(0)
    assumed = _assumed(decay, setting, unseen)
    return Coverage(candidate, setting, criterion, tuple(verdicts), assumed, answers, decay)


def _descriptions(problem: Setting | Problem | None, run: dict[str, Any]) -> list[Setting]:
    """A model's favourite setting may let the noise grow with f, which some claims do not allow."""
    if problem is None:
        return []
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


def _decay_verdict(decay: Exact, setting: Setting | None) -> Hypothesis:
    """Coupled decay w adds w |theta|²/2 to the loss, so the constants must be those with that ridge."""
    if setting and setting.ridge is not None and float(setting.ridge) == float(decay):
        return Hypothesis("weight decay is the ridge", "holds", f"the constants include l2 = {decay}")
    if setting and setting.ridge is not None:
        found = f"the constants have the ridge {setting.ridge}"
    else:
        found = "the constants are not known to include it (if they do, give ridge)"
    cure = f"get them with l2 = {decay} (in from_torch, weight_decay), and keep the penalty out of the loss"
    return Hypothesis(
        "no weight decay", "fails", f"it adds the ridge {decay} to the loss, but {found}; {cure}"
    )


def _ridge_verdict(ridge: Exact, is_loss_known: bool) -> Hypothesis:
    """For an optimiser without weight decay. A loss that from_torch has read contains no ridge."""
    name = "the ridge is counted once"
    if is_loss_known:
        return Hypothesis(
            name, "fails", f"from_torch had weight_decay = {ridge}, but the optimiser adds no ridge"
        )
    return Hypothesis(
        name, "holds", f"provided that the loss contains it: the constants include l2 = {ridge}"
    )


def _stepsize_verdict(
    answers: Sequence[Result], setting: Setting | None, was_asked: bool, criterion: str | None
) -> Hypothesis:
    if not (setting and was_asked):
        need = "once the hypotheses above hold" if setting else "with the problem's constants"
        return Hypothesis("stepsize", "undecided", f"can be judged only {need}")
    reasons = "; ".join(dict.fromkeys(result.reason for result in answers))
    is_safe = any(result.guaranteed for result in answers)
    return Hypothesis.that("stepsize", is_safe, reasons or f"no theorem about it bounds in {criterion}")


def _assumed(decay: Exact, setting: Setting | None, unseen: Unseen) -> tuple[str, ...]:
    loss = "the loss is the one that the constants describe"
    if decay:
        loss += ", without the ridge, which weight_decay adds"
    elif setting and setting.ridge:
        loss += f", and itself contains the ridge {setting.ridge} |theta|^2/2"
    assumed = [loss, unseen.batches, "the loop does not clip, scale or accumulate gradients", unseen.rates]
    if setting and setting.start is None:
        limit = f" and |grad f| <= {setting.grad_norm}" if setting.grad_norm_given else ""
        assumed.append(f"f - f* <= {setting.gap}{limit} at the start, which the setting does not record")
    elif setting and not unseen.has_parameters:
        assumed.append(f"the run begins at the setting's start ({setting.start})")
    return (*assumed, "rounding is negligible")
