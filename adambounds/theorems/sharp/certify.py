"""From a question to a checked certificate: race the routes, round to printable digits, and check those."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from flint import arb

from adambounds.arithmetic.balls import bits_for, precision
from adambounds.arithmetic.exact import Exact
from adambounds.arithmetic.rounding import round_down, round_up
from adambounds.setting import Setting
from adambounds.theorems.certificate import Certificate
from adambounds.theorems.checker import Certified, accept
from adambounds.theorems.request import Request
from adambounds.theorems.result import Result
from adambounds.theorems.search import OUTSIDE, fits_floats, in_range, logarithm, search_bits
from adambounds.theorems.sharp import search
from adambounds.theorems.sharp.model import Model
from adambounds.theorems.sharp.search import Draft, Stepsizes
from adambounds.theorems.sharp.statement import ROUTES, STATEMENTS

Answer = TypeVar("Answer")
Drafts = Mapping[str, Draft]
"""Where the search along each route ended: the place to start on a similar question."""

_STEPSIZE_DIGITS, _SOLVED_DIGITS, _FINE_DIGITS = 4, 9, 12


@dataclass(frozen=True, repr=False, eq=False)
class Found(Certified):
    """A result that remembers where its search ended."""

    drafts: Drafts = field(default_factory=dict)


def certify(setting: Setting, request: Request, near: Result | None = None) -> Found | None:
    """The best certificate that the search finds and the checker accepts, at the stepsize given if any."""
    drafts = near.drafts if isinstance(near, Found) else {}
    return _at_any_range(setting, request, lambda models: _best(request, models, drafts))


def certify_largest(setting: Setting, request: Request) -> Found | None:
    """A certificate for nearly the largest stepsize that has one."""

    def largest(models: list[Model]) -> Found | None:
        found = [(model, draft) for model in models if (draft := _quietly(search.free, model, largest=True))]
        if not found:
            return None
        model, draft = max(found, key=lambda pair: pair[1].log_alpha_bar)
        return _rounded(request, model, draft, {})

    return _at_any_range(setting, replace(request, alpha_bar=None, lr=None), largest)


def momentum_margin(setting: Setting) -> arb:
    """1 - q, on which no choice of route or certificate has any effect."""
    formulas = STATEMENTS["basic"].formulas.program
    with precision(search_bits(setting)):
        return formulas.function(("momentum",), formulas.branch(setting.values))(setting.balls())[0]


def open_models(setting: Setting, request: Request, *, wide: bool) -> list[Model]:
    """The routes on which some G_z is both above the gap's gradient and small enough for c > 0."""
    models = [Model(setting, route, wide=wide) for route in ROUTES if request.route in (None, route)]
    return [model for model in models if model.floor < model.ceiling]


def _at_any_range(
    setting: Setting, request: Request, answer: Callable[[list[Model]], Found | None]
) -> Found | None:
    """``answer`` on floats, which are quick, unless their range or accuracy may be what stops it."""
    if not (in_range(setting, request.stepsize) and momentum_margin(setting) > 0):
        return None
    with precision(search_bits(setting)):
        if fits_floats(setting, request.stepsize):
            models = _quietly(open_models, setting, request, wide=False) or []
            if found := answer(models):
                return found
            if request.stepsize and any(_quietly(search.free, m, enough=math.inf) for m in models):
                return None  # floats serve for this setting, so it is the stepsize that fails
        return answer(_quietly(open_models, setting, request, wide=True) or [])


def _quietly(function: Callable[..., Answer], *arguments: object, **options: object) -> Answer | None:
    try:
        return function(*arguments, **options)
    except OUTSIDE:
        return None


def _best(request: Request, models: list[Model], near: Drafts) -> Found | None:
    """Search each route for as long as it can still win, and certify the winner."""
    stepsizes = _stepsizes(request, models[0])[2] if request.stepsize and models else None
    drafts: dict[str, Draft] = {}
    for model in _best_first(models, near):
        rival = min((draft.log_S for draft in drafts.values()), default=math.inf)
        if draft := _draft(model, stepsizes, near.get(model.route), rival):
            drafts[model.route] = draft
    finished = _checked if stepsizes else _rounded
    for model in _best_first(models, drafts)[: len(drafts)]:
        if found := finished(request, model, drafts[model.route], drafts):
            return found
    if stepsizes and drafts and request.digits < _FINE_DIGITS:  # a coarse rounding may not be covered too
        return _best(replace(request, digits=_FINE_DIGITS), models, near)
    return None


def _best_first(models: list[Model], drafts: Drafts) -> list[Model]:
    return sorted(models, key=lambda model: drafts[model.route].log_S if model.route in drafts else math.inf)


def _draft(model: Model, stepsizes: Stepsizes | None, near: Draft | None, rival: float) -> Draft | None:
    """One route's best draft, at the given stepsizes if there are any."""
    if stepsizes and near and (draft := search.fixed(model, stepsizes, near, rival=rival)):
        return draft
    best = _quietly(search.free, model, near, rival=rival)
    if stepsizes is None:
        return best
    if best and best.log_S > rival:  # no given stepsize beats the best one
        return None
    if best and stepsizes.high < best.log_alpha_bar - 1:  # short steps have less curvature for a tilt to save
        best = best._replace(choices=best.choices._replace(tilt_angle=0.0))
    return _covering(model, stepsizes, best, rival)


def _covering(
    model: Model, stepsizes: Stepsizes, near: Draft | None, rival: float = math.inf
) -> Draft | None:
    """The best draft at a given stepsize. Near the largest, even a feasible start takes a search."""
    if near and (draft := search.fixed(model, stepsizes, near, rival=rival)):
        return draft
    if draft := search.fixed(model, stepsizes, rival=rival):
        return draft
    start = _quietly(search.free, model, largest=True, enough=-stepsizes.high - 0.1)
    if start and start.log_alpha_bar > stepsizes.high:
        return search.fixed(model, stepsizes, start, rival=rival)
    return None


def _rounded(request: Request, model: Model, draft: Draft, drafts: Drafts) -> Found | None:
    """A certificate for a printable stepsize just below the draft's, sought as if it had been typed in."""
    digits = min(request.digits, _STEPSIZE_DIGITS)
    for clearance in (3e-5, 1e-3, 0.01, 0.1, 1):
        alpha_bar = round_down(arb(draft.log_alpha_bar - clearance).exp(), digits)
        typed = replace(request, alpha_bar=alpha_bar, lr=None)
        final = _covering(model, _stepsizes(typed, model)[2], draft)
        if final and (found := _checked(typed, model, final, drafts)):
            return found
    return None


def _stepsizes(request: Request, model: Model) -> tuple[Exact, Exact, Stepsizes]:
    """The stepsize in both forms, the new one rounded down, and their range as given and as printed."""
    alpha_bar, lr, T = request.alpha_bar, request.lr, model.setting.values["T"]
    if alpha_bar:
        lr = _root_down(alpha_bar * alpha_bar / T, request.digits)
    assert lr is not None
    from_lr = _root_down(lr * lr * T, request.digits)  # covered too, so typing lr back costs nothing
    alpha_bar = alpha_bar or from_lr
    logs = [
        logarithm(form) + shift
        for value, shift in ((alpha_bar, 0.0), (from_lr, 0.0), (lr, logarithm(T) / 2))
        for form in (value, round_down(value, request.digits))
    ]
    return alpha_bar, lr, Stepsizes(min(logs), max(logs))


def _root_down(square: Exact, digits: int) -> Exact:
    """The square root, rounded down, and exact if it has so few digits."""
    with precision(bits_for(digits) + 64):
        root = square.ball().sqrt()
        tie = round_down(root * (1 + arb(10) ** -(digits + 3)), digits)
    return tie if tie * tie == square else round_down(root, digits)


def _checked(request: Request, model: Model, draft: Draft, drafts: Drafts) -> Found | None:
    """The draft in decimal digits, if the checker accepts them. If it can be, S is the printed bound."""
    alpha_bar, lr, stepsizes = _stepsizes(request, model)
    choices = model.choose_rounded(draft.choices)
    if (tight := search.finish(model, stepsizes, draft)) is None:
        return None

    def rounded_up(logarithm: float, digits: int = _SOLVED_DIGITS) -> Exact:
        return round_up(arb(logarithm).exp(), digits)

    printed = rounded_up(tight.log_S, min(request.digits, _SOLVED_DIGITS))
    loose = search.finish(model, stepsizes, tight, logarithm(printed))
    for solved, S in (loose, printed), (tight, rounded_up(tight.log_S)):
        if solved:
            numbers = {"G_z": rounded_up(solved.log_G_z), "Q": rounded_up(solved.log_Q), "S": S, **choices}
            statement = STATEMENTS[model.route]
            certificate = Certificate(statement, model.setting, {"alpha_bar": alpha_bar, "lr": lr}, numbers)
            if check := accept(certificate, request.digits):
                return Found.of(check, request, drafts=drafts)
    return None
