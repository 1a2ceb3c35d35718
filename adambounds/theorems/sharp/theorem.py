"""The sharp bound's answers: its bound and its horizon."""

from adambounds.arithmetic.exact import exact
from adambounds.setting import Setting
from adambounds.theorems.request import Request
from adambounds.theorems.result import Result
from adambounds.theorems.scan import why_no_horizon
from adambounds.theorems.sharp import diagnosis
from adambounds.theorems.sharp.certify import Found, certify
from adambounds.theorems.sharp.result import SharpResult
from adambounds.theorems.sharp.statement import CLAIM, IDENTITY, STATEMENTS
from adambounds.theorems.sharp.tuning import tuned, tuned_horizon
from adambounds.theorems.theorem import Theorem


def solve(setting: Setting, request: Request, neighbour: Result | None = None) -> SharpResult:
    """The least certified bound, at the best stepsize or the user's own, searching from ``neighbour``."""
    setting = _with_momentum(setting, request)
    found = tuned(setting, request) if "v_init" in request.tune else certify(setting, request, neighbour)
    if found and found.check:
        return SharpResult.of(found.check, request, drafts=found.drafts)
    obstacle = diagnosis.obstacle(setting, request)
    return SharpResult(IDENTITY, CLAIM, setting, request, {}, diagnosis.REASONS[obstacle], obstacle=obstacle)


def horizon(setting: Setting, request: Request) -> SharpResult:
    """The least T, to at most four digits, whose certified bound is at most the target."""
    found = tuned_horizon(_with_momentum(setting, request), request)
    if isinstance(found, Found) and found.check and found.printed_bound <= exact(request.target):
        return SharpResult.of(found.check, request)
    reason = why_no_horizon(found, stepsize_given=bool(request.stepsize))
    return SharpResult(IDENTITY, CLAIM, setting.replace(T=None), request, {}, reason)


def _with_momentum(setting: Setting, request: Request) -> Setting:
    """The best beta1 is 0: every cost of momentum in D is a multiple of beta1, and momentum earns nothing."""
    return setting.replace(beta1=0) if "beta1" in request.tune else setting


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
