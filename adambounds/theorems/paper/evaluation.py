"""The paper's guarantees for one setting: Theorem B.1, Claim B.1 and Theorem B.2, in ball arithmetic."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any, Self

from flint import arb

from adambounds.arithmetic.balls import bits_for, precision, rising_precisions, uncertifiable
from adambounds.arithmetic.exact import Exact, exact
from adambounds.arithmetic.generated import Generated
from adambounds.arithmetic.program import Program
from adambounds.arithmetic.rounding import round_up
from adambounds.parameters import enclose
from adambounds.setting import Setting
from adambounds.theorems.algorithm_1 import ALGORITHM_1
from adambounds.theorems.claims import MEAN_SQUARE, Claim, Identity
from adambounds.theorems.request import Request
from adambounds.theorems.result import Result

IDENTITY = Identity(
    "paper", "the paper's bound", "the paper's result", ALGORITHM_1, "3.1 to 3.3; in expectation p < 1"
)
CLAIMS = {criterion: Claim(MEAN_SQUARE, criterion) for criterion in ("probability", "expectation")}
SCALES = ("K", "C_q", "P", "G_q", "V_q", "R", "U_delta", "eta_gen")
TERMS = ("term1", "term2", "term3", "term4")
STEPSIZE = "stepsize_margin"
_OUTPUTS = ("alpha_bar_max", "alpha_bar", "alpha", "bound", *SCALES, *TERMS, "A_tail", "delta_T")


def _definitions(statement: Any, given: tuple[str, ...]) -> Mapping[Any, Any]:
    from adambounds.theory import paper

    return paper.with_conditions(statement, given)


_PROGRAMS = {
    (statement, given): Generated(
        "-".join(["paper", *statement.split(), *given]), partial(_definitions, statement, given)
    )
    for statement in ("Theorem B.1", "Claim B.1", "Theorem B.2")
    for stepsize in ((), ("alpha_bar",), ("lr",))
    for given in ((stepsize, (*stepsize, "A_tail")) if statement == "Theorem B.2" else (stepsize,))
}


def statement_for(setting: Setting, request: Request) -> str:
    """In expectation, Claim B.1 serves where eta_gen = 0, since raising B to 1 changes none of its scales."""
    if request.criterion == "probability":
        return "Theorem B.1"
    classical = _PROGRAMS["Theorem B.1", ()].program.rational("is_classical", setting.parameters)
    return "Claim B.1" if classical and "A_tail" not in request.numbers else "Theorem B.2"


def program_for(setting: Setting, request: Request) -> Program:
    given = tuple(filter(request.numbers.__contains__, ("alpha_bar", "lr", "A_tail")))
    return _PROGRAMS[statement_for(setting, request), given].program


@cache
def _outputs(program: Program) -> tuple[str, ...]:
    return tuple(name for name in _OUTPUTS if name in program.names)


def evaluate(setting: Setting, request: Request, T: Exact | None = None) -> dict[str, Any]:
    """Every output, certified to the digits asked for, whether or not the theorem applies; at any ``T``."""
    program, parameters = program_for(setting, request), setting.parameters
    function = program.function(outputs := _outputs(program), program.branch(parameters))
    lost = 3 if parameters["p"].nearest > 1 else 0  # digits: the exponents are powers of 1/(2 - p)
    numbers = request.numbers if T is None else request.numbers | {"T": T}
    for bits in rising_precisions(request.digits + lost):
        with precision(bits):
            balls = function(enclose(parameters, numbers))
        if min(map(arb.rel_accuracy_bits, balls)) >= bits_for(request.digits):
            break
    else:
        raise uncertifiable(request.digits)
    values: dict[str, Any] = dict(zip(outputs, balls, strict=False))
    for name, value in request.numbers.items():
        values["alpha" if name == "lr" else name] = value
    return values


def margin_sign(margin: str, setting: Setting, request: Request) -> int | None:
    """The sign of a margin, or None if no precision decides it."""
    program, parameters = program_for(setting, request), setting.parameters
    function = program.function((margin,), program.branch(parameters))
    for attempt, bits in enumerate(rising_precisions(request.digits)):
        with precision(bits):
            (ball,) = function(enclose(parameters, request.numbers))
        if ball > 0 or ball < 0:
            return 1 if ball > 0 else -1
        if attempt == 0 and program.rational(margin, parameters | request.numbers) == 0:
            return 0
    return None


class Evaluated(Result):
    """A result of the paper. It has a bound only if ``of`` found that the theorem applies."""

    @classmethod
    def of(cls, setting: Setting, request: Request) -> Self:
        """With no values outside the theorem's scope, and only the scales at too large a stepsize."""
        claim, given = CLAIMS[request.criterion], request.numbers
        if request.criterion == "expectation" and (
            setting.p >= 1 or ("A_tail" in given and margin_sign("tail_margin", setting, request) != 1)
        ):
            return cls(IDENTITY, claim, setting, request, {})
        values = evaluate(setting, request)
        stepsize = given.get("alpha_bar", given.get("lr"))
        if stepsize is not None and (stepsize <= 0 or margin_sign(STEPSIZE, setting, request) not in (0, 1)):
            values = {name: value for name, value in values.items() if name not in ("bound", *TERMS)}
        elif request.criterion == "probability":
            values["height"] = values["U_delta"]
        return cls(IDENTITY, claim, setting, request, values)

    def rational(self, name: str) -> Exact | None:
        program = program_for(self.setting, self.request)
        inputs = self.setting.parameters | self.request.numbers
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
        return str(max(round_up(evaluate(self.setting, x)["bound"], self.request.digits) for x in requests))
