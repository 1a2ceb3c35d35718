"""The sharp bound's answers: its bound and its horizon."""

from __future__ import annotations

from adambounds.arithmetic.rounding import round_up
from adambounds.setting import Setting
from adambounds.theorems.request import Request
from adambounds.theorems.result import Result
from adambounds.theorems.scan import why_no_horizon
from adambounds.theorems.sharp import diagnosis
from adambounds.theorems.sharp.certify import Question, certify
from adambounds.theorems.sharp.result import SharpResult
from adambounds.theorems.sharp.statement import CLAIM, IDENTITY, ROUTES, STATEMENTS
from adambounds.theorems.sharp.tuning import tuned, tuned_horizon, tuned_momentum
from adambounds.theorems.theorem import Theorem


def solve(setting: Setting, request: Request, neighbour: Result | None = None) -> SharpResult:
    """The least certified bound, at the best stepsize or the user's own, searching from ``neighbour``."""
    question = _question(setting, request)
    if request.tune:
        found = tuned(question, request.tune)
    else:
        found = certify(question, neighbour.found if isinstance(neighbour, SharpResult) else None)
    if found:
        return SharpResult.of(found.check, request, question=question, found=found)
    question = tuned_momentum(question, request.tune)
    obstacle = diagnosis.obstacle(question)
    reason = diagnosis.REASONS[obstacle]
    return SharpResult(
        IDENTITY, CLAIM, question.setting, request, {}, reason, question=question, obstacle=obstacle
    )


def horizon(setting: Setting, request: Request) -> SharpResult:
    """The least T, to at most four digits, whose certified bound is at most the target."""
    assert request.target is not None
    found = tuned_horizon(_question(setting, request), request.target, request.tune)
    if found and round_up(found.printed_bound, request.digits) <= request.target:
        return SharpResult.of(found.check, request, found=found)
    floor = (found.printed_bound, found.certificate.setting.values["T"]) if found else None
    reason = why_no_horizon(floor, stepsize_given=bool(request.alpha_bar or request.lr))
    return SharpResult(IDENTITY, CLAIM, setting.replace(T=None), request, {}, reason)


def _question(setting: Setting, request: Request) -> Question:
    routes = (request.route,) if request.route else ROUTES
    return Question(setting, request.alpha_bar, request.lr, request.digits, routes)


THEOREM = Theorem(
    identity=IDENTITY,
    claims=(CLAIM,),
    solve=solve,
    horizon=horizon,
    options=("alpha_bar", "lr"),
    tunable=("v_init", "beta1"),
    statements=tuple(STATEMENTS.values()),
    is_default=True,
)
