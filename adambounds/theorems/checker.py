"""The one checker: a statement's conditions, at a certificate's exact digits, in ball arithmetic."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Literal, NamedTuple, Self

from flint import arb

from adambounds.arithmetic.balls import bits_for, precision
from adambounds.arithmetic.exact import Exact
from adambounds.arithmetic.rounding import round_down, round_up
from adambounds.errors import InputError, refuse
from adambounds.theorems.certificate import Certificate
from adambounds.theorems.request import Request
from adambounds.theorems.result import Result
from adambounds.theorems.values import STEPSIZES

Status = Literal["proved", "refuted", "undecided"]

_PRECISIONS = (128, 1024, 16384)


class Check(NamedTuple):
    """The status of each condition, and enclosures of the statement's heights."""

    certificate: Certificate
    statuses: Mapping[str, Status]
    heights: Mapping[str, arb]
    digits: int | None = None
    """Set by ``accept``: the conditions also hold with the stepsizes rounded down to so many digits."""

    @property
    def accepted(self) -> bool:
        return set(self.statuses.values()) == {"proved"}

    def height(self, digits: int) -> Exact | None:
        """The bound on f - f* + 1, if the statement has one."""
        if not self.heights:
            return None
        with precision(bits_for(digits) + 64):
            return round_up(next(iter(self.heights.values())) + 1, min(digits, 30))


def evaluate(certificate: Certificate, names: tuple[str, ...]) -> list[dict[str, arb]]:
    """Enclosures of ``names`` at Arb's current precision, in each of the statement's cases."""
    statement, found = certificate.statement, []
    program = statement.formulas.program
    for case in statement.cases(certificate) if statement.cases else [{"lr": certificate.choices["lr"]}]:
        chosen = {**{name: certificate.numbers[name] for name in statement.numbers}, **case}
        for name, value in chosen.items():  # sympy has simplified the formulas by these signs
            if not (value > 0 or (value == 0 and not program.inputs.get(name))):
                raise refuse(name, value, "must be above 0")
        inputs = certificate.setting.parameters | chosen
        balls = {name: value.ball() if isinstance(value, Exact) else value for name, value in inputs.items()}
        try:
            values = program.function(names, program.branch(inputs))(balls)
        except KeyError as missing:
            raise InputError(f"route {statement.route} needs {missing.args[0]}, which is not given") from None
        found.append(dict(zip(names, values, strict=True)))
    return found


def check(certificate: Certificate) -> Check:
    """Decide every condition. A NaN, or a tie that no precision settles, is undecided."""
    statement, conditions = certificate.statement, certificate.statement.formulas.program.conditions
    for bits in _PRECISIONS:
        with precision(bits):
            cases = evaluate(certificate, (*conditions, *statement.heights))
            statuses = {name: _status([case[name] for case in cases]) for name in conditions}
            heights = {name: reduce(arb.max, [case[name] for case in cases]) for name in statement.heights}
        if set(statuses.values()) == {"proved"} or "refuted" in statuses.values():
            break
    return Check(certificate, statuses, heights)


def _status(margins: Iterable[arb]) -> Status:
    signs = {(margin > 0) - (margin < 0) for margin in margins}
    if signs == {1}:
        return "proved"
    return "refuted" if -1 in signs else "undecided"


def as_printed(certificate: Certificate, digits: int) -> Certificate:
    """With the stepsizes that a reader will copy."""
    choices = {k: round_down(x, digits) if k in STEPSIZES else x for k, x in certificate.choices.items()}
    return replace(certificate, choices=choices)


def accept(certificate: Certificate, digits: int) -> Check | None:
    """The check of a certificate that holds both as it is and as it is printed; otherwise None."""
    outcome, printed = check(certificate), as_printed(certificate, digits)
    if not outcome.accepted:
        return None
    if printed.choices != certificate.choices:
        other = check(printed)
        if not other.accepted:
            return None
        with precision(bits_for(digits) + 64):
            heights = {name: ball.max(other.heights[name]) for name, ball in outcome.heights.items()}
        outcome = outcome._replace(heights=heights)
    return outcome._replace(digits=digits)


@dataclass(frozen=True, repr=False, eq=False)
class Certified(Result):
    """The result of a theorem that has certificates. It has a bound only if ``of`` made it."""

    check: Check | None = None

    @classmethod
    def of(cls, check: Check, request: Request, **fields: Any) -> Self:
        """From what ``accept`` returned. Everything that is guaranteed is read off the certificate."""
        assert check.accepted and check.digits, "only an accepted certificate is a guarantee"
        certificate, statement = check.certificate, check.certificate.statement
        values = {
            "alpha_bar": certificate.choices.get("alpha_bar"),
            "alpha": certificate.choices["lr"],
            "bound": certificate.numbers["S"],
            "height": check.height(check.digits),
        }
        return cls(
            statement.identity,
            statement.claim,
            certificate.setting,
            replace(request, digits=check.digits, criterion=statement.claim.criterion),
            {name: value for name, value in values.items() if value is not None},
            check=check,
            **fields,
        )

    @property
    def certificate(self) -> Certificate | None:
        return self.check.certificate if self.check else None
