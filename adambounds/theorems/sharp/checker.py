"""The one trusted step: the theorem's conditions, at a certificate's exact digits, in ball arithmetic."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple

from flint import arb

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.program import Program, load_program
from adambounds.theorems.sharp.certificate import Certificate

Status = Literal["proved", "refuted", "undecided"]

CONDITIONS = {
    "confidence": "delta1 < delta",
    "momentum": "q < 1",
    "descent": "c > 0",
    "locality": "p = 0, or Lp (y_bar + b u_bar) <= 1",
    "height": "D <= U",
    "energy": "Q_needed <= Q",
    "average": "S_needed <= S",
}
"""The names of the margins in ``theory.sharp``, and what each says when it is positive."""

_OUTPUTS = (*CONDITIONS, "D", "D_theta")
_PRECISIONS = (128, 1024, 16384)


class Check(NamedTuple):
    """The status of each condition, and enclosures of the bounds on f - f* at z_t and at theta_t."""

    statuses: Mapping[str, Status]
    height: arb
    height_theta: arb

    @property
    def accepted(self) -> bool:
        return all(status == "proved" for status in self.statuses.values())


def program(route: str) -> Program:
    return load_program("adambounds.theory.sharp", "definitions", route)


def evaluate(certificate: Certificate, names: tuple[str, ...]) -> list[dict[str, arb]]:
    """Enclosures of ``names`` at Arb's current precision: for ``alpha_bar``, and then for ``lr``."""
    setting, formulas = certificate.setting, program(certificate.route)
    function = formulas.function(names, formulas.branch(setting.values))
    inputs = {**setting.balls(), **{name: value.ball() for name, value in certificate.numbers.items()}}
    prefactors = certificate.alpha_bar.ball(), certificate.lr.ball() * inputs["T"].sqrt()
    return [dict(zip(names, function({**inputs, "alpha_bar": x}), strict=True)) for x in prefactors]


def check(certificate: Certificate) -> Check:
    """Decide every condition at both stepsizes. A NaN, or a tie that no precision settles, is undecided."""
    for bits in _PRECISIONS:
        with precision(bits):
            first, second = evaluate(certificate, _OUTPUTS)
            statuses = {name: _status(first[name], second[name]) for name in CONDITIONS}
            outcome = Check(statuses, first["D"].max(second["D"]), first["D_theta"].max(second["D_theta"]))
        if outcome.accepted or "refuted" in statuses.values():
            break
    return outcome


def _status(*margins: arb) -> Status:
    if all(margin > 0 for margin in margins):
        return "proved"
    return "refuted" if any(margin < 0 for margin in margins) else "undecided"
