"""From a question to a checked certificate: race the routes, round to printable digits, and check those."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from flint import arb

from adambounds.arithmetic.balls import bits_for, precision
from adambounds.arithmetic.exact import Exact
from adambounds.arithmetic.rounding import round_down, round_up
from adambounds.bounds.sharp import search
from adambounds.bounds.sharp.certificate import ROUTES, Certificate
from adambounds.bounds.sharp.checker import Check, check, program
from adambounds.bounds.sharp.model import Model, fits_floats, logarithm
from adambounds.bounds.sharp.numerics import OUTSIDE
from adambounds.bounds.sharp.search import Draft, Stepsize
from adambounds.setting import Setting

Answer = TypeVar("Answer")
Drafts = Mapping[str, Draft]
"""Where the search along each route ended: the place to start on a similar question."""

MAX_LOGARITHM = 2.4e6
"""Past about 1e1000000, a float logarithm is too coarse to search with."""

_SHARE_DIGITS, _SOLVED_DIGITS = 6, 9
_CLEARANCE = 3e-4  # below a stepsize found by search, in its logarithm


class Question(NamedTuple):
    """A setting, with a stepsize in one of its two forms or with neither to ask for the best."""

    setting: Setting
    alpha_bar: Exact | None = None
    lr: Exact | None = None
    digits: int = 4
    routes: tuple[str, ...] = ROUTES


class Certified(NamedTuple):
    """A certificate that the checker has accepted."""

    certificate: Certificate
    check: Check
    drafts: Drafts

    @property
    def log_bound(self) -> float:
        return logarithm(self.certificate.S)


def certify(question: Question, near: Certified | None = None) -> Certified | None:
    """The best certificate that the search finds and the checker accepts."""
    return _at_any_range(question, lambda models: _best(question, models, near.drafts if near else {}))


def certify_largest(question: Question) -> Certified | None:
    """A certificate for nearly the largest stepsize that has one."""

    def largest(models: list[Model]) -> Certified | None:
        found = [(model, draft) for model in models if (draft := _quietly(search.free, model, largest=True))]
        return _rounded(question, *max(found, key=lambda pair: pair[1].a), {}) if found else None

    return _at_any_range(question._replace(alpha_bar=None, lr=None), largest)


def momentum_margin(setting: Setting) -> arb:
    """1 - q, on which no choice of route or certificate has any effect."""
    formulas = program("basic")
    with precision(_bits(setting)):
        return formulas.function(("momentum",), formulas.branch(setting.values))(setting.balls())[0]


def open_models(question: Question, *, wide: bool) -> list[Model]:
    """The routes on which some G_z is both above the gap's gradient and small enough for c > 0."""
    models = [Model(question.setting, route, wide=wide) for route in question.routes]
    return [model for model in models if model.floor < model.ceiling]


def in_range(question: Question) -> bool:
    numbers = (*question.setting.values.values(), question.alpha_bar, question.lr)
    return all(abs(logarithm(number)) < MAX_LOGARITHM for number in numbers if number)


def _bits(setting: Setting) -> int:
    return 128 + max(value.top.bit_length() for value in setting.values.values())


def _at_any_range(question: Question, answer: Callable[[list[Model]], Certified | None]) -> Certified | None:
    """``answer`` on floats, which are quick, unless their range or accuracy may be what stops it."""
    setting = question.setting
    if not (in_range(question) and momentum_margin(setting) > 0):
        return None
    with precision(_bits(setting)):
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


def _best(question: Question, models: list[Model], near: Drafts) -> Certified | None:
    given = bool(question.alpha_bar or question.lr)
    drafts: dict[str, Draft] = {}
    for model in sorted(models, key=lambda model: near[model.route].s if model.route in near else math.inf):
        rival = min((draft.s for draft in drafts.values()), default=math.inf)
        if given:
            draft = _covering(model, _pair(question)[2], near.get(model.route), rival)
        else:
            draft = _quietly(search.free, model, near.get(model.route), rival=rival)
        if draft:
            drafts[model.route] = draft
    for model in sorted((m for m in models if m.route in drafts), key=lambda m: drafts[m.route].s):
        draft = drafts[model.route]
        if given:
            found = _checked(question, model, draft, drafts)
        else:
            found = _rounded(question, model, draft, drafts, warm=model.route in near)
        if found:
            return found
    if given and drafts and question.digits < 12:  # the companion stepsize was rounded too far to be covered
        return _best(question._replace(digits=12), models, near)
    return None


def _covering(model: Model, size: Stepsize, near: Draft | None, rival: float = math.inf) -> Draft | None:
    """The best draft at a given stepsize. Near the largest one, a feasible start takes a search of its own."""
    if draft := search.fixed(model, size, near, rival=rival):
        return draft
    start = _quietly(search.free, model, near, largest=True, enough=-size.high - 0.1, rival=-size.high)
    return search.fixed(model, size, start, rival=rival) if start and start.a > size.high else None


def _rounded(
    question: Question, model: Model, draft: Draft, drafts: Drafts, warm: bool = True
) -> Certified | None:
    """A certificate for a printable stepsize just below the draft's.

    Unless ``warm``, it is sought as if the user had typed that stepsize, so typing it gives no worse a bound.
    """
    for clearance in (_CLEARANCE, 0.01, 0.1, 1):
        alpha_bar = round_down(arb(draft.a - clearance).exp(), min(question.digits, _SHARE_DIGITS))
        typed = question._replace(alpha_bar=alpha_bar, lr=None)
        size = _pair(typed)[2]
        final = None if warm else _covering(model, size, None)
        if final is None or final.s > draft.s + draft.a - size.low + 0.002:
            final = search.fixed(model, size, draft) or final
        if final and (found := _checked(typed, model, final, drafts)):
            return found
    return None


def _pair(question: Question) -> tuple[Exact, Exact, Stepsize]:
    """The given stepsize in both forms, the other one rounded down."""
    alpha_bar, lr, T = question.alpha_bar, question.lr, question.setting.values["T"]
    if alpha_bar:
        lr = _root_down(alpha_bar * alpha_bar / T, question.digits)
    else:
        assert lr is not None
        alpha_bar = _root_down(lr * lr * T, question.digits)
    return alpha_bar, lr, Stepsize(*sorted((logarithm(alpha_bar), logarithm(lr) + logarithm(T) / 2)))


def _root_down(square: Exact, digits: int) -> Exact:
    """The square root, rounded down, and exact if it has so few digits."""
    with precision(bits_for(digits) + 64):
        root = square.ball().sqrt()
        tie = round_down(root * (1 + arb(2) ** -(bits_for(digits) + 32)), digits)
    return tie if tie * tie == square else round_down(root, digits)


def _checked(question: Question, model: Model, draft: Draft, drafts: Drafts) -> Certified | None:
    """The draft in decimal digits, if the checker accepts them. Where it can, S is the printed bound itself."""
    alpha_bar, lr, size = _pair(question)
    logs = search.log_delta1(model, draft.odds), draft.eta, draft.eta_prime
    delta1, eta, eta_prime = (round_down(arb(x).exp(), _SHARE_DIGITS) for x in logs)
    shares = logarithm(delta1), logarithm(eta), logarithm(eta_prime)
    if (tight := search.finish(model, size, draft, shares, -math.inf)) is None:
        return None
    draft = draft._replace(g=tight[0], q=tight[1], s=tight[2])
    bound = round_up(arb(draft.s).exp(), min(question.digits, _SOLVED_DIGITS))
    for solved in (search.finish(model, size, draft, shares, logarithm(bound)), tight):
        if solved:
            G_z, Q, S = (round_up(arb(x).exp(), _SOLVED_DIGITS) for x in solved)
            S = S if solved is tight else bound
            certificate = Certificate(
                model.setting, alpha_bar, lr, model.route, G_z, Q, S, delta1, eta, eta_prime
            )
            if (outcome := check(certificate)).accepted:
                return Certified(certificate, outcome, drafts)
    return None
