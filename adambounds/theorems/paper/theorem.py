"""The paper's answers: its bound, why there may be none, and its horizon."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from flint import arb

from adambounds.arithmetic.balls import bits_for, precision
from adambounds.arithmetic.exact import Exact, exact
from adambounds.arithmetic.roots import secant
from adambounds.arithmetic.rounding import UP, round_down, round_up, rounded_text
from adambounds.errors import refuse
from adambounds.setting import Setting
from adambounds.theorems.paper.evaluation import CLAIMS, IDENTITY, evaluate, program_for
from adambounds.theorems.paper.result import PaperResult
from adambounds.theorems.request import Request
from adambounds.theorems.result import Result
from adambounds.theorems.theorem import Definition, Sweep, Theorem
from adambounds.theorems.wording import orders


def bound(setting: Setting, request: Request, neighbour: Result | None = None) -> PaperResult:
    """The bound at the largest admissible prefactor, or at the user's own stepsize."""
    result = PaperResult.of(setting, request)
    if result.guaranteed:
        return result
    return replace(result, reason=_too_large(result) if result.values else _out_of_scope(setting, request))


def _out_of_scope(setting: Setting, request: Request) -> str:
    if setting.p >= 1:
        return (
            f"p = {setting.p}, but the paper bounds the expectation only for p < 1 (Theorem B.2); "
            "Proposition B.2 shows that the same rate fails from p = 1 on"
        )
    program = program_for(setting, request)
    with precision(128):
        (limit,) = program.function(("A_tail_limit",), program.branch(setting.values))(setting.balls())
    shown = program.rational("A_tail_limit", setting.values) or rounded_text(limit.mid(), 6, UP)
    raise refuse("A_tail", request.A_tail, f"must exceed 1/2 + 2/(1 - p) = {shown}, by (19)")


def _too_large(result: PaperResult) -> str:
    with precision(128):
        excess = orders(result.ball("alpha_bar") / result.ball("alpha_bar_max"))
    largest = bound(result.setting, replace(result.request, alpha_bar=None, lr=None))
    interval = "(19)" if result.statement == "Theorem B.2" else "(16)"
    return (
        f"the stepsize is too large by {excess} orders of magnitude; {interval} admits at most "
        f"alpha_bar = {largest.text('alpha_bar')}, that is lr = {largest.text('alpha')}"
    )


def horizon(setting: Setting, request: Request) -> PaperResult:
    """The least T, among whole numbers of ``request.digits`` digits, whose bound is at most the target."""
    target = exact(request.target)
    if not (first := bound(setting.replace(T=10), request)).values:
        return replace(first, setting=setting.replace(T=None))
    digits, finer = request.digits, replace(request, digits=request.digits + 10)

    def bound_at(T: Exact) -> arb:
        return evaluate(setting, finer, T)["bound"]

    def reaches(T: Exact) -> bool:
        return round_up(bound_at(T), finer.digits) <= target

    def log_excess(log_T: arb) -> arb:
        return (bound_at(round_up(log_T.exp(), finer.digits + 5)) / target.ball()).log()

    T = exact(10)
    if not reaches(T):
        with precision(bits_for(finer.digits) + 400):  # log T itself may have 100 digits
            # Every bound is decreasing in T, and in logarithms it is convex or nearly straight.
            log_T = secant(log_excess, arb(10).log(), arb(11).log(), arb(10) ** -(digits + 4))
            T = max(T, _whole(round_down(log_T.exp() * (1 - arb(10) ** -(digits + 2)), digits)))
            for _ in range(10):
                if reaches(T):
                    break
                T = _whole(round_up(T.ball() * (1 + arb(10) ** -(digits + 2)), digits), up=True)
            else:
                raise refuse("target", target, "the search for the least horizon did not settle")
    if (found := bound(setting.replace(T=T), request)).guaranteed:
        return found
    reason = f"at T = {T}, where the formula would reach the target, {found.reason}"
    return replace(found, setting=setting.replace(T=None), values={}, reason=reason)


def _whole(number: Exact, *, up: bool = False) -> Exact:
    return number if number.is_integer() else exact(int(number) + up)


def _sweep(setting: Setting, request: Request) -> Sweep | None:
    if request.criterion != "probability" or request.target:
        return None
    from adambounds.theorems.paper.sweep import sweep  # it needs numpy

    return partial(sweep, setting, request)


def _definitions() -> Mapping[str, Definition]:
    from adambounds.theorems.paper.definitions import DEFINITIONS

    return DEFINITIONS


THEOREM = Theorem(
    identity=IDENTITY,
    claims=tuple(CLAIMS.values()),
    solve=bound,
    horizon=horizon,
    options=("alpha_bar", "lr", "A_tail"),
    is_default=True,
    definitions=_definitions,
    sweep=_sweep,
    depends_on_units=True,
)
