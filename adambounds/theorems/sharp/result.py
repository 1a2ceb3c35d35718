"""The sharp bound's answer: a checked certificate, or the obstacle and the changes that remove it."""

from dataclasses import dataclass
from typing import Any

from flint import arb

from adambounds.arithmetic.rounding import UP, rounded_text
from adambounds.caching import cached_property
from adambounds.document import Block
from adambounds.theorems.certificate import Certificate
from adambounds.theorems.result import Result
from adambounds.theorems.sharp import diagnosis, explanation
from adambounds.theorems.sharp.certify import Found
from adambounds.theorems.sharp.tuning import SLACK, halving
from adambounds.theorems.values import STEPSIZES
from adambounds.theorems.wording import bound_text


@dataclass(frozen=True, repr=False, eq=False)
class SharpResult(Found):
    """A result of this project's theorem. Every number in it has passed the ball checker, as printed."""

    obstacle: str | None = None
    """A key of ``diagnosis.REASONS``, if there is no certificate."""

    @cached_property
    def _remedied(self) -> dict[str, Result]:
        """It takes dozens of searches, so it is worked out only when asked for."""
        return diagnosis.remedies(self.setting, self.request, self.obstacle) if self.obstacle else {}

    @property
    def remedies(self) -> dict[str, Certificate]:
        """For each parameter whose change alone gives a certificate, the one at its nearest value."""
        return {name: result.certificate for name, result in self._remedied.items() if result.certificate}

    def _changes(self) -> list[tuple[str, Any, Result]]:
        return [
            (name, getattr(result.certificate if name in STEPSIZES else result.setting, name), result)
            for name, result in self._remedied.items()
        ]

    @cached_property
    def tuned(self) -> Result | None:
        """The answer to the same question with v_init tuned, if that at least halves the bound."""
        if not self.guaranteed or self.request.target or "v_init" in self.request.tune:
            return None
        return halving(self.setting, self.request, self.printed_bound)

    def details(self) -> dict[str, Any]:
        if self.check is None:
            changes = [
                {"parameter": name, "value": str(x), "bound": result.text("bound"), "vacuous": result.vacuous}
                for name, x, result in self._changes()
            ]
            return {"obstacle": self.obstacle, "remedies": changes}
        theta = self.check.heights["D_theta"]
        return {"max_gap_theta": rounded_text(theta, min(self.request.digits, 9), UP, scientific=True)}

    def remarks(self) -> list[str]:
        if changes := [f"{name} = {x} (bound {bound_text(result)})" for name, x, result in self._changes()]:
            return [f"The nearest single change that gives a certificate is {', or '.join(changes)}."]
        notes = {
            "v_init": f"v_init is tuned: the smallest with a bound within {SLACK - 1:.0%} of the best.",
            "beta1": "beta1 is tuned: momentum only adds to this worst-case bound.",
        }
        return [notes[name] for name in self.request.tune if self.guaranteed]

    def advice(self) -> list[str]:
        if not (better := self.tuned):
            return []
        chosen = f"v_init = {better.text('v_init')} and lr = {better.text('lr')}"
        return [f"Tuned (--tune v_init), with {chosen}, the bound is {bound_text(better)}."]

    def factors(self) -> dict[str, arb]:
        assert self.certificate
        return {name: value for name, value, _ in explanation.factors(self.certificate)}

    def explanation(self) -> list[Block]:
        return explanation.explanation(self.certificate) if self.certificate else []
