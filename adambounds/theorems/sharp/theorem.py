"""The sharp bound's answers to the questions in ``bounds.questions``."""

from __future__ import annotations

from dataclasses import replace

from adambounds.arithmetic.balls import bits_for, precision
from adambounds.arithmetic.exact import Exact
from adambounds.arithmetic.rounding import UP, round_up, rounded_text
from adambounds.document import Block
from adambounds.setting import Setting
from adambounds.theorems.request import ROUTES, Request
from adambounds.theorems.result import Result
from adambounds.theorems.sharp import diagnosis
from adambounds.theorems.sharp.certify import Certified, Question, certify
from adambounds.theorems.sharp.explanation import explanation
from adambounds.theorems.sharp.result import SharpResult
from adambounds.theorems.sharp.tuning import tuned, tuned_horizon, tuned_momentum

_PROBABILITY_ONLY = "the sharp bound holds in probability only, and says nothing about the expectation"


def bound(setting: Setting, request: Request, neighbour: Result | None = None) -> SharpResult:
    """The least certified bound, at the best stepsize or the user's own, searching from ``neighbour``."""
    question = _question(setting, request)
    if request.criterion != "probability":
        return SharpResult(setting, request, {}, _PROBABILITY_ONLY)
    if request.tune:
        found = tuned(question, request.tune)
    else:
        found = certify(question, neighbour.found if isinstance(neighbour, SharpResult) else None)
    if found:
        return _result(found, request)
    question = tuned_momentum(question, request.tune)
    obstacle = diagnosis.obstacle(question)
    return SharpResult(question.setting, request, {}, diagnosis.REASONS[obstacle], None, question, obstacle)


def horizon(setting: Setting, target: Exact, request: Request) -> SharpResult:
    """The least T, to at most four digits, whose certified bound is at most ``target``."""
    question = _question(setting, request)
    if request.criterion != "probability":
        return SharpResult(setting.replace(T=None), request, {}, _PROBABILITY_ONLY)
    found = tuned_horizon(question, target, request.tune)
    if found and round_up(found.certificate.S, found.digits) <= target:
        return _result(found, request)
    if found:
        lowest, T = rounded_text(found.certificate.S, 4, UP), found.certificate.setting.T
        reason = f"a fixed lr puts a floor under the bound, of about {lowest} at T = {T}; try a smaller lr"
    elif request.alpha_bar or request.lr:
        reason = "the search found no horizon that gives this bound at this stepsize; try a smaller one"
    else:
        reason = "the search found no horizon up to 1e1000000 that gives this bound"
    return SharpResult(setting.replace(T=None), request, {}, reason)


def explain(result: SharpResult) -> list[Block]:
    return explanation(result.certificate) if result.certificate else []


def _question(setting: Setting, request: Request) -> Question:
    routes = (request.route,) if request.route in ROUTES else ROUTES
    return Question(setting, request.alpha_bar, request.lr, request.digits, routes)


def _result(found: Certified, request: Request) -> SharpResult:
    certificate = found.certificate
    with precision(bits_for(found.digits) + 64):
        height = round_up(found.check.height + 1, min(found.digits, 30))
    values = {
        "alpha_bar": certificate.alpha_bar,
        "alpha": certificate.lr,
        "bound": certificate.S,
        "height": height,
    }
    return SharpResult(certificate.setting, replace(request, digits=found.digits), values, found=found)
