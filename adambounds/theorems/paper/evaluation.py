"""The paper's guarantees for one setting: Theorem B.1, Claim B.1 and Theorem B.2, in ball arithmetic."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from flint import arb

from adambounds.arithmetic.balls import bits_for, precision, rising_precisions, secant
from adambounds.arithmetic.exact import Exact, exact
from adambounds.arithmetic.generated import Generated
from adambounds.arithmetic.program import Program
from adambounds.arithmetic.rounding import UP, round_down, round_up, rounded_text
from adambounds.document import Block
from adambounds.errors import InputError, refuse
from adambounds.setting import Setting
from adambounds.theorems.algorithm_1 import ALGORITHM_1
from adambounds.theorems.claims import MEAN_SQUARE, Claim, Identity
from adambounds.theorems.request import Request
from adambounds.theorems.result import Result
from adambounds.theorems.wording import orders

if TYPE_CHECKING:
    from mpmath import mpf

IDENTITY = Identity(
    "paper", "the paper's bound", "the paper's result", ALGORITHM_1, "3.1 to 3.3; in expectation p < 1"
)
CLAIMS = {
    "probability": Claim(MEAN_SQUARE, "probability"),
    "expectation": Claim(MEAN_SQUARE, "expectation"),
}
SCALES = ("K", "C_q", "P", "G_q", "V_q", "R", "U_delta", "eta_gen")
TERMS = ("term1", "term2", "term3", "term4")
_OUTPUTS = ("alpha_bar_max", "alpha_bar", "alpha", "bound", *SCALES, *TERMS, "A_tail", "delta_T")
_EQUATIONS = {"Theorem B.1": "(17)", "Claim B.1": "(18)", "Theorem B.2": "(20)"}


@dataclass(frozen=True, repr=False, eq=False)
class PaperResult(Result):
    """A result of the paper, with its scales (10) to (15) and the terms of its bound."""

    @property
    def statement(self) -> str:
        return statement_for(self.setting, self.request)

    @property
    def scales(self) -> dict[str, mpf]:
        return {name: self.number(name) for name in SCALES if name in self.values}

    @property
    def terms(self) -> tuple[mpf, ...]:
        return tuple(self.number(name) for name in TERMS if name in self.values)

    def rational(self, name: str) -> Exact | None:
        program = program_for(self.statement, self.request)
        inputs = {**self.setting.values, **self.request.numbers}
        return super().rational(name) or program.rational("U_delta" if name == "height" else name, inputs)

    def at_printed_stepsize(self) -> str | None:
        """The bound for a run at the alpha_bar or the lr as printed, which are a little smaller."""
        if not self.guaranteed:
            return None
        chosen = replace(self.request, alpha_bar=None, lr=None, target=None)
        requests = (
            replace(chosen, alpha_bar=exact(self.text("alpha_bar"))),
            replace(chosen, lr=exact(self.text("alpha"))),
        )
        bounds = [_evaluate(self.setting, request)["bound"] for request in requests]
        return str(max(round_up(ball, self.request.digits) for ball in bounds))

    def details(self) -> dict[str, Any]:
        def texts(names: tuple[str, ...]) -> dict[str, str | None]:
            return {name: self.text(name, scientific=True) for name in names if name in self.values}

        return {
            **texts(("alpha_bar_max", "A_tail", "delta_T")),
            "bound_at_printed_stepsize": self.at_printed_stepsize(),
            "terms": list(texts(TERMS).values()),
            "scales": texts(SCALES),
        }

    def remarks(self) -> list[str]:
        if not self.guaranteed:
            return []
        terms = " + ".join(str(self.text(name)) for name in TERMS if name in self.values)
        remarks = [f"The terms of {_EQUATIONS[self.statement]} are {terms}."]
        if "A_tail" in self.values:
            remarks.append(f"A_tail = {self.text('A_tail')}.")
        return remarks

    def explanation(self) -> list[Block]:
        from adambounds.theorems.paper.breakdown import breakdown

        return breakdown(self).blocks()

    def factors(self) -> Mapping[str, arb]:
        from adambounds.theorems.paper.breakdown import breakdown

        return breakdown(self).bound_factors


def _result(setting: Setting, request: Request, values: Mapping[str, Any], reason: str = "") -> PaperResult:
    return PaperResult(IDENTITY, CLAIMS[request.criterion], setting, request, values, reason)


def _definitions(statement: Any, given: tuple[str, ...]) -> Mapping[Any, Any]:
    from adambounds.theory import paper

    return paper.with_conditions(statement, given)


_PROGRAMS = {
    (statement, given): Generated(
        "-".join(["paper", *statement.split(), *given]), partial(_definitions, statement, given)
    )
    for statement in _EQUATIONS
    for stepsize in ((), ("alpha_bar",), ("lr",))
    for given in ((stepsize, (*stepsize, "A_tail")) if statement == "Theorem B.2" else (stepsize,))
}


def program_for(statement: str, request: Request) -> Program:
    return _PROGRAMS[statement, tuple(request.options)].program


def statement_for(setting: Setting, request: Request) -> str:
    """In expectation, Claim B.1 serves where eta_gen = 0, since raising B to 1 changes none of its scales."""
    if request.criterion == "probability":
        return "Theorem B.1"
    classical = program_for("Theorem B.1", Request()).rational("is_classical", setting.values)
    return "Claim B.1" if classical and request.A_tail is None else "Theorem B.2"


def bound(setting: Setting, request: Request, neighbour: Result | None = None) -> PaperResult:
    """The bound at the largest admissible prefactor, or at the user's own stepsize."""
    if reason := _out_of_scope(setting, request):
        return _result(setting, request, {}, reason)
    values = _evaluate(setting, request)
    if (request.alpha_bar or request.lr) and not _admissible(setting, request):
        kept = {name: value for name, value in values.items() if name not in ("bound", *TERMS)}
        return _result(setting, request, kept, _too_large(_result(setting, request, values)))
    if request.criterion == "probability":
        values["height"] = values["U_delta"]
    return _result(setting, request, values)


def horizon(setting: Setting, request: Request) -> PaperResult:
    """The least T, among whole numbers of ``request.digits`` digits, whose bound is at most the target."""
    target = exact(request.target)
    if reason := _out_of_scope(setting, request):
        return _result(setting.replace(T=None), request, {}, reason)
    digits, finer = request.digits, replace(request, digits=request.digits + 10)

    def bound_at(T: Exact) -> arb:
        return _evaluate(setting, finer, T)["bound"]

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
    return bound(setting.replace(T=T), request)


def _whole(number: Exact, *, up: bool = False) -> Exact:
    return number if number.is_integer() else exact(int(number) + up)


def _inputs(setting: Setting, numbers: Mapping[str, Exact]) -> Mapping[str, arb]:
    return {**setting.balls(), **{k: v.ball() for k, v in numbers.items()}} if numbers else setting.balls()


def _evaluate(setting: Setting, request: Request, T: Exact | None = None) -> dict[str, Any]:
    """Every output, certified to the digits asked for, whether or not the stepsize is admissible."""
    program = program_for(statement_for(setting, request), request)
    outputs = program.defined(_OUTPUTS)
    function = program.function(outputs, setting.branch(program))
    numbers = request.numbers if T is None else {**request.numbers, "T": T}
    needed = bits_for(request.digits)
    lost = 3 if setting.p > 1 else 0  # digits, since the exponents grow like powers of 1/(2 - p)
    for bits in rising_precisions(request.digits + lost):
        with precision(bits):
            balls = function(_inputs(setting, numbers))
        if min(map(arb.rel_accuracy_bits, balls)) >= needed:
            break
    values: dict[str, Any] = dict(zip(outputs, balls, strict=True))
    for name, value in request.numbers.items():
        values["alpha" if name == "lr" else name] = value
    return values


def _sign(margin: str, setting: Setting, request: Request) -> int | None:
    """The sign of a margin, or None if no precision decides it."""
    program = program_for(statement_for(setting, request), request)
    function = program.function((margin,), setting.branch(program))
    with suppress(InputError):
        for attempt, bits in enumerate(rising_precisions(request.digits)):
            with precision(bits):
                (ball,) = function(_inputs(setting, request.numbers))
            if ball > 0 or ball < 0:
                return 1 if ball > 0 else -1
            if attempt == 0 and program.rational(margin, {**setting.values, **request.numbers}) == 0:
                return 0
    return None


def _admissible(setting: Setting, request: Request) -> bool:
    return _sign("stepsize_margin", setting, request) in (0, 1)


def _out_of_scope(setting: Setting, request: Request) -> str:
    if request.criterion == "probability":
        return ""
    if not setting.p < 1:
        return (
            f"p = {setting.p}, but the paper bounds the expectation only for p < 1 (Theorem B.2); "
            "Proposition B.2 shows that the same rate fails from p = 1 on"
        )
    if request.A_tail and _sign("tail_margin", setting, request) != 1:
        program = program_for("Theorem B.2", request)
        with precision(128):
            (limit,) = program.function(("A_tail_limit",), setting.branch(program))(setting.balls())
        shown = program.rational("A_tail_limit", setting.values) or rounded_text(limit.mid(), 6, UP)
        raise refuse("A_tail", request.A_tail, f"must exceed 1/2 + 2/(1 - p) = {shown}, by (19)")
    return ""


def _too_large(result: PaperResult) -> str:
    with precision(128):
        excess = orders(result.ball("alpha_bar") / result.ball("alpha_bar_max"))
    largest = bound(result.setting, replace(result.request, alpha_bar=None, lr=None))
    interval = "(19)" if result.statement == "Theorem B.2" else "(16)"
    return (
        f"the stepsize is too large by {excess} orders of magnitude; {interval} admits at most "
        f"alpha_bar = {largest.text('alpha_bar')}, that is lr = {largest.text('alpha')}"
    )
