"""From a question to a checked certificate: race the routes, round to printable digits, and check those."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from flint import arb

from adambounds.arithmetic.balls import bits_for, precision
from adambounds.arithmetic.exact import Exact
from adambounds.arithmetic.rounding import round_down, round_up
from adambounds.setting import Setting
from adambounds.theorems.certificate import Certificate
from adambounds.theorems.checker import Check, accept
from adambounds.theorems.scan import Scan
from adambounds.theorems.search import OUTSIDE, fits_floats, in_range, logarithm, search_bits
from adambounds.theorems.sharp import search
from adambounds.theorems.sharp.model import Model
from adambounds.theorems.sharp.search import Draft, Stepsizes
from adambounds.theorems.sharp.statement import ROUTES, STATEMENTS
from adambounds.theorems.values import STEPSIZES

Answer = TypeVar("Answer")
Drafts = Mapping[str, Draft]
"""Where the search along each route ended: the place to start on a similar question."""

_STEPSIZE_DIGITS, _SOLVED_DIGITS, _FINE_DIGITS = 4, 9, 12


class Question(NamedTuple):
    """A setting, with a stepsize in one of its two forms or with neither to ask for the best."""

    setting: Setting
    alpha_bar: Exact | None = None
    lr: Exact | None = None
    digits: int = 4
    routes: tuple[str, ...] = ROUTES

    @property
    def has_stepsize(self) -> bool:
        return bool(self.alpha_bar or self.lr)


class Found(NamedTuple):
    """A certificate that the checker has accepted, and where its search ended."""

    check: Check
    drafts: Drafts

    @property
    def certificate(self) -> Certificate:
        return self.check.certificate

    @property
    def printed_bound(self) -> Exact:
        return self.certificate.S


def certify(question: Question, near: Found | None = None) -> Found | None:
    """The best certificate that the search finds and the checker accepts."""
    return _at_any_range(question, lambda models: _best(question, models, near.drafts if near else {}))


def scan(question: Question, name: str, digits: int) -> Scan[Found]:
    """``question`` at many values of one parameter."""

    def solve(value: Exact, near: Found | None) -> Found | None:
        if name in STEPSIZES:
            return certify(question._replace(**{name: value}), near)  # type: ignore[arg-type]
        return certify(question._replace(setting=question.setting.replace(**{name: value})), near)

    return Scan(solve, name, digits)


def certify_largest(question: Question) -> Found | None:
    """A certificate for nearly the largest stepsize that has one."""

    def largest(models: list[Model]) -> Found | None:
        found = [(model, draft) for model in models if (draft := _quietly(search.free, model, largest=True))]
        if not found:
            return None
        model, draft = max(found, key=lambda pair: pair[1].log_alpha_bar)
        return _rounded(question, model, draft, {})

    return _at_any_range(question._replace(alpha_bar=None, lr=None), largest)


def momentum_margin(setting: Setting) -> arb:
    """1 - q, on which no choice of route or certificate has any effect."""
    formulas = STATEMENTS["basic"].formulas.program
    with precision(search_bits(setting)):
        return formulas.function(("momentum",), formulas.branch(setting.values))(setting.balls())[0]


def open_models(question: Question, *, wide: bool) -> list[Model]:
    """The routes on which some G_z is both above the gap's gradient and small enough for c > 0."""
    models = [Model(question.setting, route, wide=wide) for route in question.routes]
    return [model for model in models if model.floor < model.ceiling]


def _at_any_range(question: Question, answer: Callable[[list[Model]], Found | None]) -> Found | None:
    """``answer`` on floats, which are quick, unless their range or accuracy may be what stops it."""
    setting = question.setting
    if not (in_range(setting, question.alpha_bar, question.lr) and momentum_margin(setting) > 0):
        return None
    with precision(search_bits(setting)):
        if fits_floats(setting, question.alpha_bar, question.lr):
            models = _quietly(open_models, question, wide=False) or []
            if found := answer(models):
                return found
            if question.has_stepsize and any(_quietly(search.free, m, enough=math.inf) for m in models):
                return None  # floats serve for this setting, so it is the stepsize that fails
        return answer(_quietly(open_models, question, wide=True) or [])


def _quietly(function: Callable[..., Answer], *arguments: object, **options: object) -> Answer | None:
    try:
        return function(*arguments, **options)
    except OUTSIDE:
        return None


def _best(question: Question, models: list[Model], near: Drafts) -> Found | None:
    """Search each route for as long as it can still win, and certify the winner."""
    stepsizes = _stepsizes(question)[2] if question.has_stepsize else None
    drafts: dict[str, Draft] = {}
    for model in _best_first(models, near):
        rival = min((draft.log_S for draft in drafts.values()), default=math.inf)
        if draft := _draft(model, stepsizes, near.get(model.route), rival):
            drafts[model.route] = draft
    finished = _checked if stepsizes else _rounded
    for model in _best_first(models, drafts)[: len(drafts)]:
        if found := finished(question, model, drafts[model.route], drafts):
            return found
    if stepsizes and drafts and question.digits < _FINE_DIGITS:  # a coarse rounding may not be covered too
        return _best(question._replace(digits=_FINE_DIGITS), models, near)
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


def _rounded(question: Question, model: Model, draft: Draft, drafts: Drafts) -> Found | None:
    """A certificate for a printable stepsize just below the draft's, sought as if it had been typed in."""
    digits = min(question.digits, _STEPSIZE_DIGITS)
    for clearance in (3e-5, 1e-3, 0.01, 0.1, 1):
        alpha_bar = round_down(arb(draft.log_alpha_bar - clearance).exp(), digits)
        typed = question._replace(alpha_bar=alpha_bar, lr=None)
        final = _covering(model, _stepsizes(typed)[2], draft)
        if final and (found := _checked(typed, model, final, drafts)):
            return found
    return None


def _stepsizes(question: Question) -> tuple[Exact, Exact, Stepsizes]:
    """The stepsize in both forms, the new one rounded down, and their range as given and as printed."""
    alpha_bar, lr, T = question.alpha_bar, question.lr, question.setting.values["T"]
    if alpha_bar:
        lr = _root_down(alpha_bar * alpha_bar / T, question.digits)
    assert lr is not None
    from_lr = _root_down(lr * lr * T, question.digits)  # covered too, so typing lr back costs nothing
    alpha_bar = alpha_bar or from_lr
    logs = [
        logarithm(form) + shift
        for value, shift in ((alpha_bar, 0.0), (from_lr, 0.0), (lr, logarithm(T) / 2))
        for form in (value, round_down(value, question.digits))
    ]
    return alpha_bar, lr, Stepsizes(min(logs), max(logs))


def _root_down(square: Exact, digits: int) -> Exact:
    """The square root, rounded down, and exact if it has so few digits."""
    with precision(bits_for(digits) + 64):
        root = square.ball().sqrt()
        tie = round_down(root * (1 + arb(10) ** -(digits + 3)), digits)
    return tie if tie * tie == square else round_down(root, digits)


def _checked(question: Question, model: Model, draft: Draft, drafts: Drafts) -> Found | None:
    """The draft in decimal digits, if the checker accepts them. If it can be, S is the printed bound."""
    alpha_bar, lr, stepsizes = _stepsizes(question)
    choices = model.choose_rounded(draft.choices)
    if (tight := search.finish(model, stepsizes, draft)) is None:
        return None

    def rounded_up(logarithm: float, digits: int = _SOLVED_DIGITS) -> Exact:
        return round_up(arb(logarithm).exp(), digits)

    printed = rounded_up(tight.log_S, min(question.digits, _SOLVED_DIGITS))
    loose = search.finish(model, stepsizes, tight, logarithm(printed))
    for solved, S in (loose, printed), (tight, rounded_up(tight.log_S)):
        if solved:
            numbers = {"G_z": rounded_up(solved.log_G_z), "Q": rounded_up(solved.log_Q), "S": S, **choices}
            statement = STATEMENTS[model.route]
            certificate = Certificate(statement, model.setting, {"alpha_bar": alpha_bar, "lr": lr}, numbers)
            if check := accept(certificate, question.digits):
                return Found(check, drafts)
    return None
