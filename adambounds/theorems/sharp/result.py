"""The sharp bound's answer: a checked certificate, or the obstacle and the changes that remove it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from adambounds.arithmetic.exact import Exact
from adambounds.arithmetic.rounding import UP, rounded_text
from adambounds.theorems.result import Result
from adambounds.theorems.sharp import diagnosis
from adambounds.theorems.sharp.certificate import STEPSIZES, Certificate
from adambounds.theorems.sharp.certify import Certified, Question
from adambounds.theorems.sharp.tuning import SLACK


@dataclass(frozen=True, repr=False, eq=False)
class SharpResult(Result):
    """A result of this project's theorem. Every number in it has passed the ball checker, as printed."""

    theorem: ClassVar[str] = "sharp"

    found: Certified | None = None
    blocked: Question | None = None
    obstacle: str | None = None
    """A key of ``diagnosis.REASONS``, if there is no certificate for ``blocked``."""

    @property
    def statement(self) -> str:
        return "the sharp bound" + (f" (route {self.route})" if self.route else "")

    @property
    def certificate(self) -> Certificate | None:
        return self.found.certificate if self.found else None

    @property
    def route(self) -> str | None:
        return self.certificate.route if self.certificate else None

    @cached_property
    def remedies(self) -> dict[str, Certificate]:
        """For each parameter whose change alone gives a certificate, the one at its nearest value.

        It takes dozens of searches, so it is worked out only when asked for.
        """
        return diagnosis.remedies(self.blocked, self.obstacle) if self.blocked and self.obstacle else {}

    def _changes(self) -> list[tuple[str, Exact, str]]:
        return [
            (
                name,
                getattr(certificate if name in STEPSIZES else certificate.setting, name),
                rounded_text(certificate.S, self.request.digits, UP),
            )
            for name, certificate in self.remedies.items()
        ]

    def details(self) -> dict[str, Any]:
        if self.found is None:
            changes = [
                {"parameter": name, "value": str(x), "bound": bound} for name, x, bound in self._changes()
            ]
            return {"certificate": None, "obstacle": self.obstacle, "remedies": changes}
        theta = rounded_text(self.found.check.height_theta, min(self.request.digits, 9), UP, scientific=True)
        return {"certificate": self.found.certificate.as_dict(), "max_gap_theta": theta}

    def remarks(self) -> list[str]:
        if changes := [f"{name} = {value} (bound {bound})" for name, value, bound in self._changes()]:
            return [f"The nearest single change that gives a certificate is {', or '.join(changes)}."]
        notes = {
            "v_init": f"v_init is tuned: the smallest with a bound within {SLACK - 1:.0%} of the best.",
            "beta1": "beta1 is tuned: momentum only adds to this worst-case bound.",
        }
        return [notes[name] for name in self.request.tune if self.found]
