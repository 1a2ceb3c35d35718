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
from adambounds.theorems.result import STEPSIZES
from adambounds.theorems.scan import Scan
from adambounds.theorems.search import OUTSIDE, fits_floats, in_range, logarithm, search_bits
from adambounds.theorems.sharp import search
from adambounds.theorems.sharp.model import Model
from adambounds.theorems.sharp.search import Draft, Stepsize
from adambounds.theorems.sharp.statement import ROUTES, STATEMENTS

Answer = TypeVar("Answer")
Drafts = Mapping[str, Draft]
"""Where the search along each route ended: the place to start on a similar question."""

_STEPSIZE_DIGITS, _SHARE_DIGITS, _SOLVED_DIGITS, _FINE_DIGITS = 4, 6, 9, 12


class Question(NamedTuple):
    """A setting, with a stepsize in one of its two forms or with neither to ask for the best."""

    setting: Setting
    alpha_bar: Exact | None = None
    lr: Exact | None = None
    digits: int = 4
    routes: tuple[str, ...] = ROUTES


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
        return _rounded(question, *max(found, key=lambda pair: pair[1].a), {}) if found else None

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
            models = _quietly(open_models, question, wide=False)
            if models is not None and ((found := answer(models)) or question.alpha_bar or question.lr):
                return found
        return answer(_quietly(open_models, question, wide=True) or [])


def _quietly(function: Callable[..., Answer], *arguments: object, **options: object) -> Answer | None:
    try:
        return function(*arguments, **options)
    except OUTSIDE:
        return None


def _best(question: Question, models: list[Model], near: Drafts) -> Found | None:
    """Search each route for as long as it can still win, and certify the winner."""
    size = _stepsizes(question)[2] if question.alpha_bar or question.lr else None
    drafts: dict[str, Draft] = {}
    for model in sorted(models, key=lambda model: near[model.route].s if model.route in near else math.inf):
        rival, start = min((draft.s for draft in drafts.values()), default=math.inf), near.get(model.route)
        draft = search.fixed(model, size, start, rival=rival) if size and start else None
        if draft is None:
            draft = _quietly(search.free, model, start, rival=rival)
            if size and not (draft and draft.s > rival):  # no given stepsize beats the best one
                draft = _covering(model, size, draft, rival)
            elif size:
                continue
        if draft:
            drafts[model.route] = draft
    for model in sorted((m for m in models if m.route in drafts), key=lambda m: drafts[m.route].s):
        if found := (_checked if size else _rounded)(question, model, drafts[model.route], drafts):
            return found
    if size and drafts and question.digits < _FINE_DIGITS:  # too coarse a rounding cannot be covered as well
        return _best(question._replace(digits=_FINE_DIGITS), models, near)
    return None


def _covering(model: Model, size: Stepsize, best: Draft | None, rival: float = math.inf) -> Draft | None:
    """The best draft at a given stepsize. Near the largest, even a feasible start takes a search."""
    if draft := search.fixed(model, size, best, rival=rival) or search.fixed(model, size, rival=rival):
        return draft
    start = _quietly(search.free, model, largest=True, enough=-size.high - 0.1)
    return search.fixed(model, size, start, rival=rival) if start and start.a > size.high else None


def _rounded(question: Question, model: Model, draft: Draft, drafts: Drafts) -> Found | None:
    """A certificate for a printable stepsize just below the draft's, sought as if it had been typed in."""
    for clearance in (1e-4, 0.01, 0.1, 1):
        alpha_bar = round_down(arb(draft.a - clearance).exp(), min(question.digits, _STEPSIZE_DIGITS))
        typed = question._replace(alpha_bar=alpha_bar, lr=None)
        final = _covering(model, _stepsizes(typed)[2], draft)
        if final and (found := _checked(typed, model, final, drafts)):
            return found
    return None


def _stepsizes(question: Question) -> tuple[Exact, Exact, Stepsize]:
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
    return alpha_bar, lr, Stepsize(min(logs), max(logs))


def _root_down(square: Exact, digits: int) -> Exact:
    """The square root, rounded down, and exact if it has so few digits."""
    with precision(bits_for(digits) + 64):
        root = square.ball().sqrt()
        tie = round_down(root * (1 + arb(10) ** -(digits + 3)), digits)
    return tie if tie * tie == square else round_down(root, digits)


def _checked(question: Question, model: Model, draft: Draft, drafts: Drafts) -> Found | None:
    """The draft in decimal digits, if the checker accepts them. If it can be, S is the printed bound."""
    (alpha_bar, lr, size), digits = _stepsizes(question), question.digits
    logs = search.log_delta1(model, draft.odds), draft.eta, draft.eta_prime
    delta1, eta, eta_prime = (round_down(arb(x).exp(), _SHARE_DIGITS) for x in logs)
    shares = logarithm(delta1), logarithm(eta), logarithm(eta_prime)
    if (tight := search.finish(model, size, draft, shares, -math.inf)) is None:
        return None
    draft = draft._replace(g=tight[0], q=tight[1], s=tight[2])
    bound = round_up(arb(draft.s).exp(), min(digits, _SOLVED_DIGITS))
    for solved in (search.finish(model, size, draft, shares, logarithm(bound)), tight):
        if solved:
            G_z, Q, S = (round_up(arb(x).exp(), _SOLVED_DIGITS) for x in solved)
            S = S if solved is tight else bound
            numbers = {"G_z": G_z, "Q": Q, "S": S, "delta1": delta1, "eta": eta, "eta_prime": eta_prime}
            stepsizes = {"alpha_bar": alpha_bar, "lr": lr}
            if check := accept(
                Certificate(STATEMENTS[model.route], model.setting, stepsizes, numbers), digits
            ):
                return Found(check, drafts)
    return None
