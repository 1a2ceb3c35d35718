"""How a theorem's values reach the user: each on its safe side."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from flint import arb

from adambounds.arithmetic.balls import bits_for, precision, to_mpf
from adambounds.arithmetic.exact import Exact
from adambounds.arithmetic.rounding import DOWN, UP, Side, rounded_text, settled_text
from adambounds.errors import one_of, refuse
from adambounds.setting import Setting
from adambounds.theorems.claims import Claim, Identity
from adambounds.theorems.request import Request

if TYPE_CHECKING:
    from mpmath import mpf

HEADLINE = ("alpha_bar", "alpha", "bound", "height")
SWEPT = (*HEADLINE, "grad_norm")  # the balls of a table's cell, in order
STEPSIZES = frozenset({"alpha_bar", "alpha", "lr", "alpha_bar_max"})


def safe_side(name: str) -> Side:
    """Stepsizes round down; all else rounds up."""
    return DOWN if name in STEPSIZES else UP


@dataclass(frozen=True, repr=False, eq=False)
class SafeValues:
    """The numbers of a ``Result``. ``values`` holds those of ``HEADLINE`` that exist, and any others."""

    identity: Identity
    claim: Claim
    setting: Setting
    request: Request
    values: Mapping[str, arb | Exact]
    reason: str = ""

    @property
    def guaranteed(self) -> bool:
        return "bound" in self.values

    def rational(self, name: str) -> Exact | None:
        """The exact value, where it is known. It settles a rounding that the ball leaves open."""
        return value if isinstance(value := self.values[name], Exact) else None

    def at_printed_stepsize(self) -> str | None:
        """The bound for a run at the alpha_bar or the lr as printed."""
        return self.text("bound")

    def precision(self) -> precision:
        """Enough for the digits that were asked for."""
        return precision(bits_for(self.request.digits) + 64)

    def _key(self, name: str) -> str:
        one_of("value", name, [*HEADLINE, "lr", *self.values])
        return "alpha" if name == "lr" else name

    def ball(self, name: str) -> arb:
        """The Arb ball of one of ``values``."""
        if (value := self.values.get(self._key(name))) is None:
            raise refuse("name", name, f"this result has no such value: {self.reason or self.identity.title}")
        with self.precision():
            return value if isinstance(value, arb) else value.ball()

    def enclosure(self, name: str = "bound") -> tuple[mpf, mpf]:
        """Two numbers between which the true value certainly lies."""
        return to_mpf(self.ball(name), DOWN), to_mpf(self.ball(name), UP)

    def number(self, name: str) -> mpf | None:
        """The safe end of the enclosure; None if this result has no such value."""
        if (value := self.values.get(name)) is None:
            return None
        return to_mpf(value if isinstance(value, arb) else self.ball(name), safe_side(name))

    def text(self, name: str, *, scientific: bool = False) -> str | None:
        """The value to the digits that were asked for, rounded to its safe side."""
        if (name := self._key(name)) not in self.values:
            return None
        value, rounding = self.values[name], (self.request.digits, safe_side(name))
        if isinstance(value, arb) and (text := settled_text(value, *rounding, scientific=scientific)):
            return text
        return rounded_text(self.rational(name) or value, *rounding, scientific=scientific)
